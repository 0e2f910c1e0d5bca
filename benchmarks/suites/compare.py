"""Every method on every table and model, with and without constraints. Intervals are 95%."""

from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.intervals import with_interval
from benchmarks.methods import METHODS
from benchmarks.options import Case, Methods, Options, Records
from benchmarks.scorer import MEASURES, run_methods
from benchmarks.tables import REPORTED, Table
from benchmarks.tasks import make_task

DEFAULT_METHODS = tuple(METHODS)
_WITH_INTERVALS = [
    ("success", pd.Series.mean, 2),
    ("hypervolume", pd.Series.mean, 3),
    ("over_moc", lambda ratios: ratios.dropna().median(), 2),
    ("seconds", pd.Series.mean, 2),
]


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(10), options.chosen(DEFAULT_METHODS))
        for table in options.tables(*REPORTED)
        for kind in options.kinds()
    ]


def _run(table: Table, kind: str, n_rows: int, methods: Methods) -> Records:
    free = make_task(table, kind, n_rows)
    tasks = (free, free.constrained())
    return [record for task in tasks for record in run_methods(methods, task)]


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Means, with failures as no success and no hypervolume. Costs are means over successes."""
    results = _with_ratio(results).assign(errors=results.error != "")
    groups = results.groupby(["constrained", "method"], sort=False)
    summary = groups[MEASURES].mean().drop(columns="model_seconds")
    summary.insert(0, "rows", groups.size())
    summary.insert(1, "errors", groups.errors.sum())
    summary.insert(6, "over_moc", "")
    summary.insert(7, "over_moc_ninth_decile", groups.over_moc.quantile(0.9))
    for column, statistic, digits in _WITH_INTERVALS:
        of_rows = partial(_of_column, column, statistic)
        summary[column] = [with_interval(rows, of_rows, digits) for _, rows in groups]
    if "moc" not in set(results.method):
        summary = summary.drop(columns=["over_moc", "over_moc_ninth_decile"])
    return summary.reset_index()


def _of_column(column: str, statistic: Any, rows: pd.DataFrame) -> float:
    return statistic(rows[column])


def plot(results: pd.DataFrame, figure: Figure) -> None:
    groups = _with_ratio(results).groupby("method", sort=False)
    success, closeness, seconds = figure.subplots(1, 3, sharey=True)
    success.barh(range(1, groups.ngroups + 1), groups.success.mean(), 0.5, color="#0072B2")
    success.set(xlabel="share of rows with a valid answer", xlim=(0, 1))
    has_ours = results.distance[results.method == "moc"].notna().any()
    for ax, column, label in (
        (closeness, "over_moc", "closest valid distance over moc's")
        if has_ours
        else (closeness, "distance", "closest valid distance"),
        (seconds, "seconds", "CPU seconds per row"),
    ):
        for position, (_, values) in enumerate(groups[column], start=1):
            ax.plot(values, [position] * len(values), "|", color="#0072B2", alpha=0.35, ms=12)
            ax.plot(values.dropna().median(), position, "o", color="#D55E00")
        scale = "log" if (groups[column].max() > 0).any() else "linear"
        ax.set(xscale=scale, xlabel=f"{label}\n(a line per row, a dot for the median)")
    success.set_yticks(range(1, groups.ngroups + 1), groups.size().index)
    success.invert_yaxis()


def _with_ratio(results: pd.DataFrame) -> pd.DataFrame:
    ours = results.distance.where(results.method == "moc")
    keys = [results[key] for key in ("table", "model", "constrained", "row")]
    return results.assign(over_moc=results.distance / ours.groupby(keys).transform("max"))
