"""Time per row over that of DiCE random's ten answers, in the same run. Intervals are 95%.

A black box is the same model inside a function. The last lines are geometric means.
"""

import time
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.intervals import with_interval
from benchmarks.methods import BLACK_BOX, METHODS
from benchmarks.options import Case, Options, Records
from benchmarks.scorer import run_methods
from benchmarks.tables import Table
from benchmarks.tasks import make_task

_DICE = "DiCE random"
_IN_TURN = [name for name in ("moc", BLACK_BOX, _DICE, "NICE") if name in METHODS]


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(32))
        for table in options.tables("juice", "insurance")
        for kind in options.kinds("boosted", "forest")
    ]


def _run(table: Table, kind: str, n_rows: int) -> Records:
    task = make_task(table, kind, n_rows)
    records = run_methods(_IN_TURN, task)
    for name, each in (("moc", task), (BLACK_BOX, task.hidden())):
        explain = partial(each.explainer.explain_many, each.rows, each.target)
        start = time.process_time()
        fronts = [front.rows for front in explain()]
        seconds = (time.process_time() - start) / max(len(fronts), 1)
        alone = [record for record in records if record["method"] == name]
        records += [one | {"method": f"{name}, batch", "seconds": seconds} for one in alone]
    return records


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    keys = ["table", "model", "row"]
    dice = results.loc[results.method == _DICE, [*keys, "seconds", "distance"]]
    results = results.merge(dice, on=keys, suffixes=("", "_dice"))
    parts = [*results.groupby(["table", "model"], sort=False), (("all", "all"), results)]
    return pd.DataFrame(
        {
            "table": table,
            "model": model,
            "method": method,
            "success": rows.success.mean(),
            "seconds": rows.seconds.mean(),
            "time_over_dice": with_interval(rows, _time_over_dice, 3),
            "times_closer": rows.distance_dice.where(rows.success == 1).mean()
            / rows.distance.where(rows.distance_dice.notna()).mean(),
        }
        for (table, model), part in parts
        for method, rows in part.groupby("method", sort=False)
    )


def _time_over_dice(rows: pd.DataFrame) -> float:
    cell = pd.factorize(rows.table + rows.model)[0]
    ratios = np.bincount(cell, rows.seconds) / np.bincount(cell, rows.seconds_dice)
    return float(np.exp(np.log(ratios).mean()))
