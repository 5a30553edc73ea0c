import random
from itertools import combinations, compress, permutations, product

import pytest

from dolab.scm.graph import canonical_form


def by_every_renaming(count, edges):
    return min(sorted((new[a], new[b]) for a, b in edges) for new in permutations(range(count)))


def renamed(names, edges, rng):
    new = dict(zip(names, rng.sample([f"v{k}" for k in range(len(names))], len(names)), strict=True))
    return sorted(new.values()), [(new[a], new[b]) for a, b in edges]


@pytest.mark.parametrize(("count", "classes"), [(2, 2), (3, 6), (4, 31), (5, 302)])  # OEIS A003087
def test_forms_are_equal_exactly_when_some_renaming_matches(count, classes):
    links, rng, found = list(combinations(range(count), 2)), random.Random(0), set()
    for chosen in product((0, 1), repeat=len(links)):
        edges = list(compress(links, chosen))
        found.add((canonical_form(*renamed(range(count), edges, rng)), str(by_every_renaming(count, edges))))
    assert len(found) == len(dict(found)) == len({slow for _, slow in found}) == classes


def rings(*sizes):
    """Causes that each have two effects, joined in rings. All causes look alike from nearby."""
    edges = [
        (f"cause {ring} {k}", f"effect {ring} {(k + shift) % size}")
        for ring, size in enumerate(sizes)
        for k in range(size)
        for shift in (0, 1)
    ]
    return sorted({name for edge in edges for name in edge}), edges


def test_graphs_that_look_alike_from_every_variable_are_told_apart():
    rng, graphs = random.Random(0), [rings(7), rings(3, 4), rings(2, 5), rings(2, 2, 3)]
    assert len({canonical_form(*graph) for graph in graphs}) == 4
    for graph in graphs * 5:
        assert canonical_form(*renamed(*graph, rng)) == canonical_form(*graph)


def test_a_very_symmetric_graph_is_not_tried_in_every_order():
    edges = [(f"cause {k}", f"effect {k}") for k in range(15)]
    names = [*(name for edge in edges for name in edge), *map(str, range(20))]
    assert canonical_form(*renamed(names, edges, random.Random(0))) == canonical_form(names, edges)
