"""The rows of a portfolio, each with its own question, and what actions do for them."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from moc.advice.round_grid import Menus
from moc.batch.job import Job, job_for
from moc.common.arrays import Floats, Ints
from moc.data.gower import Reference
from moc.data.original import Original
from moc.portfolio.actions import Action, Actions
from moc.problem.targets import Scores
from moc.problem.task import Task
from moc.search.lockstep import run_together

_CELLS_PER_CALL = 2_000_000  # bounds the memory
_AT_ONCE = 250  # people, who take some 50 kB each


class Trial:
    """Some actions, on one person. The effort of one that does not work is infinite."""

    def __init__(self, task: Task, actions: Actions) -> None:
        self.task, self._actions = task, actions
        self.error: Exception | None = None
        self.is_met = False
        self.effort: Floats = np.full(len(actions), np.inf)
        self.row, self.n_changes = task.space.x, 0  # after the easiest that works

    def steps(self) -> Generator[Floats, Scores, None]:
        space = self.task.space
        proposed, is_possible = self._actions.taken_in(space)
        new_values, rows, is_allowed = space.settle(proposed[is_possible])
        tried = np.flatnonzero(is_possible)[is_allowed]
        new_values, rows = new_values[is_allowed], rows[is_allowed]
        scores = yield np.vstack([space.x, rows])
        self.is_met, works = bool(scores.gap[0] == 0), scores.gap[1:] == 0
        if works.any() and not self.is_met:
            self.effort[tried[works]] = self.task.cost.distance(new_values[works])
            easiest = self.effort[tried].argmin()
            self.row = rows[easiest].copy()
            self.n_changes = int((new_values[easiest] != space.x).sum())


def try_out(tasks: Sequence[Task], actions: Sequence[Action]) -> list[Trial]:
    """In shared calls to the user's model."""
    if not tasks:
        return []
    schema = tasks[0].space.original.schema
    laid_out = Actions(actions, schema.features)
    trials = [Trial(task, laid_out) for task in tasks]
    size = max(_CELLS_PER_CALL // ((1 + len(actions)) * schema.template.shape[1]), 1)
    for part in (trials[start : start + size] for start in range(0, len(trials), size)):
        for trial, error in zip(part, run_together(part), strict=True):
            trial.error = error
    return trials


class People:
    """``jobs`` are those of advice: one for all the rows, or one for each."""

    def __init__(self, jobs: Sequence[Job], rows: pd.DataFrame) -> None:
        assert jobs[0].brief is not None
        self.jobs, self.rows, self.seed = jobs, rows, jobs[0].seed
        self.schema, self.survey = jobs[0].constraints.schema, jobs[0].brief.survey
        # No action is measured against the data, so nobody need wait for all of it to be sorted.
        self._reference = Reference(jobs[0].reference.data[:1], neighbors=1)

    def trials(
        self, actions: Sequence[Action], order: Ints | None = None
    ) -> Iterator[tuple[int, Trial | Exception]]:
        """By position. A row that raises gives its error."""
        order = np.arange(len(self.rows)) if order is None else order
        for start in range(0, len(order), _AT_ONCE):
            asked = dict(self._tasks(order[start : start + _AT_ONCE]))
            tasks = {i: task for i, task in asked.items() if isinstance(task, Task)}
            yield from ((i, error) for i, error in asked.items() if isinstance(error, Exception))
            for i, trial in zip(tasks, try_out([*tasks.values()], actions), strict=True):
                yield i, trial.error or trial

    def _tasks(self, positions: Ints) -> Iterator[tuple[int, Task | Exception]]:
        originals: Sequence[Original | None] = [None] * len(positions)
        with suppress(ValueError):  # a row is faulty or has a new level, so each is read alone
            frame = self.schema.conform(self.rows.iloc[positions], "rows")
            originals = Original.each_of(self.schema, frame)
        for i, original in zip(positions.tolist(), originals, strict=True):
            job = replace(job_for(self.jobs, i), reference=self._reference)
            try:
                task = job.task_of(original) if original else job.task(self.rows.iloc[[i]])
                yield i, replace(task, space=Menus(task.space, self.survey).unrounded)
            except Exception as error:
                yield i, error
