"""Hold models' outputs against the target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from moc.arrays import Floats, Ints, Mask
from moc.checks import listing, require_known
from moc.objectives.model import Model
from moc.objectives.targets import Labels, Probability, Target, Value

_USE_VALUE = "Use a target such as moc.Value(at_least=...) or moc.Value.near(..., tolerance=...)."


@dataclass(frozen=True)
class Scores:
    """What the model says about some rows."""

    gap: Floats
    margins: Floats
    """Shape (n, 2): how far inside the target's lower and upper edge; negative outside.

    Only the search reads these. They are on the scale where effects add up best (log odds for
    probabilities), and unlike the gap they go on changing inside the target.
    """
    prediction: NDArray[Any]
    probability: Floats  # of the wanted labels; NaN if the model has none

    def __getitem__(self, rows: slice | Ints) -> "Scores":
        return Scores(
            self.gap[rows], self.margins[rows], self.prediction[rows], self.probability[rows]
        )


class Scorer:
    """Scores tables under every model. The gap is the worst; the prediction is the first's."""

    def __init__(self, models: Sequence[Model], target: Target) -> None:
        self.models = models
        self.target = target
        for model in models:
            _check_fit(model, target)

    def __call__(self, frame: pd.DataFrame) -> Scores:
        each = self.each(frame)
        return replace(
            each[0],
            gap=np.max([scores.gap for scores in each], axis=0),
            margins=np.min([scores.margins for scores in each], axis=0),
        )

    def each(self, frame: pd.DataFrame) -> list[Scores]:
        if frame.empty:
            nothing = np.empty(0)
            return [Scores(nothing, np.empty((0, 2)), nothing, nothing) for _ in self.models]
        target = self.target
        if isinstance(target, Labels):
            return [_score_labels(model, frame, target) for model in self.models]
        if isinstance(target, Probability):
            return [_score_probability(model, frame, target) for model in self.models]
        return [_score_value(model, frame, target) for model in self.models]


def _check_fit(model: Model, target: Target) -> None:
    if isinstance(target, Value):
        if model.classes or (model.has_probabilities and not model.has_predict):
            raise ValueError(
                "moc.Value is for regressors and functions, but the model is a classifier. "
                f"Use one of its labels ({listing(model.classes or (0, 1))}) or moc.Probability."
            )
        return
    if model.is_regressor:
        raise ValueError(f"The model is a regressor, so it predicts no labels. {_USE_VALUE}")
    if isinstance(target, Probability) and not model.has_probabilities:
        remedy = _USE_VALUE if model.is_function else f"Use the bare label {target.label!r}."
        raise ValueError(f"moc.Probability needs a model with predict_proba. {remedy}")
    if model.classes:
        _wanted(model.classes, target.labels if isinstance(target, Labels) else [target.label])


def _wanted(classes: Sequence[Any], labels: Sequence[Any]) -> Mask:
    for label in labels:
        require_known(label, classes, "label", "target")
    return np.array([label in labels for label in classes])


def _score_value(model: Model, frame: pd.DataFrame, target: Value) -> Scores:
    output = model.predict(frame)
    try:
        value = output.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"moc.Value needs numbers, but the model returned {output[:1].tolist()[0]!r}. "
            "Use a label as the target."
        ) from error
    margins = _margins(value, *target.bounds)
    return Scores(_gap(margins), margins, value, np.full(len(value), np.nan))


def _score_probability(model: Model, frame: pd.DataFrame, target: Probability) -> Scores:
    probabilities = model.probabilities(frame)
    wanted = _wanted(model.classes or range(probabilities.shape[1]), [target.label])
    value = probabilities[:, wanted.argmax()]
    low, high = (_log_odds(b, 1 - b) if np.isfinite(b) else b for b in target.bounds)
    margins = _margins(_log_odds(value, 1 - value), low, high)
    return Scores(_gap(_margins(value, *target.bounds)), margins, value, value)


def _score_labels(model: Model, frame: pd.DataFrame, target: Labels) -> Scores:
    """``predict`` alone says whether the target is met; scores only grade the misses."""
    scores = _class_scores(model, frame)
    if scores is not None and model.predicts_the_likeliest:
        predicted = model.likeliest(scores)
    else:
        predicted = model.predict(frame)
        if not model.classes:
            _check_looks_like_labels(predicted, target)
    predicted = predicted.astype(object)
    met = np.any([predicted == label for label in target.labels], axis=0)

    miss, margin, probability = (
        np.ones(len(met)),
        np.where(met, 1.0, -1.0),
        np.full(len(met), np.nan),
    )
    # Without classes_, the columns of the scores can be told only if the labels are 0, 1, ...
    if scores is not None and (model.classes or predicted[0] in range(scores.shape[1])):
        wanted = _wanted(model.classes or range(scores.shape[1]), target.labels)
        ours = scores[:, wanted].max(axis=1)
        rival = ours if wanted.all() else scores[:, ~wanted].max(axis=1)
        margin = lead = (ours - rival) / 2
        # A model with its own threshold can refuse a label that leads, so the miss never
        # quite reaches zero, and keeps shrinking as the lead grows.
        miss = np.maximum(-lead, 0) + 1e-3 * expit(-np.minimum(lead, 500))
        if model.has_probabilities:
            margin, probability = _log_odds(ours, rival), scores[:, wanted].sum(axis=1)
    return Scores(np.where(met, 0.0, miss), _margins(margin, 0, np.inf), predicted, probability)


def _class_scores(model: Model, frame: pd.DataFrame) -> Floats | None:
    if model.has_probabilities:
        return model.probabilities(frame)
    if model.has_decision_function and model.classes:
        decisions = model.decisions(frame)
        return decisions if decisions.shape[1] == len(model.classes) else None  # one per pair
    return None


def _check_looks_like_labels(predicted: NDArray[Any], target: Labels) -> None:
    if predicted.dtype.kind == "f" and (fractional := predicted != np.rint(predicted)).any():
        raise ValueError(
            f"The model returned the score {predicted[fractional][0]}, which is not a label like "
            f"{listing(target.labels)}. {_USE_VALUE}"
        )
    example = predicted[:1].tolist()[0]
    if all(isinstance(label, str) != isinstance(example, str) for label in target.labels):
        raise ValueError(
            f"target: the model returns values such as {example!r}, never "
            f"{listing(target.labels)}. Use a label of that type, or moc.Value for scores."
        )


def _log_odds(ours: Any, rival: Any) -> Any:
    """Softened, so that a forest's probability of exactly 0 is not infinitely far away."""
    return np.log((np.maximum(ours, 0) + 1e-4) / (np.maximum(rival, 0) + 1e-4))


def _margins(value: Floats, low: float, high: float) -> Floats:
    return np.column_stack([value - low, high - value])


def _gap(margins: Floats) -> Floats:
    return np.maximum(-margins.min(axis=1), 0) + 0.0
