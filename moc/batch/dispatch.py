"""Split rows into chunks that share their model calls, and spread the chunks over workers."""

import math
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from tqdm import tqdm

from moc.batch.checkpoint import Checkpoint
from moc.batch.workers import NoWorkersError, WorkerLostError, map_on_workers, pack, unpack
from moc.common.threads import one_thread, own_threads
from moc.data.gower import KEPT_CELLS
from moc.data.tables import select_columns
from moc.job import Job, job_for, solve_together
from moc.models.model import as_originals
from moc.results.result import Result
from moc.search.budget import seconds_for

_MOST_ROWS_PER_CHUNK = 32  # With this many rows, the overhead of a call to the model hardly counts.
_BYTES_PER_CHUNK = 300_000_000  # This keeps a worker well under a gigabyte.
# A search holds the order of the data's rows, and the cells and scores of each row that it tried.
_BYTES_PER_DATA_ROW, _BYTES_PER_CELL, _BYTES_PER_ENTRY = 12, 32, 200
# If this many rows kill a worker and none finishes in between, the rows are not to blame.
_MOST_FATAL_IN_SUCCESSION = 8

_received: dict[str, Sequence[Job]] = {}  # in a worker: the jobs that it was last sent
_receiving = threading.Lock()


class _Chunk:
    """Some rows, and their positions in the batch.

    It is not a tuple or a dataclass, because Dask would take those apart in search of tasks.
    """

    def __init__(self, rows: pd.DataFrame, positions: list[int]) -> None:
        self.rows, self.positions = rows, positions


@own_threads()  # The user's settings for joblib choose the workers.
def run_batch(
    jobs: Sequence[Job],
    rows: pd.DataFrame,
    n_jobs: int | None,
    progress: bool,
    checkpoint: Checkpoint | None,
    positions: Sequence[int] | None = None,
) -> list[Result]:
    """A result for each row, or for those at ``positions``.

    ``jobs`` has one job for all the rows, or one for each.
    """
    if jobs:
        rows = select_columns(rows, jobs[0].dataset.schema.template.columns, "rows")
    results = checkpoint.load() if checkpoint else {}
    positions = range(len(rows)) if positions is None else positions
    pending = [position for position in positions if position not in results]
    n_done = len(positions) - len(pending)
    with tqdm(total=len(positions), initial=n_done, unit="row", disable=not progress) as bar:
        for finished in _run(jobs, rows, pending, n_jobs):
            if checkpoint:
                checkpoint.save(finished)
            results |= finished
            bar.update(len(finished))
    return [results[position] for position in positions]


def _run(
    jobs: Sequence[Job], rows: pd.DataFrame, pending: list[int], n_jobs: int | None
) -> Iterator[dict[int, Result]]:
    """Yield the results of the pending rows by position, one chunk at a time."""
    if not pending:
        return
    n_workers = joblib.effective_n_jobs(n_jobs)

    def chunks(positions: list[int]) -> list[_Chunk]:
        rounds = math.ceil(len(positions) / (n_workers * _chunk_size(jobs[0])))
        parts = np.array_split(positions, min(rounds * n_workers, len(positions)))
        return [_Chunk(rows.iloc[part], part.tolist()) for part in parts]

    if n_workers == 1:
        yield from (_solve_chunk(jobs, chunk) for chunk in chunks(pending))
        return
    payload, token = pack(jobs), uuid.uuid4().hex

    def attempt(positions: list[int]) -> Iterator[dict[int, Result]]:
        return map_on_workers(partial(_in_worker, token), payload, chunks(positions), n_jobs)

    try:
        yield from _retry_lost_rows(attempt, jobs, pending)
    finally:
        _received.pop(token, None)


def _retry_lost_rows(
    attempt: Callable[[list[int]], Iterator[dict[int, Result]]],
    jobs: Sequence[Job],
    pending: list[int],
) -> Iterator[dict[int, Result]]:
    """Yield the results of ``attempt``, and retry the rows that were lost with a worker.

    Lost rows are retried by halves, until a row that kills its worker stands alone.
    """

    def failed(positions: list[int], why: str) -> dict[int, Result]:
        return {i: job_for(jobs, i).failure(WorkerLostError(why)) for i in positions}

    groups, n_fatal = [pending], 0
    suspects: set[int] = set()  # These rows were lost once while alone, which may still be chance.
    while groups and n_fatal < _MOST_FATAL_IN_SUCCESSION:
        group = groups.pop()
        left = set(group)
        try:
            for finished in attempt(group):
                left -= finished.keys()
                n_fatal = 0
                yield finished
        except NoWorkersError:
            groups.append(sorted(left))
            break
        except WorkerLostError:
            lost = sorted(left)
            if left & suspects:
                n_fatal += 1
                yield failed(lost, "A worker died on this row, perhaps for lack of memory.")
            else:
                suspects.update(lost if len(group) == 1 else ())
                middle = len(lost) // 2
                groups += filter(None, [lost[middle:], lost[:middle]])
    for group in groups:
        yield failed(group, "Given up, because the workers are gone or keep dying.")


def _chunk_size(job: Job) -> int:
    # Each row has its own time limit, so rows cannot wait for each other.
    if seconds_for(job.search):
        return 1
    n_rows, n_features = job.dataset.rows.shape
    per_entry = _BYTES_PER_CELL * n_features + _BYTES_PER_ENTRY
    bytes_per_row = _BYTES_PER_DATA_ROW * n_rows + job.search.max_evaluations * per_entry
    bytes_per_row += job.dataset.rows.itemsize * min(job.dataset.rows.size, KEPT_CELLS)
    return int(np.clip(_BYTES_PER_CHUNK // bytes_per_row, 1, _MOST_ROWS_PER_CHUNK))


def _in_worker(token: str, payload: Any, chunk: _Chunk) -> dict[int, Result]:
    """Solve a chunk on one thread. A worker unpickles the jobs only once for each batch."""
    with _receiving:
        if token not in _received:
            _received.clear()
            _received[token] = unpack(payload)
        jobs = _received[token]
    with one_thread(strict=True):
        return _solve_chunk(jobs, chunk)


@one_thread()
def _solve_chunk(jobs: Sequence[Job], chunk: _Chunk) -> dict[int, Result]:
    rows, positions = chunk.rows, chunk.positions
    own = [job_for(jobs, position) for position in positions]
    results = solve_together(own, as_originals(rows, own[0].dataset.schema))
    return {
        position: job.failure(result) if isinstance(result, Exception) else result
        for position, job, result in zip(positions, own, results, strict=True)
    }
