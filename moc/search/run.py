"""One task from start to end: the solvers in turn, then the finish."""

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from moc.common.arrays import Floats, Ints
from moc.problem.targets import Scores
from moc.problem.task import Task
from moc.search.archive import ORIGINAL, Archive, Candidates
from moc.search.budget import Budget, Search
from moc.search.enumeration import Enumeration
from moc.search.finish import Finish
from moc.search.nsga2 import Nsga2
from moc.search.solver import Solver

Steps: TypeAlias = Generator[Floats, Scores, None]
SolverKind: TypeAlias = Callable[[Task, Archive, Budget, np.random.Generator], Solver]

SOLVERS: Sequence[SolverKind] = (Enumeration, Nsga2)


class Run:
    """``steps()`` yields encoded rows and is sent their scores, so that runs can share calls."""

    def __init__(
        self, task: Task, search: Search, seed: int, solvers: Sequence[SolverKind] = SOLVERS
    ) -> None:
        self.task, self.seed, self._solvers = task, seed, solvers
        self.archive = Archive(task, search.max_evaluations)
        self.budget = Budget(search, self.archive)
        self.finish = Finish(task, self.archive, self.budget)
        self.already_met = self.is_exhaustive = False
        self.lower_bounds: Floats | None = None
        self.tested_steps: tuple[str, ...] = ()

    def steps(self) -> Steps:
        archive, space = self.archive, self.task.space
        yield from self._score(archive.measure(space.x[None], space.x[None]))
        self.already_met = archive.scores.gap[ORIGINAL] == 0 and space.admits_original
        if self.already_met:
            archive.front, archive.is_valid[ORIGINAL] = np.array([ORIGINAL]), True
        else:
            yield from self._solve()
            yield from self._finish()
        archive.note_progress(self.spent)

    @property
    def spent(self) -> int:
        """The rows that the model has been given."""
        return self.budget.spent

    @property
    def final(self) -> "Run":
        return self

    def kept(self) -> Ints:
        """The entries that the result will hold, and the original."""
        return np.union1d([ORIGINAL, *self.finish.strategies()], self.archive.front)

    def _finish(self) -> Steps:
        yield from self._follow(self.finish.polish(self.is_exhaustive), calls_to_come=1)
        yield from self._confirm()

    def _solve(self) -> Steps:
        rng = np.random.default_rng(self.seed)
        for kind in self._solvers:
            solver = kind(self.task, self.archive, self.budget, rng)
            yield from self._follow(solver.propose(), calls_to_come=2)
            self.is_exhaustive, self.lower_bounds = solver.is_exhaustive, solver.lower_bounds
            self.tested_steps = solver.tested_steps
            if self.is_exhaustive:
                break
        self.budget.release()

    def _follow(self, proposals: Iterator[Candidates], calls_to_come: int) -> Steps:
        """Score what is proposed for as long as the budget lasts. The first call is always made.

        Time is held back for the calls to come: one for the finish, and one to confirm.
        """
        for candidates in filter(len, proposals):
            room = self.budget.room()
            is_late = self.archive.size > 1 and not self.budget.has_time_for(1 + calls_to_come)
            if is_late or not room:
                return
            yield from self._score(candidates[:room])
            self.archive.note_progress(self.spent)
            if len(candidates) > room:
                return

    def _ask(self, rows: Floats) -> Generator[Floats, Scores, Scores]:
        return (yield rows)

    def _score(self, candidates: Candidates) -> Steps:
        scores = yield from self._ask(candidates.rows)
        self.budget.charge(len(candidates))
        self.archive.add(candidates, scores)

    def _confirm(self) -> Steps:
        """Score the valid rows once more as returned, since batch size can alter the last bits.

        A row that the budget cannot confirm is not returned.
        """
        archive = self.archive
        confirmed = np.zeros_like(archive.is_valid)
        while len(entries := (returned := self.finish.returned())[~confirmed[returned]]):
            if not self.budget.left:
                archive.retract(np.flatnonzero(archive.is_valid & ~confirmed))
                return
            entries = archive.in_order(entries[: self.budget.left])
            scores = yield archive.rows[entries]
            self.budget.charge(len(entries))
            confirmed[entries] = True
            if len(failed := np.flatnonzero(scores.gap > 0)):
                archive.retract(entries[failed], scores[failed])
