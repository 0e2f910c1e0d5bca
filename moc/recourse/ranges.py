"""Check with the model how far past its new value each number of a plan may go.

The range is the largest box (``lines.py``) that is known to pass. For compiled models that is
decided exactly. Any other model has to score a dense grid, so its box stays small.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Mask
from moc.common.rounding import inner_bounds
from moc.exact.boxes import Box
from moc.models.predictor import Steps
from moc.models.scores import Scores
from moc.problem.objectives import RequiredMargin
from moc.problem.problem import Problem
from moc.recourse.dense_grid import DenseGrid
from moc.recourse.lines import REACHES, Cause, Line, actions_at, corners_of
from moc.recourse.open_ends import ends_at_a_range, has_two_edges, moved_numbers, open_numbers
from moc.recourse.probes import OVERSHOOT
from moc.recourse.round_moves import RoundMoves

_GIVEN_UP = 0.1  # A range gives up this share of its length at most, to end on two digits.


class CheckedRange(NamedTuple):
    """The outcome for one plan."""

    up_to: Floats  # per feature, the end that may be quoted; NaN where the plan moves no number
    is_open: Mask  # per feature, whether all passes up to the end of the data: "at least"
    fails_beyond: Mask  # per feature, whether going further can miss the target or break a rule
    survives_overshoot: bool  # whether no near value failed


class RangeCheck:
    """Finds the ranges of plans. The ``margins`` are for a dense grid that has gaps."""

    def __init__(self, problem: Problem, margins: Sequence[RequiredMargin], seed: int) -> None:
        self._problem, self._space, self._moves = problem, problem.space, RoundMoves(problem.space)
        self._margins, self._seed, self.spent = margins, seed, 0
        self._is_interval = has_two_edges(problem)

    def steps(self, plans: Floats, budget: int) -> Steps[list[CheckedRange]]:
        lines = [
            [self._line(plan, j) for j in np.flatnonzero(own).tolist()]
            for plan, own in zip(plans, moved_numbers(self._space.original, plans), strict=True)
        ]
        survives = [
            not own or self._check_exactly(plan, own)
            for plan, own in zip(plans, lines, strict=True)
        ]
        waiting = [i for i, verdict in enumerate(survives) if verdict is None]
        n_rows = budget // max(len(waiting), 1)
        grids = [DenseGrid(self._problem, plans[i], lines[i], n_rows, self._seed) for i in waiting]
        rows = np.vstack([plans[:0], *(grid.rows for grid in grids)])
        scores = (yield rows) if len(rows) else Scores.blank(0)
        self.spent += len(rows)
        for i, grid in zip(waiting, grids, strict=True):
            own, scores = scores[: len(grid.rows)], scores[len(grid.rows) :]
            n_passing, survives[i] = grid.judge(own, self._margins)
            self._cut_to_box(
                plans[i], lines[i], n_passing, "miss" if own.gap.any() else "unchecked"
            )
        return list(map(self._range, plans, lines, map(bool, survives)))

    def _line(self, plan: Floats, j: int) -> Line:
        """It ends before the first value that is a sentinel, or that the constraints rule out."""
        space, own, new = self._space, self._space.x[j], plan[j]
        feature, limits = space.original.schema.features[j], space.grid.limits[j]
        # The reader knows of no step, so a range has all the values that the data could have.
        low, high = inner_bounds(limits.low, limits.high, feature.precision, feature.storage)
        way, last = (1, high) if new > own else (-1, low)
        values = way * np.unique(way * np.append(self._moves.values(j), [new, last]))
        values = values[way * values >= way * new]
        n_near = np.count_nonzero(abs(values - new) < OVERSHOOT * abs(new - own)) + 1
        line = Line(
            j, values, int(n_near), "rule" if ends_at_a_range(space, j, way > 0) else "none"
        )
        for code in feature.sentinels:
            if way * code > way * new:
                line.cut(int((way * values < way * code).sum()), "rule")
        line.cut(self._n_allowed(plan, [line], line.values[:, None]), "rule")
        return line

    def _check_exactly(self, plan: Floats, lines: list[Line]) -> bool | None:
        """Cut the lines to a box that passes, and say if the plan survives; None if it cannot."""
        features = np.array([line.feature for line in lines])
        far = np.array([line.values[-1] for line in lines])
        row = self._space.consequences.apply(plan[None])[1][0]
        if (box := Box.of(self._problem, row, features, far)) is None:
            return None
        survives = True
        for axis, line in enumerate(lines):
            corners = np.tile(plan[features], (len(line.values), 1))
            corners[:, axis] = line.values
            alone = box.check(corners)
            survives &= alone.n_unrefuted >= min(line.n_near, len(line.values))
            line.cut(alone.n_passing, "miss" if alone.n_unrefuted < len(corners) else "unchecked")
        if lines[1:]:
            together = box.check(corners_of(lines))
            cause: Cause = "miss" if together.n_unrefuted < len(REACHES) else "unchecked"
            survives &= together.n_unrefuted >= int((REACHES <= 1).sum())
            self._cut_to_box(plan, lines, together.n_passing, cause)
        return survives

    def _cut_to_box(self, plan: Floats, lines: list[Line], n_passing: int, cause: Cause) -> None:
        corners = corners_of(lines)[: max(n_passing, 1)]
        n_allowed = self._n_allowed(plan, lines, corners)
        near, far = self._space.consequences.apply(plan[None])[1], actions_at(plan, lines, corners)
        for sums in self._space.sums:
            holds = sums.hold_between(near, self._space.consequences.apply(far)[1])
            n_allowed = min(n_allowed, int(np.append(holds, False).argmin()))
        corner = corners[max(n_allowed, 1) - 1]
        cause = "rule" if n_allowed < len(corners) else cause
        for line, end in zip(lines, corner, strict=True):
            line.cut(int(np.flatnonzero(line.values == end)[0]) + 1, cause)

    def _n_allowed(self, plan: Floats, lines: list[Line], points: Floats) -> int:
        """How many of the points keep the constraints, before the first that does not."""
        if not self._space.n_row_checks:
            return len(points)
        return int(np.append(self._space.apply(actions_at(plan, lines, points))[2], False).argmin())

    def _range(self, plan: Floats, lines: list[Line], survives: bool) -> CheckedRange:
        up_to, (is_open, fails) = np.full(len(plan), np.nan), np.zeros((2, len(plan)), bool)
        for line in lines:
            j, (new, last) = line.feature, line.values[[0, -1]]
            feature = self._space.original.schema.features[j]
            up_to[j] = self._end_to_quote(line)
            reaches_the_end = new < last >= feature.high or new > last <= feature.low
            is_open[j] = reaches_the_end and not self._is_interval
            fails[j] = line.cause == "miss" or (line.cause == "rule" and up_to[j] != new)
        # A line ends at max_shift, which says what the person can do and not what would fail.
        is_shortened = any(line.feature in self._space.bounds.action_ranges for line in lines)
        is_exact = self._problem.compiled and not (self._space.mechanism.links or self._is_interval)
        if is_shortened and is_exact and all(line.cause == "none" for line in lines):
            is_open |= open_numbers(self._problem, plan[None])[0]
            fails = ~is_open & (abs(up_to - plan) > 0)
        return CheckedRange(up_to, is_open, fails & ~is_open, survives)

    def _end_to_quote(self, line: Line) -> float:
        """The last value that is round and gives no record away, or else the plan's own."""
        j, new, values = line.feature, line.values[0], line.values[1:]
        low, high = self._space.dataset.reach(j)
        is_reached = np.where(values > new, values <= high, values >= low)
        values = np.append(new, values[is_reached & np.isin(values, self._moves.values(j))])
        near_the_end = values[abs(values - values[-1]) <= _GIVEN_UP * abs(values[-1] - new)]
        is_short = np.isclose([float(f"{v:.2g}") for v in near_the_end], near_the_end, 1e-7, 0)
        return float(near_the_end[is_short][-1] if is_short.any() else values[-1])
