"""Reading a VLM run's folder. It needs neither the data files, nor the model, nor the code of its tasks."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, Self, cast

from pydantic import TypeAdapter

from ...core.errors import InputError, require, unknown
from ...core.files import StrPath
from ..report.blocks import Notice, Table
from ..runs.folder import (
    RECORDS_FILE,
    SUMMARY_FILE,
    StoredRun,
    as_damage,
    damaged,
    read_journal,
    read_json,
    read_run_file,
    validated,
)
from ..runs.kinds import open_run
from ..runs.results import Addition, Result
from ..runs.usage import add_usage
from ..tasks.records import STATUSES, FileFacts, Record, read_last_reply, with_cuts
from ..tasks.task import CHANCE, TaskSpec
from .config import FORMAT, RunConfig
from .results import UnitReader, VlmResult, results_of
from .rows import Cell, Gatherer, Row
from .scores import Summary
from .summary import Summarizer
from .tables import run_blocks
from .unfinished import read_unfinished

if TYPE_CHECKING:
    import pandas

_check_record = TypeAdapter(Record).validator.validate_python
_log = logging.getLogger(__name__)
_ROW_KEYS = ("scene", *Cell._fields, "seed", "index", "target", "changed", "steps")


class Run(StoredRun[RunConfig, Summary]):
    """A finished or unfinished run of `evaluate` or `horizon`.

    Args:
        folder: The run's folder.

    Raises:
        InputError: If the folder holds no such run, or is damaged.
    """

    family = "vlm"
    pair_labels = ("first", "second")
    config_type: type[RunConfig] = RunConfig
    scores_type: type[Summary] = Summary

    def __new__(cls, folder: StrPath) -> Self:
        """A kind of run that builds on this one opens as its own subclass."""
        if cls is Run and "fingerprints" not in read_run_file(folder, FORMAT):
            return cast(Self, open_run(folder))
        return super().__new__(cls)

    def __init__(self, folder: StrPath) -> None:
        super().__init__(folder, FORMAT, self.config_type)
        self.tasks, self.seeds = self.config.specs, self.config.options.all_seeds

    @property
    def model(self) -> str:
        return self.config.label

    @property
    def files(self) -> dict[str, FileFacts]:
        """By fingerprint."""
        return self.config.facts

    def records(self, *, reread: bool = False) -> Iterator[Record]:
        """Stream records.jsonl, one record for each question and seed.

        Args:
            reread: Parse the replies again. A user's task with a `score` function keeps its stored
                readings, since only its code could score new ones.
        """
        reread = reread and self.config.options.scoring != "likelihood"
        path, files, cells = self.folder / RECORDS_FILE, self.files, self.config.seeded
        for line in read_journal(path):
            line.setdefault("scores", {})
            validated(path, _check_record, line)
            record = self.upgraded(cast(Record, line))
            cell, index = Cell.of(record), record["index"]
            if cell not in cells or record["seed"] not in self.seeds or record["status"] not in STATUSES:
                raise damaged(path, f"the record of row {index} belongs to another run")
            if not 0 <= index <= files[cell.file].last_index:
                raise InputError(
                    f"{path} has a record of row {index}, which the run did not ask about. Delete that line, "
                    "and the command that made the run will ask what is missing."
                )
            task, facts = self.tasks[cell.task], files[cell.file]
            with as_damage(path, f"the record of row {index} does not fit the {cell.task} task"):
                _score_stored(record, task, facts)
                if reread and task.can_score:
                    record = with_cuts(read_last_reply(record, partial(task.read, facts=facts)))
            yield record

    def upgraded(self, record: Record) -> Record:
        """A stored record, as it is to be read."""
        return record

    def rows(self) -> Iterator[Row]:
        """Stream the rows that have all their records, failed ones included."""
        gatherer = Gatherer(self.seeds)
        for record in self.records():
            if by_seed := gatherer.add(record):
                yield self.config.row(by_seed)

    def summarize(self, records: Iterable[Record]) -> Summary:
        """The summary of these records of the run. Rows that lack a record are counted as left out."""
        summarizer = Summarizer(self.config, records)
        for question in read_unfinished(self.folder, summarizer.gatherer).values():
            add_usage(summarizer.usage, question.usage)
        return summarizer.summary(self.config)

    def read_scores(self) -> Summary:
        """summary.json or, for a run that was stopped or has lost records, the same of its records."""
        path = self.folder / SUMMARY_FILE
        if not path.exists():
            return self.summarize(self.records())
        stored = validated(path, self.scores_type.model_validate, read_json(path))
        if any(result.cell not in self.config.seeded for result in stored.results):
            raise damaged(path, "it belongs to another run")
        if not self.is_outdated(stored) and self._count_lines() == stored.records:
            stored.tasks = stored.tasks or {name: task.to_json() for name, task in self.tasks.items()}
            return stored
        found = self.summarize(self.records())
        if found.records != stored.records:
            _log.warning(
                f"{path} counts {stored.records} records, but {RECORDS_FILE} holds {found.records}. "
                "Only those are scored."
            )
        return found

    def is_outdated(self, stored: Summary) -> bool:
        """The migration of summary.json: one that sums confusion counts over seeds is worked out again."""
        summed = (x.confusion and "by_changes" not in x.model_fields_set for x in stored.results)
        return len(self.seeds) > 1 and any(summed)

    def _count_lines(self) -> int:
        path = self.folder / RECORDS_FILE
        if not path.exists():
            return 0
        with path.open("rb") as lines:
            return sum(line.endswith(b"}\n") for line in lines)

    def labels(self, result: Result) -> dict[str, str]:
        """The state and the number of trials are in a result's setting."""
        config, decoding, unused = self.config, self.config.requested_decoding, {"state", "trials"}
        usual = None
        if isinstance(result, VlmResult):
            usual = None if result.spec.kind.follows_trials else 0
            if not result.cell.shots:
                unused.add("selection")
            if result.spec.asks_graph or not result.facts.fixed_graph:
                unused.add("graph")
        if config.model.startswith(("baseline:", "human")):  # they have no sampling of their own
            usual = 0
        labels = {name: words for name, words in config.options.labels().items() if name not in unused}
        if (temperature := None if result.task in decoding.own_sampling else decoding.temperature) != usual:
            labels["temperature"] = "sampled" if temperature is None else f"temperature {temperature:g}"
        if config.own_templates:
            labels["templates"] = "other prompts"
        return labels

    def conditions(self) -> Mapping[str, object]:
        return self.config.asking()

    def model_identity(self) -> object:
        """Replies that were made elsewhere have nothing in common but the name that the user gave them."""
        config = self.config
        return None if config.model.startswith("replies:") else (config.model_identity, config.own_templates)

    @cached_property
    def cell_results(self) -> list[VlmResult]:
        return results_of(self.scores, self.config, UnitReader(self.scores, self.config, self.rows))

    def results(self) -> Sequence[Result]:
        return self.cell_results

    def blocks(self, *, details: bool) -> Iterator[Table | Notice]:
        return run_blocks(self.cell_results, details=details)

    @classmethod
    def add_to_comparison(cls, runs: Sequence[Self]) -> Addition:
        for first, second in combinations(runs, 2):
            check_same_tasks(first, second)
        if len({run.config.parser for run in runs}) > 1:
            _log.warning(
                "Different versions of the parser read these runs. dolab score --write reads one again."
            )
        return Addition({"tasks": {name: x.to_json() for run in runs for name, x in run.tasks.items()}})

    def reply_counts(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for result in self.scores.results:
            counts.update(result.counts | result.marks)
        return dict(counts)

    def why_incomplete(self) -> str:
        results, counts = self.scores.results, self.reply_counts()
        cause, remedy = "some of their questions have no reply", "Run the same command to try them again."
        if failed := counts["failed"]:
            cause = f"{failed} of their questions failed"
        if error := next((result.first_error for result in results if result.first_error), ""):
            cause += f" (the first: {error})"
        if "timed_out" in counts:
            remedy += " Those that timed out are sent again only with a longer `timeout`."
        if failed and failed == sum(result.permanent_failures for result in results):
            remedy = "Sending them again cannot help."
        rows = sum(result.left_out for result in self.results())
        return f"The scores leave out {rows} row(s), because {cause}. {remedy}"

    def described(self) -> dict[str, object]:
        config, options = self.config, self.config.options
        asked = {"seeds": list(self.seeds), "shots": list(options.all_shots), "limit": options.limit}
        weights = {key: config.model_identity.get(key) for key in ("revision", "dtype")}
        dolab = config.versions.get("dolab")
        return {"model": config.model, **asked, **config.decoding.to_json(), **weights, "dolab": dolab}

    def data_files(self) -> dict[str, str]:
        return {fingerprint: facts.path for fingerprint, facts in self.files.items()}

    def to_pandas(self, level: Literal["records", "rows", "results"] = "records") -> "pandas.DataFrame":
        """The run as a tidy table, whose first column is the model. It needs pandas.

        Args:
            level: What a line is. "records": a question under one seed, with its reply and scores. "rows": a
                scored row under one seed, with its metrics. "results": a metric of the summary, with its
                interval and baselines.

        Raises:
            InputError: If pandas is not installed, or `level` is unknown.
        """
        levels = {
            "records": lambda: _record_lines(self.records()),
            "rows": lambda: _row_lines(self.rows()),
            "results": lambda: _result_lines(self.scores),
        }
        if level not in levels:
            raise unknown("level", level, levels)
        return require("pandas", "pandas").DataFrame({"model": self.model} | line for line in levels[level]())

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, model={self.model!r})"


def _score_stored(record: Record, task: TaskSpec, facts: FileFacts) -> None:
    """Give a stored record its scores. One that its task cannot have made raises an error of any kind."""
    if not record["scores"] and task.asks_graph:  # the first release stored neither scores nor this
        record.setdefault("questions", math.perm(len(facts.names_in(record)), 2))
    if record["scores"] and task.own_scores and {CHANCE, *record["baselines"]} - {*record["baseline_scores"]}:
        raise ValueError("a baseline has no scores")
    if not task.has_users_kind:
        kind, truth = task.kind.from_record(record, facts), record["answer"]
        # One of another type cannot be scored, but the first release stored partly read labels.
        odd = (x for x in (record["parsed"], *record["baselines"].values()) if type(x) is not type(truth))
        if not (kind.allows(truth) and all(x is None or kind.allows(x) for x in odd)):
            raise ValueError("an answer is not a possible one")
        kind.confusion(record["parsed"], truth)
    record["scores"] = task.scores(record, facts)


def check_same_tasks(first: Run, second: Run) -> None:
    """Refuse a user's task that was edited between the runs."""
    for name in first.tasks.keys() & second.tasks.keys():
        ours, theirs = (run.config.task_digests.get(name, {}) for run in (first, second))
        edited = any(ours[file].behaviour != theirs[file].behaviour for file in ours.keys() & theirs)
        metrics = [[metric.name for metric in run.tasks[name].metrics] for run in (first, second)]
        if edited or metrics[0] != metrics[1]:
            raise InputError(
                f"The task {name!r} was edited between {first.folder} and {second.folder}, so their scores "
                "do not compare. Run both with the same version of it."
            )


def _record_lines(records: Iterable[Record]) -> Iterator[dict[str, Any]]:
    """A line for each question and seed, with a column for each of its scores."""
    for record in records:
        stored: Mapping[str, Any] = record
        yield {
            **{key: stored.get(key) for key in _ROW_KEYS},
            "question": " → ".join(record["question"] or ()) or None,
            **{key: stored[key] for key in ("prompt", "reply", "parsed", "answer", "status")},
            # A failed request is no wrong answer, so it must not count in a mean.
            **({} if record["status"] == "failed" else record["scores"]),
        }


def _row_lines(rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
    """A line for each scored row and seed, with a column for each metric."""
    for row in rows:
        if not row.failed:
            for records, scores in zip(row.by_seed, row.scores(), strict=True):
                yield {key: records[0].get(key) for key in _ROW_KEYS} | scores


def _result_lines(summary: Summary) -> Iterator[dict[str, Any]]:
    """A line for each result and metric, with its interval and a column for each baseline."""
    for result in summary.results:
        for name, metric in result.metrics.items():
            low, high = metric["ci"] or (None, None)
            yield {
                **{key: getattr(result, key) for key in ("scene", *Cell._fields, "n", "left_out")},
                "metric": name,
                "value": metric["value"],
                "low": low,
                "high": high,
                "sd": metric.get("sd"),
                **{baseline: found[name]["value"] for baseline, found in result.baselines.items()},
            }
