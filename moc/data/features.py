"""One feature: its kind, its values, and how its cells become numbers."""

import math
import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from moc.common import limits
from moc.common.arrays import MISSING, Floats
from moc.common.checks import listing, number, suggestion
from moc.common.rounding import as_typed

Kind = Literal["real", "integer", "boolean", "ordinal", "categorical", "one-hot"]

NO_DUMMY = "(none)"
"""The level of a one-hot group whose columns are all zero."""
DUMMY_SEPARATOR = re.compile(r"[_=.: ]")  # what may stand between a group's name and a level
_FIRST_YEAR, _LAST_YEAR = 1700, 2100  # Years are written without a thousands separator.


@dataclass(frozen=True)
class Feature:
    """One column of the data, or one group of dummy columns.

    A number is encoded as itself, and a level as its position in ``levels``, which is its code.

    Attributes
    ----------
    unseen
        The codes of levels that no row of the data has, or that the model does not know.
    low, high
        The least and greatest encoded value. For a number, that is its range in the data.
    step
        Actions set multiples of this; 0 is continuous.
    precision
        Consequences are multiples of this.
    storage
        The NumPy dtype that must be able to hold a new number.
    sentinels
        Values that count as missing, such as -9.
    is_two_valued
        Whether this is a number that has only its ``low`` and ``high``, and nothing in between.
    source
        What revealed its kind, levels or sentinels, if neither its dtype nor the user did.
    """

    name: Hashable
    kind: Kind
    columns: tuple[Hashable, ...]
    levels: tuple[Any, ...] = ()
    unseen: tuple[int, ...] = ()
    low: float = 0.0
    high: float = 0.0
    step: float = 1.0
    precision: float = 1.0
    storage: str = "float64"
    sentinels: tuple[Any, ...] = ()
    source: str = ""
    is_two_valued: bool = False

    @property
    def is_number(self) -> bool:
        return self.kind in ("real", "integer")

    @property
    def is_amount(self) -> bool:
        """Whether it is a number that one can have more or less of, and not a flag."""
        return self.is_number and not self.has_two_values

    @property
    def is_ordered(self) -> bool:
        return self.kind not in ("categorical", "one-hot")

    @cached_property
    def is_code(self) -> bool:
        """Whether this is a column of numbers that the model treats as a category."""
        is_inferred = bool(self.source) and self.kind == "categorical"
        return is_inferred and all(isinstance(level, Real) for level in self.levels)

    @property
    def has_two_values(self) -> bool:
        """Whether a number has only two values, which makes it a flag and not an amount."""
        return self.is_two_valued or self.high - self.low == self.step

    @property
    def seen_codes(self) -> Floats:
        return np.delete(np.arange(len(self.levels), dtype=float), self.unseen)

    @property
    def looks_like_years(self) -> bool:
        return self.kind == "integer" and self.low >= _FIRST_YEAR and self.high <= _LAST_YEAR

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def short_levels(self) -> dict[Any, str]:
        """The dummies' names without their group's prefix, such as "Yes" for ``Dependents_Yes``."""
        if self.kind != "one-hot":
            return {}
        name = re.escape(str(self.name))
        prefix = re.compile(rf"{name}{DUMMY_SEPARATOR.pattern}+(.+)", re.DOTALL)
        found = {column: prefix.fullmatch(str(column)) for column in self.columns}
        short = {column: match[1] for column, match in found.items() if match}
        is_clear = len({str(short.get(level, level)) for level in self.levels}) == len(self.levels)
        return short if is_clear else {}

    def code(self, level: Any, where: str) -> int:
        """The code of a level. ``where`` names the option that gave it, for the error message."""
        if level not in self._codes:
            for column, short in self.short_levels.items():
                if short == level:
                    return self._codes[column]
            raise ValueError(
                f"{where}: {self.name!r} has no level {level!r}. {suggestion(level, self.levels)}"
            )
        return self._codes[level]

    def encode_value(self, value: Any, where: str) -> float:
        """Encode a number or level that the user gave in the option ``where``."""
        if not self.is_number:
            return float(self.code(value, where))
        encoded = number(value, f"Each value in {where}[{self.name!r}]")
        if isinstance(value, int) and encoded != value:
            raise ValueError(
                f"{where}[{self.name!r}]: {value} has more digits than a float holds. "
                f"Use {int(encoded)} or {int(math.nextafter(encoded, value * 2))}."
            )
        return encoded

    def value(self, code: float) -> Any:
        """The number or known level that ``code`` stands for; None where it is missing."""
        if code == MISSING:
            return None
        if not self.is_number:
            return self.levels[int(code)]
        if self.kind == "integer" and code == int(code):
            return int(code)
        return as_typed(float(code), self.storage)

    def encode(self, frame: pd.DataFrame) -> Floats:
        if self.kind == "one-hot":
            return encode_dummies(frame, self.columns, self.name, is_declared=not self.source)
        return self.encode_column(frame[self.name])

    def encode_column(self, column: pd.Series) -> Floats:
        """Encode cells as floats. Levels that the data lacks get the codes after the known ones."""
        if self.is_number:
            return encode_numbers(column, self.name, self.sentinels)
        positions, found = pd.factorize(column)
        codes: dict[Any, float] = {**self._codes, **dict.fromkeys(self.sentinels, MISSING)}
        n_known = len(codes)
        for level in found:
            if self.kind == "ordinal" and level not in codes:
                self.code(level, "An ordered level needs a rank")
            codes.setdefault(level, len(self.levels) + len(codes) - n_known)
        return np.array([*(codes[level] for level in found), MISSING])[positions]


def encode_numbers(column: pd.Series, name: Hashable, sentinels: tuple[Any, ...] = ()) -> Floats:
    try:
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {name!r} must hold numbers: {error}.") from error
    if sentinels:
        numbers = np.where(np.isin(numbers, sentinels), np.nan, numbers)
    if (huge := np.abs(numbers) > limits.MAGNITUDE).any():
        raise ValueError(
            f"Column {name!r} holds {numbers[huge][0]}, from which no distance can be measured. "
            "Replace it by a finite or a missing value."
        )
    return np.where(np.isnan(numbers), MISSING, numbers)


def encode_dummies(
    frame: pd.DataFrame, columns: tuple[Hashable, ...], name: Hashable, is_declared: bool = True
) -> Floats:
    """Encode each row as the position of the dummy that is on, or one past the last if none is.

    Any other pattern is an error in a group that the user declared. In an inferred group, it counts
    as a level that the data lacks.
    """
    dummies = np.column_stack([encode_numbers(frame[column], column) for column in columns])
    missing = (dummies == MISSING).all(axis=1)
    n_on = (dummies == 1).sum(axis=1)
    wrong = ~missing & ((n_on > 1) | (n_on + (dummies == 0).sum(axis=1) < len(columns)))
    if is_declared and wrong.any():
        raise ValueError(
            f"one_hot[{name!r}]: at most one of {listing(columns)} may be 1 and the rest must "
            f"be 0, but a row has {listing(frame[list(columns)][wrong].iloc[0].tolist())}."
        )
    return np.select(
        [missing, wrong, n_on == 0],
        [MISSING, len(columns) + 1, len(columns)],
        dummies.argmax(axis=1),
    )
