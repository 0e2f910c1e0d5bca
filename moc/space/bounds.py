"""How far the constraints and the data let one feature of one row go."""

import math
from typing import NamedTuple

from moc.common.arrays import MISSING
from moc.data import rounding
from moc.data.features import Feature
from moc.space.constraints import percent_in
from moc.space.encoded import EncodedConstraints


class Bounds(NamedTuple):
    floor: float  # of any new value, whether an action or a consequence sets it
    ceiling: float
    low: float  # of the value that an action may set, before the step is applied
    high: float


def bounds_of(constraints: EncodedConstraints, j: int, x: float) -> Bounds:
    feature = constraints.schema.features[j]
    seen = feature.low, feature.high
    if x != MISSING and feature.is_number:
        seen = min(feature.low, x), max(feature.high, x)
    asked = constraints.ranges.get(j, [None, None])

    is_listed = feature.is_number and j in constraints.levels
    usual = tuple(constraints.levels[j][[0, -1]]) if is_listed else seen
    floor, ceiling = _fill_open_sides(asked, usual, feature)
    if floor == ceiling and feature.kind == "real":  # one value is meant as the column stores it
        floor = ceiling = float(rounding.stored(floor, feature.storage))
    if x != MISSING:
        floor = max(floor, x) if constraints.increase[j] else floor
        ceiling = min(ceiling, x) if constraints.decrease[j] else ceiling
    floor, ceiling = rounding.storable_bounds(floor, min(ceiling, MISSING / 2), feature.storage)

    # An infinite side frees the consequences; actions still end where the data does.
    finite = [bound if bound is not None and math.isfinite(bound) else None for bound in asked]
    least, most = _fill_open_sides(finite, seen, feature)
    low = max(floor, least) if asked[0] == -math.inf else floor
    high = min(ceiling, most) if asked[1] == math.inf else ceiling
    if j in constraints.max_shift and x != MISSING:
        least, most = within_shift(x, constraints.max_shift[j], feature.storage)
        low, high = max(low, least), min(high, most)
    return Bounds(float(floor), float(ceiling), float(low), float(high))


def within_shift(x: float, size: float | str, storage: str) -> tuple[float, float]:
    if isinstance(size, str):
        size = rounding.percent_of(x, percent_in(size), storage)
    return rounding.shifted(x, -size, storage), rounding.shifted(x, size, storage)


def _fill_open_sides(
    asked: list[float | None], usual: tuple[float, ...], feature: Feature
) -> tuple[float, float]:
    """An open side is the usual one, unless the other side lies beyond all of that."""
    (low, high), (least, most) = asked, usual
    slack = feature.step if feature.is_number else 0
    if low is None:
        low = least if high is None or high >= least else high - slack
    if high is None:
        high = most if low <= most else low + slack
    return low, high
