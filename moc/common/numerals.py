"""Values as readable text that is true at the precision shown."""

import math
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeAlias

from moc.common.rounding import to_digits

Format: TypeAlias = str | Callable[[Any], str]

READABLE_DIGITS = 7  # enough digits to tell values apart, where they need not be exact
_SURE_DIGITS = 15  # A float's further digits are the noise of arithmetic.
_PLURAL = re.compile(r"^1 (year|month|week|day|hour|minute|time|point|dollar|euro|pound)s\b")
_POSITIONAL = (1e-7, 1e18)  # Outside this range, a number is easier to read with an exponent.


@dataclass(frozen=True)
class Style:
    """How the user wants the values of one feature, or of the prediction, written."""

    key: Hashable
    unit: str | None = None
    format: Format | None = None
    # Words for single values replace the whole text, including the unit.
    levels: Mapping[Any, str] = field(default_factory=dict)
    digits: int = READABLE_DIGITS
    # This pattern is for a number that the user's format rounds.
    beside: str = "{rounded} (exactly {value})"
    option: str = ""  # the argument that gave the format, if it was not ``formats``

    def level(self, value: Any) -> str:
        """The value in the user's word for it, or else in their format and unit."""
        if value in self.levels:
            return self.levels[value]
        if value is None:
            return "missing"
        text = str(value) if self.format is None else self._formatted(self.format, value)
        return _PLURAL.sub(r"1 \1", text if self.unit is None else f"{text} {self.unit}")

    def roughly(self, value: Any) -> str:
        """A number rounded to ``digits``, unless the user gave a format or a word for it."""
        if value is None or self.format is not None or value in self.levels:
            return self.level(value)
        return self.level(in_full(to_digits(value, self.digits)))

    def exactly(self, value: Any) -> str:
        """A number with all its digits. If the user's format rounds it, both forms are given."""
        if value in self.levels:
            return self.levels[value]
        if self.format is None:
            return self.level(in_full(value))
        text = self.level(value)
        is_exact = math.isclose(read_back(text, value), value, rel_tol=10 ** (1 - _SURE_DIGITS))
        return text if is_exact else self.beside.format(rounded=text, value=in_full(value))

    def _formatted(self, style: Format, value: Any) -> str:
        try:
            if callable(style):
                return str(style(value))
            return style.format(value) if "{" in style else format(value, style)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            option = self.option or f"formats[{self.key!r}]"
            raise ValueError(
                f"{option} cannot format {value!r}: {error}. "
                'Use a pattern such as "${:,.0f}", or a function.'
            ) from error


def without_noise(value: Any) -> Any:
    """A computed bound as it was meant: 0.7 * 1300 is 910. Anything but a float stays as it is."""
    if not isinstance(value, float):
        return value
    meant = float(f"{value:.{_SURE_DIGITS - 1}g}") if not value.is_integer() else float(value)
    return int(meant) if meant.is_integer() and abs(meant) < 10**_SURE_DIGITS else meant


def in_full(value: float) -> str:
    """All the digits that the value has, with thousands separators."""
    smallest, largest = _POSITIONAL
    if isinstance(value, float) and value != 0 and not smallest <= abs(value) < largest:
        return repr(float(value))
    return f"{Decimal(str(value + 0)).normalize():,f}"


def brief(value: float, digits: int = 3) -> str:
    """A measure of any size, rounded: 0.0512, 81.6 and 8,064."""
    rounded = float(f"{value + 0.0:.{digits}g}")
    return f"{value:,.0f}" if 10**digits <= abs(rounded) < 10**_SURE_DIGITS else f"{rounded:g}"


def read_back(text: str, value: float) -> float:
    """The number that a reader sees, allowing for a format that shows percent or thousands."""
    found = re.search(r"\d[\d, _']*\.?\d*(e[-+]?\d+)?", text)
    shown = float(re.sub("[, _']", "", found[0])) if found else 0.0
    if not shown or not value:
        return shown
    power = round(math.log10(abs(value) / shown))
    return math.copysign(float(Decimal(str(shown)).scaleb(power)), value)


def percent(probability: float, is_true: Callable[[float], bool]) -> str:
    """A percentage with the fewest decimals for which ``is_true`` holds of the value shown."""
    for decimals in range(_SURE_DIGITS):
        shown = round(float(probability), decimals + 2)
        claims_certainty = shown in (0, 1) and shown != probability and decimals < 2
        if is_true(shown) and not claims_certainty:
            break
    return f"{shown:.{decimals}%}"
