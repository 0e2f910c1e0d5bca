"""A Lagrangian bound on the score that the trees can reach within a radius and a cap.

The relaxation lets each tree pick its own leaf, and each feature its own bin. Three kinds of
Lagrange multipliers stand for the constraints that this drops:

- A side multiplier, for each side of each node's split, is subtracted for a tree that takes that
  side, and added for the feature if its bin lies on that side.
- The cost multiplier penalises cost beyond the radius.
- The weights sum several inequalities into one.

For a real row the trees and the features agree. So under any multipliers, the sum of their best
picks is at least the row's surplus over the inequalities. Subgradient steps lower that sum, and
once it is below 0, no row meets the inequalities.
"""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.common.jit import jit
from moc.exact.tree_walks import ReachableNodes
from moc.models.compiled.split_sides import NONE, SplitSides

# Branching makes up for a bound that has not converged, so little depends on these settings.
_STEPS, _STEP_SCALE, _MOMENTUM, _OVERSHOOT = 50, 0.7, 0.7, 0.1
_ROUNDING = 1e-12  # the relative allowance for rounding in the bound


class Box(NamedTuple):
    """The bins that one branch of the search still allows."""

    starts: Ints  # the position of each feature's first bin, and then the number of bins
    cost: Floats  # per bin, as a share of the radius; infinite for a bin that is not allowed
    own: Ints  # per feature, the bin of the original's value; NONE if the feature must change
    n_free: int  # how many features may change besides those that must


class Multipliers(NamedTuple):
    """The Lagrange multipliers. All are arrays, so that compiled code can update them in place."""

    side_multipliers: Floats  # per inner node and side
    cost_multiplier: Floats  # a single number
    weights: Floats  # per linear inequality; they sum to 1


class DualResult(NamedTuple):
    """What the subgradient steps found, for pruning and for choosing where to branch."""

    is_pruned: Mask  # per bin: whether the bound shows that no answer uses it
    pick_rate: Floats  # per bin: the share of the steps in which its feature picked it
    disagreement: Floats  # per split: its multipliers, summed whenever tree and feature differed
    point: Ints  # the cheapest picked point that met the inequalities; empty if none did


@jit
def minimize_dual(
    reachable: ReachableNodes,
    inner: Ints,
    sides: SplitSides,
    values: Floats,
    box: Box,
    best: Multipliers,
) -> DualResult:
    """Lower the bound by subgradient steps from ``best``, which gets the best multipliers found.

    ``inner`` lists the nodes that are not leaves. ``values`` has a row per node and a column per
    linear inequality, which holds if the values of a row's leaves sum to at least 0.
    """
    n_bins, n_splits = len(box.cost), len(sides.first)
    is_pruned = np.zeros(n_bins, np.bool_)
    pick_rate, disagreement = np.zeros(n_bins), np.zeros(n_splits)
    side_multipliers = best.side_multipliers.copy()
    side_subgradient = np.zeros(side_multipliers.shape)
    cost_multiplier, cost_subgradient = best.cost_multiplier[0], 0.0
    weights, weight_subgradient = best.weights.copy(), np.zeros(len(best.weights))
    way, is_on = np.empty(len(inner), np.intp), np.empty(len(reachable.split) + 1, np.bool_)
    least_bound, least_cost = np.inf, 1.0
    found: Ints = np.empty(0, np.intp)
    for _ in range(_STEPS):
        from_trees = _pick_leaves(reachable, inner, values, weights, side_multipliers, way)
        bound = cost_multiplier + from_trees
        terms = _bin_terms(reachable, inner, sides, side_multipliers, box, cost_multiplier)
        point, reduced_cost, total = _pick_bins(terms, box)
        bound += total + _ROUNDING * (1 + cost_multiplier + abs(total))
        for b in range(n_bins):
            is_pruned[b] |= reduced_cost[b] > bound
        if bound < 0:
            break
        if bound < least_bound:
            least_bound, best.cost_multiplier[0] = bound, cost_multiplier
            _copy(side_multipliers.ravel(), best.side_multipliers.ravel())
            _copy(weights, best.weights)

        cost, taken = 0.0, _sides_taken(sides, point)
        for b in point:
            cost += box.cost[b]
            pick_rate[b] += 1 / _STEPS
        if cost <= least_cost and _meets(reachable, values, taken):
            least_cost, found = cost, point

        # The subgradients are smoothed with momentum. ``is_on`` marks the trees' picked paths.
        cost_subgradient = _MOMENTUM * cost_subgradient + 1 - cost
        norm, is_on[:] = cost_subgradient**2, False
        is_on[: reachable.n_trees] = True
        for i in range(len(inner)):
            node, split = inner[i], reachable.split[inner[i]]
            is_on[reachable.children[node, way[i]]] = is_on[node]
            if is_on[node] and way[i] != taken[split]:
                disagreement[split] += side_multipliers[i, 0] + side_multipliers[i, 1] + _ROUNDING
            for side in range(2):
                smoothed = _MOMENTUM * side_subgradient[i, side] + (taken[split] == side)
                smoothed -= is_on[node] and way[i] == side
                side_subgradient[i, side] = (
                    min(smoothed, 0.0) if side_multipliers[i, side] == 0 else smoothed
                )
                norm += side_subgradient[i, side] ** 2
        if len(weights) > 1:
            norm += _update_weight_subgradient(values, is_on, weights, weight_subgradient)
        if norm == 0:
            break
        # This is Polyak's step size, aimed at a bound just below 0.
        step_size = _STEP_SCALE * (bound + _OVERSHOOT * least_bound) / norm
        cost_multiplier = max(cost_multiplier - step_size * cost_subgradient, 0.0)
        _step(side_multipliers.ravel(), side_subgradient.ravel(), step_size)
        _step(weights, weight_subgradient, step_size)
        total = weights.sum()
        for k in range(len(weights)):
            weights[k] = weights[k] / total if total else 1 / len(weights)
    return DualResult(is_pruned, pick_rate, disagreement, found)


@jit
def _pick_leaves(
    reachable: ReachableNodes,
    inner: Ints,
    values: Floats,
    weights: Floats,
    side_multipliers: Floats,
    way: Ints,
) -> float:
    """Write each inner node's better side into ``way``, and return the sum of the trees' optima."""
    best = np.zeros(len(values) + 1)
    best[NONE] = -np.inf
    for k in range(len(weights)):
        for node in range(len(values)):
            best[node] += values[node, k] * weights[k]
    for i in range(len(inner) - 1, -1, -1):
        left = best[reachable.children[inner[i], 0]] - side_multipliers[i, 0]
        right = best[reachable.children[inner[i], 1]] - side_multipliers[i, 1]
        best[inner[i]], way[i] = max(left, right), right > left
    return best[: reachable.n_trees].sum()


@jit
def _bin_terms(
    reachable: ReachableNodes,
    inner: Ints,
    sides: SplitSides,
    side_multipliers: Floats,
    box: Box,
    cost_multiplier: float,
) -> Floats:
    """Each bin's term in the Lagrangian: the multipliers of its sides, less its cost penalty."""
    terms = np.zeros(len(box.cost))
    for i in range(len(inner)):
        split = reachable.split[inner[i]]
        side = sides.first[split]
        terms[box.starts[sides.feature[split]]] += side_multipliers[i, side]
        for flip in range(sides.starts[split], sides.starts[split + 1]):
            terms[sides.flips[flip]] += side_multipliers[i, 1 - side] - side_multipliers[i, side]
            side = 1 - side
    for j in range(len(box.own)):
        total = 0.0
        for b in range(box.starts[j], box.starts[j + 1]):
            total += terms[b]
            terms[b] = total - cost_multiplier * box.cost[b] if box.cost[b] < np.inf else -np.inf
    return terms


@jit
def _pick_bins(terms: Floats, box: Box) -> tuple[Ints, Floats, float]:
    """The best point within the cap, each bin's reduced cost, and the sum of the point's terms.

    The reduced cost is the least by which that sum falls if the bin has to be picked.
    """
    point, gain = np.empty(len(box.own), np.intp), np.zeros(len(box.own))
    n_changes, total, runner_up = 0, 0.0, 0.0
    for j, own in enumerate(box.own):
        point[j] = box.starts[j] if own == NONE else own
        for b in range(box.starts[j], box.starts[j + 1]):
            point[j] = b if terms[b] > terms[point[j]] else point[j]
        gain[j] = 0.0 if own == NONE else terms[point[j]] - terms[own]
        n_changes += gain[j] > 0
    for _ in range(n_changes - box.n_free):
        weakest = NONE
        for j in range(len(gain)):
            weakest = j if gain[j] > 0 and (weakest == NONE or gain[j] < gain[weakest]) else weakest
        runner_up, gain[weakest], point[weakest] = gain[weakest], 0.0, box.own[weakest]
    reduced_cost = np.empty(len(terms))
    for j, own in enumerate(box.own):
        total += terms[point[j]]
        for b in range(box.starts[j], box.starts[j + 1]):
            # One more change displaces another, and one fewer lets the runner-up in.
            more = 0 if own == NONE else 1 * (b != own) - 1 * (point[j] != own)
            reduced_cost[b] = terms[point[j]] - terms[b] + more * runner_up
    return point, reduced_cost, total


@jit
def _sides_taken(sides: SplitSides, point: Ints) -> Ints:
    """The side of each split on which the point lies."""
    taken = sides.first.copy()
    for split, j in enumerate(sides.feature):
        for flip in range(sides.starts[split], sides.starts[split + 1] * (j != NONE)):
            taken[split] ^= sides.flips[flip] <= point[j]
    return taken


@jit
def _meets(reachable: ReachableNodes, values: Floats, taken: Ints) -> bool:
    """Whether a row that takes these sides of the splits meets every inequality."""
    for k in range(values.shape[1]):
        surplus = 0.0
        for node in range(reachable.n_trees):
            while node != NONE and reachable.split[node] != NONE:
                node = reachable.children[node, taken[reachable.split[node]]]
            surplus += -np.inf if node == NONE else values[node, k]
        if surplus < 0:
            return False
    return True


@jit
def _update_weight_subgradient(
    values: Floats, is_on: Mask, weights: Floats, subgradient: Floats
) -> float:
    """Update the weights' subgradient in place, and return its squared length.

    A step against it favours the inequalities that the trees' picks serve worst.
    """
    surplus, mean, norm = np.zeros(len(weights)), 0.0, 0.0
    for k in range(len(weights)):
        for node in range(len(values)):
            surplus[k] += values[node, k] * is_on[node]
        mean += surplus[k] * weights[k]
    for k in range(len(weights)):
        each = _MOMENTUM * subgradient[k] + surplus[k] - mean
        subgradient[k] = min(each, 0.0) if weights[k] == 0 else each
        norm += subgradient[k] ** 2
    return norm


@jit
def _step(multipliers: Floats, subgradient: Floats, step_size: float) -> None:
    """Step against the subgradient, and keep the multipliers at 0 or above."""
    for i in range(len(multipliers)):
        multipliers[i] = max(multipliers[i] - step_size * subgradient[i], 0.0)


@jit
def _copy(source: Floats, target: Floats) -> None:
    """Copy in a loop, since assigning to a slice would add seconds to the compilation."""
    for i in range(len(source)):
        target[i] = source[i]
