"""Reading a VLM run's folder. It needs neither the data files, nor the model, nor the code of its tasks."""

import json
import logging
import math
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, cast

from ...core import notebook
from ...core.errors import InputError, unknown
from ...core.files import StrPath
from ..horizon.estimate import Outcome, with_horizons, write_horizon
from ..parsing import PARSER_VERSION
from ..runs import folder as runs
from ..runs.usage import add_usage
from ..tasks.loading import BUILT_IN
from ..tasks.records import FileFacts, Record, describe_counts, read_last_reply, with_cuts
from ..tasks.task import TaskSpec
from . import tidy
from .prompts import own_templates
from .rows import Cell, Gatherer, Plan, Row
from .summary import Summarizer
from .unfinished import read_unfinished

if TYPE_CHECKING:
    import pandas

_LAST_INDEX = 10**8  # no file has a row beyond it
_log = logging.getLogger(__name__)


def _upgrade(stored: runs.Json) -> runs.Json:
    """Add the keys that a run.json lacks if it is of an earlier dolab, or has no answer yet."""
    if "own_templates" not in stored:
        stored["own_templates"] = own_templates(stored.get("templates", {}))
    defaults = {"requested_decoding": stored.get("decoding"), "parser": 1, "state": "image", "trials": None}
    defaults["asked_under"] = stored.get("requested_decoding") or stored.get("decoding")
    return {"task_digests": {}, "task_specs": {}, **defaults, **stored}


FORMAT = runs.RunFormat("dolab-vlm-run", 1, _upgrade)


class Run(runs.RunFolder):
    """A finished or unfinished run of `evaluate` or `horizon`.

    Args:
        folder: The run's folder.

    Raises:
        InputError: If the folder holds no such run, or is damaged.
    """

    def __init__(self, folder: StrPath) -> None:
        super().__init__(folder, FORMAT)
        with self.reading():
            settings = self.settings
            self.model = str(settings.get("name") or settings["model"])
            self.is_horizon = "horizon" in settings
            """Whether `horizon` made it, choosing its rows by the model's answers."""
            self.seeds: list[int] = settings["seeds"]
            self.files = {data["fingerprint"]: FileFacts.from_json(data) for data in settings["files"]}
            self.tasks: dict[str, TaskSpec] = {
                name: TaskSpec.from_json(settings["task_specs"][name])
                if name in settings["task_digests"]
                else BUILT_IN[name]
                for name in settings["tasks"]
            }
            self.cells = {Cell.of(data): bool(data["seeded"]) for data in settings["cells"]}
            """Whether seeds change the requests of each cell."""
            self.sizes: dict[Cell, int] = {
                Cell.of(data): data.get("rows", self.files[data["file"]].rows) for data in settings["cells"]
            }
            """How many rows each cell is to score."""
            self._last_index = {data["fingerprint"]: data.get("last_index") for data in settings["files"]}

    @cached_property
    def summary(self) -> dict[str, Any]:
        """summary.json or, for a run that was stopped or has lost records, the same of its records."""
        path = self.folder / runs.SUMMARY_FILE
        if not path.exists():
            return self.summarize(self.records())
        with self.reading():
            stored = dict(json.loads(path.read_bytes()))
            counted = _count_records(stored)
            # dolab 0.1 summed confusion counts over seeds.
            summed = len(self.seeds) > 1 and any(
                "confusion" in x and "by_changes" not in x for x in stored["results"]
            )
            limits_unknown = any("limited_by" not in each for each in stored.get("horizons", ()))
        if summed or limits_unknown or self._count_lines() != counted:
            summary = self.summarize(self.records())
            if (found := _count_records(summary)) != counted:
                _log.warning(
                    "%s counts %d records, but %s holds %d. Only those are scored.",
                    *(path, counted, runs.RECORDS_FILE, found),
                )
            return summary
        return {"tasks": {name: task.to_json() for name, task in self.tasks.items()}} | stored

    def _count_lines(self) -> int:
        path = self.folder / runs.RECORDS_FILE
        if not path.exists():
            return 0
        with path.open("rb") as lines:
            return sum(line.endswith(b"}\n") for line in lines)

    def summarize(self, records: Iterable[Record]) -> dict[str, Any]:
        """The summary of these records of the run. Rows that lack a record are counted as left out."""
        summarizer, outcomes = Summarizer(plan_of(self)), []
        with self.reading():
            for record in records:
                summarizer.add(record)
                if self.is_horizon:
                    outcomes.append(Outcome.of(record))
            for question in read_unfinished(self.folder, summarizer.gatherer).values():
                add_usage(summarizer.usage, question.usage)
            return with_horizons(summarizer.summary(self.model), self.settings, outcomes)

    def records(self, *, reread: bool = False) -> Iterator[Record]:
        """Stream records.jsonl, one record for each question and seed.

        Args:
            reread: Parse the replies again. A user's task with a `score` function keeps its stored
                readings, since only its code could score new ones.
        """
        reread = reread and self.settings["scoring"] != "likelihood"
        with self.reading():
            for line in runs.read_journal(self.folder / runs.RECORDS_FILE):
                record = self._checked(cast(Record, line))
                task = self.tasks[record["task"]]
                if reread and task.can_score:
                    record = with_cuts(
                        read_last_reply(record, partial(task.read, facts=self.files[record["file"]]))
                    )
                yield record

    def _checked(self, record: Record) -> Record:
        """The record, with the keys that dolab 0.1 did not write."""
        facts, index = self.files[record["file"]], record["index"]
        if not (
            isinstance(index, int) and 0 <= index <= (self._last_index[facts.fingerprint] or _LAST_INDEX)
        ):
            raise InputError(
                f"{self.folder / runs.RECORDS_FILE} has a record of row {index}, which the run did not ask "
                "about. Delete that line, and the command that made the run will ask what is missing."
            )
        if "scores" not in record:
            record["scores"] = self.tasks[record["task"]].scores(record, facts)
            if record["question"]:
                record["questions"] = math.perm(len(facts.names_in(record)), 2)
        return record

    def rows(self, *, reread: bool = False) -> Iterator[Row]:
        """Stream the rows that have all their records, failed ones included. `reread` is as for `records`."""
        gatherer = Gatherer(plan_of(self))
        with self.reading():
            for record in self.records(reread=reread):
                if row := gatherer.add(record):
                    yield row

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
            "records": lambda: tidy.record_lines(self.records()),
            "rows": lambda: tidy.row_lines(self.rows()),
            "results": lambda: tidy.result_lines(self.summary),
        }
        if level not in levels:
            raise unknown("level", level, levels)
        try:
            import pandas
        except ImportError as error:
            raise InputError("This needs pandas. Install it with: pip install 'dolab[pandas]'") from error
        with self.reading():
            return pandas.DataFrame({"model": self.model} | line for line in levels[level]())

    def _repr_html_(self) -> str:
        rows = []
        if horizons := self.summary.get("horizons"):
            rows = [[each["scene"], each["state"], write_horizon(each), each["n"]] for each in horizons]
            about = "causal horizon" + ", incomplete" * (not self.summary["complete"])
            return notebook.heading(self.model, about) + notebook.table(
                ["scene", "state", "steps", "n"], rows
            )
        for result in self.summary["results"]:
            metric = self.tasks[result["task"]].metric(result["headline"])
            beside = (result["baselines"].get(name, {}).get(metric.name, {}) for name in ("chance", "blind"))
            rows.append(
                [
                    *(result[key] for key in ("scene", "task", "shots", "n")),
                    metric.label + ", %" * metric.percent,
                    metric.scale.estimate(result["metrics"][metric.name]),
                    *(metric.scale.write(each.get("value")) for each in beside),
                    describe_counts(result) or "all ok",
                ]
            )
        about = f"{self.settings['protocol']} protocol" + ", incomplete" * (not self.summary["complete"])
        header = ["scene", "task", "shots", "n", "metric", "score", "chance", "blind", "replies"]
        return notebook.heading(self.model, about) + notebook.table(header, rows)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, model={self.model!r})"


def _count_records(summary: runs.Json) -> int:
    return sum(sum(result["counts"].values()) for result in summary["results"])


def plan_of(run: Run) -> Plan:
    settings = run.settings
    return Plan(
        run.files, run.tasks, run.seeds, run.cells, run.sizes, settings["state"], settings.get("price")
    )


def store_readings(run: Run) -> None:
    """Parse the replies again, and store the readings with the parser's version. Hold the lock first."""
    runs.rewrite_journal(run.folder / runs.RECORDS_FILE, run.records(reread=True))
    if all(task.can_score for task in run.tasks.values()):
        update_settings(run, parser=PARSER_VERSION)


def update_settings(run: Run, **changes: Any) -> None:
    """Change keys of the run's run.json. Hold the lock first."""
    run.settings.update(changes)
    runs.write_json(run.folder / runs.RUN_FILE, runs.read_run_file(run.folder, FORMAT) | changes)
