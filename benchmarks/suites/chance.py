"""Whether a plan's stated chance comes true, and what two simpler rules reach at equal effort."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import moc
from benchmarks.options import Case, Options, Records
from benchmarks.suites.advice import CLEARLY_REJECTED, MOST_CHANGES, TABLES
from benchmarks.tables import Table
from benchmarks.tasks import Task, make_task
from moc.views.plots.style import BLUE, GREEN, GREY, ORANGE, VERMILION

RARE = "defaults", "medicaid", "callbacks"  # Under a tenth of their rows have the wanted class.
REFITS, BANDS = 30, (0, 0.5, 0.7, 0.845, 1)
OURS = {"no labels": BLUE, "labels": GREEN, "function": ORANGE}
THRESHOLDS = {"margin": (0.5, 0.6, 0.7, 0.8, 0.9, 0.97), "RobX": (0.3, 0.45, 0.6, 0.75, 0.9)}
ROBX_DRAWS, ROBX_NOISE = 16, 0.1  # The noise is a share of each number's range.
RULES = moc.Constraints(max_changes=MOST_CHANGES)
ROW = ["table", "model", "row"]


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(20), 3 if options.quick else REFITS)
        for table in options.tables(*TABLES, *RARE)
        if not table.is_regression
        for kind in options.kinds("boosted", "forest")
    ]


def _run(table: Table, kind: str, n_rows: int, n_refits: int) -> Records:
    task = make_task(table, kind, len(table.X))
    if task.rows.empty or (rows := task.rows[_score(task, task.rows) < CLEARLY_REJECTED]).empty:
        return []
    rows, train = rows[:n_rows], task.train
    refits = moc.refit(task.model, train.X, train.y, n=n_refits, random_state=1)
    records = []
    for method, setting, batch, seconds in _batches(task, rows):
        found = [
            (i, advice)
            for i, advice in zip(batch.summary().index, batch, strict=True)
            if advice.status == "found"
        ]
        where = {"table": table.name, "model": kind, "method": method, "setting": setting}
        where |= {"n_rows": len(rows), "first_call": seconds}
        lines = [
            where | {"row": i, "plan": j, "sturdy": sturdy, "chance": chance, "effort": effort}
            for i, advice in found
            for j, (sturdy, chance, effort) in enumerate(
                zip(advice.sturdy, advice.chance, advice.effort, strict=True)
            )
        ]
        plans = pd.concat([rows[:0], *(advice.rows for _, advice in found)])
        for model in refits if lines else ():
            for line, label in zip(lines, model.predict(plans), strict=True):
                line["holds"] = line.get("holds", 0) + (label == task.target) / n_refits
        records += lines
    return records


def _batches(task: Task, rows: pd.DataFrame) -> Iterator[tuple[str, float, Any, float]]:
    """The baselines are moc's own search with no caution, so only the rule of safety differs.

    They run on the rows for which moc has a sturdy plan, as only those are compared.
    """
    build = partial(moc.Explainer, data=task.train.X, categorical=task.train.categories)
    hidden = build(partial(_score, task)), moc.Value(at_least=0.5 + 1e-9)
    ours = (
        (task.explainer, task.target),
        (build(task.model, labels=task.train.y), task.target),
        hidden,
    )
    for method, (explainer, target) in zip(OURS, ours, strict=True):
        start = time.process_time()
        explainer.advise(rows[:1], target, constraints=RULES)
        seconds = time.process_time() - start
        for caution in (0, 1):
            batch = explainer.advise_many(rows, target, constraints=RULES, caution=caution)
            yield method, caution, batch, seconds
        if explainer is task.explainer:
            compared = rows[batch.summary().sturdy]
    robx = build(partial(_stability, task))
    for method, explainer, target in (
        ("margin", task.explainer, partial(moc.Probability, task.target)),
        ("RobX", robx, moc.Value),
    ):
        for least in THRESHOLDS[method]:
            wanted = target(at_least=least + 1e-9)
            batch = explainer.advise_many(compared, wanted, constraints=RULES, caution=0, k=1)
            yield method, least, batch, np.nan


def _score(task: Task, rows: pd.DataFrame) -> Any:
    return task.model.predict_proba(rows)[:, list(task.model.classes_).index(task.target)]


def _stability(task: Task, rows: pd.DataFrame) -> Any:
    """RobX's test: the mean less the deviation of the probability under noise. A miss gets less."""
    X, numbers = task.train.X, task.train.numbers
    half = np.random.default_rng(0).normal(0, ROBX_NOISE, (ROBX_DRAWS // 2, len(numbers)))
    noise = np.vstack([half, -half]) * np.ptp(X[numbers].to_numpy(float), axis=0)
    near = rows.iloc[np.repeat(np.arange(len(rows)), ROBX_DRAWS)].astype(
        dict.fromkeys(numbers, float)
    )
    near[numbers] += np.tile(noise, (len(rows), 1))
    scores = _score(task, near).reshape(len(rows), ROBX_DRAWS)
    stability, own = scores.mean(axis=1) - scores.std(axis=1), _score(task, rows)
    return np.where(own > 0.5, stability, np.minimum(stability, own - 0.5))


def _sturdy_firsts(results: pd.DataFrame, method: str = "no labels") -> pd.DataFrame:
    return results.query("method == @method and setting == 1 and plan == 0 and sturdy")


def _curve(results: pd.DataFrame, method: str, ours: pd.DataFrame) -> pd.DataFrame:
    """A baseline's mean effort and survival on our rows, for each of its thresholds.

    A row for which a threshold is out of reach keeps its plan from the highest one that is not.
    """
    own = results[results.method == method].merge(ours[ROW])
    means = {
        name: own.pivot(index=ROW, columns="setting", values=name)
        .ffill(axis=1)
        .bfill(axis=1)
        .mean()
        for name in ("effort", "holds")
    }
    return pd.DataFrame(means).sort_values("effort")


def _calibration(results: pd.DataFrame, method: str) -> pd.DataFrame:
    plans = results[results.method == method].dropna(subset="chance")
    bands = plans.groupby(pd.cut(plans.chance, BANDS), observed=True)
    return bands[["chance", "holds"]].mean().assign(plans=bands.size())


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Sturdy first plans over all tables and by table, and then all plans by their chance."""
    lines = []
    parts = [("all", method, results) for method in OURS]
    parts += [(name, "no labels", own) for name, own in results.groupby("table", sort=False)]
    for name, method, part in parts:
        ours, n_rows = _sturdy_firsts(part, method), part.groupby(ROW[:2]).n_rows.first().sum()
        line = {"table": name, "method": method, "n": n_rows, "sturdy": len(ours) / n_rows}
        line |= dict(ours[["chance", "holds", "effort"]].mean())
        for baseline in THRESHOLDS if len(ours) else ():
            if len(curve := _curve(part, baseline, ours).dropna()):
                line[baseline] = np.interp(ours.effort.mean(), curve.effort, curve.holds)
        lines.append(line | {"first_call": part[part.method == method].first_call.max()})
    for method in OURS:
        for band, (chance, holds, n) in _calibration(results, method).iterrows():
            where = {"table": f"chance in {band}", "method": method}
            lines.append(where | {"n": n, "chance": chance, "holds": holds})
    return pd.DataFrame(lines)


def plot(results: pd.DataFrame, figure: Figure) -> None:
    left, right = figure.subplots(1, 2)
    left.plot([0.2, 1], [0.2, 1], ":", color=GREY)
    for method, colour in OURS.items():
        bands = _calibration(results, method)
        left.plot(bands.chance, bands.holds, "o-", color=colour, label=method)
    ours = _sturdy_firsts(results)
    for method, colour in zip(THRESHOLDS, (GREY, VERMILION), strict=True):
        curve = _curve(results, method, ours)
        right.plot(curve.effort, curve.holds, "s-", color=colour, label=method)
    right.plot(ours.effort.mean(), ours.holds.mean(), "o", color=BLUE, ms=9, label="sturdy plans")
    left.set(xlabel="stated chance", ylabel="share of real refits that accept the plan")
    right.set(xlabel="mean effort, on the rows with a sturdy plan")
    for ax in (left, right):
        ax.legend(loc="lower right")
