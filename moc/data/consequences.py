"""Compute the consequences of actions: the changes in features that follow from other features."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from moc.common import rounding
from moc.common.arrays import FROM_MISSING, MISSING, Floats, Mask
from moc.data.features import Feature
from moc.data.original import Original
from moc.data.rules import Formula
from moc.data.schema import Schema

# A value counts as a consequence if it lies within these tolerances of its equation's value.
_UNDER_HALF = 0.499  # in units of the last decimal place: rounding passes, the next value fails
_DOUBLE_NOISE, _SINGLE_NOISE = 1e-12, 2e-7  # the relative error of float64 and float32


@dataclass(frozen=True)
class Link:
    """How one feature follows from others. A derived column is a link with no noise."""

    child: int  # The child and the parents are positions of features.
    parents: tuple[int, ...]
    equation: Callable[[pd.DataFrame], Floats] | Formula  # gives the child's encoded values
    noisy: bool  # whether each person keeps their own residual from the equation


@dataclass(frozen=True)
class Mechanism:
    """All the links between features: those of the causal graph, and the derived columns."""

    links: tuple[Link, ...]  # parents before children
    n_features: int

    @cached_property
    def is_child(self) -> Mask:
        return np.isin(np.arange(self.n_features), [link.child for link in self.links])

    @cached_property
    def is_derived(self) -> Mask:
        derived = [link.child for link in self.links if not link.noisy]
        return np.isin(np.arange(self.n_features), derived)

    @cached_property
    def formulas(self) -> dict[int, Formula]:
        """The links that were inferred from the data, and not given by the user, by child."""
        return {k.child: k.equation for k in self.links if isinstance(k.equation, Formula)}

    def ancestors(self, j: int) -> set[int]:
        """The features from which feature ``j`` follows, directly or not."""
        found = {j}
        for link in reversed(self.links):
            found.update(link.parents if link.child in found else ())
        return found - {j}

    def with_formulas(self, formulas: Iterable[Formula], schema: Schema) -> "Mechanism":
        """Add a derived link for each formula, unless its result has one or a cycle would form.

        That leaves one reading of each rule, as any second one would close a cycle.
        """
        links = {link.child: link for link in self.links}
        order = list(links)
        for formula in formulas:
            child, *parents = (schema.position(name, "") for name in formula.names)
            if child not in links:
                more = links | {child: Link(child, tuple(parents), formula, noisy=False)}
                with suppress(CycleError):
                    graph = {j: link.parents for j, link in more.items()}
                    order, links = list(TopologicalSorter(graph).static_order()), more
        return Mechanism(tuple(links[j] for j in order if j in links), self.n_features)


class Consequences:
    """Applies a mechanism to variations of one original row, whose own noise is kept."""

    def __init__(self, mechanism: Mechanism, original: Original) -> None:
        self._links = mechanism.links
        self._features = original.schema.features
        self._x = original.x
        if self._links:
            self._decoder = original.decoder()
            self._at_original = {
                link.child: float(self._equation(link, self._x[None])[0]) for link in self._links
            }

    def apply(self, actions: Floats) -> tuple[Floats, Floats]:
        """Return the actions and the final rows, which include the consequences.

        An action is dropped if it sets a feature to the value that it would have taken anyway. A
        consequence that its column cannot hold becomes ``MISSING``.
        """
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
            # A row with a value that cannot be stored is ruled out later. Until then it must not
            # reach another equation.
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
        own, before = self._x[link.child], self._at_original[link.child]
        expected = np.full(len(rows), own)
        parents = list(link.parents) if link.noisy else slice(None)
        touched = np.flatnonzero((rows[:, parents] != self._x[parents]).any(axis=1))
        if not len(touched) or (link.noisy and MISSING in (own, before)):
            return expected
        # A blank that its terms do not account for is one that nobody asked to have filled.
        if isinstance(link.equation, Formula) and own == MISSING != before:
            return expected
        after = self._equation(link, rows[touched])
        moved = after != before
        expected[touched[moved]] = self._follow(link, after[moved])
        return expected

    def _equation(self, link: Link, rows: Floats) -> Floats:
        if isinstance(link.equation, Formula):
            return link.equation.compute(*rows[:, link.parents].T)
        return link.equation(self._decoder.decode(rows))

    def _follow(self, link: Link, after: Floats) -> Floats:
        """The child's new values, given what its equation says for the new parents."""
        feature = self._features[link.child]
        own, before = self._x[link.child], self._at_original[link.child]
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
        """Whether each value equals the expected one, up to rounding."""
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
