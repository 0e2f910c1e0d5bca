"""A strategy is a set of features acted on, with their directions.

The closest valid row of most strategies is dominated, so the front alone would lose them.
"""

import numpy as np

from moc.common.arrays import TINY, Floats, Ints, first_of_each
from moc.common.diversity import pick_diverse
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.search.archive import Archive

_OVERLAP_PENALTY = 7  # strong enough that the search works on really different strategies


def closest_per_strategy(archive: Archive, valid: Ints) -> Ints:
    """Each strategy's closest row among these valid entries; the closest of all first."""
    entries = archive.in_order(valid)
    return entries[first_of_each(archive.strategy[entries])]


def best_strategies(archive: Archive, closest: Ints, n: int) -> Ints:
    """Of the rows from ``closest_per_strategy``, ``n`` that are close, short and unlike."""
    objectives = archive.objectives[closest]
    costs = (objectives[:, DISTANCE] + TINY) * objectives[:, N_CHANGES]
    moves = archive.problem.original.move_sizes(archive.actions[closest])
    return closest[pick_diverse(moves, costs, n, first=0, overlap_penalty=_OVERLAP_PENALTY)]


def distances_to_beat(archive: Archive, strategies: Ints, closest: Ints) -> Floats:
    """For each strategy, the distance of its row among ``closest``; infinite if it has none."""
    if not len(closest):
        return np.full(len(strategies), np.inf)
    closest = closest[archive.strategy[closest].argsort()]
    found = closest[archive.strategy[closest[:-1]].searchsorted(strategies)]
    is_known = archive.strategy[found] == strategies
    return np.where(is_known, archive.objectives[found, DISTANCE], np.inf)
