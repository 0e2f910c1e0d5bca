"""Measure in a process of its own, which has no caches and no earlier peak of memory."""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import set_start_method
from typing import Any


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    set_start_method("spawn", force=True)  # A worker of joblib has one that a child cannot find.
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak // (2**20 if sys.platform == "darwin" else 2**10)
