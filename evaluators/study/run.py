"""Carrying out a study: check it, make its data, do its runs, and write one report."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path

from ...core.errors import CheckFailed, InputError
from ...core.files import StrPath
from ...core.user_code import error_text
from ..backends.dry_run import METHOD, DryRun, Forecast
from ..backends.options import ModelOptions
from ..cf.model_role import count_spent
from ..cf.run import CFRun
from ..report.build import report
from ..report.written import remove_written
from ..runs.compare import open_run
from ..runs.folder import RUN_FILE, Json, locked, write_json
from ..runs.usage import USAGE_KEYS, Budget, add_usage
from ..tasks.records import MARKS, STATUSES
from ..vlm.preview import dry_run_of
from ..vlm.report.results import reply_counts
from ..vlm.settings import listed
from .cf_runs import plan_cf_runs
from .file import Study, read_study
from .inputs import DataFile, ProgressFor, make_suite, within
from .models import check_models
from .planned import Planned
from .vlm_runs import plan_vlm_runs

INDEX_FILE = "study.json"
_HEADER = {"format": "dolab-study-results", "format_version": 1}
_FREE = (0.0, 0.0)
_log = logging.getLogger(__name__)


def study(
    file: StrPath,
    out: StrPath,
    *,
    only: str | Sequence[str] = (),
    budget: float | None = None,
    dry_run: bool = False,
    workers: int = 1,
    cache: bool = True,
    progress_for: ProgressFor = lambda step: nullcontext(),
) -> Json:
    """Generate the data, do the runs and write the report that a study file describes.

    The same call does only what is left or new. A run that fails does not stop the others.

    Args:
        file: The study, in TOML.
        out: The folder for everything.
        only: Ask only the models, generators or judges whose tables have these names. The report still has
            what the others have answered.
        budget: The most that all the runs in `out` may cost, over all starts. The study stops there.
        dry_run: Call no model, and estimate what is left. The data is still generated, since the cache is
            looked up by the pictures.
        workers: How many processes generate data.
        cache: Whether to use the reply cache.
        progress_for: Takes a step's name, and returns a context that gives a progress callback or None.

    Returns:
        What `dolab study --json` prints: the `runs`, each with its `folder`, `status`, `counts` and any
        `error`; the `report`'s path; whether all is `complete`; and the total `usage` and `cost`. A dry run
        gives the `runs` and the totals as `preview` does, with the `images_to_draw`.

    Raises:
        InputError: If anything in the file is wrong, or `out` holds other files. No model has been called.
        CheckFailed: If the data cannot be generated, or the report cannot be written.
    """
    described, folder = read_study(file), Path(out).expanduser().absolute()
    only, spending = listed(only), Budget(budget)
    if not (folder / INDEX_FILE).exists() and any(folder.glob("[!.]*")):
        raise InputError(f"{out} holds other files and is not a dolab study. Choose a new or empty folder.")
    with _blaming(file):
        data = {name: _data_file(name, described, folder) for name in described.data}
        planned = list(plan_vlm_runs(described, data, folder / "runs", cache))
        _check(planned)
        check_models(described, only, together=not dry_run, priced=budget is not None)
    with locked(folder):
        if not (folder / INDEX_FILE).exists():
            write_json(folder / INDEX_FILE, _HEADER)
        with _blaming(file):
            planned += _plan_cf(described, folder, cache, progress_for)
            for each in data.values():
                each.make(workers, progress_for)
            for run in planned:
                with within(run.table), suppress(CheckFailed):
                    _ = run.folder  # which tries its questions on the data
        chosen = [run for run in planned if not only or run.key in only]
        if dry_run:
            return _forecast(chosen, cache)
        if budget is not None:
            _count_spent(spending, folder, planned)
        entries = _carry_out(planned, chosen, spending, progress_for)
        results = _results(entries, described.title, folder, progress_for)
        write_json(folder / INDEX_FILE, _HEADER | results)
        return results


@contextmanager
def _blaming(file: StrPath) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}, {error}") from error


def _data_file(name: str, described: Study, folder: Path) -> DataFile:
    with within(f"data.{name}"):
        return DataFile(name, described.data[name], folder / "data")


def _check(planned: Sequence[Planned]) -> None:
    """A model that cannot be reached is no fault of the file. Its runs fail when their turn comes."""
    for run in planned:
        with within(run.table), suppress(CheckFailed):
            run.check()


def _plan_cf(described: Study, folder: Path, cache: bool, progress_for: ProgressFor) -> list[Planned]:
    suites = {}
    for name, table in described.suites.items():
        with within(f"suites.{name}"):
            suites[name] = make_suite(name, table, folder / "data", progress_for)
    planned = list(plan_cf_runs(described, suites, folder / "runs", cache))
    _check(planned)
    return planned


def _entry(run: Planned) -> Json:
    return {"table": run.table, "name": run.name, "settings": dict(run.settings), "folder": None}


def _count_spent(budget: Budget, folder: Path, planned: Sequence[Planned]) -> None:
    """Runs that have left the study were paid for too."""
    prices = {}
    for each in planned:
        with suppress(CheckFailed):
            prices[each.folder] = each.price
    for file in folder.glob(f"runs/**/{RUN_FILE}"):
        with suppress(InputError):  # a damaged run fails when its turn comes
            run, price = open_run(file.parent), prices.get(file.parent)
            if isinstance(run, CFRun):
                for role in run.answers:
                    count_spent(budget, run, role, price or run.price_of(role) or _FREE)
            else:
                budget.count(
                    run.folder, run.summary.get("usage"), price or run.settings.get("price") or _FREE
                )


def _carry_out(
    planned: Sequence[Planned], chosen: Sequence[Planned], budget: Budget, progress_for: ProgressFor
) -> list[Json]:
    entries, stopped = [], False
    for number, run in enumerate(planned, 1):
        entry, summary = _entry(run), None
        entry.update(status="skipped", reported=False)
        try:
            entry["folder"] = str(run.folder)
            if run in chosen and not stopped:
                with progress_for(f"{number}/{len(planned)} {run.table}: {run.name}") as progress:
                    summary = run.start(budget if run.price else None, progress)
                entry["status"] = "complete" if summary["complete"] else "incomplete"
            elif run.is_finished():
                entry["status"] = "complete"
        except Exception as error:  # a model's own libraries can raise anything
            entry |= {"status": "failed", "error": error_text(error)}
            if not stopped and (stopped := _has_stopped(budget)):
                entry["status"] = "stopped"
            else:
                _log.warning("%s, %s failed: %s", run.table, run.name, entry["error"])
        with suppress(InputError):  # it has not begun
            if entry["folder"]:
                entry |= _outcome(summary or open_run(run.folder).summary)
                answered = any(entry["counts"].get(status) for status in STATUSES if status != "failed")
                entry["reported"] = run.is_reported and bool(summary or answered)
        entries.append(entry)
    return entries


def _has_stopped(budget: Budget) -> bool:
    try:
        budget.check()
    except CheckFailed:
        return True
    return False


def _outcome(summary: Json) -> Json:
    """What a run has spent, and all but its model that has decided its scores."""
    judged = summary.get("counts")
    counts = reply_counts([judged | {"counts": judged["questions"]}] if judged else summary["results"])
    limits = {each["scene"]: each.get("limited_by") for each in summary.get("horizons", ())}
    return {key: summary.get(key) for key in (*USAGE_KEYS, "cost")} | {
        "counts": {key: counts[key] for key in (*STATUSES, *MARKS)},
        "limited_by": {scene: cause for scene, cause in limits.items() if cause},
        "warnings": summary.get("warnings", []),
    }


def _results(entries: list[Json], title: str | None, folder: Path, progress_for: ProgressFor) -> Json:
    page = None
    if reported := [entry["folder"] for entry in entries if entry["reported"]]:
        for name in ("tables", "figures"):  # or those of runs that have left the study would stay
            remove_written(folder / name)
        with progress_for("Writing the report") as progress:
            page = report(
                reported,
                folder / "report.html",
                tables=folder / "tables",
                figures=folder / "figures",
                title=title,
                force=True,
                progress=progress,
            )
    usage = dict.fromkeys(USAGE_KEYS)
    for entry in entries:
        add_usage(usage, entry)
    complete = all(entry["status"] == "complete" for entry in entries)
    return {
        "complete": complete,
        "report": page and str(page),
        **usage,
        "cost": _cost(entries),
        "runs": entries,
    }


def _forecast(planned: Sequence[Planned], cache: bool) -> Json:
    entries: list[Json] = []
    total = Forecast()
    opened: dict[object, DryRun] = {}

    def dry_runs(model: str, options: ModelOptions) -> DryRun:
        # Runs share replies only where the weights are pinned.
        shared = options.revision or model.startswith("hf:")
        if (key := (model, id(options), None if shared else len(entries))) not in opened:
            opened[key] = stack.enter_context(closing(dry_run_of(model if cache else None, options)))
        return opened[key]

    with ExitStack() as stack:
        for run in planned:
            try:
                found = {"folder": str(run.folder), "images_to_draw": run.images_to_draw()}
                forecast = run.forecast(dry_runs)
            except CheckFailed as error:
                found, forecast = {"images_to_draw": 0, "error": str(error)}, Forecast()
            entries.append(_entry(run) | forecast.to_json(run.price) | found)
            total += forecast
    totals = total.to_json(None)
    totals["cost"] = _cost(entries)
    totals["at_limit"]["cost"] = _cost([entry["at_limit"] for entry in entries])
    images = sum(entry["images_to_draw"] for entry in entries)
    return totals | {"images_to_draw": images, "method": METHOD, "runs": entries}


def _cost(entries: Sequence[Json]) -> float | None:
    """The cost of the runs that have a price, or None if none has."""
    costs = [entry["cost"] for entry in entries if entry.get("cost") is not None]
    return sum(costs) if costs else None
