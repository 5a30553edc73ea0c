"""Finding the values whose drawing is most like a picture. Nothing here sees a row's after side."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np

from ....scm import VariableSpec, stream
from ....simulators.scene import Observation, Scene, State
from .alignment import Aligned, Array, blurred, box_around, resized

Values = dict[str, float]

EXAMPLES, THUMBNAIL, VALUES_PER_LABEL = 1000, 40, 4
USUAL = 0.6  # of the examples
STEP, ROUNDS = 0.01, 8  # of the Gauss-Newton method; the step is a share of a variable's range
WINDOW = 4.0  # pixels; a flaw much smaller than this is overlooked
TELLING = 0.25
"""A place tells two values apart if they differ there by this share of the most that they do anywhere."""
DOUBT = 0.6
"""How far a telling place may look like another value, where 0 is not at all and 1 is exactly."""


def spread(variable: VariableSpec, per_label: int = VALUES_PER_LABEL) -> list[float]:
    """Evenly spaced values within each label."""
    if variable.kind != "continuous":
        return [float(place) for place in range(len(variable.labels))]
    spans = pairwise([variable.range[0], *variable.boundaries, variable.range[1]])
    return [low + (high - low) * (k + 0.5) / per_label for low, high in spans for k in range(per_label)]


class Examples:
    """Drawings of a scene in which every variable is set at random. They give a search its start."""

    def __init__(self, scene: Scene, render: Callable[[Observation], Array]) -> None:
        rng, thumbnails, states, uses = stream("reader"), [], list[Values](), Counter[bytes]()
        for _ in range(EXAMPLES):
            values = {
                v.name: rng.uniform(*v.range) if v.kind == "continuous" else rng.choice(spread(v))
                for v in scene.scm
            }
            if scene.admits(values):
                noise = scene.scm.draw_noise(rng) | scene.draw_appearance(rng)
                shown = scene.observe(State(values, noise, scene.scm.names))
                thumbnails.append(_thumbnail(render(shown)))
                states.append(values)
                uses.update(row.tobytes() for row in shown.shapes)
        usual = b"".join(row for row, count in uses.items() if count > USUAL * len(states))
        self.still = np.frombuffer(usual, shown.shapes.dtype).reshape(-1, shown.shapes.shape[1]).copy()
        """The shapes that are usually in one place, besides the scenery."""
        self._states, self._examples = states, np.array(thumbnails)
        self._examples -= (mean := self._examples.mean(axis=0))
        self._mean, weights = mean, []
        for variable in scene.scm:
            true = np.array([[state[variable.name]] for state in states])
            nearest = np.abs(true - spread(variable)).argmin(axis=1)
            groups = [self._examples[nearest == k] for k in np.unique(nearest)]
            explained = sum(len(group) * np.square(group.mean(axis=0)) for group in groups)
            by_chance = len(groups) * self._examples.var(axis=0)
            weights.append(np.maximum(explained - 3 * by_chance, 0))
        self._weights = np.array(weights).T
        self._lengths = np.square(self._examples) @ self._weights

    def guess(self, pixels: Array) -> Values:
        """Each variable's value in the nearest example, with pixels weighted by how much it affects them."""
        weighted = (_thumbnail(pixels) - self._mean)[:, None] * self._weights
        nearest = (self._lengths - 2 * self._examples @ weighted).argmin(axis=0)
        return {name: self._states[k][name] for name, k in zip(self._states[0], nearest, strict=True)}


def _thumbnail(pixels: Array) -> Array:
    """Without its broad shading, so that the backdrop does not count."""
    small = blurred(resized(pixels, THUMBNAIL), 0.7)
    return (small - blurred(small, THUMBNAIL / 8)).ravel()


class Search:
    """Moves the values of a state, each on its own, until its drawing is nearest to a picture."""

    def __init__(self, picture: Aligned, values: Values, draw: Callable[[Values], Array]) -> None:
        self._picture, self._draw, self.values = picture, draw, values
        self._error = picture.error(draw(values)).ravel()

    def _error_of(self, change: Values) -> Array:
        return self._picture.error(self._draw(self.values | change)).ravel()

    def improves(self, change: Values) -> bool:
        """Make the change if it brings the drawing nearer."""
        error = self._error_of(change)
        if better := bool(error @ error < self._error @ self._error):
            self.values, self._error = self.values | change, error
        return better

    def refine(self, variables: Iterable[VariableSpec]) -> None:
        """Gauss-Newton steps in the continuous variables."""
        moving = [variable for variable in variables if variable.kind == "continuous"]
        for _ in range(ROUNDS if moving else 0):
            now, slopes, units = self.values, [], []
            for variable in moving:
                value, unit = now[variable.name], STEP * variable.span
                # A drawing may jump from one label to the next, as a lamp's does.
                if variable.label(value + unit) != variable.label(value) or value + unit > variable.range[1]:
                    unit = -unit
                slopes.append(self._error_of({variable.name: value + unit}) - self._error)
                units.append(unit)
            jacobian = np.array(slopes)
            steps = np.linalg.lstsq(jacobian @ jacobian.T, -jacobian @ self._error, rcond=1e-6)[0]
            longest = np.abs(steps).max()
            steps /= np.clip(longest, 1e-6, 1)  # a shorter move would be lost in rounding
            moves = [(v, unit * step) for v, unit, step in zip(moving, units, steps, strict=True)]
            # If long moves fail together, some may still help alone.
            if not (self._follow(moves) or (longest > 1 and sum(self._follow([move]) for move in moves))):
                return

    def _follow(self, moves: Sequence[tuple[VariableSpec, float]]) -> bool:
        """Make the moves for as long as they help. A slope sees no further than an edge is wide."""
        start = self.values
        while self.improves({v.name: _in_range(v, self.values[v.name] + by) for v, by in moves}):
            pass
        return self.values is not start


def _in_range(variable: VariableSpec, value: float) -> float:
    return min(max(float(value), variable.range[0]), variable.range[1])


def doubt(picture: Aligned, best: Array, rival: Array, own: Array) -> float:
    """How much the picture looks like a rival drawing and not the best, at the worst place that tells.

    It is near 1 if an object is missing, broken off or drawn twice, however well all else matches. Only the
    pixels that are marked in `own` count.
    """
    box = box_around(own)
    expected = blurred(best[box], picture.blur)
    away = (blurred(rival[box], picture.blur) - expected) * own[box][..., None]
    apart = np.einsum("ijk,ijk->ij", away, away)
    towards = np.einsum("ijk,ijk->ij", away, picture.pixels[box] - expected)
    least = TELLING * blurred(apart, WINDOW).max()
    apart, towards = (blurred(each * picture.seen[box], WINDOW) for each in (apart, towards))
    telling = apart > least
    return float((towards[telling] / apart[telling]).max()) if telling.any() else 1.0
