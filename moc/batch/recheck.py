"""Score a checkpoint's finished rows again, as the fingerprint cannot show every change.

A new rule in the model may touch no row of the data, and yet many answers.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from moc.batch.fingerprint import rules_of
from moc.common.arrays import Floats
from moc.data.schema import Schema
from moc.job import Job, job_for
from moc.models.parsing.ensemble import SINGLE
from moc.models.scores import Scores
from moc.problem.objectives import GAP
from moc.problem.targets import Target
from moc.results.result import Result

_MISSES = 3  # So many near misses of each row are scored too, to show a model that has softened.
_NOISE = 1e-4  # the noise between machines, as a share of a result's largest gap or margin


class Verdict(NamedTuple):
    """What scoring some finished rows again has shown."""

    changed: list[str]  # what no longer agrees with them: the model, a rule or a function
    unsure: set[int]  # the rows with an answer that the noise between machines tips over the edge


def recheck(jobs: Sequence[Job], results: Mapping[int, Result]) -> Verdict:
    """Score all that the results call valid, in one call for each target."""
    claims = {
        position: _claims(result, bool(job_for(jobs, position).dataset.mechanism.links))
        for position, result in results.items()
    }
    groups: dict[tuple[Target, Schema], dict[int, pd.DataFrame]] = defaultdict(dict)
    for position, (rows, gaps) in claims.items():
        job, original = job_for(jobs, position), results[position].original
        table = original.decoder().decode(rows)
        # If there is no plan, the rows that meet the target are ways out that break a rule.
        answers = table[1:][(gaps[1:] == 0) & results[position].is_answered]
        if len(answers) and not all(rule.holds_for(answers).all() for rule in rules_of(job)):
            return Verdict(["require"], set())
        if changed := _changed_functions(job, results[position]):
            return Verdict(changed, set())
        groups[job.target, original.schema][position] = table
    unsure = set()
    for (target, _), tables in groups.items():
        table, sizes = pd.concat(tables.values(), ignore_index=True), [*map(len, tables.values())]
        parts = jobs[0].predictor.score_parts(target, table, sizes, is_final=True)
        for position, scores in zip(tables, parts, strict=True):
            gaps = claims[position][1]
            if isinstance(scores, Exception) or not _agree(gaps, scores, target):
                return Verdict(["model"], set())
            if scores.gap[gaps == 0].any():
                unsure.add(position)
    return Verdict([], unsure)


def _changed_functions(job: Job, result: Result) -> list[str]:
    """The user's functions that no longer give the result's values."""
    changed = []
    for column, function in job.user_functions().items():
        stored = result.objectives[:, column]
        now = function.unchecked(result.rows(), result.original.frame)
        if not (abs(now - stored) <= SINGLE * abs(stored).max(initial=0)).all():
            changed.append(function.option)
    return changed


def _claims(result: Result, has_equations: bool) -> tuple[Floats, Floats]:
    """The rows that a result makes claims about, the original first, and their stored gaps."""
    is_kept = result.is_valid | (np.cumsum(~result.is_valid) <= _MISSES)
    matrix, plans = result.matrix, result.plans
    far_corners = matrix[:0]
    if plans and not has_equations:
        far_corners = np.where(np.isnan(plans.up_to), matrix[plans.positions], plans.up_to)
    rows = np.vstack([result.original.x, matrix[is_kept], far_corners])
    if plans and plans.alternatives:
        rows = np.vstack([rows, plans.alternatives.matrix(result.original.x)])
    gaps = np.append(result.question.gap, result.objectives[is_kept, GAP])
    return rows, np.pad(gaps, (0, len(rows) - len(gaps)))


def _agree(gaps: Floats, scores: Scores, target: Target) -> bool:
    """Whether each row has its stored gap or lies on the edge of the target, up to noise."""
    margins = abs(scores.margins.min(axis=1))
    # A score in single precision may miss a bound by its last bit.
    last_bit = SINGLE * abs(np.nan_to_num(target._numeric_output(scores).astype(float)))
    is_as_stored = abs(scores.gap - gaps) <= _NOISE * gaps.max() + last_bit
    return bool((is_as_stored | (margins <= _NOISE * margins.max() + last_bit)).all())
