"""``moc explain``: from files to files."""

import argparse
import sys
import warnings
from collections.abc import Hashable
from typing import Any

import joblib
import pandas as pd

import moc
from moc.checks import listing, require_known, whole_number
from moc.cli import arguments, question, reading, writing
from moc.objectives.model import classes_of


def add_to(commands: Any) -> None:
    arguments.add_explain(commands).set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    writing.refuse_earlier_results(options)
    whole_number(options.picks, "--picks")
    model = _load_model(options)
    first = model[0] if isinstance(model, list | tuple) and model else model
    target = question.target(options, classes_of(first))
    data, rows, ids, unused = _load_tables(options, first)
    constraints = question.constraints(options, data, unused)
    budget = options.max_evaluations
    search = None if budget is None else moc.Search(max_evaluations=budget)
    if not _trained_names(first):  # scikit-learn would warn about the names at every call
        warnings.filterwarnings("ignore", "X has feature names")
    explainer = _explainer(model, data, target, options)

    # Whatever is wrong with the question as a whole shows here, before anything is replaced.
    explainer.explain_many(
        rows[:0], target, constraints=constraints, search=search, random_state=options.seed
    )
    if options.overwrite:
        writing.discard_checkpoint(options.out)
    batch = explainer.explain_many(
        rows,
        target,
        constraints=constraints,
        search=search,
        random_state=options.seed,
        n_jobs=options.jobs,
        progress=not options.quiet,
        checkpoint=options.out / writing.CHECKPOINT,
    )
    writing.write_results(batch, ids, data, options)

    summary = batch.summary()
    counts = ", ".join(f"{n:,} {status}" for status, n in summary["status"].value_counts().items())
    print(f"{len(batch):,} rows: {counts}. Results are in {options.out}")
    if len(errors := summary["error"].dropna()):
        example = f"row {errors.index[0] + 1}: {' '.join(errors.iloc[0].split())}"
        print(
            f"moc: {len(errors):,} row(s) failed; see summary.csv. First, {example}",
            file=sys.stderr,
        )
    return 3 if len(errors) else 0


def _load_model(options: argparse.Namespace) -> Any:
    try:
        return joblib.load(options.model)
    except Exception as error:  # unpickling can raise anything
        raise ValueError(
            f"{options.model} cannot be loaded as a joblib file ({type(error).__name__}: {error})."
        ) from error


def _load_tables(
    options: argparse.Namespace, model: Any
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series, pd.Index]:
    """The data and the rows in the model's columns, the rows' identifiers, and unused columns."""
    table = reading.read_table(options.data, options)
    names = _feature_names(model, table, options)
    reading.require_columns(table, names, options.data)
    data = table[names]
    reading.check_data(data, options.categorical, options.data)

    texts = [name for name in names if reading.is_text(data[name])]
    identifier = [] if options.id is None else [options.id]
    rows = reading.read_table(
        options.rows, options, [*texts, *(n for n in identifier if n not in names)]
    )
    reading.require_columns(rows, [*names, *identifier], options.rows)
    if rows.empty:
        raise ValueError(f"{options.rows} has no rows to explain.")
    reading.check_rows(rows, data, options.rows)
    ids = rows[options.id] if identifier else pd.Series(rows.index)
    # A file has no dtypes: that the data's numbers are all whole does not bind the rows.
    widened = [
        name
        for name in data.select_dtypes("integer")
        if rows[name].dtype.kind == "f" and (rows[name] % 1 != 0).any()
    ]
    data = data.astype(dict.fromkeys(widened, float))
    # CSV cannot say that a column is a category, and XGBoost and LightGBM take no plain text.
    data = data.astype({name: "category" for name in texts if name in options.categorical})
    return data, rows[names], ids, table.columns.difference(names, sort=False)


def _feature_names(model: Any, table: pd.DataFrame, options: argparse.Namespace) -> list[Hashable]:
    if names := _trained_names(model):
        # LightGBM stores names with underscores for spaces.
        spaced = {str(name).replace(" ", "_"): name for name in table.columns}
        return [name if name in table.columns else spaced.get(name, name) for name in names]
    for name in options.drop:
        require_known(name, table.columns, "column", "--drop")
    names = [name for name in table.columns if name not in (*options.drop, options.id)]
    if (expected := getattr(model, "n_features_in_", None)) and expected != len(names):
        raise ValueError(
            f"The model takes {expected} unnamed columns, but {options.data} has {len(names)}: "
            f"{listing(names)}. Name the others in --drop, or check --sep."
        )
    return names


def _trained_names(model: Any) -> list[Any]:
    names = list(getattr(model, "feature_names_in_", getattr(model, "feature_names_", ())))
    is_made_up = names in (
        [f"{prefix}{j}" for j in range(len(names))] for prefix in ("", "Column_")
    )
    return [] if is_made_up else [str(name) for name in names]


def _explainer(
    model: Any, data: pd.DataFrame, target: Any, options: argparse.Namespace
) -> moc.Explainer:
    """Tried on a few rows of the data, so that a model that cannot read them fails just once."""
    explainer = moc.Explainer(model, data, **question.feature_options(options, data))
    explainer.evaluate(data[:1], data[:0], target)  # checks the target alone
    try:
        explainer.evaluate(data[:1], data[:20], target)
    except Exception as error:
        raise ValueError(
            f"The model cannot score {options.data} as it was read ({error!r}). "
            "If it was trained on category columns, name them in --categorical, or save the data "
            "as Parquet, which keeps dtypes."
        ) from error
    return explainer
