"""One run for advice: a search that checks the rows it would offer, and goes on if they fail."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from moc.common.arrays import TINY, Floats, Ints
from moc.common.diversity import pick_diverse
from moc.models.predictor import Steps
from moc.models.scores import Scores
from moc.problem.objectives import DISTANCE, GAP, N_CHANGES
from moc.problem.problem import Problem
from moc.recourse.perturbation import PerturbationTest
from moc.recourse.ranges import CheckedRange, RangeCheck
from moc.search.archive import Archive
from moc.search.budget import Search
from moc.search.run import Run
from moc.search.solver import Solver
from moc.search.strategies import closest_per_strategy

_FOR_RANGES = 0.3  # of the rows for checks; the perturbation test gets the rest
_WHILE_SEARCHING = 0.45  # of the rows for checks, at most, as most early plans are bettered later
_BACKUPS = 2  # rows of a plan's strategy that are tested with it, which may save a call
_ROUNDS = 10  # of checks, each of which is a call to the model
_FRUITLESS_ROUNDS = 5  # after these the run gives up, unless some plan has passed
_RESERVES = 14  # enough for a reader who rules out a few features
_LEAST_GAP = 1e-3  # given to a plan that fails for another reason than missed probes
_PER_CHANGE = 0.25  # of the effort, which a further change must save to be worth its trouble
_OVERLAP_PENALTY = 4  # mild, so that a plan is never much harder for the sake of being different


class PlanSearch(Run):
    """A plan is a valid row that has passed the perturbation test, if there is one.

    The test takes some twenty rows, so only the rows that would be offered are tested. A row that
    fails becomes a miss in the archive, and the search goes on.

    Attributes
    ----------
    plans
        The entries to offer, least effort first.
    ranges
        The checked range of each plan.
    reserves
        The next best plans, for a reader who rules out a feature.
    last_resorts
        Rows with too little margin, each of which avoids a feature that all those plans need.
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
        perturbation_test: PerturbationTest | None,
        range_check: RangeCheck,
        rows_for_checks: int,
        spent_before: int,
    ) -> None:
        super().__init__(problem, search, seed, solvers, first_actions)
        self._k, self.perturbation_test, self._range_check = k, perturbation_test, range_check
        self._rows_for_checks, self._spent_before, self._n_probes = rows_for_checks, spent_before, 0
        self._is_searching = True
        self._passed = np.full(search.max_evaluations, perturbation_test is None)
        self.ranges: dict[int, CheckedRange] = {}
        self.plans: Ints = np.empty(0, dtype=np.intp)
        self.reserves: Ints = self.plans
        self.last_resorts: Ints = self.plans

    @property
    def spent(self) -> int:
        """It includes the checks, and all that was spent on this row before this run."""
        return self._spent_before + self.budget.spent + self._n_probes + self._range_check.spent

    def kept(self) -> Ints:
        return np.unique([*super().kept(), *self.plans, *self.reserves, *self.last_resorts])

    def find_reserves(self, n_rows: int) -> Steps[None]:
        """Reserves get the perturbation test but no range. Finding them changes no plan."""
        archive, entries = self.archive, self.finish.strategies()
        others = entries[~np.isin(archive.strategy[entries], archive.strategy[self.plans])]
        self.reserves = others = others[:_RESERVES]
        if self.perturbation_test is not None:
            if len(entries := self._affordable(self._with_backups(others), n_rows)):
                probes = self.perturbation_test.probes(archive.actions[entries])
                scores, n_rows = (yield probes.rows), n_rows - len(probes.rows)
                missed, has_idle_change = probes.verdicts(scores)
                is_confirmed = scores.gap[: len(entries)] == 0
                self._passed[entries] = (missed == 0) & ~has_idle_change & is_confirmed
            passed = self._closest_passed()
            self.reserves = passed[np.isin(archive.strategy[passed], archive.strategy[others])]
        if len(entries := _last_resorts(archive, np.append(self.plans, self.reserves))[:n_rows]):
            self.last_resorts = entries[(yield archive.rows[entries]).gap == 0]

    def _ask(self, rows: Floats) -> Steps[Scores]:
        """The probes of the best plans so far are added to each of the search's own calls."""
        untested = self._to_test(closest_per_strategy(self.archive, self.archive.valid))
        return (yield from self._test(untested, along_with=rows))

    def _finish(self) -> Steps[None]:
        """Alternate between dropping needless changes, testing plans and checking their ranges."""
        yield from self._score_all(self.finish.polish(self.is_exhaustive), calls_to_come=1)
        self._is_searching = False
        for n_rounds in range(_ROUNDS):
            if n_rounds >= _FRUITLESS_ROUNDS and not self._passed[self.archive.valid].any():
                break
            spent, next_call = self.spent, islice(filter(len, self.finish.reconsider()), 1)
            yield from self._score_all(next_call, calls_to_come=1)
            if self.spent > spent:
                continue
            untested = self._to_test(self.finish.strategies())
            if len(untested) and (self.budget.has_time_for(1) or not len(self._best_passed())):
                yield from self._test(untested, along_with=self.archive.rows[:0])
            elif not (yield from self._check_ranges()):
                break
        if self.perturbation_test and not len(self._best_passed()):
            return  # The advisor goes on to a run that asks for less.
        yield from self._score_all(self.finish.reconsider(), calls_to_come=1)
        yield from self._confirm()
        while (yield from self._check_ranges()):
            pass
        self.plans = self._best_passed()

    def _best_passed(self) -> Ints:
        """The best minimal strategies if all have passed; otherwise the best rows that have."""
        best = choose_plans(self.archive, self.finish.strategies(), self._k)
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
            wanted, share = best[~self._passed[best]], _WHILE_SEARCHING
        else:
            wanted, share = self._with_backups(best), 1 - _FOR_RANGES
        return self._affordable(
            wanted, self._checks_left - int((1 - share) * self._rows_for_checks)
        )

    def _with_backups(self, plans: Ints) -> Ints:
        """Those of the plans that are untested, and then the next rows of each one's strategy."""
        archive, untested = self.archive, plans[~self._passed[plans]]
        waiting = archive.in_order(archive.valid[~self._passed[archive.valid]])
        waiting = waiting[~np.isin(waiting, untested)]
        is_alike = archive.strategy[waiting] == archive.strategy[untested, None]
        return np.concatenate([untested, *(waiting[alike][:_BACKUPS] for alike in is_alike)])

    def _affordable(self, entries: Ints, n_rows: int) -> Ints:
        """The first entries, as many as can be tested with so many rows."""
        if self.perturbation_test is None:
            return entries[:0]
        sizes = self.perturbation_test.sizes(self.archive.actions[entries])
        return entries[np.cumsum(sizes) <= n_rows]

    @property
    def _checks_left(self) -> int:
        return self._rows_for_checks - self._n_probes - self._range_check.spent

    def _test(self, entries: Ints, along_with: Floats) -> Steps[Scores]:
        """Test the entries in the same call as some other rows, and return those rows' scores."""
        if self.perturbation_test is None or not len(entries):
            return (yield along_with)
        archive = self.archive
        probes = self.perturbation_test.probes(archive.actions[entries])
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
        budget = self._checks_left * 2 // 3  # The rest is kept, in case a plan must be replaced.
        ranges = yield from self._range_check.steps(self.archive.actions[entries], budget)
        self.ranges |= dict(zip(entries.tolist(), ranges, strict=True))
        if self.perturbation_test is None or not self.perturbation_test.overshoots:
            return False
        failed = entries[[not each.bears_overshoot for each in ranges]]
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
    )
    return entries[picks[np.argsort(effort[picks], kind="stable")]]


def plan_cost(effort: Floats, n_changes: Floats | Ints) -> Floats:
    """What plans are ranked by: their effort, with a surcharge for each further change."""
    return np.asarray((effort + TINY) * (1 + _PER_CHANGE * (n_changes - 1)))


def _entry_costs(archive: Archive, entries: Ints) -> Floats:
    return plan_cost(archive.objectives[entries, DISTANCE], archive.objectives[entries, N_CHANGES])


def _last_resorts(archive: Archive, plans: Ints) -> Ints:
    """For each feature that all these plans need, a row that meets the target without it.

    Among such rows it takes the cheapest of those in the better half of the range of margins.
    """
    x, met, picks = archive.problem.space.x, archive.meeting_target, []
    for j in np.flatnonzero((archive.actions[plans] != x).all(axis=0)):
        if len(entries := met[archive.actions[met, j] == x[j]]):
            shortfall = archive.objectives[entries, GAP]
            entries = entries[shortfall <= (shortfall.min() + shortfall.max()) / 2]
            picks.append(entries[_entry_costs(archive, entries).argmin()])
    return archive.in_order(np.unique(np.array(picks, dtype=np.intp)))
