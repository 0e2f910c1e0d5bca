"""A question's fingerprint as checkpoints of version 1 have it. Frozen, since it hashes wording."""

import math
from collections.abc import Iterable
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from moc.batch import fingerprint
from moc.batch.job import Job
from moc.common.arrays import Floats, digest
from moc.common.envelope import checksum
from moc.common.json_cells import dump_cell, dump_cells
from moc.problem.scorer import Scorer
from moc.results import storage
from moc.space.constraints import Constraints

_FEATURE = "name kind columns levels unseen low high step precision storage"
_SEARCH = "max_evaluations", "population", "time_limit"


def differences(
    stored: dict[str, Any], job: Job, rows: pd.DataFrame, probes: pd.DataFrame, weights: Floats
) -> list[str]:
    features = [
        {name: dump_cell(getattr(feature, name)) for name in _FEATURE.split()}
        for feature in job.constraints.schema.features
    ]
    # A setting that came later makes another question, unless it is left at its default.
    search = {name: getattr(job.search, name) for name in _SEARCH}
    search |= {n: v for n, v in fingerprint.search_meaning(job.search).items() if n not in search}
    exact = {
        "rows": [dump_cells(rows.index), *(dump_cells(cells) for _, cells in rows.items())],
        "data": digest(job.reference.data),
        "features": [features, weights.tolist(), job.reference.neighbors],
        "target": storage.dump_target(job.scorer.target),
        "constraints": sorted(_in_words(job.constraints.given)),
        "search": dump_cell(search),
        "random_state": job.seed,
    }
    probed = {
        "model": [
            fingerprint.outputs(partial(_scores, Scorer([model], job.scorer.target)), probes)
            for model in job.scorer.models
        ],
        "require": fingerprint.verdicts(job, probes),
        "equations": fingerprint.equations(job, probes, list),
    }
    # A float32 score that equals a bound had a gap then, and has none now.
    for before, after in zip(stored["probed"]["model"], probed["model"], strict=False):
        for i in range(0, min(len(before), len(after)), 2):
            if after[i : i + 2] == [0, 0]:
                after[i : i + 2] = before[i : i + 2]
    hashes = {name: checksum(part) for name, part in exact.items()}
    if hashes["target"] != stored["exact"]["target"]:
        hashes["target"] = checksum(_as_near_gave_it(exact["target"]))
    return fingerprint.differences(stored, {"exact": hashes, "probed": probed})


def _as_near_gave_it(target: Any) -> Any:
    """``Value.near`` summed its ends as floats then."""
    ends = [target.get("at_least"), target.get("at_most")]
    if not all(isinstance(end, float) and math.isfinite(end) for end in ends):
        return target
    low, high = (Decimal(repr(end)) for end in ends)
    value, tolerance = float((high + low) / 2), float((high - low) / 2)
    return target | {"at_least": value - tolerance, "at_most": value + tolerance}


def _scores(scorer: Scorer, frame: pd.DataFrame) -> Floats:
    scores = scorer(frame)
    return np.column_stack([scores.gap, scores.margins.min(axis=1)])


def _in_words(given: Constraints) -> list[str]:
    def joined(items: Iterable[Any]) -> str:
        return ", ".join(map(str, items))

    said = [f"{name} is fixed" for name in given.fixed]
    if given.only is not None:
        said.append(f"only {joined(given.only)} may change" if given.only else "nothing changes")
    for name, (low, high) in given.ranges.items():
        said += [f"{name} is at least {low}"] if low is not None else []
        said += [f"{name} is at most {high}"] if high is not None else []
    said += [f"{name} is one of {joined(allowed)}" for name, allowed in given.levels.items()]
    said += [f"{name} may only increase" for name in given.increase]
    said += [f"{name} may only decrease" for name in given.decrease]
    for name, size in given.max_shift.items():
        said.append(f"{name} moves by at most {size if isinstance(size, str) else f'{size:.15g}'}")
    if given.max_changes is not None:
        said.append(f"at most {given.max_changes} change{'s' * (given.max_changes > 1)}")
    said += [f"{joined(group)} combine as in the data" for group in given.together]
    return said + [f"{description} holds" for description in given.require]
