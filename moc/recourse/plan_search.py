"""One run for advice: a search that checks the rows it would offer, and goes on if they fail."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from moc.common.arrays import TINY, Floats, Ints, Mask
from moc.common.diversity import pick_diverse
from moc.models.predictor import Steps
from moc.models.scores import Scores
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.problem.problem import Problem
from moc.recourse.chance import Chance
from moc.recourse.probes import ProbeTest
from moc.recourse.ranges import CheckedRange, RangeCheck
from moc.recourse.ratings import Ratings
from moc.search.archive import Archive
from moc.search.budget import Search
from moc.search.run import Run
from moc.search.solver import Solver
from moc.search.strategies import closest_per_strategy

# These are shares of the rows for checks. Most early plans are bettered later, so few are tested.
_SHARE_FOR_RANGES = 0.3
_SHARE_WHILE_SEARCHING = 0.45
_SHARE_PER_RANGE_CHECK = 2 / 3  # of what is left, in case a plan must be replaced afterwards
_SPARE_STRATEGIES = 5  # are polished besides one for each plan
_RUNNERS_UP = 2  # So many more rows of a plan's strategy are tested with it, which may save a call.
_ROUNDS = 6  # of checks, each of which takes a call to the model or to the refits
_FRUITLESS_ROUNDS = 4  # After so many the run gives up, unless some plan has passed.
# One needless change can lead to another without end, so each round has only so many calls for it.
_UNDO_CALLS = 2
_LEAST_GAP = 1e-3  # A plan gets this gap if it fails for another reason than missed probes.
_SURCHARGE_PER_CHANGE = 0.25  # A further change must save this share of the effort to be worth it.
_OVERLAP_PENALTY = 4  # mild, so that a plan is never much harder for the sake of being different
_TOKEN = 1 / 3  # A move with less than this share of the greatest one's effort sets no plan apart.


class PlanSearch(Run):
    """Finds the plans to offer: valid rows that pass the probe test and have the least chance.

    The test takes rows of the budget, so only the rows that would be offered are tested. A row that
    fails becomes a miss in the archive, and the search goes on. Chances are rated only after the
    search, so that it cannot fit itself to the refits that state them. Without a probe test, the
    run settles for the best chance that it finds.

    Attributes
    ----------
    plans
        The entries to offer, least effort first.
    ranges
        The checked range of each plan.
    """

    def __init__(
        self,
        problem: Problem,
        search: Search,
        seed: int,
        solvers: Sequence[type[Solver]],
        first_actions: Floats | None,
        *,
        k: int,
        probe_test: ProbeTest | None,
        range_check: RangeCheck,
        chance: Chance | None,
        least_chance: float,
        rows_for_checks: int,
        spent_before: int,
    ) -> None:
        super().__init__(problem, search, seed, solvers, first_actions, k + _SPARE_STRATEGIES)
        self._k, self.probe_test, self._range_check = k, probe_test, range_check
        self._rows_for_checks, self._spent_before, self._n_probes = rows_for_checks, spent_before, 0
        self._is_searching = True
        self._passed = np.full(search.max_evaluations, probe_test is None)
        self._ratings = chance and Ratings(self.archive, chance, least_chance, not probe_test)
        self._front: Ints | None = None
        self.ranges: dict[int, CheckedRange] = {}
        self.plans: Ints = np.empty(0, dtype=np.intp)

    @property
    def spent(self) -> int:
        """The rows scored for this person up to the end of this run's checks."""
        return self._spent_before + self.budget.spent + self._n_probes + self._range_check.spent

    def kept(self) -> Ints:
        return np.unique([*super().kept(), *self._offered()])

    def front(self) -> Ints:
        return super().front() if self._front is None else self._front

    def rate_the_result(self) -> Steps[None]:
        """Give a risk to all that the result will hold, and make it an objective of the front."""
        if self._ratings:
            self._front = yield from self._ratings.front(np.array(self._offered(), dtype=np.intp))
            self.risk = (1 - self._ratings.chances).round(2)

    def _offered(self) -> list[int]:
        return [*self.finish.minimal_entries(), *self.plans]

    def _ask(self, rows: Floats) -> Steps[Scores]:
        """The probes of the best plans so far are added to each of the search's own calls."""
        untested = self._to_test(closest_per_strategy(self.archive, self.archive.valid))
        return (yield from self._test(untested, along_with=rows))

    def _finish(self) -> Steps[None]:
        """Polish the best rows, check them in rounds, and settle on the plans."""
        yield from self._score_all(self.finish.polish(self.is_exhaustive), calls_to_come=1)
        self._is_searching = False
        for n_rounds in range(_ROUNDS):
            gives_up = n_rounds >= _FRUITLESS_ROUNDS and not self._passed[self.archive.valid].any()
            if gives_up or not (yield from self._check_once()):
                break
        # If no row has passed the test, the advisor goes on to an attempt that asks for less.
        if self.probe_test is None or len(self._best_passed()):
            yield from self._settle_on_plans()

    def _check_once(self) -> Steps[bool]:
        """Drop needless changes, and do the first check that is due. Returns whether to go on."""
        undone = islice(filter(len, self.finish.reconsider()), _UNDO_CALLS)
        yield from self._score_all(undone, calls_to_come=1)
        if (yield from self._rate()):
            return True
        untested = self._to_test(self.finish.minimal_entries())
        if len(untested) and (self.budget.has_time_for(1) or not len(self._best_passed())):
            yield from self._test(untested, along_with=self.archive.rows[:0])
            return True
        return (yield from self._check_ranges())

    def _rate(self) -> Steps[bool]:
        """Take back the valid rows with too little chance. Returns whether any was rated."""
        if not (self._ratings and self._ratings.is_due):
            return False
        yield from self._ratings.sift(self.finish.minimal_entries())
        return True

    def _settle_on_plans(self) -> Steps[None]:
        yield from self._score_all(self.finish.reconsider(), calls_to_come=1)
        yield from self._rate()
        yield from self._confirm()
        was_plan_taken_back = True
        while was_plan_taken_back:
            was_plan_taken_back = yield from self._check_ranges()
        self.plans = self._best_passed()

    def _best_passed(self) -> Ints:
        """The best minimal strategies if all have passed; otherwise the best rows that have."""
        best = choose_plans(self.archive, self.finish.minimal_entries(), self._k)
        if self._passed[best].all():
            return best
        return choose_plans(self.archive, self._closest_passed(), self._k)

    def _closest_passed(self) -> Ints:
        valid = self.archive.valid
        return closest_per_strategy(self.archive, valid[self._passed[valid]])

    def _to_test(self, entries: Ints) -> Ints:
        """The rows to test next, if the plans were chosen among these entries."""
        best = choose_plans(self.archive, entries, self._k)
        if self._is_searching:
            wanted, share = best[~self._passed[best]], _SHARE_WHILE_SEARCHING
        else:
            wanted, share = self._with_runners_up(best), 1 - _SHARE_FOR_RANGES
        held_back = int((1 - share) * self._rows_for_checks)
        return self._affordable(wanted, self._checks_left - held_back)

    def _with_runners_up(self, plans: Ints) -> Ints:
        """Those of the plans that are untested, and then the next rows of each one's strategy."""
        archive, untested = self.archive, plans[~self._passed[plans]]
        waiting = archive.in_order(archive.valid[~self._passed[archive.valid]])
        waiting = waiting[~np.isin(waiting, untested)]
        is_alike = archive.strategy[waiting] == archive.strategy[untested, None]
        return np.concatenate([untested, *(waiting[alike][:_RUNNERS_UP] for alike in is_alike)])

    def _affordable(self, entries: Ints, n_rows: int) -> Ints:
        """The first entries, as many as can be tested with so many rows."""
        if self.probe_test is None:
            return entries[:0]
        sizes = self.probe_test.sizes(self.archive.actions[entries])
        return entries[np.cumsum(sizes) <= n_rows]

    @property
    def _checks_left(self) -> int:
        return self._rows_for_checks - self._n_probes - self._range_check.spent

    def _test(self, entries: Ints, along_with: Floats) -> Steps[Scores]:
        """Test the entries in the same call as some other rows, and return those rows' scores."""
        if self.probe_test is None or not len(entries):
            return (yield along_with)
        archive = self.archive
        probes = self.probe_test.probes(archive.actions[entries])
        scores = yield np.vstack([along_with, probes.rows])
        self._n_probes += len(probes.rows)
        missed, has_idle_change = probes.verdicts(scores[len(along_with) :])
        self._passed[entries] = (missed == 0) & ~has_idle_change
        # If a change is idle, the other rows of that strategy would mostly fail too, one by one.
        untested = archive.valid[~self._passed[archive.valid]]
        idle_strategies = archive.strategy[entries[has_idle_change]]
        archive.demote(untested[np.isin(archive.strategy[untested], idle_strategies)], _LEAST_GAP)
        archive.demote(entries[missed > 0], missed[missed > 0])
        return scores[: len(along_with)]

    def _check_ranges(self) -> Steps[bool]:
        """Check the ranges of the current plans. Returns whether a plan had to be taken back."""
        entries = np.setdiff1d(self._best_passed(), list(self.ranges)).astype(np.intp)
        budget = int(_SHARE_PER_RANGE_CHECK * self._checks_left)
        ranges = yield from self._range_check.steps(self.archive.actions[entries], budget)
        self.ranges |= dict(zip(entries.tolist(), ranges, strict=True))
        if self.probe_test is None or not self.probe_test.tests_overshoot:
            return False
        failed = entries[[not each.survives_overshoot for each in ranges]]
        self.archive.demote(failed, _LEAST_GAP)
        return bool(len(failed))


def choose_plans(archive: Archive, entries: Ints, k: int) -> Ints:
    """The best plan, and others that are unlike it and contradict none; least effort first."""
    if not len(entries):
        return entries
    original, rows = archive.problem.original, archive.rows[entries]
    effort, costs = archive.objectives[entries, DISTANCE], _entry_costs(archive, entries)
    best = int(costs.argmin())
    picks = pick_diverse(
        original.move_sizes(archive.actions[entries]),
        np.where(effort < effort[best], np.inf, costs),  # The best plan must be the first shown.
        k,
        first=best,
        overlap_penalty=_OVERLAP_PENALTY,
        must_agree=np.where(rows != original.x, original.moves(rows), np.nan),
        is_major=_major_moves(archive.problem, archive.actions[entries]),
    )
    return entries[picks[np.argsort(effort[picks], kind="stable")]]


def plan_cost(effort: Floats, n_changes: Floats | Ints) -> Floats:
    """What plans are ranked by, unless the effort is the user's: a further change costs extra."""
    return np.asarray((effort + TINY) * (1 + _SURCHARGE_PER_CHANGE * (n_changes - 1)))


def _entry_costs(archive: Archive, entries: Ints) -> Floats:
    effort = archive.objectives[entries, DISTANCE]
    if archive.problem.cost.is_users:  # The picker multiplies costs, so they must be positive.
        return effort - 2 * effort.min(initial=0) + TINY
    return plan_cost(effort, archive.objectives[entries, N_CHANGES])


def _major_moves(problem: Problem, actions: Floats) -> Mask:
    """The moves that are neither forced nor a token. In the user's own costs, none is a token."""
    is_chosen = (actions != problem.space.x) & ~problem.space.grid.forced
    if problem.cost.is_users:
        return is_chosen
    efforts = problem.cost.of_cells(actions) * is_chosen
    return is_chosen & (efforts >= _TOKEN * efforts.max(axis=1, keepdims=True))
