"""What an editor is asked: which rows of a file, in which words, and the same as files to take away."""

import json
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from ...core.errors import InputError
from ...core.png import png_bytes
from ...datasets.store.pairs import PairsFile
from ...datasets.store.row import Pair
from ...scm import VariableSpec
from .options import LEVELS

WORDING = 1
"""Raised whenever an instruction changes, so that no run mixes two."""


def asked_rows(pairs: PairsFile, limit: int | None = None) -> list[Pair]:
    """The first query rows that can be asked about. Raises `InputError` if the file has none to draw."""
    if not pairs.size:
        raise InputError(f"{pairs.path} has no pictures to edit. Generate it with a `size` above 0.")
    if pairs.hides_graph or "counterfactual" not in (pairs.tasks or ["counterfactual"]):
        raise InputError(
            f"In {pairs.path}, one picture does not tell what an intervention would do. Use another scene."
        )
    query = map(pairs.__getitem__, pairs.positions("query"))
    asked = (pair for pair in query if pair.clear and pair.askable and pair.targets)
    if not (rows := list(islice(asked, limit))):
        raise InputError(f"{pairs.path} has no clear query row with an intervention. Generate one that has.")
    return rows


def picture_name(level: str, pair: Pair) -> str:
    return f"{level}/{pair.index:06d}"


def intervention_values(pair: Pair) -> dict[str, float]:
    return {name: pair.after.values[name] for name in pair.targets}


def supposition(pair: Pair) -> str:
    """The intervention, as a clause."""
    targets = (each for each in pair.variables if each.name in pair.targets)
    return pair.intervention or " and ".join(f"the {x.name} were set to {_after(x, pair)}" for x in targets)


def instruction(pairs: PairsFile, pair: Pair, level: str) -> str:
    """The levels differ in one sentence. The row's own part comes first, in case the rest is cut."""
    sentences = [f"Edit this picture to show what it would look like if {supposition(pair)}."]
    if level == "explicit":
        effects = [
            f"{each.name} to {_after(each, pair)}"
            for each in (*pair.variables, *pair.unlabelled)
            if each.name not in pair.targets and pair.after.values[each.name] != pair.before.values[each.name]
        ]
        sentences.append(f"That changes {', '.join(effects) or 'nothing else'}.")
    sentences.append(
        "Redraw whatever would change, and keep all the rest, the view and the style as they are."
    )
    about = [pairs.words.setting]
    if not pairs.own_questions:  # such a row may have hundreds of variables
        about += [f"The {each.name} is {pairs.words.describe(each)}" for each in pair.variables]
    return "\n\n".join(filter(None, [" ".join(sentences), " ".join(about), pairs.words.laws]))


def _after(variable: VariableSpec, pair: Pair) -> str:
    label, amount = pair.after.labels.get(variable.name), variable.amount(pair.after.values[variable.name])
    return f"{amount} ({label})" if variable.unit and label else label or amount


def write_edits(pairs: PairsFile, rows: Iterable[Pair], folder: Path) -> None:
    """Write each picture to edit, and its instructions with the path where `folder:` looks for the result."""
    asked = {pair.index for pair in asked_rows(pairs)}
    (folder / "inputs").mkdir()
    with (folder / "instructions.jsonl").open("w", encoding="utf-8", newline="\n") as lines:
        for pair in (each for each in rows if each.index in asked):
            image = f"{picture_name('inputs', pair)}.png"
            (folder / image).write_bytes(png_bytes(pair.before.image))
            for level in LEVELS:
                line = {"image": image, "prompt": instruction(pairs, pair, level)}
                line |= {"path": f"{picture_name(level, pair)}.png", "level": level}
                print(
                    json.dumps(line | {"index": pair.index, "intervention": intervention_values(pair)}),
                    file=lines,
                )
