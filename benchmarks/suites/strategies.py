"""How many different, minimal strategies there are to choose from."""

from functools import partial

import pandas as pd

from benchmarks.options import Case, Options, Records
from benchmarks.tables import REPORTED, Table
from benchmarks.tasks import make_task


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(10))
        for table in options.tables(*REPORTED)
        for kind in options.kinds()
    ]


def _run(table: Table, kind: str, n_rows: int) -> Records:
    task = make_task(table, kind, n_rows)
    records = []
    for label, row in task.rows.iterrows():
        found = task.explainer.explain(row, task.target).strategies()
        where = {"table": table.name, "model": kind, "row": label}
        records.append(where | {"strategies": len(found), "dominated": found.dominated.sum()})
    return records


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    results = pd.concat([results, results.assign(table="all")])
    groups = results.assign(three=results.strategies >= 3).groupby("table", sort=False)
    return groups.agg(
        rows=("three", "size"),
        select_gives_three=("three", "mean"),
        strategies=("strategies", "mean"),
        of_which_dominated=("dominated", "mean"),
    ).reset_index()
