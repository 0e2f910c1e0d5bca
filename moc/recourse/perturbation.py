"""Test that a plan still works when its numbers come out a little differently."""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.models.scores import Scores
from moc.problem.problem import Problem
from moc.problem.space import Space

OVERSHOOT = 0.6
"""Going this share further than a plan says must not lose the target."""
# These few points are enough, as the range check later looks more closely.
_SHARES_OF_THE_OVERSHOOT = np.linspace(1, 0, 4, endpoint=False)
_DRAWS = 16  # random perturbations, in mirrored pairs
_TOLERATED = 0.2  # the share of them that may miss, which is about one standard deviation out
_ITSELF, _JITTERED, _OVERSHOT, _UNDONE = range(4)  # the kinds of probe


class Probes(NamedTuple):
    """Rows around some plans. The plans themselves come first."""

    rows: Floats
    owners: Ints  # the plan that each row belongs to
    kinds: Ints
    n_plans: int

    def verdicts(self, scores: Scores) -> tuple[Floats, Mask]:
        """For each plan, the share of its probes that missed, and whether it has an idle change.

        The share is 0 if the plan passes. A change is idle if the model's own margin is no smaller
        without it. It is not needless to ``Finish``, if it gives the surrogate's margin.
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
    """Jitters a plan's numbers, overshoots its moves, and undoes each of its changes.

    All plans get the same random draws, so that luck does not choose between them.
    """

    def __init__(
        self, problem: Problem, jitter_std: float, tests_overshoot: bool, seed: int
    ) -> None:
        self._space, self._cost = (space := problem.space), problem.cost
        self._percentiles = space.dataset.percentiles
        self.tests_overshoot, schema = tests_overshoot, space.original.schema
        self._is_perturbed = schema.is_number & space.grid.movable & space.original.has_direction
        self._is_perturbed &= [not feature.has_two_values for feature in schema.features]
        for group in space.groups:  # A member of a group cannot move alone.
            self._is_perturbed[group.positions] = False
        draws = np.random.default_rng(seed).normal(0, jitter_std, (_DRAWS // 2, len(space.x)))
        # If most rows share one value, such as 0, the full jitter would span all other values.
        draws *= np.minimum(2 * (1 - self._percentiles.commonest_share), 1)
        n_draws = _DRAWS if jitter_std and self._is_perturbed.any() else 0
        self._jitter = np.vstack([draws, -draws])[:n_draws]
        self._extra_lengths = (
            OVERSHOOT * _SHARES_OF_THE_OVERSHOOT[: None if tests_overshoot else 0, None]
        )

    def sizes(self, plans: Floats) -> Ints:
        """The most probes that each plan has."""
        fixed = 1 + len(self._jitter) + len(self._extra_lengths)
        return np.asarray(fixed + (plans != self._space.x).sum(axis=1))

    def probes(self, plans: Floats) -> Probes:
        """The probes that the constraints allow. The cap on changes does not apply to them."""
        space, x, each = self._space, self._space.x, plans[:, None]
        j, value_at = np.arange(len(x)), self._percentiles.value_at
        ranks = self._percentiles.of(j, each)
        shifts = value_at(j, ranks + self._jitter) - value_at(j, ranks)
        follows = space.mechanism.is_child & (each == x)
        jittered = np.where(self._is_perturbed & ~follows, each + shifts, each)
        overshot = np.where(self._is_perturbed, each + (each - x) * self._extra_lengths, each)
        moved = [space.grid.snap(rows.reshape(-1, len(x))) for rows in (jittered, overshot)]
        # A number in an equality cannot stray alone, so another one makes up for it.
        moved = [_balanced(space, rows) for rows in moved]
        owners_of_undone, undone = space.undo_singly(plans)
        if self._cost.is_users:  # A change that lowers the cost is not idle.
            saves = self._cost.of_moves(*_changed_cells(plans, x)) < 0
            owners_of_undone, undone = owners_of_undone[~saves], undone[~saves]

        parts = [plans, *moved, undone]  # in the order of _ITSELF, _JITTERED, _OVERSHOT, _UNDONE
        owners = [np.repeat(np.arange(len(plans)), len(rows) // len(plans)) for rows in parts[:-1]]
        kinds = np.repeat(np.arange(len(parts)), [len(rows) for rows in parts])
        _, rows = space.consequences.apply(np.vstack(parts))
        kept = space.admits(rows) | (kinds == _ITSELF)
        owned_by = np.concatenate([*owners, owners_of_undone])
        return Probes(rows[kept], owned_by[kept], kinds[kept], len(plans))


def _changed_cells(plans: Floats, x: Floats) -> tuple[Ints, Floats]:
    """The feature and the value of each change, in the order of ``Space.undo_singly``."""
    return np.nonzero(plans != x)[1], plans[plans != x]


def _balanced(space: Space, probes: Floats) -> Floats:
    if not space.is_balanced.any():
        return probes
    return space.repair_sums(probes, np.random.default_rng(0).random(probes.shape))
