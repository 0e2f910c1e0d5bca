"""Run calls on joblib's active back end, and say in one way when a worker is lost."""

import queue
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

T = TypeVar("T")


class WorkerLostError(RuntimeError):
    """Some calls did not finish, and may be tried again."""


class NoWorkersError(WorkerLostError):
    """Trying again is of no use."""


def spread(
    function: Callable[..., T], shared: Any, chunks: Sequence[Any], n_jobs: int | None
) -> Iterator[T]:
    """``function(shared, chunk)`` for each chunk, in any order."""
    backend, _ = joblib.parallel.get_active_backend()
    if type(backend).__name__ == "DaskDistributedBackend":
        yield from _on_dask(backend, function, shared, chunks)
        return
    calls = [joblib.delayed(function)(shared, chunk) for chunk in chunks]
    options = {"n_jobs": n_jobs, "batch_size": 1, "max_nbytes": "16K"}
    try:
        if backend.supports_return_generator:
            yield from joblib.Parallel(return_as="generator_unordered", **options)(calls)
            return
        n_workers = joblib.effective_n_jobs(n_jobs)
        with joblib.Parallel(**options) as parallel:  # in waves, so that progress is saved
            for start in range(0, len(calls), n_workers):
                yield from parallel(calls[start : start + n_workers])
    except TerminatedWorkerError as error:
        raise WorkerLostError from error


def _on_dask(
    backend: Any, function: Callable[..., T], shared: Any, chunks: Sequence[Any]
) -> Iterator[T]:
    """Through the client itself: joblib waits forever for a task that the scheduler gave up."""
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
