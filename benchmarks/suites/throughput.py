"""Rows per second of wall-clock time in a batch, beside DiCE random on one core."""

import time
from dataclasses import replace
from functools import partial

import pandas as pd

from benchmarks.options import Case, Options, Records
from benchmarks.scorer import run_methods
from benchmarks.tables import Table
from benchmarks.tasks import make_task

NEEDS_EVERY_CORE = True
_ROWS_FOR_DICE = 20


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(128, quick=4))
        for table in options.tables("juice", "insurance")
        for kind in options.kinds("boosted", "forest")
    ]


def _run(table: Table, kind: str, n_rows: int) -> Records:
    task = make_task(table, kind, n_rows)
    rows = task.rows.iloc[[i % len(task.rows) for i in range(n_rows)]]  # repeated if too few
    record = {"table": table.name, "model": kind, "rows": n_rows}
    for n_jobs in (1, 2):
        task.explainer.explain_many(rows[:2], task.target, n_jobs=n_jobs)  # starts the workers
        start = time.perf_counter()
        batch = task.explainer.explain_many(rows, task.target, n_jobs=n_jobs)
        record[f"moc_{n_jobs}_core"] = n_rows / (time.perf_counter() - start)

    alone = [task.explainer.explain(rows.iloc[[i]], task.target) for i in range(min(n_rows, 10))]
    same = [one.rows.equals(other.rows) for one, other in zip(alone, batch, strict=False)]
    dice = pd.DataFrame(run_methods(["DiCE random"], replace(task, rows=rows[:_ROWS_FOR_DICE])))
    return [record | {"dice": 1 / dice.seconds.mean(), "same_as_alone": sum(same) / len(same)}]


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    return results.assign(
        over_dice=results.moc_1_core / results.dice,
        two_cores_over_one=results.moc_2_core / results.moc_1_core,
    )
