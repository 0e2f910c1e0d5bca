"""The round values to which advice may move a number."""

import math
from functools import cached_property

import numpy as np

from moc.common.arrays import Floats, Ints, first_of_each
from moc.data import rounding
from moc.data.features import Feature

DIGITS = 3  # significant ones
_ENOUGH = 8  # round values; a column that would have fewer, such as years, gets more digits
_FINEST = 1e-3  # of the usual spread; nearer to zero, the digits say nothing
_RUNGS, _EVEN_RUNGS = 24, 8  # by percentile; and by size, for gaps and tails
_FEW_VALUES, _REPEATS = 20, 5  # a column with so few, each so often, is taken to have no others


class RoundValues:
    """All the round values of one feature between two ends, and ladders made of the roundest."""

    def __init__(
        self, feature: Feature, column: Floats, spread: float, low: float, high: float
    ) -> None:
        """``column`` is a sorted sample of the data."""
        self._column, self._low, self._high = column, low, high
        values = _on_step(_round_values(low, high, max(feature.step, _FINEST * spread)), feature)
        inside = (values >= low) & (values <= high) & ~np.isin(values, feature.sentinels)
        self.values: Floats = values[inside]
        self._ladders: dict[int, Floats] = {}

    def between(self, low: float, high: float) -> Floats:
        return self.values[self._within(low, high)]

    def ladder(self, own: float, low: float, high: float, density: int) -> Floats:
        """Some two dozen rungs times the density, and enough of them on each side of ``own``."""
        if density not in self._ladders:
            self._ladders[density] = self._whole_ladder(density)
        whole = self._ladders[density]
        rungs = [whole[(whole >= low) & (whole <= high)]]
        own = min(max(own, low), high)
        for first, last in ((low, own), (own, high)):
            n_rungs = np.count_nonzero((whole >= first) & (whole <= last))
            if n_rungs < (1 if self._is_discrete else _EVEN_RUNGS * density):
                edges = np.linspace(first, last, _EVEN_RUNGS * density + 1)
                rungs.append(self._roundest(edges, self._within(first, last)))
        if not self._is_discrete:
            allowed = self.between(low, high)
            rungs += [allowed[:1], allowed[-1:]]
        return np.unique(np.concatenate(rungs))

    @cached_property
    def _is_discrete(self) -> bool:
        return len(np.unique(self._column)) <= min(_FEW_VALUES, len(self._column) / _REPEATS)

    @cached_property
    def _roundness(self) -> Ints:
        """The rank of the largest of ..., 1, 5, 10, 50, ... that divides each value."""
        sizes = abs(self.values[self.values != 0])
        roundness = np.zeros(len(self.values), dtype=np.intp)
        if len(sizes):
            powers = range(_decade(sizes.min()) - DIGITS, _decade(sizes.max()) + 1)
            for unit in (size * 10.0**power for power in powers for size in (1, 5)):
                multiples = self.values / unit
                roundness += np.isclose(multiples, np.rint(multiples), rtol=1e-6, atol=0)
        return roundness

    def _whole_ladder(self, density: int) -> Floats:
        seen, counts = np.unique(self._column, return_counts=True)
        even = np.linspace(self._low, self._high, _EVEN_RUNGS * density + 1)
        if self._is_discrete and len(self.values):
            nearest = abs(self.values - seen[:, None]).argmin(axis=1)
            beyond = self._roundest(even, slice(None))
            return np.union1d(
                self.values[nearest], beyond[(beyond < seen[0]) | (beyond > seen[-1])]
            )
        # A value that most rows share would otherwise take most of the rungs.
        passed = np.cumsum(np.minimum(counts, counts.sum() / _RUNGS))
        shares = np.linspace(0, passed[-1], _RUNGS * density + 1)
        return self._roundest(np.union1d(seen[np.searchsorted(passed, shares)], even), slice(None))

    def _within(self, low: float, high: float) -> slice:
        return slice(np.searchsorted(self.values, low), np.searchsorted(self.values, high, "right"))

    def _roundest(self, edges: Floats, among: slice) -> Floats:
        """One value between each two edges."""
        values = self.values[among][np.argsort(-self._roundness[among], kind="stable")]
        return np.sort(values[first_of_each(np.searchsorted(edges, values))])


def _decade(size: float) -> int:
    return math.floor(math.log10(size))


def _round_values(low: float, high: float, finest: float) -> Floats:
    if low >= high:
        return np.array([low])
    parts, coarsest = [np.zeros(1)], _decade((high - low) / _ENOUGH)
    for sign, near, far in ((1, low, high), (-1, -high, -low)):
        for decade in range(_decade(finest), _decade(max(far, finest)) + 1):
            power = min(max(decade - DIGITS + 1, _decade(finest)), coarsest)
            first, last = max(near, 10.0**decade), min(far, 10.0 ** (decade + 1))
            if first <= last:
                units, scale = rounding.as_fraction(float(f"1e{power}"))
                counts = np.arange(first * scale // units, last * scale // units + 2)
                parts.append(sign * counts * units / scale)
    return np.unique(np.concatenate(parts)) + 0.0


def _on_step(values: Floats, feature: Feature) -> Floats:
    """Those that are multiples of the step; for an odd step that leaves too few, the nearest."""
    if feature.step:
        nearest = rounding.round_to(values, *rounding.as_fraction(feature.step))
        exact = values[nearest == values]
        values = exact if len(exact) >= _ENOUGH else nearest
    with np.errstate(over="ignore"):
        return np.unique(rounding.stored(values, feature.storage))
