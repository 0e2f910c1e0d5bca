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
_LEAST_AMOUNTS = 5  # With fewer distinct values beside a code, a gap says nothing.
_LEAST_ROWS, _LEAST_SHARE = 5, 0.002  # A rarer value at the end may be a mere outlier.
_WIDE_IN_SPACINGS = 4  # A gap is wide if it is this many times the amounts' usual spacing.
_FAR_IN_RANGES = 10  # A value this far from the amounts is a code, whatever it looks like.
# A 0 is a code only if the amounts stay clear of it: the least by the first share of their range,
# and nearly all of them by the second share of theirs.
_CLEAR_OF_ZERO = 0.2, 0.4
# Below many amounts that are never negative, a value that is this much commoner needs no gap.
_STANDS_OUT, _MANY_AMOUNTS = 5, 20
_NINES = re.compile(r"9+[5-9](\.9+)?")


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
        sizes = range(min(_MOST_CODES, len(values) - _LEAST_AMOUNTS), 0, -1)
        n = next((n for n in sizes if _are_codes(values[:n], values[n:], column)), 0)
        codes += cells[:n].tolist()
        cells, values = cells[n:][::-1], values[n:][::-1]
    return codes


def _are_codes(outer: Floats, amounts: Floats, column: pd.Series) -> bool:
    """``outer`` and then ``amounts`` are the distinct values, from one end to the other."""
    gap, span = abs(amounts[0] - outer[-1]), abs(amounts[-1] - amounts[0])
    are_whole = not (outer % 1).any()
    is_below_zero = outer.max() < 0 <= amounts.min()
    are_nines = all(_NINES.fullmatch(f"{abs(code):.7g}") for code in outer)
    if outer[-1] == 0:
        is_far = gap >= _CLEAR_OF_ZERO[0] * span
    else:  # The tail of a skewed amount has gaps too, but its values are neither whole nor alike.
        is_code_like = is_below_zero or (are_whole and np.ptp(outer) < _MOST_CODES)
        is_far = gap >= span * (1 if is_code_like else _FAR_IN_RANGES)
    if not (is_far or (are_whole and is_below_zero) or are_nines):
        return False
    cells = column.to_numpy(float, na_value=np.nan)
    n_codes = np.isin(cells, outer).sum()
    inner = cells[(cells >= amounts.min()) & (cells <= amounts.max())]
    if n_codes < max(_LEAST_ROWS * len(outer), _LEAST_SHARE * len(cells)):
        return False
    stands_out = n_codes / len(outer) >= _STANDS_OUT * len(inner) / len(amounts)
    if are_whole and is_below_zero and stands_out and len(amounts) >= _MANY_AMOUNTS:
        return True
    if outer[-1] == 0:  # Where most rows have 0, it is an amount that they lack.
        near, far = np.quantile(abs(inner), [0.02, 0.98])
        if n_codes > len(inner) or near < _CLEAR_OF_ZERO[1] * (far - near):
            return False
    return bool(gap >= _WIDE_IN_SPACINGS * np.quantile(abs(np.diff(amounts)), 0.9))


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
