"""Split rows into chunks that share their model calls, and spread the chunks over workers."""

import math
import pickle
import threading
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import cloudpickle
import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from moc.batch.checkpoint import Checkpoint
from moc.batch.job import Job, job_for, solve_together
from moc.results.result import Result

_MOST_ROWS_IN_STEP = 32  # by then the cost of a call is spread thin
_BYTES_PER_CHUNK = 300_000_000  # keeps a worker well under a gigabyte
# What a search holds: the data's order, and for each scored row its cells and the rest.
_BYTES_PER_DATA_ROW, _BYTES_PER_CELL, _BYTES_PER_ENTRY = 12, 32, 200

_received: dict[str, Sequence[Job]] = {}  # in a worker: the jobs that it was last sent
_receiving = threading.Lock()


def explain_all(
    jobs: Sequence[Job],
    rows: pd.DataFrame,
    n_jobs: int | None,
    progress: bool,
    checkpoint: Checkpoint | None,
) -> list[Result]:
    results = checkpoint.load() if checkpoint else {}
    pending = [position for position in range(len(rows)) if position not in results]
    with tqdm(total=len(rows), initial=len(results), unit="row", disable=not progress) as bar:
        for finished in _run(jobs, rows, pending, n_jobs):
            if checkpoint:
                checkpoint.save(finished)
            results |= finished
            bar.update(len(finished))
    return [results[position] for position in range(len(rows))]


def _run(
    jobs: Sequence[Job], rows: pd.DataFrame, pending: list[int], n_jobs: int | None
) -> Iterator[dict[int, Result]]:
    if not pending:
        return
    n_workers = joblib.effective_n_jobs(n_jobs)
    rounds = math.ceil(len(pending) / (n_workers * _chunk_size(jobs[0])))
    parts = np.array_split(pending, min(rounds * n_workers, len(pending)))
    chunks = ((rows.iloc[part], part.tolist()) for part in parts)
    if n_workers == 1:
        yield from (_explain_chunk(jobs, *chunk) for chunk in chunks)
        return
    # joblib writes a large array once and maps it into each process; Dask scatters it once.
    parcel, token = np.frombuffer(cloudpickle.dumps(jobs), dtype=np.uint8), uuid.uuid4().hex
    parallel = joblib.Parallel(
        n_jobs, return_as="generator_unordered", batch_size=1, max_nbytes="16K"
    )
    with threadpool_limits(1):  # for back ends whose workers are threads of this process
        try:
            yield from parallel(
                joblib.delayed(_in_worker)(parcel, token, *chunk) for chunk in chunks
            )
        finally:
            _received.pop(token, None)


def _chunk_size(job: Job) -> int:
    if job.search.time_limit:  # the limit is each row's own, so rows cannot wait for each other
        return 1
    n_rows, n_features = job.reference.data.shape
    per_entry = _BYTES_PER_CELL * n_features + _BYTES_PER_ENTRY
    bytes_per_row = _BYTES_PER_DATA_ROW * n_rows + job.search.max_evaluations * per_entry
    return int(np.clip(_BYTES_PER_CHUNK // bytes_per_row, 1, _MOST_ROWS_IN_STEP))


def _in_worker(
    parcel: Any, token: str, rows: pd.DataFrame, positions: list[int]
) -> dict[int, Result]:
    with _receiving:
        if token not in _received:
            _received.clear()
            _received[token] = pickle.loads(parcel.data)
        jobs = _received[token]
    with threadpool_limits(1), joblib.parallel_config("sequential"):
        return _explain_chunk(jobs, rows, positions)


def _explain_chunk(
    jobs: Sequence[Job], rows: pd.DataFrame, positions: Sequence[int]
) -> dict[int, Result]:
    own = [job_for(jobs, position) for position in positions]
    results = solve_together(own, [rows.iloc[[i]] for i in range(len(rows))])
    return {
        position: job.failure(result) if isinstance(result, Exception) else result
        for position, job, result in zip(positions, own, results, strict=True)
    }
