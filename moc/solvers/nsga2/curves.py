"""What each feature does alone, used as an additive guess at what several do together."""

import numpy as np
from numba import njit

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask
from moc.problem.task import Task


class Curves:
    """Per feature, the values probed so far in ascending order, and the margin that each gains.

    The points of all features lie in flat arrays; feature j's are ``starts[j]:starts[j + 1]``.
    """

    def __init__(self, task: Task, features: Ints, values: Floats, gains: Floats) -> None:
        self._task, space = task, task.space
        p = len(space.x)
        features = np.concatenate([np.arange(p), features])
        values = np.concatenate([space.start, values])
        order = np.lexsort((values, features))
        self.feature, self.value = features[order], values[order]
        self.gain = np.concatenate([np.zeros(p), gains])[order]
        self._starts = np.searchsorted(self.feature, np.arange(p + 1))
        self._ordered = space.original.schema.is_ordered
        self.cost = task.cost.of_moves(self.feature, self.value)
        own = np.flatnonzero(order < p)
        self.moves, self.inner = _helpful_moves(
            self.gain, self._starts, own, self._ordered & (space.start != MISSING)
        )

    def effects(self, actions: Floats) -> Floats:
        """The margin that each cell would gain on its own."""
        return _effects(
            actions, self._task.space.start, self.value, self.gain, self._starts, self._ordered
        )

    def land(self, actions: Floats, need: Floats, preference: Floats, penalty: Floats) -> Floats:
        """Add the cheapest moves to each row until it has gained what it needs, and no more.

        ``preference`` favours some features per row, or bars them with 0. ``penalty`` is the cost
        of touching a feature that has not changed yet.
        """
        space, actions = self._task.space, actions.copy()
        stretches = np.column_stack([self.inner, self.moves])
        _land(
            actions,
            self.effects(actions),
            self._task.cost.of_cells(actions),
            need,
            preference,
            penalty,
            self.feature[self.moves],
            self.value[stretches],
            self.gain[stretches],
            self.cost[stretches],
            space.x,
            space.grid.step,
            space.constraints.max_changes,
        )
        return actions


@njit(cache=True, nogil=True)
def _helpful_moves(gain: Floats, starts: Ints, own: Ints, ordered: Mask) -> tuple[Ints, Ints]:
    """The points that gain more than any nearer one, each with its neighbour on the near side."""
    moves, inner = np.empty(len(gain), dtype=np.int64), np.empty(len(gain), dtype=np.int64)
    count = 0
    for j in range(len(own)):
        for outward, end in ((1, starts[j + 1]), (-1, starts[j] - 1)):
            best = 0.0
            for point in range(own[j] + outward, end, outward):
                if gain[point] > best:
                    moves[count], inner[count] = point, point - outward if ordered[j] else point
                    best = gain[point] if ordered[j] else 0.0
                    count += 1
    return moves[:count], inner[:count]


@njit(cache=True, nogil=True)
def _effects(
    actions: Floats, start: Floats, value: Floats, gain: Floats, starts: Ints, ordered: Mask
) -> Floats:
    effects = np.zeros(actions.shape)
    for i in range(actions.shape[0]):
        for j in range(actions.shape[1]):
            wanted = actions[i, j]
            if wanted == start[j]:
                continue
            point, last = starts[j], starts[j + 1] - 1
            while point < last and value[point] < wanted:
                point += 1
            if ordered[j] and point > starts[j] and value[point] > wanted:
                share = (wanted - value[point - 1]) / (value[point] - value[point - 1])
                effects[i, j] = gain[point - 1] + share * (gain[point] - gain[point - 1])
            elif ordered[j] or value[point] == wanted:
                effects[i, j] = gain[point]
    return effects


@njit(cache=True, nogil=True)
def _land(
    actions: Floats,
    effects: Floats,
    spent: Floats,
    need: Floats,
    preference: Floats,
    penalty: Floats,
    feature: Ints,
    value: Floats,
    gain: Floats,
    cost: Floats,
    x: Floats,
    step: Floats,
    max_changes: int,
) -> None:
    """A greedy knapsack. Each move is a stretch of curve; column 0 is its near end, 1 its far."""
    for i in range(len(actions)):
        missing = need[i]
        n_changes = 0
        for j in range(len(x)):
            n_changes += actions[i, j] != x[j]
        while missing > 0:
            best, best_rate, best_share = -1, 0.0, 1.0
            for move in range(len(feature)):
                j = feature[move]
                extra = gain[move, 1] - effects[i, j]
                is_new = actions[i, j] == x[j]
                if extra <= 0 or preference[i, j] == 0 or (is_new and n_changes >= max_changes):
                    continue
                share = 1.0
                if extra > missing and gain[move, 1] > gain[move, 0]:
                    share = 1 - (extra - missing) / (gain[move, 1] - gain[move, 0])
                    if share <= 0:
                        continue
                price = cost[move, 0] + share * (cost[move, 1] - cost[move, 0]) - spent[i, j]
                price = max(price + is_new * penalty[i], TINY)
                rate = min(extra, missing) * preference[i, j] / price
                if rate > best_rate:
                    best, best_rate, best_share = move, rate, share
            if best < 0:
                break
            j = feature[best]
            n_changes += actions[i, j] == x[j]
            stretch = value[best, 1] - value[best, 0]
            # Stop short by whole steps only, so that rounding cannot undo the last of the gain.
            spare = (1 - best_share) * abs(stretch)
            spare = np.floor(spare / step[j]) * step[j] if step[j] else spare
            actions[i, j] = value[best, 1] - np.sign(stretch) * spare
            missing -= gain[best, 1] - effects[i, j]
            effects[i, j], spent[i, j] = gain[best, 1], cost[best, 1]
