"""Guess the surplus of rows near a centre, from the rows that were scored there."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.spatial.distance import cdist
from sklearn.metrics import euclidean_distances

from moc.common.arrays import MISSING, TINY, Floats, Mask
from moc.problem.space import Space

_FEWEST_ROWS, _ROWS_PER_FEATURE, _MOST_ROWS = 160, 4, 600  # The fit takes time in their cube.
_LEVEL = 0.3  # Two levels lie this far apart, as a share of a number's range.
_LENGTH = 4.0  # The scores vary over this many times the usual distance from the centre.
_JITTER = 1e-9


class Guess(NamedTuple):
    mean: Floats
    deviation: Floats


class GaussianProcess:
    """A regression with a linear trend, and a kernel that is smooth or rough, as fits better.

    The smooth kernel (Matern 3/2) carries the slope between two close rows further, which suits a
    neural net. The rough one (Laplace) does not, which suits trees.
    """

    def __init__(self, space: Space, centre: Floats, actions: Floats, surplus: Floats) -> None:
        self._centre, self._scale = centre, space.original.scale.clip(max=1 / TINY**0.5)
        movable = space.grid.movable
        self._is_amount: Mask = movable & space.original.schema.is_ordered & (centre != MISSING)
        self._levels = np.flatnonzero(movable & (~self._is_amount | (space.x == MISSING)))
        apart = np.minimum(abs(actions - centre) * self._scale, 1e3)
        apart = np.where(self._is_amount & (actions != MISSING), apart, _LEVEL * (apart > 0))
        n = np.clip(_ROWS_PER_FEATURE * movable.sum(), _FEWEST_ROWS, _MOST_ROWS)
        nearest = np.argsort((apart**2).sum(axis=1), kind="stable")[:n]
        self._seen = [np.unique(column) for column in self._codes(actions[nearest]).T]
        self._inputs = self._encode(actions[nearest])
        self._offset = surplus[nearest[0]]
        fits = [_Fit(self._inputs, surplus[nearest] - self._offset, each) for each in (True, False)]
        self._fit = max(fits, key=lambda fit: fit.evidence)
        self.is_smooth = self._fit.is_smooth

    def guess(self, actions: Floats) -> Guess:
        mean, deviation = self._fit.predict(self._encode(actions))
        return Guess(mean + self._offset, deviation)

    def _codes(self, actions: Floats) -> Floats:
        """The features that count as levels. For an amount, the level is whether it is missing."""
        codes = actions[:, self._levels]
        return np.where(self._is_amount[self._levels], codes == MISSING, codes)

    def _encode(self, actions: Floats) -> Floats:
        moves = np.where(actions == MISSING, 0, actions - self._centre) * self._scale
        dummies = [
            _LEVEL / 2 * ((column[:, None] == seen) - 1.0 * (own == seen))
            for column, own, seen in zip(
                self._codes(actions).T, self._codes(self._centre[None])[0], self._seen, strict=True
            )
        ]
        return np.hstack([moves[:, self._is_amount], *dummies])


class _Fit:
    def __init__(self, inputs: Floats, outputs: Floats, is_smooth: bool) -> None:
        self._inputs, self.is_smooth = inputs, is_smooth
        sizes = np.linalg.norm(inputs, 2 if is_smooth else 1, axis=1)
        self._length = _LENGTH * max(float(sizes.mean()), TINY**0.5)
        covariance = self._kernel(inputs)
        covariance[np.diag_indices_from(covariance)] *= 1 + _JITTER
        self._factor = cholesky(covariance, lower=True, check_finite=False)
        self._weights = cho_solve((self._factor, True), outputs, check_finite=False)
        self._variance = max(float(outputs @ self._weights) / len(outputs), TINY)
        self.evidence = -len(outputs) * np.log(self._variance) / 2
        self.evidence -= np.log(self._factor.diagonal()).sum()

    def predict(self, inputs: Floats) -> tuple[Floats, Floats]:
        covariance = self._kernel(inputs)
        known = solve_triangular(self._factor, covariance.T, lower=True, check_finite=False)
        prior = 1 + TREND * (inputs**2).sum(axis=1) / self._length**2
        unknown = (prior - (known**2).sum(axis=0)).clip(min=_JITTER)
        return covariance @ self._weights, np.sqrt(self._variance * unknown)

    def _kernel(self, inputs: Floats) -> Floats:
        a, b = inputs / self._length, self._inputs / self._length
        if self.is_smooth:
            apart = cdist(a, b)
            return (1 + apart) * np.exp(-apart) + TREND * a @ b.T
        return np.exp(-cdist(a, b, "cityblock")) + TREND * a @ b.T

TREND = 10.0
