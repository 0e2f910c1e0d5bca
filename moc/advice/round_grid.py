"""The spaces in which advice is looked for, from the choicest moves to any round value."""

from functools import cached_property

import numpy as np

from moc.advice.caution import Caution
from moc.advice.survey import Survey
from moc.common.arrays import MISSING, TINY, Floats, Ints
from moc.problem.costs import Cost
from moc.space.space import Space

# In percentiles. A shorter move is within the error of the person's own figures.
_LEAST_PASSED, _LEAST_SHIFT = 0.012, 0.03
_DENSITY_FOR_INTERVALS = 4  # a plan must land inside, where otherwise it need only pass
_MOST_FEATURES = 20  # of the helpful ones; a sweep over more would take too much of the budget
_TOLL = 0.1  # of effort, when features are ranked, so that a tiny move does not make one the best


class Menus:
    """Each holds the round values within the constraints, and fills nothing that is missing."""

    def __init__(self, whole: Space, survey: Survey, may_fill: bool = False) -> None:
        self._survey, constraints = survey, whole.constraints
        named = {*constraints.ranges, *constraints.levels}
        blank = np.flatnonzero((whole.x == MISSING) & whole.grid.movable).tolist()
        self.unfilled = [j for j in blank if j not in named and not may_fill]
        self.unrounded = whole.narrowed({j: np.empty(0) for j in self.unfilled}, survey.pairs)
        self._grid, self._x = self.unrounded.grid, whole.x
        self._movable = np.flatnonzero(self._grid.movable).tolist()
        self._numbers = whole.original.schema.is_number
        # Features that go together keep the values of their combinations, and come as a whole.
        self._grouped = {
            j: np.unique(group.reachable[:, place])
            for group in self.unrounded.free_groups
            for place, j in enumerate(group.positions.tolist())
        }

    def round_values(self, j: int) -> Floats:
        return self._values(j, None)

    @cached_property
    def round(self) -> Space:
        return self.unrounded.narrowed({j: self.round_values(j) for j in self._movable})

    def are_round(self, actions: Floats) -> bool:
        return np.array_equal(self.round.grid.snap(actions), actions)

    def ladders(self, standard: Caution) -> Space:
        """Some two dozen values per number."""
        return self.unrounded.narrowed(self._ladders(standard, _LEAST_PASSED))

    def helpful(self, standard: Caution, cost: Cost) -> Space:
        """Only the rungs and levels that clearly help on the model's trend."""
        choices = self._ladders(standard, _LEAST_SHIFT)
        free = [j for j in choices if j not in self._grouped and not self._grid.forced[j]]
        promise, gauge = {}, standard.gauge(self.unrounded.start)
        for j in free:
            gains = gauge(self._alone(j, choices[j]))
            choices[j], gains = choices[j][gains >= 1], gains[gains >= 1]
            price = cost.of_moves(np.array(j), choices[j]) + _TOLL
            promise[j] = np.max(gains / price, initial=TINY)
        for j in sorted(free, key=lambda j: -promise[j])[_MOST_FEATURES:]:
            choices[j] = np.empty(0)
        return self.unrounded.narrowed(choices)

    def _alone(self, j: int, values: Floats) -> Floats:
        """The final rows for these moves of one feature."""
        actions = np.tile(self.unrounded.start, (len(values), 1))
        actions[:, j] = values
        return self.unrounded.consequences.apply(actions)[1]

    def _ladders(self, standard: Caution, least_shift: float) -> dict[int, Floats]:
        density = _DENSITY_FOR_INTERVALS if standard.is_interval else 1
        ladders = {j: self._values(j, density) for j in self._movable}
        for j in self._movable:
            is_free = j not in self._grouped and not self._grid.forced[j]
            if self._numbers[j] and is_free and self._x[j] != MISSING:
                ladders[j] = ladders[j][self._is_clear(j, ladders[j], least_shift)]
        return ladders

    def _is_clear(self, j: int, values: Floats, least_shift: float) -> Ints:
        percentiles, own = self._survey.percentiles, self._x[[j]]
        shift = abs(percentiles.of(j, values) - percentiles.of(j, own))
        passed = percentiles.passed(j, own, values)
        return np.flatnonzero((shift >= least_shift) & (passed >= _LEAST_PASSED))

    def _values(self, j: int, density: int | None) -> Floats:
        grid = self._grid
        if j in self._grouped:
            return self._grouped[j][self._grouped[j] != self._x[j]]
        if j in grid.choices or not self._numbers[j]:
            return grid.new_values(j)
        low, high = float(grid.low[j]), float(grid.high[j])
        rungs = self._survey.rungs(j, low, high)
        values = (
            rungs.ladder(self._x[j], low, high, density) if density else rungs.between(low, high)
        )
        if grid.forced[j] and not len(values):  # the range is too narrow to hold a round value
            return grid.start[[j]]
        return values[values != self._x[j]]
