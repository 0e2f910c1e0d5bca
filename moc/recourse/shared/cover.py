"""Choose sets of actions: the front of people served, their mean cost and the set's size."""

from collections.abc import Iterator
from itertools import combinations, compress
from typing import NamedTuple

import moocore
import numpy as np

from moc.common.arrays import Floats, first_by_label

_WIDEST = -1  # the band of the one set that serves the most
_SAVING = 0.03  # of the mean cost; a further action that serves nobody new must save this much


class Cover(NamedTuple):
    """Everyone who is served takes the cheapest of the actions that works for them."""

    actions: tuple[int, ...]
    n_served: int
    cost: float


def covers(costs: Floats, k: int, most: int) -> list[Cover]:
    """Some ``most`` sets of up to ``k`` columns. A row is a person, and infinity is no use to them.

    It is a Pareto local search: every set on the front so far tries each further action, and each
    in the place of one of its own. Per size, it keeps the widest set and the cheapest in each band
    of coverage.
    """
    n_people, works = len(costs), np.isfinite(costs)
    if not works.any():
        return []
    # One sum then tells both how many are left out, and what the others pay.
    left_out = 2 * n_people * (costs[works].max() or 1)
    priced, n_bands = np.ascontiguousarray(np.where(works, costs, left_out).T), max(most // k, 1)
    best: dict[tuple[int, int], Cover] = {}
    bases: list[tuple[int, ...]] = [()]
    tried = set(bases)
    while bases:
        for base in bases:
            paid = priced[list(base)].min(axis=0, initial=left_out)
            total = np.minimum(priced, paid).sum(axis=1)
            n_left = np.floor(total / left_out + 1 / 4)
            total -= n_left * left_out
            for band, cover in _best_by_band(base, n_people - n_left, total, n_people, n_bands):
                key = len(cover.actions), band
                best[key] = min(
                    best.get(key, cover), cover, key=_width if band == _WIDEST else _price
                )
        front = nondominated(list(dict.fromkeys(best.values())))
        bases = [base for base in _bases(front, k) if base not in tried]
        tried.update(bases)
    return front


def nondominated(among: list[Cover]) -> list[Cover]:
    """The fewest actions first, and of those the widest."""
    by_point = {(len(cover.actions), *_width(cover)): cover for cover in reversed(among)}
    points = sorted(by_point)
    kept = moocore.is_nondominated(np.array(points, dtype=float)) if points else []
    return [by_point[point] for point in compress(points, kept)]


def widest(front: list[Cover]) -> Cover:
    """Of those that serve the most people, the cheapest; unless fewer actions do nearly as well."""
    return min(front, key=lambda c: (-c.n_served, c.cost * (1 + _SAVING) ** len(c.actions)))


def _best_by_band(
    base: tuple[int, ...], n_served: Floats, total: Floats, n_people: int, n_bands: int
) -> Iterator[tuple[int, Cover]]:
    """Among the base with one more action."""
    added = np.setdiff1d(np.flatnonzero(n_served), base).astype(np.intp)
    n_served, cost = n_served[added], (total[added] / n_served[added]).round(9)
    bands = (n_served * n_bands // n_people).astype(int)
    order = np.lexsort((-n_served, cost, bands))
    picks = [(int(bands[i]), i) for i in order[first_by_label(bands[order])][::-1]]
    for band, i in [*picks, *((_WIDEST, i) for i in np.lexsort((cost, -n_served))[:1])]:
        yield band, Cover(tuple(sorted((*base, int(added[i])))), int(n_served[i]), float(cost[i]))


def _bases(front: list[Cover], k: int) -> list[tuple[int, ...]]:
    fewer = [base for c in front for base in combinations(c.actions, len(c.actions) - 1)]
    return list(dict.fromkeys([*fewer, *(c.actions for c in front if len(c.actions) < k)]))


def _width(cover: Cover) -> tuple[float, float]:
    return -cover.n_served, cover.cost


def _price(cover: Cover) -> tuple[float, float]:
    return cover.cost, -cover.n_served
