"""Query and support files in the layout that CausalVLBench's runner reads. The questions' wording is ours."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import permutations
from pathlib import Path

from ...core.errors import InputError
from ..store.layout import SPLITS
from ..store.pairs import PairsFile
from ..store.row import Pair
from .folder import save_images

TASKS = ("discovery", "discovery_interleaved", "intervention", "counterfactual")
_STEMS = {
    "pendulum": {
        "pendulum angle": "angle",
        "light position": "light",
        "shadow length": "shadow_len",
        "shadow position": "shadow_pos",
    },
    "flow": {
        "ball size": "ball",
        "hole position": "hole",
        "water level": "water_level",
        "water flow": "water_flow",
    },
}
"""How the original abbreviates variables in the keys of a counterfactual record."""
Record = dict[str, object]

_log = logging.getLogger(__name__)


def state_keys(scene: str, name: str) -> tuple[str, str]:
    """The keys of a variable's factual and counterfactual labels in a counterfactual record."""
    if stem := _STEMS.get(scene, {}).get(name):
        return f"{stem}_orig", f"{stem}_cf"
    return f"{name} original", f"{name} cf"


def write_causalvlbench(pairs: PairsFile, rows: Iterable[Pair], folder: Path) -> None:
    if pairs.own_questions:
        raise InputError(
            f"CausalVLBench's files cannot hold the questions of {pairs.scene}, which has steps. "
            'Export it with `format="parquet"`.'
        )
    if pairs.design.row_kinds != ["hard"] or len(pairs.design.targets) == 1:
        raise InputError(
            "CausalVLBench's questions need one hard intervention in each row, on one of two or more "
            f'targets, and {pairs.path} has other rows. Export it with `format="parquet"`.'
        )
    scene, unclear = _file_name(pairs.scene), 0
    pools = _pools(pairs)
    wanted = [(task, split) for task in TASKS for split in SPLITS]
    wanted += [("intervention", pool) for pool in pools.values()]
    with ExitStack() as stack:
        lists = {
            (task, name): stack.enter_context(closing(_JsonList(folder / "new_data" / task / scene, name)))
            for task, name in wanted
        }
        for pair in rows:
            if not (pair.clear and pair.askable):
                unclear += 1
                continue
            images = save_images(pair, folder, f"images/{scene}/{pair.split}")
            for task, record in _records(pairs, pair, images):
                lists[task, pair.split].add(record)
                if task == "intervention" and pair.split == "support" and pair.target in pools:
                    lists[task, pools[pair.target]].add(record)
    if unclear:
        _log.warning(f"{unclear:,} rows are left out: marked as not clear, or a target has no labels.")


def _file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name.strip()) or "_"


def _pools(pairs: PairsFile) -> dict[str, str]:
    """By target, the file of support records that the runner's balanced selection draws from."""
    if pairs.scene not in (*_STEMS, "circuit"):
        return {}
    stems = _STEMS["pendulum"] if pairs.scene == "pendulum" else {}
    pools = {
        each.name: stems.get(each.name, _file_name(each.name)) for each in pairs.variables if each.target
    }
    distinct = len({*pools.values(), *SPLITS}) == len(pools) + len(SPLITS)
    return pools if distinct else {}


def _records(pairs: PairsFile, pair: Pair, images: list[str]) -> Iterator[tuple[str, Record]]:
    before, after, *evidence = images
    names = [variable.name for variable in pair.variables]
    preamble = _evidence_preamble(pairs, pair)

    def record(shown: list[str], question: str, answer: str) -> Record:
        id = f"{pairs.scene}_{pairs.seed}_{pair.index:06d}"
        return {"id": id, "image": [*evidence, *shown], "question": preamble + question, "answer": answer}

    # Their scorer rebuilds the graph from the order of the records: by cause, then by effect.
    for task, shown in (("discovery", [before]), ("discovery_interleaved", [before, after])):
        for cause, effect in permutations(names, 2):
            answer = "Yes" if (cause, effect) in pair.edges else "No"
            yield task, record(shown, f"Is the {cause} a direct cause of the {effect}?", answer)
    question = "Which variable was forced to a new value between the image before and the image after?"
    yield "intervention", record([before, after], question, pair.target)
    old, new = pair.before.labels, pair.after.labels
    question = (
        f"The present labels:{_lines(names, old)}\nSuppose that the {pair.target} were set to "
        f'{new[pair.target]}. Give each variable\'s label then, one line each, in the form "name: label".'
    )
    counterfactual = record([before], question, _lines(names, new)) | {"intervention": pair.target}
    for side, labels in enumerate((old, new)):
        counterfactual |= {state_keys(pairs.scene, name)[side]: labels[name] for name in names}
    yield "counterfactual", counterfactual


def _lines(names: list[str], labels: Mapping[str, str]) -> str:
    return "".join(f"\n{name}: {labels[name]}" for name in names)


def _evidence_preamble(pairs: PairsFile, pair: Pair) -> str:
    """What an episode's questions begin with, since no fixed instruction can describe its evidence."""
    if not pair.evidence:
        return ""
    captions = [f"Image {number}: {trial.caption}" for number, trial in enumerate(pair.evidence, 1)]
    names = ", ".join(variable.name for variable in pair.variables)
    closing_line = "The next image shows the scene before any change, and one after it shows the scene after."
    return "\n".join([pairs.words.laws, f"The variables: {names}.", *captions, closing_line, ""]).lstrip()


class _JsonList:
    """A JSON list, written one record at a time. It is ASCII, as the runner opens it in any encoding."""

    def __init__(self, folder: Path, name: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = (folder / f"{name}.json").open("w", encoding="ascii")
        self._file.write("[")
        self._separator = "\n"

    def add(self, record: Record) -> None:
        self._file.write(self._separator + json.dumps(record))
        self._separator = ",\n"

    def close(self) -> None:
        with self._file:
            self._file.write("\n]\n")
