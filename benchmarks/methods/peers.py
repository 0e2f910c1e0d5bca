"""Other libraries, called as their own documentation shows."""

import io
import random
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.tasks import Task


def dice(task: Task, method: str) -> Callable[[pd.DataFrame], pd.DataFrame]:
    import dice_ml

    train = task.train
    if train.is_regression:
        outcome, kind = train.y, "regressor"
        goal: dict[str, Any] = {"desired_range": [task.target.at_least, 2.0 * train.y.max()]}
    else:
        classes = list(task.model.classes_)
        outcome, kind = train.y.map(classes.index), "classifier"
        goal = {"desired_class": classes.index(task.target)}
    # DiCE writes floats into the columns it is given, which pandas 3 refuses for integers.
    as_floats = dict.fromkeys(train.numbers, float)
    data = dice_ml.Data(
        dataframe=train.X.astype(as_floats).assign(outcome=outcome),
        continuous_features=train.numbers,
        continuous_features_precision=dict.fromkeys(train.X.select_dtypes("integer"), 0),
        outcome_name="outcome",
    )
    explainer = dice_ml.Dice(
        data, dice_ml.Model(task.model, backend="sklearn", model_type=kind), method
    )

    def explain(row: pd.DataFrame) -> pd.DataFrame:
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002 (DiCE draws from the global generators)
        bounds = task.bounds(row) if task.increase else {}
        with (
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
            warnings.catch_warnings(action="ignore"),
        ):
            found = explainer.generate_counterfactuals(
                row.astype(as_floats),
                total_CFs=10,
                features_to_vary=[name for name in row if name not in task.fixed],
                permitted_range={name: list(bounds[name]) for name in task.increase} or None,
                **goal,
            ).cf_examples_list[0]
        sparse = found.final_cfs_df_sparse
        return found.final_cfs_df if sparse is None else sparse

    return explain


def nice(task: Task) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """NICE takes no constraints. A regression target is put to it as two classes."""
    from nice import NICE

    X = task.train.X
    levels = {name: pd.Index(X[name].unique()) for name in task.train.categories}

    def encode(frame: pd.DataFrame) -> Any:
        codes = {name: known.get_indexer(frame[name]) for name, known in levels.items()}
        return frame.assign(**codes).to_numpy(dtype=float, copy=True)

    def decode(matrix: Any) -> pd.DataFrame:
        frame = pd.DataFrame(matrix, columns=X.columns)
        return frame.assign(**{n: known[frame[n].astype(int)] for n, known in levels.items()})

    def scores(matrix: Any) -> Any:
        if not task.train.is_regression:
            return task.model.predict_proba(decode(matrix))
        lead = (task.model.predict(decode(matrix)) - task.target.at_least) / task.train.y.std()
        return np.column_stack([1 - np.tanh(lead), 1 + np.tanh(lead)]) / 2

    explainer = NICE(
        scores,
        encode(X),
        [X.columns.get_loc(name) for name in levels],
        optimization="proximity",
        justified_cf=False,
    )
    wanted = 1 if task.train.is_regression else list(task.model.classes_).index(task.target)
    return lambda row: decode(explainer.explain(encode(row), target_class=[wanted]))
