"""The three objectives that need no model."""

import numpy as np
import pandas as pd

from moc.arrays import Floats, Ints, Mask
from moc.checks import whole_number
from moc.objectives import gower
from moc.objectives.neighbours import Neighbours
from moc.space.decoder import Original

OBJECTIVES = ("target_gap", "distance", "n_changes", "data_distance")
GAP, DISTANCE, N_CHANGES, DATA_DISTANCE = range(4)


class Reference:
    """What candidates are measured against: the encoded data, and the user's settings."""

    def __init__(self, data: Floats, weights: Floats, neighbors: int) -> None:
        self.weights = weights
        self.neighbors = whole_number(neighbors, "neighbors")
        if self.neighbors > len(data):
            raise ValueError(
                f"neighbors is {neighbors}, but the data has only {len(data)} rows. Lower it."
            )
        if self.neighbors == 1:  # a repeated row can never be nearer than its twin
            data = data[~pd.DataFrame(data, copy=False).duplicated().to_numpy()]
        self.data = np.ascontiguousarray(data)


class Costs:
    """``distance``, ``n_changes`` and ``data_distance`` for variations of one row."""

    def __init__(self, reference: Reference, original: Original) -> None:
        self.x = original.x
        self.weights = reference.weights
        self.scale = gower.scale_of(original.schema, self.x)
        self.neighbours = Neighbours(reference.data, self.x, self.scale, reference.neighbors)

    def distance(self, rows: Floats, acted: Mask) -> Floats:
        charged = gower.differences(rows, self.x, self.scale) * acted
        return gower.tidy((charged * self.weights).sum(axis=1))

    def objectives(self, rows: Floats, acted: Mask) -> tuple[Floats, Ints]:
        """All four columns, the gap still unknown, and each row's nearest row of the data."""
        data_distance, nearest = self.neighbours.query(rows)
        objectives = np.full((len(rows), len(OBJECTIVES)), np.nan)
        objectives[:, DISTANCE] = self.distance(rows, acted)
        objectives[:, N_CHANGES] = acted.sum(axis=1)
        objectives[:, DATA_DISTANCE] = gower.tidy(data_distance)
        return objectives, nearest

    def copies_a_record(self, rows: Floats, nearest: Ints) -> Mask:
        """Whether each row is a row of the data, up to the rounding of continuous moves."""
        apart = gower.differences(rows, self.neighbours.data[nearest], self.scale)
        rounding = 1e-4 * gower.differences(rows, self.x, self.scale) + 1e-12
        return np.asarray((apart < rounding).all(axis=1))


def objectives_frame(objectives: Floats) -> pd.DataFrame:
    frame = pd.DataFrame(objectives, columns=list(OBJECTIVES), copy=True)
    return frame.astype({"n_changes": "int64"})
