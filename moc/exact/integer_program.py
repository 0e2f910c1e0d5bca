"""Find the closest point of a subproblem that meets some score inequalities, with HiGHS.

Unlike branch and bound, this mixed-integer program can handle linear terms and linear constraints.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from moc.common.arrays import TINY, Floats, Ints
from moc.exact.subproblem import Solution, Subproblem
from moc.models.compiled.split_sides import NONE
from moc.models.parsing.links import ScoreInequality
from moc.problem.constraints.sums import Sums
from moc.problem.space import Space

_SCALED_RADIUS = 1e3  # On this scale, HiGHS' absolute tolerance of 1e-6 is a relative 1e-9.
_GAP = 1e-9  # the relative gap between answer and bound at which HiGHS stops
_RADIUS_SLACK = 1 + 1e-6  # The radius is widened by this, so that a row right on it is well inside.
_MOST_STEPS = 100_000  # In a bin with more steps, HiGHS could not tell one step from none.
# HiGHS ignores coefficients of up to 1e-9, so each inequality is scaled to lift them above that.
_SMALL, _IGNORED, _LARGE = 1e-5, 1e-8, 1e3


class IntegerProgram:
    """A subproblem as a mixed-integer program.

    Its variables are, in this order:

    - per bin, whether its feature takes this bin or a later one, which makes a split a single term;
    - per bin that is sloped or is a term of a sum, how far the value lies from the near end: in
      steps if there are few of them, and otherwise as a share of the bin;
    - per leaf, whether the row ends in it. These come out whole without being declared integers;
    - per alternative of an inequality, an indicator that enforces it.

    No constraint has a large coefficient, and none holds the cost to the radius. With either, HiGHS
    finds answers that it then has to repair, and prints a line each time.
    """

    LEAST_LEAD = 1e-5
    """The smallest lead in score that this solver can tell from a tie."""

    def __init__(self, subproblem: Subproblem, ruled_out: Floats, space: Space) -> None:
        self._subproblem, bins = subproblem, subproblem.bins
        is_wide = bins.ends[:, 0] != bins.ends[:, 1]
        self._sloped = np.flatnonzero(bins.is_sloped | (is_wide & space.is_summed[bins.feature]))
        self._leaves = np.flatnonzero(subproblem.reachable.split == NONE)
        sizes = np.cumsum([0, len(bins), len(self._sloped), len(self._leaves)])
        every = sparse.identity(sizes[-1], format="csr")
        # Each of these matrices, times the variables, gives one quantity per bin or per leaf.
        self._taken_or_later, self._shift, self._ends_in = (
            every[sizes[i] : sizes[i + 1]] for i in range(3)
        )
        has_next = np.diff(bins.feature, append=NONE) == 0
        self._taken = (
            self._taken_or_later
            - sparse.diags(1.0 * has_next) @ every[np.arange(len(bins)) + has_next]
        )

        sloped = bins[self._sloped]
        step = subproblem.bin_table.grid.step[sloped.feature]
        n_steps = np.rint(abs(np.diff(sloped.ends)[:, 0]) / np.maximum(step, TINY))
        self._is_stepped = (step > 0) & (n_steps <= _MOST_STEPS)
        self._length = np.where(self._is_stepped, n_steps, 1)
        self._share = sparse.diags(1 / self._length) @ self._shift
        self._cost = self._coefficients(bins.costs[:, :, None])[:, 0]
        self._highest = np.ones(len(self._cost))  # the upper bound of each variable
        self._highest[self._shift.indices] = self._length
        self._constraints = [
            *self._feature_constraints(),
            *self._tree_constraints(),
            *self._no_good_cuts(ruled_out),
            *(each for sums in space.sums for each in self._sum_constraints(sums, space.x)),
        ]

    def solve(
        self, inequalities: Sequence[ScoreInequality], error_sign: int, seconds: float
    ) -> Solution:
        """The bins' error counts for the row if ``error_sign`` is 1, and against it if -1."""
        subproblem, n = self._subproblem, len(self._cost)
        radius = subproblem.radius
        scale = _SCALED_RADIUS / radius
        n_all = n + sum(len(inequality.floors) for inequality in inequalities)
        constraints = self._constraints + self._score_constraints(inequalities, error_sign, n_all)
        low, high, is_whole = np.zeros(n_all), np.ones(n_all), np.ones(n_all)
        low[subproblem.starts[:-1]] = 1
        high[:n], is_whole[self._shift.indices] = self._highest, self._is_stepped
        is_whole[self._ends_in.indices] = 0
        found = milp(
            np.pad(self._cost * scale, (0, n_all - n)),
            integrality=is_whole,
            bounds=Bounds(low, high),
            constraints=[LinearConstraint(_widened(a, n_all), *ends) for a, *ends in constraints],
            options={"time_limit": max(seconds, 0), "mip_rel_gap": _GAP, "presolve": False},
        )
        if found.x is None:
            # Status 2 can also mean an error, so the message is checked too.
            is_empty = found.status == 2 and "infeasible" in found.message
            return Solution(np.inf if is_empty else 0.0, is_empty)
        bound = max(found.mip_dual_bound / scale, 0)
        if bound > _RADIUS_SLACK * radius:
            return Solution(np.inf, True)
        return Solution(bound, found.status == 0, *self._decode(found.x[:n]))

    def _decode(self, x: Floats) -> tuple[Ints, Floats]:
        """The point that a solution stands for, and the value of each feature there."""
        bins, shift = self._subproblem.bins, self._shift @ x
        point, share = np.flatnonzero(self._taken @ x > 0.5), np.zeros(len(bins))
        share[self._sloped] = np.where(self._is_stepped, np.rint(shift), shift) / self._length
        (near, far), share = bins.ends[point].T, share[point].clip(0, 1)
        values = near + share * (far - near)
        allowed = self._subproblem.bin_table.grid.nearest_action(values, np.arange(len(point)))
        return point, np.where(share > 0, allowed, near)

    def _coefficients(self, at_ends: Floats) -> Floats:
        """Each variable's coefficient in quantities that are given at both ends of each bin."""
        rise = (at_ends[:, 1] - at_ends[:, 0])[self._sloped]
        return self._taken.T @ at_ends[:, 0] + self._share.T @ rise

    def _feature_constraints(self) -> list[Any]:
        """Each feature takes one bin and moves only within it, and the cap is kept."""
        bins = self._subproblem.bins
        return [
            (self._taken, 0, np.inf),
            (self._taken[self._sloped] - self._share, 0, np.inf),
            ((self._taken.T @ ~bins.is_own)[None], -np.inf, self._subproblem.cap),
        ]

    def _tree_constraints(self) -> list[Any]:
        """A tree ends in one leaf, and in none on the side of a split that the row is not on."""
        reachable, sides = self._subproblem.reachable, self._subproblem.sides
        starts = self._subproblem.starts
        tree, leaf, node = reachable.tree[self._leaves], np.arange(len(self._leaves)), self._leaves
        ancestors = [np.empty((2, 0), dtype=np.intp)]
        while (goes_on := reachable.parent[node] != NONE).any():
            leaf, node = leaf[goes_on], node[goes_on]
            above = reachable.parent[node]
            goes_right = reachable.children[above, 1] == node
            ancestors.append(np.array([leaf, 2 * reachable.split[above] + goes_right]))
            node = above
        leaf, split_side = np.hstack(ancestors)
        n_sides = max(2 * len(sides.first), 1)
        keys, row = np.unique(tree[leaf] * n_sides + split_side, return_inverse=True)
        split, side = np.divmod(keys % n_sides, 2)

        flipped = sides.flipped
        nth_flip = np.arange(len(flipped)) - sides.starts[flipped]
        shape = len(sides.first), starts[-1]
        signed_flips = sparse.csr_matrix((1.0 - 2 * (nth_flip % 2), (flipped, sides.flips)), shape)
        is_first = side == sides.first[split]
        beyond = (
            sparse.diags(np.where(is_first, 1.0, -1.0)) @ signed_flips[split] @ self._taken_or_later
        )
        below = _ones(row, leaf, (len(keys), len(self._leaves))).sign() @ self._ends_in
        one_each = _ones(tree, np.arange(len(tree)), (reachable.n_trees, len(tree))) @ self._ends_in
        return [(below + beyond, -np.inf, 1.0 * is_first), (one_each, 1, 1)]

    def _sum_constraints(self, sums: Sums, x: Floats) -> Iterator[Any]:
        """The linear constraints, stated on the moves so that large values cancel out."""
        bins, weights = self._subproblem.bins, np.zeros((len(x), len(sums.low)))
        weights[sums.features] = sums.weights.T
        moves = (bins.ends - x[bins.feature, None])[:, :, None] * weights[bins.feature, None]
        largest = np.maximum.reduceat(abs(bins.ends).max(axis=1), self._subproblem.starts[:-1])
        slack, own = sums.tolerance(largest[sums.features]), sums.weights @ x[sums.features]
        ends = zip(sums.low - own - slack, sums.high - own + slack, strict=True)
        for terms, (low, high) in zip(self._coefficients(moves).T, ends, strict=True):
            scale = _scale_for(terms, abs(terms).max() or 1)
            is_tiny = abs(scale * terms) < _IGNORED
            lost = abs(terms * self._highest)[is_tiny].sum()
            yield (scale * terms * ~is_tiny)[None], scale * (low - lost), scale * (high + lost)

    def _no_good_cuts(self, actions: Floats) -> list[Any]:
        """Exclude the rows of actions that the models refused.

        The models score alike wherever the leaves and the linear terms are the same, so each cut
        excludes that whole combination. A row gets no cut if it shares a bin of a feature that
        has linear terms with other values.
        """
        subproblem, bins, constraints = self._subproblem, self._subproblem.bins, []
        bin_table, points = subproblem.bin_table, subproblem.locate(actions)
        linear = np.intersect1d(bin_table.owner[bin_table.parsed.ensemble.is_linear], bins.feature)
        for row, point, leaves in zip(actions, points, subproblem.leaves(points), strict=True):
            is_alone = (bins.ends[point[linear]] == row[linear, None]).all()
            if is_alone and NONE not in leaves:
                ends_in = self._ends_in[np.searchsorted(self._leaves, leaves)]
                terms = sparse.vstack([self._taken[point[linear]], ends_in])
                constraints.append((np.asarray(terms.sum(axis=0)), -np.inf, terms.shape[0] - 1))
        return constraints

    def _score_constraints(
        self, inequalities: Sequence[ScoreInequality], error_sign: int, n_all: int
    ) -> list[Any]:
        """A big-M constraint for each alternative, and at least one enforced per inequality."""
        subproblem, bins, constraints = self._subproblem, self._subproblem.bins, []
        indicator = len(self._cost)
        for inequality in inequalities:
            matrix = np.zeros((len(inequality.floors) + 1, n_all))
            lows = np.ones(len(matrix))
            alternatives = zip(inequality.weights, inequality.floors, strict=True)
            for i, (weights, floor) in enumerate(alternatives):
                gains = bins.gains @ weights + error_sign * (bins.error @ abs(weights))[:, None]
                values = subproblem.values[self._leaves] @ weights
                terms = self._coefficients(gains[:, :, None])[:, 0] + self._ends_in.T @ values
                need = floor - subproblem.offset @ weights
                least = np.minimum.reduceat(gains.min(axis=1), subproblem.starts[:-1]).sum()
                least -= subproblem.bin_table.parsed.ensemble.magnitude @ abs(weights)
                scale = _scale_for(terms, max(abs(gains).max(), abs(values).max(initial=0)) or 1)
                # What is still too small is taken out, and counted as the bins' error is.
                is_tiny = abs(scale * terms) < _IGNORED
                need -= error_sign * (error_sign * terms * self._highest)[is_tiny].clip(min=0).sum()
                terms[is_tiny] = 0
                big_m = max(need - least, 0) if len(inequality.floors) > 1 else 0
                matrix[i, : len(terms)], matrix[i, indicator] = scale * terms, -scale * big_m
                lows[i], matrix[-1, indicator] = scale * (need - big_m), 1
                indicator += 1
            constraints.append((matrix, lows, np.inf))
        return constraints


def _scale_for(terms: Floats, largest: float) -> float:
    """The factor that makes the largest gain 1, or more if that leaves some terms small."""
    smallest = abs(terms[abs(terms) * _LARGE > _IGNORED * largest]).min(initial=largest)
    return float(np.clip(_SMALL / smallest, 1 / largest, _LARGE / largest))


def _ones(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Any:
    return sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape)


def _widened(matrix: Any, n_columns: int) -> Any:
    matrix = sparse.csr_matrix(matrix, dtype=float, copy=True)
    matrix.resize(matrix.shape[0], n_columns)
    return matrix
