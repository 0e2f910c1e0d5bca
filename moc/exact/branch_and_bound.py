"""Find the closest point of a subproblem of trees that meets some score inequalities.

On trees, this branch and bound is many times faster than a general solver, because its Lagrangian
bound needs no linear program.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moc.common.arrays import TINY, Floats, Ints, Mask
from moc.exact.lagrangian import Box, DualResult, Multipliers, minimize_dual
from moc.exact.subproblem import Solution, Subproblem
from moc.exact.tree_walks import NO_CHANGE
from moc.models.compiled.split_sides import NONE, SplitSides
from moc.models.parsing.links import ScoreInequality

# The leaves are scaled to this size, which sets how fast the inequalities' weights move in the
# subgradient steps. With a tenth of it, the search is many times slower.
_LARGEST_LEAF = 2.0
_CLOSER = 1 - 1e-10  # A new point must cost less than this share of the closest so far.
_OUT_OF_REACH = -1e9  # an unreachable leaf's value; infinity times a weight of 0 would be NaN
_UNPICKED = 1e-3  # This is added to pick rates, so that bins never picked can be split off too.


class _Branch(NamedTuple):
    """A node of the search tree, with its parent's multipliers as a warm start."""

    is_allowed: Mask  # per bin
    enforced: Ints  # the alternatives that must hold in this branch
    nodes: Ints  # the subproblem's tree nodes to which the side multipliers belong
    multipliers: Multipliers


class BranchAndBound:
    """A depth-first search that divides a feature's bins at a split, or picks an alternative.

    An inequality with several alternatives is ignored until a point is seen to miss it. A point
    that ends in the same leaves as one of the ``ruled_out`` rows is no answer.
    """

    LEAST_LEAD = 1e-11
    """The smallest lead in score that this solver can tell from a tie."""

    def __init__(self, subproblem: Subproblem, ruled_out: Floats) -> None:
        self._subproblem, self._bins = subproblem, subproblem.bins
        self._ruled_out = subproblem.leaves(subproblem.locate(ruled_out))
        self._flipped = subproblem.sides.flipped

    def solve(
        self, inequalities: Sequence[ScoreInequality], error_sign: int, seconds: float
    ) -> Solution:
        """``error_sign`` is unused, since trees have no approximation error."""
        deadline, subproblem = time.monotonic() + seconds, self._subproblem
        weights, floors, _ = map(np.concatenate, zip(*inequalities, strict=True))
        n_trees, reachable = subproblem.reachable.n_trees, subproblem.reachable
        # The constant is spread over the trees, so an alternative holds if its leaves sum to 0 or
        # more. All alternatives are then brought to one scale.
        values = subproblem.values @ weights.T + (weights @ subproblem.offset - floors) / n_trees
        values *= (reachable.split == NONE)[:, None]
        values /= np.maximum(abs(values).max(axis=0), TINY) / _LARGEST_LEAF
        self._values = np.vstack([values, np.full(len(floors), _OUT_OF_REACH)])
        self._radius = subproblem.radius
        self._closest: Ints | None = None

        self._inequality_of = np.repeat(
            np.arange(len(inequalities)), [len(each.floors) for each in inequalities]
        )
        enforced = np.flatnonzero(np.bincount(self._inequality_of)[self._inequality_of] == 1)
        start = Multipliers(
            np.zeros((0, 2)), np.zeros(1), np.ones(len(enforced)) / max(len(enforced), 1)
        )
        whole = _Branch(np.ones(len(self._bins), dtype=bool), enforced, np.arange(0), start)
        waiting = [whole] if len(enforced) else self._branch_on_alternatives(whole, 0)
        while waiting and time.monotonic() < deadline:
            waiting += self._expand(waiting.pop())
        if (point := self._closest) is None:
            return Solution(0.0 if waiting else np.inf, not waiting)
        bound = 0.0 if waiting else float(self._bins.cost[point].sum())
        return Solution(bound, not waiting, point, self._bins.near[point])

    def _expand(self, branch: _Branch) -> list[_Branch]:
        """Bound a branch, and return its children, with the most promising one last."""
        subproblem, bins, starts = self._subproblem, self._bins, self._subproblem.starts
        cost = np.where(branch.is_allowed, bins.cost, np.inf)
        least, own = np.minimum.reduceat(cost, starts[:-1]), np.full(len(starts) - 1, NONE)
        own_bins = np.flatnonzero(branch.is_allowed & bins.is_own)
        own[bins.feature[own_bins]] = own_bins
        slack, n_free = self._radius - least.sum(), subproblem.cap - int((own == NONE).sum())
        if slack < 0 or n_free < 0:
            return []
        extra, has_moved = cost - least[bins.feature], own[bins.feature] == NONE
        is_allowed = (extra <= slack) & (bins.is_own | has_moved | (n_free > 0))
        bin_costs = np.where(bins.is_own | (has_moved & (extra == 0)), NO_CHANGE, extra)
        sides, reachable = subproblem.narrowed(np.where(is_allowed, bin_costs, np.inf), slack)
        inner = np.flatnonzero(reachable.split != NONE)
        if (reachable.origin[: reachable.n_trees] == NONE).any():
            return []
        if not len(inner):  # All points of the branch end in the same leaves.
            self._record(np.lexsort((~bins.is_own, cost, bins.feature))[starts[:-1]])
            return []

        side_multipliers = np.zeros((len(self._values), 2))
        side_multipliers[branch.nodes] = branch.multipliers.side_multipliers
        nodes = reachable.origin[inner]
        _, cost_multiplier, weights = branch.multipliers
        multipliers = Multipliers(side_multipliers[nodes], cost_multiplier.copy(), weights.copy())
        box = Box(starts, np.where(is_allowed, cost / (self._radius or TINY), np.inf), own, n_free)
        values = self._values[np.ix_(reachable.origin, branch.enforced)]
        dual = minimize_dual(reachable, inner, sides, values, box, multipliers)
        rest = _Branch(is_allowed & ~dual.is_pruned, branch.enforced, nodes, multipliers)
        if len(dual.point):
            missed = np.setdiff1d(self._record(dual.point), self._inequality_of[branch.enforced])
            if len(missed):
                return self._branch_on_alternatives(rest, missed[0])
        halves = self._branch_on_split(rest.is_allowed, sides, reachable.split, dual)
        return [rest._replace(is_allowed=half) for half in halves]

    def _record(self, point: Ints) -> Ints:
        """Keep the point if it is an answer, and return the inequalities that it misses."""
        leaves = self._subproblem.leaves(point[None])[0]
        is_met = np.bincount(self._inequality_of, self._values[leaves].sum(axis=0) >= 0) > 0
        if is_met.all() and not (self._ruled_out == leaves).all(axis=1).any():
            self._closest = point
            self._radius = float(self._bins.cost[point].sum()) * _CLOSER - TINY
        return np.flatnonzero(~is_met)

    def _branch_on_alternatives(self, branch: _Branch, inequality: int) -> list[_Branch]:
        """One copy of the branch for each alternative of the inequality, which it enforces."""
        weights = np.append(branch.multipliers.weights, 1)
        branch = branch._replace(
            multipliers=branch.multipliers._replace(weights=weights / sum(weights))
        )
        alternatives = np.flatnonzero(self._inequality_of == inequality)
        return [branch._replace(enforced=np.append(branch.enforced, each)) for each in alternatives]

    def _branch_on_split(
        self, is_allowed: Mask, sides: SplitSides, splits: Ints, dual: DualResult
    ) -> list[Mask]:
        """Divide the allowed bins in two at one split, with the more promising half last.

        The best split is one on which the trees and the features often disagreed, and whose feature
        picked bins on both of its sides.
        """
        starts, feature = self._subproblem.starts, self._bins.feature
        # With running sums, the total over any range of bins is one difference.
        count, picks = (np.append(0, np.cumsum(is_allowed * each)) for each in (1, dual.pick_rate))
        if not np.diff(count[starts]).all():
            return []
        edge = np.unique(sides.flips[np.isin(self._flipped, splits)])
        low, high = starts[feature[edge]], starts[feature[edge] + 1]
        divides = (count[low] < count[edge]) & (count[edge] < count[high])
        if not divides.any():
            return [is_allowed]
        disagreement = np.bincount(sides.flips, dual.disagreement[self._flipped], len(feature))
        disagreement *= np.bincount(feature, disagreement)[feature]
        below, above = picks[edge] - picks[low], picks[high] - picks[edge]
        priority = (np.minimum(below, above) + _UNPICKED) * (np.sqrt(disagreement[edge]) + TINY)
        best = int(np.argmax(priority * divides))
        lower, upper = is_allowed.copy(), is_allowed.copy()
        lower[edge[best] : high[best]] = upper[low[best] : edge[best]] = False
        return [upper, lower] if below[best] > above[best] else [lower, upper]
