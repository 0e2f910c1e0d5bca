"""Tell a plateau from a spike, by scoring a plan's surroundings."""

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.data.percentiles import Percentiles
from moc.space.space import Space

OVERSHOOT = 0.6
"""Of a move. Going this much further must not lose the target."""
_OVERSHOOTS = np.linspace(1, 0, 4, endpoint=False)  # the range check looks closer, once per plan
_DRAWS = 16  # of the jitter, in mirrored pairs
_TOLERATED = 0.2  # of the draws; about one standard deviation


class Plateau:
    """All plans meet the same draws, so luck does not choose between them."""

    def __init__(
        self, space: Space, percentiles: Percentiles, radius: float, overshoots: bool, seed: int
    ) -> None:
        self._space, self._percentiles, self.overshoots = space, percentiles, overshoots
        grid, is_number = space.grid, space.original.schema.is_number
        # A flag is a level, and a member of a group cannot move alone.
        self._slides = is_number & grid.movable & space.original.has_direction
        self._slides &= [f.high - f.low != f.step for f in space.original.schema.features]
        for group in space.free_groups:
            self._slides[group.positions] = False
        draws = np.random.default_rng(seed).normal(0, radius, (_DRAWS // 2, len(space.x)))
        self._jitter = np.vstack([draws, -draws])[: _DRAWS * bool(radius and self._slides.any())]
        self._overshoots = OVERSHOOT * _OVERSHOOTS[: len(_OVERSHOOTS) * overshoots, None]
        self.rows_per_plan = len(self._jitter) + len(self._overshoots)

    def probes(self, plans: Floats) -> tuple[Floats, Mask]:
        """The rows to score, and which of each plan's probes they are; the rest are not allowed."""
        space, percentiles, plans = self._space, self._percentiles, plans[:, None]
        j = np.arange(len(space.x))
        ranks = percentiles.of(j, plans)
        shifts = percentiles.value_at(j, ranks + self._jitter) - percentiles.value_at(j, ranks)
        follows = space.mechanism.is_child & (plans == space.x)
        jittered = np.where(self._slides & ~follows, plans + shifts, plans)
        overshot = np.where(self._slides, plans + (plans - space.x) * self._overshoots, plans)
        proposed = np.concatenate([jittered, overshot], axis=1).reshape(-1, len(j))
        _, rows = space.consequences.apply(space.grid.snap(proposed))
        allowed = space.admits(rows)
        return rows[allowed], allowed.reshape(len(plans), self.rows_per_plan)

    def shortfall(self, scored: Mask, gaps: Floats) -> Floats:
        """Per plan: 0 on a plateau, and otherwise the share of its probes that missed."""
        missed = np.zeros_like(scored)
        missed[scored] = gaps > 0
        n: Ints = np.count_nonzero(scored[:, : len(self._jitter)], axis=1)
        jitter, overshoots = np.split(missed, [len(self._jitter)], axis=1)
        fails = (jitter.sum(axis=1) > _TOLERATED * n) | overshoots.any(axis=1)
        return np.asarray(fails * missed.sum(axis=1) / max(self.rows_per_plan, 1))
