"""Wall-clock time with ``OMP_NUM_THREADS`` unset over that with 1, beside busy processes."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from statistics import median
from typing import Any
from unittest.mock import patch

import joblib
import pandas as pd

from benchmarks.options import Case, Options, Records
from benchmarks.processes import in_new_process
from benchmarks.tasks import Task, make_task

NEEDS_EVERY_CORE = True

# Each has its module, its class, and the arguments for many threads and for one.
_OTHERS: dict[str, tuple[str, str, dict[str, Any], dict[str, Any]]] = {
    "forest, n_jobs=-1": ("sklearn.ensemble", "RandomForest", {"n_jobs": -1}, {"n_jobs": 1}),
    "XGBoost": ("xgboost", "XGB", {}, {}),
    "LightGBM": ("lightgbm", "LGBM", {"verbose": -1}, {"verbose": -1, "n_jobs": 1}),
    "CatBoost": (
        "catboost",
        "CatBoost",
        *[{"iterations": 100, "verbose": 0, "allow_writing_files": False}] * 2,
    ),
}
# It ends by itself if the benchmark is killed.
_SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"


def cases(options: Options) -> list[Case]:
    table = options.tables("juice")[0]
    others = [name for name, (module, *_) in _OTHERS.items() if find_spec(module)]
    kinds = [*options.kinds("boosted", "net"), *([] if options.quick or options.models else others)]
    return [partial(_run, table, kind, options.n_rows(2), options.quick) for kind in kinds]


def _run(table: Any, kind: str, n_rows: int, quick: bool) -> Records:
    task, seconds = make_task(table, "linear" if kind in _OTHERS else kind, n_rows), {}
    for threads in ("unset", "1"):
        own = _with_other_model(task, kind, threads) if kind in _OTHERS else task
        environment = {name: v for name, v in os.environ.items() if "_NUM_THREADS" not in name}
        environment |= {} if threads == "unset" else {"OMP_NUM_THREADS": threads}
        with patch.dict(os.environ, environment, clear=True):
            seconds[threads] = in_new_process(_time_calls, own, quick)
    return [
        {"model": kind, "call": call, "unset": unset, "one thread": seconds["1"][call]}
        for call, unset in seconds["unset"].items()
    ]


def _with_other_model(task: Task, kind: str, threads: str) -> Task:
    """Forests and LightGBM ignore the variable, so for one thread they have ``n_jobs=1``."""
    module, name, many, one = _OTHERS[kind]
    train, model = task.train, task.model[:-1]
    name += "Regressor" if train.is_regression else "Classifier"
    last = getattr(import_module(module), name)(random_state=0, **one if threads == "1" else many)
    labels, target = train.y, task.target
    if not train.is_regression:  # XGBoost takes only numbers.
        labels, target = (train.y == target).astype(int), 1
    model.steps.append(("last", last.fit(model.transform(train.X), labels)))
    return replace(task, model=model, target=target)


def _time_calls(task: Task, quick: bool) -> dict[str, float]:
    calls = {"explain": (task, "explain"), "explain, black box": (task.hidden(), "explain")}
    if not quick:
        calls["advise"] = replace(task, rows=task.rows[:1]), "advise"
    seconds = {}
    for name, call in calls.items():
        _seconds(*call)  # This loads the compiled loops.
        n_times = 1 if quick or name == "advise" else 3
        with _other_cores_busy():
            seconds[name] = median(_seconds(*call) for _ in range(n_times))
    return seconds


def _seconds(task: Task, method: str) -> float:
    """The explainer is new, so that reading the model and refitting it are timed too."""
    start = time.perf_counter()
    ask = getattr(replace(task).explainer, method)
    for i in range(len(task.rows)):
        ask(task.rows.iloc[[i]], task.target)
    return time.perf_counter() - start


@contextmanager
def _other_cores_busy() -> Iterator[None]:
    busy = [subprocess.Popen([sys.executable, "-c", _SPIN]) for _ in range(joblib.cpu_count() - 1)]
    try:
        yield
    finally:
        for process in busy:
            process.kill()
            process.wait()


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    return results.assign(ratio=results["unset"] / results["one thread"])
