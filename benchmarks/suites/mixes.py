"""The cleanest and the cheapest strong concrete of the same mass, against stock pymoo.

pymoo's NSGA-II starts from the data's mixes, has only these two objectives, and takes the strength
as a constraint. The factors below are illustrative.
"""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair
from pymoo.optimize import minimize

import moc
from benchmarks import tables
from benchmarks.options import Case, Options, Records
from benchmarks.tasks import Task, make_task

_PER_KG = pd.DataFrame(
    {
        "cement": (0.9, 0.11),
        "blast_furnace_slag": (0.08, 0.07),
        "fly_ash": (0.02, 0.045),
        "water": (0.0005, 0.002),
        "superplasticizer": (1.5, 2.5),
        "coarse_aggregate": (0.008, 0.015),
        "fine_aggregate": (0.005, 0.012),
    },
    index=["co2", "euros"],
).T
_PARTS = list(_PER_KG.index)
_DAYS = 28  # the age at which concrete is tested; few younger mixes can be made strong
_POPULATION, _BUDGETS = 100, (4000, 20_000)


def cases(options: Options) -> list[Case]:
    return [partial(_run, kind, options.n_rows(10)) for kind in options.kinds()]


def _run(kind: str, n_rows: int) -> Records:
    concrete, records = tables.load("concrete"), []
    task = make_task(concrete, kind, len(concrete.X))
    task = replace(task, rows=task.rows[task.rows.age == _DAYS][:n_rows])
    constraints = moc.Constraints(fixed="age", linear=moc.Linear.constant(_PARTS))
    own = {name: partial(_total, factors) for name, factors in _PER_KG.items()}
    for i in range(len(task.rows)):
        row = task.rows.iloc[[i]]
        theirs = {budget: _stock_pymoo(task, row, budget) for budget in _BUDGETS}
        for how, asked in (("as given", task), ("black box", task.hidden())):
            explainer, start = asked.explainer, time.process_time()
            front = explainer.explain(row, task.target, minimize=own, constraints=constraints)
            ours, seconds = front.valid.objectives.min(), time.process_time() - start
            case = {"model": kind, "as": how, "row": row.index[0], "seconds": seconds}
            records += [
                case | {"budget": budget, "objective": name, "ours": ours[name], "theirs": best}
                for budget, bests in theirs.items()
                for name, best in zip(own, bests, strict=True)
            ]
    return records


def _total(factors: pd.Series, new: pd.DataFrame, old: pd.Series) -> Any:
    return new[_PARTS] @ factors


class _Mixes(Problem):
    def __init__(self, task: Task, row: pd.DataFrame) -> None:
        both = pd.concat([task.train.X, row])[_PARTS]
        ends = {"xl": both.min().to_numpy(), "xu": both.max().to_numpy()}
        super().__init__(n_var=len(_PARTS), n_obj=2, n_ieq_constr=1, **ends)
        self.task, self.row, self.mass = task, row, row[_PARTS].to_numpy().sum()

    def _evaluate(self, x: Any, out: dict[str, Any], *_: Any, **__: Any) -> None:
        mixes = pd.DataFrame(x, columns=_PARTS).assign(age=self.row.age.item())
        out["F"] = x @ _PER_KG.to_numpy()
        out["G"] = self.task.target.at_least - self.task.model.predict(mixes)


class _SameMass(Repair):
    """Spread what is lacking or too much over the parts, by how much room each has."""

    def _do(self, problem: _Mixes, X: Any, **_: Any) -> Any:
        lack = problem.mass - X.sum(axis=1, keepdims=True)
        room = np.where(lack > 0, problem.xu - X, X - problem.xl)
        return X + lack * room / room.sum(axis=1, keepdims=True)


def _stock_pymoo(task: Task, row: pd.DataFrame, budget: int) -> Any:
    start = task.train.X[_PARTS].drop_duplicates().sample(_POPULATION, random_state=0).to_numpy()
    algorithm = NSGA2(pop_size=_POPULATION, sampling=start, repair=_SameMass())
    found = minimize(_Mixes(task, row), algorithm, ("n_eval", budget), seed=0)
    return [np.nan] * 2 if found.F is None else found.F.min(axis=0)


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    ours, theirs = results.ours.fillna(np.inf), results.theirs.fillna(np.inf)
    results = results.assign(ratio=results.ours / results.theirs, ahead=ours < theirs)
    return (
        results.assign(behind=ours > theirs)
        .groupby(["budget", "model", "as"], sort=False)
        .agg(
            cases=("row", "size"),
            ahead=("ahead", "sum"),
            behind=("behind", "sum"),
            mean_ratio=("ratio", "mean"),
            worst_ratio=("ratio", "max"),
            seconds=("seconds", "median"),
        )
        .sort_index(level="budget", sort_remaining=False)
        .reset_index()
    )
