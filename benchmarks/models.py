"""The models under explanation, and a meter for what is asked of them."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from sklearn import ensemble, linear_model, neural_network
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.metaestimators import available_if

from benchmarks.tables import Table

_NET = {"hidden_layer_sizes": (32, 16), "max_iter": 100, "random_state": 0}
ESTIMATORS = {
    "linear": (lambda: linear_model.LogisticRegression(max_iter=500), linear_model.Ridge),
    "forest": (
        lambda: ensemble.RandomForestClassifier(random_state=0),
        lambda: ensemble.RandomForestRegressor(min_samples_leaf=5, random_state=0),
    ),
    "boosted": (
        lambda: ensemble.HistGradientBoostingClassifier(random_state=0),
        lambda: ensemble.HistGradientBoostingRegressor(random_state=0),
    ),
    "net": (
        lambda: neural_network.MLPClassifier(**_NET),
        lambda: TransformedTargetRegressor(
            neural_network.MLPRegressor(**_NET), transformer=StandardScaler()
        ),
    ),
}


def fit(kind: str, table: Table) -> Any:
    prepare = make_column_transformer(
        (StandardScaler(), table.numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), table.categories),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(prepare, ESTIMATORS[kind][table.is_regression]()).fit(table.X, table.y)


@dataclass
class Usage:
    calls: int = 0
    rows: int = 0
    seconds: float = 0.0


_running: list[Usage] = []
"""A method may keep ``model.predict`` from its set-up, and that must count towards later rows."""


@contextmanager
def metered() -> Iterator[Usage]:
    """Count what is asked of any pipeline, so that every method gets the model itself."""

    def counting(name: str) -> Any:
        method = vars(Pipeline)[name]

        def counted(pipeline: Pipeline, X: Any, **options: Any) -> Any:
            start = time.process_time()
            try:
                return method.__get__(pipeline, Pipeline)(X, **options)
            finally:
                for usage in _running:
                    usage.calls += 1
                    usage.rows += len(X)
                    usage.seconds += time.process_time() - start

        # Otherwise moc would take it for a user's own method, and not read the model for advice.
        counted.__module__ = Pipeline.__module__
        if_it_has_one = available_if(lambda pipeline: method.__get__(pipeline, Pipeline))
        return patch.object(Pipeline, name, if_it_has_one(counted))

    _running.append(Usage())
    try:
        with counting("predict"), counting("predict_proba"):
            yield _running[-1]
    finally:
        _running.pop()
