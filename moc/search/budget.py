"""The rows and the time that one search may spend."""

import math
import time
from dataclasses import asdict, dataclass
from typing import Any

from moc.common import limits
from moc.common.checks import number, spellchecked, whole_number
from moc.common.examples import EXPLAINER, examples_start_with
from moc.search.archive import Archive

POLISHED_STRATEGIES = 16
"""So many strategies get rows of their own to be tightened, shown minimal and confirmed."""
SHARE_FOR_THE_FINISH = 0.1
"""A solver that could use the whole budget should leave this share of it."""
_GENERATIONS = 16  # few, as a call to the model costs much and each further row in it little
_POPULATION = (8, 250)  # a smaller one cannot hold a front; a larger one overshoots an early stop
_SECONDS_FOR_A_PROOF = 60.0  # rows do not bound a proof's time, and a deep forest's would never end
_SHARE_FOR_A_PROOF, _MOST_ROWS_FOR_A_PROOF = 0.5, 200  # the share is of both the rows and the time


@examples_start_with(EXPLAINER)
@spellchecked
@dataclass(frozen=True, kw_only=True)
class Search:
    """The budget for one row. The search ends sooner if the front stops improving.

    Parameters
    ----------
    max_evaluations
        The most rows handed to the model, the first sweep and the final checks included.
        A row counts once when several models or methods score it.
    population
        The size of the population, and of each generation's batch for the model.
        By default 250, or less for a small budget.
    time_limit
        Seconds after which no more batches are started. A search that it cuts short may give
        another answer next time. By default there is none, or 60 with ``exact``.
    exact
        Also prove the closest answer for each number of changes, or that none exists: see
        ``ParetoSet.proof``. It needs trees or a linear model, and refuses what it cannot encode.

    Examples
    --------
    >>> front = explainer.explain(row, target, search=moc.Search(max_evaluations=500))
    >>> int(front.history.evaluations.max()) <= 500
    True
    """

    max_evaluations: int = 4000
    population: int | None = None
    time_limit: float | None = None
    exact: bool = False

    def __post_init__(self) -> None:
        budget = whole_number(self.max_evaluations, "max_evaluations")
        limits.enforce(budget, limits.EVALUATIONS, "evaluations", "Lower max_evaluations.")
        object.__setattr__(self, "max_evaluations", budget)
        if self.population is not None:
            size = whole_number(self.population, "population", at_least=2)
            limits.enforce(size, limits.POPULATION, "as the population", "Lower it.")
            object.__setattr__(self, "population", size)
        if self.time_limit is not None:
            object.__setattr__(self, "time_limit", number(self.time_limit, "time_limit"))
            if not self.time_limit > 0:
                raise ValueError(f"time_limit must be above 0 seconds, not {self.time_limit}.")
        if self.exact not in (True, False):
            raise TypeError(f"exact must be True or False, not {self.exact!r}.")
        object.__setattr__(self, "exact", bool(self.exact))


def as_search(search: object) -> Search:
    if not isinstance(search, Search | None):
        raise TypeError(f"search must be a moc.Search(...), not {type(search).__name__}.")
    return search or Search()


def as_recorded(search: Search) -> dict[str, Any]:
    """The settings as a result stores them. The format has ``exact`` only if it is set."""
    return {name: value for name, value in asdict(search).items() if name != "exact" or value}


def seconds_for(search: Search) -> float | None:
    return search.time_limit or (_SECONDS_FOR_A_PROOF if search.exact else None)


def generation_size(search: Search) -> int:
    smallest, largest = _POPULATION
    return search.population or min(largest, max(smallest, search.max_evaluations // _GENERATIONS))


class Budget:
    """What one run has left of a ``Search``. With ``exact``, part is held back for the proof."""

    def __init__(self, search: Search, archive: Archive) -> None:
        self.search, self._archive = search, archive
        self.spent = 0
        self._last_call = time.monotonic()
        seconds, self._rows_for_a_proof = seconds_for(search) or math.inf, 0
        self._deadline = self._end = self._last_call + seconds
        if search.exact:
            self._deadline -= _SHARE_FOR_A_PROOF * seconds
            self._rows_for_a_proof = min(
                int(_SHARE_FOR_A_PROOF * search.max_evaluations), _MOST_ROWS_FOR_A_PROOF
            )
        self._seconds_per_call = 0.0

    @property
    def left(self) -> int:
        return self.search.max_evaluations - self.spent

    def room(self, keep: float = 0) -> int:
        """The rows that can be scored now, with enough left to confirm all that prove valid.

        ``keep`` is a share of the whole budget to leave for later.
        """
        to_confirm = min(
            len(self._archive.valid_front) + POLISHED_STRATEGIES, len(self._archive.valid)
        )
        free = self.left - to_confirm
        kept = max(int(keep * self.search.max_evaluations), self._rows_for_a_proof)
        # Each new row may prove valid and need a second scoring, so only half the room is given.
        return max(min(math.ceil(free / 2), free - kept), 0)

    def release(self, seconds_used: float = 0) -> None:
        """Free what was held back for the proof, less the seconds that parsing the model took."""
        self._deadline, self._rows_for_a_proof = self._end - seconds_used, 0

    def seconds_left(self, n_calls: int) -> float:
        """The seconds that would be left after so many more calls to the model."""
        return self._deadline - time.monotonic() - n_calls * self._seconds_per_call

    def resume(self) -> None:
        """Leave the time since the last call out of the estimate of how long a call takes."""
        self._last_call = time.monotonic()

    def has_time_for(self, n_calls: int) -> bool:
        return self.seconds_left(n_calls) > 0

    def charge(self, n_rows: int) -> None:
        """Count a call to the model that has just returned."""
        now = time.monotonic()
        self._seconds_per_call, self._last_call = now - self._last_call, now
        self.spent += n_rows
