"""The closest row of a subproblem that meets some inequalities, as a mixed-integer program."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from moc.common.arrays import TINY, Floats, Ints
from moc.exact.subproblem import Solution, Subproblem
from moc.models.compiled.split_sides import NONE
from moc.models.parsing.links import ScoreInequality

_SIZE = 1e3  # of the costs, so that HiGHS' absolute 1e-6 is a relative 1e-9
_GAP = 1e-9
_BEYOND = 1 + 1e-6  # the radius, so that a row right on it is well inside
_MOST_STEPS = 100_000  # with more, HiGHS could not tell one of them from none


class IntegerProgram:
    """Its variables are, in this order:

    - per piece, whether its feature takes it or a later one, which makes a split a single term;
    - per piece that slides, how far: in steps if there are few, and otherwise as a share;
    - per leaf, whether the row ends in it. These come out whole without being told to.

    No row has a large term, and none holds the cost to the radius: either way HiGHS finds answers
    that it then has to repair, and prints a line each time.
    """

    LEAST_LEAD = 1e-5
    """That it can tell from a tie."""

    def __init__(self, subproblem: Subproblem, ruled_out: Floats) -> None:
        self._subproblem, bins = subproblem, subproblem.bins
        self._sliding = np.flatnonzero(bins.slides)
        self._leaves = np.flatnonzero(subproblem.reachable.split == NONE)
        sizes = np.cumsum([0, len(bins), len(self._sliding), len(self._leaves)])
        every = sparse.identity(sizes[-1], format="csr")
        self._reached, self._slid, self._ends_in = (
            every[sizes[i] : sizes[i + 1]] for i in range(3)
        )
        has_next = np.diff(bins.feature, append=NONE) == 0
        self._taken = (
            self._reached - sparse.diags(1.0 * has_next) @ every[np.arange(len(bins)) + has_next]
        )

        sliding = bins[self._sliding]
        step = subproblem.bin_table.grid.step[sliding.feature]
        n_steps = np.rint(abs(np.diff(sliding.ends)[:, 0]) / np.maximum(step, TINY))
        self._is_stepped = (step > 0) & (n_steps <= _MOST_STEPS)
        self._length = np.where(self._is_stepped, n_steps, 1)
        self._share = sparse.diags(1 / self._length) @ self._slid
        self._cost = self._along(bins.costs[:, :, None])[:, 0]
        self._rows = [*self._of_features(), *self._of_trees(), *self._ruling_out(ruled_out)]

    def solve(
        self, inequalities: Sequence[ScoreInequality], error: int, seconds: float
    ) -> Solution:
        """The bins' ``error`` counts for the row if it is 1, and against it if it is -1."""
        subproblem, n = self._subproblem, len(self._cost)
        radius = subproblem.reach
        scale = _SIZE / radius
        n_all = n + sum(len(demand.floors) for demand in inequalities)
        rows = self._rows + self._demanding(inequalities, error, n_all)
        low, high, is_whole = np.zeros(n_all), np.ones(n_all), np.ones(n_all)
        low[subproblem.starts[:-1]] = 1
        high[self._slid.indices], is_whole[self._slid.indices] = self._length, self._is_stepped
        is_whole[self._ends_in.indices] = 0
        found = milp(
            np.pad(self._cost * scale, (0, n_all - n)),
            integrality=is_whole,
            bounds=Bounds(low, high),
            constraints=[LinearConstraint(_widened(a, n_all), *ends) for a, *ends in rows],
            options={"time_limit": max(seconds, 0), "mip_rel_gap": _GAP, "presolve": False},
        )
        if found.x is None:
            is_empty = found.status == 2 and "infeasible" in found.message  # 2 is also an error
            return Solution(np.inf if is_empty else 0.0, is_empty)
        bound = max(found.mip_dual_bound / scale, 0)
        if bound > _BEYOND * radius:
            return Solution(np.inf, True)
        return Solution(bound, found.status == 0, *self._read(found.x[:n]))

    def _read(self, x: Floats) -> tuple[Ints, Floats]:
        bins, slid = self._subproblem.bins, self._slid @ x
        point, share = np.flatnonzero(self._taken @ x > 0.5), np.zeros(len(bins))
        share[self._sliding] = np.where(self._is_stepped, np.rint(slid), slid) / self._length
        (near, far), share = bins.ends[point].T, share[point].clip(0, 1)
        values = near + share * (far - near)
        allowed = self._subproblem.bin_table.grid.nearest_action(values, np.arange(len(point)))
        return point, np.where(share > 0, allowed, near)

    def _along(self, at_ends: Floats) -> Floats:
        """Per variable and column, from what each piece has at its two ends."""
        rise = (at_ends[:, 1] - at_ends[:, 0])[self._sliding]
        return self._taken.T @ at_ends[:, 0] + self._share.T @ rise

    def _of_features(self) -> list[Any]:
        bins = self._subproblem.bins
        return [
            (self._taken, 0, np.inf),
            (self._taken[self._sliding] - self._share, 0, np.inf),
            ((self._taken.T @ ~bins.is_own)[None], -np.inf, self._subproblem.cap),
        ]

    def _of_trees(self) -> list[Any]:
        """A tree ends in one leaf, and in none on the side of a split that the row is not on."""
        reachable, sides, starts = (
            self._subproblem.reachable,
            self._subproblem.sides,
            self._subproblem.starts,
        )
        tree, leaf, node = reachable.tree[self._leaves], np.arange(len(self._leaves)), self._leaves
        passes = [np.empty((2, 0), dtype=np.intp)]
        while (goes_on := reachable.parent[node] != NONE).any():
            leaf, node = leaf[goes_on], node[goes_on]
            above = reachable.parent[node]
            passes.append(
                np.array(
                    [leaf, 2 * reachable.split[above] + (reachable.children[above, 1] == node)]
                )
            )
            node = above
        leaf, way = np.hstack(passes)
        n_ways = max(2 * len(sides.first), 1)
        keys, row = np.unique(tree[leaf] * n_ways + way, return_inverse=True)
        split, side = np.divmod(keys % n_ways, 2)

        flipped = sides.flipped
        turn = np.arange(len(flipped)) - sides.starts[flipped]
        shape = len(sides.first), starts[-1]
        turned = sparse.csr_matrix((1.0 - 2 * (turn % 2), (flipped, sides.flips)), shape)
        is_first = side == sides.first[split]
        beyond = sparse.diags(np.where(is_first, 1.0, -1.0)) @ turned[split] @ self._reached
        below = _ones(row, leaf, (len(keys), len(self._leaves))).sign() @ self._ends_in
        one_each = _ones(tree, np.arange(len(tree)), (reachable.n_trees, len(tree))) @ self._ends_in
        return [(below + beyond, -np.inf, 1.0 * is_first), (one_each, 1, 1)]

    def _ruling_out(self, actions: Floats) -> list[Any]:
        """The models give the same wherever the leaves and the linear terms are the same."""
        subproblem, bins, rows = self._subproblem, self._subproblem.bins, []
        bin_table, points = subproblem.bin_table, subproblem.locate(actions)
        linear = np.intersect1d(bin_table.owner[bin_table.parsed.ensemble.is_linear], bins.feature)
        for row, point, leaves in zip(actions, points, subproblem.leaves(points), strict=True):
            is_alone = (bins.ends[point[linear]] == row[linear, None]).all()
            if is_alone and NONE not in leaves:
                ends_in = self._ends_in[np.searchsorted(self._leaves, leaves)]
                terms = sparse.vstack([self._taken[point[linear]], ends_in])
                rows.append((np.asarray(terms.sum(axis=0)), -np.inf, terms.shape[0] - 1))
        return rows

    def _demanding(
        self, inequalities: Sequence[ScoreInequality], error: int, n_all: int
    ) -> list[Any]:
        """Each line has a variable that switches it on, and one of a demand's must be."""
        subproblem, bins, rows = self._subproblem, self._subproblem.bins, []
        switch = len(self._cost)
        for demand in inequalities:
            lines = np.zeros((len(demand.floors) + 1, n_all))
            lows = np.ones(len(lines))
            for i, (weights, floor) in enumerate(zip(demand.weights, demand.floors, strict=True)):
                gains = bins.gains @ weights + error * (bins.error @ abs(weights))[:, None]
                values = subproblem.values[self._leaves] @ weights
                line = self._along(gains[:, :, None])[:, 0] + self._ends_in.T @ values
                need = floor - subproblem.offset @ weights
                least = np.minimum.reduceat(gains.min(axis=1), subproblem.starts[:-1]).sum()
                least -= subproblem.bin_table.parsed.ensemble.magnitude @ abs(weights)
                scale = 1 / (max(abs(gains).max(), abs(values).max(initial=0)) or 1)
                relief = max(need - least, 0) if len(demand.floors) > 1 else 0
                lines[i, : len(line)], lines[i, switch] = scale * line, -scale * relief
                lows[i], lines[-1, switch] = scale * (need - relief), 1
                switch += 1
            rows.append((lines, lows, np.inf))
        return rows


def _ones(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Any:
    return sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape)


def _widened(matrix: Any, n_columns: int) -> Any:
    matrix = sparse.csr_matrix(matrix, dtype=float, copy=True)
    matrix.resize(matrix.shape[0], n_columns)
    return matrix
