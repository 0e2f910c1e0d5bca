"""Tell the decimal mark of a CSV file from its cells, and which cells stay ambiguous."""

import re
from typing import Any

import pandas as pd

DECIMAL, DOUBTFUL = "decimal", "doubtful"
"""Keys in a table's ``attrs``: its decimal mark, and an ambiguous cell of each column with one."""

THOUSANDS_LIKE = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*")
_DECIMAL = {mark: rf"[-+]?\d*[{mark}]\d+(?:[eE][-+]?\d+)?" for mark in ".,"}


def decimal_mark(words: pd.DataFrame, sep: str) -> dict[str, Any]:
    """The ``attrs`` for a table of stripped words.

    A cell such as 110.000 may be a decimal or have a thousands separator. One such as 0,5 shows the
    mark. Spreadsheets that write semicolons also write such separators, so there each column has to
    show the mark by itself.
    """
    shown, doubtful = set(), {}
    for name, column in words.items():
        distinct = pd.Series(column.unique(), dtype=str)
        for mark, pattern in _DECIMAL.items():
            cells = distinct[distinct.str.fullmatch(pattern)]
            if not cells.str.fullmatch(THOUSANDS_LIKE.pattern).all():
                shown.add(mark)
            elif len(cells):
                doubtful[name] = cells.iloc[0]
    decimal = "," if shown == {","} and sep != "," else "."
    return {DECIMAL: decimal, DOUBTFUL: {} if shown == {decimal} and sep != ";" else doubtful}
