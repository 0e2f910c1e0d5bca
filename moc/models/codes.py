"""Which numbers a model takes for codes, where none of the encoders in ``encodings.py`` says so.

A few libraries list their codes by column name. Any other estimator is tried on numbers that the
data lacks: an encoder treats them all alike, or fails on them.
"""

import re
import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Ints, evenly_spread
from moc.data.tables import Container
from moc.models.encodings import parts_of
from moc.models.libraries import binnings_of, kind_of, raw_output, special_codes_of
from moc.models.model import isolate_errors
from moc.models.parsing.pipelines import missing_codes

Listed: TypeAlias = dict[Hashable, tuple[str, tuple[Any, ...]]]
"""Per column: the name of the class that has codes for it, and the codes if it lists them."""

_INSPECTED = {"builtins", "catboost", "category_encoders", "lightgbm", "sklearn", "xgboost"}
# So many of each are tried, which takes 12,000 rows at most.
_ROWS, _GAPS, _MOST_COLUMNS = 6, 5, 100
_SAMPLE = 20_000  # rows in which to look for columns of whole numbers that repeat


def special_codes(models: Sequence[Any], data: pd.DataFrame) -> Listed:
    """The numbers that the models treat apart from a column's amounts.

    A code for "missing" names no column. It counts where it is negative and the least value.
    """
    found: Listed = {}
    for part in (part for model in models for part in parts_of(model)):
        for code in (code for code in missing_codes(part) if code < 0 and not binnings_of(part)):
            for name, column in data.select_dtypes("number").items():
                if column.count() and np.isclose(column.min(), code, atol=0):
                    found[name] = kind_of(part)[1], (code,)
        for name, binning in _binnings(part, data):
            if codes := special_codes_of(binning):
                found[name] = kind_of(part)[1], codes
    return found


def category_codes(models: Sequence[Any], data: pd.DataFrame, container: Container) -> Listed:
    """The columns of numbers that the models take as categories."""
    found: Listed = {}
    for model in models:
        parts = list(parts_of(model))
        for part in parts:
            found |= dict.fromkeys(_named_by(part, data), (kind_of(part)[1], ()))
        # A plain function is not called before a search, as that may be costly or be counted.
        if hasattr(model, "predict") and (unknown := [p for p in parts if _is_unknown(p)]):
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                names = _found_by_trial(model, data, container)
                found = dict.fromkeys(names, (kind_of(unknown[-1])[1], ())) | found
    return found


def _is_unknown(part: Any) -> bool:
    library, name = kind_of(part)
    return library not in _INSPECTED or (name == "FunctionTransformer" and part.func is not None)


def _binnings(part: Any, data: pd.DataFrame) -> list[tuple[Hashable, Any]]:
    """The binning of each column, if the part is one of optbinning's."""
    binnings = binnings_of(part)
    # An array is matched by position.
    columns = data.columns if data.columns.equals(pd.RangeIndex(len(binnings))) else binnings
    pairs = zip(columns, binnings.values(), strict=True)
    return [(name, binning) for name, binning in pairs if name in data.columns]


def _named_by(part: Any, data: pd.DataFrame) -> list[Hashable]:
    """The categories that optbinning, Feature-engine, statsmodels or InterpretML names."""
    names = [name for name, binning in _binnings(part, data) if binning.dtype == "categorical"]
    if kind_of(part)[0] == "feature_engine":
        names += getattr(part, "encoder_dict_", ())
    if kind_of(part)[0] == "statsmodels":
        names += re.findall(
            r"\bC\(\s*(\w+)", str(getattr(getattr(part, "model", None), "formula", ""))
        )
    if kind_of(part)[0] == "interpret":
        kinds = zip(part.feature_names_in_, part.feature_types_in_, strict=True)
        names += [name for name, kind in kinds if kind == "nominal"]
    return [name for name in names if name in data.columns]


def _found_by_trial(model: Any, data: pd.DataFrame, container: Container) -> Iterator[Hashable]:
    trials, base = values_in_gaps(data), data.iloc[evenly_spread(np.arange(len(data)), _ROWS)]
    names = list(trials)

    def scores(name_and_values: list[tuple[Hashable, Floats]]) -> Floats:
        """The model's output for each value of each column, over all the base rows."""
        tables = []
        for name, values in name_and_values:
            tables.append(table := base.iloc[np.tile(np.arange(len(base)), values.size)].copy())
            table[name] = pd.Series(values.repeat(len(base)), table.index).astype(data[name].dtype)
        output = raw_output(model, container.wrap(pd.concat(tables, ignore_index=True)))
        return output.reshape(sum(values.size for _, values in name_and_values), -1)

    def try_columns(positions: Ints) -> list[Floats]:
        chosen = [(names[i], trials[names[i]]) for i in positions]
        return np.split(scores(chosen), np.cumsum([values.size for _, values in chosen])[:-1])

    for positions, outcome in isolate_errors(try_columns, np.arange(len(names))) if names else ():
        if isinstance(outcome, Exception):
            name = names[positions[0]]
            scores([(name, trials[name][:, [0, -1]])])  # The data's own values must not fail.
            yield name
        else:
            for i, output in zip(positions, outcome, strict=True):
                if _are_unknown_alike(trials[names[i]], output):
                    yield names[i]


def values_in_gaps(data: pd.DataFrame) -> dict[Hashable, Floats]:
    """For each column of whole numbers that repeat, four values for each of some of its gaps.

    They are the value before the gap, its own first and last values, and the value after it.
    """
    trials = {}
    for name, column in data.select_dtypes("number").items():
        values = np.unique(column[:: len(column) // _SAMPLE + 1].dropna().to_numpy(float))
        if not (values % 1).any() and 1 < len(values) <= min(len(column), _SAMPLE) / 2:
            values = np.unique(column.dropna().unique().astype(float))
            if len(gaps := evenly_spread(np.flatnonzero(np.diff(values) > 1), _GAPS)):
                before, after = values[gaps], values[gaps + 1]
                trials[name] = len(values), np.column_stack([before, before + 1, after - 1, after])
    fewest_first = sorted(trials, key=lambda name: trials[name][0])
    return {name: trials[name][1] for name in fewest_first[:_MOST_COLUMNS]}


def _are_unknown_alike(values: Floats, output: Floats) -> bool:
    """Whether all values in the gaps get one output, which is no step between their neighbours'."""
    output = output.reshape(*values.shape, -1)
    is_same = np.isclose(output, output[0, 1], rtol=1e-9, atol=0, equal_nan=True).all(axis=2)
    is_enough = len(np.unique(values[:, 1:3])) > 1 or np.isnan(output[0, 1]).any()
    return bool(is_enough and is_same[:, 1:3].all() and (~is_same[:, [0, 3]]).all(axis=1).any())
