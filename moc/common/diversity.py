"""Pick a few rows that are cheap and unlike each other."""

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.common.jit import kernel

_SUPERSET = 1000  # multiplies the cost of a row that does all that a pick does, and more
_SPARED = 0.7  # A row spares much of another's move if it asks for at most this share of it.
_MOST_COST = 1e300  # keeps a cost finite, as an infinite one marks a row that is out
_SHARED, _REACHED, _CONTRADICTED, _AVOIDED, _ADDED = range(5)


def pick_diverse(
    moves: Floats,
    costs: Floats,
    k: int,
    *,
    first: int,
    overlap_penalty: float,
    must_agree: Floats | None = None,
    is_major: Mask | None = None,
) -> Ints:
    """Pick ``first``, and then each time the cheapest row, until there are ``k`` picks.

    After each pick, the rows that use its features become dearer.

    Parameters
    ----------
    moves
        Per row and feature, the signed size of the move; 0 if there is none.
    costs
        One per row. A row with an infinite cost is never picked.
    overlap_penalty
        A row that uses all the features of a pick costs this many times more.
    must_agree
        Per row and feature, a number for the way in which it changes; NaN if it does not. If this
        is given, no pick contradicts an earlier one.
    is_major
        Per row and feature, whether the move is more than a token. If this is given, each of any
        two picks has a major move that the other spares, wholly or in good part.

    Returns
    -------
    The positions of the picks, in the order in which they were made.
    """
    picks = np.full(min(k, len(costs)), first, dtype=np.intp)
    ways = moves[:, :0] if must_agree is None else must_agree
    major = moves[:, :0] != 0 if is_major is None else is_major
    by_feature, counts = (moves.T.copy(), ways.T.copy(), major.T.copy()), np.zeros((5, len(costs)))
    return picks[: _pick(*by_feature, costs.copy(), float(overlap_penalty), counts, picks)]


@kernel
def _pick(
    moves: Floats,
    ways: Floats,
    major: Mask,
    costs: Floats,
    penalty: float,
    counts: Floats,
    picks: Ints,
) -> int:
    for turn in range(1, len(picks)):
        last, n_used = picks[turn - 1], 0
        for j in range(len(moves)):
            move = moves[j, last]
            if move != 0:
                n_used += 1
                for i in range(len(costs)):
                    # Moving the same feature the other way is only half as alike.
                    counts[_SHARED, i] += (moves[j, i] != 0) / 2 + (moves[j, i] / move > 0) / 2
                    counts[_REACHED, i] += moves[j, i] / move >= 1
        for j in range(len(ways)):
            for i in range(len(costs)):
                counts[_CONTRADICTED, i] += abs(ways[j, i] - ways[j, last]) > 0
        for j in range(len(major)):
            for i in range(len(costs)):
                own, other = abs(moves[j, i]), abs(moves[j, last])
                counts[_AVOIDED, i] += major[j, last] & (own <= _SPARED * other)
                counts[_ADDED, i] += major[j, i] & (other <= _SPARED * own)
        costs[last], best = np.inf, 0
        for i in range(len(costs)):
            overlap, is_superset = counts[_SHARED, i] / (n_used or 1), counts[_REACHED, i] == n_used
            factor = (1 + penalty * overlap * overlap) * (_SUPERSET if is_superset else 1)
            is_nested = (counts[_AVOIDED, i] == 0) | (counts[_ADDED, i] == 0)
            is_out = (counts[_CONTRADICTED, i] > 0) | (is_nested & (len(major) > 0))
            costs[i] = (
                np.inf if is_out | (costs[i] == np.inf) else min(costs[i] * factor, _MOST_COST)
            )
            counts[_SHARED, i] = counts[_REACHED, i] = counts[_AVOIDED, i] = counts[_ADDED, i] = 0
            best = i if costs[i] < costs[best] else best
        if costs[best] == np.inf:
            return turn
        picks[turn] = best
    return len(picks)
