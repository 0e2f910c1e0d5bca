"""Run on one thread, unless a call is long enough to gain from more.

The threads of OpenMP and BLAS wait for each other many times in a call. If another program holds a
core, each wait lasts until the system gives it back, which takes far longer than a small call.
"""

import inspect
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, NamedTuple

import joblib
from threadpoolctl import ThreadpoolController

from moc.common.checks import Class

MANY_ROWS = 100_000  # Threads gain on so many rows, whatever the model.
_LONG_CALL = 0.1  # seconds on one thread; a shorter call has more to lose than to gain
_PATIENCE = 20  # Threads that lost a second are tried again after so many seconds of calls.


class _Setting(NamedTuple):
    """One library's control of its threads."""

    name: str
    get: Callable[[], int | None]
    set: Callable[[int], None]
    single: int = 1  # the value that means one thread
    is_shared: bool = False  # by all threads of the process


_Saved = dict[str, Callable[[], None]]  # for each setting that was changed, how to restore it


class _Caller(threading.local):
    """The state of one Python thread."""

    def __init__(self) -> None:
        self.saved: _Saved = {}
        self.workers: Any = None  # joblib's setting, while it is changed
        self.is_strict = False


_caller, _lock = _Caller(), threading.Lock()
_is_limited: dict[int, bool] = {}  # for each Python thread that is inside ``one_thread``
_shared: _Saved = {}


@contextmanager
def one_thread(strict: bool = False, keeps_workers: bool = False) -> Iterator[None]:
    """Limit OpenMP and BLAS, and joblib unless ``keeps_workers``. It can decorate a function.

    If it is ``strict``, nothing inside may lift the limit.
    """
    was_limited, was_strict = _is_limited.get(threading.get_ident()), _caller.is_strict
    try:
        _caller.is_strict |= strict
        _limit(keeps_workers)
        yield
    finally:
        _caller.is_strict = was_strict
        if not was_limited:
            _restore(is_leaving=was_limited is None)


@contextmanager
def own_threads(wanted: bool = True) -> Iterator[None]:
    """Go back to the user's settings for a while."""
    if not wanted or _caller.is_strict or not is_limited():
        yield
        return
    keeps_workers = _caller.workers is None
    try:
        _restore(is_leaving=False)
        yield
    finally:
        _limit(keeps_workers)


def is_limited() -> bool:
    """Whether this Python thread is under ``one_thread``."""
    return _is_limited.get(threading.get_ident(), False)


def on_one_thread(cls: Class) -> Class:
    """Put the public methods of a class under ``one_thread``."""
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, one_thread()(member))
    return cls


class Pace:
    """Times the calls to one model, and gives the long ones their threads for as long as they gain.

    A model's cost cannot be told from outside, and neither can the load of the machine.
    """

    def __init__(self) -> None:
        self._per_row = float("inf")  # the fewest seconds so far, on one thread
        self._n_timed = self._most_rows = 0
        self._wait = 0.0

    @contextmanager
    def call(self, n_rows: int) -> Iterator[None]:
        # A first call may include loading, and a call's overhead does not grow with its rows.
        is_long = self._n_timed > 1 and self._per_row * min(n_rows, self._most_rows) >= _LONG_CALL
        is_free = (is_long or n_rows >= MANY_ROWS) and self._wait <= 0 and not _caller.is_strict
        with own_threads() if is_free else one_thread():
            start = time.perf_counter()
            yield
            seconds = time.perf_counter() - start
        if is_free:
            self._wait = _PATIENCE * max(seconds - self._per_row * n_rows, 0)
        elif n_rows:
            self._per_row = min(self._per_row, seconds / n_rows)
            self._most_rows = max(self._most_rows, n_rows)
            self._n_timed += 1
            self._wait -= seconds


def _limit(keeps_workers: bool) -> None:
    settings = _settings(len(sys.modules))
    with _lock:
        _is_limited[threading.get_ident()] = True
        for each in settings:
            # A limit that another thread has set is never saved as if it were the user's value.
            if (value := each.get()) not in (None, each.single):
                saved = _shared if each.is_shared else _caller.saved
                saved.setdefault(each.name, partial(each.set, value))
                each.set(each.single)
    if not (keeps_workers or _caller.workers):
        _caller.workers = joblib.parallel_config("sequential")


def _restore(is_leaving: bool) -> None:
    """A shared setting is restored only once no Python thread needs the limit."""
    if _caller.workers:
        _caller.workers.unregister()
        _caller.workers = None
    with _lock:
        _is_limited[threading.get_ident()] = False
        if is_leaving:
            del _is_limited[threading.get_ident()]
        while _caller.saved:
            _caller.saved.popitem()[1]()
        if not any(_is_limited.values()):
            for restore in _shared.values():
                restore()
        if not _is_limited:
            _shared.clear()


@lru_cache(maxsize=1)
def _settings(n_modules: int) -> list[_Setting]:
    """Finding the libraries takes milliseconds, so it is done again only after an import."""
    settings = [
        _Setting(
            pool.filepath,
            pool.get_num_threads,
            partial(_set_threads, pool),
            is_shared=getattr(pool, "threading_layer", None) == "pthreads",
        )
        for pool in ThreadpoolController().lib_controllers
    ]
    # LightGBM names its own number of threads, so its OpenMP is told to run no region in parallel.
    # Its own cap is no way out: that is global, and it sizes the buffers of other threads' calls.
    lightgbm: Any = getattr(sys.modules.get("lightgbm.basic"), "_LIB", None)
    if hasattr(lightgbm, "omp_set_max_active_levels"):
        levels = lightgbm.omp_get_max_active_levels, lightgbm.omp_set_max_active_levels
        settings.append(_Setting("lightgbm", *levels, single=0))
    return settings


def _set_threads(pool: Any, n_threads: int) -> None:
    pool.set_num_threads(n_threads)
    # Newer threadpoolctl ignores all other threads until this one lets go, and one may restore it.
    if hasattr(pool, "clear_controlling_thread"):
        pool.clear_controlling_thread()
