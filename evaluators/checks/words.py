"""Checks of a scene's words: that they are complete, keep hidden variables out, and can be read back."""

import string
from collections.abc import Iterator

from ...core.errors import InputError
from ...simulators.loading import hidden_in_words
from ..parsing import Vocabulary, confusions
from .trial import Finding, Trial


def complete(trial: Trial) -> Iterator[Finding]:
    """Prompts have all the words that they need."""
    scene, words = trial.scene, trial.scene.words()
    if not words.setting.strip():
        yield Finding(None, "The setting is empty.", "Say what a picture shows and what its marks are.")
    visible = [variable.name for variable in scene.scm if variable.askable]
    missing = [name for name in visible if not words.variables.get(name, "").strip()]
    for name in missing:
        remedy = "Add a phrase to the words' `variables` that says how to read it against the marks."
        yield Finding(name, "The words do not describe it.", remedy)
    try:
        words.check(scene.scm.variables)
    except InputError as error:
        if not missing or str(error).startswith("Unknown"):
            yield Finding(None, str(error), "Spell names and labels in the words as in `model()`.")
    if scene.has_evidence and _fields(words.evidence) != {"name"}:
        remedy = 'Give it as a sentence with one field, such as "Only the {name} is tried."'
        yield Finding(None, "The words' `evidence` does not say what a picture tries.", remedy)
    if (scene.scm.edges or not scene.fixed_graph) and not words.laws.strip():
        problem = "The words have no `laws`, so a strict counterfactual cannot be worked out from a prompt."
        yield Finding(None, problem, "State each mechanism in words and numbers.", severity="warning")


def _fields(template: str) -> set[str]:
    try:
        return {field for _, field, _, _ in string.Formatter().parse(template) if field is not None}
    except ValueError:
        return set()


def secrecy(trial: Trial) -> Iterator[Finding]:
    """No prompt names a hidden variable."""
    for name, message in hidden_in_words(trial.scene):
        yield Finding(name, *_problem_and_remedy(message))


def readable(trial: Trial) -> Iterator[Finding]:
    """The parser reads each name, label and alias back as itself."""
    for name, message in confusions(Vocabulary.of(trial.scene.scm, trial.scene.words())):
        yield Finding(name, *_problem_and_remedy(message))


def _problem_and_remedy(message: str) -> tuple[str, str]:
    """The remedy is the last sentence."""
    problem, _, remedy = message.rpartition(". ")
    return f"{problem}.", remedy
