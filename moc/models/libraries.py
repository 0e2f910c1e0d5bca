"""Ask a fitted model about itself, in each library's own way.

Models are recognised by their names and attributes, so that no optional library has to be
installed.
"""

import inspect
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moc.common.threads import is_limited, one_thread

_TIE = 1e-6  # Probabilities this close may have been rounded to a tie, or past each other.
# These models predict the likeliest class if it leads by so much. Subclasses do not count.
_CLEAR_LEADS = {
    ("lightgbm", "LGBMClassifier"): 0,
    ("sklearn", "ExtraTreesClassifier"): 0,
    ("sklearn", "HistGradientBoostingClassifier"): _TIE,
    ("sklearn", "LogisticRegression"): _TIE,
    ("sklearn", "MLPClassifier"): _TIE,
    ("sklearn", "RandomForestClassifier"): 0,
}
_KNOWN = {
    "catboost",
    "imblearn",
    "lightgbm",
    "optbinning",
    "optuna_integration",
    "sklearn",
    "xgboost",
}
_THRESHOLDED = ("sklearn", "FixedThresholdClassifier"), ("sklearn", "TunedThresholdClassifierCV")
SCORECARD = "optbinning", "Scorecard"


def kind_of(model: Any) -> tuple[str, str]:
    """The names of the model's library and of its class."""
    return type(model).__module__.partition(".")[0], type(model).__name__


def unwrapped(model: Any) -> Any:
    """The estimator inside a parameter search or a ``FrozenEstimator``, or else the model."""
    if kind_of(model) == ("sklearn", "FrozenEstimator"):
        return unwrapped(model.estimator)
    return unwrapped(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def last_step(model: Any) -> Any:
    """The estimator whose output the model passes on."""
    model = unwrapped(model)
    if steps := steps_of(model):
        return last_step(steps[-1])
    return last_step(model.final_estimator_) if hasattr(model, "final_estimator_") else model


def steps_of(model: Any) -> list[Any]:
    from sklearn.pipeline import Pipeline

    return [step for _, step in model.steps] if isinstance(model, Pipeline) else []


def predict(model: Any, table: Any) -> Any:
    if kind_of(model) == ("xgboost", "Booster"):
        from xgboost import DMatrix

        return model.predict(DMatrix(table, enable_categorical=True, nthread=1))
    quiet = {"verbose": 0} if _prints_progress(model) else {}
    return model.predict(table, **quiet, **_thread_limit(model))


def predict_proba(model: Any, table: Any) -> Any:
    return model.predict_proba(table, **_thread_limit(model))


def _thread_limit(model: Any) -> dict[str, int]:
    """CatBoost has threads of its own, which only a keyword of the call can limit."""
    if kind_of(model) == ("sklearn", "Pipeline"):
        from sklearn import get_config

        # With routing, a pipeline refuses a keyword that its last step did not ask for.
        is_passed_on = not (get_config()["enable_metadata_routing"] or has_own_predict(model))
        return _thread_limit(model[-1]) if is_passed_on else {}
    is_catboost = kind_of(model)[0] == "catboost" and not has_own_predict(model)
    return {"thread_count": 1} if is_catboost and is_limited() else {}


@one_thread()
def raw_output(model: Any, table: Any) -> NDArray[Any]:
    """The most telling output that the model has, unchecked."""
    for method in ("predict_proba", "decision_function"):
        if hasattr(model, method):
            return np.asarray(getattr(model, method)(table))
    return np.asarray(predict(model, table) if hasattr(model, "predict") else model(table))


def _prints_progress(model: Any) -> bool:
    """Whether ``predict`` prints a progress bar at every call, as Keras does."""
    if not inspect.ismethod(model.predict):
        return False
    return {"batch_size", "verbose"} <= inspect.signature(model.predict).parameters.keys()


def classes_of(model: Any) -> list[Any] | None:
    if kind_of(model) == ("catboost", "CatBoost"):  # It has classes, but predicts raw scores.
        return None
    classes = getattr(wrapped_by(model) if kind_of(model) == SCORECARD else model, "classes_", None)
    return None if classes is None else np.asarray(classes, dtype=object).tolist() or None


def clear_lead(model: Any) -> float:
    """The lead in probability from which ``predict`` is known to give the likeliest class."""
    if has_own_predict(model):
        return np.inf
    if kind_of(model) == ("sklearn", "Pipeline"):
        return clear_lead(model[-1])
    return _CLEAR_LEADS.get(kind_of(model), np.inf)


def has_own_predict(model: Any) -> bool:
    """Whether a method that predicts comes from a subclass or a patch, not from a known library."""
    for name in ("predict", "predict_proba", "decision_function"):
        if name in getattr(model, "__dict__", ()):
            return True
        method = getattr(type(model), name, None)
        module = getattr(getattr(method, "fget", method), "__module__", None) or ""
        if method is not None and module.partition(".")[0] not in _KNOWN:
            return True
    return False


def layers_of(model: Any) -> list[Any]:
    """The model and what it wraps, from the outside in, down to the estimator that predicts."""
    return [model] if (inner := wrapped_by(model)) is None else [model, *layers_of(inner)]


def wrapped_by(model: Any) -> Any:
    """The next of the model's layers, or None. A calibrator of several models gives its first."""
    if kind_of(model) == ("sklearn", "FrozenEstimator"):
        return model.estimator
    if is_thresholded(model) or kind_of(model) == SCORECARD:
        return getattr(model, "estimator_", model.estimator)
    if is_calibrator(model) and hasattr(model, "calibrated_classifiers_"):
        return model.calibrated_classifiers_[0].estimator
    if hasattr(model, "best_estimator_"):
        return model.best_estimator_
    return steps[-1] if (steps := steps_of(model)) else None


def is_thresholded(model: Any) -> bool:
    return kind_of(model) in _THRESHOLDED


def is_calibrator(model: Any) -> bool:
    return kind_of(model) == ("sklearn", "CalibratedClassifierCV")


def binnings_of(part: Any) -> dict[str, Any]:
    """If the part is optbinning's scorecard or its binning process: the binning of each column."""
    process = getattr(part, "binning_process_", part)
    if kind_of(process) != ("optbinning", "BinningProcess"):
        return {}
    return {name: process.get_binned_variable(name) for name in process.variable_names}


def special_codes_of(binning: Any) -> tuple[Any, ...]:
    given = binning.special_codes
    each = given.values() if isinstance(given, dict) else [] if given is None else given
    return tuple(code for some in each for code in np.ravel(some).tolist())


def probability_threshold(model: Any) -> float:
    """The probability above which a binary CatBoost classifier predicts its second class."""
    if kind_of(model) != ("catboost", "CatBoostClassifier"):
        return 0.5
    return float(model.get_metadata().get("binclass_probability_threshold", 0.5))


def is_multilabel(model: Any) -> bool:
    """Whether a row can have several classes, which ``classes_`` does not show."""
    last = last_step(model)
    is_network = getattr(last, "out_activation_", None) == "logistic"
    return bool(last.n_outputs_ > 1 if is_network else getattr(last, "multilabel_", False))


def scores_pairs(model: Any) -> bool:
    """Whether the model has a decision value per pair of classes.

    The shape of its output cannot tell, since three classes also make three pairs.
    """
    return getattr(last_step(model), "decision_function_shape", None) == "ovo"


def trained_names(model: Any, columns: Iterable[Hashable] = ()) -> list[Hashable]:
    """The columns that the model was fitted on; none if it does not know their names.

    LightGBM stores underscores for spaces, so such a name is given as ``columns`` spell it.
    """
    names = [str(name) for name in _recorded_names(unwrapped(model))]
    if names in ([f"{prefix}{j}" for j in range(len(names))] for prefix in ("", "Column_")):
        return []
    columns = list(columns)
    spelt = {str(name).replace(" ", "_"): name for name in columns} | {n: n for n in columns}
    return [spelt.get(name, name) for name in names]


def trained_width(model: Any) -> int:
    """How many columns the model was fitted on, or 0. CatBoost from a file has only their names."""
    return getattr(model, "n_features_in_", 0) or len(getattr(model, "feature_names_", ()))


def xgboost_of(model: Any) -> Any:
    """The model's XGBoost booster, or None if it has none."""
    if hasattr(model, "get_booster"):
        return model.get_booster()
    return model if kind_of(model) == ("xgboost", "Booster") else None


def misreads_new_levels(model: Any) -> bool:
    """XGBoost may take a category that it does not know for one that it does."""
    booster = xgboost_of(last_step(model))
    return booster is not None and "c" in (booster.feature_types or ())


def is_model(model: Any) -> bool:
    return hasattr(model, "predict") or hasattr(model, "predict_proba") or callable(model)


def _recorded_names(model: Any) -> Iterable[Any]:
    if callable(getattr(model, "feature_name", None)):  # LightGBM's Booster
        return model.feature_name()
    if kind_of(model)[0] == "statsmodels":
        fitted = getattr(model, "model", None)
        if getattr(fitted, "formula", None) is not None:  # A formula picks its columns by name.
            return ()
        return getattr(getattr(getattr(fitted, "data", None), "orig_exog", None), "columns", ())
    if kind_of(model) == ("xgboost", "Booster"):
        return model.feature_names or ()
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    return () if names is None else names
