"""The values that advice chooses from: round ones, and fewer still for a sturdy plan."""

from typing import TypeAlias

import numpy as np

from moc.common.arrays import MISSING, Floats, evenly_spread
from moc.common.rounding import without_last_bits
from moc.problem.space import Space
from moc.recourse.margins import MarginScale

# A move must cross this share of the data, or it is within the error of the person's own figures.
_LEAST_SHARE_CROSSED = 0.012
_DENSITY_FOR_INTERVALS = 4  # a plan must land inside an interval, and not merely pass an edge
_SINGLE_NOISE = 1e-6  # by which a float32 may miss the value that balances a sum

Choices: TypeAlias = dict[int, Floats]
"""For ``Problem.restricted``: the values that remain for each feature."""


class RoundMoves:
    """The round values on one row's grid. With ``keeps_all``, none is given up to be coarse."""

    def __init__(self, space: Space, keeps_all: bool = False) -> None:
        self.space, self._grid, self._keeps_all = space, space.grid, keeps_all
        self._movable = np.flatnonzero(space.grid.movable).tolist()
        # Features that move as one keep the values of their combinations, round or not.
        self._grouped = {
            j: np.setdiff1d(group.reachable[:, place], space.x[j])
            for group in space.groups
            for place, j in enumerate(group.positions.tolist())
        }

    def values(self, j: int, density: int | None = None) -> Floats:
        """The round values of one feature; with a ``density``, about two dozen times that many."""
        return self._grouped[j] if j in self._grouped else self._grid.round_values(j, density)

    def between(self, j: int, one: float, other: float, n: int) -> Floats:
        """Up to ``n`` of the roundest values between two of a feature's, evenly spread."""
        grid, values = self._grid, self.values(j, density=1)
        if self.space.original.schema.is_number[j] and j not in {*self._grouped, *grid.choices}:
            low, high = np.clip(sorted([one, other]), grid.low[j], grid.high[j])
            values = self.space.dataset.round_values(j, low, high).evenly(low, high, n)
        return evenly_spread(values[(values - one) * (other - values) > 0], n)

    def without_tiny_moves(self, j: int, values: Floats) -> Floats:
        x = self.space.x
        if (
            not (self._is_optional(j) and self.space.original.schema.is_number[j])
            or x[j] == MISSING
        ):
            return values
        crossed = self.space.dataset.percentiles.crossed(j, x[[j]], values)
        return values[crossed >= _LEAST_SHARE_CROSSED]

    def all_values(self) -> Choices:
        """Every round value of every feature that may change."""
        return self._balanced({j: self.values(j) for j in self._movable})

    def are_round(self, actions: Floats) -> bool:
        return np.array_equal(self._grid.narrowed(self.all_values()).snap(actions), actions)

    def coarse(self, scale: MarginScale) -> Choices:
        """About two dozen values per number, none of them too near the row's own."""
        if self._keeps_all:
            return self.all_values()
        density = _DENSITY_FOR_INTERVALS if scale.is_interval else 1
        choices = {j: self.without_tiny_moves(j, self.values(j, density)) for j in self._movable}
        return self._balanced(choices)

    @property
    def independent(self) -> list[int]:
        """The features that no other needs, as a term of a sum may be needed to make room."""
        return [j for j in self._movable if self._is_optional(j) and not self.space.is_summed[j]]

    def _balanced(self, choices: Choices) -> Choices:
        """Add the values that sums need: the start's, and those that make up for a round move."""
        for sums in self.space.sums:
            needed = sums.counterparts(choices)
            for j in choices.keys() & sums.features.tolist():
                values = np.append(needed.get(j, []), self.space.start[j])
                short = without_last_bits(values, abs(values) + abs(self.space.x[j]))
                nearest = self._grid.nearest_action(short, np.full(len(values), j))
                is_allowed = np.isclose(nearest, values, rtol=_SINGLE_NOISE, atol=0)
                is_new = values != self.space.x[j]
                choices[j] = np.union1d(choices[j], nearest[is_allowed & is_new])
        return choices

    def _is_optional(self, j: int) -> bool:
        """Whether the feature can lose values without breaking a group or a forced change."""
        return j not in self._grouped and not self._grid.forced[j]
