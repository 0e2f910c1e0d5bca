"""How long a fit takes, judged from the sizes of the model and the data.

The clock would give another number of refits, and so other advice, on a busy machine. The constants
are seconds on one core of a current laptop.
"""

import math
from typing import Any, NamedTuple

import pandas as pd
from scipy.sparse import issparse

from moc.data.tables import is_polars, to_pandas

MOST_BINS = 63
"""A booster's refits have no more bins per column. That halves their cost, and changes little."""
MOST_TREES = 50
"""A forest's refits have no more trees."""

# Each of these is the cost of a cell for one level of one tree.
_PER_BINNED_CELL, _PER_SORTED_CELL = 6e-10, 6e-8
_PER_LEAF, _PER_LEAF_AND_COLUMN, _PER_TREE = 2.5e-5, 4e-7, 6e-4
_PER_LINEAR_CELL, _PER_NET_ROW, _PER_NET_WEIGHT, _PER_KERNEL_CELL = 1e-7, 1.5e-6, 2e-10, 6e-10
_PER_FIT, _PER_NEIGHBOUR_CELL = 0.003, 2e-6
_MANY_VALUES = 64
_FOLDS = 6  # the fits of an estimator that cross-validates
_CLOSED_FORMS = {"LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis", "_BaseNB"}


class Columns(NamedTuple):
    """The width of a table, and how much work its columns are to a tree."""

    n: int
    variety: float  # from 1 for columns of many values, down to a sixth for flags

    @classmethod
    def of(cls, table: Any) -> "Columns":
        if issparse(table):
            return cls(min(table.shape[1], 10 * table.nnz // table.shape[0] + 1), 1 / 6)
        frame = pd.DataFrame(to_pandas(table) if is_polars(table) else table)
        bits = frame[:_MANY_VALUES].nunique().clip(lower=2).map(math.log2)
        return cls(frame.shape[1], float(bits.mean()) / math.log2(_MANY_VALUES))


def families(estimator: Any) -> set[str]:
    """The names of the estimator's class and its bases, so that no library has to be imported."""
    return {base.__name__ for base in type(estimator).__mro__}


def fit_seconds(fitted: Any, columns: Columns, n_rows: int) -> float:
    """The cost of fitting a clone. It is infinite for an estimator whose cost is not known."""
    try:
        n_fits = _FOLDS if hasattr(fitted, "cv") else 1
        return n_fits * (_PER_FIT + _seconds(fitted, columns, n_rows))
    except (AttributeError, TypeError):
        return math.inf


def _seconds(fitted: Any, columns: Columns, n_rows: int) -> float:
    kinds, cells = families(fitted), n_rows * columns.n
    if size := _size_of_booster(fitted):
        n_trees, n_leaves = size[0], min(size[1], n_rows)
        per_leaf = _PER_LEAF + _PER_LEAF_AND_COLUMN * columns.n * columns.variety
        return n_trees * (n_leaves * per_leaf + cells * math.log2(n_leaves) * _PER_BINNED_CELL)
    if "BaseDecisionTree" in kinds:
        depth = min(fitted.get_depth(), math.log2(n_rows))
        sorted_cells = n_rows * fitted.max_features_ * columns.variety
        return float(_PER_TREE + sorted_cells * depth * _PER_SORTED_CELL)
    if "BaseForest" in kinds:
        n_trees = min(len(fitted.estimators_), MOST_TREES)
        return n_trees * _seconds(fitted.estimators_[0], columns, n_rows)
    if "BaseGradientBoosting" in kinds:
        return float(fitted.estimators_.size * _seconds(fitted.estimators_[0, 0], columns, n_rows))
    if "BaseMultilayerPerceptron" in kinds:
        n_weights = sum(layer.size for layer in fitted.coefs_)
        return float(fitted.n_iter_ * n_rows * (_PER_NET_ROW + _PER_NET_WEIGHT * n_weights))
    if "NeighborsBase" in kinds:  # Its cost is in scoring the rows that the forecast learns from.
        return cells * _PER_NEIGHBOUR_CELL
    if "BaseLibSVM" in kinds:
        return n_rows * cells * _PER_KERNEL_CELL * (_FOLDS if fitted.probability is True else 1)
    if hasattr(fitted, "coef_") or kinds & _CLOSED_FORMS:
        is_stochastic = "BaseSGD" in kinds or getattr(fitted, "solver", "") in ("sag", "saga")
        return cells * _PER_LINEAR_CELL * len(getattr(fitted, "classes_", "1")) * 10**is_stochastic
    parts = [fitted.regressor_] if "TransformedTargetRegressor" in kinds else fitted.estimators_
    return sum(fit_seconds(part, columns, n_rows) for part in parts)


def _size_of_booster(fitted: Any) -> tuple[int, int] | None:
    """The number of trees of a booster that bins its columns, and the most leaves of each."""
    kinds, n_classes = families(fitted), len(getattr(fitted, "classes_", ()))
    per_round = n_classes if n_classes > 2 else 1
    if "BaseHistGradientBoosting" in kinds:
        return fitted.n_iter_ * per_round, _most_leaves(fitted.max_leaf_nodes, fitted.max_depth)
    if "LGBMModel" in kinds:
        return fitted.booster_.num_trees(), _most_leaves(fitted.num_leaves, fitted.max_depth)
    if "XGBModel" in kinds:  # Few of its trees grow to their full size.
        leaves = _most_leaves(fitted.max_leaves, fitted.max_depth or 6) // 2 + 1
        return fitted.get_booster().num_boosted_rounds() * per_round, leaves
    if "CatBoost" in kinds:  # Its leaves share their splits, which makes them cheap.
        return fitted.tree_count_ * per_round, 2 ** (fitted.get_all_params()["depth"] - 1) + 1
    return None


def _most_leaves(n_leaves: int | None, depth: int | None) -> int:
    return int(min(n_leaves or 2**20, 2**depth if depth and depth > 0 else 2**20))
