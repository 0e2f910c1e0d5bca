"""Gower distance on encoded matrices."""

from typing import Any

import numpy as np

from moc.arrays import MISSING, Floats
from moc.checks import as_dict, non_negative
from moc.space.schema import Schema

_ALL_OR_NOTHING = 1e100


def scale_of(schema: Schema, x: Floats) -> Floats:
    """Per feature, the factor that makes ``min(|a - b| * factor, 1)`` its Gower difference."""
    scale = np.ones(len(x))  # the codes of different levels are at least 1 apart
    for j, feature in enumerate(schema.features):
        if feature.is_ordered:
            own = x[j] if feature.is_number and x[j] != MISSING else feature.low
            span = max(feature.high, own) - min(feature.low, own)
            scale[j] = 1 / span if span > 1 / _ALL_OR_NOTHING else _ALL_OR_NOTHING
    return scale


def differences(a: Floats, b: Floats, scale: Floats) -> Floats:
    return np.minimum(np.abs(a - b) * scale, 1.0)


def tidy(distances: Floats) -> Floats:
    """Drop the last bits, so that distances which are equal on paper tie here too."""
    return np.round(distances, 13)


def feature_weights(schema: Schema, weights: Any) -> Floats:
    """Each feature's share of the distance. A feature that is not named weighs 1."""
    shares = np.ones(len(schema.features))
    for name, weight in as_dict(weights, "weights", '{"income": 2}').items():
        shares[schema.position(name, "weights")] = non_negative(weight, f"weights[{name!r}]")
    if not shares.any():
        raise ValueError("weights are all zero. Give at least one feature a positive weight.")
    return shares / shares.sum()
