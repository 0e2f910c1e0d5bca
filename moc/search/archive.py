"""Everything that the model has scored for one row, and the front among it."""

from dataclasses import dataclass

import moocore
import numpy as np

from moc.arrays import Floats, Ints, Mask, row_keys
from moc.objectives.costs import DISTANCE, GAP
from moc.objectives.scoring import Scores

ORIGINAL = 0
"""The original row is the first entry. It is never on the front, and dominates nothing."""


@dataclass(frozen=True)
class Batch:
    """Allowed candidates that await the model."""

    actions: Floats
    rows: Floats
    objectives: Floats  # all but the gap
    nearest: Ints

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | Ints | Mask) -> "Batch":
        return Batch(self.actions[part], self.rows[part], self.objectives[part], self.nearest[part])


class Archive:
    """Arrays with room for the whole budget, of which the first ``size`` entries are filled."""

    def __init__(self, capacity: int, n_features: int, has_consequences: bool) -> None:
        self.size = 0
        self.actions = np.empty((capacity, n_features))
        self.rows = np.empty_like(self.actions) if has_consequences else self.actions
        self.objectives = np.empty((capacity, 4))
        self.nearest = np.empty(capacity, dtype=np.intp)
        self.margins = np.empty((capacity, 2))
        self.prediction = np.empty(capacity, dtype=object)
        self.probability = np.empty(capacity)
        self.is_valid = np.zeros(capacity, dtype=bool)
        self.front: Ints = np.empty(0, dtype=np.intp)
        self.entry_of: dict[bytes, int] = {}

    def add(self, batch: Batch, scores: Scores) -> Ints:
        entries = np.arange(self.size, self.size + len(batch))
        self.size += len(batch)
        self.actions[entries], self.rows[entries] = batch.actions, batch.rows
        self.objectives[entries], self.nearest[entries] = batch.objectives, batch.nearest
        self.entry_of.update(zip(row_keys(batch.rows), entries.tolist(), strict=True))
        self._record(entries, scores)
        self.front = self._non_dominated(np.concatenate([self.front, entries[entries != ORIGINAL]]))
        return entries

    def retract(self, entries: Ints, scores: Scores) -> None:
        """Replace the scores of rows that missed the target on a second look."""
        self._record(entries, scores)
        self.front = self._non_dominated(np.arange(1, self.size))

    def unseen(self, rows: Floats) -> Ints:
        """The positions of the rows that are neither in the archive nor repeats."""
        first: dict[bytes, int] = {}
        for position, key in enumerate(row_keys(rows)):
            if key not in self.entry_of:
                first.setdefault(key, position)
        return np.fromiter(first.values(), dtype=np.intp)

    def in_order(self, entries: Ints) -> Ints:
        """Sorted as results are: by gap, then distance, changes and distance to the data."""
        return entries[np.lexsort(self.objectives[entries, ::-1].T)]

    @property
    def valid_front(self) -> Ints:
        return self.front[self.is_valid[self.front]]

    @property
    def closest_distance(self) -> float:
        """Of any valid counterfactual; infinite while there is none."""
        return float(self.objectives[self.valid_front, DISTANCE].min(initial=np.inf))

    def _record(self, entries: Ints, scores: Scores) -> None:
        self.objectives[entries, GAP] = scores.gap
        self.is_valid[entries] = (scores.gap == 0) & (entries != ORIGINAL)
        self.margins[entries] = scores.margins
        self.prediction[entries] = scores.prediction
        self.probability[entries] = scores.probability

    def _non_dominated(self, entries: Ints) -> Ints:
        if not len(entries):
            return entries
        return entries[moocore.is_nondominated(self.objectives[entries], keep_weakly=True)]
