"""Numbers that are codes, not amounts, such as -9 for "no record"."""

from collections.abc import Container, Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from moc.common.checks import as_tuple, require_known
from moc.data.steps import as_stored


def sentinels_by_column(
    given: Any, data: pd.DataFrame, dummies: Container[Hashable]
) -> dict[Hashable, tuple[Any, ...]]:
    """Each column's codes, as its dtype stores them. A list is for all but flags and dummies."""
    if hasattr(given, "items"):
        listed = dict(given.items())
        for name in listed:
            require_known(name, data.columns, "column", "sentinels")
            if name in dummies:
                raise ValueError(f"sentinels: {name!r} is a dummy, so it holds only 0 and 1.")
    else:
        codes = _checked(given, "sentinels", needs_numbers=True)
        listed = {name: codes for name in data if not types.is_bool_dtype(data[name].dtype)}
    return {
        name: _as_held(codes, data[name].dtype, f"sentinels[{name!r}]")
        for name, codes in listed.items()
    }


def _checked(given: Any, where: str, needs_numbers: bool) -> tuple[Any, ...]:
    codes = [code.item() if isinstance(code, np.generic) else code for code in as_tuple(given)]
    for code in codes:
        is_number = isinstance(code, Real) and not pd.isna(code)
        if not (is_number or (isinstance(code, str) and not needs_numbers)):
            raise ValueError(
                f"{where} must list numbers, not {code!r}. Give [-9] for all columns, or "
                '{"months": [-9]} for one.'
            )
    return tuple(codes)


def _as_held(given: Any, dtype: Any, where: str) -> tuple[Any, ...]:
    codes = _checked(given, where, types.is_numeric_dtype(dtype))
    if types.is_float_dtype(dtype):
        storage = np.dtype(getattr(dtype, "numpy_dtype", dtype)).name
        codes = tuple(as_stored(float(code), storage) for code in codes)
    return tuple(sorted(set(codes), key=repr))
