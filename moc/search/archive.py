"""Everything that the model has scored for one task, and the front among it."""

from dataclasses import dataclass
from typing import NamedTuple

import moocore
import numpy as np

from moc.common.arrays import Floats, Ints, Mask, RowIndex
from moc.problem.margin import held_to
from moc.problem.objectives import (
    DATA_DISTANCE,
    DISTANCE,
    GAP,
    N_CHANGES,
    OBJECTIVES,
    hypervolume,
    reference_point,
)
from moc.problem.targets import Scores
from moc.problem.task import Task

ORIGINAL = 0
"""The original row is the first entry. It dominates nothing, so there is always a nearest miss."""


@dataclass(frozen=True)
class Candidates:
    """Allowed rows that await the model."""

    actions: Floats
    rows: Floats
    objectives: Floats  # all but the gap
    nearest: Ints

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | Ints | Mask) -> "Candidates":
        return Candidates(*(column[part] for column in vars(self).values()))


class Progress(NamedTuple):
    evaluations: int
    front_size: int
    n_valid: int
    closest_distance: float
    hypervolume: float


class Archive:
    """Arrays with room for the whole budget, of which the first ``size`` entries are filled."""

    def __init__(self, task: Task, capacity: int) -> None:
        self.task, self.size = task, 0
        self.actions = np.empty((capacity, len(task.space.x)))
        self.rows = np.empty_like(self.actions) if task.space.mechanism.links else self.actions
        self.objectives = np.empty((capacity, len(OBJECTIVES)))
        self.scores = Scores.blank(capacity)
        self.nearest = np.empty(capacity, dtype=np.intp)
        self.extent = np.empty(capacity)
        self.strategy = np.empty(capacity, dtype=np.int64)
        self.is_valid = np.zeros(capacity, dtype=bool)
        self.front: Ints = np.empty(0, dtype=np.intp)
        self.history: list[Progress] = []
        self._index = RowIndex(len(task.space.x))

    def candidates(self, actions: Floats) -> Candidates:
        """Those of the actions that are allowed and new, ready to be scored."""
        actions, rows, _ = self.sift(actions)
        return self.measure(actions, rows)

    def sift(self, actions: Floats) -> tuple[Floats, Floats, Ints]:
        """The actions that are allowed and new, their final rows, and their positions."""
        actions, rows, allowed = self.task.space.settle(actions)
        kept = np.flatnonzero(allowed)
        kept = kept[self._index.new_among(actions[kept])]
        return actions[kept], rows[kept], kept

    def measure(self, actions: Floats, rows: Floats) -> Candidates:
        return Candidates(actions, rows, *self.task.measure(rows, actions != self.task.space.x))

    def find(self, actions: Floats) -> Ints:
        """The entry of each row of settled actions; -1 if it has not been scored."""
        return self._index.find(actions)

    def strategy_of(self, actions: Floats) -> Ints:
        """A hash of the features that each row acts on, and of their directions."""
        return self.task.space.original.directions(actions) @ self._index.salt

    def in_order(self, entries: Ints) -> Ints:
        """Sorted as results are: by gap, distance and changes, and then the smaller move first."""
        table = self.objectives[entries].T
        keys = table[GAP], table[DISTANCE], table[N_CHANGES], self.extent[entries]
        return entries[np.lexsort((table[DATA_DISTANCE], *keys[::-1]))]

    @property
    def valid(self) -> Ints:
        return np.flatnonzero(self.is_valid[: self.size])

    def among(self, entries: Ints, others: Ints) -> Mask:
        """As ``np.isin``, whose checks of its input take longer than this look-up."""
        is_other = np.zeros(self.size, dtype=bool)
        is_other[others] = True
        return is_other[entries]

    @property
    def valid_front(self) -> Ints:
        return self.front[self.is_valid[self.front]]

    @property
    def closest_distance(self) -> float:
        """Of any valid counterfactual; infinite while there is none."""
        return float(self.objectives[self.valid_front, DISTANCE].min(initial=np.inf))

    @property
    def reference(self) -> Floats:
        return reference_point(self.objectives[ORIGINAL, GAP], self.actions.shape[1])

    def add(self, candidates: Candidates, scores: Scores) -> None:
        entries = np.arange(self.size, self.size + len(candidates))
        self.size += len(candidates)
        actions = candidates.actions
        self.actions[entries], self.rows[entries] = actions, candidates.rows
        self.objectives[entries], self.nearest[entries] = candidates.objectives, candidates.nearest
        self.extent[entries] = self.task.extent(actions)
        self.strategy[entries] = self.strategy_of(actions)
        self._index.append(actions)
        self._record(entries, scores)
        self._find_front(np.concatenate([self.front, entries[entries != ORIGINAL]]))

    def retract(self, entries: Ints, scores: Scores | None = None) -> None:
        """Take back valid rows: as misses if they have new scores, and otherwise altogether."""
        self.is_valid[entries] = False
        if scores is not None:
            self._record(entries, scores)
        rest = np.arange(ORIGINAL + 1, self.size)
        self._find_front(rest[self.is_valid[rest] | (self.objectives[rest, GAP] > 0)])

    def demote(self, entries: Ints, gaps: Floats | float) -> None:
        """Count valid rows as misses, by a test that their own scores do not show."""
        if len(entries):
            self.objectives[entries, GAP] = gaps
            self.retract(entries)

    def note_progress(self, evaluations: int) -> None:
        sizes = len(self.front), len(self.valid_front)
        volume = hypervolume(self.objectives[self.front], self.reference)
        self.history.append(Progress(evaluations, *sizes, self.closest_distance, volume))

    def _record(self, entries: Ints, scores: Scores) -> None:
        gap, self.scores[entries] = held_to(self.task.bars, self.rows[entries], scores)
        self.objectives[entries, GAP] = gap
        self.is_valid[entries] = (gap == 0) & (entries != ORIGINAL)

    def _find_front(self, entries: Ints) -> None:
        if len(entries):
            entries = entries[moocore.is_nondominated(self.objectives[entries], keep_weakly=True)]
        self.front = entries
