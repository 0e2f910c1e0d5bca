"""The closest valid entry for each strategy. Most are dominated, so the front would lose them."""

import numpy as np
from numba import njit

from moc.common.arrays import TINY, Floats, Ints, first_of_each
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.solvers.archive import Archive

_OVERLAP = 8  # a row with all the features of an earlier pick must be this much lighter
_SUPERSET = 1000  # and one that goes as far in all of them is hardly ever minimal


def leaders(archive: Archive, valid: Ints) -> Ints:
    """Each strategy's closest among these valid entries; closest first."""
    entries = archive.in_order(valid)
    return entries[first_of_each(archive.strategy[entries])]


def shortlist(archive: Archive, leaders: Ints, n: int) -> Ints:
    """The leaders most worth effort: close, short, and unlike those before them."""
    objectives = archive.objectives[leaders]
    burden = (objectives[:, DISTANCE] + TINY) * objectives[:, N_CHANGES]
    moves = archive.actions[leaders] - archive.task.space.x
    return leaders[_light_and_unlike(moves, burden, min(n, len(leaders)))]


def distances_to_beat(archive: Archive, strategies: Ints, leaders: Ints) -> Floats:
    """The distance that a row of each strategy must beat to lead it."""
    distances = archive.objectives[leaders, DISTANCE].tolist()
    record = dict(zip(archive.strategy[leaders].tolist(), distances, strict=True))
    return np.array([record.get(strategy, np.inf) for strategy in strategies.tolist()])


@njit(cache=True, nogil=True)
def _light_and_unlike(moves: Floats, burden: Floats, n: int) -> Ints:
    """The first row, then the least burdened. Each pick burdens those that use its features."""
    picks = np.zeros(n, dtype=np.int64)
    for turn in range(1, n):
        last = picks[turn - 1]
        used = np.flatnonzero(moves[last])
        for i in range(len(moves)):
            n_shared = n_reached = 0
            for j in used:
                n_shared += moves[i, j] != 0
                n_reached += moves[i, j] / moves[last, j] >= 1
            burden[i] *= 1 + (_OVERLAP - 1) * (n_shared / max(len(used), 1)) ** 2
            if n_reached == len(used):
                burden[i] *= _SUPERSET
        burden[last] = np.inf
        picks[turn] = burden.argmin()
    return picks
