"""The percentiles of each feature in the data, on which advice measures effort."""

import numpy as np

from moc.common.arrays import ABOVE_ALL, MISSING, Floats, Ints, SortedLists

# With fewer rows, most values lie between those of the data, so the percentiles are interpolated.
_FEW_ROWS = 50
_INTERPOLATED = np.linspace(0, 1, 501)
_TAILS = (0.02, 0.98)  # Beyond these percentiles, the data says little.


class Percentiles:
    """Converts between values and percentiles, as shares from 0 to 1 of the known values.

    The methods take features by position, and their arguments broadcast.

    Attributes
    ----------
    usual_low, usual_high
        Per feature, the values at which the two tails begin.
    spread
        The distance between those values. If that is 0, it is the whole range, or else 1.
    commonest_share
        Per feature, the share of the rows that have its most frequent value.
    """

    def __init__(self, sample: Floats) -> None:
        columns = [_sorted(column) for column in sample.T]
        self._sizes = np.array([len(column) for column in columns])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._values = np.concatenate(columns)
        distinct = [np.append(np.unique(column), ABOVE_ALL) for column in columns]
        self._distinct = SortedLists(distinct)
        self._share_below = np.concatenate(
            [c.searchsorted(values) / len(c) for c, values in zip(columns, distinct, strict=True)]
        )
        features = np.arange(len(columns))
        self.usual_low, self.usual_high = (self.value_at(features, share) for share in _TAILS)
        whole = self.value_at(features, 1) - self.value_at(features, 0)
        usual = self.usual_high - self.usual_low
        self.spread: Floats = np.select([usual > 0, whole > 0], [usual, whole], 1.0)
        most = [np.unique(column, return_counts=True)[1].max() for column in columns]
        self.commonest_share: Floats = most / self._sizes

    def column(self, j: int) -> Floats:
        """The known values of feature ``j``, in ascending order."""
        return self._values[self._starts[j] : self._starts[j] + self._sizes[j]]

    def of(self, features: Ints | int, values: Floats) -> Floats:
        """The percentile of each value. Equal values get the middle of the ranks they share."""
        below, up_to = self._ranks(features, values)
        return (below + up_to) / 2

    def crossed(self, features: Ints | int, start: Floats, end: Floats) -> Floats:
        """The share of the data that a move crosses, however ties at its ends are counted."""
        (below, up_to), ends = self._ranks(features, start), self._ranks(features, end)
        return np.minimum(abs(ends[0] - below), abs(ends[1] - up_to))

    def value_at(self, features: Ints | int, shares: Floats | float) -> Floats:
        sizes = self._sizes[features]
        rank = np.clip(shares * sizes, 0, sizes - 1).astype(np.intp)
        return np.asarray(self._values[self._starts[features] + rank])

    def _ranks(self, features: Ints | int, values: Floats) -> tuple[Floats, Floats]:
        """The share of the data that lies below each value, and the share that is not above it."""
        at = self._distinct.search(features, values)
        return self._share_below[at], self._share_below[at + (self._distinct.values[at] == values)]


def _sorted(column: Floats) -> Floats:
    known = column[column != MISSING]
    if not len(known):
        return np.zeros(1)
    return np.quantile(known, _INTERPOLATED) if len(known) < _FEW_ROWS else np.sort(known)
