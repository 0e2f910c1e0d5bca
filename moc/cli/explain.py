"""``moc explain``: from files to files."""

import argparse
import sys
import textwrap
import warnings
from typing import Any

import pandas as pd

import moc
from moc.cli import arguments, inputs, question, writing
from moc.common.checks import whole_number
from moc.models.adapter import classes_of, trained_names


def add_to(commands: Any) -> None:
    arguments.add_explain(commands).set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    writing.refuse_earlier_results(options)
    whole_number(options.picks, "--picks")
    models = inputs.load_models(options)
    target = question.target(options, classes_of(models[0]))
    data, rows, ids, unused = inputs.load_tables(options, models[0])
    constraints = question.constraints(options, data, unused)
    budget = options.max_evaluations
    search = None if budget is None else moc.Search(max_evaluations=budget)
    if not trained_names(models[0]):  # scikit-learn would warn about the names at every call
        warnings.filterwarnings("ignore", "X has feature names")
    explainer = _explainer(models, data, target, options)

    # Whatever is wrong with the question as a whole shows here, before anything is replaced.
    explainer.explain_many(
        rows[:0], target, constraints=constraints, search=search, random_state=options.seed
    )
    if options.overwrite:
        writing.discard_earlier_results(options.out)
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


def _explainer(
    models: list[Any], data: pd.DataFrame, target: Any, options: argparse.Namespace
) -> moc.Explainer:
    """Tried on a few rows of the data, so that a model that cannot read them fails just once."""
    explainer = moc.Explainer(models, data, **question.feature_options(options, data))
    explainer.evaluate(data[:1], data[:0], target)  # checks the target alone
    try:
        explainer.evaluate(data[:1], data[:20], target)
    except Exception as error:
        problem = textwrap.shorten(f"{type(error).__name__}: {error}", 300)
        hint = " If it was trained on category columns, name them in --categorical."
        raise ValueError(
            f"The model cannot score {options.data} as it was read ({problem})."
            + hint * ("categor" in problem.lower() or "string" in problem)
        ) from error
    return explainer
