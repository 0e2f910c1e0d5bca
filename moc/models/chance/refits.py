"""Refit a model many times. Some refits guide the search, and the others rate its plans."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm import tqdm

from moc.common.arrays import TINY, Floats
from moc.common.threads import one_thread
from moc.data.dataset import Dataset
from moc.models.chance.clones import Clone, cost_of_cloning
from moc.models.chance.design import Design
from moc.models.chance.forecast import Forecast, variations
from moc.models.chance.learners import Learner, Scorer, affordable
from moc.models.chance.scale import Scale
from moc.models.chance.surrogates import closest_surrogate
from moc.models.model import Model
from moc.models.scores import DataScores

if TYPE_CHECKING:
    from moc.problem.targets.base import Edge

_LEAST_ROWS = 50  # Fewer rows say nothing about what retraining would do.
_LEAST_ROWS_FOR_A_CLONE = 2000  # If it can afford only a smaller sample, a surrogate does better.
_PILOTS = 2  # fits to all the rows, which are not among the refits
_SHARE_FOR_THE_SEARCH = 0.3  # of the refits
_LEAST_LIKENESS = 0.3  # A pilot whose scores correlate less with the model's is another model.
_FAR_OFF = 2  # So is one that misses them by so many standard deviations.
_OWN_WEIGHT = 0.4  # of the model's own score in the refits' mean, which a few refits give poorly
# It moves the mean of clones by so many standard deviations at most. If the model lies further off,
# its score is a fluke. If it lies far from surrogates, they may well be the ones that are wrong.
_MOST_PULL_ON_CLONES = 0.5
_STEADYING = 0.2  # The spread of refits falls with this power of the number of rows.
_PRIOR_REFITS = 4  # The forecast of a standard deviation counts as much as so many refits.


@dataclass(frozen=True, eq=False)
class Refits:
    """What retraining does to one score of the models. All results are on the ``scale``.

    Attributes
    ----------
    forecast
        For a search. It has learnt from other refits than the ``held_out`` ones.
    """

    scale: Scale
    forecast: Forecast
    held_out: _Adjusted

    def estimate(
        self, frame: pd.DataFrame, rows: Floats, own: Floats, prior: Floats
    ) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of a further refit's score, by the held-out ones.

        ``prior`` is the forecast of that standard deviation.
        """
        scores = self.held_out(frame, rows, own)
        n = len(scores)
        squares = (n - 1) * scores.var(axis=0, ddof=1) + _PRIOR_REFITS * prior**2
        return scores.mean(axis=0), np.sqrt(squares / (n - 1 + _PRIOR_REFITS) * (1 + 1 / n))


class _Setup(NamedTuple):
    """The learners, one for each model or one for all, and how to read their refits."""

    learners: Sequence[Learner]
    n_fits: int
    scale: Scale
    own_weight: float = _OWN_WEIGHT
    most_pull: float = np.inf


def refits_for(
    models: Sequence[Model],
    dataset: Dataset,
    edge: Edge,
    data: DataScores,
    score: Callable[[pd.DataFrame], DataScores],
    progress: bool,
) -> Refits | None:
    """Refits of clones, or else of a surrogate; None if the data is too thin for either.

    ``data`` has the models' scores for a sample of the data, and ``score`` gives them for any rows.
    """
    if not dataset.has_records or len(data.margins) < _LEAST_ROWS or not data.spread:
        return None
    # One thread gives the same refits everywhere, and is the quickest on a busy machine.
    with (
        one_thread(strict=True),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        scored = score(variations(data))
        examples = scored if len(scored.margins) >= _LEAST_ROWS else data
        refit = partial(_refit, dataset=dataset, data=data, examples=examples, progress=progress)
        # Labels that do not fit the model, as when they are in another order, are done without.
        for labels in [None] if dataset.labels is None else [dataset.labels, None]:
            with suppress(Exception):  # Each library raises its own kinds of error.
                if setup := _clones(models, edge, dataset, data, labels):
                    return refit(setup)
            with suppress(ValueError):  # No surrogate can learn the model from this data.
                return refit(_surrogate(data, labels))
    return None


def _clones(
    models: Sequence[Model],
    edge: Edge,
    dataset: Dataset,
    data: DataScores,
    labels: NDArray[Any] | None,
) -> _Setup | None:
    # If the models raise on some rows, only the rows that they are known to score are used.
    is_whole = data.table.index.equals(pd.RangeIndex(len(data.table)))
    frame = dataset.sample if is_whole else data.table
    costs = [cost_of_cloning(model, frame[:_LEAST_ROWS_FOR_A_CLONE]) for model in models]

    def seconds(n_rows: int) -> float:
        return sum(cost(n_rows) for cost in costs)

    if np.isinf(seconds(len(frame))):
        return None
    n_rows, n_fits = affordable(seconds, len(frame))
    if n_rows < min(len(frame), _LEAST_ROWS_FOR_A_CLONE):
        return None
    frame = frame[:n_rows]
    labels = None if labels is None else labels[frame.index]
    clones = [Clone(model, frame.reset_index(drop=True), labels, edge) for model in models]
    return _Setup(clones, n_fits, Scale(), most_pull=_MOST_PULL_ON_CLONES)


def _surrogate(data: DataScores, given: NDArray[Any] | None) -> _Setup:
    scale = Scale(data)
    scores, labels = scale(data.margins), None
    if given is not None and not len(scale.grades):
        labels = scale.labels(given[data.table.index], scores)
    design, rng = Design(data.schema, data.rows), np.random.default_rng(0)
    learner, n_fits = closest_surrogate(design, data.rows, scores, scale.are_log_odds, labels, rng)
    # A label or a grade does not show how near a row is to the next one.
    return _Setup([learner], n_fits, scale, _OWN_WEIGHT * (not len(scale.grades)))


def _refit(
    setup: _Setup, dataset: Dataset, data: DataScores, examples: DataScores, progress: bool
) -> Refits:
    rng, n_rows = np.random.default_rng(0), len(setup.learners[0].teacher)
    n_refits = setup.n_fits - _PILOTS
    n_for_search = round(_SHARE_FOR_THE_SEARCH * n_refits)
    pilots, for_search, held_out = [], [], []
    total = len(setup.learners) * n_refits
    with tqdm(total=total, unit="refit", disable=not progress, leave=False) as bar:
        for learner in setup.learners:
            label, every_row, fits = learner.labeller(rng), np.arange(n_rows), []
            pilots.append(learner.scorer([learner.fit(every_row, label(every_row), rng)]))
            for _ in range(n_refits):
                rows = learner.bootstrap(rng)
                fits.append(learner.fit(rows, label(rows), rng))
                bar.update()
            for_search.append(learner.scorer(fits[:n_for_search]))
            held_out.append(learner.scorer(fits[n_for_search:]))

    own = setup.scale(data.margins)[:n_rows]
    (pilot,) = _worst(pilots, data.table[:n_rows], data.rows[:n_rows])
    # A regressor's labels may be in other units than it was trained on.
    is_off = not data.are_log_odds and np.median(abs(pilot - own)) > _FAR_OFF * own.std()
    if is_off or not np.corrcoef(own, pilot)[0, 1] >= _LEAST_LIKENESS:
        raise ValueError("The refits are unlike the model.")
    shift = 0.0
    if any(learner.may_shift for learner in setup.learners):
        near_the_edge = np.argsort(abs(own - data.threshold))[: max(len(own) // 5, _LEAST_ROWS)]
        shift = float(np.median((pilot - own)[near_the_edge]))
    steadiness = (n_rows / dataset.n_records) ** _STEADYING
    spread = steadiness * max(learner.spread_factor for learner in setup.learners)
    adjusted = partial(_Adjusted, shift, steadiness, spread, setup.own_weight, setup.most_pull)
    own = setup.scale(examples.margins)
    scores = adjusted(for_search)(examples.table, examples.rows, own)
    forecast = Forecast(Design(data.schema, data.rows), examples.rows, own, scores)
    return Refits(setup.scale, forecast, adjusted(held_out))


@dataclass(frozen=True)
class _Adjusted:
    """The scores of some refits, moved to where refits of the real model on all its data lie."""

    shift: float
    steadiness: float  # Refits on all the data stray this much less than these, on a sample.
    spread: float  # the real refits' standard deviation over that of these
    own_weight: float
    most_pull: float
    scorers: Sequence[Scorer]

    def __call__(self, frame: pd.DataFrame, rows: Floats, own: Floats) -> Floats:
        scores = _worst(self.scorers, frame, rows) - self.shift
        deviations = (scores - scores.mean(axis=0)) * self.spread
        mean = own + (scores.mean(axis=0) - own) * self.steadiness
        most = self.most_pull * (deviations.std(axis=0) + TINY)
        return np.asarray(mean + (self.own_weight * (own - mean)).clip(-most, most) + deviations)


def _worst(scorers: Sequence[Scorer], frame: pd.DataFrame, rows: Floats) -> Floats:
    """All models of a list must accept a row, so the lowest of their scores counts."""
    return np.asarray(np.min([scorer(frame, rows) for scorer in scorers], axis=0))
