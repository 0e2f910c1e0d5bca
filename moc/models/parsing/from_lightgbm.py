"""Read LightGBM's trees from its text format."""

import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import Floats
from moc.data.tables import to_pandas
from moc.models.parsing.ensemble import LEAF, Estimator, Tree, as_matrix, with_codes
from moc.models.parsing.links import Kind, UnreadableError

_LINKS: dict[str, Kind] = {
    "binary": "logistic",
    "cross_entropy": "logistic",
    "multiclass": "softmax",
    "multiclassova": "order",
    "poisson": "exp",
    "gamma": "exp",
    "tweedie": "exp",
}
# These are the bits of a node's decision_type.
_IS_CATEGORY, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_ZERO = float(np.float32(1e-35))  # LightGBM takes anything this small for 0.


def read(model: Any) -> Estimator:
    booster = getattr(model, "booster_", model)
    text = booster.model_to_string().partition("end of trees")[0]
    head, *trees = (dict(re.findall(r"^(\w+)=?(.*)", t, re.M)) for t in text.split("\nTree="))
    if any(tree.get("is_linear") == "1" for tree in trees):
        raise UnreadableError("LightGBM's linear_tree is not read. Fit plain trees")
    objective, n_outputs = head.get("objective", ""), int(head["num_tree_per_iteration"])
    scale = float(next(iter(re.findall(r"sigmoid:(\S+)", objective)), 1))
    scale *= n_outputs / len(trees) if "average_output" in head else 1
    zero_is_missing = np.zeros(booster.num_feature(), dtype=bool)
    for tree in trees:
        kinds = _numbers(tree, "decision_type")
        zero_is_missing[_numbers(tree, "split_feature")[kinds & _ZERO_IS_MISSING > 0]] = True
    return Estimator(
        booster.num_feature(),
        np.zeros(n_outputs),
        _LINKS.get(objective.partition(" ")[0], "identity"),
        (_tree(tree, scale, position % n_outputs) for position, tree in enumerate(trees)),
        matrix=partial(_matrix, booster.pandas_categorical or [], zero_is_missing),
        decision_per_lead=1 / scale,
        missing=(0,) if zero_is_missing.any() else (),
    )


def _numbers(tree: dict[str, str], name: str, dtype: Any = int) -> Any:
    return np.array(tree.get(name, "").split(), dtype=dtype)


def _tree(tree: dict[str, str], scale: float, output: int) -> Tree:
    """LightGBM numbers its leaves apart, from -1 down. Here they follow the inner nodes."""
    kinds, threshold = _numbers(tree, "decision_type"), _numbers(tree, "threshold", float)
    leaves = scale * _numbers(tree, "leaf_value", float)
    children = (_numbers(tree, f"{side}_child") for side in ("left", "right"))
    left, right = (np.where(child < 0, len(kinds) + ~child, child) for child in children)
    has_default = kinds & (_ZERO_IS_MISSING | _NAN_IS_MISSING) > 0
    missing_left = np.where(has_default, kinds & _DEFAULT_LEFT > 0, threshold >= 0)
    missing_left &= kinds & _IS_CATEGORY == 0
    words = np.split(
        _numbers(tree, "cat_threshold", "uint32"), _numbers(tree, "cat_boundaries")[1:]
    )
    bits = [np.unpackbits(each.view("uint8"), bitorder="little") for each in words]
    categories = np.flatnonzero(kinds & _IS_CATEGORY).tolist()
    inner = left, right, _numbers(tree, "split_feature"), threshold, missing_left
    left, right, column, threshold, missing_left = (
        np.append(each, np.full(len(leaves), LEAF)) for each in inner
    )
    return Tree(
        left,
        right,
        column,
        threshold,
        missing_left,
        np.pad(leaves, (len(kinds), 0)),
        output,
        {node: np.flatnonzero(bits[int(threshold[node])]) for node in categories},
    )


def _matrix(levels: list[list[Any]], zero_is_missing: Any, table: Any) -> Floats:
    """The table as LightGBM sees it: categories as codes, and tiny numbers as 0 or missing."""
    if levels and hasattr(table, "columns"):
        table = to_pandas(table)
        typed = np.flatnonzero([isinstance(dtype, pd.CategoricalDtype) for dtype in table.dtypes])
        matrix = with_codes(table, dict(zip(typed.tolist(), levels, strict=False)))
    else:
        matrix = as_matrix(table)
    # LightGBM casts any other array to float32.
    if getattr(table, "dtype", "float64") != "float64":
        matrix = matrix.astype("float32").astype(float)
    return np.where(abs(matrix) <= _ZERO, np.where(zero_is_missing, np.nan, 0), matrix)
