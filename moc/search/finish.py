"""What follows any solver: shorten the best strategies, and drop their needless changes."""

from collections.abc import Iterator

import numpy as np

from moc.common.arrays import Floats, Ints, Mask, first_of_each
from moc.common.rounding import last_digit
from moc.problem.objectives import N_CHANGES
from moc.problem.problem import Candidates, Problem
from moc.search.archive import Archive
from moc.search.budget import PROVEN_STRATEGIES, Budget
from moc.search.strategies import best_strategies, closest_per_strategy

SHARE = 0.1
"""Of the budget, which a solver that could use it all should leave for the finish."""
_KEPT_STRATEGIES = 64  # beyond the proven ones, those that need no more rows to be shown minimal
_PROOF_ROUNDS = 3  # each is a call to the model; after these, only the closest is followed up
_UNKNOWN, _MINIMAL, _REDUNDANT = range(3)


class Finish:
    def __init__(self, problem: Problem, archive: Archive, budget: Budget) -> None:
        self._space, self._archive, self._budget = problem.space, archive, budget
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
        undone, _, allowed = self._space.apply(self._space.undo_singly(actions)[1])
        found = self._archive.find(undone)
        acted[acted] = allowed & (found >= 0) & (self._archive.scores.gap[found] > 0)
        return acted

    def _leaders(self) -> Ints:
        valid = self._archive.valid
        if not np.array_equal(rivals := valid[self._state[valid] != _REDUNDANT], self._rivals):
            self._rivals, self._their_leaders = rivals, closest_per_strategy(self._archive, rivals)
        return self._their_leaders

    def _best(self, n: int) -> Ints:
        return best_strategies(self._archive, self._leaders(), n)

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
        undone, _, allowed = self._space.apply(undone)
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
        for group in self._space.groups:
            uses = np.flatnonzero((actions != x)[:, group.positions].sum(axis=1) > 1)
            without = actions[uses]
            without[:, group.positions] = x[group.positions]
            owner, undone = np.concatenate([owner, uses]), np.vstack([undone, without])
        order = np.argsort(owner, kind="stable")
        return entries[owner[order]], undone[order]


_ROUNDS = 2  # each is a call to the model
_ROUNDS_FOR_THE_CLOSEST = 5  # which is followed up until it is tight
_TRIALS = 6  # per number and round
_TRIALS_FOR_THE_CLOSEST = 20  # rows cost less than the rounds that they save
_KEPT = 0.8  # of a move, by each first cut; five of them span the gaps of a coarse search
_JUST_SHORT = 0.99  # of the slack, so that a slight bend does not lose the target


class Tightening:
    """Between a number's anchor and its value lies the least move that still meets the target."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._space = archive, archive.problem.space
        grid = self._space.grid
        self._anchor = np.clip(archive.problem.space.anchor, grid.low, grid.high)
        self._tried: dict[tuple[int, int], Floats] = {}  # by strategy and feature
        self._round = 0

    def trials(self, entries: Ints, most: int) -> Floats | None:
        """The entries with one number moved back; None when that is done. The closest is first."""
        archive, space = self._archive, self._space
        self._round += 1
        entries = entries[: None if self._round <= _ROUNDS else 1]
        moved = (archive.actions[entries] != space.x) & space.original.schema.is_ordered
        lines, trials = [], []
        for place, j in np.argwhere(moved).tolist():
            if most > 0 and len(values := self._values(entries[place], j, place == 0)):
                most -= len(values)
                lines.append((entries[place], j))
                trials.append(values)
        if not lines or self._round > _ROUNDS_FOR_THE_CLOSEST:
            return None

        sizes = [len(values) for values in trials]
        owner, feature = np.repeat(lines, sizes, axis=0).T
        is_tried = feature[:, None] == np.arange(len(space.x))
        proposed = np.where(is_tried, np.concatenate(trials)[:, None], archive.actions[owner])
        actions = space.repair(proposed, 1.0 * is_tried)
        for (entry, j), tried in zip(lines, np.split(actions, np.cumsum(sizes)), strict=False):
            line = archive.strategy[entry], j
            self._tried[line] = np.vstack([self._tried.get(line, tried[:0]), tried])
        return actions[archive.problem.space.extent(actions) < archive.extent[owner]]

    def _values(self, entry: int, j: int, is_closest: bool) -> Floats:
        """Where to try feature ``j`` next: nowhere, if it is tight."""
        archive, n = self._archive, _TRIALS_FOR_THE_CLOSEST if is_closest else _TRIALS
        holds, anchor = archive.actions[entry, j], self._anchor[j]
        if holds == anchor:
            return np.empty(0)
        move = abs(holds - anchor)
        finest = max(self._space.grid.step[j], last_digit(move)) / move  # as a share of it
        if (miss := self._furthest_miss(entry, j)) is None:
            # The closest row is mostly tight already, so its trials lie densest beside the value.
            coarse = np.append(finest, 1 - _KEPT ** np.arange(1, n))
            cuts = np.geomspace(finest, 1, n) if is_closest else coarse
            return holds + (anchor - holds) * np.minimum(cuts, max(finest, 1))
        fails = archive.actions[miss, j]
        if (n_steps := round(abs(holds - fails) / move / finest)) <= _TRIALS_FOR_THE_CLOSEST:
            return np.linspace(holds, fails, n_steps + 1)[1:-1]  # so few that all can be tried
        # Even cuts suit trees. Just short of where the margin should vanish suits a smooth model.
        inside, outside = archive.scores.margins[[entry, miss]].min(axis=1)
        slack = inside / (inside - outside) if inside > 0 > outside else 0.0
        return holds + (fails - holds) * np.append(np.arange(1, n) / n, _JUST_SHORT * slack)

    def _furthest_miss(self, entry: int, j: int) -> int | None:
        """Among the earlier trials that went less far than the entry."""
        archive = self._archive
        if (tried := self._tried.get((archive.strategy[entry], j))) is None:
            return None
        found = archive.find(tried)
        found = found[(found >= 0) & ~archive.is_valid[found]]
        moves = archive.actions[np.append(found, entry), j] - self._anchor[j]
        reach = moves[:-1] / moves[-1]
        found, reach = found[reach < 1], reach[reach < 1]
        return int(found[reach.argmax()]) if len(found) else None
