"""Questions about a directed graph, given as (cause, effect) edges."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal

Edge = tuple[str, str]
Links = tuple[tuple[int, int], ...]
Colours = dict[str, int]

SPLIT_KEY = 201
"""Chosen so that the sides are alike among small graphs, of which there are few. Changing it changes rows."""


def descendants(edges: Iterable[Edge], name: str) -> frozenset[str]:
    """Everything that `name` causes, directly or not."""
    edges = list(edges)
    found: set[str] = set()
    frontier = {name}
    while frontier:
        frontier = {effect for cause, effect in edges if cause in frontier} - found
        found |= frontier
    return frozenset(found)


def transitive_reduction(edges: Iterable[Edge]) -> frozenset[Edge]:
    """The edges of an acyclic graph, less each one that only repeats a longer path."""
    every = frozenset(edges)
    return frozenset(edge for edge in every if edge[1] not in descendants(every - {edge}, edge[0]))


def canonical_form(names: Iterable[str], edges: Iterable[Edge]) -> tuple[int, Links]:
    """The number of variables, and the edges renumbered. It is equal for two graphs only up to renaming."""
    links = set(edges)
    parents = {name: set[str]() for name in names}
    children = {name: set[str]() for name in parents}
    for cause, effect in links:
        parents[effect].add(cause)
        children[cause].add(effect)

    def refined(colours: Colours) -> Colours:
        """Tell variables of one colour apart by their neighbours' colours, until that tells no more."""
        while True:
            seen = {
                name: (
                    colour,
                    *(tuple(sorted(colours[n] for n in near[name])) for near in (parents, children)),
                )
                for name, colour in colours.items()
            }
            ranks = {view: rank for rank, view in enumerate(sorted(set(seen.values())))}
            if len(ranks) == len(set(colours.values())):
                return colours
            colours = {name: ranks[view] for name, view in seen.items()}

    def numberings(colours: Colours) -> Iterator[Links]:
        """The edges under each way of breaking the ties that are left."""
        colours = refined(colours)
        ranks = {colour: rank for rank, colour in enumerate(sorted(set(colours.values())))}
        tied = min((colour for colour, count in Counter(colours.values()).items() if count > 1), default=None)
        if tied is None:
            yield tuple(sorted((ranks[colours[cause]], ranks[colours[effect]]) for cause, effect in links))
            return
        # Choices that a symmetry exchanges give the same numberings, so only one of them is followed:
        # those with the same neighbours, and those whose first numberings are equal.
        choices = {(frozenset(parents[n]), frozenset(children[n])): n for n in colours if colours[n] == tied}
        firsts = set()
        for chosen in choices.values():
            found = numberings(
                {name: 2 * ranks[colour] + (name != chosen) for name, colour in colours.items()}
            )
            if (first := next(found)) not in firsts:
                firsts.add(first)
                yield first
                yield from found

    return len(parents), min(numberings(dict.fromkeys(parents, 0)))


def graph_split(names: Iterable[str], edges: Iterable[Edge]) -> Literal["train", "test"]:
    """The side that a graph belongs to, however its variables are named. Each side has about half of all.

    Args:
        names: Its variables, those without edges included.
        edges: Its (cause, effect) pairs.
    """
    digest = hashlib.sha256(repr((SPLIT_KEY, canonical_form(names, edges))).encode()).digest()
    return "test" if digest[0] % 2 else "train"
