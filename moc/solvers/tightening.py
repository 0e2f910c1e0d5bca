"""Take the slack out of valid rows, by a line search along each number that they move."""

import numpy as np

from moc.common.arrays import Floats, Ints
from moc.solvers.archive import Archive
from moc.space.grid import last_digit

_ROUNDS = 2  # each is a call to the model
_ROUNDS_FOR_THE_CLOSEST = 5  # which is followed up until it is tight
_TRIALS = 6  # per number and round
_TRIALS_FOR_THE_CLOSEST = 20  # rows cost less than the rounds that they save
_KEPT = 0.8  # of a move, by each first cut; five of them span the gaps of a coarse search
_JUST_SHORT = 0.99  # of the slack, so that a slight bend does not lose the target


class Tightening:
    """Between a number's anchor and its value lies the least move that still meets the target."""

    def __init__(self, archive: Archive) -> None:
        self._archive, self._space = archive, archive.task.space
        grid = self._space.grid
        self._anchor = np.clip(archive.task.anchor, grid.low, grid.high)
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
        return actions[archive.task.extent(actions) < archive.extent[owner]]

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
