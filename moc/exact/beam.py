"""A beam search over the trees' bins, for a closer valid row than the best that is known.

It runs after NSGA-II, and before a proof on trees, where a close row shrinks the radius to search.
"""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from moc.common.arrays import TINY, Floats, Ints, Mask, first_of_each
from moc.common.jit import kernel
from moc.exact import tree_walks
from moc.exact.bins import bins_within, rounded_outwards
from moc.exact.subproblem import Subproblem, inequalities_of
from moc.models.compiled.split_sides import NONE
from moc.models.parsing.links import ScoreInequality, UnreadableError
from moc.problem.objectives import N_CHANGES
from moc.problem.problem import Candidates, Problem
from moc.problem.targets import Probability
from moc.search.solver import Solver

_PROPOSALS = 8  # Several rows are proposed, since a constraint may reject the closest.
_CALLS_TO_COME = 5  # calls to the model for which time is held back
_BANDS = (8, 32)  # the least and the most bands of cost
_BANDS_PER_FEATURE = 3  # Few movable features have few combinations, and so need few bands.
_WORK = 600_000  # bins that a round may look at; a larger subproblem gets fewer bands
_WORK_PER_TREE = 100  # Walking one tree counts as looking at this many bins.
_LEAF_MOVES_PER_BAND = 4
_DRAWS_PER_LEAF_MOVE = 4  # Spare moves replace those that go too far or were already seen.
_ROUNDS = 30
_PATIENCE = 3  # rounds without a closer valid point, after which the search stops
_HASH_SLOTS = 2**18  # A point whose hash collides counts as seen, which does little harm.
_CLOSER = 1 - 1e-9  # A new point must cost less than this share of the closest so far.
_TIE = 1e-12  # a difference in score that counts as a tie
_CELLS_AT_ONCE = 2**16  # points times bins times alternatives that fit the processor's cache
_POINT, _BIN, _HASH = range(3)  # the last axis of ``best`` in ``_keep_best``


class BeamSearch(Solver):
    """The beam search as a solver. It proposes nothing unless the models are compiled trees."""

    @classmethod
    def finds_the_closest(cls, problem: Problem) -> bool:
        """It knows no joint constraint, and only relaxes a probability among several classes."""
        has_several = any(len(model.classes or ()) > 2 for model in problem.predictor.models)
        if problem.space.joint_constraints or (
            has_several and isinstance(problem.target, Probability)
        ):
            return False
        return bool(_inequalities_on_trees(problem))

    def propose(self) -> Iterator[Candidates]:
        space, budget, compiled = self.problem.space, self.budget, self.problem.compiled
        if not (compiled and (inequalities := _inequalities_on_trees(self.problem))):
            return
        if not (budget.room() and budget.has_time_for(_CALLS_TO_COME)):
            return
        radius = self.archive.closest_distance
        bins = bins_within(compiled, self.problem, radius)
        subproblem = Subproblem(compiled.bin_table, bins, radius, space.grid.max_changes)
        actions = beam_proposals(
            self, subproblem, inequalities, budget.seconds_left(_CALLS_TO_COME)
        )
        budget.resume()
        yield self.archive.candidates(actions)


def _inequalities_on_trees(problem: Problem) -> list[ScoreInequality]:
    """The target's inequalities; none unless the actions go straight into compiled trees."""
    compiled = problem.compiled
    if not compiled or problem.space.mechanism.links or compiled.parsed.ensemble.is_linear.any():
        return []
    try:
        return inequalities_of(compiled.parsed, problem.target)
    except UnreadableError:
        return []


def beam_proposals(
    solver: Solver, subproblem: Subproblem, inequalities: Sequence[ScoreInequality], seconds: float
) -> Floats:
    """Run the beam from the original and from the archive's closest valid row within the cap."""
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
    actions = rounded_outwards(problem, bins, bins.near).reshape(-1, len(problem.space.x))
    return problem.space.repair_sums(actions, 1.0 * (actions != problem.space.x))


class Beam:
    """The state of one beam search over the points of a subproblem.

    Each round tries every move of one feature on every point of the beam. The radius is divided
    into bands of cost, and the two best points of each band survive, so that cheap points are not
    crowded out. Some gains need two features to move at once, so each round also moves a few points
    into random leaves. Whenever a point meets the inequalities, the radius shrinks to its cost.
    """

    def __init__(
        self,
        subproblem: Subproblem,
        inequalities: Sequence[ScoreInequality],
        rng: np.random.Generator,
    ) -> None:
        self._subproblem, self._rng, bins = subproblem, rng, subproblem.bins
        weights, floors, is_strict = map(np.concatenate, zip(*inequalities, strict=True))
        self._base_surplus = weights @ subproblem.offset - floors + np.where(is_strict, -_TIE, _TIE)
        self._first_alternatives = np.cumsum([0, *(len(each.floors) for each in inequalities[:-1])])
        # The last row, of zeros, is the value of a leaf that is out of reach.
        self._values = np.vstack([subproblem.values @ weights.T, 0 * floors])
        self._nodes = tree_walks.packed(subproblem.reachable, subproblem.sides)
        # A point's hash is the XOR of a random key for each of its bins (Zobrist hashing).
        self._cost, self._hash_keys = bins.cost.copy(), rng.integers(2**62, size=len(bins))
        work = (len(bins) + _WORK_PER_TREE * subproblem.reachable.n_trees) * len(floors)
        n_free = int((np.diff(subproblem.starts) > 1).sum())
        self._n_bands = int(np.clip(min(_WORK // work, _BANDS_PER_FEATURE * n_free), *_BANDS))
        self._patience = min(_PATIENCE, n_free + 1)
        self._is_seen = np.zeros(_HASH_SLOTS, dtype=bool)
        self._radius = subproblem.radius * _CLOSER

    def closest_points(self, seeds: Ints, deadline: float) -> Ints:
        """Points that meet the inequalities within the subproblem's radius, the closest first."""
        reachable, cost = self._subproblem.reachable, self._cost
        points, found, idle = seeds, seeds[:0], 0
        if not len(leaves := np.flatnonzero(reachable.split == NONE)):
            return found  # The forced changes alone exceed the cap.
        own = self._margins(seeds[:1])[1][0, reachable.tree[leaves]]
        gains = (self._values[leaves] - self._values[own]).max(axis=1)
        cumulative_gain = gains.clip(min=TINY).cumsum()
        for _ in range(_ROUNDS):
            points, is_hit = self._best_single_moves(points)
            idle += 1
            if len(hits := points[is_hit]):
                found, idle = np.vstack([hits[np.argsort(cost[hits].sum(axis=1))], found]), 0
                self._radius = cost[found[0]].sum() * _CLOSER
                points = np.vstack([points[cost[points].sum(axis=1) < self._radius], found[0]])
            if idle >= self._patience or not self._radius or time.monotonic() > deadline:
                break
            moved = self._moved_into_leaves(np.vstack([points, seeds]), leaves, cumulative_gain)
            points = np.vstack([points, moved])
        return found

    def _best_single_moves(self, points: Ints) -> tuple[Ints, Mask]:
        """The best points that are one move away, and which of them meet the inequalities."""
        subproblem, bins = self._subproblem, self._subproblem.bins
        best = np.full((self._n_bands + 1, 2, 3), NONE)
        scores = np.full(best.shape[:2], -np.inf)
        n_at_once = max(_CELLS_AT_ONCE // (len(bins) * len(self._base_surplus)), 1)
        for first in range(0, len(points), n_at_once):
            part = points[first : first + n_at_once]
            costs = self._cost[part].sum(axis=1)
            hashes = np.bitwise_xor.reduce(self._hash_keys[part], axis=1)
            room = subproblem.cap - (~bins.is_own[part]).sum(axis=1)
            moves = bins.feature, self._cost, bins.is_own, self._hash_keys, self._radius
            margin = self._margins(part)[0]
            _keep_best(
                part, first, costs, hashes, room, margin, *moves, self._is_seen, best, scores
            )
        band, place = np.nonzero(best[:, :, _POINT] != NONE)
        row, b, key = best[band, place].T
        points, self._is_seen[key % _HASH_SLOTS] = points[row], True
        points[np.arange(len(row)), bins.feature[b]] = b
        return points, band == self._n_bands

    def _margins(self, points: Ints) -> tuple[Floats, Ints]:
        """The margin of each point after a move to each bin, and each point's leaves.

        The margin is the surplus of the worst inequality, each judged by its best alternative.
        """
        subproblem, n_bins = self._subproblem, len(self._cost)
        differences = np.zeros((len(points), n_bins + 1, len(self._base_surplus)))
        differences[:, 0] = self._base_surplus
        leaves = np.empty((len(points), subproblem.reachable.n_trees), dtype=np.intp)
        scratch = np.empty((len(subproblem.starts) + n_bins, 3), dtype=np.intp)
        trees = self._nodes, subproblem.sides.flips, self._values, subproblem.starts
        tree_walks.add_move_differences(*trees, points, leaves, scratch, differences)
        surplus = differences.cumsum(axis=1, out=differences)
        if len(self._base_surplus) == 1:
            return surplus.reshape(len(points), -1), leaves
        return np.maximum.reduceat(surplus, self._first_alternatives, axis=2).min(axis=2), leaves

    def _moved_into_leaves(self, parents: Ints, leaves: Ints, cumulative_gain: Floats) -> Ints:
        """Unseen points within the radius and the cap, each a random parent moved into a leaf.

        A leaf is drawn in proportion to its gain over the first seed's leaf in the same tree.
        """
        subproblem, rng, n = self._subproblem, self._rng, _LEAF_MOVES_PER_BAND * self._n_bands
        moved = parents[rng.integers(len(parents), size=n * _DRAWS_PER_LEAF_MOVE)]
        into = leaves[cumulative_gain.searchsorted(cumulative_gain[-1] * rng.random(len(moved)))]
        tree_walks.move_into(self._nodes, subproblem.sides.flips, moved, into)
        keys = np.bitwise_xor.reduce(self._hash_keys[moved], axis=1) % _HASH_SLOTS
        fits = (self._cost[moved].sum(axis=1) < self._radius) & ~self._is_seen[keys]
        fits &= (~subproblem.bins.is_own[moved]).sum(axis=1) <= subproblem.cap
        return moved[fits][first_of_each(keys[fits])[:n]]


@kernel
def _keep_best(
    points: Ints,
    first: int,
    total_costs: Floats,
    hashes: Ints,
    room: Ints,
    margins: Floats,
    feature: Ints,
    costs: Floats,
    is_own: Mask,
    hash_keys: Ints,
    radius: float,
    is_seen: Mask,
    best: Ints,
    scores: Floats,
) -> None:
    """Try every single move on the points, and keep the two best results of each band.

    ``best`` holds, per band and place, the point's position (counted from ``first``), the bin that
    it moves to, and the hash of the result. The highest margins win a band. The last band is for
    results that meet the inequalities, and there the lowest costs win.
    """
    n_bands = len(best) - 1
    for row in range(len(points)):
        for b in range(len(feature)):
            at, margin, cost = points[row, feature[b]], margins[row, b], costs[b]
            share = (total_costs[row] - costs[at] + cost) / radius
            if (share >= 1) | (is_own[at] - is_own[b] > room[row]):
                continue
            band, score = int(share * n_bands), margin - _TIE * share
            if margin >= 0:
                band, score = n_bands, -share
            worst = 1 * (scores[band, 1] < scores[band, 0])
            if score <= scores[band, worst]:
                continue
            key = hashes[row] ^ hash_keys[at] ^ hash_keys[b]
            is_skipped = is_seen[key % _HASH_SLOTS] | ((b == at) & (margin < 0))
            is_skipped |= best[band, 1 - worst, _HASH] == key
            # A move is also skipped if a cheaper neighbouring bin does as well.
            for beside in range(b - (b > 0), b + 1 + (b + 1 < len(feature))):
                is_nearer = (feature[beside] == feature[b]) & (costs[beside] < cost)
                is_skipped |= is_nearer & (margins[row, beside] >= margin)
            if not is_skipped:
                scores[band, worst], best[band, worst, _HASH] = score, key
                best[band, worst, _POINT], best[band, worst, _BIN] = first + row, b
