"""Read a threshold or a calibrator around a classifier with two classes.

Both see the classifier only through its probability or its decision value. These rise with the
*lead*, which is the second class's raw score less the first's. So a label, or a bound on a
calibrated probability, is a bound on the lead. The calibrator is run, not parsed.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.special import expit

from moc.common.arrays import Floats, Mask
from moc.models.libraries import is_calibrator, is_thresholded, wrapped_by
from moc.models.parsing.ensemble import SINGLE
from moc.models.parsing.links import ROUNDINGS, Link, ScoreInequality, UnreadableError

_FAR = 1e9  # No lead is as large as this.
_PARTS, _ROUNDS = 64, 17  # A bound on the lead is located to 2 * _FAR / _PARTS**_ROUNDS.
_MOST_VOTES = 100_000
_LEAD = np.array([-1.0, 1.0])  # the weights that turn two raw scores into the lead


@dataclass(frozen=True)
class _Response:
    """A wrapper's view of a classifier: a function from leads to a column for each class."""

    link: Link
    decision_per_lead: float | None  # None if the wrapper takes probabilities
    calibrator: Any = None  # the fitted function that comes after, if there is one

    def __call__(self, leads: Any, error: int = 0) -> Floats:
        """With an ``error`` of 1 or -1, all rounding favours the second or the first class."""
        is_single = self.link.epsilon >= SINGLE
        shift = error * ROUNDINGS * (SINGLE if is_single else np.finfo(float).eps) * _LEAD
        if self.decision_per_lead is not None:
            scores = np.outer(leads, _LEAD).astype(float) * self.decision_per_lead
        elif self.link.kind == "softmax":
            scores = (expit(np.outer(leads, _LEAD).astype(float)) + shift).clip(0, 1)
        else:
            scores = (np.column_stack([1 - leads, 1 + leads]) / 2).astype(float).clip(0, 1)
        if self.calibrator is None:
            return scores
        if hasattr(self.calibrator, "beta_"):  # Temperature scaling gives both columns.
            is_decision = self.decision_per_lead is not None
            return self.calibrator.predict(scores[:, 1] if is_decision else scores) + shift
        second = self.calibrator.predict(scores[:, 1]).astype(float)
        # The flat parts of an isotonic fit are exact, and may well lie on a bound.
        is_isotonic = hasattr(self.calibrator, "y_thresholds_")
        return np.column_stack([1 - second, second]) + shift * (not is_isotonic)

    def least(self, holds: Callable[[Floats], Mask], way: int = 1, error: int = 0) -> float:
        """The least value of ``way`` times the lead from which the columns meet a condition."""
        low, high = -_FAR, _FAR
        for _ in range(_ROUNDS):
            points = np.linspace(low, high, _PARTS + 1)
            first = int(np.append(holds(self(way * points, way * error))[1:-1], True).argmax())
            low, high = points[first : first + 2]
        return float(high)


@dataclass(frozen=True, kw_only=True)
class CalibratedLink(Link):
    """The link of a classifier whose probabilities come from a calibrator."""

    response: _Response
    floors: dict[tuple[Any, ...], float] = field(default_factory=dict)  # those found so far

    def __call__(self, raw: Floats) -> Floats:
        return self.response(raw @ _LEAD)

    def allowance(self, raw: Floats, noise: Floats) -> Floats:
        least, most = (self.response(raw @ _LEAD + way * noise.sum(), way) for way in (-1, 1))
        return abs(most - least) + self.rounding(most)

    def within(
        self, output: int, low: float, high: float, miss: Floats | None
    ) -> list[ScoreInequality]:
        way = int(_LEAD[output])
        ends = [(operator.ge, low, way), (operator.le, high, -way)] * (miss is None)
        return [
            ScoreInequality.of(way * _LEAD, self._floor(output, compare, bound, way))
            for compare, bound, way in ends
            if np.isfinite(bound)
        ]

    def _floor(self, output: int, compare: Any, bound: float, way: int) -> float:
        error = int(np.sign(self.epsilon))
        if (key := (output, compare, bound, error)) not in self.floors:
            self.floors[key] = self.response.least(
                lambda columns: compare(columns[:, output], bound), way, error
            )
        return self.floors[key]


def link_through(layers: Sequence[Any], link: Link, decision_per_lead: float) -> Link:
    """The estimator's link, as the wrappers among a model's ``layers_of`` change it."""
    calibrators = [layer for layer in layers if is_calibrator(layer)]
    outermost = next(filter(lambda each: is_calibrator(each) or is_thresholded(each), layers), None)
    if outermost is None:
        return link
    if link.n_outputs != 2:
        raise UnreadableError(
            f"a {type(outermost).__name__} is read only around a classifier with two classes. "
            "Pass the model without it"
        )
    if calibrators:
        response = _calibrated(calibrators, link, decision_per_lead)
        link = CalibratedLink("calibrated", 2, link.epsilon, response=response)
        if is_calibrator(outermost):
            return _with_threshold(link, response, lambda p: p[:, 1] > p[:, 0])
    else:
        response = _response(link, decision_per_lead, _takes_probabilities(outermost))
    return _with_threshold(link, response, _rule_of(outermost))


def _calibrated(calibrators: Sequence[Any], link: Link, decision_per_lead: float) -> _Response:
    wrapper, members = calibrators[0], calibrators[0].calibrated_classifiers_
    if len(members) > 1:
        raise UnreadableError(
            f"this CalibratedClassifierCV averages {len(members)} calibrated models. Calibrate "
            "one, with ensemble=False or around a FrozenEstimator"
        )
    if calibrators[1:]:
        raise UnreadableError("a calibrator around another is not read. Calibrate once")
    takes_probabilities = not hasattr(wrapped_by(wrapper), "decision_function")
    response = _response(link, decision_per_lead, takes_probabilities)
    response = replace(response, calibrator=members[0].calibrators[0])
    if np.diff(response(np.array([-_FAR, _FAR]))[:, 1]) < 0:
        raise UnreadableError(
            "the calibrator turns the model's scores upside down. Check the labels, and fit again"
        )
    return response


def _response(link: Link, decision_per_lead: float, takes_probabilities: bool) -> _Response:
    if takes_probabilities and link.kind == "order":
        raise UnreadableError(
            "the model clips its probabilities, so a threshold on them is not read. Use "
            'response_method="decision_function"'
        )
    return _Response(link, None if takes_probabilities else decision_per_lead)


def _takes_probabilities(thresholded: Any) -> bool:
    has_probabilities = hasattr(wrapped_by(thresholded), "predict_proba")
    return has_probabilities and thresholded.response_method != "decision_function"


def _rule_of(thresholded: Any) -> Callable[[Floats], Mask]:
    """The test of the columns by which the wrapper predicts the second class."""
    if hasattr(thresholded, "best_threshold_"):
        threshold = thresholded.best_threshold_
        positive = thresholded._curve_scorer._get_pos_label()
    else:
        threshold, positive = thresholded.threshold, thresholded.pos_label
    if threshold == "auto":
        threshold = 0.5 if _takes_probabilities(thresholded) else 0
    if positive is not None and positive == thresholded.classes_[0]:
        return lambda columns: columns[:, 0] < threshold
    return lambda columns: columns[:, 1] >= threshold


def _with_threshold(link: Link, response: _Response, second_wins: Callable[[Floats], Mask]) -> Link:
    threshold, *others = (response.least(second_wins, error=error) for error in (0, -1, 1))
    # Leads tie with a threshold where they are simple fractions, as the votes of a forest are.
    tie = Fraction(threshold).limit_denominator(_MOST_VOTES)
    return replace(
        link,
        threshold=threshold,
        threshold_error=max(abs(other - threshold) for other in others),
        second_wins_ties=bool(second_wins(response(np.array([tie])))[0]),
    )
