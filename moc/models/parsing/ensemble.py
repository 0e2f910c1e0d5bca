"""Any library's trees and linear terms in one form."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from moc.common.arrays import Floats, Ints, Mask
from moc.models.parsing.links import Kind, UnreadableError

LEAF = -1
SINGLE = float(np.finfo("float32").eps)
DOUBLE = 1e-13  # far above the last bit, to cover long sums, and leaves that are printed
_MOST_CODES = 2**32


@dataclass(frozen=True)
class Tree:
    """Each array has an entry per node, and the first node is the root."""

    left: Any  # LEAF for a leaf
    right: Any
    column: Any
    threshold: Any  # a double goes left if it is at most this
    missing_left: Any
    values: Any  # a column for each output, from ``first_output`` on
    first_output: int = 0
    codes: Mapping[int, Any] = field(default_factory=dict)  # per category split: those going left


def as_matrix(table: Any) -> Floats:
    if issparse(table):
        table = table.toarray()
    if isinstance(table, pd.DataFrame):
        return table.to_numpy(dtype=float, na_value=np.nan)
    return np.asarray(table, dtype=float)


def with_codes(table: Any, levels: Mapping[int, Sequence[Any]]) -> Floats:
    """Category columns as positions in their levels, which by default are the dtype's."""
    if not isinstance(table, pd.DataFrame):
        return as_matrix(table)
    table = table.copy(deep=False)
    for j, dtype in enumerate(table.dtypes):
        if isinstance(dtype, pd.CategoricalDtype):
            codes = pd.Index(levels.get(j) or dtype.categories).get_indexer(table.iloc[:, j])
            table.isetitem(j, np.where(codes < 0, np.nan, codes))
    return as_matrix(table)


class Estimator(NamedTuple):
    """What a reader makes of the last step of a model."""

    n_columns: int
    intercept: Floats
    link: Kind
    trees: Iterable[Tree] = ()
    slopes: Floats | None = None  # per column and output
    epsilon: float = DOUBLE
    matrix: Callable[[Any], Floats] = as_matrix  # from the table that it gets


def through_float32(thresholds: Any) -> Floats:
    """The greatest doubles that are at most the thresholds once they are cast to single."""
    with np.errstate(over="ignore"):
        below = np.asarray(thresholds, dtype="float32")
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype("float32") > below, np.nextafter(middle, -np.inf), middle)


class Splits:
    """The distinct tests of all nodes, in order of column and threshold."""

    def __init__(self, tests: Floats, codes: Sequence[Any]) -> None:
        """A test is a column, a position in ``codes`` or -1, a threshold, and the way of NaN."""
        self.column, self.threshold = tests[:, 0].astype(np.intp), tests[:, 2].copy()
        self.is_category, self._missing_left = tests[:, 1] >= 0, tests[:, 3] > 0
        keys = [
            split * _MOST_CODES + np.asarray(codes[int(tests[split, 1])], dtype=np.int64)
            for split in np.flatnonzero(self.is_category)
        ]
        self._keys = np.concatenate([np.empty(0, dtype=np.int64), *keys])

    def on(self, column: int) -> Ints:
        return np.arange(*np.searchsorted(self.column, [column, column + 1]))

    def ranks(self, column: int, values: Floats) -> Floats:
        """How many thresholds each value lies above; -1 if it is missing. A code stands alone."""
        splits = self.on(column)
        is_code = self.is_category[splits].any()
        ranks = values if is_code else np.searchsorted(self.threshold[splits], values)
        return np.where(np.isnan(values), -1, ranks)

    def go_left(self, splits: Ints, values: Floats) -> Mask:
        """The two broadcast."""
        left = values <= self.threshold[splits]
        if self.is_category[splits].any():
            codes = np.nan_to_num(values).clip(-1, _MOST_CODES - 1).astype(np.int64)
            is_listed = np.isin(splits * _MOST_CODES + codes, self._keys)
            left = np.where(self.is_category[splits], is_listed, left)
        return np.where(np.isnan(values), self._missing_left[splits], left)


class Ensemble:
    """Raw scores are the intercept, plus the columns times the slopes, plus a leaf of each tree.

    The columns and the outputs of several estimators stand side by side.
    """

    def __init__(self, estimators: Sequence[Estimator], most_cells: int) -> None:
        self.intercept = np.concatenate([each.intercept for each in estimators])
        columns = np.cumsum([0, *(each.n_columns for each in estimators)])
        outputs = np.cumsum([0, *(len(each.intercept) for each in estimators)])
        self.slopes = np.zeros((columns[-1], outputs[-1]))
        self.outputs = [slice(*outputs[i : i + 2]) for i in range(len(estimators))]
        trees, n_nodes = [], 0
        for each, column, own in zip(estimators, columns, self.outputs, strict=False):
            if each.slopes is not None:
                self.slopes[column : column + each.n_columns, own] = each.slopes
            for tree in each.trees:
                trees.append((tree, n_nodes, column, own.start + tree.first_output))
                n_nodes += len(tree.left)
                if n_nodes * outputs[-1] > most_cells:
                    raise UnreadableError(
                        f"the trees' nodes times their outputs are above the limit of "
                        f"{most_cells:,}. Use a smaller model"
                    )
        self._lay_out(trees, n_nodes)

    def _lay_out(self, trees: list[tuple[Tree, int, int, int]], n_nodes: int) -> None:
        self.roots = np.array([root for _, root, _, _ in trees], dtype=np.intp)
        self.children = np.empty((n_nodes, 2), dtype=np.intp)
        self.values = np.zeros((n_nodes, len(self.intercept)))
        tests, is_inner = np.empty((n_nodes, 4)), np.empty(n_nodes, dtype=bool)
        codes: list[Any] = []
        for tree, root, column, output in trees:
            nodes = slice(root, root + len(tree.left))
            is_inner[nodes] = np.asarray(tree.left) != LEAF
            self.children[nodes] = np.transpose([tree.left, tree.right]) + root
            values = np.reshape(tree.values, (len(tree.left), -1))
            self.values[nodes, output : output + values.shape[1]] = values
            tests[nodes, 0], tests[nodes, 1] = np.add(tree.column, column), -1
            tests[nodes, 2], tests[nodes, 3] = tree.threshold, tree.missing_left
            for node, left in tree.codes.items():
                tests[root + node, 1:3] = len(codes), 0
                codes.append(left)
        self.values[is_inner] = 0
        tests = tests[is_inner]
        # Hashing, since sorting the rows of a large forest takes seconds.
        split = pd.DataFrame(tests).groupby([0, 1, 2, 3]).ngroup().to_numpy()
        distinct = np.empty((split.max(initial=-1) + 1, 4))
        distinct[split] = tests
        self.splits, self.split = Splits(distinct, codes), np.full(n_nodes, LEAF, dtype=np.intp)
        self.split[is_inner] = split

    @cached_property
    def nodes(self) -> Ints:
        """Each one's split and children side by side, for fast tree_walks. A leaf has zeros."""
        table = np.column_stack([self.split, self.children]) * (self.split != LEAF)[:, None]
        return table.astype(np.uint32)

    @cached_property
    def is_linear(self) -> Mask:
        """Per column."""
        return np.asarray(self.slopes.any(axis=1))

    @cached_property
    def magnitude(self) -> Floats:
        """Per output, the most that a partial sum can be without the linear terms."""
        largest = np.maximum.reduceat(abs(self.values), self.roots)
        return abs(self.intercept) + largest.sum(axis=0)

    @cached_property
    def counts_votes(self) -> bool:
        """As a forest of pure leaves does, whose ties no rounding can break."""
        is_vote = np.isin(self.values, (0, self.values.max(initial=0)))
        return bool(is_vote.all() and not self.slopes.any())
