"""The single moves from a centre, and the combinations of them that look cheapest."""

import numpy as np

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask
from moc.problem.space import Space
from moc.search.local.gaussian_process import Guess
from moc.search.local.positions import LEVEL, Positions

# Lengths are shares of the *reach*, which is how far the centre's numbers lie from the original's.
_LENGTHS = np.geomspace(2e-3, 3, 11)  # of the single moves, each way
_PROBE = 0.01  # the length of a move that measures a slope
_LEAST_RADIUS, _MOST_RADIUS = 0.01, 10  # A variant allows only the moves within its radius.
_JITTER = 0.2  # on a log scale, so that a second look from one centre tries other values
_FEWEST_STEPS = 30  # The longest move takes at least so many, so that the lengths stay apart.
_VALUES = 2 * len(_LENGTHS) + 6  # with the centre, the original, a step each way, and both ends
_MOST_FEATURES = 160  # at a time, as the cost of a guess grows with their square
_VARIANTS, _SHARE_WITHOUT_RADIUS = 96, 0.3
_BISECTIONS, _LOG_RANGE = 14, 12.0  # of the search for a Lagrange multiplier


class Moves:
    """For some features, the centre with that one changed to each of ``_VALUES`` values.

    Attributes
    ----------
    actions
        The repaired rows, feature by feature. Each feature's first is the centre itself.
    """

    def __init__(self, space: Space, centre: Floats, rng: np.random.Generator) -> None:
        self._space, self._centre, self._rng = space, centre, rng
        positions = Positions(space, centre)
        self._is_amount, self._scale = positions.is_amount, positions.scale
        self._reach = float(np.linalg.norm(positions.shifts(space.x))) or LEVEL
        movable = np.flatnonzero(space.grid.movable)
        # Of too many features, those that the centre changes are the likelier to be taken.
        order = np.argsort(rng.random(len(movable)) - (centre != space.x)[movable] / 2)
        self._features = movable[order[:_MOST_FEATURES]]
        self._values = np.array([self._values_of(j) for j in self._features.tolist()])
        self.actions = self._with_one(np.repeat(self._features, _VALUES), self._values.ravel())

    def probes(self) -> Floats:
        """A short move of each number, for finite differences."""
        grid, j = self._space.grid, self._features[self._is_amount[self._features]]
        stride = np.maximum(_PROBE * self._reach / self._scale[j], grid.step[j])
        stride *= self._rng.choice([-1, 1], len(j))
        ahead, behind = self._centre[j] + stride, self._centre[j] - stride
        is_inside = (ahead >= grid.low[j]) & (ahead <= grid.high[j])
        return self._with_one(j, np.where(is_inside, ahead, behind))

    def combined(self, costs: Floats, guess: Guess) -> Floats:
        """Rows that make several moves at once, and are guessed to just meet the target.

        ``costs`` and ``guess`` are those of the ``actions``. Taking the moves' effects to add up
        makes this a knapsack. Each variant solves it with some of the moves and its own draw of
        their gains, and gives a row that falls just short, one that is enough, and one between.
        """
        costs, gains, doubt = (each.reshape(self._values.shape) for each in (costs, *guess))
        need = -gains[0, 0]
        costs, gains = costs - np.nan_to_num(costs[0, 0], posinf=0), gains + need
        boldness, caution = self._rng.random((2, _VARIANTS, 1, 1)) ** 2
        draws = self._rng.normal(size=(_VARIANTS, len(self._features), 1))
        gains = gains + (boldness * draws - caution) * doubt
        costs = np.where(self._allowed_in_variants(), costs, np.inf)
        costs[:, :, 0] = gains[:, :, 0] = 0
        (fewer, too_little), (more, too_much) = _bracket(costs, gains, need)

        short, enough = self._all_of(fewer), self._all_of(more)
        share = (need - too_little) / (too_much - too_little).clip(min=TINY)
        is_line = self._is_amount & (short != MISSING) & (enough != MISSING)
        between = np.where(is_line, short + share.clip(0, 1)[:, None] * (enough - short), enough)
        proposed = np.vstack([short, between, enough])
        priority = (self._rng.random(proposed.shape) + (proposed != self._centre)) / 2
        return self._space.repair(proposed, priority)

    def _allowed_in_variants(self) -> Mask:
        """Per variant, feature and value. Few features or short moves leave less to interact."""
        rng, j, each = self._rng, self._features, (_VARIANTS, 1, 1)
        lengths = (
            abs(self._values - self._centre[j, None]) * (self._scale * self._is_amount)[j, None]
        )
        radius = self._reach * np.exp(
            rng.uniform(np.log(_LEAST_RADIUS), np.log(_MOST_RADIUS), each)
        )
        radius[rng.random(each) < _SHARE_WITHOUT_RADIUS] = np.inf
        # A share above 1 takes every feature.
        share = np.exp(rng.uniform(np.log(min(2 / len(j), 1)), 1, each))
        return np.asarray((lengths <= radius) & (rng.random((_VARIANTS, len(j), 1)) < share))

    def _with_one(self, features: Ints, values: Floats) -> Floats:
        is_set = features[:, None] == np.arange(len(self._centre))
        proposed = np.where(is_set, values[:, None], self._centre)
        return self._space.repair(proposed, np.where(is_set, 1, self._rng.random(is_set.shape) / 2))

    def _all_of(self, chosen: Ints) -> Floats:
        """The centre with each feature's chosen move. Where repairs overlap, the shifts add up."""
        centre = self._centre
        rows = np.tile(centre, (len(chosen), 1))
        for place in range(len(self._features)):
            moved = self.actions[place * _VALUES + chosen[:, place]]
            adds = self._is_amount & (moved != MISSING) & (rows != MISSING) & (rows != centre)
            is_changed = (moved != centre) & (chosen[:, [place]] > 0)
            rows = np.where(is_changed, np.where(adds, rows + moved - centre, moved), rows)
        return rows

    def _values_of(self, j: int) -> Floats:
        grid, own = self._space.grid, self._centre[j]
        usual, step = [own, self._space.x[j]], grid.step[j]
        if grid.count(j) <= _VALUES - len(usual) or not self._space.original.schema.is_ordered[j]:
            values = self._rng.permutation(grid.new_values(j))
        elif own == MISSING:
            values = grid.even_values(j, _VALUES - len(usual))
        else:
            lengths = _LENGTHS * self._reach / self._scale[j]
            if step:
                longest = min(max(lengths[-1], _FEWEST_STEPS * step), grid.high[j] - grid.low[j])
                lengths = np.geomspace(max(lengths[0], 2 * step), longest, len(lengths))
            lengths = np.append(step, lengths * self._rng.lognormal(0, _JITTER, len(lengths)))
            values = np.concatenate([own + lengths, own - lengths, [grid.low[j], grid.high[j]]])
        return np.concatenate([usual, values, np.full(_VALUES, own)])[:_VALUES]


def _bracket(costs: Floats, gains: Floats, need: float) -> list[tuple[Ints, Floats]]:
    """Per variant, the cheapest choices of a value per feature that fall short and that suffice.

    They are the optima of the Lagrangian relaxation on both sides of the multiplier at which the
    total gain reaches the need. Each comes with that total.
    """
    is_allowed = np.isfinite(costs)
    usual = (abs(costs[is_allowed]).sum() + TINY) / (abs(gains[is_allowed]).sum() + TINY)

    def choices(log_multiplier: Floats) -> tuple[Ints, Floats]:
        chosen = (costs - usual * np.exp(log_multiplier)[:, None, None] * gains).argmin(axis=2)
        return chosen, np.take_along_axis(gains, chosen[:, :, None], 2).sum(axis=(1, 2))

    low, high = np.full(len(costs), -_LOG_RANGE), np.full(len(costs), _LOG_RANGE)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        suffices = choices(middle)[1] >= need
        low, high = np.where(suffices, low, middle), np.where(suffices, middle, high)
    return [choices(low), choices(high)]
