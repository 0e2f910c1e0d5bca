"""One step from one centre: rows that would beat it in an objective, and are likely to be valid."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from moc.common.arrays import TINY, Floats, Ints, first_of_each
from moc.models.parsing.links import UnreadableError
from moc.models.predictor import CompiledScorer
from moc.problem.objectives import RowObjective, gap_to_margins, subtract_required_margins
from moc.problem.problem import Problem
from moc.search.archive import Archive
from moc.search.local.gaussian_process import GaussianProcess, Guess
from moc.search.local.moves import Moves

# A look tries the moves from a row, and the next look starts from the best of them.
_LOOKS, _LOOKS_IF_COMPILED = 2, 4
# Rows are picked in turn for lying so many deviations inside the target, and then for being cheap.
_CAUTIONS = (0, 0.5, 1, 2, -0.5)
_CAUTION_BETWEEN_LOOKS = 0.5
_MOST_PICKS = 12  # on a smooth model, where more would be nearly the same row
_SHARE_OF_PROBES = 0.3  # on a rough model, where only scoring a move shows what it does


def values_in(column: int, problem: Problem, actions: Floats) -> Floats:
    """The values in a ``RowObjective``; infinite for a row that is not allowed."""
    objective = problem.objectives[column]
    assert isinstance(objective, RowObjective)
    actions, rows, allowed = problem.space.apply(actions)
    values = np.full(len(actions), np.inf)
    values[allowed] = objective.of_rows(problem, actions[allowed], rows[allowed])
    return values


class _Pool(NamedTuple):
    actions: Floats
    costs: Floats
    safety: Floats  # how many deviations inside the target each row is guessed to lie

    def at(self, positions: Ints) -> "_Pool":
        return _Pool(*(each[positions] for each in self))

    def order(self, caution: float) -> Ints:
        return np.lexsort((self.costs, -self.safety.clip(max=caution)))

    def picks(self) -> Floats:
        order = np.column_stack([self.order(caution) for caution in _CAUTIONS]).ravel()
        return self.actions[order[first_of_each(order)]] if len(order) else self.actions


class Step:
    """A compiled model is asked about thousands of rows. Any other's scores must be guessed."""

    def __init__(
        self, archive: Archive, column: int, entry: int, surplus: Floats, rng: np.random.Generator
    ) -> None:
        self._archive, self._problem, self._rng = archive, archive.problem, rng
        self._column, self._centre, self._surplus = column, archive.actions[entry], surplus
        self._to_beat = archive.objectives[entry, column] if archive.is_valid[entry] else np.inf
        self._threshold = archive.scores.margins[entry].min() - surplus[entry]

    def actions(self, n: int) -> Floats:
        """About ``n`` rows to score: the picks, and probes that teach the next step's guess."""
        archive, space, rng = self._archive, self._problem.space, self._rng
        if compiled := self._problem.compiled:
            guess = partial(self._by, CompiledScorer(compiled, self._problem.target, space.x))
            with suppress(UnreadableError):
                pool = self._pool(guess, _LOOKS_IF_COMPILED)[0]
                return pool.picks()[: min(n, len(_CAUTIONS))]
        scored = archive.actions[: archive.size]
        process = GaussianProcess(space, self._centre, scored, self._surplus)
        pool, best = self._pool(process.guess, _LOOKS)
        if process.is_smooth:
            probes = Moves(space, best, rng).probes()
            n_picks = np.clip(n - len(probes), len(_CAUTIONS), _MOST_PICKS)
        else:
            singles = archive.new_and_allowed(Moves(space, self._centre, rng).actions)[0]
            probes = rng.permutation(singles)[: int(_SHARE_OF_PROBES * n)]
            n_picks = n - len(probes)
        return np.vstack([pool.picks()[:n_picks], probes])

    def _pool(self, guess: Callable[[Floats], Guess], n_looks: int) -> tuple[_Pool, Floats]:
        """The new rows that would beat the centre if they were valid, and the best of them."""
        best, looks = self._centre, []
        for _ in range(n_looks):
            looks.append(self._look(best, guess))
            pool = _Pool(*map(np.concatenate, zip(*looks, strict=True)))
            pool = pool.at(self._archive.new_among(pool.actions))
            first = pool.actions[pool.order(_CAUTION_BETWEEN_LOOKS)[:1]]
            if (first == best).all():
                break
            best = first[0]
        return pool, best

    def _look(self, start: Floats, guess: Callable[[Floats], Guess]) -> _Pool:
        moves = Moves(self._problem.space, start, self._rng)
        costs_of = partial(values_in, self._column, self._problem)
        costs, guessed = costs_of(moves.actions), guess(moves.actions)
        combined = moves.combined(costs, guessed)
        mean, deviation = np.hstack([guessed, guess(combined)])
        actions, costs = np.vstack([moves.actions, combined]), np.append(costs, costs_of(combined))
        return _Pool(actions, costs, mean / deviation).at(np.flatnonzero(costs < self._to_beat))

    def _by(self, scorer: CompiledScorer, actions: Floats) -> Guess:
        """The surplus by the compiled models. It is above 0 for just the rows that are valid."""
        problem, space = self._problem, self._problem.space
        rows = space.consequences.apply(actions)[1]
        rows = np.where(space.grid.admits(rows)[:, None], rows, space.x)
        if (scores := scorer.estimate(rows)) is None:
            raise UnreadableError("the bin table lacks a value")
        scores = subtract_required_margins(problem.required_margins, rows, scores)
        is_valid = gap_to_margins(problem.required_margins, scores) == 0
        surplus = scores.margins.min(axis=1) - self._threshold
        surplus = np.where(is_valid, surplus.clip(min=TINY), surplus.clip(max=-TINY))
        return Guess(surplus, np.full(len(rows), TINY))
