"""Convert between the user's tables (pandas, polars, NumPy, dicts) and pandas frames.

Rows are cast to the data's columns and dtypes. A cast that would alter a value is an error.
"""

import io
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from moc.common import limits
from moc.common.checks import listing, suggestion


@dataclass(frozen=True)
class Container:
    """The kind of table that the model was trained on."""

    kind: Literal["pandas", "numpy", "polars"]
    polars_layout: bytes = b""  # an empty frame in Arrow's file format, which keeps the dtypes

    def wrap(self, frame: pd.DataFrame) -> Any:
        """A fresh table of this kind, which a model may alter without harm."""
        if self.kind == "numpy":
            return np.array(frame.to_numpy(), order="C")
        if self.kind == "polars":
            import polars as pl

            return pl.from_pandas(frame).cast(self._polars_dtypes)
        return frame.copy()

    @cached_property
    def _polars_dtypes(self) -> Any:
        import polars as pl

        return pl.read_ipc(io.BytesIO(self.polars_layout)).schema


def read_data(data: Any) -> tuple[pd.DataFrame, Container]:
    """The training data as a pandas frame, and the kind of table that it came in."""
    if isinstance(data, pd.DataFrame):
        container = Container("pandas")
    elif isinstance(data, np.ndarray) and data.ndim == 2:
        container = Container("numpy")
    elif is_polars(data):
        container = Container("polars", data.clear().write_ipc(None).getvalue())
    else:
        raise TypeError(
            "data must be a pandas or polars DataFrame or a two-dimensional NumPy array, "
            f"not {type(data).__name__}"
            + (f" of shape {data.shape}." if hasattr(data, "shape") else ".")
        )
    n_rows, n_columns = data.shape
    if n_rows == 0 or n_columns == 0:
        raise ValueError(f"data is empty (shape {data.shape}). Pass the training features.")
    sample = "Pass a sample of the rows."
    limits.enforce(n_rows, limits.ROWS, "rows of data", sample)
    limits.enforce(n_columns, limits.COLUMNS, "columns", "Explain a model with fewer features.")
    limits.enforce(n_rows * n_columns, limits.CELLS, "cells of data", sample)
    frame = pd.DataFrame(data, dtype=data.dtype) if container.kind == "numpy" else to_pandas(data)
    require_unique_columns(frame, "data")
    if sparse := [n for n, dtype in frame.dtypes.items() if isinstance(dtype, pd.SparseDtype)]:
        raise ValueError(f"{listing(sparse)} is sparse. Make it dense with .sparse.to_dense().")
    return frame, container


def is_polars(table: Any) -> bool:
    return type(table).__module__.startswith("polars.") and type(table).__name__ == "DataFrame"


def to_pandas(table: Any) -> pd.DataFrame:
    if not is_polars(table):
        return pd.DataFrame(table)
    frame: pd.DataFrame = table.to_pandas()
    for column in table:
        # By default these would turn into floats, and large integers would lose digits.
        if column.dtype.is_integer() and column.has_nulls():
            frame[column.name] = pd.array(column.to_list(), dtype=str(column.dtype))
    return frame


def require_unique_columns(frame: pd.DataFrame, what: str) -> None:
    if repeated := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise ValueError(f"{what} has several columns named {listing(repeated)}. Rename them.")


def as_frame(rows: Any, columns: pd.Index, what: str) -> pd.DataFrame:
    """``rows`` with all of its own columns. An array gets the given ones, by position."""
    if isinstance(rows, pd.Series):
        return pd.DataFrame([rows.tolist()], [rows.name or 0], rows.index, dtype=object)
    if isinstance(rows, Mapping):
        return _from_dict(rows)
    if isinstance(rows, pd.DataFrame) or is_polars(rows):
        frame = to_pandas(rows)
        # A slice of a MultiIndex still holds the labels of all other people's rows.
        if isinstance(frame.index, pd.MultiIndex):
            frame.index = frame.index.remove_unused_levels()
        return frame
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], Mapping):
        return pd.DataFrame(list(rows), dtype=object)
    if isinstance(rows, np.ndarray | list | tuple):
        return _by_position(rows, columns, what)
    raise TypeError(
        f"{what} must be a DataFrame, a Series, a dict or an array, not {type(rows).__name__}."
    )


def select_columns(rows: Any, columns: pd.Index, what: str) -> pd.DataFrame:
    """``rows`` as a frame with just these columns."""
    frame = as_frame(rows, columns, what)
    if frame.columns.identical(columns):
        return frame
    if absent := [name for name in columns if name not in frame.columns]:
        unused = [name for name in frame.columns if name not in columns]
        hint = f" It has {listing(unused)}, which the data does not." if unused else ""
        raise ValueError(f"{what} lacks the column(s) {listing(absent)}.{hint}")
    require_unique_columns(frame.loc[:, frame.columns.isin(columns)], what)
    return frame.loc[:, columns]


def _from_dict(cells: Mapping[Any, Any]) -> pd.DataFrame:
    """Read a dict as columns if every value is a list, and otherwise as the cells of one row."""
    are_columns = all(isinstance(cell, list | np.ndarray | pd.Series) for cell in cells.values())
    columns = {name: list(cell) if are_columns else [cell] for name, cell in cells.items()}
    return pd.DataFrame(columns, dtype=object)


def _by_position(rows: Any, columns: pd.Index, what: str) -> pd.DataFrame:
    array = rows if isinstance(rows, np.ndarray) else np.array(rows, dtype=object)
    array = array.reshape(0, len(columns)) if array.size == 0 else np.atleast_2d(array)
    if array.ndim != 2 or array.shape[1] != len(columns):
        raise ValueError(
            f"{what} has shape {np.shape(rows)}, but the data has {len(columns)} columns: "
            f"{listing(columns)}."
        )
    return pd.DataFrame(array, columns=columns, dtype=array.dtype)


def cast_frame(frame: pd.DataFrame, template: pd.DataFrame) -> pd.DataFrame:
    """The frame in the template's dtypes. A value that would not survive is an error."""
    arrays = [cast(frame[name], dtype, name) for name, dtype in template.dtypes.items()]
    return assemble(arrays, template.columns).set_axis(frame.index).copy()


def assemble(arrays: list[Any], columns: pd.Index) -> pd.DataFrame:
    """A frame of the arrays, each keeping its dtype."""
    # pandas would turn a bare object array of text into a text column.
    index = pd.RangeIndex(len(arrays[0]))
    cells = {
        position: pd.Series(array, index, object, copy=False) if array.dtype == object else array
        for position, array in enumerate(arrays)
    }
    frame = pd.DataFrame(cells, index, copy=False)
    frame.columns = columns
    return frame


def values_of(column: pd.Series) -> Any:
    """The array behind a column: NumPy's, or pandas' own for its extension dtypes."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def cast(column: pd.Series, dtype: Any, name: Hashable) -> Any:
    """The column's values as an array of ``dtype``."""
    if isinstance(dtype, pd.CategoricalDtype):
        return _cast_to_category(column, dtype, name)
    if column.dtype == dtype:
        return values_of(column)
    cells = column.astype(object)
    try:
        return values_of(_cast_exactly(cells, dtype))
    except (TypeError, ValueError, ArithmeticError) as error:
        culprit = next((cell for cell in cells if not _fits(cell, dtype)), cells.iloc[0])
        raise ValueError(
            f"Column {name!r} has dtype {dtype} in the data, which cannot hold {culprit!r} "
            f"exactly. Correct the value, or give the data a dtype that holds it."
        ) from error


def _cast_to_category(column: pd.Series, dtype: pd.CategoricalDtype, name: Hashable) -> Any:
    position = {level: code for code, level in enumerate(dtype.categories)}
    codes, found = pd.factorize(column)
    for level in found:
        if level not in position:
            raise ValueError(
                f"Column {name!r} has a category dtype without the level {level!r}. "
                f"{suggestion(level, position)}"
            )
    recoded = np.array([*(position[level] for level in found), -1])[codes]
    return pd.Categorical.from_codes(recoded, dtype=dtype)


def _cast_exactly(cells: pd.Series, dtype: Any) -> pd.Series:
    present = cells.notna()
    if dtype == np.dtype(object):
        return cells
    cells = cells.where(present, np.nan if isinstance(dtype, np.dtype) else None)
    with np.errstate(over="raise", invalid="raise"):
        converted: pd.Series = cells.astype(dtype)
    if types.is_integer_dtype(dtype) or types.is_bool_dtype(dtype):
        for before, after in zip(cells[present], converted[present].tolist(), strict=True):
            if before != after or (isinstance(before, float) and abs(before) > 2**53):
                raise ValueError("The value was altered, or has lost digits as a float.")
        if converted[~present].notna().any():
            raise ValueError("The dtype has no missing value.")
    return converted


def _fits(cell: Any, dtype: Any) -> bool:
    try:
        _cast_exactly(pd.Series([cell], dtype=object), dtype)
    except (TypeError, ValueError, ArithmeticError):
        return False
    return True
