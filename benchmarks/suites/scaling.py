"""Time and peak memory as rows, columns and budget grow, each case in a process of its own."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import moc
from benchmarks.options import Case, Options, Records
from benchmarks.processes import in_new_process, peak_megabytes
from benchmarks.tables import Table, lengthened
from benchmarks.tasks import make_task

NEEDS_EVERY_CORE = True
SIZES = {
    "rows": (10_000, 100_000, 1_000_000),
    "columns": (10, 50, 100, 500),
    "budget": (4_000, 12_000, 40_000),
}


def cases(options: Options) -> list[Case]:
    table = options.tables("insurance")[0]
    return [
        partial(in_new_process, _run, table, axis, size, options.n_rows(5))
        for axis, sizes in SIZES.items()
        for size in sizes[: 1 if options.quick else None]
    ]


def _run(table: Table, axis: str, size: int, n_rows: int) -> Records:
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        task = make_task(
            _widened(table, size, rng) if axis == "columns" else table, "boosted", n_rows
        )
        data = lengthened(task.train, size, rng) if axis == "rows" else task.train.X
        search = moc.Search(max_evaluations=size) if axis == "budget" else None
        task.explainer.explain(task.rows.iloc[[0]], task.target)  # loads the compiled kernels

        start = time.process_time()
        explainer = moc.Explainer(task.model, data)
        ready = time.process_time()
        fronts = [
            explainer.explain(row, task.target, search=search) for _, row in task.rows.iterrows()
        ]
        seconds = (time.process_time() - ready) / len(fronts)
    return [
        {
            "axis": axis,
            "size": size,
            "setup_seconds": ready - start,
            "seconds_per_row": seconds,
            "evaluations": round(np.mean([front.history.evaluations.max() for front in fronts])),
            "success": np.mean([front.status == "found" for front in fronts]),
            "peak_megabytes": peak_megabytes(),
        }
    ]


def _widened(table: Table, p: int, rng: np.random.Generator) -> Table:
    """5,000 rows at most, with shuffled copies of the columns added."""
    X = table.X[:5000]
    columns = {}
    for j in range(p):
        column = X.iloc[:, j % X.shape[1]]
        shuffled = column if j < X.shape[1] else column.iloc[rng.permutation(len(X))]
        columns[f"{column.name}_{j}"] = shuffled.set_axis(X.index)
    return replace(table, X=pd.DataFrame(columns), y=table.y[:5000])


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    return results


def plot(results: pd.DataFrame, figure: Figure) -> None:
    for ax, axis in zip(figure.subplots(1, len(SIZES), sharey=True), SIZES, strict=True):
        part = results[results.axis == axis]
        ax.plot(part["size"], part.seconds_per_row, "o-", color="#0072B2")
        ax.set(xscale="log", xlabel=axis, ylim=(0, 1.1 * results.seconds_per_row.max()))
        ax.set_xticks(part["size"], [f"{size:,}" for size in part["size"]])
        ax.minorticks_off()
    figure.axes[0].set_ylabel("CPU seconds per explanation")
