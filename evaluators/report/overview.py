"""The first section, which gives each answer, and the last, which says how the runs went and were made."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..runs.folder import Json
from ..runs.formatting import Scale
from ..runs.usage import USAGE_KEYS
from ..vlm.report.results import ALERTS, COUNTED, Result, reply_counts
from ..vlm.report.tables import glance_tables
from .blocks import INCOMPLETE, Block, Column, Notice, Score, Section, Table, Value, columns, counted, spaced
from .runs import ReportedRuns, grouped

COMMONEST = 5  # unread replies listed for each run and task
UNREAD_CHARACTERS = 200_000  # beyond which fewer are listed, since the page holds a table in four formats
MONEY = Scale(1, 4)
# A server's address and a user's paths stay out of a file that is made to be shared.
_IDENTITY = ("model", "revision", "dtype", "scoring", "arguments")
_SETTINGS = ("seeds", "shots", "limit", "samples", "seed", "max_tokens", "authorship")


def subtitle(runs: ReportedRuns) -> str:
    counts = {
        "run": len(runs.every),
        "vision-language model": len({each.run.model for each in runs.vlm}),
        "image generator": len({x.run.summary["generator"] for x in runs.cf if not x.run.is_calibration}),
        "scene": len({facts.scene for each in runs.vlm for facts in each.run.files.values()}),
        "suite": len(runs.suites),
    }
    return " · ".join(counted(count, noun) for noun, count in counts.items() if count)


def glance_section(runs: ReportedRuns, results: Sequence[Result], sections: Sequence[Section]) -> Section:
    """The findings of every other section."""
    blocks: list[Block] = [
        Notice(
            f"Missing images: {each.folder} lacks {missing:,} of {len(each.run.images):,}. They score 0, so "
            "its scores are too low. When they arrive, run the same command again.",
            alarming=True,
        )
        for each in runs.cf
        if (missing := each.run.summary["counts"]["images"]["missing"])
    ]
    if incomplete := [each.folder for each in runs.every if not each.run.summary["complete"]]:
        what = f"Scores marked {INCOMPLETE} are not final. The Runs tab says what they lack."
        blocks.append(Notice(f"Incomplete: {', '.join(incomplete)}. {what}"))
    blocks += [
        Notice(f"{each.folder} has no judge yet, so it has images and no scores.")
        for each in runs.cf
        if not each.run.summary["judge"]
    ]
    blocks += [finding for section in sections for finding in section.findings]
    return Section("glance", "At a glance", "", [*blocks, *glance_tables(results)])


def runs_section(runs: ReportedRuns, results: Sequence[Result]) -> Section:
    settings = [[each.folder, "; ".join(_described(each.run.settings))] for each in runs.every]
    data = [[name, key] for key, name in (*runs.scenes.items(), *runs.suites.items())]
    blocks: list[Block] = [
        *_notices(runs),
        _vlm_runs(runs),
        _cf_runs(runs),
        _usage(runs),
        _unread(results),
        Table(
            "settings",
            "Settings",
            columns("run", "settings"),
            settings,
            "run.json has the rest.",
            folded=True,
        ),
        Table("data", "Data", columns("name", "fingerprint"), data, folded=True),
    ]
    return Section("runs", "Runs", "", blocks)


def _notices(runs: ReportedRuns) -> Iterator[Notice]:
    for named in runs.vlm:
        results = named.run.summary["results"]
        if left_out := sum(result["left_out"] for result in results):
            total = left_out + sum(result["n"] for result in results)
            error = next((result["first_error"] for result in results if "first_error" in result), "")
            yield Notice(
                f"{named.folder} is incomplete: its scores leave out {left_out:,} of {total:,} rows, "
                "which have a failed or missing reply." + (f" The first failure: {error}" if error else "")
            )
        yield from (Notice(f"{named.folder}: {text}") for text in named.run.summary.get("warnings", ()))
    for each in runs.cf:
        if not each.run.summary["complete"]:
            yield Notice(f"{each.folder} is incomplete: some images are missing, failed or not yet judged.")


def _state(summary: Json) -> str:
    return "complete" if summary["complete"] else "incomplete"


def _vlm_runs(runs: ReportedRuns) -> Table:
    rows: list[list[Value]] = [
        [
            *(each.folder, each.name, _state(each.run.summary)),
            *map(reply_counts(each.run.summary["results"]).__getitem__, COUNTED),
            *(
                each.run.settings["protocol"],
                ", ".join(dict.fromkeys(x.scene for x in each.run.files.values())),
            ),
        ]
        for each in runs.vlm
    ]
    header = columns("run", "model", "state", *map(spaced, COUNTED), "protocol", "scenes")
    caption = (
        "Replies by status. One with no readable answer counts as wrong, and is never guessed. "
        "A failed request, timed out or not, takes its row out of the score. A restated answer came from a "
        "second turn. A shrunk picture reached the model too small to be read."
    )
    return Table("vlm-runs", "Vision-language runs", header, rows, caption, alerts=ALERTS)


def _cf_runs(runs: ReportedRuns) -> Table:
    rows: list[list[Value]] = []
    for each in runs.cf:
        summary = each.run.summary
        images, questions = summary["counts"]["images"], summary["counts"]["questions"]
        rows.append(
            [
                *(each.folder, "(calibration)" if each.run.is_calibration else summary["generator"]),
                *(summary["judge"] or "(none)", ", ".join(each.run.judge_identity["served_by"])),
                *(runs.suite_of(each.run), _state(summary)),
                *(images["ok"], images["missing"] + images["refused"], questions["ok"]),
                *(questions["unparsed"] + questions["refused"], questions["truncated"]),
                images["failed"] + questions["failed"],
                *(summary["counts"]["restated"], summary["counts"]["timed_out"]),
            ]
        )
    header = columns("run", "generator", "judge", "served as", "suite", "state")
    header += columns(
        "images", "missing", "verdicts", "unparsed", "truncated", "failed", "restated", "timed out"
    )
    caption = (
        "A missing or refused image scores 0. A verdict that is unparsed (or refused) or truncated, "
        "or a failed request, takes its group out of the score."
    )
    return Table("cf-runs", "Text-to-image runs", header, rows, caption, alerts=("missing", *ALERTS))


def _usage(runs: ReportedRuns) -> Table:
    spent = [(each.folder, each.name, each.run.summary) for each in runs.vlm]
    for each in runs.cf:
        summary = each.run.summary
        spent += [
            (each.folder, f"{summary[role]} ({role})", x) for role, x in summary["usage_by_model"].items()
        ]
    sides = ("input", "output")
    rows: list[list[Value]] = [
        [
            folder,
            model,
            *(found[key][side] for key in USAGE_KEYS for side in sides),
            Score(found["cost"], MONEY),
        ]
        for folder, model, found in spent
        if found.get("usage")
    ]
    tokens = [Column(side, group) for group in ("tokens spent", "saved by the cache") for side in sides]
    header = [*columns("run", "model"), *tokens, Column("cost")]
    caption = "For the back ends that count tokens. The cost is at the price that the run was given."
    return Table("usage", "Tokens and cost", header, rows, caption)


def _unread(results: Sequence[Result]) -> Table:
    by_task = grouped(results, lambda result: (result.source.folder, result.task.name))
    unread = {key: sum((result.unread for result in own), Counter()) for key, own in by_task.items()}
    for depth in range(COMMONEST, 0, -1):
        rows: list[list[Value]] = [
            [*key, status, count, reply]
            for key, counts in unread.items()
            for (status, reply), count in counts.most_common(depth)
        ]
        if sum(len(str(row[-1])) for row in rows) <= UNREAD_CHARACTERS:
            break
    header = columns("run", "task", "status", "times", "reply")
    caption = f"Up to {depth} for each run and task, each in full."
    return Table("unread-replies", "The commonest unread replies", header, rows, caption, folded=True)


def _described(settings: Json) -> Iterator[str]:
    found = {key: settings.get(key) for key in ("model", *_SETTINGS)} | settings.get("decoding", {})
    for role, key in (("", "model_identity"), ("generator ", "generator"), ("judge ", "judge")):
        stored = settings.get(key) or {}
        found |= {
            role + name: stored[name] for name in _IDENTITY if name in stored and role + name != "model"
        }
    found["dolab"] = settings["versions"].get("dolab")
    return (f"{name.replace('_', ' ')} {value}" for name, value in found.items() if value not in (None, {}))
