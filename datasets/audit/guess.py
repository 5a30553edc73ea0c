"""How well a target can be told from one state alone: learned on support rows, tested on query rows."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..store.layout import Array
from ..store.pairs import PairsFile
from .rules import reach

MOST_ROWS = 4000  # of each split
VALUE_BINS = 8
NEIGHBOURS = 5
ERROR_CUTS = (0.01, 0.02, 0.04, 0.08, 0.16, 0.32)  # in shares of a variable's range
PENALTY = 1.0  # on the squared weights


@dataclass(frozen=True)
class Guess:
    rows: int = 0
    right: int = 0
    expected: float = 0.0
    """How many a uniform guess gets right, on average."""
    variance: float = 0.0

    @property
    def standard_score(self) -> float:
        # A count of a few rows is far from normal; the added variance keeps luck from passing for a leak.
        return (self.right - self.expected) / math.sqrt(self.variance + 1)


def guess_targets(pairs: PairsFile, side: str) -> Guess:
    """How many targets of the first query rows this side's state tells."""
    query = pairs.positions("query")
    # A group's rows share their before state, so its first row stands for it.
    query = query[pairs.read("index")[query] % pairs.design.counterfactuals == 0][:MOST_ROWS]
    if not len(pairs.positions("support")) or not len(query):
        return Guess()
    right = likeliest_targets(pairs, side, query) == _read(pairs, "target", query)
    chance = 1 / _candidates(pairs, query).sum(axis=1)
    return Guess(len(query), int(right.sum()), float(chance.sum()), float(chance @ (1 - chance)))


def likeliest_targets(pairs: PairsFile, side: str, query: Array) -> Array:
    """For the rows at these positions, by a conditional logit whose features are bins of the state."""
    support = pairs.positions("support")[:MOST_ROWS]
    rows = np.concatenate([support, query])
    allowed = _candidates(pairs, rows)
    cut = len(support)
    bins = _value_bins(pairs, side, rows, cut) if pairs.fixed_graph else _graph_bins(pairs, side, rows)
    features = np.empty(bins.shape, np.int32)  # (row, candidate, kind of feature) -> the number of a weight
    count = 0
    for kind in range(bins.shape[2]):
        distinct, numbers = np.unique(bins[:, :, kind], return_inverse=True)
        features[:, :, kind], count = count + numbers.reshape(allowed.shape), count + len(distinct)
    weights = _fit(features[:cut], allowed[:cut], _read(pairs, "target", support), count)
    return np.asarray(np.where(allowed[cut:], weights[features[cut:]].sum(axis=2), -np.inf).argmax(axis=1))


def _candidates(pairs: PairsFile, rows: Array) -> Array:
    return (_read(pairs, "before/labels", rows) >= 0) & [variable.target for variable in pairs.variables]


def _read(pairs: PairsFile, name: str, rows: Array) -> Array:
    return np.asarray(pairs.read(name, slice(int(rows.max()) + 1))[rows])


def _value_bins(pairs: PairsFile, side: str, rows: Array, support: int) -> Array:
    """Each value, each two labels, and how far each effect lies from where its parents would put it."""
    from scipy.spatial import KDTree

    assert pairs.graph is not None
    visible = [place for place, variable in enumerate(pairs.variables) if not variable.hidden]
    low, high = np.array([variable.range for variable in pairs.variables]).T
    values = (_read(pairs, f"{side}/values", rows) - low) / (high - low)
    lawful = (_read(pairs, "before/values", rows[:support]) - low) / (high - low)
    labels = _read(pairs, f"{side}/labels", rows).astype(int)
    columns = [(values[:, place] * VALUE_BINS).astype(int) for place in visible]
    columns += [labels[:, place] for place in visible]
    columns += [labels[:, a] * (labels.max() + 1) + labels[:, b] for a, b in combinations(visible, 2)]
    for effect in visible:
        if (parents := [place for place in visible if pairs.graph[place, effect]]) and support > NEIGHBOURS:
            _, nearest = KDTree(lawful[:, parents]).query(values[:, parents], NEIGHBOURS + 1)
            # A support row must not be its own neighbour, since a query row cannot be.
            last = np.argsort(nearest == np.arange(len(rows))[:, None], axis=1, kind="stable")
            usual = np.median(lawful[np.take_along_axis(nearest, last[:, :-1], axis=1), effect], axis=1)
            columns.append(np.searchsorted(ERROR_CUTS, np.abs(values[:, effect] - usual)))
    count = len(pairs.variables)
    return np.asarray(np.stack(columns, axis=1)[:, None, :] * count + np.arange(count)[:, None])


def _graph_bins(pairs: PairsFile, side: str, rows: Array) -> Array:
    """A candidate's label with its noise and its parents' labels, its place in the graph, and its name."""
    labels, graphs = _read(pairs, f"{side}/labels", rows).astype(int), _read(pairs, "graph", rows) > 0
    noise, own = _read(pairs, "noise", rows), np.zeros(labels.shape, int)
    for place, name in enumerate(pairs.names):
        if name in pairs.noise_names:
            column = noise[:, pairs.noise_names.index(name)]
            own[:, place] = column > np.nan_to_num(column).mean()
    fed = (graphs * labels[:, :, None]).max(axis=1)
    state = (labels * (labels.max() + 1) + fed) * 2 + own
    below, above = reach(graphs).sum(axis=2), reach(graphs).sum(axis=1)
    names = np.broadcast_to(np.arange(labels.shape[1]), labels.shape)
    return np.stack([state, below, above, names, state * labels.shape[1] + below], axis=2)


def _fit(features: Array, allowed: Array, target: Array, count: int) -> Array:
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    chosen = np.arange(allowed.shape[1]) == target[:, None]

    def loss(weights: Array) -> tuple[float, Array]:
        logs = log_softmax(np.where(allowed, weights[features].sum(axis=2), -np.inf), axis=1)
        pull = np.bincount(features.ravel(), np.repeat(np.exp(logs) - chosen, features.shape[2]), count)
        return PENALTY * weights @ weights - logs[chosen].sum(), pull + 2 * PENALTY * weights

    return np.asarray(
        minimize(loss, np.zeros(count), jac=True, method="L-BFGS-B", options={"maxiter": 100}).x
    )
