"""NSGA-II's choice of the next population: by rank, then by crowding."""

from typing import Any

import moocore
import numpy as np
from pymoo.core.population import Population
from pymoo.core.survival import Survival

from moc.common.arrays import Floats, Ints
from moc.problem.objectives import DATA_DISTANCE, DISTANCE, GAP, N_CHANGES
from moc.solvers.nsga2.guide import Guide
from moc.solvers.nsga2.population import entries_of

_SHARE_OF_MISSES = 0.2  # most of a four-objective front misses the target, and would crowd out
_SHARE_OF_EDGES = 0.2


class RankAndCrowding(Survival):
    """Returns the survivors best first."""

    def __init__(self, guide: Guide) -> None:
        super().__init__(filter_infeasible=False)
        self._guide = guide

    def _do(self, problem: Any, pop: Population, *, n_survive: int, **_: Any) -> Population:
        guide, entries = self._guide, entries_of(pop)
        order = by_rank_and_crowding(guide.archive.objectives[entries], n_survive)
        most = int(np.ceil(_SHARE_OF_EDGES * n_survive))
        edges = np.concatenate([guide.closest(entries)[:most], guide.strategies(entries, most)])
        is_edge = np.isin(entries[order], edges)
        kept = np.argsort(~is_edge, kind="stable")[:n_survive]
        return pop[order[np.sort(kept)]].view(Population)


def by_rank_and_crowding(objectives: Floats, n_survive: int) -> Ints:
    rank = moocore.pareto_rank(objectives)
    is_miss = objectives[:, GAP] > 0
    order = np.lexsort((-_crowding(objectives, rank), rank))
    misses = order[is_miss[order]]
    misses = misses[np.lexsort((objectives[misses, GAP], rank[misses]))]
    surplus = misses[int(_SHARE_OF_MISSES * n_survive) :]
    return np.concatenate([order[~np.isin(order, surplus)], surplus])


def _crowding(objectives: Floats, rank: Ints) -> Floats:
    """How far apart each point's neighbours are, among those of its rank and as many changes."""
    group = np.column_stack([rank, objectives[:, N_CHANGES], objectives[:, GAP] > 0])
    order = np.lexsort((objectives[:, DISTANCE], *group.T))
    before, after = order[:-2], order[2:]
    points = objectives[:, [DISTANCE, DATA_DISTANCE]]
    apart = abs(points[after] - points[before]).sum(axis=1)
    room = np.full(len(objectives), np.inf)
    room[order[1:-1]] = np.where((group[before] == group[after]).all(axis=1), apart, np.inf)
    return room
