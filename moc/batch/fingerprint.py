"""Tell one question from another by what it means, though its model and rules may be lambdas."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, astuple, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from moc.batch.job import Job, job_for
from moc.common.arrays import Floats, digest
from moc.common.envelope import checksum
from moc.common.json_cells import dump_cell
from moc.data.gower import tidy
from moc.data.tables import assemble, values_of
from moc.problem.objectives import GAP
from moc.problem.scorer import Scorer
from moc.results.result import Result
from moc.search.budget import Search, generation_size
from moc.space.encoded import EncodedConstraints
from moc.space.space import apply_rule

INFERRED = "inferred features"

_PROBES = 48  # rows of the data; one call to the model
_SHUFFLES = 20  # of the probes' cells, for rules, which cost little to ask
_RECHECKED_ROWS, _RECHECKED_MISSES = 16, 3  # each row is a call to the model
_RELATIVE_NOISE, _ABSOLUTE_NOISE = 1e-6, 1e-12  # by which float32 models differ between machines
_GAP_NOISE = 1e-4  # the same, as a share of the original's gap
_SINGLE_BIT = float(np.finfo("float32").eps)  # by which a score that reads as a bound may miss it
_SHARE_CARRIED_ACROSS = 0.05  # of the rows on the boundary, by those last bits


def probes_of(data: pd.DataFrame) -> pd.DataFrame:
    return data.iloc[:: max(len(data) // _PROBES, 1)].iloc[:_PROBES].copy()


def fingerprint(
    jobs: Sequence[Job], rows: pd.DataFrame, probes: pd.DataFrame, weights: Floats
) -> dict[str, Any]:
    """``exact`` parts must be equal; ``probed`` ones may differ in their last bits.

    What is left at its default is left out, so an option that is added later changes no hash.
    """
    job = jobs[0]
    schema, target = job.constraints.schema, job.scorer.target
    exact = {
        "rows": [list(rows.index), *(list(cells) for _, cells in rows.items())],
        "data": digest(job.reference.data),
        "features": [[f.name, f.is_ordered, f.levels, f.step, f.storage] for f in schema.features],
        "weights": tidy(weights).tolist(),
        "neighbors": job.reference.neighbors,
        "search": sorted(search_meaning(job.search).items()),
        "random_state": job.seed,
        **_newer_options(job),
    }
    probed = {
        "model": [
            outputs(partial(_scores, Scorer([model], target)), probes)
            for model in job.scorer.models
        ],
        "require": sorted(verdicts(job, probes)),
        "equations": sorted(equations(job, probes, sorted)),
    }
    hashes = {name: _hash(part) for name, part in exact.items()}
    for name, by_row in _by_row(jobs).items():
        hashes[name] = by_row[0] if len(set(by_row)) == 1 else checksum(by_row)
    if any(other.constraints.given.require != job.constraints.given.require for other in jobs):
        by_row = [checksum(sorted(verdicts(other, probes))) for other in jobs]
        if len(set(by_row)) > 1:
            hashes["require"] = checksum(by_row)
    return {"exact": hashes, "probed": probed}


def newer_than_version_1(jobs: Sequence[Job]) -> list[str]:
    """The options in use that no checkpoint of version 1 can have had."""
    return [*_newer_options(jobs[0]), *["PerRow"] * (len(jobs) > 1)]


def _newer_options(job: Job) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if any(codes := [feature.sentinels for feature in job.constraints.schema.features]):
        options["sentinels"] = codes
    if inferred := job.constraints.schema.inferred:
        options[INFERRED] = inferred
    if brief := job.brief:
        options |= {"advice": brief.survey.digest, "k": brief.k, "caution": brief.caution}
    return options


def _by_row(jobs: Sequence[Job]) -> dict[str, list[str]]:
    """The hashes of the options that ``PerRow`` can set."""
    hashes = defaultdict(list)
    for job in jobs:
        target = job.scorer.target
        hashes["target"].append(_hash([type(target).__name__, *target._meaning()]))
        hashes["constraints"].append(_hash(_constraints_meaning(job.constraints)))
        if job.brief:
            hashes["effort"].append(_hash([list(f.items()) for f in astuple(job.brief.factors)]))
    return hashes


def _hash(part: Any) -> str:
    return checksum(dump_cell(_plain(part)))


def differences(stored: dict[str, Any], current: dict[str, Any]) -> list[str]:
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


def second_thoughts(jobs: Sequence[Job], results: Mapping[int, Result]) -> list[str]:
    """What no longer agrees with finished rows.

    Their answers lie on the model's boundary and often on a rule's, so they show a change that is
    too slight for any row of the data to show.
    """
    agrees: list[bool] = []
    searched = (position for position in results if results[position].status != "already_met")
    for position in islice(searched, _RECHECKED_ROWS):
        job, result = job_for(jobs, position), results[position]
        misses = np.flatnonzero(~result.is_valid)[:_RECHECKED_MISSES]
        checked = result.take(np.concatenate([result.strategies, misses]))
        if not len(rows := checked.rows()):
            continue
        rules = job.constraints.given.require.items()
        if not all(apply_rule(rule, rows.copy(), name).all() for name, rule in rules):
            return ["require"]
        gaps, heights = np.nan_to_num(_scores(job.scorer, rows)).T
        noise = _GAP_NOISE * result.question.gap + _SINGLE_BIT * abs(heights)
        agrees.extend(abs(gaps - checked.objectives[:, GAP]) <= noise)
    return ["model"] if agrees.count(False) > _SHARE_CARRIED_ACROSS * len(agrees) else []


def search_meaning(search: Search) -> dict[str, Any]:
    if generation_size(search) == generation_size(replace(search, population=None)):
        search = replace(search, population=None)
    defaults = asdict(Search())
    return {name: value for name, value in asdict(search).items() if value != defaults[name]}


def verdicts(job: Job, probes: pd.DataFrame) -> list[list[float]]:
    """Of each rule apart, since one that few probes meet would hide the others."""
    rules, rows = job.constraints.given.require.items(), _mixed(probes)
    return [outputs(partial(apply_rule, rule, description=name), rows) for name, rule in rules]


def equations(job: Job, probes: pd.DataFrame, order: Callable[[Any], Any]) -> list[list[float]]:
    return [
        [link.child, link.noisy, *order(link.parents), *outputs(link.equation, probes)]
        for link in job.mechanism.links
    ]


def outputs(function: Callable[[pd.DataFrame], Any], frame: pd.DataFrame) -> list[float]:
    """A probe row on which the function raises is left out; it would only fail a row."""
    try:
        return np.nan_to_num(np.ravel(function(frame.copy())).astype(float)).tolist()
    except Exception:
        if len(frame) == 1:
            return []
        half = len(frame) // 2
        return outputs(function, frame.iloc[:half]) + outputs(function, frame.iloc[half:])


def _mixed(probes: pd.DataFrame) -> pd.DataFrame:
    """Cells from different rows, since a rule often holds on every real row."""
    n = len(probes)
    turn = np.arange(n * _SHUFFLES)
    arrays = [
        values_of(column).take((turn + j * (turn // n)) % n)
        for j, (_, column) in enumerate(probes.items())
    ]
    return assemble(arrays, probes.columns)


def _constraints_meaning(constraints: EncodedConstraints) -> list[Any]:
    """By position and code, so that neither the order nor the spelling of the arguments counts."""
    held = ~constraints.actionable
    n_actionable = int(constraints.actionable.sum())
    parts: dict[str, Any] = {
        "held": np.flatnonzero(held),
        # Only a consequence can tell "fixed" from "not listed in only".
        "fixed": np.flatnonzero(constraints.fixed & constraints.is_child),
        "increase": np.flatnonzero(constraints.increase),
        "decrease": np.flatnonzero(constraints.decrease),
        "max_changes": [constraints.max_changes] * (constraints.max_changes < n_actionable),
        "max_shift": sorted(constraints.max_shift.items()),
        "ranges": sorted(item for item in constraints.ranges.items() if item[1] != [None, None]),
        "levels": sorted(constraints.levels.items()),
        "cells": sorted({limit.clause.say() for limit in constraints.on_cells}),
        "together": sorted({tuple(positions) for positions, _ in constraints.together}),
    }
    return [[name, part] for name, part in parts.items() if len(part)]


def _plain(value: Any) -> Any:
    """One spelling for each value: 5.0 is 5, and every kind of missing value is None."""
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if pd.isna(value) is True:
        return None
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return int(value) if is_whole or isinstance(value, bool | np.bool_) else value


def _scores(scorer: Scorer, frame: pd.DataFrame) -> Floats:
    scores = scorer(frame)
    return np.column_stack([scores.gap, scorer.target._heights(scores)])
