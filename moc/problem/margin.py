"""How far inside the target a row must lie to count."""

from dataclasses import dataclass, replace

import numpy as np

from moc.common.arrays import Floats
from moc.models.surrogate import AdditiveSurrogate
from moc.problem.targets import Scores


@dataclass(frozen=True)
class RequiredMargin:
    """What a row must clear at one edge of the target."""

    side: int  # the column of the margins
    own: float  # the margin that the model must give
    trend: AdditiveSurrogate | None = None
    smoothed: float = 0.0  # the score that the trend must give

    def trend_margin(self, rows: Floats) -> Floats:
        return self.trend(rows) - self.smoothed if self.trend else np.full(len(rows), np.inf)


def held_to(
    bars: tuple[RequiredMargin, ...], rows: Floats, scores: Scores
) -> tuple[Floats, Scores]:
    """The gap that the search works on, and the scores with margins measured from the bars."""
    gap, margins = scores.gap, scores.margins.copy()
    for bar in bars:
        margins[:, bar.side] = np.minimum(margins[:, bar.side] - bar.own, bar.trend_margin(rows))
        gap = np.maximum(gap, -margins[:, bar.side])
    return gap + 0.0, replace(scores, margins=margins)
