"""Summarise one feature for ``prototypes``, without giving away a value that few records have."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from moc.common import rounding
from moc.common.arrays import MISSING, Floats, Ints, Mask, first_by_label
from moc.data.features import Feature
from moc.data.source import N_MADE_UP, Column
from moc.data.tables import values_of

# A number with at most this many values is summarised by its commonest one, as a level is.
_LEVEL_LIKE = 20
# Up to this many whole numbers that mostly repeat may be codes, which must not be averaged.
_MOST_CODES = 1000
# A profile keeps this many shared values at each end, so that the range is still known once
# sentinels are removed.
_OUTERMOST = 10


class ValueCounts:
    """The distinct values of one feature in the records, and how often each occurs.

    A value is *shared* if at least ``min_size`` records have it, or if it is missing or a sentinel.
    A number's other values are averaged, unless the number may be a code.
    """

    def __init__(
        self, feature: Feature, column: Floats, min_size: int, sentinels: Sequence[Any]
    ) -> None:
        self._feature, self._min_size = feature, min_size
        self.values, ranks, self._counts = np.unique(
            column, return_inverse=True, return_counts=True
        )
        self._ranks = ranks.astype(np.int32)
        self._donors = np.empty(len(self.values), dtype=np.intp)  # per value, a record that has it
        self._donors[ranks] = np.arange(len(ranks))
        most = min(_MOST_CODES if feature.step == 1 else _LEVEL_LIKE, len(column) / 2)
        self._is_complete = not feature.is_number or len(self.values) <= most
        codes = [MISSING, *sentinels] if feature.is_number else [MISSING]
        self._is_code = np.isin(self.values, codes)
        self._is_shared = (self._counts >= min_size) | self._is_code
        self._is_averaged = ~self._is_shared & (not self._is_complete)

    @property
    def outline(self) -> Floats:
        """The values that show the feature's extent: a number's two ends, or all the levels."""
        if not self._feature.is_number:
            return self.values[self.values != MISSING]
        amounts = self.values[~self._is_code]
        return amounts[[0, -1]] if len(amounts) else amounts

    def typical(self, groups: Ints) -> Floats:
        """The typical value of each group. ``groups`` has the group of each record."""
        if self._is_complete and (len(self.values) <= _LEVEL_LIKE or not self._feature.is_number):
            return self._commonest(groups)
        return self._middle(groups, self._ranks)

    def is_shared(self, records: Ints) -> Mask:
        return self._is_shared[self._ranks[records]]

    def cells(self, column: pd.Series, codes: Floats) -> Any:
        """Decode values into the column's dtype. One that a record has is copied, to stay exact."""
        ranks = np.searchsorted(self.values, codes).clip(max=len(self.values) - 1)
        cells = values_of(column).take(self._donors[ranks])
        if (is_new := self.values[ranks] != codes).any():
            cells[is_new] = codes[is_new].astype(self._feature.storage)
        return cells

    def profile(self, column: pd.Series) -> Column:
        """The column's profile: all its levels, or a number's two ends and its percentiles.

        Each percentile is the middle of a group of records, and so no single record's value.
        """
        feature, is_known = self._feature, self.values != MISSING
        values, counts = self.values[is_known], self._counts[is_known]
        rare = values[self._is_averaged[is_known]]
        if feature.kind == "one-hot":
            frequencies = column.value_counts(sort=False)
            return Column(
                pd.Series(frequencies.index, dtype=column.dtype), frequencies.to_numpy(int), 1.0
            )
        if not self._is_complete:
            ranks = np.repeat(np.arange(len(values)), counts)
            n_groups = int(np.clip(len(ranks) // self._min_size, 1, N_MADE_UP))
            middles = self._middle(np.arange(len(ranks)) * n_groups // len(ranks), ranks)
            shared = values[self._is_shared[is_known]]
            ends = rare[:1], rare[-1:], shared[:_OUTERMOST], shared[-_OUTERMOST:]
            values = np.unique(np.concatenate([middles, *ends]))
            counts = np.bincount(np.searchsorted(values, middles), minlength=len(values))
        cells = pd.Series(self.cells(column, values), dtype=column.dtype)
        step, averaged = feature.step if feature.is_number else None, (*rare[:1], *rare[-1:])
        return Column(cells, counts, step, self._is_complete, tuple(map(float, averaged)))

    def _commonest(self, groups: Ints) -> Floats:
        """Each group's commonest shared value; if it has none, the commonest of the column.

        Ties go to the first record, so that two columns which state one fact still agree.
        """
        pairs, distinct = pd.factorize(groups * len(self.values) + self._ranks)
        group, rank = np.divmod(distinct, len(self.values))
        order = np.lexsort((-np.bincount(pairs) * self._is_shared[rank], group))
        best = rank[order[first_by_label(group[order])]]
        return self.values[np.where(self._is_shared[best], best, self._counts.argmax())]

    def _middle(self, groups: Ints, ranks: Ints) -> Floats:
        """Each group's median if it is shared or may be a code, else its rare values' mean."""
        feature, values = self._feature, self.values[ranks]
        sizes, n_known = np.bincount(groups), np.bincount(groups, values != MISSING).astype(int)
        place = np.where(2 * n_known >= sizes, (n_known - 1) // 2, sizes - 1)
        in_order = np.sort(groups * len(self.values) + ranks)
        median = in_order[np.cumsum(sizes) - sizes + place] % len(self.values)
        if not (is_rare := self._is_averaged[ranks]).any():
            return self.values[median]
        mean = np.bincount(groups, values * is_rare) / np.bincount(groups, is_rare).clip(1)
        if feature.step:
            mean = rounding.to_step(mean, feature.step)
        mean = rounding.stored(mean, feature.storage).clip(*self.outline)
        return np.where(self._is_averaged[median], mean, self.values[median])
