"""The round values to which advice may move a number."""

from functools import cached_property

import numpy as np

from moc.common import rounding
from moc.common.arrays import Floats, Ints, first_of_each
from moc.data.features import Feature

_FINEST = 1e-3  # Digits finer than this share of the usual spread tell the reader nothing.
# A coarse grid has values spaced by percentile, and evenly spaced ones that cover gaps and tails.
_BY_PERCENTILE, _BY_SIZE = 24, 8
_FEW_VALUES, _REPEATS = 20, 5  # A column with so few values, each this frequent, is discrete.


class RoundValues:
    """All the round values of one feature between two ends, and coarse grids of the roundest."""

    def __init__(
        self, feature: Feature, column: Floats, spread: float, low: float, high: float
    ) -> None:
        """``column`` is a sorted sample of the data."""
        self._column, self._low, self._high = column, low, high
        finest = max(feature.step, _FINEST * spread)
        values = _on_step(rounding.round_numbers(low, high, finest), feature)
        inside = (values >= low) & (values <= high) & ~np.isin(values, feature.sentinels)
        self.values: Floats = values[inside]
        self._coarse_by_density: dict[int, Floats] = {}

    def between(self, low: float, high: float) -> Floats:
        return self.values[self._within(low, high)]

    def coarse(self, own: float, low: float, high: float, density: int) -> Floats:
        """About two dozen values times the density, with enough of them on each side of ``own``."""
        if density not in self._coarse_by_density:
            self._coarse_by_density[density] = self._coarse_over_whole_range(density)
        whole = self._coarse_by_density[density]
        parts = [whole[(whole >= low) & (whole <= high)]]
        own = min(max(own, low), high)
        for first, last in ((low, own), (own, high)):
            n_values = np.count_nonzero((whole >= first) & (whole <= last))
            if n_values < (1 if self._is_discrete else _BY_SIZE * density):
                edges = np.linspace(first, last, _BY_SIZE * density + 1)
                parts.append(self._roundest(edges, self._within(first, last)))
        if not self._is_discrete:
            allowed = self.between(low, high)
            parts += [allowed[:1], allowed[-1:]]
        return np.unique(np.concatenate(parts))

    def evenly(self, low: float, high: float, n: int) -> Floats:
        """The roundest value in each of ``n`` equal parts, or those that a discrete column has."""
        if self._is_discrete:
            return self.coarse(low, low, high, density=1)
        return self._roundest(np.linspace(low, high, n + 1), self._within(low, high))

    @cached_property
    def _is_discrete(self) -> bool:
        return len(np.unique(self._column)) <= min(_FEW_VALUES, len(self._column) / _REPEATS)

    @cached_property
    def _roundness(self) -> Ints:
        """For each value, how many of ..., 1, 5, 10, 50, ... divide it."""
        sizes = abs(self.values[self.values != 0])
        roundness = np.zeros(len(self.values), dtype=np.intp)
        if len(sizes):
            lowest = rounding.decade(sizes.min()) - rounding.ROUND_DIGITS
            powers = range(lowest, rounding.decade(sizes.max()) + 1)
            for unit in (size * 10.0**power for power in powers for size in (1, 5)):
                multiples = self.values / unit
                roundness += np.isclose(multiples, np.rint(multiples), rtol=1e-6, atol=0)
        return roundness

    def _coarse_over_whole_range(self, density: int) -> Floats:
        seen, counts = np.unique(self._column, return_counts=True)
        even = np.linspace(self._low, self._high, _BY_SIZE * density + 1)
        if self._is_discrete and len(self.values):
            nearest = abs(self.values - seen[:, None]).argmin(axis=1)
            beyond = self._roundest(even, slice(None))
            return np.union1d(
                self.values[nearest], beyond[(beyond < seen[0]) | (beyond > seen[-1])]
            )
        # The counts are capped, or a value that most rows share would take most of the grid.
        passed = np.cumsum(np.minimum(counts, counts.sum() / _BY_PERCENTILE))
        shares = np.linspace(0, passed[-1], _BY_PERCENTILE * density + 1)
        return self._roundest(np.union1d(seen[np.searchsorted(passed, shares)], even), slice(None))

    def _within(self, low: float, high: float) -> slice:
        return slice(np.searchsorted(self.values, low), np.searchsorted(self.values, high, "right"))

    def _roundest(self, edges: Floats, among: slice) -> Floats:
        """The roundest value between each two neighbouring edges."""
        values = self.values[among][np.argsort(-self._roundness[among], kind="stable")]
        return np.sort(values[first_of_each(np.searchsorted(edges, values))])


def _on_step(values: Floats, feature: Feature) -> Floats:
    """Keep the multiples of the feature's step. If too few are, round all values to the step."""
    if feature.step:
        nearest = rounding.to_step(values, feature.step)
        exact = values[nearest == values]
        values = exact if len(exact) >= rounding.ENOUGH_ROUND_NUMBERS else nearest
    with np.errstate(over="ignore"):
        return np.unique(rounding.stored(values, feature.storage))
