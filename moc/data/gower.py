"""Gower's difference between encoded values."""

import numpy as np

from moc.common.arrays import MISSING, TINY, Floats
from moc.data.decoder import Original

_DECIMALS = 13  # a sum of differences is exact to about this many
ROUNDING = 10.0**-_DECIMALS


def scale_of(original: Original) -> Floats:
    """Per feature, the factor that makes ``min(|a - b| * factor, 1)`` its Gower difference."""
    scale = np.ones(len(original.x))  # the codes of different levels are at least 1 apart
    for j, (feature, x) in enumerate(zip(original.schema.features, original.x, strict=True)):
        if feature.is_ordered:
            own = x if feature.is_number and x != MISSING else feature.low
            scale[j] = 1 / max(max(feature.high, own) - min(feature.low, own), TINY)
    return scale


def differences(a: Floats, b: Floats, scale: Floats) -> Floats:
    return np.minimum(np.abs(a - b) * scale, 1.0)


def tidy(distances: Floats) -> Floats:
    """Drop the last bits, so that distances which are equal on paper tie here too."""
    return np.round(distances, _DECIMALS)
