"""One request, checked and ready to be run on any rows, in this process or another."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from moc.common import limits
from moc.common.arrays import TINY
from moc.common.checks import listing
from moc.data.dataset import Dataset
from moc.data.original import Original
from moc.exact.beam import BeamSearch
from moc.exact.prover import Prover, refuse_the_unprovable
from moc.models.codes import values_in_gaps
from moc.models.compiled.model import CompiledModel
from moc.models.model import as_original
from moc.models.predictor import CompiledScorer, Predictor, Steps
from moc.problem.constraints.base import Constraint
from moc.problem.costs import Cost
from moc.problem.objectives import STANDARD_OBJECTIVES, Objective, UserObjective
from moc.problem.problem import Problem
from moc.problem.targets import Target
from moc.problem.user_function import UserFunction
from moc.results.collect import failure, result_of
from moc.results.result import Plans, Question, Result
from moc.search.budget import Search, as_recorded
from moc.search.enumeration import Enumeration
from moc.search.local.solver import LocalSearch
from moc.search.nsga2.solver import Nsga2
from moc.search.run import Run, run_together
from moc.search.solver import Solver

J = TypeVar("J", bound="Job")

HEURISTICS: tuple[type[Solver], ...] = (Enumeration, Nsga2, LocalSearch)
"""The solvers that need nothing but scores."""
SOLVERS: tuple[type[Solver], ...] = (*HEURISTICS, BeamSearch, Prover)
"""They take turns in this order. A solver that does not apply to a problem proposes nothing."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """All of a ``Problem`` but the row, and how to solve it."""

    dataset: Dataset
    predictor: Predictor
    target: Target
    constraints: Sequence[Constraint] = ()
    default_constraints: Sequence[Constraint] = ()  # those that this kind of job adds by itself
    objectives: Sequence[Objective] = STANDARD_OBJECTIVES
    cost: Callable[[Original], Cost]
    search: Search
    seed: int
    solvers: Sequence[type[Solver]] = SOLVERS

    def __post_init__(self) -> None:
        cells = self.search.max_evaluations * len(self.dataset.schema.features)
        what = "cells (max_evaluations times features)"
        limits.enforce(cells, limits.EVALUATED_CELLS, what, "Lower max_evaluations.")
        if self.search.exact:
            refuse_the_unprovable(
                self.predictor.parsed, self.target, self.constraints, self.dataset
            )

    def problem(self, row: Any) -> Problem:
        """``row`` is as the user gave it, or an ``Original``."""
        if not isinstance(row, Original):
            row = as_original(row, self.dataset.schema, self.predictor.models)
        constraints = (*self.constraints, *self.default_constraints)
        question = self.target, self.objectives, constraints, self.cost(row)
        return Problem(row, *question, self.dataset, self.predictor)

    def solve(self, row: Any) -> Result:
        (result,) = solve_together([self], [row])
        if isinstance(result, Exception):
            raise result
        return result

    def steps(self, problem: Problem) -> Steps[Result]:
        """Search on the compiled models if there are any.

        If there are none, or the real models disagree with them, search on the real models.
        """
        search, start = self.search, time.monotonic()
        problem.compiled = self._compiled_for(problem)
        if problem.compiled:
            scorer = CompiledScorer(problem.compiled, self.target, problem.original.x)
            steps = self._search(problem, _remaining_budget(search, start))
            run, plans = yield from scorer.answer(steps)
            if (yield from run.verify(scorer)):
                return replace(result_of(problem, self.search, run, plans), was_read=True)
            problem.compiled, search = None, _remaining_budget(search, start, scorer.n_passed_on)
        run, plans = yield from self._search(problem, search)
        return result_of(problem, self.search, run, plans)

    def failure(self, error: Exception) -> Result:
        """The result for a row that raised. It has no original, as the row may be unreadable."""
        blank, names = Original.blank(self.dataset.schema), [each.name for each in self.objectives]
        question = Question(blank, self.target, as_recorded(self.search), self.seed, tuple(names))
        return failure(error, question)

    def shared_options(self) -> dict[str, Any]:
        """What a checkpoint compares, besides what every job has. All rows of a batch share it."""
        names = [objective.name for objective in self.objectives[len(STANDARD_OBJECTIVES) :]]
        return {"objectives": names} if names else {}

    def row_options(self) -> dict[str, Any]:
        """The same for the options that ``PerRow`` can set."""
        return {}

    def user_functions(self) -> dict[int, UserFunction]:
        """The user's functions behind some objectives, by column. A checkpoint compares outputs."""
        columns = enumerate(self.objectives)
        return {m: each.function for m, each in columns if isinstance(each, UserObjective)}

    def _compiled_for(self, problem: Problem) -> CompiledModel | None:
        return self.predictor.compiled_for(problem.space.grid)

    def _search(self, problem: Problem, search: Search) -> Steps[tuple[Run, Plans | None]]:
        run = Run(problem, search, self.seed, self.solvers)
        yield from run.steps()
        return run, None


def job_for(jobs: Sequence[J], position: int) -> J:
    """A batch has one job for all its rows, or one for each."""
    return jobs[position if len(jobs) > 1 else 0]


def solve_together(jobs: Sequence[Job], rows: Sequence[Any]) -> list[Result | Exception]:
    """Solve each row with its job, in shared calls. A row that raises gets its error."""
    outcomes: dict[int, Result | Exception] = {}
    problems = {}
    for i, (job, row) in enumerate(zip(jobs, rows, strict=True)):
        try:
            problems[i] = job.problem(row)
        except Exception as error:
            outcomes[i] = error
    searches = [(problem, jobs[i].steps(problem)) for i, problem in problems.items()]
    for (i, problem), outcome in zip(problems.items(), run_together(searches), strict=True):
        outcomes[i] = _with_cause(outcome, problem) if isinstance(outcome, Exception) else outcome
    return [outcomes[i] for i in range(len(rows))]


def _remaining_budget(search: Search, start: float, n_rows: int = 0) -> Search:
    """The budget that is left after the time since ``start``, and after so many rows."""
    limit = search.time_limit and max(search.time_limit - (time.monotonic() - start), TINY)
    n_left = max(search.max_evaluations - n_rows, 1)
    return replace(search, time_limit=limit, max_evaluations=n_left)


def _with_cause(error: Exception, problem: Problem) -> Exception:
    """If the row has a level that the data lacks, say so: the model's error may not name it."""
    try:
        problem.dataset.schema.conform_one(problem.original.frame)
    except ValueError as new_level:
        named = ValueError(f"{new_level} The model failed on this row ({type(error).__name__}).")
        named.__cause__ = error
        return named
    is_about_a_value = isinstance(error, KeyError) or re.search("NaN|[Uu]nknown", str(error))
    if is_about_a_value and (names := list(values_in_gaps(problem.dataset.sample))):
        error.add_note(
            f"moc tries whole numbers between those that the data has in {listing(names)}. If "
            "a column holds codes, name it in Explainer(categorical=[...])."
        )
    return error
