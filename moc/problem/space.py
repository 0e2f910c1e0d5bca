"""The search space of one row: all the rows that its constraints allow."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property

import numpy as np

from moc.common import rounding
from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask, changed_cells
from moc.common.numerals import without_noise
from moc.data.consequences import Consequences
from moc.data.dataset import Dataset
from moc.data.features import NO_DUMMY, Feature
from moc.data.gower import Neighbors, tidy
from moc.data.grid import Grid
from moc.data.original import Decoder, Original
from moc.problem.constraints.base import Constraint, bounds_of
from moc.problem.constraints.clauses import Clause


class Space:
    """Turns any proposal into allowed actions, and actions into final rows.

    A matrix of *actions* holds the new value of each feature that is acted on, and the original
    value elsewhere. The final *rows* add the consequences: the changes that follow from actions.

    Attributes
    ----------
    x
        The original row, encoded.
    start
        The original row, moved just far enough to keep the constraints that can be repaired.
    groups
        Features that move as one.
    sums
        The linear constraints.
    is_summed, is_balanced
        Per feature, whether it is a term of a linear constraint, and of an equality.
    """

    def __init__(
        self,
        original: Original,
        dataset: Dataset,
        constraints: Sequence[Constraint],
        neighbors: Neighbors,
    ) -> None:
        self.original, self.x, self.dataset = original, original.x, dataset
        self.mechanism, self._neighbors = dataset.mechanism, neighbors
        self.consequences = Consequences(dataset.mechanism, original)
        self.bounds = bounds_of(constraints, original, dataset)
        self.constraints = constraints
        self._use_grid(Grid(self.bounds))
        # Every constraint is checked here, so that a faulty rule fails before the search.
        is_broken = self.violations(self.x[None]).any()
        self.admits_original = bool(self.grid.admits(self.x[None])[0] and not is_broken)

    def narrowed(self, choices: Mapping[int, Floats]) -> "Space":
        """A copy in which some features have only these values, given in ascending order."""
        space = copy(self)
        space._use_grid(self.grid.narrowed(choices))
        return space

    def snap(self, proposed: Floats, priority: Floats) -> Floats:
        """The nearest actions that lie on the grid and keep the cap on changes."""
        actions = self.grid.snap(proposed)
        for constraint in self.constraints:
            if not constraint.is_joint:
                constraint.repair(self, actions, priority)
        return actions

    def repair(self, proposed: Floats, priority: Floats) -> Floats:
        """Round the moves, snap them to the grid, and let each constraint repair them.

        ``priority`` has a number from 0 to 1 for each cell. Where not every cell of a proposal
        can be kept, those with a high one are.
        """
        if not self.grid.step.all():
            proposed = self.grid.shorten(proposed, self._continuous_values_nearby)
        return self.repair_jointly(self.snap(proposed, priority), priority)

    def repair_jointly(self, actions: Floats, priority: Floats) -> Floats:
        """Let the joint constraints repair, in place, actions that lie on the grid."""
        for constraint in self.joint_constraints:
            constraint.repair(self, actions, priority)
        return actions

    def repair_sums(self, actions: Floats, priority: Floats) -> Floats:
        """Let only the linear constraints repair the actions, in place."""
        for sums in self.sums:
            sums.repair(self, actions, priority)
        return actions

    def apply(self, actions: Floats) -> tuple[Floats, Floats, Mask]:
        """Return the actions that have an effect, their final rows, and which are allowed."""
        actions, rows = self.consequences.apply(actions)
        if not self.is_capped:
            return actions, rows, self.admits(rows)
        allowed = (actions != self.x).sum(axis=1) <= self.grid.max_changes
        allowed[allowed] = self.admits(rows[allowed])
        return actions, rows, allowed

    def repair_and_apply(self, actions: Floats) -> tuple[Floats, Floats, Mask]:
        """As ``apply``, once the joint constraints have added the changes that they need."""
        return self.apply(self.repair_jointly(actions, 1.0 * (actions != self.x)))

    def admits(self, rows: Floats) -> Mask:
        """Whether each final row keeps the constraints, leaving aside those on actions."""
        allowed = self.grid.admits(rows)
        if self.joint_constraints and allowed.any():
            allowed[allowed] = ~self.violations(rows[allowed]).any(axis=1)
        return allowed

    def violations(self, rows: Floats) -> Mask:
        """Whether each row breaks each joint constraint, with a column per constraint."""
        kept = [constraint.check(self, rows) for constraint in self.joint_constraints]
        return ~np.array(kept, dtype=bool).reshape(len(kept), len(rows)).T

    def undo_singly(self, actions: Floats) -> tuple[Ints, Floats]:
        """Undo each action of each row in turn. Returns the row that each came from, and them."""
        owner, feature = np.nonzero(actions != self.x)
        undone = actions[owner]
        undone[np.arange(len(owner)), feature] = self.x[feature]
        return owner, undone

    def extent(self, actions: Floats) -> Floats:
        """How far the actions go from the ``anchor``, with no cap and no weights.

        It breaks ties in cost, which is flat beyond the data's range and for any fill.
        """
        scale = self.original.scale
        scale = np.where(scale < 1 / TINY, scale, 1)  # A constant column has no range to scale by.
        scale, (cells, j) = scale * self.original.schema.is_ordered, changed_cells(actions, self.x)
        moves = abs(actions.take(cells) - self.anchor[j]) * scale[j]
        return tidy(np.bincount(cells // len(self.x), moves, len(actions)).astype(float))

    @cached_property
    def anchor(self) -> Floats:
        """Where a move starts: at the row's own value, or at the median if that is missing."""
        anchor = self.x.copy()
        for j in np.flatnonzero(self.original.schema.is_ordered & (anchor == MISSING)).tolist():
            anchor[j] = self.dataset.median(j)
        return anchor

    @cached_property
    def decoder(self) -> Decoder:
        return self.original.decoder()

    @property
    def is_capped(self) -> bool:
        """Whether ``max_changes`` can rule out any row."""
        return self.grid.max_changes < len(self.x)

    @property
    def n_row_checks(self) -> int:
        """The checks that a row on the grid can fail: joint constraints, and its consequences."""
        return len(self.joint_constraints) + bool(self.mechanism.links)

    def describe(self) -> tuple[Clause, ...]:
        """The constraints that the user stated."""
        stated = (constraint for constraint in self.constraints if constraint.is_stated)
        return tuple(clause for constraint in stated for clause in constraint.describe())

    def describe_defaults(self) -> Iterator[Clause]:
        """All else that limits the search. A verdict of "none exists" rests on these too."""
        bounds, schema = self.bounds, self.original.schema
        for j in np.flatnonzero(bounds.is_actionable).tolist():
            if j not in bounds.levels:
                yield from self._describe_action(j)
        follows = self.mechanism.is_child & ~(bounds.is_actionable | bounds.is_unfilled)
        for j in np.flatnonzero(follows & schema.is_number & ~bounds.is_fixed).tolist():
            if j not in bounds.levels:
                yield from self._describe_consequence(j)
        stated = self.describe()

        def is_barred(name: Hashable) -> bool:
            return any(clause.bars_action_on(name) for clause in stated)

        yield from (Clause("fixed", (name,)) for name in schema.held if not is_barred(name))
        for j in np.flatnonzero(bounds.is_unfilled).tolist():
            yield Clause("unfilled", (schema.names[j],))
        for constraint in self.constraints:
            for part in () if constraint.is_stated else constraint.parts(bounds):
                for clause in part.describe():
                    if not (clause.features and all(map(is_barred, clause.features))):
                        yield clause

    def _use_grid(self, grid: Grid) -> None:
        self.grid = grid
        self.constraints = [constraint.for_grid(grid) for constraint in self.constraints]
        self.joint_constraints = [each for each in self.constraints if each.is_joint]
        self.groups = [group for constraint in self.constraints for group in constraint.groups]
        self.sums = [each.sums for each in self.constraints if each.sums]
        self.is_summed, self.is_balanced = np.zeros((2, len(self.x)), dtype=bool)
        for sums in self.sums:
            self.is_summed[sums.features] = True
            self.is_balanced[sums.features] |= sums.weights[sums.is_equality].any(axis=0)
        start = grid.start[None].copy()
        self.start: Floats = self.repair_jointly(start, 1.0 * (start != self.x))[0]

    @cached_property
    def _continuous_values_nearby(self) -> Floats:
        """A value that is copied from the data is not rounded, so that it can match its row."""
        return np.append(np.unique(self._neighbors.nearby()[:, self.grid.step == 0]), np.inf)

    def _describe_action(self, j: int) -> Iterator[Clause]:
        feature, grid = self.original.schema.features[j], self.grid
        if not feature.is_number:
            unseen = [feature.levels[code] for code in feature.unseen if code != self.x[j]]
            if unseen := [level for level in unseen if level != NO_DUMMY]:
                yield Clause("unseen", (feature.name,), tuple(unseen))
            return
        if feature.is_two_valued and len(grid.choices.get(j, ())) == 2:
            yield Clause("two_values", (feature.name,), tuple(map(feature.value, grid.choices[j])))
            return
        # A limit that is shown rounded must not seem to include a value that it excludes.
        ends = (grid.limits[j].low, grid.low[j]), (grid.limits[j].high, grid.high[j])
        low, high = (feature.value(a if _is_shown_exactly(a, feature) else b) for a, b in ends)
        kind = "value" if low == high else "steps" if feature.step else "span"
        yield Clause(kind, (feature.name,), (low, high), feature.step)
        if codes := [feature.value(code) for code in feature.sentinels]:
            yield Clause("sentinels", (feature.name,), tuple(codes))

    def _describe_consequence(self, j: int) -> Iterator[Clause]:
        """The sides of its range that the user left to the data."""
        feature, limits = self.original.schema.features[j], self.grid.limits[j]
        low, high = self.bounds.ranges.get(j, (None, None))
        if low is None:
            yield Clause("at_least", (feature.name,), (feature.value(limits.floor),))
        if high is None:
            yield Clause("at_most", (feature.name,), (feature.value(limits.ceiling),))


def _is_shown_exactly(limit: float, feature: Feature) -> bool:
    shown = without_noise(rounding.as_typed(limit, feature.storage))
    return bool(rounding.as_stored(float(shown), feature.storage) == limit)
