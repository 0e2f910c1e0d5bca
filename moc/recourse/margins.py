"""How ``caution`` becomes the margins that a sturdy plan must have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from moc.common.arrays import TINY, Floats
from moc.job import Job
from moc.models.scores import DataScores
from moc.problem.objectives import RequiredMargin
from moc.problem.targets import Target
from moc.problem.targets.base import Edge
from moc.search.budget import Search

# One unit of caution is about how far retraining moves a score. For a probability that is so many
# log odds, which turn 50% into 67%. For any other score it is this share of its standard deviation.
_LOG_ODDS, _OF_THE_SPREAD = 0.7, 0.25
# A unit must leave room inside an interval, and below the best score that the model gives.
_OF_THE_WIDTH, _OF_THE_HEADROOM = 1 / 6, 1 / 2
_FOR_THE_SURROGATE = 0.4  # of a unit, as the surrogate is steadier than the model
_WORTH_A_MOVE = 0.15  # of a unit; a smaller gain on the surrogate is within its noise
_RADIUS = 0.12  # of the perturbations, in percentiles
_WIDE = 2  # standard deviations; a narrower target interval gets smaller perturbations
_REFIT_PROBES = 16  # rows that each call scores again, in case the model has been refitted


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
    def has_surrogate(self) -> bool:
        return bool(self.data_scores) and all(scores.surrogate for scores in self.data_scores)

    @property
    def width(self) -> float:
        """The distance between the target's edges; infinite if it has only one."""
        return abs(sum(edge.height for edge in self.edges)) if self.is_interval else np.inf

    def margins(self, caution: float, with_surrogate: bool = False) -> tuple[RequiredMargin, ...]:
        return tuple(
            RequiredMargin(
                edge.side,
                of_model=scores.threshold + caution * unit,
                surrogate=scores.surrogate if with_surrogate else None,
                of_surrogate=scores.threshold + edge.height + caution * unit * _FOR_THE_SURROGATE,
            )
            for edge, scores, unit in zip(self.edges, self.data_scores, self._units(), strict=True)
            if caution
        )

    def radius(self, caution: float) -> float:
        """How far the perturbation test moves each number, in percentiles."""
        spread = max((scores.spread for scores in self.data_scores), default=0)
        width = self.width or np.inf  # One exact value is sturdy only where the model is flat.
        return _RADIUS * caution * min(width / max(_WIDE * spread, TINY), 1)

    def caution_met(self, margins: Floats, required: Sequence[RequiredMargin]) -> Floats:
        """The caution that each row is known to meet, given its margins over the required ones."""
        met = [
            (margins[:, each.side] + each.of_model - scores.threshold) / max(unit, TINY)
            for each, scores, unit in zip(required, self.data_scores, self._units(), strict=False)
        ]
        return np.asarray(np.min(met, axis=0)) if met else np.zeros(len(margins))

    def surrogate_gain(self, x: Floats) -> Callable[[Floats], Floats]:
        """A function for what rows gain over ``x`` on the surrogate. 1 is worth a move."""
        required = self.margins(1, with_surrogate=True)
        missed = int(np.argmin([each.surrogate_surplus(x[None])[0] for each in required]))
        surrogate, least = required[missed].surrogate, _WORTH_A_MOVE * self._units()[missed]
        assert surrogate is not None
        return lambda rows: surrogate.gains(x, rows) / max(least, TINY)

    def _units(self) -> list[float]:
        units = []
        for edge, scores in zip(self.edges, self.data_scores, strict=True):
            usual = _LOG_ODDS if scores.are_log_odds else _OF_THE_SPREAD * scores.spread
            headroom = scores.best - edge.height - scores.threshold
            room = _OF_THE_HEADROOM * headroom if headroom >= 0 else np.inf
            units.append(min(usual, room, _OF_THE_WIDTH * self.width))
        return units


def margin_scale(job: Job, known: dict[Target, DataScores]) -> MarginScale:
    """``known`` collects the data's scores, so that the jobs of a batch fetch them only once."""
    edges, n_probes = tuple(job.target._edges()), n_refit_probes(job.search)
    for edge in edges:
        if edge.scale not in known:
            known[edge.scale] = job.predictor.data_scores(
                job.dataset, edge.scale, edge.side, n_probes
            )
    return MarginScale(edges, tuple(known[edge.scale] for edge in edges))
