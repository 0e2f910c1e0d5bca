"""Compiled walks through the trees of a subproblem, whose splits are tests on bins.

They prune the trees to a radius, find the leaves of points, and score the beam search's moves.
"""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints
from moc.common.jit import jit, kernel
from moc.models.compiled.split_sides import NONE, SplitSides

NO_CHANGE = -1.0
"""Marks the cost of the side on which the original lies. It is not 0, as a change may cost 0."""
_FEATURE, _FIRST, _FLIPS, _END, _PARENT, _LEFT = range(6)  # the columns of ``packed``
_ORIGIN, _SPLIT, _ABOVE, _TREE, _CHANGES, _CHILDREN = range(6)  # the columns in ``_gather``


class ReachableNodes(NamedTuple):
    """The tree nodes that some row within a radius and a cap can reach.

    Each array has an entry per node. The roots come first, and parents come before their children.
    """

    origin: Ints  # the node's position in the trees that were pruned
    split: Ints  # NONE for a leaf
    children: Ints  # left and right; NONE for a child that is out of reach
    parent: Ints
    tree: Ints
    n_trees: int


def within_reach(
    roots: Ints,
    children: Ints,
    splits: Ints,
    sides: SplitSides,
    side_costs: Floats,
    radius: float,
    cap: int,
) -> ReachableNodes:
    """Prune the trees to the radius and the cap, and skip the splits that all bins pass alike.

    ``side_costs`` has the least cost of each side of each split.
    """
    n = 2 * len(splits) + 1
    nodes, costs = np.empty((n, _CHILDREN + 2), np.intp), np.empty((n, 2))
    nodes[: len(roots)], costs[: len(roots)] = NONE, 0
    nodes[: len(roots), [_ORIGIN, _TREE, _CHANGES]] = np.transpose(
        [roots, np.arange(len(roots)), 0 * roots]
    )
    tests = sides.feature, sides.first, side_costs
    size = _gather(nodes, costs, len(roots), children, splits, *tests, float(radius), cap)
    origin, split, parent, tree = nodes[:size, :_CHANGES].T.copy()
    return ReachableNodes(origin, split, nodes[:size, _CHILDREN:].copy(), parent, tree, len(roots))


@kernel
def _gather(
    nodes: Ints,
    costs: Floats,
    size: int,
    children: Ints,
    splits: Ints,
    feature: Ints,
    first: Ints,
    side_costs: Floats,
    radius: float,
    cap: int,
) -> int:
    """Append all reachable nodes to the ``size`` roots, breadth first, and return their number.

    A node's two ``costs`` are that of the side which leads to it, and that of its whole path. A
    feature that is tested several times on a path counts once, at its highest cost.
    """
    at = 0
    while at < size:
        node, split = nodes[at, _ORIGIN], NONE
        while node != NONE:
            split = splits[node]
            if split == NONE or feature[split] != NONE:
                break
            node, split = children[node, first[split]], NONE
        nodes[at, _ORIGIN], nodes[at, _SPLIT] = node, split
        feature_cost, above = NO_CHANGE, at
        while split != NONE and nodes[above, _ABOVE] != NONE:
            if feature[nodes[nodes[above, _ABOVE], _SPLIT]] == feature[split]:
                feature_cost = max(feature_cost, costs[above, 0])
            above = nodes[above, _ABOVE]
        for side in range(2):
            nodes[at, _CHILDREN + side] = NONE
            if split != NONE:
                side_cost = side_costs[split, side]
                path_cost = costs[at, 1] + max(side_cost - max(feature_cost, 0.0), 0.0)
                n_changes = nodes[at, _CHANGES] + (
                    (feature_cost == NO_CHANGE) & (side_cost != NO_CHANGE)
                )
                if (path_cost <= radius) & (n_changes <= cap):
                    costs[size, 0], costs[size, 1] = side_cost, path_cost
                    nodes[size, _ORIGIN], nodes[size, _ABOVE] = children[node, side], at
                    nodes[size, _TREE], nodes[size, _CHANGES] = nodes[at, _TREE], n_changes
                    nodes[at, _CHILDREN + side] = size
                    size += 1
        at += 1
    return size


@jit
def leaves_of(reachable: ReachableNodes, sides: SplitSides, points: Ints) -> Ints:
    """The leaf of each point in each tree; NONE if that leaf is out of reach."""
    leaves = np.empty((len(points), reachable.n_trees), np.intp)
    for tree in range(reachable.n_trees):
        for i in range(len(points)):
            node = tree
            while node != NONE and reachable.split[node] != NONE:
                split = reachable.split[node]
                side, b = sides.first[split], points[i, sides.feature[split]]
                for flip in range(sides.starts[split], sides.starts[split + 1]):
                    side ^= sides.flips[flip] <= b
                node = reachable.children[node, side]
            leaves[i, tree] = node
    return leaves


def packed(reachable: ReachableNodes, sides: SplitSides) -> Ints:
    """A table with all that a walk needs of each node. An extra last row is a leaf for NONE."""
    ends = sides.starts[:-1], sides.starts[1:]
    tests = np.vstack([np.column_stack([sides.feature, sides.first, *ends]), np.full(4, NONE)])
    nodes = np.column_stack([tests[reachable.split], reachable.parent, reachable.children])
    return np.vstack([nodes, np.full(nodes.shape[1], NONE)]).astype(np.int32)


@kernel
def move_into(nodes: Ints, flips: Ints, points: Ints, leaves: Ints) -> None:
    """Move each point, in place, just across the splits that keep it from its given leaf."""
    for i in range(len(points)):
        node = leaves[i]
        while nodes[node, _PARENT] != NONE:
            above = nodes[node, _PARENT]
            side, j = nodes[above, _FIRST], nodes[above, _FEATURE]
            across = flips[nodes[above, _FLIPS]]
            for flip in range(nodes[above, _FLIPS], nodes[above, _END]):
                if flips[flip] <= points[i, j]:
                    side, across = 1 - side, flips[flip] - 1
            if nodes[above, _LEFT + side] != node:
                points[i, j] = across
            node = above


@kernel
def add_move_differences(
    nodes: Ints,
    flips: Ints,
    values: Floats,
    starts: Ints,
    points: Ints,
    leaves: Ints,
    scratch: Ints,
    differences: Floats,
) -> None:
    """Add, per point and bin, how much more the trees give there than in the bin before it.

    A running sum of ``differences`` then gives the point's score after each single move. Only a
    feature that is tested on the point's path through a tree can take it to another leaf.
    ``leaves`` gets each point's own leaf in each tree.
    """
    n_features = len(starts) - 1
    # The first rows of ``scratch`` hold each feature's range of bins that keep to the path so far.
    # The rest are a stack of the ranges that left the path, each with the node at which it did.
    for j in range(n_features):
        scratch[j, 0], scratch[j, 1] = starts[j], starts[j + 1]
    for tree in range(leaves.shape[1]):
        for i in range(len(points)):
            own, size = tree, n_features
            while nodes[own, _FEATURE] != NONE:
                side, j = nodes[own, _FIRST], nodes[own, _FEATURE]
                for flip in range(nodes[own, _FLIPS], nodes[own, _END]):
                    at = flips[flip]
                    is_above = 1 * (at > points[i, j])
                    side ^= 1 - is_above
                    if (scratch[j, 0] < at) & (at < scratch[j, 1]):
                        scratch[size, is_above], scratch[size, 2] = scratch[j, is_above], own
                        scratch[size, 1 - is_above] = scratch[j, is_above] = at
                        size += 1
                own = nodes[own, _LEFT + side]
            leaves[i, tree] = own
            for k in range(values.shape[1]):
                differences[i, 0, k] += values[own, k]
            while size > n_features:
                size -= 1
                low, high, node = scratch[size, 0], scratch[size, 1], scratch[size, 2]
                moved = nodes[node, _FEATURE]
                scratch[moved, 0], scratch[moved, 1] = starts[moved], starts[moved + 1]
                while nodes[node, _FEATURE] != NONE:
                    side, j = nodes[node, _FIRST], nodes[node, _FEATURE]
                    b = low if j == moved else points[i, j]
                    for flip in range(nodes[node, _FLIPS], nodes[node, _END]):
                        at = flips[flip]
                        side ^= at <= b
                        # Only a split on the moved feature can fall inside the range.
                        if (low < at) & (at < high):
                            scratch[size, 0], scratch[size, 1], scratch[size, 2] = at, high, node
                            size, high = size + 1, at
                    node = nodes[node, _LEFT + side]
                for k in range(values.shape[1]):
                    gain = values[node, k] - values[own, k]
                    differences[i, low, k] += gain
                    differences[i, high, k] -= gain
