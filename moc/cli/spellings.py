"""Find out which columns of a CSV file a fitted model knows as text, and in what spelling.

A file cannot say whether "007" was a number or a level in training, or whether padding was part of
a level. Where the model does not list its levels, it is called with each reading to find out.
"""

import warnings
from collections.abc import Collection, Hashable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from moc.data.text_cells import as_levels, is_text
from moc.models.encodings import Encoding, signature
from moc.models.libraries import raw_output

Columns = dict[Hashable, pd.Series]

# The model is called on evenly spaced rows, and on the rows where a column's levels first appear.
_ROWS, _LEVELS = 300, 30
# At most this many columns of few numbers are tried as text, as each costs calls to the model.
_MOST_CODES = 50
_CODE_LIKE = r"\s*(0\d+|true|false|TRUE|FALSE)\s*"


def known_as_text(
    models: list[Any],
    words: pd.DataFrame,
    plain: pd.DataFrame,
    encodings: dict[Hashable, Encoding],
    categories: Collection[Hashable],
) -> Columns:
    """The columns that the models know as text, in the spelling that they know.

    ``words`` has the cells as the file spells them, and ``plain`` has them stripped and converted
    to what they look like. The columns in ``categories`` reach the models with a category dtype.
    """
    listed, doubtful, few = {}, {}, []
    for name, column in words.items():
        if levels := name in encodings and encodings[name].levels:
            if is_text(levels := pd.Series(levels, dtype=object)):
                listed[name] = as_levels(column, levels).astype(column.dtype)
        elif name in encodings or is_text(plain[name]) or column.str.fullmatch(_CODE_LIKE).any():
            doubtful[name] = column
        elif column.nunique() <= _LEVELS:
            few.append(name)
    readings = [
        doubtful,
        {name: column.fillna("") for name, column in doubtful.items()},
        {name: column.str.strip() for name, column in doubtful.items()},
    ]
    values = dict(plain.items()) | listed
    known = listed | _readings_known(models, values, readings, encodings, categories)
    numbers = {name: words[name].str.strip() for name in few[:_MOST_CODES]}
    return known | _readings_known(models, values | known, [numbers], (), categories)


def _readings_known(
    models: list[Any],
    plain: Columns,
    readings: list[Columns],
    encoded: Collection[Hashable],
    categories: Collection[Hashable],
) -> Columns:
    """For each column whose levels the models do not list, the first reading that they know.

    The models know a reading if they score it differently from the plain values, and differently
    from nonsense words.
    """
    if not readings[0]:
        return {}
    index = next(iter(plain.values())).index
    rare = [column.drop_duplicates().index[:_LEVELS] for column in readings[0].values()]
    rows = np.unique(np.concatenate([index[:: max(len(index) // _ROWS, 1)], *rare]))
    sample, *samples = ({name: each[name][rows] for name in each} for each in (plain, *readings))

    def scores(columns: Columns) -> Hashable:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            table = pd.DataFrame(sample | columns).astype(dict.fromkeys(categories, "category"))
            return tuple(signature(pd.Series(np.ravel(raw_output(each, table)))) for each in models)
        return None

    # A strict model scores nothing until all columns are right at once.
    chosen, known = next((dict(each) for each in ({}, *samples) if scores(each)), {}), {}
    for name, values in ((name, sample[name]) for name in readings[0]):
        chosen[name] = values
        plain_scores = cache(partial(scores, chosen))  # the same for every reading
        for reading, words in zip(readings, (each[name] for each in samples), strict=True):
            differs = words.notna() & (values.isna() | (words != values.map(str)))
            if is_text(values) and not differs.any():
                continue
            if not (as_words := scores(chosen | {name: words})):
                continue
            nonsense = words.mask(differs if differs.any() else words.notna(), words + "?")
            as_values, as_nonsense = plain_scores(), scores(chosen | {name: nonsense})
            is_known = as_words not in (as_values, as_nonsense)
            fails = as_values in (None, as_nonsense)
            # The choice is between 1 and "1". A model that tells the numbers apart gets numbers.
            if not differs.any():
                is_known &= fails
            # An encoded column stays text even if that makes no difference to the scores.
            elif name in encoded and reading is readings[-1]:
                is_known |= fails
            if is_known:
                chosen[name], known[name] = words, reading[name]
                break
    return known
