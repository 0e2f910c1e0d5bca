"""NSGA-II's choice of the next population: by rank, then by crowding."""

from typing import Any

import moocore
import numpy as np
from pymoo.core.population import Population
from pymoo.core.survival import Survival

from moc.common.arrays import Floats, Ints, Mask
from moc.problem.objectives import DATA_DISTANCE, DISTANCE, GAP, N_CHANGES
from moc.search.nsga2.population import Survivors, entries_of
from moc.search.nsga2.state import SearchState

_SHARE_OF_MISSES = 0.3  # they are most of a four-objective front, and would crowd out the rest
SHARE_OF_EDGES = 0.2  # for each of the two kinds


class RankAndCrowding(Survival):
    """Returns the survivors best first.

    NSGA-II always keeps the edges of its front. Here the edges are the front of gap and distance
    alone, and the leaders of the best strategies.
    """

    def __init__(self, state: SearchState) -> None:
        super().__init__(filter_infeasible=False)
        self._state = state

    def _do(self, problem: Any, pop: Population, *, n_survive: int, **_: Any) -> Population:
        state, entries = self._state, entries_of(pop)
        archive = state.archive
        is_on_front = archive.among(entries, archive.front)
        order = best_first(archive.objectives[entries], is_on_front, n_survive)
        most = n_edges(n_survive)
        edges = np.concatenate([state.closest(entries)[:most], state.strategies(entries, most)])
        kept = np.argsort(~archive.among(entries[order], edges), kind="stable")[:n_survive]
        survivors = pop[chosen := order[np.sort(kept)]].view(Survivors)
        survivors.entries = entries[chosen]
        return survivors


def n_edges(n_survive: int) -> int:
    return int(np.ceil(SHARE_OF_EDGES * n_survive))


def best_first(objectives: Floats, is_on_front: Mask, n_survive: int) -> Ints:
    """The front of all that was scored is known, so only the others need ranking."""
    rank = np.zeros(len(objectives), dtype=np.intp)
    is_valid = objectives[:, GAP] == 0
    # Misses have their own places, and valid rows differ in three objectives, which is quicker.
    for part, first in ((~is_on_front & is_valid, DISTANCE), (~is_on_front & ~is_valid, GAP)):
        if part.any():
            rank[part] = 1 + moocore.pareto_rank(objectives[part, first:])
    order = np.lexsort((-_crowding(objectives, rank), rank))
    is_miss = ~is_valid[order]
    is_surplus = is_miss & (np.cumsum(is_miss) > _SHARE_OF_MISSES * n_survive)
    return order[np.argsort(is_surplus, kind="stable")]


def _crowding(objectives: Floats, rank: Ints) -> Floats:
    """How far apart each point's two neighbours are, in its rank and at its number of changes."""
    n_changes, is_miss = objectives[:, N_CHANGES].astype(np.intp), objectives[:, GAP] > 0
    group = 2 * (rank * (n_changes.max() + 1) + n_changes) + is_miss
    order = np.lexsort((objectives[:, DISTANCE], group))
    before, after = order[:-2], order[2:]
    apart = abs(objectives[after] - objectives[before])
    room = np.full(len(objectives), np.inf)
    room[order[1:-1]] = np.where(
        group[before] == group[after], apart[:, DISTANCE] + apart[:, DATA_DISTANCE], np.inf
    )
    return room
