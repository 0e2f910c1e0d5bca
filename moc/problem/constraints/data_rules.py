"""The constraint that keeps the data's own rules. Its formulas are links of the dataset."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from moc.common.arrays import MISSING, Floats, Mask
from moc.data.grid import Grid
from moc.data.rules import SUM, Formula, Order, name_of
from moc.problem.constraints.base import Constraint
from moc.problem.constraints.clauses import Clause
from moc.problem.constraints.linear import Linear, sums_for
from moc.problem.constraints.sums import Sums

if TYPE_CHECKING:
    from moc.problem.space import Space


@dataclass(frozen=True)
class DataRules(Constraint):
    """No column rises above one that it never exceeds in the data.

    A row that breaks an order may not break it by more. An order is dropped for a row that lacks
    one of its values, or whose constraints demand that it be broken.

    ``stated`` has the user's linear constraints. They are repaired along with the orders, so that
    neither repair undoes the other.
    """

    formulas: tuple[Formula, ...]
    orders: tuple[Order, ...]
    stated: tuple[Linear, ...]
    sums: Sums | None = None
    _checked: Sums | None = None
    _is_for_a_row: bool = False
    is_stated = False

    def describe(self) -> list[Clause]:
        rules: list[Formula | Order] = [*self.formulas, *self.orders]
        return [
            Clause("data_rule", each.names, (f"{name_of(each.names[0])} is {each.in_words()}",))
            for each in rules
        ]

    def for_grid(self, grid: Grid) -> DataRules:
        if self._is_for_a_row:
            return self
        orders = dict(self._bounds_of_orders(grid))
        kept = self._compatible([*orders, *_balances(grid)], grid)
        checked = [linear for linear in kept if linear in orders]
        return replace(
            self,
            orders=tuple(orders[linear] for linear in checked),
            sums=sums_for([*self.stated, *kept], grid.original) if kept else None,
            _checked=sums_for(checked, grid.original) if checked else None,
            _is_for_a_row=True,
        )

    def check(self, space: Space, rows: Floats) -> Mask:
        return self._checked.hold(rows) if self._checked else np.ones(len(rows), dtype=bool)

    def repair(self, space: Space, actions: Floats, priority: Floats) -> None:
        if self.sums:
            self.sums.repair(space, actions, priority)

    def _bounds_of_orders(self, grid: Grid) -> Iterator[tuple[Linear, Order]]:
        may_change = grid.movable | grid.bounds.dataset.mechanism.is_child
        for order in self.orders:
            positions = [grid.bounds.schema.position(name, "") for name in order]
            lower, upper = grid.x[positions].tolist()
            if MISSING not in (lower, upper) and may_change[positions].any():
                terms = {order.lower: 1, order.upper: -1}
                yield Linear(terms, at_most=max(lower - upper, 0)), order

    def _compatible(self, linears: list[Linear], grid: Grid) -> list[Linear]:
        """As many of them as some row can keep along with the user's constraints."""

        def can_hold(some: list[Linear]) -> bool:
            return sums_for([*self.stated, *some], grid.original).can_hold(grid)

        if not linears or can_hold(linears):
            return linears
        kept: list[Linear] = []
        for linear in linears:
            kept += [linear] * can_hold([*kept, linear])
        return kept


def _balances(grid: Grid) -> Iterator[Linear]:
    """If a total is fixed, its parts can only trade off, which a search would seldom hit upon."""
    for j, formula in grid.bounds.dataset.mechanism.formulas.items():
        if formula.is_additive and grid.bounds.is_fixed[j] and grid.x[j] != MISSING:
            first, second = formula.terms
            yield Linear.constant({first: 1, second: 1 if formula.operation == SUM else -1})
