"""Refit a model on bootstrap samples, to see what it might say after retraining."""

import copy
import re
import warnings
from collections.abc import Collection, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np

from moc.common.arrays import Ints
from moc.common.checks import as_seed, whole_number
from moc.common.threads import one_thread
from moc.models.model import isolate_errors

_MANY_CELLS = 1_000_000  # A fit to so many gains from threads.
_ATTEMPTS = 30  # fits for one clone, before its data counts as too thin to resample
# These fit parameters are about validation data or columns, and may be as long as X by chance.
_NOT_PER_ROW = re.compile(r"(^|_)(eval|val|validation|features?|callbacks|classes)(_|$)|_init$")


def refit(
    model: Any,
    X: Any,
    y: Any,
    *,
    n: int = 30,
    random_state: int | None = 0,
    fit_params: Mapping[str, Any] | None = None,
) -> list[Any]:
    """Clones of a scikit-learn model, each fitted on a bootstrap sample of the data.

    Pass the list to ``Explainer`` for advice that holds under all of them, or to
    ``Counterfactuals.holds_under`` to test advice. A classifier's samples keep the size of each
    class, so that every clone knows every label. Rows that a clone cannot score, such as those of
    a rare level under a strict encoder, are added to its sample.

    Parameters
    ----------
    model
        A scikit-learn estimator or pipeline, fitted or not. A predictor in a ``FrozenEstimator``
        is retrained too, wherever it sits. A frozen step that cannot predict stays as it is.
    X, y
        Its training data.
    n
        How many clones.
    random_state
        Seeds the samples, and any clone that has no seed of its own.
    fit_params
        Keywords for ``fit``. Those with a value per row, such as ``sample_weight`` or
        ``step__sample_weight``, are resampled with the rows. Validation data, such as
        ``eval_set``, is passed whole.

    Returns
    -------
    list of fitted estimators

    Examples
    --------
    >>> import moc
    >>> from sklearn.linear_model import LinearRegression
    >>> len(moc.refit(LinearRegression(), [[0], [1], [2], [3]], [0, 1, 2, 4], n=5))
    5
    """
    from sklearn.utils import indexable

    _require_estimator(model)
    if fit_params is not None and not isinstance(fit_params, Mapping):
        raise TypeError(
            f"fit_params must be a dict of keywords for fit, not {type(fit_params).__name__}."
        )
    fit_params = fit_params or {}
    seeds = np.random.default_rng(as_seed(random_state)).integers(2**31, size=whole_number(n, "n"))
    X, y = indexable(X, y)
    template = untrained(model, given={name.rpartition("__")[2] for name in fit_params})
    is_large = np.prod(getattr(X, "shape", _length(X))) >= _MANY_CELLS
    # A forest or a parameter search gains from its n_jobs even on a small table.
    with nullcontext() if is_large else one_thread(keeps_workers=True):
        return [
            _fit_on_bootstrap(seeded(template, seed), X, y, fit_params, seed)
            for seed in seeds.tolist()
        ]


def seeded(template: Any, seed: int) -> Any:
    """A clone, in which every part that has no seed of its own gets this one."""
    from sklearn.base import clone

    params = template.get_params()
    unseeded = [name for name in params if name.endswith("random_state") and params[name] is None]
    return clone(template).set_params(**dict.fromkeys(unseeded, seed))


def _require_estimator(model: Any) -> None:
    if not hasattr(model, "fit") or not hasattr(model, "get_params"):
        raise TypeError(
            f"refit needs a scikit-learn estimator, not {type(model).__name__}. "
            "For other models, train several yourself and pass them as a list."
        )


def untrained(part: Any, given: Collection[str] = ()) -> Any:
    """A copy that ``clone`` accepts, and whose clones learn every predictor afresh.

    ``given`` names the fit parameters that the caller passes.
    """
    from sklearn.frozen import FrozenEstimator

    if type(part) in (list, tuple):
        return type(part)(untrained(item, given) for item in part)
    if type(part) is dict:
        return {key: untrained(item, given) for key, item in part.items()}
    if isinstance(part, type):
        return part
    if isinstance(part, FrozenEstimator):
        if not _is_frozen_predictor(part):
            return part
        _require_estimator(part.estimator)
        return untrained(part.estimator, given)
    if hasattr(part, "get_cat_feature_indices"):
        return _untrained_catboost(part, given)
    if hasattr(part, "stopping_history"):  # XGBoost's callback keeps the last fit's best score.
        part = copy.copy(part)
        part.stopping_history, part.best_scores, part.current_rounds = {}, {}, 0
    if not hasattr(part, "get_params"):
        return part

    params = part.get_params(deep=False)
    changes = {name: untrained(value, given) for name, value in params.items()}
    if isinstance(params.get("estimator"), FrozenEstimator) and params.get("ensemble") == "auto":
        changes["ensemble"] = False  # The clone stays one predictor with one calibration.
    if isinstance(params.get("cv"), str) and params["cv"] == "prefit":
        changes |= {"cv": None, "refit": True}
    # A shallow copy keeps what `clone` carries besides parameters, such as `set_output`.
    shell = copy.copy(part)
    vars(shell).update({name: changes[name] for name in params if name in vars(shell)})
    if any(map(_is_frozen_predictor, shell.get_params().values())):
        raise TypeError(
            f"refit cannot retrain the FrozenEstimator in {type(part).__name__}. "
            "Build the model without FrozenEstimator, and pass that."
        )
    return shell


def _is_frozen_predictor(part: Any) -> bool:
    from sklearn.frozen import FrozenEstimator

    methods = ("predict", "predict_proba", "decision_function")
    return isinstance(part, FrozenEstimator) and any(hasattr(part, name) for name in methods)


def _untrained_catboost(model: Any, given: Collection[str]) -> Any:
    """An unfitted copy of a CatBoost model, with the column kinds that its ``fit`` was given."""
    params = model.get_params() | {"allow_writing_files": False}
    params.pop("save_snapshot", None)  # A snapshot would resume the old training.
    for kind in ("cat", "text", "embedding") if model.is_fitted() else ():
        columns = getattr(model, f"get_{kind}_feature_indices")()
        if columns and f"{kind}_features" not in given:
            params.setdefault(f"{kind}_features", tuple(columns))
    fresh = type(model)().set_params(**params)
    # CatBoost copies lists and dicts among its parameters, which `clone` takes for a fault.
    fresh.__sklearn_clone__ = partial(_untrained_catboost, fresh, given)
    return fresh


def _fit_on_bootstrap(model: Any, X: Any, y: Any, fit_params: Mapping[str, Any], seed: int) -> Any:
    """Fit a clone on a bootstrap sample, which is redrawn or extended until the clone works."""
    from sklearn.base import clone, is_classifier
    from sklearn.utils import _safe_indexing, resample

    every_row = np.arange(_length(X))
    per_row = [
        name
        for name, value in fit_params.items()
        if _length(value) == len(every_row) and not _NOT_PER_ROW.search(name.rpartition("__")[2])
    ]

    def fit(rows: Ints) -> Any:
        sampled = {name: _safe_indexing(fit_params[name], rows) for name in per_row}
        labels = None if y is None else _safe_indexing(y, rows)
        return clone(model).fit(_safe_indexing(X, rows), labels, **{**fit_params, **sampled})

    strata = y if is_classifier(model) else None
    draw = partial(resample, every_row, stratify=strata, random_state=np.random.RandomState(seed))
    rows, failure = draw(), None
    for _ in range(_ATTEMPTS):
        try:
            fitted = fit(rows)
        except Exception as error:  # Each library raises its own kinds of error.
            if failure is None:
                _require_fit(partial(fit, every_row))
            # The sample is to blame: cross-validation in the model may have met an unseen level.
            rows, failure = draw(), error
            continue
        if _chose_blindly(fitted) and not _chose_blindly(fit(every_row)):
            rows = draw()
            continue
        left_out = np.setdiff1d(every_row, rows)
        # A clone that fails on a row it was trained on is not helped by more rows.
        if _can_score(fitted, X, left_out) or not _can_score(fitted, X, rows[:1]):
            return fitted
        rows = np.concatenate([rows, _unscorable(fitted, X, left_out)])
    raise ValueError(
        "refit found no bootstrap sample that the model can learn from. "
        "Merge rare levels, or let the encoder accept unknown ones with handle_unknown=."
    ) from failure


def _require_fit(fit_on_all_rows: partial[Any]) -> None:
    try:
        fit_on_all_rows()
    except Exception as error:
        raise ValueError(
            f"refit could not fit the model on X and y: {str(error).rstrip('.')}. "
            "If its fit needs more, such as eval_set for early stopping, pass that as "
            "fit_params={'eval_set': ...}, or as 'step__eval_set' for a pipeline."
        ) from error


def _chose_blindly(model: Any) -> bool:
    """Whether a parameter search in the model had only NaN scores to choose by.

    One fold that it cannot score makes every score NaN, and it then takes its first candidate.
    """
    parts = (model, *model.get_params().values())
    scores = [getattr(part, "best_score_", None) for part in parts]
    return any(isinstance(score, float) and np.isnan(score) for score in scores)


def _length(value: Any) -> int:
    """The number of rows in an array, table or list, and 0 for anything else."""
    if isinstance(value, list | tuple):
        return len(value)
    return next(iter(getattr(value, "shape", ())), 0)


def _predict(model: Any, X: Any, rows: Ints) -> None:
    from sklearn.utils import _safe_indexing

    with warnings.catch_warnings(action="ignore"):  # The caller did not ask for these predictions.
        if len(rows):
            model.predict(_safe_indexing(X, rows))


def _can_score(model: Any, X: Any, rows: Ints) -> bool:
    with suppress(Exception):
        _predict(model, X, rows)
        return True
    return False


def _unscorable(model: Any, X: Any, rows: Ints) -> Ints:
    """The rows on which the model raises.

    They are found by halving, which needs no knowledge of the encoders or of their columns.
    """
    outcomes = isolate_errors(partial(_predict, model, X), rows)
    return np.concatenate(
        [part for part, outcome in outcomes if isinstance(outcome, Exception)] or [rows[:0]]
    )
