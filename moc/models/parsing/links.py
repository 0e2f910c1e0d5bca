"""From a model's raw scores to its outputs, and from wanted outputs back to raw scores."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from moc.common.arrays import Floats, Mask

Kind = Literal["identity", "exp", "logistic", "softmax", "order"]
"""With "order", only the highest score is known to win."""


class UnreadableError(ValueError):
    """Names what keeps a model from being read, or a question from being proved, and a remedy."""

    @property
    def cause(self) -> str:
        return str(self.args[0]).partition(". ")[0]

    def __str__(self) -> str:
        return f"Search(exact=True) cannot prove this: {self.args[0]}, or search without exact."


class ScoreInequality(NamedTuple):
    """``weights @ raw >= floors`` holds for at least one line."""

    weights: Floats
    floors: Floats
    is_strict: Mask  # a tie misses

    @classmethod
    def of(
        cls, weights: Floats, floors: Floats | float, is_strict: Mask | None = None
    ) -> "ScoreInequality":
        weights = np.atleast_2d(weights)
        ties_miss = np.zeros(len(weights), dtype=bool) if is_strict is None else is_strict
        return cls(weights, np.zeros(len(weights)) + floors, ties_miss)


@dataclass(frozen=True)
class Link:
    kind: Kind
    n_outputs: int
    epsilon: float  # of the floats that the model computes in

    def __call__(self, raw: Floats) -> Floats:
        if self.kind == "softmax":
            return softmax(raw, axis=1)
        return expit(raw) if self.kind == "logistic" else np.exp(raw) if self.kind == "exp" else raw

    def leading(self, wanted: Mask) -> list[ScoreInequality]:
        """That a wanted class has the highest score. The first of equals wins."""
        unit, ours = np.eye(self.n_outputs), np.flatnonzero(wanted)
        rivals = np.flatnonzero(~wanted)
        return [ScoreInequality.of(unit[ours] - unit[rival], 0, ours > rival) for rival in rivals]

    def within(
        self, output: int, low: float, high: float, miss: Floats | None
    ) -> list[ScoreInequality]:
        """What every row inequalities whose output lies between the bounds.

        Among several classes that is not linear. It is then relaxed, but so as to rule out the
        raw scores of a ``miss``.
        """
        if self.kind == "order":
            raise UnreadableError(
                "the model clips its probabilities, or sets each class against the rest, so only "
                "its labels are read. Ask for a label"
            )
        own = np.eye(self.n_outputs)[output]
        low, high = low - self.epsilon * abs(low), high + self.epsilon * abs(high)
        if self.kind != "identity":  # a probability may be 1 less another, and so round to 0 early
            low, high = self._raw(low - self.epsilon), self._raw(max(high, 0) + self.epsilon)
        if self.kind == "softmax":
            leads = own - np.delete(np.eye(self.n_outputs), output, axis=0)
            return _odds_within(leads, low, high, miss)
        ends = [(own, low), (-own, -high)] * (miss is None)
        return [ScoreInequality.of(weights, floor) for weights, floor in ends if floor > -np.inf]

    def _raw(self, bound: float) -> float:
        if self.kind == "exp":
            return float(np.log(bound)) if bound > 0 else -np.inf
        return float(logit(np.clip(bound, 0, 1)))


def _odds_within(
    leads: Floats, low: float, high: float, miss: Floats | None
) -> list[ScoreInequality]:
    """The log odds of a class are a soft minimum of its leads, which is concave."""
    if miss is None:
        above = [ScoreInequality.of(lead, low) for lead in leads] * (low > -np.inf)
        return above + [ScoreInequality.of(-leads, -high - np.log(len(leads)))] * (high < np.inf)
    at_miss = leads @ miss
    odds, slopes = -logsumexp(-at_miss), softmax(-at_miss)
    if odds < low:  # a tangent lies above it
        return [ScoreInequality.of(slopes @ leads, low - odds + slopes @ at_miss)]
    # Unless some lead falls by the excess, so much does not come off the odds.
    return [ScoreInequality.of(-leads, odds - high - at_miss)] * int(odds > high)
