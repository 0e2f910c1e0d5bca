"""Test that a plan still works when the person goes further, and that each change helps."""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, Mask, changed_cells
from moc.models.scores import Scores
from moc.problem.problem import Problem
from moc.problem.space import Space

OVERSHOOT = 0.6
"""Going this share further than a plan says must not lose the target."""
# These few points are enough, as the range check later looks more closely.
_SHARES_OF_THE_OVERSHOOT = np.linspace(1, 0, 4, endpoint=False)
_ITSELF, _OVERSHOT, _UNDONE = range(3)  # the kinds of probe


class Probes(NamedTuple):
    """Rows around some plans. The plans themselves come first."""

    rows: Floats
    owners: Ints  # the plan that each row belongs to
    kinds: Ints
    n_plans: int

    def verdicts(self, scores: Scores) -> tuple[Floats, Mask]:
        """For each plan, the share of its probes that missed, and whether it has an idle change.

        The share is 0 if the plan passes. A change is idle if the model's own margin is no smaller
        without it. It is not needless to ``Finish``, if it gives the forecast's margin.
        """

        def count(kind: int, among: Mask | bool = True) -> Ints:
            return np.bincount(self.owners[(self.kinds == kind) & among], minlength=self.n_plans)

        missed, margins = scores.gap > 0, scores.margins.min(axis=1)
        is_no_worse = ~missed & (margins >= margins[self.kinds == _ITSELF][self.owners])
        share = count(_OVERSHOT, missed) / np.bincount(self.owners)
        return share, count(_UNDONE, is_no_worse) > 0


class ProbeTest:
    """Overshoots a plan's moves, and undoes each of its changes."""

    def __init__(self, problem: Problem, tests_overshoot: bool) -> None:
        self._space, self._cost = (space := problem.space), problem.cost
        self.tests_overshoot, schema = tests_overshoot, space.original.schema
        self._can_go_further = space.grid.movable & space.original.has_direction
        self._can_go_further &= [feature.is_amount for feature in schema.features]
        for group in space.groups:  # A member of a group cannot move alone.
            self._can_go_further[group.positions] = False
        self._extra_lengths = (
            OVERSHOOT * _SHARES_OF_THE_OVERSHOOT[: None if tests_overshoot else 0, None]
        )

    def sizes(self, plans: Floats) -> Ints:
        """The most probes that each plan has."""
        fixed = 1 + len(self._extra_lengths)
        return np.asarray(fixed + (plans != self._space.x).sum(axis=1))

    def probes(self, plans: Floats) -> Probes:
        """The probes that the constraints allow. The cap on changes does not apply to them."""
        space, x, each = self._space, self._space.x, plans[:, None]
        overshot = np.where(self._can_go_further, each + (each - x) * self._extra_lengths, each)
        # A number in an equality cannot go further alone, so another one makes up for it.
        overshot = _balanced(space, space.grid.snap(overshot.reshape(-1, len(x))))
        owners_of_undone, undone = space.undo_singly(plans)
        if self._cost.is_users:  # A change that lowers the cost is not idle.
            cells, features = changed_cells(plans, x)  # in the order of ``undo_singly``
            saves = self._cost.of_moves(features, plans.take(cells)) < 0
            owners_of_undone, undone = owners_of_undone[~saves], undone[~saves]

        parts = [plans, overshot, undone]  # in the order of _ITSELF, _OVERSHOT, _UNDONE
        owners = [np.repeat(np.arange(len(plans)), len(rows) // len(plans)) for rows in parts[:-1]]
        kinds = np.repeat(np.arange(len(parts)), [len(rows) for rows in parts])
        _, rows = space.consequences.apply(np.vstack(parts))
        kept = space.admits(rows) | (kinds == _ITSELF)
        owned_by = np.concatenate([*owners, owners_of_undone])
        return Probes(rows[kept], owned_by[kept], kinds[kept], len(plans))


def _balanced(space: Space, probes: Floats) -> Floats:
    if not space.is_balanced.any():
        return probes
    return space.repair_sums(probes, np.random.default_rng(0).random(probes.shape))
