"""Exact Gower distance to the nearest rows of the data."""

import numpy as np
from numba import njit

from moc.arrays import Floats, Ints

NEARBY = 2000


class Neighbours:
    """The data sorted by distance from the original ``x``, which lets most of it be skipped.

    Gower distance is a metric, so a row t is at least d(x, t) - d(x, c) from a candidate c. Once
    that exceeds the k-th best distance so far, no later row can be nearer.
    """

    def __init__(self, data: Floats, x: Floats, scale: Floats, k: int) -> None:
        self.data = data
        self._x, self._scale, self._k = x, scale, k
        totals = _totals(data, x, scale)
        self.order: Ints = np.argsort(totals).astype(np.int32)
        self._from_x = totals[self.order]

    def nearby(self, n: int = NEARBY) -> Floats:
        """The rows of the data that are nearest the original, nearest first."""
        return self.data[self.order[:n]]

    def query(self, rows: Floats) -> tuple[Floats, Ints]:
        """Each row's mean distance to its k nearest data rows, and which row is nearest."""
        rows = np.ascontiguousarray(rows)
        distance, nearest = _scan(
            rows, self.data, self.order, self._from_x, self._x, self._scale, self._k
        )
        return distance, nearest


@njit(cache=True, inline="always")
def _difference(a: float, b: float, scale: float) -> float:
    return min(abs(a - b) * scale, 1.0)


@njit(cache=True, nogil=True)
def _total(a: Floats, b: Floats, scale: Floats) -> float:
    total = 0.0
    for j in range(len(a)):
        total += _difference(a[j], b[j], scale[j])
    return total


@njit(cache=True, nogil=True)
def _totals(data: Floats, x: Floats, scale: Floats) -> Floats:
    totals = np.empty(len(data))
    for t in range(len(data)):
        totals[t] = _total(data[t], x, scale)
    return totals


@njit(cache=True, nogil=True)
def _scan(
    rows: Floats, data: Floats, order: Ints, from_x: Floats, x: Floats, scale: Floats, k: int
) -> tuple[Floats, Ints]:
    distance = np.zeros(len(rows))
    nearest = np.empty(len(rows), dtype=np.int64)
    changed = np.empty(len(x), dtype=np.uint64)
    best = np.empty(k)  # ascending
    best_rows = np.zeros(k, dtype=np.int64)
    for i, row in enumerate(rows):
        n_changed = 0
        for j in range(len(x)):
            if row[j] != x[j]:
                changed[n_changed] = j
                n_changed += 1
        reach = _total(row, x, scale)
        best[:] = np.inf
        worst = np.inf
        for rank in range(len(order)):
            total = from_x[rank]
            if total - reach >= worst:
                break
            t = np.uint64(order[rank])
            for c in range(n_changed):  # only the changed features differ from d(x, t)
                f = changed[c]
                total += _difference(row[f], data[t, f], scale[f]) - _difference(
                    x[f], data[t, f], scale[f]
                )
            if total < worst:
                slot = k - 1
                while slot > 0 and best[slot - 1] > total:
                    best[slot], best_rows[slot] = best[slot - 1], best_rows[slot - 1]
                    slot -= 1
                best[slot], best_rows[slot] = total, t
                worst = best[k - 1]
        for winner in best_rows:  # summed afresh, free of the corrections' rounding
            distance[i] += _total(row, data[winner], scale) / (k * len(x))
        nearest[i] = best_rows[0]
    return distance, nearest
