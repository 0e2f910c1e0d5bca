"""Read users' files as tables, and say what is wrong with their layout."""

import argparse
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from moc.common.checks import listing, suggestion


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_table(path: Path, options: argparse.Namespace, as_text: bool = False) -> pd.DataFrame:
    """The file without its empty rows. ``as_text`` keeps a CSV file's cells as they are spelt."""
    try:
        if is_parquet(path):
            table = pd.read_parquet(path)
        else:
            table = pd.read_csv(
                path,
                sep=options.sep,
                decimal=options.decimal,
                encoding=options.encoding,
                keep_default_na=False,  # NA and None may be levels
                na_values=["", *(options.missing or ())],
                dtype="string" if as_text else None,
                dtype_backend="numpy_nullable",  # so that empty rows turn no integers into floats
                low_memory=False,
            )
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {options.encoding} text. Name its --encoding, such as cp1252 or utf-16."
        ) from error
    except ValueError as error:
        raise ValueError(
            f"{path} cannot be read ({str(error).strip()}). Check --sep, and that the column names "
            "are on the first line, with no title above them."
        ) from error
    if table.index.name is not None:  # Parquet keeps an identifier there
        table = table.reset_index(drop=table.index.name in table.columns)
    elif not is_parquet(path) and not isinstance(table.index, pd.RangeIndex):
        raise ValueError(
            f"{path} has more fields in its rows than in its first line, {listing(table.columns)}. "
            "Remove any title above the header, or check --sep and --decimal."
        )
    table = table.dropna(how="all").reset_index(drop=True)
    if is_parquet(path):
        return table
    return pd.DataFrame({name: _with_plain_dtype(column) for name, column in table.items()})


def _with_plain_dtype(column: pd.Series) -> pd.Series:
    """The dtype that pandas gives the column by default, had the file no empty rows."""
    if isinstance(column.dtype, pd.StringDtype):
        return pd.Series(column.to_numpy(object, na_value=np.nan))
    if column.hasnans:
        dtype = object if column.dtype.kind == "b" else float
        return pd.Series(column.to_numpy(dtype, na_value=np.nan))
    return column.astype(getattr(column.dtype, "numpy_dtype", column.dtype))


def require_columns(table: pd.DataFrame, names: Sequence[Hashable], path: Path) -> None:
    header = [str(name) for name in table.columns]
    if twice := [name for name in names if f"{name}.1" in header and f"{name}.1" not in names]:
        raise ValueError(f"{path} has the column {twice[0]!r} twice. Remove one.")
    absent = [name for name in names if name not in table.columns]
    if not absent:
        return
    separators = [sep for sep in ";\t|," if sep in header[0]]
    if separators and all(str(name) in ",".join(header) for name in absent):
        cause = f"Its columns seem to be separated by {separators[0]!r}: pass that as --sep."
    elif len(absent) == len(names) and (len(header) == 1 or header[-1].startswith("Unnamed")):
        cause = f"Its first line is {header[0]!r}: remove any title above the header."
    else:
        cause = suggestion(absent[0], header)
    raise ValueError(f"{path} lacks the column(s) {listing(absent)}. {cause}")


def refuse_totals(data: pd.DataFrame, path: Path) -> None:
    """A spreadsheet's last row of sums would stretch every range."""
    numbers = data.select_dtypes("number").astype(float)
    last, rest = numbers[-1:].max(), numbers[:-1]
    is_sum = np.isclose(last, rest.sum()) & (last > rest.max())
    if len(rest) >= 5 and is_sum.sum() > last.count() / 2:
        raise ValueError(f"The last row of {path} holds the totals of the others. Remove it.")
