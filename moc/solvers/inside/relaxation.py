"""The question as a solver gets it: it admits every valid row, and learns from the others."""

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints
from moc.data.gower import scale_of
from moc.models.replica.links import Demand
from moc.problem.task import Task
from moc.solvers.inside.atlas import demands_of
from moc.solvers.inside.chart import Chart
from moc.solvers.inside.pieces import Pieces, curve_of, pieces_of
from moc.solvers.inside.terrain import Terrain
from moc.solvers.inside.trust import checked_noise

_PARTS, _SAMPLES_PER_PART = 16, 8  # of a piece that is not straight
_LAST_BITS = 8  # by which a step that computes in a column's own dtype strays from straight
_TIE = 1e-12
# The model's last bits may break a tie the right way, so some are put to it. Each takes a solve.
_MOST_TIES, _TIES_TIMES_TREES = 50, 100


class Relaxation:
    def __init__(self, chart: Chart, task: Task) -> None:
        self._chart, self._task = chart, task
        self._breaks = self._where_costs_level_off()
        self._pieces = pieces_of(chart, task, self._breaks)
        self._noise = checked_noise(self.terrain(np.inf, len(task.space.x)))
        self.demands = demands_of(chart.replica, task.scorer.target)
        self.ruled_out = task.space.x[None][:0]
        ensemble = chart.replica.ensemble
        n_ties = np.clip(_TIES_TIMES_TREES // max(len(ensemble.roots), 1), 1, _MOST_TIES)
        self._ties_to_try = 0 if ensemble.counts_votes else int(n_ties)

    def terrain(self, radius: float, cap: int) -> Terrain:
        return Terrain(self._chart, self._pieces, radius, cap)

    def lenient(self, least_lead: float) -> list[Demand]:
        """The demands, with all rounding in the row's favour."""
        demands = []
        for each in self.demands:
            ties_miss = each.is_strict & (self._ties_to_try <= 0)
            shift = np.where(ties_miss, least_lead, -abs(each.weights) @ self._noise)
            demands.append(each._replace(floors=each.floors + shift))
        return demands

    def harsh(self, margin: float) -> list[Demand]:
        shifts = (margin + abs(each.weights) @ self._noise for each in self.demands)
        return [d._replace(floors=d.floors + s) for d, s in zip(self.demands, shifts, strict=True)]

    def learn(
        self, terrain: Terrain, point: Ints, actions: Floats, is_valid: bool
    ) -> tuple[bool, float]:
        """From its optimum. Returns whether it got stricter, and how far new demands are missed."""
        chart, pieces, space = self._chart, terrain.pieces, self._task.space
        has_learnt = self._sharpen(pieces[point], actions)
        if is_valid:
            return has_learnt, 0
        raw = terrain.of_trees(point[None])[0]
        for j in np.flatnonzero(actions != space.x).tolist():
            raw += curve_of(chart, j)[np.searchsorted(chart.values[j], actions[j])]
        cuts = demands_of(chart.replica, self._task.scorer.target, raw)
        cuts = [cut for cut in cuts if _shortfall(cut, raw) > _TIE + 4 * self._noise.max()]
        self.demands += cuts
        is_continuous = pieces.slides & (space.grid.step[pieces.feature] == 0)
        if not is_continuous[point].any():
            has_learnt |= not (self.ruled_out == actions).all(axis=1).any()
            self.ruled_out = np.vstack([self.ruled_out, actions])
        if not is_continuous.any():
            ties = (abs(d.weights @ raw - d.floors)[d.is_strict] <= _TIE for d in self.demands)
            self._ties_to_try -= any(tie.any() for tie in ties)
        return has_learnt or bool(cuts), max((_shortfall(cut, raw) for cut in cuts), default=0)

    def _where_costs_level_off(self) -> dict[int, Floats]:
        """A whole range away, so that the cost is straight along every piece."""
        space, breaks = self._task.space, {}
        spans = np.outer(1 / scale_of(space.original), [-1, 1]) + space.x[:, None]
        is_wide = (space.grid.low < spans[:, 0]) | (spans[:, 1] < space.grid.high)
        for j in np.flatnonzero(is_wide & space.grid.movable & (space.x != MISSING)).tolist():
            breaks[j] = spans[j]
        if breaks:
            self._chart.add({j: self._chart.around(j, ends) for j, ends in breaks.items()})
        return breaks

    def _sharpen(self, taken: Pieces, actions: Floats) -> bool:
        """Divide the pieces along which a row slid. Returns whether there are more."""
        chart, samples = self._chart, {}
        for j in np.flatnonzero(taken.slides).tolist():
            breaks = []
            if self._task.space.grid.step[j]:  # a piece of its own, by which it can be ruled out
                breaks = [actions[j], np.nextafter(actions[j], np.inf)]
            near, far = taken.ends[j]
            even = chart.allowed(j, np.linspace(near, far, _PARTS * _SAMPLES_PER_PART + 1))
            even = even if self._is_bent(taken, j) else even[:0]
            breaks += even[::_SAMPLES_PER_PART].tolist()
            samples[j] = np.append(even, chart.around(j, [actions[j], *breaks]))
            self._breaks[j] = np.union1d(self._breaks.get(j, []), breaks)
        if not samples:
            return False
        chart.add(samples)
        before, self._pieces = len(self._pieces), pieces_of(chart, self._task, self._breaks)
        return len(self._pieces) > before

    def _is_bent(self, taken: Pieces, j: int) -> bool:
        storage, ends = self._task.space.original.schema.features[j].storage, taken.ends[j]
        slope = abs(np.diff(taken.gains[j], axis=0)[0] / np.diff(ends))
        last_bit = np.finfo(storage).eps * abs(ends).max() if "float" in storage else 0
        return bool((taken.error[j] > self._noise + _LAST_BITS * last_bit * slope).any())


def _shortfall(demand: Demand, raw: Floats) -> float:
    return float((demand.floors - demand.weights @ raw).min())
