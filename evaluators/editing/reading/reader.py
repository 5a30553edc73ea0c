"""The reader of edited pictures."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import PIL.Image
from cachetools import cached

from ....core.errors import InputError, require
from ....core.files import StrPath
from ....datasets.generation.existing import scene_of
from ....datasets.generation.sampling import draw
from ....datasets.store.pairs import open_pairs
from ....datasets.store.row import Pair
from ....scm import VariableSpec
from ....simulators.loading import SceneSource, users_errors
from ....simulators.render.renderer import Frame
from ....simulators.scene import Observation, State
from ....simulators.shapes import NAME, NAMES
from .alignment import Aligned, Array, align
from .matching import DOUBT, Examples, Search, Values, doubt, spread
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
        scene: The scene, or the path of its file, unless it is built in or installed.

    Raises:
        InputError: If the scene is not the file's, or its pictures cannot be read in this way.
    """

    def __init__(self, data: StrPath, scene: SceneSource | None = None) -> None:
        require("cv2", "edit")
        self.pairs = pairs = open_pairs(data)
        if not pairs.size or pairs.hides_graph:
            lacks = "hides each row's graph" if pairs.size else "has no pictures"
            raise InputError(f"{pairs.path} {lacks}, so there is nothing to edit. Use another file.")
        self.scene = scene_of(pairs, scene, "`scene`")
        self._side = max(min(SIDE, pairs.size), pairs.min_size // 2)
        ids = self.scene.mask_ids
        self._shows = {name: np.array([name in each.variables for each in ids]) for name in pairs.names}
        """For each variable, whether each id of a mask shows it."""
        for variable in pairs.variables if pairs.own_questions else ():
            if variable.askable and not self._shows[variable.name].any():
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
                shown = self._staged(pair, pair.before.values | targets)
            return PIL.Image.fromarray(self.scene.render(shown, self.pairs.style, self.pairs.size))

    def _staged(self, pair: Pair, values: Values) -> Observation:
        """Every variable is forced, so that each is drawn as it is set."""
        return self.scene.observe(State(values, pair.noise, self.pairs.names, self.scene.scm.edges))

    def _render(self, shown: Observation) -> Array:
        return self.scene.render(shown, self.pairs.style, self._side)

    def _capture(self, shown: Observation) -> Frame:
        return self.scene.capture(shown, self.pairs.style, self._side)

    @cached_property
    def _examples(self) -> Examples:
        return Examples(self.scene, self._render)

    def _read_state(self, pair: Pair, picture: PIL.Image.Image) -> tuple[Labels, Aligned] | None:
        @cached({}, key=lambda values: tuple(values.values()))
        def staged(values: Values) -> Observation:
            return self._staged(pair, values)

        def in_doubt(variable: VariableSpec) -> bool:
            """Whether part of it is missing, or shows another label: the middle of one, or the old value."""
            name, shows = variable.name, self._shows[variable.name]
            if (own := _covered(shows, [best])).any() and doubt(aligned, best.image, scenery, own) > DOUBT:
                return True
            for value in [*spread(variable, 1), pair.before.values[name]]:
                if variable.label(value) != variable.label(values[name]):
                    rival = self._capture(staged(values | {name: value}))
                    own = _covered(shows if shows.any() else ~shows, (best, rival))
                    if doubt(aligned, best.image, rival.image, own) > DOUBT:
                        return True
            return False

        before, visible = staged(pair.before.values), (*pair.variables, *pair.unlabelled)
        scenery = anchor = self._render(replace(before, shapes=self._examples.still))
        aligned = align(picture, self._render(before), scenery)
        guess = self._examples.guess(aligned.pixels)
        values = pair.before.values | {variable.name: guess[variable.name] for variable in visible}
        unsure: list[VariableSpec] = []
        for _ in range(2):  # the second time, every value is tried for each variable that was in doubt
            aligned = align(picture, self._render(staged(values)), anchor, aligned)
            search = Search(aligned, values, lambda tried: self._render(staged(tried)))
            for variable in unsure:
                for value in spread(variable):
                    search.improves({variable.name: value})
            search.refine(visible)
            values, best = search.values, self._capture(staged(search.values))
            if aligned.likeness(best.image) < LIKENESS:
                return None
            if not (unsure := list(filter(in_doubt, pair.variables))):
                break
            anchor = best.image  # near enough by now, and it has more to align by
        return {v.name: None if v in unsure else v.label(values[v.name]) for v in pair.variables}, aligned

    def _read_puzzle(self, pair: Pair, picture: PIL.Image.Image) -> tuple[Labels, Aligned] | None:
        """A puzzle draws its own consequences, so each object is matched with its looks in a few states."""
        states = [before := draw(self.scene, self.pairs.seed, pair.index).before]
        for step in range(1, max(len(v.labels) for v in pair.variables if v.target)):
            moved = {v.name: (before.state[v.name] + step) % len(v.labels) for v in pair.variables}
            values = {**before.state.values, **moved}
            states.append(self.scene.observe(replace(before.state, values=values, forced=moved)))
        frames = [self._capture(each) for each in states]
        aligned = align(picture, frames[0].image, frames[0].image)
        if aligned.likeness(frames[0].image) < LIKENESS:
            return None
        labels: Labels = {}
        changing = np.any(list(self._shows.values()), axis=0)
        for variable in pair.variables:
            name, shows = variable.name, self._shows[variable.name]
            own = _covered(shows, frames) & ~_covered(changing & ~shows, frames)
            shown = (np.nan_to_num(each.measured[name], nan=each.state[name]) for each in states)
            looks = {variable.label(value): frame.image for value, frame in zip(shown, frames, strict=True)}
            fitting = [
                label
                for label, look in looks.items()
                if all(doubt(aligned, look, looks[other], own) <= DOUBT for other in looks.keys() - {label})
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


def _covered(ids: Array, frames: Iterable[Frame]) -> Array:
    """The pixels at which any of the frames has an object whose id is marked."""
    return np.logical_or.reduce([ids.take(np.asarray(frame.mask)) for frame in frames])  # type: ignore[no-any-return]
