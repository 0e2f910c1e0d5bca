"""Tell when the search has stopped improving."""

from collections.abc import Sequence

import numpy as np

from moc.common.arrays import Floats, Ints
from moc.problem.objectives import DISTANCE, STANDARD_OBJECTIVES
from moc.search.archive import Progress
from moc.search.nsga2.state import SearchState
from moc.search.strategies import distances_to_beat

_PATIENCE, _PATIENCE_FOR_STRATEGIES = 3, 2  # generations to wait
# The least relative gains that count: in an objective's best value, in the hypervolume, and in the
# distance of a strategy.
_BETTER, _FULLER, _CLOSER_STRATEGY = 0.002, 0.003, 0.02
_WATCHED_STRATEGIES = 5  # a few more than users pick
_LATEST = 0.4  # of all generations; a search that took long to improve gets longer to do so again
_REVISIT = 3  # once the closest answer has settled, only one generation in so many is bred for it


class EarlyStopping:
    """Watches the closest distance, the hypervolume, the best strategies and further objectives."""

    def __init__(self, state: SearchState) -> None:
        self._state, self._archive = state, state.archive
        self._earlier_strategies: Ints = np.empty(0, dtype=np.intp)
        self._idle_for_strategies = 0
        self._bests: list[Floats] = []

    def should_stop(self) -> bool:
        """It must be asked once in each generation."""
        self._idle_for_strategies = (
            0 if self._strategies_improved() else self._idle_for_strategies + 1
        )
        # The hypervolume covers only the standard objectives, so each other one is watched itself.
        others = self._archive.objectives[self._archive.valid_front, len(STANDARD_OBJECTIVES) :]
        self._bests.append(others.min(axis=0, initial=np.inf))
        return self._idle_for_strategies >= _PATIENCE_FOR_STRATEGIES and self._front_has_stalled()

    def _strategies_improved(self) -> bool:
        archive, best = self._archive, self._state.best_strategies[:_WATCHED_STRATEGIES]
        before = distances_to_beat(archive, archive.strategy[best], self._earlier_strategies)
        self._earlier_strategies = self._state.closest_per_strategy
        closer = archive.objectives[best, DISTANCE] < (1 - _CLOSER_STRATEGY) * before
        return bool((closer & np.isfinite(before)).any())

    def _front_has_stalled(self) -> bool:
        """Whether the latest generations brought next to nothing."""
        history = self._archive.history
        lookback = max(_PATIENCE, int(_LATEST * len(history)))
        # Without an answer there is nothing else to spend the budget on.
        if len(history) <= lookback or not history[-1].n_valid:
            return False
        now, then = history[-1], history[-1 - lookback]
        # The hypervolume saturates early, so its gain is compared with what is left to gain.
        left = float(np.prod(self._archive.reference)) - then.hypervolume
        return (
            now.closest_distance >= then.closest_distance * (1 - _BETTER)
            and now.hypervolume - then.hypervolume <= _FULLER * left
            and np.allclose(self._bests[-1], self._bests[-1 - lookback :][0], _BETTER, atol=0)
        )


def closest_has_settled(history: Sequence[Progress]) -> bool:
    """Whether the next generation is better spent on the rest of the front."""
    closest = history[-1].closest_distance
    idle = sum(closest >= then.closest_distance * (1 - _BETTER) for then in history[:-1])
    return bool(np.isfinite(closest)) and idle >= 2 and idle % _REVISIT != 1
