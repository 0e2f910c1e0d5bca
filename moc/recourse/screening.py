"""Try each round move by itself, and leave the search only those that may help."""

import numpy as np

from moc.common.arrays import Floats, evenly_spread
from moc.models.predictor import Steps
from moc.problem.problem import Problem
from moc.recourse.round_moves import Choices

_USUAL_ROWS = 400
_LEAST_VALUES = 2  # per feature, which for a number are its two ends
_MOST_FEATURES = 20  # With more, most of the budget would go on undoing needless changes.
_OVERHEAD = 0.1  # added to the effort when features are ranked, so that no tiny move wins


class Screening:
    """Drops the moves that lower the margin, and all but the most helpful features.

    A move that does nothing by itself is kept, as it may help together with another.

    Attributes
    ----------
    spent
        The number of rows that were scored.
    """

    def __init__(self, problem: Problem, features: list[int]) -> None:
        """Only the ``features`` are screened."""
        self._problem, self._space, self._features, self.spent = problem, problem.space, features, 0

    def steps(self, choices: Choices, most_rows: int) -> Steps[Choices]:
        space, features = self._space, [j for j in self._features if len(choices[j])]
        n_values = max(min(_USUAL_ROWS, most_rows) // max(len(features), 1), _LEAST_VALUES)
        if not 0 < n_values * len(features) <= most_rows:
            return choices
        tried = [evenly_spread(choices[j], n_values) for j in features]
        owners = np.repeat(features, [len(values) for values in tried])
        actions = np.tile(space.start, (1 + len(owners), 1))
        actions[1 + np.arange(len(owners)), owners] = np.concatenate(tried)
        _, rows, is_scored = space.apply(actions)
        if not is_scored[0] and (space.start != space.x).any():
            return choices
        is_scored[0], self.spent = True, int(is_scored[1:].sum()) + 1
        margins = (yield rows[is_scored]).margins
        gains, edge = np.zeros(len(rows)), margins[0].argmin()
        gains[is_scored] = margins[:, edge] - margins[0, edge]

        kept, worth = dict(choices), {}
        overhead = _OVERHEAD * self._problem.cost.unit(space.grid)
        for j, values in zip(features, tried, strict=True):
            own = gains[1:][owners == j]
            kept[j] = choices[j][self._estimated(j, choices[j], values, own) >= 0]
            effort = self._problem.cost.of_moves(np.array(j), values).clip(min=0)
            worth[j] = np.max(own / (effort + overhead))
        for j in sorted(features, key=lambda j: -worth[j])[_MOST_FEATURES:]:
            kept[j] = np.empty(0)
        return kept

    def _estimated(self, j: int, values: Floats, tried: Floats, gains: Floats) -> Floats:
        """The gain of each value: interpolated for a number, and 0 for an untried level."""
        if not self._space.original.has_direction[j]:
            return np.asarray((values[:, None] == tried) @ gains)
        place = np.searchsorted(tried, self._space.start[j])
        return np.interp(
            values, np.insert(tried, place, self._space.start[j]), np.insert(gains, place, 0)
        )
