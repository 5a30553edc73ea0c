"""Everything that a scene is written with. `dolab` exports these names, and built-in scenes use no others."""

# Every import is an export.
# ruff: noqa: F401
# mypy: implicit-reexport

from ..scm import SCM, Choice, Normal, Sample, Spans, Uniform, Variable
from ..scm.graph import graph_split, transitive_reduction
from ..scm.noise import permutation
from .camera import Camera
from .law_scenes import built_in_laws
from .laws import Law
from .marks import dial, lamp, ruler, tiles
from .meshes import mesh
from .parameters import Parameters, parameter
from .physics.bodies import Body, Link
from .physics.world import GRAVITY, Contact, Hit, World
from .puzzles import Puzzle, PuzzleScene
from .scene import STEPS, EpisodeScene, Scene, State
from .shapes import Shape, box, cylinder, mix, named, path, rod, sphere, spot
from .text import text
from .words import Reading, Words
