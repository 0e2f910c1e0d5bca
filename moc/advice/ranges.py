"""How far past its new value each number of a plan may go, as checked with the model."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moc.advice.menus import Menus
from moc.advice.plateau import OVERSHOOT
from moc.common.arrays import Floats, Ints, Mask
from moc.problem.margin import Bar, held_to
from moc.problem.targets import Scores

_MOST_POINTS = 160  # per number; half of them lie within the overshoot
_BOXES, _POINTS_PER_BOX = 12, 4  # for a plan's numbers together; the first point is the far corner
_CORNERS = np.array([0.0, 1.0, 1.0, np.nan])  # how far out each number lies; NaN is anywhere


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

    def at(self, reach: Floats) -> Floats:
        """0 is the plan's value, 1 the end of the overshoot, and 2 the last value."""
        marks = [0, min(self.n_near, len(self.values)) - 1, len(self.values) - 1]
        return self.values[np.interp(reach, [0, 1, 2], marks).astype(int)]


class RangeCheck:
    """Each number alone, and then all of them together in ever larger boxes.

    Beyond the overshoot the points lie further apart, so there they must also clear ``bars``.
    """

    def __init__(self, menus: Menus, bars: tuple[Bar, ...], plans: Floats, seed: int) -> None:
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
        trials = [self._trials([line], [line.values[1:]]) for line in lines]
        is_far = [np.arange(1, len(line.values)) >= line.n_near for line in lines]
        for line, (n_held, failed) in zip(
            lines, (yield from self._try(trials, is_far)), strict=True
        ):
            line.values, line.is_open = line.values[: 1 + n_held], not failed
            self._bears[line.plan] &= not (failed and 1 + n_held < line.n_near)

    def _check_together(
        self, groups: list[list[_Line]], n_boxes: int
    ) -> Generator[Floats, Scores, None]:
        sizes = np.linspace(0, 2, n_boxes + 1)[1:]
        reach, trials = np.repeat(sizes, _POINTS_PER_BOX), []
        for lines in groups:
            shares = self._rng.choice(_CORNERS, (len(lines), len(reach)))
            shares = np.where(np.isnan(shares), self._rng.random(shares.shape), shares)
            shares[:, ::_POINTS_PER_BOX] = 1
            values = [line.at(reach * share) for line, share in zip(lines, shares, strict=True)]
            trials.append(self._trials(lines, values))
        verdicts = yield from self._try(trials, [reach > 1] * len(groups))
        for lines, (n_held, failed) in zip(groups, verdicts, strict=True):
            size = np.append(0, sizes)[[n_held // _POINTS_PER_BOX]]
            for line in lines:
                n_kept = 1 + int(np.flatnonzero(line.values == line.at(size))[0])
                line.values, line.is_open = line.values[:n_kept], line.is_open and not failed
            self._bears[lines[0].plan] &= not (failed and reach[n_held] <= 1)

    def _trials(self, lines: list[_Line], values: list[Floats]) -> Floats:
        actions = np.tile(self._plans[lines[0].plan], (len(values[0]), 1))
        actions[:, [line.feature for line in lines]] = np.transpose(values)
        return actions

    def _try(
        self, trials: list[Floats], is_far: list[Mask]
    ) -> Generator[Floats, Scores, list[tuple[int, bool]]]:
        """Per series: how many hold from the start, and whether the model failed the next."""
        _, rows, allowed = self._space.settle(np.vstack(trials))
        holds = allowed.copy()
        if allowed.any():
            scores = yield rows[allowed]
            self.spent += int(allowed.sum())
            short_of_the_bars = held_to(self._bars, rows[allowed], scores)[0]
            far = np.concatenate(is_far)[allowed]
            holds[allowed] = np.where(far, short_of_the_bars, scores.gap) == 0
        ends: Ints = np.cumsum([len(series) for series in trials])[:-1]
        verdicts = []
        for held, may in zip(np.split(holds, ends), np.split(allowed, ends), strict=True):
            n_held = int(np.append(held, False).argmin())
            verdicts.append((n_held, n_held < len(held) and bool(may[n_held])))
        return verdicts


def _thinned(values: Floats, most: int) -> Floats:
    """Evenly, keeping the last."""
    places = np.linspace(len(values) - 1, -1, min(most, len(values)), endpoint=False)
    return values[np.rint(places[::-1]).astype(int)]
