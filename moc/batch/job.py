"""One request, checked and ready to be run on any rows, in this process or another."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from moc.common import limits
from moc.data.decoder import Original
from moc.problem.cost import Cost
from moc.problem.metric import Metric, Reference
from moc.problem.scorer import Scorer
from moc.problem.task import Task
from moc.results.collect import failure, result_of
from moc.results.result import Question, Result
from moc.solvers.base import Solver
from moc.solvers.lockstep import run_together
from moc.solvers.run import SOLVERS, Run
from moc.solvers.settings import Search
from moc.space.consequences import Mechanism
from moc.space.encoded import EncodedConstraints
from moc.space.space import Space


@dataclass(frozen=True)
class Job:
    """All of a ``Task`` but the row, and how to solve it."""

    reference: Reference
    mechanism: Mechanism
    constraints: EncodedConstraints
    cost: Callable[[Original], Cost]
    scorer: Scorer
    search: Search
    seed: int
    solvers: Sequence[type[Solver]] = SOLVERS

    def __post_init__(self) -> None:
        cells = self.search.max_evaluations * len(self.constraints.schema.features)
        what = "cells (max_evaluations times features)"
        limits.enforce(cells, limits.EVALUATED_CELLS, what, "Lower max_evaluations.")

    def task(self, row: Any) -> Task:
        schema = self.constraints.schema
        original = Original(schema, schema.conform_one(row))
        metric = Metric(self.reference.data, original, self.reference.neighbors)
        space = Space(original, self.constraints, self.mechanism, metric.nearby())
        return Task(space, self.cost(original), metric, self.scorer)

    def solve(self, rows: Sequence[Any]) -> list[Result | Exception]:
        """Search for all the rows in step. A row that raises gives its error."""
        started = [self._start(row) for row in rows]
        errors = iter(run_together([run for run in started if isinstance(run, Run)]))
        return [
            (next(errors) or result_of(run)) if isinstance(run, Run) else run for run in started
        ]

    def failure(self, error: Exception) -> Result:
        """It has no original: the row itself may be what could not be read."""
        schema = self.constraints.schema
        nobody = Original(schema, schema.template)
        return failure(error, Question(nobody, self.scorer.target, asdict(self.search), self.seed))

    def _start(self, row: Any) -> Run | Exception:
        try:
            return Run(self.task(row), self.search, self.seed, self.solvers)
        except Exception as error:
            return error
