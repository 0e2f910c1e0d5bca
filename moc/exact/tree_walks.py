"""Compiled walks through trees whose splits are put in terms of one row's bins."""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints
from moc.common.jit import jit, kernel
from moc.models.compiled.split_sides import NONE, SplitSides

STAYS = -1.0
"""The price of the side on which the original lies. It is not 0, which a change may cost."""
_FEATURE, _FIRST, _FLIPS, _END, _PARENT, _LEFT = range(6)  # the columns of ``packed``
_ORIGIN, _SPLIT, _ABOVE, _TREE, _CHANGES, _WAYS = range(6)  # and of the nodes being gathered


class ReachableNodes(NamedTuple):
    """The nodes within reach, parents first. The first of them are the roots."""

    origin: Ints  # the ensemble's node
    split: Ints  # NONE for a leaf
    children: Ints  # NONE where one is out of reach
    parent: Ints
    tree: Ints
    n_trees: int


def within_reach(
    roots: Ints,
    children: Ints,
    splits: Ints,
    sides: SplitSides,
    prices: Floats,
    radius: float,
    cap: int,
) -> ReachableNodes:
    """``prices`` has the least cost of each side of each split."""
    n = 2 * len(splits) + 1
    nodes, costs = np.empty((n, _WAYS + 2), np.intp), np.empty((n, 2))
    nodes[: len(roots)], costs[: len(roots)] = NONE, 0
    nodes[: len(roots), [_ORIGIN, _TREE, _CHANGES]] = np.transpose(
        [roots, np.arange(len(roots)), 0 * roots]
    )
    tests = sides.feature, sides.first, prices
    size = _gather(nodes, costs, len(roots), children, splits, *tests, float(radius), cap)
    origin, split, parent, tree = nodes[:size, :_CHANGES].T.copy()
    return ReachableNodes(origin, split, nodes[:size, _WAYS:].copy(), parent, tree, len(roots))


@kernel
def _gather(
    nodes: Ints,
    costs: Floats,
    size: int,
    children: Ints,
    splits: Ints,
    feature: Ints,
    first: Ints,
    prices: Floats,
    radius: float,
    cap: int,
) -> int:
    """A node's ``costs`` are the price of the side that leads to it, and all that was spent."""
    at = 0
    while at < size:
        node, split = nodes[at, _ORIGIN], NONE
        while node != NONE:
            split = splits[node]
            if split == NONE or feature[split] != NONE:
                break
            node, split = children[node, first[split]], NONE
        nodes[at, _ORIGIN], nodes[at, _SPLIT] = node, split
        paid, above = STAYS, at
        while split != NONE and nodes[above, _ABOVE] != NONE:
            if feature[nodes[nodes[above, _ABOVE], _SPLIT]] == feature[split]:
                paid = max(paid, costs[above, 0])
            above = nodes[above, _ABOVE]
        for side in range(2):
            nodes[at, _WAYS + side] = NONE
            if split != NONE:
                price = prices[split, side]
                spent = costs[at, 1] + max(price - max(paid, 0.0), 0.0)
                n_changes = nodes[at, _CHANGES] + ((paid == STAYS) & (price != STAYS))
                if (spent <= radius) & (n_changes <= cap):
                    costs[size, 0], costs[size, 1] = price, spent
                    nodes[size, _ORIGIN], nodes[size, _ABOVE] = children[node, side], at
                    nodes[size, _TREE], nodes[size, _CHANGES] = nodes[at, _TREE], n_changes
                    nodes[at, _WAYS + side] = size
                    size += 1
        at += 1
    return size


@jit
def leaves_of(reachable: ReachableNodes, sides: SplitSides, points: Ints) -> Ints:
    """Per row of bins and per tree; NONE if it is out of reach."""
    leaves = np.empty((len(points), reachable.n_trees), np.intp)
    for tree in range(reachable.n_trees):
        for i in range(len(points)):
            node = tree
            while node != NONE and reachable.split[node] != NONE:
                split = reachable.split[node]
                side, piece = sides.first[split], points[i, sides.feature[split]]
                for flip in range(sides.starts[split], sides.starts[split + 1]):
                    side ^= sides.flips[flip] <= piece
                node = reachable.children[node, side]
            leaves[i, tree] = node
    return leaves


def packed(reachable: ReachableNodes, sides: SplitSides) -> Ints:
    """All that a walk needs of each node in one line. A last line is the leaf for NONE."""
    ends = sides.starts[:-1], sides.starts[1:]
    tests = np.vstack([np.column_stack([sides.feature, sides.first, *ends]), np.full(4, NONE)])
    nodes = np.column_stack([tests[reachable.split], reachable.parent, reachable.children])
    return np.vstack([nodes, np.full(nodes.shape[1], NONE)]).astype(np.int32)


@kernel
def move_into(nodes: Ints, flips: Ints, points: Ints, leaves: Ints) -> None:
    """Take each row just across the splits that keep it from its leaf."""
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
def add_steps(
    nodes: Ints,
    flips: Ints,
    values: Floats,
    starts: Ints,
    points: Ints,
    leaves: Ints,
    scratch: Ints,
    steps: Floats,
) -> None:
    """Per row and piece: how much more the trees give there than at the piece before it.

    So a running sum gives the row's score after each single move. Only a feature on its own path
    through a tree can take it to another leaf. ``leaves`` gets each row's own in each tree.
    """
    n_features = len(starts) - 1
    # Its first lines have the bins of each feature that keep to the path so far. The others are
    # the bins that have left it, and the node at which they did.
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
            for line in range(values.shape[1]):
                steps[i, 0, line] += values[own, line]
            while size > n_features:
                size -= 1
                low, high, node = scratch[size, 0], scratch[size, 1], scratch[size, 2]
                moved = nodes[node, _FEATURE]
                scratch[moved, 0], scratch[moved, 1] = starts[moved], starts[moved + 1]
                while nodes[node, _FEATURE] != NONE:
                    side, j = nodes[node, _FIRST], nodes[node, _FEATURE]
                    piece = low if j == moved else points[i, j]
                    for flip in range(nodes[node, _FLIPS], nodes[node, _END]):
                        at = flips[flip]
                        side ^= at <= piece
                        if (low < at) & (at < high):  # only a split on the moved feature can be
                            scratch[size, 0], scratch[size, 1], scratch[size, 2] = at, high, node
                            size, high = size + 1, at
                    node = nodes[node, _LEFT + side]
                for line in range(values.shape[1]):
                    gain = values[node, line] - values[own, line]
                    steps[i, low, line] += gain
                    steps[i, high, line] -= gain
