"""The rules that every row of the data keeps: formulas between columns, and their order.

``rule_inference.py`` finds them. They name their columns, so that prototypes can store them.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from moc.common.arrays import MISSING, Floats
from moc.common.rounding import as_fraction

SUM, DIFFERENCE, PRODUCT, RATIO = "sum", "difference", "product", "ratio"
NEAREST, HALF_UP = "nearest", "half up"

_TIMES = "\N{MULTIPLICATION SIGN}"
_OPERATIONS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    SUM: (np.add, "{} + {}"),
    DIFFERENCE: (np.subtract, "{} - {}"),
    PRODUCT: (np.multiply, f"{{}} {_TIMES} {{}}"),
    RATIO: (np.divide, "{} / {}"),
}
# Each takes values and their noise, in units of the last place. A value that misses a whole or a
# half unit only by noise is rounded as it would be on paper.
ROUNDINGS: dict[str, Callable[[Floats, Floats], Floats]] = {
    NEAREST: lambda values, _: np.rint(values),
    HALF_UP: lambda values, noise: np.sign(values) * np.floor(abs(values) + 0.5 + noise),
    "down": lambda values, noise: np.floor(values + noise),
    "up": lambda values, noise: np.ceil(values - noise),
    "towards zero": lambda values, noise: np.sign(values) * np.floor(abs(values) + noise),
}
_MOST_NOISE = 1e-3  # in units of the last place


class Formula(NamedTuple):
    """``result`` is ``factor`` times an operation on two terms, rounded as in the data."""

    result: Hashable
    operation: str
    terms: tuple[Hashable, Hashable]
    factor: float
    unit: float  # the result's last decimal place; 0 if it is not rounded
    noise: float  # the relative error of the columns' floats
    rounding: str = NEAREST

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self.result, *self.terms

    @property
    def is_additive(self) -> bool:
        return self.operation in (SUM, DIFFERENCE)

    @property
    def rises_with(self) -> tuple[bool, bool]:
        """Per term, whether the result rises when it does, among positive numbers."""
        return True, self.operation not in (DIFFERENCE, RATIO)

    def unrounded(self, first: Floats, second: Floats) -> Floats:
        """The result on paper. It is not finite after a division by zero."""
        with np.errstate(all="ignore"):
            return np.asarray(_OPERATIONS[self.operation][0](first, second) * self.factor)

    def compute(self, first: Floats, second: Floats) -> Floats:
        """The encoded result for encoded terms. It is missing if one is, or cannot be divided."""
        values = self.unrounded(first, second)
        is_known = (first != MISSING) & (second != MISSING) & (abs(values) < MISSING)
        values = np.where(is_known, values, 0)
        if self.unit:
            _, power = as_fraction(self.unit)
            noise = np.minimum(self.noise * abs(values * power), _MOST_NOISE)
            values = ROUNDINGS[self.rounding](values * power, noise) / power
        return np.where(is_known, values + 0.0, MISSING)

    def in_words(self) -> str:
        """What the result is, such as "always amount / income"."""
        words = _OPERATIONS[self.operation][1].format(*map(name_of, self.terms))
        if self.factor < 1:
            words = f"{words} / {1 / self.factor:g}"
        elif self.factor > 1:
            words = f"{self.factor:g} {_TIMES} " + (f"({words})" if self.is_additive else words)
        return f"always {words}"


class Order(NamedTuple):
    """One column is never above another."""

    lower: Hashable
    upper: Hashable

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self.lower, self.upper

    def in_words(self) -> str:
        """What the lower column is."""
        return f"never above {name_of(self.upper)}"


class Rules(NamedTuple):
    """The rules of one table.

    A sum can also be read as two differences, and a product as two ratios. ``formulas`` has every
    reading that holds, the most natural ones first.
    """

    formulas: tuple[Formula, ...] = ()
    orders: tuple[Order, ...] = ()

    def among(self, columns: Iterable[Hashable]) -> "Rules":
        """Those that concern no other columns than these."""
        known = set(columns)
        return Rules(
            tuple(formula for formula in self.formulas if known.issuperset(formula.names)),
            tuple(order for order in self.orders if known.issuperset(order.names)),
        )


def name_of(column: Hashable) -> str:
    """An array's columns are numbered, and must not read as the numbers of a formula."""
    return column if isinstance(column, str) else f"column {column}"
