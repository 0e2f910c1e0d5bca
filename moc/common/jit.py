"""Loops that numba compiles on first use, and the cache that keeps them.

Every first call after installing waits for the compiler. So a search's kernels are plain loops
over arrays that their caller made: one ``np.unique`` inside would add two seconds.

The cache sees a change to a kernel's own file alone. So a kernel calls no code of another file,
and whoever changes a constant that it imports must change its file too.
"""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import Any, TypeVar

from numba import njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile, NullCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that allocates no arrays, and so needs no reference counting."""
    return jit(function, _nrt=False, no_rewrites=True, error_model="numpy")


def jit(function: Function, **options: Any) -> Function:
    """Compile a function on its first call, and cache the code on disk."""
    dispatcher = njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # A frozen program has no place for a cache.
        dispatcher._cache = _Cache(function)
    return dispatcher


def can_cache() -> bool:
    return _writable_cache(can_cache) is not None


class _NamedFiles(IndexDataCacheFile):
    """Stores each compiled function in a file named after all that its code depends on.

    numba's own cache has an index, and points it at a numbered file before it writes that file. In
    between, or if the writing fails, other processes load what an older numba or an older source
    left there. These files need no index.
    """

    def save(self, key: Any, code: Any) -> None:
        self._save_data(self._name_of(key), code)

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            return self._load_data(self._name_of(key))
        return None

    def _name_of(self, key: Any) -> str:
        origin = repr((self._version, self._source_stamp, key)).encode()
        return self._index_name.removesuffix("nbi") + f"{sha256(origin).hexdigest()[:16]}.nbc"


class _NamedCache(FunctionCache):
    """numba's cache for one function, with ``_NamedFiles`` as its storage."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _NamedFiles(self.cache_path, self._impl.filename_base, stamp)


def _writable_cache(function: Callable[..., Any]) -> FunctionCache | None:
    with suppress(RuntimeError):
        return _NamedCache(function)
    return None


class _EvenIfReadOnly(CompileResultCacheImpl):
    """Locates a cache folder without demanding that it is writable."""

    _locator_classes = tuple(
        type(locator.__name__, (locator,), {"ensure_cache_path": lambda _: None})
        for locator in CompileResultCacheImpl._locator_classes
    )


class _Cache(_NamedCache):
    """Reads from the first cache folder even if it is read-only, and writes to a writable one.

    numba's own cache ignores a folder that it cannot write to, and raises if there is no other.
    """

    _impl_class = _EvenIfReadOnly

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._writable = _writable_cache(function) or NullCache()

    def load_overload(self, *key: Any) -> Any:
        return super().load_overload(*key) or self._writable.load_overload(*key)

    def save_overload(self, *entry: Any) -> None:
        with suppress(OSError):  # On a full disk, the next process merely has to compile again.
            self._writable.save_overload(*entry)
