"""Send jobs to a worker, and hold its copies of the models to one thread.

Boosting libraries choose their own number of threads at each call, whatever OpenMP's limit is.
Pickling visits every object, so it finds their models in any pipeline, wrapper or closure.
"""

import inspect
import io
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from moc.batch.job import Job


def pack(jobs: Sequence[Job]) -> NDArray[np.uint8]:
    """An array, which joblib writes once and maps into each process."""
    file = io.BytesIO()
    pickler = _ModelFinder(file)
    pickler.dump((jobs, pickler.models))  # the list is complete by the time its turn comes
    return np.frombuffer(file.getvalue(), dtype=np.uint8)


def unpack(parcel: NDArray[np.uint8]) -> Sequence[Job]:
    jobs, models = pickle.loads(parcel.data)
    for model, limit in models:
        limit(model)
    return jobs


class _ModelFinder(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.models: list[tuple[Any, Callable[[Any], None]]] = []

    def reducer_override(self, obj: Any) -> Any:
        for base in type(obj).__mro__:
            if limit := _LIMITS.get((str(base.__module__).partition(".")[0], base.__name__)):
                self.models.append((obj, limit))
        return super().reducer_override(obj)


def _limit_lightgbm(model: Any) -> None:
    model.set_params(n_jobs=1, num_threads=1)  # num_threads overrules its aliases


def _limit_xgboost(model: Any) -> None:
    model.n_jobs = 1


def _limit_xgboost_booster(booster: Any) -> None:
    booster.set_param("nthread", 1)


def _limit_catboost(model: Any) -> None:
    """It has no setting, only an argument, which every way to predict hands to ``_predict``."""
    predict = model._predict
    signature = inspect.signature(predict)

    def on_one_thread(*args: Any, **kwargs: Any) -> Any:
        return predict(**signature.bind(*args, **kwargs).arguments | {"thread_count": 1})

    model._predict = on_one_thread


_LIMITS = {
    ("lightgbm", "LGBMModel"): _limit_lightgbm,
    ("xgboost", "XGBModel"): _limit_xgboost,
    ("xgboost", "Booster"): _limit_xgboost_booster,
    ("catboost", "CatBoost"): _limit_catboost,
}
