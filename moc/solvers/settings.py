"""How long to search."""

from dataclasses import asdict, dataclass
from typing import Any

from moc.common import limits
from moc.common.checks import number, spellchecked, whole_number
from moc.common.examples import EXPLAINER, examples_start_with

_GENERATIONS = 16  # a call to the model costs much, and each further row in it little
_POPULATION = (8, 250)  # fewer cannot hold a front; more would overshoot an early stop
_SECONDS_FOR_A_PROOF = 60.0  # rows do not bound its time, and a deep forest's would never end


@examples_start_with(EXPLAINER)
@spellchecked
@dataclass(frozen=True, kw_only=True)
class Search:
    """The effort spent on one row. The search ends sooner if the front stops improving.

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
    """A result that uses no newer setting is stored as it always was."""
    return {name: value for name, value in asdict(search).items() if name != "exact" or value}


def seconds_for(search: Search) -> float | None:
    return search.time_limit or (_SECONDS_FOR_A_PROOF if search.exact else None)


def generation_size(search: Search) -> int:
    smallest, largest = _POPULATION
    return search.population or min(largest, max(smallest, search.max_evaluations // _GENERATIONS))
