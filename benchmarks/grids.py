"""Questions whose every allowed row can be scored, so that brute force gives the truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.inspection import permutation_importance

from benchmarks.tasks import Task


def by_importance(task: Task) -> list[str]:
    """The features that the model responds to most, first."""
    X = task.train.X[:500]
    found = permutation_importance(
        task.model, X, task.model.predict(X), n_repeats=2, random_state=0
    )
    return list(X.columns[np.argsort(-found.importances_mean, kind="stable")])


def step_for(column: pd.Series, n_values: int) -> float:
    """A round step that gives the column about so many values, or all that it has."""
    step = float(f"{np.ptp(column) / n_values:.1g}")
    return max(round(step), 1) if column.dtype.kind == "i" else step


def allowed_values(column: pd.Series, own: Any, step: float | None) -> Any:
    """The row's own value, and the levels or the multiples of the step within the range."""
    if step is None:
        return np.unique([*column, own]).astype(object)
    low, high = min(column.min(), own) / step, max(column.max(), own) / step
    multiples = np.arange(np.ceil(low - 1e-9), np.floor(high + 1e-9) + 1) * step
    return np.unique(np.append(multiples.round(10), own)).astype(column.dtype)


def combinations(values: Mapping[str, Any]) -> pd.DataFrame:
    return pd.MultiIndex.from_product(values.values(), names=list(values)).to_frame(index=False)


def varied(row: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """The row with each line of these cells in place of its own."""
    rows = row.iloc[np.zeros(len(cells), dtype=int)].set_axis(cells.index)
    return rows.assign(**cells).astype(row.dtypes)
