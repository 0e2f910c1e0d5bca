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


def row_keys(matrix: Floats) -> list[bytes]:
    """One hashable key per row; equal rows get equal keys."""
    normalised = np.ascontiguousarray(matrix + 0.0)  # adding zero turns -0.0 into 0.0
    return list(normalised.view(f"V{8 * matrix.shape[1]}").ravel().tolist())


def digest(matrix: Floats) -> str:
    return hashlib.sha256(matrix.data).hexdigest()


def first_of_each(labels: NDArray[Any], axis: int | None = None) -> Ints:
    """Positions of the first occurrence of each label, in their original order."""
    return np.sort(np.unique(labels, return_index=True, axis=axis)[1])
