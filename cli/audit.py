"""`dolab audit`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import CheckFailed
from ..evaluators.runs.formatting import PERCENT
from .output import print_json, print_table, progress_bar, say
from .score import JsonFlag

if TYPE_CHECKING:
    from ..datasets.audit.audit import VariableCounts
    from ..datasets.audit.findings import CheckResult
    from ..datasets.audit.overlap import Overlap
    from ..evaluators.checks.audit import AuditReport

SHOWN_ROWS = 20
_ALSO_SHOWN = {"balanced_accuracy": "whole_graph", "exact": "accuracy"}


def register(app: typer.Typer) -> None:
    app.command("audit")(audit_command)


def audit_command(
    file: Annotated[Path, typer.Argument(metavar="FILE.h5", help="A pairs or episodes file, or a shard.")],
    other: Annotated[
        Path | None,
        typer.Argument(metavar="[OTHER.h5]", help="A second file, to count the states and graphs in both."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check a file against the rules for pairs, and score it without looking at the images."""
    from ..evaluators.checks.audit import audit

    with progress_bar("Auditing") as progress:
        report = audit(file, other, progress=progress)
    reports = [report, report["other"]] if other else [report]
    if as_json:
        print_json(report)
    else:
        for each in reports:
            _print_report(each)
        if shared := report.get("shared"):
            _print_shared(shared, reports)
    if not report["ok"]:
        raise CheckFailed("\n".join(filter(None, map(_failures, reports))))


def _failures(report: "AuditReport") -> str:
    failed = [check for check in report["checks"] if not check["ok"]]
    lines = "".join(f"\n  {_finding(check)}" for check in failed)
    return lines and f"{report['path']} fails {len(failed)} of {len(report['checks'])} checks.{lines}"


def _print_shared(shared: Mapping[str, "Overlap"], reports: Sequence["AuditReport"]) -> None:
    say()
    for kind, name in (("states", "States"), ("graphs", "Graphs, up to renaming,")):
        say(f"{name} in both files: {shared[kind]['count']:,}.")
        for report, rows, distinct in zip(
            reports, shared[kind]["rows"], shared[kind]["distinct"], strict=True
        ):
            say(f"  {report['path']} has {distinct:,}, and a shared one in {rows:,} of {report['n']:,} rows.")


def _finding(check: "CheckResult") -> str:
    found = list(check["details"])
    if count := check["count"]:
        more = f" and {count - SHOWN_ROWS:,} more" if count > SHOWN_ROWS else ""
        rows = ", ".join(map(str, check["rows"][:SHOWN_ROWS]))
        found.append(f"{'rows' if count > 1 else 'row'} {rows}{more}")
    return f"{check['check']}: {check['problem']}: {'; '.join(found)}"


def _variable_row(name: str, facts: "VariableCounts") -> list[str]:
    before, after, simulator = facts["labels"]["before"], facts["labels"]["after"], facts["simulator"]
    return [
        name,
        "{support} + {query}".format(**facts["as_target"]),
        "{down} / {up}".format(**facts["directions"]),
        "{largest_error:.2g} of {tolerance:.2g}".format(**simulator)
        if simulator["measured"]
        else "not measured",
        ", ".join(f"{label} {before[label]}/{after[label]}" for label in before),
    ]


def _print_report(report: "AuditReport") -> None:
    print_table(
        ["variable", "target (support + query)", "down / up", "simulator error", "labels (before/after)"],
        [_variable_row(name, facts) for name, facts in report["variables"].items()],
        f"{report['path']}: {report['n']:,} rows of {report['scene']}\n",
    )
    if report["baselines"]:
        rows = []
        for entry in report["baselines"]:
            scores = entry["chance"], entry.get("blind", {}), entry.get("copy", {})
            for metric in filter(None, (entry["headline"], _ALSO_SHOWN.get(entry["headline"]))):
                percents = (PERCENT.estimate(each[metric]) if metric in each else "" for each in scores)
                rows.append([entry["protocol"], entry["task"], entry["n"], metric, *percents])
        header = ["protocol", "task", "n", "metric", "chance", "blind", "copy"]
        print_table(header, rows, "\nScores without looking, in %, [95% interval]:\n")
    say()
    if report["unclear"]:
        say(f"{report['unclear']:,} rows are marked as not clear, so some or all tasks skip them.")
    if report["target_from"] is None:
        say("Some rows are damaged or cannot be posed as questions, so no baseline was scored.")
    for side, guess in (report["target_from"] or {}).items():
        if guess["chance"]:
            told, chance = PERCENT.estimate(guess), PERCENT.write(guess["chance"])
            say(f"Targets told from the {side} state alone, in %: {told}; chance is {chance}.")
    for warning in report["warnings"]:
        say(f"Warning: {_finding(warning)}")
    for ok, word in ((True, "Passed"), (False, "Failed")):
        if names := [check["check"] for check in report["checks"] if check["ok"] == ok]:
            say(f"{word}: {', '.join(names)}.")
