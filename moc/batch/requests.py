"""Check what a call asks for, and turn it into jobs: one for all rows, or one for each."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import pandas as pd

from moc.advice.advice import Brief
from moc.advice.caution import Caution
from moc.advice.readings import Reading, Readings, n_witnesses
from moc.advice.reasons import Inquiry
from moc.advice.round_grid import Menus
from moc.advice.survey import Survey
from moc.batch.job import Job
from moc.batch.per_row import for_each_row, refuse_a_label_per_row
from moc.common.arrays import Floats
from moc.common.checks import as_seed, non_negative, whole_number
from moc.data.consequences import Mechanism
from moc.data.gower import Reference
from moc.data.pairs import combinations_in
from moc.data.schema import Schema
from moc.exact.atlas import Atlas
from moc.exact.prover import Prover, refuse_the_unprovable
from moc.models.model import Model
from moc.problem.costs import EffortCost, GowerCost, effort_factors
from moc.problem.scorer import Scorer
from moc.problem.targets import Target, as_target
from moc.problem.task import Task
from moc.results.result import Reasons
from moc.search.budget import as_search
from moc.search.lockstep import run_together
from moc.search.run import SOLVERS, SolverKind
from moc.space.encoded import EncodedConstraints


class Requests:
    """``rows`` is None where a single row is asked about."""

    def __init__(
        self,
        models: Sequence[Model],
        schema: Schema,
        reference: Reference,
        mechanism: Mechanism,
        weights: Floats,
        sample: pd.DataFrame,
        rows: pd.DataFrame,
        atlas: Atlas,
    ) -> None:
        """The ``sample`` is some of the records, and then ``rows`` are the same; or made up."""
        self._models, self._schema, self._reference = models, schema, reference
        self._mechanism, self._weights, self._sample = mechanism, weights, sample
        self._rows, self._atlas = rows, atlas
        self._readings = Readings(models, schema, rows if len(rows) else sample)

    @cached_property
    def _survey(self) -> Survey:
        sample = self._schema.encode(self._sample)
        rows = sample if self._rows is self._sample else self._schema.encode(self._rows)
        return Survey(self._schema, sample, rows)

    def constraints(self, given: Any, rows: pd.DataFrame | None = None) -> list[EncodedConstraints]:
        @cache
        def combinations(positions: tuple[int, ...]) -> Floats:
            return combinations_in(self._reference.rows_for("know what goes together"), positions)

        encode = partial(
            EncodedConstraints,
            schema=self._schema,
            combinations=combinations,
            mechanism=self._mechanism,
        )
        return for_each_row(given, rows, "constraints", encode)

    def to_explain(
        self,
        rows: pd.DataFrame | None,
        target: Any,
        constraints: Any = None,
        search: Any = None,
        random_state: int | None = 0,
    ) -> list[Job]:
        if rows is not None:
            refuse_a_label_per_row(target, rows, self._models[0].classes)
        scorer = cache(partial(Scorer, self._models))  # rows with one scorer share their calls
        scorers = for_each_row(target, rows, "target", lambda given: scorer(as_target(given)))
        encoded = self.constraints(constraints, rows)
        cost = partial(GowerCost, weights=self._weights)
        search, seed = as_search(search), as_seed(random_state)
        questions = _side_by_side(scorers, encoded)
        self._atlas.refresh()
        solvers: list[SolverKind] = list(SOLVERS)
        if search.exact:
            parsed = self._atlas.parsed()
            for judge, limits in questions:
                refuse_the_unprovable(parsed, judge.target, limits, self._mechanism)
            solvers.append(partial(Prover, atlas=self._atlas, parsed=parsed))
        # A proof learns from the rows that the models themselves refuse.
        atlas = None if search.exact else self._atlas
        job = partial(Job, self._reference, self._mechanism, solvers=solvers, atlas=atlas)
        return [job(limits, cost, judge, search, seed) for judge, limits in questions]

    def to_advise(
        self, rows: pd.DataFrame | None, jobs: list[Job], effort: Any, k: Any, caution: Any
    ) -> list[Job]:
        k, caution = whole_number(k, "k"), non_negative(caution, "caution")
        if any(job.search.exact for job in jobs):
            raise ValueError(
                "Advice is not proved, so it takes no Search(exact=True). To prove that no plan "
                "can exist, ask explain or explain_many with the same constraints."
            )
        check = partial(effort_factors, schema=self._schema, is_derived=self._mechanism.is_derived)
        efforts = for_each_row(effort, rows, "effort", check)
        reading, survey, advising = cache(self._readings.of), self._survey, []
        for job, factors in _side_by_side(jobs, efforts):
            standard = _standard(job, reading)
            _ = standard.has_trend  # fitted here once, and not in every worker
            cost = partial(EffortCost, percentiles=survey.percentiles, factors=factors)
            brief = Brief(survey, factors, standard, k, caution)
            advising.append(replace(job, cost=cost, brief=brief))
        return advising

    def reasons(self, task: Task, job: Job, k: Any) -> Reasons:
        k = whole_number(k, "k")
        task = replace(task, space=Menus(task.space, self._survey).unrounded)
        inquiry = Inquiry(task, _standard(job, self._readings.of), k, n_rows=sys.maxsize)
        if error := run_together([inquiry])[0]:
            raise error
        return inquiry.reasons


def _standard(job: Job, reading: Callable[[Target, int, int], Reading]) -> Caution:
    edges, n = job.scorer.target._edges(), n_witnesses(job.search.max_evaluations)
    return Caution(tuple(edges), tuple(reading(edge.scale, edge.side, n) for edge in edges))


def _side_by_side(first: list[Any], second: list[Any]) -> list[tuple[Any, Any]]:
    """A list of one serves every row."""
    if len(first) == 1:
        return [(first[0], each) for each in second]
    return list(zip(first, second * len(first) if len(second) == 1 else second, strict=True))
