"""What the probe learns to read, and the pictures that it learns from. They are made in memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
import PIL.Image

from .....datasets.generation.options import MAX_SEED
from .....datasets.generation.sampling import draw
from .....datasets.store.layout import Array
from .....scm import SCM, Choice
from .....simulators.scene import Observation, Scene
from .....simulators.shapes import Style

SIDE = 96  # pixels; the network sees every picture at this size
LARGEST_RENDER = 3 * SIDE  # a larger picture looks the same once it is shrunk
TRAINING_SEED = MAX_SEED + 1
"""No file can have this seed, so no file's rows are trained on."""
NOISE_TAIL = 0.001  # the share of a noise, at each end, that lies outside the span it is read in


@dataclass(frozen=True)
class Quantity:
    """A number to be read from a picture: a variable's value, or the noise of its mechanism."""

    variable: str
    is_noise: bool
    low: float
    high: float
    cuts: tuple[float, ...]
    """Between its classes, which are a value's labels or the choices of a discrete noise."""
    discrete: bool

    def of(self, observation: Observation) -> float:
        """NaN where the picture need not show it: an absent variable, or the noise of one that was set."""
        state = observation.state
        if self.variable not in state.values or (self.is_noise and self.variable in state.forced):
            return math.nan
        return (state.noise if self.is_noise else state.values)[self.variable]


def quantities_of(scm: SCM) -> list[Quantity]:
    found = []
    for variable in scm:
        name, noise, (low, high) = variable.name, variable.noise, variable.range
        found.append(
            Quantity(name, False, low, high, tuple(variable.boundaries), variable.kind != "continuous")
        )
        if noise is None or variable.mechanism is None:  # a plain root's noise is its value
            continue
        if isinstance(noise, Choice):
            last = len(noise.weights) - 1
            found.append(Quantity(name, True, 0, last, tuple(k + 0.5 for k in range(last)), True))
        else:
            found.append(
                Quantity(name, True, noise.quantile(NOISE_TAIL), noise.quantile(1 - NOISE_TAIL), (), False)
            )
    return found


def shrunk(image: Array) -> Array:
    if len(image) == SIDE:
        return image
    return np.asarray(PIL.Image.fromarray(image).resize((SIDE, SIDE), PIL.Image.Resampling.BILINEAR))


def training_pictures(scene: Scene, style: Style, size: int, pictures: int) -> tuple[Array, Array]:
    """That many pictures like those of a file of this style and size, and each one's quantities."""
    quantities = quantities_of(scene.scm)
    images, truths = np.empty((pictures, SIDE, SIDE, 3), np.uint8), np.empty((pictures, len(quantities)))
    for place, observation in enumerate(islice(_observations(scene), pictures)):
        images[place] = shrunk(scene.render(observation, style, min(size, LARGEST_RENDER)))
        truths[place] = [quantity.of(observation) for quantity in quantities]
    return images, truths


def _observations(scene: Scene) -> Iterator[Observation]:
    for index in count():
        row = draw(scene, TRAINING_SEED, index)
        yield from (row.before, row.after)
        # An episode's pictures share one layout, so a few from many episodes teach more than all from few.
        yield from (shown for _, shown in row.evidence[:1])
