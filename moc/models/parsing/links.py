"""Link functions from raw scores to outputs, and the inequalities that wanted outputs imply."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from moc.common.arrays import TINY, Floats, Ints, Mask

Kind = Literal["identity", "exp", "logistic", "softmax", "order", "calibrated"]
"""The kinds of link. With "order", all that is known is that the highest score wins."""


ROUNDINGS = 4
"""One operation of a model, such as its link function, may be off by this many last bits."""
_TIE = 1e-10  # A lead that is this near the threshold lies on it.


class UnreadableError(ValueError):
    """A model cannot be parsed, or a question cannot be proved.

    The first sentence of the message gives the cause, and the rest gives a remedy.
    """

    @property
    def cause(self) -> str:
        return str(self.args[0]).partition(". ")[0]

    def __str__(self) -> str:
        return f"Search(exact=True) cannot prove this: {self.args[0]}, or search without exact."


class ScoreInequality(NamedTuple):
    """A condition on the raw scores: ``weights @ raw >= floors`` holds in at least one row.

    Each row is a linear inequality, called an *alternative*. Often there is just one. A target is a
    list of these conditions, all of which must hold.
    """

    weights: Floats
    floors: Floats
    is_strict: Mask  # per alternative: whether a tie misses it

    @classmethod
    def of(
        cls, weights: Floats, floors: Floats | float, is_strict: Mask | None = None
    ) -> "ScoreInequality":
        weights = np.atleast_2d(weights)
        ties_miss = np.zeros(len(weights), dtype=bool) if is_strict is None else is_strict
        return cls(weights, np.zeros(len(weights)) + floors, ties_miss)


@dataclass(frozen=True)
class Link:
    """The function that turns one model's raw scores into its outputs."""

    kind: Kind
    n_outputs: int
    epsilon: float  # the model's relative rounding; if negative, it counts against a row
    threshold: float = 0  # the lead in raw score that the second of two classes needs to win
    threshold_error: float = 0  # how far rounding in the model may move that threshold
    second_wins_ties: bool = False  # Otherwise the first of equal classes wins.

    def __call__(self, raw: Floats) -> Floats:
        if self.kind == "softmax":
            return softmax(raw, axis=1)
        return expit(raw) if self.kind == "logistic" else np.exp(raw) if self.kind == "exp" else raw

    def handicapped(self, raw: Floats) -> Floats:
        """The raw scores, shifted so that the class with the highest one wins."""
        return raw - self.threshold * (np.arange(self.n_outputs) == 1)

    def winners(self, raw: Floats) -> Ints:
        """The position of the class that each row gets."""
        if not (self.threshold or self.second_wins_ties):
            return raw.argmax(axis=1)
        lead = np.diff(self.handicapped(raw))[:, 0]
        return (lead > (-_TIE if self.second_wins_ties else _TIE)).astype(np.intp)

    def allowance(self, raw: Floats, noise: Floats) -> Floats:
        """How far the model's outputs may lie from ours, if its raw scores have this noise."""
        ours = self(raw)
        slope = 1 if self.kind == "identity" else ours if self.kind == "exp" else ours * (1 - ours)
        noise = np.sort(noise)[-2:].sum() if self.kind == "softmax" else noise
        return slope * noise + self.rounding(ours)

    def rounding(self, outputs: Any) -> Any:
        """How far the link's own arithmetic may move these outputs."""
        # A probability may be computed as 1 minus another, and so round to 0 early.
        size = abs(np.nan_to_num(outputs, posinf=0, neginf=0))
        return self.epsilon * (ROUNDINGS * size + (self.kind not in ("identity", "exp")))

    def leading(self, wanted: Mask) -> list[ScoreInequality]:
        """The inequalities under which a wanted class scores highest."""
        unit, ours = np.eye(self.n_outputs), np.flatnonzero(wanted)
        handicap = self.handicapped(np.zeros(self.n_outputs))
        leads = {rival: unit[ours] - unit[rival] for rival in np.flatnonzero(~wanted)}
        error = np.sign(self.epsilon) * self.threshold_error
        return [
            ScoreInequality.of(
                lead, -lead @ handicap - error, (ours > rival) != self.second_wins_ties
            )
            for rival, lead in leads.items()
        ]

    def within(
        self, output: int, low: float, high: float, miss: Floats | None
    ) -> list[ScoreInequality]:
        """The inequalities that every row meets whose output lies between the bounds.

        Among several classes that condition is not linear, so the inequalities only relax it. Given
        the raw scores of a row that missed the bounds as ``miss``, it returns cuts that rule them
        out.
        """
        if self.kind == "order":
            raise UnreadableError(
                "the model clips its probabilities, or sets each class against the rest, so only "
                "its labels are read. Ask for a label"
            )
        own = np.eye(self.n_outputs)[output]
        low, high = self.raw_bounds(low, high)
        if self.kind == "softmax":
            leads = own - np.delete(np.eye(self.n_outputs), output, axis=0)
            return _odds_within(leads, low, high, miss)
        ends = [(own, low), (-own, -high)] * (miss is None)
        return [ScoreInequality.of(weights, floor) for weights, floor in ends if floor > -np.inf]

    def raw_bounds(self, low: float, high: float) -> tuple[float, float]:
        """Bounds on an output as bounds on its raw score, widened by the link's rounding."""
        low, high = low - self.rounding(low), high + self.rounding(high)
        if self.kind == "identity":
            return low, high
        return self._raw(low), self._raw(max(high, self.epsilon, TINY))

    def _raw(self, bound: float) -> float:
        """The raw score, or for a softmax the log odds, at which an output equals the bound."""
        if self.kind == "exp":
            return float(np.log(bound)) if bound > 0 else -np.inf
        return float(logit(np.clip(bound, 0, 1)))


def _odds_within(
    leads: Floats, low: float, high: float, miss: Floats | None
) -> list[ScoreInequality]:
    """Relax bounds on the log odds of one class, or cut off the raw scores of a ``miss``.

    The log odds are a soft minimum of the class's leads over the others, which is concave.
    """
    if miss is None:
        above = [ScoreInequality.of(lead, low) for lead in leads] * (low > -np.inf)
        return above + [ScoreInequality.of(-leads, -high - np.log(len(leads)))] * (high < np.inf)
    at_miss = leads @ miss
    odds, slopes = -logsumexp(-at_miss), softmax(-at_miss)
    if odds < low:  # The tangent at the miss lies above the concave log odds, so it is a cut.
        return [ScoreInequality.of(slopes @ leads, low - odds + slopes @ at_miss)]
    # The log odds can fall by their excess only if some lead falls by at least as much.
    return [ScoreInequality.of(-leads, odds - high - at_miss)] * int(odds > high)
