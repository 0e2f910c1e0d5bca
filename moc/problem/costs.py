"""What a row's actions cost, which is its ``distance``.

``explain`` measures it with ``GowerCost``, and ``advise`` with ``EffortCost`` or ``UserCost``.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints, changed_cells, row_sums
from moc.common.checks import as_dict, non_negative, suggestion
from moc.data.consequences import Consequences, Mechanism
from moc.data.dataset import Dataset
from moc.data.gower import differences, tidy
from moc.data.grid import Grid
from moc.data.original import Original
from moc.data.percentiles import Percentiles
from moc.data.schema import Schema
from moc.problem.user_function import UserFunction

# A new level, or a value where there was none, is as hard as 30 percentile points.
_NEW_LEVEL = 0.3
# Percentiles hardly change in a tail of the data, or in a gap between its values. So a move also
# costs by its length, per usual spread: an extra amount for the part in a tail, and a least amount
# anywhere.
_COST_IN_A_TAIL, _LEAST_COST = 0.5, 0.05
_DIRECTIONS = ("down", "up")


class Cost(ABC):
    """The cost of moves from one original row."""

    is_users: ClassVar[bool] = False
    """Whether it is the user's own. Any saving in it is then real, so nothing is traded for it.

    Such a cost need not be a sum over the moves, and a move may lower it.
    """

    @abstractmethod
    def of_moves(self, features: Ints, values: Floats) -> Floats:
        """The cost of setting each feature to each encoded value; the two broadcast.

        It is 0 for the original's own value, and never falls as a move goes further.
        """

    def of_cells(self, actions: Floats) -> Floats:
        return self.of_moves(np.arange(actions.shape[1]), actions)

    def distance(self, actions: Floats) -> Floats:
        return tidy(row_sums(self.of_cells(actions)))

    def unit(self, grid: Grid) -> float:
        """The size of a very large distance. A search scales its own constants by it."""
        return 1.0


class GowerCost(Cost):
    """Gower's difference, times the feature's share of the weights."""

    def __init__(self, original: Original, weights: Floats) -> None:
        self._x, self._scale, self._weights = original.x, original.scale, weights

    def of_moves(self, features: Ints, values: Floats) -> Floats:
        apart = differences(values, self._x[features], self._scale[features])
        return apart * self._weights[features]


class EffortCost(Cost):
    """The effort of a move: its shift in percentile, times the person's own factor.

    A change of level has a fixed cost. So has filling a missing value, which then counts as a move
    from the median. A move into a tail of the data costs extra, so an effort can exceed 1.
    """

    def __init__(
        self, original: Original, percentiles: Percentiles, factors: "EffortFactors"
    ) -> None:
        self._x, self._percentiles, self._by_level = original.x, percentiles, factors.by_level
        features, positions = original.schema.features, np.arange(len(original.x))
        self._has_ranks = original.schema.is_number | [f.kind == "ordinal" for f in features]
        self._start = np.where(self._x == MISSING, percentiles.value_at(positions, 0.5), self._x)
        self._own_percentile = percentiles.of(positions, self._start)
        self._fixed_cost = _NEW_LEVEL * ((self._x == MISSING) | ~self._has_ranks)
        self._usual = (
            np.minimum(percentiles.usual_low, self._start),
            np.maximum(percentiles.usual_high, self._start),
        )
        self._by_direction = np.ones((len(features), 2))
        for where, factor in factors.by_direction.items():
            self._by_direction[where] = factor

    def of_moves(self, features: Ints, values: Floats) -> Floats:
        features, values = np.broadcast_arrays(features, values)
        moved, cost = values != self._x[features], np.zeros(values.shape)
        cost[moved] = self._of_changes(features[moved], values[moved])
        return cost

    def of_cells(self, actions: Floats) -> Floats:
        (cells, j), cost = changed_cells(actions, self._x), np.zeros(actions.shape)
        cost.put(cells, self._of_changes(j, actions.take(cells)))
        return cost

    def _of_changes(self, j: Ints, new: Floats) -> Floats:
        spread, start = self._percentiles.spread[j], self._start[j]
        shift = np.maximum(
            abs(self._percentiles.of(j, new) - self._own_percentile[j]),
            _LEAST_COST * abs(new - start) / spread,
        )
        shift += _COST_IN_A_TAIL * abs(new - new.clip(*(end[j] for end in self._usual))) / spread
        factors = self._by_direction[j, (new > start).astype(int)]
        for (feature, code), factor in self._by_level.items():
            factors[(j == feature) & (new == code)] *= factor
        return (self._fixed_cost[j] + self._has_ranks[j] * shift) * factors


class UserCost(Cost):
    """The user's function of the final rows, in its own units."""

    is_users = True

    def __init__(self, original: Original, function: UserFunction, mechanism: Mechanism) -> None:
        self._original, self._function, self._decoder = original, function, original.decoder()
        self._consequences = Consequences(mechanism, original)

    def distance(self, actions: Floats) -> Floats:
        return self._function(self._table(actions), self._original.frame)

    def of_moves(self, features: Ints, values: Floats) -> Floats:
        """What each move adds by itself. The search uses that only to guess at good rows."""
        features, values = np.broadcast_arrays(features, values)
        x = self._original.x
        moved = values != x[features]
        moves, which = np.unique(features[moved] + 1j * values[moved], return_inverse=True)
        actions = np.tile(x, (len(moves) + 1, 1))
        actions[np.arange(len(moves)), moves.real.astype(np.intp)] = moves.imag
        # A move by itself may break a constraint, and the function need not be finite there.
        totals = self._function.unchecked(self._table(actions), self._original.frame)
        totals[~np.isfinite(totals)] = totals[np.isfinite(totals)].max(initial=0)
        cost = np.zeros(values.shape)
        cost[moved] = totals[which] - totals[-1]
        return cost

    def unit(self, grid: Grid) -> float:
        ends = np.where(grid.movable, [grid.low, grid.high], grid.x)
        return float(abs(self.of_cells(ends)).max(axis=0).sum()) or 1.0

    def _table(self, actions: Floats) -> Any:
        rows = self._consequences.apply(actions)[1]
        return self._decoder.decode(np.where(rows == MISSING, self._original.x, rows))


@dataclass(frozen=True)
class EffortFactors:
    """The user's ``effort``: the factors on the cost of moves. Factors of 1 are left out.

    Attributes
    ----------
    by_direction
        Keyed by a feature's position, and by 0 for down or 1 for up.
    by_level
        Keyed by a feature's position, and by the code of the new level.
    """

    by_direction: dict[tuple[int, int], float] = field(default_factory=dict)
    by_level: dict[tuple[int, int], float] = field(default_factory=dict)


Effort: TypeAlias = EffortFactors | UserFunction
"""The user's ``effort``, checked."""


def cost_of_effort(original: Original, effort: Effort, dataset: Dataset) -> Cost:
    if isinstance(effort, UserFunction):
        return UserCost(original, effort, dataset.mechanism)
    return EffortCost(original, dataset.percentiles, effort)


def feature_weights(schema: Schema, weights: Any) -> Floats:
    """Each feature's share of the distance. A feature that is not named weighs 1."""
    given: dict[int, float] = {}
    for name, weight in as_dict(weights, "weights", '{"income": 2}').items():
        # A one-hot group weighs as much as its heaviest dummy.
        j = schema.position(name, "weights")
        given[j] = max(given.get(j, 0), non_negative(weight, f"weights[{name!r}]"))
    shares = np.array([given.get(j, 1.0) for j in range(len(schema.features))])
    if not shares.any():
        raise ValueError("weights are all zero. Give at least one feature a positive weight.")
    return shares / shares.sum()


def checked_effort(effort: Any, dataset: Dataset) -> Effort:
    """Check the user's ``effort``. Factors are keyed by position."""
    if callable(effort):
        return UserFunction(effort, "effort")
    schema, is_derived = dataset.schema, dataset.mechanism.is_derived
    by_direction: dict[tuple[int, int], float] = {}
    by_level = {}
    for name, given in as_dict(effort, "effort", '{"income": {"up": 3}}, or a function').items():
        j, where = schema.position(name, "effort"), f"effort[{name!r}]"
        if is_derived[j]:
            raise ValueError(f"{where}: it is derived, so give the effort of what it comes from.")
        feature = schema.features[j]
        if name in schema.inferred_dummies:  # A dummy's effort is that of turning it on.
            given = {name: given.get("up", 1) if hasattr(given, "items") else given}
        if not hasattr(given, "items"):
            by_direction |= dict.fromkeys([(j, 0), (j, 1)], non_negative(given, where))
            continue
        keys = [*_DIRECTIONS[: 2 * (feature.is_ordered or feature.is_code)], *feature.levels]
        keys += feature.short_levels.values()
        for key, factor in given.items():
            if key not in keys:
                hint = " Its levels have no order." * (key in _DIRECTIONS)
                raise ValueError(f"{where} has no use for {key!r}.{hint} {suggestion(key, keys)}")
            factor = non_negative(factor, f"{where}[{key!r}]")
            if key in feature.levels or key in feature.short_levels.values():
                by_level[j, feature.code(key, where)] = factor
            else:
                by_direction[j, _DIRECTIONS.index(key)] = factor
    return EffortFactors(
        *({k: f for k, f in sorted(d.items()) if f != 1} for d in (by_direction, by_level))
    )
