"""The crossover and the mutations. They know no constraint: their children are repaired later.

``docs/method.md`` says why each operator exists, and the benchmark's ablation what it adds.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask
from moc.data.gower import NEARBY, differences
from moc.search.nsga2.sampling import random_values
from moc.search.nsga2.state import SearchState

_JITTER = 0.35  # on a log scale, so that one parent has different children
_SMALLEST_REACH = 0.01  # of a feature's range; shorter moves are left to ``reach_target``
_LONGEST_REACH = 3  # above 1, so that some values overshoot and are repaired to an end of the range
_FEW = 3  # numbers that a blind guess moves; with more it would hardly ever hit


class Children(NamedTuple):
    """One child for each parent."""

    actions: Floats
    may_change: Mask | bool = False  # the cells that ``reach_target`` may then change
    is_from_scratch: bool = False  # built on the search's start, and not on the parent


Mutation: TypeAlias = Callable[[SearchState, Ints], Children]
"""It gets the parents as entries of the archive."""


def blend(state: SearchState, first: Ints, second: Ints) -> Floats:
    """The crossover: a point on the line between two parents, with the nearer one's levels."""
    a, b, share = (
        state.archive.actions[first],
        state.archive.actions[second],
        state.rng.random((len(first), 1)),
    )
    nearer = np.where(share < 0.5, a, b)
    return np.where(state.problem.original.has_direction, _between(a, b, share), nearer)


def compose(state: SearchState, parents: Ints) -> Children:
    """Build a new answer from the curves, without some of the features that the parents use."""
    rng, n = state.rng, len(parents)
    used = state.archive.actions[parents] != state.start
    used |= np.roll(used, 1, axis=0) & state.coin(n)
    barred = used & (rng.random(used.shape) ** 2 < rng.random((n, 1)))
    return Children(np.tile(state.start, (n, 1)), ~barred, is_from_scratch=True)


def refine(state: SearchState, parents: Ints) -> Children:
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
    return Children(children)


def exchange(state: SearchState, parents: Ints) -> Children:
    """Undo or shrink one change, and make up for it with the other changes or with new ones."""
    actions, n = state.archive.actions[parents], len(parents)
    chosen = _pick_one(state, actions != state.start)
    kept = state.rng.random((n, 1)) * state.rarely(n) * state.is_ordered
    shrunk = np.where(kept, _between(state.start, actions, kept), state.start)
    children = np.where(chosen, shrunk, actions)
    return Children(children, ~chosen & ((children != state.x) | state.coin(n)) & ~state.rarely(n))


def mutate(state: SearchState, parents: Ints) -> Children:
    """Give one feature a new value: any level, or a number at any scale from the original."""
    has_answer = np.isfinite(state.closest_distance)
    reach = state.log_uniform(_SMALLEST_REACH, 1, len(parents)) if has_answer else 1
    return _with_one_new_value(state, parents, state.start, reach)


def perturb(state: SearchState, parents: Ints) -> Children:
    """Move one feature from the parent's value, at any scale. It serves further objectives."""
    reach = state.log_uniform(_SMALLEST_REACH, _LONGEST_REACH, len(parents))
    return _with_one_new_value(state, parents, state.archive.actions[parents], reach)


def scatter(state: SearchState, parents: Ints) -> Children:
    """Move a few numbers at random, by less in all than the closest answer moves."""
    rng, n, grid = state.rng, len(parents), state.grid
    can_move = state.is_ordered & grid.movable
    chosen = can_move & (rng.random((n, len(can_move))) * can_move.sum() < _FEW)
    shares = rng.exponential(size=chosen.shape) * chosen
    shares *= np.sqrt(rng.random((n, 1))) / shares.sum(axis=1, keepdims=True).clip(TINY)
    ends = np.where(rng.random(chosen.shape) < 1 / 2, grid.low, grid.high)
    cost = state.problem.cost.of_cells(np.where(chosen, ends, state.x)).clip(TINY)
    reach = (shares * min(state.closest_distance, state.archive.unit_of_cost) / cost).clip(0, 1)
    return Children(np.where(chosen, _between(state.start, ends, reach), state.start))


def approach(state: SearchState, parents: Ints) -> Children:
    """Move one feature to, or towards, its value in the parent's nearest row of the data."""
    actions, nearest, n = (
        state.archive.actions[parents],
        _nearest_rows(state, parents),
        len(parents),
    )
    apart = differences(actions, nearest, state.problem.original.scale)
    chosen = _pick_one(state, np.sqrt(apart) * state.grid.movable)
    short_by = state.rng.random((n, 1)) * state.rarely(n) * state.is_ordered
    return Children(np.where(chosen, _between(nearest, actions, short_by), actions))


def project(state: SearchState, parents: Ints) -> Children:
    """Approach the nearest row, give up moves that lead away from it, and make up for them."""
    children, nearest = approach(state, parents).actions, _nearest_rows(state, parents)
    inside = children.clip(np.minimum(nearest, state.start), np.maximum(nearest, state.start))
    given_up = state.is_ordered & (nearest != MISSING) & ~state.rarely(*children.shape)
    children = np.where(given_up, inside, children)
    return Children(children, (children != state.start) | state.rarely(len(parents)))


def borrow(state: SearchState, parents: Ints) -> Children:
    """Copy from a near row of the data the features in which it differs most, or helps most."""
    neighbors, rng, n = state.problem.neighbors, state.rng, len(parents)
    rank = state.log_uniform(1, min(len(neighbors.order), NEARBY), n).astype(int) - 1
    donors = np.where(state.coin(n)[:, 0], state.archive.nearest[parents], neighbors.order[rank])
    values = neighbors.data[donors]
    values = np.where(state.grid.movable & (values != MISSING), values, state.start)
    apart = differences(values, state.start, state.problem.original.scale)
    helps = state.curves.effects(values) / state.shortfall
    weight = apart * rng.lognormal(0, _JITTER, apart.shape) + helps * rng.random((n, 1)) ** 2
    place = np.argsort(np.where(apart > 0, -weight, np.inf), kind="stable").argsort(axis=1)
    n_copied = (apart > 0).sum(axis=1, keepdims=True) * rng.random((n, 1))
    children = np.where(place < n_copied, values, state.start)
    return Children(children, (children != state.start) | state.coin(n))


def _with_one_new_value(
    state: SearchState, parents: Ints, origins: Floats, reach: Floats | float
) -> Children:
    """A number goes ``reach`` of the way from its origin to a random value, and at least a step."""
    children, each = state.archive.actions[parents], np.arange(len(parents))
    j = state.rng.choice(np.flatnonzero(state.grid.movable), len(parents))
    values = random_values(state.problem.space, j, state.rng)
    origin = np.broadcast_to(origins, children.shape)[each, j]
    shift = (values - origin) * reach
    moved = origin + np.sign(shift) * np.maximum(abs(shift), state.grid.step[j])
    children[each, j] = np.where(state.is_ordered[j], moved, values)
    return Children(children)


def _nearest_rows(state: SearchState, entries: Ints) -> Floats:
    return state.problem.neighbors.data[state.archive.nearest[entries]]


def _pick_one(state: SearchState, weights: Floats | Mask) -> Mask:
    """Mark one column in each row at random. A column with more weight is likelier."""
    column = (state.rng.random(weights.shape) * weights).argmax(axis=1)
    return column[:, None] == np.arange(weights.shape[1])


def _between(start: Floats, end: Floats, share: Floats) -> Floats:
    return start + (end - start) * share
