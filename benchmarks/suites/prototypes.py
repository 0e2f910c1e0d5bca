"""An explainer on prototypes, against one on the records; and the time for a million of those."""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd

import moc
from benchmarks.options import Case, Options, Records
from benchmarks.tables import REPORTED, Table, lengthened
from benchmarks.tasks import Task, make_task

MILLION, REFITS = 1_000_000, 8


def cases(options: Options) -> list[Case]:
    tables, kinds = options.tables(*REPORTED), options.kinds("boosted", "net")
    every = [partial(_run, table, kind, options.n_rows(15)) for table in tables for kind in kinds]
    longest = max(tables, key=lambda table: len(table.X))
    return every + [partial(_time, longest)] * (not options.quick)


def _run(table: Table, kind: str, n_rows: int) -> Records:
    task = make_task(table, kind, n_rows)
    few = moc.prototypes(task.train.X)
    with warnings.catch_warnings(action="ignore"):  # of nets that stop early, and of few peers
        refits = moc.refit(task.model, task.train.X, task.train.y, n=REFITS)
        sides = []
        for explainer in (task.explainer, moc.Explainer(task.model, few)):
            fronts = explainer.explain_many(task.rows, task.target)
            advice = explainer.advise_many(task.rows, task.target)
            side = {
                "closest": [_closest(task, front) for front in fronts],
                "sturdy": advice.summary().sturdy,
                "effort": advice.summary().distance,
                "refits": [a.holds_under(refits)[0] if len(a) else np.nan for a in advice],
                "reasons": [a.reasons.feature.tolist() for a in advice],
            }
            sides.append(pd.DataFrame(side))
    full, own = sides
    firsts = list(zip((each[:1] for each in full.reasons), own.reasons, strict=True))
    return pd.DataFrame(
        {
            "table": table.name,
            "prototypes": len(few),
            "closest": own.closest / full.closest,
            "effort": own.effort / full.effort,
            **{name: own[name] for name in ("sturdy", "refits")},
            **{f"{name}_on_records": full[name] for name in ("sturdy", "refits")},
            "same_first_reason": [first == ours[:1] for first, ours in firsts],
            "among_four": [{*first} <= {*ours} for first, ours in firsts],
        }
    ).to_dict("records")


def _closest(task: Task, front: moc.ParetoSet) -> float:
    """On the records' ranges, since those of prototypes are narrower and so scale it otherwise."""
    return task.explainer.evaluate(front.original, front.valid.rows, task.target).distance.min()


def _time(table: Table) -> Records:
    data = lengthened(table, MILLION, np.random.default_rng(0))
    start = time.process_time()
    few = moc.prototypes(data)
    name = f"{table.name}, {len(data):,} by {data.shape[1]}"
    return [{"table": name, "prototypes": len(few), "seconds": time.process_time() - start}]


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Means, but the median for effort."""
    parts = results, results.dropna(subset="closest").assign(table="all", prototypes=np.nan)
    groups = pd.concat(parts).set_index("table").astype(float).groupby("table", sort=False)
    return (
        groups.mean()
        .assign(effort=groups.effort.median(), worst=groups.closest.max())
        .reset_index()
    )
