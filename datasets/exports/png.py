"""Image folders, one for each split, with one table of metadata."""

import json
import math
from collections.abc import Iterable
from pathlib import Path

from ...core.errors import InputError
from ...core.tables import write_csv
from ..store.pairs import PairsFile
from ..store.row import Pair
from .folder import extras_of, numbers_of, save_images


def write_png(pairs: PairsFile, rows: Iterable[Pair], folder: Path) -> None:
    if not pairs.size:
        raise InputError(f'{pairs.path} has no pictures. Export its text with `format="parquet"`.')
    with (folder / "metadata.csv").open("w", encoding="utf-8", newline="") as file:
        for number, pair in enumerate(rows):
            cells = _cells(pairs, pair, save_images(pair, folder, pair.split))
            for column, stacked, files in extras_of(pair):
                for name, data in files:
                    (folder / pair.split / name).write_bytes(data)
                paths = [f"{pair.split}/{name}" for name, _ in files]
                cells |= {column: json.dumps(paths)} if stacked else {f"{column}_file_name": paths[0]}
            write_csv(file, [cells.values()] if number else [cells, cells.values()])


def _number(value: float) -> float | None:
    return None if math.isnan(value) else value


def _cells(pairs: PairsFile, pair: Pair, images: list[str]) -> dict[str, object]:
    cells: dict[str, object] = {"index": pair.index, "split": pair.split, "target": pair.target}
    cells |= {"before_file_name": images[0], "after_file_name": images[1]}
    for side, view in (("before", pair.before), ("after", pair.after)):
        cells |= {f"{side}_label:{name}": view.labels.get(name) for name in pairs.names}
        for kind, numbers in (("value", view.values), ("measured", view.measured)):
            cells |= {f"{side}_{kind}:{name}": _number(numbers.get(name, math.nan)) for name in pairs.names}
    cells |= {f"noise:{name}": _number(value) for name, value in pair.noise.items()}
    cells |= {column: json.dumps(numbers) for column, numbers in numbers_of(pairs, pair).items()}
    if not pairs.design.is_default:
        cells |= {"group": pair.group, "targets": json.dumps(pair.targets), "clear": int(pair.clear)}
        cells |= {f"shift:{name}": pair.shifts.get(name, 0.0) for name in pairs.names}
        cells |= {f"after_noise:{name}": _number(value) for name, value in pair.after_noise.items()}
    if not pairs.fixed_graph:
        cells["edges"] = json.dumps(pair.edges)
    if pairs.own_questions:
        cells |= {"steps": pair.steps, "intervention": pair.intervention, "asked": json.dumps(pair.asked)}
        cells |= {"before_text": pair.before.text, "after_text": pair.after.text}
    if pair.evidence:
        evidence = [
            {"image": image, "tried": trial.name, "labels": trial.labels}
            for image, trial in zip(images[2:], pair.evidence, strict=True)
        ]
        cells["evidence"] = json.dumps(evidence)
    return cells
