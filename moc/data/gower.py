"""Gower distance between encoded rows, and to the nearest rows of the data."""

from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, Mask, row_sums
from moc.common.jit import kernel
from moc.data.original import Original

_DECIMALS = 13  # the decimals to which a sum of differences is exact
ROUNDING = 10.0**-_DECIMALS
NEARBY = 2000
"""A search copies values from this many rows. Further rows lead away from the original."""
KEPT_CELLS = 2**19
"""The nearest cells of the data stay laid out for scanning, as nearly every query needs them."""
_BLOCK = 256  # rows that are scanned at once; their columns fit the processor's cache
_CHUNK_CELLS = 2**16  # cells of the data that are laid out for scanning at a time
_COPY_ROUNDING = 1e-4  # the relative error of a continuous move, which is rounded to five digits


def differences(a: Floats, b: Floats, scale: Floats) -> Floats:
    """Gower's difference in each cell, from 0 to 1. ``scale`` is ``Original.scale``."""
    apart = np.abs(a - b)
    apart *= scale
    return np.minimum(apart, 1.0, out=apart)


def tidy(distances: Floats) -> Floats:
    """Drop the last bits, so that distances which are equal on paper tie here too."""
    return np.round(distances, _DECIMALS)


class _SortedData(NamedTuple):
    """The rows of the data, sorted by their distance from the original row."""

    order: Ints  # positions in the data
    totals: Floats  # each row's sum of differences from the original, in that order
    lower_bounds: Floats  # per block, a lower bound on the totals in it and in all later blocks


class Neighbors:
    """Finds the rows of the data that are nearest to variations of one original row ``x``.

    Gower distance is a metric, so a data row t is at least d(x, t) - d(x, c) from a candidate c.
    The data is sorted by d(x, t), and a scan stops once that bound exceeds the best so far.
    """

    def __init__(self, data: Floats, original: Original, k: int) -> None:
        self.data, self._x, self._scale, self._k = data, original.x, original.scale, k
        self._blocks_per_chunk = max(_CHUNK_CELLS // (_BLOCK * len(self._x)), 1)
        self._chunks: dict[int, Floats] = {}

    @property
    def order(self) -> Ints:
        """The positions of the data's rows, the nearest to the original first."""
        return self._sorted.order

    def nearby(self, n: int = NEARBY) -> Floats:
        """The ``n`` rows of the data that are nearest to the original, nearest first."""
        return self.data[self.order[:n]]

    def nearest(self, rows: Floats) -> Ints:
        """For each row, the positions of its k nearest rows in the data, nearest first."""
        rows, lower_bounds = np.ascontiguousarray(rows), self._sorted.lower_bounds
        from_original = np.empty(len(rows))
        _sum_differences(rows, self._x, self._scale, from_original)
        best = np.full((len(rows), self._k), np.inf)
        ranks, totals = np.zeros(best.shape, dtype=np.intp), np.empty(_BLOCK)
        for block in range(0, len(lower_bounds), self._blocks_per_chunk):
            if not (lower_bounds[block] - from_original < best[:, -1]).any():
                break
            chunk = self._chunk(block), lower_bounds[block:], block * _BLOCK
            _scan(rows, from_original, self._x, self._scale, *chunk, best, ranks, totals)
        return self.order[ranks]

    def distance(self, rows: Floats, nearest: Ints) -> Floats:
        """Each row's mean Gower distance to its nearest rows."""
        each = (differences(rows, self.data.take(own, axis=0), self._scale) for own in nearest.T)
        return tidy(row_sums(reduce(np.add, each)) / (self._k * len(self._x)))

    def equals_nearest(self, rows: Floats, nearest: Ints) -> Mask:
        """Whether each row equals its nearest row of the data, up to the rounding of moves."""
        apart = tidy(differences(rows, self.data[nearest], self._scale))
        allowed = _COPY_ROUNDING * differences(rows, self._x, self._scale)
        return np.asarray((apart <= allowed).all(axis=1))

    @cached_property
    def _sorted(self) -> _SortedData:
        totals = np.empty(len(self.data))
        _sum_differences(self.data, self._x, self._scale, totals)
        # A row's position replaces the last bits of its distance. That makes a plain sort stable,
        # and a plain sort is far faster than a stable one.
        last_bits = (1 << len(self.data).bit_length()) - 1
        keys = np.sort(totals.view(np.int64) & ~last_bits | np.arange(len(self.data)))
        order = (keys & last_bits).astype(np.int32)
        return _SortedData(order, totals[order], (keys[::_BLOCK] & ~last_bits).view(float))

    def _chunk(self, block: int) -> Floats:
        """A few blocks of the sorted data from ``block`` on, laid out by column for ``_scan``.

        The last column holds each row's sum of differences from the original, d(x, t).
        """
        if block in self._chunks:
            return self._chunks[block]
        order, totals, lower_bounds = self._sorted
        part = slice(block * _BLOCK, (block + self._blocks_per_chunk) * _BLOCK)
        n_blocks = len(lower_bounds[block : block + self._blocks_per_chunk])
        rows = self.data.take(np.resize(order[part], (n_blocks, _BLOCK)), axis=0)
        from_x = np.full((n_blocks, _BLOCK), np.inf)  # The last block may be short.
        from_x.flat[: len(order[part])] = totals[part]
        chunk = np.empty((n_blocks, len(self._x) + 1, _BLOCK))
        chunk[:, :-1], chunk[:, -1] = rows.swapaxes(1, 2), from_x
        if part.start * len(self._x) < KEPT_CELLS:
            self._chunks[block] = chunk
        return chunk


@kernel
def _sum_differences(rows: Floats, x: Floats, scale: Floats, totals: Floats) -> None:
    for i in range(len(rows)):
        total = 0.0
        for j in range(len(x)):
            total += min(abs(rows[i, j] - x[j]) * scale[j], 1.0)
        totals[i] = total


@kernel
def _scan(
    rows: Floats,
    from_original: Floats,
    x: Floats,
    scale: Floats,
    chunk: Floats,
    lower_bounds: Floats,
    first: int,
    best: Floats,
    ranks: Ints,
    totals: Floats,
) -> None:
    """Scan one chunk of the data for nearer neighbours of each row.

    ``best`` holds each row's k least sums of differences, and ``ranks`` the places of those
    neighbours in the sorted data. Both are updated. ``first`` is the rank of the chunk's first row,
    and ``totals`` is scratch space.
    """
    last = best.shape[1] - 1
    for block in range(len(chunk)):
        for i in range(len(rows)):
            if lower_bounds[block] - from_original[i] >= best[i, last]:
                continue
            for t in range(_BLOCK):
                totals[t] = chunk[block, len(x), t]
            for j in range(len(x)):
                new, old, factor = rows[i, j], x[j], scale[j]
                if new != old:  # Only changed features make d(c, t) differ from d(x, t).
                    for t in range(_BLOCK):
                        after = abs(new - chunk[block, j, t]) * factor
                        before = abs(old - chunk[block, j, t]) * factor
                        totals[t] += min(after, 1.0) - min(before, 1.0)
            worst, n_nearer = best[i, last], 0
            for t in range(_BLOCK):
                n_nearer += totals[t] < worst
            for t in range(_BLOCK if n_nearer else 0):
                if totals[t] < best[i, last]:
                    slot = last
                    while slot and best[i, slot - 1] > totals[t]:
                        best[i, slot], ranks[i, slot] = best[i, slot - 1], ranks[i, slot - 1]
                        slot -= 1
                    best[i, slot], ranks[i, slot] = totals[t], first + block * _BLOCK + t
