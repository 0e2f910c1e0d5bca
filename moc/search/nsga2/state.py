"""What the operators know when they breed a generation."""

import numpy as np

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask
from moc.problem.objectives import DISTANCE
from moc.search.archive import ORIGINAL, Archive
from moc.search.nsga2.curves import Curves
from moc.search.strategies import best_strategies, closest_per_strategy

_OVERSHOOT = (3e-5, 0.05)  # of the shortfall; a linear model wants the first, a bumpy one the last
_MOST_FAVOUR = 3  # landing may take a feature for this much more than it seems worth, for variety
_RARELY = 0.3  # often enough to matter in a litter of a few dozen
_UNSEEN_THRESHOLD = 0.5  # in log odds: how far past the best miss an unknown threshold is assumed


class SearchState:
    """The archive, read as one signed ``surplus`` per entry: how far past the decision it lies."""

    def __init__(self, archive: Archive, rng: np.random.Generator, n_strategies: int) -> None:
        self.archive, self.problem, self.rng = archive, archive.problem, rng
        space = archive.problem.space
        self.grid, self.x, self.start = space.grid, space.x, space.start
        self.can_slide = space.original.schema.is_ordered & (self.start != MISSING)
        self._unit = np.arange(len(self.x))  # features that go together count as one
        for group in space.groups:
            self._unit[group.positions] = self._unit[group.positions[0]]
        self._probes: Ints = np.empty(0, dtype=np.intp)
        self.leaders: Ints = self._probes
        self._n_read, self._n_strategies = 1, n_strategies

    def update(self) -> None:
        """Read the archive's new entries."""
        self.surplus = self._surplus()
        self.base = max(int(self.archive.find(self.start[None])[0]), ORIGINAL)
        self.shortfall = max(abs(float(self.surplus[self.base])), TINY)
        self.closest_distance = self.archive.closest_distance
        self.has_scores = bool(
            ((self.surplus > self.surplus.min()) & (self.surplus < self.surplus.max())).any()
        )
        archive, new = self.archive, np.arange(self._n_read, self.archive.size)
        self._n_read, self.curves = archive.size, self._curves(new)
        # Unless a leader was taken back, only a new row can take its place.
        rivals = np.concatenate([self.leaders, new[archive.is_valid[new]]])
        self.leaders = closest_per_strategy(
            archive, rivals if archive.is_valid[rivals].all() else archive.valid
        )
        self.best_leaders = best_strategies(archive, self.leaders, self._n_strategies)

    def closest(self, entries: Ints) -> Ints:
        """The front of gap and distance alone, from the closest answer back to the original."""
        archive = self.archive
        entries = entries[archive.objectives[entries, DISTANCE] <= self.closest_distance]
        entries = entries[
            np.lexsort((archive.extent[entries], archive.objectives[entries, DISTANCE]))
        ]
        progress = np.minimum(self.surplus[entries], self._overshoot[entries]).clip(max=0)
        best = np.maximum.accumulate(progress)
        # Until there is an answer, a perturbation_test has to be explored all over.
        ties = (progress == best) & (np.isinf(self.closest_distance) | archive.is_valid[entries])
        return entries[(np.diff(best, prepend=-np.inf) > 0) | ties][::-1]

    def strategies(self, entries: Ints, n: int) -> Ints:
        """The leaders of the best strategies among the entries."""
        return self.best_leaders[self.archive.among(self.best_leaders, entries)][:n]

    def log_uniform(self, low: float, high: float, n: int) -> Floats:
        return np.exp(self.rng.uniform(np.log(low), np.log(high), n))

    def coin(self, n: int) -> Mask:
        """A column that is true for about half of ``n`` children."""
        return self.rng.random((n, 1)) < 1 / 2

    def rarely(self, n: int, n_features: int = 1) -> Mask:
        """Which children, or which of their cells, take a move's less usual branch."""
        return self.rng.random((n, n_features)) < _RARELY

    def effects_of(self, entries: Ints) -> Floats:
        """Per cell, the surplus that the curves ascribe to it. Parents repeat often."""
        is_wanted = np.zeros(self.archive.size, dtype=bool)
        is_wanted[entries] = True
        return self.curves.effects(self.archive.actions[: len(is_wanted)][is_wanted])[
            is_wanted.cumsum()[entries] - 1
        ]

    def land(self, children: Floats, parents: Ints, allowed: Mask, is_sparing: Mask) -> Floats:
        """Bring children that seem to fall short up to just past the decision.

        Some are charged for each new feature, which keeps them short; of the sparing ones, most.
        """
        rng, n, effects = self.rng, len(children), self.curves.effects(children)
        surplus = self.surplus[parents] + (effects - self.effects_of(parents)).sum(axis=1)
        need = self.shortfall * self.log_uniform(*_OVERSHOOT, n) - surplus
        favour = _MOST_FAVOUR * rng.random((n, 1)) * rng.random(children.shape) ** 2
        typical = min(self.closest_distance, 1 / len(self.x))
        penalty = typical * rng.random(n) * (self.rarely(n)[:, 0] != is_sparing)
        self.curves.land(children, effects, need, allowed * (1 + favour), penalty)
        return children

    def _surplus(self) -> Floats:
        margins = self.archive.scores.margins[: self.archive.size]
        facing = int(margins[ORIGINAL].argmin())  # the edge of the target that the row must cross
        margin, self._overshoot = margins[:, facing], margins[:, 1 - facing]
        # A model's own threshold is not known, but lies between its misses and its hits.
        is_valid = self.archive.is_valid[: self.archive.size]
        misses = margin[1:][~is_valid[1:] & (self._overshoot[1:] >= 0)]
        highest_miss = misses.max(initial=-np.inf)
        lowest_hit = margin[is_valid].min(initial=np.inf)
        if highest_miss <= 0 <= lowest_hit:
            return margin
        if not is_valid.any():
            return margin - highest_miss - _UNSEEN_THRESHOLD
        if highest_miss < lowest_hit and np.isfinite(highest_miss):
            return margin - (highest_miss + lowest_hit) / 2
        return margin - lowest_hit

    def _curves(self, new: Ints) -> Curves:
        archive = self.archive
        differs = archive.actions[new] != self.start
        elsewhere = differs & (self._unit != self._unit[differs.argmax(axis=1), None])
        self._probes = np.concatenate([self._probes, new[differs.any(1) & ~elsewhere.any(1)]])
        actions = archive.actions[self._probes]
        features = (actions != self.start).argmax(axis=1)
        values = actions[np.arange(len(actions)), features]
        gains = self.surplus[self._probes] - self.surplus[self.base]
        return Curves(self.problem, features, values, gains)
