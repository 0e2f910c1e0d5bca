"""The first generation: each feature swept alone (ICE curves), and rows near the original."""

from typing import Any

import numpy as np
from pymoo.core.sampling import Sampling

from moc.common.arrays import MISSING, Floats, Ints
from moc.problem.problem import Problem
from moc.problem.space import Space
from moc.search.archive import Archive
from moc.search.nsga2.population import Offspring, offspring_of

# Shares of the way to each bound, the most telling first. They lie densest near the original,
# where the answer is wanted.
_CURVE = np.array([1, 0.25, 0.06, 0.55, 0.125, 0.025, 0.006])
_MOST_LEVELS = 60  # per feature, so that one long list does not take the whole sweep
_SHARE_OF_NEAR_ROWS = 0.25  # of the rows on hand; they are also at most half a population
_RETRIES, _ROWS_PER_RETRY = 12, 500  # rules may reject nearly all, and need no model to say so


class SweepAndNearRows(Sampling):
    def __init__(self, archive: Archive, most: int) -> None:
        super().__init__()
        self._archive, self._most = archive, most

    def do(self, problem: Problem, n_samples: int, *, random_state: Any, **_: Any) -> Offspring:
        archive, rng = self._archive, random_state
        space, metric = archive.problem.space, archive.problem.neighbors
        n_near = min(n_samples // 2, int(_SHARE_OF_NEAR_ROWS * self._most))
        near = metric.nearby(n_samples)
        sweep = _sweep(space, near, self._most - n_near - 1, rng)
        proposed = np.vstack([space.start, sweep, near[:n_near]])

        actions = proposed[:0]
        for _attempt in range(_RETRIES):
            priority = (rng.random(proposed.shape) + (proposed != space.start)) / 2
            actions, rows, _kept = archive.new_and_allowed(
                np.vstack([actions, space.repair(proposed, priority)])
            )
            if len(actions) > n_near // 2:
                break
            proposed = _scatter(space, metric.data, _ROWS_PER_RETRY, rng)
        candidates = archive.measure(actions[: self._most], rows[: self._most])
        return offspring_of(candidates, problem, archive)


def random_values(space: Space, features: Ints, rng: np.random.Generator) -> Floats:
    """A value for each of these features, uniform over what it may be set to."""
    grid = space.grid
    low, high, step = grid.low[features], grid.high[features], grid.step[features]
    values = low + rng.random(len(features)) * (high - low + step) - step / 2
    for j, choices in grid.choices.items():
        if len(choices) and (here := features == j).any():
            values[here] = rng.choice(choices, here.sum())
    return np.where(space.original.schema.is_number[features], values, np.rint(values))


def _scatter(space: Space, data: Floats, n: int, rng: np.random.Generator) -> Floats:
    """Random rows with any number of changes, to values of the data or uniform ones."""
    p = len(space.x)
    uniform = random_values(space, np.tile(np.arange(p), n), rng).reshape(n, p)
    values = np.where(rng.random((n, 1)) < 0.5, uniform, data[rng.integers(len(data), size=n)])
    return np.where(rng.random((n, p)) < rng.random((n, 1)), values, space.start)


def _sweep(space: Space, near: Floats, most: int, rng: np.random.Generator) -> Floats:
    """Rows that each change one feature. A small budget keeps every curve's first points."""
    movable = rng.permutation(np.flatnonzero(space.grid.movable))
    curves = [_curve_points(space, int(j), near[:, j], rng) for j in movable]
    features = np.repeat(movable, [len(curve) for curve in curves])
    values = np.concatenate([[], *curves])
    turn = np.concatenate([[], *(np.arange(len(curve)) for curve in curves)])
    chosen = np.argsort(turn, kind="stable")[: max(most, 0)]
    rows = np.tile(space.start, (len(chosen), 1))
    rows[np.arange(len(chosen)), features[chosen]] = values[chosen]
    return rows


def _curve_points(space: Space, j: int, near: Floats, rng: np.random.Generator) -> Floats:
    """The values at which to probe feature ``j``, the most telling first."""
    grid = space.grid
    low, high, own = grid.low[j], grid.high[j], space.start[j]
    if not space.original.schema.is_ordered[j]:
        levels = rng.permutation(grid.new_values(j))
        return levels[np.argsort(~np.isin(levels, near), kind="stable")][:_MOST_LEVELS]
    if grid.count(j) <= 2 * len(_CURVE):
        values = grid.new_values(j)
        return np.concatenate([values[-1:], values[:-1]])
    if own == MISSING:
        return np.concatenate(
            [np.linspace(high, low, len(_CURVE)), near[near != MISSING][: len(_CURVE)]]
        )
    points = own + _CURVE[:, None] * (np.array([high, low]) - own)
    return points[points != own]
