"""Look among the trees' split points for a closer row than the search found."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask, first_of_each
from moc.common.jit import kernel
from moc.exact import tree_walks
from moc.exact.bins import Bins, stated
from moc.exact.subproblem import Subproblem, inequalities_of
from moc.models.compiled.model import CompiledModel
from moc.models.compiled.split_sides import NONE
from moc.models.parsing.links import ScoreInequality, UnreadableError
from moc.problem.objectives import N_CHANGES
from moc.problem.problem import Candidates, Problem
from moc.search.solver import Solver

_PROPOSALS = 8  # a rule may reject the closest
_CALLS_TO_COME = 5


class BeamSearch(Solver):
    """It proposes nothing unless the read models are trees."""

    def propose(self) -> Iterator[Candidates]:
        if (compiled := self.problem.compiled) is None:
            return
        space, budget, bin_table = self.problem.space, self.budget, compiled.bin_table
        if space.mechanism.links or bin_table.parsed.ensemble.is_linear.any():
            return
        if not (budget.room() and budget.has_time_for(_CALLS_TO_COME)):
            return
        try:
            inequalities = inequalities_of(bin_table.parsed, self.problem.target)
        except UnreadableError:
            return
        radius = self.archive.closest_distance
        bins = _cells_within(compiled, self.problem, radius)
        subproblem = Subproblem(bin_table, bins, radius, space.grid.max_changes)
        actions = climbed(self, subproblem, inequalities, budget.seconds_left(_CALLS_TO_COME))
        budget.resume()
        yield self.archive.candidates(actions)


def climbed(
    solver: Solver, subproblem: Subproblem, inequalities: Sequence[ScoreInequality], seconds: float
) -> Floats:
    """Starting from the original, and from the archive's closest row within the cap."""
    problem, archive = solver.problem, solver.archive
    if not inequalities:
        return archive.actions[:0]
    front = archive.in_order(archive.valid_front)
    front = front[archive.objectives[front, N_CHANGES] <= subproblem.cap][:1]
    seeds = subproblem.locate(np.vstack([problem.space.start, archive.actions[front]]))
    points = Beam(subproblem, inequalities, solver.rng).closest_points(
        seeds, time.monotonic() + seconds
    )
    bins = subproblem.bins[points[:_PROPOSALS].ravel()]
    return stated(problem, bins, bins.near).reshape(-1, len(problem.space.x))


def _cells_within(compiled: CompiledModel, problem: Problem, radius: float) -> Bins:
    """The stand-in's cells that hold an allowed value within the radius, or the search's start."""
    space, grid = problem.space, problem.space.grid
    last = np.flatnonzero(compiled.ends_a_cell)
    first = np.append(0, last[:-1] + 1)
    j, low, high = compiled.feature[first], compiled.values[first], compiled.values[last]
    start = compiled.locate(np.arange(len(space.x)), space.start)[0]
    start = start.clip(compiled.bin_table.starts[:-1])[j]
    is_start, near = (first <= start) & (start <= last), problem.space.anchor[j].clip(low, high)
    is_near = grid.movable[j] & (low != MISSING) & (problem.cost.of_moves(j, near) <= radius)
    first, j, low, high, near, is_start = (
        each[is_start | is_near] for each in (first, j, low, high, near, is_start)
    )
    goes_down = near < problem.space.anchor[j]
    far = np.where(goes_down, low, high).clip(grid.low[j], grid.high[j])
    # The nearest allowed value may lie just before the cell, or anywhere if they are listed.
    nearest = grid.nearest_action(near, j)
    for second_try in (nearest + np.where(goes_down, -1, 1) * grid.step[j], far):
        is_outside = (nearest < low) | (nearest > high)
        nearest[is_outside] = grid.nearest_action(second_try[is_outside], j[is_outside])
    near = np.where(is_start, space.start[j], nearest)
    is_own, none = near == space.x[j], np.zeros((len(j), 2, 0))
    ends = np.column_stack([near, np.where(is_start, near, far)])
    samples = np.column_stack([first, first]) - compiled.bin_table.starts[j, None]
    costs, slides = problem.cost.of_moves(j[:, None], ends), np.zeros_like(is_own)
    bins = Bins(j, samples, ends, costs, none, none[:, 0], is_own, slides)
    return bins[is_start | ((low <= near) & (near <= high) & ~is_own)]


_BANDS = (8, 32)  # of cost; the two best of each go on, so cheap starts are not crowded out
_LEAPS_PER_BAND, _DRAWS_PER_LEAP = 6, 4  # some gains need two features to move at once
_WORK, _WORK_PER_TREE = 600_000, 100  # bins looked at per band and round; fewer bands beyond it
_BANDS_PER_FEATURE = 3  # that can move within the radius; a few have few ways to combine
_ROUNDS, _PATIENCE = 30, 8
_REMEMBERED = 2**18  # a row whose hash collides is taken for seen, which does little harm
_CLOSER, _TIE = 1 - 1e-9, 1e-12
_CELLS_AT_ONCE = 2**16  # rows times bins times lines; so many stay in the processor's cache
_ROW, _PIECE, _HASH = range(3)


class Beam:
    """A row is one piece of each feature. Each round gives every row every single move."""

    def __init__(
        self,
        subproblem: Subproblem,
        inequalities: Sequence[ScoreInequality],
        rng: np.random.Generator,
    ) -> None:
        self._subproblem, self._rng, bins = subproblem, rng, subproblem.bins
        weights, floors, is_strict = map(np.concatenate, zip(*inequalities, strict=True))
        self._start = weights @ subproblem.offset - floors + np.where(is_strict, -_TIE, _TIE)
        self._first_lines = np.cumsum([0, *(len(demand.floors) for demand in inequalities[:-1])])
        self._values = np.vstack([subproblem.values @ weights.T, 0 * floors])
        self._nodes = tree_walks.packed(subproblem.reachable, subproblem.sides)
        self._cost, self._salt = bins.cost.copy(), rng.integers(2**62, size=len(bins))
        work = (len(bins) + _WORK_PER_TREE * subproblem.reachable.n_trees) * len(floors)
        n_free = int((np.diff(subproblem.starts) > 1).sum())
        self._n_bands = int(np.clip(min(_WORK // work, _BANDS_PER_FEATURE * n_free), *_BANDS))
        self._patience = min(_PATIENCE, n_free + 1)
        self._is_seen = np.zeros(_REMEMBERED, dtype=bool)
        self._radius = subproblem.reach * _CLOSER

    def closest_points(self, seeds: Ints, deadline: float) -> Ints:
        """Rows that meet the inequalities within the subproblem's radius, the closest first."""
        reachable, cost = self._subproblem.reachable, self._cost
        points, found, idle = seeds, seeds[:0], 0
        if not len(leaves := np.flatnonzero(reachable.split == NONE)):  # forced beyond the cap
            return found
        own = self._margins(seeds[:1])[1][0, reachable.tree[leaves]]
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
        """The best rows that are one move away, and which of them meet the inequalities."""
        subproblem, bins = self._subproblem, self._subproblem.bins
        best = np.full((self._n_bands + 1, 2, 3), NONE)
        scores = np.full(best.shape[:2], -np.inf)
        n_at_once = max(_CELLS_AT_ONCE // (len(bins) * len(self._start)), 1)
        for first in range(0, len(points), n_at_once):
            part = points[first : first + n_at_once]
            moves = (
                subproblem.starts,
                self._cost,
                bins.is_own,
                self._salt,
                subproblem.cap,
                self._radius,
            )
            _keep_best(part, first, self._margins(part)[0], *moves, self._is_seen, best, scores)
        band, place = np.nonzero(best[:, :, _ROW] != NONE)
        row, piece, key = best[band, place].T
        points, self._is_seen[key % _REMEMBERED] = points[row], True
        points[np.arange(len(row)), bins.feature[piece]] = piece
        return points, band == self._n_bands

    def _margins(self, points: Ints) -> tuple[Floats, Ints]:
        """Per row and piece, with that one move: the surplus of the best line of the worst demand.

        And the rows' own leaves.
        """
        subproblem, n_bins = self._subproblem, len(self._cost)
        steps = np.zeros((len(points), n_bins + 1, len(self._start)))
        steps[:, 0] = self._start
        leaves = np.empty((len(points), subproblem.reachable.n_trees), dtype=np.intp)
        scratch = np.empty((len(subproblem.starts) + n_bins, 3), dtype=np.intp)
        trees = self._nodes, subproblem.sides.flips, self._values, subproblem.starts
        tree_walks.add_steps(*trees, points, leaves, scratch, steps)
        surplus = steps.cumsum(axis=1, out=steps)
        if len(self._start) == 1:
            return surplus.reshape(len(points), -1), leaves
        return np.maximum.reduceat(surplus, self._first_lines, axis=2).min(axis=2), leaves

    def _leaps(self, parents: Ints, leaves: Ints, appeal: Floats) -> Ints:
        """New rows within reach, each a parent moved into a leaf. ``appeal`` is a running sum."""
        subproblem, rng, n = self._subproblem, self._rng, _LEAPS_PER_BAND * self._n_bands
        leaps = parents[rng.integers(len(parents), size=n * _DRAWS_PER_LEAP)]
        into = leaves[appeal.searchsorted(appeal[-1] * rng.random(len(leaps)))]
        tree_walks.move_into(self._nodes, subproblem.sides.flips, leaps, into)
        keys = np.bitwise_xor.reduce(self._salt[leaps], axis=1) % _REMEMBERED
        fits = (self._cost[leaps].sum(axis=1) < self._radius) & ~self._is_seen[keys]
        fits &= (~subproblem.bins.is_own[leaps]).sum(axis=1) <= subproblem.cap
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
