"""The public ``Linear``, and the constraint that keeps several of them at once."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from moc.common.arrays import MISSING, Floats, Mask
from moc.common.checks import Names, as_tuple, listing, number, spellchecked
from moc.data.bounds import Bounds
from moc.data.grid import Grid
from moc.data.original import Original
from moc.data.schema import Schema
from moc.problem.constraints.base import Constraint
from moc.problem.constraints.clauses import Clause
from moc.problem.constraints.sums import Sums

if TYPE_CHECKING:
    from moc.problem.space import Space


@spellchecked
class Linear:
    """A bound on a weighted sum of the changed row, for ``Constraints(linear=[...])``.

    A row that starts outside the bounds is moved inside. Equal bounds demand that exact sum.

    Parameters
    ----------
    terms
        ``{feature: weight}``, or a list of features that each weigh 1. They must be numbers.
    at_least, at_most
        The bounds. Give one or both.

    Examples
    --------
    >>> import moc
    >>> moc.Linear({"Amount": 1, "Price": -0.8}, at_most=0)
    Linear(Amount is at most 0.8 \N{MULTIPLICATION SIGN} Price)
    """

    def __init__(
        self,
        terms: Mapping[Any, float] | Names,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        self._terms = _checked_terms(terms)
        low = -math.inf if at_least is None else number(at_least, "Linear's at_least")
        high = math.inf if at_most is None else number(at_most, "Linear's at_most")
        if low > high or low == math.inf or high == -math.inf:
            raise ValueError(
                f"Nothing can meet a Linear with at_least={at_least} and at_most={at_most}. "
                "Give finite bounds, with at_least no greater than at_most."
            )
        if (low, high) == (-math.inf, math.inf):
            raise ValueError(
                "Linear needs at_least or at_most. To keep the row's own sum, use Linear.constant."
            )
        self._bounds: tuple[float, float] | None = low, high

    @classmethod
    def constant(cls, terms: Mapping[Any, float] | Names) -> Linear:
        """The weighted sum stays what it is in the original row.

        Parameters
        ----------
        terms
            As for ``Linear``. A missing value stays missing, and the others keep their sum.

        Returns
        -------
        Linear

        Examples
        --------
        >>> import moc
        >>> moc.Linear.constant(["cement", "slag", "water"])
        Linear(cement + slag + water stays the same)
        """
        linear = cls(terms, at_least=0)
        linear._bounds = None
        return linear

    def __repr__(self) -> str:
        return f"Linear({self._in_words()})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Linear) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((frozenset(self._terms.items()), self._bounds))

    def _clauses(self) -> list[Clause]:
        terms = tuple(self._terms), tuple(self._terms.values())
        if self._bounds is None:
            return [Clause("sum_constant", *terms)]
        low, high = self._bounds
        ends = {"sum_equals": low} if low == high else {"sum_at_least": low, "sum_at_most": high}
        return [Clause(kind, *terms, end) for kind, end in ends.items() if math.isfinite(end)]

    def _in_words(self) -> str:
        return "; ".join(clause.say() for clause in self._clauses())

    def _weights(self, schema: Schema) -> Floats:
        """A weight for each feature of the data."""
        weights = np.zeros(len(schema.features))
        for name, weight in self._terms.items():
            feature = schema.features[j := schema.position(name, "linear")]
            if not feature.is_number and feature.levels != (False, True):
                raise ValueError(
                    f"linear: {name!r} is a category ({feature.source or feature.kind}), and a sum "
                    "needs numbers. Restrict it with levels= or require=."
                )
            weights[j] = weight
        return weights


@dataclass(frozen=True)
class LinearConstraints(Constraint):
    """Some ``Linear`` bounds. They are repaired as one, so that no repair undoes another."""

    linears: tuple[Linear, ...]
    sums: Sums | None = None

    def describe(self) -> list[Clause]:
        return [clause for linear in self.linears for clause in linear._clauses()]

    def parts(self, bounds: Bounds) -> Sequence[Constraint]:
        return [replace(self, linears=(linear,), sums=None) for linear in self.linears]

    def bound(self, bounds: Bounds) -> None:
        """A missing term stays missing, as nobody knows what filling it would do to the sum."""
        for linear in self.linears:
            is_term = linear._weights(bounds.schema) != 0
            if len(bounds.original.frame):
                is_missing = is_term & (bounds.original.x == MISSING)
                bounds.is_unfilled |= is_missing & bounds.is_actionable
                bounds.is_actionable &= ~is_missing

    def for_grid(self, grid: Grid) -> LinearConstraints:
        if self.sums is not None:  # On a narrowed grid, it is no mistake if nothing is left.
            return self
        sums = sums_for(self.linears, grid.original)
        if not sums.can_hold(grid):
            alone = [n for n in self.linears if not sums_for([n], grid.original).can_hold(grid)]
            words = listing(linear._in_words() for linear in alone[:1] or self.linears)
            raise ValueError(
                f"linear: nothing can meet {words} for this row, given the features' ranges and "
                "steps and the other constraints. Widen their ranges, let more of them change, or "
                "loosen the bound."
            )
        return replace(self, sums=sums)

    def check(self, space: Space, rows: Floats) -> Mask:
        return (self.sums or sums_for(self.linears, space.original)).hold(rows)

    def repair(self, space: Space, actions: Floats, priority: Floats) -> None:
        assert self.sums is not None
        self.sums.repair(space, actions, priority)

    def meaning(self, bounds: Bounds) -> list[tuple[str, Any]]:
        return [
            ("linear", (linear._bounds or (), tuple(linear._weights(bounds.schema).tolist())))
            for linear in self.linears
        ]

    def why_unprovable(self) -> str:
        return ""


def sums_for(linears: Sequence[Linear], original: Original) -> Sums:
    """The bounds as they apply to one row."""
    x, schema = original.x, original.schema
    weights = np.array([linear._weights(schema) for linear in linears])
    for linear, own in zip(linears, weights, strict=True):
        lacking = [schema.names[j] for j in np.flatnonzero((own != 0) & (x == MISSING))]
        if lacking and linear._bounds is not None:
            raise ValueError(
                f"linear: {listing(lacking)} is missing in this row, so nobody can tell "
                f"whether {linear._in_words()}. Fill it in, or leave that constraint out."
            )
    weights[:, x == MISSING] = 0
    ends = [
        linear._bounds or (own @ x, own @ x) for linear, own in zip(linears, weights, strict=True)
    ]
    return Sums(original, weights, np.array(ends))


def _checked_terms(given: Any) -> dict[Hashable, float]:
    if not hasattr(given, "items"):
        if twice := [name for name, count in Counter(as_tuple(given)).items() if count > 1]:
            raise ValueError(f"Linear names {listing(twice)} twice. Use a dict to give weights.")
        given = dict.fromkeys(as_tuple(given), 1)
    terms = {name: number(w, f"Linear's weight of {name!r}") for name, w in given.items()}
    if not any(terms.values()) or not all(map(math.isfinite, terms.values())):
        raise ValueError(
            f"Linear needs finite weights, and at least one that is not 0, but got {terms}."
        )
    return {name: weight for name, weight in terms.items() if weight}
