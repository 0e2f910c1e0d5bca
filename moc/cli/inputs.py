"""Load the model, and find its columns in the files."""

import argparse
import sys
from collections.abc import Hashable
from typing import Any, NamedTuple

import joblib
import pandas as pd

from moc.cli import cells, reading
from moc.common.checks import listing, require_known
from moc.data.text_cells import parse
from moc.models import libraries
from moc.models.model import listed


class Tables(NamedTuple):
    """The training data, the rows to answer for, and an identifier for each of those rows."""

    data: pd.DataFrame
    rows: pd.DataFrame
    ids: pd.Series
    unused: pd.Index  # the columns that were set aside
    others: pd.DataFrame  # the further columns of the rows, as they were read


def load_models(options: argparse.Namespace) -> list[Any]:
    try:
        loaded = joblib.load(options.model)
    except Exception as error:  # Unpickling can raise any error.
        raise ValueError(
            f"{options.model} cannot be loaded as a joblib file ({type(error).__name__}: {error})."
        ) from error
    models = listed(loaded) or [loaded]
    for model in models:
        if not libraries.is_model(model):
            kind = type(model).__name__
            raise ValueError(f"{options.model} holds a {kind}. Save the fitted model alone.")
    return models


def load_tables(options: argparse.Namespace, models: list[Any]) -> Tables:
    id_column = [*filter(None, [options.id])]
    expected = [*libraries.trained_names(models[0]), *id_column, *options.drop]
    table = reading.read_table(options.data, options, expected)
    names = _feature_names(models[0], table, options)
    given = reading.read_table(options.rows, options, [*names, *id_column])
    reading.require_columns(given, [*names, *id_column], options.rows)

    if (is_blank := given[names].isna().all(axis=1)).any() and not is_blank.all():
        remarks = listing(given[is_blank].bfill(axis=1).iloc[:, 0], 3)
        print(f"moc: {options.rows} has no features for {remarks}: set aside.", file=sys.stderr)
        given = given[~is_blank].reset_index(drop=True)
    data, rows = cells.as_the_models_know(models, table[names], given[names], options)
    ids = given[options.id] if options.id else pd.Series(given.index)
    others = given.drop(columns=[*names, *id_column])
    return Tables(data, rows, ids, table.columns.difference(names, sort=False), others)


def _feature_names(model: Any, table: pd.DataFrame, options: argparse.Namespace) -> list[Hashable]:
    trained = libraries.trained_names(model, table.columns)
    names = trained or [name for name in table.columns if name not in (*options.drop, options.id)]
    reading.require_columns(table, names, options.data)
    for name in options.drop:
        require_known(name, table.columns, "column", "--drop")
        if name in trained:
            raise ValueError(f"--drop: the model needs {name!r}. To keep it as it is, use --fixed.")
    if not trained and (width := libraries.trained_width(model)) not in (0, len(names)):
        raise ValueError(
            f"The model takes {width} unnamed columns, but {options.data} has {len(names)}: "
            f"{listing(names)}. Name the others in --drop, or check --sep."
        )
    numbers = [name for name in names if not isinstance(parse(str(name)), str)]
    if not trained and numbers not in ([], [str(j) for j in range(len(names))]):
        doubt = f"has a column {numbers[0]!r}. If its first line is no header, pass --columns"
        print(f"moc: {options.data} {doubt}.", file=sys.stderr)
    return names
