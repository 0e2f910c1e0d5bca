"""What the commands share: from the files and flags to an explainer, a question and a batch."""

import argparse
import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import pandas as pd

import moc
from moc.cli import inputs, question, writing
from moc.models.libraries import classes_of, trained_names


class Request:
    """The files and flags, read and checked."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        models = inputs.load_models(options)
        self.target = question.target(options, classes_of(models[0]))
        self.data, self.rows, self.ids, unused, self.others = inputs.load_tables(options, models)
        self.constraints = question.constraints(options, self.data, unused)
        if not trained_names(models[0]):  # scikit-learn would warn about the names at every call
            warnings.filterwarnings("ignore", "X has feature names")
        self.explainer = _explainer(models, self.data, self.target, options)

    def answer(
        self, many: Callable[..., moc.Explanations[Any]], **more: Any
    ) -> moc.Explanations[Any]:
        """Run ``many``, which is ``explain_many`` or ``advise_many``, on the rows."""
        options = self._options
        settings = {name: vars(options).get(name) for name in vars(moc.Search())}
        search = moc.Search(**{name: v for name, v in settings.items() if v is not None})
        more |= {"constraints": self.constraints, "search": search, "random_state": options.seed}
        # A call with no rows shows any mistake in the question, before earlier results are
        # replaced.
        many(self.rows[:0], self.target, **more)
        if options.overwrite:
            writing.discard_earlier_results(options.out)
        return many(
            self.rows,
            self.target,
            n_jobs=options.jobs,
            progress=not options.quiet,
            checkpoint=options.out / writing.CHECKPOINT,
            **more,
        )


def _explainer(
    models: list[Any], data: pd.DataFrame, target: Any, options: argparse.Namespace
) -> moc.Explainer:
    """Make the explainer, and try it on a few rows of the data.

    A model that cannot read the data then fails once, and not for every row.
    """
    explainer = moc.Explainer(models, data, **question.feature_options(options, data))
    explainer.evaluate(data[:1], data[:0], target)  # With no rows, this checks only the target.
    try:
        explainer.evaluate(data[:1], data[:20], target)
    except Exception as error:
        problem = textwrap.shorten(f"{type(error).__name__}: {error}", 300)
        if "dict of targets" in problem:
            raise ValueError("The model has several outputs. Explain it from Python.") from error
        hint = " If it was trained on category columns, name them in --categorical."
        raise ValueError(
            f"The model cannot score {options.data} as it was read ({problem})."
            + hint * ("categor" in problem.lower() or "string" in problem)
        ) from error
    return explainer
