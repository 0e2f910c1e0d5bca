"""The rows and the time that one search has left."""

import math
import time

from moc.solvers.archive import Archive
from moc.solvers.settings import Search, seconds_for

PROVEN_STRATEGIES = 16
"""The strategies that get rows of their own to be tightened, proven minimal and confirmed."""
_ROWS_FOR_PROOFS, _SHARE_FOR_PROOFS = 200, 0.5  # the first at most; the share is also of the time


class Budget:
    def __init__(self, search: Search, archive: Archive) -> None:
        self.search, self._archive = search, archive
        self.spent = 0
        self._last_call = time.monotonic()
        seconds, self._held = seconds_for(search) or math.inf, 0
        self._deadline = self._end = self._last_call + seconds
        if search.exact:
            self._deadline -= _SHARE_FOR_PROOFS * seconds
            self._held = min(int(_SHARE_FOR_PROOFS * search.max_evaluations), _ROWS_FOR_PROOFS)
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
        kept = max(int(keep * self.search.max_evaluations), self._held)
        return max(min(math.ceil(free / 2), free - kept), 0)

    def release(self, seconds_used: float = 0) -> None:
        """Free the rows and the time held back for proofs, less any used before the search."""
        self._deadline, self._held = self._end - seconds_used, 0

    def seconds_left(self, n_calls: int) -> float:
        """Apart from those that so many calls will take."""
        return self._deadline - time.monotonic() - n_calls * self._seconds_per_call

    def resume(self) -> None:
        """The time since the last call went on work that will not come with every call."""
        self._last_call = time.monotonic()

    def has_time_for(self, n_calls: int) -> bool:
        return self.seconds_left(n_calls) > 0

    def charge(self, n_rows: int) -> None:
        """For a call to the model that has just returned."""
        now = time.monotonic()
        self._seconds_per_call, self._last_call = now - self._last_call, now
        self.spent += n_rows
