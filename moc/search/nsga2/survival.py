"""Choose the next population by rank and crowding distance, in any number of objectives."""

import math

import moocore
import numpy as np
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance

from moc.common.arrays import Floats, Ints, Mask
from moc.problem.objectives import GAP, N_CHANGES
from moc.search.nsga2.state import SearchState

SHARE_OF_ELITES = 0.2
"""The share of the places for each of the two kinds of row that always survive."""
_SHARE_OF_MISSES = 0.3  # misses are most of the front, and would crowd out the valid rows


def survivors(state: SearchState, entries: Ints, n_survive: int) -> Ints:
    """The positions of the survivors among the entries, best first.

    The elites always survive: the rows that lead up to the closest answer, and the closest rows
    of the best strategies.
    """
    archive, most = state.archive, n_elites(n_survive)
    order = best_first(
        archive.objectives[entries], archive.among(entries, archive.front), n_survive
    )
    elites = np.concatenate([state.closest(entries)[:most], state.strategies(entries)[:most]])
    kept = np.argsort(~archive.among(entries[order], elites), kind="stable")[:n_survive]
    return order[np.sort(kept)]


def n_elites(n_survive: int) -> int:
    return math.ceil(SHARE_OF_ELITES * n_survive)


def best_first(objectives: Floats, is_on_front: Mask, n_survive: int) -> Ints:
    """Sort rows by rank and then by crowding. Misses beyond their share of the places come last."""
    rank, is_miss = np.zeros(len(objectives), dtype=np.intp), objectives[:, GAP] > 0
    # The archive knows the front, so only the other rows need sorting. Valid rows all have a gap
    # of 0, and sorting them is quicker without it.
    for part, first in ((~is_on_front & ~is_miss, GAP + 1), (~is_on_front & is_miss, GAP)):
        if part.any():
            rank[part] = 1 + moocore.pareto_rank(objectives[part, first:])
    n_changes = objectives[:, N_CHANGES]
    groups = 2 * (rank * (n_changes.max() + 1) + n_changes) + is_miss
    crowding = _crowding_within(groups, np.delete(objectives, [GAP, N_CHANGES], axis=1))
    order = np.lexsort((-crowding, rank))
    is_one_too_many = is_miss[order] & (np.cumsum(is_miss[order]) > _SHARE_OF_MISSES * n_survive)
    return order[np.argsort(is_one_too_many, kind="stable")]


def _crowding_within(groups: Floats, values: Floats) -> Floats:
    """The crowding distance of each row among those of its group. A group's extremes get more."""
    spans = np.ptp(values.T.copy(), axis=1)
    if not (scaled := values[:, spans > 0] / spans[spans > 0]).size:
        return np.zeros(len(values))
    # With the groups set far apart on every axis, one call serves them all.
    offsets = groups * 4 * values.shape[1]
    return calc_crowding_distance(scaled + offsets[:, None])
