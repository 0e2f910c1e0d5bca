"""Exact Gower distance to the nearest rows of the data, whatever a move costs."""

import numpy as np
import pandas as pd
from numba import njit

from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.common.checks import whole_number
from moc.data.decoder import Original
from moc.data.gower import differences, scale_of, tidy

NEARBY = 2000  # the rows that lend their values; further ones lead away from the original
_BLOCK = 256  # rows scanned at once; their columns fit the processor's cache
_COPY_ROUNDING = 1e-4  # a continuous move is rounded to five digits


class Reference:
    """The encoded data, and how many of its rows ``data_distance`` is the mean over."""

    def __init__(self, data: Floats, neighbors: int) -> None:
        self.neighbors = whole_number(neighbors, "neighbors")
        if self.neighbors > len(data):
            raise ValueError(
                f"neighbors is {neighbors}, but the data has only {len(data)} rows. Lower it."
            )
        if self.neighbors == 1:  # a repeated row can never be nearer than its twin
            data = data[~pd.DataFrame(data, copy=False).duplicated().to_numpy()]
        self.data = np.ascontiguousarray(data)


class Metric:
    """The data sorted by distance from the original ``x``, which lets most of it be skipped.

    Gower distance is a metric, so a row t is at least d(x, t) - d(x, c) from a candidate c. Once
    that exceeds the k-th best distance so far, no later row can be nearer.
    """

    def __init__(self, data: Floats, original: Original, k: int) -> None:
        self.data, self.scale = data, scale_of(original)
        self._x, self._k = original.x, k
        totals = _totals(data, self._x, self.scale)
        self.order: Ints = np.argsort(totals, kind="stable").astype(np.int32)
        self._from_x = totals[self.order]

    def nearby(self, n: int = NEARBY) -> Floats:
        """The rows of the data that are nearest the original, nearest first."""
        return self.data[self.order[:n]]

    def query(self, rows: Floats) -> tuple[Floats, Ints]:
        """Each row's mean distance to its k nearest data rows, and which row is nearest."""
        rows = np.ascontiguousarray(rows)
        distance, nearest = _scan(
            rows, self.data, self.order, self._from_x, self._x, self.scale, self._k
        )
        return tidy(distance), nearest

    def copies_a_record(self, rows: Floats, nearest: Ints) -> Mask:
        """Whether each row is a row of the data, up to the rounding of continuous moves."""
        apart = tidy(differences(rows, self.data[nearest], self.scale))
        return np.asarray((apart <= _COPY_ROUNDING * differences(rows, self._x, self.scale)).all(1))

    def median(self, j: int) -> float:
        """A value of the data, with as many rows below it as above."""
        known = self.data[self.data[:, j] != MISSING, j]
        return float(np.quantile(known, 0.5, method="lower")) if len(known) else 0.0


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
    """One block of the data at a time, held by column, which suits the cache and SIMD."""
    best = np.full((len(rows), k), np.inf)  # ascending
    best_rows = np.zeros((len(rows), k), dtype=np.int64)
    reach = _totals(rows, x, scale)
    owners, changed = np.nonzero(rows != x)
    starts = np.searchsorted(owners, np.arange(len(rows) + 1))
    used = np.unique(changed)
    values, apart = np.zeros((len(x), _BLOCK)), np.zeros((len(x), _BLOCK))
    known, totals = np.empty(_BLOCK), np.empty(_BLOCK)
    active = np.arange(len(rows))
    for first in range(0, len(order), _BLOCK):
        active = active[from_x[first] - reach[active] < best[active, k - 1]]
        if not len(active):
            break
        block = order[first : first + _BLOCK]
        known[:] = np.inf  # the last block may be short
        for t in range(len(block)):
            known[t] = from_x[first + t]
            for j in used:
                values[j, t] = data[block[t], j]
                apart[j, t] = _difference(x[j], values[j, t], scale[j])
        for i in active:
            for t in range(_BLOCK):
                totals[t] = known[t]
            for c in range(starts[i], starts[i + 1]):  # only these differ from d(x, t)
                j = changed[c]
                own, factor = rows[i, j], scale[j]
                for t in range(_BLOCK):
                    totals[t] += _difference(own, values[j, t], factor) - apart[j, t]
            worst, n_nearer = best[i, k - 1], 0
            for t in range(_BLOCK):
                n_nearer += totals[t] < worst
            if n_nearer:
                _keep_nearest(totals, block, best[i], best_rows[i])
    distance = np.zeros(len(rows))
    for i in range(len(rows)):
        for winner in best_rows[i]:  # summed afresh, free of the corrections' rounding
            distance[i] += _total(rows[i], data[winner], scale) / (k * len(x))
    return distance, best_rows[:, 0].copy()


@njit(cache=True, nogil=True)
def _keep_nearest(totals: Floats, block: Ints, best: Floats, best_rows: Ints) -> None:
    for t in range(len(block)):
        slot = len(best) - 1
        if totals[t] < best[slot]:
            while slot > 0 and best[slot - 1] > totals[t]:
                best[slot], best_rows[slot] = best[slot - 1], best_rows[slot - 1]
                slot -= 1
            best[slot], best_rows[slot] = totals[t], block[t]
