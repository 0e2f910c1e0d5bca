"""A constraint's description as plain data, so that a result can store it and word it later."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from moc.common.numerals import without_noise

_PHRASES = {
    # The user's constraints.
    "fixed": "{names} is fixed",
    "only": "only {names} may change",
    "nothing": "nothing changes",
    "at_least": "{names} is at least {values}",
    "at_most": "{names} is at most {values}",
    "levels": "{names} is one of {values}",
    "increase": "{names} may only increase",
    "decrease": "{names} may only decrease",
    "max_shift": "{names} moves by at most {size}",
    "max_percent": "{names} moves by at most {percent}%",
    "max_changes": "at most {size} change{s}",
    "together": "{names} combine as in the data",
    "switch_to": "{names} stays, or switches to one of {values}",
    "sum_at_least": "{left} is at least {right}",
    "sum_at_most": "{left} is at most {right}",
    "sum_equals": "{left} equals {right}",
    "sum_constant": "{left} stays the same",
    "unlisted": "{names} may not change",
    "text": "{values}",
    # The grid.
    "value": "{names} only {0}",
    "two_values": "{names} only {0} or {1}",
    "span": "{names} from {0} to {1}",
    "steps": "{names} from {0} to {1} in steps of {size}",
    "unseen": "{names} never {values}, which the data or the model lacks",
    "sentinels": "{names} never {values}, which counts as missing",
    "unfilled": "{names} stays missing",
    "protected": "{names} stays as it is, since it says who the person is",
    "pairs": "no pair of levels that the data rules out",
    "data_rule": "{values}, as in the data",
}


@dataclass(frozen=True)
class Clause:
    """One statement about what may change. Its ``kind`` is a key of the phrases above."""

    kind: str
    features: tuple[Hashable, ...] = ()
    values: tuple[Any, ...] = ()  # numbers or levels that the feature could have, or weights
    size: float = 0  # the size of a move or a step, a count, or the bound on a sum

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", tuple(map(_plain, self.values)))

    @classmethod
    def text(cls, sentence: str) -> "Clause":
        return cls("text", values=(sentence,))

    @property
    def only_names_features(self) -> bool:
        """Whether all that it says is which features may change."""
        return self.kind in ("fixed", "only", "nothing")

    def bars_action_on(self, name: Hashable) -> bool:
        """Whether it rules out any action on this feature."""
        return self.only_names_features and (name in self.features) == (self.kind == "fixed")

    def say(
        self,
        name: Callable[[Hashable], str] = str,
        value: Callable[[Any], str] = lambda value: str(without_noise(value)),
        size: Callable[[float], str] = lambda size: str(without_noise(size)),
        pattern: str | None = None,
    ) -> str:
        """The clause in words. The functions write a feature's name, a value and a size."""
        pattern = _PHRASES[self.kind] if pattern is None else pattern
        if self.kind.startswith("sum_"):
            return pattern.format(**self._sides(name, size))
        values = [value(each) for each in self.values]
        return pattern.format(
            *values,
            names=", ".join(map(name, self.features)),
            values=", ".join(values),
            size=size(self.size) if self.size else 0,
            percent=without_noise(self.size),
            s="s" * (self.size > 1),
        )

    def _sides(
        self, name: Callable[[Hashable], str], size: Callable[[float], str]
    ) -> dict[str, str]:
        """The two sides of a bound on a sum. Terms with a minus go to the right, if they can."""
        terms = [(w, _times(w, name(f))) for f, w in zip(self.features, self.values, strict=True)]
        if self.kind == "sum_constant" or not min(self.values) < 0 < max(self.values):
            return {"left": _added(terms), "right": size(self.size)}
        right = [(-weight, words) for weight, words in terms if weight < 0]
        right += [(self.size, size(abs(self.size)))] if self.size else []
        return {"left": _added([term for term in terms if term[0] > 0]), "right": _added(right)}


def _times(weight: float, name: str) -> str:
    if abs(weight) == 1:
        return name
    return f"{without_noise(abs(weight))} \N{MULTIPLICATION SIGN} {name}"


def _added(terms: list[tuple[float, str]]) -> str:
    """The terms joined by their signs. Each has a number that gives the sign, and its words."""
    signed = " ".join(f"{'-' if number < 0 else '+'} {words}" for number, words in terms)
    return signed.removeprefix("+ ")


def _plain(value: Any) -> Any:
    """Turn any kind of fraction into the float that it reads as, which can be worded and stored."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return float(str(value) if isinstance(value, np.floating) else value)
    return value
