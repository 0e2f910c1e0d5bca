"""The operators that make new actions: from one person's plans, by mutation and by crossover."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from moc.common.arrays import MISSING, TINY, Floats, first_of_each
from moc.common.rounding import is_short
from moc.data.dataset import Dataset
from moc.data.round_values import RoundValues
from moc.problem.space import Space
from moc.recourse.shared.actions import Action, Move
from moc.results.result import ACTION, Result

# A mutation goes this many places along the coarse or the fine amounts, or tries other levels.
_LONG_STRIDES, _SHORT_STRIDES, _OTHER_LEVELS = (-1, 1, -4, 4), (-1, 1, -3, 3), 6
# The least shift is this quantile of the differences between two people, which is some three
# percentile points.
_LEAST_SHIFT = 0.06
_STRATEGIES = 16  # of one person's advice


class _Amounts(NamedTuple):
    """The round amounts that a move of one feature may have, in ascending order."""

    coarse: Floats
    fine: Floats  # One amount must do for many people, so it pays to place it well.

    @classmethod
    def of(cls, round_values: RoundValues, low: float, high: float) -> "_Amounts":
        coarse, values = (
            round_values.coarse(low, low, high, density=1),
            round_values.between(low, high),
        )
        return cls(coarse, np.array([value for value in values if is_short(value)]))


class Variation:
    """Makes actions for a panel of people, whose search spaces are ``spaces``."""

    def __init__(self, spaces: Sequence[Space], dataset: Dataset, rng: np.random.Generator) -> None:
        self._features, self._dataset, self._rng = dataset.schema.features, dataset, rng
        self._own = np.array([space.x for space in spaces])
        self._low = np.min([space.grid.low for space in spaces], axis=0)
        self._high = np.max([space.grid.high for space in spaces], axis=0)
        self._amounts = cache(self._new_amounts)

    def from_plans(self, advice: Result) -> list[Action]:
        """Two actions for each plan and strategy, best first: as values to reach, and as shifts."""
        assert advice.plans is not None
        best = np.append(advice.plans.positions, advice.strategies[:_STRATEGIES])
        found = advice.take(best[first_of_each(best)])
        x, actions = advice.original.x, []
        for row, is_acted_on in zip(found.matrix, found.kinds == ACTION, strict=True):
            levels = [self._level(j, x[j], row[j]) for j in np.flatnonzero(is_acted_on).tolist()]
            actions += [tuple(levels), tuple(self._in_other_form(m, x[m.feature]) for m in levels)]
        return actions

    def mutations(self, action: Action) -> Iterator[Action]:
        """Yield the action with one move dropped, resized, or put in its other form."""
        for place, move in enumerate(action):
            before, after = action[:place], action[place + 1 :]
            yield before + after
            starts = self._rng.choice(self._own[:, move.feature], 2)
            others = *self._resized(move), *(self._in_other_form(move, own) for own in starts)
            yield from ((*before, other, *after) for other in others)

    def crossed(self, action: Action, other: Action, most_moves: int) -> Action:
        """The action with one move of the other, either added or in the place of one."""
        new = other[self._rng.integers(len(other))]
        kept = [move for move in action if move.feature != new.feature]
        if kept and (len(kept) >= most_moves or self._rng.random() < 1 / 3):
            del kept[self._rng.integers(len(kept))]
        return tuple(sorted([*kept, new]))

    def _level(self, j: int, own: float, new: float) -> Move:
        feature = self._features[j]
        is_flag = feature.has_two_values and feature.low <= new <= feature.high
        if not feature.is_ordered or is_flag or own == MISSING:
            return Move(j, "level", float(new))
        return Move(j, "at_least" if new > own else "at_most", float(new))

    def _in_other_form(self, move: Move, own: float) -> Move:
        """Turn a bound into a shift or the reverse, so that it goes as far from ``own``."""
        j, kind, amount = move
        if not self._features[j].is_number or kind == "level" or own == MISSING:
            return move
        if kind == "shift":
            levels = _values_from(
                own + amount, self._amounts(j, of_shifts=False).coarse, rises=amount > 0
            )
            return Move(j, "at_least" if amount > 0 else "at_most", levels[0]) if levels else move
        rises = kind == "at_least"
        least = max(amount - own, TINY) if rises else min(amount - own, -TINY)
        shifts = _values_from(least, self._amounts(j, of_shifts=True).coarse, rises)
        return Move(j, "shift", shifts[0]) if shifts else move

    def _resized(self, move: Move) -> list[Move]:
        j, kind, amount = move
        amounts, others = self._amounts(j, of_shifts=kind == "shift"), []
        if not self._features[j].is_ordered:
            others = self._rng.permutation(amounts.coarse)[:_OTHER_LEVELS].tolist()
        else:
            for values, strides in (
                (amounts.coarse, _LONG_STRIDES),
                (amounts.fine, _SHORT_STRIDES),
            ):
                values = np.union1d(values[(values * amount > 0) | (kind != "shift")], amount)
                places = np.add(strides, values.searchsorted(amount))
                others += values.take(places, mode="clip").tolist()
        return [move._replace(amount=other) for other in others]

    def _new_amounts(self, j: int, of_shifts: bool) -> _Amounts:
        feature, low, high = self._features[j], float(self._low[j]), float(self._high[j])
        if not feature.is_number:
            codes = np.arange(len(feature.levels), dtype=float)
            return _Amounts(codes, codes)
        if not of_shifts:
            return _Amounts.of(self._dataset.round_values(j, low, high), low, high)
        # Shifts are spaced as the differences between people are.
        percentiles = self._dataset.percentiles
        apart = np.sort(abs(percentiles.column(j) - self._rng.permutation(percentiles.column(j))))
        span = max(high, feature.high) - min(low, feature.low)
        round_values = RoundValues(feature, apart, float(percentiles.spread[j]), 0, span)
        sizes = _Amounts.of(round_values, float(np.quantile(apart, _LEAST_SHIFT)), span)
        return _Amounts(*(np.union1d(-each, each) for each in sizes))


def _values_from(start: float, values: Floats, rises: bool) -> list[float]:
    """The values from ``start`` on, upwards if ``rises`` and else downwards, the nearest first."""
    return (values[values >= start] if rises else values[values <= start][::-1]).tolist()
