"""Convert the cells of the user's files into the values and dtypes that the model was fitted on.

A doubtful cell is reported or refused, never guessed at.
"""

import argparse
import re
import sys
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from moc.cli.decimals import DECIMAL, DOUBTFUL, THOUSANDS_LIKE
from moc.cli.reading import is_parquet
from moc.cli.spellings import known_as_text
from moc.common.checks import listing
from moc.data import text_cells as words
from moc.data.tables import Container
from moc.models.encodings import Encoding, encodings_of

# "NONE" is left out, since it is as often a level, as in "no home" or "no insurance".
_MISSING_LIKE = {*map(words.folded, words.MISSING_WORDS), "?", "-"} - {"none"}
# This matches numbers with signs, currencies and separators, but no dates.
_NUMBER_LIKE = r"(?!\d+[./-]\d+[./-]\d+$)[-+(\u2212]?[$€£]?\s*\d[\d.,'\s]*[%$€£)]?"


def as_the_models_know(
    models: list[Any], table: pd.DataFrame, given: pd.DataFrame, options: argparse.Namespace
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Convert the training ``table`` and the ``given`` rows, and return them in that order."""
    if is_csv := not is_parquet(options.data):
        data = table.apply(words.as_it_looks, args=(table.attrs[DECIMAL], options.missing is None))
    else:
        data = table.copy()
    encodings = dict.fromkeys(options.categorical, Encoding("--categorical"))
    encodings |= encodings_of(models, data, Container("pandas"))
    texts = [name for name, column in data.items() if words.is_text(column)]
    categories = {name for name, encoding in encodings.items() if encoding.needs_category}
    categories |= {*texts} & {*options.categorical}
    known = known_as_text(models, table, data, encodings, categories) if is_csv else {}

    rows: dict[Hashable, pd.Series] = {}
    for name in data:
        data[name] = column = known.get(name, data[name])
        if is_csv and name in texts and name not in (*known, *options.categorical):
            _refuse_doubtful_text(column.dropna(), table.attrs[DECIMAL], options.data)
        if column.dtype.kind == "f" and (word := table.attrs.get(DOUBTFUL, {}).get(name)):
            raise _no_plain_number(f"{options.data}: column {name!r}", word)
        levels = encodings[name].levels if name in encodings else ()
        seen = pd.Series(levels or column.unique().tolist(), dtype=object)
        rows[name] = _read_like(given[name].astype(object), seen, given.attrs, options)
        if column.isna().all() and any(isinstance(cell, str) for cell in rows[name]):
            raise ValueError(
                f"{options.data}: column {name!r} is empty, but has text in {options.rows}. Pass "
                "data in which it has values, or empty it in the rows too."
            )
        if name in encodings or words.is_text(seen):
            _report_unseen(column, seen, options.data, options)
            _report_unseen(rows[name], seen, options.rows, options)
        may_widen = name not in encodings or (levels and name not in options.categorical)
        are_whole = not any(isinstance(level, float) for level in levels)
        if column.dtype.kind == "f" and name in categories and are_whole and not (column % 1).any():
            # XGBoost needs whole-number categories to be integers.
            data[name] = column.astype("category").cat.rename_categories(int)
        elif column.dtype.kind in "iuf" and may_widen:
            data[name] = column.astype(words.dtype_for_both(column, rows[name]))
    data.attrs = {}
    return data.astype(dict.fromkeys(categories, "category")), pd.DataFrame(rows)


def _read_like(
    column: pd.Series, seen: pd.Series, marks: dict[Hashable, Any], options: argparse.Namespace
) -> pd.Series:
    """Convert a column of the rows to the kind of values that were ``seen`` in training."""
    if column.count() and not words.is_text(column):  # A Parquet file has typed cells already.
        return column
    if words.is_text(seen):
        return words.as_levels(column, seen, missing_in_text=options.missing is None)
    decimal = marks.get(DECIMAL, options.decimal or ".")
    given = [word for word in column.dropna().unique() if word.strip() not in words.MISSING_WORDS]
    if (seen := seen.dropna()).infer_objects().dtype.kind in "iufb":
        where = f"{options.rows}: column {column.name!r}"
        _require_numbers(given, decimal, where, are_whole=(seen % 1 == 0).all())
        # Read with a separator, the number would be a thousand times as large. That must not fit.
        word = marks.get(DOUBTFUL, {}).get(column.name)
        if word and abs(float(re.sub("[.,]", "", word))) <= 10 * seen.abs().max():
            raise _no_plain_number(where, word)
    return words.mapped(column, {word: words.parse(word, decimal) for word in given})


def _require_numbers(given: Iterable[str], decimal: str, where: str, are_whole: bool) -> None:
    for word in given:
        is_grouped = are_whole and THOUSANDS_LIKE.fullmatch(word)
        if is_grouped or isinstance(words.parse(word, decimal), str):
            raise _no_plain_number(where, word)


def _no_plain_number(where: str, word: str) -> ValueError:
    return ValueError(
        f"{where} has {word!r}, which is no plain number. Remove any units and thousands "
        "separators, or name the decimal mark in --decimal, a word for missing in "
        "--missing, or a column of levels in --categorical."
    )


def _refuse_doubtful_text(column: pd.Series, decimal: str, path: Path) -> None:
    """Raise if a text column looks like misread numbers, or has a level that is spelt two ways.

    This is for columns whose levels the model does not reveal.
    """
    where, distinct = f"{path}: column {column.name!r}", pd.Series(column.unique())
    if column.str.fullmatch(_NUMBER_LIKE).mean() > 0.9:
        _require_numbers(distinct, decimal, where, are_whole=False)
    spellings = distinct.map(words.folded)
    if spellings.duplicated().any() and len(distinct) < len(column) / 2:
        both = listing(distinct[spellings == spellings.mode()[0]], 2)
        raise ValueError(f"{where} has {both}. Spell them alike, or name it in --categorical.")


def _report_unseen(
    column: pd.Series, seen: pd.Series, path: Path, options: argparse.Namespace
) -> None:
    where = f"{path}: column {column.name!r}"
    unseen = column[column.notna() & ~column.isin(seen)].unique().tolist()
    for word in unseen if options.missing is None else ():
        if words.folded(str(word)) in _MISSING_LIKE:
            raise ValueError(
                f"{where} has {word!r}. If that means missing, pass --missing {word!r}; if it is a "
                "level, --missing alone."
            )
    if unseen:
        print(f"moc: {where} has {listing(unseen, 5)}, unseen in training.", file=sys.stderr)
