"""Four shared actions, made for rejected training rows and applied to held-out ones."""

import re
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import moc
from benchmarks.options import Case, Options, Records
from benchmarks.processes import in_new_process, peak_megabytes
from benchmarks.tables import Table
from benchmarks.tasks import make_task

MADE_FOR, ADVISED, REFITS, SIZES = 1000, 50, 8, (1000, 4000, 16_000)
_TO_STAY = {"attrition": "No"}  # the other suites ask for the rarer label
_PERSONAL = re.compile("^age$|sex|gender|race|marital|marri|foreign|native|hispanic|white", re.I)


def cases(options: Options) -> list[Case]:
    tables = options.tables("attrition", "benefits", "insurance")
    tables = [replace(table, wanted=_TO_STAY.get(table.name, table.wanted)) for table in tables]
    kinds, run = options.kinds("boosted", "forest"), partial(in_new_process, _run)
    sizes = 30 if options.quick else MADE_FOR, options.n_rows(300)
    every = [partial(run, table, kind, *sizes) for table in tables for kind in kinds]
    return every + [partial(run, tables[-1], kinds[0], n, 0) for n in SIZES if not options.quick]


def _run(table: Table, kind: str, made_for: int, n_unseen: int) -> Records:
    """With no unseen rows it only measures the time, on as many rows as it takes."""
    with threadpool_limits(1):
        task = make_task(table, kind, n_unseen)
        rows = task.train.X[task.misses(task.train.X)]
        rows = rows[:made_for] if n_unseen else rows.sample(made_for, replace=True, random_state=0)
        rules = moc.Constraints(fixed=list(filter(_PERSONAL.search, table.X)))
        start = time.process_time()
        shared = task.explainer.shared_actions(rows, task.target, constraints=rules)
        record = {
            "table": table.name,
            "model": kind,
            "rows": len(rows),
            "coverage": shared.coverage,
        }
        record |= {"seconds": time.process_time() - start, "peak_megabytes": peak_megabytes()}
        if task.rows.empty:
            return [record]
        after = shared.apply(task.rows)
        served = ~task.misses(after)
        some = task.rows[served][:ADVISED]
        summary = shared.summary(task.rows)
        record |= {"unseen": len(after), "served": served.mean()}
        refits = moc.refit(task.model, task.train.X, task.train.y, n=REFITS)
        holds = np.mean([~replace(task, model=each).misses(after) for each in refits], axis=0)
        record["under_refits"] = (holds * served).mean()
        record["stated"] = summary.chance.fillna(0).mean()
        record["changes"] = (after != task.rows)[served].sum(axis=1).mean()
        own = task.explainer.advise_many(some, task.target, constraints=rules).summary().distance
        record["over_advise"] = summary.effort[own.dropna().index].mean() / own.mean()
        return [record]


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    return results
