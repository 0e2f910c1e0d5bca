"""What a method returned, as rows that can be scored."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.tasks import Task
from moc.common.checks import listing

_LARGEST = 2.0**63  # A column of whole numbers holds nothing larger.


def admit(task: Task, row: pd.DataFrame, answers: Any) -> tuple[pd.DataFrame, list[str]]:
    """The answers that count, and why any others do not. One bad answer spoils no other."""
    X, own = task.train.X, row.iloc[0]
    answers = _with_columns(answers, row)
    faults = {}
    for name in task.train.numbers:
        answers[name] = pd.to_numeric(answers[name], errors="coerce").astype(float)
        is_number = (answers[name].abs() < _LARGEST) | (answers[name] == own[name])
        faults[f"no usable number in {name!r}"] = ~is_number
    for name in task.train.categories:
        is_level = answers[name].isin([*X[name].unique(), own[name]])
        faults[f"a missing or unknown level in {name!r}"] = ~is_level
    answers, malformed = _without(answers, faults)

    answers = answers.round(dict.fromkeys(X.select_dtypes("integer"), 0)).astype(X.dtypes)
    changed = answers != own
    faults = {"no change": ~changed.any(axis=1)}
    faults["a change to a fixed feature"] = changed[list(task.fixed)].any(axis=1)
    for name in task.increase:
        faults[f"a decrease in {name!r}"] = answers[name] < own[name]
    answers, forbidden = _without(answers, faults)
    return answers, malformed + forbidden


def _with_columns(answers: Any, row: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(answers, pd.DataFrame):
        kind = "None" if answers is None else type(answers).__name__
        raise TypeError(f"it returned {kind}, not a DataFrame")
    if len(answers) == 0:
        return row.iloc[:0].copy()
    if absent := [name for name in row if name not in answers]:
        raise ValueError(f"the answers lack the columns {listing(absent, 3)}")
    answers = answers[row.columns].reset_index(drop=True)
    if answers.shape[1] != row.shape[1]:
        raise ValueError("the answers have a column twice")
    return answers


def _without(answers: pd.DataFrame, faults: dict[str, Any]) -> tuple[pd.DataFrame, list[str]]:
    is_faulty = np.any(list(faults.values()), axis=0)
    return answers[~is_faulty], [fault for fault, has_it in faults.items() if has_it.any()]
