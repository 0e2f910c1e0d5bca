"""The leaves that a box reaches, and where the part of the box in each starts and stops."""

import numpy as np

from moc.common.arrays import Floats, Ints
from moc.common.jit import kernel
from moc.models.compiled.model import CompiledModel
from moc.models.parsing.ensemble import LEAF

_NODES_PER_TREE = 64  # a first guess, which is doubled until there is room
_START, _STOP = range(2)


def leaves_in(
    compiled: CompiledModel, row: Floats, features: Ints, starts: Floats, stops: Floats
) -> tuple[Ints, Floats, Floats]:
    """In the box, ``features`` run from ``starts`` to just below ``stops``. The rest is ``row``."""
    ensemble, table = compiled.parsed.ensemble, compiled.bin_table
    axis_of = np.full(len(row), -1)
    axis_of[features] = np.arange(len(features))
    sides, n_roots = table.sides, len(ensemble.roots)
    splits = ensemble.split, ensemble.children, sides.feature, sides.first, sides.starts
    room, n = n_roots * _NODES_PER_TREE // 2, -1
    while n < 0:
        room *= 2
        nodes, ends = np.empty(room, dtype=np.intp), np.empty((room, 2, len(features)))
        nodes[:n_roots], ends[:n_roots] = ensemble.roots, [starts, stops]
        n = n_roots and _descend(*splits, table.flip_values, row, axis_of, nodes, ends, n_roots)
    is_leaf = np.flatnonzero(ensemble.split[nodes[:n]] == LEAF)
    return nodes[is_leaf], ends[is_leaf, _START], ends[is_leaf, _STOP]


@kernel
def _descend(
    split_of: Ints,
    children: Ints,
    feature_of: Ints,
    first_side: Ints,
    first_flip: Ints,
    flips: Floats,
    row: Floats,
    axis_of: Ints,
    nodes: Ints,
    ends: Floats,
    n: int,
) -> int:
    """Append the children of each of the ``n`` nodes. Returns their number, or -1 for lack of room.

    A part of the box is divided wherever its node's split flips sides.
    """
    for i in range(len(nodes)):
        if i == n:
            break
        split = split_of[nodes[i]]
        if split == LEAF:
            continue
        axis, flip, last = axis_of[feature_of[split]], first_flip[split], first_flip[split + 1]
        start = row[feature_of[split]] if axis < 0 else ends[i, _START, axis]
        while flip < last and flips[flip] <= start:
            flip += 1
        while True:
            if n == len(nodes):
                return -1
            nodes[n] = children[nodes[i], first_side[split] ^ (flip - first_flip[split]) % 2]
            for k in range(ends.shape[2]):
                ends[n, _START, k], ends[n, _STOP, k] = ends[i, _START, k], ends[i, _STOP, k]
            n += 1
            if axis < 0:
                break
            ends[n - 1, _START, axis] = start
            if flip == last or flips[flip] >= ends[i, _STOP, axis]:
                break
            ends[n - 1, _STOP, axis] = start = flips[flip]
            flip += 1
    return n
