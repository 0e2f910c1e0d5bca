"""Judge a plan with what no method has seen: the labels, refits, and other kinds of model."""

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import percentileofscore
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer

import moc
from benchmarks import models
from benchmarks.tasks import Task

REFITS, OVERSHOOTS = 8, 20
LEVEL, DIGITS, LEAST_SHIFT = 0.3, 3, 0.01


class Judge:
    def __init__(self, task: Task) -> None:
        self._task, train = task, task.train
        self._refits = moc.refit(task.model, train.X, train.y, n=REFITS)
        splines = make_column_transformer(
            (SplineTransformer(extrapolation="linear"), train.numbers),
            (OneHotEncoder(handle_unknown="ignore"), train.categories),
        )
        self._splines = make_pipeline(splines, LogisticRegression(max_iter=2000))
        self._splines.fit(train.X, train.y)
        self._net = models.fit("net", train)

    def __call__(self, row: pd.DataFrame, plan: pd.DataFrame) -> dict[str, float]:
        shifts, changed = self._shifts(row, plan), self.changed(row, plan)
        return {
            "refits": np.mean([self._accepts(model, plan) for model in self._refits]),
            "splines": self._accepts(self._splines, plan),
            "net": self._accepts(self._net, plan),
            "overshot": self._accepts(self._task.model, self._overshot(row, plan)),
            "round": float(
                all(
                    shift >= LEAST_SHIFT and _digits(plan[name].item()) <= DIGITS
                    for name, shift in shifts.items()
                )
            ),
            "effort": self.effort(row, plan),
            "changes": len(changed),
        }

    def changed(self, row: pd.DataFrame, plan: pd.DataFrame) -> list[str]:
        return [name for name in row if row[name].item() != plan[name].item()]

    def effort(self, row: pd.DataFrame, plan: pd.DataFrame) -> float:
        shifts = self._shifts(row, plan)
        return sum(shifts.get(name, LEVEL) for name in self.changed(row, plan))

    def _shifts(self, row: pd.DataFrame, plan: pd.DataFrame) -> dict[str, float]:
        train, shifts = self._task.train, {}
        for name in set(self.changed(row, plan)) & set(train.numbers):
            ends = percentileofscore(train.X[name], [row[name].item(), plan[name].item()], "mean")
            shifts[name] = np.ptp(ends) / 100
        return shifts

    def _overshot(self, row: pd.DataFrame, plan: pd.DataFrame) -> pd.DataFrame:
        """Each number goes up to half as far again, by itself and within the data's range."""
        rng, X = np.random.default_rng(0), self._task.train.X
        rows = pd.concat([plan] * OVERSHOOTS, ignore_index=True)
        for name in self._task.train.numbers:
            before, after = row[name].item(), plan[name].item()
            further = after + (after - before) * rng.uniform(0, 0.5, OVERSHOOTS)
            further = further.clip(min(X[name].min(), after), max(X[name].max(), after))
            rows[name] = further.round() if X[name].dtype.kind == "i" else further
        return rows

    def _accepts(self, model: Any, rows: pd.DataFrame) -> float:
        return float((model.predict(rows) == self._task.target).mean())


def _digits(value: float) -> int:
    return len(Decimal(str(value)).normalize().as_tuple().digits)
