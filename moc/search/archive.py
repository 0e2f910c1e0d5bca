"""Everything that the model has scored for one problem, and the front among it."""

from typing import NamedTuple

import moocore
import numpy as np

from moc.common.arrays import Floats, Ints, Mask, RowIndex
from moc.models.scores import Scores
from moc.problem.objectives import DISTANCE, GAP, hypervolume, reference_point
from moc.problem.problem import Candidates, Problem

ORIGINAL = 0
"""The original row is the first entry. It dominates nothing, so there is always a nearest miss."""


class Progress(NamedTuple):
    evaluations: int
    front_size: int
    n_valid: int
    closest_distance: float
    hypervolume: float


class Archive:
    """Arrays with room for the whole budget, of which the first ``size`` entries are filled."""

    def __init__(self, problem: Problem, capacity: int) -> None:
        self.problem, self.size = problem, 0
        self.actions = np.empty((capacity, len(problem.space.x)))
        self.rows = np.empty_like(self.actions) if problem.space.mechanism.links else self.actions
        self.objectives = np.empty((capacity, problem.n_obj))
        self.scores = Scores.blank(capacity)
        self.nearest = np.empty(capacity, dtype=np.intp)
        self.extent = np.empty(capacity)
        self.strategy = np.empty(capacity, dtype=np.int64)
        self.is_valid = np.zeros(capacity, dtype=bool)
        self.front: Ints = np.empty(0, dtype=np.intp)
        self.history: list[Progress] = []
        self._index = RowIndex(len(problem.space.x))

    def candidates(self, actions: Floats) -> Candidates:
        """Those of the actions that are allowed and new, ready to be scored."""
        actions, rows, _ = self.new_and_allowed(actions)
        return self.measure(actions, rows)

    def new_and_allowed(self, actions: Floats) -> tuple[Floats, Floats, Ints]:
        """The actions that are allowed and new, their final rows, and their positions."""
        actions, rows, allowed = self.problem.space.apply(actions)
        kept = np.flatnonzero(allowed)
        kept = kept[self._index.new_among(actions[kept])]
        return actions[kept], rows[kept], kept

    def measure(self, actions: Floats, rows: Floats) -> Candidates:
        return self.problem.measure(rows, actions != self.problem.space.x)

    def find(self, actions: Floats) -> Ints:
        """The entry of each row of settled actions; -1 if it has not been scored."""
        return self._index.find(actions)

    def strategy_of(self, actions: Floats) -> Ints:
        """A hash of the features that each row acts on, and of their directions."""
        return self.problem.original.directions(actions) @ self._index.salt

    def in_order(self, entries: Ints) -> Ints:
        """Sorted as results are: by gap, distance and changes, and then the smaller move first."""
        gap, distance, n_changes, *others = self.objectives[entries].T
        return entries[np.lexsort([gap, distance, n_changes, self.extent[entries], *others][::-1])]

    @property
    def valid(self) -> Ints:
        return np.flatnonzero(self.is_valid[: self.size])

    @property
    def meeting_target(self) -> Ints:
        """The changed rows that meet the target, even if they lack a required margin."""
        return np.flatnonzero(self.scores.gap[ORIGINAL + 1 : self.size] == 0) + ORIGINAL + 1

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
        entries, actions = np.arange(self.size, self.size + len(candidates)), candidates.actions
        self.size += len(candidates)
        self.actions[entries], self.rows[entries] = actions, candidates.rows
        self.nearest[entries] = candidates.nearest[:, 0]
        self.extent[entries] = self.problem.space.extent(actions)
        self.strategy[entries] = self.strategy_of(actions)
        self._index.append(actions)
        self._record(entries, candidates, scores)
        self._find_front(np.concatenate([self.front, entries[entries != ORIGINAL]]))

    def retract(self, entries: Ints, scores: Scores | None = None) -> None:
        """Take back valid rows: as misses if they have new scores, and otherwise altogether."""
        self.is_valid[entries] = False
        if scores is not None:
            self._record(entries, self.measure(self.actions[entries], self.rows[entries]), scores)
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

    def _record(self, entries: Ints, candidates: Candidates, scores: Scores) -> None:
        judged = self.problem.judge(candidates, scores)
        assert judged.scores is not None
        self.objectives[entries], self.scores[entries] = judged.objectives, judged.scores
        self.is_valid[entries] = (judged.objectives[:, GAP] == 0) & (entries != ORIGINAL)

    def _find_front(self, entries: Ints) -> None:
        if len(entries):
            entries = entries[moocore.is_nondominated(self.objectives[entries], keep_weakly=True)]
        self.front = entries
