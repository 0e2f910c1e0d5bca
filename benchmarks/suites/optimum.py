"""Proofs against treecf's and the closed form, and the plain search against the proofs."""

import time
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import moc
from benchmarks import models
from benchmarks.options import Case, Options, Records
from benchmarks.processes import peak_megabytes
from benchmarks.tables import Table
from benchmarks.tasks import split

_SECONDS = 10
_PROVED = 1 - 1e-4  # the lower bound over the distance
_AGREES = {"rtol": 1e-4, "atol": 1e-8}  # treecf steps a whole float32 past a split


def cases(options: Options) -> list[Case]:
    names = "colleges", "juice", "attrition", "benefits"
    tables = [binary(table) for table in options.tables(*names)]
    runs = [(_linear, 10), (_boosted, 20), *[(_forest, 5)] * (not options.quick)]
    return [partial(run, table, options.n_rows(n)) for table in tables for run, n in runs]


def binary(table: Table) -> Table:
    """The numeric columns alone, since treecf takes no pipeline."""
    y = table.y > table.y.median() if table.is_regression else table.y != table.y.mode()[0]
    return Table(table.name, table.X[table.numbers].astype(float), y.astype(int))


def _linear(table: Table, n_rows: int) -> Records:
    train, held_out = split(table)
    model = models.fit("linear", train)
    slopes = model[-1].coef_[0] / train.X.std(ddof=0).replace(0, 1).to_numpy()
    explainer = moc.Explainer(model, train.X, steps=dict.fromkeys(train.X, 0))
    records = []
    for _, row in held_out[model.predict(held_out) == 0][:n_rows].iterrows():
        need = -model.decision_function(row.to_frame().T)[0]
        optimum = linear_optimum(slopes, need, row.to_numpy(), *_bounds(train.X, row))
        records.append(_ours(table, "linear", explainer, row) | {"reference": optimum})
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
    return distance / len(x) if need <= 0 else np.inf


def _boosted(table: Table, n_rows: int) -> Records:
    from xgboost import XGBClassifier

    train, held_out = split(table)
    model = XGBClassifier(n_estimators=150, max_depth=4, learning_rate=0.1, n_jobs=1)
    model.fit(train.X, train.y)
    whole = [name for name, values in train.X.items() if (values % 1 == 0).all()]
    steps = {name: int(name in whole) for name in train.X}
    explainer = moc.Explainer(model, train.X, steps=steps, one_hot={})
    return [
        _ours(table, "xgboost", explainer, row) | _treecf(model, train.X, row, whole)
        for _, row in held_out[model.predict(held_out) == 0][:n_rows].iterrows()
    ]


def _forest(table: Table, n_rows: int) -> Records:
    train, held_out = split(table)
    model = RandomForestClassifier(random_state=0).fit(train.X, train.y)
    explainer, rows = moc.Explainer(model, train.X), held_out[model.predict(held_out) == 0]
    return [_ours(table, "forest", explainer, row) for _, row in rows[:n_rows].iterrows()]


def _ours(table: Table, model: str, explainer: moc.Explainer, row: pd.Series) -> dict[str, Any]:
    # One call that is not timed, since the first in a process loads the compiled code.
    explainer.explain(row, 1, search=moc.Search(max_evaluations=1, exact=True))
    start = time.perf_counter()
    proof = explainer.explain(row, 1, search=moc.Search(exact=True, time_limit=_SECONDS)).proof
    seconds, is_proved = time.perf_counter() - start, proof.lower_bound >= _PROVED * proof.distance
    plain = explainer.explain(row, 1).valid.objectives.distance
    return {
        "table": table.name,
        "model": model,
        "row": row.name,
        "distance": proof.distance.iloc[-1],
        "lower_bound": proof.lower_bound.iloc[-1],
        "proved": is_proved.iloc[-1],
        "all_lines": is_proved.all(),
        "seconds": seconds,
        "peak_mb": peak_megabytes(),
        "plain": plain.min() if len(plain) else np.inf,
    }


def _treecf(model: Any, X: pd.DataFrame, row: pd.Series, whole: list[str]) -> dict[str, float]:
    """The reference is NaN where its exact back end ran out of time before it had a proof."""
    import treecf

    low, high = _bounds(X, row)
    solver = treecf.Explainer(
        model,
        normalizers=np.where(high > low, high - low, 1),
        constraints=[treecf.Range(*bounds) for bounds in zip(X, low, high, strict=True)],
        value_policy=dict.fromkeys(whole, "integer"),
    )
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        answer = solver.explain(
            row.to_numpy(),
            treecf.Target.probability(op=">=", value=0.5),
            backend="exact",
            time_budget_s=_SECONDS,
            node_budget=10**9,
            seed=0,
        )
    optimum = answer.distance / len(row) if answer.proof == "optimal" else np.nan
    return {"reference": optimum, "treecf_seconds": time.perf_counter() - start}


def _bounds(X: pd.DataFrame, row: pd.Series) -> tuple[Any, Any]:
    return np.minimum(X.min(), row).to_numpy(), np.maximum(X.max(), row).to_numpy()


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    results = results.reindex(columns=results.columns.union(["reference", "treecf_seconds"]))
    groups = results.assign(
        agrees=np.isclose(results.distance, results.reference, **_AGREES),
        bound=results.lower_bound / results.distance,
        ratio=results.plain / results.distance,
    ).groupby(["model", "table"])
    return pd.DataFrame(
        {
            "rows": groups.size(),
            "proved": groups.proved.sum(),
            "all_lines": groups.all_lines.sum(),
            "least_bound": groups.bound.min(),
            "references": groups.reference.count(),
            "agree": groups.agrees.sum(),
            "median_s": groups.seconds.median(),
            "most_s": groups.seconds.max(),
            "total_s": groups.seconds.sum(),
            "treecf_median_s": groups.treecf_seconds.median(),
            "treecf_total_s": groups.treecf_seconds.sum(min_count=1),
            "peak_mb": groups.peak_mb.max(),
            "plain_worst": groups.ratio.max(),
        }
    ).reset_index()
