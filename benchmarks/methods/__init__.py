"""Each method is set up for a task, and then maps a one-row frame to a frame of answers."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import pandas as pd

from benchmarks.methods import baselines, peers
from benchmarks.tasks import Task

Method = Callable[[pd.DataFrame], pd.DataFrame]


def ours(task: Task) -> Method:
    def explain(row: pd.DataFrame) -> pd.DataFrame:
        front = task.explainer.explain(row, task.target, constraints=task.constraints)
        return pd.concat([front.rows, front.strategies().rows])

    explain(task.rows.iloc[[0]])  # loads the compiled kernels
    return explain


METHODS: dict[str, Callable[[Task], Method]] = {
    "moc": ours,
    "DiCE random": partial(peers.dice, method="random"),
    "DiCE genetic": partial(peers.dice, method="genetic"),
    **({"NICE": peers.nice} if find_spec("nice") else {}),
    "nearest valid row": baselines.nearest_valid_row,
    "random search": lambda task: partial(baselines.random_search, task),
    "stock NSGA-II": lambda task: partial(baselines.stock_nsga2, task),
    "weighted sum": lambda task: partial(baselines.weighted_sums, task),
}
