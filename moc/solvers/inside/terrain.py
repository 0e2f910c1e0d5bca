"""The read model over some pieces: a row is then one piece of each feature."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints
from moc.data.gower import ROUNDING
from moc.solvers.inside import walks
from moc.solvers.inside.chart import Chart
from moc.solvers.inside.pieces import Pieces
from moc.solvers.inside.sides import NONE, Sides
from moc.solvers.inside.walks import STAYS, Woods

_NO_VALUES = np.empty(0)


class Solution(NamedTuple):
    """The closest row of a terrain that meets some demands."""

    bound: float  # nothing is closer; infinite if nothing lies within the radius
    is_final: bool  # not cut short
    point: Ints | None = None
    values: Floats = _NO_VALUES  # of its features


class Terrain:
    """All that lies within a radius of the original, and within a cap on the changes."""

    def __init__(self, chart: Chart, pieces: Pieces, radius: float, cap: int) -> None:
        self.chart, self.reach, self.cap = chart, min(radius, 1) + ROUNDING, cap
        ensemble, features = chart.replica.ensemble, np.arange(len(chart.values) + 1)
        # A forced change keeps its cheapest piece, so that every feature has one.
        least = np.minimum.reduceat(pieces.cost, np.searchsorted(pieces.feature, features[:-1]))
        self.pieces = pieces[pieces.cost <= np.maximum(self.reach, least[pieces.feature])]
        self.starts: Ints = np.searchsorted(self.pieces.feature, features)
        near = chart.starts[self.pieces.feature] + self.pieces.samples[:, 0]
        self.sides = chart.sides.among(near, self.starts)
        self._lay_out_runs()
        prices = self._least(np.where(self.pieces.is_own, STAYS, self.pieces.cost))
        trees = ensemble.roots, ensemble.children, ensemble.split
        self.woods = walks.within_reach(*trees, self.sides, prices, self.reach, cap)
        self.values: Floats = ensemble.values[self.woods.origin]
        self.offset = chart.offset

    def narrowed(self, prices: Floats, radius: float) -> tuple[Sides, Woods]:
        """At these prices of the pieces. The nodes originate in this terrain's, or are NONE."""
        least, sides, woods = self._least(prices), self.sides, self.woods
        is_barred = np.isinf(least) & (sides.feature != NONE)[:, None]
        is_decided = is_barred.any(axis=1)
        sides = sides._replace(
            feature=np.where(is_decided, NONE, sides.feature),
            first=np.where(is_decided, is_barred[:, 0], sides.first),
        )
        trees = np.arange(woods.n_trees), woods.children, woods.split
        return sides, walks.within_reach(*trees, sides, least, radius, self.cap)

    def locate(self, actions: Floats) -> Ints:
        """The piece of each cell. One that was left out, as it changes nothing, gives the own."""
        points, pieces = np.empty(actions.shape, dtype=np.intp), self.pieces
        low, high = np.sort(pieces.ends, axis=1).T
        for j, (start, end) in enumerate(pairwise(self.starts)):
            found = start + np.searchsorted(high[start : end - 1], actions[:, j])
            is_inside = (low[found] <= actions[:, j]) & (actions[:, j] <= high[found])
            points[:, j] = np.where(is_inside, found, start + pieces.is_own[start:end].argmax())
        return points

    def leaves(self, points: Ints) -> Ints:
        return walks.leaves_of(self.woods, self.sides, np.ascontiguousarray(points))

    def of_trees(self, points: Ints) -> Floats:
        """The raw scores, apart from what linear terms gain on the original."""
        start = np.tile(self.offset, (len(points), 1))
        return sum((self.values[leaves] for leaves in self.leaves(points).T), start)

    def _lay_out_runs(self) -> None:
        """A run is a stretch of pieces on one side of one split."""
        sides, live = self.sides, np.flatnonzero(self.sides.feature != NONE)
        n_runs = np.diff(sides.starts)[live] + 1
        split = np.repeat(live, n_runs)
        turn = np.arange(len(split)) - np.repeat(np.cumsum(n_runs) - n_runs, n_runs)
        low = np.insert(sides.flips, sides.starts[live], self.starts[sides.feature[live]])
        high = np.insert(sides.flips, sides.starts[live + 1], self.starts[sides.feature[live] + 1])
        # Two stretches of a power of two cover it, one from each end.
        self._power = np.log2(high - low).astype(np.intp)
        self._run_ends = np.array([low, high - 2**self._power])
        self._side_of_run = 2 * split + (sides.first[split] ^ (turn % 2))

    def _least(self, prices: Floats) -> Floats:
        """Per split and side, the least price of a piece there."""
        least = np.full(2 * len(self.sides.first), np.inf)
        ahead = np.tile(prices, (self._power.max(initial=0) + 1, 1))
        for power, (shorter, longer) in enumerate(pairwise(ahead)):
            longer[: -(2**power)] = np.minimum(shorter[: -(2**power)], shorter[2**power :])
        by_run = ahead[self._power, self._run_ends].min(axis=0)
        np.minimum.at(least, self._side_of_run, by_run)
        return least.reshape(-1, 2)
