"""Advice: the same problem with effort as its distance, round values and a demand on safety."""

import math
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from moc.common.arrays import TINY, Floats, digest
from moc.data.original import Original
from moc.data.rules import Rules
from moc.job import HEURISTICS, Job
from moc.models.compiled.model import CompiledModel
from moc.models.predictor import Steps
from moc.models.scores import DataScores
from moc.problem.constraints.bounding import NoFill, Protected
from moc.problem.constraints.clauses import Clause
from moc.problem.constraints.joint import PlausiblePairs, Together
from moc.problem.costs import Effort, EffortFactors, cost_of_effort
from moc.problem.objectives import DISTANCE
from moc.problem.problem import Problem
from moc.problem.targets import Target
from moc.problem.user_function import UserFunction
from moc.recourse.alternatives.collect import alternatives_of, unrated
from moc.recourse.alternatives.selection import AlternativeSearch, Found
from moc.recourse.chance import Chance
from moc.recourse.data_rules import RuleKeeper, passed_on_to_terms
from moc.recourse.margins import MarginScale, margin_scale, n_refit_probes
from moc.recourse.obstacles import binding_constraints, unconstrained
from moc.recourse.plan_search import PlanSearch
from moc.recourse.probes import ProbeTest
from moc.recourse.ranges import RangeCheck
from moc.recourse.reasons import N_REASONS, ReasonFinder
from moc.recourse.round_moves import RoundMoves
from moc.recourse.screening import Screening
from moc.results.alternatives import Alternatives
from moc.results.result import Plans, Reasons, Result, least_chance
from moc.search.archive import ORIGINAL
from moc.search.budget import Search, generation_size
from moc.search.run import Run, run_together

# Each run may spend these shares of the rows that are left. What it does not use goes to the next.
_SEARCH_BUDGET_SHARE = 0.38
_CHECK_BUDGET_SHARE = 0.5
_SCREENING_BUDGET_SHARE = 0.4  # This is a cap, which only very wide tables reach.
_REASONS_BUDGET_SHARE = 1 / 3  # This is a cap; on a usual table the reasons take a tenth.
_LEAST_ROWS = 40  # With fewer rows left, a plan could not be both found and checked.
# The checks take calls to the model too, so a run has fewer and larger generations than usual.
_POPULATION_FACTOR, _POPULATION_FACTOR_OF_WARM_START = 3.0, 5.0
_WARM_START_ROWS = 30
# If no plan is sturdy, plans need this share of the best margin seen, up to the usual one.
_SHARE_OF_BEST_MARGIN = 0.8
_CAUTION_FOR_RANGES = 0.25  # on a black box, whose values between the grid's are not scored
DATA_RULES = "data_rules"
"""The part of a checkpoint's fingerprint that has the data's rules, if advice keeps any."""


@dataclass(frozen=True, kw_only=True)
class AdviceJob(Job):
    """A job whose rows get up to ``k`` plans, and the reasons for their decision."""

    effort: Effort
    scale: MarginScale
    chance: Chance | None  # None if it cannot be estimated
    k: int
    caution: float
    rules: Rules
    seeks_alternatives: bool = True  # Only a letter or a page has a use for them.

    def failure(self, error: Exception) -> Result:
        result = super().failure(error)
        plans = Plans.unchecked(np.arange(0), len(result.original.x), self.caution)
        return replace(result, plans=replace(plans, reasons=Reasons.none(result.error)))

    def shared_options(self) -> dict[str, Any]:
        # Effort depends on the data's percentiles. The key "advice" is that of the stored format.
        own: dict[str, Any]
        own = {"advice": digest(self.dataset.marginals), "k": self.k, "caution": self.caution}
        if any(self.rules):
            own[DATA_RULES] = self.rules
        if (labels := self.dataset.labels) is not None:
            own["labels"] = labels.tolist()
        return super().shared_options() | own

    def row_options(self) -> dict[str, Any]:
        if not isinstance(self.effort, EffortFactors):
            return {"effort": "function"}
        return {"effort": [list(factors.items()) for factors in astuple(self.effort)]}

    def user_functions(self) -> dict[int, UserFunction]:
        own = {DISTANCE: self.effort} if isinstance(self.effort, UserFunction) else {}
        return super().user_functions() | own

    def _compiled_for(self, problem: Problem) -> CompiledModel | None:
        """A letter's claims rest on the compiled models, which know no method of the user's own."""
        compiled = super()._compiled_for(problem)
        return None if compiled and compiled.parsed.overridden else compiled

    def _search(self, problem: Problem, search: Search) -> Steps[tuple[Run, Plans]]:
        return Advisor(self, problem, search).steps()


def advice_jobs(
    requests: Iterable[tuple[Job, Effort]],
    k: int,
    caution: float,
    keeper: RuleKeeper,
    progress: bool,
) -> list[AdviceJob]:
    """Turn jobs for ``explain`` into jobs for advice, each with the person's own effort."""
    jobs, data_scores = [], dict[Target, DataScores]()
    chances: dict[Target, Chance | None] = {}  # Rows with one chance share its calls to the refits.
    for job, effort in requests:
        scale = margin_scale(job, data_scores)
        if job.target not in chances:
            chances[job.target] = _chance_for(job, scale, progress)
        _ = job.dataset.percentiles  # They are computed here, once, and not in every worker.
        job = _with_realistic_moves(job, keeper)
        factors = passed_on_to_terms(effort, job.dataset)
        cost = partial(cost_of_effort, effort=factors, dataset=job.dataset)
        fields: dict[str, Any] = vars(job) | {"cost": cost, "solvers": HEURISTICS}
        fields |= {"rules": keeper.rules, "chance": chances[job.target]}
        jobs.append(AdviceJob(**fields, effort=effort, scale=scale, k=k, caution=caution))
    return jobs


def _chance_for(job: Job, scale: MarginScale, progress: bool) -> Chance | None:
    if not scale.edges or not (
        refits := job.predictor.refits(job.dataset, scale.edges[0], progress)
    ):
        return None
    return Chance(refits, scale.edges, scale.data_scores[0].threshold)


def reasons_for(job: Job, row: Any, k: int, keeper: RuleKeeper) -> tuple[Reasons, Original]:
    """The reasons alone, with no limit on the rows that they may score."""
    problem = _with_realistic_moves(job, keeper).problem(row)
    finder = ReasonFinder(problem, margin_scale(job, {}), k, n_rows=sys.maxsize)
    (reasons,) = run_together([(problem, finder.steps())])
    if isinstance(reasons, Exception):
        raise reasons
    return reasons, problem.original


def _with_realistic_moves(job: Job, keeper: RuleKeeper) -> Job:
    """Add what advice keeps by itself.

    Nobody is asked to be someone else, to supply a missing value, to combine the unseen, or to
    break a rule of the data.
    """
    pairs = [PlausiblePairs()] if job.dataset.pairs else []
    stated = [
        replace(c, hides_records=True) if isinstance(c, Together) else c for c in job.constraints
    ]
    dataset, rules = keeper.applied(job.constraints)
    defaults = Protected(), NoFill(), *pairs, *rules
    return replace(job, dataset=dataset, constraints=stated, default_constraints=defaults)


class Advisor:
    """Finds the reasons for one decision, and then plans.

    A plan is *sturdy* if it has the chance that ``caution`` asks for (``chance.py``), or without a
    chance the margin (``margins.py``), and still works if the person goes further (``probes.py``).
    One ``PlanSearch`` looks for them among coarse round moves that may help. If it finds none:

    - If no row has met the target so far, a run looks for any plan, of any values. If there is
      none, a plain ``Run`` without the constraints shows which of them are obstacles.
    - A run looks for the safest round plans, starting from the rows that have met the target. They
      need most of the margin that the best of those rows had.

    The alternatives to the plans come last. All of this shares one budget.
    """

    def __init__(self, job: AdviceJob, problem: Problem, search: Search) -> None:
        self._job, self._problem, self._search, self._scale = job, problem, search, job.scale
        self._moves = RoundMoves(problem.space, keeps_all=problem.cost.is_users)
        self._started, self._runs = time.monotonic(), list[PlanSearch]()
        self._obstacles: tuple[tuple[Clause, ...], ...] | None = None
        self._ways_out: Found | None = None
        self._spent = len(job.scale.edges) * n_refit_probes(search)  # rows scored for this person

    def steps(self) -> Steps[tuple[Run, Plans]]:
        """Returns the run that gave the plans, and those plans."""
        reasons = yield from self._find_reasons()
        if not (yield from self._find_sturdy_plans()):
            yield from self._find_any_plans()
        run = next((run for run in reversed(self._runs) if len(run.plans)), self._runs[-1])
        if len(run.plans) or run.already_met:
            yield from run.rate_the_result()
        plans = self._plans_of(run, reasons)
        alternatives = yield from self._find_alternatives(run, plans)
        run.archive.note_progress(self._spent)
        return run, replace(plans, alternatives=alternatives)

    def _find_reasons(self) -> Steps[Reasons]:
        """This tries rows that break the constraints, on which the model may raise.

        Advice then goes on, and ``Reasons.caveat`` tells the analyst of the error.
        """
        n_rows, limit = int(_REASONS_BUDGET_SHARE * self._rows_left()), self._search.time_limit
        deadline = self._started + _REASONS_BUDGET_SHARE * limit if limit else math.inf
        finder = ReasonFinder(self._problem, self._scale, N_REASONS, n_rows, deadline)
        try:
            return (yield from finder.steps())
        except Exception as error:
            return Reasons.none(f"{type(error).__name__}: {error}")
        finally:
            self._spent += finder.spent

    def _find_sturdy_plans(self) -> Steps[bool]:
        """Returns whether there is no need to go on."""
        if not self._can_go_on():
            return False
        choices, caution = self._moves.coarse(self._scale), self._job.caution
        if caution:
            screening = Screening(self._problem, self._moves.independent)
            most_rows = int(_SCREENING_BUDGET_SHARE * self._rows_left())
            choices = yield from screening.steps(choices, most_rows)
            self._spent += screening.spent
        margins = (self._job.chance or self._scale).required_margins(caution)
        test = ProbeTest(self._problem, tests_overshoot=not self._scale.is_interval)
        run = yield from self._run(self._problem.restricted(choices, margins), test)
        return run.already_met or bool(len(run.plans))

    def _find_any_plans(self) -> Steps[None]:
        problem, (first_actions, caution) = self._problem, self._meeting_target_so_far()
        if not len(first_actions):
            run = yield from self._run(problem)
            if run.already_met:
                return
            if not len(run.plans):
                yield from self._find_obstacles()
                return
            first_actions = run.archive.actions[run.plans]
            if self._moves.are_round(first_actions) or not self._can_go_on():
                return
        rounded = problem.restricted(
            self._moves.all_values(), self._scale.required_margins(caution)
        )
        yield from self._run(rounded, first_actions=first_actions)

    def _find_obstacles(self) -> Steps[None]:
        space = self._problem.space
        if (space.describe() or space.bounds.is_unfilled.any()) and self._can_go_on():
            free = unconstrained(self._problem, self._scale)
            search = self._budget_of_next_run(self._rows_left())
            run = Run(free, search, self._job.seed, self._job.solvers)
            yield from run.steps()
            self._spent += run.spent
            found, archive = binding_constraints(space, run.archive), run.archive
            # No obstacles say that no plan was found even so, and None that their cause is unknown.
            self._obstacles = tuple(found.values()) if found or not len(archive.valid) else None
            if len(entries := np.array(list(found))):
                rows = archive.actions[entries], archive.rows[entries]
                self._ways_out = Found(*rows, archive.scores[entries], stops=None)

    def _find_alternatives(self, run: PlanSearch, plans: Plans) -> Steps[Alternatives | None]:
        job, problem = self._job, self._problem
        if self._ways_out:
            run.further = self._ways_out.rows, self._ways_out.scores
            return unrated(problem, self._ways_out)
        if not (len(run.plans) and job.seeks_alternatives):
            return None
        limits = self._rows_left(), self._has_time
        search = AlternativeSearch(problem, run, self._scale, job.caution, *limits)
        found = yield from search.steps()
        self._spent += search.spent
        run.further = found.rows, found.scores
        return (yield from alternatives_of(problem, found, plans, run, job.chance or self._scale))

    def _run(
        self,
        problem: Problem,
        test: ProbeTest | None = None,
        first_actions: Floats | None = None,
    ) -> Steps[PlanSearch]:
        left, job = self._rows_left(), self._job
        to_search = max(int(_SEARCH_BUDGET_SHARE * left), min(left, _LEAST_ROWS // 2))
        margins = self._scale.required_margins(_CAUTION_FOR_RANGES)
        run = PlanSearch(
            problem,
            self._budget_of_next_run(to_search, is_warm_start=first_actions is not None),
            job.seed,
            job.solvers,
            first_actions,
            k=job.k,
            probe_test=test,
            chance=job.chance,
            # A run on any values only asks whether there is a plan at all.
            least_chance=0 if problem is self._problem else least_chance(job.caution),
            range_check=RangeCheck(self._problem, margins, job.seed),
            rows_for_checks=min(int(_CHECK_BUDGET_SHARE * left), left - to_search),
            spent_before=self._spent,
        )
        self._runs.append(run)
        yield from run.steps()
        self._spent = run.spent
        return run

    def _meeting_target_so_far(self) -> tuple[Floats, float]:
        """Rows that met the target but were not sturdy, and the caution to ask of them."""
        actions, cautions, efforts = [self._problem.space.x[None][:0]], [np.empty(0)], [np.empty(0)]
        for run in self._runs:
            archive, entries = run.archive, run.archive.meeting_target
            actions.append(archive.actions[entries])
            cautions.append(self._scale.caution_met(archive.own_margins[entries]))
            efforts.append(archive.objectives[entries, DISTANCE])
        met = np.concatenate(cautions)
        caution = min(_SHARE_OF_BEST_MARGIN * met.max(initial=0), self._job.caution)
        best = np.lexsort((np.concatenate(efforts), met < caution))[:_WARM_START_ROWS]
        return np.vstack(actions)[best], caution

    def _plans_of(self, run: PlanSearch, reasons: Reasons) -> Plans:
        space = self._problem.space
        entries = np.array([ORIGINAL]) if run.already_met else run.plans
        plans = Plans.unchecked(entries, len(space.x), self._job.caution)
        for place, entry in enumerate(run.plans.tolist()):
            plans.sturdy[place] = self._is_sturdy(run, entry)
            plans.up_to[place] = run.ranges[entry].up_to
            plans.is_open[place] = run.ranges[entry].is_open
            plans.fails_beyond[place] = run.ranges[entry].fails_beyond
        is_held = space.bounds.is_fixed | ~(space.grid.movable | space.mechanism.is_child)
        return replace(
            plans,
            obstacles=self._obstacles,
            reasons=reasons,
            considered=tuple(np.flatnonzero(space.grid.movable).tolist()),
            broken=tuple(self._broken()),
            held=tuple(np.flatnonzero(is_held).tolist()),
        )

    def _is_sturdy(self, run: PlanSearch, entry: int) -> bool:
        """A run that settles for less may still come upon a plan that has all it takes."""
        if run.probe_test:
            return True
        archive, caution = run.archive, self._job.caution
        if run.risk is None:
            is_safe = self._scale.caution_met(archive.own_margins[[entry]])[0] >= caution
        else:
            is_safe = round(1 - run.risk[entry], 2) >= least_chance(caution)
        goes_further = self._scale.is_interval or run.ranges[entry].survives_overshoot
        return bool(is_safe and goes_further and self._moves.are_round(archive.actions[[entry]]))

    def _broken(self) -> Iterator[Clause]:
        """The user's constraints that the row breaks as it is."""
        space = self._problem.space
        for constraint in () if space.admits_original else space.constraints:
            for part in constraint.parts(space.bounds):
                yield from () if part.check(space, space.x[None])[0] else part.describe()

    def _budget_of_next_run(self, n_rows: int, is_warm_start: bool = False) -> Search:
        """So many rows, and half of the time that is left."""
        seconds = self._search.time_limit and max(self._seconds_left() / 2, TINY)
        share = replace(self._search, max_evaluations=n_rows, time_limit=seconds)
        factor = _POPULATION_FACTOR_OF_WARM_START if is_warm_start else _POPULATION_FACTOR
        size = generation_size(replace(share, max_evaluations=int(n_rows * factor)))
        return replace(share, population=size)

    def _rows_left(self) -> int:
        return self._search.max_evaluations - self._spent

    def _seconds_left(self) -> float:
        return self._started + (self._search.time_limit or math.inf) - time.monotonic()

    def _has_time(self) -> bool:
        return self._seconds_left() > 0

    def _can_go_on(self) -> bool:
        return self._rows_left() >= _LEAST_ROWS and self._has_time()
