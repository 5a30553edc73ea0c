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

        return dict(suite_info(path))
    with open_pairs(path) as pairs:
        splits = np.bincount(pairs.read("split"), minlength=len(SPLITS)).tolist()
        targets = _count_targets(pairs)
        edges = None if pairs.graph is None else np.argwhere(pairs.graph).tolist()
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
            "clear": sum(len(pairs.positions(split, clear=True)) for split in SPLITS),
            "pictures": pairs.layout.extra_pictures,
            "mask_ids": pairs.mask_ids,
            "splits": dict(zip(SPLITS, splits, strict=False)),
            "targets": {
                v.name: count for v, count in zip(pairs.variables, targets, strict=False) if v.target
            },
            "variables": [variable.to_json() for variable in pairs.variables],
            "tasks": pairs.tasks and list(pairs.tasks),
            "edges": edges and [[pairs.names[cause], pairs.names[effect]] for cause, effect in edges],
            "rejection_rates": pairs.rejection_rates,
            "fingerprint": pairs.fingerprint,
            "state_fingerprint": pairs.state_fingerprint,
            "config": pairs.config,
            "versions": json.loads(pairs.header.attrs.get("versions", "{}")),
        }


def _count_targets(pairs: PairsFile) -> list[int]:
    if "targets" in pairs.layout.columns:
        return list(pairs.read("targets").sum(axis=0).tolist())
    return list(np.bincount(pairs.read("target"), minlength=len(pairs.names)).tolist())
