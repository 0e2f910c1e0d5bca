"""Structural equations, which the user gives or which are fitted to the data.

An equation is a function from a frame to the encoded values of one feature, the child.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats
from moc.common.threads import MANY_ROWS, one_thread, own_threads
from moc.data.features import Feature

_FOLDS, _ROWS_FOR_CHOOSING = 3, 4000  # These tell the forms apart in about a second.
_MOST_INPUTS_FOR_PRODUCTS = 8  # The number of products grows with the square of the inputs.
# The forms are kept simple, since an equation is asked about unusual rows.
_KNOTS, _DEPTH, _MOST_LEVELS = 8, 4, 50
_RIDGE = 1e-4  # a penalty that is just large enough to settle collinear inputs
# To be chosen, a more flexible form must explain a clear share of what the simpler one left
# unexplained. It must also beat chance by some standard errors, unless its gain is large outright,
# and it never wins on rounding alone.
_CLEAR_SHARE, _STANDARD_ERRORS, _OUTRIGHT, _ROUNDING = 0.03, 3, 0.01, 1e-6


@dataclass(frozen=True)
class GivenEquation:
    """The user's function for a feature, whose results are checked and encoded."""

    function: Callable[[pd.DataFrame], Any]
    feature: Feature
    option: str  # the argument that it came from, for error messages

    def __call__(self, frame: pd.DataFrame) -> Floats:
        where = f"{self.option}[{self.feature.name!r}]"
        try:
            with np.errstate(all="ignore"):
                result = self.function(frame)
        except Exception as error:
            raise ValueError(
                f"{where} raised {type(error).__name__}: {error}. It must be a function of a "
                "pandas frame with the data's columns."
            ) from error
        if np.shape(result) not in ((len(frame),), (len(frame), 1)):
            raise ValueError(
                f"{where} must return one value per row, not shape {np.shape(result)}."
            )
        values = pd.DataFrame(result).iloc[:, 0]
        # A division by zero gives a missing value, which rules the row out.
        if self.feature.is_number:
            return self.feature.encode_column(values.mask(values.isin([np.inf, -np.inf])))
        for level in values.dropna().unique():
            self.feature.code(level, where)
        return self.feature.encode_column(values)


@dataclass(frozen=True)
class FittedEquation:
    """A scikit-learn estimator that predicts a feature from its parents."""

    estimator: Any
    parents: Sequence[Feature]
    # A user's pipeline gets the raw columns, and any other estimator codes.
    takes_frames: bool

    def inputs(self, frame: pd.DataFrame) -> Any:
        if self.takes_frames:
            return frame[[column for parent in self.parents for column in parent.columns]]
        matrix = np.column_stack([parent.encode(frame) for parent in self.parents])
        is_ordered = [parent.is_ordered for parent in self.parents]
        return np.where(matrix == MISSING, np.where(is_ordered, np.nan, -1), matrix)

    @one_thread()
    def __call__(self, frame: pd.DataFrame) -> Floats:
        return np.ravel(self.estimator.predict(self.inputs(frame))).astype(float)


def quality(child: Feature, actual: Floats, computed: Floats) -> float:
    """R² for numbers and ranks, accuracy for other levels."""
    from sklearn.metrics import r2_score

    known = (actual != MISSING) & (computed != MISSING)
    if known.sum() < 2:
        return np.nan
    if _is_regressed(child):
        return float(r2_score(actual[known], computed[known]))
    return float((actual == computed)[known].mean())


def fit_equation(
    child: Feature, parents: Sequence[Feature], data: pd.DataFrame, estimator: Any
) -> tuple[FittedEquation, str, float]:
    """The equation, the name of its form, and its cross-validated quality.

    Without an estimator, a more flexible form wins only if it does clearly better.
    """
    from sklearn.base import clone, is_classifier
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.pipeline import Pipeline, make_pipeline

    y = child.encode(data)
    data, y = data[y != MISSING], y[y != MISSING]
    if len(y) < 2 * _FOLDS:
        raise ValueError(f"causal: too few rows to fit {child.name!r}. Give its equation.")
    takes_frames = isinstance(estimator, Pipeline)
    if estimator is None:
        forms = _default_forms(child, parents, y)
    elif is_classifier(estimator) == _is_regressed(child):
        needed = "regressor" if _is_regressed(child) else "classifier"
        raise ValueError(f"equations[{child.name!r}] must be a {needed}: it is {child.kind}.")
    else:
        own = clone(estimator)
        forms = {
            type(own).__name__: own if takes_frames else make_pipeline(_preprocessor(parents), own)
        }

    X = FittedEquation(None, parents, takes_frames).inputs(data)
    sample = np.random.default_rng(0).permutation(len(y))[:_ROWS_FOR_CHOOSING]
    best, best_score = "", -np.inf
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for name, form in forms.items():
            try:
                predicted = cross_val_predict(
                    form, X.take(sample, axis=0), y[sample], cv=KFold(_FOLDS)
                )
                score = quality(child, y[sample], predicted)
            # A fold may lack a rare level. A real fault is raised again by the final fit.
            except ValueError:
                score = np.nan
            if not best or score > best_score + _clear_gain(1 - best_score, len(sample)):
                best, best_score = name, score
        with own_threads(len(y) >= MANY_ROWS):
            return FittedEquation(forms[best].fit(X, y), parents, takes_frames), best, best_score


def _clear_gain(unexplained: float, n_rows: int) -> float:
    """How much better a more flexible form must score to be chosen."""
    beyond_chance = min(_OUTRIGHT, _STANDARD_ERRORS * unexplained / n_rows**0.5)
    return max(_CLEAR_SHARE * unexplained, beyond_chance, _ROUNDING)


def _is_regressed(child: Feature) -> bool:
    return child.is_number or child.kind == "ordinal"


def _default_forms(child: Feature, parents: Sequence[Feature], y: Floats) -> dict[str, Any]:
    """The candidate estimators by name, the simplest first."""
    from sklearn import dummy, ensemble, linear_model
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

    if len(np.unique(y)) == 1:
        return {"constant": dummy.DummyRegressor(strategy="median")}
    if _is_regressed(child):
        linear, boosted = linear_model.Ridge, ensemble.HistGradientBoostingRegressor
        settings: dict[str, Any] = {"alpha": _RIDGE}
    else:
        linear, boosted = linear_model.LogisticRegression, ensemble.HistGradientBoostingClassifier
        settings = {}
    expansions = {
        "linear": "passthrough",
        "quadratic": PolynomialFeatures(include_bias=False),
        "splines": SplineTransformer(n_knots=_KNOTS, extrapolation="linear"),
    }
    if len(parents) > _MOST_INPUTS_FOR_PRODUCTS:
        del expansions["quadratic"]
    forms = {
        name: make_pipeline(_preprocessor(parents, b), linear(**settings))
        for name, b in expansions.items()
    }
    trees = boosted(max_depth=_DEPTH, early_stopping=False, random_state=0)
    return forms | {"boosted trees": make_pipeline(_preprocessor(parents), trees)}


def _preprocessor(parents: Sequence[Feature], expansion: Any = "passthrough") -> Any:
    """Impute, scale and expand the ordered parents, and one-hot encode the others."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import MissingIndicator, SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    ordered = [k for k, parent in enumerate(parents) if parent.is_ordered]
    levelled = [k for k, parent in enumerate(parents) if not parent.is_ordered]
    fill = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_column_transformer(
        (make_pipeline(fill, StandardScaler(), expansion), ordered),
        (MissingIndicator(features="all"), ordered),
        (
            OneHotEncoder(
                handle_unknown="ignore", max_categories=_MOST_LEVELS, sparse_output=False
            ),
            levelled,
        ),
    )
