"""The values that advice chooses from: round ones, and fewer still for a sturdy plan."""

from typing import TypeAlias

import numpy as np

from moc.common.arrays import MISSING, Floats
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

    def on_the_way_to(self, j: int, goal: float, n: int) -> Floats:
        """About ``n`` of the roundest values between a feature's own and the goal."""
        own, values = self.space.x[j], self.values(j, density=1)
        if (
            j not in self._grouped
            and j not in self._grid.choices
            and self.space.original.schema.is_number[j]
        ):
            low, high = np.clip(sorted([own, goal]), self._grid.low[j], self._grid.high[j])
            values = self.space.dataset.round_values(j, low, high).evenly(low, high, n)
        return values[(values - own) * (goal - values) > 0]

    def all_values(self) -> Choices:
        """Every round value of every feature that may change."""
        return self._balanced({j: self.values(j) for j in self._movable})

    def are_round(self, actions: Floats) -> bool:
        return np.array_equal(self._grid.narrowed(self.all_values()).snap(actions), actions)

    def coarse(self, scale: MarginScale) -> Choices:
        """About two dozen values per number, none of them too near the row's own."""
        if self._keeps_all:
            return self.all_values()
        density, x = _DENSITY_FOR_INTERVALS if scale.is_interval else 1, self.space.x
        choices = {j: self.values(j, density) for j in self._movable}
        percentiles = self.space.dataset.percentiles
        for j in filter(self._is_optional, self._movable):
            if self.space.original.schema.is_number[j] and x[j] != MISSING:
                crossed = percentiles.crossed(j, x[[j]], choices[j])
                choices[j] = choices[j][crossed >= _LEAST_SHARE_CROSSED]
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
