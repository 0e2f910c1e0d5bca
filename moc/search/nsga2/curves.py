"""Individual conditional expectation (ICE) curves: what each feature does to the score by itself.

Their sum is a guess at what several changes do together. It only suggests rows; the model judges.
"""

import numpy as np

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask
from moc.common.jit import kernel
from moc.problem.problem import Problem

_VALUE, _GAIN, _COST, _PREFERENCE = range(4)  # what is known of a cell, or of a point
_NEAR, _FAR = range(2)  # the ends of a stretch of curve


class IceCurves:
    """Per feature, the values probed so far in ascending order, and the margin that each gains.

    The points of all features lie in flat arrays; feature j's are ``starts[j]:starts[j + 1]``.
    ``moves`` are the points that gain more than any nearer one, and ``inner`` has the neighbour
    of each on the side of the original.
    """

    def __init__(self, problem: Problem, features: Ints, values: Floats, gains: Floats) -> None:
        self._problem, space = problem, problem.space
        p = len(space.x)
        features = np.concatenate([np.arange(p), features])
        values = np.concatenate([space.start, values])
        order = np.lexsort((values, features))
        self.feature, self.value = features[order], values[order]
        self.gain = np.concatenate([np.zeros(p), gains])[order]
        self._starts = np.searchsorted(self.feature, np.arange(p + 1))
        self._ordered = space.original.schema.is_ordered
        self.cost = problem.cost.of_moves(self.feature, self.value)
        self.moves, self.inner = self._helpful_moves()
        stretches = np.column_stack([self.inner, self.moves])
        self._stretches = np.stack([self.value, self.gain, self.cost], axis=1)[stretches]

    def effects(self, actions: Floats) -> Floats:
        """The margin that each cell would gain on its own."""
        effects, start = np.zeros(actions.shape), self._problem.space.start
        _effects(actions, start, self.value, self.gain, self._starts, self._ordered, effects)
        return effects

    def add_moves(
        self, actions: Floats, effects: Floats, need: Floats, preference: Floats, penalty: Floats
    ) -> Floats:
        """Add the cheapest moves to each row until it has gained what it needs, and no more.

        ``preference`` favours some features per row, or bars them with 0. ``penalty`` is the cost
        of touching a feature that has not changed yet.
        """
        space, spent = self._problem.space, self._problem.cost.of_cells(actions)
        room = space.grid.max_changes - (actions != space.x).sum(axis=1)
        cells = np.stack([actions, effects, spent, preference], axis=1)
        moves = self.feature[self.moves], self._stretches
        _add_moves(cells, need, penalty, room, *moves, space.x, space.grid.step)
        return cells[:, _VALUE]

    def _helpful_moves(self) -> tuple[Ints, Ints]:
        start = self._problem.space.start[self.feature]
        outward = np.sign(self.value - start).astype(np.intp)
        outward *= self._ordered[self.feature] & (start != MISSING)
        points = np.flatnonzero(self.gain > 0)
        # A number has two sides, above and below the start. Each level is a side of its own.
        side = np.where(outward, 2 * self.feature + (outward < 0), -1 - np.arange(len(start)))
        points = points[np.lexsort((points * outward[points], side[points]))]
        # Complex numbers sort by their real part first, so one running maximum serves all sides.
        gains = side[points] + 1j * self.gain[points]
        is_record = np.ones(len(points), dtype=bool)
        is_record[1:] = gains[1:] > np.maximum.accumulate(gains)[:-1]
        moves = points[is_record]
        return moves, moves - outward[moves]


@kernel
def _effects(
    actions: Floats,
    start: Floats,
    value: Floats,
    gain: Floats,
    starts: Ints,
    ordered: Mask,
    effects: Floats,
) -> None:
    for j in range(actions.shape[1]):
        for i in range(actions.shape[0]):
            wanted = actions[i, j]
            if wanted == start[j]:
                continue
            point, n = starts[j], starts[j + 1] - starts[j]
            while n > 1:  # Bisect to the first point that is no lower, or else the last.
                point += n // 2 * (value[point + n // 2 - 1] < wanted)
                n -= n // 2
            if ordered[j] and point > starts[j] and value[point] > wanted:
                share = (wanted - value[point - 1]) / (value[point] - value[point - 1])
                effects[i, j] = gain[point - 1] + share * (gain[point] - gain[point - 1])
            elif ordered[j] or value[point] == wanted:
                effects[i, j] = gain[point]


@kernel
def _add_moves(
    cells: Floats,
    need: Floats,
    penalty: Floats,
    room: Ints,
    feature: Ints,
    moves: Floats,
    x: Floats,
    step: Floats,
) -> None:
    """A greedy knapsack. Each move is a stretch of curve, from its near end to its far one."""
    for i in range(len(cells)):
        while need[i] > 0:
            best, best_rate, best_share = -1, 0.0, 1.0
            for move in range(len(feature)):
                j = feature[move]
                extra = moves[move, _FAR, _GAIN] - cells[i, _GAIN, j]
                is_new = cells[i, _VALUE, j] == x[j]
                if (extra <= 0) | (cells[i, _PREFERENCE, j] == 0) | (is_new & (room[i] <= 0)):
                    continue
                share, rise = 1.0, moves[move, _FAR, _GAIN] - moves[move, _NEAR, _GAIN]
                if (extra > need[i]) & (rise > 0):
                    share -= (extra - need[i]) / rise
                near = moves[move, _NEAR, _COST]
                price = near + share * (moves[move, _FAR, _COST] - near) - cells[i, _COST, j]
                price = max(price + is_new * penalty[i], TINY)
                rate = min(extra, need[i]) * cells[i, _PREFERENCE, j] / price
                if (share > 0) & (rate > best_rate):
                    best, best_rate, best_share = move, rate, share
            if best < 0:
                break
            j = feature[best]
            room[i] -= cells[i, _VALUE, j] == x[j]
            need[i] -= moves[best, _FAR, _GAIN] - cells[i, _GAIN, j]
            for part in range(_PREFERENCE):
                cells[i, part, j] = moves[best, _FAR, part]
            spare = (1 - best_share) * (moves[best, _FAR, _VALUE] - moves[best, _NEAR, _VALUE])
            # Stop short by whole steps only, so that rounding cannot undo the last of the gain.
            cells[i, _VALUE, j] -= np.trunc(spare / step[j]) * step[j] if step[j] else spare
