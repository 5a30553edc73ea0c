"""The dataset card of a Parquet export. Its header tells `datasets` which files make each split."""

import json
import re
from collections.abc import Mapping

from ...scm import VariableSpec
from ..store.pairs import PairsFile
from .folder import MANIFEST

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


def dataset_card(pairs: PairsFile, counts: Mapping[str, int]) -> str:
    """`counts` has the number of rows in each split that has any."""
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
