"""What follows any solver: shorten the best strategies, and drop their needless changes."""

from collections.abc import Iterator

import numpy as np

from moc.common.arrays import Floats, Ints, Mask, first_of_each
from moc.problem.objectives import N_CHANGES
from moc.problem.task import Task
from moc.solvers.archive import Archive, Candidates
from moc.solvers.budget import PROVEN_STRATEGIES, Budget
from moc.solvers.strategies import leaders, shortlist
from moc.solvers.tightening import Tightening

SHARE = 0.1
"""Of the budget, which a solver that could use it all should leave for the finish."""
_KEPT_STRATEGIES = 64  # beyond the proven ones, those that need no more rows to be shown minimal
_PROOF_ROUNDS = 3  # each is a call to the model; after these, only the closest is followed up
_UNKNOWN, _MINIMAL, _REDUNDANT = range(3)


class Finish:
    def __init__(self, task: Task, archive: Archive, budget: Budget) -> None:
        self._space, self._archive, self._budget = task.space, archive, budget
        self._state = np.zeros(len(archive.objectives), dtype=np.int8)
        self._rivals = self._their_leaders = archive.valid

    def polish(self, is_exhaustive: bool) -> Iterator[Candidates]:
        """Proposes rows, as a solver does."""
        if not is_exhaustive:
            yield from self._tighten()
        yield from self._prove_minimal(is_exhaustive)

    def reconsider(self) -> Iterator[Candidates]:
        """Once valid rows are taken back, a change that they made needless may be needed."""
        self._state[self._state == _REDUNDANT] = _UNKNOWN
        return self._prove_minimal(is_exhaustive=False)

    def strategies(self) -> Ints:
        """The leaders that are proven minimal, and the closest in any case."""
        entries = self._leaders()
        return entries[(self._state[entries] == _MINIMAL) | (np.arange(len(entries)) == 0)]

    def returned(self) -> Ints:
        """The valid entries that the result will hold, the most needed first."""
        self._judge(self._best(_KEPT_STRATEGIES))
        front = self._archive.in_order(self._archive.valid_front)
        entries = np.concatenate([self.strategies(), front])
        return entries[first_of_each(entries)]

    def decisive(self, entries: Ints) -> Mask:
        """Per entry and feature: whether the model was seen to refuse it with that action undone.

        The other actions of a minimal entry are there because a constraint needs them.
        """
        actions = self._archive.actions[entries]
        acted = actions != self._space.x
        undone, _, allowed = self._space.settle(self._space.undo_singly(actions)[1])
        found = self._archive.find(undone)
        acted[acted] = allowed & (found >= 0) & (self._archive.scores.gap[found] > 0)
        return acted

    def _leaders(self) -> Ints:
        valid = self._archive.valid
        if not np.array_equal(rivals := valid[self._state[valid] != _REDUNDANT], self._rivals):
            self._rivals, self._their_leaders = rivals, leaders(self._archive, rivals)
        return self._their_leaders

    def _best(self, n: int) -> Ints:
        return shortlist(self._archive, self._leaders(), n)

    def _tighten(self) -> Iterator[Candidates]:
        archive, tightening = self._archive, Tightening(self._archive)
        while room := self._budget.room() // 2:  # the proofs come after
            # A strategy with a needless change gives way to a shorter one, which needs tightening.
            undone = self._judge(self._best(PROVEN_STRATEGIES))
            best = self._best(_KEPT_STRATEGIES)
            needs_no_proof = archive.objectives[best, N_CHANGES] == 1
            best = best[needs_no_proof | (np.arange(len(best)) < PROVEN_STRATEGIES)]
            if (trials := tightening.trials(best, room - len(undone))) is None:
                return
            yield archive.candidates(np.vstack([undone, trials]))[:room]

    def _prove_minimal(self, is_exhaustive: bool) -> Iterator[Candidates]:
        """Score the best strategies with each change undone, until they are minimal or replaced."""
        rounds = 0
        while True:
            n = PROVEN_STRATEGIES if rounds < _PROOF_ROUNDS else 1
            wanted = self._leaders() if is_exhaustive else self._best(n)
            undone = self._judge(wanted)
            if (self._state[wanted] == _MINIMAL).all():
                return
            yield self._archive.candidates(undone)
            rounds += bool(len(undone))

    def _judge(self, entries: Ints) -> Floats:
        """Decide which entries are minimal; return the actions that must be scored to say more."""
        entries = entries[self._state[entries] == _UNKNOWN]
        if not len(entries):
            return self._archive.actions[:0]
        owner, undone = self._undo_each(entries)
        undone, _, allowed = self._space.settle(undone)
        owner, undone = owner[allowed], undone[allowed]
        found = self._archive.find(undone)
        self._state[entries] = _MINIMAL
        self._state[owner[found < 0]] = _UNKNOWN
        self._state[owner[(found >= 0) & self._archive.is_valid[found]]] = _REDUNDANT
        return undone[(found < 0) & (self._state[owner] == _UNKNOWN)]

    def _undo_each(self, entries: Ints) -> tuple[Ints, Floats]:
        """The entries with one change undone, or one group of features that go together."""
        x, actions = self._space.x, self._archive.actions[entries]
        owner, undone = self._space.undo_singly(actions)
        for group in self._space.free_groups:
            uses = np.flatnonzero((actions != x)[:, group.positions].sum(axis=1) > 1)
            without = actions[uses]
            without[:, group.positions] = x[group.positions]
            owner, undone = np.concatenate([owner, uses]), np.vstack([undone, without])
        order = np.argsort(owner, kind="stable")
        return entries[owner[order]], undone[order]
