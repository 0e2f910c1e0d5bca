"""The time and the memory of a review of rejected rows, on one core."""

import time
from functools import partial

import pandas as pd
from threadpoolctl import threadpool_limits

import moc
from benchmarks.options import Case, Options, Records
from benchmarks.processes import in_new_process, peak_megabytes
from benchmarks.tables import Table
from benchmarks.tasks import make_task

ROWS, LARGEST_MOVE = 1000, "20%"


def cases(options: Options) -> list[Case]:
    tables, n = options.tables("credit", "benefits", "insurance"), options.n_rows(ROWS, quick=20)
    kinds, run = options.kinds("boosted"), partial(in_new_process, _run)
    every = [partial(run, table, kind, n) for table in tables for kind in kinds]
    return every + [partial(run, tables[0], kinds[0], 10 * n)] * (not options.quick)


def _run(table: Table, kind: str, n_rows: int) -> Records:
    """Only numbers may change, and not by much, so that many people need a proof."""
    with threadpool_limits(1):
        task = make_task(table, kind, 0)
        rejected = table.X[task.misses(table.X)]
        rows = rejected.sample(n_rows, replace=len(rejected) < n_rows, random_state=0)
        notes = task.explainer.features.set_index("feature").note
        free = [name for name in table.numbers if "advice leaves it alone" not in notes[name]]
        rules = moc.Constraints(only=free, max_shift=dict.fromkeys(free, LARGEST_MOVE))
        start = time.process_time()
        review = task.explainer.review(rows, task.target, constraints=rules)
        page, seconds = review.to_html(), time.process_time() - start
    counts = review.summary().status.value_counts()
    record = {"table": table.name, "model": kind, "rows": n_rows}
    record |= {status: counts.get(status, 0) for status in ("found", "none_found", "none_exists")}
    record |= {"groups": len(review.subgroups), "findings": len(review.findings)}
    return [
        record
        | {"seconds": seconds, "peak_megabytes": peak_megabytes(), "page_kB": len(page) // 1000}
    ]


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    return results
