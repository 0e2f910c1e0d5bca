"""Recognise whether a checkpoint belongs to the same question as a new call.

Data and options are hashed by what they mean, not by how they were written. Models, rules and
equations may be lambdas, so they are compared by their outputs on a few rows, the probes.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Ints, digest
from moc.common.envelope import checksum
from moc.common.json_cells import dump_cell
from moc.data.dataset import Dataset
from moc.data.gower import tidy
from moc.data.original import Original
from moc.data.schema import Schema
from moc.data.tables import assemble, values_of
from moc.job import Job
from moc.models.model import isolate_errors
from moc.models.predictor import Predictor
from moc.problem.constraints.base import bounds_of
from moc.problem.constraints.joint import Rule
from moc.problem.targets import Target
from moc.search.budget import Search, generation_size

_SHUFFLES = 20  # Rules cost little to call, so they get this many shuffles of the probes' cells.
_ORIGINALS = 8  # So many probes serve as the original row of a user's function.
# The outputs of a float32 model differ between machines by this much.
_RELATIVE_NOISE, _ABSOLUTE_NOISE = 1e-6, 1e-12


def fingerprint(jobs: Sequence[Job], rows: pd.DataFrame, weights: Floats) -> dict[str, Any]:
    """The question as hashes (``exact``), and as outputs that may vary slightly (``probed``).

    An option at its default is left out, so that adding an option changes no earlier hash.
    """
    job, dataset = jobs[0], jobs[0].dataset
    exact = {
        "rows": [list(rows.index), *(list(cells) for _, cells in rows.items())],
        "data": digest(dataset.rows),
        "features": _features(dataset.schema),
        "weights": tidy(weights).tolist(),
        "neighbors": dataset.n_neighbors,
        "search": sorted(search_meaning(job.search).items()),
        "random_state": job.seed,
        **optional_parts(job),
    }
    probed = {
        "model": [
            outputs(partial(_gaps_and_outputs, Predictor([model]), job.target), dataset.probes)
            for model in job.predictor.models
        ],
        "require": sorted(verdicts(job)),
        "equations": sorted(equations(dataset, sorted)),
        **_user_outputs(job),
    }
    hashes = {name: _hash(part) for name, part in exact.items()}
    for name, by_row in _hashes_by_row(jobs).items():
        hashes[name] = by_row[0] if len(set(by_row)) == 1 else checksum(by_row)
    if any(rules_of(other) != rules_of(job) for other in jobs):
        by_row = [checksum(sorted(verdicts(other))) for other in jobs]
        if len(set(by_row)) > 1:
            hashes["require"] = checksum(by_row)
    if any(other.user_functions() != job.user_functions() for other in jobs):
        by_row = [checksum(_user_outputs(other)) for other in jobs]
        if len(set(by_row)) > 1:
            hashes["effort"] = checksum(by_row)
    return {"exact": hashes, "probed": probed}


def differences(stored: dict[str, Any], current: dict[str, Any]) -> list[str]:
    """The names of the parts in which two fingerprints differ."""
    old, new = stored["exact"], current["exact"]
    unequal = [name for name in old | new if old.get(name) != new.get(name)]
    old, new = stored["probed"], current["probed"]
    for name in old | new:
        before, after = (np.concatenate([[], *parts.get(name, [])]) for parts in (old, new))
        if before.shape != after.shape or not np.allclose(
            before, after, _RELATIVE_NOISE, _ABSOLUTE_NOISE
        ):
            unequal.append(name)
    return list(dict.fromkeys(unequal))


def schema_hashes(schema: Schema) -> dict[str, str | None]:
    """The parts of a fingerprint that depend on the schema alone; None for one that is not used."""
    parts = {"features": _features(schema)} | _inferences(schema)
    return {name: _hash(part) if part else None for name, part in parts.items()}


def optional_parts(job: Job) -> dict[str, Any]:
    """The parts of a fingerprint that are there only if they are used."""
    used = {name: part for name, part in _inferences(job.dataset.schema).items() if part}
    return used | job.shared_options()


def search_meaning(search: Search) -> dict[str, Any]:
    """The settings of the search that differ in effect from the defaults."""
    if generation_size(search) == generation_size(replace(search, population=None)):
        search = replace(search, population=None)
    defaults = asdict(Search())
    return {name: value for name, value in asdict(search).items() if value != defaults[name]}


def verdicts(job: Job) -> list[list[float]]:
    """What each rule says about the probes. They are kept apart, as a strict one hides others."""
    rows = _shuffled(job.dataset.probes)
    return [outputs(rule.holds_for, rows) for rule in rules_of(job)]


def equations(dataset: Dataset, order: Callable[[Any], Any]) -> list[list[float]]:
    """Each link's features, and its outputs on the probes. ``order`` arranges its parents."""
    return [
        [link.child, link.noisy, *order(link.parents), *outputs(link.equation, dataset.probes)]
        for link in dataset.mechanism.links
        if callable(link.equation)  # An inferred formula is among the options of advice.
    ]


def outputs(function: Callable[[pd.DataFrame], Any], probes: pd.DataFrame) -> list[float]:
    """The function's outputs on the probes, as one flat list.

    A probe on which the function raises is left out, as such a row fails only itself in a batch.
    """

    def call(rows: Ints) -> list[float]:
        return np.nan_to_num(np.ravel(function(probes.iloc[rows].copy())).astype(float)).tolist()

    parts = isolate_errors(call, np.arange(len(probes)))
    return [value for _, part in parts if isinstance(part, list) for value in part]


def _user_outputs(job: Job) -> dict[str, list[list[float]]]:
    """What each function in ``minimize`` and ``effort`` gives for changes from probe to probe."""
    probes = job.dataset.probes
    originals = [probes.iloc[[i]] for i in range(min(_ORIGINALS, len(probes)))]
    return {
        function.option: [
            outputs(partial(function.unchecked, original=each), probes) for each in originals
        ]
        for function in job.user_functions().values()
    }


def _features(schema: Schema) -> list[Any]:
    return [[f.name, f.is_ordered, f.levels, f.step, f.storage] for f in schema.features]


def _inferences(schema: Schema) -> dict[str, Any]:
    codes = [feature.sentinels for feature in schema.features]
    return {"sentinels": codes * any(codes), "inferred features": schema.inferred}


def _hashes_by_row(jobs: Sequence[Job]) -> dict[str, list[str]]:
    """The hashes of the options that ``PerRow`` can set."""
    hashes = defaultdict(list)
    for job in jobs:
        target = [type(job.target).__name__, *job.target._meaning()]
        options = {"target": target, "constraints": _constraints_meaning(job), **job.row_options()}
        for name, option in options.items():
            hashes[name].append(_hash(option))
    return hashes


def _hash(part: Any) -> str:
    return checksum(dump_cell(_plain(part)))


def rules_of(job: Job) -> list[Rule]:
    return [constraint for constraint in job.constraints if isinstance(constraint, Rule)]


def _shuffled(probes: pd.DataFrame) -> pd.DataFrame:
    """Rows that combine the cells of different probes, as a rule often holds on every real row."""
    n = len(probes)
    turn = np.arange(n * _SHUFFLES)
    arrays = [
        values_of(column).take((turn + j * (turn // n)) % n)
        for j, (_, column) in enumerate(probes.items())
    ]
    return assemble(arrays, probes.columns)


def _constraints_meaning(job: Job) -> list[Any]:
    """The bounds that the constraints set for any row, and what else each says that it means.

    Both go by position and code, so the order and the spelling of the arguments do not count.
    """
    bounds = bounds_of(job.constraints, Original.blank(job.dataset.schema), job.dataset)
    cap, n_actionable = bounds.max_changes, bounds.is_actionable.sum()
    # The order of these headings is part of the stored format.
    parts: dict[str, Any] = {
        "held": np.flatnonzero(~bounds.is_actionable),
        # Only a consequence can tell "fixed" from "not listed in only".
        "fixed": np.flatnonzero(bounds.is_fixed & job.dataset.mechanism.is_child),
        "increase": np.flatnonzero(bounds.direction > 0),
        "decrease": np.flatnonzero(bounds.direction < 0),
        "max_changes": [cap] if cap and cap < n_actionable else [],
        "max_shift": [],
        "ranges": [],
        "levels": sorted(bounds.levels.items()),
        "cells": [],
        "together": [],
    }
    for heading, value in sorted({pair for c in job.constraints for pair in c.meaning(bounds)}):
        parts.setdefault(heading, []).append(value)
    return [[heading, part] for heading, part in parts.items() if len(part)]


def _plain(value: Any) -> Any:
    """One spelling for each value: 5.0 is 5, and every kind of missing value is None."""
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if pd.isna(value) is True:
        return None
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return int(value) if is_whole or isinstance(value, bool | np.bool_) else value


def _gaps_and_outputs(predictor: Predictor, target: Target, table: pd.DataFrame) -> Floats:
    scores = predictor.score(target, table)
    return np.column_stack([scores.gap, target._numeric_output(scores)])
