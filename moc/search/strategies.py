"""The closest valid entry for each strategy. Most are dominated, so the front would lose them."""

import numpy as np

from moc.common.arrays import TINY, Floats, Ints, first_of_each
from moc.common.jit import kernel
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.search.archive import Archive

_OVERLAP = 8  # a row with all the features of an earlier pick must be this much lighter
_SUPERSET = 1000  # and one that goes as far in all of them is hardly ever minimal
_SHARED, _REACHED = range(2)


def closest_per_strategy(archive: Archive, valid: Ints) -> Ints:
    """Each strategy's closest among these valid entries; closest first."""
    entries = archive.in_order(valid)
    return entries[first_of_each(archive.strategy[entries])]


def shortlist(archive: Archive, leaders: Ints, n: int) -> Ints:
    """The leaders most worth effort: close, short, and unlike those before them."""
    objectives = archive.objectives[leaders]
    burden = (objectives[:, DISTANCE] + TINY) * objectives[:, N_CHANGES]
    moves = (archive.actions[leaders] - archive.problem.space.x).T.copy()
    picks = np.zeros(min(n, len(leaders)), dtype=np.intp)
    _pick_light_and_unlike(moves, burden, np.zeros((2, len(leaders))), picks)
    return leaders[picks]


def distances_to_beat(archive: Archive, strategies: Ints, leaders: Ints) -> Floats:
    """The distance that a row of each strategy must beat to lead it."""
    if not len(leaders):
        return np.full(len(strategies), np.inf)
    leaders = leaders[archive.strategy[leaders].argsort()]
    found = leaders[archive.strategy[leaders[:-1]].searchsorted(strategies)]
    is_led = archive.strategy[found] == strategies
    return np.where(is_led, archive.objectives[found, DISTANCE], np.inf)


@kernel
def _pick_light_and_unlike(moves: Floats, burden: Floats, counts: Floats, picks: Ints) -> None:
    """The first row, then the least burdened. Each pick burdens those that use its features."""
    for turn in range(1, len(picks)):
        last, n_used = picks[turn - 1], 0
        for j in range(len(moves)):
            move = moves[j, last]
            if move != 0:
                n_used += 1
                for i in range(len(burden)):
                    counts[_SHARED, i] += moves[j, i] != 0
                    counts[_REACHED, i] += moves[j, i] / move >= 1
        burden[last], best = np.inf, 0
        for i in range(len(burden)):
            overlap = counts[_SHARED, i] / (n_used or 1)
            factor = _SUPERSET if counts[_REACHED, i] == n_used else 1
            burden[i] *= factor * (1 + (_OVERLAP - 1) * overlap * overlap)
            counts[_SHARED, i] = counts[_REACHED, i] = 0
            best = i if burden[i] < burden[best] else best
        picks[turn] = best
