"""The chance that a retrained model meets one target, and how much of it ``caution`` asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from moc.common.arrays import TINY, Floats
from moc.models.chance.refits import Refits
from moc.problem.objectives import RequiredMargin
from moc.problem.targets.base import Edge
from moc.results.result import SUREST, least_chance

# A search aims so many standard deviations higher, as the held-out refits refuse some of its rows.
_SAFETY = 0.25
_DEGREES = 12  # of a t distribution, since a standard deviation from a few refits is uncertain


@dataclass(frozen=True)
class Chance:
    """The refits' scores are those of the first edge, so at a second edge they are negated.

    The methods take the model's own ``margins``, as in ``Scores``.
    """

    refits: Refits
    edges: Sequence[Edge]
    threshold: float  # the margin at which the model's decision turns

    def required_margins(self, caution: float) -> tuple[RequiredMargin, ...]:
        """What a search asks of the forecast, so that its rows are likely to be sturdy."""
        n_stds = _aim(caution)
        return tuple(
            RequiredMargin(edge.side, self.threshold, partial(self._surplus, i, n_stds))
            for i, edge in enumerate(self.edges)
            if least_chance(caution)
        )

    def forecast(self, rows: Floats, margins: Floats) -> Floats:
        """By how many standard deviations the refits are forecast to meet the target."""
        mean, std = self.refits.forecast(rows, self._own(margins))
        return np.min([self._inside(i, mean) for i in range(len(self.edges))], axis=0) / std

    def lacking(self, x: Floats, margins: Floats, caution: float) -> Floats:
        """By how much some variations of the row ``x`` fall short of the chance that is aimed at.

        It goes by their margins alone, so that no change which the model ignores seems to help.
        """
        if not least_chance(caution):
            return np.zeros(len(margins))
        _, std = self.refits.forecast(x[None], np.array([self._end(0)]))
        return np.asarray(
            stdtr(_DEGREES, _aim(caution)) - self._chance(self._own(margins), std)
        ).clip(0)

    def of(self, frame: pd.DataFrame, rows: Floats, margins: Floats) -> Floats:
        """Each row's chance by the held-out refits, in whole percent and never certain.

        Of many rows, some pass those refits by luck, so the forecast caps it. The rows are given
        both as a table and encoded.
        """
        own = self._own(margins)
        forecast = self.refits.forecast(rows, own)
        estimates = self.refits.estimate(frame, rows, own, prior=forecast[1]), forecast
        chance: Floats = np.min([self._chance(*each) for each in estimates], axis=0)
        return chance.clip(1 - SUREST, SUREST).round(2)

    def _chance(self, mean: Floats, std: Floats) -> Floats:
        risks = [
            stdtr(_DEGREES, -self._inside(i, mean) / (std + TINY)) for i in range(len(self.edges))
        ]
        return np.asarray(1 - np.sum(risks, axis=0)).clip(0)

    def _surplus(self, i: int, n_stds: float, rows: Floats, margins: Floats) -> Floats:
        mean, std = self.refits.forecast(rows, self._own(margins))
        return self._inside(i, mean) - n_stds * std

    def _own(self, margins: Floats) -> Floats:
        first = self.edges[0]
        return self.refits.scale(margins[:, first.side] + first.offset)

    def _inside(self, i: int, scores: Floats) -> Floats:
        """How far inside edge ``i`` some scores lie."""
        return (-1 if i else 1) * (scores - self._end(i))

    def _end(self, i: int) -> float:
        sign = -1 if i else 1
        return self.refits.scale.edge(sign * self.edges[i].offset + self.threshold, sign)


def _aim(caution: float) -> float:
    """How many standard deviations inside the target a search aims."""
    return float(stdtrit(_DEGREES, least_chance(caution))) + _SAFETY
