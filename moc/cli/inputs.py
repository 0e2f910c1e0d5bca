"""Load the model, and bring the files into the columns and dtypes that it knows."""

import argparse
from collections.abc import Hashable
from typing import Any, NamedTuple

import joblib
import pandas as pd

from moc.cli import reading, spelling
from moc.common.checks import listing, require_known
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
    table = reading.read_table(options.data, options)
    names = _feature_names(model, table, options)
    data = table[names]
    if not reading.is_parquet(options.data):
        data = spelling.interpret_data(data, options)
        reading.refuse_totals(data, options.data)

    given = reading.read_table(options.rows, options, as_text=True)
    reading.require_columns(given, [*names, *filter(None, [options.id])], options.rows)
    if given.empty:
        raise ValueError(f"{options.rows} has no rows to explain.")
    rows = spelling.interpret_rows(given, data, options)
    ids = given[options.id] if options.id else pd.Series(given.index)
    data = data.astype(_dtypes(model, data, rows, options))
    return Tables(data, rows, ids, table.columns.difference(names, sort=False))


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
    model: Any, data: pd.DataFrame, rows: pd.DataFrame, options: argparse.Namespace
) -> dict[Hashable, Any]:
    """What CSV cannot say: that a column is a category, or that its numbers need not be whole."""
    texts = [name for name, column in data.items() if spelling.is_text(column)]
    categories = [name for name in options.categorical if name in texts]
    codes = list(options.categorical)
    if hasattr(model, "get_booster"):  # XGBoost
        kinds = model.get_booster().feature_types or ()
        categories += [name for name, kind in zip(data, kinds, strict=False) if kind == "c"]
    elif getattr(getattr(model, "booster_", model), "pandas_categorical", None):  # LightGBM
        ordinal = [setting.partition("=")[0] for setting in options.ordinal]
        categories += [name for name in data if name in (*texts, *codes, *ordinal)]
    elif hasattr(model, "get_cat_feature_indices"):  # CatBoost, which takes no floats there
        codes += list(data.columns[model.get_cat_feature_indices()])
    widened = [
        name
        for name in data.select_dtypes("integer")
        if name not in codes and (rows[name].astype(float) % 1 != 0).any()
    ]
    return dict.fromkeys(widened, float) | dict.fromkeys(categories, "category")
