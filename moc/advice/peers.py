"""The rows of the data that only just meet the target, with whom a person is compared."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from moc.advice.readings import Reading
from moc.common.arrays import MISSING, Floats, Ints
from moc.results.result import Reasons

# In standard deviations of the scores. For a usual credit model the first is 50% to 60%.
_JUST_ABOVE, _NEAR = 0.25, 0.5
_ENOUGH = 50  # for steady averages; the band is widened up to "near" to get so many


class Values(NamedTuple):
    """A few of the peers' values of one feature, each standing for a share of them."""

    donors: Ints  # positions among the peers
    codes: Floats
    shares: Floats


class Peers:
    def __init__(self, reading: Reading, height: float, width: float) -> None:
        """The target reaches from ``height`` for ``width``, on the reading's scale."""
        lead = reading.margins - height - reading.threshold
        met = (lead >= 0 if height else reading.met) & (lead <= width)
        # If a model has few scores, all who have the lowest that passes are at the cut-off.
        lowest = lead == lead[met].min(initial=np.inf)
        n_just, self.n_near = (
            int((met & (lowest | (lead <= band * reading.spread))).sum())
            for band in (_JUST_ABOVE, _NEAR)
        )
        n = max(n_just, min(self.n_near, _ENOUGH), min(int(met.sum()), Reasons.FEW) or Reasons.FEW)
        chosen = np.lexsort((abs(lead), ~met))[:n]  # if nobody passes, the nearest misses
        self.table: pd.DataFrame = reading.table.iloc[chosen]
        self.rows, self._features = reading.rows[chosen], reading.schema.features

    def values(self, j: int, most: int) -> Values:
        """All distinct ones if they are few. Otherwise the middle one of each equal share."""
        codes = self.rows[:, j]
        keys = codes.copy()
        if self._features[j].sentinels:  # the model can tell them apart
            cells = self.table[self._features[j].name]
            keys[codes == MISSING] *= 2 + pd.factorize(cells)[0][codes == MISSING]
        _, donors, rank, counts = np.unique(keys, True, True, True)
        if len(donors) > most:
            # The greatest value, which may lie far out, and "missing" get groups of their own.
            share = np.cumsum(counts) * (most - 1) // len(codes)
            starts = np.flatnonzero(np.diff(share + (codes[donors] == MISSING), prepend=-1))[:most]
            groups = np.split(np.arange(len(donors)), starts[1:])
            middles = [g[_nearest_the_mean(codes[donors[g]], counts[g])] for g in groups]
            donors, counts = donors[middles], np.add.reduceat(counts, starts)
        return Values(donors, codes[donors], counts / len(rank))


def _nearest_the_mean(values: Floats, counts: Ints) -> int:
    return int(abs(values - np.average(values, weights=counts)).argmin())
