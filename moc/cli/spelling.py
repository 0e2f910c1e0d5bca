"""Turn words into the values that the model knows, and name a doubtful one."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from moc.common.checks import listing

MISSING_WORDS = {"#N/A", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
_MISSING_LIKE = {word.casefold() for word in MISSING_WORDS} | {"?", "-"}
_NUMBER_LIKE = r"[-+(\u2212]?[$€£]?\s*\d[\d.,'\s]*\s*[%$€£)]?"
_THOUSANDS_LIKE = r"-?[1-9]\d{0,2}[.,]\d{3}"
_AUTOCORRECTED = str.maketrans("\u2010\u2013\u2014\u2018\u2019\u201c\u201d_", "---''\"\" ")


def parse(word: str, decimal: str = ".") -> Any:
    """The number or boolean that the word spells, or else the word."""
    for kind in () if "_" in word else (int, float):  # Python would read 18_25 as 1825
        try:
            return kind(word.translate(str.maketrans(f".{decimal}", f"{decimal}.")))
        except ValueError:
            pass
    return {"true": True, "false": False}.get(word.strip().lower(), word)


def decimal_mark(table: pd.DataFrame) -> str:
    """A comma only if it cannot separate thousands, and no number has a point."""
    words = [cell.strip() for cell in table[:1000].to_numpy().ravel() if isinstance(cell, str)]
    marked = [word for word in words if re.fullmatch(r"-?\d+[.,]\d+", word)]
    is_clear = any(not re.fullmatch(_THOUSANDS_LIKE, word) for word in marked)
    return "," if is_clear and all("," in word for word in marked) else "."


def folded(word: str) -> str:
    """Without what a spreadsheet or a typist may alter."""
    return " ".join(
        unicodedata.normalize("NFKC", word).translate(_AUTOCORRECTED).casefold().split()
    )


def is_text(values: Any) -> bool:
    return bool(pd.api.types.infer_dtype(values, skipna=True) == "string")


def as_it_looks(words: pd.Series, decimal: str, is_code: bool) -> pd.Series:
    """Numbers or booleans if all words are. A code must also be written as a number would be."""
    words = words.str.strip().astype(object)
    given = words.mask(words.isin(MISSING_WORDS))
    distinct = given.dropna().unique()
    if is_code and any(str(parse(word, decimal)) != word for word in distinct):
        return words.infer_objects()
    if len(distinct) and all(word.lower() in ("true", "false") for word in distinct):
        return given.map(parse, na_action="ignore")
    if decimal != ".":
        given = given.str.translate(str.maketrans(f".{decimal}", f"{decimal}."))
    try:
        numbers = pd.to_numeric(given.dropna())
    except ValueError:
        return words.infer_objects()
    is_exact = given.hasnans and needs_all_digits(numbers)
    return (numbers.convert_dtypes() if is_exact else numbers).reindex(words.index)


def needs_all_digits(values: pd.Series) -> bool:
    """Whether it has whole numbers that a float, as a blank beside them asks for, would alter."""
    whole = values.dropna().infer_objects()
    return whole.dtype.kind in "iu" and bool((whole.abs() > 2**53).any())


def refuse_doubtful_text(column: pd.Series, decimal: str, where: str) -> None:
    """For text whose levels the model does not tell: misread numbers, or a level spelt two ways."""
    words, remedy = pd.Series(column.unique()), f"pass --categorical {column.name}"
    is_date = words.str.fullmatch(r"\d+[./-]\d+[./-]\d+").any()
    if column.str.fullmatch(_NUMBER_LIKE).mean() > 0.9 and not is_date:
        as_numbers(words, decimal, where, f"; or {remedy}")
    spellings = words.map(folded).sort_values(kind="stable")
    clashes = words[spellings.index[spellings.duplicated(keep=False)]]
    if len(clashes) and len(words) < len(column) / 2:
        raise ValueError(
            f"{where} has both {listing(clashes[:2])}. Spell them alike or, if the model tells "
            f"them apart, {remedy}."
        )


def as_levels(words: pd.Series, levels: Collection[str], where: str, says: bool) -> pd.Series:
    """Each word as the one level that it can stand for. ``says`` reports those that fit none."""
    alike = Counter(map(folded, levels))
    known = {folded(level): level for level in levels if alike[folded(level)] == 1}
    known |= {level.strip(): level for level in levels} | {level: level for level in levels}
    values, unseen = {}, []
    for word in words.dropna().unique():
        values[word] = known.get(word, known.get(word.strip(), known.get(folded(word))))
        if values[word] is None and word.strip() not in MISSING_WORDS:
            if folded(word) in _MISSING_LIKE:
                raise ValueError(
                    f"{where} has {word!r}, which is no known level. If it means missing, name it "
                    "in --missing or leave the cell empty."
                )
            values[word] = word.strip()
            unseen.append(word)
    if unseen and says:
        print(f"moc: {where} has {listing(unseen, 5)}, unseen in training.", file=sys.stderr)
    return _mapped(words, {word: value for word, value in values.items() if value is not None})


def as_numbers(words: pd.Series, decimal: str, where: str, or_else: str = "") -> pd.Series:
    distinct = [word for word in words.dropna().unique() if word.strip() not in MISSING_WORDS]
    values = {word: parse(word, decimal) for word in distinct}
    for word in (value for value in values.values() if isinstance(value, str)):
        remedy = "Write plain numbers, and name words for missing ones in --missing"
        if re.fullmatch(r"-?\d*[.,]\d+", word.strip()):
            remedy = f"If that is its decimal mark, pass --decimal {re.sub('[^.,]', '', word)!r}"
        if re.fullmatch(_THOUSANDS_LIKE, word.strip()):
            remedy += "; if it separates thousands, remove it"
        raise ValueError(f"{where} has {word!r}, which is not a number. {remedy}{or_else}.")
    return _mapped(words, values)


def refuse_thousands(words: pd.Series, where: str) -> None:
    for word in (w for w in words.dropna() if re.fullmatch(_THOUSANDS_LIKE, w.strip())):
        raise ValueError(
            f"{where} has {word!r}, but whole numbers in the data. "
            "Write it without a thousands separator."
        )


def _mapped(words: pd.Series, values: dict[str, Any]) -> pd.Series:
    """As objects, since pandas would make floats of whole numbers beside a blank."""
    return pd.Series([values.get(word, np.nan) for word in words], words.index, object)
