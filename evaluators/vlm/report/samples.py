"""The VLM runs' rows as samples, their commonest unread replies, and every record as a line of a table."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ....datasets.store.pairs import Pair
from ...report.blocks import Table, Value, columns, spaced
from ...report.data_files import DataFiles
from ...report.parts import Part, Records
from ...report.runs import ReportedRun
from ...report.samples import Card, Exchange, Image, Samples
from ...tasks.answers import as_text
from ...tasks.records import STATUSES, Record, Turn
from ...tasks.task import is_right
from ..results import DECIDING_MARKS, VlmResult, read_rows
from ..rows import Row
from ..run import Run
from .episodes import captioned_pictures, read_picture

INTRO = "A sample is one row's questions in one task. It is right if every answer is."
MOST_UNREAD = 1_000  # different unread replies that are counted for each run and task
COMMONEST = 5  # of them are listed
UNREAD_CHARACTERS = 200_000  # beyond which fewer are listed, since the page holds a table in four formats
_COPIED = ("task", "protocol", "shots", "seed", "index", "status")
_FURTHER = ("error", "restatement", *DECIDING_MARKS, "cached")
_HEADER = ("run", "model", "scene", *_COPIED, "question", "parsed", "answer", "reply", "reasoning", *_FURTHER)

Unread = dict[tuple[str, str], Counter[tuple[str, str]]]
"""By run and task, how often each status and reply gave no answer."""


def sample_parts(
    runs: Sequence[ReportedRun[Run]], data: DataFiles, see: Callable[[VlmResult, Row], None] | None = None
) -> Iterator[Part]:
    """The samples, the table of unread replies and replies.csv. `see` is shown every row that is read."""
    sizes = [size for each in runs for size in each.run.sizes.values()]
    samples = Samples("samples", "Samples", INTRO, sizes, left_out=data.notes)
    unread: Unread = defaultdict(Counter)
    for each in runs:
        for result, row in read_rows(each.run.cell_results):
            if see:
                see(result, row)
            _count_unread(row, unread[each.folder, row.task.name])
            # Seeds that change no request share one reply.
            for records in row.by_seed if each.run.cells[row.cell] else row.by_seed[:1]:
                card = partial(_card, each, result, row, records, data)
                samples.add((result, *_outcome(records)), card)
    yield from (samples, _unread_table(unread), Records("replies", _HEADER, _replies(runs)))


def _outcome(records: Sequence[Record]) -> list[str]:
    statuses = {record["status"] for record in records}
    return [
        "failed" if "failed" in statuses else "right" if all(map(is_right, records)) else "wrong",
        *(status for status in STATUSES[1:-1] if status in statuses),
        *(spaced(mark) for mark in DECIDING_MARKS if any(record.get(mark) for record in records)),
    ]


def _card(
    source: ReportedRun[Run], result: VlmResult, row: Row, records: Sequence[Record], data: DataFiles
) -> Card:
    first, cell, task, options = records[0], row.cell, row.task, source.run.config.options
    about = [source.name, f"{cell.protocol} protocol", f"{cell.shots}-shot", f"row {row.index}"]
    if source.run.cells[cell]:
        about.append(f"seed {first['seed']}")
    if shown := first.get("demonstrations"):
        about.append(f"after demonstration rows {', '.join(map(str, shown))}")
    pair, outcome = data.pair(cell.file, row.index), _outcome(records)
    # A record with no digest is too old to hold its intervention, which every task but the graph's stated.
    stated = "intervention" in first if "state_digest" in first else not task.asks_graph
    intervened = task.shows_after or stated
    images: list[Image] = []
    if task.kind.follows_trials:
        images += [
            Image(caption[0], name, partial(read_picture, source.run.folder, name))
            for name, caption in captioned_pictures(first)
            if name
        ]
    elif pair and data.files[cell.file].size and "turns" not in first:
        images += _images(row, pair, intervened=intervened, sent=options.images and options.state == "image")
    return Card(
        title=f"{result.data_name} · {task.name}",
        about=" · ".join(about),
        facets={"model": source.name, "scene": result.data_name, "task": task.name, **result.setting},
        outcome=outcome,
        good=outcome[0] == "right",
        images=images,
        exchanges=[_exchange(record, row) for record in records],
        intervention=_intervention(first, pair) if intervened else "",
    )


def _images(row: Row, pair: Pair, *, intervened: bool, sent: bool) -> Iterator[Image]:
    readers = {f"evidence: {each.name}": each.read_image for each in pair.evidence}
    shown = [*readers, *row.task.shows] if sent else []
    readers["before"] = pair.before.read_image
    if intervened:
        readers["after"] = pair.after.read_image
    for place, (name, read) in enumerate(readers.items()):
        caption = name if name in shown else f"{name} (not shown to the model)"
        yield Image(caption, f"{row.cell.file[:8]}.{pair.index}.{place}", read)


def _intervention(record: Record, pair: Pair | None) -> str:
    if pair is None:
        return f"Intervention: {record.get('intervention') or record['target']}"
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


def _count_unread(row: Row, counts: Counter[tuple[str, str]]) -> None:
    for record in (record for records in row.by_seed for record in records):
        key = record["status"], record["reply"]
        if record["parsed"] is None and key[0] != "failed" and (key in counts or len(counts) < MOST_UNREAD):
            counts[key] += 1


def _unread_table(unread: Unread) -> Table:
    for depth in range(COMMONEST, 0, -1):
        rows: list[list[Value]] = [
            [*key, status, count, reply]
            for key, counts in unread.items()
            for (status, reply), count in counts.most_common(depth)
        ]
        if sum(len(str(row[-1])) for row in rows) <= UNREAD_CHARACTERS:
            break
    header = columns("run", "task", "status", "times", "reply")
    caption = "A few for each run and task, each in full."
    return Table("unread-replies", "The commonest unread replies", header, rows, caption, folded=True)


def _replies(runs: Sequence[ReportedRun[Run]]) -> Iterator[Sequence[object]]:
    for each in runs:
        scenes = {result.data: result.data_name for result in each.run.cell_results}
        for record in each.run.records():
            yield (
                *(each.folder, each.name, scenes[record["file"]], *map(record.get, _COPIED)),
                " → ".join(record["question"] or ()),
                None if record["parsed"] is None else as_text(record["parsed"]),
                as_text(record["answer"]),
                record["reply"],
                record.get("reasoning") or record.get("server_reasoning"),
                *map(record.get, _FURTHER),
            )
