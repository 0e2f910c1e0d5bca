"""A beam search over a terrain of trees. It finds the closest row mostly, and proves nothing."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from moc.common.arrays import TINY, Floats, Ints, Mask
from moc.models.replica.links import Demand
from moc.solvers.inside import walks
from moc.solvers.inside.terrain import Terrain
from moc.solvers.inside.walks import NONE, Sides, Woods

_BANDS = (8, 32)  # of cost; the best rows of each go on, so that cheap starts are not crowded out
_PER_BAND = 2
_LEAPS_PER_BAND, _DRAWS_PER_LEAP = 6, 4  # some gains need two features to move at once
_WORK, _WORK_PER_TREE = 600_000, 100  # pieces looked at per band and round; fewer bands beyond it
_ROUNDS, _PATIENCE = 30, 8
_REMEMBERED = 2**18  # a row whose hash collides is taken for seen, which does little harm
_CLOSER, _TIE = 1 - 1e-9, 1e-12


class _Goal(NamedTuple):
    values: Floats  # per node and line of a demand
    start: Floats  # per line: its surplus before the trees
    first_lines: Ints  # of each demand, and the end


class _Moves(NamedTuple):
    starts: Ints  # of each feature's pieces
    cost: Floats
    is_own: Mask
    salt: Ints
    cap: int


def closest_points(
    terrain: Terrain,
    demands: Sequence[Demand],
    seeds: Ints,
    rng: np.random.Generator,
    deadline: float,
) -> Ints:
    """Rows that meet the demands and are closer than the terrain's radius, the closest first."""
    pieces, woods, sides = terrain.pieces, terrain.woods, terrain.sides
    weights, floors, is_strict = map(np.concatenate, zip(*demands, strict=True))
    start = weights @ terrain.offset - floors + np.where(is_strict, -_TIE, _TIE)
    first_lines = np.cumsum([0, *(len(demand.floors) for demand in demands)])
    goal = _Goal(terrain.values @ weights.T, start, first_lines)
    salt, cost = rng.integers(2**62, size=len(pieces)), pieces.cost.copy()
    moves = _Moves(terrain.starts, cost, pieces.is_own, salt, terrain.cap)
    work = (len(pieces) + _WORK_PER_TREE * woods.n_trees) * len(floors)
    n_bands = int(np.clip(_WORK // work, *_BANDS))
    n_leaps, every_leaf = _LEAPS_PER_BAND * n_bands, np.flatnonzero(woods.split == NONE)
    if not len(every_leaf):  # the changes that are forced go beyond the cap
        return seeds[:0]
    own = terrain.leaves(seeds[:1])[0][woods.tree[every_leaf]]
    appeal = (goal.values[every_leaf] - goal.values[own]).max(axis=1).clip(min=TINY)
    appeal /= appeal.sum()

    is_seen, found = np.zeros(_REMEMBERED, dtype=bool), seeds[:0]
    points, radius, idle = seeds, terrain.reach * _CLOSER, 0
    for _ in range(_ROUNDS):
        leaves = terrain.leaves(points)
        is_inside = (leaves != NONE).all(axis=1)
        points, leaves = points[is_inside], leaves[is_inside]
        best = _best_moves(woods, sides, goal, moves, points, leaves, is_seen, radius, n_bands)
        band, place = np.nonzero(best[:, :, 0] != NONE)
        row, piece, key = best[band, place].T
        points, is_seen[key % _REMEMBERED] = points[row], True
        points[np.arange(len(row)), pieces.feature[piece]] = piece
        idle += 1
        if len(hits := points[band == n_bands]):
            found, idle = np.vstack([hits[np.argsort(cost[hits].sum(axis=1))], found]), 0
            radius = cost[found[0]].sum() * _CLOSER
            points = np.vstack([points[cost[points].sum(axis=1) < radius], found[0]])
        if idle >= _PATIENCE or not radius or time.monotonic() > deadline:
            break
        parents = np.vstack([points, seeds])
        leaps = parents[rng.integers(len(parents), size=n_leaps * _DRAWS_PER_LEAP)]
        walks.move_into(woods, sides, leaps, rng.choice(every_leaf, len(leaps), p=appeal))
        fits = (cost[leaps].sum(axis=1) < radius) & ((~pieces.is_own[leaps]).sum(1) <= terrain.cap)
        points = np.vstack([points, leaps[fits][:n_leaps]])
    return found


@njit(cache=True, nogil=True)
def _best_moves(
    woods: Woods,
    sides: Sides,
    goal: _Goal,
    moves: _Moves,
    points: Ints,
    leaves: Ints,
    is_seen: Mask,
    radius: float,
    n_bands: int,
) -> Ints:
    """Per band and place: a row, the piece that it moves to, and the hash of the result.

    The highest margins win a band. One band more is for rows that meet the goal, by cost.
    """
    best = np.full((n_bands + 1, _PER_BAND, 3), NONE)
    scores = np.full((n_bands + 1, _PER_BAND), -np.inf)
    for row in range(len(points)):
        margin = _margins(woods, sides, goal, moves.starts, points[row], leaves[row])
        spent, n_changes, hashed = 0.0, 0, 0
        for piece in points[row]:
            spent, hashed = spent + moves.cost[piece], hashed ^ moves.salt[piece]
            n_changes += not moves.is_own[piece]
        for j, at in enumerate(points[row]):
            low, high = moves.starts[j], moves.starts[j + 1] - 1
            for piece in range(low, high + 1):
                cost = spent - moves.cost[at] + moves.cost[piece]
                if cost >= radius or n_changes + moves.is_own[at] - moves.is_own[piece] > moves.cap:
                    continue
                is_met = margin[piece] >= 0
                band = n_bands if is_met else min(int(cost / radius * n_bands), n_bands - 1)
                score, worst = -cost if is_met else margin[piece] - _TIE * cost / radius, 0
                for place in range(_PER_BAND):
                    worst = place if scores[band, place] < scores[band, worst] else worst
                if score <= scores[band, worst]:
                    continue
                key = hashed ^ moves.salt[at] ^ moves.salt[piece]
                is_new = not is_seen[key % len(is_seen)] and (is_met or piece != at)
                for place in range(_PER_BAND):
                    is_new &= best[band, place, 2] != key
                for beside in (max(piece - 1, low), min(piece + 1, high)):
                    is_nearer = moves.cost[beside] < moves.cost[piece]
                    is_new &= not (is_nearer and margin[beside] >= margin[piece])
                if is_new:
                    scores[band, worst], best[band, worst, 2] = score, key
                    best[band, worst, 0], best[band, worst, 1] = row, piece
    return best


@njit(cache=True, nogil=True)
def _margins(
    woods: Woods, sides: Sides, goal: _Goal, starts: Ints, point: Ints, leaves: Ints
) -> Floats:
    """Per piece, with that one move: the surplus of the best line of the worst demand."""
    steps = walks.steps_from(woods, sides, goal.values, starts, point, leaves)
    margin = np.full(starts[-1], np.inf)
    for demand in range(len(goal.first_lines) - 1):
        met = np.full(starts[-1], -np.inf)
        for line in range(goal.first_lines[demand], goal.first_lines[demand + 1]):
            surplus = goal.start[line]
            for leaf in leaves:
                surplus += goal.values[leaf, line]
            for piece in range(len(met)):
                surplus += steps[piece, line]
                met[piece] = max(met[piece], surplus)
        for piece in range(len(met)):
            margin[piece] = min(margin[piece], met[piece])
    return margin
