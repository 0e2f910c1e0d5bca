"""One number for the quality of a whole front."""

import moocore
import numpy as np

from moc.arrays import Floats


def reference_point(own_gap: float, n_features: int) -> Floats:
    """The worst that still counts: no nearer to the target than the row, and all else changed."""
    return np.array([own_gap or 1.0, 1.0, n_features, 1.0])


def hypervolume(objectives: Floats, reference: Floats) -> float:
    inside = objectives[(objectives < reference).all(axis=1)]
    return float(moocore.hypervolume(inside, ref=reference)) if len(inside) else 0.0
