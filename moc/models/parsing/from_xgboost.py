"""Read XGBoost's trees from its JSON."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from scipy.special import logit

from moc.common.arrays import Floats
from moc.data.tables import is_polars, to_pandas
from moc.models.encodings import categories_of
from moc.models.libraries import xgboost_of
from moc.models.parsing.ensemble import SINGLE, Estimator, Tree, through_float32, with_codes
from moc.models.parsing.links import Kind, UnreadableError

_LINKS: dict[str, Kind] = {
    "binary:logistic": "logistic",
    "reg:logistic": "logistic",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    "count:poisson": "exp",
    "reg:gamma": "exp",
    "reg:tweedie": "exp",
    "survival:cox": "exp",
    "survival:aft": "exp",
}


def read(model: Any) -> Estimator:
    booster = xgboost_of(model)
    # After early stopping an estimator predicts with its best trees, but a bare booster with all.
    if booster is not model and hasattr(model, "best_iteration"):
        booster = booster[: model.best_iteration + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    boosting, sizes = learner["gradient_booster"], learner["learner_model_param"]
    if boosting["name"] == "gblinear":
        raise UnreadableError("XGBoost's gblinear is not read. Use scikit-learn's linear models")
    forest = boosting.get("gbtree", boosting)["model"]
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in forest["trees"]):
        raise UnreadableError("XGBoost's multi_output_tree is not read. Use one_output_per_tree")
    weights = boosting.get("weight_drop") or forest.get("weight_drop") or [1] * len(forest["trees"])
    link = _LINKS.get(learner["objective"]["name"], "identity")
    start = np.ravel(json.loads(sizes["base_score"])).astype("float32").astype(float)
    start = logit(start) if link == "logistic" else np.log(start) if link == "exp" else start
    levels = {j: each.levels for j, each in categories_of(model, pd.DataFrame()).items()}
    missing = float(np.float32(getattr(model, "missing", np.nan)))
    return Estimator(
        int(sizes["num_feature"]),
        start + np.zeros(max(int(sizes["num_class"]), int(sizes["num_target"]))),
        link,
        map(_tree, forest["trees"], weights, forest["tree_info"]),
        epsilon=SINGLE * (1 + any(weight != 1 for weight in weights)),  # DART rounds twice a tree.
        matrix=partial(_matrix, levels, missing),
        missing=(0, missing) if np.isfinite(missing) else (0,),
    )


def _tree(tree: dict[str, Any], weight: float, output: int) -> Tree:
    """In XGBoost a value goes left if it is below the condition, but a listed category right."""
    numbers = np.array(tree["split_conditions"], dtype="float32")  # A leaf has its value here.
    left, right, is_listing = tree["left_children"], tree["right_children"], tree["split_type"]
    spans = zip(
        *(tree[f"categories_{part}"] for part in ("nodes", "segments", "sizes")), strict=True
    )
    return Tree(
        np.where(is_listing, right, left),
        np.where(is_listing, left, right),
        tree["split_indices"],
        through_float32(np.nextafter(numbers, np.float32(-np.inf))),
        np.not_equal(tree["default_left"], is_listing),
        weight * numbers.astype(float),
        output,
        {node: tree["categories"][start : start + size] for node, start, size in spans},
    )


def _matrix(levels: Mapping[int, Sequence[Any]], missing: float, table: Any) -> Floats:
    """The table as XGBoost sees it. A cell that a sparse table leaves out is missing, not 0."""
    if issparse(table):
        cells, table = table.tocoo(), np.full(table.shape, np.nan)
        table[cells.row, cells.col] = cells.data
    matrix = with_codes(to_pandas(table) if is_polars(table) else table, levels)
    with np.errstate(over="ignore"):
        return np.where(matrix.astype("float32") == missing, np.nan, matrix)
