"""`dolab cf run` and `dolab cf calibrate` as kinds of run."""

from ..runs.kinds import Kind, deferred
from .options import CalibrationOptions, RunOptions


class CFKind(Kind):
    open, report = deferred("run:CFRun"), deferred("report.parts:parts")


class SuiteKind(CFKind):
    name = "cf"
    format = "dolab-cf-run"
    command = "cf run"
    about = "Generate a suite's images and judge them. The same command goes on with a stopped run."
    activity = "Generating and judging"
    options = RunOptions
    table = "cf"
    plan, study_runs = deferred("plan:RunPlan"), deferred("study:study_runs")


class CalibrationKind(CFKind):
    name = "calibration"
    format = "dolab-cf-calibration"
    command = "cf calibrate"
    about = "Measure how often a judge tells a simulated suite's right images from the ordinary world's."
    activity = "Calibrating"
    options = CalibrationOptions
    plan = deferred("plan:CalibrationPlan")


KINDS = [SuiteKind(), CalibrationKind()]
