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

_SHARE_OF_MISSES = 0.3  # they are most of a four-objective front, and would crowd out the rest
SHARE_OF_EDGES = 0.2  # for each of the two kinds


class RankAndCrowding(Survival):
    """Returns the survivors best first.

    NSGA-II always keeps the edges of its front. Here the edges are the front of gap and distance
    alone, and the leaders of the best strategies.
    """

    def __init__(self, guide: Guide) -> None:
        super().__init__(filter_infeasible=False)
        self._guide = guide

    def _do(self, problem: Any, pop: Population, *, n_survive: int, **_: Any) -> Population:
        guide, entries = self._guide, entries_of(pop)
        order = best_first(guide.archive.objectives[entries], n_survive)
        most = int(np.ceil(SHARE_OF_EDGES * n_survive))
        edges = np.concatenate([guide.closest(entries)[:most], guide.strategies(entries, most)])
        kept = np.argsort(~np.isin(entries[order], edges), kind="stable")[:n_survive]
        return pop[order[np.sort(kept)]].view(Population)


def best_first(objectives: Floats, n_survive: int) -> Ints:
    rank = moocore.pareto_rank(objectives)
    order = np.lexsort((-_crowding(objectives, rank), rank))
    is_miss = objectives[order, GAP] > 0
    is_surplus = is_miss & (np.cumsum(is_miss) > _SHARE_OF_MISSES * n_survive)
    return order[np.argsort(is_surplus, kind="stable")]


def _crowding(objectives: Floats, rank: Ints) -> Floats:
    """How far apart each point's two neighbours are, in its rank and at its number of changes."""
    group = np.column_stack([rank, objectives[:, N_CHANGES], objectives[:, GAP] > 0])
    order = np.lexsort((objectives[:, DISTANCE], *group.T))
    before, after = order[:-2], order[2:]
    points = objectives[:, [DISTANCE, DATA_DISTANCE]]
    apart = abs(points[after] - points[before]).sum(axis=1)
    room = np.full(len(objectives), np.inf)
    room[order[1:-1]] = np.where((group[before] == group[after]).all(axis=1), apart, np.inf)
    return room
