"""Score a few rows on parsed trees, without the overhead of a library's ``predict``."""

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.common.jit import kernel
from moc.models.parsing.ensemble import LEAF, Ensemble
from moc.models.parsing.links import UnreadableError

_CODES = 63  # the bits of a signed integer
_BLOCK = 512  # rows that go through all the trees together; they fit the processor's cache


class TreeSum:
    """An ensemble's raw scores as a function of its columns."""

    def __init__(self, ensemble: Ensemble) -> None:
        splits, is_inner = ensemble.splits, ensemble.split != LEAF
        if splits.greatest_code >= _CODES:
            raise UnreadableError("its trees split on a category with many levels")
        # A category split has a bit for each code that goes left. No value is below its threshold.
        is_left = splits.go_left(
            np.flatnonzero(splits.is_category)[:, None], np.arange(float(_CODES))
        )
        bits = np.zeros(len(splits.column) + 1, dtype=np.int64)
        bits[:-1][splits.is_category] = is_left @ (1 << np.arange(_CODES))
        thresholds = np.where(splits.is_category, -np.inf, splits.threshold)
        self._intercept = ensemble.intercept
        self._linear, self._slopes = ensemble.is_linear, ensemble.slopes[ensemble.is_linear]
        columns = np.append(splits.column, 0)[ensemble.split]
        nodes = np.column_stack([ensemble.children, columns]) * is_inner[:, None]
        self._trees = (
            ensemble.roots,
            nodes.astype(np.uint32),
            np.append(thresholds, 0)[ensemble.split],
            bits[ensemble.split],
            np.append(splits.missing_left, False)[ensemble.split],
            ensemble.values,
        )

    def __call__(self, columns: Floats) -> Floats:
        raw = self._intercept + columns[:, self._linear] @ self._slopes
        columns, scratch = np.array(columns, float, order="C"), np.empty((2, _BLOCK), np.uint32)
        for first in range(0, len(raw), _BLOCK):
            block = slice(first, first + _BLOCK)
            _add_trees(*self._trees, columns[block], scratch, raw[block])
        return np.asarray(raw)


@kernel
def _add_trees(
    roots: Ints,
    nodes: Ints,
    thresholds: Floats,
    bits: Ints,
    missing_left: Mask,
    values: Floats,
    columns: Floats,
    scratch: Ints,
    raw: Floats,
) -> None:
    """A row of ``nodes`` has the left child, the right child and the column; a leaf has zeros.

    The rows go down a level at a time, so that the processor can walk many at once. ``scratch``
    holds each row's node, and the rows that are still walking.
    """
    for root in roots:
        for i in range(len(raw)):
            scratch[0, i], scratch[1, i] = root, i
        n_walking = np.uint32(len(raw) if nodes[root, 0] else 0)
        while n_walking:
            n_before, n_walking = n_walking, np.uint32(0)
            for walker in range(n_before):
                i = scratch[1, walker]
                node = scratch[0, i]
                value = columns[i, nodes[node, 2]]
                is_left = (value <= thresholds[node]) | (missing_left[node] & (value != value))
                if bits[node] and 0 <= value < _CODES:
                    is_left = (bits[node] >> int(value)) & 1 == 1
                node = nodes[node, np.uint32(not is_left)]
                scratch[0, i], scratch[1, n_walking] = node, i
                n_walking += np.uint32(nodes[node, 0] != 0)
        for output in range(raw.shape[1]):
            for i in range(len(raw)):
                raw[i, output] += values[scratch[0, i], output]
