"""Opening and comparing runs of either kind."""

from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import StrPath
from ..cf.compare import compare_cf
from ..cf.run import CALIBRATION, CF_RUN, CFRun
from ..horizon.compare import compare_horizons
from ..vlm.compare import compare_vlm
from ..vlm.run import Run
from .folder import RUN_FILE, read_run_file


def compare(first: StrPath, second: StrPath | None = None, *others: StrPath) -> dict[str, Any]:
    """Compare runs two by two on what both have scored, with paired 95% intervals and p-values.

    Runs of `evaluate` give the difference in each metric, and runs of `horizon` the ratio of their horizons.
    CF runs under one judge give the differences of the five metrics, and CF runs of the same images give
    their judges' agreement.

    Args:
        first: The folder of the run to compare against, or that run.
        second: Another run of the same kind, on the same data. Without it, the conditions within a run of
            `evaluate` are compared: its numbers of shots, and its files that have the same states.
        others: More runs. Each run is compared with each later one.

    Returns:
        What `dolab compare --json` prints. A difference is the later run minus the earlier one.

    Raises:
        InputError: The runs are of different kinds, or have nothing in common.
    """
    runs = [open_run(folder) for folder in (first, second, *others) if folder is not None]
    judged, asked = [x for x in runs if isinstance(x, CFRun)], [x for x in runs if isinstance(x, Run)]
    if judged and asked:
        raise InputError("Some of these are text-to-image runs and some are not. Compare each kind apart.")
    if len(judged) == 1:
        raise InputError("A text-to-image run has nothing to compare within it. Give the folder of another.")
    if judged:
        return compare_cf(judged)
    return compare_horizons(asked) if all(run.is_horizon for run in asked) else compare_vlm(asked)


def open_run(folder: StrPath) -> Run | CFRun:
    folder = Path(folder).expanduser()
    if not (folder / RUN_FILE).exists() and any(folder.glob(f"*/{RUN_FILE}")):
        raise InputError(f"{folder} is not a run, but holds some. Give each one, as in {folder / '*'}.")
    return (
        CFRun(folder) if read_run_file(folder)["format"] in (CF_RUN.name, CALIBRATION.name) else Run(folder)
    )
