"""What a move costs. The sum over a row's actions is its ``distance``."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from moc.common.arrays import Floats, Ints
from moc.common.checks import as_dict, non_negative
from moc.data.decoder import Original
from moc.data.gower import differences, scale_of, tidy
from moc.data.schema import Schema


class Cost(ABC):
    """The cost of moves from one original row."""

    @abstractmethod
    def of_moves(self, features: Ints, values: Floats) -> Floats:
        """The cost of setting each feature to each encoded value; the two broadcast.

        It is 0 for the original's own value, and never falls as a move goes further.
        """

    def of_cells(self, actions: Floats) -> Floats:
        return self.of_moves(np.arange(actions.shape[1]), actions)

    def distance(self, actions: Floats) -> Floats:
        return tidy(self.of_cells(actions).sum(axis=1))


class GowerCost(Cost):
    """Gower's difference, times the feature's share of the weights."""

    def __init__(self, original: Original, weights: Floats) -> None:
        self._x, self._scale, self._weights = original.x, scale_of(original), weights

    def of_moves(self, features: Ints, values: Floats) -> Floats:
        apart = differences(values, self._x[features], self._scale[features])
        return apart * self._weights[features]


def feature_weights(schema: Schema, weights: Any) -> Floats:
    """Each feature's share of the distance. A feature that is not named weighs 1."""
    given: dict[int, float] = {}
    for name, weight in as_dict(weights, "weights", '{"income": 2}').items():
        j = schema.position(name, "weights")  # a group weighs as its heaviest dummy
        given[j] = max(given.get(j, 0), non_negative(weight, f"weights[{name!r}]"))
    shares = np.array([given.get(j, 1.0) for j in range(len(schema.features))])
    if not shares.any():
        raise ValueError("weights are all zero. Give at least one feature a positive weight.")
    return shares / shares.sum()
