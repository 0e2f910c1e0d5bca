"""Variation operators. Each makes one child per parent; the space repairs them afterwards."""

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.data.gower import differences
from moc.problem.metric import NEARBY
from moc.solvers.nsga2.guide import Guide
from moc.solvers.nsga2.sampling import random_values


def compose(guide: Guide, parents: Ints) -> Floats:
    """Build a new answer from the curves, without some of the features that parents use."""
    children = np.tile(guide.start, (len(parents), 1))
    used = guide.archive.actions[parents] != guide.start
    used |= np.roll(used, 1, axis=0) & (guide.rng.random((len(used), 1)) < 0.5)
    barred = used & (guide.rng.random(used.shape) < 1.5 * guide.rng.random((len(used), 1)))
    return guide.land(children, np.full(len(parents), guide.base), ~barred, sparing=0.7)


def refine(guide: Guide, parents: Ints) -> Floats:
    """Probe a curve where it rises, to find just where a tree model's split lies."""
    curves = guide.curves
    moves, inner = curves.moves, curves.inner
    near, far = curves.cost[inner], curves.cost[moves]
    width = abs(curves.value[moves] - curves.value[inner])
    splittable = width > 1.5 * guide.grid.step[curves.feature[moves]]
    worth = (curves.gain[moves] - curves.gain[inner]) * (1 - near / np.maximum(far, 1e-300))
    worth *= splittable * (near < guide.closest_distance)
    chosen = np.argsort(-worth, kind="stable")[: min(len(parents), np.count_nonzero(worth))]
    children = np.tile(guide.start, (len(parents), 1))
    middle = (curves.value[moves] + curves.value[inner]) / 2
    children[np.arange(len(chosen)), curves.feature[moves[chosen]]] = middle[chosen]
    return children


def rescale(guide: Guide, parents: Ints) -> Floats:
    """Scale the whole change to where the prediction should just cross the target."""
    actions, rng, n = guide.archive.actions[parents], guide.rng, len(parents)
    gained = guide.surplus[parents] - guide.surplus[guide.base]
    secant = guide.shortfall / np.maximum(gained, guide.shortfall / 3)
    guess = 1 + (secant - 1) * rng.lognormal(0, 0.4, n) * (rng.random(n) < 0.8)
    factor = np.where(guess == 1, 1 - rng.random(n) ** 2 / 2, guess) + 1e-4
    scaled = guide.start + (actions - guide.start) * factor[:, None]
    return np.where(guide.can_slide, scaled, actions)


def exchange(guide: Guide, parents: Ints) -> Floats:
    """Undo or shrink one change, and make up for it with other features."""
    children, chosen = _with_one_undone(guide, parents)
    kept = guide.rng.random((len(parents), 1)) * (guide.rng.random((len(parents), 1)) < 0.5)
    partly = guide.start + (guide.archive.actions[parents] - guide.start) * kept
    return guide.land(np.where(chosen & guide.can_slide, partly, children), parents, ~chosen)


def drop(guide: Guide, parents: Ints) -> Floats:
    """Reset one feature to its original value, and make up for it with the other changes."""
    children, _ = _with_one_undone(guide, parents)
    mended = guide.land(children, parents, children != guide.x)
    return np.where(guide.rng.random((len(parents), 1)) < 0.6, mended, children)


def mutate(guide: Guide, parents: Ints) -> Floats:
    """Give one feature a new value: any level, or a number at any scale from the original."""
    children, rng, n = guide.archive.actions[parents], guide.rng, len(parents)
    j = rng.choice(np.flatnonzero(guide.grid.movable), n)
    values = random_values(guide.task.space, j, rng)
    reach = np.where(np.isfinite(guide.closest_distance), 10 ** rng.uniform(-2, 0, n), 1)
    shift = (values - guide.start[j]) * reach
    nearer = guide.start[j] + np.sign(shift) * np.maximum(abs(shift), guide.grid.step[j])
    children[np.arange(n), j] = np.where(guide.can_slide[j], nearer, values)
    return children


def scatter(guide: Guide, parents: Ints) -> Floats:
    """Move a few numbers at random, by less in all than the closest answer, ignoring the curves."""
    rng, shape = guide.rng, (len(parents), len(guide.x))
    slides = guide.can_slide & guide.grid.movable
    chosen = slides & (rng.random(shape) * slides.sum() < 3)
    shares = rng.exponential(size=shape) * chosen
    shares *= rng.uniform(0.3, 1, (len(parents), 1)) / shares.sum(1, keepdims=True).clip(1e-12)
    probe = np.where(slides, 1e-3 * (guide.grid.high - guide.grid.low), 0)
    cells = guide.task.cost.of_cells(np.array([guide.start + probe, guide.start - probe]))
    unit_cost = (
        abs(cells - guide.task.cost.of_cells(guide.start[None])).max(0) / probe.clip(1e-100)
    ).clip(1e-100)
    radius = min(guide.closest_distance, 1)
    return guide.start + rng.choice([-1, 1], shape) * shares * radius / unit_cost


def approach(guide: Guide, parents: Ints) -> Floats:
    """Move one feature to, or towards, its value in the parent's nearest row of the data."""
    children, rng, n = guide.archive.actions[parents], guide.rng, len(parents)
    nearest = guide.task.metric.data[guide.archive.nearest[parents]]
    apart = differences(children, nearest, guide.task.metric.scale) * guide.grid.movable
    rows, j = np.arange(n), _pick(guide, np.sqrt(apart))
    share = np.where(guide.can_slide[j] & (rng.random(n) < 0.3), rng.random(n), 0)
    children[rows, j] = nearest[rows, j] + share * (children[rows, j] - nearest[rows, j])
    return children


def borrow(guide: Guide, parents: Ints) -> Floats:
    """Copy from a near row of the data the few features in which it differs most."""
    neighbours, rng, n = guide.task.metric, guide.rng, len(parents)
    rank = (min(len(neighbours.order), NEARBY) ** rng.random(n)).astype(int) - 1
    donors = np.where(rng.random(n) < 0.5, guide.archive.nearest[parents], neighbours.order[rank])
    values = neighbours.data[donors]
    values = np.where(guide.grid.movable & (values != MISSING), values, guide.start)
    apart = differences(values, guide.start, guide.task.metric.scale)
    helps = guide.curves.effects(values) / guide.shortfall
    appeal = apart * rng.lognormal(0, 0.3, apart.shape) + helps * rng.random((n, 1)) ** 2
    place = np.argsort(np.where(apart > 0, -appeal, np.inf), kind="stable").argsort(axis=1)
    n_copied = np.ceil((apart > 0).sum(axis=1) * rng.random(n) ** 1.3)
    children = np.where(place < n_copied[:, None], values, guide.start)
    allowed = (children != guide.start) | (rng.random((n, 1)) < 0.5)
    return guide.land(children, parents, allowed)


def mend(guide: Guide, parents: Ints) -> Floats:
    """Push a miss on the front, which often lies near the data, just across the decision."""
    return guide.land(guide.archive.actions[parents], parents)


def _pick(guide: Guide, weights: Floats | Mask) -> Ints:
    """One column per row, among those with weight; the heavier, the likelier."""
    return (guide.rng.random(weights.shape) * weights).argmax(axis=1)


def _with_one_undone(guide: Guide, parents: Ints) -> tuple[Floats, Mask]:
    actions = guide.archive.actions[parents]
    chosen = _pick(guide, actions != guide.start)[:, None] == np.arange(len(guide.x))
    return np.where(chosen, guide.start, actions), chosen
