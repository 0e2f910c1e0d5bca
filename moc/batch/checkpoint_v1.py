"""Compare a question with the fingerprint in a checkpoint of format version 1.

That version hashed the wording of the constraints, so the hashes computed here must never change.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from moc.batch import fingerprint
from moc.common.arrays import Floats, digest
from moc.common.envelope import checksum
from moc.common.json_cells import dump_cell, dump_cells
from moc.job import Job
from moc.models.predictor import Predictor
from moc.problem.constraints.base import Constraint
from moc.problem.constraints.bounding import Levels, Range
from moc.problem.targets import Target
from moc.results import storage

_FEATURE = "name kind columns levels unseen low high step precision storage"
_SEARCH = "max_evaluations", "population", "time_limit"


def differences(
    stored: dict[str, Any], jobs: Sequence[Job], rows: pd.DataFrame, weights: Floats
) -> list[str]:
    """The names of the parts in which the question differs from the stored one."""
    job, dataset = jobs[0], jobs[0].dataset
    features = [
        {name: dump_cell(getattr(feature, name)) for name in _FEATURE.split()}
        for feature in dataset.schema.features
    ]
    # A setting that version 1 lacked makes a different question, unless it is at its default.
    search = {name: getattr(job.search, name) for name in _SEARCH}
    search |= {n: v for n, v in fingerprint.search_meaning(job.search).items() if n not in search}
    exact = {
        "rows": [dump_cells(rows.index), *(dump_cells(cells) for _, cells in rows.items())],
        "data": digest(dataset.rows),
        "features": [features, weights.tolist(), dataset.n_neighbors],
        "target": storage.dump_target(job.target),
        "constraints": sorted(words for each in job.constraints for words in _in_words(each)),
        "search": dump_cell(search),
        "random_state": job.seed,
    }
    probed = {
        "model": [
            fingerprint.outputs(partial(_scores, Predictor([model]), job.target), dataset.probes)
            for model in job.predictor.models
        ],
        "require": fingerprint.verdicts(job),
        "equations": fingerprint.equations(dataset, list),
    }
    # In version 1, a float32 score that equals a bound had a small gap. It has none now.
    for before, after in zip(stored["probed"]["model"], probed["model"], strict=False):
        for i in range(0, min(len(before), len(after)), 2):
            if after[i : i + 2] == [0, 0]:
                after[i : i + 2] = before[i : i + 2]
    hashes = {name: checksum(part) for name, part in exact.items()}
    if hashes["target"] != stored["exact"]["target"]:
        hashes["target"] = checksum(_as_near_gave_it(exact["target"]))
    # Version 1 had none of these options.
    newer = [*fingerprint.optional_parts(job), *["PerRow"] * (len(jobs) > 1)]
    return fingerprint.differences(stored, {"exact": hashes, "probed": probed}) + newer


def _as_near_gave_it(target: Any) -> Any:
    """The target as ``Value.near`` made it in version 1, which summed the ends as floats."""
    ends = [target.get("at_least"), target.get("at_most")]
    if not all(isinstance(end, float) and math.isfinite(end) for end in ends):
        return target
    low, high = (Decimal(repr(end)) for end in ends)
    value, tolerance = float((high + low) / 2), float((high - low) / 2)
    return target | {"at_least": value - tolerance, "at_most": value + tolerance}


def _scores(predictor: Predictor, target: Target, table: pd.DataFrame) -> Floats:
    scores = predictor.score(target, table)
    return np.column_stack([scores.gap, scores.margins.min(axis=1)])


def _in_words(constraint: Constraint) -> list[str]:
    """The constraint as version 1 worded it: each value as ``str`` gives it, with float noise."""
    clauses = constraint.describe()
    if isinstance(constraint, Range):
        values = [[end] for end in (constraint.low, constraint.high) if end is not None]
    elif isinstance(constraint, Levels):
        values = [list(constraint.allowed)]
    else:
        return [clause.say(size="{:.15g}".format) for clause in clauses]
    pairs = zip(clauses, values, strict=True)
    return [replace(clause, values=tuple(map(str, given))).say() for clause, given in pairs]
