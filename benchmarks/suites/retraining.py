"""How often the closest counterfactual survives retraining, against what that costs."""

from functools import partial
from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure

import moc
from benchmarks.options import Case, Options, Records
from benchmarks.tables import Table
from benchmarks.tasks import make_task
from moc.views.plots.style import literal

REFITS = (0, 3, 10, 30)
UNSEEN = 30


def cases(options: Options) -> list[Case]:
    refits, unseen = ((0, 3), 3) if options.quick else (REFITS, UNSEEN)
    return [
        partial(_run, table, kind, options.n_rows(30), refits, unseen)
        for table in options.tables("credit", "mortgages", "concrete")
        for kind in options.kinds("boosted")
    ]


def _run(table: Table, kind: str, n_rows: int, refits: tuple[int, ...], n_unseen: int) -> Records:
    task = make_task(table, kind, n_rows)
    X, y = task.train.X, task.train.y
    seen = moc.refit(task.model, X, y, n=max(refits), random_state=0)
    unseen = moc.refit(task.model, X, y, n=n_unseen, random_state=1)
    records = []
    for n in refits:
        batch = moc.Explainer([task.model, *seen[:n]], X).explain_many(task.rows, task.target)
        for position, front in enumerate(batch):
            closest = front.valid[:1]
            records.append(
                {
                    "table": table.name,
                    "model": kind,
                    "models_searched": n + 1,
                    "row": position,
                    "success": len(closest),
                    "survival": closest.holds_under(unseen).sum(),  # 0 if there is no answer
                    "distance": closest.objectives.distance.min(),
                }
            )
    return records


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    groups = results.groupby(["table", "model", "models_searched"], sort=False)
    summary = groups[["success", "survival", "distance"]].mean()
    alone = summary.distance.groupby(["table", "model"]).transform("first")
    return summary.assign(rows=groups.size(), times_farther=summary.distance / alone).reset_index()


def plot(results: pd.DataFrame, figure: Figure) -> None:
    ax = figure.subplots()
    looks = cycle([("o-", "#0072B2"), ("s-", "#E69F00"), ("^-", "#009E73"), ("D-", "#CC79A7")])
    for (table, kind), curve in summarise(results).groupby(["table", "model"], sort=False):
        line, colour = next(looks)
        label = literal(f"{table}, {kind}")
        ax.plot(curve.times_farther, curve.survival, line, color=colour, label=label)
        for point in curve[1:].itertuples():
            where = point.times_farther, point.survival
            ax.annotate(
                str(point.models_searched),
                where,
                (4, -12),
                textcoords="offset points",
                color=colour,
            )
    ax.axhline(0.9, color="grey", linestyle=":")
    ax.set_xlabel("mean distance over that under one model (the numbers count the models searched)")
    ax.set_ylabel("share of unseen models that agree")
    ax.legend(loc="lower right")
