"""Parse the user's models into one ensemble, and check it against their own answers."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Mask
from moc.data.schema import Schema
from moc.models.libraries import has_own_predict, kind_of, layers_of
from moc.models.model import Model
from moc.models.parsing import from_catboost, from_lightgbm, from_sklearn, from_xgboost
from moc.models.parsing.ensemble import SINGLE, Ensemble, Estimator
from moc.models.parsing.links import ROUNDINGS, Link, UnreadableError
from moc.models.parsing.pipelines import (
    columns_of_unknown_steps,
    has_bins,
    missing_codes,
    taken_apart,
    transformed,
    unknown_steps,
)
from moc.models.parsing.wrappers import link_through

_READERS = {
    "catboost": from_catboost.read,
    "lightgbm": from_lightgbm.read,
    "xgboost": from_xgboost.read,
}
_PROBE_ROWS = (256, 2048)  # the least and the most rows on which a parsed model is verified
_PROBE_CELLS = 2_000_000
_LAST_BIT_OF_A_DOUBLE = float(np.finfo(float).eps)


class Part(NamedTuple):
    """One of the user's models, as a part of the joint ensemble."""

    model: Model
    name: str  # the class name of its estimator
    steps: list[Any]  # the pipeline steps before the estimator
    matrix: Callable[[Any], Floats]  # turns the steps' output into the estimator's columns
    link: Link
    outputs: slice  # its positions among the ensemble's outputs

    def columns(self, frame: pd.DataFrame) -> Floats:
        """The matrix that the model's estimator gets for these rows."""
        return self.matrix(transformed(self.model.container.wrap(frame), self.steps))

    def agrees(self, frame: pd.DataFrame, raw: Floats, noise: Floats) -> Mask:
        """Per row: whether the model's own answer is that of the raw scores, within their noise.

        It lets no more pass than a proof allows for.
        """
        model, link = self.model, self.link
        raw, noise = raw[:, self.outputs], noise[self.outputs]
        agrees, noise_of_a_lead = np.ones(len(frame), dtype=bool), np.sort(noise)[-2:].sum()
        if model.classes:
            won = pd.Index(model.classes).get_indexer(model.predict(frame))
            scores = link.handicapped(raw)
            shortfall = scores.max(axis=1) - scores[np.arange(len(raw)), won]
            agrees = (won >= 0) & (shortfall <= noise_of_a_lead + link.threshold_error)
        if link.kind == "order":
            return agrees
        if model.is_outlier_detector:
            theirs: Any = model.values(frame)[:, None]
        else:
            theirs = model.probabilities(frame) if model.classes else model.output_table(frame)
        if np.shape(theirs) != raw.shape:
            return np.zeros_like(agrees)
        is_close = abs(np.asarray(theirs) - link(raw)) <= link.allowance(raw, noise)
        return agrees & is_close.all(axis=1)


class ParsedModel:
    """The trees and linear terms of all the models. Nothing may rely on them before ``verify``.

    Attributes
    ----------
    unknown_steps
        The names of the pipeline steps that are not known to treat each column alone.
    codes
        The numbers that a step or an estimator takes for missing.
    missing
        The numbers that an estimator may take for missing in the steps' output.
    seconds
        How long the parsing took.
    """

    def __init__(self, models: Sequence[Model], most_cells: int) -> None:
        start = time.monotonic()
        apart = [taken_apart(model.given) for model in models]
        estimators = [_read(last, model) for (_, last), model in zip(apart, models, strict=True)]
        self.ensemble = Ensemble(estimators, most_cells)
        self.parts = [
            Part(model, type(last).__name__, steps, each.matrix, _link_of(each, model), outputs)
            for model, (steps, last), each, outputs in zip(
                models, apart, estimators, self.ensemble.outputs, strict=True
            )
        ]
        names = (name for part in self.parts for step in part.steps for name in unknown_steps(step))
        self.unknown_steps = tuple(dict.fromkeys(names))
        self.codes = [code for steps, last in apart for code in missing_codes(*steps, last)]
        self.has_bins = any(has_bins(steps) for steps, _ in apart)
        self.missing = sorted({number for each in estimators for number in each.missing})
        self.seconds = time.monotonic() - start

    def columns(self, frame: pd.DataFrame) -> Floats:
        """The ensemble's input columns for these rows."""
        return np.hstack([part.columns(frame) for part in self.parts])

    @property
    def overridden(self) -> list[str]:
        """The names of the parts that predict with a user's method, which may do anything."""
        layers = (layer for part in self.parts for layer in layers_of(part.model.given))
        return [type(layer).__name__ for layer in layers if has_own_predict(layer)]

    def before_unknown_steps(self, schema: Schema) -> Mask:
        """Per feature, whether its values may pass through a step that is not known."""
        columns = schema.template.columns
        names = {n for part in self.parts for n in columns_of_unknown_steps(part.steps, columns)}
        return np.array([not names.isdisjoint(feature.columns) for feature in schema.features])

    def verify(self, frame: pd.DataFrame, raw: Floats, noise: Floats) -> None:
        """Raise unless each model's own answers are those of the raw scores, within their noise."""
        for part in self.parts:
            if not (agrees := part.agrees(frame, raw, noise)).all():
                raise UnreadableError(
                    f"what was read of the {part.name} differs from its own answer on "
                    f"{(~agrees).sum():,} of {len(agrees):,} probe rows. It may have a threshold, "
                    "an objective or a transformed output that is not read. Fit it without"
                )

    def noise(self, columns: Floats) -> Floats:
        """Per output, how far rounding may take the models' raw scores from ours on such rows.

        Each addition may lose half a last bit of its sum, so this grows with the number of terms.
        """
        ensemble, linear = self.ensemble, self.ensemble.is_linear
        largest = abs(columns[:, linear]).max(axis=0) @ abs(ensemble.slopes[linear])
        links = [part.link for part in self.parts for _ in range(part.link.n_outputs)]
        epsilon = np.array([link.epsilon for link in links])
        # A label may be decided on probabilities, which tie where the raw scores are nearly equal.
        size = ensemble.magnitude + largest + [link.kind == "softmax" for link in links]
        sums = ensemble.summed_magnitudes + np.count_nonzero(ensemble.slopes, axis=0) * largest
        last_bit = np.where(epsilon >= SINGLE, epsilon, _LAST_BIT_OF_A_DOUBLE)
        return ROUNDINGS * epsilon * size + last_bit / 2 * sums


def n_probes(width: int, most: float = np.inf) -> int:
    """The number of rows on which to verify a parsed model. A wide model gets fewer."""
    return int(np.clip(min(most, _PROBE_CELLS // width), *_PROBE_ROWS))


def _read(last: Any, model: Model) -> Estimator:
    library, name = kind_of(last)
    reader = from_sklearn.reader_for(last) if library == "sklearn" else _READERS.get(library)
    if reader is None or model.is_function:
        raise UnreadableError(
            f"{'a function' if model.is_function else name} is not read. Pass scikit-learn's "
            "trees, forests, gradient boosters or linear models, or XGBoost, LightGBM or CatBoost, "
            "not subclassed. They may be in a pipeline, a threshold, a calibrator or a Scorecard"
        )
    try:
        estimator = reader(last)
    except (AttributeError, LookupError) as error:
        raise UnreadableError(
            f"this {name} is not stored as moc knows it ({error!r}). Fit it again"
        ) from error
    return (
        _for_two_classes(estimator)
        if model.classes and len(estimator.intercept) == 1
        else estimator
    )


def _for_two_classes(estimator: Estimator) -> Estimator:
    """Give a binary classifier two outputs: 0 for the first class, and its score for the second."""
    slopes = estimator.slopes
    return estimator._replace(
        intercept=np.append(0, estimator.intercept),
        link="softmax" if estimator.link in ("logistic", "softmax") else "order",
        trees=(replace(tree, first_output=1) for tree in estimator.trees),
        slopes=None if slopes is None else np.pad(slopes, ((0, 0), (1, 0))),
    )


def _link_of(estimator: Estimator, model: Model) -> Link:
    link = Link(estimator.link, len(estimator.intercept), estimator.epsilon, estimator.threshold)
    return link_through(layers_of(model.given), link, estimator.decision_per_lead)
