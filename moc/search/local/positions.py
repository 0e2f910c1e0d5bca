"""Rows as points around a centre, in which each number counts as a share of its range."""

import numpy as np

from moc.common.arrays import MISSING, TINY, Floats, Mask
from moc.problem.space import Space

LEVEL = 0.3
"""How far apart two levels lie, or a missing value and a number."""


class Positions:
    """Measures rows from one centre.

    Attributes
    ----------
    is_amount
        Per feature, whether it can move from the centre's value by more or by less.
    scale
        Per feature, the length of a move by one.
    """

    def __init__(self, space: Space, centre: Floats) -> None:
        grid, scale = space.grid, space.original.scale
        self._centre = centre
        self.is_amount: Mask = grid.movable & space.original.schema.is_ordered & (centre != MISSING)
        # A column that is constant in the data has no range but the one that the user allows.
        allowed = 1 / np.where(grid.high > grid.low, grid.high - grid.low, 1)
        self.scale: Floats = np.where((scale > 0) & (scale < 1 / TINY), scale, allowed)
        self._has_levels = grid.movable & (~self.is_amount | (space.x == MISSING))

    def shifts(self, actions: Floats) -> Floats:
        """How far each row moves each amount."""
        is_shift = self.is_amount & (actions != MISSING)
        return np.where(is_shift, actions - self._centre, 0) * self.scale

    def distances(self, actions: Floats) -> Floats:
        switches = (self._levels(actions) != self._levels(self._centre[None])).sum(axis=1)
        return np.sqrt((self.shifts(actions) ** 2).sum(axis=1) + LEVEL**2 * switches)

    def of(self, actions: Floats, seen: Floats) -> Floats:
        """The coordinates of the rows: their shifts, and a dummy for each level that was seen."""
        own = self._levels(self._centre[None])[0]
        columns = zip(self._levels(actions).T, own, self._levels(seen).T, strict=True)
        dummies = [
            LEVEL / 2 * ((column[:, None] == (levels := np.unique(known))) - 1.0 * (at == levels))
            for column, at, known in columns
        ]
        return np.hstack([self.shifts(actions)[:, self.is_amount], *dummies])

    def _levels(self, actions: Floats) -> Floats:
        """The cells that count as levels. For an amount, the level is whether it is missing."""
        cells = actions[:, self._has_levels]
        return np.where(self.is_amount[self._has_levels], cells == MISSING, cells)
