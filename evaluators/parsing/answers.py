"""Whether a text is one whole answer: a yes or a no, an option, a probability, or labels by name."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal, TypeVar

from ...scm.graph import Edge
from .forms import Reading, find_answer
from .vocabulary import UNCHANGED, Vocabulary, any_of, plain

T = TypeVar("T")
YesOrNo = Literal["yes", "no"]

_YES_NO: dict[str, YesOrNo] = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
_LEADING = re.compile(
    r"(yes(?!, but\b)|no)(?:$|[.,;:!](?! ?\d)| [-–—] |—| (?=(?:because|it)\b))", re.MULTILINE
)
_VERDICT = re.compile(r"\b(yes\b|no(?=$|[.,;!]))", re.MULTILINE)
_PLACE = re.compile(r"(?:option )?([1-9]\d?)")
_NUMBER = r"([0-9]{1,9}(?:\.[0-9]{1,30})?|\.[0-9]{1,30})"
_FRACTION = re.compile(rf"\\[dt]?frac {_NUMBER} {_NUMBER}")
_PROBABILITY = re.compile(rf"{_NUMBER}(?: ?(\\?%|percent)|(?: ?[/⁄] ?| in | out of ){_NUMBER})?")
_EQUALS = re.compile(r" ?(?:=|≈|~|\\approx|\babout\b|\bapproximately\b) ?")
_BETWEEN_ENTRIES = re.compile(r"[\s.,;]*(?:and )?")
# A short line above a block, which makes it the state before or one of several.
_OTHER_HEADING = re.compile(r"or|(?:\S+ ){0,3}(?:before|initial|original|previous)(?:ly)?(?: \S+){0,3}:?")


def parse_yes_no(
    reply: str, vocabulary: Vocabulary | None = None, edge: Edge | None = None
) -> YesOrNo | None:
    """Read a yes or a no that is the whole reply, opens it, or is marked as its answer.

    Args:
        reply: The text that the model wrote.
        vocabulary: Has no effect, since sentences about variables are not read.
        edge: Has no effect either.

    Returns:
        "yes", "no", or None if the reply gives neither or both.
    """
    return _answer(find_answer(reply, whole_yes_no, leading_yes_no))


def parse_choice(reply: str, options: Sequence[str]) -> str | None:
    """Read an option that is the whole reply, or is marked as its answer.

    Args:
        reply: The text that the model wrote.
        options: The possible answers. A number stands only for itself, never for a place among them.

    Returns:
        The option, or None. Letter case, markup and a closing full stop are ignored.
    """
    return _answer(find_answer(reply, partial(whole_option, options=options)))


def parse_target(reply: str, vocabulary: Vocabulary, options: Sequence[str]) -> str | None:
    """Read a variable that is the whole reply, or is marked as its answer.

    Args:
        reply: The text that the model wrote.
        vocabulary: The variables that it may name.
        options: The candidates as they were offered, through which a bare number counts.

    Returns:
        The variable's name, whether it was offered or not, or None if the reply chooses none or several.
    """
    return _answer(find_answer(reply, partial(whole_variable, vocabulary=vocabulary, options=options)))


def parse_labels(
    reply: str, vocabulary: Vocabulary, given: Mapping[str, str] | None = None
) -> dict[str, str] | None:
    """Read a label for each variable, from the marked answer or the last block of `name: label` lines.

    Args:
        reply: The text that the model wrote.
        vocabulary: The variables and their labels. If there is only one variable, its name may be left out.
        given: The labels that the prompt stated, which are what `name: unchanged` means.

    Returns:
        The labels in the variables' order, or None unless every variable has one.
    """
    whole = partial(whole_labels, vocabulary=vocabulary, given=given)
    return _answer(find_answer(reply, whole, partial(last_block, vocabulary=vocabulary, given=given)))


def confusions(vocabulary: Vocabulary) -> list[tuple[str, str]]:
    """(variable, message) for each name, label or alias that is not read back as itself."""
    found = []
    for name, entry in vocabulary.entries.items():
        unread = [
            f"name {text!r}" for text in (name, *entry.aliases) if vocabulary.names.get(plain(text)) != name
        ]
        unread = unread or [
            f"label {text!r}"
            for label, text in (*zip(entry.labels, entry.labels, strict=True), *entry.label_aliases)
            if only_entries(f"{name}: {text}", vocabulary) != {name: label}
        ]
        found += [
            (name, f"Its {each} reads the same as another, or as nothing. Reword it.") for each in unread
        ]
    return found


def whole_yes_no(text: str) -> YesOrNo | None:
    return _YES_NO.get(plain(text))


def leading_yes_no(text: str) -> Reading[YesOrNo] | None:
    """A yes or a no that opens the text, unless the other one follows."""
    text = plain(text)
    if not (match := _LEADING.match(text)):
        return None
    rest = text[match.end() :].strip()
    return Reading(_YES_NO[match[1]], rest) if set(_VERDICT.findall(rest)) <= {match[1]} else None


def whole_option(text: str, options: Sequence[str]) -> str | None:
    if text in options:
        return text
    spelled = plain(text)
    matching = [option for option in options if spelled and plain(option) == spelled]
    return matching[0] if len(matching) == 1 else None


def whole_probability(text: str) -> float | None:
    """Such as 0.25, 25% or 1/4, or several of those that agree, as in "1/3 = 0.33". A bare 25 is none."""
    found = []
    spelled = _FRACTION.sub(r"\1/\2", plain(re.sub(r"(?<=[\d%] )\(", "=", text)))
    for part in filter(None, _EQUALS.split(spelled)):
        if not (match := _PROBABILITY.fullmatch(part)):
            return None
        number, percent, divisor = match.groups()
        if float(number) > (whole := 100 if percent else float(divisor or 1)) or not whole:
            return None
        found.append(float(number) / whole)
    return found[0] if found and max(found) - min(found) < 0.01 else None


def whole_variable(text: str, vocabulary: Vocabulary, options: Sequence[str]) -> str | None:
    spelled = plain(text)
    if name := vocabulary.names.get(spelled):
        return name
    place = _PLACE.fullmatch(spelled)
    return options[int(place[1]) - 1] if place and int(place[1]) <= len(options) else None


def whole_labels(text: str, vocabulary: Vocabulary, given: Mapping[str, str] | None) -> dict[str, str] | None:
    if len(vocabulary.labels) == 1:
        ((name, labels),) = vocabulary.labels.items()
        if label := labels.get(plain(text)):
            return {name: label}
    return _complete(only_entries(text, vocabulary, given), vocabulary)


def only_entries(text: str, vocabulary: Vocabulary, given: Mapping[str, str] | None = None) -> dict[str, str]:
    """The labels of a text that holds `name: label` entries and nothing else. Otherwise it is empty."""
    if not vocabulary.entry_pattern.match(plain(text)):
        return {}
    before, labels, after = _last_entries(plain(text), vocabulary, given)
    return {} if before or after.strip(",; ") else labels


def last_block(
    text: str, vocabulary: Vocabulary, given: Mapping[str, str] | None
) -> Reading[dict[str, str]] | None:
    """The last run of `name: label` entries, if it is whole and cannot be part of the working.

    The text after it must not go on about the variables or their other labels. One that opens the text may
    be followed by an explanation, so long as that gives no variable another label.
    """
    before, found, after = _last_entries(plain(text), vocabulary, given)
    same_line, _, rest = after.partition("\n")
    heading = before.rstrip().rpartition("\n")[2].rpartition(", ")[2]
    labels = _complete(found, vocabulary)
    if not labels or labels == given or same_line.strip(",; ") or _OTHER_HEADING.fullmatch(heading):
        return None
    for name, label in labels.items() if rest else ():
        spelled = any_of(text for text, meaning in vocabulary.names.items() if meaning == name)
        other = any_of(text for text, meaning in vocabulary.labels[name].items() if meaning != label)
        revision = (
            rf"\b(?:{spelled}|{other})\b" if before else rf"\b(?:{spelled})\b[^.\n]{{0,40}}\b(?:{other})\b"
        )
        if re.search(revision, rest):
            return None
    return Reading(labels, rest.strip())


def _last_entries(
    text: str, vocabulary: Vocabulary, given: Mapping[str, str] | None
) -> tuple[str, dict[str, str], str]:
    """What precedes the last run of entries, their labels, and what follows. A clash gives no labels."""
    entries = list(vocabulary.entry_pattern.finditer(text))
    start = end = entries[-1].end() if entries else 0
    labels: dict[str, str] = {}
    for entry in reversed(entries):
        if not _BETWEEN_ENTRIES.fullmatch(text, entry.end(), start):
            break
        name, start = vocabulary.names[entry["name"]], entry.start()
        label = vocabulary.labels[name].get(entry["label"])
        if label is None and given and entry["label"] == UNCHANGED:
            label = given.get(name)
        if label is None or labels.setdefault(name, label) != label:
            return text, {}, ""
    return text[:start], labels, text[end:]


def _complete(labels: Mapping[str, str], vocabulary: Vocabulary) -> dict[str, str] | None:
    whole = labels and len(labels) == len(vocabulary.entries)
    return {name: labels[name] for name in vocabulary.entries} if whole else None


def _answer(found: Reading[T] | None) -> T | None:
    return found.answer if found else None
