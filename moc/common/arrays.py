"""Array types shared by every layer."""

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
