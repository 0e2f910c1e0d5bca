"""The first plan of each method, for clearly rejected rows and with at most three changes."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pandas as pd

import moc
from benchmarks.judge import Judge
from benchmarks.methods import peers
from benchmarks.options import Case, Options, Records
from benchmarks.scorer import OutOfTime, time_limit
from benchmarks.tables import Table
from benchmarks.tasks import Task, make_task

TABLES = "wives", "attrition", "benefits", "colleges", "dementia", "juice", "unions", "wells"
CLEARLY_REJECTED, HIGH, MOST_CHANGES = 0.4, 0.8, 3
MEASURES = "found refits splines net overshot round effort changes seconds".split()  # noqa: SIM905

Method = Callable[[pd.DataFrame], pd.DataFrame]


def cases(options: Options) -> list[Case]:
    return [
        partial(_run, table, kind, options.n_rows(20))
        for table in options.tables(*TABLES)
        if not table.is_regression
        for kind in options.kinds("boosted", "forest")
    ]


def _run(table: Table, kind: str, n_rows: int) -> Records:
    task = make_task(table, kind, len(table.X))
    if task.rows.empty:
        return []
    chance = task.model.predict_proba(task.rows)[:, list(task.model.classes_).index(task.target)]
    # Advice leaves protected features alone, so the other methods have to as well.
    fixed = task.explainer.features.query("note.str.contains('leaves it alone')").feature
    task = replace(task, rows=task.rows[chance < CLEARLY_REJECTED][:n_rows], fixed=tuple(fixed))
    judge, records = Judge(task), []
    for name, method in _methods(task, judge).items() if len(task.rows) else ():
        method(task.rows.iloc[[0]])  # the work that is done once per model
        for position in range(len(task.rows)):
            row, start = task.rows.iloc[[position]], time.process_time()
            plan = method(row)
            record = {"found": len(plan), "seconds": time.process_time() - start}
            record |= judge(row, plan) if len(plan) else {}
            where = {"table": table.name, "model": kind, "method": name, "row": position}
            records.append(where | record)
    return records


def _methods(task: Task, judge: Judge) -> dict[str, Method]:
    explainer, rules = task.explainer, moc.Constraints(fixed=task.fixed, max_changes=MOST_CHANGES)
    dice = peers.dice(task, "random")

    def advise(row: pd.DataFrame, caution: float = 1) -> pd.DataFrame:
        advice = explainer.advise(row, task.target, constraints=rules, caution=caution)
        return advice.rows[advice.sturdy][:1]

    def explain(row: pd.DataFrame, target: object = task.target) -> pd.DataFrame:
        return explainer.explain(row, target, constraints=rules).select(1).rows

    def best_of_dice(row: pd.DataFrame) -> pd.DataFrame:
        """DiCE has no cap on changes, so this is the least effort among those that keep it."""
        plans = []
        with suppress(Exception, OutOfTime), time_limit():  # it raises when it finds nothing
            answers = dice(row)[row.columns].astype(dict.fromkeys(task.train.numbers, float))
            answers = answers[task.model.predict(answers) == task.target]
            plans = [answers.iloc[[i]] for i in range(len(answers))]
        short = [plan for plan in plans if len(judge.changed(row, plan)) <= MOST_CHANGES]
        return min(short, key=partial(judge.effort, row), default=row[:0])

    return {
        "advise": advise,
        "advise, caution 2": partial(advise, caution=2),
        "explain": explain,
        f"explain at {HIGH}": partial(explain, target=moc.Probability(task.target, at_least=HIGH)),
        "DiCE random": best_of_dice,
    }


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """All methods over all tables, and then ``advise`` by table. Only ``found`` counts misses."""
    results = results.reindex(columns=["table", "method", *MEASURES])
    parts = results.assign(table="all"), results[results.method == "advise"]
    groups = pd.concat(parts).groupby(["table", "method"], sort=False)
    return groups.mean().assign(rows=groups.size()).reset_index()
