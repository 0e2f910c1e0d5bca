"""The first generation: each feature swept alone (ICE curves), and rows near the original."""

from typing import Any

import numpy as np
from pymoo.core.population import Population
from pymoo.core.sampling import Sampling

from moc.arrays import MISSING, Floats, Ints
from moc.search.problem import CounterfactualProblem
from moc.space.region import Region

_POINTS_PER_CURVE = 14
_MOST_LEVELS = 60
_RETRIES = 12


class SweepAndNearRows(Sampling):
    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most

    def do(
        self, problem: CounterfactualProblem, n_samples: int, *, random_state: Any, **_: Any
    ) -> Population:
        region, neighbours = problem.region, problem.costs.neighbours
        n_near = min(n_samples // 2, self._most // 4)
        near = neighbours.nearby(5 * n_near)
        sweep = _sweep(region, near, self._most - n_near - 1, random_state)
        proposed = np.vstack([region.start, sweep, near[:n_near]])

        actions = rows = np.empty((0, problem.n_var))
        for _attempt in range(_RETRIES):  # constraints may reject nearly all that is proposed
            starts = np.tile(region.start, (len(proposed), 1))
            repaired = region.repair(proposed, starts, random_state)
            actions, rows, _kept = problem.new_candidates(np.vstack([actions, repaired]))
            if len(actions) >= min(n_samples // 4 + 1, self._most):
                break
            proposed = _scatter(region, neighbours.data, 500, random_state)
        return problem.offer(problem.measure(actions[: self._most], rows[: self._most]))


def random_values(region: Region, features: Ints, rng: np.random.Generator) -> Floats:
    """A value for each of these features, uniform over what it may be set to."""
    domains = region.domains
    low, high, step = domains.low[features], domains.high[features], domains.step[features]
    values = low + rng.random(len(features)) * (high - low + step) - step / 2
    for j, choices in domains.choices.items():
        if len(choices) and (here := features == j).any():
            values[here] = rng.choice(choices, here.sum())
    return np.where(region.original.schema.is_number[features], values, np.rint(values))


def _scatter(region: Region, data: Floats, n: int, rng: np.random.Generator) -> Floats:
    """Random rows with any number of changes, to values of the data or uniform ones."""
    p = len(region.x)
    uniform = random_values(region, np.tile(np.arange(p), n), rng).reshape(n, p)
    values = np.where(rng.random((n, 1)) < 0.5, uniform, data[rng.integers(len(data), size=n)])
    return np.where(rng.random((n, p)) < 1.2 * rng.random((n, 1)), values, region.start)


def _sweep(region: Region, near: Floats, most: int, rng: np.random.Generator) -> Floats:
    """Rows that each change one feature. A small budget keeps every curve's first points."""
    movable = rng.permutation(np.flatnonzero(region.domains.movable))
    curves = [_curve_points(region, int(j), near[:, j], rng) for j in movable]
    features = np.repeat(movable, [len(curve) for curve in curves])
    values = np.concatenate([[], *curves])
    turn = np.concatenate([[], *(np.arange(len(curve)) for curve in curves)])
    chosen = np.argsort(turn, kind="stable")[: max(most, 0)]
    rows = np.tile(region.start, (len(chosen), 1))
    rows[np.arange(len(chosen)), features[chosen]] = values[chosen]
    return rows


def _curve_points(region: Region, j: int, near: Floats, rng: np.random.Generator) -> Floats:
    """The values at which to probe feature ``j``, the most telling first."""
    domains = region.domains
    low, high, own = domains.low[j], domains.high[j], region.start[j]
    if not region.original.schema.is_ordered[j]:
        levels = rng.permutation(domains.new_values(j))
        return levels[np.argsort(~np.isin(levels, near), kind="stable")][:_MOST_LEVELS]
    if domains.count(j) <= _POINTS_PER_CURVE:
        values = domains.new_values(j)
        return np.concatenate([values[-1:], values[:-1]])
    if own == MISSING:
        typical = near[near != MISSING][:4]
        return np.concatenate([[high, low], typical, np.linspace(low, high, 7)[1:-1]])
    # Close to the original, where the answer is wanted, the points lie densest.
    shares = np.array([1, 0.25, 0.06, 0.55, 0.125, 0.025, 0.006])
    points = own + shares[:, None] * (np.array([high, low]) - own)
    return points[points != own]
