"""The targets that keep a probability or a predicted value within bounds."""

import math
from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common.arrays import Floats
from moc.common.checks import listing, non_negative, number, spellchecked
from moc.common.numerals import Style, percent, read_back, without_noise
from moc.common.rounding import as_stored, to_digits
from moc.models.model import Model
from moc.models.parsing.links import Link, ScoreInequality
from moc.models.scores import Scores, log_odds
from moc.problem.targets.base import (
    USE_VALUE,
    Edge,
    Target,
    Term,
    Verdict,
    margins_within,
    plain,
    require_classifier,
    wanted_among,
)

# A predicted value is shown with this many digits, unless it takes more to show on which side of a
# bound it lies.
_DIGITS = 4


@dataclass(frozen=True, kw_only=True)
class Interval(Target):
    """The base of the targets that bound a number. Both ends belong to the interval."""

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
        """The interval.

        Returns
        -------
        low, high : float
            An open side is infinite.

        Examples
        --------
        >>> import moc
        >>> moc.Value(at_most=3).bounds
        (-inf, 3.0)
        """
        return (
            -math.inf if self.at_least is None else self.at_least,
            math.inf if self.at_most is None else self.at_most,
        )

    @abstractmethod
    def _bound(self, bound: float, style: Style) -> str:
        """One end, in words."""

    def _accepts(self, prediction: Any) -> bool:
        return bool(self.bounds[0] <= prediction <= self.bounds[1])

    def _goal(self, style: Style) -> str:
        low, high = (math.isfinite(bound) and self._bound(bound, style) for bound in self.bounds)
        if low and high:
            return f"between {low} and {high}"
        return f"at least {low}" if low else f"at most {high}"

    def _meaning(self) -> list[Any]:
        return list(self.bounds)

    def _gap(self, output: NDArray[Any]) -> tuple[Floats, Floats]:
        """Return each output's distance from the interval, and the outputs as floats.

        An output that reads as a bound counts as that bound: a float32's 0.7 lies on a bound of
        0.7.
        """
        value = output.astype(float)
        if output.dtype.kind == "f":
            for bound in self.bounds:
                value[value == as_stored(bound, output.dtype.name)] = bound
        return np.maximum(-margins_within(value, *self.bounds).min(axis=1), 0) + 0.0, value

    def _on_the_side_of(self, prediction: float) -> Callable[[float], bool]:
        """A test of whether a rounded number meets the target exactly if the prediction does."""
        return lambda shown: self._accepts(shown) == self._accepts(prediction)


@spellchecked
@dataclass(frozen=True)
class Probability(Interval):
    """A target: the classifier's probability for a label lies in an interval.

    Parameters
    ----------
    label
        One of the model's classes.
    at_least, at_most : float between 0 and 1
        The ends, which belong to the interval. Give one or both.

    Examples
    --------
    >>> import moc
    >>> moc.Probability("good", at_least=0.7).bounds
    (0.7, inf)
    """

    label: Hashable

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "label", plain(self.label))
        for bound in (self.at_least, self.at_most):
            if bound is not None and not 0 <= bound <= 1:
                raise ValueError(f"A probability lies between 0 and 1, not at {bound}: 70% is 0.7.")

    def _check(self, model: Model) -> None:
        if not (model.has_probabilities or model.is_regressor):
            remedy = f"Use the bare label {self.label!r}." if model.classes else USE_VALUE
            raise ValueError(f"moc.Probability needs a model with predict_proba. {remedy}")
        require_classifier(model, [self.label])

    def _score(self, model: Model, frame: pd.DataFrame) -> Scores:
        probabilities = model.probabilities(frame)
        wanted = wanted_among(model.classes or range(probabilities.shape[1]), [self.label])
        gap, value = self._gap(probabilities[:, wanted.argmax()])
        low, high = (log_odds(b, 1 - b) if np.isfinite(b) else b for b in self.bounds)
        return Scores.of(gap, margins_within(log_odds(value, 1 - value), low, high), value, value)

    def _inequalities(
        self, model: Model, link: Link, miss: Floats | None = None
    ) -> list[ScoreInequality]:
        return link.within((model.classes or []).index(self.label), *self.bounds, miss)

    def _edges(self) -> list[Edge]:
        low, high = self.at_least or 0, min(self.bounds[1], 1)
        lower = Edge(0, Probability(self.label, at_least=0.5), log_odds(low, 1 - low))
        upper = Edge(1, Probability(self.label, at_most=0.5), log_odds(1 - high, high))
        return [lower] * (low > 0) + [upper] * (high < 1)

    def _labels(self) -> tuple[Any, ...]:
        return (self.label,)

    def _subject(self, style: Style) -> str:
        return f"the probability of {style.levels.get(self.label, self.label)}"

    def _verdict(
        self,
        prediction: Any,
        probability: float,
        is_met: bool,
        classes: Sequence[Any],
        style: Style,
    ) -> Verdict:
        """Word the probability as a decision: a single bound is the user's own threshold."""
        label, *others = (
            str(style.levels.get(each, each)) for each in dict.fromkeys([self.label, *classes])
        )
        opposite = Term("value", others) if len(others) == 1 else Term("not_value", [label])
        sides = [edge.side for edge in self._edges()]
        miss, goal = opposite, Term("value", [label])
        if sides == [1]:
            miss, goal = goal, miss
        elif sides == [0, 1]:
            miss, goal = Term("outside", [label]), Term("within", [label])
        chance = Term("chance", [self._outcome(prediction, probability, style), label])
        return Verdict(Term("the_decision"), goal if is_met else miss, goal, chance)

    def _bound(self, bound: float, style: Style) -> str:
        return f"{without_noise(bound * 100)}%"

    def _outcome(self, prediction: Any, probability: float, style: Style) -> str:
        return percent(prediction, self._on_the_side_of(prediction))

    def _meaning(self) -> list[Any]:
        return [self.label, self.at_least or 0, min(self.bounds[1], 1)]


@spellchecked
@dataclass(frozen=True, kw_only=True)
class Value(Interval):
    """A target: the output of a regressor or a function lies in an interval.

    For a native booster it is what ``predict`` returns; for an outlier detector, its
    ``decision_function``.

    Parameters
    ----------
    at_least, at_most : float
        The ends, which belong to the interval. Give one or both.

    Examples
    --------
    >>> import moc
    >>> moc.Value(at_least=100, at_most=200)
    Value(at_least=100.0, at_most=200.0)
    """

    @classmethod
    def near(cls, value: float, tolerance: float) -> "Value":
        """An interval around a value.

        Parameters
        ----------
        value
            Its middle.
        tolerance
            How far each end lies from the middle.

        Returns
        -------
        Value

        Examples
        --------
        >>> import moc
        >>> moc.Value.near(1000, tolerance=10)
        Value(at_least=990.0, at_most=1010.0)
        """
        value, tolerance = number(value, "value"), non_negative(tolerance, "tolerance")
        low, high = value - tolerance, value + tolerance
        # The ends are summed as decimals, so that 0.7 and 0.1 make 0.8, provided that floats hold
        # all the digits of both ends.
        ends = [Decimal(repr(value)) + Decimal(repr(shift)) for shift in (-tolerance, tolerance)]
        if all(Decimal(repr(float(end))) == end for end in ends):
            low, high = map(float, ends)
        return cls(at_least=low, at_most=high)

    def _check(self, model: Model) -> None:
        if model.classes or (model.has_probabilities and not model.has_predict):
            raise ValueError(
                "moc.Value is for regressors and functions, but the model is a classifier. "
                f"Use one of its labels ({listing(model.classes or (0, 1))}) or moc.Probability."
            )

    def _score(self, model: Model, frame: pd.DataFrame) -> Scores:
        output = model.values(frame)
        try:
            gap, value = self._gap(output)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"moc.Value needs numbers, but the model returned {output[:1].tolist()[0]!r}. "
                "Use a label as the target."
            ) from error
        return Scores.of(gap, margins_within(value, *self.bounds), value, np.nan)

    def _inequalities(
        self, model: Model, link: Link, miss: Floats | None = None
    ) -> list[ScoreInequality]:
        return link.within(0, *self.bounds, miss)

    def _edges(self) -> list[Edge]:
        low, high = self.bounds
        edges = Edge(0, Value(at_least=0), low), Edge(1, Value(at_most=0), -high)
        return [edge for edge in edges if math.isfinite(edge.offset)]

    def _bound(self, bound: float, style: Style) -> str:
        return style.exactly(float(without_noise(bound)))

    def _outcome(self, prediction: Any, probability: float, style: Style) -> str:
        is_true = self._on_the_side_of(prediction)
        shown = to_digits(prediction, _DIGITS, is_true)
        text = style.roughly(shown)
        return text if is_true(read_back(text, prediction)) else style.exactly(shown)

    def _verdict(
        self,
        prediction: Any,
        probability: float,
        is_met: bool,
        classes: Sequence[Any],
        style: Style,
    ) -> Verdict:
        ends = {
            side: self._bound(bound, style)
            for side, bound in zip(("at_least", "at_most"), self.bounds, strict=True)
            if math.isfinite(bound)
        }
        goal = Term("between" if len(ends) > 1 else next(iter(ends)), list(ends.values()))
        return super()._verdict(prediction, probability, is_met, classes, style)._replace(goal=goal)
