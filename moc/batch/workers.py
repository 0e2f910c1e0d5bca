"""Send jobs to joblib's workers, run them there, and report a lost worker in one way."""

import inspect
import io
import pickle
import queue
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import cloudpickle
import joblib
import numpy as np
from joblib.externals.loky.process_executor import TerminatedWorkerError
from numpy.typing import NDArray

from moc.job import Job

T = TypeVar("T")


class WorkerLostError(RuntimeError):
    """Some calls did not finish, and may be tried again."""


class NoWorkersError(WorkerLostError):
    """No worker can be reached, so trying again is of no use."""


def map_on_workers(
    function: Callable[..., T], shared: Any, chunks: Sequence[Any], n_jobs: int | None
) -> Iterator[T]:
    """Yield ``function(shared, chunk)`` for each chunk, in any order."""
    backend, _ = joblib.parallel.get_active_backend()
    if type(backend).__name__ == "DaskDistributedBackend":
        yield from _on_dask(backend, function, shared, chunks)
        return
    calls = [joblib.delayed(function)(shared, chunk) for chunk in chunks]
    options: dict[str, Any] = {"n_jobs": n_jobs, "batch_size": 1, "max_nbytes": "16K"}
    if type(backend).__name__ == "MultiprocessingBackend":
        # That back end waits forever for a worker that has died. loky's processes do the same job.
        options["backend"] = "loky"
    try:
        if backend.supports_return_generator or "backend" in options:
            yield from joblib.Parallel(return_as="generator_unordered", **options)(calls)
            return
        n_workers = joblib.effective_n_jobs(n_jobs)
        # This back end returns results only at the end, so calls go in waves to let progress be
        # saved.
        with joblib.Parallel(**options) as parallel:
            for start in range(0, len(calls), n_workers):
                yield from parallel(calls[start : start + n_workers])
    except TerminatedWorkerError as error:
        raise WorkerLostError from error


def _on_dask(
    backend: Any, function: Callable[..., T], shared: Any, chunks: Sequence[Any]
) -> Iterator[T]:
    """Submit to the Dask client directly, as joblib waits forever for a task that Dask gave up."""
    client, options = backend.client, {"pure": False} | backend.submit_kwargs
    try:
        (scattered,) = client.scatter([shared], hash=False)
    except TimeoutError as error:
        raise NoWorkersError from error
    except OSError as error:
        raise WorkerLostError from error
    futures = {client.submit(function, scattered, chunk, **options) for chunk in chunks}
    done: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(done.put)
    loss = None
    try:
        while futures:
            futures.remove(future := done.get())
            try:
                yield future.result()
            except Exception as error:
                if not (
                    isinstance(error, CancelledError) or type(error).__name__ == "KilledWorker"
                ):
                    raise
                loss = error
    finally:
        if futures:
            client.cancel(list(futures))
    if loss:
        raise WorkerLostError from loss


def pack(jobs: Sequence[Job]) -> NDArray[np.uint8]:
    """Pickle the jobs into an array, which joblib writes once and maps into each process."""
    file = io.BytesIO()
    pickler = _ModelFinder(file)
    # The list of models is filled while the jobs are pickled, and is complete when its turn comes.
    pickler.dump((jobs, pickler.models))
    return np.frombuffer(file.getvalue(), dtype=np.uint8)


def unpack(payload: NDArray[np.uint8]) -> Sequence[Job]:
    """Unpickle the jobs, and limit each of their models to one thread."""
    jobs, models = pickle.loads(payload.data)
    for model, limit in models:
        limit(model)
    return jobs


class _ModelFinder(cloudpickle.Pickler):
    """A pickler that lists the models which have their own threads, however deeply nested."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.models: list[tuple[Any, Callable[[Any], None]]] = []

    def reducer_override(self, obj: Any) -> Any:
        for base in type(obj).__mro__:
            package = str(base.__module__).partition(".")[0]
            if limit := _THREAD_LIMITERS.get((package, base.__name__)):
                self.models.append((obj, limit))
        return super().reducer_override(obj)


def _limit_lightgbm(model: Any) -> None:
    model.set_params(n_jobs=1, num_threads=1)  # num_threads overrules its aliases.


def _limit_xgboost(model: Any) -> None:
    model.n_jobs = 1


def _limit_xgboost_booster(booster: Any) -> None:
    booster.set_param("nthread", 1)


def _limit_catboost(model: Any) -> None:
    """Wrap ``_predict``, which all ways to predict call. CatBoost has no setting for threads."""
    predict = model._predict
    signature = inspect.signature(predict)

    def on_one_thread(*args: Any, **kwargs: Any) -> Any:
        return predict(**signature.bind(*args, **kwargs).arguments | {"thread_count": 1})

    model._predict = on_one_thread


# The keys are a package and a base class, given by name so that no library has to be imported.
_THREAD_LIMITERS = {
    ("lightgbm", "LGBMModel"): _limit_lightgbm,
    ("xgboost", "XGBModel"): _limit_xgboost,
    ("xgboost", "Booster"): _limit_xgboost_booster,
    ("catboost", "CatBoost"): _limit_catboost,
}
