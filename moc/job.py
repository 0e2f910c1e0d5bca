"""One request, checked and ready to be run on any rows, in this process or another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from moc import limits
from moc.checks import whole_number
from moc.collect import outcome_of
from moc.objectives.costs import Costs, Reference
from moc.objectives.scoring import Scorer
from moc.results.answers import Outcome
from moc.search.lockstep import run_together
from moc.search.run import Run
from moc.search.settings import Search
from moc.space.consequences import Mechanism
from moc.space.decoder import Original
from moc.space.region import Region
from moc.space.rules import Rules


@dataclass(frozen=True)
class Job:
    reference: Reference
    mechanism: Mechanism
    scorer: Scorer
    rules: Rules
    settings: Search
    seed: int

    def __post_init__(self) -> None:
        cells = self.settings.max_evaluations * len(self.rules.schema.features)
        what = "cells (max_evaluations times features)"
        limits.enforce(cells, limits.EVALUATED_CELLS, what, "Lower max_evaluations.")

    def explain(self, rows: Sequence[Any]) -> list[Outcome | Exception]:
        """Search for all the rows in step. A row that raises gives its error."""
        started = [self._start(row) for row in rows]
        runs = [run for run in started if isinstance(run, Run)]
        errors = iter(run_together(runs, self.scorer))
        return [
            (next(errors) or outcome_of(run, self.scorer.target)) if isinstance(run, Run) else run
            for run in started
        ]

    def _start(self, row: Any) -> Run | Exception:
        schema = self.rules.schema
        try:
            original = Original(schema, schema.conform_one(row))
            costs = Costs(self.reference, original)
            region = Region(
                original, self.rules, self.mechanism, costs.scale, costs.neighbours.nearby()
            )
        except Exception as error:
            return error
        return Run(region, costs, self.settings, self.seed)


def as_settings(search: Any) -> Search:
    if not isinstance(search, Search | None):
        raise TypeError(f"search must be a moc.Search(...), not {type(search).__name__}.")
    return search or Search()


def as_seed(random_state: int | None) -> int:
    """None asks for a fresh seed, which the result then records."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**32))
    return whole_number(random_state, "random_state", at_least=0)
