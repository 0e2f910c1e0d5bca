"""The single moves from a centre, and the combinations of them that look cheapest."""

import numpy as np

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask
from moc.problem.space import Space
from moc.search.local.gaussian_process import Guess

_LENGTHS = np.geomspace(2e-3, 3, 11)  # of a move, as a share of the centre's own move
_VALUES = 2 * len(_LENGTHS) + 6  # per feature
_LEAST_REACH = 1e-6
_MOST_FEATURES = 64
_VARIANTS = 96
_BISECTIONS, _LOG_RANGE = 14, 12.0


class Moves:
    """For some features, the centre with that one changed to each of ``_VALUES`` values.

    Attributes
    ----------
    actions
        The repaired rows, feature by feature. Each feature's first is the centre itself.
    """

    def __init__(self, space: Space, centre: Floats, rng: np.random.Generator) -> None:
        self._space, self._centre, self._rng = space, centre, rng
        self._scale = space.original.scale
        self._is_amount: Mask = space.original.schema.is_ordered & (centre != MISSING)
        moved = self._is_amount & (space.x != MISSING)
        self.reach = float(np.linalg.norm(((centre - space.x) * self._scale)[moved].clip(-1e3, 1e3)))
        self.reach = max(self.reach, _LEAST_REACH) if self.reach else 0.3
        movable = np.flatnonzero(space.grid.movable)
        order = np.argsort(rng.random(len(movable)) - (centre != space.x)[movable] / 2)
        self._features = movable[order[:_MOST_FEATURES]]
        self._values = np.array([self._values_of(j) for j in self._features.tolist()])
        self.actions = self.with_one(np.repeat(self._features, _VALUES), self._values.ravel())

    def with_one(self, features: Ints, values: Floats) -> Floats:
        is_set = features[:, None] == np.arange(len(self._centre))
        proposed = np.where(is_set, values[:, None], self._centre)
        return self._space.repair(proposed, np.where(is_set, 1, self._rng.random(is_set.shape) / 2))

    def probes(self, share: float) -> Floats:
        grid, j = self._space.grid, self._features[self._is_amount[self._features]]
        stride = np.maximum(share * self.reach / self._scale[j], grid.step[j])
        way = self._rng.choice([-1, 1], len(j))
        wanted = self._centre[j] + way * stride
        way = np.where((wanted < grid.low[j]) | (wanted > grid.high[j]), -way, way)
        return self.with_one(j, self._centre[j] + way * stride)

    def combined(self, costs: Floats, guess: Guess) -> Floats:
        """Rows that make several moves at once, and are guessed to just meet the target."""
        rng, shape, n = self._rng, self._values.shape, _VARIANTS
        costs, gains, doubt = (each.reshape(shape) for each in (costs, *guess))
        need = -gains[0, 0]
        costs, gains = costs - np.nan_to_num(costs[0, 0], posinf=0), gains + need
        costs[:, 0] = 0
        lengths = abs(self._values - self._centre[self._features, None]) * self._scale[self._features, None]
        lengths *= self._is_amount[self._features, None]
        radius = self.reach * np.exp(rng.uniform(np.log(0.01), np.log(10), (n, 1, 1)))
        used = np.exp(rng.uniform(np.log(min(2 / shape[0], 1)), np.log(3), (n, 1, 1)))
        radius = np.where(rng.random((n, 1, 1)) < 0.3, np.inf, radius)
        is_allowed = (lengths <= radius) & (rng.random((n, shape[0], 1)) < used)
        is_allowed[:, :, 0] = True
        noise = rng.normal(size=(n, shape[0], 1)) * rng.random((n, 1, 1)) ** 2 - rng.random((n, 1, 1)) ** 2
        gains = gains + noise * doubt
        gains[:, :, 0] = 0
        known = np.isfinite(costs)
        rate = (abs(costs[known]).sum() + TINY) / (abs(gains[0][known]).sum() + TINY)
        costs = np.where(is_allowed, costs, np.inf)

        def picks(log_rate: Floats) -> tuple[Ints, Floats]:
            chosen = (costs - rate * np.exp(log_rate)[:, None, None] * gains).argmin(axis=2)
            return chosen, np.take_along_axis(gains, chosen[:, :, None], 2).sum(axis=(1, 2))

        low, high = np.full(n, -_LOG_RANGE), np.full(n, _LOG_RANGE)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            is_enough = picks(middle)[1] >= need
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        (short, too_little), (enough, too_much) = picks(low), picks(high)
        short, enough = self._all_of(short), self._all_of(enough)
        share = ((need - too_little) / (too_much - too_little).clip(min=TINY)).clip(0, 1)[:, None]
        is_known = self._is_amount & (short != MISSING) & (enough != MISSING)
        between = np.where(is_known, short + share * (enough - short), enough)
        proposed = np.vstack([short, between, enough])
        priority = (rng.random(proposed.shape) + (proposed != self._centre)) / 2
        return self._space.repair(proposed, priority)

    def _all_of(self, chosen: Ints) -> Floats:
        """The centre with each feature's chosen move. The shifts of amounts add up."""
        rows = np.tile(self._centre, (len(chosen), 1))
        for place, j in enumerate(self._features.tolist()):
            moved = self.actions[place * _VALUES + chosen[:, place]]
            is_shift = self._is_amount & (moved != MISSING) & (rows != MISSING) & (rows != self._centre)
            is_changed = (moved != self._centre) & (chosen[:, [place]] > 0)
            rows = np.where(is_changed, np.where(is_shift, rows + moved - self._centre, moved), rows)
        return rows

    def _values_of(self, j: int) -> Floats:
        grid, rng, own = self._space.grid, self._rng, self._centre[j]
        usual = [own, self._space.x[j]]
        if grid.count(j) <= _VALUES - len(usual) or not self._space.original.schema.is_ordered[j]:
            values = rng.permutation(grid.new_values(j))
        elif own == MISSING:
            values = grid.even_values(j, _VALUES - len(usual))
        else:
            step = grid.step[j]
            lengths = _LENGTHS * rng.lognormal(0, 0.2) * self.reach / self._scale[j]
            if step:
                longest = min(max(lengths[-1], 30 * step), grid.high[j] - grid.low[j])
                lengths = np.geomspace(max(lengths[0], 2 * step), longest, len(lengths))
                lengths *= rng.lognormal(0, 0.15, len(lengths))
            values = np.append(own + np.append(lengths, -lengths), [own - step, own + step, grid.low[j], grid.high[j]])
        return np.concatenate([usual, values, np.full(_VALUES, own)])[:_VALUES]
