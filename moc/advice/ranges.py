"""How far past its new value each number of a plan may go, as checked with the model."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from moc.advice.perturbation import OVERSHOOT
from moc.advice.round_grid import Menus
from moc.common.arrays import Floats, Ints, Mask
from moc.problem.margin import RequiredMargin, held_to
from moc.problem.targets import Scores

_MOST_POINTS = 160  # per number; half of them lie within the overshoot
_BOXES, _POINTS_PER_BOX = 12, 6  # for a plan's numbers together; the first point is the far corner
# How far out each number lies; NaN is anywhere.
_CORNERS = np.array([0.0, 1.0, 1.0, np.nan, np.nan])


class Range(NamedTuple):
    up_to: Floats  # per feature; NaN where the plan moves no number
    is_open: Mask  # nothing that is allowed beyond the plan was seen to fail
    bears_overshoot: bool


@dataclass
class _Line:
    """The values from a plan's own outwards. The first ``n_near`` cover the overshoot."""

    plan: int
    feature: int
    values: Floats
    n_near: int
    is_open: bool = True

    def at(self, reach: Floats) -> Ints:
        """Places in ``values``: 0 is the plan's, 1 the end of the overshoot, and 2 the last."""
        marks = [0, min(self.n_near, len(self.values)) - 1, len(self.values) - 1]
        return np.interp(reach, [0, 1, 2], marks).astype(np.intp)


_Series: TypeAlias = tuple[list[_Line], Ints]  # some lines of one plan, and points on them by place


class RangeCheck:
    """Each number alone, and then all of them together in ever larger boxes.

    Beyond the overshoot the points lie further apart, so there they must also clear ``bars``.
    """

    def __init__(
        self, menus: Menus, bars: tuple[RequiredMargin, ...], plans: Floats, seed: int
    ) -> None:
        self._menus, self._space, self._bars, self._plans = menus, menus.unrounded, bars, plans
        self._rng = np.random.default_rng(seed)
        self._bears = np.ones(len(plans), dtype=bool)
        self.spent = 0

    def run(self, budget: int) -> Generator[Floats, Scores, list[Range]]:
        original = self._space.original
        moved = (self._plans != original.x) & original.schema.is_number & original.has_direction
        several = np.flatnonzero(moved.sum(axis=1) > 1).tolist()
        n_boxes = min(_BOXES, budget // (2 * _POINTS_PER_BOX * max(len(several), 1)))
        budget -= n_boxes * _POINTS_PER_BOX * len(several)
        n_points = min(_MOST_POINTS, budget // max(int(moved.sum()), 1)) * (n_boxes > 1)
        lines = [self._line(i, j, n_points) for i, j in np.argwhere(moved).tolist()]
        if lines and n_points:
            yield from self._check_alone(lines)
        if several and n_points:
            groups = [[line for line in lines if line.plan == plan] for plan in several]
            yield from self._check_together(groups, n_boxes)

        up_to, is_open = np.full(moved.shape, np.nan), np.zeros_like(moved)
        up_to[moved] = [line.values[-1] for line in lines]
        is_open[moved] = [line.is_open and n_points > 0 for line in lines]
        return [Range(*parts) for parts in zip(up_to, is_open, self._bears.tolist(), strict=True)]

    def _line(self, plan: int, j: int, n_points: int) -> _Line:
        own, new = self._space.x[j], self._plans[plan, j]
        values = self._menus.round_values(j)
        beyond = values[values > new] if new > own else values[values < new][::-1]
        n_near = np.count_nonzero(abs(beyond - new) < OVERSHOOT * abs(new - own)) + 1
        near = _thinned(beyond[:n_near], max(n_points - len(beyond[n_near:]), -(-n_points // 2)))
        far = _thinned(beyond[n_near:], n_points - len(near))
        return _Line(plan, j, np.concatenate([[new], near, far]), 1 + len(near))

    def _check_alone(self, lines: list[_Line]) -> Generator[Floats, Scores, None]:
        series = [([line], np.arange(1, len(line.values))[:, None]) for line in lines]
        for line, (holds, fails) in zip(lines, (yield from self._try(series)), strict=True):
            n_held = int(np.append(holds, False).argmin())
            failed = bool(fails[n_held : n_held + 1].any())
            line.values, line.is_open = line.values[: 1 + n_held], not failed
            self._bears[line.plan] &= not (failed and 1 + n_held < line.n_near)

    def _check_together(
        self, groups: list[list[_Line]], n_boxes: int
    ) -> Generator[Floats, Scores, None]:
        sizes = np.linspace(0, 2, n_boxes + 1)
        reach, series = np.repeat(sizes[1:], _POINTS_PER_BOX)[:, None], []
        for lines in groups:
            shares = self._rng.choice(_CORNERS, (len(reach), len(lines)))
            shares = np.where(np.isnan(shares), self._rng.random(shares.shape), shares)
            shares[::_POINTS_PER_BOX] = 1
            series.append((lines, _places(lines, reach * shares)))
        verdicts = yield from self._try(series)
        for (lines, places), (holds, fails) in zip(series, verdicts, strict=True):
            corners = _places(lines, np.tile(sizes[:, None], len(lines)))
            # A point that was drawn for a large box may lie in a small one.
            is_spoilt = [(places[~holds] <= corner).all(axis=1).any() for corner in corners[1:]]
            for line, end in zip(lines, corners[is_spoilt.count(False)], strict=True):
                line.values, line.is_open = line.values[: end + 1], line.is_open and not fails.any()
            self._bears[lines[0].plan] &= not (fails & ~_is_far(lines, places)).any()

    def _try(self, series: Sequence[_Series]) -> Generator[Floats, Scores, list[tuple[Mask, Mask]]]:
        """Per series: the points that hold, and those that are allowed but that the model fails."""
        _, rows, allowed = self._space.settle(np.vstack([self._actions(*each) for each in series]))
        holds = allowed.copy()
        if allowed.any():
            scores = yield rows[allowed]
            self.spent += int(allowed.sum())
            short_of_the_bars = held_to(self._bars, rows[allowed], scores)[0]
            far = np.concatenate([_is_far(*each) for each in series])[allowed]
            holds[allowed] = np.where(far, short_of_the_bars, scores.gap) == 0
        ends: Ints = np.cumsum([len(places) for _, places in series])[:-1]
        return list(zip(np.split(holds, ends), np.split(allowed & ~holds, ends), strict=True))

    def _actions(self, lines: list[_Line], places: Ints) -> Floats:
        actions = np.tile(self._plans[lines[0].plan], (len(places), 1))
        for line, column in zip(lines, places.T, strict=True):
            actions[:, line.feature] = line.values[column]
        return actions


def _places(lines: list[_Line], reach: Floats) -> Ints:
    return np.column_stack([line.at(column) for line, column in zip(lines, reach.T, strict=True)])


def _is_far(lines: list[_Line], places: Ints) -> Mask:
    return np.asarray((places >= [line.n_near for line in lines]).any(axis=1))


def _thinned(values: Floats, most: int) -> Floats:
    """Evenly, keeping the last."""
    places = np.linspace(len(values) - 1, -1, min(most, len(values)), endpoint=False)
    return values[np.rint(places[::-1]).astype(int)]
