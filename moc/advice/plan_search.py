"""A run that also checks the rows it would offer, and goes on if they fail."""

from collections.abc import Generator, Sequence
from itertools import islice

import numpy as np

from moc.advice.perturbation import PerturbationTest
from moc.advice.ranges import Range, RangeCheck
from moc.advice.round_grid import Menus
from moc.common.arrays import TINY, Floats, Ints
from moc.problem.margin import RequiredMargin
from moc.problem.objectives import DISTANCE, GAP, N_CHANGES
from moc.problem.targets import Scores
from moc.problem.task import Task
from moc.search.archive import ORIGINAL, Archive
from moc.search.budget import Search
from moc.search.run import Run, SolverKind, Steps
from moc.search.strategies import leaders

_FOR_RANGES = 0.3  # of the rows for checks; the plateau gets the rest
_WHILE_SEARCHING = 0.45  # of them, at most, as most of the plans seen then are bettered later
_UNDERSTUDIES = 2  # checked beside each plan after the search, since every round is a call
_ROUNDS, _FRUITLESS_ROUNDS = 10, 5  # calls for checks; and if no plan has passed by then
_RESERVES = 14  # enough to get round a few features that are ruled out
_LEAST_GAP = 1e-3  # of a plan that fails for another reason than its jitter


class PlanSearch(Run):
    """A plateau takes twenty rows to check, so only the rows that would be offered get that.

    Without a plateau to check, any valid row will do.
    """

    def __init__(
        self,
        task: Task,
        search: Search,
        seed: int,
        solvers: Sequence[SolverKind],
        *,
        k: int,
        menus: Menus,
        plateau: PerturbationTest | None,
        far_bars: tuple[RequiredMargin, ...],
        rows_for_checks: int,
        spent_before: int,
    ) -> None:
        super().__init__(task, search, seed, solvers)
        self._k, self._menus, self.plateau, self._far_bars = k, menus, plateau, far_bars
        self._allowance = self._checks_left = rows_for_checks
        self._spent_before, self._is_searching = spent_before, True
        self._passed = np.full(search.max_evaluations, plateau is None)
        self.ranges: dict[int, Range] = {}
        self.plans: Ints = np.empty(0, dtype=np.intp)
        self.reserves: Ints = self.plans
        self.last_resorts: Ints = self.plans

    @property
    def spent(self) -> int:
        return self._spent_before + self.budget.spent + self._allowance - self._checks_left

    def kept(self) -> Ints:
        return np.unique([*super().kept(), *self.plans, *self.reserves, *self.last_resorts])

    def _ask(self, rows: Floats) -> Generator[Floats, Scores, Scores]:
        """The probes for the best plans so far ride along with the search's own calls."""
        doubtful = self._doubtful(leaders(self.archive, self.archive.valid))
        return (yield from self._probe(doubtful, rows))

    def _finish(self) -> Steps:
        yield from self._follow(self.finish.polish(self.is_exhaustive), calls_to_come=1)
        self._is_searching = False
        for n_rounds in range(_ROUNDS):
            if n_rounds >= _FRUITLESS_ROUNDS and not self._passed[self.archive.valid].any():
                break
            spent, proofs = self.spent, islice(filter(len, self.finish.reconsider()), 1)
            yield from self._follow(proofs, calls_to_come=1)
            if self.spent > spent:
                continue
            doubtful = self._doubtful(self.finish.strategies())
            if len(doubtful) and (self.budget.has_time_for(1) or not len(self._best_passed())):
                yield from self._probe(doubtful, self.archive.rows[:0])
            elif not (yield from self._check_ranges()):
                break
        if self.plateau and not len(self._best_passed()):
            return  # another run follows
        yield from self._follow(self.finish.reconsider(), calls_to_come=1)
        yield from self._confirm()
        while (yield from self._check_ranges()):
            pass
        self.plans = self._best_passed()

    def find_reserves(self, n_rows: int) -> Steps:
        """The next best plans, which get the same checks but no range. It changes no plan."""
        archive, entries = self.archive, self.finish.strategies()
        others = entries[~np.isin(archive.strategy[entries], archive.strategy[self.plans])]
        self.reserves = others = others[:_RESERVES]
        if self.plateau is not None:
            if len(entries := self._affordable_of(self._with_understudies(others), n_rows)):
                probes = self.plateau.probes(archive.actions[entries])
                scores, n_rows = (yield probes.rows), n_rows - len(probes.rows)
                shortfall, is_padded = probes.verdicts(scores)
                is_confirmed = scores.gap[: len(entries)] == 0
                self._passed[entries] = (shortfall == 0) & ~is_padded & is_confirmed
            passed = leaders(archive, archive.valid[self._passed[archive.valid]])
            self.reserves = passed[np.isin(archive.strategy[passed], archive.strategy[others])]
        if len(entries := last_resorts(archive, np.append(self.plans, self.reserves))[:n_rows]):
            self.last_resorts = entries[(yield archive.rows[entries]).gap == 0]

    def _best_passed(self) -> Ints:
        """The confirmed strategies, unless the budget left their checks undone."""
        archive = self.archive
        entries = self.finish.strategies()
        if not self._passed[best := choose(archive, entries, self._k)].all():
            others = leaders(archive, archive.valid[self._passed[archive.valid]])
            return choose(archive, others, self._k)
        return best

    def _doubtful(self, entries: Ints) -> Ints:
        """Those to probe next, if the plans were chosen among these."""
        best = choose(self.archive, entries, self._k)
        if self._is_searching:
            return self._affordable(best[~self._passed[best]], _WHILE_SEARCHING)
        return self._affordable(self._with_understudies(best), 1 - _FOR_RANGES)

    def _with_understudies(self, best: Ints) -> Ints:
        """The plans that await their check, and then the next of each one's strategy."""
        archive, doubtful = self.archive, best[~self._passed[best]]
        waiting = archive.in_order(archive.valid[~self._passed[archive.valid]])
        waiting = waiting[~np.isin(waiting, doubtful)]
        same = archive.strategy[waiting] == archive.strategy[doubtful, None]
        return np.concatenate([doubtful, *(waiting[of][:_UNDERSTUDIES] for of in same)])

    def _affordable(self, entries: Ints, share: float) -> Ints:
        return self._affordable_of(entries, self._checks_left - int((1 - share) * self._allowance))

    def _affordable_of(self, entries: Ints, n_rows: int) -> Ints:
        if self.plateau is None:
            return entries[:0]
        return entries[np.cumsum(self.plateau.sizes(self.archive.actions[entries])) <= n_rows]

    def _probe(self, entries: Ints, others: Floats) -> Generator[Floats, Scores, Scores]:
        """Returns the scores of the other rows."""
        if self.plateau is None or not len(entries):
            return (yield others)
        archive = self.archive
        probes = self.plateau.probes(archive.actions[entries])
        scores = yield np.vstack([others, probes.rows])
        self._checks_left -= len(probes.rows)
        shortfall, is_padded = probes.verdicts(scores[len(others) :])
        self._passed[entries] = (shortfall == 0) & ~is_padded
        # The rest of a padded plan's strategy would mostly fail in the same way, one by one.
        unchecked = archive.valid[~self._passed[archive.valid]]
        padded = unchecked[
            np.isin(archive.strategy[unchecked], archive.strategy[entries[is_padded]])
        ]
        archive.demote(padded, _LEAST_GAP)
        archive.demote(entries[shortfall > 0], shortfall[shortfall > 0])
        return scores[: len(others)]

    def _check_ranges(self) -> Generator[Floats, Scores, bool]:
        """Of the plans as they stand. Returns whether any had to be taken back."""
        entries = np.setdiff1d(self._best_passed(), list(self.ranges)).astype(np.intp)
        check = RangeCheck(self._menus, self._far_bars, self.archive.actions[entries], self.seed)
        ranges = yield from check.run(self._checks_left * 2 // 3)  # a plan may have to be replaced
        self._checks_left -= check.spent
        self.ranges |= dict(zip(entries.tolist(), ranges, strict=True))
        if self.plateau is None or not self.plateau.overshoots:
            return False
        failed = entries[[not each.bears_overshoot for each in ranges]]
        self.archive.demote(failed, _LEAST_GAP)
        return bool(len(failed))


_PER_CHANGE = 0.25  # of the effort: what a further change must save to be worth its trouble
_OVERLAP = 2  # a plan with all of another's features counts this much more of its effort


def choose(archive: Archive, entries: Ints, k: int) -> Ints:
    """The best, then others that are unlike it and contradict none before; least effort first."""
    space = archive.task.space
    effort, burden = archive.objectives[entries, DISTANCE], _burden(archive, entries)
    rows, acted = archive.rows[entries], archive.actions[entries] != space.x
    changed, moves = rows != space.x, space.original.moves(rows)
    sizes = abs(rows - space.x)
    picks: list[int] = []
    while len(picks) < k and np.isfinite(burden).any():
        picks.append(pick := int(burden.argmin()))
        shared = (acted & acted[pick]).sum(axis=1) / max(acted[pick].sum(), 1)
        contradicts = (changed & changed[pick] & (moves != moves[pick])).any(axis=1)
        burden *= 1 + _OVERLAP * shared
        includes = (acted & (sizes >= sizes[pick]))[:, acted[pick]].all(axis=1)
        burden[contradicts | includes | (effort < effort[picks[0]])] = np.inf
    return entries[sorted(picks, key=lambda pick: effort[pick])]


def last_resorts(archive: Archive, plans: Ints) -> Ints:
    """For each feature that all these plans need, a row without it that meets the target at all.

    It is the lightest of those that come at least half way to the margin that any of them has.
    """
    x, picks = archive.task.space.x, []
    met = np.setdiff1d(np.flatnonzero(archive.scores.gap[: archive.size] == 0), ORIGINAL)
    for j in np.flatnonzero((archive.actions[plans] != x).all(axis=0)):
        if len(entries := met[archive.actions[met, j] == x[j]]):
            short = archive.objectives[entries, GAP]
            entries = entries[short <= (short.min() + short.max()) / 2]
            picks.append(entries[_burden(archive, entries).argmin()])
    return archive.in_order(np.unique(np.array(picks, dtype=np.intp)))


def _burden(archive: Archive, entries: Ints) -> Floats:
    effort, n_changes = archive.objectives[entries][:, [DISTANCE, N_CHANGES]].T
    return burden_of(effort, n_changes)


def burden_of(effort: Floats, n_changes: Floats | Ints) -> Floats:
    return np.asarray((effort + TINY) * (1 + _PER_CHANGE * (n_changes - 1)))
