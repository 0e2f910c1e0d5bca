"""Seconds for ``allocate`` on a retention campaign, and its gain against a proved upper bound."""

import time
from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import expit

import moc
from benchmarks.models import ESTIMATORS
from benchmarks.options import Case, Options, Records
from moc.common.arrays import Floats

_CUSTOMERS = 3_000
_BUDGETS_PER_ROW = (0.1, 3, 30, 150)  # in euros; the first serves about one row in 1,000
# Up to this budget the bound is the exact optimum, as the dual bound is loose for few served rows.
_MOST_FOR_A_TABLE = 2_000
_WANTED = 0.8  # the probability of staying
_OFFERS = moc.Constraints(
    fixed=["tenure", "calls"], decrease=["fee"], increase=["support", "gigabytes"]
)


def cases(options: Options) -> list[Case]:
    n_rows, n_fronts = options.n_rows(10_000, quick=500), 4 if options.quick else 200
    return [partial(_run, kind, n_rows, n_fronts) for kind in options.kinds("boosted", "linear")]


def _euros(new: pd.DataFrame, old: pd.Series) -> pd.Series:
    extras = 90 * (new.support - old.support) + 7 * (new.gigabytes - old.gigabytes)
    return 12 * (old.fee - new.fee) + extras


def _customers(rng: np.random.Generator) -> tuple[pd.DataFrame, Floats]:
    """Simulated customers, and whether each stayed."""
    ends = {"fee": (20, 121), "support": (0, 2), "gigabytes": (0, 51), "tenure": (0, 72)}
    data = pd.DataFrame({name: rng.integers(*each, _CUSTOMERS) for name, each in ends.items()})
    data["calls"] = rng.poisson(2, _CUSTOMERS)
    return data, rng.random(_CUSTOMERS) < expit(1.5 + data @ [-0.035, 0.8, 0.03, 0.02, -0.3])


def _optimum(offers: Iterable[tuple[Floats, Floats]], budget: int) -> float:
    """From each row's costs in whole euros and its gains, by a table of the best for each sum."""
    best = np.zeros(budget + 1)
    for costs, gains in offers:
        at_cost, before = np.zeros(budget + 1), best.copy()
        np.maximum.at(at_cost, costs[costs <= budget].astype(int), gains[costs <= budget])
        for cost in np.flatnonzero(np.diff(np.maximum.accumulate(at_cost), prepend=0)):
            best[cost:] = np.maximum(best[cost:], before[: budget + 1 - cost] + at_cost[cost])
    return float(best[-1])


def _run(kind: str, n_rows: int, n_fronts: int) -> Records:
    """Searches take far longer than the allocation, so rows share fronts but differ in value."""
    rng = np.random.default_rng(0)
    data, stayed = _customers(rng)
    model = ESTIMATORS[kind][0]().fit(data, stayed)
    rows = data[~model.predict(data)][:n_fronts]
    fronts = moc.Explainer(model, data).explain_many(
        rows,
        moc.Probability(True, at_least=_WANTED),
        constraints=_OFFERS,
        minimize={"euros": _euros},
    )
    which, values = np.arange(n_rows) % n_fronts, rng.lognormal(6, 0.5, n_rows)
    batch, gaps = fronts[which], _WANTED - model.predict_proba(rows)[:, 1]
    tables = [front.objectives for front in fronts]
    costs = [table.euros.to_numpy() for table in tables]
    drops = [gap - table.target_gap.to_numpy() for gap, table in zip(gaps, tables, strict=True)]

    def upper_bound(log_price: float, budget: float) -> float:
        """By weak duality, no allocation gains more than this, whatever the price."""
        price = np.exp(log_price)
        profits = (np.outer(values[which == i], d) - price * costs[i] for i, d in enumerate(drops))
        return float(price * budget + sum(each.max(axis=1, initial=0).sum() for each in profits))

    records = []
    for budget in np.multiply(_BUDGETS_PER_ROW, n_rows):
        start = time.process_time()
        table = batch.allocate(budget, cost="euros", value=values)
        seconds = time.process_time() - start
        bound = minimize_scalar(upper_bound, bounds=(-10, 10), args=(budget,)).fun
        if budget <= _MOST_FOR_A_TABLE:
            offers = ((costs[i], value * drops[i]) for i, value in zip(which, values, strict=True))
            bound = _optimum(offers, int(budget))
        records.append(
            {
                "model": kind,
                "rows": n_rows,
                "counterfactuals": sum(len(costs[i]) for i in which),
                "budget": budget,
                "unspent": budget - table.cost.sum(),
                "served": table.counterfactual.count(),
                "seconds": seconds,
                "gap_to_bound": 1 - table.gain.sum() / bound,
            }
        )
    return records


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    return results
