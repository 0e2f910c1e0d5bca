"""Record how the front grows, and tell when it has stopped."""

from typing import NamedTuple

import numpy as np

from moc.arrays import Floats
from moc.objectives.hypervolume import hypervolume
from moc.search.archive import Archive

_PATIENCE = 6
_PATIENCE_WITHOUT_ANSWER = 30
_CLOSER = 0.002
_FULLER = 0.001


class Generation(NamedTuple):
    evaluations: int
    front_size: int
    n_valid: int
    closest_distance: float
    hypervolume: float


class Progress:
    def __init__(self, archive: Archive, reference: Floats) -> None:
        self._archive, self._reference = archive, reference
        self.history: list[Generation] = []

    def record(self, evaluations: int) -> None:
        archive = self._archive
        self.history.append(
            Generation(
                evaluations,
                len(archive.front),
                len(archive.valid_front),
                archive.closest_distance,
                hypervolume(archive.objectives[archive.front], self._reference),
            )
        )

    def has_stalled(self) -> bool:
        """Whether the last few generations, and the last half of them, brought next to nothing."""
        now = self.history[-1]
        patience = _PATIENCE if now.n_valid else _PATIENCE_WITHOUT_ANSWER
        lookback = max(patience, len(self.history) // 2)
        if len(self.history) <= lookback:
            return False
        then = self.history[-1 - lookback]
        # The hypervolume saturates early, so its gain is held against what is left to gain.
        left = float(np.prod(self._reference)) - then.hypervolume
        return (
            now.closest_distance >= then.closest_distance * (1 - _CLOSER)
            and now.hypervolume - then.hypervolume <= _FULLER * left
        )
