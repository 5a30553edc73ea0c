"""The VLM runs' rows as samples, and every record as a line of a table."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import PIL.Image

from ....core.errors import InputError
from ....datasets.store.layout import Array
from ....datasets.store.row import Pair
from ...report.blocks import Statement, link, spaced
from ...report.data_files import DataFiles
from ...report.parts import Details, Part, Records
from ...report.runs import ReportedRun
from ...report.samples import Card, Exchange, Image, Samples
from ...runs.folder import RECORDS_FILE, as_damage
from ...runs.results import Result
from ...tasks.answers import as_text
from ...tasks.experiments.answers import STOP, write_labels
from ...tasks.question import Framing, StackedPicture
from ...tasks.records import STATUSES, Record, Turn
from ...tasks.task import Task, TaskSpec, is_right
from ..results import DECIDING_MARKS, VlmResult
from ..rows import Cell, Row
from ..run import Run
from ..turns import picture_path
from .graphs import as_svg, graph_of_episode, graph_of_row

INTRO = "A sample is one row's questions in one task. It is right if every answer is."
_COPIED = ("task", "protocol", "shots", "seed", "index", "status")
_FURTHER = ("error", "restatement", *DECIDING_MARKS, "cached")
_HEADER = ("run", "model", "scene", *_COPIED, "question", "parsed", "answer", "reply", "reasoning", *_FURTHER)


def sample_parts(
    runs: Sequence[ReportedRun[Run]], data: DataFiles, see: Callable[[VlmResult, Row], None] | None = None
) -> Iterator[Part]:
    """The samples, links to those that went wrong, and replies.csv. `see` is shown every row that is read."""
    sizes = [result.n for each in runs for result in each.results]
    samples, cards = Samples("samples", "Samples", INTRO, sizes, left_out=data.notes), _Cards(data)
    for each in runs:
        own, seeded = {x.cell: x for x in each.run.cell_results}, each.run.config.seeded
        shown_as = {cell: _shown_as(x, each.results) for cell, x in own.items()}
        outcomes: dict[Result, Counter[str]] = defaultdict(Counter)
        for row in each.run.cell_results[0].reader.read():
            if not (result := shown_as[row.cell]):
                continue
            if see:
                see(own[row.cell], row)
            # Seeds that change no request share one reply.
            for records in row.by_seed if seeded[row.cell] else row.by_seed[:1]:
                outcome = _outcome(records)
                outcomes[result][outcome[0]] += 1
                card = partial(cards.card, each.run, result, row, records)
                samples.add((result, *outcome), card, good=outcome == ["right"])
        yield from (Details(x, statements=list(_went_wrong(x, counts))) for x, counts in outcomes.items())
    yield from (samples, Records("replies", _HEADER, _replies(runs)))


def _shown_as(own: VlmResult, results: Sequence[Result]) -> Result | None:
    """The result that its rows count in: itself, or one of another kind that is made of its scene's rows."""
    return next((x for x in results if x is own or (type(x) is not VlmResult and x.scene == own.scene)), None)


def _facets(result: Result) -> dict[str, str | int]:
    return {"model": result.model, "scene": result.scene, "task": result.task, **result.setting}


def _went_wrong(result: Result, outcomes: Counter[str]) -> Iterator[Statement]:
    for outcome in filter(outcomes.get, ("wrong", "failed")):
        address = link("samples", **_facets(result), outcome=outcome)
        yield Statement(f"{outcomes[outcome]:,} of {outcomes.total():,} samples {outcome}", link=address)


def _outcome(records: Sequence[Record]) -> list[str]:
    statuses, keys = {record["status"] for record in records}, set[str]().union(*records)
    return [
        "failed" if "failed" in statuses else "right" if all(map(is_right, records)) else "wrong",
        *(status for status in STATUSES[1:-1] if status in statuses),
        *(spaced(mark) for mark in DECIDING_MARKS if mark in keys),
    ]


class _Cards:
    def __init__(self, data: DataFiles) -> None:
        self._data = data
        self._pair = cache(data.pair)
        self._demonstration = cache(self._read_demonstration)  # many rows have the same ones

    def card(self, run: Run, result: Result, row: Row, records: Sequence[Record]) -> Card:
        first, cell, task, options = records[0], row.cell, row.task, run.config.options
        about = [result.model, f"{cell.protocol} protocol", f"{cell.shots}-shot", f"row {row.index}"]
        if run.config.seeded[cell]:
            about.append(f"seed {first['seed']}")
        pair, outcome = self._pair(cell.file, row.index), _outcome(records)
        # A record with no digest is too old to hold its intervention, which all tasks but the graph's stated.
        stated = "intervention" in first if "state_digest" in first else not task.asks_graph
        intervened, sent = task.shows_after or stated, options.images and options.state == "image"
        placed = [name for record in records for name in record.get("pictures", ())]
        images: list[Image] = []
        if pair and "turns" not in first:
            images += self._images(cell, task, pair, intervened, (placed or None) if sent else ())
        for caption, name in dict.fromkeys(
            x for record in records for x in record.get("pictures", {}).items()
        ):
            if "/" in name and pair:
                images.append(
                    Image(caption, f"{cell.file[:8]}.{row.index}.{name}", StackedPicture(pair, name).read)
                )
            elif name and "/" not in name:
                images.append(Image(caption, name, partial(_read_picture, run.folder, name)))
        with as_damage(run.folder / RECORDS_FILE, f"row {row.index} does not fit the {cell.task} task"):
            for name, caption in _trials(first) if task.kind.follows_trials else ():
                if name:
                    images.append(Image(caption, name, partial(_read_picture, run.folder, name)))
            if task.asks_graph or task.kind.follows_trials:
                graph = graph_of_row(records) if task.asks_graph else graph_of_episode(first)
                images.append(Image("its graph, against the true one", svg=as_svg(graph)))
        steps, stored = row.facts.steps, f"Intervention: {first.get('intervention') or first['target']}"
        return Card(
            title=f"{result.scene}/{row.index} · {result.task}" + (f" · {steps:,} steps" if steps else ""),
            about=" · ".join(about),
            facets=_facets(result),
            outcome=outcome,
            good=outcome[0] == "right",
            images=images,
            exchanges=[_exchange(record, row) for record in records],
            intervention=(_intervention(pair) if pair else stored) if intervened else "",
            demonstrations=[
                image
                for index in first.get("demonstrations", ())
                for image in self._demonstration(cell._replace(shots=0), run, index, sent=sent)
            ],
        )

    def _read_demonstration(self, cell: Cell, run: Run, index: int, *, sent: bool) -> list[Image]:
        """Its pictures. The last one's caption has what was supposed, and the answer that was shown."""
        pair, task, said = self._pair(cell.file, index), run.tasks[cell.task], [f"Row {index}."]
        if pair is None:
            return [Image(said[0])]
        if isinstance(task, Task):  # a user's task is read without its code
            (question, answer), *others = task.play(self._data.files[cell.file], pair, Framing(cell.protocol))
            if question.intervention or question.supposition:
                said.append(_intervention(pair))
            if not others:
                said.append(f"Answer: {as_text(answer)}")
        shown = self._images(cell, task, pair, task.shows_after, None if sent else ())
        *earlier, last = list(shown) or [Image("")]
        return [*earlier, Image(f"{last.caption}. {' '.join(said)}".lstrip(". "), last.key, last.read)]

    def _images(
        self, cell: Cell, task: TaskSpec, pair: Pair, intervened: bool, shown: Sequence[str] | None
    ) -> Iterator[Image]:
        """`shown` names those that the model got, unless they are the task's usual ones."""
        readers = {f"evidence: {each.name}": each.read_image for each in pair.evidence}
        if shown is None:
            shown = [*readers, "before", "after"] if task.shows_after else [*readers, "before"]
        readers["before"] = pair.before.read_image
        if intervened:
            readers["after"] = pair.after.read_image
        for place, (name, read) in enumerate(readers.items() if self._data.files[cell.file].size else ()):
            caption = name if name in shown else f"{name} (not shown to the model)"
            yield Image(caption, f"{cell.file[:8]}.{pair.index}.{place}", read)


def _trials(record: Record) -> Iterator[tuple[str, str]]:
    """The name of each picture of an episode, or "" if it is not kept, and the move that led to it."""
    turns, seen = record["turns"], list(record["details"]["seen"])
    rest = seen.pop(0)["labels"]
    captions = ["At the start"]
    for number, turn in enumerate((turn for turn in turns if turn["parsed"] != STOP), 1):
        if turn["parsed"] is None:
            captions.append(f"Trial {number} is wasted: its reply was {turn['status']}.")
        else:
            labels = seen.pop(0)["labels"]
            changed = {name: label for name, label in (labels or rest).items() if label != rest[name]}
            outcome = f"Changed: {write_labels(changed)}" if labels else "The scene refused it."
            captions.append(f"Trial {number} holds {write_labels(turn['parsed'])}. {outcome}")
    shown: list[Turn | Record] = [*turns, record]
    # The picture after a stop shows nothing new, and has no caption.
    return zip((each.get("picture", "") for each in shown), captions, strict=False)


def _read_picture(folder: Path, name: str) -> Array:
    try:
        with PIL.Image.open(picture_path(folder, name)) as image:
            return np.asarray(image.convert("RGB"))
    except (OSError, ValueError) as error:
        raise InputError(f"a turn's picture in {folder.name}: {name}") from error


def _intervention(pair: Pair) -> str:
    if pair.intervention:
        return f"Intervention: suppose that {pair.intervention}."
    if not pair.target:
        return f"Intervened on: {', '.join(pair.targets) or 'nothing'}."
    unit = next(each.unit for each in pair.variables if each.name == pair.target)
    before, after = (
        state.labels[pair.target] + (f" ({state.values[pair.target]:.4g} {unit})" if unit else "")
        for state in (pair.before, pair.after)
    )
    return f"Intervention: {pair.target} is set to {after}. It was {before}."


def _exchange(record: Record, row: Row) -> Exchange:
    subject = " → ".join(record["question"] or [row.task.name])
    answers = [(x or subject, given, truth) for x, given, truth in row.task.answer_lines(record, row.facts)]
    turns: list[Turn] = [*record.get("turns", ()), record]
    said = [each for turn in turns for each in _said(turn)]
    return Exchange(said[0][1], answers, record["status"], said[1:], right=is_right(record))


def _said(turn: Turn) -> Iterator[tuple[str, str]]:
    yield "then asked", turn["prompt"]
    earlier = {
        "reasoning": turn.get("reasoning"),
        "then asked": turn.get("follow_up"),
        "reasoning, as the server sent it": turn.get("server_reasoning"),
    }
    yield from ((heading, text) for heading, text in earlier.items() if text)
    yield ("error", turn["error"]) if turn.get("error") else ("reply", turn["reply"])
    if "restatement" in turn:
        yield "asked again for its answer, it replied", turn["restatement"]


def _replies(runs: Sequence[ReportedRun[Run]]) -> Iterator[Sequence[object]]:
    for each in runs:
        results = {result.cell: result for result in each.run.cell_results}
        shown = [*each.results, *each.repeats]
        names = {cell: (_shown_as(x, shown) or x).model for cell, x in results.items()}
        for record in each.run.records():
            cell = Cell.of(record)
            yield (
                *(each.folder, names[cell], results[cell].data_name, *map(record.get, _COPIED)),
                " → ".join(record["question"] or ()),
                None if record["parsed"] is None else as_text(record["parsed"]),
                as_text(record["answer"]),
                record["reply"],
                record.get("reasoning") or record.get("server_reasoning"),
                *map(record.get, _FURTHER),
            )
