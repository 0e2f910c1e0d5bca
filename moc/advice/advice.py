"""One person's advice: a run for each task in turn, the strictest first, until one has plans."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from moc.advice.caution import Caution
from moc.advice.obstacles import obstacles, unconstrained
from moc.advice.perturbation import PerturbationTest
from moc.advice.plan_search import PlanSearch
from moc.advice.readings import n_witnesses
from moc.advice.reasons import N_REASONS, Asking, Inquiry
from moc.advice.round_grid import Menus
from moc.advice.survey import Survey
from moc.common.arrays import TINY, Floats
from moc.problem.costs import Factors
from moc.problem.objectives import DISTANCE
from moc.problem.task import Task
from moc.results.collect import result_of
from moc.results.result import Plans, Reasons, Result
from moc.search.archive import ORIGINAL, Candidates
from moc.search.budget import Search, generation_size
from moc.search.run import Run, SolverKind, Steps
from moc.search.solver import Solver
from moc.space.clauses import Clause
from moc.space.grounds import grounds_of
from moc.space.space import Space

# Shares of the rows that are left. What a run does not use goes to the next.
_TO_SEARCH, _TO_CHECK = 0.38, 0.5
_LEAST_ROWS = 40  # with fewer left, a plan could not be both found and checked
# Generations are larger than for a whole front, and so fewer, since the checks take calls too:
# in the first run, in a later one, and in one that starts from valid rows.
_FIRST, _LATER, _SEEDED = 1.6, 2.6, 5.0
_SEEDS = 30
_TO_REASONS = 1 / 3  # of the budget, at most; on a usual table they take a tenth
_SECOND_BEST = 0.5  # of the caution, for a person who cannot reach all of it


@dataclass(frozen=True)
class Brief:
    """What makes a question one for advice."""

    survey: Survey
    factors: Factors
    standard: Caution
    k: int
    caution: float


class Consultation:
    """The reasons for the decision, and then:

    1. Sturdy plans of moves that help on the model's trend, and that the trend accepts too.
    2. Sturdy plans of any moves, by half the caution: the trend may not fit, or be out of reach.
    3. If those met no valid row, any valid plan at all. If there is none, any without the
       constraints, to say which of them bind.
    4. Any valid plan in round numbers, starting from the valid rows so far.
    """

    def __init__(
        self, task: Task, search: Search, seed: int, solvers: Sequence[SolverKind], brief: Brief
    ) -> None:
        self.task, self._search, self._seed, self._brief = task, search, seed, brief
        self._solvers, self._menus = solvers, Menus(task.space, brief.survey)
        self._started, self._runs = time.monotonic(), list[PlanSearch]()
        self._obstacles: tuple[tuple[Clause, ...], ...] | None = None
        self._spent_before = len(brief.standard.edges) * n_witnesses(search.max_evaluations)

    def steps(self) -> Asking[None]:
        yield from self._inquire()
        yield from self._search_for_plans()
        if len((run := self.final).plans) and self._seconds() != TINY:
            yield from run.find_reserves(self._left())

    def _search_for_plans(self) -> Steps:
        for task, caution in self._tasks_for_sturdy_plans():
            if self._can_go_on():
                run = self._plan(task, self._plateau(caution))
                yield from run.steps()
                if run.already_met or len(run.plans):
                    return

        seeds, lesser_caution = self._valid_so_far()
        if not len(seeds):
            run = self._plan(self._task(self._menus.unrounded, 0), None)
            yield from run.steps()
            if run.already_met:
                return
            if not len(run.plans):
                yield from self._look_for_obstacles()
                return
            seeds = run.archive.actions[run.plans]
            if self._menus.are_round(seeds) or not self._can_go_on():
                return
        yield from self._plan(self._task(self._menus.round, lesser_caution), None, seeds).steps()

    def result(self) -> Result:
        brief = self._brief
        run = self.final
        entries = np.array([ORIGINAL]) if run.already_met else run.plans
        plans = Plans.unchecked(entries, len(self.task.space.x), brief.caution)
        for place, entry in enumerate(run.plans.tolist()):
            checked = run.ranges[entry]
            plans.sturdy[place], plans.up_to[place] = run.plateau is not None, checked.up_to
            plans.is_open[place] = checked.is_open & (not brief.standard.is_interval)
        movable, constraints = self._menus.unrounded.grid.movable, self.task.space.constraints
        held = constraints.fixed | ~(movable | constraints.is_child)
        plans = replace(
            plans,
            obstacles=self._obstacles,
            reasons=self._reasons,
            reserves=(*run.reserves.tolist(), *run.last_resorts.tolist()),
            n_last_resorts=len(run.last_resorts),
            considered=tuple(np.flatnonzero(movable).tolist()),
            held=tuple(np.flatnonzero(held).tolist()),
        )
        result = result_of(run, plans)
        grounds = () if len(entries) else tuple(self._grounds())
        return replace(result, question=replace(result.question, grid=grounds))

    @property
    def final(self) -> PlanSearch:
        return next((run for run in reversed(self._runs) if len(run.plans)), self._runs[-1])

    def _inquire(self) -> Asking[None]:
        """The reasons try rows that break the constraints. A model may refuse those, yet advise."""
        task, n_rows = replace(self.task, space=self._menus.unrounded), _TO_REASONS * self._left()
        inquiry = Inquiry(task, self._brief.standard, N_REASONS, int(n_rows), self._is_early)
        try:
            yield from inquiry.steps()
            self._reasons = inquiry.reasons
        except Exception as error:
            self._reasons = Reasons.none(f"{type(error).__name__}: {error}")
        self._spent_before += inquiry.spent

    def _is_early(self) -> bool:
        limit = self._search.time_limit
        return not limit or time.monotonic() - self._started < _TO_REASONS * limit

    def _tasks_for_sturdy_plans(self) -> Iterator[tuple[Task, float]]:
        menus, standard, caution = self._menus, self._brief.standard, self._brief.caution
        if caution:
            best = menus.helpful(standard, self.task.cost) if standard.has_trend else None
            yield self._task(best or menus.ladders(standard), caution, with_trend=True), caution
        caution *= _SECOND_BEST
        yield self._task(menus.ladders(standard), caution), caution

    def _plateau(self, caution: float) -> PerturbationTest:
        standard, percentiles = self._brief.standard, self._brief.survey.percentiles
        radius, overshoots = standard.radius(caution), not standard.is_interval
        return PerturbationTest(self._menus.unrounded, percentiles, radius, overshoots, self._seed)

    def _can_go_on(self) -> bool:
        return self._left() >= _LEAST_ROWS and self._seconds() != TINY

    def _task(self, space: Space, caution: float, with_trend: bool = False) -> Task:
        return replace(self.task, space=space, bars=self._brief.standard.bars(caution, with_trend))

    def _plan(
        self, task: Task, plateau: PerturbationTest | None, seeds: Floats | None = None
    ) -> PlanSearch:
        left, brief, solvers = self._left(), self._brief, list(self._solvers)
        if is_seeded := seeds is not None:
            solvers.insert(0, partial(_Seeds, actions=seeds))
        to_search = max(int(_TO_SEARCH * left), min(left, _LEAST_ROWS // 2))
        run = PlanSearch(
            task,
            self._part(to_search, is_seeded),
            self._seed,
            solvers,
            k=brief.k,
            menus=self._menus,
            plateau=plateau,
            far_bars=brief.standard.bars(min(brief.caution, 1) / 2 * (plateau is not None)),
            rows_for_checks=min(int(_TO_CHECK * left), left - to_search),
            spent_before=self._search.max_evaluations - left,
        )
        self._runs.append(run)
        return run

    def _left(self) -> int:
        spent = self._runs[-1].spent if self._runs else self._spent_before
        return self._search.max_evaluations - spent

    def _seconds(self) -> float | None:
        """For the next run: half of what is left."""
        limit = self._search.time_limit
        return limit and max((self._started + limit - time.monotonic()) / 2, TINY)

    def _part(self, n_rows: int, is_seeded: bool = False) -> Search:
        part = replace(self._search, max_evaluations=n_rows, time_limit=self._seconds())
        as_if = int(n_rows * (_SEEDED if is_seeded else _LATER if self._runs else _FIRST))
        usual = generation_size(replace(part, max_evaluations=as_if))
        return replace(part, population=usual)

    def _valid_so_far(self) -> tuple[Floats, float]:
        """Rows that met the target but were not sturdy, and half the caution that the best met."""
        brief, actions = self._brief, [self.task.space.x[None][:0]]
        met: list[float] = []
        effort: list[float] = []
        for archive in (run.archive for run in self._runs):
            entries = np.setdiff1d(
                np.flatnonzero(archive.scores.gap[: archive.size] == 0), ORIGINAL
            )
            actions.append(archive.actions[entries])
            met.extend(
                brief.standard.caution_met(archive.scores.margins[entries], archive.task.bars)
            )
            effort.extend(archive.objectives[entries, DISTANCE])
        caution = min(max([0.0, *met]) / 2, 1)
        best = np.lexsort((np.array(effort), np.array(met) < caution))[:_SEEDS]
        return np.vstack(actions)[best], caution

    def _look_for_obstacles(self) -> Steps:
        space, brief, menus = self.task.space, self._brief, self._menus
        is_limited = space.constraints.given.describe() or menus.unfilled
        if is_limited and self._can_go_on():
            task = unconstrained(self.task, menus, brief.survey, brief.standard)
            run = Run(task, self._part(self._left()), self._seed, self._solvers)
            yield from run.steps()
            found = obstacles(space, menus, run.archive)
            self._obstacles = found if found or not len(run.archive.valid) else None

    def _grounds(self) -> Iterator[Clause]:
        names = [self.task.space.original.schema.names[j] for j in self._menus.unfilled]
        yield from (c for c in grounds_of(self.task.space) if c.features[0] not in names)
        yield from (Clause("unfilled", (name,)) for name in names)
        if self._brief.survey.pairs:
            yield Clause("pairs")


class _Seeds(Solver):
    """Proposes what earlier runs found."""

    def __init__(self, *parts: Any, actions: Floats) -> None:
        super().__init__(*parts)
        self._actions = actions

    def propose(self) -> Iterator[Candidates]:
        yield self.archive.candidates(self.task.space.grid.snap(self._actions))
