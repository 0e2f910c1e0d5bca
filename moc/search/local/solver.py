"""Better the best valid row in each objective that NSGA-II's operators are not made for."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, first_of_each
from moc.problem.objectives import DISTANCE, STANDARD_OBJECTIVES, RowObjective
from moc.problem.problem import Candidates, Problem
from moc.search.archive import Archive
from moc.search.budget import SHARE_FOR_THE_FINISH, Budget
from moc.search.local.gaussian_process import GaussianProcess
from moc.search.local.moves import Moves
from moc.search.local.positions import Positions
from moc.search.solver import Solver
from moc.search.surplus import surplus_at_edges
import os
P = eval(os.environ.get("P", "{}"))

SHARE_OF_ITS_OWN = 0.1
"""NSGA-II leaves this share of the budget for the steps that follow it."""
_LAST_STEPS = 6
_CENTRES = 3  # per objective; the best row may lie in a poor basin
_NICHE = 0.5  # Centres lie this share of their distance from the original apart.
_TRIES, _TRIES_FOR_THE_BEST = 2, 4  # After so many steps in vain, a centre is given up.
_LEAST_ROWS = 10  # for one centre, besides a probe of each feature
# Rows are picked in turn for lying so many deviations inside the target, and then for being cheap.
_CAUTIONS = (0, 0.5, 1, 2, -0.5)
_CAUTION_BETWEEN_LOOKS = 0.5
_MOST_PICKS = 12  # on a smooth model, where more would be nearly the same row
_SHARE_OF_PROBES = 0.3  # on a rough model, where only scoring a move shows what it does
_SHARE_OF_DATA, _DATA_ROWS = 0.2, 1000


class _Track(NamedTuple):
    column: int  # the objective
    centre: int  # an entry of the archive


class LocalSearch(Solver):
    """Steps from the best valid rows to cheaper rows that are guessed to be valid too.

    An objective can be computed for very many rows, as it needs no model. Only the model's scores
    must be guessed. NSGA-II gives part of each generation to ``step``, and a few steps follow it.

    Attributes
    ----------
    columns
        The objectives that it serves: the user's, and the distance if it is the user's or if there
        are linear constraints. The operators assume that each move has a cost of its own.
    """

    def __init__(
        self, problem: Problem, archive: Archive, budget: Budget, rng: np.random.Generator
    ) -> None:
        super().__init__(problem, archive, budget, rng)
        has_sums = any(each.is_stated and each.sums for each in problem.space.constraints)
        first = DISTANCE if problem.cost.is_users or has_sums else len(STANDARD_OBJECTIVES)
        self._objectives = {
            column: objective
            for column, objective in enumerate(problem.objectives)
            if column >= first and isinstance(objective, RowObjective)
        }
        self.columns = list(self._objectives) if problem.space.grid.movable.any() else []
        self._tries = Counter[_Track]()
        self._data: tuple[Floats, dict[int, Floats]] | None = None

    def propose(self) -> Iterator[Candidates]:
        for steps_left in range(P.get("tail", _LAST_STEPS) if self.columns else 0, 0, -1):
            if not (room := self.budget.room(keep=SHARE_FOR_THE_FINISH / 2)):
                return
            n = min(room // steps_left, P.get("tailn", 60) * len(self.columns))
            yield self.archive.candidates(self._step(n, n_centres=1))[:room]

    def step(self, n: int) -> Floats:
        """About ``n`` rows of actions, for the next call to the model."""
        rows = self._from_the_data(int(P.get("data", _SHARE_OF_DATA) * n))
        return np.vstack([self._step(n - len(rows), P.get("centres", _CENTRES)), rows])

    def _step(self, n: int, n_centres: int) -> Floats:
        archive = self.archive
        surplus = np.minimum(*surplus_at_edges(archive))
        each = [self._tracks(column, surplus, n_centres) for column in self.columns]
        tracks = [track for equals in zip_longest(*each) for track in equals if track]
        n_free = int(self.problem.space.grid.movable.sum())
        tracks = tracks[: max(n // (n_free + _LEAST_ROWS), 1)]
        # The objectives that got no rows come first in the next step.
        self.columns = self.columns[len(tracks) :] + self.columns[: len(tracks)]
        self._tries.update(tracks)
        parts = [self._around(track, surplus, n // len(tracks)) for track in tracks]
        return np.vstack([archive.actions[:0], *parts])

    def _tracks(self, column: int, surplus: Floats, n_centres: int) -> list[_Track]:
        most = _TRIES_FOR_THE_BEST if n_centres == 1 else P.get("tries", _TRIES)
        tracks = (_Track(column, entry) for entry in self._best_of_each_niche(column, surplus))
        return list(islice((t for t in tracks if self._tries[t] < most), n_centres))

    def _best_of_each_niche(self, column: int, surplus: Floats) -> Iterator[int]:
        """The best valid entry, the best of those far from it, and so on; or the nearest misses."""
        archive, space = self.archive, self.problem.space
        if len(valid := archive.valid):
            entries = valid[np.argsort(archive.objectives[valid, column], kind="stable")]
        else:
            entries = np.argsort(-surplus, kind="stable")
        while len(entries):
            yield int(entries[0])
            positions = Positions(space, archive.actions[entries[0]])
            radius = P.get("niche", _NICHE) * positions.distances(space.x[None])
            entries = entries[positions.distances(archive.actions[entries]) > radius]

    def _around(self, track: _Track, surplus: Floats, n: int) -> Floats:
        """Rows that may beat the centre, and probes that teach the next guess."""
        archive, space, rng = self.archive, self.problem.space, self.rng
        centre = archive.actions[track.centre]
        process = GaussianProcess(space, centre, archive.actions[: archive.size], surplus)
        moves = Moves(space, centre, rng)
        pool = self._look(track, moves, process)
        if len(best := pool.best(_CAUTION_BETWEEN_LOOKS)):
            moves = Moves(space, pool.actions[best[0]], rng)
            pool = _Pool(*map(np.concatenate, zip(pool, self._look(track, moves, process))))
        picks = pool.picks(archive.new_among(pool.actions))
        if process.is_smooth:
            if len(best := pool.best(_CAUTION_BETWEEN_LOOKS)):
                moves = Moves(space, pool.actions[best[0]], rng)
            probes = moves.probes()
            return np.vstack([picks[: np.clip(n - len(probes), len(_CAUTIONS), _MOST_PICKS)], probes])
        singles = archive.new_and_allowed(Moves(space, centre, rng).actions)[0]
        probes = rng.permutation(singles)[: int(P.get("ps", _SHARE_OF_PROBES) * n)]
        return np.vstack([picks[: n - len(probes)], probes])

    def _look(self, track: _Track, moves: Moves, process: GaussianProcess) -> "_Pool":
        """Those of the moves and their combinations that would beat the centre if valid."""
        costs, guess = self._costs(track.column, moves.actions), process.guess(moves.actions)
        combined = moves.combined(costs, guess)
        actions = np.vstack([moves.actions, combined])
        costs = np.append(costs, self._costs(track.column, combined))
        mean, deviation = np.hstack([guess, process.guess(combined)])
        archive = self.archive
        to_beat = archive.objectives[track.centre, track.column] if archive.is_valid[track.centre] else np.inf
        return _Pool(*(each[costs < to_beat] for each in (actions, costs, mean / deviation)))

    def _from_the_data(self, n: int) -> Floats:
        """Repaired rows of the data that would be the best in some objective if they were valid."""
        archive, data = self.archive, self.problem.neighbors.data
        if self._data is None:
            rows = data[self.rng.choice(len(data), min(len(data), _DATA_ROWS), replace=False)]
            actions = self.problem.space.repair(rows, self.rng.random(rows.shape))
            self._data = actions, {column: self._costs(column, actions) for column in self.columns}
        actions, costs = self._data
        best = archive.objectives[archive.valid_front].min(axis=0, initial=np.inf)
        actions = actions[np.any([each < best[m] for m, each in costs.items()], axis=0)]
        return actions[archive.new_among(actions)[:n]]

    def _costs(self, column: int, actions: Floats) -> Floats:
        """The values in one objective; infinite for a row that is not allowed."""
        actions, rows, allowed = self.problem.space.apply(actions)
        costs = np.full(len(actions), np.inf)
        costs[allowed] = self._objectives[column].of_rows(
            self.problem, actions[allowed], rows[allowed]
        )
        return costs


class _Pool(NamedTuple):
    actions: Floats
    costs: Floats
    safety: Floats  # how many deviations inside the target each is guessed to lie

    def best(self, caution: float) -> Ints:
        return np.lexsort((self.costs, -self.safety.clip(max=caution)))

    def picks(self, among: Ints) -> Floats:
        pool = _Pool(*(each[among] for each in self))
        order = np.column_stack([pool.best(caution) for caution in _CAUTIONS]).ravel()
        return pool.actions[order[first_of_each(order)]] if len(order) else pool.actions
