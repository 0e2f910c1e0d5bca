"""A model, held-out rows that it does not favour, and what may change."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd
from sklearn.model_selection import train_test_split

import moc
from benchmarks import models
from benchmarks.tables import Table


@dataclass(frozen=True)
class Task:
    train: Table
    kind: str
    model: Any
    rows: pd.DataFrame
    target: Any
    fixed: tuple[str, ...] = ()
    increase: tuple[str, ...] = ()

    @property
    def constraints(self) -> moc.Constraints:
        return moc.Constraints(fixed=self.fixed, increase=self.increase)

    @cached_property
    def explainer(self) -> moc.Explainer:
        return moc.Explainer(self.model, self.train.X, categorical=self.train.categories)

    def misses(self, rows: pd.DataFrame) -> Any:
        if isinstance(self.model, partial):
            return self.model(rows) < self.target.at_least
        predicted = self.model.predict(rows)
        return (
            predicted < self.target.at_least
            if self.train.is_regression
            else predicted != self.target
        )

    def hidden(self) -> "Task":
        """With the model behind a function, which moc cannot read."""
        if self.train.is_regression:
            return replace(self, model=partial(_predict, self.model))
        wanted = self.model.classes_ == self.target
        beats_a_tie = moc.Value(at_least=1e-9)
        return replace(self, model=partial(_lead, self.model, wanted), target=beats_a_tie)

    def constrained(self) -> "Task":
        """Every fourth feature is fixed, and the first free number may only increase."""
        fixed = tuple(self.train.X.columns[1::4])
        free = [name for name in self.train.numbers if name not in fixed]
        return replace(self, fixed=fixed, increase=tuple(free[:1]))

    def bounds(self, row: pd.DataFrame) -> dict[str, tuple[float, float]]:
        """For each number that may change, its least and greatest allowed value."""
        both = pd.concat([self.train.X, row])
        return {
            name: ((row if name in self.increase else both)[name].min(), both[name].max())
            for name in self.train.numbers
            if name not in self.fixed
        }


def _predict(model: Any, frame: pd.DataFrame) -> Any:
    return model.predict(frame)


def _lead(model: Any, wanted: Any, frame: pd.DataFrame) -> Any:
    chances = model.predict_proba(frame)
    return chances[:, wanted].max(axis=1) - chances[:, ~wanted].max(axis=1)


def split(table: Table) -> tuple[Table, pd.DataFrame]:
    X, held_out, y, _ = train_test_split(table.X, table.y, test_size=0.2, random_state=0)
    return replace(table, X=X, y=y), held_out


def make_task(table: Table, kind: str, n_rows: int) -> Task:
    """Unless the table says, the target is the runner-up label or the top quarter of values."""
    train, held_out = split(table)
    model = models.fit(kind, train)
    usual = pd.Series(model.predict(train.X))
    target: Any
    if table.is_regression:
        target = moc.Value(at_least=usual.quantile(0.75))
    else:
        counts = usual.value_counts().reindex(model.classes_, fill_value=0)
        target = counts.nlargest(2).index[1] if table.wanted is None else table.wanted
    task = Task(train, kind, model, held_out, target)
    return replace(task, rows=held_out[task.misses(held_out)][:n_rows])
