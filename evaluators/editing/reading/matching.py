"""Finding the values whose drawing is most like a picture. Nothing here sees a row's after side."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ....scm import VariableSpec, stream
from ....simulators.render.renderer import Frame
from ....simulators.scene import Scene, State
from .alignment import Aligned, Array, blurred, cv2, resized

Values = dict[str, float]

EXAMPLES, THUMBNAIL, VALUES_PER_LABEL = 800, 40, 4
RIDGE = 0.02  # of the examples' mean variance
STEP, ROUNDS = 0.015, 4  # of the Gauss-Newton method; the step is a share of a variable's range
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


class FirstGuess:
    """Rough values from a thumbnail, by ridge regression on drawings in which each variable is set at random."""

    def __init__(self, scene: Scene, draw: Callable[[State], Array]) -> None:
        rng, thumbnails, states = stream("reader"), [], list[Values]()
        while len(states) < EXAMPLES:
            values = {
                v.name: rng.uniform(*v.range) if v.kind == "continuous" else rng.choice(spread(v))
                for v in scene.scm
            }
            if scene.admits(values):
                noise = scene.scm.draw_noise(rng) | scene.draw_appearance(rng)
                thumbnails.append(resized(draw(State(values, noise, scene.scm.names)), THUMBNAIL).ravel())
                states.append(values)
        self._mean = np.mean(thumbnails, axis=0, dtype=np.float32)
        centred = np.array(thumbnails) - self._mean
        gram = centred @ centred.T
        inverse = np.linalg.inv(gram + RIDGE * gram.diagonal().mean() * np.eye(EXAMPLES, dtype=np.float32))
        self._weights: dict[str, tuple[list[float], Array]] = {}
        for variable in scene.scm:
            grid, true = spread(variable), np.array([[values[variable.name]] for values in states])
            nearness = np.exp(-2 * np.square((true - grid) * len(grid) / variable.span), dtype=np.float32)
            self._weights[variable.name] = grid, centred.T @ (inverse @ (nearness / nearness.sum(axis=0)))

    def __call__(self, pixels: Array) -> Values:
        thumbnail = resized(pixels, THUMBNAIL).ravel() - self._mean
        return {name: grid[np.argmax(thumbnail @ weights)] for name, (grid, weights) in self._weights.items()}


class Search:
    """Moves the values of a state, each on its own, until its drawing is nearest to a picture."""

    def __init__(self, picture: Aligned, state: State, draw: Callable[[State], Array]) -> None:
        self._picture, self._draw, self.state = picture, draw, state
        self._error = picture.error(draw(state)).ravel()

    def _error_of(self, change: Mapping[str, float]) -> Array:
        return self._picture.error(self._draw(changed(self.state, change))).ravel()

    def improves(self, change: Mapping[str, float]) -> bool:
        """Make the change if it brings the drawing nearer."""
        error = self._error_of(change)
        if better := bool(error @ error < self._error @ self._error):
            self.state, self._error = changed(self.state, change), error
        return better

    def refine(self, variables: Iterable[VariableSpec]) -> None:
        """Gauss-Newton steps in the continuous variables."""
        moving = [variable for variable in variables if variable.kind == "continuous"]
        for _ in range(ROUNDS if moving else 0):
            now, slopes, units = self.state, [], []
            for variable in moving:
                value, unit = now[variable.name], STEP * variable.span
                # A drawing may jump from one label to the next, as a lamp's does.
                if variable.label(value + unit) != variable.label(value) or value + unit > variable.range[1]:
                    unit = -unit
                slopes.append(self._error_of({variable.name: value + unit}) - self._error)
                units.append(unit)
            jacobian = np.array(slopes)
            steps = np.linalg.lstsq(jacobian @ jacobian.T, -jacobian @ self._error, rcond=1e-6)[0]
            moves = {
                v.name: float(np.clip(now[v.name] + unit * step, *v.range))
                for v, unit, step in zip(moving, units, steps, strict=True)
            }
            # If the steps fail together, some may still help alone.
            helped = self.improves(moves) or sum(self.improves({name: moves[name]}) for name in moves)
            if not helped or np.abs(steps).max() < 1:
                return


def changed(state: State, values: Mapping[str, float]) -> State:
    return replace(state, values={**state.values, **values})


def doubt(picture: Aligned, best: Frame, rival: Frame, objects: Sequence[int]) -> float:
    """How much the picture looks like a rival drawing and not the best, at the worst place that tells.

    It is near 1 if an object is missing, broken off or drawn twice, however well all else matches. Only the
    `objects` with these mask ids count, or everything if there are none.
    """
    assert best.mask is not None and rival.mask is not None
    own = np.isin(best.mask, objects) | np.isin(rival.mask, objects) if objects else np.ones_like(best.mask)
    left, top, width, height = cv2.boundingRect(own.astype(np.uint8))
    box = np.s_[max(top - 4, 0) : top + height + 4, max(left - 4, 0) : left + width + 4]
    expected = blurred(best.image[box], picture.blur)
    away = (blurred(rival.image[box], picture.blur) - expected) * own[box][..., None]
    apart = np.einsum("ijk,ijk->ij", away, away)
    towards = np.einsum("ijk,ijk->ij", away, picture.pixels[box] - expected)
    least = TELLING * blurred(apart, WINDOW).max()
    apart, towards = (blurred(each * picture.seen[box], WINDOW) for each in (apart, towards))
    telling = apart > least
    return float((towards[telling] / apart[telling]).max()) if telling.any() else 1.0
