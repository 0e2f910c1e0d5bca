"""Check with the model how far past its new value each number of a plan may go.

Say that a plan raises income from 20 to 30, and that the data goes up to 50. The *line* of income
is then its round values from 30 to 50. Those up to 36, which is 60% further, are *near*: if one of
them fails, the plan does not survive an overshoot. The others are *far*. The checks cut the line
before its first failure, and its last value is then the end of the range.

If a plan moves several numbers, a *box* takes the first values of each of their lines. Points are
drawn in ever larger boxes, and the lines are cut to the largest box in which none failed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.models.predictor import Steps
from moc.problem.objectives import RequiredMargin, gap_to_margins, subtract_required_margins
from moc.recourse.perturbation import OVERSHOOT
from moc.recourse.round_moves import RoundMoves

_MOST_POINTS = 160  # per number; half of them lie within the overshoot
_BOXES, _POINTS_PER_BOX = 12, 6  # for a plan's numbers together; a box's far corner is one point
_SHARES = np.array([0.0, 1.0, 1.0, np.nan, np.nan])  # how far into a box; NaN is drawn at random


class CheckedRange(NamedTuple):
    """The outcome for one plan."""

    up_to: Floats  # per feature, the furthest value that held; NaN where the plan moves no number
    is_open: Mask  # per feature, whether no failure was seen; a letter then says "at least"
    survives_overshoot: bool  # whether no near value failed


@dataclass
class _Line:
    """The values of one feature, from the plan's own outwards. Checks cut it where it fails."""

    plan: int
    actions: Floats  # of the plan
    feature: int
    values: Floats
    n_near: int  # the first values, which cover the overshoot
    is_open: bool = True
    survives_overshoot: bool = True

    def at(self, reach: Floats) -> Ints:
        """Places in ``values``. A reach of 0 is the plan, 1 the overshoot, and 2 the last value."""
        marks = [0, min(self.n_near, len(self.values)) - 1, len(self.values) - 1]
        return np.interp(reach, [0, 1, 2], marks).astype(np.intp)


_Points: TypeAlias = tuple[list[_Line], Ints]
"""Some lines of one plan, and points to try: a row per point, with its place on each line."""


class RangeCheck:
    """Tries each number of a plan alone, and then all of them together in ever larger boxes.

    Beyond the overshoot the points lie further apart, so there they must also have ``far_margins``.
    """

    def __init__(self, moves: RoundMoves, far_margins: Sequence[RequiredMargin], seed: int) -> None:
        self._moves, self._space = moves, moves.space
        self._far_margins, self._seed, self.spent = far_margins, seed, 0

    def steps(self, plans: Floats, budget: int) -> Steps[list[CheckedRange]]:
        original = self._space.original
        moved = (plans != original.x) & original.schema.is_number & original.has_direction
        several = np.flatnonzero(moved.sum(axis=1) > 1).tolist()
        n_boxes = min(_BOXES, budget // (2 * _POINTS_PER_BOX * max(len(several), 1)))
        budget -= n_boxes * _POINTS_PER_BOX * len(several)
        n_points = min(_MOST_POINTS, budget // max(int(moved.sum()), 1)) if n_boxes > 1 else 0
        lines = [self._line(i, plans[i], j, n_points) for i, j in np.argwhere(moved).tolist()]
        by_plan = [[line for line in lines if line.plan == i] for i in range(len(plans))]
        if lines and n_points:
            yield from self._check_alone(lines)
        if several and n_points:
            yield from self._check_together([by_plan[i] for i in several], n_boxes)

        up_to, is_open = np.full(moved.shape, np.nan), np.zeros_like(moved)
        up_to[moved] = [line.values[-1] for line in lines]
        is_open[moved] = [line.is_open and n_points > 0 for line in lines]
        survives = [all(line.survives_overshoot for line in own) for own in by_plan]
        return list(map(CheckedRange, up_to, is_open, survives))

    def _line(self, plan: int, actions: Floats, j: int, n_points: int) -> _Line:
        own, new, values = self._space.x[j], actions[j], self._moves.values(j)
        beyond = values[values > new] if new > own else values[values < new][::-1]
        n_near = np.count_nonzero(abs(beyond - new) < OVERSHOOT * abs(new - own)) + 1
        near = _thinned(beyond[:n_near], max(n_points - len(beyond[n_near:]), -(-n_points // 2)))
        far = _thinned(beyond[n_near:], n_points - len(near))
        return _Line(plan, actions, j, np.concatenate([[new], near, far]), 1 + len(near))

    def _check_alone(self, lines: list[_Line]) -> Steps[None]:
        points = [([line], np.arange(1, len(line.values))[:, None]) for line in lines]
        for line, (holds, fails) in zip(lines, (yield from self._try(points)), strict=True):
            n_held = int(np.append(holds, False).argmin())
            failed = bool(fails[n_held : n_held + 1].any())
            line.values, line.is_open = line.values[: 1 + n_held], not failed
            line.survives_overshoot = not (failed and 1 + n_held < line.n_near)

    def _check_together(self, by_plan: list[list[_Line]], n_boxes: int) -> Steps[None]:
        rng, sizes = np.random.default_rng(self._seed), np.linspace(0, 2, n_boxes + 1)
        reach, points = np.repeat(sizes[1:], _POINTS_PER_BOX)[:, None], []
        for lines in by_plan:
            shares = rng.choice(_SHARES, (len(reach), len(lines)))
            shares = np.where(np.isnan(shares), rng.random(shares.shape), shares)
            shares[::_POINTS_PER_BOX] = 1
            points.append((lines, _places(lines, reach * shares)))
        verdicts = yield from self._try(points)
        for (lines, places), (holds, fails) in zip(points, verdicts, strict=True):
            corners = _places(lines, np.tile(sizes[:, None], len(lines)))
            # A point that was drawn for a large box may lie in a small one too.
            has_failure = [(places[~holds] <= corner).all(axis=1).any() for corner in corners[1:]]
            for line, end in zip(lines, corners[has_failure.count(False)], strict=True):
                line.values, line.is_open = line.values[: end + 1], line.is_open and not fails.any()
                line.survives_overshoot &= not (fails & ~_is_far(lines, places)).any()

    def _try(self, points: Sequence[_Points]) -> Steps[list[tuple[Mask, Mask]]]:
        """For each set of points: those that hold, and those that are allowed but fail."""
        _, rows, allowed = self._space.apply(np.vstack([_actions(*each) for each in points]))
        holds = allowed.copy()
        if allowed.any():
            scores = yield rows[allowed]
            self.spent += int(allowed.sum())
            far_gap = gap_to_margins(
                self._far_margins,
                subtract_required_margins(self._far_margins, rows[allowed], scores),
            )
            is_far = np.concatenate([_is_far(*each) for each in points])[allowed]
            holds[allowed] = np.where(is_far, far_gap, scores.gap) == 0
        ends: Ints = np.cumsum([len(places) for _, places in points])[:-1]
        return list(zip(np.split(holds, ends), np.split(allowed & ~holds, ends), strict=True))


def _actions(lines: list[_Line], places: Ints) -> Floats:
    actions = np.tile(lines[0].actions, (len(places), 1))
    for line, column in zip(lines, places.T, strict=True):
        actions[:, line.feature] = line.values[column]
    return actions


def _places(lines: list[_Line], reach: Floats) -> Ints:
    return np.column_stack([line.at(column) for line, column in zip(lines, reach.T, strict=True)])


def _is_far(lines: list[_Line], places: Ints) -> Mask:
    """Whether each point lies beyond the overshoot in some feature."""
    return np.asarray((places >= [line.n_near for line in lines]).any(axis=1))


def _thinned(values: Floats, most: int) -> Floats:
    """Up to ``most`` values at even intervals, counted back from the last."""
    places = np.linspace(len(values) - 1, -1, min(most, len(values)), endpoint=False)
    return values[np.rint(places[::-1]).astype(int)]
