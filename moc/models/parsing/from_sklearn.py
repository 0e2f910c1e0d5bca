"""Read scikit-learn's trees, forests, boosters and linear models."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from moc.common.arrays import Floats
from moc.models.parsing.ensemble import (
    DOUBLE,
    LEAF,
    SINGLE,
    Estimator,
    Tree,
    as_matrix,
    through_float32,
)
from moc.models.parsing.links import Kind, UnreadableError

_LOG_LINKS = ("poisson", "gamma")


def reader_for(model: Any) -> Callable[[Any], Estimator] | None:
    name = type(model).__name__.removesuffix("Classifier").removesuffix("Regressor")
    if type(model).__module__.startswith("sklearn.linear_model") or name.startswith("LinearSV"):
        return _linear if hasattr(model, "coef_") else None
    if name == "LinearDiscriminantAnalysis":
        return _linear
    if name in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"):
        return _forest
    return {"GradientBoosting": _booster, "HistGradientBoosting": _histogram_booster}.get(name)


def _tree(nodes: Any, values: Floats, first_output: int = 0) -> Tree:
    tests = nodes.feature, through_float32(nodes.threshold), nodes.missing_go_to_left
    return Tree(nodes.children_left, nodes.children_right, *tests, values, first_output)


def _forest(model: Any) -> Estimator:
    if hasattr(model, "classes_") and model.n_outputs_ > 1:
        raise UnreadableError(f"{type(model).__name__} has several outputs. Fit one to each")
    members = [member.tree_ for member in getattr(model, "estimators_", [model])]
    trees = (_tree(nodes, nodes.value / len(members)) for nodes in members)
    return Estimator(model.n_features_in_, np.zeros(members[0].value[0].size), "identity", trees)


def _booster(model: Any) -> Estimator:
    if model.init not in (None, "zero"):
        raise UnreadableError(f"its init, {model.init!r}, is not read. Use the default")
    scale = 2 if model.loss == "exponential" else 1
    start = scale * model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
    trees = (
        _tree(member.tree_, scale * model.learning_rate * member.tree_.value, output)
        for stage in model.estimators_
        for output, member in enumerate(stage)
    )
    return Estimator(model.n_features_in_, start, _link(model), trees, decision_per_lead=1 / scale)


def _histogram_booster(model: Any) -> Estimator:
    intercept = model._baseline_prediction.ravel()
    trees = (
        _histogram_tree(member, output)
        for stage in model._predictors
        for output, member in enumerate(stage)
    )
    link = "exp" if model.loss in _LOG_LINKS else _link(model)
    return Estimator(model.n_features_in_, intercept, link, trees, matrix=partial(_encoded, model))


def _histogram_tree(member: Any, output: int) -> Tree:
    nodes = member.nodes
    bits = np.unpackbits(member.raw_left_cat_bitsets.view("uint8"), axis=1, bitorder="little")
    categories = np.flatnonzero(nodes["is_categorical"]).tolist()
    return Tree(
        np.where(nodes["is_leaf"], LEAF, nodes["left"].astype(np.intp)),
        nodes["right"],
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"],
        nodes["value"],
        output,
        {node: np.flatnonzero(bits[nodes["bitset_idx"][node]]) for node in categories},
    )


def _encoded(model: Any, table: Any) -> Floats:
    """The table as a histogram booster sees it: categories encoded, and their columns first."""
    return as_matrix(model._preprocess_X(table, reset=False))


def _linear(model: Any) -> Estimator:
    slopes = as_matrix(model.coef_).reshape(-1, model.n_features_in_).T
    constant = -model.offset_ if hasattr(model, "offset_") else model.intercept_
    intercept = np.zeros(slopes.shape[1]) + np.ravel(constant)
    link = _link(model, "softmax" if _is_softmax(model) else "order")
    if hasattr(model, "_base_loss") and type(model._base_loss.link).__name__ == "LogLink":
        link = "exp"
    epsilon = SINGLE if model.coef_.dtype == "float32" else DOUBLE
    return Estimator(model.n_features_in_, intercept, link, slopes=slopes, epsilon=epsilon)


def _is_softmax(model: Any) -> bool:
    """Whether a linear model's probabilities are a softmax, and not clipped or one-vs-rest."""
    if not hasattr(model, "predict_proba") or getattr(model, "loss", "") == "modified_huber":
        return False
    is_one_vs_rest = getattr(model, "solver", "") == "liblinear" or hasattr(model, "loss")
    is_one_vs_rest |= getattr(model, "multi_class", "") == "ovr"
    return len(model.classes_) == 2 or not is_one_vs_rest


def _link(model: Any, for_classes: Kind = "softmax") -> Kind:
    return for_classes if hasattr(model, "classes_") else "identity"
