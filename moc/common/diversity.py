"""Pick a few rows that are cheap and unlike each other."""

from functools import partial

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.common.jit import kernel

_SUPERSET = 1000  # multiplies the cost of a row that does all that a pick does, and more
_SPARED = 0.7  # A row spares much of another's move if it asks for at most this share of it.
_MOST_COST = 1e300  # keeps a cost finite, as an infinite one marks a row that is out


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
    costs, (shared, reached) = costs.copy(), np.zeros((2, len(costs)))
    pick = partial(_pick, moves.T.copy(), costs, float(overlap_penalty), shared, reached)
    if must_agree is None and is_major is None:
        return picks[: pick(picks)]
    for turn in range(1, len(picks)):
        last = picks[turn - 1]
        if must_agree is not None:
            costs[(abs(must_agree - must_agree[last]) > 0).any(axis=1)] = np.inf
        if is_major is not None:
            own, other = abs(moves), abs(moves[last])
            avoids = (is_major[last] & (own <= _SPARED * other)).any(axis=1)
            adds = (is_major & (other <= _SPARED * own)).any(axis=1)
            costs[~(avoids & adds)] = np.inf
        if pick(picks[turn - 1 : turn + 1]) == 1:
            return picks[:turn]
    return picks


@kernel
def _pick(
    moves: Floats, costs: Floats, penalty: float, shared: Floats, reached: Floats, picks: Ints
) -> int:
    """Fill in the picks after the first, and return how many there are. It raises the costs."""
    for turn in range(1, len(picks)):
        last, n_used = picks[turn - 1], 0
        for j in range(len(moves)):
            move = moves[j, last]
            if move != 0:
                n_used += 1
                for i in range(len(costs)):
                    share = moves[j, i] / move
                    # Moving the same feature the other way is only half as alike.
                    shared[i] += (share != 0) / 2 + (share > 0) / 2
                    reached[i] += share >= 1
        costs[last], best, least = np.inf, 0, np.inf
        for i in range(len(costs)):
            overlap, cost = shared[i] / (n_used or 1), costs[i]
            if cost < np.inf:
                cost *= (1 + penalty * overlap * overlap) * (
                    _SUPERSET if reached[i] == n_used else 1
                )
                costs[i] = cost = cost if cost < _MOST_COST else _MOST_COST
            if cost < least:
                best, least = i, cost
            shared[i] = reached[i] = 0
        if least == np.inf:
            return turn
        picks[turn] = best
    return len(picks)
