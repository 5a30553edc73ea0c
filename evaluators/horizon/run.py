"""Reading the folder of a model's horizon run. It is a VLM run whose files grew as it went."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from pydantic import OnErrorOmit

from ..tasks.records import Record
from ..tasks.task import CHANCE
from ..vlm.config import RunConfig
from ..vlm.run import Run
from ..vlm.scores import Summary
from .estimate import Horizon, Limit, Outcome
from .results import SearchedRun
from .stored import RowCounts, StoredSearch

HEADLINE = "steps"
"""The key of a task's `headlines` that says when an answer about a row with steps is right."""


class HorizonConfig(RunConfig):
    horizon: StoredSearch
    questions: int

    @cached_property
    def growing_files(self) -> dict[tuple[str, int], str]:
        """By scene and steps, each file's fingerprint as it is now."""
        return {(file.scene, file.steps): file.fingerprint for file in self.files}


class HorizonSummary(Summary):
    horizons: list[OnErrorOmit[Horizon]]
    """An entry that lacks one of today's keys is dropped, and the summary is then worked out again."""


class HorizonRun(SearchedRun, Run):
    """A finished or unfinished run of `horizon`."""

    config_type, scores_type = HorizonConfig, HorizonSummary
    config: HorizonConfig
    scores: HorizonSummary

    @property
    def asked(self) -> RowCounts:
        return Counter({(file.scene, file.steps): file.rows for file in self.config.files})

    def outcome(self, record: Record) -> Outcome:
        task, status = self.tasks[record["task"]], record["status"]
        score = task.metric(task.headlines[HEADLINE]).of
        right = record["scores"].get(score) == 1
        limit: Limit | None = None
        if status == "failed":
            limit = "time" if record.get("timed_out") else "failures"
        elif not right and record.get("shrunk"):
            limit = "resolution"
        elif not right and status == "truncated":
            limit = "tokens"
        tokens = sum(used["output"] for used in (record.get("usage"), record.get("cached_usage")) if used)
        chance = task.scores(record, self.files[record["file"]], CHANCE)[score]
        unread = status in ("unparsed", "refused")
        return Outcome(record["scene"], record["steps"], chance, right, limit, tokens or None, unread)

    def upgraded(self, record: Record) -> Record:
        """A file's fingerprint changes as it grows, and stored records get the last one only at the end."""
        record["file"] = self.config.growing_files.get((record["scene"], record.get("steps", 0)), "")
        return record

    def summarize(self, records: Iterable[Record]) -> HorizonSummary:
        outcomes = []

        def noted() -> Iterator[Record]:
            for record in records:
                outcomes.append(self.outcome(record))
                yield record

        summary = super().summarize(noted())
        return HorizonSummary.model_validate(self.with_horizons(summary, outcomes, self.config.options.state))

    def is_outdated(self, stored: Summary) -> bool:
        assert isinstance(stored, HorizonSummary)
        return [each.scene for each in stored.horizons] != list(self.config.horizon.scenes)

    def conditions(self) -> Mapping[str, object]:
        files = {f"the file of the scene {name}": x.code for name, x in self.config.horizon.scenes.items()}
        return {**super().conditions(), **{name: code for name, code in files.items() if code}}
