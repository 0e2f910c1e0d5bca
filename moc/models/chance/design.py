"""Encoded rows as a matrix that any estimator of scikit-learn can learn from."""

import numpy as np

from moc.common.arrays import MISSING, Floats
from moc.data.schema import Schema

_MOST_LEVELS = 24  # The rarer levels of a feature share no column, which keeps the matrix narrow.


class Design:
    """A standardised column per ordered feature, and a flag per common level and for "missing"."""

    def __init__(self, schema: Schema, rows: Floats) -> None:
        self._ordered = np.flatnonzero(schema.is_ordered)
        known = np.ma.masked_equal(rows[:, self._ordered], MISSING)
        self._means, stds = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        self._stds = np.where(stds > 0, stds, 1)
        flags = []
        for j, column in enumerate(rows.T):
            codes = column[column == MISSING] if schema.is_ordered[j] else column
            codes, counts = np.unique(codes, return_counts=True)
            flags += [
                (j, code) for code in codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
            ]
        self._flagged = np.array([j for j, _ in flags], dtype=np.intp)
        self._codes = np.array([code for _, code in flags])

    def __call__(self, rows: Floats) -> Floats:
        numbers = rows[:, self._ordered]
        numbers = (np.where(numbers == MISSING, self._means, numbers) - self._means) / self._stds
        return np.hstack([numbers, rows[:, self._flagged] == self._codes])
