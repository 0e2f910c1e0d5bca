"""Array types, the encoding of a missing value, and look-ups among rows."""

import hashlib
from typing import Any, TypeAlias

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
TINY = 1e-100
"""Stands in for 0 under a division or a logarithm."""

_HALF = np.uint64(32)


def digest(matrix: Floats) -> str:
    return hashlib.sha256(matrix.data).hexdigest()


def first_of_each(labels: NDArray[Any]) -> Ints:
    """Positions of the first occurrence of each label, in their original order."""
    return np.sort(first_by_label(labels))


def first_by_label(labels: NDArray[Any]) -> Ints:
    """The same in the order of the labels. Unlike ``np.unique``, it needs no slow stable sort."""
    order = labels.argsort()
    is_new = np.ones(len(labels), dtype=bool)
    is_new[1:] = labels[order[1:]] != labels[order[:-1]]
    return np.minimum.reduceat(order, is_new.nonzero()[0])


def evenly_spread(items: NDArray[Any], most: int) -> NDArray[Any]:
    """Up to ``most`` of the items at even intervals, including the first and the last."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(np.intp)]


class RowIndex:
    """By a hash of 64 bits: among a million rows, two share one with a chance of 3 in 10^8."""

    def __init__(self, width: int) -> None:
        self.salt: Ints = np.random.default_rng(0).integers(2**63, size=width) | 1
        # A last key that no row precedes, so that every search ends on one.
        self._keys: Ints = np.array([np.iinfo(np.uint64).max], dtype=np.uint64)
        self._positions = np.array([-1])

    def append(self, rows: Floats) -> None:
        order = (keys := self._hash(rows)).argsort()  # the stable sort then only merges two runs
        keys = np.concatenate([self._keys, keys[order]])
        positions = np.concatenate([self._positions, len(self._keys) - 1 + order])
        order = keys.argsort(kind="stable")
        self._keys, self._positions = keys[order], positions[order]

    def find(self, rows: Floats) -> Ints:
        """The order in which each, or an equal row, was appended; -1 if it was not."""
        return self._look_up(self._hash(rows))

    def new_among(self, rows: Floats) -> Ints:
        """The positions of those that were not appended, each at its first occurrence."""
        keys = self._hash(rows)
        first = first_by_label(keys)
        return np.sort(first[self._look_up(keys[first]) < 0])

    def _look_up(self, keys: Ints) -> Ints:
        at = self._keys.searchsorted(keys)
        return np.where(self._keys[at] == keys, self._positions[at], -1)

    def _hash(self, rows: Floats) -> Ints:
        bits, salt = (rows + 0.0).view(np.uint64), self.salt.view(np.uint64)  # -0.0 becomes 0.0
        bits ^= bits >> _HALF  # a round number has only high bits, which a product would lose
        bits *= salt
        bits ^= bits >> _HALF
        return bits @ salt
