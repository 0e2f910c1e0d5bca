"""What a solver is."""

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
    """Whether only the digits to which a row is stated keep a lower bound below its distance."""
    return bound >= distance * (1 - 1e-8) - ROUNDING


class Solver(ABC):
    """Proposes rows for a problem. It never scores one itself, and never writes to the archive.

    Solvers take turns on one archive, so each starts from what those before it found.
    """

    is_exhaustive = False
    """Set once no allowed row can add anything. Later solvers are skipped."""
    lower_bounds: Floats | None = None
    """If it proves any: the distance that no row beats with one change, with two, and so on.

    The last holds for any more changes too.
    """
    tested_steps: tuple[str, ...] = ()
    """The model's steps that those bounds take on trial."""

    def __init__(
        self, problem: Problem, archive: Archive, budget: Budget, rng: np.random.Generator
    ) -> None:
        self.problem, self.archive, self.budget, self.rng = problem, archive, budget, rng

    @abstractmethod
    def propose(self) -> Iterator[Candidates]:
        """Yield ``archive.candidates(actions)``, for actions that lie on the space's grid.

        Each yield is one call to the model, after which the rows are the archive's newest entries.
        A solver that runs out of time, or yields more than ``budget.room()``, is not resumed.
        """
