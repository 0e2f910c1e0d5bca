"""Tell when the search has stopped improving."""

from collections.abc import Sequence

import numpy as np

from moc.common.arrays import Ints
from moc.problem.objectives import DISTANCE
from moc.search.archive import Progress
from moc.search.nsga2.state import SearchState
from moc.search.strategies import distances_to_beat

# Generations to wait. Without an answer there is nothing else to spend the budget on.
_PATIENCE, _PATIENCE_WITHOUT_ANSWER, _PATIENCE_FOR_STRATEGIES = 3, 30, 2
# The least gains that count: in the closest distance, the hypervolume and a strategy's distance.
_CLOSER, _FULLER, _CLOSER_STRATEGY = 0.002, 0.003, 0.02
_WATCHED_STRATEGIES = 5  # a few more than users pick
_LATEST = 0.4  # of all generations; a search that took long to improve gets longer to do so again
_REST = 3  # once the closest answer has stood for two generations, one in so many is bred for it


class Patience:
    def __init__(self, state: SearchState) -> None:
        self._state, self._archive = state, state.archive
        self._leaders: Ints = np.empty(0, dtype=np.intp)
        self._idle = 0

    def has_run_out(self) -> bool:
        """To be asked once per generation."""
        self._idle = 0 if self._strategies_improved() else self._idle + 1
        return self._idle >= _PATIENCE_FOR_STRATEGIES and self._front_has_stalled()

    def _strategies_improved(self) -> bool:
        archive, earlier = self._archive, self._leaders
        self._leaders = self._state.leaders
        best = self._state.best_leaders[:_WATCHED_STRATEGIES]
        before = distances_to_beat(archive, archive.strategy[best], earlier)
        closer = archive.objectives[best, DISTANCE] < (1 - _CLOSER_STRATEGY) * before
        return bool((closer & np.isfinite(before)).any())

    def _front_has_stalled(self) -> bool:
        """Whether the latest generations, few or a share of all, brought next to nothing."""
        history = self._archive.history
        now = history[-1]
        patience = _PATIENCE if now.n_valid else _PATIENCE_WITHOUT_ANSWER
        lookback = max(patience, int(_LATEST * len(history)))
        if len(history) <= lookback:
            return False
        then = history[-1 - lookback]
        # The hypervolume saturates early, so its gain is held against what is left to gain.
        left = float(np.prod(self._archive.reference)) - then.hypervolume
        return (
            now.closest_distance >= then.closest_distance * (1 - _CLOSER)
            and now.hypervolume - then.hypervolume <= _FULLER * left
        )


def closest_rests(history: Sequence[Progress]) -> bool:
    """Whether the next generation is better spent on the rest of the front."""
    closest = history[-1].closest_distance
    idle = sum(closest >= then.closest_distance * (1 - _CLOSER) for then in history[:-1])
    return bool(np.isfinite(closest)) and idle >= 2 and idle % _REST != 1
