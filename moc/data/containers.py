"""The edge between the user's kind of table and the pandas frames used inside."""

import io
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from moc.common import limits
from moc.common.checks import listing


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
