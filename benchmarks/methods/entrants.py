"""A researcher's own method: one function, named by ``--enter``."""

import copy
import inspect
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.tasks import Task
from moc.common.checks import require_known

ARGUMENTS = ("model", "X", "y", "row", "wanted", "fixed", "increase", "memory")


@dataclass(frozen=True)
class Entrant:
    """It holds where the function is, so that each worker can import it for itself."""

    name: str
    source: Path | str
    function: str

    def load(self) -> tuple[Callable[..., Any], list[str]]:
        """The function, and the arguments that it asks for."""
        where = f"--enter {self.name}"
        if isinstance(self.source, Path) and not self.source.is_file():
            raise ValueError(f"{where}: there is no file {self.source}.")
        try:
            module = _import(self.source)
        except (Exception, SystemExit) as error:
            raise ValueError(f"{where}: importing {self.source} raised {error!r}.") from error
        if not callable(function := getattr(module, self.function, None)):
            known = [name for name, each in vars(module).items() if inspect.isfunction(each)]
            require_known(self.function, known, "function", where)
        asked = []
        for name, each in inspect.signature(function).parameters.items():
            if each.kind is each.VAR_KEYWORD:
                return function, list(ARGUMENTS)
            if each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL):
                raise ValueError(f"{where}: arguments are passed by name, which {name!r} can't be.")
            if name in ARGUMENTS or each.default is each.empty:
                require_known(name, ARGUMENTS, "argument", where)
                asked.append(name)
        return function, asked

    def set_up(self, task: Task) -> Callable[[pd.DataFrame], Callable[[], Any]]:
        """For a row, the call to be timed. It gets copies, so it cannot spoil what others see."""
        function, asked = self.load()
        model, memory = copy.deepcopy(task.model), {}

        def call_for(row: pd.DataFrame) -> Callable[[], Any]:
            given = {
                "model": model,
                "X": task.train.X.copy(),
                "y": task.train.y.copy(),
                "row": row.copy(),
                "wanted": task.target.at_least if task.train.is_regression else task.target,
                "fixed": list(task.fixed),
                "increase": list(task.increase),
                "memory": memory,
            }
            random.seed(0)
            np.random.seed(0)  # noqa: NPY002 (as for DiCE)
            return partial(function, **{name: given[name] for name in asked})

        return call_for


def enter(typed: Iterable[str]) -> tuple[Entrant, ...]:
    """Each is loaded now, so that a mistake shows before the run."""
    entrants = {}
    for text in typed:
        source, _, function = text.rpartition(":")
        if not source or not function:
            raise ValueError(f"--enter {text}: write file.py:function or package.module:function.")
        is_file = source.endswith(".py") or Path(source).name != source
        entrant = Entrant(text, Path(source).resolve() if is_file else source, function)
        entrant.load()
        entrants[entrant.source, function] = entrant
    # Folders would crowd the tables, so they stay only where they tell two entrants apart.
    short = Counter(Path(each.name).name for each in entrants.values())
    return tuple(
        replace(each, name=name) if short[name := Path(each.name).name] == 1 else each
        for each in entrants.values()
    )


@cache
def _import(source: Path | str) -> ModuleType:
    if isinstance(source, str):
        return import_module(source)
    # The folder comes last and the name is our own, so that a file called nice.py hides nothing.
    sys.path.append(str(source.parent))
    spec = spec_from_file_location(f"_entered_{_import.cache_info().currsize}", source)
    if spec is None or spec.loader is None:
        raise ImportError("not a Python file")
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
