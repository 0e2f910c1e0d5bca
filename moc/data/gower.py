"""Gower distance between encoded rows, and to the nearest rows of the data."""

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask
from moc.common.checks import whole_number
from moc.common.jit import kernel
from moc.data.original import Original
from moc.data.source import no_rows_for

_DECIMALS = 13  # a sum of differences is exact to about this many
ROUNDING = 10.0**-_DECIMALS


def scale_of(original: Original) -> Floats:
    """Per feature, the factor that makes ``min(|a - b| * factor, 1)`` its Gower difference."""
    scale = np.ones(len(original.x))  # the codes of different levels are at least 1 apart
    for j, (feature, x) in enumerate(zip(original.schema.features, original.x, strict=True)):
        if feature.is_ordered:
            own = x if feature.is_number and x != MISSING else feature.low
            scale[j] = 1 / max(max(feature.high, own) - min(feature.low, own), TINY)
    return scale


def differences(a: Floats, b: Floats, scale: Floats) -> Floats:
    return np.minimum(np.abs(a - b) * scale, 1.0)


def tidy(distances: Floats) -> Floats:
    """Drop the last bits, so that distances which are equal on paper tie here too."""
    return np.round(distances, _DECIMALS)


NEARBY = 2000  # the rows that lend their values; further ones lead away from the original
_BLOCK = 256  # rows scanned at once; their columns fit the processor's cache
_SHELL_CELLS = 2**16  # of the data, laid out by column at a time
KEPT_CELLS = 2**19
"""Of those, for the next query: the nearest, which nearly every query needs."""
_COPY_ROUNDING = 1e-4  # a continuous move is rounded to five digits


class Reference:
    """The encoded data, and how many of its rows ``data_distance`` is the mean over.

    Rows that are made up only lend their values to a search.
    """

    def __init__(self, data: Floats, neighbors: int, is_made_up: bool = False) -> None:
        self.neighbors, self.is_made_up = whole_number(neighbors, "neighbors"), is_made_up
        if self.neighbors > len(data):
            raise ValueError(
                f"neighbors is {neighbors}, but the data has only {len(data)} rows. Lower it."
            )
        if self.neighbors == 1:  # a repeated row can never be nearer than its twin
            data = data[~pd.DataFrame(data, copy=False).duplicated().to_numpy()]
        self.data = np.ascontiguousarray(data)

    def rows_for(self, purpose: str) -> Floats:
        if self.is_made_up:
            raise no_rows_for(purpose)
        return self.data

    def metric(self, original: Original) -> "Metric":
        return (NoRecords if self.is_made_up else Metric)(self.data, original, self.neighbors)


class Metric:
    """The data sorted by distance from the original ``x``, which lets most of it be skipped.

    Gower distance is a metric, so a row t is at least d(x, t) - d(x, c) from a candidate c. Once
    that exceeds the k-th best distance so far, no later row can be nearer.
    """

    def __init__(self, data: Floats, original: Original, k: int) -> None:
        self.data, self.scale = data, scale_of(original)
        self._x, self._k = original.x, k
        totals = np.empty(len(data))
        _sum_differences(data, self._x, self.scale, totals)
        # With a row's position in place of its last bits, a plain sort is stable, and far faster.
        last_bits = (1 << len(data).bit_length()) - 1
        keys = np.sort(totals.view(np.int64) & ~last_bits | np.arange(len(data)))
        self.order: Ints = (keys & last_bits).astype(np.int32)
        self._from_x = totals[self.order]
        self._floors = (keys[::_BLOCK] & ~last_bits).view(float)  # no later row is nearer to x
        self._blocks_per_shell = max(_SHELL_CELLS // (_BLOCK * len(self._x)), 1)
        self._shells: dict[int, Floats] = {}

    def nearby(self, n: int = NEARBY) -> Floats:
        """The rows of the data that are nearest the original, nearest first."""
        return self.data[self.order[:n]]

    def query(self, rows: Floats) -> tuple[Floats, Ints]:
        """Each row's mean distance to its k nearest data rows, and which row is nearest."""
        rows = np.ascontiguousarray(rows)
        reach = np.empty(len(rows))
        _sum_differences(rows, self._x, self.scale, reach)
        best = np.full((len(rows), self._k), np.inf)
        ranks, totals = np.zeros(best.shape, dtype=np.intp), np.empty(_BLOCK)
        for block in range(0, len(self._floors), self._blocks_per_shell):
            if not (self._floors[block] - reach < best[:, -1]).any():
                break
            shell, floors, first = self._shell(block), self._floors[block:], block * _BLOCK
            _scan(rows, reach, self._x, self.scale, shell, floors, first, best, ranks, totals)
        nearest = self.order[ranks]
        # Summed afresh, free of the corrections' rounding.
        apart = sum(differences(rows, self.data[each], self.scale) for each in nearest.T)
        return tidy(np.sum(apart, axis=1) / (self._k * len(self._x))), nearest[:, 0]

    def copies_a_record(self, rows: Floats, nearest: Ints) -> Mask:
        """Whether each row is a row of the data, up to the rounding of continuous moves."""
        apart = tidy(differences(rows, self.data[nearest], self.scale))
        return np.asarray((apart <= _COPY_ROUNDING * differences(rows, self._x, self.scale)).all(1))

    def median(self, j: int) -> float:
        """A value of the data, with as many rows below it as above."""
        known = self.data[self.data[:, j] != MISSING, j]
        return float(np.quantile(known, 0.5, method="lower")) if len(known) else 0.0

    def _shell(self, block: int) -> Floats:
        """Some blocks from this one on, each by column, and with its distances from x below."""
        if block in self._shells:
            return self._shells[block]
        part = slice(block * _BLOCK, (block + self._blocks_per_shell) * _BLOCK)
        n_blocks = len(self._floors[block : block + self._blocks_per_shell])
        rows = self.data.take(np.resize(self.order[part], (n_blocks, _BLOCK)), axis=0)
        from_x = np.full((n_blocks, _BLOCK), np.inf)  # the last block may be short
        from_x.flat[: len(self.order[part])] = self._from_x[part]
        shell = np.empty((n_blocks, len(self._x) + 1, _BLOCK))
        shell[:, :-1], shell[:, -1] = rows.swapaxes(1, 2), from_x
        if part.start * len(self._x) < KEPT_CELLS:
            self._shells[block] = shell
        return shell


class NoRecords(Metric):
    """With no real rows, nothing is far from them."""

    def query(self, rows: Floats) -> tuple[Floats, Ints]:
        return np.zeros(len(rows)), np.full(len(rows), self.order[0])

    def copies_a_record(self, rows: Floats, nearest: Ints) -> Mask:
        return np.zeros(len(rows), dtype=bool)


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
    reach: Floats,
    x: Floats,
    scale: Floats,
    shell: Floats,
    floors: Floats,
    first: int,
    best: Floats,
    ranks: Ints,
    totals: Floats,
) -> None:
    """Improves each row's ``best`` totals, which ascend, and their ``ranks`` in the order."""
    last = best.shape[1] - 1
    for block in range(len(shell)):
        for i in range(len(rows)):
            if floors[block] - reach[i] >= best[i, last]:
                continue
            for t in range(_BLOCK):
                totals[t] = shell[block, len(x), t]
            for j in range(len(x)):
                new, old, factor = rows[i, j], x[j], scale[j]
                if new != old:  # only these differ from d(x, t)
                    for t in range(_BLOCK):
                        after = abs(new - shell[block, j, t]) * factor
                        before = abs(old - shell[block, j, t]) * factor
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
