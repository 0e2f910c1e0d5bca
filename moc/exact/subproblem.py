"""The read model over some bins: a row is then one piece of each feature."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints
from moc.data.gower import ROUNDING
from moc.exact import tree_walks
from moc.exact.bins import Bins
from moc.exact.tree_walks import STAYS, ReachableNodes
from moc.models.compiled.bin_table import BinTable
from moc.models.compiled.split_sides import NONE, SplitSides
from moc.models.parsing.links import ScoreInequality
from moc.models.parsing.model import ParsedModel
from moc.problem.targets import Target

_NO_VALUES = np.empty(0)


class Solution(NamedTuple):
    """The closest row of a subproblem that meets some inequalities."""

    bound: float  # nothing is closer; infinite if nothing lies within the radius
    is_final: bool  # not cut short
    point: Ints | None = None
    values: Floats = _NO_VALUES  # of its features


class Subproblem:
    """All that lies within a radius of the original, and within a cap on the changes."""

    def __init__(self, bin_table: BinTable, bins: Bins, radius: float, cap: int) -> None:
        self.bin_table, self.reach, self.cap = bin_table, min(radius, 1) + ROUNDING, cap
        ensemble, features = bin_table.parsed.ensemble, np.arange(len(bin_table.values) + 1)
        # A forced change keeps its cheapest piece, so that every feature has one.
        least = np.minimum.reduceat(bins.cost, np.searchsorted(bins.feature, features[:-1]))
        self.bins = bins[bins.cost <= np.maximum(self.reach, least[bins.feature])]
        self.starts: Ints = np.searchsorted(self.bins.feature, features)
        near = bin_table.starts[self.bins.feature] + self.bins.samples[:, 0]
        self.sides = bin_table.sides.among(near, self.starts)
        self._lay_out_runs()
        prices = self._least(np.where(self.bins.is_own, STAYS, self.bins.cost))
        trees = ensemble.roots, ensemble.children, ensemble.split
        self.reachable = tree_walks.within_reach(*trees, self.sides, prices, self.reach, cap)
        self.values: Floats = ensemble.values[self.reachable.origin]
        self.offset = bin_table.offset

    def narrowed(self, prices: Floats, radius: float) -> tuple[SplitSides, ReachableNodes]:
        """At these prices of the bins. The nodes originate in this subproblem's, or are NONE."""
        least, sides, reachable = self._least(prices), self.sides, self.reachable
        is_barred = np.isinf(least) & (sides.feature != NONE)[:, None]
        is_decided = is_barred.any(axis=1)
        sides = sides._replace(
            feature=np.where(is_decided, NONE, sides.feature),
            first=np.where(is_decided, is_barred[:, 0], sides.first),
        )
        trees = np.arange(reachable.n_trees), reachable.children, reachable.split
        return sides, tree_walks.within_reach(*trees, sides, least, radius, self.cap)

    def locate(self, actions: Floats) -> Ints:
        """The piece of each cell. One that was left out, as it changes nothing, gives the own."""
        points, bins = np.empty(actions.shape, dtype=np.intp), self.bins
        low, high = np.sort(bins.ends, axis=1).T
        for j, (start, end) in enumerate(pairwise(self.starts)):
            found = start + np.searchsorted(high[start : end - 1], actions[:, j])
            is_inside = (low[found] <= actions[:, j]) & (actions[:, j] <= high[found])
            points[:, j] = np.where(is_inside, found, start + bins.is_own[start:end].argmax())
        return points

    def leaves(self, points: Ints) -> Ints:
        return tree_walks.leaves_of(self.reachable, self.sides, np.ascontiguousarray(points))

    def of_trees(self, points: Ints) -> Floats:
        """The raw scores, apart from what linear terms gain on the original."""
        start = np.tile(self.offset, (len(points), 1))
        return sum((self.values[leaves] for leaves in self.leaves(points).T), start)

    def _lay_out_runs(self) -> None:
        """A run is a stretch of bins on one side of one split."""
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


def inequalities_of(
    parsed: ParsedModel, target: Target, miss: Floats | None = None
) -> list[ScoreInequality]:
    """What the target asks of the raw scores of all the models.

    Given the raw scores of a ``miss``, it returns the further inequalities that rule the miss out.
    """
    unit, inequalities = np.eye(len(parsed.ensemble.intercept)), []
    for part in parsed.parts:
        of_miss = None if miss is None else miss[part.outputs]
        own = target._inequalities(part.model, part.link, of_miss)
        inequalities += [each._replace(weights=each.weights @ unit[part.outputs]) for each in own]
    return inequalities
