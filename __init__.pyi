# The public API. __init__.py reads this file, and imports each name when it is first used.

from .core.errors import CheckFailed, DolabError, InputError
from .datasets.generation.generate import generate, regenerate
from .datasets.generation.merge import merge
from .datasets.generation.recipe import generate_recipe
from .datasets.info import info
from .datasets.show import show
from .datasets.store.pairs import PairsFile, open_pairs
from .datasets.store.row import Pair
from .datasets.suites.build import build_suite
from .datasets.suites.suite import Suite, open_suite
from .datasets.torch_dataset import PairsDataset
from .evaluators.backends.messages import Backend, Decoding, Message, Picture, Reply, Request, Usage
from .evaluators.backends.options import ModelOptions
from .evaluators.cf.plan import calibrate_judge, run_suite
from .evaluators.cf.run import CFRun
from .evaluators.cf.score import score_suite
from .evaluators.checks.audit import audit
from .evaluators.checks.check_scene import SceneReport, check_scene
from .evaluators.checks.demo import demo
from .evaluators.editing.plan import edit
from .evaluators.editing.reading.reader import PictureReader
from .evaluators.editing.reading.scores import score_labels
from .evaluators.editing.run import EditRun
from .evaluators.horizon.plan import horizon
from .evaluators.questions.formats import export
from .evaluators.questions.replies import score_replies
from .evaluators.questions.reward import reward
from .evaluators.report.build import report
from .evaluators.runs.compare import compare
from .evaluators.study.run import study
from .evaluators.tasks.answers import AnswerKind, IsEdge, Labels, OneOf, Probability, WhichTarget, YesNo
from .evaluators.tasks.metrics import Metric
from .evaluators.tasks.question import Question, TaskRow
from .evaluators.tasks.records import Record
from .evaluators.tasks.task import Task
from .evaluators.vlm.plan import evaluate, preview
from .evaluators.vlm.prompts import write_templates
from .evaluators.vlm.rescore import score
from .evaluators.vlm.run import Run
from .simulators.kit import (
    GRAVITY,
    SCM,
    STEPS,
    Body,
    Camera,
    Choice,
    Contact,
    EpisodeScene,
    Hit,
    Law,
    Link,
    Normal,
    Parameters,
    Puzzle,
    PuzzleScene,
    Reading,
    Sample,
    Scene,
    Shape,
    Spans,
    State,
    Uniform,
    Variable,
    Words,
    World,
    box,
    built_in_laws,
    cylinder,
    dial,
    graph_split,
    lamp,
    mesh,
    mix,
    named,
    parameter,
    path,
    permutation,
    rod,
    ruler,
    sphere,
    spot,
    text,
    tiles,
    transitive_reduction,
)
from .simulators.loading import load_scene, scenes
from .simulators.scaffold import new_scene

__version__: str
__all__ = [
    "GRAVITY",
    "SCM",
    "STEPS",
    "AnswerKind",
    "Backend",
    "Body",
    "CFRun",
    "Camera",
    "CheckFailed",
    "Choice",
    "Contact",
    "Decoding",
    "DolabError",
    "EditRun",
    "EpisodeScene",
    "Hit",
    "InputError",
    "IsEdge",
    "Labels",
    "Law",
    "Link",
    "Message",
    "Metric",
    "ModelOptions",
    "Normal",
    "OneOf",
    "Pair",
    "PairsDataset",
    "PairsFile",
    "Parameters",
    "Picture",
    "PictureReader",
    "Probability",
    "Puzzle",
    "PuzzleScene",
    "Question",
    "Reading",
    "Record",
    "Reply",
    "Request",
    "Run",
    "Sample",
    "Scene",
    "SceneReport",
    "Shape",
    "Spans",
    "State",
    "Suite",
    "Task",
    "TaskRow",
    "Uniform",
    "Usage",
    "Variable",
    "WhichTarget",
    "Words",
    "World",
    "YesNo",
    "audit",
    "box",
    "build_suite",
    "built_in_laws",
    "calibrate_judge",
    "check_scene",
    "compare",
    "cylinder",
    "demo",
    "dial",
    "edit",
    "evaluate",
    "export",
    "generate",
    "generate_recipe",
    "graph_split",
    "horizon",
    "info",
    "lamp",
    "load_scene",
    "merge",
    "mesh",
    "mix",
    "named",
    "new_scene",
    "open_pairs",
    "open_suite",
    "parameter",
    "path",
    "permutation",
    "preview",
    "regenerate",
    "report",
    "reward",
    "rod",
    "ruler",
    "run_suite",
    "scenes",
    "score",
    "score_labels",
    "score_replies",
    "score_suite",
    "show",
    "sphere",
    "spot",
    "study",
    "text",
    "tiles",
    "transitive_reduction",
    "write_templates",
]
