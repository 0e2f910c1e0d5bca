"""How long to search."""

from dataclasses import dataclass

from moc import limits
from moc.checks import number, spellchecked, whole_number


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
        another answer next time.
    """

    max_evaluations: int = 4000
    population: int | None = None
    time_limit: float | None = None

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


def generation_size(search: Search) -> int:
    return search.population or min(250, max(8, search.max_evaluations // 16))
