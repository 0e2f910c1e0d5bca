"""The models' scores against a target: for candidate rows, and for a sample of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from moc.common.arrays import Floats, Ints, Mask
from moc.data.schema import Schema

# This is added to probabilities, so that a forest's probability of exactly 0 has finite log odds.
_SMOOTHING = 1e-4
_UNNOTICED_SHARE = 0.01  # Smoothing by this share of a probability hardly changes its log odds.
_ZERO = 1e-15  # the rounding error that is left when the smoothing of a probability of 0 is undone


@dataclass(frozen=True)
class Scores:
    """How some rows fare against a target. Each array has an entry per row."""

    gap: Floats  # how far each row is from the target; 0 exactly when it meets the target
    margins: Floats
    """Shape (n, 2): how far inside the target's lower and upper edge; negative outside.

    They are on the scale where effects add up best (log odds for probabilities), and unlike the
    gap they go on changing inside the target.
    """
    prediction: NDArray[Any]
    probability: Floats  # the probability of the wanted labels; NaN if the model gives none
    n_agreeing: Ints  # the number of models under which the row meets the target

    @classmethod
    def of(cls, gap: Floats, margins: Floats, prediction: Any, probability: Any) -> "Scores":
        """The scores of a single model."""
        chances = np.zeros(len(gap)) + probability
        return cls(gap, margins, prediction, chances, (gap == 0).astype(np.int32))

    @classmethod
    def combined(cls, each: Sequence["Scores"]) -> "Scores":
        """The scores of several models: the worst gap and margins, and the first's prediction."""
        if len(each) == 1:
            return each[0]
        return replace(
            each[0],
            gap=np.max([scores.gap for scores in each], axis=0),
            margins=np.min([scores.margins for scores in each], axis=0),
            n_agreeing=np.sum([scores.n_agreeing for scores in each], axis=0),
        )

    @classmethod
    def stacked(cls, parts: Sequence["Scores"]) -> "Scores":
        """The scores of some rows, and then those of others."""
        whole, start = cls.blank(sum(len(part.gap) for part in parts)), 0
        for part in parts:
            whole[start : start + len(part.gap)] = part
            start += len(part.gap)
        return whole

    @classmethod
    def blank(cls, n: int) -> "Scores":
        return cls(
            np.zeros(n), np.zeros((n, 2)), np.empty(n, object), np.zeros(n), np.zeros(n, np.int32)
        )

    def __getitem__(self, rows: slice | Ints) -> "Scores":
        return Scores(*(column[rows] for column in vars(self).values()))

    def __setitem__(self, rows: slice | Ints, scores: "Scores") -> None:
        for name, column in vars(self).items():
            column[rows] = getattr(scores, name)


@dataclass(frozen=True, eq=False)
class DataScores:
    """The models' scores on a sample of the data, as margins at one edge of a target."""

    schema: Schema
    table: pd.DataFrame  # the rows that the models could score
    margins: Floats
    met: Mask  # whether each row meets the target
    are_log_odds: bool  # whether the margins are differences in log odds

    @cached_property
    def rows(self) -> Floats:
        return self.schema.encode(self.table)

    @cached_property
    def threshold(self) -> float:
        """The margin at which the decision turns: 0, unless a classifier has its own threshold."""
        missed, met = self.margins[~self.met], self.margins[self.met]
        return float(np.clip(0, missed.max(initial=-np.inf), met.min(initial=np.inf)))

    @cached_property
    def spread(self) -> float:
        return float(self.margins.std()) if len(self.margins) else 0.0

    @cached_property
    def best(self) -> float:
        return float(self.margins.max(initial=-np.inf))


def log_odds(wanted: Any, rival: Any) -> Any:
    """The smoothed log ratio of the wanted label's probability to its rival's."""
    return np.log((np.maximum(wanted, 0) + _SMOOTHING) / (np.maximum(rival, 0) + _SMOOTHING))


def with_less_smoothing(scores: Floats, own: float) -> Floats:
    """Recompute log odds with less smoothing, if the row's ``own`` probability is tiny.

    The usual smoothing would flatten the differences between such probabilities.
    """
    p, own_p = (np.clip(expit(s) * (1 + 2 * _SMOOTHING) - _SMOOTHING, 0, 1) for s in (scores, own))
    smoothing = min(_SMOOTHING, own_p * _UNNOTICED_SHARE) if own_p > _ZERO else _SMOOTHING
    return np.asarray(np.log((p + smoothing) / (1 - p + smoothing)))
