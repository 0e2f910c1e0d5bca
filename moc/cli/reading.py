"""Read CSV, Excel and Parquet files into tables, and say what is wrong with their layout."""

import argparse
import csv
import sys
from collections.abc import Hashable, Sequence
from io import BytesIO, StringIO
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from moc.cli.decimals import DECIMAL, decimal_mark
from moc.common.checks import listing, suggestion
from moc.data.text_cells import folded, parse

Names = Sequence[Hashable]

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_AGGREGATES = ("total", "totals", "grand total", "subtotal", "sum", "average", "mean")
_SEPARATORS = ",;\t|"
_TOP_BYTES, _TOP_LINES = 1 << 17, 20  # the part of a file in which the header is looked for


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_table(path: Path, options: argparse.Namespace, names: Names) -> pd.DataFrame:
    """The file without its empty rows and remarks.

    Unless it is Parquet, its cells are text as they are spelt, and ``attrs`` has its decimal mark.
    """
    try:
        table = pd.read_parquet(path) if is_parquet(path) else _read_csv(path, options, names)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {options.encoding} text. Name its --encoding, such as cp1252 or utf-16."
        ) from error
    except ImportError as error:
        raise ImportError(
            f"{path} cannot be read. Install moc with its extras parquet or excel. {error}"
        ) from error
    except (ValueError, csv.Error, BadZipFile) as error:
        hint = " Check --sep, --decimal and any title." * ("fields" in str(error))
        raise ValueError(f"{path} cannot be read: {str(error).strip()}.{hint}") from error
    if table.index.name is not None:  # A Parquet file may keep an identifier in its index.
        table = table.reset_index(drop=table.index.name in table.columns)
    if (table := table.dropna(how="all").reset_index(drop=True)).empty:
        raise ValueError(f"{path} has no rows.")
    if is_parquet(path):
        return table
    _refuse_totals(table, path, table.attrs[DECIMAL])
    if len(rows := _without_remarks(table, path)) < len(table):
        _refuse_totals(rows, path, table.attrs[DECIMAL])
    return rows


def _read_csv(path: Path, options: argparse.Namespace, names: Names) -> pd.DataFrame:
    if is_workbook := path.suffix.lower() in _WORKBOOKS:
        # As text, the first sheet gets the same search for its header as any other file.
        sheet = pd.read_excel(path, header=None, dtype=object, na_filter=False)
        content = sheet.to_csv(header=False, index=False).encode()
        options = argparse.Namespace(**vars(options) | {"sep": ",", "encoding": "utf-8"})
    else:
        with get_handle(path, "rb", compression="infer", is_text=False) as file:
            content = file.handle.read()
    top = content[:_TOP_BYTES].decode(options.encoding, "replace")
    above, sep, has_header = _layout(top, options, names)
    table = pd.read_csv(
        BytesIO(content),
        sep=sep,
        skiprows=above,
        header=0 if has_header else None,
        dtype=str,
        encoding=options.encoding,
        keep_default_na=False,  # "NA" and "None" may be levels.
        na_values=["", *(options.missing or ())],
        # Padding is kept, as it may be part of a level, unless it hides a quote.
        skipinitialspace=f'{sep} "' in top,
    )
    if not has_header:
        used = [name for name in options.columns if name in names]
        if table.shape[1] not in (len(used), len(options.columns)):
            raise ValueError(f"--columns must name each of its {table.shape[1]} columns")
        table.columns = used if len(used) == table.shape[1] else options.columns
    elif not isinstance(table.index, pd.RangeIndex):
        raise ValueError("its rows have more fields than its header")
    stripped = table.apply(lambda words: words.str.strip()).fillna("")
    table = table.mask(stripped.isin(options.missing or ()))[(stripped != "").any(axis=1)]
    # LightGBM replaces the spaces in names by underscores.
    present = {*table, *(name.strip().replace(" ", "_") for name in table)}
    spelt = {folded(str(name)): name for name in names if name not in present}
    table = table.rename(columns=lambda n: n if n in names else spelt.get(folded(n), n.strip()))
    stripped.columns = table.columns
    if is_workbook:  # Its numbers are beyond doubt, but it may also hold numbers as text.
        texts = {cell.strip() for cell in sheet.to_numpy().ravel() if isinstance(cell, str)}
        table.attrs = decimal_mark(stripped.where(stripped.isin(texts), ""), sep)
    else:
        table.attrs = {DECIMAL: options.decimal} if options.decimal else decimal_mark(stripped, sep)
    return table


def _layout(top: str, options: argparse.Namespace, names: Names) -> tuple[int, str, bool]:
    """Return the number of lines above the table, its separator, and whether it has a header.

    The line and the separator are those that give most of the expected names.
    """
    wanted = {folded(str(name)) for name in (*names, *options.columns)}
    fits = [(-1, 0, 0, ",")]
    for sep in options.sep or _SEPARATORS:
        lines = csv.reader(
            StringIO(top.lstrip("\ufeff"), None), delimiter=sep, skipinitialspace=True
        )
        for above, cells in enumerate(islice(lines, _TOP_LINES)):
            n_named = len(wanted & set(map(folded, cells)))
            is_header = n_named > len(cells) / 2 or not options.columns
            fits += [(n_named * is_header, -above, len(cells), sep)] * any(cells)
    n_named, above, _, sep = max(fits, key=lambda fit: fit[:3])
    return -above, sep, n_named > 0 or not options.columns


def require_columns(table: pd.DataFrame, names: Names, path: Path) -> None:
    header = [str(name) for name in table.columns]
    repeats = {*table.columns[table.columns.duplicated()]}
    repeats |= {name[:-2] for name in header if name.endswith(".1") and name not in names}
    if twice := [name for name in names if name in repeats]:
        raise ValueError(f"{path} has the column {twice[0]!r} twice. Remove one.")
    if not (absent := [name for name in names if name not in table.columns]):
        return
    separators = [sep for sep in f"{_SEPARATORS} " if sep in header[0]]
    if separators and all(str(name) in ",".join(header) for name in absent):
        cause = f"Its columns seem to be separated by {separators[0]!r}: pass that as --sep."
    elif len(absent) > len(names) / 2:
        cause = f"It begins with {listing(header, 3)}. If it has no header, pass --columns."
    else:
        cause = suggestion(absent[0], header)
    raise ValueError(f"{path} lacks the column(s) {listing(absent)}. {cause}")


def _refuse_totals(table: pd.DataFrame, path: Path, decimal: str) -> None:
    """Raise if the last row is a spreadsheet's sums, which would stretch every range."""
    table = table.set_axis(range(table.shape[1]), axis=1)
    if decimal != ".":
        table = table.apply(lambda words: words.str.replace(decimal, "."))
    last, rest = table.iloc[-1], table[:-1]
    sums = pd.to_numeric(last, errors="coerce").dropna().astype(float)
    numbers = rest[sums.index].apply(pd.to_numeric, errors="coerce").astype(float)
    n_sums = (np.isclose(sums, numbers.sum()) & (sums > numbers.max())).sum()
    n_means = np.isclose(sums, numbers.mean(), rtol=0.01).sum()
    texts = last.drop(sums.index).dropna().tolist()
    is_labelled = (
        len(texts) == 1
        and folded(texts[0]).rstrip(":") in _AGGREGATES
        and not rest.isin(texts).any(axis=None)
    )
    has_gaps = len(rest) > 0 and (last.isna() & rest.notna().all()).any()
    is_unlikely_by_chance = len(rest) > 2 and sum([has_gaps, n_sums > 1, len(rest) >= 5]) > 1
    if (is_labelled and (has_gaps or n_means > len(sums) / 2)) or (
        n_sums > len(sums) / 2 and (is_labelled or is_unlikely_by_chance)
    ):
        raise ValueError(
            f"The last row of {path} looks like totals. Remove it, or else move it up."
        )


def _without_remarks(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Set aside the last lines if they are text under the table, such as "Exported on 4 March"."""
    n_rows = len(table)
    while n_rows > 1 and _is_remark(table.iloc[n_rows - 1], table[: n_rows - 1]):
        n_rows -= 1
    if n_rows < len(table):
        remarks = listing(table.iloc[n_rows:, 0], 3)
        print(
            f"moc: {path} ends with {remarks}, which is no row and was set aside.", file=sys.stderr
        )
    return table[:n_rows]


def _is_remark(line: pd.Series, above: pd.DataFrame) -> bool:
    if line.notna().all():
        return False
    first, fuller = line.iloc[0], above.iloc[:, 0][above.count(axis=1) > line.count()].dropna()
    if pd.isna(first) or fuller.empty or first in {*fuller}:
        return False
    if line.count() == 1:
        return len(line) > 2 or isinstance(parse(first), str)
    # A remark may hold the separator, and so spill into the next cells.
    is_longer = len(first.split()) > 1 + max(len(cell.split()) for cell in fuller)
    is_labelled = ":" in first and not fuller.str.contains(":").any()
    return (is_longer or is_labelled) and bool(line.iloc[max(len(line) // 2, 2) :].isna().all())
