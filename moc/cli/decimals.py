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

    A cell such as 0,5 shows the mark. One such as 110.000 may have a thousands separator instead.
    That is ruled out if its own column shows the mark, or another always has three decimals.
    """
    shown, with_three, doubtful = set(), set(), {}
    for name, column in words.items():
        distinct = pd.Series(column.unique(), dtype=str)
        for mark, pattern in _DECIMAL.items():
            cells = distinct[distinct.str.fullmatch(pattern)]
            clear = cells[~cells.str.fullmatch(THOUSANDS_LIKE.pattern)]
            if len(clear):
                shown.add(mark)
            elif len(cells):
                doubtful[name] = cells.iloc[0]
            if len(clear) and (cells.str[-4] == mark).all():
                with_three.add(mark)
    decimal = "," if shown == {","} and sep != "," else "."
    if decimal in with_three:
        doubtful = {name: cell for name, cell in doubtful.items() if decimal not in cell}
    return {DECIMAL: decimal, DOUBTFUL: doubtful}
