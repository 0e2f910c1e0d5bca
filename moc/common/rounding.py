"""All the rounding in moc: to a step, to a dtype, to a short move and to a round number.

Sums and multiples come out as they do on paper, so that three tenths are exactly 0.3.
"""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from moc.common.arrays import TINY, Floats

_CACHED = 4096  # Most rows of a table have the same steps and bounds.
_MOST_DECIMALS = 15  # all the decimals that a float keeps
# Once a dtype's noise is this share of a decimal place, values seem rounded to it by chance.
_ANY_NUMBER_FITS = 0.03
_DIGITS_OF_A_MOVE = 5  # significant digits, so that a sentence can state a continuous move exactly
_SURE_DIGITS = 15  # significant digits that a few sums leave as they are on paper
_MOST_EXACT_POWER = 22  # A float holds no greater power of ten exactly.
_ALL_DIGITS = 17  # significant digits that tell any two floats apart
ROUND_DIGITS = 3
"""The most significant digits that a round number has."""
ENOUGH_ROUND_NUMBERS = 8
"""A column that would have fewer round numbers, such as years, gets more digits."""
_NOISE = 1e-13  # the relative error of a few operations on floats
_CHECKED_FIRST = 100  # Most precisions are ruled out by this many values.


@lru_cache(_CACHED)
def as_fraction(step: float) -> tuple[float, float]:
    """The step as whole units over a power of ten."""
    decimals = max(-int(Decimal(repr(step)).normalize().as_tuple().exponent), 0)
    if decimals > _MOST_DECIMALS:
        return step, 1.0
    return float(round(step * 10**decimals)), 10.0**decimals


def round_to(values: Any, units: Any, power: Any) -> Floats:
    """The nearest multiples of ``units / power``."""
    return np.rint(values * power / units) * units / power


def to_step(values: Any, step: float) -> Floats:
    """The nearest multiples of the step."""
    return round_to(values, *as_fraction(step))


def stored(values: Any, storage: str) -> Floats:
    """The values as they come back from a column of that dtype."""
    if np.dtype(storage).kind != "f":
        return np.rint(values)
    return np.asarray(values, dtype=storage).astype(float)


def as_typed(value: float, storage: str) -> float:
    """The shortest decimal that the dtype stores as this value: a float32's 0.1 stays 0.1."""
    return float(str(np.dtype(storage).type(value))) if np.dtype(storage).kind == "f" else value


def as_stored(bound: float, storage: str) -> float:
    """The bound as the dtype stores it, if that reads as the same decimal.

    A float32's 0.3 is a little above 0.3, yet it is what "at most 0.3" means to allow.
    """
    if np.dtype(storage).kind != "f":
        return bound
    with np.errstate(over="ignore"):
        nearest = float(stored(bound, storage))
    return nearest if as_typed(nearest, storage) == bound else bound


def as_meant(bound: Any, step: float = 0, storage: str = "float64") -> float:
    """The multiple of the step or the short decimal that a computed bound misses only by noise.

    ``0.7 * 1300`` is 910. Any other bound stays as it is.
    """
    is_narrow = isinstance(bound, np.floating) and bound.dtype != "float64"
    noise, bound = 2 * np.finfo(bound).eps if is_narrow else _NOISE, float(bound)
    if not math.isfinite(bound):
        return bound
    for meant in (float(to_step(bound, step)) if step else math.inf, float(f"{bound:.10g}")):
        if abs(meant - bound) <= min(noise * max(abs(bound), step), (step or math.inf) / 100):
            return as_stored(meant, storage)
    return bound


def shifted(value: float, shift: float, storage: str) -> float:
    """The sum of a value and a shift as decimals, so that 0.7 and 0.1 make 0.8."""
    total = Decimal(repr(as_typed(value, storage))) + Decimal(repr(shift))
    return as_stored(float(total), storage)


def percent_of(value: float, percent: float, storage: str) -> float:
    """A percentage of the value's absolute size, computed in decimals."""
    return float(abs(Decimal(repr(as_typed(value, storage)))) * Decimal(repr(percent)) / 100)


@lru_cache(_CACHED)
def inner_bounds(low: float, high: float, step: float, storage: str) -> tuple[float, float]:
    """The least and greatest storable multiples within the bounds; they cross if there is none."""
    low, high = storable_bounds(low, high, storage)
    if low > high:
        return low, high
    return _first_from(low, step, storage), -_first_from(-high, step, storage)


@lru_cache(_CACHED)
def storable_bounds(low: float, high: float, storage: str) -> tuple[float, float]:
    """The bounds, cut to what the dtype holds."""
    info: Any = np.finfo(storage) if np.dtype(storage).kind == "f" else np.iinfo(storage)
    most = float(info.max)
    if np.dtype(storage).kind != "f" and most > info.max:
        most = math.nextafter(most, 0)
    return max(low, float(info.min)), min(high, most)


def _first_from(bound: float, step: float, storage: str) -> float:
    """The least storable multiple of the step that is not below the bound."""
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
    for decimals in range(_MOST_DECIMALS + 1):
        if largest * 10**decimals * epsilon > _ANY_NUMBER_FITS:
            break
        if all(
            (np.abs(np.round(values[part], decimals) - values[part]) <= noise[part]).all()
            for part in (slice(_CHECKED_FIRST), slice(None))
        ):
            return float(f"1e-{decimals}")
    return 0.0


def last_digit(move: Any) -> Any:
    """The decimal place to which a continuous move of this size is rounded."""
    return 10 ** -_decimals(move)


def round_move(values: Floats, moves: Floats) -> Floats:
    """Round each value so that the move which led to it has five significant digits."""
    decimals = _decimals(moves)
    return round_to(values, 10 ** np.maximum(-decimals, 0), 10 ** np.maximum(decimals, 0))


def without_last_bits(values: Floats, sizes: Floats) -> Floats:
    """Round to the digits that survive a few sums of these sizes, so that 100 less 99.9 is 0.1."""
    decimals = _decimals(sizes) + _SURE_DIGITS - _DIGITS_OF_A_MOVE
    is_usual = (decimals >= 0) & (decimals <= _MOST_EXACT_POWER)
    return np.where(is_usual, round_to(values, 1, 10 ** (decimals * is_usual)), values)


def round_towards(values: Floats, place: Floats, direction: Floats) -> Floats:
    """Round to a decimal place: up where the direction is 1, and down where it is -1."""
    units, power = np.rint(np.maximum(place, 1)), np.rint(np.maximum(1 / place, 1))
    nearest = round_to(values, units, power)
    falls_short = (nearest - values) * direction < 0
    return round_to(nearest + falls_short * direction * place, units, power)


def round_inwards(low: float, high: float) -> tuple[float, float]:
    """A slightly narrower interval, whose width has two significant digits."""
    unit = 10.0 ** (decade(high - low) - 1)
    return math.ceil(round(low / unit, 6)) * unit, math.floor(round(high / unit, 6)) * unit


def to_digits(value: Any, digits: int, is_true: Callable[[float], bool] = lambda _: True) -> Any:
    """Round to so many significant digits, or to as many more as it takes for ``is_true`` to hold.

    The digits before the decimal point are all kept.
    """
    if isinstance(value, int) or value == 0:
        return value
    first = max(digits - 1 - decade(abs(value)), 0)
    roundings = (round(float(value), places) for places in range(first, first + _ALL_DIGITS))
    return next((shown for shown in roundings if is_true(shown)), value)


def round_numbers(low: float, high: float, finest: float) -> Floats:
    """The round numbers from about ``low`` to ``high``, with no digit finer than ``finest``."""
    if low >= high:
        return np.array([low])
    parts, coarsest = [np.zeros(1)], decade((high - low) / ENOUGH_ROUND_NUMBERS)
    for sign, near, far in ((1, low, high), (-1, -high, -low)):
        for each in range(decade(finest), decade(max(far, finest)) + 1):
            power = min(max(each - ROUND_DIGITS + 1, decade(finest)), coarsest)
            first, last = max(near, 10.0**each), min(far, 10.0 ** (each + 1))
            if first <= last:
                units, scale = as_fraction(float(f"1e{power}"))
                counts = np.arange(first * scale // units, last * scale // units + 2)
                parts.append(sign * counts * units / scale)
    return np.unique(np.concatenate(parts)) + 0.0


def is_short(number: float) -> bool:
    """Whether the number has two significant digits, or three of which the last is a 5."""
    return f"{number:.4e}".partition("e")[0].endswith(("000", "500"))


def decade(size: float) -> int:
    """The exponent of the leading digit: 2 for 345."""
    return math.floor(math.log10(size))


def _decimals(move: Any) -> Any:
    return _DIGITS_OF_A_MOVE - 1 - np.floor(np.log10(np.maximum(move, TINY)))
