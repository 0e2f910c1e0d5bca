"""The closest valid point against the proven optimum, on the numeric columns of each table."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import moc
from benchmarks import models
from benchmarks.options import Case, Options, Records
from benchmarks.tables import Table
from benchmarks.tasks import split

BUDGETS = (moc.Search().max_evaluations, 20_000)
_SECONDS_FOR_A_PROOF = 20


def cases(options: Options) -> list[Case]:
    tables = [binary(table) for table in options.tables("credit", "hpc", "concrete", "churn")]
    n_rows = options.n_rows(10)
    return [partial(run, table, n_rows) for table in tables for run in (_linear, _boosted)]


def binary(table: Table) -> Table:
    y = table.y > table.y.median() if table.is_regression else table.y != table.y.mode()[0]
    return Table(table.name, table.X[table.numbers].astype(float), y.astype(int))


def _linear(table: Table, n_rows: int) -> Records:
    train, held_out = split(table)
    model = models.fit("linear", train)
    slopes = model[-1].coef_[0] / train.X.std(ddof=0).replace(0, 1).to_numpy()
    explainer = moc.Explainer(model, train.X, steps=dict.fromkeys(train.X, 0))
    records = []
    for label, row in held_out[model.predict(held_out) == 0][:n_rows].iterrows():
        need = -model.decision_function(row.to_frame().T)[0]
        optimum = linear_optimum(slopes, need, row.to_numpy(), *_bounds(train.X, row))
        found = explainer.explain(row, 1).valid.objectives.distance.min()
        records.append(_record(table, "linear", label, BUDGETS[0], found, optimum))
    return records


def linear_optimum(slopes: Any, need: float, x: Any, low: Any, high: Any) -> float:
    """Use up the features in order of their effect per unit of Gower distance."""
    rates = abs(slopes) * (high - low)
    room = np.where(slopes > 0, high - x, x - low) * abs(slopes)
    distance = 0.0
    for j in np.argsort(-rates):
        if need > 0 and rates[j] > 0:
            distance += min(need, room[j]) / rates[j]
            need -= room[j]
    return distance / len(x) if need <= 0 else np.nan


def _boosted(table: Table, n_rows: int) -> Records:
    from xgboost import XGBClassifier

    train, held_out = split(table)
    model = XGBClassifier(n_estimators=100, max_depth=4, learning_rate=0.1, n_jobs=1)
    model.fit(train.X, train.y)
    whole = [name for name, values in train.X.items() if (values % 1 == 0).all()]
    explainer = moc.Explainer(model, train.X, steps={n: int(n in whole) for n in train.X})
    records = []
    for label, row in held_out[model.predict(held_out) == 0][:n_rows].iterrows():
        optimum = _proven_optimum(model, train.X, row, whole)
        for budget in BUDGETS:
            front = explainer.explain(row, 1, search=moc.Search(max_evaluations=budget))
            found = front.valid.objectives.distance.min()
            records.append(_record(table, "xgboost", label, budget, found, optimum))
    return records


def _proven_optimum(model: Any, X: pd.DataFrame, row: pd.Series, whole: list[str]) -> float:
    """NaN where treecf's exact back end ran out of time before it had a proof."""
    import treecf

    low, high = _bounds(X, row)
    solver = treecf.Explainer(
        model,
        normalizers=np.where(high > low, high - low, 1),
        constraints=[treecf.Range(*bounds) for bounds in zip(X, low, high, strict=True)],
        value_policy=dict.fromkeys(whole, "integer"),
    )
    with warnings.catch_warnings(action="ignore"):
        answer = solver.explain(
            row.to_numpy(),
            treecf.Target.probability(op=">=", value=0.5),
            backend="exact",
            time_budget_s=_SECONDS_FOR_A_PROOF,
            node_budget=10**9,
            seed=0,
        )
    return answer.distance / len(row) if answer.proof == "optimal" else np.nan


def _bounds(X: pd.DataFrame, row: pd.Series) -> tuple[Any, Any]:
    return np.minimum(X.min(), row).to_numpy(), np.maximum(X.max(), row).to_numpy()


def _record(
    table: Table, model: str, row: Any, budget: int, found: float, optimum: float
) -> dict[str, Any]:
    where = {"table": table.name, "model": model, "row": row, "budget": budget}
    return where | {"found": np.inf if np.isnan(found) else found, "optimum": optimum}


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    results = results.assign(
        ratio=results.found / results.optimum, found=results.found.where(results.optimum.notna())
    )
    groups = results.groupby(["model", "budget"])
    return pd.DataFrame(
        {
            "rows": groups.size(),
            "proven": groups.optimum.count(),
            "sum_over_sum": groups.found.sum() / groups.optimum.sum(),
            "median_ratio": groups.ratio.median(),
            "worst_ratio": groups.ratio.max(),
        }
    ).reset_index()
