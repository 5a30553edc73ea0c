"""A scene's words for prompts. They are plain data, so a file carries them without the scene's code."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, fields, replace
from typing import Any

from ..core.errors import InputError, unknown
from ..scm import VariableSpec


@dataclass(frozen=True)
class Words:
    setting: str
    """What a picture shows and what its marks are. It must not say what causes what."""
    variables: Mapping[str, str]
    """For each variable that can be asked about, what it is and how to read it against the marks."""
    _: KW_ONLY
    laws: str = ""
    """The mechanisms in words and numbers: enough to work out a counterfactual from a picture."""
    aliases: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    """Other names that a reply may use for a variable."""
    label_aliases: Mapping[str, Mapping[str, str | Sequence[str]]] = field(default_factory=dict)
    """By variable and label, other words that a reply may use for the label."""
    phrases: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By variable and label, a clause that describes it to a text-to-image model."""
    evidence: str = ""
    """For episodes: the caption of one evidence image, with `{name}` for the variable that it tries."""
    input: str = ""
    """For episodes that show each variable's noise as on or off: a clause with `{name}` for on."""

    def check(self, variables: Sequence[VariableSpec]) -> None:
        """Refuse words that leave out a visible variable, or that speak of one that does not exist."""
        labels = {variable.name: variable.labels for variable in variables}
        for name in (*self.variables, *self.aliases, *self.label_aliases, *self.phrases):
            if name not in labels:
                raise unknown("variable in the scene's words:", name, labels)
        for name, by_label in (*self.label_aliases.items(), *self.phrases.items()):
            for label in by_label.keys() - set(labels[name]):
                raise unknown(f"label of {name!r} in the scene's words:", label, labels[name])
        for variable in variables:
            if variable.askable and not self.variables.get(variable.name, "").strip():
                raise InputError(
                    f"The scene's words do not describe {variable.name!r}. Add it to `variables`."
                )

    def without(self, name: str) -> "Words":
        """The same words, less all that they have for one variable, as when a parameter hides it."""
        own = {key: getattr(self, key) for key in ("variables", "aliases", "label_aliases", "phrases")}
        kept: dict[str, Any] = {key: {n: x for n, x in own[key].items() if n != name} for key in own}
        return replace(self, **kept)

    def describe(self, variable: VariableSpec) -> str:
        """The variable's phrase, then its labels with the boundaries that it really has."""
        text = self.variables.get(variable.name, variable.name).rstrip(". ")
        if not variable.labels:
            return f"{text}. It has no labels."
        if not variable.unit:
            return f"{text}. Labels: {', '.join(variable.labels)}."
        cuts = [f"{boundary:g}" for boundary in variable.boundaries]
        spans = [f"below {cuts[0]}", *map("from {} to {}".format, cuts, cuts[1:]), f"above {cuts[-1]}"]
        labels = ", ".join(f"{label} ({span})" for label, span in zip(variable.labels, spans, strict=True))
        return f"{text}. Labels, in {variable.unit}: {labels}."

    def phrase(self, name: str, label: str) -> str:
        return self.phrases.get(name, {}).get(label, f"the {name} is {label}")

    def to_json(self) -> dict[str, Any]:
        """Fingerprints cover this, so `input` is left out when it is empty."""
        return {key: value for key, value in asdict(self).items() if value or key != "input"}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Words":
        names = {known.name for known in fields(Words)}
        return Words(**{key: value for key, value in data.items() if key in names})


@dataclass(frozen=True)
class Reading:
    """One fact that a puzzle's picture shows and that its answer depends on, for the `perceive` task."""

    name: str
    """A few words that a reply can repeat, such as "row 3 column 5"."""
    phrase: str
    """What to look at, such as "what stands in that cell"."""
    labels: Sequence[str]
    label: str
    """The right one of the labels."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", tuple(self.labels))
        if self.label not in self.labels:
            raise unknown(f"label of the reading {self.name!r}:", self.label, self.labels)
