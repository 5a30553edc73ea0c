"""What `dolab info` says about a file."""

import json
from typing import Any

import numpy as np

from ..core.files import StrPath
from .store.hdf5 import format_of
from .store.layout import SPLITS
from .store.pairs import PairsFile, open_pairs


def info(path: StrPath) -> dict[str, Any]:
    """Describe a file.

    Args:
        path: A data file or a suite.

    Returns:
        What `dolab info --json` prints. Its `n` counts pairs, or a suite's groups.

    Raises:
        InputError: The file is missing, damaged or not one of dolab's.
    """
    if format_of(path) == "dolab-suite":
        from .suites.describe import suite_info

        return suite_info(path)
    with open_pairs(path) as pairs:
        return {
            "format": pairs.format,
            "format_version": pairs.format_version,
            "scene": pairs.scene,
            "scene_version": pairs.scene_version,
            "n": len(pairs),
            "shard": pairs.config.get("shard"),
            "seed": pairs.seed,
            "size": pairs.size,
            "style": pairs.style,
            "design": pairs.design.to_json(),
            "clear": count_clear(pairs),
            "pictures": pairs.layout.extra_pictures,
            "mask_ids": pairs.mask_ids,
            "splits": count_splits(pairs),
            "targets": count_targets(pairs),
            "variables": [variable.to_json() for variable in pairs.variables],
            "tasks": pairs.tasks and list(pairs.tasks),
            "edges": all_edges(pairs),
            "rejection_rates": pairs.rejection_rates,
            "fingerprint": pairs.fingerprint,
            "state_fingerprint": pairs.state_fingerprint,
            "config": pairs.config,
            "versions": json.loads(pairs.header.attrs.get("versions", "{}")),
        }


def all_edges(pairs: PairsFile) -> list[list[str]] | None:
    """Each cause with its effect, hidden ones included, or None if each row has its own."""
    if pairs.graph is None:
        return None
    return [[pairs.names[cause], pairs.names[effect]] for cause, effect in np.argwhere(pairs.graph)]


def count_clear(pairs: PairsFile) -> int:
    return sum(len(pairs.positions(split, clear=True)) for split in SPLITS)


def count_splits(pairs: PairsFile) -> dict[str, int]:
    return {split: len(pairs.positions(split)) for split in SPLITS}


def count_targets(pairs: PairsFile) -> dict[str, int]:
    if pairs.design.is_default:
        counts = np.bincount(pairs.read("target"), minlength=len(pairs.names))
    else:
        counts = pairs.read("targets").sum(axis=0)
    return {each.name: int(counts[place]) for place, each in enumerate(pairs.variables) if each.target}
