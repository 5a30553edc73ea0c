"""The episodes of a data file, brought back to life by their scene so that new trials can be run."""

from collections.abc import Callable
from functools import cached_property, lru_cache

from ....core.errors import CheckFailed, InputError
from ....core.files import StrPath
from ....datasets.generation.existing import scene_of
from ....datasets.generation.sampling import draw_group
from ....datasets.store.layout import Array
from ....datasets.store.pairs import PairsFile
from ....datasets.store.row import Pair
from ....simulators.loading import users_errors
from ....simulators.scene import EpisodeScene, State
from .hypotheses import Hypotheses
from .policies import default_trials
from .trials import Setting, System

OPEN_EPISODES = 4096  # more than a run has under way at once


class Laboratory:
    """Runs and draws trials for one file. `source` is its scene's file, if it is a user's."""

    def __init__(self, pairs: PairsFile, source: StrPath | None) -> None:
        if not pairs.hides_graph:
            raise InputError(
                f"Experiments need a hidden graph, and the rows of {pairs.path} have none. Generate rewired, "
                "or gates with wires=hidden."
            )
        scene = scene_of(pairs, source, "give its path as `scene`.")
        assert isinstance(scene, EpisodeScene)
        self._pairs, self.scene, self.hypotheses = pairs, scene, Hypotheses(scene)
        self._draw = lru_cache(OPEN_EPISODES)(self._draw_system)

    @cached_property
    def default_trials(self) -> int:
        with users_errors(self.scene):
            return default_trials(self.hypotheses)

    def system(self, pair: Pair) -> System:
        """The model of a row. A file stores its graph but not its mechanisms, so it is drawn again."""
        system = self._draw(pair.index)
        visible = {each.name for each in system.variables}
        if {edge for edge in system.model.edges if visible.issuperset(edge)} != set(pair.edges):
            raise InputError(
                f"The scene {self.scene.name} has changed since it made {self._pairs.path}: row {pair.index} "
                "has another graph. Use the scene as it was, or generate a new file."
            )
        return system

    def _draw_system(self, index: int) -> System:
        design = self._pairs.design
        row, *_ = draw_group(self.scene, design, self._pairs.seed, index // design.counterfactuals)
        noise = row.before.state.noise  # with the row's appearance
        with users_errors(self.scene):
            own = {name: noise[name] for name in row.model.names if name in noise}
            return System(self.scene, row.model, {**noise, **self.scene.trial_noise(row.model, own)})

    def picture(self, system: System, held: Setting) -> Array:
        """What a trial looks like, in the file's style and size. The simulator must agree with the model."""
        scene, state = self.scene, system.state(held)
        with users_errors(scene):
            seen = scene.observe(State(state.values, state.noise, tuple(held), system.model.edges))
        trial = f"a trial of {scene.name} that holds {dict(held)}"
        if found := scene.disagreement(seen):
            raise CheckFailed(f"The simulator and the causal model disagree in {trial}: {found[1]}.")
        if not seen.in_frame:
            raise CheckFailed(f"Something is outside the frame in {trial}. Refuse that state in `admits`.")
        return scene.render(seen, self._pairs.config["style"], self._pairs.size)


laboratory_of: Callable[..., Laboratory] = lru_cache(maxsize=16)(Laboratory)
"""The one laboratory of an open file, which its task and its baselines share."""
