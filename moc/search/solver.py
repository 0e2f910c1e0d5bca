"""What every solver does: propose rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from moc.common.arrays import Floats
from moc.data.gower import ROUNDING
from moc.problem.problem import Candidates, Problem
from moc.search.archive import Archive
from moc.search.budget import Budget


def is_closed(bound: Any, distance: Any) -> Any:
    """Whether a lower bound reaches a distance, up to the digits to which a row is stated."""
    return bound >= distance * (1 - 1e-8) - ROUNDING


class Solver(ABC):
    """Proposes rows for a problem. It never scores one itself, and never writes to the archive.

    Solvers take turns on one archive, so each starts from what those before it found.
    """

    is_exhaustive = False
    """A solver sets this once no allowed row can add anything. Later solvers are then skipped."""
    lower_bounds: Floats | None = None
    """The distances that no valid row can beat with one change, with two, and so on, if proved.

    The last bound holds for any greater number of changes too.
    """
    tested_steps: tuple[str, ...] = ()
    """Steps of the model's pipeline whose behaviour those bounds know only from trials."""
    may_leave_the_closest = False
    """Whether a later solver ``finds_the_closest``, so that this one need not work on that."""

    def __init__(
        self, problem: Problem, archive: Archive, budget: Budget, rng: np.random.Generator
    ) -> None:
        self.problem, self.archive, self.budget, self.rng = problem, archive, budget, rng

    @classmethod
    def finds_the_closest(cls, problem: Problem) -> bool:
        """Whether it needs no more than some valid row to find the closest one, or nearly."""
        return False

    @abstractmethod
    def propose(self) -> Iterator[Candidates]:
        """Yield ``archive.candidates(actions)``, for actions that lie on the space's grid.

        Each yield is one call to the model, after which the rows are the archive's newest entries.
        A solver that runs out of time, or yields more than ``budget.room()``, is not resumed.
        """
