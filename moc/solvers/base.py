"""What a solver is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from moc.problem.task import Task
from moc.solvers.archive import Archive, Candidates
from moc.solvers.budget import Budget


class Solver(ABC):
    """Proposes rows for a task. It never calls the model, and never writes to the archive.

    Solvers take turns on one archive, so each starts from what those before it found.
    """

    is_exhaustive = False
    """Set once no allowed row can add anything. Later solvers are skipped."""

    def __init__(
        self, task: Task, archive: Archive, budget: Budget, rng: np.random.Generator
    ) -> None:
        self.task, self.archive, self.budget, self.rng = task, archive, budget, rng

    @abstractmethod
    def propose(self) -> Iterator[Candidates]:
        """Yield ``archive.candidates(actions)``, for actions that lie on the space's grid.

        Each yield is one call to the model, after which the rows are the archive's newest entries.
        A solver that runs out of time, or yields more than ``budget.room()``, is not resumed.
        """
