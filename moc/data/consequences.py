"""Carry actions through to the features that follow from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from moc.common import rounding
from moc.common.arrays import FROM_MISSING, MISSING, Floats, Mask
from moc.data.features import Feature
from moc.data.original import Original

# How far a value may lie from its equation's and still count as a consequence:
_UNDER_HALF = 0.499  # of the last decimal place, so that rounding passes and the next value fails
_DOUBLE_NOISE, _SINGLE_NOISE = 1e-12, 2e-7  # relative; what arithmetic in each dtype may lose


@dataclass(frozen=True)
class Link:
    """How one feature follows from others. A derived column is a link with no noise."""

    child: int
    parents: tuple[int, ...]
    equation: Callable[[pd.DataFrame], Floats]  # gives the child's encoded values
    noisy: bool


@dataclass(frozen=True)
class Mechanism:
    links: tuple[Link, ...]  # parents before children
    n_features: int

    @cached_property
    def is_child(self) -> Mask:
        return np.isin(np.arange(self.n_features), [link.child for link in self.links])

    @cached_property
    def is_derived(self) -> Mask:
        derived = [link.child for link in self.links if not link.noisy]
        return np.isin(np.arange(self.n_features), derived)


class Consequences:
    """The mechanism as it works on one person, whose own noise is kept."""

    def __init__(self, mechanism: Mechanism, original: Original) -> None:
        self._links = mechanism.links
        self._features = original.schema.features
        self._x = original.x
        if self._links:
            self._decoder = original.decoder()
            self._before = {
                link.child: float(link.equation(original.frame.copy())[0]) for link in self._links
            }

    def apply(self, actions: Floats) -> tuple[Floats, Floats]:
        """The actions less those that would have happened anyway, and the final rows."""
        if not self._links:
            return actions, actions
        actions, rows = actions.copy(), actions.copy()
        possible = np.ones(len(rows), dtype=bool)
        for link in self._links:
            j = link.child
            expected = np.full(len(rows), self._x[j])
            expected[possible] = self._expected(link, rows[possible])
            follows = (rows[:, j] == self._x[j]) | self._agree(link, rows[:, j], expected)
            rows[follows, j] = expected[follows]
            actions[follows, j] = self._x[j]
            # Such rows are ruled out later; until then they must not reach another equation.
            possible &= (rows[:, j] == self._x[j]) | _storable(rows[:, j], self._features[j])
        return actions, rows

    def acted_on(self, rows: Floats) -> Mask:
        """Which cells of final rows are actions: those that no equation accounts for."""
        acted = rows != self._x
        for link in self._links:
            expected = self._expected(link, rows)
            acted[:, link.child] = ~self._agree(link, rows[:, link.child], expected)
        return acted

    def _expected(self, link: Link, rows: Floats) -> Floats:
        """The child's value in each row, if it is not acted on."""
        own, before = self._x[link.child], self._before[link.child]
        expected = np.full(len(rows), own)
        parents = list(link.parents) if link.noisy else slice(None)
        touched = np.flatnonzero((rows[:, parents] != self._x[parents]).any(axis=1))
        if not len(touched) or (link.noisy and MISSING in (own, before)):
            return expected
        after = link.equation(self._decoder.decode(rows[touched]))
        moved = after != before
        expected[touched[moved]] = self._follow(link, after[moved])
        return expected

    def _follow(self, link: Link, after: Floats) -> Floats:
        feature = self._features[link.child]
        own, before = self._x[link.child], self._before[link.child]
        if not feature.is_number:
            if link.noisy and feature.kind == "ordinal":
                after = np.where(
                    after == MISSING, after, np.clip(own + np.rint(after - before), 0, feature.high)
                )
            unknown = (after > feature.high) | np.isin(after, feature.unseen)
            return np.where(unknown & (after != own), MISSING, after)
        value = after
        if link.noisy:
            shift = after - before
            if feature.precision:
                shift = rounding.to_step(shift, feature.precision)
                value = np.where(shift == 0, own, rounding.to_step(own + shift, feature.precision))
            else:
                value = own + shift
        storable = _storable(value, feature)
        return np.where(
            storable, rounding.stored(np.where(storable, value, 0), feature.storage), MISSING
        )

    def _agree(self, link: Link, values: Floats, expected: Floats) -> Mask:
        feature = self._features[link.child]
        if not feature.is_number:
            return values == expected
        allowed = _UNDER_HALF * feature.precision * (expected != self._x[link.child])
        relative = (
            _DOUBLE_NOISE
            if feature.storage == "float64"
            else _SINGLE_NOISE * (feature.kind == "real")
        )
        return abs(values - expected) <= allowed + relative * abs(values)


def _storable(values: Floats, feature: Feature) -> Mask:
    low, high = rounding.storable_bounds(-FROM_MISSING, FROM_MISSING, feature.storage)
    return (values >= low) & (values <= high)
