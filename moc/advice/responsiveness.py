"""The share of one feature's allowed moves that reach the target by themselves."""

import numpy as np

from moc.common.arrays import Floats, Ints
from moc.problem.targets import Scores
from moc.space.space import Space

_MOVES = 1024  # evenly spread ones stand for all, if there are more
_LEAST_MOVES = 8  # of each cause of a consequence


class Responsiveness:
    """Tries some of the moves, and takes each of the others to end as the nearest tried one."""

    def __init__(self, space: Space, j: int) -> None:
        grid = space.grid
        # What follows from other features is moved through them.
        follows = space.mechanism.is_child[j] and not grid.movable[j]
        levers = np.flatnonzero(grid.movable).tolist() if follows else [j]
        most = max(_MOVES // max(len(levers), 1), _LEAST_MOVES)
        self._rows = np.vstack([space.x[None][:0], *(_moves(space, i, j, most) for i in levers)])
        self._is_tried, self._passed, self._is_above = np.zeros((3, len(self._rows)), dtype=bool)
        self._asked: Ints = np.arange(0)

    def propose(self, most: int) -> Floats:
        """At first across all moves, and then between those that ended differently."""
        in_doubt = np.flatnonzero(~self._is_tried)
        if len(tried := np.flatnonzero(self._is_tried)) > 1:
            after = np.searchsorted(tried, in_doubt)
            ending = self._passed + 2 * self._is_above  # between two misses may lie an interval
            in_doubt = in_doubt[ending[tried[after - 1]] != ending[tried[after]]]
        self._asked = _spread(in_doubt, most)
        return self._rows[self._asked]

    def record(self, scores: Scores) -> None:
        self._is_tried[self._asked], self._passed[self._asked] = True, scores.gap == 0
        self._is_above[self._asked] = scores.margins[:, 1] < 0

    def share(self) -> float:
        if not len(tried := np.flatnonzero(self._is_tried)):
            return 0.0
        return float(np.interp(np.arange(len(self._rows)), tried, self._passed[tried]).mean())


def _moves(space: Space, lever: int, j: int, most: int) -> Floats:
    """The allowed final rows in which a move of the lever alone changes feature ``j``."""
    grid = space.grid
    if grid.count(lever) <= most or lever in grid.choices:
        values = _spread(grid.new_values(lever), most)
    else:
        even = np.linspace(grid.low[lever], grid.high[lever], most)
        values = np.unique(grid.nearest_action(even, np.full(most, lever)))
    actions = np.tile(space.start, (len(values), 1))
    actions[:, lever] = values
    for group in space.free_groups:  # what is tied to it comes along
        if lever in group.positions:
            group.mend(actions, 1.0 * (actions != space.x))
    _, rows, allowed = space.settle(actions)
    return rows[allowed & (rows[:, j] != space.x[j])]


def _spread(items: np.ndarray, most: int) -> np.ndarray:
    """Both ends are among them."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(np.intp)]
