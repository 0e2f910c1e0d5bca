"""A disk cache for numba that is never stale, and that works in a read-only install.

It builds on numba's private classes. If a release changes them, ``jit.py`` does without a cache.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile, NullCache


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
        # numba goes by the file's time, which an image layer may round. The content is what counts.
        stamp = sha256(Path(inspect.getfile(function)).read_bytes()).hexdigest()
        self._cache_file = _NamedFiles(self.cache_path, self._impl.filename_base, stamp)


def writable_cache(function: Callable[..., Any]) -> FunctionCache | None:
    with suppress(RuntimeError):
        return _NamedCache(function)
    return None


class _EvenIfReadOnly(CompileResultCacheImpl):
    """Locates a cache folder without demanding that it is writable."""

    _locator_classes = tuple(
        type(locator.__name__, (locator,), {"ensure_cache_path": lambda _: None})
        for locator in CompileResultCacheImpl._locator_classes
    )


class Cache(_NamedCache):
    """Reads from the first cache folder even if it is read-only, and writes to a writable one.

    numba's own cache ignores a folder that it cannot write to, and raises if there is no other.
    """

    _impl_class = _EvenIfReadOnly

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._writable = writable_cache(function) or NullCache()

    def load_overload(self, *key: Any, **options: Any) -> Any:
        with suppress(Exception):  # What cannot be loaded is compiled again.
            return super().load_overload(*key, **options) or self._writable.load_overload(
                *key, **options
            )
        return None

    def save_overload(self, *entry: Any, **options: Any) -> None:
        with suppress(Exception):  # On a full disk, the next process merely has to compile again.
            self._writable.save_overload(*entry, **options)
