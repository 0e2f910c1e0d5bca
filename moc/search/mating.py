"""Breed a generation, and spend the model only on children that could improve the answer."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np
from numba import njit
from pymoo.core.infill import InfillCriterion
from pymoo.core.population import Population

from moc.arrays import Floats, Ints
from moc.objectives.costs import DISTANCE
from moc.search import operators as op
from moc.search.archive import Batch
from moc.search.guide import Guide
from moc.search.problem import CounterfactualProblem, entries_of
from moc.search.ways import Ways


class Aim(IntEnum):
    """What a child is bred for. That decides its parents, and what it has to beat."""

    FRONT = 0
    CLOSEST = 1
    WAYS = 2


Operator = Callable[[Guide, Ints], Floats]

SHARES: dict[Operator, tuple[int, int, int]] = {
    # Parts of the children that are bred for each aim.
    op.compose: (0, 0, 35),
    op.refine: (0, 8, 0),
    op.rescale: (5, 7, 15),
    op.exchange: (5, 25, 0),
    op.drop: (10, 6, 20),
    op.mutate: (0, 18, 0),
    op.scatter: (0, 40, 0),
    op.approach: (30, 0, 0),
    op.borrow: (30, 0, 0),
    op.mend: (45, 0, 0),
}
BROOD = (2.7, 1.3, 0.5)
"""Children bred for each aim, per place in the generation. Many are repeats or hopeless."""
_TOURNAMENT = (1, 4, 1)
_SHORTLIST = 10
_RETRIES = 5
_FADE = 0.7


class ScreenedMating(InfillCriterion):
    def __init__(self, guide: Guide, ways: Ways) -> None:
        super().__init__()
        self._guide, self._ways = guide, ways
        self._earlier_leaders: Ints = np.empty(0, dtype=np.intp)
        self.ways_idle_for = 0  # generations since one of the best ways last came closer
        self._record = np.inf
        self._urgency = 1.0  # of getting closer; it fades while that fails

    def do(
        self, problem: CounterfactualProblem, pop: Population, n_offsprings: int, **_: Any
    ) -> Population:
        guide = self._guide
        guide.update()
        is_stuck = guide.closest_distance > 0.995 * self._record
        self._urgency = max(self._urgency * _FADE, 0.3) if is_stuck else 1.0
        self._record = guide.closest_distance

        leaders = self._ways.leaders()
        survivors = entries_of(pop)
        shortlist = self._ways.shortlist(leaders, _SHORTLIST)
        improved = self._ways.improved(shortlist[:5], self._earlier_leaders)
        self.ways_idle_for, self._earlier_leaders = (
            0 if improved else self.ways_idle_for + 1,
            leaders,
        )
        pools = (survivors, guide.near_misses()[::-1], shortlist if len(leaders) else survivors)
        brood = np.array(BROOD) * (1, self._urgency, 1) * max(n_offsprings, 40)
        for _attempt in range(_RETRIES):  # rules may reject nearly every child
            batch = self._screen(problem, *self._breed(pools, brood), leaders)
            if len(batch) >= min(n_offsprings, 10):
                break
            brood *= 1.6
        return problem.offer(batch[:n_offsprings])

    def _breed(self, pools: tuple[Ints, ...], brood: Floats) -> tuple[Floats, Ints]:
        guide = self._guide
        shares = np.array(list(SHARES.values()))
        counts = np.ceil(brood * shares / shares.sum(axis=0)).astype(int)
        aims = np.repeat(np.tile(np.arange(len(Aim)), len(SHARES)), counts.ravel())
        parents = np.empty_like(aims)
        for aim, pool in zip(Aim, pools, strict=True):
            # Tournaments. Each pool is sorted best first, so the lowest position wins.
            entrants = guide.rng.integers(len(pool), size=(_TOURNAMENT[aim], counts[:, aim].sum()))
            parents[aims == aim] = pool[entrants.min(axis=0)]
        litters = np.split(parents, np.cumsum(counts.sum(axis=1))[:-1])
        children = np.vstack([breed(guide, of) for breed, of in zip(SHARES, litters, strict=True)])
        return guide.region.repair(children, guide.archive.actions[parents], guide.rng), aims

    def _screen(
        self, problem: CounterfactualProblem, children: Floats, aims: Ints, leaders: Ints
    ) -> Batch:
        """The children that could improve on something, the most promising first.

        Three objectives are known without the model, and most children can be judged on them.
        """
        archive, rng = problem.archive, self._guide.rng
        actions, rows, kept = problem.new_candidates(children)
        aims = aims[kept]
        to_beat = np.where(aims == Aim.CLOSEST, archive.closest_distance, np.inf)
        to_beat[aims == Aim.WAYS] = self._ways.records(actions[aims == Aim.WAYS], leaders)
        hopeful = problem.costs.distance(rows, actions != problem.region.x) <= to_beat
        batch, for_front = (
            problem.measure(actions[hopeful], rows[hopeful]),
            aims[hopeful] == Aim.FRONT,
        )

        valid = archive.objectives[archive.valid_front, DISTANCE:]
        promise = _lead_over(valid, batch.objectives[:, DISTANCE:].copy())
        # Once there is an answer, bettering it or its ways comes before filling in the front.
        promise = np.where(for_front, promise, 1) * rng.random(len(batch))
        promise += ~for_front * bool(len(valid))
        return batch[np.argsort(-promise, kind="stable")[: np.count_nonzero(promise >= 0)]]


@njit(cache=True, nogil=True)
def _lead_over(front: Floats, points: Floats) -> Floats:
    """How much nearer the data each point is than any of the front that is as close and as short.

    Columns are distance, n_changes and data_distance. The lead is negative if it is dominated.
    """
    lead = np.ones(len(points))
    for i in range(len(points)):
        distance, n_changes, to_data = points[i, 0], points[i, 1], points[i, 2]
        for k in range(len(front)):
            if (front[k, 0] <= distance) & (front[k, 1] <= n_changes):
                gain = front[k, 2] - to_data
                if gain < 0 or (gain == 0 and (front[k, 0] < distance or front[k, 1] < n_changes)):
                    lead[i] = -1
                    break
                lead[i] = min(lead[i], gain)
    return lead
