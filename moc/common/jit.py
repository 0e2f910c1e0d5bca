"""Loops that numba compiles on first use.

Every first call after installing waits for the compiler. So a search's kernels are plain loops
over arrays that their caller made: one ``np.unique`` inside would add two seconds.

The cache sees a change to a kernel's own file alone. So a kernel calls no code of another file,
and whoever changes a constant that it imports must change its file too.
"""

import gc
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from numba import njit
from numba.core.compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])


class _Compiler(Compiler):
    def compile_extra(self, *given: Any, **options: Any) -> Any:
        """Pause the garbage collector, which would take a tenth of the time. numba holds a lock."""
        was_on = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(*given, **options)
        finally:
            if was_on:
                gc.enable()


def kernel(function: Function) -> Function:
    """Compile a function that allocates no arrays, and so needs no reference counting."""
    return jit(function, _nrt=False, no_rewrites=True, error_model="numpy")


def jit(function: Function, **options: Any) -> Function:
    """Compile a function on its first call, and cache the code on disk."""
    dispatcher = njit(nogil=True, no_cfunc_wrapper=True, pipeline_class=_Compiler, **options)(
        function
    )
    # A frozen program has no place for a cache, and a new numba may lack what ours builds on.
    with suppress(Exception):
        from moc.common.jit_cache import Cache

        dispatcher._cache = Cache(function)
    return dispatcher


def can_cache() -> bool:
    with suppress(Exception):
        from moc.common.jit_cache import writable_cache

        return writable_cache(can_cache) is not None
    return False
