"""The outcome that is wanted."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from moc.checks import as_tuple, non_negative, number, spellchecked


def plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


@dataclass(frozen=True, kw_only=True)
class Interval:
    """Both ends belong to the interval."""

    at_least: float | None = None
    at_most: float | None = None

    def __post_init__(self) -> None:
        title = type(self).__name__
        for name in ("at_least", "at_most"):
            if (bound := getattr(self, name)) is not None:
                object.__setattr__(self, name, number(bound, name))
        low, high = self.bounds
        if not (math.isfinite(low) or math.isfinite(high)):
            raise ValueError(f"{title} needs a finite at_least or at_most, such as at_least=0.7.")
        if low > high:
            raise ValueError(f"{title}: at_least ({low}) is above at_most ({high}). Swap them.")

    @property
    def bounds(self) -> tuple[float, float]:
        return (
            -math.inf if self.at_least is None else self.at_least,
            math.inf if self.at_most is None else self.at_most,
        )


@spellchecked
@dataclass(frozen=True)
class Probability(Interval):
    """The classifier's probability for ``label`` lies in an interval.

    >>> Probability("good", at_least=0.7).bounds
    (0.7, inf)
    """

    label: Hashable

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "label", plain(self.label))
        for bound in (self.at_least, self.at_most):
            if bound is not None and not 0 <= bound <= 1:
                raise ValueError(f"A probability lies between 0 and 1, not at {bound}: 70% is 0.7.")


@spellchecked
@dataclass(frozen=True, kw_only=True)
class Value(Interval):
    """The output of a regressor or a function lies in an interval.

    >>> Value.near(1000, tolerance=10)
    Value(at_least=990.0, at_most=1010.0)
    """

    @classmethod
    def near(cls, value: float, tolerance: float) -> "Value":
        """Within ``tolerance`` of ``value``."""
        value, tolerance = number(value, "value"), non_negative(tolerance, "tolerance")
        return cls(at_least=value - tolerance, at_most=value + tolerance)


@dataclass(frozen=True)
class Labels:
    """``predict`` returns one of these."""

    labels: tuple[Hashable, ...]


Target: TypeAlias = Labels | Probability | Value


def as_target(target: Any) -> Target:
    if isinstance(target, Labels | Probability | Value):
        return target
    labels = as_tuple(target)
    if not labels or any(isinstance(label, Interval) or callable(label) for label in labels):
        raise ValueError(
            "target must be a label, a set of labels, a moc.Probability or a moc.Value, "
            f"not {target!r}."
        )
    return Labels(tuple(dict.fromkeys(plain(label) for label in labels)))
