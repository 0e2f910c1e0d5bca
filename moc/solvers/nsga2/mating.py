"""Breed a generation, and spend the model only on children that could improve the answer."""

from functools import partial
from typing import Any

import numpy as np
from numba import njit
from pymoo.core.infill import InfillCriterion
from pymoo.core.population import Population

from moc.common.arrays import Floats, Ints
from moc.problem.objectives import DISTANCE
from moc.problem.problem import CounterfactualProblem
from moc.solvers.archive import Candidates
from moc.solvers.nsga2 import moves
from moc.solvers.nsga2.guide import Guide
from moc.solvers.nsga2.operators import Blend, Moves, Neighbours, Tournament
from moc.solvers.nsga2.population import Offspring, offspring_of
from moc.solvers.strategies import leaders, records

CLOSEST, STRATEGIES, FRONT, MISSES, GAPS = range(5)
SHARES = {
    CLOSEST: {
        moves.refine: 8,
        moves.rescale: 7,
        moves.exchange: 25,
        moves.drop: 6,
        moves.mutate: 18,
        moves.scatter: 40,
    },
    STRATEGIES: {moves.compose: 35, moves.rescale: 15, moves.drop: 20},
    FRONT: {
        moves.rescale: 5,
        moves.exchange: 5,
        moves.drop: 10,
        moves.approach: 30,
        moves.borrow: 30,
    },
    MISSES: {moves.mend: 1},
}
BROOD = [1.3, 0.5, 1.7, 1.0, 0.7]
_SHORTLIST = 10
_RETRIES = 5
_FADE = 0.7


class ScreenedMating(InfillCriterion):
    def __init__(self, guide: Guide) -> None:
        super().__init__()
        self._guide = guide
        self._record = np.inf
        self._urgency = 1.0  # of getting closer; it fades while that fails
        self._selections = [
            Tournament(guide.closest, 4),
            Tournament(partial(guide.strategies, n=_SHORTLIST), 1),
            Tournament(lambda e: e, 1),
            Tournament(lambda e: e[~guide.archive.is_valid[e]], 1),
        ]
        self._mutations = [Moves(guide, shares) for shares in SHARES.values()]

    def do(
        self, problem: CounterfactualProblem, pop: Population, n_offsprings: int, **_: Any
    ) -> Offspring:
        guide = self._guide
        is_stuck = guide.closest_distance > 0.995 * self._record
        self._urgency = max(self._urgency * _FADE, 0.3) if is_stuck else 1.0
        self._record = guide.closest_distance
        brood = np.array(BROOD) * (self._urgency, 1, 1, 1, 1) * max(n_offsprings, 40)
        for _attempt in range(_RETRIES):  # rules may reject nearly every child
            candidates = self._screen(*self._breed(problem, pop, np.ceil(brood).astype(int)))
            if len(candidates) >= min(n_offsprings, 10):
                break
            brood *= 1.6
        return offspring_of(candidates[:n_offsprings], problem, guide.archive)

    def _breed(
        self, problem: CounterfactualProblem, pop: Population, brood: Ints
    ) -> tuple[Floats, Ints]:
        rng, X = self._guide.rng, np.array([member.X for member in pop.tolist()])
        litters = []
        for selection, mutation, n in zip(self._selections, self._mutations, brood):
            parents = selection.do(problem, pop, n, 1, to_pop=False, random_state=rng)
            litters.append(mutation._do(problem, X[parents[:, 0]]))
        pairs = Neighbours(self._guide).do(
            problem, pop, brood[GAPS], 2, to_pop=False, random_state=rng
        )
        litters.append(Blend()._do(problem, X[pairs.T], random_state=rng)[0])
        aims = np.repeat(np.arange(len(litters)), [len(litter) for litter in litters])
        return self._guide.task.space.repair(*problem._unpack(np.vstack(litters))), aims

    def _screen(self, children: Floats, aims: Ints) -> Candidates:
        """The children that could improve on something, the most promising first.

        Three objectives are known without the model, and most children can be judged on them.
        """
        archive, rng = self._guide.archive, self._guide.rng
        actions, rows, kept = archive.sift(children)
        aims = aims[kept]
        to_beat = np.where(aims == CLOSEST, archive.closest_distance, np.inf)
        to_beat[aims == STRATEGIES] = records(
            archive,
            archive.strategy_of(actions[aims == STRATEGIES]),
            leaders(archive, archive.valid),
        )
        hopeful = archive.task.cost.distance(actions) <= to_beat
        candidates, for_front = (
            archive.measure(actions[hopeful], rows[hopeful]),
            aims[hopeful] >= FRONT,
        )

        valid = archive.objectives[archive.valid_front, DISTANCE:]
        promise = _lead_over(valid, candidates.objectives[:, DISTANCE:].copy())
        # Once there is an answer, bettering it or its strategies comes before filling in the front.
        promise = np.where(for_front, promise, 1) * rng.random(len(candidates))
        promise += ~for_front * bool(len(valid))
        return candidates[np.argsort(-promise, kind="stable")[: np.count_nonzero(promise >= 0)]]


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
