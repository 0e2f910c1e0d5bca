"""Refit the user's own estimator, on what the fitted steps of its pipeline make of the data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moc.common import limits
from moc.common.arrays import TINY, Floats
from moc.common.threads import Pace
from moc.data.tables import Container
from moc.models.chance.fit_costs import MOST_BINS, MOST_TREES, Columns, families, fit_seconds
from moc.models.chance.learners import Learner, Scorer
from moc.models.chance.tree_sums import TreeSum
from moc.models.compiled.model import RawScoreModel
from moc.models.libraries import is_calibrator
from moc.models.model import Model
from moc.models.parsing.ensemble import as_matrix
from moc.models.parsing.links import UnreadableError
from moc.models.parsing.model import ParsedModel, Part
from moc.models.parsing.pipelines import taken_apart, transformed
from moc.models.retraining import untrained

if TYPE_CHECKING:
    from moc.problem.targets.base import Edge

_LEAST_PROBABILITY = 1e-4  # A forest's 0 must have a finite logarithm.
_CLASS_WEIGHTS = (
    "class_weight",
    "class_weights",
    "auto_class_weights",
    "scale_pos_weight",
    "is_unbalance",
)


class Clone(Learner):
    """A learner for one of the user's models. Its scores are margins under ``edge.reference``."""

    def __init__(
        self, model: Model, frame: pd.DataFrame, labels: NDArray[Any] | None, edge: Edge
    ) -> None:
        self._model, self._edge = model, edge
        self._steps, estimator = _steps_and_estimator(model)
        if labels is not None:
            labels = pd.Index(model.classes).get_indexer(labels) if model.classes else labels * 1.0
        table = _transformed(model.container, self._steps, frame)
        super().__init__(_lighter(estimator), table, _outputs_of(model, frame), labels)
        params = estimator.get_params()
        is_weighted = any(params.get(name) not in (None, 1, False) for name in _CLASS_WEIGHTS)
        # Drawn labels hold the weights already, and true ones lack any that fit was given.
        self.may_shift = model.has_probabilities and (is_weighted or labels is not None)

    def scorer(self, fits: Sequence[Any]) -> Scorer:
        refits = [_Refit(_as_model(self._model, fitted)) for fitted in fits]
        _share_matrices(refits, self.table)
        return _CloneScorer(self._model.container, self._steps, refits, self._edge)

    def _outputs(self, fitted: Any, table: Any) -> Floats:
        return _outputs_of(_as_model(self._model, fitted), _Transformed(table))

    def _as_given(self, labels: NDArray[Any]) -> NDArray[Any]:
        classes = self._model.classes
        return (
            np.asarray(getattr(self._model.given, "classes_", classes))[labels]
            if classes
            else labels
        )


def cost_of_cloning(model: Model, frame: pd.DataFrame) -> Callable[[int], float]:
    """The seconds for one refit on so many rows like these; infinite if there can be none."""
    has_one_output = not (model.is_multilabel or model.has_classes_per_output)
    if not (has_one_output and (model.classes or model.is_regressor)):
        return lambda _: np.inf
    steps, estimator = _steps_and_estimator(model)
    return partial(fit_seconds, estimator, Columns.of(_transformed(model.container, steps, frame)))


class _Transformed:
    """Rows that have been through the steps. A ``Model`` takes it in place of a frame."""

    def __init__(self, table: Any) -> None:
        self.table = table

    def __len__(self) -> int:
        return int(self.table.shape[0])


class _OfTransformed(Container):
    def wrap(self, frame: Any) -> Any:
        return frame.table


class _Refit:
    """One fitted clone. If it can be parsed, that spares the overhead of calling it."""

    def __init__(self, model: Model) -> None:
        self._model, self._trees = model, None
        self.matrix: Callable[[Any], Any] = _Transformed
        """It turns a transformed table into what ``margins`` takes."""
        with suppress(UnreadableError):
            parsed = ParsedModel([model], limits.READ_CELLS)
            (part,) = parsed.parts
            self._trees, self._model = TreeSum(parsed.ensemble), RawScoreModel(parsed, part)
            self.matrix = partial(_after, part) if part.steps else part.matrix

    def margins(self, matrix: Any, edge: Edge) -> Floats:
        rows = self._trees(matrix) if self._trees else matrix
        return edge.reference._score(self._model, rows).margins[:, edge.side]


class _CloneScorer:
    def __init__(
        self, container: Container, steps: list[Any], refits: list[_Refit], edge: Edge
    ) -> None:
        self._container, self._steps, self._refits, self._edge = container, steps, refits, edge

    def __call__(self, frame: pd.DataFrame, _: Floats) -> Floats:
        table = _transformed(self._container, self._steps, frame)
        matrices = {own: own(table) for own in {refit.matrix for refit in self._refits}}
        return np.array([each.margins(matrices[each.matrix], self._edge) for each in self._refits])


def _after(part: Part, table: Any) -> Floats:
    """The matrix of a refit that has steps of its own, as the pipeline in a calibrator does."""
    return part.matrix(transformed(table, part.steps))


def _share_matrices(refits: list[_Refit], table: Any) -> None:
    """Encoding takes longer than scoring, so refits that encode the data alike do it once."""
    shared: list[tuple[Floats, Callable[[Any], Any]]] = []
    for refit in refits:
        if refit.matrix in (as_matrix, _Transformed):
            continue
        own = refit.matrix(table)
        alike = (matrix for seen, matrix in shared if np.array_equal(seen, own, equal_nan=True))
        if matrix := next(alike, None):
            refit.matrix = matrix
        else:
            shared.append((own, refit.matrix))


def _steps_and_estimator(model: Model) -> tuple[list[Any], Any]:
    """A calibrator is refitted too. A threshold is left out, as the data's scores show it."""
    return taken_apart(model.given, stops_at=is_calibrator)


def _transformed(container: Container, steps: list[Any], frame: pd.DataFrame) -> Any:
    return transformed(container.wrap(frame), steps)


def _as_model(original: Model, fitted: Any) -> Model:
    """The refit as a ``Model``. Only its scores count, so ``predict`` is spared if it has any."""
    model = copy(original)
    model.given, model.container, model.pace = fitted, _OfTransformed("numpy"), Pace()
    model.has_predict = not model.has_probabilities
    if original.classes and len(fitted.classes_) != len(original.classes):
        raise ValueError("A class is absent from the sample.")
    return model


def _outputs_of(model: Model, frame: Any) -> Floats:
    if not model.classes:
        return model.values(frame).astype(float)
    if (scores := model.class_scores(frame)) is None:
        return np.log((model.predict(frame)[:, None] == np.array(model.classes, object)) + TINY)
    return np.log(scores.clip(_LEAST_PROBABILITY)) if model.has_probabilities else scores


def _lighter(estimator: Any) -> Any:
    """An unfitted copy that is quiet, uses one thread, and has few enough trees and bins."""
    from sklearn.base import clone

    template, kinds = clone(untrained(estimator)), families(estimator)
    if "CatBoost" in kinds:
        noisy = "verbose", "silent", "verbose_eval", "logging_level", "max_bin", "border_count"
        params = {name: v for name, v in template.get_params().items() if name not in noisy}
        quiet = {"logging_level": "Silent", "thread_count": 1, "border_count": MOST_BINS}
        return untrained(type(template)(**params | quiet))
    params = template.get_params()
    usual = {"n_jobs": 1, "verbose": 0, "verbosity": 0, "warm_start": False, "oob_score": False}
    changes = {name: usual[own] for name in params if (own := name.rpartition("__")[2]) in usual}
    if "BaseForest" in kinds:
        changes["n_estimators"] = min(params["n_estimators"], MOST_TREES)
    elif "BaseHistGradientBoosting" in kinds and estimator.is_categorical_ is None:
        changes["max_bins"] = min(params["max_bins"], MOST_BINS)
    elif not kinds.isdisjoint(("LGBMModel", "XGBModel")):
        changes["max_bin"] = min(params.get("max_bin") or MOST_BINS, MOST_BINS)
    if "LGBMModel" in kinds:
        changes |= {"verbose": -1, "verbosity": -1, "num_threads": 1}
    return template.set_params(**changes)
