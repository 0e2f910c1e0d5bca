"""Turn words into values, and name a doubtful spelling rather than misread it."""

import argparse
import re
import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from moc.common.checks import listing

_NUMBER_LIKE = r"[-+(]?[$€£]?\s*\d[\d.,'\s]*\s*[%$€£)]?"
_THOUSANDS_LIKE = r"-?[1-9]\d{0,2}[.,]\d{3}"
_MISSING_WORDS = {"#N/A", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
_MISSING_LIKE = {word.casefold() for word in _MISSING_WORDS} | {"?", "-", ""}
_AUTOCORRECTED = str.maketrans("\u2010\u2013\u2014\u2018\u2019\u201c\u201d", "---''\"\"")


def parse(word: str, decimal: str = ".") -> Any:
    """The number or boolean that the word spells, or else the word."""
    for kind in (int, float):
        try:
            return kind(word.translate(str.maketrans(f".{decimal}", f"{decimal}.")))
        except ValueError:
            pass
    return {"true": True, "false": False}.get(word.strip().lower(), word)


def is_text(column: pd.Series) -> bool:
    return bool(types.infer_dtype(column, skipna=True) == "string")


def interpret_data(data: pd.DataFrame, options: argparse.Namespace) -> pd.DataFrame:
    """A word like NA is missing among numbers. In text it is too, if the file uses it so."""
    data, missing = data.copy(), set()
    for name in [name for name, column in data.items() if is_text(column)]:
        words = set(data[name].dropna().unique())
        values = {word: parse(word, options.decimal) for word in words - _MISSING_WORDS}
        if words & _MISSING_WORDS and not _unparsed(values.values()):
            data[name] = data[name].map(values)
            missing |= words & _MISSING_WORDS
    for name in [name for name, column in data.items() if is_text(column)]:
        if options.missing is None:
            data[name] = data[name].mask(data[name].isin(missing))
            if len(doubtful := data[name][data[name].isin(_MISSING_WORDS)]):
                raise ValueError(
                    f"{options.data}: column {name!r} has {doubtful.iloc[0]!r}. If the model knows "
                    f"that as a missing value, pass --missing {doubtful.iloc[0]}; if as a level, "
                    "pass --missing with no word."
                )
        if name not in options.categorical:
            _check_text(data[name].dropna(), options)
    return data


def _check_text(column: pd.Series, options: argparse.Namespace) -> None:
    """Refuse text that looks like misread numbers, or has one level spelt two ways."""
    where, remedy = f"{options.data}: column {column.name!r}", f"pass --categorical {column.name}"
    words = pd.Series(column.unique())
    is_numeric = column.str.strip().str.fullmatch(_NUMBER_LIKE).mean() > 0.9
    is_date = words.str.fullmatch(r"\d+[./-]\d+[./-]\d+").any()
    if (
        is_numeric
        and not is_date
        and (wrong := _unparsed(parse(w, options.decimal) for w in words))
    ):
        raise ValueError(f"{where} has {_not_a_number(wrong[0])}; or {remedy}.")
    folded = words.map(_folded).sort_values(kind="stable")
    clashes = words[folded.index[folded.duplicated(keep=False)]]
    if len(clashes) and len(words) < len(column) / 2:
        raise ValueError(
            f"{where} has both {listing(clashes[:2])}. Spell them alike or, if the model tells "
            f"them apart, {remedy}."
        )


def interpret_rows(
    rows: pd.DataFrame, data: pd.DataFrame, options: argparse.Namespace
) -> pd.DataFrame:
    """The rows in the data's columns, with each word read as that column's are."""
    columns: dict[Hashable, pd.Series] = {}
    for name, known in data.items():
        column = rows[name].astype(object)
        if is_text(column):
            where = f"{options.rows}: column {name!r}"
            values = _read_as(known, column.dropna().unique(), options.decimal, where)
            column = pd.Series([values.get(word, np.nan) for word in column], dtype=object)
        columns[name] = column
    return pd.DataFrame(columns)


def _read_as(known: pd.Series, words: Iterable[str], decimal: str, where: str) -> dict[str, Any]:
    levels = pd.Series(known.dropna().unique().tolist(), dtype=object)
    is_textual = is_text(levels)
    missing = _MISSING_WORDS - set(levels) if is_textual else _MISSING_WORDS
    values = {w: w if is_textual else parse(w, decimal) for w in words if w not in missing}
    if is_textual:
        _check_levels(values, set(levels), where)
    elif types.infer_dtype(levels) in ("integer", "floating"):
        if wrong := _unparsed(values.values()):
            raise ValueError(f"{where} has {_not_a_number(wrong[0])}.")
        doubtful = [word for word in values if re.fullmatch(_THOUSANDS_LIKE, word.strip())]
        if doubtful and (levels % 1 == 0).all():
            raise ValueError(
                f"{where} has {doubtful[0]!r}, but whole numbers in the data. "
                "Write it without a thousands separator."
            )
    return values


def _check_levels(words: Iterable[str], levels: set[str], where: str) -> None:
    """Refuse words that would pass for a new level, but are a known value spelt another way."""
    by_spelling = {_folded(level): level for level in levels}
    for word in (word for word in words if word not in levels):
        if _folded(word) in by_spelling:
            raise ValueError(
                f"{where} has {word!r} where the data has {by_spelling[_folded(word)]!r}. "
                "Spell it the same, letter case and punctuation included."
            )
        if _folded(word) in _MISSING_LIKE:
            raise ValueError(
                f"{where} has {word!r}, which the data does not. If it means missing, name it in "
                "--missing or leave the cell empty."
            )


def _unparsed(values: Iterable[Any]) -> list[str]:
    return [value for value in values if isinstance(value, str)]


def _folded(word: str) -> str:
    plain = unicodedata.normalize("NFKC", word).translate(_AUTOCORRECTED)
    return " ".join(plain.casefold().split())


def _not_a_number(word: str) -> str:
    remedy = "Write plain numbers, and name words for missing ones in --missing"
    if re.fullmatch(r"-?\d*[.,]\d+", word.strip()):
        remedy = f"If that is its decimal mark, pass --decimal {re.sub('[^.,]', '', word)!r}"
    if re.fullmatch(_THOUSANDS_LIKE, word.strip()):
        remedy += "; if it separates thousands, remove it"
    return f"{word!r}, which is not a number. {remedy}"
