"""What was asked for a portfolio, kept so that it can be asked of other rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from moc.batch.per_row import PerRow, carried_over
from moc.batch.requests import Requests
from moc.data.schema import Schema
from moc.data.tables import select_columns
from moc.portfolio.people import People
from moc.portfolio.search import ADVICE


@dataclass(frozen=True, eq=False)
class Mandate:
    requests: Requests
    schema: Schema
    rows: pd.DataFrame  # with all of their own columns
    options: Mapping[str, Any]  # target, constraints and effort, as the user gave them
    seed: int

    def people(self, rows: pd.DataFrame, **overrides: Any) -> People:
        frame = select_columns(rows, self.schema.template.columns, "rows")
        target, constraints, effort = (
            self._option(name, rows) if overrides.get(name) is None else overrides[name]
            for name in ("target", "constraints", "effort")
        )
        jobs = self.requests.to_explain(rows, target, constraints, ADVICE, self.seed)
        return People(self.requests.to_advise(rows, jobs, effort, k=3, caution=1), frame)

    def _option(self, name: str, rows: pd.DataFrame) -> Any:
        given = self.options[name]
        return carried_over(given, self.rows, rows, name) if isinstance(given, PerRow) else given
