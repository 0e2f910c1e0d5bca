"""``moc compile``: fill numba's cache, so that no later call waits for the compiler."""

import argparse
from typing import Any

from moc.common.jit import can_cache
from moc.explainer import compile_for_proofs


def add_to(commands: Any) -> None:
    summary = "Compile and cache what a first call would, as a step in building an image."
    commands.add_parser("compile", help=summary, description=summary).set_defaults(run=run)


def run(_: argparse.Namespace) -> int:
    if not can_cache():
        raise OSError("No folder for the cache is writable. Set NUMBA_CACHE_DIR to one that is.")
    toy = compile_for_proofs()
    toy.path({"a": 0, "b": 0}, {"a": 300, "b": 300}, max_step=0.5)
    print("Compiled and cached.")
    return 0
