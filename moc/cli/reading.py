"""Read users' files, and say what is wrong with them rather than misread them."""

import argparse
import re
import unicodedata
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from moc.checks import listing, suggestion

_NUMBER_LIKE = re.compile(r"[-+(]?[$€£]?\s*\d[\d.,'\s]*\s*[%$€£)]?")
_MISSING_LIKE = {"na", "n/a", "nan", "null", "none", "?", "-", "#n/a"}


def read_table(
    path: Path, options: argparse.Namespace, as_text: Sequence[Hashable] = ()
) -> pd.DataFrame:
    """The file without its empty rows. Columns in ``as_text`` keep their leading zeros."""
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    try:
        if is_parquet:
            table = pd.read_parquet(path)
        else:
            table = pd.read_csv(
                path,
                sep=options.sep,
                decimal=options.decimal,
                encoding=options.encoding,
                dtype=dict.fromkeys(as_text, "string"),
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
    elif not is_parquet and not isinstance(table.index, pd.RangeIndex):
        raise ValueError(
            f"{path} has more fields in its rows than in its first line, {listing(table.columns)}. "
            "Remove any title above the header, or check --sep and --decimal."
        )
    table = table.dropna(how="all").reset_index(drop=True)
    if is_parquet:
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
    elif len(absent) == len(names) and (len(header) == 1 or header[1].startswith("Unnamed")):
        cause = f"Its first line is {header[0]!r}: remove any title above the header."
    else:
        cause = suggestion(absent[0], header)
    raise ValueError(f"{path} lacks the column(s) {listing(absent)}. {cause}")


def check_data(data: pd.DataFrame, categorical: Sequence[Hashable], path: Path) -> None:
    """Refuse text columns that look like misread numbers, or have one level spelt two ways."""
    for name, column in data.items():
        if name in categorical or not is_text(column):
            continue
        values = column.dropna().astype(str)
        numeric = values.str.strip().str.fullmatch(_NUMBER_LIKE.pattern)
        as_numbers = pd.to_numeric(values, errors="coerce")
        is_date = values.str.fullmatch(r"\d+[./-]\d+[./-]\d+")
        if numeric.mean() > 0.9 and not is_date.any() and as_numbers.isna().any():
            raise _not_a_number(path, name, values[as_numbers.isna()].iloc[0], categorical=True)
        spellings = pd.Series(values.unique())
        clashes = spellings[spellings.map(_folded).duplicated(keep=False)].sort_values(
            key=lambda s: s.map(_folded)
        )
        if len(clashes) and len(spellings) < len(values) / 2:
            raise ValueError(
                f"{path}: column {name!r} has both {listing(clashes[:2])}. Spell them alike or, "
                f"if the model tells them apart, pass --categorical {name}."
            )


def check_rows(rows: pd.DataFrame, data: pd.DataFrame, path: Path) -> None:
    """Refuse cells that would pass for a new level, but are a known value spelt another way."""
    for name, known in data.items():
        column = rows[name].dropna()
        if known.isna().all() or not len(column):
            continue
        if known.dtype.kind in "iuf" and is_text(column):
            wrong = column[pd.to_numeric(column, errors="coerce").isna()]
            if len(wrong):
                raise _not_a_number(path, name, wrong.iloc[0], categorical=False)
        elif is_text(known) or types.infer_dtype(known) == "boolean" or known.dtype == "category":
            levels = set(known.dropna().unique().tolist())
            by_spelling = {_folded(level): level for level in levels}
            for value in (value for value in column.unique().tolist() if value not in levels):
                if _folded(value) in by_spelling:
                    raise ValueError(
                        f"{path}: column {name!r} has {value!r} where the data has "
                        f"{by_spelling[_folded(value)]!r}. Spell it the same, letter case included."
                    )
                if _folded(value) in _MISSING_LIKE or not _folded(value):
                    raise ValueError(
                        f"{path}: column {name!r} has {value!r}, which the data does not. "
                        "Leave the cell empty if the value is missing."
                    )


def is_text(column: pd.Series) -> bool:
    return bool(types.infer_dtype(column, skipna=True) == "string")


def _folded(value: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def _not_a_number(path: Path, name: Hashable, value: str, categorical: bool) -> ValueError:
    remedy = "Write plain numbers, and leave missing ones empty"
    if re.fullmatch(r"-?\d*[.,]\d+", value.strip()):
        remedy = f"If that is its decimal mark, pass --decimal {re.sub('[^.,]', '', value)!r}"
    levels = f"; or pass --categorical {name}" if categorical else ""
    return ValueError(
        f"{path}: column {name!r} has {value!r}, which is not a number. {remedy}{levels}."
    )
