"""The scale on which the scores of refits are spread about normally."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common.arrays import Floats
from moc.models.scores import DataScores, log_odds

_FEW_VALUES = 10  # A model with no more scores than this gives labels or grades.
_WIDE = 0.3  # Scores between 0 and 1 are probabilities only if they span this much.


class Scale:
    """It takes scores as they are, except a function's probabilities, which become log odds.

    Attributes
    ----------
    are_log_odds
        Whether the scores are log odds on this scale.
    grades
        The model's scores, if it has only a few.
    """

    def __init__(self, data: DataScores | None = None) -> None:
        """Without ``data``, nothing is changed."""
        self._zero: int | None = None
        self.are_log_odds, self.grades = bool(data and data.are_log_odds), np.empty(0)
        if data is None or data.are_log_odds:
            return
        values = np.unique(data.margins)
        if len(values) <= _FEW_VALUES:
            self.grades = values
        elif np.ptp(values) >= _WIDE:
            # The scores of a target with only an upper end are negated.
            zeros = [zero for zero in (0, -1) if zero <= values[0] and values[-1] <= zero + 1]
            self._zero, self.are_log_odds = next(iter(zeros), None), bool(zeros)

    def __call__(self, scores: Floats) -> Floats:
        if self._zero is None:
            return scores
        return np.asarray(log_odds(scores - self._zero, 1 - (scores - self._zero)))

    def edge(self, score: float, sign: int) -> float:
        """Where a target ends that takes this score, and those beyond it in the way of ``sign``."""
        passes = sign * self.grades >= sign * score
        if passes.any() and not passes.all():
            at = int(np.flatnonzero(np.diff(passes))[0])
            return float(self.grades[at : at + 2].mean())
        return float(self(np.array(score)))

    def labels(self, given: NDArray[np.generic], scores: Floats) -> NDArray[np.generic] | None:
        """The true labels as a surrogate of these scores learns them; None if they do not fit.

        With log odds, a class is wanted if its rows score above the others'. Other labels may have
        other units than the scores, so only what the scores leave unexplained is taken from them.
        """
        if given.ndim > 1:
            return None
        codes, classes = pd.factorize(given)
        if len(classes) <= _FEW_VALUES or given.dtype.kind not in "iuf":
            means = np.bincount(codes, scores) / np.bincount(codes)
            given = ((means > 0) | (means == means.max()))[codes] * 1
            if self.are_log_odds:
                return given if given.min() < given.max() else None
        if self.are_log_odds or not np.ptp(given):
            return None
        slope, intercept = np.polyfit(scores, given.astype(float), 1)
        return np.asarray((given - intercept) / slope)
