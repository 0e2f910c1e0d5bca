"""Each method is set up for a task, and then maps a one-row frame to a frame of answers."""

import re
from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd

from benchmarks.methods import baselines, peers
from benchmarks.tasks import Task
from moc.common.checks import require_known

Method = Callable[[pd.DataFrame], pd.DataFrame]


def ours(task: Task) -> Method:
    def explain(row: pd.DataFrame) -> pd.DataFrame:
        front = task.explainer.explain(row, task.target, constraints=task.constraints)
        return pd.concat([front.rows, front.strategies().rows])

    explain(task.rows.iloc[[0]])  # loads the compiled kernels
    return explain


def _baseline(search: baselines.Search, task: Task) -> Method:
    return partial(baselines.run, search, task)


BLACK_BOX, IN_ITS_TIME = "moc, black box", ", equal time"
SEARCHES = {
    "random search": baselines.random_search,
    "stock NSGA-II": baselines.stock_nsga2,
    "weighted sum": baselines.weighted_sums,
}
METHODS: dict[str, Callable[[Task], Method]] = {
    "moc": ours,
    BLACK_BOX: lambda task: ours(task.hidden()),
    "DiCE random": partial(peers.dice, method="random"),
    "DiCE genetic": partial(peers.dice, method="genetic"),
    "NICE": peers.nice,
    "nearest valid row": baselines.nearest_valid_row,
    **{
        name + limit: partial(_baseline, search)
        for limit in ("", IN_ITS_TIME)
        for name, search in SEARCHES.items()
    },
}
"""Those of equal time also take the seconds that moc needed for the row as a black box."""


def spelled(name: str) -> str:
    """The name as it is typed, such as ``moc-black-box``."""
    return "-".join(re.findall(r"[^\W_]+", name.casefold()))


def choose(typed: Iterable[str]) -> tuple[str, ...]:
    """The methods in our order, with the black box if one of them needs its time."""
    names, chosen = {spelled(name): name for name in METHODS}, set()
    for each in map(spelled, typed):
        require_known(each, names, "method", "--methods")
        chosen.add(names[each])
    if any(name.endswith(IN_ITS_TIME) for name in chosen):
        chosen.add(BLACK_BOX)
    return tuple(name for name in METHODS if name in chosen)
