"""The constraints that concern several features at once, and so are checked row by row."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Ints, Mask, RowIndex
from moc.data.bounds import Bounds
from moc.data.gower import differences
from moc.data.grid import Grid
from moc.problem.constraints.base import Constraint
from moc.problem.constraints.clauses import Clause

if TYPE_CHECKING:
    from moc.problem.space import Space

_MOST_CELLS_AT_ONCE = 2_000_000  # bounds the memory for comparing rows with combinations
_TOP_WEIGHT = 1000.0  # of a cell with top priority, which then outweighs all others in its group


class Group:
    """Some features, and the combinations that one row may give them: the data's and its own."""

    def __init__(self, positions: Ints, seen: Floats, grid: Grid) -> None:
        self.positions, self._scale = positions, grid.original.scale[positions]
        own = grid.x[positions]
        combinations = np.vstack([own, seen[(seen != own).any(axis=1)]])
        self._index = RowIndex(len(positions))
        self._index.append(combinations)
        allowed = [grid.allows(combinations[:, k], int(j)) for k, j in enumerate(positions)]
        self.reachable = combinations[np.all(allowed, axis=0)]
        # A feature that follows from others cannot be set at will.
        self.is_settable = not grid.bounds.dataset.mechanism.is_child[positions].any()

    def contains(self, rows: Floats) -> Mask:
        return self._index.find(rows[:, self.positions]) >= 0

    def repair(self, actions: Floats, priority: Floats) -> None:
        """Replace each unseen combination by the nearest one, weighing the cells by priority."""
        broken = np.flatnonzero(~self.contains(actions))
        n_parts = 1 + len(broken) * self.reachable.size // _MOST_CELLS_AT_ONCE
        for part in np.array_split(broken, min(n_parts, max(len(broken), 1))):
            cells = np.ix_(part, self.positions)
            weights = _TOP_WEIGHT ** priority[cells]
            apart = differences(actions[cells][:, None], self.reachable, self._scale)
            actions[cells] = self.reachable[(apart * weights[:, None]).sum(axis=2).argmin(axis=1)]


@dataclass(frozen=True)
class Together(Constraint):
    """These features change only to combinations that the data has.

    With ``hides_records``, those are left out that would quote a figure which few records have.
    """

    names: tuple[Hashable, ...]
    hides_records: bool = False
    groups: Sequence[Group] = ()
    _group: Group | None = None

    def describe(self) -> list[Clause]:
        return [Clause("together", self.names)]

    def bound(self, bounds: Bounds) -> None:
        """It bounds nothing, but raises for an unknown name, or if the data has no rows."""
        bounds.dataset.combinations(self._positions(bounds))

    def for_grid(self, grid: Grid) -> Together:
        positions = self._positions(grid.bounds)
        dataset = grid.bounds.dataset
        seen = dataset.combinations(positions)
        for place, j in enumerate(positions if self.hides_records else ()):
            seen = seen[~dataset.is_rare_figure(j, seen[:, place]) | (seen[:, place] == grid.x[j])]
        group = Group(np.array(positions), seen, grid)
        if group.is_settable and not len(group.reachable):
            names = [grid.bounds.schema.names[j] for j in positions]
            raise ValueError(
                f"together: no combination of {names} in the data meets the other "
                "constraints. Widen their ranges or levels, or let more of them change."
            )
        return replace(self, groups=[group] if group.is_settable else [], _group=group)

    def check(self, space: Space, rows: Floats) -> Mask:
        assert self._group is not None
        return self._group.contains(rows)

    def meaning(self, bounds: Bounds) -> list[tuple[str, Any]]:
        return [("together", self._positions(bounds))]

    def why_unprovable(self) -> str:
        return f"together ties {list(self.names)}. Leave it out, or fix those features"

    def _positions(self, bounds: Bounds) -> tuple[int, ...]:
        return tuple(sorted({bounds.schema.position(name, "together") for name in self.names}))


@dataclass(frozen=True)
class PlausiblePairs(Constraint):
    """No row has a pair of levels that the data rules out, such as a degree with no schooling."""

    groups: Sequence[Group] = ()  # of features that determine each other
    is_stated = False

    def describe(self) -> list[Clause]:
        return [Clause("pairs")]

    def for_grid(self, grid: Grid) -> PlausiblePairs:
        tied = (Group(*each, grid) for each in grid.bounds.dataset.pairs.tied)
        return PlausiblePairs([each for each in tied if each.is_settable and len(each.reachable)])

    def check(self, space: Space, rows: Floats) -> Mask:
        return space.dataset.pairs.admits(rows, space.x)


@dataclass(frozen=True)
class Rule(Constraint):
    """A function of the user's, from a table to one boolean per row."""

    description: str
    function: Callable[[pd.DataFrame], Any]

    def describe(self) -> list[Clause]:
        return [Clause.text(f"{self.description} holds")]

    def check(self, space: Space, rows: Floats) -> Mask:
        return self.holds_for(space.decoder.decode(rows))

    def meaning(self, bounds: Bounds) -> list[tuple[str, Any]]:
        """A function has no name to go by, so a checkpoint compares ``holds_for`` on some rows."""
        return []

    def why_unprovable(self) -> str:
        return f"require has the Python rule {self.description!r}. Say it with ranges or levels"

    def holds_for(self, table: pd.DataFrame) -> Mask:
        try:
            verdict = self.function(table.copy())
        except Exception as error:
            raise ValueError(
                f"require: {self.description} raised {type(error).__name__}: {error}. A rule gets "
                "a pandas frame with the data's columns; combine conditions with & and |."
            ) from error
        if np.shape(verdict) == (len(table),):
            verdict = pd.Series(verdict)
            if verdict.isna().all() or pd.api.types.infer_dtype(verdict) == "boolean":
                return verdict.to_numpy(dtype=bool, na_value=False)
        raise ValueError(
            f"require: {self.description} must return one boolean per row, as "
            "lambda d: d.tenure <= d.age does."
        )
