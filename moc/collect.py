"""Turn a finished search into plain data."""

from dataclasses import asdict
from functools import cache
from importlib.metadata import version

import numpy as np

from moc.objectives.costs import GAP, OBJECTIVES
from moc.objectives.targets import Target
from moc.results.answers import (
    ACTION,
    CONSEQUENCE,
    HISTORY,
    UNCHANGED,
    Answers,
    Outcome,
    Question,
    Status,
    prediction_array,
)
from moc.search.archive import ORIGINAL
from moc.search.run import Run
from moc.search.settings import Search
from moc.space.decoder import Original
from moc.space.schema import Schema


def outcome_of(run: Run, target: Target) -> Outcome:
    archive, x = run.archive, run.region.x
    front = archive.in_order(archive.front)
    strategies = run.ways.strategies()
    entries = np.concatenate([front, strategies[~np.isin(strategies, front)]])
    rows = archive.rows[entries]
    kinds = np.select([archive.actions[entries] != x, rows != x], [ACTION, CONSEQUENCE], UNCHANGED)
    question = Question(
        run.region.original,
        target,
        tuple(run.region.rules.constraints.describe()),
        float(archive.objectives[ORIGINAL, GAP]),
        archive.prediction[ORIGINAL],
        float(archive.probability[ORIGINAL]),
    )
    answers = Answers(
        question,
        kinds.astype(np.int8),
        rows[kinds != UNCHANGED],
        archive.objectives[entries],
        prediction_array(archive.prediction[entries], target),
        archive.probability[entries],
        dominated=np.arange(len(entries)) >= len(front),
        is_record=run.costs.copies_a_record(rows, archive.nearest[entries]) & (entries != ORIGINAL),
    )
    position = {entry: position for position, entry in enumerate(entries.tolist())}
    history = np.array(run.progress.history, dtype=float)
    return Outcome(
        answers,
        np.array([position[entry] for entry in strategies.tolist()], dtype=np.intp),
        run.ways.decisive(strategies),
        _status(run),
        np.where(np.isinf(history), np.nan, history),
        run.seed,
        asdict(run.settings),
        _versions(),
    )


def failure(error: Exception, schema: Schema, target: Target, search: Search, seed: int) -> Outcome:
    """No answers, and no original either: the row itself may be what could not be read."""
    question = Question(Original(schema, schema.template), target, (), 0.0, None, np.nan)
    no_cells, nothing = np.empty((0, len(schema.features))), np.empty(0)
    answers = Answers(
        question,
        no_cells.astype(np.int8),
        nothing,
        np.empty((0, len(OBJECTIVES))),
        prediction_array(nothing, target),
        nothing,
        nothing.astype(bool),
        nothing.astype(bool),
    )
    return Outcome(
        answers,
        nothing.astype(np.intp),
        no_cells.astype(bool),
        "failed",
        np.empty((0, len(HISTORY))),
        seed,
        asdict(search),
        _versions(),
        f"{type(error).__name__}: {error}",
    )


def _status(run: Run) -> Status:
    if run.already_met:
        return "already_met"
    if len(run.archive.valid_front):
        return "found"
    return "none_exists" if run.exhausted else "none_found"


@cache
def _versions() -> dict[str, str]:
    packages = ("moc-counterfactuals", "numpy", "pandas", "pymoo", "scikit-learn")
    return {package: version(package) for package in packages}
