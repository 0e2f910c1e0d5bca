"""Simple searches on ``Explainer.problem``, which is set up once per row.

A search is a generator of batches, so it can be stopped at moc's budget or at moc's time.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

import moocore
import numpy as np
import pandas as pd
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.termination import NoTermination

import moc
from benchmarks.tasks import Task

BUDGET = moc.Search().max_evaluations
POPULATION = 200
# target_gap (over the row's own), distance, n_changes (over the features), data_distance
WEIGHTINGS = np.array([(10, 1, 0, 0), (10, 1, 1, 0), (10, 1, 0, 1), (10, 1, 1, 1)])

Batches = Iterator[tuple[Any, Any]]  # variables, and their objectives
Search = Callable[[Any, Any, np.random.Generator], Batches]  # of a problem, and the row's variables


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


def run(search: Search, task: Task, row: pd.DataFrame, seconds: float | None = None) -> Any:
    """The front of all that it scored within the budget; or, with no budget, within the time."""
    start = time.process_time()
    problem = task.explainer.problem(row, task.target, constraints=task.constraints)
    batches = []
    for batch in search(problem, problem.encode(row)[0], np.random.default_rng(0)):
        batches.append(batch)
        n_rows = sum(len(X) for X, _ in batches)
        if n_rows >= BUDGET if seconds is None else time.process_time() - start >= seconds:
            break
    X, F = (np.vstack(parts) for parts in zip(*batches, strict=True))
    X, F = X[is_changed := F[:, 2] > 0], F[is_changed]
    return problem.decode(X[moocore.is_nondominated(F)])


def random_search(problem: Any, own: Any, rng: np.random.Generator) -> Batches:
    """Uniform values for a random few features. It needs no feedback, so its calls are large."""
    while True:
        X = _draw(problem, BUDGET // 2, rng)
        yield X, problem.evaluate(X)


def stock_nsga2(problem: Any, own: Any, rng: np.random.Generator) -> Batches:
    """pymoo's, with its default operators, from rows near the original."""
    algorithm = NSGA2(POPULATION, sampling=_near(problem, own, POPULATION, rng))
    algorithm.setup(problem, termination=NoTermination(), seed=0)
    while (offspring := algorithm.ask()) is not None:
        algorithm.evaluator.eval(problem, offspring)
        yield offspring.get("X", "F")
        algorithm.tell(infills=offspring)


def weighted_sums(problem: Any, own: Any, rng: np.random.Generator) -> Batches:
    """A genetic search for each weighting, which can also reset features. They share each call."""
    p, size = problem.n_var // 2, POPULATION // len(WEIGHTINGS)
    weights = WEIGHTINGS / [problem.evaluate(own)[0], 1, p, 1]
    X, F = np.empty((0, 2 * p)), np.empty((0, 4))
    children = _near(problem, own, POPULATION, rng)
    while True:
        scores = problem.evaluate(children)
        yield children, scores
        X, F = np.vstack([X, children]), np.vstack([F, scores])
        best = np.argsort(weights @ F.T, axis=1)[:, : size // 5]
        mother, father = (X[np.concatenate([rng.choice(of, size) for of in best])] for _ in "ab")
        children = _mix(mother, father, 0.5, rng)
        fresh = _near(problem, own, POPULATION, rng)
        fresh[:, p:] = 1
        children = _mix(_mix(children, fresh, 1 / p, rng), own, 0.15, rng)
        X, F = X[np.unique(best)], F[np.unique(best)]


def _draw(problem: Any, n: int, rng: np.random.Generator) -> Any:
    """Uniform values. The number that are switched on is uniform in its logarithm."""
    X, p = rng.uniform(problem.xl, problem.xu, (n, problem.n_var)), problem.n_var // 2
    place = rng.permuted(np.tile(np.arange(p), (n, 1)), axis=1)
    is_on = place < ((p + 1) ** rng.random((n, 1))).astype(int)
    X[:, p:] = (X[:, p:] + is_on) / 2
    return X


def _near(problem: Any, own: Any, n: int, rng: np.random.Generator) -> Any:
    """Such rows, of which half go only part of the way."""
    X, p = _draw(problem, n, rng), problem.n_var // 2
    X[: n // 2, :p] += (own[:p] - X[: n // 2, :p]) * rng.random((n // 2, 1))
    return X


def _mix(a: Any, b: Any, share: float, rng: np.random.Generator) -> Any:
    """Each feature, with its switch, comes from ``b`` by that chance."""
    return np.where(np.tile(rng.random((len(a), a.shape[1] // 2)) < share, 2), b, a)
