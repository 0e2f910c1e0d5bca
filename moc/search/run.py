"""One row's search from start to end, as a generator that asks for rows to be scored."""

import math
import time
from collections.abc import Generator
from typing import Any, TypeAlias

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.termination import NoTermination

from moc.arrays import Floats, Ints
from moc.objectives.costs import GAP, N_CHANGES, Costs
from moc.objectives.hypervolume import reference_point
from moc.objectives.scoring import Scores
from moc.search import tightening
from moc.search.archive import ORIGINAL, Archive, Batch
from moc.search.guide import Guide
from moc.search.mating import ScreenedMating
from moc.search.problem import CounterfactualProblem
from moc.search.progress import Progress
from moc.search.sampling import SweepAndNearRows
from moc.search.settings import Search, generation_size
from moc.search.survival import DiverseSurvival
from moc.search.ways import Ways
from moc.space.enumeration import enumerate_region
from moc.space.region import Region

Steps: TypeAlias = Generator[Floats, Scores, None]

_PROVEN_WAYS = 16
_KEPT_WAYS = 64
_PROOF_ROUNDS = 3
_TIGHTENING = 12  # one part in so many of the budget is kept for it
_ENUMERATION_BATCH = 2000


class _NSGA2(NSGA2):
    def _set_optimum(self, **_: Any) -> None:
        """The archive holds the front of everything scored, so the population's is not needed."""


class Run:
    """``steps()`` yields encoded rows, is sent their scores, and leaves its findings here."""

    def __init__(self, region: Region, costs: Costs, settings: Search, seed: int) -> None:
        self.region, self.costs = region, costs
        self.settings, self.seed = settings, seed
        has_consequences = bool(region.mechanism.links)
        self.archive = Archive(settings.max_evaluations, len(region.x), has_consequences)
        self._problem = CounterfactualProblem(region, costs, self.archive)
        self.ways = Ways(region, self.archive)
        self.evaluations = 0
        self.already_met = self.exhausted = False
        self._deadline = math.inf
        self._seconds_per_step = 0.0

    def steps(self) -> Steps:
        self._last_step = time.monotonic()
        self._deadline = self._last_step + (self.settings.time_limit or math.inf)
        x = self.region.x[None]
        yield from self._score(self._problem.measure(x, x))
        own_gap = float(self.archive.objectives[ORIGINAL, GAP])
        self.progress = Progress(self.archive, reference_point(own_gap, x.size))
        self.already_met = own_gap == 0 and self.region.admits_original
        if self.already_met:
            self.archive.front, self.archive.is_valid[ORIGINAL] = np.array([ORIGINAL]), True
        else:
            if everything := enumerate_region(self.region, self._budget_left):
                yield from self._enumerate(*everything)
            elif self._budget_left:
                guide = Guide(self._problem, np.random.default_rng(self.seed))
                yield from self._evolve(guide)
                yield from self._tighten(guide)
            yield from self._prove_minimal()
            yield from self._confirm()
        self.progress.record(self.evaluations)

    @property
    def _budget_left(self) -> int:
        return self.settings.max_evaluations - self.evaluations

    def _has_time_for(self, n_steps: int) -> bool:
        return time.monotonic() + n_steps * self._seconds_per_step < self._deadline

    def _ask_model(self, rows: Floats) -> Generator[Floats, Scores, Scores]:
        self.evaluations += len(rows)
        scores = yield rows
        now = time.monotonic()
        self._seconds_per_step, self._last_step = now - self._last_step, now
        return scores

    def _score(self, batch: Batch) -> Steps:
        self.archive.add(batch, (yield from self._ask_model(batch.rows)))

    def _enumerate(self, actions: Floats, rows: Floats) -> Steps:
        distances = self.costs.distance(rows, actions != self.region.x)
        nearest_first = np.argsort(distances, kind="stable")
        size = generation_size(self.settings) if self.settings.time_limit else _ENUMERATION_BATCH
        for first in range(0, len(rows), size):
            if first and not self._has_time_for(2):
                return
            part = nearest_first[first : first + size]
            yield from self._score(self._problem.measure(actions[part], rows[part]))
            self.progress.record(self.evaluations)
        self.exhausted = True

    def _evolve(self, guide: Guide) -> Steps:
        problem, size = self._problem, generation_size(self.settings)
        mating = ScreenedMating(guide, self.ways)
        algorithm = _NSGA2(
            pop_size=size,
            sampling=SweepAndNearRows(most=max(1, self._budget_left * 2 // 5)),
            mating=mating,
            survival=DiverseSurvival(),
            eliminate_duplicates=False,  # the archive does that, across all generations
            output=None,
        )
        algorithm.setup(problem, termination=NoTermination(), seed=guide.rng)
        while (offspring := algorithm.ask()) is not None and len(offspring):
            scores = yield from self._ask_model(problem.pending.rows)
            objectives = problem.evaluate(problem.pending.actions, scores=scores)
            for candidate, values in zip(offspring.tolist(), objectives, strict=True):
                candidate.F = values
            algorithm.tell(infills=offspring)
            self.progress.record(self.evaluations)
            room = self._room_to_search() - self.settings.max_evaluations // _TIGHTENING
            algorithm.n_offsprings = min(size, int(0.8 * room))
            if mating.ways_idle_for > 2 and self.progress.has_stalled():
                return
            # Calls cost more than rows, so thin generations do not buy any number of them.
            is_last = algorithm.n_gen * size > self.settings.max_evaluations
            if is_last or algorithm.n_offsprings < size / 4 or not self._has_time_for(3):
                return

    def _room_to_search(self) -> int:
        """The budget, less what the proofs and the confirmation are likely to need."""
        proofs = min(5 * _PROVEN_WAYS, self.settings.max_evaluations // 8)
        return self._budget_left - len(self.archive.valid_front) - proofs - _PROVEN_WAYS

    def _tighten(self, guide: Guide) -> Steps:
        ways = self.ways
        for round_ in range(tightening.ROUNDS):
            room = self._room_to_search() // (tightening.ROUNDS - round_)
            if room <= 0 or not self._has_time_for(3):
                return
            best = ways.shortlist(ways.leaders(), _KEPT_WAYS)
            # A way whose undoing works gives way to a shorter one, which needs tightening too.
            undone = ways.judge(best[:_PROVEN_WAYS]) if round_ == 0 else guide.archive.actions[:0]
            needs_no_proof = self.archive.objectives[best, N_CHANGES] == 1
            best = best[needs_no_proof | (np.arange(len(best)) < _PROVEN_WAYS)]
            guide.update()
            trials = np.vstack([undone, tightening.tighter(guide, best, round_, room)])
            actions, rows, _ = self._problem.new_candidates(trials)
            if len(rows):
                yield from self._score(self._problem.measure(actions[:room], rows[:room]))

    def _prove_minimal(self) -> Steps:
        """Score the best ways with each change undone, until they are minimal or replaced."""
        ways, rounds = self.ways, 0
        while len(leaders := ways.leaders()):
            if self.exhausted:
                wanted = leaders
            else:
                wanted = ways.shortlist(leaders, _PROVEN_WAYS if rounds < _PROOF_ROUNDS else 1)
            undone = ways.judge(wanted)
            if ways.is_decided(wanted):
                break
            if not len(undone):
                continue
            to_confirm = len(self.archive.valid_front) + _PROVEN_WAYS
            room = max(self._budget_left - to_confirm, self._budget_left // 4)
            if not room or not self._has_time_for(1):
                break
            actions, rows, _ = self._problem.new_candidates(undone)
            yield from self._score(self._problem.measure(actions[:room], rows[:room]))
            rounds += 1
        ways.judge(ways.shortlist(ways.leaders(), _KEPT_WAYS))  # many need no more scores

    def _confirm(self) -> Steps:
        """Score the valid rows once more as returned, since batch size can alter the last bits."""
        archive = self.archive
        confirmed: Ints = np.empty(0, dtype=np.intp)
        while self._budget_left:
            entries = np.setdiff1d(
                np.union1d(archive.valid_front, self.ways.strategies()), confirmed
            )
            thinnest_first = np.argsort(abs(archive.margins[entries]).min(axis=1), kind="stable")
            entries = archive.in_order(entries[thinnest_first[: self._budget_left]])
            if not len(entries):
                return
            scores = yield from self._ask_model(archive.rows[entries])
            failed = np.flatnonzero(scores.gap > 0)
            if not len(failed):
                return
            archive.retract(entries[failed], scores[failed])
            confirmed = np.union1d(confirmed, entries)
