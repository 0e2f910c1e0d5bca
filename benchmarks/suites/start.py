"""Seconds for the first ``Explainer`` and ``explain`` in a new process, by numba's cache."""

import os
import time
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.options import Case, Options, Records
from benchmarks.processes import in_new_process
from benchmarks.tables import Table
from benchmarks.tasks import Task, make_task


def cases(options: Options) -> list[Case]:
    table, kinds = options.tables("juice")[0], options.kinds("boosted", "net")
    return [partial(_run, table, kind) for kind in kinds for _ in range(1 if options.quick else 3)]


def _run(table: Table, kind: str) -> Records:
    task, record = make_task(table, kind, n_rows=1), {"table": table.name, "model": kind}
    with TemporaryDirectory() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
        for cache in ("empty", "filled"):
            record[cache] = in_new_process(_first_call, task)
    return [record]


def _first_call(task: Task) -> float:
    with threadpool_limits(1):
        start = time.process_time()
        task.explainer.explain(task.rows, task.target)
        return time.process_time() - start


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    return results.groupby(["table", "model"], sort=False).median().reset_index()
