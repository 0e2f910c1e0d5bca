"""Plans as a letter or a page states them: plain data, with all that their sentences need."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moc.common.arrays import Floats, Ints, Mask

_PER_CELL = "values", "efforts", "is_open", "far_ends"
_PER_ROW = "kinds", "effort", "prediction", "probability", "chance", "sturdy"


@dataclass(frozen=True, eq=False)
class Alternatives:
    """Rows that the model has confirmed to meet the target. Only their changed cells are kept.

    Attributes
    ----------
    kinds, values, prediction, probability
        As in ``Result``.
    efforts
        Per changed cell, the effort of that move alone.
    is_open
        Per changed cell, whether the row passes however much further that number goes.
    far_ends
        Per changed cell, how far the number may go if going further can fail; otherwise NaN.
    effort, chance
        Per row. Either is NaN if it is not known.
    sturdy
        Per row, whether it has the chance that ``caution`` asks for, or else the margin.
    stops
        Per feature with an order, the limits that a reader can set, from the nearest outwards.
    """

    kinds: NDArray[np.int8]
    values: Floats
    efforts: Floats
    is_open: Mask
    far_ends: Floats
    effort: Floats
    prediction: NDArray[Any]
    probability: Floats
    chance: Floats
    sturdy: Mask
    stops: dict[int, tuple[float, ...]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.kinds)

    def matrix(self, x: Floats) -> Floats:
        """The final rows, encoded, given the original."""
        return np.where(self.kinds != 0, self.spread(self.values), x)

    def spread(self, cells: NDArray[Any]) -> NDArray[Any]:
        """One of the arrays per changed cell, as a matrix with a column for each feature."""
        matrix = np.zeros(self.kinds.shape, dtype=cells.dtype)
        matrix[self.kinds != 0] = cells
        return matrix

    def take(self, rows: Ints) -> "Alternatives":
        is_changed = self.kinds[rows] != 0
        parts = {name: self.spread(getattr(self, name))[rows][is_changed] for name in _PER_CELL}
        return replace(self, **parts, **{name: getattr(self, name)[rows] for name in _PER_ROW})
