"""Choosing the prompts of a run from a suite."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from ...core.errors import InputError
from ...datasets.suites.groups import DENOMINALIZATION, Group, Item, in_turns
from ...datasets.suites.suite import Suite
from .records import PromptEntry


@dataclass(frozen=True)
class Selection:
    groups: list[Group]
    entries: list[PromptEntry]
    unjudgeable: list[str]
    """The keys of the groups and diagnostic items that lack a prompt or its questions."""

    def with_samples(self, samples: Callable[[PromptEntry], int]) -> "Selection":
        return replace(self, entries=[replace(entry, samples=samples(entry)) for entry in self.entries])


def group_entry(group: Group, level: str) -> PromptEntry:
    prompt = group.prompts[level]
    return PromptEntry(
        prompt.image,
        group.key,
        group.discipline,
        level,
        prompt.text,
        prompt.questions,
        category=group.category,
        law=group.law,
    )


def select(suite: Suite, limit: int | None, diagnostics: bool, first: Collection[str] = ()) -> Selection:
    """`limit` groups spread over the disciplines, with their rewordings, and as many rules and pairings.

    The groups whose keys are `first` are taken before any other.
    """
    if diagnostics and not suite.items:
        raise InputError(f"{suite.path} has no diagnostics. Leave out `diagnostics`.")
    every = list(suite)
    keys = {group.key for group in sorted(in_turns(every), key=lambda x: x.key not in first)[:limit]}
    chosen = [group for group in every if group.key in keys]
    groups = [group for group in chosen if group.judgeable]
    unjudgeable = [group.key for group in chosen if not group.judgeable]
    if not groups:
        raise InputError(
            f"None of the {len(chosen)} groups chosen from {suite.path} has questions at every level. "
            "Raise `limit`, or add assessment points to its source and build it again."
        )
    entries = [group_entry(group, level) for group in groups for level in group.prompts]
    for item in _items(suite.items, keys, limit) if diagnostics else ():
        if item.prompt.judgeable:
            entries.append(_item_entry(item))
        else:
            unjudgeable.append(item.key)
    return Selection(groups, entries, unjudgeable)


def _items(items: Iterable[Item], keys: Collection[str], limit: int | None) -> Iterable[Item]:
    seen: dict[str, dict[str, int]] = {}
    for item in items:
        places = seen.setdefault(item.diagnostic, {})
        place = places.setdefault(item.group, len(places))
        if limit is None or (item.group in keys if item.diagnostic == DENOMINALIZATION else place < limit):
            yield item


def _item_entry(item: Item) -> PromptEntry:
    prompt = item.prompt
    discipline = item.category if item.diagnostic == DENOMINALIZATION else ""
    return PromptEntry(
        prompt.image,
        item.group,
        discipline,
        "",
        prompt.text,
        prompt.questions,
        item.diagnostic,
        item.category,
    )
