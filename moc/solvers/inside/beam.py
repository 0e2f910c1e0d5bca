"""A beam search over a terrain of trees. It finds the closest row mostly, and proves nothing."""

import time
from collections.abc import Sequence

import numpy as np

from moc.common.arrays import TINY, Floats, Ints, Mask, first_of_each
from moc.common.compiled import kernel
from moc.models.replica.links import Demand
from moc.solvers.inside import walks
from moc.solvers.inside.sides import NONE
from moc.solvers.inside.terrain import Terrain

_BANDS = (8, 32)  # of cost; the two best of each go on, so cheap starts are not crowded out
_LEAPS_PER_BAND, _DRAWS_PER_LEAP = 6, 4  # some gains need two features to move at once
_WORK, _WORK_PER_TREE = 600_000, 100  # pieces looked at per band and round; fewer bands beyond it
_BANDS_PER_FEATURE = 3  # that can move within the radius; a few have few ways to combine
_ROUNDS, _PATIENCE = 30, 8
_REMEMBERED = 2**18  # a row whose hash collides is taken for seen, which does little harm
_CLOSER, _TIE = 1 - 1e-9, 1e-12
_CELLS_AT_ONCE = 2**16  # rows times pieces times lines; so many stay in the processor's cache
_ROW, _PIECE, _HASH = range(3)


class Beam:
    """A row is one piece of each feature. Each round gives every row every single move."""

    def __init__(
        self, terrain: Terrain, demands: Sequence[Demand], rng: np.random.Generator
    ) -> None:
        self._terrain, self._rng, pieces = terrain, rng, terrain.pieces
        weights, floors, is_strict = map(np.concatenate, zip(*demands, strict=True))
        self._start = weights @ terrain.offset - floors + np.where(is_strict, -_TIE, _TIE)
        self._first_lines = np.cumsum([0, *(len(demand.floors) for demand in demands[:-1])])
        self._values = np.vstack([terrain.values @ weights.T, 0 * floors])
        self._nodes = walks.packed(terrain.woods, terrain.sides)
        self._cost, self._salt = pieces.cost.copy(), rng.integers(2**62, size=len(pieces))
        work = (len(pieces) + _WORK_PER_TREE * terrain.woods.n_trees) * len(floors)
        n_free = int((np.diff(terrain.starts) > 1).sum())
        self._n_bands = int(np.clip(min(_WORK // work, _BANDS_PER_FEATURE * n_free), *_BANDS))
        self._patience = min(_PATIENCE, n_free + 1)
        self._is_seen = np.zeros(_REMEMBERED, dtype=bool)
        self._radius = terrain.reach * _CLOSER

    def closest_points(self, seeds: Ints, deadline: float) -> Ints:
        """Rows that meet the demands within the terrain's radius, the closest first."""
        woods, cost = self._terrain.woods, self._cost
        points, found, idle = seeds, seeds[:0], 0
        if not len(leaves := np.flatnonzero(woods.split == NONE)):  # forced beyond the cap
            return found
        own = self._margins(seeds[:1])[1][0, woods.tree[leaves]]
        appeal = (self._values[leaves] - self._values[own]).max(axis=1).clip(min=TINY).cumsum()
        for _ in range(_ROUNDS):
            points, is_hit = self._moved(points)
            idle += 1
            if len(hits := points[is_hit]):
                found, idle = np.vstack([hits[np.argsort(cost[hits].sum(axis=1))], found]), 0
                self._radius = cost[found[0]].sum() * _CLOSER
                points = np.vstack([points[cost[points].sum(axis=1) < self._radius], found[0]])
            if idle >= self._patience or not self._radius or time.monotonic() > deadline:
                break
            points = np.vstack([points, self._leaps(np.vstack([points, seeds]), leaves, appeal)])
        return found

    def _moved(self, points: Ints) -> tuple[Ints, Mask]:
        """The best rows that are one move away, and which of them meet the demands."""
        terrain, pieces = self._terrain, self._terrain.pieces
        best = np.full((self._n_bands + 1, 2, 3), NONE)
        scores = np.full(best.shape[:2], -np.inf)
        n_at_once = max(_CELLS_AT_ONCE // (len(pieces) * len(self._start)), 1)
        for first in range(0, len(points), n_at_once):
            part = points[first : first + n_at_once]
            moves = terrain.starts, self._cost, pieces.is_own, self._salt, terrain.cap, self._radius
            _keep_best(part, first, self._margins(part)[0], *moves, self._is_seen, best, scores)
        band, place = np.nonzero(best[:, :, _ROW] != NONE)
        row, piece, key = best[band, place].T
        points, self._is_seen[key % _REMEMBERED] = points[row], True
        points[np.arange(len(row)), pieces.feature[piece]] = piece
        return points, band == self._n_bands

    def _margins(self, points: Ints) -> tuple[Floats, Ints]:
        """Per row and piece, with that one move: the surplus of the best line of the worst demand.

        And the rows' own leaves.
        """
        terrain, n_pieces = self._terrain, len(self._cost)
        steps = np.zeros((len(points), n_pieces + 1, len(self._start)))
        steps[:, 0] = self._start
        leaves = np.empty((len(points), terrain.woods.n_trees), dtype=np.intp)
        scratch = np.empty((len(terrain.starts) + n_pieces, 3), dtype=np.intp)
        trees = self._nodes, terrain.sides.flips, self._values, terrain.starts
        walks.add_steps(*trees, points, leaves, scratch, steps)
        surplus = steps.cumsum(axis=1, out=steps)
        if len(self._start) == 1:
            return surplus.reshape(len(points), -1), leaves
        return np.maximum.reduceat(surplus, self._first_lines, axis=2).min(axis=2), leaves

    def _leaps(self, parents: Ints, leaves: Ints, appeal: Floats) -> Ints:
        """New rows within reach, each a parent moved into a leaf. ``appeal`` is a running sum."""
        terrain, rng, n = self._terrain, self._rng, _LEAPS_PER_BAND * self._n_bands
        leaps = parents[rng.integers(len(parents), size=n * _DRAWS_PER_LEAP)]
        into = leaves[appeal.searchsorted(appeal[-1] * rng.random(len(leaps)))]
        walks.move_into(self._nodes, terrain.sides.flips, leaps, into)
        keys = np.bitwise_xor.reduce(self._salt[leaps], axis=1) % _REMEMBERED
        fits = (self._cost[leaps].sum(axis=1) < self._radius) & ~self._is_seen[keys]
        fits &= (~terrain.pieces.is_own[leaps]).sum(axis=1) <= terrain.cap
        return leaps[fits][first_of_each(keys[fits])[:n]]


@kernel
def _keep_best(
    points: Ints,
    first: int,
    margin: Floats,
    starts: Ints,
    costs: Floats,
    is_own: Mask,
    salt: Ints,
    cap: int,
    radius: float,
    is_seen: Mask,
    best: Ints,
    scores: Floats,
) -> None:
    """Per band and place: a row, the piece that it moves to, and the hash of the result.

    The highest margins win a band. One band more is for rows that meet the goal, by cost.
    """
    n_bands = len(best) - 1
    for row in range(len(points)):
        spent, n_changes, hashed = 0.0, 0, 0
        for j in range(points.shape[1]):
            at = points[row, j]
            spent, hashed = spent + costs[at], hashed ^ salt[at]
            n_changes += 1 - is_own[at]
        for j in range(points.shape[1]):
            at = points[row, j]
            for piece in range(starts[j], starts[j + 1]):
                share = (spent - costs[at] + costs[piece]) / radius
                if (share >= 1) | (n_changes + is_own[at] - is_own[piece] > cap):
                    continue
                is_met = margin[row, piece] >= 0
                band = n_bands if is_met else int(share * n_bands)
                score = -share if is_met else margin[row, piece] - _TIE * share
                worst = 1 * (scores[band, 1] < scores[band, 0])
                if score <= scores[band, worst]:
                    continue
                key = hashed ^ salt[at] ^ salt[piece]
                is_old = is_seen[key % _REMEMBERED] | ((piece == at) & ~is_met)
                is_old |= (best[band, 0, _HASH] == key) | (best[band, 1, _HASH] == key)
                for beside in range(max(piece - 1, starts[j]), min(piece + 2, starts[j + 1])):
                    is_nearer = costs[beside] < costs[piece]
                    is_old |= is_nearer & (margin[row, beside] >= margin[row, piece])
                if not is_old:
                    scores[band, worst], best[band, worst, _HASH] = score, key
                    best[band, worst, _ROW], best[band, worst, _PIECE] = first + row, piece
