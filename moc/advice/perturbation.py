"""Tell a plateau from a spike, by scoring a plan's surroundings."""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.data.percentiles import Percentiles
from moc.problem.targets import Scores
from moc.space.space import Space

OVERSHOOT = 0.6
"""Of a move. Going this much further must not lose the target."""
_OVERSHOOTS = np.linspace(1, 0, 4, endpoint=False)  # the range check looks closer, once per plan
_DRAWS = 16  # of the jitter, in mirrored pairs
_TOLERATED = 0.2  # of the draws; about one standard deviation
_ITSELF, _JITTERED, _OVERSHOT, _UNDONE = range(4)


class Probes(NamedTuple):
    rows: Floats
    owners: Ints  # the plan that each belongs to
    kinds: Ints
    n_plans: int

    def verdicts(self, scores: Scores) -> tuple[Floats, Mask]:
        """Per plan: the share of its probes that missed, or 0 on a plateau; and whether it has a
        change that does nothing for the model, and so could only be there to please the trend.
        """

        def count(kind: int, among: Mask | bool = True) -> Ints:
            return np.bincount(self.owners[(self.kinds == kind) & among], minlength=self.n_plans)

        missed, margins = scores.gap > 0, scores.margins.min(axis=1)
        is_no_worse = ~missed & (margins >= margins[self.kinds == _ITSELF][self.owners])
        fails = count(_JITTERED, missed) > _TOLERATED * count(_JITTERED)
        fails |= count(_OVERSHOT, missed) > 0
        share = (count(_JITTERED, missed) + count(_OVERSHOT, missed)) / np.bincount(self.owners)
        return np.where(fails, share, 0.0), count(_UNDONE, is_no_worse) > 0


class PerturbationTest:
    """All plans meet the same draws, so luck does not choose between them."""

    def __init__(
        self, space: Space, percentiles: Percentiles, radius: float, overshoots: bool, seed: int
    ) -> None:
        self._space, self._percentiles, self.overshoots = space, percentiles, overshoots
        schema = space.original.schema
        # A flag is a level, and a member of a group cannot move alone.
        self._slides = schema.is_number & space.grid.movable & space.original.has_direction
        self._slides &= [feature.high - feature.low != feature.step for feature in schema.features]
        for group in space.free_groups:
            self._slides[group.positions] = False
        draws = np.random.default_rng(seed).normal(0, radius, (_DRAWS // 2, len(space.x)))
        # If most rows share one value, such as 0, the full radius would span all the others.
        draws *= np.minimum(2 * (1 - percentiles.commonest_share), 1)
        self._jitter = np.vstack([draws, -draws])[: _DRAWS * bool(radius and self._slides.any())]
        self._overshoots = OVERSHOOT * _OVERSHOOTS[: len(_OVERSHOOTS) * overshoots, None]

    def sizes(self, plans: Floats) -> Ints:
        """The most probes that each plan has."""
        fixed = 1 + len(self._jitter) + len(self._overshoots)
        return np.asarray(fixed + (plans != self._space.x).sum(axis=1))

    def probes(self, plans: Floats) -> Probes:
        """Those that the constraints allow, with any number of changes."""
        space, x, each = self._space, self._space.x, plans[:, None]
        j, value_at = np.arange(len(x)), self._percentiles.value_at
        ranks = self._percentiles.of(j, each)
        shifts = value_at(j, ranks + self._jitter) - value_at(j, ranks)
        follows = space.mechanism.is_child & (each == x)
        jittered = np.where(self._slides & ~follows, each + shifts, each)
        overshot = np.where(self._slides, each + (each - x) * self._overshoots, each)
        moved = [space.grid.snap(rows.reshape(-1, len(x))) for rows in (jittered, overshot)]
        owners_of_undone, undone = space.undo_singly(plans)

        parts = [plans, *moved, undone]
        owners = [np.repeat(np.arange(len(plans)), len(rows) // len(plans)) for rows in parts[:-1]]
        kinds = np.repeat(np.arange(len(parts)), [len(rows) for rows in parts])
        _, rows = space.consequences.apply(np.vstack(parts))
        kept = space.admits(rows) | (kinds == _ITSELF)
        owned_by = np.concatenate([*owners, owners_of_undone])
        return Probes(rows[kept], owned_by[kept], kinds[kept], len(plans))
