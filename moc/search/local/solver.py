"""Better the best valid row in each objective that the ICE curves cannot serve."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from moc.common.arrays import MISSING, TINY, Floats, Ints, first_of_each
from moc.problem.objectives import DISTANCE, STANDARD_OBJECTIVES, RowObjective
from moc.problem.problem import Candidates, Problem
from moc.search.archive import ORIGINAL, Archive
from moc.search.budget import SHARE_FOR_THE_FINISH, Budget
from moc.search.local.gaussian_process import GaussianProcess, Guess
from moc.search.local.moves import Moves
from moc.search.solver import Solver
import os
P = eval(os.environ.get("P", "{}"))

_CAUTIONS = (0, 0.5, 1, 2, -0.5)


def columns_to_search(problem: Problem) -> list[int]:
    first = DISTANCE if problem.cost.is_users or problem.space.sums else len(STANDARD_OBJECTIVES)
    columns = enumerate(problem.objectives)
    return [m for m, each in columns if m >= first and isinstance(each, RowObjective)]


class LocalSearch(Solver):
    def __init__(
        self, problem: Problem, archive: Archive, budget: Budget, rng: np.random.Generator
    ) -> None:
        super().__init__(problem, archive, budget, rng)
        self.columns = columns_to_search(problem)
        self._tries = Counter[tuple[int, int]]()
        self._turn = 0

    def propose(self) -> Iterator[Candidates]:
        if not self.columns or not self.problem.space.grid.movable.any():
            return
        for _ in range(P.get("tail", 6)):
            room = self.budget.room(keep=SHARE_FOR_THE_FINISH / 2)
            if not room:
                return
            yield self.archive.candidates(self.step(min(room, P.get("tailn", 60)), 1))[:room]

    def step(self, n: int, n_centres: int) -> Floats:
        surplus = self._surplus()
        n_free = int(self.problem.space.grid.movable.sum())
        n_centres = int(np.clip(n // (n_free + 10), 1, n_centres))
        tracks = [(m, c) for m in self.columns for c in self._centres(m, surplus, n_centres)]
        parts = [self._around(m, c, surplus, max(n // len(tracks), 1)) for m, c in tracks]
        return np.vstack([self.archive.actions[:0], *parts])

    def _surplus(self) -> Floats:
        archive = self.archive
        margin = archive.scores.margins[: archive.size].min(axis=1)
        is_valid = archive.is_valid[: archive.size]
        return margin

    def _centres(self, m: int, surplus: Floats, n: int) -> list[int]:
        archive, space = self.archive, self.problem.space
        if len(valid := archive.valid):
            entries = valid[np.argsort(archive.objectives[valid, m], kind="stable")]
        else:
            entries = np.argsort(-surplus, kind="stable")
        moves = np.where(space.original.has_direction, (archive.actions[entries] - space.x) * space.original.scale, 0.3 * (archive.actions[entries] != space.x))
        centres = []
        while len(entries) and len(centres) < n:
            if self._tries[m, entries[0]] < P.get("tries", 2) or (n == 1 and self._tries[m, entries[0]] < 4):
                centres.append(int(entries[0]))
            apart = np.linalg.norm(moves - moves[0], axis=1)
            is_far = apart > P.get("niche", 0.5) * np.linalg.norm(moves[0])
            entries, moves = entries[is_far], moves[is_far]
        return centres

    def _around(self, m: int, entry: int, surplus: Floats, n: int) -> Floats:
        archive, space, rng = self.archive, self.problem.space, self.rng
        self._tries[m, entry] += 1
        centre = archive.actions[entry]
        to_beat = archive.objectives[entry, m] if archive.is_valid[entry] else np.inf
        process = GaussianProcess(space, centre, archive.actions[: archive.size], surplus)
        pool, costs, scores, polls = [], [], [], None
        for _ in range(P.get("inner", 2)):
            moves = Moves(space, centre, rng)
            own_costs, guess = self._costs(m, moves.actions), process.guess(moves.actions)
            combined = moves.combined(own_costs, guess)
            more_costs, more = self._costs(m, combined), process.guess(combined)
            pool += [moves.actions, combined]
            costs += [own_costs, more_costs]
            scores += [guess.mean / guess.deviation, more.mean / more.deviation]
            a, c, z = np.vstack(pool), np.concatenate(costs), np.concatenate(scores)
            ok = np.flatnonzero(c < to_beat)
            if not len(ok):
                break
            centre = a[ok[np.lexsort((c[ok], -z[ok].clip(max=P.get("ic", 0.5))))[0]]]
        ok = ok[archive.new_among(a[ok])]
        picks = np.array([ok[np.lexsort((c[ok], -z[ok].clip(max=each)))] for each in _CAUTIONS]).T.ravel()
        picks = picks[first_of_each(picks)] if len(picks) else picks
        if process.is_smooth:
            probes = Moves(space, centre, rng).probes(P.get("h", 0.01))
            n_picks = max(min(n - len(probes), P.get("np", 12)), 5)
            return np.vstack([a[picks[:n_picks]], probes])
        n_probes = int(P.get("ps", 0.3) * n)
        first = Moves(space, archive.actions[entry], rng).actions
        first = first[np.isfinite(self._costs(m, first))]
        first = first[archive.new_among(first)]
        probes = first[rng.permutation(len(first))[:n_probes]]
        return np.vstack([a[picks[: n - len(probes)]], probes])

    def _costs(self, m: int, actions: Floats) -> Floats:
        objective = self.problem.objectives[m]
        actions, rows, allowed = self.problem.space.apply(actions)
        costs = np.full(len(actions), np.inf)
        costs[allowed] = objective.of_rows(self.problem, actions[allowed], rows[allowed])
        return costs
