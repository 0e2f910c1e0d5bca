"""Time per row, and over that of DiCE random's ten answers and NICE's one. Intervals are 95%.

A black box is the same model inside a function. `model_share` is the part of the time that is spent
in the model. The ratios of time in the last lines are geometric means.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.intervals import with_interval
from benchmarks.methods import BLACK_BOX
from benchmarks.models import metered
from benchmarks.options import Case, Methods, Options, Records
from benchmarks.scorer import run_methods
from benchmarks.tables import Table
from benchmarks.tasks import Task, make_task

_DICE, _BATCH, _ADVICE = "DiCE random", "moc, batch", "moc, advice batch"
_YARDSTICKS = {"time_over_dice": _DICE, "time_over_nice": "NICE", "time_over_batch": _BATCH}
_KEYS = ["table", "model", "row"]
DEFAULT_METHODS = ("moc", BLACK_BOX, _DICE, "NICE")


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(32), options.chosen(DEFAULT_METHODS))
        for table in options.tables("juice", "insurance")
        for kind in options.kinds("boosted", "forest")
    ]


def _run(table: Table, kind: str, n_rows: int, methods: Methods) -> Records:
    task = make_task(table, kind, n_rows)
    records = run_methods(methods, task)
    for name, each in (("moc", task), (BLACK_BOX, task.hidden())):
        if alone := [record for record in records if record["method"] == name]:
            times = _per_row(each.explainer.explain_many, each)
            records += [one | {"method": f"{name}, batch"} | times for one in alone]
    if alone := [record for record in records if record["method"] == "moc"]:
        # Advice answers another question, so it has a time and no score.
        advice = {"method": _ADVICE} | _per_row(task.explainer.advise_many, task)
        records += [{key: one[key] for key in _KEYS} | advice for one in alone]
    return records


def _per_row(many: Callable[..., Any], task: Task) -> dict[str, float]:
    many(task.rows[:1], task.target)  # This does what is done once per target, such as the refits.
    with metered() as usage:
        start = time.process_time()
        answers = [each.rows for each in many(task.rows, task.target)]
        seconds = time.process_time() - start
    totals = {
        "seconds": seconds,
        "model_seconds": usage.seconds,
        "model_calls": usage.calls,
        "model_rows": usage.rows,
    }
    return {name: total / len(answers) for name, total in totals.items()}


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """A ratio is left out if the method that it divides by did not run."""
    for column, method in _YARDSTICKS.items():
        if len(theirs := results.loc[results.method == method, [*_KEYS, "seconds", "distance"]]):
            names = {"seconds": column, "distance": f"distance of {method}"}
            results = results.merge(theirs.rename(columns=names), on=_KEYS)
    parts = [*results.groupby(["table", "model"], sort=False), (("all", "all"), results)]
    return pd.DataFrame(
        {"table": table, "model": model, "method": method} | _line(method, rows)
        for (table, model), part in parts
        for method, rows in part.groupby("method", sort=False)
    )


@np.errstate(divide="ignore", invalid="ignore")  # A call can be too short for the clock.
def _line(method: str, rows: pd.DataFrame) -> dict[str, Any]:
    line = {
        "success": rows.success.mean(),
        "seconds": rows.seconds.mean(),
        "model_share": rows.model_seconds.sum() / rows.seconds.sum(),
    }
    for column in rows.columns.intersection(list(_YARDSTICKS)):
        is_shown = column != "time_over_batch" or method == _ADVICE
        line[column] = with_interval(rows, partial(_time_over, column), 3) if is_shown else ""
    if (dice := rows.get(f"distance of {_DICE}")) is not None:
        line["times_closer"] = (
            dice.where(rows.success == 1).mean() / rows.distance.where(dice.notna()).mean()
        )
    return line


def _time_over(column: str, rows: pd.DataFrame) -> float:
    cell = pd.factorize(rows.table + rows.model)[0]
    ratios = np.bincount(cell, rows.seconds) / np.bincount(cell, rows[column])
    return float(np.exp(np.log(ratios).mean()))
