"""A line search that moves each number of a row back as far as the target allows."""

from collections import Counter

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.common.rounding import last_digit
from moc.search.archive import Archive

_ROUNDS, _ROUNDS_FOR_ALL = 6, 2  # Each is a call to the model.
# The best strategies take part in so many rounds, however late they turn up. The closest is first.
_TURNS_OF_THE_BEST = (5, 3, 3, 3)
_TRIALS = 6  # per line and round
_TRIALS_FOR_THE_CLOSEST = 20  # more, because rows cost less than the rounds that they save
_SHRINK_FACTOR = 0.8  # Five such cuts of a move span the gaps of a coarse search.
_JUST_SHORT = 0.99  # of the way to the predicted boundary, in case the model bends slightly


class Tightening:
    """A *line* is one number of one strategy. All lines are searched at once."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._space = archive, archive.problem.space
        grid = self._space.grid
        self._anchor = np.clip(self._space.anchor, grid.low, grid.high)
        self._tried, self._tried_lines = archive.actions[:0], archive.strategy[:0]
        self._round, self._turns = 0, Counter[int]()

    def trials(self, entries: Ints, most: int) -> Floats | None:
        """The next round's actions, each with one number moved back; None if the search is over.

        The first entry must be the closest. It gets more trials and more rounds than the others.
        """
        archive, space = self._archive, self._space
        actions = archive.actions[entries]
        moved = (actions != space.x) & (actions != self._anchor) & space.original.schema.is_ordered
        place, features = np.nonzero(moved & self._take_turns(entries)[:, None])
        if not len(place):
            return None
        values, is_trial = self._values(entries[place], features, place == 0)
        sizes = is_trial.sum(axis=1)
        line, turn = np.nonzero(is_trial & (sizes.cumsum() - sizes < most)[:, None])
        if not len(line):
            return None

        owner, feature = entries[place[line]], features[line]
        is_tried = feature[:, None] == np.arange(len(space.x))
        proposed = np.where(is_tried, values[line, turn, None], archive.actions[owner])
        actions = space.repair(proposed, 1.0 * is_tried)
        self._tried = np.vstack([self._tried, actions])
        self._tried_lines = np.append(self._tried_lines, archive.strategy[owner] + feature)
        return actions[space.extent(actions) < archive.extent[owner]]

    def _take_turns(self, entries: Ints) -> Mask:
        """Start a round, and say which of the entries take part in it."""
        self._round += 1
        takes_part = np.full(len(entries), self._round <= _ROUNDS_FOR_ALL)
        best = self._archive.strategy[entries[: len(_TURNS_OF_THE_BEST)]].tolist()
        for place, strategy in enumerate(best if self._round <= _ROUNDS else ()):
            self._turns[strategy] += 1
            takes_part[place] = self._turns[strategy] <= _TURNS_OF_THE_BEST[place]
        return takes_part

    def _values(self, entries: Ints, j: Ints, is_closest: Mask) -> tuple[Floats, Mask]:
        """A row of values for each line, and which of them to try."""
        archive, turn = self._archive, np.arange(_TRIALS_FOR_THE_CLOSEST)
        n = np.where(is_closest, _TRIALS_FOR_THE_CLOSEST, _TRIALS)[:, None]
        misses, value = self._furthest_misses(entries, j), archive.actions[entries, j]
        move = abs(value - self._anchor[j])
        way_back = np.where(misses < 0, self._anchor[j], archive.actions[misses, j]) - value
        finest = np.maximum(self._space.grid.step[j], last_digit(move))

        # The closest row is mostly tight already, so its first trials lie densest beside the value.
        least = (finest / move)[:, None]
        coarse = np.where(turn, 1 - _SHRINK_FACTOR**turn, least)
        first_cuts = np.where(is_closest[:, None], least ** (1 - turn / turn[-1]), coarse)
        # Even cuts suit trees. For a smooth model, the last cut is just short of the boundary.
        inside, outside = archive.scores.margins[[entries, misses]].min(axis=2)
        crosses, slack = (inside > 0) & (outside < 0), np.zeros(len(j))
        slack[crosses] = inside[crosses] / (inside[crosses] - outside[crosses])
        cuts = np.where(turn == n - 1, _JUST_SHORT * slack[:, None], (turn + 1) / n)
        # If only a few steps lie between the value and the miss, all of them are tried.
        n_steps = np.rint(abs(way_back) / finest).clip(1)[:, None]
        has_miss, are_few = misses[:, None] >= 0, n_steps <= _TRIALS_FOR_THE_CLOSEST
        cuts = np.where(has_miss, np.where(are_few, (turn + 1) / n_steps, cuts), first_cuts)
        is_trial = turn < np.where(has_miss & are_few, n_steps - 1, n)
        return value[:, None] + way_back[:, None] * cuts, is_trial

    def _furthest_misses(self, entries: Ints, j: Ints) -> Ints:
        """Per line, the furthest miss among its trials that moved less; -1 if there is none."""
        archive, lines = self._archive, self._archive.strategy[entries] + j
        order = lines.argsort()
        line = order[lines[order[:-1]].searchsorted(self._tried_lines)]
        found = archive.find(self._tried)
        is_miss = (lines[line] == self._tried_lines) & (found >= 0) & ~archive.is_valid[found]
        line, found = line[is_miss], found[is_miss]
        tried, own = archive.actions[[found, entries[line]], j[line]] - self._anchor[j[line]]
        by_reach = np.argsort(reach := tried / own, kind="stable")[: np.count_nonzero(reach < 1)]
        misses = np.full(len(lines), -1)
        misses[line[by_reach]] = found[by_reach]  # Of a line's misses, the last one stays.
        return misses
