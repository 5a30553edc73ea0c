"""The spellings of names and labels. Two texts are spelled alike if their `plain` forms are equal."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from ...scm import VariableSpec
from ...simulators.words import Words

UNCHANGED = "unchanged"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\\\", "\n"),  # LaTeX's line break
        (r"\\(?:rightarrow|to)\b", "->"),
        (r"\\(?:(?:begin|end)\{[a-z*]+\}|(?:text|math)[a-z]{0,2}|boxed|quad|[ ,;()\[\]])", " "),
        (r"<(?:\|\w+\||end_of_\w+|/?s|/?answer)>", " "),  # tokens that end a turn, and tags
        (r"```[a-z]*(?=\n)", ""),
        (
            r"\n[ \t*#>]{0,12}(?:[-+•] |\d{1,3}[.)] (?=.)|[-|: ]{3,}(?=\n))",
            "\n",
        ),  # bullets, numbers and rules
        (r"[*_`\"'“”‘’$#&(){}\[\]]", " "),
        (r"→", "->"),
        (r"=>", "->"),
    )
]
_RAISED = re.compile(r"[¹²³⁰-⁹¼-¾⅐-⅞](?<=\d.)")  # normalising would make 1/2³ into 1/23
_LOOSE = re.compile(r" (?:the(?= )|(?=[:;,]|\. ))")


@lru_cache(maxsize=256)
def plain(text: str) -> str:
    """The text without case, Markdown, LaTeX, quotes, brackets, "the" and closing full stops."""
    text = "\n" + unicodedata.normalize("NFKC", _RAISED.sub(r" \g<0>", text)).casefold()
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    lines = (" ".join(line.split()).strip("| ").rstrip(".! ") for line in text.splitlines())
    return _LOOSE.sub("", " " + "\n ".join(lines)).replace("\n ", "\n").strip()


class Entry(NamedTuple):
    """What reading needs to know of one variable."""

    name: str
    labels: tuple[str, ...]
    aliases: tuple[str, ...]
    label_aliases: tuple[tuple[str, str], ...]
    """(label, alias)"""


class Vocabulary:
    """The spellings of some variables' names and labels. Make one with `Vocabulary.of`."""

    def __init__(self, entries: tuple[Entry, ...]) -> None:
        self.entries = {entry.name: entry for entry in entries}
        self.names = _spellings(
            [(entry.name, entry.name) for entry in entries],
            [(entry.name, alias) for entry in entries for alias in entry.aliases],
        )
        """The name that each spelling stands for."""
        self.labels = {
            entry.name: _spellings(
                [(label, label) for label in entry.labels],
                entry.label_aliases,
                [(label, f"{entry.name.split()[-1]} {label}") for label in entry.labels],  # "gate K"
            )
            for entry in entries
        }
        """By name, the label that each spelling stands for."""

    @staticmethod
    def of(variables: Iterable[VariableSpec], words: Words | None = None) -> "Vocabulary":
        """The vocabulary of the variables that are not hidden. Equal arguments give the same object.

        Args:
            variables: The variables that a reply may speak of.
            words: The scene's words, for their aliases of names and labels.
        """
        return vocabulary_of({each.name: each.labels for each in variables if each.askable}, words)

    @cached_property
    def entry_pattern(self) -> re.Pattern[str]:
        """Matches `name: label` in plain text, where it is a line or an item of a list."""
        labels = {spelling for each in self.labels.values() for spelling in each} | {UNCHANGED}
        return re.compile(
            rf"(?:^|(?<=[.,;:] )|(?<=[,;])|(?<= and ))(?P<name>{any_of(self.names)})(?: ?[:=|] ?| [-–—] )"
            rf"(?P<label>{any_of(labels)})(?: {UNCHANGED})?(?=$|[,;]|\. | and )",
            re.MULTILINE,
        )


def vocabulary_of(labels: Mapping[str, Sequence[str]], words: Words | None = None) -> Vocabulary:
    """The vocabulary of these names, each with its labels."""
    aliases, label_aliases = (words.aliases, words.label_aliases) if words else ({}, {})
    entries = (
        Entry(
            name,
            tuple(own),
            _several(aliases.get(name, ())),
            tuple(
                (label, alias)
                for label, others in label_aliases.get(name, {}).items()
                for alias in _several(others)
                if label in own
            ),
        )
        for name, own in labels.items()
    )
    return _vocabulary(tuple(entries))


_vocabulary = lru_cache(maxsize=2048)(Vocabulary)


def any_of(spellings: Iterable[str]) -> str:
    """A pattern for any of these, which prefers the longest."""
    return "|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)"


def _several(aliases: Sequence[str]) -> tuple[str, ...]:
    return (aliases,) if isinstance(aliases, str) else tuple(aliases)


def _spellings(*tiers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The meaning of each spelling, from (meaning, text). The first tier that has one decides, or clashes."""
    meanings: dict[str, set[str]] = {}
    for tier in tiers:
        decided = {"", *meanings}
        for meaning, text in tier:
            if (spelling := plain(text)) not in decided:
                meanings.setdefault(spelling, set()).add(meaning)
    return {spelling: min(each) for spelling, each in meanings.items() if len(each) == 1}
