"""Array types, the encoding of a missing value, and look-ups among rows."""

import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

MISSING = 1e150
"""A missing value in an encoded matrix.

Unlike NaN it equals itself and lies far from every other value, so comparing, hashing and
Gower's capped difference treat "missing" as one more value, with no special case.
"""
FROM_MISSING = 1e120
"""Whatever is larger is missing, or was computed from a missing value."""
ABOVE_ALL = np.finfo(float).max
"""At the end of each of some ``SortedLists``, it makes every search end in its own list."""
TINY = 1e-100
"""Stands in for 0 under a division or a logarithm."""

_HALF_THE_BITS = np.uint64(32)


def digest(matrix: Floats) -> str:
    return hashlib.sha256(matrix.data).hexdigest()


def changed_cells(rows: Floats, x: Floats) -> tuple[Ints, Ints]:
    """The flat positions of the cells that differ from ``x``, and their columns.

    Most cells of a counterfactual are unchanged, so work on the others alone is much less.
    """
    cells = (rows != x).ravel().nonzero()[0]
    return cells, cells % len(x)


def row_sums(matrix: Floats) -> Floats:
    """On short rows this is three times as fast as ``sum``."""
    return np.einsum("ij->i", matrix)


def first_of_each(labels: NDArray[Any]) -> Ints:
    """Positions of the first occurrence of each label, in their original order."""
    return np.sort(first_by_label(labels))


def first_by_label(labels: NDArray[Any]) -> Ints:
    """Positions of the first occurrence of each label, in the order of the labels.

    Unlike ``np.unique``, this needs no stable sort, which is slow.
    """
    order = labels.argsort()
    in_order, is_new = labels.take(order), np.ones(len(labels), dtype=bool)
    is_new[1:] = in_order[1:] != in_order[:-1]
    return np.minimum.reduceat(order, is_new.nonzero()[0])


def evenly_spread(items: NDArray[Any], most: int) -> NDArray[Any]:
    """Up to ``most`` of the items at even intervals, including the first and the last."""
    if most >= len(items):
        return items
    return items[np.linspace(0, len(items) - 1, most).round().astype(np.intp)]


class SortedLists:
    """Several lists of ascending values, laid end to end so that one search serves them all.

    List ``j`` is ``values[starts[j] : starts[j + 1]]``.
    """

    def __init__(self, lists: Sequence[Floats]) -> None:
        sizes = [len(each) for each in lists]
        self.values: Floats = np.concatenate([[], *lists])
        self.starts: Ints = np.cumsum([0, *sizes])
        # Complex numbers sort by their real part first.
        self._keys = np.repeat(np.arange(len(sizes)), sizes) + 1j * self.values

    def search(
        self, lists: Ints | int, values: Floats, side: Literal["left", "right"] = "left"
    ) -> Ints:
        """Where each value would be inserted into its list, as a position in ``values``."""
        return self._keys.searchsorted(lists + 1j * values, side)


class RowIndex:
    """A growing set of rows, in which many rows can be looked up at once.

    Rows are known by a hash of 64 bits. Among a million rows, two share one with a chance of 3 in
    10^8.
    """

    def __init__(self, width: int) -> None:
        self.salt = _salt(width)
        # The greatest possible key stands last, so that every binary search ends on a key.
        self._keys: Ints = np.array([np.iinfo(np.uint64).max], dtype=np.uint64)
        self._positions = np.array([-1])

    def append(self, rows: Floats) -> None:
        # With the new keys sorted, the stable sort below only has to merge two runs.
        order = (keys := self._hash(rows)).argsort()
        keys = np.concatenate([self._keys, keys[order]])
        positions = np.concatenate([self._positions, len(self._keys) - 1 + order])
        order = keys.argsort(kind="stable")
        self._keys, self._positions = keys[order], positions[order]

    def find(self, rows: Floats) -> Ints:
        """Each row's position among the rows that were appended; -1 if it is not among them."""
        return self._look_up(self._hash(rows))

    def new_among(self, rows: Floats) -> Ints:
        """The positions of the rows that were never appended, each at its first occurrence."""
        keys = self._hash(rows)
        first = first_by_label(keys)
        return np.sort(first[self._look_up(keys[first]) < 0])

    def _look_up(self, keys: Ints) -> Ints:
        at = self._keys.searchsorted(keys)
        return np.where(self._keys[at] == keys, self._positions[at], -1)

    def _hash(self, rows: Floats) -> Ints:
        # Adding zero turns -0.0 into 0.0.
        bits, salt = (rows + 0.0).view(np.uint64), self.salt.view(np.uint64)
        # A round number has only high bits, which the product below would lose.
        bits ^= bits >> _HALF_THE_BITS
        bits *= salt
        bits ^= bits >> _HALF_THE_BITS
        return bits @ salt


@cache
def _salt(width: int) -> Ints:
    return np.random.default_rng(0).integers(2**63, size=width) | 1
