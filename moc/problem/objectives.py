"""The four objectives, and one number for the quality of a whole front."""

import moocore
import numpy as np
import pandas as pd

from moc.common.arrays import Floats

OBJECTIVES = ("target_gap", "distance", "n_changes", "data_distance")
GAP, DISTANCE, N_CHANGES, DATA_DISTANCE = range(len(OBJECTIVES))


def objectives_frame(objectives: Floats) -> pd.DataFrame:
    frame = pd.DataFrame(objectives, columns=list(OBJECTIVES), copy=True)
    return frame.astype({"n_changes": "int64"})


def reference_point(own_gap: float, n_features: int) -> Floats:
    """The worst that still counts: no nearer to the target than the row, and all else changed."""
    return np.array([own_gap or 1.0, 1.0, n_features, 1.0])


def hypervolume(objectives: Floats, reference: Floats) -> float:
    inside = objectives[(objectives < reference).all(axis=1)]
    return float(moocore.hypervolume(inside, ref=reference)) if len(inside) else 0.0
