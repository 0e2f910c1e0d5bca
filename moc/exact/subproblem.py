"""A problem cut down to the bins and tree nodes within a radius and a cap on the changes.

The beam search, branch and bound and the integer program all work on this form. There a row is a
*point*: for each feature, the position of one of its bins.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints
from moc.data.gower import ROUNDING
from moc.exact import tree_walks
from moc.exact.bins import Bins
from moc.exact.tree_walks import NO_CHANGE, ReachableNodes
from moc.models.compiled.bin_table import BinTable
from moc.models.compiled.split_sides import NONE, SplitSides
from moc.models.parsing.links import ScoreInequality
from moc.models.parsing.model import ParsedModel, Part
from moc.problem.targets import Target

_NO_VALUES = np.empty(0)


class Solution(NamedTuple):
    """The closest point of a subproblem that meets some inequalities, and a bound on its cost."""

    bound: float  # No answer is closer. It is infinite if none lies within the radius.
    is_final: bool  # whether the solver finished, and was not cut short
    point: Ints | None = None
    values: Floats = _NO_VALUES  # the value of each feature at the point


class Subproblem:
    """The bins and tree nodes within a radius of the original, and within a cap on the changes.

    Attributes
    ----------
    starts
        The position of each feature's first bin, and then the number of bins.
    sides
        The side of each split on which each bin lies.
    values
        Per reachable node and output, what a leaf adds to the raw score.
    offset
        The original's raw scores without the trees.
    """

    def __init__(self, bin_table: BinTable, bins: Bins, radius: float, cap: int) -> None:
        self.bin_table, self.radius, self.cap = bin_table, min(radius, 1) + ROUNDING, cap
        ensemble, features = bin_table.parsed.ensemble, np.arange(len(bin_table.values) + 1)
        # A forced change keeps its cheapest bin, so that every feature has a bin.
        least = np.minimum.reduceat(bins.cost, np.searchsorted(bins.feature, features[:-1]))
        self.bins = bins[bins.cost <= np.maximum(self.radius, least[bins.feature])]
        self.starts: Ints = np.searchsorted(self.bins.feature, features)
        near = bin_table.starts[self.bins.feature] + self.bins.samples[:, 0]
        self.sides = bin_table.sides.among(near, self.starts)
        self._lay_out_runs()
        side_costs = self._side_costs(np.where(self.bins.is_own, NO_CHANGE, self.bins.cost))
        trees = ensemble.roots, ensemble.children, ensemble.split
        self.reachable = tree_walks.within_reach(*trees, self.sides, side_costs, self.radius, cap)
        self.values: Floats = ensemble.values[self.reachable.origin]
        self.offset = bin_table.offset

    def narrowed(self, bin_costs: Floats, radius: float) -> tuple[SplitSides, ReachableNodes]:
        """The splits and nodes that remain if the bins have these costs; infinity bars a bin.

        Each node's ``origin`` is a node of this subproblem, or NONE if it is out of reach.
        """
        side_costs, sides, reachable = self._side_costs(bin_costs), self.sides, self.reachable
        is_barred = np.isinf(side_costs) & (sides.feature != NONE)[:, None]
        is_decided = is_barred.any(axis=1)
        sides = sides._replace(
            feature=np.where(is_decided, NONE, sides.feature),
            first=np.where(is_decided, is_barred[:, 0], sides.first),
        )
        trees = np.arange(reachable.n_trees), reachable.children, reachable.split
        return sides, tree_walks.within_reach(*trees, sides, side_costs, radius, self.cap)

    def locate(self, actions: Floats) -> Ints:
        """The point of each row of actions.

        A value whose bin was left out, because it changes no score, gets the original's own bin.
        """
        points, bins = np.empty(actions.shape, dtype=np.intp), self.bins
        low, high = np.sort(bins.ends, axis=1).T
        for j, (start, end) in enumerate(pairwise(self.starts)):
            found = start + np.searchsorted(high[start : end - 1], actions[:, j])
            is_inside = (low[found] <= actions[:, j]) & (actions[:, j] <= high[found])
            points[:, j] = np.where(is_inside, found, start + bins.is_own[start:end].argmax())
        return points

    def leaves(self, points: Ints) -> Ints:
        return tree_walks.leaves_of(self.reachable, self.sides, np.ascontiguousarray(points))

    def scores_from_trees(self, points: Ints) -> Floats:
        """The points' raw scores, with the linear terms left as they are for the original."""
        start = np.tile(self.offset, (len(points), 1))
        return sum((self.values[leaves] for leaves in self.leaves(points).T), start)

    def _lay_out_runs(self) -> None:
        """Prepare range-minimum queries over runs: adjacent bins on one side of one split."""
        sides, undecided = self.sides, np.flatnonzero(self.sides.feature != NONE)
        n_runs = np.diff(sides.starts)[undecided] + 1
        split = np.repeat(undecided, n_runs)
        nth_run = np.arange(len(split)) - np.repeat(np.cumsum(n_runs) - n_runs, n_runs)
        low = np.insert(sides.flips, sides.starts[undecided], self.starts[sides.feature[undecided]])
        high = np.insert(
            sides.flips, sides.starts[undecided + 1], self.starts[sides.feature[undecided] + 1]
        )
        # Two windows whose length is a power of two cover a run, one from each of its ends.
        self._power = np.log2(high - low).astype(np.intp)
        self._run_ends = np.array([low, high - 2**self._power])
        self._side_of_run = 2 * split + (sides.first[split] ^ (nth_run % 2))

    def _side_costs(self, bin_costs: Floats) -> Floats:
        """Per split and side, the least cost of any bin on that side."""
        least = np.full(2 * len(self.sides.first), np.inf)
        window_minima = np.tile(bin_costs, (self._power.max(initial=0) + 1, 1))
        for power, (shorter, longer) in enumerate(pairwise(window_minima)):
            longer[: -(2**power)] = np.minimum(shorter[: -(2**power)], shorter[2**power :])
        by_run = window_minima[self._power, self._run_ends].min(axis=0)
        np.minimum.at(least, self._side_of_run, by_run)
        return least.reshape(-1, 2)


def inequalities_of(
    parsed: ParsedModel,
    target: Target,
    miss: Floats | None = None,
    parts: Sequence[Part] | None = None,
) -> list[ScoreInequality]:
    """The inequalities that the target puts on the raw scores of all the models, or of some parts.

    Given the raw scores of a row that missed the target as ``miss``, it returns cuts instead:
    further inequalities that rule those scores out.
    """
    unit, inequalities = np.eye(len(parsed.ensemble.intercept)), []
    for part in parts or parsed.parts:
        of_miss = None if miss is None else miss[part.outputs]
        own = target._inequalities(part.model, part.link, of_miss)
        inequalities += [each._replace(weights=each.weights @ unit[part.outputs]) for each in own]
    return inequalities
