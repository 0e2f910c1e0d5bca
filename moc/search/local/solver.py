"""Better the best valid row in each objective that NSGA-II's operators are not made for."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats
from moc.problem.objectives import DISTANCE, STANDARD_OBJECTIVES, RowObjective
from moc.problem.problem import Candidates, Problem
from moc.search.archive import Archive
from moc.search.budget import SHARE_FOR_THE_FINISH, Budget
from moc.search.local.positions import Positions
from moc.search.local.step import Step, values_in
from moc.search.solver import Solver
from moc.search.surplus import surplus_at_edges

SHARE_FOR_LAST_STEPS = 0.1
"""NSGA-II leaves this share of the budget for the steps that follow it."""
_LAST_STEPS, _ROWS_PER_LAST_STEP = 6, 60  # The rows are per objective.
_CENTRES = 3  # per objective, as the best row may lie in a poor basin
_NICHE = 0.5  # Centres lie this share of their distance from the original apart.
_TRIES, _TRIES_FOR_THE_BEST = 2, 4  # After so many steps in vain, a centre is given up.
_LEAST_ROWS = 10  # for one centre, besides a probe of each feature
_SHARE_OF_DATA, _DATA_ROWS = 0.25, 1000  # Rows of the data lead to basins that no step reaches.


class _Centre(NamedTuple):
    column: int  # the objective
    entry: int


class LocalSearch(Solver):
    """Steps from the best valid rows to cheaper rows that are likely to be valid too.

    NSGA-II gives part of each generation to ``step``, and a few last steps follow it.

    Attributes
    ----------
    columns
        The objectives that it serves: the user's, and the distance if that is the user's or if
        there are linear constraints. NSGA-II's operators take each move to have a cost of its own.
    """

    def __init__(
        self, problem: Problem, archive: Archive, budget: Budget, rng: np.random.Generator
    ) -> None:
        super().__init__(problem, archive, budget, rng)
        has_sums = any(each.is_stated and each.sums for each in problem.space.constraints)
        first = DISTANCE if problem.cost.is_users or has_sums else len(STANDARD_OBJECTIVES)
        self._n_movable = int(problem.space.grid.movable.sum())
        self.columns = [
            column
            for column, objective in enumerate(problem.objectives)
            if column >= first and isinstance(objective, RowObjective) and self._n_movable
        ]
        self._tries = Counter[_Centre]()

    def propose(self) -> Iterator[Candidates]:
        for steps_left in range(_LAST_STEPS if self.columns else 0, 0, -1):
            if not (room := self.budget.room(keep=SHARE_FOR_THE_FINISH / 2)):
                return
            n = min(max(room // steps_left, _LEAST_ROWS), _ROWS_PER_LAST_STEP * len(self.columns))
            yield self.archive.candidates(self._steps(n, 1, _TRIES_FOR_THE_BEST))[:room]

    def step(self, n: int) -> Floats:
        """About ``n`` rows of actions, for the next call to the model."""
        rows = self._from_the_data(int(_SHARE_OF_DATA * n))
        return np.vstack([self._steps(n - len(rows), _CENTRES, _TRIES), rows])

    def _steps(self, n: int, n_centres: int, n_tries: int) -> Floats:
        """Step from up to so many centres per objective, the best ones first."""
        archive, surplus = self.archive, np.minimum(*surplus_at_edges(self.archive))
        by_objective = [
            islice((c for c in self._centres(m, surplus) if self._tries[c] < n_tries), n_centres)
            for m in self.columns
        ]
        centres = [centre for equals in zip_longest(*by_objective) for centre in equals if centre]
        centres = centres[: max(n // (self._n_movable + _LEAST_ROWS), 1)]
        # The objectives that get no rows now come first in the next step.
        self.columns = self.columns[len(centres) :] + self.columns[: len(centres)]
        self._tries.update(centres)
        steps = [Step(archive, column, entry, surplus, self.rng) for column, entry in centres]
        return np.vstack([archive.actions[:0], *(s.actions(n // len(steps)) for s in steps)])

    def _centres(self, column: int, surplus: Floats) -> Iterator[_Centre]:
        """The best valid row, the best of those far from it, and so on; or the nearest misses."""
        archive, space = self.archive, self.problem.space
        if len(valid := archive.valid):
            entries = valid[np.argsort(archive.objectives[valid, column], kind="stable")]
        else:
            entries = np.argsort(-surplus, kind="stable")
        while len(entries):
            yield _Centre(column, int(entries[0]))
            positions = Positions(space, archive.actions[entries[0]])
            radius = _NICHE * positions.distances(space.x[None])
            entries = entries[positions.distances(archive.actions[entries]) > radius]

    def _from_the_data(self, n: int) -> Floats:
        """Rows of the data that would be the best in some objective if they were valid."""
        archive, (actions, values) = self.archive, self._data
        best = archive.objectives[archive.valid_front].min(axis=0, initial=np.inf)
        actions = actions[np.any([each < best[m] for m, each in values.items()], axis=0)]
        return actions[archive.new_among(actions)[:n]]

    @cached_property
    def _data(self) -> tuple[Floats, dict[int, Floats]]:
        """Some rows of the data, repaired to keep the constraints, and their objectives."""
        data = self.problem.neighbors.data
        rows = data[self.rng.choice(len(data), min(len(data), _DATA_ROWS), replace=False)]
        actions = self.problem.space.repair(rows, self.rng.random(rows.shape))
        return actions, {m: values_in(m, self.problem, actions) for m in self.columns}
