"""Tell when the search has stopped improving."""

from collections.abc import Sequence

import numpy as np

from moc.common.arrays import Floats
from moc.problem.objectives import STANDARD_OBJECTIVES
from moc.search.archive import Progress
from moc.search.nsga2.state import SearchState

# Generations to wait. A search is hard if the model gives labels alone or a local search joins in.
_PATIENCE, _PATIENCE_FOR_THE_CLOSEST, _PATIENCE_IF_HARD = 1, 3, 3
_SHARE_OF_THE_BUDGET = (
    1 / 16
)  # It waits at least for this, so a larger budget gives a fuller front.
_LATEST = 0.3  # of the generations so far; a search that took long to improve gets longer again
_FEWEST = 3  # generations; the first two only lay the ground
# The least gains that count: in an objective's best value as a share of that value, and in the
# hypervolume as a share of the reference box.
_BETTER, _FULLER = 0.002, 0.001
_REVISIT = 3  # once the closest answer has settled, only one generation in so many is bred for it


class EarlyStopping:
    """Watches the closest distance, the hypervolume and further objectives."""

    def __init__(self, state: SearchState, n_generations: int, has_local_search: bool) -> None:
        self._state, self._archive = state, state.archive
        self._least_patience = int(_SHARE_OF_THE_BUDGET * n_generations)
        self._has_local_search = has_local_search
        self._bests: list[Floats] = []

    def should_stop(self) -> bool:
        """It must be asked once in each generation. It also says what the next is bred for."""
        archive, history, state = self._archive, self._archive.history, self._state
        # The hypervolume covers only the standard objectives, so each other one is watched itself.
        others = archive.objectives[archive.valid_front, len(STANDARD_OBJECTIVES) :]
        self._bests.append(others.min(axis=0, initial=np.inf))
        is_hard = self._has_local_search or not state.has_scores
        usual = _PATIENCE_IF_HARD if is_hard else _PATIENCE
        wait = max(usual, self._least_patience, int(_LATEST * len(history)))
        # Without an answer there is nothing else to spend the budget on.
        front_is_done = bool(history[-1].n_valid) and self._front_has_stalled(wait)
        state.seeks_the_front = is_hard or not front_is_done
        if not (front_is_done and state.seeks_the_closest):
            return front_is_done
        wait = max(wait, _PATIENCE_FOR_THE_CLOSEST)
        return _generations_without_a_closer_answer(history) >= wait

    def _front_has_stalled(self, wait: int) -> bool:
        """Whether so many of the latest generations brought next to nothing."""
        history, box = self._archive.history, float(np.prod(self._archive.reference))
        return (
            len(history) >= max(wait + 1, _FEWEST)
            and history[-1].hypervolume - history[-1 - wait].hypervolume <= _FULLER * box
            and np.allclose(self._bests[-1], self._bests[-1 - wait :][0], _BETTER, atol=0)
        )


def closest_has_settled(history: Sequence[Progress]) -> bool:
    """Whether the next generation is better spent on the rest of the front."""
    idle = _generations_without_a_closer_answer(history)
    return bool(history[-1].n_valid) and idle >= 2 and idle % _REVISIT != 1


def _generations_without_a_closer_answer(history: Sequence[Progress]) -> int:
    closest = history[-1].closest_distance
    return sum(closest >= then.closest_distance * (1 - _BETTER) for then in history[:-1])
