"""Run the parts of a review, and collect what they found as plain tables."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import Mask
from moc.data.dataset import FEW_RECORDS, Dataset
from moc.data.features import Feature
from moc.data.rules import Formula, Order
from moc.data.tables import select_columns
from moc.models.libraries import kind_of, layers_of
from moc.problem.constraints.bounding import Protected
from moc.recourse.advice import AdviceJob
from moc.recourse.shared.people import People, assign
from moc.recourse.shared.report import Report
from moc.recourse.shared.search import SEED_SEARCH, find_front
from moc.results.assessment import Assessment, Facts
from moc.results.result import least_chance
from moc.review.columns import columns_of, protected_features
from moc.review.findings import findings
from moc.review.groups import Groups
from moc.review.letters import checked_letters, recheck
from moc.review.screening import Screening, require_rows
from moc.review.variations import Variations
from moc.review.ways_out import Batches, WaysOut
from moc.views.wording import Wording

_N_ACTIONS = 4
_UNCONSTRAINED: dict[str, Any] = {"constraints": (), "default_constraints": ()}


def assess(
    jobs: Sequence[AdviceJob],
    rows: pd.DataFrame,
    dataset: Dataset,
    protected: Any,
    letters: Any,
    batches: Batches,
) -> Assessment:
    """``jobs`` has one for all rows, or one for each. ``dataset`` lacks the rules of advice.

    Whatever can be refused is refused before the long batches start.
    """
    schema = dataset.schema
    table = select_columns(rows, schema.template.columns, "rows")
    require_rows(len(rows))
    protected = protected_features(protected, rows, schema)
    letters = None if letters is None else checked_letters(letters, schema)
    kept = Protected(tuple(j for j, feature in enumerate(schema.features) if feature in protected))
    jobs = [replace(j, constraints=(*j.constraints, kept), seeks_alternatives=False) for j in jobs]
    people = People(jobs, table)
    screening = Screening(people)
    old_plans = recheck(letters, replace(jobs[0], **_UNCONSTRAINED), not _has_one_target(jobs))

    ways_out = WaysOut(people, screening, batches)
    screening.warn_of_errors(rows.index)
    need, summary = screening.need, ways_out.summary.assign(served=False, held_out=False)
    in_need = people.only(need, search=SEED_SEARCH)
    actions, summary.loc[need, "served"] = _shared_actions(in_need, ways_out.wording)

    is_known = (summary["status"] != "failed").to_numpy()
    columns = columns_of(rows[is_known], schema, protected)
    groups = Groups(summary[is_known], columns, people.seed)
    summary.loc[is_known, "held_out"] = groups.is_held_out
    variations = Variations(people.only(need, dataset=dataset, **_UNCONSTRAINED))
    found, examples = findings(variations, columns)
    return Assessment(
        _facts(jobs, protected, ways_out, variations, has_letters=letters is not None),
        people=summary.set_axis(rows.index),
        obstacles=ways_out.obstacles(),
        protected=groups.protected(),
        subgroups=groups.worse_off(ways_out.considered),
        findings=found,
        examples=examples,
        actions=actions,
        left_out=groups.left_out(),
        letters=old_plans,
    )


def _shared_actions(people: People, wording: Wording) -> tuple[pd.DataFrame, Mask]:
    """A line for each action, and whether one serves each person."""
    front = find_front(people, _N_ACTIONS)
    actions = front.actions_at(front.default)
    taken = assign(people, actions).summary
    sentences = Report(actions, taken, wording, has_one_target=True, is_cautious=True).sentences
    efforts = [taken["effort"][taken["action"].isin([i])] for i in range(len(actions))]
    table = pd.DataFrame(
        {
            "action": pd.Series(sentences, dtype=str),
            "n_rows": np.array([len(each) for each in efforts], dtype=int),
            "effort": np.array([e.mean() if len(e) >= FEW_RECORDS else np.nan for e in efforts]),
        }
    )
    return table, (taken["status"] == "found").to_numpy()


def _facts(
    jobs: Sequence[AdviceJob],
    protected: Sequence[Feature],
    ways_out: WaysOut,
    variations: Variations,
    has_letters: bool,
) -> Facts:
    job, wording = jobs[0], ways_out.wording
    rules: list[Formula | Order] = [*job.dataset.mechanism.formulas.values(), *job.rules.orders]
    return Facts(
        model="; ".join(_name_of(model.given) for model in job.predictor.models),
        goal=f"{wording.subject()} is {wording.goal()}" if _has_one_target(jobs) else "",
        constraints=ways_out.constraints,
        data_rules=[f"{rule.names[0]} is {rule.in_words()}" for rule in rules],
        has_protected=bool(protected),
        least_chance=least_chance(job.caution) if job.chance else None,
        has_own_effort=wording.question.has_own_effort,
        seeks_reversals=not any(each.scale.is_interval for each in jobs),
        why_unproved=ways_out.why_unproved,
        n_unvaried=variations.n_failed,
        has_letters=has_letters,
        seed=job.seed,
        version=version("moc-counterfactuals"),
    )


def _has_one_target(jobs: Sequence[AdviceJob]) -> bool:
    return len({job.target for job in jobs}) == 1


def _name_of(model: Any) -> str:
    if name := getattr(model, "__name__", None):
        return "a function" if name == "<lambda>" else f"the function {name}"
    names = (name for _, name in map(kind_of, layers_of(model)))
    return " around ".join(name for name in names if name not in ("Pipeline", "FrozenEstimator"))
