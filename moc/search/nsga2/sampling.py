"""The first generation: each feature swept by itself, and the data's rows near the original."""

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints
from moc.problem.problem import Candidates
from moc.problem.space import Space
from moc.search.archive import Archive
from moc.search.budget import Budget

# A number is probed at these shares of the way to each bound, the most telling first. They lie
# densest near the original, where the answer is wanted.
_CURVE = np.array([1, 0.25, 0.06, 0.55, 0.125, 0.025, 0.006])
_MOST_LEVELS = 60  # per feature, so that one long list does not take the whole sweep
_SHARE_OF_NEAR_ROWS = 0.25  # of the generation, at most
# Constraints may reject nearly every row. Trying more is cheap, as that needs no model.
_RETRIES, _ROWS_PER_RETRY = 12, 500
_PROPOSALS_PER_EVALUATION = 50  # While they reject nearly all, so many may be made in all.
_CELLS_PER_DRAW = 100_000


def first_generation(
    archive: Archive, size: int, most: int, rng: np.random.Generator
) -> Candidates:
    """At most ``most`` rows. The sweep may well make them more than the population's ``size``."""
    space, neighbors = archive.problem.space, archive.problem.neighbors
    n_near = min(size // 2, int(_SHARE_OF_NEAR_ROWS * most))
    near = neighbors.nearby(size)
    proposed = np.vstack([space.start, _sweep(space, near, most - n_near - 1, rng), near[:n_near]])

    actions = proposed[:0]
    for _attempt in range(_RETRIES):
        priority = (rng.random(proposed.shape) + (proposed != space.start)) / 2
        actions, rows, _ = archive.new_and_allowed(
            np.vstack([actions, space.repair(proposed, priority)])
        )
        if len(actions) > n_near // 2:
            break
        proposed = _random_rows(space, neighbors.data, _ROWS_PER_RETRY, rng)
    return archive.measure(actions[:most], rows[:most])


def random_allowed(
    archive: Archive, budget: Budget, least: int, rng: np.random.Generator
) -> Floats:
    """Draw actions until ``least`` are new and allowed, or the budget for proposals is spent."""
    space, data = archive.problem.space, archive.problem.neighbors.data
    most = _PROPOSALS_PER_EVALUATION * budget.search.max_evaluations
    actions = space.x[None][:0]
    while len(actions) < least and archive.n_proposed < most and budget.has_time_for(1):
        proposed = _random_rows(
            space, data, max(_CELLS_PER_DRAW // len(space.x), _ROWS_PER_RETRY), rng
        )
        repaired = space.repair(proposed, rng.random(proposed.shape))
        actions = archive.new_and_allowed(np.vstack([actions, repaired]))[0]
    return actions


def random_values(space: Space, features: Ints, rng: np.random.Generator) -> Floats:
    """A value for each of these features, drawn uniformly from those that it may be set to."""
    grid = space.grid
    low, high, step = grid.low[features], grid.high[features], grid.step[features]
    values = low + rng.random(len(features)) * (high - low + step) - step / 2
    if grid.choices:
        first, end = grid.all_choices.starts[[features, features + 1]]
        here = first < end
        values[here] = grid.all_choices.values[rng.integers(first[here], end[here])]
    return np.where(space.original.schema.is_number[features], values, np.rint(values))


def _random_rows(space: Space, data: Floats, n: int, rng: np.random.Generator) -> Floats:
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
        nearby = set(near.tolist())
        is_far = [level not in nearby for level in levels.tolist()]
        return levels[np.argsort(is_far, kind="stable")[:_MOST_LEVELS]]
    if grid.count(j) <= 2 * len(_CURVE):
        values = grid.new_values(j)
        return np.concatenate([values[-1:], values[:-1]])
    if own == MISSING:
        return np.concatenate(
            [np.linspace(high, low, len(_CURVE)), near[near != MISSING][: len(_CURVE)]]
        )
    points = own + _CURVE[:, None] * (np.array([high, low]) - own)
    return points[points != own]
