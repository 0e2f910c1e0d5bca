"""What follows any solver: shorten the moves of the best rows, and drop their needless changes."""

from collections.abc import Iterator

import numpy as np

from moc.common.arrays import Floats, Ints, Mask, first_of_each
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.problem.problem import Candidates, Problem
from moc.search.archive import Archive
from moc.search.budget import Budget
from moc.search.strategies import best_strategies, closest_per_strategy
from moc.search.tightening import Tightening

_KEPT_STRATEGIES = 64  # beyond the polished ones, a strategy is kept only if it needs no more rows
_UNDO_ROUNDS = 3  # Each is a call to the model. After them, only the closest row is followed up.
_UNKNOWN, _MINIMAL, _REDUNDANT = range(3)


class Finish:
    """Polishes the closest row of each good strategy, and knows which rows are minimal.

    A valid row is *minimal* if undoing any one of its actions loses the target, breaks a
    constraint or costs more. Otherwise it is *redundant*, and gives way to the shorter row.
    """

    def __init__(self, problem: Problem, archive: Archive, budget: Budget, n_polished: int) -> None:
        self._space, self._archive, self._budget = problem.space, archive, budget
        self._n_polished = n_polished
        self._state = np.zeros(len(archive.objectives), dtype=np.int8)
        self._not_redundant = self._closest_cached = self._best_cached = archive.valid

    def polish(self, is_exhaustive: bool) -> Iterator[Candidates]:
        """Propose rows, as a solver does. After an exhaustive search, no move can be shortened."""
        if not is_exhaustive:
            yield from self._tighten()
        yield from self._drop_needless_changes(is_exhaustive)

    def reconsider(self) -> Iterator[Candidates]:
        """Look again after rows were taken back: a row that gave way to one may be minimal now."""
        self._state[self._state == _REDUNDANT] = _UNKNOWN
        return self._drop_needless_changes(is_exhaustive=False)

    def minimal_entries(self) -> Ints:
        """Each strategy's closest row if it is known to be minimal, and the closest of all."""
        entries = self._closest_rows()
        return entries[(self._state[entries] == _MINIMAL) | (np.arange(len(entries)) == 0)]

    def to_confirm(self) -> Ints:
        """The valid entries that the result will hold, the most needed first."""
        self._classify(self._best(_KEPT_STRATEGIES))
        front = self._archive.in_order(self._archive.valid_front)
        entries = np.concatenate([self.minimal_entries(), front])
        return entries[first_of_each(entries)]

    def decisive(self, entries: Ints) -> Mask:
        """Per entry and feature: whether the model was seen to refuse it with that action undone.

        The other actions of a minimal entry are there because a constraint needs them.
        """
        actions = self._archive.actions[entries]
        acted = actions != self._space.x
        undone, _, allowed = self._space.apply(self._space.undo_singly(actions)[1])
        found = self._archive.find(undone)
        acted[acted] = allowed & (found >= 0) & (self._archive.scores.gap[found] > 0)
        return acted

    def _closest_rows(self) -> Ints:
        """The closest row of each strategy that is not known to be redundant. It is cached."""
        valid = self._archive.valid
        entries = valid[self._state[valid] != _REDUNDANT]
        if not np.array_equal(entries, self._not_redundant):
            self._closest_cached = closest_per_strategy(self._archive, self._unbeaten(entries))
            self._not_redundant = entries
            self._best_cached = entries[:0]
        return self._closest_cached

    def _unbeaten(self, entries: Ints) -> Ints:
        """A row that was beaten stays beaten, unless its strategy has lost its closest row."""
        archive, closest = self._archive, self._closest_cached
        is_open = archive.among(entries, closest) | ~archive.among(entries, self._not_redundant)
        if len(lost := closest[~archive.among(closest, entries)]):
            is_open |= np.isin(archive.strategy[entries], archive.strategy[lost], kind="sort")
        return entries[is_open]

    def _best(self, n: int) -> Ints:
        """The best few strategies are the first of any more, so the longest list is cached."""
        closest = self._closest_rows()
        if len(self._best_cached) < min(n, len(closest)):
            self._best_cached = best_strategies(self._archive, closest, n)
        return self._best_cached[:n]

    def _tighten(self) -> Iterator[Candidates]:
        archive, tightening = self._archive, Tightening(self._archive)
        while room := self._budget.room() // 2:  # The other half is for undoing changes.
            # A strategy with a needless change gives way to a shorter one, which needs tightening.
            undone = self._classify(self._best(_KEPT_STRATEGIES)[: self._n_polished])
            best = self._best(_KEPT_STRATEGIES)
            has_one_change = archive.objectives[best, N_CHANGES] == 1
            best = best[has_one_change | (np.arange(len(best)) < self._n_polished)]
            if (trials := tightening.trials(best, room - len(undone))) is None:
                return
            yield archive.candidates(np.vstack([undone, trials]))[:room]

    def _drop_needless_changes(self, is_exhaustive: bool) -> Iterator[Candidates]:
        """Score the best strategies with each change undone, until they are minimal or replaced."""
        rounds = 0
        while True:
            n = self._n_polished if rounds < _UNDO_ROUNDS else 1
            wanted = self._closest_rows() if is_exhaustive else self._best(n)
            undone = self._classify(wanted)
            if (self._state[wanted] == _MINIMAL).all():
                return
            if len(undone):
                yield self._archive.candidates(undone)
                rounds += 1

    def _classify(self, entries: Ints) -> Floats:
        """Decide which entries are minimal; return the actions that must be scored to say more."""
        entries = entries[self._state[entries] == _UNKNOWN]
        if not len(entries):
            return self._archive.actions[:0]
        owner, undone = self._undo_each(entries)
        undone, _, allowed = self._space.apply(undone)
        owner, undone = owner[allowed], undone[allowed]
        found = self._archive.find(undone)
        self._state[entries] = _MINIMAL
        self._state[owner[found < 0]] = _UNKNOWN
        distance = self._archive.objectives[:, DISTANCE]
        is_replaced = (found >= 0) & self._archive.is_valid[found]
        self._state[owner[is_replaced & (distance[found] <= distance[owner])]] = _REDUNDANT
        return undone[(found < 0) & (self._state[owner] == _UNKNOWN)]

    def _undo_each(self, entries: Ints) -> tuple[Ints, Floats]:
        """Undo each change, and each group, of each entry. Returns the entries and the actions."""
        x, actions = self._space.x, self._archive.actions[entries]
        owner, undone = self._space.undo_singly(actions)
        for group in self._space.groups:
            uses = np.flatnonzero((actions != x)[:, group.positions].sum(axis=1) > 1)
            without = actions[uses]
            without[:, group.positions] = x[group.positions]
            owner, undone = np.concatenate([owner, uses]), np.vstack([undone, without])
        order = np.argsort(owner, kind="stable")
        return entries[owner[order]], undone[order]
