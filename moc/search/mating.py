"""Breed a generation, and spend the model only on children that could improve the answer."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np
from numba import njit
from pymoo.core.infill import InfillCriterion
from pymoo.core.population import Population

from moc.arrays import Floats, Ints, Mask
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

SHARES: dict[Operator, tuple[float, float, float]] = {
    # Children per slot in the generation, for each aim.
    op.compose: (0, 0, 0.10),
    op.refine: (0, 0.06, 0),
    op.rescale: (0.08, 0.06, 0.04),
    op.trim: (0.10, 0.10, 0.06),
    op.exchange: (0.05, 0.20, 0),
    op.drop: (0.15, 0.05, 0.05),
    op.nudge: (0.05, 0.10, 0.03),
    op.mutate: (0.03, 0.15, 0),
    op.cross: (0.05, 0.10, 0),
    op.approach: (0.35, 0, 0),
    op.borrow: (0.35, 0, 0),
}
_SHORTLIST = 10
_RETRIES = 6


class ScreenedMating(InfillCriterion):
    def __init__(self, guide: Guide, ways: Ways) -> None:
        super().__init__()
        self._guide, self._ways = guide, ways

    def do(
        self, problem: CounterfactualProblem, pop: Population, n_offsprings: int, **_: Any
    ) -> Population:
        guide = self._guide
        guide.update()
        leaders = self._ways.leaders()
        survivors = entries_of(pop)
        pools = {
            Aim.FRONT: survivors,
            Aim.CLOSEST: guide.near_misses()[::-1],
            Aim.WAYS: self._ways.shortlist(leaders, _SHORTLIST) if len(leaders) else survivors,
        }
        batch = problem.measure(*np.empty((2, 0, problem.n_var)))
        for attempt in range(_RETRIES):
            children, aims = self._breed(pools, max(n_offsprings, 50) * (1 + attempt))
            batch = _joined(batch, self._screen(problem, children, aims, leaders))
            batch = batch[problem.archive.unseen(batch.rows)] if attempt else batch
            if len(batch) >= n_offsprings / 3:
                break
        return problem.offer(batch[guide.rng.permutation(len(batch))[:n_offsprings]])

    def _breed(self, pools: dict[Aim, Ints], n: int) -> tuple[Floats, Ints]:
        guide = self._guide
        children, parents, aims = [], [], []
        for operator, shares in SHARES.items():
            counts = [int(np.ceil(share * n)) for share in shares]
            chosen = np.concatenate([self._select(pools[aim], aim, counts[aim]) for aim in Aim])
            children.append(operator(guide, chosen))
            parents.append(chosen)
            aims.append(np.repeat(list(Aim), counts))
        actions = guide.archive.actions[np.concatenate(parents)]
        return guide.region.repair(np.vstack(children), actions, guide.rng), np.concatenate(aims)

    def _select(self, pool: Ints, aim: Aim, n: int) -> Ints:
        """Tournaments. Each pool is sorted best first, so the lowest position wins."""
        size = 4 if aim is Aim.CLOSEST else 1
        return pool[self._guide.rng.integers(len(pool), size=(size, n)).min(axis=0)]

    def _screen(
        self, problem: CounterfactualProblem, children: Floats, aims: Ints, leaders: Ints
    ) -> Batch:
        """Three objectives are known without the model; most children can be judged on them."""
        archive = problem.archive
        actions, rows, kept = problem.new_candidates(children)
        aims = aims[kept]
        to_beat = np.where(aims == Aim.CLOSEST, archive.closest_distance, np.inf)
        to_beat[aims == Aim.WAYS] = self._ways.records(actions[aims == Aim.WAYS], leaders)
        hopeful = problem.costs.distance(rows, actions != problem.region.x) <= to_beat
        batch = problem.measure(actions[hopeful], rows[hopeful])
        valid = archive.objectives[archive.valid_front, DISTANCE:]
        beaten = _dominated(batch.objectives[:, DISTANCE:].copy(), valid)
        return batch[(aims[hopeful] != Aim.FRONT) | ~beaten]


def _joined(first: Batch, second: Batch) -> Batch:
    pairs = zip(vars(first).values(), vars(second).values(), strict=True)
    return Batch(*(np.concatenate(pair) for pair in pairs))


@njit(cache=True, nogil=True)
def _dominated(points: Floats, front: Floats) -> Mask:
    beaten = np.zeros(len(points), dtype=np.bool_)
    for i in range(len(points)):
        a, b, c = points[i, 0], points[i, 1], points[i, 2]
        for k in range(len(front)):
            no_worse = (front[k, 0] <= a) & (front[k, 1] <= b) & (front[k, 2] <= c)
            if no_worse and (front[k, 0] < a or front[k, 1] < b or front[k, 2] < c):
                beaten[i] = True
                break
    return beaten
