"""Labels to refit on: the user's own, or ones that are drawn from the model's outputs."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from moc.common.arrays import TINY, Floats, Ints
from moc.common.checks import listing
from moc.data.source import Source
from moc.models.model import Model

Labeller: TypeAlias = Callable[[Ints], NDArray[Any]]
"""Gives a label for each of some positions among the rows. A class is given by its position."""

_SHARPNESS = (1, 10)  # the least and the greatest factor on the log probabilities
_ROUNDS = 40
_CONFIDENCE_NOISE = 0.02  # by which the mean probability of two fits to the same rows may differ
_NOISE_IN_SPREADS = (0.05, 2)  # the least and the most noise of a regression
_SMOOTH = 0.02  # A fit that is less rough than this share of the spread says nothing of the noise.


class Trainable(Protocol):
    """An estimator with the rows that it learns from, as ``learners.Learner`` is."""

    def fit(self, rows: Ints, labels: NDArray[Any], rng: np.random.Generator) -> Any: ...

    def outputs(self, fitted: Any, rows: Ints) -> Floats: ...


def checked_labels(labels: Any, source: Source, models: Sequence[Model]) -> NDArray[Any]:
    """The user's labels as an array. They are matched with the data's rows by position."""
    if source.profile:
        raise ValueError(
            "labels belong to records, but data holds prototypes or ranges. Leave labels out."
        )
    array, n_rows = np.asarray(labels), len(source.rows)
    if array.ndim == 0 or len(array) != n_rows:
        given = f"has {len(array):,} values" if array.ndim else f"is {labels!r}"
        raise ValueError(
            f"labels {given}, but data has {n_rows:,} rows. Pass the true outcome of each row, in "
            "the same order: the length must match."
        )
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if n_missing := int(pd.isna(array).sum()):
        raise ValueError(
            f"labels has {n_missing:,} missing value(s). Leave those rows out of data."
        )
    for model in models:
        if model.has_classes_per_output or model.is_multilabel or model.is_outlier_detector:
            continue
        if array.ndim > 1 and model.classes:
            raise ValueError(f"labels has the shape {array.shape}. Pass one class for each row.")
        seen = pd.unique(array.ravel()).tolist()
        if model.classes and (len(seen) < 2 or not set(seen) <= set(model.classes)):
            raise ValueError(
                f"labels has the classes {listing(seen)}, but the model's classes are "
                f"{listing(model.classes)}. Pass the labels that it was trained on."
            )
        if model.is_regressor and not _are_finite_numbers(array):
            raise ValueError(
                f"labels has {listing(seen)}, but the model is a regressor. Pass finite numbers."
            )
    return array.copy()


def drawn_classes(logits: Floats, learner: Trainable, rng: np.random.Generator) -> Labeller:
    """Draw each class with the probability that it was the row's label in training.

    That is more than the model's own probability, if the model learns rows by heart: a forest
    gives a row's own label some 80%, and hardly ever gets it wrong. A pilot fit shows by how much.
    """
    every_row = np.arange(len(logits))
    labels = draw(logits, every_row, rng)
    pilot = learner.outputs(learner.fit(every_row, labels, rng), every_row)
    if _confidence(pilot) > _confidence(logits) + _CONFIDENCE_NOISE:
        return lambda rows: draw(logits, rows, rng)  # The model was trained on other rows.

    def log_loss(sharpness: float) -> float:
        return -float(log_softmax(sharpness * pilot, axis=1)[every_row, labels].mean())

    sharpened = logits * minimize_scalar(log_loss, bounds=_SHARPNESS).x
    shares = softmax(logits, axis=1).mean(axis=0)
    for _ in range(_ROUNDS):  # Sharpening favours the commonest class, which this undoes.
        sharpened += np.log((shares + TINY) / (softmax(sharpened, axis=1).mean(axis=0) + TINY))
    return lambda rows: draw(sharpened, rows, rng)


def draw(logits: Floats, rows: Ints, rng: np.random.Generator) -> Ints:
    """A class for each of these rows. Each class goes to its likeliest row, so none is absent."""
    logits = logits[rows]
    classes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    absent = np.setdiff1d(np.arange(logits.shape[1]), classes)
    classes[log_softmax(logits, axis=1)[:, absent].argmax(axis=0)] = absent
    return np.asarray(classes)


def drawn_values(values: Floats, learner: Trainable, rng: np.random.Generator) -> Labeller:
    """Add as much noise to the model's predictions as its labels seem to have had.

    Noise makes a flexible model rough: its predictions for some rows cannot be learnt from the
    others. A pilot fit shows how much roughness a known noise adds. A linear model is never rough,
    so its noise is taken to be as large as the spread of its predictions.
    """
    every_row, spread = np.arange(len(values)), max(float(values.std()), TINY)
    seen, unseen = np.split(rng.permutation(every_row), [len(values) * 2 // 3])

    def roughness(outputs: Floats) -> float:
        errors = learner.outputs(learner.fit(seen, outputs[seen], rng), unseen) - outputs[unseen]
        return float(np.mean(errors**2))

    noise = rng.normal(0, spread, len(values))
    pilot = learner.outputs(learner.fit(every_row, values + noise, rng), every_row)
    own, floor = roughness(values), (_SMOOTH * spread) ** 2
    in_spreads = np.sqrt((own + floor) / (max(roughness(pilot) - own, 0) + floor))
    # The predictions have taken up this share of the noise already.
    absorbed = np.clip((pilot - values) @ noise / (noise @ noise), 0, 1)
    std = spread * np.clip(in_spreads * (1 - absorbed), *_NOISE_IN_SPREADS)
    return lambda rows: values[rows] + rng.normal(0, std, len(rows))


def _confidence(logits: Floats) -> float:
    return float(softmax(logits, axis=1).max(axis=1).mean())


def _are_finite_numbers(array: NDArray[Any]) -> bool:
    return bool(np.isfinite(pd.to_numeric(array.ravel(), errors="coerce").astype(float)).all())
