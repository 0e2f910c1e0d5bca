"""What a run of the benchmark covers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import tables
from benchmarks.methods.entrants import Entrant
from benchmarks.models import ESTIMATORS

Records = list[dict[str, Any]]
Case = Callable[[], Records]
Methods = tuple[str | Entrant, ...]


@dataclass(frozen=True)
class Options:
    quick: bool = False
    rows: int | None = None
    own_tables: tuple[tables.Table, ...] = ()
    models: tuple[str, ...] = ()
    paper: Path | None = None
    ranking: Path | None = None
    methods: tuple[str, ...] = ()
    entrants: tuple[Entrant, ...] = ()

    def n_rows(self, full: int, quick: int = 1) -> int:
        return self.rows or (quick if self.quick else full)

    def tables(self, *names: str) -> list[tables.Table]:
        """The user's own tables if there are any, otherwise the named ones."""
        return list(self.own_tables) or [tables.load(n) for n in names[: 1 if self.quick else None]]

    def chosen(self, default: tuple[str, ...]) -> Methods:
        return (*(self.methods or default), *self.entrants)

    def kinds(self, *kinds: str) -> tuple[str, ...]:
        return self.models or (kinds or tuple(ESTIMATORS))[: 1 if self.quick else None]
