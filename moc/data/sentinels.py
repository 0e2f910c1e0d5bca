"""Sentinels: numbers that are codes and not amounts, such as -9 for "no record".

The user may declare them, a model may list them, and the data may show them.
"""

import re
from collections.abc import Container, Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from moc.common.arrays import Floats
from moc.common.checks import as_tuple, require_known
from moc.common.rounding import as_stored

_MOST_CODES = 4  # at one end of a column, as in -9, -8 and -7
_LEAST_ROWS, _LEAST_SHARE = 5, 0.002  # A rarer value at the end may be a mere outlier.
_SOME_AMOUNTS, _MANY_AMOUNTS = 5, 20  # distinct values beside a code
_WIDE = 4  # A gap is wide if it is this many times the amounts' usual spacing.
_WIDE_BELOW_ZERO = 1.5  # This is enough for a negative number that is no part of a symmetric scale.
_STANDS_OUT = 5  # A negative number that is this much commoner than the amounts needs no gap.
_NINES = re.compile(r"9+[5-9](\.9+)?|255|32767|65535")  # or the largest number that a type holds
# A 0 is a code only if the amounts stay clear of it: the least by the first share of their range,
# and nearly all of them by the second share of theirs.
_CLEAR_OF_ZERO = 0.2, 0.4
# Any other value may be real, as a term of 360 months is. So its gap must be this many times the
# amounts' range: for an uncommon whole number beside many amounts, any whole one, and a fraction.
_RANGES, _UNCOMMON = (1, 3, 10), 0.15


def sentinels_by_column(
    given: Any, data: pd.DataFrame, dummies: Container[Hashable]
) -> dict[Hashable, tuple[Any, ...]]:
    """Each column's declared codes, as its dtype stores them.

    ``given`` is a dict by column, or one list for all columns but flags and dummies.
    """
    if hasattr(given, "items"):
        listed = dict(given.items())
        for name in listed:
            require_known(name, data.columns, "column", "sentinels")
            if name in dummies:
                raise ValueError(f"sentinels: {name!r} is a dummy, so it holds only 0 and 1.")
    else:
        codes = _checked_codes(given, "sentinels", needs_numbers=True)
        listed = {name: codes for name in data if not types.is_bool_dtype(data[name].dtype)}
    return {
        name: as_stored_codes(codes, data[name].dtype, f"sentinels[{name!r}]")
        for name, codes in listed.items()
    }


def may_infer_sentinels(given: Any, name: Hashable) -> bool:
    """An empty ``sentinels`` turns the inference off, and a dict does so for what it names."""
    if hasattr(given, "items"):
        return bool(len(given)) and name not in given
    return given is None or bool(as_tuple(given))


def as_stored_codes(given: Any, dtype: Any, where: str = "sentinels") -> tuple[Any, ...]:
    codes = _checked_codes(given, where, types.is_numeric_dtype(dtype))
    if types.is_float_dtype(dtype):
        storage = np.dtype(getattr(dtype, "numpy_dtype", dtype)).name
        codes = tuple(as_stored(float(code), storage) for code in codes)
    return tuple(sorted(set(codes), key=repr))


def codes_at_the_ends(column: pd.Series, distinct: pd.Series) -> list[Any]:
    """The frequent values that lie at an end of the column's ``distinct`` ones, across a gap."""
    cells, codes = distinct.sort_values().to_numpy(object), []
    values = cells.astype(float)
    for _end in ("low", "high"):
        sizes = range(min(_MOST_CODES, len(values) - 2), 0, -1)
        n = next((n for n in sizes if _are_codes(values[:n], values[n:], column)), 0)
        codes += cells[:n].tolist()
        cells, values = cells[n:][::-1], values[n:][::-1]
    return codes


def _are_codes(outer: Floats, amounts: Floats, column: pd.Series) -> bool:
    """``outer`` and then ``amounts`` are the distinct values, from one end to the other."""
    gap, span = abs(amounts[0] - outer[-1]), abs(amounts[-1] - amounts[0])
    are_whole = not (outer % 1).any()
    is_negative = outer.max() < 0 <= amounts.min() and (are_whole or gap >= span)
    are_nines = all(_NINES.fullmatch(f"{abs(code):.7g}") for code in outer)
    if not (
        is_negative
        or are_nines
        or (len(amounts) >= _SOME_AMOUNTS and gap >= _CLEAR_OF_ZERO[0] * span)
    ):
        return False
    cells = column.to_numpy(float, na_value=np.nan)
    n_codes = int(np.isin(cells, outer).sum())
    inner = cells[(cells >= amounts.min()) & (cells <= amounts.max())]
    if n_codes < max(_LEAST_ROWS * len(outer), _LEAST_SHARE * len(cells)):
        return False

    spacings = gap / np.quantile(abs(np.diff(amounts)), 0.9)
    has_many = len(amounts) >= _MANY_AMOUNTS
    if is_negative:
        stands_out = n_codes / len(outer) >= _STANDS_OUT * len(inner) / len(amounts)
        least = _WIDE if np.isin(-outer, amounts).all() else _WIDE_BELOW_ZERO
        return bool(spacings >= least or (stands_out and has_many))
    if spacings < _WIDE or are_nines:
        return bool(spacings >= _WIDE)
    if outer[-1] == 0:  # Where most rows have 0, it is an amount that they lack.
        near, far = np.quantile(abs(inner), [0.02, 0.98])
        return bool(n_codes <= len(inner) and near >= _CLEAR_OF_ZERO[1] * (far - near))
    if not (are_whole and np.ptp(outer) < _MOST_CODES):
        return bool(gap >= _RANGES[2] * span)
    is_uncommon = has_many and n_codes <= _UNCOMMON * len(cells)
    return bool(gap >= _RANGES[0 if is_uncommon else 1] * span)


def _checked_codes(given: Any, where: str, needs_numbers: bool) -> tuple[Any, ...]:
    codes = [code.item() if isinstance(code, np.generic) else code for code in as_tuple(given)]
    for code in codes:
        is_number = isinstance(code, Real) and not pd.isna(code)
        if not (is_number or (isinstance(code, str) and not needs_numbers)):
            raise ValueError(
                f"{where} must list numbers, not {code!r}. Give [-9] for all columns, or "
                '{"months": [-9]} for one.'
            )
    return tuple(codes)
