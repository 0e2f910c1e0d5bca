"""The mutations. Each makes one child per parent, and knows no constraint: repair comes after.

``docs/method.md`` says why each exists, and the benchmark's ablation what it adds.
"""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask
from moc.data.gower import NEARBY, differences
from moc.search.nsga2.sampling import random_values
from moc.search.nsga2.state import SearchState

_JITTER = 0.35  # on a log scale, so that one parent has different children
_MOST_GROWTH = 3  # of a change at once; further out, a straight line predicts little
_JUST_PAST = 1e-4  # of a change, which its rounding may take away again
_SMALLEST_REACH = 0.01  # of a feature's range; shorter moves are left to landing
_FEW = 3  # the numbers that a blind guess moves; with more it would hardly ever hit


class Litter(NamedTuple):
    """Children that are still to be landed, with those of all other moves at once."""

    children: Floats
    lands_by: Mask | bool = False  # the cells that landing may change
    is_new: bool = False  # built on the original and not on its parent, and from few features


def compose(state: SearchState, parents: Ints) -> Litter:
    """Build a new answer from the curves, without some of the features that parents use."""
    rng, n = state.rng, len(parents)
    used = state.archive.actions[parents] != state.start
    used |= np.roll(used, 1, axis=0) & state.coin(n)
    barred = used & (rng.random(used.shape) ** 2 < rng.random((n, 1)))
    return Litter(state.start, ~barred, is_new=True)


def refine(state: SearchState, parents: Ints) -> Litter:
    """Probe a curve where it rises, to find just where a tree model's split lies."""
    curves = state.curves
    moves, inner = curves.moves, curves.inner
    near, far = curves.cost[inner], curves.cost[moves]
    width = abs(curves.value[moves] - curves.value[inner])
    splittable = np.rint(width / state.grid.step[curves.feature[moves]].clip(TINY)) > 1
    worth = (curves.gain[moves] - curves.gain[inner]) * (1 - near / far.clip(TINY))
    worth *= splittable * (near < state.closest_distance)
    chosen = np.argsort(-worth, kind="stable")[: min(len(parents), np.count_nonzero(worth))]
    children = np.tile(state.start, (len(parents), 1))
    middle = (curves.value[moves] + curves.value[inner]) / 2
    children[np.arange(len(chosen)), curves.feature[moves[chosen]]] = middle[chosen]
    return Litter(children)


def rescale(state: SearchState, parents: Ints) -> Litter:
    """Scale the whole change to where the prediction should just cross the target."""
    actions, rng, n = state.archive.actions[parents], state.rng, len(parents)
    gained = state.surplus[parents] - state.surplus[state.base]
    secant = state.shortfall / np.maximum(gained, state.shortfall / _MOST_GROWTH)
    guess = 1 + (secant[:, None] - 1) * rng.lognormal(0, _JITTER, (n, 1))
    blind = 1 - rng.random((n, 1)) ** 2 / 2  # for steps, where the slope says nothing
    factor = np.where(state.rarely(n), blind, guess) + _JUST_PAST
    return Litter(np.where(state.can_slide, _between(state.start, actions, factor), actions))


def exchange(state: SearchState, parents: Ints) -> Litter:
    """Undo or shrink one change, and make up for it with the others or with new ones."""
    actions, n = state.archive.actions[parents], len(parents)
    chosen = _pick_one(state, actions != state.start)
    kept = state.rng.random((n, 1)) * state.rarely(n) * state.can_slide
    children = np.where(
        chosen, np.where(kept, _between(state.start, actions, kept), state.start), actions
    )
    allowed = ~chosen & ((children != state.x) | state.coin(n)) & ~state.rarely(n)
    return Litter(children, allowed)


def mutate(state: SearchState, parents: Ints) -> Litter:
    """Give one feature a new value: any level, or a number at any scale from the original."""
    children, rng, n = state.archive.actions[parents], state.rng, len(parents)
    j = rng.choice(np.flatnonzero(state.grid.movable), n)
    values = random_values(state.problem.space, j, rng)
    reach = state.log_uniform(_SMALLEST_REACH, 1, n) if np.isfinite(state.closest_distance) else 1
    shift = (values - state.start[j]) * reach
    nearer = state.start[j] + np.sign(shift) * np.maximum(abs(shift), state.grid.step[j])
    children[np.arange(n), j] = np.where(state.can_slide[j], nearer, values)
    return Litter(children)


def scatter(state: SearchState, parents: Ints) -> Litter:
    """Move a few numbers at random, by less in all than the closest answer, ignoring the curves."""
    rng, n, grid = state.rng, len(parents), state.grid
    slides = state.can_slide & grid.movable
    chosen = slides & (rng.random((n, len(slides))) * slides.sum() < _FEW)
    shares = rng.exponential(size=chosen.shape) * chosen
    shares *= np.sqrt(rng.random((n, 1))) / shares.sum(axis=1, keepdims=True).clip(TINY)
    ends = np.where(rng.random(chosen.shape) < 1 / 2, grid.low, grid.high)
    price = state.problem.cost.of_cells(np.where(chosen, ends, state.x)).clip(TINY)
    reach = (shares * min(state.closest_distance, 1) / price).clip(max=1)
    return Litter(np.where(chosen, _between(state.start, ends, reach), state.start))


def approach(state: SearchState, parents: Ints) -> Litter:
    """Move one feature to, or towards, its value in the parent's nearest row of the data."""
    actions, metric, n = state.archive.actions[parents], state.problem.neighbors, len(parents)
    nearest = metric.data[state.archive.nearest[parents]]
    chosen = _pick_one(
        state,
        np.sqrt(differences(actions, nearest, state.problem.original.scale)) * state.grid.movable,
    )
    short_by = state.rng.random((n, 1)) * state.rarely(n) * state.can_slide
    return Litter(np.where(chosen, _between(nearest, actions, short_by), actions))


def project(state: SearchState, parents: Ints) -> Litter:
    """Approach the nearest row, give up some of what leads away from it, and land again."""
    children = approach(state, parents).children
    nearest = state.problem.neighbors.data[state.archive.nearest[parents]]
    inside = children.clip(np.minimum(nearest, state.start), np.maximum(nearest, state.start))
    given_up = state.can_slide & (nearest != MISSING) & ~state.rarely(*children.shape)
    children = np.where(given_up, inside, children)
    return Litter(children, (children != state.start) | state.rarely(len(parents)))


def borrow(state: SearchState, parents: Ints) -> Litter:
    """Copy from a near row of the data the few features in which it differs most, and land."""
    metric, rng, n = state.problem.neighbors, state.rng, len(parents)
    rank = state.log_uniform(1, min(len(metric.order), NEARBY), n).astype(int) - 1
    donors = np.where(state.coin(n)[:, 0], state.archive.nearest[parents], metric.order[rank])
    values = metric.data[donors]
    values = np.where(state.grid.movable & (values != MISSING), values, state.start)
    apart = differences(values, state.start, state.problem.original.scale)
    helps = state.curves.effects(values) / state.shortfall
    appeal = apart * rng.lognormal(0, _JITTER, apart.shape) + helps * rng.random((n, 1)) ** 2
    place = np.argsort(np.where(apart > 0, -appeal, np.inf), kind="stable").argsort(axis=1)
    n_copied = (apart > 0).sum(axis=1, keepdims=True) * rng.random((n, 1))
    children = np.where(place < n_copied, values, state.start)
    return Litter(children, (children != state.start) | state.coin(n))


def mend(state: SearchState, parents: Ints) -> Litter:
    """Push a miss, which often lies near the data, just across the decision."""
    return Litter(state.archive.actions[parents], lands_by=True)


def _pick_one(state: SearchState, weights: Floats | Mask) -> Mask:
    """One column per row, among those with weight; the heavier, the likelier."""
    column = (state.rng.random(weights.shape) * weights).argmax(axis=1)
    return column[:, None] == np.arange(weights.shape[1])


def _between(start: Floats, end: Floats, share: Floats) -> Floats:
    return start + (end - start) * share
