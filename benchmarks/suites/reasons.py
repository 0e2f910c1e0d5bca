"""The first reason against a scorecard's and SHAP's, and its time over that of one `explain`."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shap

from benchmarks.options import Case, Options, Records
from benchmarks.suites.advice import TABLES
from benchmarks.tables import Table
from benchmarks.tasks import Task, make_task

JUST_ABOVE, LEAST_ROWS = 0.6, 20  # a probability; and the band is widened to hold so many
TIMED_ROWS = 3


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(100))
        for table in options.tables(*TABLES)
        if table.y.nunique() == 2
        for kind in options.kinds("linear", "boosted", "forest")
        if kind != "net"
    ]


def _run(table: Table, kind: str, n_rows: int) -> Records:
    task = make_task(table, kind, n_rows)
    if task.rows.empty:
        return []
    chance = task.model.predict_proba(task.train.X)[:, _column(task)]
    accepted = np.flatnonzero(chance > 0.5)
    accepted = accepted[np.argsort(chance[accepted], kind="stable")]
    near = task.train.X.iloc[accepted[: max((chance[accepted] <= JUST_ABOVE).sum(), LEAST_ROWS)]]
    losses = {"everyone": _losses(task, None), "cut-off": _losses(task, near)}
    records = []
    for position in range(len(task.rows)):
        row = task.rows.iloc[[position]]
        with warnings.catch_warnings(record=True, action="always") as said:
            ours = task.explainer.reasons(row, task.target).feature.tolist()
        record = {"table": table.name, "model": kind, "few near": bool(said)}
        for name, loss in losses.items():
            theirs = loss.iloc[position].idxmax()
            record |= {f"first, {name}": ours[:1] == [theirs], f"in four, {name}": theirs in ours}
        records.append(record | (_times(task, row) if position < TIMED_ROWS else {}))
    return records


def _losses(task: Task, background: pd.DataFrame | None) -> pd.DataFrame:
    """The score that each feature costs each row: by coefficients, or by TreeSHAP."""
    prepare, estimator = task.model[0], task.model[-1]
    rows = prepare.transform(task.rows)
    if task.kind == "linear":
        others = prepare.transform(task.train.X if background is None else background)
        effects = (rows - others.mean(axis=0)) * estimator.coef_[0]
    else:
        others = None if background is None else prepare.transform(background)
        effects = shap.TreeExplainer(estimator, others).shap_values(rows, check_additivity=False)
        effects = effects[:, :, 1] if effects.ndim == 3 else effects
    numbers, categories = task.train.numbers, task.train.categories
    sizes = [task.train.X[name].nunique() for name in categories]
    features = [*numbers, *np.repeat(categories, sizes)]
    by_feature = pd.DataFrame(effects.T).groupby(np.array(features)).sum().T
    return -by_feature if _column(task) else by_feature


def _column(task: Task) -> int:
    return list(task.model.classes_).index(task.target)


def _times(task: Task, row: pd.DataFrame) -> dict[str, float]:
    def seconds(call: Callable[..., Any]) -> float:
        start = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            call(row, task.target)
        return time.process_time() - start

    fresh = replace(task).explainer
    explain = min(seconds(fresh.explain) for _ in range(2))
    return {
        "time, first call": seconds(fresh.reasons) / explain,
        "time, later": seconds(fresh.reasons) / explain,
    }


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """By model over all tables, and then by table."""
    groups = pd.concat([results.assign(table="all"), results]).groupby(
        ["table", "model"], sort=False
    )
    return groups.mean().assign(rows=groups.size()).reset_index()
