"""The one scorer that every method's answers go through."""

import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import product
from typing import Any

import moocore
import numpy as np
import pandas as pd

from benchmarks.methods import BLACK_BOX, IN_ITS_TIME, METHODS
from benchmarks.models import Usage, metered
from benchmarks.tasks import Task

TIME_LIMIT = 10
MEASURES = [
    "success", "hypervolume", "target_gap", "distance", "n_changes", "data_distance", "n_sets",
    "seconds", "model_seconds", "model_calls", "model_rows",
]  # fmt: skip


class OutOfTime(BaseException):
    """Not an Exception, so that a peer's own handlers let it through."""


def run_methods(names: Iterable[str], task: Task) -> list[dict[str, Any]]:
    """One record per row and method. They take turns, so a slow spell of the machine hits all.

    A method that raises or runs out of time has failed on that row.
    """
    records, seconds = [], {}
    set_up = cache(lambda name: METHODS[name](task))
    for position, name in product(range(len(task.rows)), names):
        row = task.rows.iloc[[position]]
        start, usage, error, answers = time.process_time(), Usage(), "", row.iloc[:0]
        try:
            method = set_up(name)  # not timed
            limits = [seconds[BLACK_BOX]] if name.endswith(IN_ITS_TIME) else []
            start = time.process_time()
            with time_limit(), metered() as usage:
                answers = method(row, *limits)
        except (Exception, OutOfTime) as problem:
            error = f"{type(problem).__name__}: {' '.join(str(problem).split())[:100]}"
        seconds[name] = time.process_time() - start
        record = {
            "table": task.train.name,
            "model": task.kind,
            "constrained": bool(task.fixed),
            "row": position,
            "method": name,
            "error": error,
            "seconds": seconds[name],
            "model_seconds": usage.seconds,
            "model_calls": usage.calls,
            "model_rows": usage.rows,
        }
        records.append(record | score(task, row, answers))
    return records


def score(task: Task, row: pd.DataFrame, answers: pd.DataFrame) -> dict[str, float]:
    """Answers that break a constraint do not count. The best costs are those of valid answers."""
    X, own = task.train.X, row.iloc[0]
    answers = answers[X.columns].astype(dict.fromkeys(task.train.numbers, float))
    answers = answers.round(dict.fromkeys(X.select_dtypes("integer"), 0)).astype(X.dtypes)
    changed = answers != own
    allowed = changed.any(axis=1) & ~changed[list(task.fixed)].any(axis=1)
    for name in task.increase:
        allowed &= answers[name] >= own[name]
    objectives = task.explainer.evaluate(row, answers[allowed.to_numpy()], task.target)
    is_valid = (objectives.target_gap == 0).to_numpy()
    own_gap = task.explainer.evaluate(row, row, task.target).target_gap.iloc[0]
    return {
        "success": float(is_valid.any()),
        "hypervolume": share_of_box(objectives.to_numpy(float), own_gap, X.shape[1]),
        **objectives[is_valid].min().to_dict(),
        "target_gap": objectives.target_gap.min(),
        "n_sets": count_sets(changed.to_numpy()[allowed.to_numpy()][is_valid]),
    }


def share_of_box(objectives: Any, own_gap: float, n_features: int) -> float:
    """The hypervolume up to the MOC paper's reference point, as a share of the most possible."""
    reference = np.array([own_gap, 1, n_features, 1])
    inside = objectives[(objectives < reference).all(axis=1)]
    return (
        float(moocore.hypervolume(inside, ref=reference) / reference.prod()) if len(inside) else 0
    )


def count_sets(changed: Any) -> int:
    """Diversity: the sets of changed features that contain no other valid answer's set."""
    sets = np.unique(changed, axis=0).astype(int)
    return int(((sets @ sets.T == sets.sum(axis=1)).sum(axis=1) == 1).sum())


@contextmanager
def time_limit() -> Iterator[None]:
    def stop(*_: Any) -> None:
        raise OutOfTime(f"over {TIME_LIMIT} s")

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, TIME_LIMIT)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
