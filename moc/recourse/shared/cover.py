"""Choose sets of actions: the front of people served, their mean cost and the set's size."""

import math
from collections.abc import Iterator
from itertools import combinations, compress
from typing import NamedTuple

import moocore
import numpy as np

from moc.common.arrays import Floats, first_by_label

_WIDEST = -1  # a band of its own for the set that serves the most people
_SAVING = 0.03  # A further action that serves nobody new must save this share of the mean cost.


class Cover(NamedTuple):
    """A set of actions. Each person who is served takes the cheapest that works for them."""

    actions: tuple[int, ...]  # columns of the matrix of costs
    n_served: int
    cost: float  # the mean over the people who are served


def covers(costs: Floats, k: int, most: int) -> list[Cover]:
    """The front of sets of up to ``k`` actions, with about ``most`` sets.

    ``costs`` has a row per person and a column per action, and is infinite where an action fails.

    This is a Pareto local search: every set on the front so far tries each further action, and each
    in the place of one of its own. Per size, it keeps the set that serves the most people, and the
    cheapest set in each band of coverage.
    """
    n_people, works = len(costs), np.isfinite(costs)
    if not works.any():
        return []
    costs = costs - costs.min(initial=0)  # The user's own effort may be negative.
    # An unserved person costs more than all the served together, so one sum tells how many are
    # unserved and what the others pay.
    penalty = 2 * n_people * (costs[works].max() or 1)
    penalised, n_bands = np.ascontiguousarray(np.where(works, costs, penalty).T), max(most // k, 1)
    best: dict[tuple[int, int], Cover] = {}
    bases: list[tuple[int, ...]] = [()]
    tried = set(bases)
    while bases:
        for base in bases:
            paid = penalised[list(base)].min(axis=0, initial=penalty)
            total = np.minimum(penalised, paid).sum(axis=1)
            n_left = np.floor(total / penalty + 1 / 4)
            total -= n_left * penalty
            for band, cover in _best_by_band(base, n_people - n_left, total, n_people, n_bands):
                key = len(cover.actions), band
                best[key] = min(
                    best.get(key, cover),
                    cover,
                    key=_widest_first if band == _WIDEST else _cheapest_first,
                )
        front = nondominated(list(dict.fromkeys(best.values())))
        bases = [base for base in _bases(front, k) if base not in tried]
        tried.update(bases)
    return front


def nondominated(among: list[Cover]) -> list[Cover]:
    """The sets that no other beats, ordered by their size and then by the people served."""
    by_point = {(len(cover.actions), *_widest_first(cover)): cover for cover in reversed(among)}
    points = sorted(by_point)
    kept = moocore.is_nondominated(np.array(points, dtype=float)) if points else []
    return [by_point[point] for point in compress(points, kept)]


def widest(front: list[Cover]) -> Cover:
    """The cheapest set that serves the most people, unless fewer actions cost nearly as little."""

    def cost(cover: Cover) -> float:
        return cover.cost * (1 + _SAVING) ** math.copysign(len(cover.actions), cover.cost)

    return min(front, key=lambda cover: (-cover.n_served, cost(cover)))


def _best_by_band(
    base: tuple[int, ...], n_served: Floats, total: Floats, n_people: int, n_bands: int
) -> Iterator[tuple[int, Cover]]:
    """Of the sets that add one action to ``base``, yield the cheapest in each band of coverage.

    The set that serves the most people comes last.
    """
    added = np.setdiff1d(np.flatnonzero(n_served), base).astype(np.intp)
    n_served, cost = n_served[added], (total[added] / n_served[added]).round(9)
    bands = (n_served * n_bands // n_people).astype(int)
    order = np.lexsort((-n_served, cost, bands))
    picks = [(int(bands[i]), i) for i in order[first_by_label(bands[order])][::-1]]
    for band, i in [*picks, *((_WIDEST, i) for i in np.lexsort((cost, -n_served))[:1])]:
        yield band, Cover(tuple(sorted((*base, int(added[i])))), int(n_served[i]), float(cost[i]))


def _bases(front: list[Cover], k: int) -> list[tuple[int, ...]]:
    """The sets to extend next: each on the front less one action, and each that has room left."""
    fewer = [base for c in front for base in combinations(c.actions, len(c.actions) - 1)]
    return list(dict.fromkeys([*fewer, *(c.actions for c in front if len(c.actions) < k)]))


def _widest_first(cover: Cover) -> tuple[float, float]:
    return -cover.n_served, cover.cost


def _cheapest_first(cover: Cover) -> tuple[float, float]:
    return cover.cost, -cover.n_served
