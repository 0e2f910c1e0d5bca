"""Read cells that come as text, such as those of a CSV file, as numbers, booleans or levels."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

MISSING_WORDS = {"", "#N/A", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
_AUTOCORRECTED = str.maketrans("\u2010\u2013\u2014\u2018\u2019\u201c\u201d_", "---''\"\" ")


def is_text(values: Any) -> bool:
    return bool(pd.api.types.infer_dtype(values, skipna=True) == "string")


def folded(word: str) -> str:
    """The word without what a spreadsheet or a typist may alter: case, spaces, dashes, quotes."""
    plain = unicodedata.normalize("NFKC", word).translate(_AUTOCORRECTED)
    return " ".join(plain.casefold().split())


def unambiguous(levels: Collection[str], spell: Callable[[str], str]) -> dict[str, str]:
    """The levels by their spelling, without those that share one."""
    alike = Counter(map(spell, levels))
    return {spell(level): level for level in levels if alike[spell(level)] == 1}


def parse(word: str, decimal: str = ".") -> Any:
    """The number or boolean that the word spells, or else the word."""
    for kind in () if "_" in word else (int, float):  # Python would read 18_25 as 1825.
        try:
            return kind(word.translate(_to_decimal_point(decimal)))
        except ValueError:
            pass
    return {"true": True, "false": False}.get(word.strip().lower(), word)


def as_it_looks(words: pd.Series, decimal: str, missing_in_text: bool) -> pd.Series:
    """Convert a column of words to numbers or booleans, if all of its words spell such.

    The dtypes are those that pandas would choose, except that no digit is lost. ``missing_in_text``
    says whether words such as "NA" mean missing in a column that stays text.
    """
    positions, distinct = pd.factorize(words, use_na_sentinel=False)
    stripped = pd.Series(distinct, name=words.name).str.strip()
    given = stripped.mask(stripped.isin(MISSING_WORDS))
    try:
        values = pd.to_numeric(given.dropna().str.translate(_to_decimal_point(decimal)))
        values = values.convert_dtypes() if given.hasnans and _has_huge_integers(values) else values
    except ValueError:
        values = given if missing_in_text else stripped.mask(stripped == "")
        if given.dropna().str.lower().isin(["true", "false"]).all():
            values = given.dropna().map(parse)
    return values.reindex(positions).set_axis(words.index)


def as_levels(words: pd.Series, levels: pd.Series, missing_in_text: bool = True) -> pd.Series:
    """Replace each word by the one level that it can stand for.

    Any other word is a new level. With ``missing_in_text``, one such as "NA" is missing.
    """
    if "" in set(levels) and not levels.hasnans:
        words = words.fillna("")
    distinct, levels = words.dropna().unique(), levels.dropna()
    missing = MISSING_WORDS if missing_in_text else {""}
    new = (word for word in distinct if word.strip() not in missing)
    meant = {word: unicodedata.normalize("NFC", word.strip()) for word in new}
    for spell in (folded, str.strip, str):
        known = unambiguous(levels, spell)
        meant |= {word: known[spell(word)] for word in distinct if spell(word) in known}
    return mapped(words, meant)


def mapped(words: pd.Series, values: dict[str, Any]) -> pd.Series:
    """Map words to values, as objects: pandas would make floats of whole numbers beside a blank."""
    positions, distinct = pd.factorize(words, use_na_sentinel=False)
    cells = np.array([values.get(word, np.nan) for word in distinct], dtype=object)
    return pd.Series(cells[positions], words.index, object, words.name)


def dtype_for_both(column: pd.Series, rows: pd.Series) -> Any:
    """A dtype that holds both a column of the data and the same column of the rows.

    A text file cannot say that a column's numbers need not be whole, or may be missing.
    """
    loses_digits = (column.hasnans or rows.hasnans) and (
        _has_huge_integers(column) or _has_huge_integers(rows)
    )
    if loses_digits and all((each.dropna() % 1 == 0).all() for each in (column, rows)):
        return "Int64"
    is_narrow = column.dtype.kind in "iu" and (rows.astype(float) % 1 != 0).any()
    return float if is_narrow else column.dtype


def _has_huge_integers(values: pd.Series) -> bool:
    """Whether there are whole numbers that a float would alter."""
    whole = values.dropna().infer_objects()
    return whole.dtype.kind in "iu" and bool((whole.abs() > 2**53).any())


def _to_decimal_point(decimal: str) -> dict[int, int]:
    return str.maketrans(f".{decimal}", f"{decimal}.")
