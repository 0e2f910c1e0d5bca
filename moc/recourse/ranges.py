"""Check with the model how far past its new value each number of a plan may go.

Say that a plan raises income from 20 to 30, and that the data goes up to 50. The *line* of income
is then its round values from 30 to 50. Those up to 36, which is 60% further, are *near*: if one of
them fails, the plan does not survive an overshoot.

A *box* holds all values from the plan up to a *corner*, which is a place on each of its lines. The
range is the largest box that is known to pass. For compiled models that is decided exactly. Any
other model has to score a dense grid, so its box stays small.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, Mask, evenly_spread
from moc.common.rounding import inner_bounds, stored, to_step
from moc.exact.boxes import Box
from moc.models.predictor import Steps
from moc.models.scores import Scores
from moc.problem.objectives import RequiredMargin, gap_to_margins, subtract_required_margins
from moc.problem.problem import Problem
from moc.recourse.perturbation import OVERSHOOT
from moc.recourse.round_moves import RoundMoves

# The corners lie this far along all lines, where 1 is the overshoot and 2 the end.
_REACHES = np.union1d(np.linspace(0, 2, 33), np.geomspace(0.005, 0.5, 12))
_SPACING = 1e-3  # of the usual spread; a dense grid has no wider gaps
_MOST_DENSE = 400  # points for one plan
_NEAR_POINTS, _SHARE_FOR_NEAR = 40, 0.4  # per number, and at most this share of a plan's rows
_GIVEN_UP = 0.1  # A range gives up this share of its length at most, to end on two digits.


class CheckedRange(NamedTuple):
    """The outcome for one plan."""

    up_to: Floats  # per feature, the end that may be quoted; NaN where the plan moves no number
    is_open: Mask  # per feature, whether the box reaches the end of the data: "at least"
    survives_overshoot: bool  # whether no near value failed


@dataclass
class _Line:
    """The values of one feature, from the plan's own outwards. Checks cut it short."""

    feature: int
    values: Floats  # round ones, and then the last that is allowed
    n_near: int  # the first values, which cover the overshoot

    def cut(self, n: int) -> None:
        self.values = self.values[: max(n, 1)]

    def at(self, reaches: Floats) -> Ints:
        marks = [0, min(self.n_near, len(self.values)) - 1, len(self.values) - 1]
        return np.ceil(np.interp(reaches, [0, 1, 2], marks)).astype(np.intp)


class _Trial(NamedTuple):
    """Rows to score for one plan: first the dense grid, and then some near points."""

    rows: Floats  # those that the constraints allow
    is_allowed: Mask
    first_box: Ints  # for each point of the grid, the first box that holds it
    n_boxes: int  # the boxes that the grid covers
    has_gaps: bool  # whether the grid leaves out allowed values


class RangeCheck:
    """Finds the ranges of plans. A grid with gaps passes only if its points have ``margins``."""

    def __init__(self, problem: Problem, margins: Sequence[RequiredMargin], seed: int) -> None:
        self._problem, self._space, self._moves = problem, problem.space, RoundMoves(problem.space)
        self._margins, self._seed, self.spent = margins, seed, 0

    def steps(self, plans: Floats, budget: int) -> Steps[list[CheckedRange]]:
        original = self._space.original
        moved = (plans != original.x) & original.schema.is_number & original.has_direction
        lines = [
            [self._line(plan, j) for j in np.flatnonzero(own).tolist()]
            for plan, own in zip(plans, moved, strict=True)
        ]
        survives = [
            not own or self._check_exactly(plan, own)
            for plan, own in zip(plans, lines, strict=True)
        ]
        if waiting := [i for i, verdict in enumerate(survives) if verdict is None]:
            trials = [self._trial(plans[i], lines[i], budget // len(waiting)) for i in waiting]
            rows = np.vstack([trial.rows for trial in trials])
            scores = (yield rows) if len(rows) else Scores.blank(0)
            self.spent, start = self.spent + len(rows), 0
            for i, trial in zip(waiting, trials, strict=True):
                own, start = scores[start : start + len(trial.rows)], start + len(trial.rows)
                survives[i] = self._judge(plans[i], lines[i], trial, own)
        return [
            self._range(own, bool(verdict)) for own, verdict in zip(lines, survives, strict=True)
        ]

    def _line(self, plan: Floats, j: int) -> _Line:
        """It ends before the first value that is a sentinel, or that the constraints rule out."""
        space, own, new = self._space, self._space.x[j], plan[j]
        feature, limits = space.original.schema.features[j], space.grid.limits[j]
        # The reader knows of no step, so a range has all the values that the data could have.
        low, high = inner_bounds(limits.low, limits.high, feature.precision, feature.storage)
        way, last = (1, high) if new > own else (-1, low)
        values = way * np.unique(way * np.append(self._moves.values(j), [new, last]))
        values = values[way * values >= way * new]
        n_near = np.count_nonzero(abs(values - new) < OVERSHOOT * abs(new - own)) + 1
        line = _Line(j, values, int(n_near))
        for code in feature.sentinels:
            if way * code > way * new:
                line.cut(int((way * values < way * code).sum()))
        line.cut(self._n_allowed(plan, [line], line.values[:, None]))
        return line

    def _check_exactly(self, plan: Floats, lines: list[_Line]) -> bool | None:
        """Cut the lines to a box that passes, and say if the plan survives; None if it cannot."""
        features, far = (
            np.array([line.feature for line in lines]),
            [line.values[-1] for line in lines],
        )
        row = self._space.consequences.apply(plan[None])[1][0]
        if (box := Box.of(self._problem, row, features, np.array(far))) is None:
            return None
        survives = True
        for axis, line in enumerate(lines):
            corners = np.tile(plan[features], (len(line.values), 1))
            corners[:, axis] = line.values
            alone = box.check(corners)
            survives &= alone.n_unrefuted >= min(line.n_near, len(line.values))
            line.cut(alone.n_passing)
        if lines[1:]:
            together = box.check(_corners(lines))
            survives &= together.n_unrefuted >= int((_REACHES <= 1).sum())
            self._cut_to_box(plan, lines, together.n_passing)
        return survives

    def _trial(self, plan: Floats, lines: list[_Line], n_rows: int) -> _Trial:
        near = self._near_points(lines, int(_SHARE_FOR_NEAR * n_rows))
        most, corners = min(n_rows - len(near), _MOST_DENSE), _corners(lines)
        axes, has_gaps = zip(*(self._dense(line, most) for line in lines), strict=True)
        first_boxes = [
            np.searchsorted(abs(column - column[0]), abs(axis - column[0]))
            for axis, column in zip(axes, corners.T, strict=True)
        ]
        boxes = np.arange(len(corners))
        sizes = np.prod(
            [np.searchsorted(each, boxes, "right") for each in first_boxes], axis=0, dtype=float
        )
        is_covered = np.all(
            [abs(c - c[0]) <= abs(a[-1] - c[0]) for a, c in zip(axes, corners.T, strict=True)],
            axis=0,
        )
        n_boxes = max(int((is_covered & (sizes <= most + 1)).sum()), 1)
        # The first point is the plan itself, which needs no second look.
        places = np.array(list(product(*(np.flatnonzero(each < n_boxes) for each in first_boxes))))[
            1:
        ]
        grid = np.column_stack([axis[at] for axis, at in zip(axes, places.T, strict=True)])
        first_box = np.max(
            [each[at] for each, at in zip(first_boxes, places.T, strict=True)], axis=0
        )
        _, rows, is_allowed = self._space.apply(_actions(plan, lines, np.vstack([grid, near])))
        return _Trial(rows[is_allowed], is_allowed, first_box, n_boxes, any(has_gaps))

    def _dense(self, line: _Line, most: int) -> tuple[Floats, bool]:
        """The first values of a dense grid along the line, and whether it has gaps.

        With compiled models a range is exact, so their grid has none.
        """
        j, (new, last) = line.feature, line.values[[0, -1]]
        feature, way = self._space.original.schema.features[j], np.sign(last - new)
        spacing = feature.precision
        if self._problem.compiled is None:
            spacing = max(spacing, _SPACING * self._space.dataset.percentiles.spread[j])
        if j in self._space.grid.choices or not (spacing and way):
            return line.values[:1], False
        offsets = (spacing * np.arange(most + 1)).clip(max=abs(last - new))
        values = (
            to_step(new + way * offsets, feature.precision)
            if feature.precision
            else new + way * offsets
        )
        values = stored(values, feature.storage).clip(*sorted([new, last]))
        values = np.append(values, line.values[abs(line.values - new) <= offsets[-1]])
        return way * np.unique(way * values), bool(spacing > feature.precision)

    def _near_points(self, lines: list[_Line], most: int) -> Floats:
        """Each number alone at its near values, and all of them together at random ones."""
        n = min(_NEAR_POINTS, most // (len(lines) + bool(lines[1:])))
        near, parts = [line.values[: line.n_near] for line in lines], []
        for axis, values in enumerate(near):
            chosen = evenly_spread(values[:0:-1], n)
            parts.append(np.tile([each[0] for each in near], (len(chosen), 1)))
            parts[-1][:, axis] = chosen
        if lines[1:] and n:
            rng = np.random.default_rng(self._seed)
            parts.append(np.column_stack([[each[-1], *rng.choice(each, n - 1)] for each in near]))
        return np.vstack(parts)

    def _judge(self, plan: Floats, lines: list[_Line], trial: _Trial, scores: Scores) -> bool:
        """Cut the lines to a box that passes, and say if the plan survives an overshoot."""
        holds, misses, n = trial.is_allowed.copy(), trial.is_allowed.copy(), len(trial.first_box)
        misses[trial.is_allowed] = scores.gap > 0
        margins = self._margins if trial.has_gaps else ()
        with_margins = subtract_required_margins(margins, trial.rows, scores)
        holds[trial.is_allowed] = gap_to_margins(margins, with_margins) == 0
        self._cut_to_box(plan, lines, int(trial.first_box[~holds[:n]].min(initial=trial.n_boxes)))
        return not misses[n:].any()

    def _cut_to_box(self, plan: Floats, lines: list[_Line], n_passing: int) -> None:
        corners = _corners(lines)[: max(n_passing, 1)]
        corner = corners[max(self._n_allowed(plan, lines, corners), 1) - 1]
        for line, end in zip(lines, corner, strict=True):
            line.cut(int(np.flatnonzero(line.values == end)[0]) + 1)

    def _n_allowed(self, plan: Floats, lines: list[_Line], points: Floats) -> int:
        """How many of the points keep the constraints, before the first that does not."""
        if not self._space.n_row_checks:
            return len(points)
        return int(np.append(self._space.apply(_actions(plan, lines, points))[2], False).argmin())

    def _range(self, lines: list[_Line], survives: bool) -> CheckedRange:
        up_to, is_open = np.full(len(self._space.x), np.nan), np.zeros(len(self._space.x), bool)
        for line in lines:
            j, (new, last) = line.feature, line.values[[0, -1]]
            feature = self._space.original.schema.features[j]
            up_to[j] = self._end_to_quote(line)
            is_open[j] = last != new and (
                last >= feature.high if last > new else last <= feature.low
            )
        return CheckedRange(up_to, is_open, survives)

    def _end_to_quote(self, line: _Line) -> float:
        """The last value that is round and gives no record away, or else the plan's own."""
        j, new, values = line.feature, line.values[0], line.values[1:]
        low, high = self._space.dataset.reach(j)
        is_reached = np.where(values > new, values <= high, values >= low)
        values = np.append(new, values[is_reached & np.isin(values, self._moves.values(j))])
        near_the_end = values[abs(values - values[-1]) <= _GIVEN_UP * abs(values[-1] - new)]
        two_digits = (
            value
            for value in near_the_end[::-1]
            if np.isclose(float(f"{value:.2g}"), value, 1e-7, 0)
        )
        return float(next(two_digits, values[-1]))


def _corners(lines: list[_Line]) -> Floats:
    """The far corners of ever larger boxes. A single line has one at each of its values."""
    if not lines[1:]:
        return lines[0].values[:, None]
    return np.column_stack([line.values[line.at(_REACHES)] for line in lines])


def _actions(plan: Floats, lines: list[_Line], points: Floats) -> Floats:
    actions = np.tile(plan, (len(points), 1))
    actions[:, [line.feature for line in lines]] = points
    return actions
