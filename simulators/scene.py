"""A scene: a causal model, how its states are staged in PyBullet, and its words."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from ..core.errors import CheckFailed, InputError, unknown
from ..core.user_code import accepts
from ..scm import SCM, Distribution, Sample
from ..scm.graph import Edge
from ..scm.model import provisional
from ..scm.variable import allowed_error
from . import appearance as looks
from .camera import Camera, check_picture
from .laws import Law
from .masks import MaskId, list_mask_ids
from .parameters import Parameters as BaseParameters
from .physics.world import World
from .shapes import Rows, Style
from .words import Words

if TYPE_CHECKING:
    from .render.renderer import Frame, Image, Renderer

STEPS = "steps"
"""The key under which a puzzle scene's `stage` returns its count of steps."""


@dataclass(frozen=True)
class State:
    """What `stage` is given. `state[name]` is a variable's value."""

    values: Mapping[str, float]
    noise: Mapping[str, float]
    """Exogenous values: each variable's under its name, and the appearance."""
    forced: Collection[str] = ()
    """The variables that were set from outside. Show these as set, whatever the physics would give."""
    edges: Sequence[Edge] = ()
    """In an episode or a puzzle, its graph."""
    layout: Any = None
    """In a puzzle, its layout."""

    def __getitem__(self, name: str) -> float:
        if name not in self.values:
            raise unknown("variable", name, self.values)
        return self.values[name]


@dataclass(frozen=True)
class Observation:
    """What the simulator made of a state."""

    state: State
    measured: dict[str, float]
    """By variable; NaN where nothing was measured."""
    shapes: Rows
    extent: float
    """How near the shapes come to the frame's edge in either style: 0 is the middle and 1 the edge."""
    steps: int | None = None
    """In a puzzle's after state, the length of the chain of changes that the simulator counted."""

    @property
    def in_frame(self) -> bool:
        return self.extent <= looks.MAX_EXTENT


def visible_causes(model: SCM) -> list[str]:
    """The visible variables with labels that no other such variable causes."""
    names = [variable.name for variable in model if variable.askable]
    return [name for name in names if not any(name in model.descendants(other) for other in names)]


class Scene(ABC):
    """Subclass this, set `name` and `camera`, and write `model`, `words`, `build` and `stage`.

    Args:
        parameters: Values for the fields of its `Parameters`, by name.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it whenever a seed would generate something else."""
    camera: Camera
    shadows: ClassVar[bool] = True
    """False where a shadow is a variable, so that the renderer adds none of its own."""
    appearance: Mapping[str, Distribution] = {}
    """The scene's own noise that changes only how it looks. `stage` finds it in `state.noise`."""
    mask_names: Mapping[str, Sequence[str]] = {}
    """The objects that masks tell apart, each with the variables that it shows. See `named`."""
    tasks: Sequence[str] | None = None
    """The built-in tasks that have a meaning on it, by name. None stands for all."""
    Parameters: ClassVar[type[BaseParameters]] = BaseParameters
    fixed_graph: ClassVar[bool] = True
    """Whether `scm` is the model of every row. Otherwise each row has a graph of its own."""
    has_evidence: ClassVar[bool] = False
    """Whether each row has pictures that reveal its graph."""

    def __init__(self, parameters: Mapping[str, Any] | None = None) -> None:
        self.parameters: Any = self.Parameters.parse(parameters or {})
        self._world: World | None = None
        self._renderers: dict[tuple[str, int, Camera | None], Renderer] = {}

    @abstractmethod
    def model(self) -> SCM:
        """The causal model. Use it as `self.scm`, which is made once and has its labels fitted."""

    @abstractmethod
    def words(self) -> Words:
        """What prompts say about the scene."""

    @abstractmethod
    def build(self, world: World) -> None:
        """Add the scenery, and the bodies that every state has."""

    @abstractmethod
    def stage(self, world: World, state: State) -> Mapping[str, float] | None:
        """Pose the world in this state, and return what the simulator measures, by variable."""

    def admits(self, values: Mapping[str, float]) -> bool:
        """Whether the scene can show these values. Defining this spares the sampler trial stagings."""
        return True

    def laws(self) -> Sequence[Law]:
        """Its altered laws, for `dolab cf build simulated`."""
        return ()

    def set_up(self, sample: Sample) -> str:
        """The scene and its visible causes in words, for a text-to-image prompt. It gives no effect away."""
        words, labels = self.words(), self.scm.labels(sample.values)
        clauses = " and ".join(words.phrase(name, labels[name]) for name in visible_causes(self.scm))
        return f"{words.setting} {clauses[:1].upper()}{clauses[1:]}."

    def draw_model(self, rng: random.Random, target: str) -> SCM:
        """The model of one row that intervenes on `target`."""
        return self.scm

    def evidence_noises(self, model: SCM) -> dict[str, Mapping[str, float]]:
        """By the variable that it tries, the noise of each of a row's evidence pictures."""
        return {}

    def check_declarations(self) -> None:
        """Raise InputError unless the class declares what a scene of its kind needs."""
        title, name = f"The scene {type(self).__name__}", getattr(self, "name", None)
        if not (isinstance(name, str) and name.strip() and isinstance(self.version, int)):
            raise InputError(f'{title} needs name = "...", and a whole number as version.')
        if not isinstance(getattr(self, "camera", None), Camera):
            raise InputError(f"{title} needs camera = Camera(centre=(x, z), width=...).")

    @cached_property
    def scm(self) -> SCM:
        model = self.model()
        if not isinstance(model, SCM):
            raise InputError(
                f"`model()` of the scene {type(self).__name__} must return SCM([Variable(...), ...])."
            )
        # Fitting may run a mechanism that builds the world, whose marks ask for the model: lend a stand-in.
        self.__dict__["scm"] = provisional(model)
        try:
            return model.fitted()
        finally:
            del self.__dict__["scm"]
            self._world = None

    def fresh_world(self) -> World:
        """The scene's world just as `build` left it. A mechanism that is a simulation starts from this."""
        _ = self.scm  # first, because fitting labels may use the world
        if self._world is None:
            self._world = World(self.build)
        else:
            self._world.reset()
        return self._world

    def draw_appearance(self, rng: random.Random) -> dict[str, float]:
        """One row's noise that changes only how it looks, by name."""
        vary = self.parameters.appearance
        every = {**looks.COMMON, **self.appearance}
        return {name: noise.quantile(rng.random() if vary else 0.5) for name, noise in every.items()}

    def observe(self, state: State) -> Observation:
        """Stage a state in the simulator, and return what it measured and the shapes to draw."""
        world, scm = self.fresh_world(), self.scm
        measured = dict.fromkeys(state.values, math.nan)
        returned = dict((self.stage(world, state) or {}).items())
        steps = None if STEPS in state.values else returned.pop(STEPS, None)
        for name, value in returned.items():
            if scm[name].mechanism is None or name not in state.forced:
                measured[name] = float(value)
                if math.isnan(value):
                    raise CheckFailed(
                        f"The simulator measured NaN for {name!r} in the state {dict(state.values)}."
                    )
        shapes = world.shapes()
        return Observation(
            state, measured, shapes, self.camera.extent(shapes), None if steps is None else int(steps)
        )

    def disagreement(self, observation: Observation) -> tuple[str, str] | None:
        """The first variable on which simulator and model disagree, and how."""
        for name, measured in observation.measured.items():
            variable, value = self.scm[name], observation.state.values[name]
            if math.isnan(measured):
                continue
            tolerance = allowed_error(variable)
            # The margin exceeds the tolerance, so a value that is clear of the boundaries keeps its label.
            if abs(measured - value) > tolerance:
                given, found = (
                    f"{x:.4g} ({variable.label(x)})".removesuffix(" ()") for x in (value, measured)
                )
                return name, (
                    f"the model gives {name} = {given}, but the simulator measures {found}; they may "
                    f"differ by {tolerance:.3g}"
                )
        return None

    @cached_property
    def mask_ids(self) -> list[MaskId]:
        """What each id in a mask stands for. An entry's position is its id, in every row."""
        return list_mask_ids(self.mask_names, self.scm.names)

    def render(
        self,
        observation: Observation,
        style: Style = "studio",
        size: int = 256,
        camera: Camera | None = None,
    ) -> "Image":
        """The (size, size, 3) picture of what `observe` returned. The arguments are as for `capture`.

        Every picture of the scene comes from here, so an override can retouch what `super().render` gives.
        """
        return self._renderer(style, size, camera).draw(observation.shapes, observation.state.noise)

    def capture(
        self,
        observation: Observation,
        style: Style = "studio",
        size: int = 256,
        camera: Camera | None = None,
        *,
        layers: bool = True,
    ) -> "Frame":
        """The picture that `render` gives, with its mask, its depth and the camera's matrices.

        Args:
            observation: What `observe` returned.
            style: "studio" or "flat".
            size: The picture's side, in pixels.
            camera: Another view than the scene's own, such as `scene.camera.seen_from(30)`.
            layers: False leaves out the mask and the depth.

        Raises:
            InputError: If the style or size is not allowed, or a shape's name is not in `mask_names`.
        """
        renderer = self._renderer(style, size, camera)
        frame = renderer.capture(observation.shapes, observation.state.noise, layers=layers)
        if type(self).render is Scene.render:
            return frame
        if camera and not accepts(self.render, "camera"):
            raise InputError(f"For other views, give `render()` of {self.name} a camera argument to pass on.")
        view = {"camera": camera} if camera else {}
        return replace(frame, image=self.render(observation, style, size, **view))

    def _renderer(self, style: Style, size: int, camera: Camera | None) -> "Renderer":
        if (key := (style, size, camera)) not in self._renderers:
            from .render.renderer import Renderer

            check_picture(style, size)
            scenery, camera = self.fresh_world().scenery, camera or self.camera
            self._renderers[key] = Renderer(
                scenery, camera, style, size, shadows=self.shadows, mask_ids=self.mask_ids
            )
        return self._renderers[key]


class EpisodeScene(Scene):
    """A scene with a new hidden graph in each row, and evidence pictures that reveal it.

    `model` gives every variable that an episode can have, with no edges.
    """

    fixed_graph = False
    has_evidence = True
    """False if only experiments reveal the graph. Rows then have no evidence pictures, so set `tasks` too."""

    @abstractmethod
    def draw_model(self, rng: random.Random, target: str) -> SCM:
        """One episode's model. It includes `target`, and must treat it like any of its other variables."""

    @abstractmethod
    def evidence_noise(self, model: SCM, name: str) -> Mapping[str, float]:
        """The noise of the evidence picture that tries this variable alone."""

    def evidence_noises(self, model: SCM) -> dict[str, Mapping[str, float]]:
        return {name: self.evidence_noise(model, name) for name in model.names} if self.has_evidence else {}

    def check_declarations(self) -> None:
        super().check_declarations()
        if not all(variable.labels for variable in self.scm):
            raise InputError(
                f"The scene {type(self).__name__} needs labels for every variable, because they reveal an "
                "episode's graph."
            )

    def trial_noise(self, model: SCM, noise: Mapping[str, float]) -> Mapping[str, float]:
        """The noise under which all of an episode's experiments run. By default it is the row's `noise`."""
        return noise

    def all_models(self, names: Sequence[str]) -> Iterable[tuple[SCM, Mapping[str, float], float]] | None:
        """Every model of these variables, each with its trials' noise and a weight, for exact inference.

        A model stands for all its renamings, which share its weight. With None, models are drawn instead.
        """
        return None
