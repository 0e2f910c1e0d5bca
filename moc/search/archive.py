"""Everything that the model has scored for one problem, and the front among it."""

from dataclasses import replace
from typing import NamedTuple

import moocore
import numpy as np

from moc.common.arrays import Floats, Ints, Mask, RowIndex
from moc.models.scores import Scores
from moc.problem.objectives import DISTANCE, GAP, hypervolume, reference_point
from moc.problem.problem import Candidates, Problem

ORIGINAL = 0
"""The original row is the first entry. It dominates nothing, so there is always a nearest miss."""

_NEARLY_ALL = 0.9  # If a greater share of the proposals is rejected, the search is starved.
_KEPT_REJECTED = 500  # So many rejected rows are enough to tell which constraint rejects most.


class Progress(NamedTuple):
    """The state of the front after a call to the model: a line of ``ParetoSet.history``."""

    evaluations: int
    front_size: int
    n_valid: int
    closest_distance: float
    hypervolume: float


class Archive:
    """Arrays with room for the whole budget. An *entry* is a scored row's position in them.

    Attributes
    ----------
    size
        The number of entries so far.
    actions, rows, objectives, scores
        As in ``Candidates``. The margins in ``scores`` are measured from the required ones.
        ``scores.gap`` is the gap to the target alone. The gap among the ``objectives`` also counts
        a missing margin or a failed test.
    own_margins
        The margins from the target itself.
    nearest
        The position of each entry's nearest row in the data.
    extent
        The size of its moves, which breaks ties in distance.
    strategy
        A hash of the features that it acts on, and of their directions.
    is_valid
        Whether it meets the target with any required margin, and has not been taken back.
    front
        The entries that no other dominates.
    unit_of_cost
        The size of a very large distance.
    n_proposed, n_rejected, rejected
        The number of proposals, the number that the constraints rejected, and some of those.
    """

    def __init__(self, problem: Problem, capacity: int) -> None:
        self.problem, self.size = problem, 0
        self.actions = np.empty((capacity, len(problem.space.x)))
        self.rows = np.empty_like(self.actions) if problem.space.mechanism.links else self.actions
        self.objectives = np.empty((capacity, problem.n_obj))
        self.scores = Scores.blank(capacity)
        self.own_margins = np.empty((capacity, 2))
        self.nearest = np.empty(capacity, dtype=np.intp)
        self.extent = np.empty(capacity)
        self.strategy = np.empty(capacity, dtype=np.int64)
        self.is_valid = np.zeros(capacity, dtype=bool)
        self.front: Ints = np.empty(0, dtype=np.intp)
        self.unit_of_cost = problem.cost.unit(problem.space.grid)
        self.history: list[Progress] = []
        self.n_proposed, self.n_rejected, self.rejected = 0, 0, self.rows[:0]
        self._last_front, self._volume = self.objectives[:0], 0.0
        self._index = RowIndex(len(problem.space.x))

    def candidates(self, actions: Floats) -> Candidates:
        """Drop the actions that are not allowed or were scored before, and measure the rest."""
        actions, rows, _ = self.new_and_allowed(actions)
        return self.measure(actions, rows)

    def new_and_allowed(self, actions: Floats) -> tuple[Floats, Floats, Ints]:
        """The actions that are allowed and new, their final rows, and their positions."""
        actions, rows, allowed = self.problem.space.apply(actions)
        kept = np.flatnonzero(allowed)
        self.n_proposed += len(rows)
        self.n_rejected += len(rows) - len(kept)
        if len(rows) - len(kept) > len(self.rejected):
            self.rejected = rows[~allowed][:_KEPT_REJECTED]
        kept = kept[self._index.new_among(actions[kept])]
        return actions[kept], rows[kept], kept

    def measure(self, actions: Floats, rows: Floats) -> Candidates:
        return self.problem.measure(rows, actions != self.problem.space.x)

    def find(self, actions: Floats) -> Ints:
        """The entry for each row of actions from ``Space.apply``; -1 if it has not been scored."""
        return self._index.find(actions)

    def own_scores(self, entries: Ints) -> Scores:
        """The scores with their margins from the target itself."""
        return replace(self.scores[entries], margins=self.own_margins[entries])

    def new_among(self, actions: Floats) -> Ints:
        """The positions of the actions that were never scored, each at its first occurrence."""
        return self._index.new_among(actions)

    def strategy_of(self, actions: Floats) -> Ints:
        return self.problem.original.directions(actions) @ self._index.salt

    def in_order(self, entries: Ints) -> Ints:
        """Sorted as results are: by gap, distance and changes, and then the smaller move first."""
        gap, distance, n_changes, *others = self.objectives.take(entries, axis=0).T.copy()
        return entries[np.lexsort([gap, distance, n_changes, self.extent[entries], *others][::-1])]

    @property
    def is_starved(self) -> bool:
        """Whether the constraints reject nearly every proposal."""
        return self.n_rejected > _NEARLY_ALL * self.n_proposed

    @property
    def valid(self) -> Ints:
        return np.flatnonzero(self.is_valid[: self.size])

    @property
    def meeting_target(self) -> Ints:
        """The changed rows that meet the target, even if they lack a required margin."""
        return np.flatnonzero(self.scores.gap[ORIGINAL + 1 : self.size] == 0) + ORIGINAL + 1

    def among(self, entries: Ints, others: Ints) -> Mask:
        """Whether each entry is one of the others. This is faster than ``np.isin``."""
        is_other = np.zeros(self.size, dtype=bool)
        is_other[others] = True
        return is_other[entries]

    @property
    def valid_front(self) -> Ints:
        return self.front[self.is_valid[self.front]]

    @property
    def closest_distance(self) -> float:
        """The least distance of any valid row; infinite while there is none."""
        return float(self.objectives[self.valid_front, DISTANCE].min(initial=np.inf))

    @property
    def reference(self) -> Floats:
        """The reference point of the hypervolume."""
        return reference_point(
            self.objectives[ORIGINAL, GAP], self.actions.shape[1], self.unit_of_cost
        )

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
        """Take back valid rows. With a gap they become misses; with none, they leave the front."""
        self.is_valid[entries] = False
        if scores is not None:
            self._record(entries, self.measure(self.actions[entries], self.rows[entries]), scores)
        rest = np.arange(ORIGINAL + 1, self.size)
        self._find_front(rest[self.is_valid[rest] | (self.objectives[rest, GAP] > 0)])

    def demote(self, entries: Ints, gaps: Floats | float) -> None:
        """Turn valid rows into misses with these gaps, because they failed a further test."""
        if len(entries):
            self.objectives[entries, GAP] = gaps
            self.retract(entries)

    def note_progress(self, evaluations: int) -> None:
        sizes = len(self.front), len(self.valid_front)
        if not np.array_equal(values := self.objectives[self.front], self._last_front):
            self._last_front, self._volume = values, hypervolume(values, self.reference)
        self.history.append(Progress(evaluations, *sizes, self.closest_distance, self._volume))

    def _record(self, entries: Ints, candidates: Candidates, scores: Scores) -> None:
        judged = self.problem.judge(candidates, scores)
        assert judged.scores is not None
        self.objectives[entries], self.scores[entries] = judged.objectives, judged.scores
        self.own_margins[entries] = scores.margins
        self.is_valid[entries] = (judged.objectives[:, GAP] == 0) & (entries != ORIGINAL)

    def _find_front(self, entries: Ints) -> None:
        if len(entries):
            entries = entries[moocore.is_nondominated(self.objectives[entries], keep_weakly=True)]
        self.front = entries
