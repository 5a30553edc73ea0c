"""Parquet shards that Hugging Face's `datasets` loads, with real Image columns, and their dataset card."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...scm import VariableSpec
from ..store.layout import SIDES, SPLITS
from ..store.pairs import PairsFile
from ..store.row import Pair
from .folder import MANIFEST, extras_of, images_of, numbers_of

# A row group is all that is held in memory, here and by a reader that streams.
GROUP_ROWS = 100
GROUP_BYTES = 32 * 2**20
SHARD_BYTES = 500 * 2**20
IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def write_parquet(pairs: PairsFile, rows: Iterable[Pair], folder: Path) -> None:
    schema = _schema(pairs)
    (folder / "data").mkdir()
    with ExitStack() as stack:
        splits = {
            name: stack.enter_context(closing(_Split(folder / "data", name, schema))) for name in SPLITS
        }
        for pair in rows:
            images = [{"bytes": data, "path": name} for name, data in images_of(pair)] if pairs.size else []
            row = _row(pair, images) | numbers_of(pairs, pair)
            for column, stacked, files in extras_of(pair):
                extra = [{"bytes": data, "path": name} for name, data in files]
                row[column], images = extra if stacked else extra[0], images + extra
            size = 2 * len(pair.before.text) + sum(len(image["bytes"]) for image in images)
            splits[pair.split].add(row, size)
        for split in splits.values():
            split.flush()
    counts = {name: split.count for name, split in splits.items() if split.count}
    (folder / "README.md").write_text(_dataset_card(pairs, counts), encoding="utf-8")


def _schema(pairs: PairsFile) -> pa.Schema:
    labels = pa.struct([(name, pa.string()) for name in pairs.names])
    numbers = pa.struct([(name, pa.float64()) for name in pairs.names])
    images = [f"{side}_image" for side in SIDES] if pairs.size else []
    columns = {"index": pa.int64(), **dict.fromkeys(images, IMAGE), "target": pa.string()}
    for kind, by_name in (("labels", labels), ("values", numbers), ("measured", numbers)):
        columns |= {f"{side}_{kind}": by_name for side in SIDES}
    columns["noise"] = pa.struct([(name, pa.float64()) for name in pairs.noise_names])
    columns["edges"] = pa.list_(pa.struct([("cause", pa.string()), ("effect", pa.string())]))
    # This metadata is how `datasets` tells an image from any other struct.
    features: dict[str, object] = {name: {"_type": "Image"} for name in images}
    if pairs.own_questions:
        columns |= {"steps": pa.int64(), "intervention": pa.string(), "asked": pa.list_(pa.string())}
        columns |= {f"{side}_text": pa.string() for side in SIDES}
    if pairs.has_evidence:
        columns |= {
            "evidence_images": pa.list_(IMAGE),
            "evidence_tried": pa.list_(pa.string()),
            "evidence_labels": pa.list_(labels),
        }
        features["evidence_images"] = [{"_type": "Image"}]
    if not pairs.design.is_default:
        columns |= {"targets": pa.list_(pa.string()), "group": pa.int64(), "clear": pa.bool_()}
        columns |= {"shift": numbers, "after_noise": columns["noise"]}
    for side, name in product(SIDES, pairs.layout.extra_pictures):
        column, picture = f"{side}/{name}".replace("/", "_"), columns["before_image"]
        columns[column] = pa.list_(picture) if "/" in name else picture
        features[column] = [{"_type": "Image"}] if "/" in name else {"_type": "Image"}
    for name in pairs.layout.extra_columns:
        axes = pairs.layout.columns[name].shape
        columns[name.replace("/", "_")] = reduce(lambda inner, _: pa.list_(inner), axes, pa.float64())
    columns = {name: kind for name, kind in columns.items() if kind != pa.struct([])}  # Parquet has none
    return pa.schema(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def _row(pair: Pair, images: list[dict[str, Any]]) -> dict[str, object]:
    """Keys that the schema lacks are dropped, and variables that the row lacks become null."""
    row: dict[str, object] = {
        "index": pair.index,
        "target": pair.target,
        "targets": pair.targets,
        "group": pair.group,
        "clear": pair.clear,
        "shift": dict.fromkeys(pair.after.values, 0.0) | pair.shifts,
        "after_noise": pair.after_noise,
        "noise": pair.noise,
        "edges": [{"cause": cause, "effect": effect} for cause, effect in pair.edges],
        "steps": pair.steps,
        "intervention": pair.intervention,
        "asked": pair.asked,
        **{f"{side}_image": image for side, image in zip(SIDES, images, strict=False)},
        "evidence_images": images[2:],
        "evidence_tried": [trial.name for trial in pair.evidence],
        "evidence_labels": [trial.labels for trial in pair.evidence],
    }
    for side, view in zip(SIDES, (pair.before, pair.after), strict=True):
        parts = {"text": view.text, "labels": view.labels, "values": view.values, "measured": view.measured}
        row |= {f"{side}_{kind}": part for kind, part in parts.items()}
    return row


class _Split:
    """The shards of one split, written a row group at a time."""

    def __init__(self, folder: Path, name: str, schema: pa.Schema) -> None:
        self.folder, self.name, self.schema = folder, name, schema
        self.count = self._shards = self._shard_bytes = self._group_bytes = 0
        self._group: list[dict[str, object]] = []
        self._open = ExitStack()
        self._writer: pq.ParquetWriter | None = None

    def add(self, row: dict[str, object], size: int) -> None:
        self._group.append(row)
        self.count += 1
        self._group_bytes += size
        if len(self._group) >= GROUP_ROWS or self._group_bytes >= GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        if not self._group:
            return
        if self._writer is None:
            file = self._open.enter_context(
                (self.folder / f"{self.name}-{self._shards:05d}.parquet").open("wb")
            )
            self._writer = self._open.enter_context(pq.ParquetWriter(file, self.schema))
            self._shards, self._shard_bytes = self._shards + 1, 0
        self._writer.write_table(pa.Table.from_pylist(self._group, self.schema))
        self._shard_bytes += self._group_bytes
        self._group, self._group_bytes = [], 0
        if self._shard_bytes >= SHARD_BYTES:
            self.close()

    def close(self) -> None:
        self._writer = None
        self._open.close()


# `datasets` keys its cache on the folder's name and the card's config, so that must change with the rows.
_CARD = """\
---
pretty_name: {pretty_name}
task_categories: [visual-question-answering]
tags: [causal-reasoning, counterfactual, synthetic, dolab]
configs:
- config_name: default
  description: {description}
  data_files:
{data_files}
---

# {scene}: intervention {kind}

Made by dolab. Each row is a simulated state, and its counterfactual under {intervention}.
Whatever a target does not cause is identical in the two.

{setting}

```python
from datasets import load_dataset

data = load_dataset("path/to/this/folder")
```

| | |
|---|---|
| rows | {counts} |
| images | {images} |
| scene version, seed | {version}, {seed} |
| fingerprint of the source file | `{fingerprint}` |

Demonstrations come from `support`, and scores from `query`. `{manifest}` has the settings that made the data.

## Variables

| variable | intervened on | description |
|---|---|---|
{variables}

{graph}

## Columns

| column | holds |
|---|---|
| `index` | the row's number in the source file |
| `before_image`, `after_image` | the state and the counterfactual state |
| `target` | the variable that was intervened on |
| `before_labels`, `after_labels` | each variable's label |
| `before_values`, `after_values` | each variable's value in the causal model |
| `before_measured`, `after_measured` | the simulator's measurement of it, or NaN where there is none |
| `noise` | the exogenous values, if there are any |
| `edges` | the direct causal links among the visible variables |
{evidence}{question}{design}{extras}
## Limits

{sampling}{where} An intervened effect breaks the scene's law, so it can sometimes be spotted from the after
image alone.
"""
_SAMPLING = {
    "clear": "Rows are not unbiased samples of the causal model: a draw is rejected if it lies near a "
    "label's boundary or outside the frame, or if the intervention is hard to see.",
    "unbiased": "A draw is rejected only if the scene cannot show it. Ask questions only about `clear` rows.",
}
_INTERVENTIONS = {
    "hard": "an intervention on {}",
    "shift": "a shift in the mechanism of {}",
    "noise": "new noise for {}",
    "none": "no intervention",
}
_DESIGN = """\
| `targets` | every variable that was intervened on. `target` is empty unless there is exactly one |
| `group` | shared by rows with one before state, which are not independent |
| `clear` | false if a value is too near a boundary, or a change too small, to be asked about |
| `shift`, `after_noise` | what was added to each mechanism, and the after state's exogenous values |
"""
_EXTRAS = """\
| {pictures} | further pictures, and likewise `after_`. `{manifest}` names the masks' ids |
| `camera_view`, `camera_projection` | by camera, the matrices from the world to it, and on to pixels |
"""
_EVIDENCE = """\
| `evidence_images` | the images that reveal the episode's graph, in the order to show them |
| `evidence_tried`, `evidence_labels` | the variable that each tries, and the labels that it shows |
"""
_QUESTION = """\
| `before_text`, `after_text` | what the two images show, in words and numbers |
| `intervention`, `asked` | the intervention in words, and the variables whose `after_labels` are the answer |
| `steps` | the length of the chain of changes from the intervention to what is asked |
"""


def _dataset_card(pairs: PairsFile, counts: Mapping[str, int]) -> str:
    """Its header tells `datasets` which files make each split. `counts` has the rows of those with any."""
    design = pairs.design
    targets = "one variable" if design.at_once == 1 else f"{design.at_once} variables"
    pictures = ", ".join(f"`before_{name.replace('/', '_')}`" for name in pairs.layout.extra_pictures)
    return _CARD.format(
        intervention=_INTERVENTIONS[design.intervention].format(targets),
        sampling=_SAMPLING[design.sampling],
        where=f" Every row meets these conditions: {_text('; '.join(design.where))}." if design.where else "",
        design="" if design.is_default else _DESIGN,
        extras=pictures and _EXTRAS.format(pictures=pictures, manifest=MANIFEST),
        pretty_name=json.dumps(f"dolab {pairs.scene}"),
        description=json.dumps(f"fingerprint {pairs.fingerprint}"),
        data_files="\n".join(f"  - split: {name}\n    path: data/{name}-*.parquet" for name in counts),
        scene=_text(pairs.scene),
        kind=pairs.format.removeprefix("dolab-"),
        setting=_text(pairs.words.setting),
        counts=", ".join(f"{count} {name}" for name, count in counts.items()),
        images=f"{pairs.size} × {pairs.size}, PNG" if pairs.size else "none",
        version=pairs.scene_version,
        seed=pairs.seed,
        fingerprint=_text(pairs.fingerprint),
        manifest=MANIFEST,
        variables="\n".join(_variable(pairs, variable) for variable in pairs.variables),
        graph=_graph(pairs),
        evidence=_EVIDENCE if pairs.has_evidence else "",
        question=_QUESTION if pairs.own_questions else "",
    )


def _text(text: str) -> str:
    """A scene's own words, on one line, with nothing that Markdown would act on."""
    return re.sub(r"[\\`*_\[\]<>|&#~$]", r"\\\g<0>", " ".join(text.split()))


def _variable(pairs: PairsFile, variable: VariableSpec) -> str:
    about = "Hidden: never name it in a question." if variable.hidden else pairs.words.describe(variable)
    return f"| {_text(variable.name)} | {'yes' if variable.target else 'no'} | {_text(about)} |"


def _graph(pairs: PairsFile) -> str:
    if pairs.graph is None:
        return "Each row has its own graph, in `edges`. The variables that it lacks are null."
    links = zip(*pairs.graph.nonzero(), strict=True)
    lines = [f"- {_text(pairs.names[cause])} → {_text(pairs.names[effect])}" for cause, effect in links]
    return "\n".join(["Direct causal links:\n", *(lines or ["- none"])])
