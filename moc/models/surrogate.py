"""A smooth additive surrogate, fitted to the model's own scores on the data.

It keeps the model's broad effects, and drops the local noise that retraining would change.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit

from moc.common.arrays import MISSING, Floats
from moc.data.features import Feature
from moc.data.schema import Schema

# The knots lie at these quantiles. Effects are flat beyond them, since the tails have few rows.
_KNOTS = np.linspace(0.02, 0.98, 6)
_SHRINKAGE = 2.0  # the ridge penalty, in rows; an effect that only a few rows show is mostly noise
_ITERATIONS = 2000
_LEAST_ROWS = 50  # Fewer rows show no reliable effects.
# A model is a few plain rules if a tree with so few leaves explains this share of its variance.
_RULES, _ROWS_PER_RULE, _EXPLAINED = 32, 25, 0.99


class AdditiveSurrogate:
    """An estimate of what another model of the same data would say. It needs no labels.

    It sums an effect per feature: piecewise linear for an ordered one, and otherwise one per level.
    """

    def __init__(self, schema: Schema, rows: Floats, scores: Floats, are_log_odds: bool) -> None:
        self._knots, shapes, blocks = [], [], []
        for feature, column in zip(schema.features, rows.T, strict=True):
            knots, shape = _basis(feature, column)
            self._knots.append(knots)
            shapes.append(shape)
            blocks.append(_shares(column, knots) @ shape)
        weights, self._intercept = _fit(sparse.hstack(blocks, "csr"), scores, are_log_odds)
        ends = np.cumsum([shape.shape[1] for shape in shapes])
        self._effects = [
            shape @ part for shape, part in zip(shapes, np.split(weights, ends[:-1]), strict=True)
        ]

    def __call__(self, rows: Floats) -> Floats:
        total = np.full(len(rows), self._intercept)
        for j, column in enumerate(rows.T):
            total += self._effect(j, column)
        return total

    def gains(self, x: Floats, rows: Floats) -> Floats:
        """How much higher each row scores than ``x``. Only changed features are computed."""
        total = np.zeros(len(rows))
        for j in np.flatnonzero((rows != x).any(axis=0)).tolist():
            total += self._effect(j, rows[:, j]) - self._effect(j, x[[j]])
        return total

    def _effect(self, j: int, values: Floats) -> Floats:
        return np.asarray(np.interp(values, self._knots[j], self._effects[j]))


def fit_surrogate(
    schema: Schema, rows: Floats, scores: Floats, are_log_odds: bool
) -> AdditiveSurrogate | None:
    """None if rows are few, or if the model is a few plain rules that smoothing would misstate."""
    from scipy.stats import rankdata
    from sklearn.tree import DecisionTreeRegressor

    if len(rows) < _LEAST_ROWS:
        return None
    ranks = rankdata(rows, "dense", axis=0)
    leaves = min(_RULES, len(rows) // _ROWS_PER_RULE)
    rules = DecisionTreeRegressor(max_leaf_nodes=leaves, random_state=0).fit(ranks, scores)
    is_plain = rules.score(ranks, scores) >= _EXPLAINED
    return None if is_plain else AdditiveSurrogate(schema, rows, scores, are_log_odds)


def _basis(feature: Feature, column: Floats) -> tuple[Floats, sparse.csr_matrix]:
    """The knots, with "missing" last, and each weight's share in the effect at each knot."""
    known = column[column != MISSING]
    if not feature.is_ordered or not len(known):
        levels = np.arange(len(feature.levels) + 1)  # The extra level stands for any unseen one.
        return np.append(levels, MISSING), sparse.identity(len(levels) + 1, format="csr")
    knots = np.unique(np.quantile(known, _KNOTS, method="nearest"))
    if len(knots) < len(_KNOTS) // 2:  # Most rows share one value.
        knots = np.union1d(knots, np.quantile(np.unique(known), _KNOTS[::2], method="nearest"))
    # A weight is the rise from one knot to the next, so shrinkage flattens the curve.
    rises = np.tri(len(knots), len(knots) - 1, -1)
    shape = sparse.csr_matrix(linalg.block_diag(rises - rises.mean(axis=0), 1.0))
    return np.append(knots, MISSING), shape


def _shares(column: Floats, knots: Floats) -> sparse.csr_matrix:
    """Each value as a mix of the two knots around it, with a column per knot."""
    place = np.interp(column, knots, np.arange(len(knots)))
    below = np.minimum(place.astype(int), len(knots) - 2)
    cells = np.tile(np.arange(len(column)), 2), np.concatenate([below, below + 1])
    shares = np.concatenate([below + 1 - place, place - below])
    return sparse.csr_matrix((shares, cells), shape=(len(column), len(knots)))


def _fit(design: sparse.csr_matrix, scores: Floats, are_log_odds: bool) -> tuple[Floats, float]:
    """The weights and the intercept of a logistic or linear regression with a ridge penalty."""
    from sklearn.linear_model import LogisticRegression, Ridge

    if are_log_odds:  # each row counts for both outcomes, by its probability
        fitted = LogisticRegression(max_iter=_ITERATIONS).fit(
            sparse.vstack([design, design]),
            np.repeat([1, 0], len(scores)),
            sample_weight=expit(np.concatenate([scores, -scores])) / _SHRINKAGE,
        )
    else:
        fitted = Ridge(_SHRINKAGE, solver="lsqr").fit(design, scores)
    return np.ravel(fitted.coef_), float(np.ravel(fitted.intercept_)[0])
