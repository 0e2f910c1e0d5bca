"""Find a chain of short steps through the data, after Poyiadzi et al.'s FACE.

Rows of the data are the nodes of a graph, short steps are its edges, and Dijkstra's algorithm finds
the path.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from moc.common.arrays import MISSING, Floats, Ints
from moc.common.checks import non_negative
from moc.common.jit import jit
from moc.data.consequences import Consequences
from moc.data.gower import Neighbors, differences
from moc.problem.space import Space

MOST_ROWS = 40_000  # Building the graph takes time in the square of its nodes.
_FIRST_TRY = 4000  # Most paths lie among this many rows nearest the straight line.
# Where the data is dense, a scattered choice of this many edges per node is enough.
_MOST_EDGES = 48
# A short step should reach this many rows, but not more than this share of the data.
_NEIGHBOURHOOD, _MOST_OF_THE_DATA = 20, 0.2
# The default radius is a multiple of a high quantile of the spacing of some sampled rows.
_SAMPLE, _QUANTILE, _SLACK = 300, 0.95, 1.5
_COST_OF_A_STEP = 0.25  # Each step costs this many radii more, which avoids needless steps.
_COARSE_LIMIT, _COARSE_ERROR = 1e6, 1e-5  # the cap on a float32 copy of the data, and its error
_PRIME = 1_000_003  # Stepping by a prime visits every position once, in a scattered order.


class PathFinder:
    """Finds paths from one original row, in steps that are no longer than ``radius``.

    By default, a step's length is counted without one feature's smallest possible move. This
    allowance lets a step change one category, however dense the data is. A radius that the user
    sets bounds the plain Gower distance.
    """

    def __init__(self, space: Space, data: Floats, max_step: float | None) -> None:
        if max_step is not None and not non_negative(max_step, "max_step"):
            raise ValueError("max_step must be above 0.")
        self.space = space
        self.scale = scale = space.original.scale
        rng = np.random.default_rng(0)
        self.data = data[rng.permutation(len(data))[:MOST_ROWS]]
        if max_step is None:
            features = space.original.schema.features
            self._allowance = np.minimum([f.precision for f in features] * scale, 1)
            self._allowance[space.x == MISSING] = 1
            self.radius = self._typical_spacing()
        else:
            self._allowance, self.radius = np.zeros(len(scale)), max_step

    def _breaks_constraints(self, goal: Floats) -> bool:
        x = self.space.x
        low, high = self._bounds_on_the_way(goal)
        outside = (goal != x) & ((goal < low) | (goal > high))
        return bool(outside.any() or not self.space.admits(goal[None])[0])

    def find(self, goal: Floats) -> tuple[Floats, str]:
        """The encoded rows between the original and the goal, and the reason if none lead there."""
        if self._breaks_constraints(goal):
            return self.data[:0], "the counterfactual itself breaks the constraints"
        x, waypoints = self.space.x, self._waypoints(goal)
        detour = differences(waypoints, x, self.scale) + differences(waypoints, goal, self.scale)
        waypoints = waypoints[np.argsort(detour.sum(axis=1), kind="stable")]
        for size in sorted({min(_FIRST_TRY, len(waypoints)), len(waypoints)}):
            if (chain := self._shortest(np.vstack([x, goal, waypoints[:size]]))) is not None:
                return chain, ""
        return self.data[:0], (
            f"no chain of steps within {self.radius:.3g} leads through the data to the "
            "counterfactual. A larger max_step may find one"
        )

    def _typical_spacing(self) -> float:
        """A radius with which nineteen rows in twenty reach their neighbourhood."""
        k = min(_NEIGHBOURHOOD, 1 + int(_MOST_OF_THE_DATA * len(self.data)))
        neighbors, sample = Neighbors(self.data, self.space.original, k), self.data[:_SAMPLE]
        spacing = neighbors.distance(sample, neighbors.nearest(sample))
        return max(_SLACK * float(np.quantile(spacing, _QUANTILE)), _COARSE_ERROR**2)

    def _bounds_on_the_way(self, goal: Floats) -> tuple[Floats, Floats]:
        """Per feature, the least and greatest value that a row on the way can have."""
        bounds, x = self.space.bounds, self.space.x
        is_constant = bounds.is_fixed | (~bounds.is_actionable & ~self.space.mechanism.is_child)
        up, down = (bounds.direction > 0) & (x != MISSING), (bounds.direction < 0) & (x != MISSING)
        low = np.select([is_constant | up, down], [x, goal], -np.inf)
        return low, np.select([is_constant | down, up], [x, goal], np.inf)

    def _waypoints(self, goal: Floats) -> Floats:
        """The rows of the data that a path may pass through.

        Few rows share a fixed number or a sum exactly, so those that are near it are set to it.
        """
        x, data = self.space.x, self.data
        low, high = self._bounds_on_the_way(goal)
        waypoints = np.where(self.space.original.schema.is_number, np.clip(data, low, high), data)
        # The widest number makes up for a sum, since that moves a row the least.
        priority = np.where(low == high, 1, self.scale / self.scale.max() / 2)
        waypoints = self.space.repair_sums(waypoints, np.broadcast_to(priority, data.shape))
        usable = ((waypoints >= low) & (waypoints <= high)).all(axis=1)
        usable &= differences(waypoints, data, self.scale).mean(axis=1) <= self.radius / 2
        usable &= (waypoints != x).any(axis=1) & (waypoints != goal).any(axis=1)
        waypoints = self._with_derived_columns(np.unique(waypoints[usable], axis=0))
        return waypoints[self.space.admits(waypoints)]

    def _with_derived_columns(self, waypoints: Floats) -> Floats:
        """Recompute the derived columns, which must still hold where numbers were moved."""
        mechanism = self.space.mechanism
        formulas = replace(mechanism, links=tuple(k for k in mechanism.links if not k.noisy))
        actions = np.where(mechanism.is_derived, self.space.x, waypoints)
        return Consequences(formulas, self.space.original).apply(actions)[1]

    def _shortest(self, nodes: Floats) -> Floats | None:
        """The nodes on the cheapest path from node 0 to node 1, without those two; or None."""
        one_way, p = self.space.bounds.direction, nodes.shape[1]
        starts, ends, lengths = _short_steps(
            np.ascontiguousarray(nodes.T), self.scale, self._allowance, one_way, self.radius * p
        )
        # Squaring favours short steps, and so regions where the data is dense.
        size = lengths / (self.radius * p)
        graph = csr_array(
            (size + size**2 + _COST_OF_A_STEP, ends, starts), shape=(len(nodes), len(nodes))
        )
        costs, previous = dijkstra(graph, indices=0, return_predecessors=True)
        if np.isinf(costs[1]):
            return None
        chain, node = [], previous[1]
        while node != 0:
            chain.append(node)
            node = previous[node]
        return nodes[chain[::-1]]


@jit
def _short_steps(
    columns: Floats, scale: Floats, allowance: Floats, one_way: Floats, reach: float
) -> tuple[Ints, Ints, Floats]:
    """The graph of short steps in CSR form.

    To bound the memory, only one node's distances exist at a time, and few edges are kept.
    """
    p, n = columns.shape
    starts = np.zeros(n + 1, dtype=np.int32)
    ends = np.empty(n * (_MOST_EDGES + 2), dtype=np.int32)
    lengths = np.empty(len(ends))
    total, allowed = np.empty(n, dtype=np.float32), np.empty(n, dtype=np.float32)
    found = np.empty(n, dtype=np.int32)
    # A coarse copy, which the processor scans eight at a time, picks the pairs worth checking.
    coarse = np.empty((p, n), dtype=np.float32)
    for j in range(p):
        origin = columns[j].min()
        for t in range(n):
            coarse[j, t] = min((columns[j, t] - origin) * scale[j], _COARSE_LIMIT)
    for i in range(n):
        total[:], allowed[:] = 0, 0
        for j in range(p):
            column, own, most = coarse[j], coarse[j, i], np.float32(allowance[j])
            for t in range(n):
                apart = min(abs(column[t] - own), np.float32(1))
                total[t] += apart
                allowed[t] = max(allowed[t], min(apart, most))
        count = 0
        for t in range(1, n):
            if total[t] - allowed[t] <= reach + _COARSE_ERROR and t != i:
                found[count] = t
                count += 1
        # The edge to the goal is tried first.
        kept = starts[i]
        for turn in range(count):
            t = found[turn * _PRIME % count]
            length = _step_length(columns[:, i], columns[:, t], scale, allowance, one_way, reach)
            if length >= 0:
                ends[kept], lengths[kept] = t, length
                kept += 1
                if i > 0 and kept - starts[i] == _MOST_EDGES:
                    break
        starts[i + 1] = kept
    return starts, ends[: starts[n]], lengths[: starts[n]]


@jit
def _step_length(
    a: Floats, b: Floats, scale: Floats, allowance: Floats, one_way: Floats, reach: float
) -> float:
    """The step's length, or -1 if it is too long, goes the wrong way, or blanks a value."""
    total = allowed = 0.0
    for j in range(len(a)):
        if a[j] != MISSING and (b[j] == MISSING or (b[j] - a[j]) * one_way[j] < 0):
            return -1.0
        apart = min(abs(a[j] - b[j]) * scale[j], 1.0)
        total += apart
        allowed = max(allowed, min(apart, allowance[j]))
    return total if total - allowed <= reach else -1.0
