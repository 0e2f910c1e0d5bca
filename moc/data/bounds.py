"""What the constraints allow each feature of one row, looking at one feature at a time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moc.common import rounding
from moc.common.arrays import MISSING, Floats, Mask
from moc.data.dataset import Dataset
from moc.data.features import Feature
from moc.data.original import Original


class Limits(NamedTuple):
    """How far one feature can go, once the data has closed the sides that no constraint did."""

    floor: float  # the least new value, whether an action or a consequence sets it
    ceiling: float
    low: float  # the least value that an action may set, before rounding to the step
    high: float


class Bounds:
    """They start out open, and each constraint narrows them in its ``bound`` method.

    Masks and arrays have an entry per feature. Dicts are keyed by a feature's position, and all
    values are encoded.

    Attributes
    ----------
    is_actionable
        An action may set the feature. Otherwise it can change only as a consequence.
    is_fixed
        The feature may not change at all.
    is_unfilled
        The feature is not actionable because its value is missing.
    is_named
        A constraint says how the feature may change, so the user means it to.
    must_change
        The row's own value breaks a constraint.
    direction
        1 if the feature may only rise, -1 if it may only fall, and otherwise 0.
    ranges
        The least and greatest final value. A side that is None is left to the data.
    action_ranges
        The least and greatest value that an action may set. They also bind the result of an
        inferred formula, which the user takes for a feature like any other.
    levels
        The allowed values, in place of those that the data has.
    barred_levels
        Levels that are ruled out.
    max_changes
        The most features that may be acted on at once; None if there is no cap.
    """

    def __init__(self, original: Original, dataset: Dataset) -> None:
        self.original, self.schema, self.dataset = original, original.schema, dataset
        self.is_actionable: Mask = ~dataset.mechanism.is_derived
        self.is_fixed, self.is_unfilled, self.must_change = np.zeros((3, len(original.x)), bool)
        self.is_named = np.zeros(len(original.x), bool)
        self.direction = np.zeros(len(original.x))
        self.ranges: dict[int, tuple[float | None, float | None]] = {}
        self.action_ranges: dict[int, tuple[float, float]] = {}
        self.levels: dict[int, Floats] = {}
        self.barred_levels: dict[int, list[int]] = {}
        self.max_changes: int | None = None

    def are_kept_by(self, rows: Floats, is_acted_on: Mask) -> Mask:
        """Whether each final row keeps these bounds. The range of the data plays no part."""
        x = self.original.x
        is_barred = self.is_fixed | (is_acted_on & ~self.is_actionable)
        is_barred |= (x != MISSING) & ((rows - x) * self.direction < 0)
        for j, ends in self.ranges.items():
            low, high = np.array(ends, dtype=float)  # An open side becomes NaN, which bars nothing.
            is_barred[:, j] |= (rows[:, j] < low) | (rows[:, j] > high)
        for j, (low, high) in self.action_ranges.items():
            is_bound = is_acted_on[:, j] | (j in self.dataset.mechanism.formulas)
            is_barred[:, j] |= is_bound & ((rows[:, j] < low) | (rows[:, j] > high))
        for j, allowed in self.levels.items():
            is_barred[:, j] |= ~np.isin(rows[:, j], allowed)
        for j, barred in self.barred_levels.items():
            is_barred[:, j] |= np.isin(rows[:, j], barred)
        is_within_cap = is_acted_on.sum(axis=1) <= (self.max_changes or len(x))
        return is_within_cap & ~np.where(rows == x, self.must_change, is_barred).any(axis=1)

    def limits(self, j: int) -> Limits:
        feature, x = self.schema.features[j], float(self.original.x[j])
        seen = feature.low, feature.high
        if x != MISSING and feature.is_number:
            seen = min(feature.low, x), max(feature.high, x)
        asked = self.ranges.get(j, (None, None))

        is_listed = feature.is_number and j in self.levels
        usual = tuple(self.levels[j][[0, -1]]) if is_listed else seen
        floor, ceiling = _close_open_sides(asked, usual, feature)
        if floor == ceiling and feature.kind == "real":
            # A range of one value means that value as the column's dtype stores it.
            floor = ceiling = float(rounding.stored(floor, feature.storage))
        if x != MISSING:
            floor = max(floor, x) if self.direction[j] > 0 else floor
            ceiling = min(ceiling, x) if self.direction[j] < 0 else ceiling
        floor, ceiling = rounding.storable_bounds(floor, min(ceiling, MISSING / 2), feature.storage)

        # An infinite side frees the consequences, but actions still end where the data does.
        finite = [end if end is not None and math.isfinite(end) else None for end in asked]
        least, most = _close_open_sides(finite, seen, feature)
        low = max(floor, least) if asked[0] == -math.inf else floor
        high = min(ceiling, most) if asked[1] == math.inf else ceiling
        least, most = self.action_ranges.get(j, (low, high))
        if j in self.action_ranges and j in self.dataset.mechanism.formulas:
            floor, ceiling = max(floor, least), min(ceiling, most)
        return Limits(float(floor), float(ceiling), float(max(low, least)), float(min(high, most)))


def _close_open_sides(
    asked: Sequence[float | None], usual: Sequence[float], feature: Feature
) -> tuple[float, float]:
    """An open side takes its usual value, or lies just past the other side if that is beyond it."""
    (low, high), (least, most) = asked, usual
    slack = feature.step if feature.is_number else 0
    if low is None:
        low = least if high is None or high >= least else high - slack
    if high is None:
        high = most if low <= most else low + slack
    return low, high
