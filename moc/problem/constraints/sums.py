"""Bounds on weighted sums of one row's features, as a matrix: checking, and repair on the grid."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from moc.common import rounding
from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask
from moc.data.grid import Grid
from moc.data.original import Original
from moc.problem.constraints.backtracking import Domains, nearest_solutions

if TYPE_CHECKING:
    from moc.problem.space import Space

_DOUBLE_NOISE = 1e-13  # of the terms' sizes, by which a sum of floats may miss the sum on paper
_NEW = 0.5  # A cell with a higher priority is one that the proposal is about.
_PREFERENCE_FOR_CHANGED = 0.25  # An earlier change is adjusted before a further feature is.
_MOST_STEPS = 100_000  # With more steps, a feature counts as continuous in the integer program.
_UNBOUNDED = 1e15  # HiGHS refuses a larger coefficient.
_SECONDS_TO_REFUTE = 2.0


class Sums:
    """``low <= rows[:, features] @ weights.T <= high``, up to the noise of floats.

    Attributes
    ----------
    features
        The positions of the features that some sum has.
    weights, low, high
        A row of weights, and two bounds, for each sum.
    is_equality
        Per sum, whether its bounds are equal.
    """

    def __init__(self, original: Original, weights: Floats, ends: Floats) -> None:
        self.features: Ints = np.flatnonzero(weights.any(axis=0))
        self.weights: Floats = weights[:, self.features]
        self.low, self.high = ends.T
        self.is_equality: Mask = self.low == self.high
        self._own = original.x[self.features]
        storages = [np.dtype(original.schema.features[j].storage) for j in self.features]
        noise = [np.finfo(each).eps if each.kind == "f" else 0 for each in storages]
        self._noise = abs(self.weights) * np.maximum(noise, _DOUBLE_NOISE)
        self._noise_of_bounds = _DOUBLE_NOISE * abs(np.where(np.isinf(ends), 0, ends)).max(axis=1)

    def hold(self, rows: Floats) -> Mask:
        """Whether each final row keeps all the bounds."""
        return self._hold(rows[:, self.features])

    def hold_between(self, near: Floats, far: Floats) -> Mask:
        """For each far row, whether the whole box from the near row to it keeps the bounds."""
        near, far = near[:, self.features], far[:, self.features]
        shifts, slack = (far - near)[:, None] * self.weights, self.tolerance(far)
        least = near @ self.weights.T + shifts.clip(max=0).sum(axis=2)
        most = near @ self.weights.T + shifts.clip(min=0).sum(axis=2)
        return np.asarray(((least >= self.low - slack) & (most <= self.high + slack)).all(axis=1))

    def tolerance(self, values: Floats) -> Floats:
        """For values of the ``features``, by how much each sum may miss its bounds."""
        return np.maximum(abs(values), abs(self._own)) @ self._noise.T + self._noise_of_bounds

    def repair(self, space: Space, actions: Floats, priority: Floats) -> None:
        """Adjust the cells of lowest priority, in place. A row that resists stays as it is.

        A consequence cannot be set, so it counts with the value that the proposal gives it.
        """
        grid, features = space.grid, self.features
        values = space.consequences.apply(actions)[1][:, features]
        if not len(broken := np.flatnonzero(~self._hold(values) & (values != MISSING).all(axis=1))):
            return
        values, cells = values[broken], np.ix_(broken, features)
        is_free = grid.movable[features] & ~space.mechanism.is_child[features]
        is_changed, keep = actions[cells] != self._own, priority[cells]
        keep = keep - _PREFERENCE_FOR_CHANGED * (is_changed & (keep <= _NEW))
        order = np.argsort(np.where(is_free, -keep, -np.inf), axis=1, kind="stable")
        # Probes and paths are exempt from the cap, so a row that is over it only must not grow.
        spare = (grid.max_changes - (actions[broken] != space.x).sum(axis=1)).clip(min=0)
        solved = nearest_solutions(
            values,
            order,
            spare + (is_changed & is_free).sum(axis=1),
            self.weights,
            np.array([self.low, self.high]),
            self.tolerance(values),
            Domains.of(grid, features, is_free),
        )
        moved = solved != values
        new = moved & (solved != self._own)
        sizes = (abs(solved) @ abs(self.weights.T))[:, :, None] / abs(self.weights).clip(min=TINY)
        short = rounding.without_last_bits(solved[new], sizes.min(axis=1)[new])
        solved[new] = grid.nearest_action(short, features[new.nonzero()[1]])
        actions[cells] = np.where(moved, solved, actions[cells])

    def can_hold(self, grid: Grid) -> bool:
        """False only if an integer program shows that no row on the grid keeps the bounds.

        Its variables are each feature's new value, in steps, and whether the feature moves.
        """
        j, own, k = self.features, self._own, len(self.features)
        if self.hold(grid.start[None])[0]:
            return True
        follows = grid.bounds.dataset.mechanism.is_child[j] & ~grid.bounds.is_fixed[j]
        low, high = np.where(follows, np.array(grid.limits)[j, :2].T, [grid.low[j], grid.high[j]])
        is_stepped = (high - low < _MOST_STEPS * grid.step[j]) & ~follows
        is_stepped &= ~np.isin(j, list(grid.choices))
        if max(abs(low).max(), abs(high).max()) > _UNBOUNDED:
            return True  # A consequence with no bound can make up for anything.
        unit = np.where(is_stepped, grid.step[j], (high - low).clip(min=TINY))
        length = np.where(is_stepped, np.rint((high - low) / unit), 1).clip(min=0)
        terms = np.hstack([self.weights * unit, self.weights * (low - own)])
        size = abs(terms).max(axis=1).clip(min=TINY)
        slack, total = self.tolerance(np.maximum(abs(low), abs(high))), self.weights @ own
        room = grid.max_changes - np.delete(grid.forced, j).sum()
        found = milp(
            np.zeros(2 * k),
            integrality=np.append(is_stepped, np.ones(k)),
            bounds=Bounds(
                np.append(np.zeros(k), grid.forced[j]), np.append(length, grid.movable[j] | follows)
            ),
            constraints=[
                LinearConstraint(
                    terms / size[:, None],
                    (self.low - slack - total) / size,
                    (self.high + slack - total) / size,
                ),
                LinearConstraint(np.hstack([np.eye(k), -np.diag(length)]), ub=0),
                LinearConstraint(np.append(np.zeros(k), ~follows), ub=room),
            ],
            options={"time_limit": _SECONDS_TO_REFUTE, "presolve": False},
        )
        return not (found.status == 2 and "infeasible" in found.message)

    def counterparts(self, choices: Mapping[int, Floats]) -> dict[int, Floats]:
        """Per feature of an equality, the values that make up for one move to a given choice."""
        found: dict[int, Floats] = {}
        for weights in self.weights[self.is_equality]:
            terms = zip(self.features.tolist(), weights, self._own, strict=True)
            terms_with_choices = [each for each in terms if each[1] and each[0] in choices]
            for j, weight, own in terms_with_choices:
                shifts = [w * (choices[i] - x) for i, w, x in terms_with_choices if i != j]
                found[j] = np.append(found.get(j, []), own - np.concatenate([[], *shifts]) / weight)
        return found

    def _hold(self, values: Floats) -> Mask:
        totals, slack = values @ self.weights.T, self.tolerance(values)
        return np.asarray(
            ((totals >= self.low - slack) & (totals <= self.high + slack)).all(axis=1)
        )
