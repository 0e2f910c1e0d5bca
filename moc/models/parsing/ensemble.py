"""The common form of any library's trees and linear terms, and helpers for the readers."""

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
SINGLE = float(np.finfo("float32").eps)  # the relative rounding of a model in single precision
# For double precision it is set far above the last bit, to cover long sums and leaves read as text.
DOUBLE = 1e-13
_MOST_CODES = 2**32  # A split and a category code share one integer key, with this as the base.


@dataclass(frozen=True)
class Tree:
    """One tree as a reader gives it. Each array has an entry per node, and the root is first."""

    left: Any  # LEAF for a leaf
    right: Any
    column: Any
    threshold: Any  # A value in double precision goes left if it is at most this.
    missing_left: Any
    values: Any  # a column for each output, from ``first_output`` on
    first_output: int = 0
    codes: Mapping[int, Any] = field(default_factory=dict)  # per category node, the left codes


def as_matrix(table: Any) -> Floats:
    if issparse(table):
        table = table.toarray()
    if isinstance(table, pd.DataFrame):
        return table.to_numpy(dtype=float, na_value=np.nan)
    return np.asarray(table, dtype=float)


def with_codes(table: Any, levels: Mapping[int, Sequence[Any]]) -> Floats:
    """The table as a matrix, with each category given as its position among the levels.

    ``levels`` is keyed by a column's position. A column that it lacks uses the levels of its dtype.
    """
    if not isinstance(table, pd.DataFrame):
        return as_matrix(table)
    table = table.copy(deep=False)
    for j, dtype in enumerate(table.dtypes):
        if isinstance(dtype, pd.CategoricalDtype):
            codes = pd.Index(levels.get(j) or dtype.categories).get_indexer(table.iloc[:, j])
            table.isetitem(j, np.where(codes < 0, np.nan, codes))
    return as_matrix(table)


class Estimator(NamedTuple):
    """The last step of one model, as its library's reader parsed it."""

    n_columns: int
    intercept: Floats
    link: Kind
    trees: Iterable[Tree] = ()
    slopes: Floats | None = None  # per column and output
    epsilon: float = DOUBLE  # the relative rounding of its arithmetic
    matrix: Callable[[Any], Floats] = as_matrix  # turns its input table into its columns
    threshold: float = 0  # as in ``Link``
    decision_per_lead: float = 1  # turns the lead of the second class into ``decision_function``
    missing: tuple[float, ...] = ()  # the numbers that ``matrix`` may turn into missing values


def through_float32(thresholds: Any) -> Floats:
    """Thresholds for doubles that split as a library does which casts its input to float32.

    Each is the greatest double that, once cast, is at most the given threshold.
    """
    with np.errstate(over="ignore"):
        below = np.asarray(thresholds, dtype="float32")
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype("float32") > below, np.nextafter(middle, -np.inf), middle)


class Splits:
    """The distinct tests of all nodes, in order of column and threshold."""

    def __init__(self, tests: Floats, codes: Sequence[Any]) -> None:
        """``tests`` has a row per split, with four numbers.

        They are its column, its position in ``codes`` (-1 for a numeric split), its threshold, and
        whether NaN goes left.
        """
        self.column, self.threshold = tests[:, 0].astype(np.intp), tests[:, 2].copy()
        self.is_category, self.missing_left = tests[:, 1] >= 0, tests[:, 3] > 0
        keys = [
            split * _MOST_CODES + np.asarray(codes[int(tests[split, 1])], dtype=np.int64)
            for split in np.flatnonzero(self.is_category)
        ]
        self._keys = np.concatenate([np.empty(0, dtype=np.int64), *keys])
        self.greatest_code = int((self._keys % _MOST_CODES).max(initial=0))

    def on(self, column: int) -> Ints:
        """The splits that test this column."""
        return np.arange(*np.searchsorted(self.column, [column, column + 1]))

    def ranks(self, column: int, values: Floats) -> Floats:
        """How many of the column's thresholds each value lies above; -1 for a missing value.

        In a category column, each code is its own rank.
        """
        splits = self.on(column)
        is_code = self.is_category[splits].any()
        ranks = values if is_code else np.searchsorted(self.threshold[splits], values)
        return np.where(np.isnan(values), -1, ranks)

    def go_left(self, splits: Ints, values: Floats) -> Mask:
        """Whether each value goes left at each split. The two arrays are broadcast together."""
        left = values <= self.threshold[splits]
        if self.is_category[splits].any():
            codes = np.nan_to_num(values).clip(-1, _MOST_CODES - 1).astype(np.int64)
            is_listed = np.isin(splits * _MOST_CODES + codes, self._keys)
            left = np.where(self.is_category[splits], is_listed, left)
        return np.where(np.isnan(values), self.missing_left[splits], left)


class Ensemble:
    """The trees and linear terms of several estimators, with their columns side by side.

    Raw scores are the intercept, plus the columns times the slopes, plus a leaf of each tree. The
    nodes of all trees are numbered in one sequence.

    Attributes
    ----------
    outputs
        Per estimator, its positions among the raw scores.
    split
        Per node, its position in ``splits``, or LEAF.
    values
        Per node and output, what a leaf adds to the raw score; 0 for an inner node.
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
        # Equal tests are found by hashing, since sorting those of a large forest takes seconds.
        split = pd.DataFrame(tests).groupby([0, 1, 2, 3]).ngroup().to_numpy()
        distinct = np.empty((split.max(initial=-1) + 1, 4))
        distinct[split] = tests
        self.splits, self.split = Splits(distinct, codes), np.full(n_nodes, LEAF, dtype=np.intp)
        self.split[is_inner] = split

    @cached_property
    def nodes(self) -> Ints:
        """Each node's split and children side by side, for fast walks. A leaf has zeros."""
        table = np.column_stack([self.split, self.children]) * (self.split != LEAF)[:, None]
        return table.astype(np.uint32)

    @cached_property
    def is_linear(self) -> Mask:
        """Whether each column has a linear term."""
        return np.asarray(self.slopes.any(axis=1))

    @cached_property
    def magnitude(self) -> Floats:
        """Per output, the most that a partial sum can be without the linear terms."""
        return abs(self.intercept) + self._largest_leaves.sum(axis=0)

    @cached_property
    def summed_magnitudes(self) -> Floats:
        """Per output, that bound for each partial sum of the trees, added up over them all.

        A model that adds tree by tree rounds each partial sum, so its error grows with this.
        """
        largest = self._largest_leaves
        return ((abs(self.intercept) + largest.cumsum(axis=0)) * (largest > 0)).sum(axis=0)

    @property
    def _largest_leaves(self) -> Floats:
        return np.maximum.reduceat(abs(self.values), self.roots)

    @cached_property
    def counts_votes(self) -> bool:
        """Whether the scores are vote counts, as with pure leaves. No rounding breaks such ties."""
        is_vote = np.isin(self.values, (0, self.values.max(initial=0)))
        return bool(is_vote.all() and not self.slopes.any())
