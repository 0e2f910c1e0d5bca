"""What follows any solver: shorten the moves of the best rows, and drop their needless changes."""

from collections.abc import Iterator

import numpy as np

from moc.common.arrays import Floats, Ints, Mask, first_of_each
from moc.common.rounding import last_digit
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.problem.problem import Candidates, Problem
from moc.search.archive import Archive
from moc.search.budget import POLISHED_STRATEGIES, Budget
from moc.search.strategies import best_strategies, closest_per_strategy

_KEPT_STRATEGIES = 64  # beyond the polished ones, a strategy is kept only if it needs no more rows
# Each round is a call to the model. After the usual rounds, only the closest row is followed up.
_UNDO_ROUNDS, _TIGHTENING_ROUNDS, _TIGHTENING_ROUNDS_FOR_THE_CLOSEST = 3, 2, 5
_TRIALS = 6  # per number and round
_TRIALS_FOR_THE_CLOSEST = 20  # more, because rows cost less than the rounds that they save
_SHRINK_FACTOR = 0.8  # Five such cuts of a move span the gaps of a coarse search.
_JUST_SHORT = 0.99  # of the way to the predicted boundary, in case the model bends slightly
_UNKNOWN, _MINIMAL, _REDUNDANT = range(3)


class Finish:
    """Polishes the closest row of each good strategy, and knows which rows are minimal.

    A valid row is *minimal* if undoing any one of its actions loses the target, breaks a
    constraint or costs more. Otherwise it is *redundant*, and gives way to the shorter row.
    """

    def __init__(self, problem: Problem, archive: Archive, budget: Budget) -> None:
        self._space, self._archive, self._budget = problem.space, archive, budget
        self._state = np.zeros(len(archive.objectives), dtype=np.int8)
        self._not_redundant = self._closest_cached = archive.valid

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
            self._not_redundant = entries
            self._closest_cached = closest_per_strategy(self._archive, entries)
        return self._closest_cached

    def _best(self, n: int) -> Ints:
        return best_strategies(self._archive, self._closest_rows(), n)

    def _tighten(self) -> Iterator[Candidates]:
        archive, tightening = self._archive, Tightening(self._archive)
        while room := self._budget.room() // 2:  # The other half is for undoing changes.
            # A strategy with a needless change gives way to a shorter one, which needs tightening.
            undone = self._classify(self._best(POLISHED_STRATEGIES))
            best = self._best(_KEPT_STRATEGIES)
            has_one_change = archive.objectives[best, N_CHANGES] == 1
            best = best[has_one_change | (np.arange(len(best)) < POLISHED_STRATEGIES)]
            if (trials := tightening.trials(best, room - len(undone))) is None:
                return
            yield archive.candidates(np.vstack([undone, trials]))[:room]

    def _drop_needless_changes(self, is_exhaustive: bool) -> Iterator[Candidates]:
        """Score the best strategies with each change undone, until they are minimal or replaced."""
        rounds = 0
        while True:
            n = POLISHED_STRATEGIES if rounds < _UNDO_ROUNDS else 1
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


class Tightening:
    """A line search that moves each number of a row back as far as the target allows."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._space = archive, archive.problem.space
        grid = self._space.grid
        self._anchor = np.clip(archive.problem.space.anchor, grid.low, grid.high)
        self._tried: dict[tuple[int, int], Floats] = {}  # actions, by strategy and feature
        self._round = 0

    def trials(self, entries: Ints, most: int) -> Floats | None:
        """The next round's actions, each with one number moved back; None if the search is over.

        The first entry must be the closest. It gets more trials and more rounds than the others.
        """
        archive, space = self._archive, self._space
        self._round += 1
        entries = entries[: None if self._round <= _TIGHTENING_ROUNDS else 1]
        moved = (archive.actions[entries] != space.x) & space.original.schema.is_ordered
        lines, trials = [], []
        for place, j in np.argwhere(moved).tolist():
            if most > 0 and len(values := self._values(entries[place], j, place == 0)):
                most -= len(values)
                lines.append((entries[place], j))
                trials.append(values)
        if not lines or self._round > _TIGHTENING_ROUNDS_FOR_THE_CLOSEST:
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
        """The values of feature ``j`` to try next; none if its move cannot be shortened."""
        archive, n = self._archive, _TRIALS_FOR_THE_CLOSEST if is_closest else _TRIALS
        valid_value, anchor = archive.actions[entry, j], self._anchor[j]
        if valid_value == anchor:
            return np.empty(0)
        move = abs(valid_value - anchor)
        finest = max(self._space.grid.step[j], last_digit(move)) / move  # as a share of the move
        if (miss := self._furthest_miss(entry, j)) is None:
            # The closest row is mostly tight already, so its trials lie densest beside the value.
            coarse = np.append(finest, 1 - _SHRINK_FACTOR ** np.arange(1, n))
            cuts = np.geomspace(finest, 1, n) if is_closest else coarse
            return valid_value + (anchor - valid_value) * np.minimum(cuts, max(finest, 1))
        missed_value = archive.actions[miss, j]
        if (
            n_steps := round(abs(valid_value - missed_value) / move / finest)
        ) <= _TRIALS_FOR_THE_CLOSEST:
            return np.linspace(valid_value, missed_value, n_steps + 1)[
                1:-1
            ]  # All of these can be tried.
        # Even cuts suit trees. For a smooth model, the last cut is just short of the boundary.
        inside, outside = archive.scores.margins[[entry, miss]].min(axis=1)
        slack = inside / (inside - outside) if inside > 0 > outside else 0.0
        return valid_value + (missed_value - valid_value) * np.append(
            np.arange(1, n) / n, _JUST_SHORT * slack
        )

    def _furthest_miss(self, entry: int, j: int) -> int | None:
        """Of the earlier trials that moved feature ``j`` less than the entry, the furthest miss."""
        archive = self._archive
        if (tried := self._tried.get((archive.strategy[entry], j))) is None:
            return None
        found = archive.find(tried)
        found = found[(found >= 0) & ~archive.is_valid[found]]
        moves = archive.actions[np.append(found, entry), j] - self._anchor[j]
        reach = moves[:-1] / moves[-1]
        found, reach = found[reach < 1], reach[reach < 1]
        return int(found[reach.argmax()]) if len(found) else None
