"""The closest row of a subproblem of trees that meets some inequalities, by branch and bound.

It is many times faster there than a general solver, as its bound needs no linear program.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moc.common.arrays import TINY, Floats, Ints, Mask
from moc.exact.lagrangian import Box, Findings, Multipliers, descend
from moc.exact.subproblem import Solution, Subproblem
from moc.exact.tree_walks import STAYS
from moc.models.compiled.split_sides import NONE, SplitSides
from moc.models.parsing.links import ScoreInequality

_LARGEST_LEAF = 2.0  # sets how fast the shares move; a tenth of it is many times slower
_CLOSER = 1 - 1e-10  # than the closest so far
_OUT_OF_REACH = -1e9  # the value of such a leaf; infinity times a share of 0 would be NaN
_UNPICKED = 1e-3  # the usage of a half that was never picked, so that it can be split off too


class _Branch(NamedTuple):
    is_allowed: Mask
    lines: Ints  # that must hold; a demand of several gets one once a row is seen to miss it
    tolled: Ints  # the subproblem's nodes that the tolls are for
    multipliers: Multipliers


class BranchAndBound:
    LEAST_LEAD = 1e-11
    """That it can tell from a tie."""

    def __init__(self, subproblem: Subproblem, ruled_out: Floats) -> None:
        self._subproblem, self._bins = subproblem, subproblem.bins
        self._ruled_out = subproblem.leaves(subproblem.locate(ruled_out))
        self._flipped = subproblem.sides.flipped

    def solve(
        self, inequalities: Sequence[ScoreInequality], error: int, seconds: float
    ) -> Solution:
        """Trees have no ``error``."""
        deadline, subproblem = time.monotonic() + seconds, self._subproblem
        weights, floors, _ = map(np.concatenate, zip(*inequalities, strict=True))
        n_trees, reachable = subproblem.reachable.n_trees, subproblem.reachable
        # Each tree takes its share of what is needed, and each demand gets a like scale.
        values = subproblem.values @ weights.T + (weights @ subproblem.offset - floors) / n_trees
        values *= (reachable.split == NONE)[:, None]
        values /= np.maximum(abs(values).max(axis=0), TINY) / _LARGEST_LEAF
        self._values = np.vstack([values, np.full(len(floors), _OUT_OF_REACH)])
        self._radius = subproblem.reach
        self._closest: Ints | None = None

        self._demand = np.repeat(
            np.arange(len(inequalities)), [len(d.floors) for d in inequalities]
        )
        lines = np.flatnonzero(np.bincount(self._demand)[self._demand] == 1)
        start = Multipliers(np.zeros((0, 2)), np.zeros(1), np.ones(len(lines)) / max(len(lines), 1))
        whole = _Branch(np.ones(len(self._bins), dtype=bool), lines, np.arange(0), start)
        waiting = [whole] if len(lines) else self._choices(whole, 0)
        while waiting and time.monotonic() < deadline:
            waiting += self._parts(waiting.pop())
        if (point := self._closest) is None:
            return Solution(0.0 if waiting else np.inf, not waiting)
        bound = 0.0 if waiting else float(self._bins.cost[point].sum())
        return Solution(bound, not waiting, point, self._bins.near[point])

    def _parts(self, branch: _Branch) -> list[_Branch]:
        """What is left of the branch to search, with the most hopeful part last."""
        subproblem, bins, starts = self._subproblem, self._bins, self._subproblem.starts
        cost = np.where(branch.is_allowed, bins.cost, np.inf)
        least, own = np.minimum.reduceat(cost, starts[:-1]), np.full(len(starts) - 1, NONE)
        stays = np.flatnonzero(branch.is_allowed & bins.is_own)
        own[bins.feature[stays]] = stays
        slack, n_free = self._radius - least.sum(), subproblem.cap - int((own == NONE).sum())
        if slack < 0 or n_free < 0:
            return []
        extra, has_moved = cost - least[bins.feature], own[bins.feature] == NONE
        is_allowed = (extra <= slack) & (bins.is_own | has_moved | (n_free > 0))
        prices = np.where(bins.is_own | (has_moved & (extra == 0)), STAYS, extra)
        sides, reachable = subproblem.narrowed(np.where(is_allowed, prices, np.inf), slack)
        inner = np.flatnonzero(reachable.split != NONE)
        if (reachable.origin[: reachable.n_trees] == NONE).any():
            return []
        if not len(inner):  # all its rows end in the same leaves
            self._note(np.lexsort((~bins.is_own, cost, bins.feature))[starts[:-1]])
            return []

        tolls = np.zeros((len(self._values), 2))
        tolls[branch.tolled], tolled = branch.multipliers.tolls, reachable.origin[inner]
        _, tax, shares = branch.multipliers
        multipliers = Multipliers(tolls[tolled], tax.copy(), shares.copy())
        box = Box(starts, np.where(is_allowed, cost / (self._radius or TINY), np.inf), own, n_free)
        values = self._values[np.ix_(reachable.origin, branch.lines)]
        findings = descend(reachable, inner, sides, values, box, multipliers)
        rest = _Branch(is_allowed & ~findings.is_hopeless, branch.lines, tolled, multipliers)
        if len(findings.point):
            missed = np.setdiff1d(self._note(findings.point), self._demand[branch.lines])
            if len(missed):
                return self._choices(rest, missed[0])
        halves = self._divided(rest.is_allowed, sides, reachable.split, findings)
        return [rest._replace(is_allowed=half) for half in halves]

    def _note(self, point: Ints) -> Ints:
        """Keep the row if it is an answer. Returns the inequalities that it misses."""
        leaves = self._subproblem.leaves(point[None])[0]
        is_met = np.bincount(self._demand, self._values[leaves].sum(axis=0) >= 0) > 0
        if is_met.all() and not (self._ruled_out == leaves).all(axis=1).any():
            self._closest = point
            self._radius = float(self._bins.cost[point].sum()) * _CLOSER - TINY
        return np.flatnonzero(~is_met)

    def _choices(self, branch: _Branch, demand: int) -> list[_Branch]:
        """The branch once for each line of the demand."""
        shares = np.append(branch.multipliers.shares, 1)
        branch = branch._replace(
            multipliers=branch.multipliers._replace(shares=shares / sum(shares))
        )
        lines = np.flatnonzero(self._demand == demand)
        return [branch._replace(lines=np.append(branch.lines, line)) for line in lines]

    def _divided(
        self, is_allowed: Mask, sides: SplitSides, splits: Ints, findings: Findings
    ) -> list[Mask]:
        """At a split that is much disputed, and that has its feature's picks on both sides."""
        starts, feature = self._subproblem.starts, self._bins.feature
        count, usage = (np.append(0, np.cumsum(is_allowed * each)) for each in (1, findings.usage))
        if not np.diff(count[starts]).all():
            return []
        cut = np.unique(sides.flips[np.isin(self._flipped, splits)])
        low, high = starts[feature[cut]], starts[feature[cut] + 1]
        divides = (count[low] < count[cut]) & (count[cut] < count[high])
        if not divides.any():
            return [is_allowed]
        dispute = np.bincount(sides.flips, findings.dispute[self._flipped], len(feature))
        dispute *= np.bincount(feature, dispute)[feature]
        below, above = usage[cut] - usage[low], usage[high] - usage[cut]
        promise = (np.minimum(below, above) + _UNPICKED) * (np.sqrt(dispute[cut]) + TINY)
        best = int(np.argmax(promise * divides))
        lower, upper = is_allowed.copy(), is_allowed.copy()
        lower[cut[best] : high[best]] = upper[low[best] : cut[best]] = False
        return [upper, lower] if below[best] > above[best] else [lower, upper]
