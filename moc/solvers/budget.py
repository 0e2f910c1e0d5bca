"""The rows and the time that one search has left."""

import math
import time

from moc.solvers.archive import Archive
from moc.solvers.settings import Search

PROVEN_STRATEGIES = 16
"""The strategies that get rows of their own to be tightened, proven minimal and confirmed."""


class Budget:
    def __init__(self, search: Search, archive: Archive) -> None:
        self.search, self._archive = search, archive
        self.spent = 0
        self._last_call = time.monotonic()
        self._deadline = self._last_call + (search.time_limit or math.inf)
        self._seconds_per_call = 0.0

    @property
    def left(self) -> int:
        return self.search.max_evaluations - self.spent

    def room(self, keep: float = 0) -> int:
        """The rows that can be scored now, with enough left to confirm all that prove valid.

        ``keep`` is a share of the whole budget to leave for later.
        """
        owed = min(len(self._archive.valid_front) + PROVEN_STRATEGIES, len(self._archive.valid))
        free = self.left - owed
        return max(min(math.ceil(free / 2), free - int(keep * self.search.max_evaluations)), 0)

    def has_time_for(self, n_calls: int) -> bool:
        return time.monotonic() + n_calls * self._seconds_per_call < self._deadline

    def charge(self, n_rows: int) -> None:
        """For a call to the model that has just returned."""
        now = time.monotonic()
        self._seconds_per_call, self._last_call = now - self._last_call, now
        self.spent += n_rows
