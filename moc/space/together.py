"""Features that may only take combinations found in the data."""

import numpy as np

from moc.common.arrays import Floats, Ints, Mask, RowIndex
from moc.data.gower import differences
from moc.space.grid import Grid

_MOST_CELLS_AT_ONCE = 2_000_000  # bounds the memory for comparing rows with combinations
_FIRMEST = 1000.0  # a firm cell outweighs any number of loose ones in a group


class Group:
    """The combinations open to one row: those of the data, and the row's own."""

    def __init__(self, positions: Ints, seen: Floats, grid: Grid, scale: Floats) -> None:
        self.positions = positions
        self._own = grid.x[positions]
        self._scale = scale[positions]
        combinations = np.vstack([self._own, seen[(seen != self._own).any(axis=1)]])
        self._index = RowIndex(len(positions))
        self._index.append(combinations)
        allowed = [grid.allows(combinations[:, k], int(j)) for k, j in enumerate(positions)]
        self.reachable = combinations[np.all(allowed, axis=0)]

    def admits(self, rows: Floats) -> Mask:
        return self._index.find(rows[:, self.positions]) >= 0

    def mend(self, actions: Floats, priority: Floats) -> None:
        """Replace unseen combinations in place, keeping the firmest cells where possible."""
        broken = np.flatnonzero(~self.admits(actions))
        n_parts = 1 + len(broken) * self.reachable.size // _MOST_CELLS_AT_ONCE
        for part in np.array_split(broken, min(n_parts, max(len(broken), 1))):
            cells = np.ix_(part, self.positions)
            wanted = actions[cells]
            weight = _FIRMEST ** priority[cells]
            difference = differences(wanted[:, None], self.reachable, self._scale)
            actions[cells] = self.reachable[
                (difference * weight[:, None]).sum(axis=2).argmin(axis=1)
            ]
