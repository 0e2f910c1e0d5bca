"""Check the plans of earlier letters, and their ranges, under today's model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Ints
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
    sent = [(i, each) for i, each in enumerate(letters or ()) if each.status == "found"]
    lines = []
    for start in range(0, len(sent), _LETTERS_AT_ONCE):
        part = sent[start : start + _LETTERS_AT_ONCE]
        searches = [_search(job, advice, keeps_targets) for _, advice in part]
        for (i, _), verdicts in zip(part, run_together(searches), strict=True):
            if isinstance(verdicts, Exception):
                raise ValueError(f"letters[{i}] cannot be checked: {verdicts}") from verdicts
            lines += [(i, plan, *verdict) for plan, verdict in enumerate(verdicts)]
    table = pd.DataFrame(lines, columns=list(_COLUMNS)).astype(_COLUMNS)
    labels = pd.Index([]) if letters is None else letters._rows.index.to_flat_index()
    table.insert(0, "row", labels[table["position"]])
    return table


def _search(job: Job, advice: Advice, keeps_target: bool) -> tuple[Problem, Steps[Any]]:
    question = advice._whole.question
    job = replace(job, target=job.predictor.check(question.target)) if keeps_target else job
    problem = job.problem(question.original.frame)
    problem.compiled = job._compiled_for(problem)
    return problem, _verdicts(problem, advice)


def _verdicts(problem: Problem, advice: Advice) -> Steps[list[tuple[bool, bool, bool]]]:
    """Per plan: whether it holds, whether its range does, and whether that is known exactly."""
    original = problem.original
    table = original.schema.conform(advice.rows, "letters")
    rows, holds = original.encode_variations(table), (yield table).gap == 0
    verdicts = []
    for plan, row in enumerate(rows):
        features, far = _far_ends(advice, plan, original.schema)
        features, far = features[far != row[features]], far[far != row[features]]
        if not (holds[plan] and len(features)):
            verdicts.append((holds[plan], holds[plan], True))
            continue
        if box := Box.of(problem, row, features, far):
            n_passing, n_unrefuted = box.check(np.array([row[features], far]))
            if n_passing == 2 or n_unrefuted < 2:
                verdicts.append((True, n_passing == 2, True))
                continue
        points, is_every_value = _grid(
            [original.schema.features[j] for j in features], row[features], far
        )
        actions = np.tile(row, (len(points), 1))
        actions[:, features] = points
        if following := _consequences(advice, plan, original.schema):
            actions[:, following] = original.x[following]
            _, actions, is_possible = problem.space.apply(actions)
            actions = np.vstack([row, actions[is_possible]])
        passes = ((yield actions.view(Final)).gap == 0).all()
        verdicts.append((True, passes, is_every_value or not passes))
    return verdicts


def _far_ends(advice: Advice, plan: int, schema: Schema) -> tuple[Ints, Floats]:
    """The numbers that have a range, and how far the letter says that each may go.

    "At least" goes to the end of the data that the letter was written from.
    """
    then, plans = advice._whole.original, advice._plans
    ends = {}
    for j in np.flatnonzero(~np.isnan(plans.up_to[plan])):
        feature, end = then.schema.features[j], plans.up_to[plan, j]
        if plans.is_open[plan, j]:
            end = max(end, feature.high) if end > then.x[j] else min(end, feature.low)
        if feature.name in schema.names and schema.is_number[schema.names.index(feature.name)]:
            ends[schema.names.index(feature.name)] = end
    return np.array(list(ends), dtype=np.intp), np.array(list(ends.values()))


def _consequences(advice: Advice, plan: int, schema: Schema) -> list[int]:
    names = advice._whole.original.schema.names
    following = {names[j] for j in np.flatnonzero(advice._result.kinds[plan] == CONSEQUENCE)}
    return [j for j, name in enumerate(schema.names) if name in following]


def _grid(features: Sequence[Feature], near: Floats, far: Floats) -> tuple[Floats, bool]:
    """Points in a box, and whether they are all that it has."""

    def axes(n: int) -> Iterator[Floats]:
        for feature, ends in zip(features, np.sort([near, far], axis=0).T, strict=True):
            values = np.linspace(ends[0], ends[1], n)
            values = to_step(values, feature.precision) if feature.precision else values
            values = stored(values, feature.storage).clip(*ends)
            yield np.unique([*ends, *values[~np.isin(values, feature.sentinels)]])

    dense = list(axes(_GRID_POINTS))
    if np.prod([len(axis) for axis in dense], dtype=float) < _GRID_POINTS:
        return np.array(list(product(*dense))), all(feature.precision for feature in features)
    # Half of the points lie along each number by itself, and the others are spread at random.
    lines, rng = list(axes(_GRID_POINTS // 2 // len(features))), np.random.default_rng(0)
    alone = [np.where(np.arange(len(near)) == k, v[:, None], near) for k, v in enumerate(lines)]
    mixed = np.column_stack([rng.choice(axis, _GRID_POINTS // 2) for axis in dense])
    return np.vstack([*alone, mixed, far]), False
