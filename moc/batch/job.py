"""One request, checked and ready to be run on any rows, in this process or another."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from moc.advice.advice import Brief, Consultation
from moc.common import limits
from moc.common.arrays import TINY
from moc.data.consequences import Mechanism
from moc.data.gower import Reference
from moc.data.original import Original
from moc.exact.atlas import Atlas
from moc.exact.beam import BeamSearch
from moc.exact.rehearsal import Rehearsal
from moc.models.model import as_original
from moc.problem.costs import Cost
from moc.problem.scorer import Scorer
from moc.problem.task import Task
from moc.results.collect import failure, result_of
from moc.results.result import Plans, Question, Reasons, Result
from moc.search.budget import Search, as_recorded
from moc.search.lockstep import run_together
from moc.search.run import SOLVERS, Run, SolverKind
from moc.space.encoded import EncodedConstraints
from moc.space.space import Space

Searching: TypeAlias = Run | Consultation | Rehearsal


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
    solvers: Sequence[SolverKind] = SOLVERS
    brief: Brief | None = None  # for advice
    atlas: Atlas | None = None  # if a stand-in may take the models' place

    def __post_init__(self) -> None:
        cells = self.search.max_evaluations * len(self.constraints.schema.features)
        what = "cells (max_evaluations times features)"
        limits.enforce(cells, limits.EVALUATED_CELLS, what, "Lower max_evaluations.")

    def task(self, row: Any) -> Task:
        return self.task_of(as_original(row, self.constraints.schema, self.scorer.models))

    def task_of(self, original: Original) -> Task:
        metric = self.reference.metric(original)
        space = Space(original, self.constraints, self.mechanism, metric.nearby())
        return Task(space, self.cost(original), metric, self.scorer)

    def solve(self, row: Any) -> Result:
        (result,) = solve_together([self], [row])
        if isinstance(result, Exception):
            raise result
        return result

    def failure(self, error: Exception) -> Result:
        """It has no original: the row itself may be what could not be read."""
        schema = self.constraints.schema
        nobody = Original(schema, schema.template)
        question = Question(nobody, self.scorer.target, as_recorded(self.search), self.seed)
        result = failure(error, question)
        if self.brief is None:
            return result
        plans = Plans.unchecked(np.arange(0), len(nobody.x), self.brief.caution)
        return replace(result, plans=replace(plans, reasons=Reasons.none(result.error)))

    def start(self, row: Any) -> Searching | Exception:
        try:
            task, solvers, start = self.task(row), self.solvers, time.monotonic()
            if compiled := self.atlas and self.atlas.compiled(task.space):
                solvers = (
                    solvers if self.brief else [*solvers, partial(BeamSearch, compiled=compiled)]
                )
            parts = task, _less(self.search, time.monotonic() - start), self.seed, solvers
            search = Consultation(*parts, self.brief) if self.brief else Run(*parts)
            return Rehearsal(search, compiled) if compiled else search
        except Exception as error:
            return error


def job_for(jobs: Sequence[Job], position: int) -> Job:
    """A batch has one job for all its rows, or one for each."""
    return jobs[position if len(jobs) > 1 else 0]


def solve_together(jobs: Sequence[Job], rows: Sequence[Any]) -> list[Result | Exception]:
    """Search for all the rows in step, each with its job. A row that raises gives its error.

    If the models do not confirm a rehearsal, the row begins again on them, with what is left.
    """
    start, outcomes = time.monotonic(), _attempt(jobs, rows)
    seconds = time.monotonic() - start
    again = {
        i: replace(jobs[i], atlas=None, search=_less(jobs[i].search, seconds, outcome.spent))
        for i, outcome in enumerate(outcomes)
        if isinstance(outcome, Rehearsal) and not outcome.is_confirmed
    }
    retried = _attempt([*again.values()], [rows[i] for i in again])
    for i, outcome in zip(again, retried, strict=True):
        outcomes[i] = outcome
    return [
        outcome if isinstance(outcome, Exception) else _result(outcome, job.search)
        for job, outcome in zip(jobs, outcomes, strict=True)
    ]


def _attempt(jobs: Sequence[Job], rows: Sequence[Any]) -> list[Searching | Exception]:
    started = [job.start(row) for job, row in zip(jobs, rows, strict=True)]
    runs = {i: run for i, run in enumerate(started) if not isinstance(run, Exception)}
    for (i, run), error in zip(runs.items(), run_together([*runs.values()]), strict=True):
        started[i] = run if error is None else _named(error, jobs[i], run.task)
    return started


def _less(search: Search, seconds: float, n_rows: int = 0) -> Search:
    limit = search.time_limit and max(search.time_limit - seconds, TINY)
    n_left = max(search.max_evaluations - n_rows, 1)
    return replace(search, time_limit=limit, max_evaluations=n_left)


def _named(error: Exception, job: Job, task: Task) -> Exception:
    try:
        job.constraints.schema.conform_one(task.space.original.frame)
    except ValueError as new_level:  # the likely cause, which the model may not name
        named = ValueError(f"{new_level} The model failed on this row ({type(error).__name__}).")
        named.__cause__ = error
        return named
    return error


def _result(run: Any, asked: Search) -> Result:
    if isinstance(run, Rehearsal):
        return replace(_result(run.search, asked), was_read=True)
    result = result_of(run) if isinstance(run, Run) else run.result()
    return replace(result, question=replace(result.question, search=as_recorded(asked)))
