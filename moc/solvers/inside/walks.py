"""Compiled walks through trees whose splits are put in terms of one row's pieces."""

from typing import NamedTuple

import numpy as np
from numba import njit

from moc.common.arrays import Floats, Ints

NONE = -1
STAYS = -1.0
"""The price of the side on which the original lies. It is not 0, which a change may cost."""


class Sides(NamedTuple):
    """Per split: where its feature's first piece goes, and at which pieces that flips."""

    feature: Ints  # NONE if no piece flips it
    first: Ints  # 0 for left, 1 for right
    starts: Ints  # into the flips
    flips: Ints


class Woods(NamedTuple):
    """The nodes within reach, parents first. The first of them are the roots."""

    origin: Ints  # the ensemble's node
    split: Ints  # NONE for a leaf
    children: Ints  # NONE where one is out of reach
    parent: Ints
    tree: Ints
    n_trees: int


@njit(cache=True, nogil=True)
def within_reach(
    roots: Ints,
    children: Ints,
    splits: Ints,
    sides: Sides,
    prices: Floats,
    radius: float,
    cap: int,
) -> Woods:
    """``prices`` has the least cost of each side of each split."""
    n = 2 * len(splits) + 1
    origin, split, parent = np.empty(n, np.intp), np.empty(n, np.intp), np.empty(n, np.intp)
    ways, n_changes, tree = np.empty((n, 2), np.intp), np.empty(n, np.intp), np.empty(n, np.intp)
    price, spent = np.empty(n), np.empty(n)
    size, at = len(roots), 0
    for i in range(size):
        origin[i], parent[i], tree[i], spent[i], n_changes[i] = roots[i], NONE, i, 0.0, 0
    while at < size:
        node = origin[at]
        while node != NONE and splits[node] != NONE and sides.feature[splits[node]] == NONE:
            node = children[node, sides.first[splits[node]]]
        origin[at], ways[at, 0], ways[at, 1] = node, NONE, NONE
        split[at] = NONE if node == NONE else splits[node]
        if split[at] != NONE:
            paid, above = STAYS, at
            while parent[above] != NONE:
                if sides.feature[split[parent[above]]] == sides.feature[split[at]]:
                    paid = max(paid, price[above])
                above = parent[above]
            for side in range(2):
                price[size] = prices[split[at], side]
                spent[size] = spent[at] + max(price[size] - max(paid, 0.0), 0.0)
                n_changes[size] = n_changes[at] + (paid == STAYS and price[size] != STAYS)
                if spent[size] <= radius and n_changes[size] <= cap:
                    origin[size], parent[size], ways[at, side] = children[node, side], at, size
                    tree[size], size = tree[at], size + 1
        at += 1
    return Woods(origin[:size], split[:size], ways[:size], parent[:size], tree[:size], len(roots))


@njit(cache=True, nogil=True)
def leaves_of(woods: Woods, sides: Sides, points: Ints) -> Ints:
    """Per row of pieces and per tree; NONE if it is out of reach."""
    leaves = np.empty((len(points), woods.n_trees), np.intp)
    for tree in range(woods.n_trees):
        for i in range(len(points)):
            node = tree
            while node != NONE and woods.split[node] != NONE:
                split = woods.split[node]
                side, piece = sides.first[split], points[i, sides.feature[split]]
                for flip in range(sides.starts[split], sides.starts[split + 1]):
                    side ^= sides.flips[flip] <= piece
                node = woods.children[node, side]
            leaves[i, tree] = node
    return leaves


@njit(cache=True, nogil=True)
def move_into(woods: Woods, sides: Sides, points: Ints, leaves: Ints) -> None:
    """Take each row just across the splits that keep it from its leaf."""
    for i in range(len(points)):
        node = leaves[i]
        while woods.parent[node] != NONE:
            above = woods.parent[node]
            split = woods.split[above]
            side, j = sides.first[split], sides.feature[split]
            across = sides.flips[sides.starts[split]]
            for flip in range(sides.starts[split], sides.starts[split + 1]):
                if sides.flips[flip] <= points[i, j]:
                    side, across = 1 - side, sides.flips[flip] - 1
            if woods.children[above, side] != node:
                points[i, j] = across
            node = above


@njit(cache=True, nogil=True)
def steps_from(
    woods: Woods, sides: Sides, values: Floats, starts: Ints, point: Ints, leaves: Ints
) -> Floats:
    """Per piece: how much more the trees give there than at the piece before it.

    So a running sum gives what each single move of the row adds. Only a feature on its own path
    through a tree can take it to another leaf.
    """
    steps = np.zeros((starts[-1] + 1, values.shape[1]))
    waiting = np.empty((starts[-1] + 1, 3), np.intp)  # a node, and the pieces that get there
    topmost = np.empty(len(starts), np.intp)
    for tree, own in enumerate(leaves):
        above = own
        while above != tree:
            above = woods.parent[above]
            topmost[sides.feature[woods.split[above]]] = above
        above = own
        while above != tree:
            above = woods.parent[above]
            moved = sides.feature[woods.split[above]]
            waiting[0, 0], waiting[0, 1], waiting[0, 2] = above, starts[moved], starts[moved + 1]
            size = int(topmost[moved] == above)
            while size:
                size -= 1
                node, low, high = waiting[size, 0], waiting[size, 1], waiting[size, 2]
                while node != NONE and woods.split[node] != NONE:
                    split = woods.split[node]
                    side, j = sides.first[split], sides.feature[split]
                    for flip in range(sides.starts[split], sides.starts[split + 1]):
                        at = sides.flips[flip]
                        if at <= (low if j == moved else point[j]):
                            side = 1 - side
                        elif j == moved and at < high:
                            waiting[size, 0], waiting[size, 1], waiting[size, 2] = node, at, high
                            size, high = size + 1, at
                    node = woods.children[node, side]
                for line in range(values.shape[1] * (node != NONE and node != own)):
                    steps[low, line] += values[node, line] - values[own, line]
                    steps[high, line] -= values[node, line] - values[own, line]
    return steps
