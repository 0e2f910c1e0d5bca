"""Load the model, and bring the files into the columns and dtypes that it knows."""

import argparse
from collections.abc import Hashable
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import pandas as pd

from moc.cli import reading, spelling
from moc.common.checks import listing, require_known
from moc.data.containers import Container
from moc.models.encodings import Encoding, encodings_of
from moc.models.libraries import trained_names


class Tables(NamedTuple):
    data: pd.DataFrame
    rows: pd.DataFrame
    ids: pd.Series
    unused: pd.Index  # the columns that were set aside


def load_models(options: argparse.Namespace) -> list[Any]:
    try:
        loaded = joblib.load(options.model)
    except Exception as error:  # unpickling can raise anything
        raise ValueError(
            f"{options.model} cannot be loaded as a joblib file ({type(error).__name__}: {error})."
        ) from error
    models = list(loaded) if isinstance(loaded, list | tuple) and loaded else [loaded]
    for model in models:
        if not (hasattr(model, "predict") or hasattr(model, "predict_proba") or callable(model)):
            raise ValueError(
                f"{options.model} holds a {type(model).__name__}. Save the fitted model alone."
            )
    return models


def load_tables(options: argparse.Namespace, model: Any) -> Tables:
    own_names = [*filter(None, [options.id]), *options.drop]
    table = reading.read_table(options.data, options, [*trained_names(model), *own_names])
    names = _feature_names(model, table, options)
    given = reading.read_table(options.rows, options, [*names, *own_names])
    reading.require_columns(given, [*names, *filter(None, [options.id])], options.rows)
    for frame, path in ((table, options.data), (given, options.rows)):
        if frame.empty:
            raise ValueError(f"{path} has no rows.")
        reading.refuse_totals(frame, path)

    data = table[names]
    decimal, in_rows = (options.decimal or spelling.decimal_mark(t[names]) for t in (table, given))
    if not reading.is_parquet(options.data):
        data = data.apply(lambda c: spelling.as_it_looks(c, decimal, c.name in options.categorical))
    encodings = encodings_of([model], data, Container("pandas"))
    if not reading.is_parquet(options.data):
        data = _as_the_model_knows(data, table, encodings, decimal, options)
    rows = {
        name: _read_like(given[name], data[name], encodings, in_rows, options) for name in names
    }
    ids = given[options.id] if options.id else pd.Series(given.index)
    data = data.astype(_dtypes(model, data, rows, encodings, options))
    return Tables(data, pd.DataFrame(rows), ids, table.columns.difference(names, sort=False))


def _as_the_model_knows(
    data: pd.DataFrame,
    words: pd.DataFrame,
    encodings: dict[Hashable, Encoding],
    decimal: str,
    options: argparse.Namespace,
) -> pd.DataFrame:
    """A word like NA is missing among numbers. In text the model says so, or else the file."""
    texts = [name for name in data if spelling.is_text(data[name])]
    blanks = words[data.columns.difference(texts)].where(data.isna()).to_numpy().ravel()
    missing = {word.strip() for word in pd.unique(blanks) if isinstance(word, str)}
    for name in data:
        where = _where(options.data, name)
        if levels := _text_levels(encodings, name):
            column = spelling.as_levels(words[name], levels, where, says=True)
            data[name] = column.infer_objects() if column.count() else column
        elif name in encodings and not encodings[name].levels:
            data[name] = spelling.as_it_looks(words[name], decimal, is_code=True)
        elif name in encodings and not isinstance(encodings[name].levels[0], str):
            data[name] = spelling.as_numbers(words[name], decimal, where).infer_objects()
        if levels or not spelling.is_text(data[name]):
            continue
        if options.missing is None:
            data[name] = data[name].mask(data[name].isin(missing))
            for word in data[name][data[name].isin(spelling.MISSING_WORDS)][:1]:
                raise ValueError(
                    f"{where} has {word!r}. If the model knows that as a missing value, pass "
                    f"--missing {word}; if as a level, pass --missing with no word."
                )
        if name not in options.categorical and (name in texts or name not in encodings):
            spelling.refuse_doubtful_text(data[name].dropna(), decimal, where)
    return data


def _read_like(
    words: pd.Series,
    known: pd.Series,
    encodings: dict[Hashable, Encoding],
    decimal: str,
    options: argparse.Namespace,
) -> pd.Series:
    """A column of the rows, read as that of the data is."""
    if not spelling.is_text(words := words.astype(object)):
        return words
    where, values = _where(options.rows, known.name), known.dropna().unique().tolist()
    if spelling.is_text(values):
        is_feature = len(values) < len(known) / 2  # every identifier is new
        levels = _text_levels(encodings, known.name)
        return spelling.as_levels(words, levels or values, where, bool(levels) or is_feature)
    content = pd.api.types.infer_dtype(values)
    if content not in ("integer", "floating", "boolean"):
        return words.map(spelling.parse, na_action="ignore")
    numbers = spelling.as_numbers(words, decimal, where)
    if content != "boolean" and all(value % 1 == 0 for value in values):
        spelling.refuse_thousands(words, where)
    return numbers


def _text_levels(encodings: dict[Hashable, Encoding], name: Hashable) -> list[str]:
    levels = encodings[name].levels if name in encodings else ()
    return [level for level in levels if isinstance(level, str)]


def _where(path: Path, name: Hashable) -> str:
    return f"{path}: column {name!r}"


def _feature_names(model: Any, table: pd.DataFrame, options: argparse.Namespace) -> list[Hashable]:
    names = trained_names(model, table.columns)
    reading.require_columns(table, names, options.data)
    for name in options.drop:
        require_known(name, table.columns, "column", "--drop")
        if name in names:
            raise ValueError(f"--drop: the model needs {name!r}. To keep it as it is, use --fixed.")
    if names:
        return names
    names = [name for name in table.columns if name not in (*options.drop, options.id)]
    reading.require_columns(table, names, options.data)
    # A CatBoost model that was loaded from a file says that it has no features.
    expected = getattr(model, "n_features_in_", 0) or len(getattr(model, "feature_names_", ()))
    if expected and expected != len(names):
        raise ValueError(
            f"The model takes {expected} unnamed columns, but {options.data} has {len(names)}: "
            f"{listing(names)}. Name the others in --drop, or check --sep."
        )
    return names


def _dtypes(
    model: Any,
    data: pd.DataFrame,
    rows: dict[Hashable, pd.Series],
    encodings: dict[Hashable, Encoding],
    options: argparse.Namespace,
) -> dict[Hashable, Any]:
    """What CSV cannot say: that a column is a category, or that its numbers need not be whole."""
    texts = [name for name, column in data.items() if spelling.is_text(column)]
    categories = [name for name in options.categorical if name in texts]
    categories += [name for name, encoding in encodings.items() if encoding.needs_category]
    if getattr(getattr(model, "booster_", model), "pandas_categorical", None):
        # LightGBM does not say which columns were ordered categories.
        ordinal = [setting.partition("=")[0] for setting in options.ordinal]
        categories += [name for name in data if name in (*texts, *options.categorical, *ordinal)]
    dtypes: dict[Hashable, Any] = {}
    for name, column in data.select_dtypes("number").items():
        is_code = name in options.categorical or name in encodings
        if spelling.needs_all_digits(rows[name]) or spelling.needs_all_digits(column):
            if (column.dropna() % 1 == 0).all() and (column.hasnans or rows[name].hasnans):
                dtypes[name] = "Int64"
        elif (
            column.dtype.kind in "iu" and not is_code and (rows[name].astype(float) % 1 != 0).any()
        ):
            dtypes[name] = float
    return dtypes | dict.fromkeys(categories, "category")
