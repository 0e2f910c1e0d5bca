"""Multiples of a step, computed so that three tenths are exactly 0.3."""

import math
from decimal import Decimal
from typing import Any

import numpy as np

from moc.arrays import Floats


def as_fraction(step: float) -> tuple[float, float]:
    """The step as whole units over a power of ten."""
    decimals = max(-int(Decimal(repr(step)).normalize().as_tuple().exponent), 0)
    if decimals > 15:
        return step, 1.0
    return float(round(step * 10**decimals)), 10.0**decimals


def round_to(values: Any, units: Any, power: Any) -> Floats:
    """The nearest multiples of ``units / power``."""
    return np.rint(values * power / units) * units / power


def stored(values: Any, storage: str) -> Floats:
    """The values as they come back from a column of that dtype."""
    if np.dtype(storage).kind != "f":
        return np.rint(values)
    return np.asarray(values, dtype=storage).astype(float)


def inner_bounds(low: float, high: float, step: float, storage: str) -> tuple[float, float]:
    """The least and greatest storable multiples within the bounds; they cross if there is none."""
    low, high = storable_bounds(low, high, storage)
    if low > high:
        return low, high
    return _first_from(low, step, storage), -_first_from(-high, step, storage)


def storable_bounds(low: float, high: float, storage: str) -> tuple[float, float]:
    """The bounds, cut to what the dtype holds."""
    info: Any = np.finfo(storage) if np.dtype(storage).kind == "f" else np.iinfo(storage)
    most = float(info.max)
    if np.dtype(storage).kind != "f" and most > info.max:
        most = math.nextafter(most, 0)
    return max(low, float(info.min)), min(high, most)


def _first_from(bound: float, step: float, storage: str) -> float:
    if step:
        units, power = as_fraction(step)
        nearest = float(round_to(bound, units, power))
        if stored(nearest, storage) >= bound:
            return float(stored(nearest, storage))
        with np.errstate(over="ignore"):
            return float(stored(round_to(nearest + step, units, power), storage))
    value = np.dtype(storage).type(bound)
    return float(value if float(value) >= bound else np.nextafter(value, type(value)(np.inf)))


def precision_of(values: Floats, storage: str) -> float:
    """The last decimal place that the values use, or 0 if they use all that there are."""
    if np.array_equal(values, np.rint(values)):
        return 1.0
    epsilon = float(np.finfo(storage).eps)
    largest = float(np.abs(values).max())
    noise = 2 * epsilon * np.abs(values)
    for decimals in range(16):
        if largest * 10**decimals * epsilon > 0.03:  # from here on, any number would fit
            break
        if all(
            (np.abs(np.round(values[part], decimals) - values[part]) <= noise[part]).all()
            for part in (slice(100), slice(None))  # most attempts fail on the first few
        ):
            return float(f"1e-{decimals}")
    return 0.0
