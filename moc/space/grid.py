"""The values that each feature of one row may take, looking at one feature at a time."""

import math
from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np

from moc.common.arrays import FROM_MISSING, MISSING, TINY, Floats, Ints, Mask
from moc.data import rounding
from moc.data.original import Original
from moc.space.bounds import bounds_of
from moc.space.encoded import EncodedConstraints

_SIGNIFICANT_DIGITS = 5  # of a continuous move, so that a sentence can state it exactly
_LEAST_MOVE = 1e-6  # of both the value and its range; a smaller move is noise, not advice
_LAST_BITS = 1e-15  # by which a value of the data may differ from its multiple of the step


def last_digit(move: Any) -> Any:
    """The place to which a continuous move of this size is rounded."""
    return 10 ** -_decimals(move)


def _decimals(move: Any) -> Any:
    return _SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.maximum(move, TINY)))


class Grid:
    """Per feature: the bounds on the final row, and within them the values that an action may set.

    An action sets a multiple of the step between ``low`` and ``high``. Where not every multiple
    is allowed, ``choices`` lists those that are.
    """

    def __init__(self, original: Original, constraints: EncodedConstraints, nearby: Floats) -> None:
        """``nearby`` are the rows of the data from which values may be copied."""
        self.x = original.x
        self._constraints = constraints
        self._features = features = original.schema.features
        self._ordered = original.schema.is_ordered
        self.step = np.array([feature.step for feature in features])
        self._units, self._power = np.array(
            [rounding.as_fraction(f.step or 1.0) for f in features]
        ).T
        self._real_values = np.append(np.unique(nearby[:, self.step == 0]), np.inf)
        storages = np.array([feature.storage for feature in features])
        self._narrow = {
            kind: storages == kind for kind in ("float32", "float16") if kind in storages
        }

        self._sentinels = {
            j: f.sentinels for j, f in enumerate(features) if f.is_number and f.sentinels
        }

        self.bounds = [bounds_of(constraints, j, x) for j, x in enumerate(self.x.tolist())]
        self._floor, self._ceiling = np.array(self.bounds).T[:2]
        ends = np.array([self._ends(j) for j in range(len(features))])
        self.low: Floats = ends[:, 0]
        self.high: Floats = ends[:, 1]
        size = np.minimum(np.where(self.x == 0, np.inf, abs(self.x)), abs(self.high - self.low))
        self._least_move = _LEAST_MOVE * size * (self.step == 0)
        self._listed, keeps_cells = dict(constraints.levels), np.ones(len(features), dtype=bool)
        for limit in constraints.on_cells:
            j, (allowed, is_kept) = limit.position, limit.allows(original)
            self._listed[j] = np.intersect1d(self._levels(j), np.flatnonzero(allowed))
            keeps_cells[j] &= is_kept
        self.choices = {
            j: self._choices(j)
            for j, feature in enumerate(features)
            if feature.unseen or j in self._listed
        }
        self.movable = self._close_in_on_choices()

        self._keepable = keeps_cells & [self._is_keepable(j) for j in range(len(features))]
        # A consequence may bring a child inside.
        self.forced = ~self._keepable & ~constraints.is_child
        self._reject_contradictions(original)
        self.start = self._moved_inside()

    def narrowed(self, choices: Mapping[int, Floats]) -> "Grid":
        """With only these of its values, in ascending order. A forced change must keep some."""
        grid = copy(self)
        grid.low, grid.high = self.low.copy(), self.high.copy()
        grid.choices = {**self.choices, **choices}
        grid.movable = grid._close_in_on_choices()
        grid.start = grid._moved_inside()
        return grid

    def snap(self, proposed: Floats) -> Floats:
        """Move each cell to the nearest allowed value, which may be the original's."""
        cells = (proposed != self.x).ravel().nonzero()[0]
        j = cells % len(self.x)
        wanted, x = proposed.take(cells), self.x[j]
        blank = ~(np.abs(wanted) < FROM_MISSING)
        value = self.nearest_action(np.where(blank, self.low[j], wanted), j)
        keep = blank | ~self.movable[j]
        keep |= np.where(self._ordered[j], abs(wanted - x) < abs(wanted - value), value != wanted)
        unmoved = np.where(self.forced, self.start, self.x)
        snapped = unmoved[None].repeat(len(proposed), axis=0)
        snapped.put(cells, np.where(keep, unmoved[j], value))
        return snapped

    def shorten(self, proposed: Floats) -> Floats:
        """Round continuous moves. Bounds, and values copied from the data, stay exact."""
        if self.step.all():
            return proposed
        i, j = np.nonzero((proposed != self.x) & (self.step == 0))
        wanted, x = proposed[i, j], self.x[j]
        move = np.where(x == MISSING, self.high[j] - self.low[j], abs(wanted - x))
        decimals = _decimals(move)
        units, power = 10 ** np.maximum(-decimals, 0), 10 ** np.maximum(decimals, 0)
        as_is = (wanted <= self.low[j]) | (wanted >= self.high[j])
        as_is |= wanted == self._real_values[np.searchsorted(self._real_values, wanted)]
        rounded = np.where(as_is, wanted, rounding.round_to(wanted, units, power))
        shortened = proposed.copy()
        shortened[i, j] = np.where(abs(wanted - x) <= self._least_move[j], x, rounded)
        return shortened

    def admits(self, rows: Floats) -> Mask:
        """Whether each final row keeps ``fixed``, the ranges, the levels and the directions."""
        inside = (rows >= self._floor) & (rows <= self._ceiling) & ~self._constraints.fixed
        for j, allowed in self._listed.items():
            inside[:, j] &= np.isin(rows[:, j], allowed)
        for j, codes in self._sentinels.items():
            inside[:, j] &= ~np.isin(rows[:, j], codes)
        is_own = rows == self.x
        return np.asarray(((is_own & self._keepable) | (inside & ~is_own)).all(axis=1))

    def allows(self, values: Floats, features: Ints | int) -> Mask:
        """Whether each feature may be left at, or set to, its value."""
        j = np.broadcast_to(features, values.shape)
        settable = self.movable[j] & (values >= self.low[j]) & (values <= self.high[j])
        nearest = self.nearest_action(values[settable], j[settable])
        settable[settable] = np.isclose(nearest, values[settable], rtol=_LAST_BITS, atol=0)
        return np.where(values == self.x[j], ~self.forced[j], settable)

    def count(self, j: int) -> float:
        """How many values an action on feature ``j`` can set, perhaps with its own among them."""
        if not self.movable[j]:
            return 0
        if j in self.choices:
            return len(self.choices[j])
        if self.low[j] == self.high[j]:
            return 1
        return round((self.high[j] - self.low[j]) / self.step[j]) + 1 if self.step[j] else math.inf

    def new_values(self, j: int) -> Floats:
        """Every value other than its own that feature ``j`` can be set to."""
        values = self.choices.get(j) if self.movable[j] else None
        if values is None:
            multiples = self.low[j] + self.step[j] * np.arange(self.count(j))
            values = np.unique(self.nearest_action(multiples, np.full(len(multiples), j)))
        return values[values != self.x[j]]

    def nearest_action(self, wanted: Floats, j: Ints) -> Floats:
        value = self._nearest_value(wanted, j)
        for position, codes in self._sentinels.items():
            hit = np.flatnonzero((j == position) & np.isin(value, codes))
            if len(hit):  # of the values on both sides, the nearest that is no code
                stride = self.step[position] or last_digit(self.high[position] - self.low[position])
                around = value[hit, None] + stride * np.arange(-len(codes), len(codes) + 1)
                around = self._nearest_value(around, np.full(around.shape, position))
                apart = np.where(np.isin(around, codes), np.inf, abs(around - wanted[hit, None]))
                value[hit] = around[np.arange(len(hit)), apart.argmin(axis=1)]
        return value

    def _nearest_value(self, wanted: Floats, j: Ints) -> Floats:
        wanted = np.clip(wanted, self.low[j], self.high[j])
        on_step = rounding.round_to(wanted, self._units[j], self._power[j])
        value = np.where(self.step[j] > 0, np.clip(on_step, self.low[j], self.high[j]), wanted)
        for storage, has_it in self._narrow.items():
            value[has_it[j]] = rounding.stored(value[has_it[j]], storage)
        for position, choices in self.choices.items():
            if len(choices) and (here := j == position).any():
                midpoints = (choices[1:] + choices[:-1]) / 2
                value[here] = choices[np.searchsorted(midpoints, wanted[here])]
        return value

    def _close_in_on_choices(self) -> Mask:
        """Move the ends to the outermost choices. Returns which features can still move."""
        for j, choices in self.choices.items():
            self.low[j], self.high[j] = (choices[0], choices[-1]) if len(choices) else (1, 0)
        only_x = (self.low == self.x) & (self.high == self.x)
        return self._constraints.actionable & (self.low <= self.high) & ~only_x

    def _ends(self, j: int) -> tuple[float, float]:
        """The least and the greatest value that an action may set."""
        feature, bounds = self._features[j], self.bounds[j]
        if j in self._constraints.levels:
            return bounds.low, bounds.high
        return rounding.inner_bounds(bounds.low, bounds.high, feature.step, feature.storage)

    def _levels(self, j: int) -> Floats:
        return self._listed[j] if j in self._listed else self._features[j].seen_codes

    def _choices(self, j: int) -> Floats:
        choices = self._levels(j)
        return choices[(choices >= self.low[j]) & (choices <= self.high[j])]

    def _is_keepable(self, j: int) -> bool:
        constraints, feature, x = self._constraints, self._features[j], self.x[j]
        if x == MISSING:
            return not (j in constraints.levels and constraints.actionable[j])
        low, high = constraints.ranges.get(j, (None, None))
        shown = feature.value(x) if feature.is_number else x
        return bool(
            (low is None or max(x, shown) >= low)
            and (high is None or min(x, shown) <= high)
            and (j not in constraints.levels or x in constraints.levels[j])
        )

    def _reject_contradictions(self, original: Original) -> None:
        for j in np.flatnonzero(
            ~self._keepable & (self._constraints.fixed | self.forced & ~self.movable)
        ):
            if self._constraints.fixed[j]:
                obstacle = "it is fixed"
            elif not self._constraints.actionable[j]:
                obstacle = "it is not listed in only"
            else:
                obstacle = "its direction, max_shift, ranges or step allows no value there"
            raise ValueError(
                f"{self._features[j].name!r} is {original.value(int(j))!r} in this row, outside "
                f"its ranges or levels, but {obstacle}. Drop or widen one of these constraints."
            )
        if self.forced.sum() > self._constraints.max_changes:
            names = [self._features[j].name for j in np.flatnonzero(self.forced)]
            raise ValueError(
                f"ranges and levels force changes to {names}, but max_changes is "
                f"{self._constraints.max_changes}. Raise it, or widen them."
            )

    def _moved_inside(self) -> Floats:
        start = self.x.copy()
        outside = np.flatnonzero(~self._keepable & self.movable)
        start[outside] = self.nearest_action(self.x[outside], outside)
        return start
