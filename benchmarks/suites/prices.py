"""The least own cost that the search finds, over brute force's, on grids of 100,000 rows or more.

The features that matter most may change, and each has random prices. ``advise`` has no
safety margin here, but still keeps to round values and to plans that may be overshot.
"""

import math
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import moc
from benchmarks import grids, tables
from benchmarks.options import Case, Options, Records
from benchmarks.tasks import Task, make_task

_LEAST_ROWS = 100_000
_VALUES = (9, 16, 40)  # per number, in turn; with more values, fewer features fill the grid


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(6))
        for table in options.tables(*tables.REPORTED)
        for kind in options.kinds()
    ]


@dataclass(frozen=True)
class Prices:
    """Per feature a fee for any change, and a price per unit up and down, which may be a power."""

    fees: dict[str, float]
    rates: dict[str, tuple[float, float, float]]
    surcharge: float  # on the whole bill for each change, so that it is no sum over the features

    @classmethod
    def drawn(cls, X: pd.DataFrame, numbers: list[str], rng: np.random.Generator) -> "Prices":
        fees = {n: rng.uniform(5, 60) * (n not in numbers or rng.random() < 0.4) for n in X}
        powers = {name: rng.choice([1, 1, 2]) for name in X if name in numbers}
        rates = {n: (*rng.lognormal(5, 0.7, 2) / np.ptp(X[n]) ** p, p) for n, p in powers.items()}
        return cls(fees, rates, rng.choice([0, 0.1]))

    def __call__(self, new: pd.DataFrame, old: pd.Series) -> Any:
        changed = {name: new[name].to_numpy() != old[name] for name in self.fees}
        total = sum(fee * changed[name] for name, fee in self.fees.items())
        for name, (up, down, power) in self.rates.items():
            move = new[name].to_numpy() - old[name]
            total = total + np.where(move > 0, up, down) * abs(move) ** power
        return total * (1 + self.surcharge * sum(changed.values()))


def _run(table: tables.Table, kind: str, n_rows: int) -> Records:
    task, rng, records = make_task(table, kind, n_rows), np.random.default_rng(0), []
    X, names = task.train.X, grids.by_importance(task)
    for i in range(len(task.rows)):
        row, values = task.rows.iloc[[i]], {}
        steps = {name: grids.step_for(X[name], _VALUES[i % 3]) for name in table.numbers}
        for name in names:
            if math.prod(map(len, values.values())) < _LEAST_ROWS:
                values[name] = grids.allowed_values(X[name], row[name].item(), steps.get(name))
        every, prices = grids.combinations(values), Prices.drawn(X[[*values]], [*steps], rng)
        if len(every) < _LEAST_ROWS:
            continue
        costs = prices(every, row.iloc[0])
        case = {"table": table.name, "model": kind, "row": row.index[0], "grid": len(every)}
        for how, asked in (("as given", task), ("black box", task.hidden())):
            # A forest may accept a tie, which the black box never does, so each has its own least.
            if np.isinf(least := _least(asked, row, every, costs)):
                continue
            for call, found, seconds in _ours(asked, row, steps, [*values], prices):
                records.append(
                    case | {"call": call, "as": how, "ratio": found / least, "seconds": seconds}
                )
    return records


def _least(task: Task, row: pd.DataFrame, every: pd.DataFrame, costs: Any) -> float:
    """Score the grid from its cheapest row up, until one is valid."""
    for part in np.array_split(np.argsort(costs), max(len(costs) // 10_000, 1)):
        if len(valid := part[~task.misses(grids.varied(row, every.iloc[part]))]):
            return float(costs[valid[0]])
    return np.inf


def _ours(task: Task, row: pd.DataFrame, steps: Any, names: list[str], prices: Prices) -> Any:
    options = {"categorical": task.train.categories, "sentinels": [], "one_hot": {}}
    explainer = moc.Explainer(task.model, task.train.X, steps=steps, data_rules=False, **options)
    start, only = time.process_time(), moc.Constraints(only=names)
    front = explainer.explain(row, task.target, minimize={"cost": prices}, constraints=only)
    yield "explain", front.valid.objectives.cost.min(), time.process_time() - start
    start = time.process_time()
    advice = explainer.advise(row, task.target, effort=prices, constraints=only, caution=0)
    yield "advise", min(advice.effort, default=np.nan), time.process_time() - start


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    results = pd.concat([results, results.assign(model="all")])
    return (
        results.assign(found=results.ratio.notna(), is_least=results.ratio < 1 + 1e-9)
        .groupby(["call", "model", "as"], sort=False)
        .agg(
            rows=("row", "size"),
            found=("found", "sum"),
            least=("is_least", "sum"),
            mean_ratio=("ratio", "mean"),
            worst_ratio=("ratio", "max"),
            seconds=("seconds", "median"),
        )
        .reset_index()
    )
