"""Guess the surplus of rows near a centre, from the rows that were scored there."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.spatial.distance import cdist

from moc.common.arrays import TINY, Floats
from moc.problem.space import Space
from moc.search.local.positions import Positions

_FEWEST_ROWS, _ROWS_PER_FEATURE, _MOST_ROWS = 160, 4, 600  # A fit takes time in their cube.
_LENGTH = 4.0  # The scores vary over this many times the rows' mean distance from the centre.
_TREND = 10.0  # the variance of the linear trend, over that of the rest
_JITTER = 1e-9  # of the variance, so that rows which nearly coincide can still be fitted


class Guess(NamedTuple):
    mean: Floats
    deviation: Floats


class GaussianProcess:
    """A regression with a linear trend, and a kernel that is smooth or rough, as fits better.

    The smooth kernel (Matern 3/2) carries the slope between two close rows further, which suits a
    neural net. The rough one (Laplace) does not, which suits trees.
    """

    def __init__(self, space: Space, centre: Floats, actions: Floats, surplus: Floats) -> None:
        self._positions = Positions(space, centre)
        n = np.clip(_ROWS_PER_FEATURE * space.grid.movable.sum(), _FEWEST_ROWS, _MOST_ROWS)
        nearest = np.argsort(self._positions.distances(actions), kind="stable")[:n]
        self._seen, self._offset = actions[nearest], surplus[nearest[0]]
        inputs, outputs = (
            self._positions.of(self._seen, self._seen),
            surplus[nearest] - self._offset,
        )
        fits = [_Fit(inputs, outputs, is_smooth) for is_smooth in (True, False)]
        self._fit = max(fits, key=lambda fit: fit.evidence)
        self.is_smooth = self._fit.is_smooth

    def guess(self, actions: Floats) -> Guess:
        mean, deviation = self._fit.predict(self._positions.of(actions, self._seen))
        return Guess(mean + self._offset, deviation)


class _Fit:
    """The process with one kernel, and with the variance that makes the outputs likeliest."""

    def __init__(self, inputs: Floats, outputs: Floats, is_smooth: bool) -> None:
        sizes = np.linalg.norm(inputs, 2 if is_smooth else 1, axis=1)
        self._length = _LENGTH * max(float(sizes.mean()), TINY**0.5)
        self._inputs, self.is_smooth = inputs / self._length, is_smooth
        covariance = self._covariance(self._inputs)
        covariance[np.diag_indices_from(covariance)] *= 1 + _JITTER
        self._factor = cholesky(covariance, lower=True, check_finite=False)
        self._weights = cho_solve((self._factor, True), outputs, check_finite=False)
        self._variance = max(float(outputs @ self._weights) / len(outputs), TINY)
        self.evidence = -len(outputs) * np.log(self._variance) / 2
        self.evidence -= np.log(self._factor.diagonal()).sum()

    def predict(self, inputs: Floats) -> tuple[Floats, Floats]:
        inputs = inputs / self._length
        covariance = self._covariance(inputs)
        known = solve_triangular(self._factor, covariance.T, lower=True, check_finite=False)
        unknown = 1 + _TREND * (inputs**2).sum(axis=1) - (known**2).sum(axis=0)
        return covariance @ self._weights, np.sqrt(self._variance * unknown.clip(min=_JITTER))

    def _covariance(self, inputs: Floats) -> Floats:
        apart = cdist(inputs, self._inputs, "euclidean" if self.is_smooth else "cityblock")
        local = (1 + apart) * np.exp(-apart) if self.is_smooth else np.exp(-apart)
        return np.asarray(local + _TREND * inputs @ self._inputs.T)
