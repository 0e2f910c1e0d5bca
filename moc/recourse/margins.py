"""How ``caution`` becomes a margin on the model's own score, where no chance can be estimated.

A target has one *edge*, or two if it is an interval. A row's *margin* is how far inside an edge its
score lies. At each edge::

    required margin = threshold + caution * unit
    unit = min(1.4 log odds or 0.5 standard deviations, headroom / 2, width of the interval / 6)

The threshold is 0, unless a classifier has one of its own. The headroom is the best margin of any
row of the data.
"""

from dataclasses import dataclass

import numpy as np

from moc.common.arrays import Floats
from moc.job import Job
from moc.models.scores import DataScores
from moc.problem.objectives import RequiredMargin
from moc.problem.targets import Target
from moc.problem.targets.base import Edge
from moc.search.budget import Search

# One unit of caution is a little more than retraining usually moves a score.
_UNIT_IN_LOG_ODDS = 1.4  # for a probability; it turns 50% into 80%
_UNIT_IN_STDS = 0.5  # for any other score
# A unit must leave room inside an interval, and below the best score that the model gives.
_MOST_SHARE_OF_WIDTH = 1 / 6
_MOST_SHARE_OF_HEADROOM = 1 / 2
_CHANCE_PER_UNIT = 0.35  # from an even chance on the edge to that of a sturdy plan
_REFIT_PROBES = 16  # Each call scores so many rows again, in case the model has been refitted.


def n_refit_probes(search: Search) -> int:
    return min(_REFIT_PROBES, search.max_evaluations // 10)


@dataclass(frozen=True)
class MarginScale:
    """The size of a unit of caution at each edge of one target, from the scores of the data."""

    edges: tuple[Edge, ...]
    data_scores: tuple[DataScores, ...]  # one for each edge

    @property
    def is_interval(self) -> bool:
        return len(self.edges) > 1

    @property
    def width(self) -> float:
        """The distance between the target's edges; infinite if it has only one."""
        # The upper edge's offset is negated, so the sum is the difference between the two.
        return abs(sum(edge.offset for edge in self.edges)) if self.is_interval else np.inf

    def required_margins(self, caution: float) -> tuple[RequiredMargin, ...]:
        return tuple(
            RequiredMargin(edge.side, self.margin_at(edge.side, caution))
            for edge in self.edges
            if caution
        )

    def margin_at(self, side: int, caution: float) -> float:
        """The required margin at one side of the target; 0 if it has no edge there."""
        each = zip(self.edges, self.data_scores, self._units(), strict=True)
        return next((s.threshold + caution * unit for e, s, unit in each if e.side == side), 0.0)

    def caution_met(self, margins: Floats) -> Floats:
        """The greatest caution whose required margins each row has."""
        met = [
            (margins[:, edge.side] - scores.threshold) / unit
            if unit
            else np.full(len(margins), np.inf)
            for edge, scores, unit in zip(self.edges, self.data_scores, self._units(), strict=True)
        ]
        return np.asarray(np.min(met, axis=0)) if met else np.zeros(len(margins))

    def lacking(self, _: Floats, margins: Floats, caution: float) -> Floats:
        """About how much chance each row lacks, as ``Chance.lacking`` would say."""
        if not (caution and self.edges):
            return np.zeros(len(margins))
        return _CHANCE_PER_UNIT * (caution - self.caution_met(margins)).clip(0, caution)

    def _units(self) -> list[float]:
        units = []
        for edge, scores in zip(self.edges, self.data_scores, strict=True):
            usual = _UNIT_IN_LOG_ODDS if scores.are_log_odds else _UNIT_IN_STDS * scores.spread
            headroom = scores.best - edge.offset - scores.threshold
            room = _MOST_SHARE_OF_HEADROOM * headroom if headroom >= 0 else np.inf
            units.append(min(usual, room, _MOST_SHARE_OF_WIDTH * self.width))
        return units


def margin_scale(job: Job, known: dict[Target, DataScores]) -> MarginScale:
    """``known`` collects the data's scores, so that the jobs of a batch fetch them only once."""
    edges, n_probes = tuple(job.target._edges()), n_refit_probes(job.search)
    for edge in edges:
        if edge.reference not in known:
            known[edge.reference] = job.predictor.data_scores(
                job.dataset, edge.reference, edge.side, n_probes
            )
    return MarginScale(edges, tuple(known[edge.reference] for edge in edges))
