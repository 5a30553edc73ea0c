"""Reading the folder of a model's horizon run. It is a VLM run whose files grew as it went."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from pydantic import OnErrorOmit

from ..tasks.records import Record
from ..tasks.task import CHANCE
from ..vlm.config import RunConfig
from ..vlm.run import Run
from ..vlm.scores import Summary
from .estimate import Horizon, Limit, Outcome
from .results import HorizonResult, SearchedRun
from .stored import RowCounts, StoredSearch

HEADLINE = "steps"
"""The key of a task's `headlines` that says when an answer about a row with steps is right."""


class HorizonConfig(RunConfig):
    horizon: StoredSearch
    questions: int

    @property
    def asked(self) -> RowCounts:
        return Counter({(file.scene, file.steps): file.rows for file in self.files})

    def asked_about(self, scene: str) -> int:
        return sum(file.rows for file in self.files if file.scene == scene)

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
        config, state, outcomes = self.config, self.config.options.state, defaultdict(list)

        def noted() -> Iterator[Record]:
            for record in records:
                outcomes[record["scene"]].append(self.outcome(record))
                yield record

        summary = super().summarize(noted()).model_dump(exclude_unset=True)
        horizons = [
            Horizon.of(outcomes[name], name, state, scene.scale, config.asked_about(name), config.questions)
            for name, scene in config.horizon.scenes.items()
        ]
        complete = not any(each.left_out for each in horizons)
        return HorizonSummary.model_validate(summary | {"complete": complete, "horizons": horizons})

    def is_outdated(self, stored: Summary) -> bool:
        assert isinstance(stored, HorizonSummary)
        return [each.scene for each in stored.horizons] != list(self.config.horizon.scenes)

    def results(self) -> list[HorizonResult]:
        scenes = self.config.horizon.scenes
        return [HorizonResult.of(self.model, each, scenes[each.scene]) for each in self.scores.horizons]

    def conditions(self) -> Mapping[str, object]:
        files = {f"the file of the scene {name}": x.code for name, x in self.config.horizon.scenes.items()}
        return {**super().conditions(), **{name: code for name, code in files.items() if code}}
