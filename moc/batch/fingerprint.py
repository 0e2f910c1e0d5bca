"""Tell one question from another, though its model and rules may be lambdas."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from moc.arrays import Floats
from moc.job import Job
from moc.objectives.costs import GAP
from moc.objectives.scoring import Scorer
from moc.results import storage
from moc.results.answers import Outcome
from moc.results.storage.cells import dump_cell, dump_cells
from moc.results.storage.envelope import checksum
from moc.space.conform import assemble, values_of
from moc.space.region import apply_rule

N_PROBES = 48
_SHUFFLES = 20
_RECHECKED = 16


def fingerprint(job: Job, rows: pd.DataFrame, probes: pd.DataFrame) -> dict[str, Any]:
    """``exact`` parts must be equal; ``probed`` ones may differ in their last bits."""
    schema, constraints = job.rules.schema, job.rules.constraints
    layout = storage.dump_schema(schema)
    exact = {
        "rows": [dump_cells(rows.index), *(dump_cells(cells) for _, cells in rows.items())],
        "data": hashlib.sha256(job.reference.data.data).hexdigest(),
        "features": [layout["features"], job.reference.weights.tolist(), job.reference.neighbors],
        "target": storage.dump_target(job.scorer.target),
        "constraints": sorted(constraints.describe()),
        "search": dump_cell(asdict(job.settings)),
        "random_state": job.seed,
    }
    mixed = _mixed(probes)
    probed = {
        "model": [
            _outputs(partial(_scores, Scorer([model], job.scorer.target)), probes)
            for model in job.scorer.models
        ],
        "require": [
            _outputs(partial(apply_rule, rule, description=description), mixed)
            for description, rule in constraints.require.items()
        ],
        "equations": [
            [link.child, link.noisy, *link.parents, *_outputs(link.equation, probes)]
            for link in job.mechanism.links
        ],
    }
    return {"exact": {name: checksum(part) for name, part in exact.items()}, "probed": probed}


def differences(stored: dict[str, Any], current: dict[str, Any]) -> list[str]:
    unequal = [name for name, part in stored["exact"].items() if current["exact"][name] != part]
    for name, old in stored["probed"].items():
        before, after = (np.concatenate([[], *parts]) for parts in (old, current["probed"][name]))
        if before.shape != after.shape or not np.allclose(before, after, rtol=1e-6, atol=1e-12):
            unequal.append(name)
    return unequal


def second_thoughts(job: Job, outcomes: Iterable[Outcome]) -> list[str]:
    """What no longer agrees with finished rows.

    Their answers lie on the model's boundary and often on a rule's, so they show a change that is
    too slight for any row of the data to show.
    """
    agrees: list[bool] = []
    for outcome in islice((o for o in outcomes if o.status != "already_met"), _RECHECKED):
        misses = np.flatnonzero(~outcome.answers.is_valid)[:3]
        answers = outcome.answers.take(np.concatenate([outcome.strategies, misses]))
        rows, noise = answers.rows(), 1e-4 * answers.question.gap
        for description, rule in job.rules.constraints.require.items():
            if len(rows) and not apply_rule(rule, rows.copy(), description).all():
                return ["require"]
        agrees.extend(abs(job.scorer(rows).gap - answers.objectives[:, GAP]) <= noise)
    # Now and then the last bits of a score carry a row across the boundary.
    return ["model"] if agrees.count(False) > len(agrees) / 20 else []


def _scores(scorer: Scorer, frame: pd.DataFrame) -> Floats:
    scores = scorer(frame)
    return np.column_stack([scores.gap, scores.margins.min(axis=1)])


def _outputs(function: Callable[[pd.DataFrame], Any], frame: pd.DataFrame) -> list[float]:
    """A probe row on which the function raises is left out; it would only fail a row."""
    try:
        return np.nan_to_num(np.ravel(function(frame.copy())).astype(float)).tolist()
    except Exception:
        if len(frame) == 1:
            return []
        half = len(frame) // 2
        return _outputs(function, frame.iloc[:half]) + _outputs(function, frame.iloc[half:])


def _mixed(probes: pd.DataFrame) -> pd.DataFrame:
    """Cells from different rows, since a rule often holds on every real row."""
    n = len(probes)
    turn = np.arange(n * _SHUFFLES)
    arrays = [
        values_of(column).take((turn + j * (turn // n)) % n)
        for j, (_, column) in enumerate(probes.items())
    ]
    return assemble(arrays, probes.columns)
