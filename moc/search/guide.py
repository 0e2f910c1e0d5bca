"""What the operators know when they breed a generation."""

import numpy as np

from moc.arrays import MISSING, Floats, Ints, Mask
from moc.objectives.costs import DISTANCE
from moc.search.archive import ORIGINAL
from moc.search.curves import Curves
from moc.search.problem import CounterfactualProblem


class Guide:
    """The archive, read as one signed ``surplus`` per entry: how far past the decision it lies."""

    def __init__(self, problem: CounterfactualProblem, rng: np.random.Generator) -> None:
        self.rng = rng
        self.region, self.costs, self.archive = problem.region, problem.costs, problem.archive
        self.x, self.start = self.region.x, self.region.start
        self.ordered = self.region.original.schema.is_ordered
        self.can_slide = self.ordered & (self.start != MISSING)
        self._unit = np.arange(len(self.x))  # features that go together count as one
        for group in self.region.free_groups:
            self._unit[group.positions] = self._unit[group.positions[0]]
        self._probes: Ints = np.empty(0, dtype=np.intp)
        self._n_read = 1

    def update(self) -> None:
        self.surplus = self._surplus()
        self.base = self.archive.entry_of.get((self.start + 0.0).tobytes(), ORIGINAL)
        self.shortfall = max(abs(float(self.surplus[self.base])), 1e-300)
        self.closest_distance = self.archive.closest_distance
        self.curves = self._curves()

    def pick(self, weights: Floats | Mask) -> Ints:
        """One column per row, among those with weight; the heavier, the likelier."""
        return (self.rng.random(weights.shape) * weights).argmax(axis=1)

    def predicted_surplus(self, children: Floats, parents: Ints) -> Floats:
        effects = self.curves.effects
        change = effects(children) - effects(self.archive.actions[parents])
        return self.surplus[parents] + change.sum(axis=1)

    def land(
        self, children: Floats, parents: Ints, allowed: Mask | bool = True, sparing: float = 0.3
    ) -> Floats:
        """Bring children that seem to fall short up to just past the decision."""
        rng, n = self.rng, len(children)
        need = -self.predicted_surplus(children, parents)
        need += self.shortfall * 10 ** rng.uniform(-4.5, -1.3, n)
        preference = allowed * (1 + rng.random((n, 1)) * 3 * rng.random(children.shape) ** 2)
        typical = min(self.closest_distance, 1 / len(self.x))
        penalty = typical * rng.random(n) * (rng.random(n) < sparing)
        return self.curves.land(children, need, preference, penalty)

    def near_misses(self) -> Ints:
        """Entries nearer than any valid one, each further along than all that are nearer still."""
        distance = self.archive.objectives[: self.archive.size, DISTANCE]
        entries = 1 + np.flatnonzero(distance[1:] <= self.closest_distance)
        entries = entries[np.argsort(distance[entries], kind="stable")]
        progress = np.minimum(self.surplus[entries], self._overshoot[entries]).clip(max=0)
        best = np.maximum.accumulate(progress)
        # Until there is an answer, a plateau has to be explored all over.
        keeps_ties = np.isinf(self.closest_distance)
        is_record = np.diff(best, prepend=-np.inf) > 0
        return entries[
            is_record | (progress == best) & (keeps_ties | self.archive.is_valid[entries])
        ]

    def _surplus(self) -> Floats:
        margins = self.archive.margins[: self.archive.size]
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
            return margin - highest_miss - 0.5
        if highest_miss < lowest_hit and np.isfinite(highest_miss):
            return margin - (highest_miss + lowest_hit) / 2
        return margin - lowest_hit

    def _curves(self) -> Curves:
        archive = self.archive
        new = np.arange(self._n_read, archive.size)
        self._n_read = archive.size
        differs = archive.actions[new] != self.start
        elsewhere = differs & (self._unit != self._unit[differs.argmax(axis=1), None])
        self._probes = np.concatenate([self._probes, new[differs.any(1) & ~elsewhere.any(1)]])
        actions = archive.actions[self._probes]
        features = (actions != self.start).argmax(axis=1)
        values = actions[np.arange(len(actions)), features]
        gains = self.surplus[self._probes] - self.surplus[self.base]
        return Curves(self.region, self.costs, features, values, gains)
