"""What the operators know about the search when they breed a generation."""

import numpy as np

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask, row_sums
from moc.problem.objectives import DISTANCE
from moc.search.archive import ORIGINAL, Archive
from moc.search.nsga2.curves import IceCurves
from moc.search.strategies import best_strategies, closest_per_strategy
from moc.search.surplus import surplus_at_edges

# A repaired child aims past the boundary by a share of the original's shortfall, drawn from this
# range. A linear model needs only the least, and a bumpy one the most.
_OVERSHOOT = (3e-5, 0.05)
_MOST_FAVOUR = 3  # for variety, the repair may value a feature this much above its worth
_RARELY = 0.3  # still often enough to matter among a few dozen children


class SearchState:
    """A view of the archive, which ``update`` refreshes after each generation.

    Attributes
    ----------
    surplus
        Per entry, how far past the decision boundary its score lies; negative for a miss.
    shortfall
        How far from the boundary the search's start lies.
    has_scores
        False while the model has given no more than two different scores, as with labels alone.
    curves
        What each feature does to the surplus by itself.
    seeks_the_front
        False while the front has stalled, and the search only waits for a closer answer.
    closest_per_strategy, best_strategies
        The closest valid entry of every strategy, and of those most worth working on.
    """

    def __init__(
        self,
        archive: Archive,
        rng: np.random.Generator,
        n_strategies: int,
        may_leave_the_closest: bool = False,
    ) -> None:
        self.archive, self.problem, self.rng = archive, archive.problem, rng
        space = archive.problem.space
        self.grid, self.x, self.start = space.grid, space.x, space.start
        self.is_ordered = space.original.schema.is_ordered & (self.start != MISSING)
        self._unit = np.arange(len(self.x))  # The features of a group share a unit.
        for group in space.groups:
            self._unit[group.positions] = self._unit[group.positions[0]]
        self._single_moves: Ints = np.empty(0, dtype=np.intp)
        self.closest_per_strategy: Ints = self._single_moves
        self._n_seen, self._n_strategies = 1, n_strategies
        self._may_leave_the_closest, self.seeks_the_front = may_leave_the_closest, True

    @property
    def seeks_the_closest(self) -> bool:
        return not self._may_leave_the_closest or np.isinf(self.closest_distance)

    def update(self) -> None:
        archive, new = self.archive, np.arange(self._n_seen, self.archive.size)
        self._n_seen = archive.size
        self.surplus, self._far_margin = surplus_at_edges(archive)
        self.start_entry = max(int(archive.find(self.start[None])[0]), ORIGINAL)
        self.shortfall = max(abs(float(self.surplus[self.start_entry])), TINY)
        self.closest_distance = archive.closest_distance
        is_between = (self.surplus > self.surplus.min()) & (self.surplus < self.surplus.max())
        self.has_scores, self.curves = bool(is_between.any()), self._curves(new)
        # Unless a strategy's closest row was taken back, only a new row can take its place.
        rivals = np.concatenate([self.closest_per_strategy, new[archive.is_valid[new]]])
        rivals = rivals if archive.is_valid[rivals].all() else archive.valid
        self.closest_per_strategy = closest_per_strategy(archive, rivals)
        self.best_strategies = best_strategies(
            archive, self.closest_per_strategy, self._n_strategies
        )

    def closest(self, entries: Ints) -> Ints:
        """The entries on the front of gap and distance alone, from the closest answer inwards."""
        archive = self.archive
        entries = entries[archive.objectives[entries, DISTANCE] <= self.closest_distance]
        entries = entries[
            np.lexsort((archive.extent[entries], archive.objectives[entries, DISTANCE]))
        ]
        progress = np.minimum(self.surplus[entries], self._far_margin[entries]).clip(max=0)
        best = np.maximum.accumulate(progress)
        # Until there is an answer, ties are kept, so that a flat region is explored all over.
        ties = (progress == best) & (np.isinf(self.closest_distance) | archive.is_valid[entries])
        return entries[(best > np.append(-np.inf, best[:-1])) | ties][::-1]

    def strategies(self, entries: Ints) -> Ints:
        """Those of ``best_strategies`` that are among the entries, best first."""
        return self.best_strategies[self.archive.among(self.best_strategies, entries)]

    def effects_of(self, entries: Ints) -> Floats:
        """``curves.effects`` for these entries, computed once for each, as parents often repeat."""
        is_wanted = np.zeros(self.archive.size, dtype=bool)
        is_wanted[entries] = True
        effects = self.curves.effects(self.archive.actions[: len(is_wanted)][is_wanted])
        return effects[is_wanted.cumsum()[entries] - 1]

    def reach_target(
        self, children: Floats, parents: Ints, may_change: Mask, is_from_scratch: Mask
    ) -> Floats:
        """Add moves to each child until the curves say that it is just past the boundary.

        Some children are charged for each further feature, which keeps them short. Of the children
        that are built from scratch, most are.
        """
        rng, n, effects = self.rng, len(children), self.curves.effects(children)
        surplus = self.surplus[parents] + row_sums(effects - self.effects_of(parents))
        need = self.shortfall * self.log_uniform(*_OVERSHOOT, n) - surplus
        favour = _MOST_FAVOUR * rng.random((n, 1)) * rng.random(children.shape) ** 2
        typical_cost = min(self.closest_distance, self.archive.unit_of_cost / len(self.x))
        penalty = typical_cost * rng.random(n) * (self.rarely(n)[:, 0] != is_from_scratch)
        return self.curves.add_moves(children, effects, need, may_change * (1 + favour), penalty)

    def log_uniform(self, low: float, high: float, n: int) -> Floats:
        return np.exp(self.rng.uniform(np.log(low), np.log(high), n))

    def coin(self, n: int) -> Mask:
        """A column that is true for about half of ``n`` children."""
        return self.rng.random((n, 1)) < 1 / 2

    def rarely(self, n: int, n_features: int = 1) -> Mask:
        """Which children, or which of their cells, take an operator's less usual branch."""
        return self.rng.random((n, n_features)) < _RARELY

    def _curves(self, new: Ints) -> IceCurves:
        """Every row that differs from the start in one feature or group is a point of a curve."""
        differs = self.archive.actions[new] != self.start
        elsewhere = differs & (self._unit != self._unit[differs.argmax(axis=1), None])
        is_single = differs.any(axis=1) & ~elsewhere.any(axis=1)
        self._single_moves = np.concatenate([self._single_moves, new[is_single]])
        actions = self.archive.actions[self._single_moves]
        features = (actions != self.start).argmax(axis=1)
        values = actions[np.arange(len(actions)), features]
        gains = self.surplus[self._single_moves] - self.surplus[self.start_entry]
        return IceCurves(self.problem, features, values, gains)
