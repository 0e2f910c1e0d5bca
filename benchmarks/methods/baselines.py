"""Simple searches on the same four objectives, at moc's default budget."""

from collections.abc import Callable
from typing import Any

import moocore
import numpy as np
import pandas as pd
from pymoo.core.mixed import MixedVariableGA
from pymoo.core.problem import Problem
from pymoo.core.variable import Choice, Integer, Real
from pymoo.operators.survival.rank_and_crowding import RankAndCrowding

import moc
from benchmarks.tasks import Task

BUDGET = moc.Search().max_evaluations
POPULATION = 100
# target_gap (over the row's own), distance, n_changes (over the features), data_distance
WEIGHTINGS = [(10, 1, 0, 0), (10, 1, 1, 0), (10, 1, 0, 1), (10, 1, 1, 1)]


def nearest_valid_row(task: Task) -> Callable[[pd.DataFrame], pd.DataFrame]:
    X, predicted = task.train.X, task.model.predict(task.train.X)
    is_regression = task.train.is_regression
    valid = X[predicted >= task.target.at_least if is_regression else predicted == task.target]
    numbers, categories = task.train.numbers, task.train.categories
    spans = (X[numbers].max() - X[numbers].min()).replace(0, 1)

    def explain(row: pd.DataFrame) -> pd.DataFrame:
        own = row.iloc[0]
        allowed = (valid[list(task.fixed)] == own[list(task.fixed)]).all(axis=1)
        for name in task.increase:
            allowed &= valid[name] >= own[name]
        apart = (abs(valid[numbers] - own[numbers].astype(float)) / spans).sum(axis=1)
        apart += (valid[categories] != own[categories]).sum(axis=1)
        return valid.loc[apart[allowed].nsmallest(1).index]

    return explain


def random_search(task: Task, row: pd.DataFrame) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    rows = _mix(row.iloc[[0] * BUDGET], _uniform(task, row, BUDGET, rng), rng.random(BUDGET), rng)
    return _front(rows, _objectives(task, row, rows))


def stock_nsga2(task: Task, row: pd.DataFrame) -> pd.DataFrame:
    """pymoo's mixed-variable operators with NSGA-II's survival; the front of all that it scored."""
    X = task.train.X
    variables: dict[str, Any] = {
        name: (Integer if X[name].dtype.kind == "i" else Real)(bounds=bounds)
        for name, bounds in task.bounds(row).items()
    }
    for name in set(task.train.categories) - set(task.fixed):
        variables[name] = Choice(options=list(X[name].unique()))
    tried, scores = [], []

    class Counterfactual(Problem):
        def _evaluate(self, x: Any, out: dict[str, Any]) -> None:
            tried.append(pd.DataFrame(list(x)).assign(**row.iloc[0][list(task.fixed)]))
            scores.append(_objectives(task, row, tried[-1]))
            out["F"] = scores[-1]

    algorithm = MixedVariableGA(POPULATION, survival=RankAndCrowding())
    problem = Counterfactual(vars=dict(sorted(variables.items())), n_obj=4)
    algorithm.setup(problem, termination=("n_eval", BUDGET), seed=0).run()
    return _front(pd.concat(tried), np.vstack(scores))


def weighted_sums(task: Task, row: pd.DataFrame) -> pd.DataFrame:
    """For each weighting, the winner of a genetic search that can also reset features."""
    rng = np.random.default_rng(0)
    own_gap = task.explainer.evaluate(row, row, task.target).target_gap.iloc[0]
    originals, p = row.iloc[[0] * POPULATION], row.shape[1]
    winners = []
    for weighting in WEIGHTINGS:
        weights = np.array(weighting) / [own_gap, 1, p, 1]
        parents, losses = row.iloc[:0], np.empty(0)
        children = _mix(
            originals, _uniform(task, row, POPULATION, rng), rng.random(POPULATION), rng
        )
        for _generation in range(BUDGET // POPULATION // len(WEIGHTINGS)):
            losses = np.concatenate([losses, _objectives(task, row, children) @ weights])
            best = np.argsort(losses)[: POPULATION // 5]
            parents, losses = pd.concat([parents, children]).iloc[best], losses[best]
            mother, father = (parents.iloc[rng.integers(len(best), size=POPULATION)] for _ in "ab")
            children = _mix(mother, father, 0.5, rng)
            children = _mix(children, _uniform(task, row, POPULATION, rng), 1 / p, rng)
            children = _mix(children, originals, 0.15, rng)
        winners.append(parents.iloc[:1])
    return pd.concat(winners)


def _uniform(task: Task, row: pd.DataFrame, n: int, rng: np.random.Generator) -> pd.DataFrame:
    X = task.train.X
    values = {name: rng.choice(X[name].unique(), n) for name in task.train.categories}
    for name, (low, high) in task.bounds(row).items():
        is_whole = X[name].dtype.kind == "i"
        values[name] = rng.integers(low, high + 1, n) if is_whole else rng.uniform(low, high, n)
    return pd.DataFrame(values | {name: [row[name].iloc[0]] * n for name in task.fixed})


def _mix(a: pd.DataFrame, b: pd.DataFrame, share: Any, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame({n: np.where(rng.random(len(a)) < share, b[n], a[n]) for n in a})


def _objectives(task: Task, row: pd.DataFrame, rows: pd.DataFrame) -> Any:
    return task.explainer.evaluate(row, rows, task.target).to_numpy(float)


def _front(rows: pd.DataFrame, objectives: Any) -> pd.DataFrame:
    return rows[moocore.is_nondominated(objectives, keep_weakly=True)]
