"""The one scorer that every method's answers go through."""

import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import product
from typing import Any

import moocore
import numpy as np
import pandas as pd

from benchmarks.answers import admit
from benchmarks.methods import BLACK_BOX, IN_ITS_TIME, METHODS
from benchmarks.methods.entrants import Entrant
from benchmarks.models import Usage, metered
from benchmarks.tasks import Task

TIME_LIMIT = 10
SET_UP_LIMIT = 300  # It is long enough to train a small generative model.
_MOST_REMARKS = 5
MEASURES = [
    "success", "hypervolume", "target_gap", "distance", "n_changes", "data_distance", "n_sets",
    "seconds", "model_seconds", "model_calls", "model_rows",
]  # fmt: skip


class OutOfTime(BaseException):
    """Not an Exception, so that a peer's own handlers let it through."""


_FAILURES = Exception, OutOfTime, SystemExit


def run_methods(methods: Iterable[str | Entrant], task: Task) -> list[dict[str, Any]]:
    """One record per row and method. They take turns, so a slow spell of the machine hits all.

    A method that raises, runs out of time or returns no table of answers has failed on that row.
    """
    records, seconds = [], {}
    set_up = cache(partial(_set_up, task))
    for position, method in product(range(len(task.rows)), methods):
        name = method.name if isinstance(method, Entrant) else method
        row, usage, error = task.rows.iloc[[position]], Usage(), ""
        start = time.process_time()
        try:
            try:
                limits = [seconds[BLACK_BOX]] if name.endswith(IN_ITS_TIME) else []
                call = set_up(method)(row, *limits)  # not timed
                start = time.process_time()
                with time_limit(TIME_LIMIT), metered() as usage:
                    answers = call()
            finally:
                seconds[name] = time.process_time() - start
            if seconds[name] > TIME_LIMIT:  # A bare except can swallow the signal.
                raise OutOfTime(f"over {TIME_LIMIT} s")
            scores = score(task, row, answers)
        except _FAILURES as problem:
            error = f"{type(problem).__name__}: {' '.join(str(problem).split())[:100]}"
            scores = score(task, row, row.iloc[:0]) | {"remark": error}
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
        records.append(record | scores)
    return records


def _set_up(task: Task, method: str | Entrant) -> Callable[..., Callable[[], Any]]:
    """Do a method's work for the model. The result gives the call to be timed for a row."""
    if isinstance(method, str):
        return partial(partial, METHODS[method](task))
    call_for, X = method.set_up(task), task.train.X
    # The first call is on a row that is not scored, so no answer can be kept for later. To find
    # nothing for that row is no failure.
    first = X.iloc[[np.argmax(task.misses(X))]]
    with suppress(*_FAILURES), time_limit(SET_UP_LIMIT), metered():
        call_for(first)()
    return call_for


def score(task: Task, row: pd.DataFrame, answers: Any) -> dict[str, Any]:
    """Answers that break a constraint do not count. The best costs are those of valid answers."""
    answers, faults = admit(task, row, answers)
    objectives = task.explainer.evaluate(row, answers, task.target)
    is_valid = (objectives.target_gap == 0).to_numpy()
    own_gap = task.explainer.evaluate(row, row, task.target).target_gap.iloc[0]
    remarks = [f"discarded answers with {fault}" for fault in faults[:1]]
    if len(answers) and not is_valid.any():
        remarks.append("no answer that counts has the wanted prediction")
    return {
        "success": float(is_valid.any()),
        "hypervolume": share_of_box(objectives.to_numpy(float), own_gap, row.shape[1]),
        **objectives[is_valid].min().to_dict(),
        "target_gap": objectives.target_gap.min(),
        "n_sets": count_sets((answers != row.iloc[0]).to_numpy()[is_valid]),
        "remark": "; ".join(remarks) or ("" if len(answers) else "no answers"),
    }


def remarks(results: pd.DataFrame) -> pd.DataFrame:
    """The commonest reasons for which each method failed on a row or lost answers."""
    results = results.assign(failed=results.success == 0)[results.remark.fillna("") != ""]
    counts = results.groupby(["method", "remark"]).failed.agg(rows="size", failed="sum")
    counts = counts.reset_index().sort_values(
        ["method", "failed", "rows"], ascending=[True, False, False]
    )
    return counts.groupby("method").head(_MOST_REMARKS)


def share_of_box(objectives: Any, own_gap: float, n_features: int) -> float:
    """The hypervolume up to the MOC paper's reference point, as a share of the most possible."""
    reference = np.array([own_gap, 1, n_features, 1])
    inside = objectives[(objectives < reference).all(axis=1)]
    return (
        float(moocore.hypervolume(inside, ref=reference) / reference.prod()) if len(inside) else 0
    )


def count_sets(changed: Any) -> int:
    """Diversity: the sets of changed features that contain no other valid answer's set."""
    sets, count = np.unique(changed, axis=0).astype(bool), 0
    while len(sets):  # To compare all pairs at once would run out of memory on many answers.
        sets, count = sets[~sets[:, sets[sets.sum(axis=1).argmin()]].all(axis=1)], count + 1
    return count


@contextmanager
def time_limit(seconds: float = TIME_LIMIT) -> Iterator[None]:
    def stop(*_: Any) -> None:
        raise OutOfTime(f"over {seconds} s")

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
