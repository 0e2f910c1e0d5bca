"""Loops that numba compiles on first use, and the cache that keeps them.

Every first call after installing waits for the compiler. So a search's kernels are plain loops
over arrays that their caller made: one ``np.unique`` inside would add two seconds.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from numba import njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """It may not allocate, which spares it all counting of references."""
    return compiled(function, _nrt=False, no_rewrites=True, error_model="numpy")


def compiled(function: Function, **options: Any) -> Function:
    dispatcher = njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # a frozen program has no place for a cache
        dispatcher._cache = _Cache(function)
    return dispatcher


def can_cache() -> bool:
    return _writable_cache(can_cache) is not None


def _writable_cache(function: Callable[..., Any]) -> FunctionCache | None:
    with suppress(RuntimeError):
        return FunctionCache(function)
    return None


class _EvenIfReadOnly(CompileResultCacheImpl):
    _locator_classes = tuple(
        type(locator.__name__, (locator,), {"ensure_cache_path": lambda _: None})
        for locator in CompileResultCacheImpl._locator_classes
    )


class _Cache(FunctionCache):
    """numba's own ignores a folder that it cannot write to, and raises if there is no other."""

    _impl_class = _EvenIfReadOnly

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._writable = _writable_cache(function) or NullCache()

    def load_overload(self, *key: Any) -> Any:
        with suppress(OSError):
            if (found := super().load_overload(*key)) is not None:
                return found
        return self._writable.load_overload(*key)

    def save_overload(self, *entry: Any) -> None:
        with suppress(OSError):  # a full disk costs the next process its time, and no more
            self._writable.save_overload(*entry)
