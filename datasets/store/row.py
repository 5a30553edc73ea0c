"""One row of a data file, as users and tasks see it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from ...core import notebook
from ...core.errors import InputError, unknown
from ...scm import VariableSpec
from ...scm.graph import Edge, descendants
from ...scm.inference import Ladder
from ...simulators.words import Reading
from .layout import Array


@dataclass(frozen=True)
class View:
    """One side of a pair. The dictionaries are by variable name and include hidden variables."""

    values: dict[str, float]
    labels: dict[str, str]
    measured: dict[str, float]
    read_image: Callable[[], Array] = field(repr=False, compare=False)
    text: str = field(default="", repr=False)
    """What the picture shows, in words and numbers, if the row words its own question."""
    extras: Mapping[str, Callable[..., Array]] = field(default_factory=dict, repr=False, compare=False)
    """What reads each of its further pictures, by a path such as "mask" or "frames/image"."""
    frame_times: tuple[float, ...] = field(default=(), repr=False)
    """The simulated seconds at each frame of its motion."""
    inputs: Mapping[str, Reading] = field(default_factory=dict, repr=False)
    """By variable, the noise that its picture shows, such as a button that is pressed."""

    @property
    def image(self) -> Array:
        """(H, W, 3) uint8, a new array each time. Raises InputError if the file has no pictures."""
        return self.read_image()

    def read(self, name: str, slot: int | None = None) -> Array:
        """One of its further pictures, or a stack of them.

        Args:
            name: "mask" or "depth", which are (H, W), or a stack such as "views/image" or "frames/mask".
            slot: Read only this one of a stack, counted from 0.

        Raises:
            InputError: The file was generated without it.
        """
        if name not in self.extras:
            raise unknown("picture", name, self.extras)
        return self.extras[name](slot)


@dataclass(frozen=True)
class Evidence:
    """One picture of the evidence for a row's graph: what happens when `name` alone is tried."""

    name: str
    caption: str
    labels: dict[str, str]
    read_image: Callable[[], Array] = field(repr=False, compare=False)

    @property
    def image(self) -> Array:
        return self.read_image()


@dataclass(frozen=True)
class Pair:
    """One row: a state, and its counterfactual under an intervention on `target`."""

    index: int
    split: str
    target: str
    """Empty if the row has several `targets`, or none."""
    before: View
    after: View
    variables: tuple[VariableSpec, ...] = field(repr=False)
    """The variables that a question can be about: this row's that have labels and are not hidden."""
    edges: tuple[Edge, ...]
    """(cause, effect) among `variables`. A path through variables without labels counts as an edge."""
    noise: dict[str, float] = field(repr=False)
    evidence: tuple[Evidence, ...] = ()
    """The pictures that reveal its graph, in the order that they are to be shown."""
    steps: int | None = None
    """The length of the chain of changes from the intervention to what is asked, if the scene counts it."""
    asked: tuple[str, ...] = ()
    """The variables whose after labels answer the counterfactual: all, or those of its own question."""
    readable: tuple[str, ...] = field(default=(), repr=False)
    """The variables whose before labels a prompt may state, or ask for. None if it words its own question."""
    intervention: str = ""
    """If it words its own question, the intervention as a clause that completes "Suppose that ..."."""
    readings: tuple[Reading, ...] = field(default=(), repr=False)
    """Facts besides labels that the before picture shows and that the answer depends on."""
    targets: tuple[str, ...] = field(default=(), repr=False)
    """Every variable that is intervened on."""
    group: int = field(default=0, repr=False)
    """Rows with the same number share their before state."""
    clear: bool = field(default=True, repr=False)
    """False if a value is too near a label boundary, or the target does not plainly change its label."""
    shifts: dict[str, float] = field(default_factory=dict, repr=False)
    """Under a shift, what is added to each target's mechanism."""
    after_noise: dict[str, float] = field(default_factory=dict, repr=False)
    """The after state's noise, which is `noise` unless the intervention draws it again."""
    unlabelled: tuple[VariableSpec, ...] = field(default=(), repr=False)
    """This row's visible variables that have no labels. Views hold their values."""
    ladder: Ladder | None = field(default=None, repr=False)
    """If its own question asks for probabilities, what they are about and their true values."""
    confounded: tuple[tuple[str, ...], ...] = field(default=(), repr=False)
    """For each hidden cause of two or more of `variables`, those that it causes directly."""

    @property
    def legible(self) -> bool:
        """Whether its labels can be read: no visible value is near a boundary, before or after."""
        sides = product(self.variables, (self.before, self.after))
        return self.clear or all(each.clear_of_boundaries(side.values[each.name]) for each, side in sides)

    @property
    def askable(self) -> bool:
        """Whether it can be asked about: it is legible, and each of its targets has labels."""
        return self.legible and not any(each.name in self.targets for each in self.unlabelled)

    @cached_property
    def asked_variables(self) -> tuple[VariableSpec, ...]:
        """Those of `variables` that are `asked`, in that order."""
        by_name = {variable.name: variable for variable in self.variables}
        return tuple(by_name[name] for name in self.asked)

    @property
    def descendants(self) -> frozenset[str]:
        """The variables that a target causes, directly or not."""
        return frozenset().union(*(descendants(self.edges, name) for name in (self.target, *self.targets)))

    def _repr_html_(self) -> str:
        targets = " and ".join(self.targets) or "nothing"
        shown = notebook.heading(f"Row {self.index}", f"{self.split} split, intervention on {targets}")
        with suppress(InputError):  # a file of text has no pictures
            shown += notebook.pictures({"before": self.before.image, "after": self.after.image})
        rows = [[name, self.before.labels[name], self.after.labels[name]] for name in self.asked]
        return shown + notebook.table(["variable", "before", "after"], rows)
