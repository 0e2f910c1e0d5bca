"""Rows solved under a constant sum, of those that brute force solves.

Only the two, three or four numbers that matter most may change, and their sum may not. Each counts
in its own steps, of which it has 3,000, 300 or 60, so that no scale outweighs the others.
"""

import time
from functools import partial

import numpy as np
import pandas as pd

import moc
from benchmarks import grids, tables
from benchmarks.options import Case, Options, Records
from benchmarks.tasks import make_task

_VALUES = {2: 3000, 3: 300, 4: 60}  # per number, by how many numbers there are


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(12))
        for table in options.tables(*tables.REPORTED)
        for kind in options.kinds()
    ]


def _run(table: tables.Table, kind: str, n_rows: int) -> Records:
    task, records = make_task(table, kind, n_rows), []
    X = task.train.X
    numbers = [n for n in grids.by_importance(task) if n in table.numbers and X[n].nunique() > 2]
    for i in range(len(task.rows)):
        size = list(_VALUES)[i % len(_VALUES)]
        steps = {name: grids.step_for(X[name], _VALUES[size]) for name in numbers[:size]}
        row = task.rows.iloc[[i]]
        row = row.assign(**{n: (row[n] / s).round().mul(s).round(10) for n, s in steps.items()})
        row, weights = row.astype(X.dtypes), 1 / pd.Series(steps)
        every = _same_sum(X, row, steps)
        if not task.misses(row)[0] or not (n_valid := int((~task.misses(every)).sum())):
            continue
        constraints = moc.Constraints(only=list(steps), linear=moc.Linear.constant(weights))
        case = {"table": table.name, "model": kind, "row": row.index[0], "terms": len(steps)}
        case |= {"allowed": len(every), "valid": n_valid}
        for how, asked in (("as given", task), ("black box", task.hidden())):
            options = {"categorical": table.categories, "sentinels": [], "one_hot": {}}
            explainer = moc.Explainer(asked.model, X, steps=steps, **options)
            start = time.process_time()
            front = explainer.explain(row, asked.target, constraints=constraints)
            seconds, rows = time.process_time() - start, front.valid.rows
            kept = np.isclose(rows[[*steps]] @ weights, (row[[*steps]] @ weights).item())
            is_solved = len(rows) > 0 and kept.all() and not task.misses(rows).any()
            records.append(case | {"as": how, "solved": is_solved, "seconds": seconds})
    return records


def _same_sum(X: pd.DataFrame, row: pd.DataFrame, steps: dict[str, float]) -> pd.DataFrame:
    """Every allowed row. The last number makes up for the others."""
    values = {n: grids.allowed_values(X[n], row[n].item(), step) for n, step in steps.items()}
    last, last_values = values.popitem()
    every = grids.varied(row, grids.combinations(values))
    moved = sum((every[n] - row[n].item()) / steps[n] for n in values).round().astype(int)
    place = np.searchsorted(last_values, row[last].item()) - moved.to_numpy()
    is_inside = (place >= 0) & (place < len(last_values))
    return every[is_inside].assign(**{last: last_values[place[is_inside]]})


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    return (
        results.assign(share=results.valid / results.allowed)
        .groupby(["terms", "as"])
        .agg(
            solvable=("row", "size"),
            solved=("solved", "sum"),
            least_share_valid=("share", "min"),
            seconds=("seconds", "median"),
        )
        .reset_index()
    )
