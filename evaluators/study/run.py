"""Carrying out a study: check it, make its data, do its runs, and write one report."""

import hashlib
import json
import logging
from collections.abc import Iterable, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ...core.errors import CheckFailed, InputError, within
from ...core.options import keywords, listed
from ...core.user_code import error_text
from ..backends.dry_run import METHOD, DryRuns, Forecast
from ..report.build import write_report
from ..report.options import ReportOptions
from ..report.written import remove_written
from ..runs.folder import RUN_FILE, StoredRun, file_stamp, locked, read_json, versions, write_json
from ..runs.kinds import open_run
from ..runs.usage import Budget, Costs, Spent, add_usage
from .entrants import check_entrants
from .file import Study, read_study
from .options import ProgressFor, StudyOptions
from .tables import PlannedRun

INDEX_FILE, PAGE_FILE = "study.json", "report.html"
_HEADER = {"format": "dolab-study-results", "format_version": 1}
_log = logging.getLogger(__name__)


class RunEntry(Costs):
    """One of the `runs` in study.json."""

    table: str
    name: str
    settings: Mapping[str, object]
    folder: str | None = None
    status: Literal["complete", "incomplete", "failed", "stopped", "skipped"] = "skipped"
    error: str | None = None
    reported: bool = False
    counts: dict[str, int] = Field(default_factory=dict)
    """Of its replies, by status and by whatever else had a part in them."""
    warnings: list[str] = Field(default_factory=list)


@keywords(StudyOptions)
def study(options: StudyOptions) -> dict[str, Any]:
    """Generate the data, do the runs and write the report that a study file describes.

    The same call does only what is left or new. A run that fails does not stop the others. A `budget` covers
    all the runs in `out`, over all starts.

    Returns:
        What `dolab study --json` prints: the `runs`, each with its `folder`, `status`, `counts` and any
        `error`; the `report`'s path; its `summary`, as text; whether all is `complete`; whether anything was
        `new`; and the total `usage` and `cost`. A dry run gives the `runs` and the totals as
        `preview` does, with the `images_to_draw`.

    Raises:
        InputError: If anything in the file is wrong, or `out` holds other files. No model has been called.
        CheckFailed: If the data cannot be generated, or the report cannot be written.
    """
    file, folder = Path(options.file).expanduser(), Path(options.out).expanduser().absolute()
    progress_for, only = options.progress_for or (lambda step: nullcontext()), listed(options.only)
    described = read_study(file, folder, cache=options.cache)
    if not (folder / INDEX_FILE).exists() and any(folder.glob("[!.]*")):
        raise InputError(
            f"{folder} holds other files and is not a dolab study. Choose a new or empty folder."
        )
    with within(file):
        _check_runs(described, with_data=False)
        entrants = (run.entrant for run in described.runs)
        check_entrants(entrants, only, together=not options.dry_run, priced=options.budget is not None)
    with locked(folder):
        if not (folder / INDEX_FILE).exists():
            write_json(folder / INDEX_FILE, _HEADER)
        with within(file):
            for table, each in described.inputs.items():
                with within(table):
                    each.make(options.workers, progress_for)
            if not options.dry_run and (unchanged := _unchanged_results(file, folder, described)):
                return unchanged
            _check_runs(described, with_data=True)
        chosen = {run: table for run, table in described.runs.items() if not only or run.entrant.key in only}
        if options.dry_run:
            return _forecast(chosen, options.cache)
        entries = _do_runs(described, chosen, _budget_left(options.budget, folder, described), progress_for)
        summary = _write_report(entries, described.title, folder, progress_for)
        results = {
            "complete": all(entry.status == "complete" for entry in entries),
            "new": True,
            "report": summary and str(folder / PAGE_FILE),
            "summary": summary,
            **_total_costs(entries).model_dump(),
            "runs": [each.model_dump(exclude=set() if each.error else {"error"}) for each in entries],
        }
        digest = (
            _digest(file, folder, described, [x.folder for x in entries]) if results["complete"] else None
        )
        write_json(folder / INDEX_FILE, _HEADER | results | {"digest": digest})
        return results


def _unchanged_results(file: Path, out: Path, described: Study) -> dict[str, Any] | None:
    """Those of the last start, if it was complete and nothing has changed since."""
    with suppress(InputError, CheckFailed, LookupError, TypeError):  # the usual way then names the fault
        stored = read_json(out / INDEX_FILE)
        folders = [run["folder"] for run in stored["runs"]]
        if stored["digest"] and stored["digest"] == _digest(file, out, described, folders):
            return {key: stored[key] for key in stored if key not in (*_HEADER, "digest")} | {"new": False}
    return None


def _digest(file: Path, out: Path, described: Study, runs: Iterable[str | None]) -> str:
    """It changes with the study's file, with whatever else decides a run, and with any file of results."""
    folders = [*map(Path, filter(None, runs)), out / "tables", out / "figures"]
    files = sorted([*out.glob(PAGE_FILE), *(path for folder in folders for path in folder.glob("[!.]*"))])
    plans = json.dumps([run.plan.signature() for run in described.runs], sort_keys=True)
    deciding = [file.read_bytes(), versions(), plans, *map(file_stamp, files)]
    return hashlib.sha256(ascii(deciding).encode()).hexdigest()


def _check_runs(described: Study, *, with_data: bool) -> None:
    """A model that cannot be reached is no fault of the file. Its runs fail when their turn comes."""
    for run, table in described.runs.items():
        with within(f"{table} with {run.entrant}"), suppress(CheckFailed):
            _ = run.folder if with_data else run.plan


def _budget_left(amount: float | None, folder: Path, described: Study) -> Budget:
    """The budget, less what the folder's runs have cost. Those that have left the study were paid for too."""
    budget, prices = Budget(amount), {}
    if amount is None:
        return budget
    for run in described.runs:
        with suppress(CheckFailed):
            prices[run.folder] = run.plan.price
    for file in folder.glob(f"runs/**/{RUN_FILE}"):
        with suppress(InputError):  # a damaged run fails when its turn comes
            open_run(file.parent).count_spent(budget, prices.get(file.parent))
    return budget


def _do_runs(
    described: Study, chosen: Mapping[PlannedRun, str], budget: Budget, progress_for: ProgressFor
) -> list[RunEntry]:
    entries = []
    for number, (run, table) in enumerate(described.runs.items(), 1):
        entry, stopped = RunEntry(table=table, name=run.name, settings=run.settings), budget.has_stopped
        try:
            entry.folder = str(run.folder)
            if run in chosen and not stopped:
                with progress_for(f"{number}/{len(described.runs)} {table}: {run.name}") as progress:
                    stored = run.plan.start(run.folder, progress, budget if run.plan.price else None)
                entry.status = "complete" if stored.scores.complete else "incomplete"
            elif (run.folder / RUN_FILE).exists() and run.plan.is_finished(run.folder):
                entry.status = "complete"
        except Exception as error:  # a model's own libraries can raise anything
            entry.status = "stopped" if budget.has_stopped and not stopped else "failed"
            entry.error = error_text(error)
            if entry.status == "failed":
                _log.warning("%s, %s failed: %s", table, run.name, entry.error)
        if entry.folder:
            with suppress(InputError):  # it has not begun
                _add_outcome(entry, open_run(entry.folder))
        entries.append(entry)
    return entries


def _add_outcome(entry: RunEntry, stored: StoredRun[Any, Any]) -> None:
    scores, entry.counts = stored.scores, stored.reply_counts()
    entry.usage, entry.cached_usage, entry.cost = scores.usage, scores.cached_usage, scores.cost
    entry.warnings = list(scores.warnings)
    entry.reported = entry.status in ("complete", "incomplete") or any(x.n for x in stored.results())


def _write_report(
    entries: list[RunEntry], title: str | None, out: Path, progress_for: ProgressFor
) -> dict[str, Any] | None:
    """Return its first screen as text."""
    if not (runs := [entry.folder for entry in entries if entry.reported and entry.folder]):
        return None
    page, tables, figures = out / PAGE_FILE, out / "tables", out / "figures"
    for folder in (tables, figures):  # or the files of runs that have left the study would stay
        remove_written(folder, page)
    with progress_for("Writing the report") as progress:
        options = ReportOptions(runs, page, tables=tables, figures=figures, title=title, force=True)
        notices, table = write_report(replace(options, progress=progress))
    header = [f"{column.group}\n{column.name}".strip() for column in table.columns]
    rows = [["" if cell is None else str(cell) for cell in row] for row in table.all_rows]
    return {"header": header, "rows": rows, "notes": [table.note, *(notice.text for notice in notices)]}


def _forecast(runs: Mapping[PlannedRun, str], cache: bool) -> dict[str, Any]:
    entries: list[dict[str, Any]] = []
    total = Forecast()
    with closing(DryRuns(cache)) as dry_runs:
        for run, table in runs.items():
            entry: dict[str, Any] = {"table": table, "name": run.name, "settings": dict(run.settings)}
            try:
                forecast = run.plan.forecast(run.folder, dry_runs)
            except CheckFailed as error:
                entries.append(entry | Forecast().to_json(None) | {"folder": None, "error": str(error)})
            else:
                entries.append(entry | forecast.to_json(run.plan.price) | {"folder": str(run.folder)})
                total += forecast
    totals = total.to_json(None)
    totals["cost"] = _total_cost(entry["cost"] for entry in entries)
    totals["at_limit"]["cost"] = _total_cost(entry["at_limit"]["cost"] for entry in entries)
    return totals | {"method": METHOD, "runs": entries}


def _total_costs(entries: list[RunEntry]) -> Costs:
    spent: Spent = {}
    for entry in entries:
        add_usage(spent, vars(entry))
    return Costs(**spent, cost=_total_cost(entry.cost for entry in entries))


def _total_cost(costs: Iterable[float | None]) -> float | None:
    """The cost of the runs that have a price, or None if none has."""
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known else None
