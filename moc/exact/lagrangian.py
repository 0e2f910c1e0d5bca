"""A Lagrangian bound on what the trees can give within a radius and a cap.

Each tree picks its own leaf, and each feature its own piece. A tree pays a toll for each side of a
split that it takes, and a feature earns the tolls of the sides that it is on. Distance is taxed. In
a real row they agree, so with any tolls and tax the sum of their bests is at least its surplus.
Subgradient steps lower that sum, and once it is below 0 no row meets the inequalities.
"""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.common.jit import jit
from moc.exact.tree_walks import ReachableNodes
from moc.models.compiled.split_sides import NONE, SplitSides

# BranchAndBound makes up for a bound that has not converged, so little depends on these.
_STEPS, _STRIDE, _MOMENTUM, _OVERSHOOT = 50, 0.7, 0.7, 0.1
_ROUNDING = 1e-12


class Box(NamedTuple):
    """The bins that are still allowed."""

    starts: Ints  # of each feature's bins
    cost: Floats  # as a share of the radius; infinite if it is not allowed
    own: Ints  # per feature; NONE if it must change
    n_free: int  # how many of the others may change


class Multipliers(NamedTuple):
    tolls: Floats  # per inner node and side
    tax: Floats  # of length 1
    shares: Floats  # of the inequalities, which are summed into one


class Findings(NamedTuple):
    is_hopeless: Mask  # per piece
    usage: Floats  # per piece: how often its feature picked it
    dispute: Floats  # per split: the tolls on which trees and features disagreed
    point: Ints  # the cheapest pick that met the inequalities; empty if none did


@jit
def descend(
    reachable: ReachableNodes,
    inner: Ints,
    sides: SplitSides,
    values: Floats,
    box: Box,
    best: Multipliers,
) -> Findings:
    """``values`` has a column per demand, which asks for a sum of 0. Improves ``best``."""
    n_bins, n_splits = len(box.cost), len(sides.first)
    is_hopeless, usage, dispute = (
        np.zeros(n_bins, np.bool_),
        np.zeros(n_bins),
        np.zeros(n_splits),
    )
    tolls, tax, shares = best.tolls.copy(), best.tax[0], best.shares.copy()
    toll_pull, tax_pull, share_pull = np.zeros(tolls.shape), 0.0, np.zeros(len(shares))
    way, is_on = np.empty(len(inner), np.intp), np.empty(len(reachable.split) + 1, np.bool_)
    least, least_cost = np.inf, 1.0
    found: Ints = np.empty(0, np.intp)
    for _ in range(_STEPS):
        bound = tax + _pick_leaves(reachable, inner, values, shares, tolls, way)
        worth = _earnings(reachable, inner, sides, tolls, box, tax)
        point, regret, total = _pick_bins(worth, box)
        bound += total + _ROUNDING * (1 + tax + abs(total))
        for piece in range(n_bins):
            is_hopeless[piece] |= regret[piece] > bound
        if bound < 0:
            break
        if bound < least:
            least, best.tax[0] = bound, tax
            _copy(tolls.ravel(), best.tolls.ravel())
            _copy(shares, best.shares)

        cost, taken = 0.0, _sides_taken(sides, point)
        for piece in point:
            cost += box.cost[piece]
            usage[piece] += 1 / _STEPS
        if cost <= least_cost and _meets(reachable, values, taken):
            least_cost, found = cost, point

        tax_pull = _MOMENTUM * tax_pull + 1 - cost
        norm, is_on[:] = tax_pull**2, False
        is_on[: reachable.n_trees] = True
        for i in range(len(inner)):
            node, split = inner[i], reachable.split[inner[i]]
            is_on[reachable.children[node, way[i]]] = is_on[node]
            if is_on[node] and way[i] != taken[split]:
                dispute[split] += tolls[i, 0] + tolls[i, 1] + _ROUNDING
            for side in range(2):
                pull = _MOMENTUM * toll_pull[i, side] + (taken[split] == side)
                pull -= is_on[node] and way[i] == side
                toll_pull[i, side] = min(pull, 0.0) if tolls[i, side] == 0 else pull
                norm += toll_pull[i, side] ** 2
        if len(shares) > 1:
            norm += _pull_shares(values, is_on, shares, share_pull)
        if norm == 0:
            break
        stride = _STRIDE * (bound + _OVERSHOOT * least) / norm  # Polyak's, aimed just below 0
        tax = max(tax - stride * tax_pull, 0.0)
        _step(tolls.ravel(), toll_pull.ravel(), stride)
        _step(shares, share_pull, stride)
        total = shares.sum()
        for demand in range(len(shares)):
            shares[demand] = shares[demand] / total if total else 1 / len(shares)
    return Findings(is_hopeless, usage, dispute, found)


@jit
def _pick_leaves(
    reachable: ReachableNodes, inner: Ints, values: Floats, shares: Floats, tolls: Floats, way: Ints
) -> float:
    """Sets each node's best ``way``. Returns the sum of the trees' bests."""
    best = np.zeros(len(values) + 1)
    best[NONE] = -np.inf
    for demand in range(len(shares)):
        for node in range(len(values)):
            best[node] += values[node, demand] * shares[demand]
    for i in range(len(inner) - 1, -1, -1):
        left = best[reachable.children[inner[i], 0]] - tolls[i, 0]
        right = best[reachable.children[inner[i], 1]] - tolls[i, 1]
        best[inner[i]], way[i] = max(left, right), right > left
    return best[: reachable.n_trees].sum()


@jit
def _earnings(
    reachable: ReachableNodes, inner: Ints, sides: SplitSides, tolls: Floats, box: Box, tax: float
) -> Floats:
    """Per piece, after tax."""
    worth = np.zeros(len(box.cost))
    for i in range(len(inner)):
        split = reachable.split[inner[i]]
        side = sides.first[split]
        worth[box.starts[sides.feature[split]]] += tolls[i, side]
        for flip in range(sides.starts[split], sides.starts[split + 1]):
            worth[sides.flips[flip]] += tolls[i, 1 - side] - tolls[i, side]
            side = 1 - side
    for j in range(len(box.own)):
        earned = 0.0
        for piece in range(box.starts[j], box.starts[j + 1]):
            earned += worth[piece]
            worth[piece] = earned - tax * box.cost[piece] if box.cost[piece] < np.inf else -np.inf
    return worth


@jit
def _pick_bins(worth: Floats, box: Box) -> tuple[Ints, Floats, float]:
    """The best bins within the cap, the least that any other loses on them, and their sum."""
    point, gain = np.empty(len(box.own), np.intp), np.zeros(len(box.own))
    n_changes, total, runner_up = 0, 0.0, 0.0
    for j, own in enumerate(box.own):
        point[j] = box.starts[j] if own == NONE else own
        for piece in range(box.starts[j], box.starts[j + 1]):
            point[j] = piece if worth[piece] > worth[point[j]] else point[j]
        gain[j] = 0.0 if own == NONE else worth[point[j]] - worth[own]
        n_changes += gain[j] > 0
    for _ in range(n_changes - box.n_free):
        weakest = NONE
        for j in range(len(gain)):
            weakest = j if gain[j] > 0 and (weakest == NONE or gain[j] < gain[weakest]) else weakest
        runner_up, gain[weakest], point[weakest] = gain[weakest], 0.0, box.own[weakest]
    regret = np.empty(len(worth))
    for j, own in enumerate(box.own):
        total += worth[point[j]]
        for piece in range(box.starts[j], box.starts[j + 1]):
            # One more change displaces another, and one fewer lets the runner-up in.
            more = 0 if own == NONE else 1 * (piece != own) - 1 * (point[j] != own)
            regret[piece] = worth[point[j]] - worth[piece] + more * runner_up
    return point, regret, total


@jit
def _sides_taken(sides: SplitSides, point: Ints) -> Ints:
    taken = sides.first.copy()
    for split, j in enumerate(sides.feature):
        for flip in range(sides.starts[split], sides.starts[split + 1] * (j != NONE)):
            taken[split] ^= sides.flips[flip] <= point[j]
    return taken


@jit
def _meets(reachable: ReachableNodes, values: Floats, taken: Ints) -> bool:
    for demand in range(values.shape[1]):
        surplus = 0.0
        for node in range(reachable.n_trees):
            while node != NONE and reachable.split[node] != NONE:
                node = reachable.children[node, taken[reachable.split[node]]]
            surplus += -np.inf if node == NONE else values[node, demand]
        if surplus < 0:
            return False
    return True


@jit
def _pull_shares(values: Floats, is_on: Mask, shares: Floats, pull: Floats) -> float:
    """Towards the inequalities that the trees' picks serve worst. Returns the squared length."""
    surplus, level, norm = np.zeros(len(shares)), 0.0, 0.0
    for demand in range(len(shares)):
        for node in range(len(values)):
            surplus[demand] += values[node, demand] * is_on[node]
        level += surplus[demand] * shares[demand]
    for demand in range(len(shares)):
        each = _MOMENTUM * pull[demand] + surplus[demand] - level
        pull[demand] = min(each, 0.0) if shares[demand] == 0 else each
        norm += pull[demand] ** 2
    return norm


@jit
def _step(multipliers: Floats, pull: Floats, stride: float) -> None:
    for i in range(len(multipliers)):
        multipliers[i] = max(multipliers[i] - stride * pull[i], 0.0)


@jit
def _copy(source: Floats, target: Floats) -> None:
    """Assigning to a slice would add seconds to the compilation."""
    for i in range(len(source)):
        target[i] = source[i]
