"""Read users' files as tables, and say what is wrong with their layout."""

import argparse
import csv
from collections.abc import Hashable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from moc.cli.spelling import folded
from moc.common.checks import listing, suggestion

_SEPARATORS = ",;\t|"
_FIRST_LINES = 20  # among which the header is looked for
_TOTALS = {"total", "totals", "total:", "grand total"}


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_table(path: Path, options: argparse.Namespace, names: Sequence[Hashable]) -> pd.DataFrame:
    """The file without its empty rows. A CSV file's cells are text, as they are spelt."""
    try:
        if is_parquet(path):
            table = pd.read_parquet(path)
            if table.index.name is not None:  # an identifier
                table = table.reset_index(drop=table.index.name in table.columns)
            return table.dropna(how="all").reset_index(drop=True)
        above, sep = _header(path, options, names)
        table = pd.read_csv(
            path,
            sep=sep,
            skiprows=above,
            header=None,
            dtype=object,
            encoding=options.encoding,
            skipinitialspace=True,
            keep_default_na=False,  # NA and None may be levels
            na_values=["", *(options.missing or ())],
        ).dropna(how="all")
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {options.encoding} text. Name its --encoding, such as cp1252 or utf-16."
        ) from error
    except (ValueError, csv.Error) as error:
        raise ValueError(
            f"{path} cannot be read ({str(error).strip()}). Check --sep and --decimal, and that "
            "no title stands above the header."
        ) from error
    header = [f"Unnamed: {j}" if pd.isna(n) else n.strip() for j, n in enumerate(table.iloc[0])]
    if options.columns and not set(map(folded, header)) & set(map(folded, options.columns)):
        if len(header) > len(options.columns):
            raise ValueError(f"{path} has {len(header)} columns; --columns names fewer.")
        header = options.columns[: len(header)]
    else:
        table = table[1:]
    present = {*header, *(name.replace(" ", "_") for name in header)}  # as LightGBM stores them
    spelt = {folded(str(name)): name for name in names if name not in present}
    header = [name if name in names else spelt.get(folded(name), name) for name in header]
    return table.set_axis(header, axis=1).reset_index(drop=True)


def _header(path: Path, options: argparse.Namespace, names: Sequence[Hashable]) -> tuple[int, str]:
    """The line and separator that give most of the names; with none, the widest first line."""
    with path.open(encoding=options.encoding) as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, _FIRST_LINES)]
    wanted = {folded(str(name)) for name in names}

    def fit(reading: tuple[int, str]) -> tuple[int, int, int]:
        above, sep = reading
        cells = next(csv.reader([lines[above]], delimiter=sep, skipinitialspace=True), [])
        return len(wanted & set(map(folded, cells))), -above, len(cells)

    separators = options.sep or _SEPARATORS
    readings = [(i, sep) for i, line in enumerate(lines) if line.strip() for sep in separators]
    return max(readings, key=fit, default=(0, ","))


def require_columns(table: pd.DataFrame, names: Sequence[Hashable], path: Path) -> None:
    header = [str(name) for name in table.columns]
    if twice := [name for name in table.columns[table.columns.duplicated()] if name in names]:
        raise ValueError(f"{path} has the column {twice[0]!r} twice. Remove one.")
    if not (absent := [name for name in names if name not in table.columns]):
        return
    separators = [sep for sep in f"{_SEPARATORS} " if sep in header[0]]
    if separators and all(str(name) in ",".join(header) for name in absent):
        cause = f"Its columns seem to be separated by {separators[0]!r}: pass that as --sep."
    elif len(absent) == len(names):
        cause = f"It begins with {listing(header, 3)}. If it has no header, pass --columns."
    else:
        cause = suggestion(absent[0], header)
    raise ValueError(f"{path} lacks the column(s) {listing(absent)}. {cause}")


def refuse_totals(table: pd.DataFrame, path: Path) -> None:
    """A spreadsheet's last row of sums is nobody's, and would stretch every range."""
    if is_parquet(path) or len(table) < 3:
        return
    last, rest = table.iloc[-1], table[:-1]
    is_labelled = any(
        folded(str(cell)) in _TOTALS and cell not in set(rest.iloc[:, j])
        for j, cell in enumerate(last)
    )
    sums = pd.to_numeric(last, errors="coerce").to_numpy(float)
    numbers = rest.loc[:, ~np.isnan(sums)].apply(pd.to_numeric, errors="coerce").astype(float)
    sums = sums[~np.isnan(sums)]
    is_sum = np.isclose(sums, numbers.sum()) & (sums > numbers.max().to_numpy())
    if is_labelled or ((len(rest) >= 5 or last.hasnans) and is_sum.sum() > len(sums) / 2):
        raise ValueError(f"The last row of {path} holds the totals of the others. Remove it.")
