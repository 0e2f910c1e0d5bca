"""Check the plans of earlier letters, and their ranges, under today's model."""

import warnings
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from moc.common.arrays import Floats
from moc.common.checks import listing
from moc.common.rounding import stored, to_step
from moc.data.features import Feature
from moc.data.schema import Schema
from moc.exact.boxes import Box
from moc.job import Job
from moc.models.predictor import Final, Steps
from moc.problem.problem import Problem
from moc.results.advice import Advice
from moc.results.explanations import Explanations
from moc.results.result import CONSEQUENCE
from moc.search.run import run_together

_GRID_POINTS = 2000  # A range that cannot be checked exactly is checked at about so many.
_LETTERS_AT_ONCE = 50
_COLUMNS = {"position": int, "plan": int, "holds": bool, "range_holds": bool, "is_exact": bool}
_Verdict: TypeAlias = tuple[bool, bool, bool]
"""Whether a plan holds, whether its range does, and whether that is known exactly."""


def checked_letters(letters: Any, schema: Schema) -> Explanations[Advice]:
    if not (isinstance(letters, Explanations) and letters._are_advice):
        given = "fronts" if isinstance(letters, Explanations) else type(letters).__name__
        raise TypeError(
            f"letters must be a batch from advise_many, not {given}. "
            "Open a stored one with moc.Explanations.from_json."
        )
    theirs, ours = letters._schema.template.columns, schema.template.columns
    faults = {
        "lack": ours.difference(theirs, sort=False),
        "have": theirs.difference(ours, sort=False),
    }
    if said := [f"{verb} {listing(names)}" for verb, names in faults.items() if len(names)]:
        raise ValueError(
            f"The letters were written for other columns than this model takes: they "
            f"{' and '.join(said)}. Pass letters for the same columns, or none."
        )
    return letters


def recheck(letters: Explanations[Advice] | None, job: Job, keeps_targets: bool) -> pd.DataFrame:
    """A line for each plan. The ``job`` has today's model, and no constraints."""
    sent = {i: each for i, each in enumerate(letters or ()) if each.status == "found"}
    lines, errors = [], {}
    for i, verdicts in _checked(sent, job, keeps_targets):
        if isinstance(verdicts, Exception):
            errors[i], verdicts = verdicts, [(False, False, True)] * len(sent[i])
        lines += [(i, plan, *verdict) for plan, verdict in enumerate(verdicts)]
    if errors:
        first = f"letters[{min(errors)}]: {errors[min(errors)]}"
        if len(errors) == len(sent):
            raise ValueError(f"This model can score none of the letters. The first is {first}")
        message = (
            f"This model cannot score {len(errors):,} of the letters, so their plans do not hold."
        )
        warnings.warn(f"{message} The first is {first}", stacklevel=6)
    table = pd.DataFrame(sorted(lines), columns=list(_COLUMNS)).astype(_COLUMNS)
    labels = pd.Index([]) if letters is None else letters._rows.index.to_flat_index()
    table.insert(0, "row", labels[table["position"]])
    return table


def _checked(
    sent: dict[int, Advice], job: Job, keeps_targets: bool
) -> Iterator[tuple[int, list[_Verdict] | Exception]]:
    positions = list(sent)
    for start in range(0, len(sent), _LETTERS_AT_ONCE):
        searches = {}
        for i in positions[start : start + _LETTERS_AT_ONCE]:
            question = sent[i]._whole.question
            try:
                target = job.predictor.check(question.target) if keeps_targets else job.target
                problem = replace(job, target=target).problem(question.original.frame)
            except ValueError as error:
                yield i, error
                continue
            problem.compiled = job._compiled_for(problem)
            searches[i] = problem, _verdicts(problem, sent[i])
        yield from zip(searches, run_together(list(searches.values())), strict=True)


def _verdicts(problem: Problem, advice: Advice) -> Steps[list[_Verdict]]:
    table = problem.original.schema.conform(advice.rows, "letters")
    rows, holds = problem.original.encode_variations(table), (yield table).gap == 0
    verdicts = []
    for plan, row in enumerate(rows):
        of_range = (
            (yield from _check_range(problem, advice, plan, row)) if holds[plan] else (False, True)
        )
        verdicts.append((holds[plan], *of_range))
    return verdicts


def _check_range(
    problem: Problem, advice: Advice, plan: int, row: Floats
) -> Steps[tuple[bool, bool]]:
    """Whether the range of a plan that holds does too, and whether that is known exactly."""
    schema = problem.original.schema
    if not (ranges := _ranges(advice, plan)):
        return True, True
    if not set(ranges) <= set(schema.names):  # This explainer holds the column as it is.
        return True, False
    features = np.array([schema.names.index(name) for name in ranges])
    near, far = np.array(list(ranges.values())).T
    if schema.is_number[features].all() and (box := Box.of(problem, row, features, far)):
        n_passing, n_unrefuted = box.check(np.array([near, far]))
        if n_passing == 2 or n_unrefuted < 2:
            return n_passing == 2, True
    points, is_every_value = _grid([schema.features[j] for j in features], near, far)
    rows = np.tile(row, (len(points), 1))
    rows[:, features] = points
    if following := _consequences(advice, plan, schema):
        rows[:, following] = problem.space.x[following]
        _, rows, is_possible = problem.space.apply(rows)
        rows = rows[is_possible]
    passes = bool(((yield np.vstack([row, rows]).view(Final)).gap == 0).all())
    return passes, is_every_value or not passes


def _ranges(advice: Advice, plan: int) -> dict[Hashable, tuple[float, float]]:
    """For each number with a range: the plan's value, and how far the letter says that it may go.

    "At least" goes to the end of the data that the letter was written from.
    """
    then, plans, row = advice._whole.original, advice._plans, advice._result.matrix[plan]
    ranges = {}
    for j in np.flatnonzero(~np.isnan(plans.up_to[plan])):
        feature, end = then.schema.features[j], plans.up_to[plan, j]
        if plans.is_open[plan, j]:
            end = max(end, feature.high) if end > then.x[j] else min(end, feature.low)
        if end != row[j]:
            ranges[feature.name] = row[j], end
    return ranges


def _consequences(advice: Advice, plan: int, schema: Schema) -> list[int]:
    names = advice._whole.original.schema.names
    following = {names[j] for j in np.flatnonzero(advice._result.kinds[plan] == CONSEQUENCE)}
    return [j for j, name in enumerate(schema.names) if name in following]


def _grid(features: Sequence[Feature], near: Floats, far: Floats) -> tuple[Floats, bool]:
    """Encoded points in a box, and whether they are all that it has."""

    def axes(n: int) -> list[Floats]:
        return [_axis(*each, n) for each in zip(features, near, far, strict=True)]

    dense = axes(_GRID_POINTS)
    if np.prod([len(axis) for axis in dense], dtype=float) < _GRID_POINTS:
        points = np.array(list(product(*dense))).reshape(-1, len(features))
        return points, all(feature.precision for feature in features)
    # Half of the points lie along each number by itself, and the others are spread at random.
    lines, rng = axes(_GRID_POINTS // 2 // len(features)), np.random.default_rng(0)
    first, last = ([axis[end] for axis in dense] for end in (0, -1))
    alone = [np.where(np.arange(len(near)) == k, v[:, None], first) for k, v in enumerate(lines)]
    mixed = np.column_stack([rng.choice(axis, _GRID_POINTS // 2) for axis in dense])
    return np.vstack([*alone, mixed, last]), False


def _axis(feature: Feature, near: float, far: float, n: int) -> Floats:
    """Up to about ``n`` values from near to far. What was a number may have levels by now."""
    low, high = sorted([near, far])
    if not feature.is_number:
        levels = pd.to_numeric(pd.Series(feature.levels, dtype=object), errors="coerce")
        return (
            levels[levels.between(low, high)]
            .sort_values(ascending=near < far)
            .index.to_numpy(float)
        )
    values = np.linspace(low, high, n)
    values = to_step(values, feature.precision) if feature.precision else values
    values = stored(values, feature.storage).clip(low, high)
    return np.unique([low, high, *values[~np.isin(values, feature.sentinels)]])[
        :: 1 if near < far else -1
    ]
