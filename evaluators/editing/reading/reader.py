"""The reader of edited pictures."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import PIL.Image

from ....core.errors import InputError
from ....core.files import StrPath
from ....datasets.generation.existing import scene_of
from ....datasets.generation.sampling import draw
from ....datasets.store.pairs import Pair, open_pairs
from ....scm import VariableSpec
from ....simulators.loading import users_errors
from ....simulators.render.renderer import Frame
from ....simulators.scene import Observation, State
from ....simulators.shapes import NAME, NAMES
from .alignment import Aligned, Array, align
from .matching import DOUBT, FirstGuess, Search, changed, doubt, spread
from .scores import Labels

SIDE = 128  # pixels, at which pictures are compared unless they are dense
LIKENESS = 0.7
"""A picture whose lines correlate less with those of its best match does not show the scene."""


@dataclass(frozen=True)
class PictureReading:
    """What an edited picture shows."""

    labels: Labels | None
    """By variable, with None for one that is missing, drawn twice or cut off. None if it is unreadable."""
    aligned: PIL.Image.Image | None
    """The picture in the frame, the size and the colours of the file's. None if it is unreadable."""


class PictureReader:
    """Reads each variable's label from edits of a file's before pictures. It is for one thread.

    It aligns a picture, and then searches for the state whose drawing is most like it. It knows the row's
    layout, appearance and before state, and never the intervention or what follows.

    Args:
        data: A data file with pictures, or its path.
        scene: The path of the scene's file, unless the scene is built in or installed.

    Raises:
        InputError: If the scene is not the file's, or its pictures cannot be read in this way.
    """

    def __init__(self, data: StrPath, scene: str | None = None) -> None:
        self.pairs = pairs = open_pairs(data)
        if not pairs.size or pairs.hides_graph:
            lacks = "hides each row's graph" if pairs.size else "has no pictures"
            raise InputError(f"{pairs.path} {lacks}, so there is nothing to edit. Use another file.")
        self.scene = scene_of(pairs, scene, "`scene`")
        self._side = max(min(SIDE, pairs.size), pairs.min_size // 2)
        ids = list(enumerate(self.scene.mask_ids))
        self._objects = {name: [k for k, each in ids if name in each.variables] for name in pairs.names}
        for variable in pairs.variables if pairs.own_questions else ():
            if variable.askable and not self._objects[variable.name]:
                raise InputError(
                    f"To read pictures of {pairs.scene}, name what shows {variable.name!r} in `mask_names`."
                )

    def read(self, pair: Pair, picture: PIL.Image.Image) -> PictureReading:
        """Read a `picture` of any size that was made from the before picture of the row `pair`."""
        picture = picture.convert("RGB")
        with users_errors(self.scene):
            found = (self._read_puzzle if self.pairs.own_questions else self._read_state)(pair, picture)
        if found is None or not any(found[0].values()):
            return PictureReading(None, None)
        return PictureReading(found[0], found[1].applied_to(picture, self.pairs.size))

    def target_only(self, pair: Pair) -> PIL.Image.Image:
        """The picture of the row `pair` in which the target has changed and nothing has followed."""
        with users_errors(self.scene):
            if self.pairs.own_questions:
                shown = self._puzzle_without_effects(pair)
            else:
                targets = {name: pair.after.values[name] for name in pair.targets}
                shown = self.scene.observe(changed(self._before(pair), targets))
            return PIL.Image.fromarray(self.scene.render(shown, self.pairs.style, self.pairs.size))

    def _before(self, pair: Pair) -> State:
        """With every variable forced, so that each is drawn as it is set."""
        return State(pair.before.values, pair.noise, self.pairs.names, self.scene.scm.edges)

    def _draw(self, state: State) -> Array:
        return self.scene.render(self.scene.observe(state), self.pairs.style, self._side)

    def _capture(self, shown: Observation) -> Frame:
        return self.scene.capture(shown, self.pairs.style, self._side)

    @cached_property
    def _first_guess(self) -> FirstGuess:
        return FirstGuess(self.scene, self._draw)

    def _read_state(self, pair: Pair, picture: PIL.Image.Image) -> tuple[Labels, Aligned] | None:
        before, visible = self._before(pair), (*pair.variables, *pair.unlabelled)
        if not (aligned := align(picture, self._draw(before))):
            return None
        guess = self._first_guess(aligned.pixels)
        state = changed(before, {variable.name: guess[variable.name] for variable in visible})
        unsure: list[VariableSpec] = []
        for _ in range(2):  # the second time, every value is tried for each variable that was in doubt
            if not (aligned := align(picture, self._draw(state), aligned)):
                return None
            search = Search(aligned, state, self._draw)
            for variable in unsure:
                for value in spread(variable):
                    search.improves({variable.name: value})
            search.refine(visible)
            state = search.state
            best = self._capture(self.scene.observe(state))
            unsure = [v for v in pair.variables if self._in_doubt(aligned, best, state, v, before[v.name])]
            if not unsure:
                break
        labels = {v.name: None if v in unsure else v.label(state[v.name]) for v in pair.variables}
        return (labels, aligned) if aligned.likeness(best.image) >= LIKENESS else None

    def _in_doubt(self, picture: Aligned, best: Frame, state: State, v: VariableSpec, old: float) -> bool:
        """Whether part of the picture shows another label: the middle of one, or the value as it was."""
        for value in dict.fromkeys([*spread(v, 1), old]):
            if v.label(value) != v.label(state[v.name]):
                rival = self._capture(self.scene.observe(changed(state, {v.name: value})))
                if doubt(picture, best, rival, self._objects[v.name]) > DOUBT:
                    return True
        return False

    def _read_puzzle(self, pair: Pair, picture: PIL.Image.Image) -> tuple[Labels, Aligned] | None:
        """A puzzle draws its own consequences, so each object is matched with how it looks in a few states."""
        states = [before := draw(self.scene, self.pairs.seed, pair.index).before]
        for step in range(1, max(len(v.labels) for v in pair.variables if v.target)):
            moved = {v.name: (before.state[v.name] + step) % len(v.labels) for v in pair.variables}
            states.append(self.scene.observe(replace(changed(before.state, moved), forced=moved)))
        frames = [self._capture(each) for each in states]
        aligned = align(picture, frames[0].image)
        if not aligned or aligned.likeness(frames[0].image) < LIKENESS:
            return None
        labels: Labels = {}
        for variable in pair.variables:
            name, objects = variable.name, self._objects[variable.name]
            shown = [
                each.state[name] if np.isnan(each.measured[name]) else each.measured[name] for each in states
            ]
            looks = dict(zip(map(variable.label, shown), frames, strict=True))
            fitting = [
                label
                for label, frame in looks.items()
                if all(
                    doubt(aligned, frame, other, objects) <= DOUBT
                    for other in looks.values()
                    if other is not frame
                )
            ]
            labels[name] = fitting[0] if len(fitting) == 1 < len(looks) else None
        return labels, aligned

    def _puzzle_without_effects(self, pair: Pair) -> Observation:
        """The after state, with each object that shows another variable than the target as it was before."""
        row = draw(self.scene, self.pairs.seed, pair.index)
        others = [each.name for each in self.scene.mask_ids if set(each.variables) - set(pair.targets)]
        codes = [code for code, name in NAMES.items() if name in others]
        old, new = row.before.shapes, row.after.shapes
        shapes = np.concatenate([new[~np.isin(new[:, NAME], codes)], old[np.isin(old[:, NAME], codes)]])
        return replace(row.after, shapes=shapes)
