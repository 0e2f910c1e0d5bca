"""What every constraint can do: bound, repair, check and describe."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from moc.common.arrays import Floats, Mask
from moc.data.bounds import Bounds
from moc.data.dataset import Dataset
from moc.data.grid import Grid
from moc.data.original import Original
from moc.problem.constraints.clauses import Clause

if TYPE_CHECKING:
    from moc.problem.constraints.joint import Group
    from moc.problem.constraints.sums import Sums
    from moc.problem.space import Space


class Constraint(ABC):
    """A condition that every returned row keeps. One object serves any number of rows.

    A new kind needs only ``check`` and ``describe``: rows that fail the check never reach the
    model. With ``bound`` or ``repair`` as well, the search wastes fewer proposals.
    """

    is_joint: ClassVar[bool] = True
    """Whether rows must be checked one by one, because ``bound`` cannot state the condition."""
    is_stated: ClassVar[bool] = True
    """False for a constraint that moc adds by itself. Results list those with the grid."""
    groups: Sequence[Group] = ()
    """Features that ``repair`` moves as one. The solvers treat each group as a single feature."""
    sums: Sums | None = None
    """The constraint as bounds on weighted sums, if it is linear. ``for_grid`` sets them."""

    @abstractmethod
    def check(self, space: Space, rows: Floats) -> Mask:
        """Whether each final row, consequences included, keeps the constraint."""

    @abstractmethod
    def describe(self) -> list[Clause]:
        """The constraint as results store it. ``Clause.text`` takes any sentence."""

    def bound(self, bounds: Bounds) -> None:  # noqa: B027
        """Narrow what single features may do. Raise if the constraint does not fit the data."""

    def repair(self, space: Space, actions: Floats, priority: Floats) -> None:
        """Alter proposed actions in place so that they keep the constraint, and stay on the grid.

        ``priority`` has a number from 0 to 1 for each cell. Cells with a high one should be kept.
        By default, each of the ``groups`` is moved to a combination that it allows.
        """
        for group in self.groups:
            group.repair(actions, priority)

    def for_grid(self, grid: Grid) -> Constraint:
        """A copy with whatever ``check`` and ``repair`` need to work out once for each row."""
        return self

    def parts(self, bounds: Bounds) -> Sequence[Constraint]:
        """The smallest constraints that make up this one. Advice names those that bind."""
        return [self]

    def meaning(self, bounds: Bounds) -> list[tuple[str, Any]]:
        """What a checkpoint compares besides the bounds, as pairs of a heading and a value."""
        return [("other", clause.say()) for clause in self.describe()]

    def why_unprovable(self) -> str:
        """Why a proof cannot take the constraint, and what to do; empty if it can."""
        words = "; ".join(clause.say() for clause in self.describe())
        return f"{words!r} is no bound on single features. Leave it out" if self.is_joint else ""


class BoundConstraint(Constraint):
    """A constraint that ``bound`` states in full. The grid then keeps it, and proofs cover it."""

    is_joint = False

    def check(self, space: Space, rows: Floats) -> Mask:
        bounds = bounds_of([self], space.original, space.dataset)
        return bounds.are_kept_by(rows, space.consequences.acted_on(rows))

    def meaning(self, bounds: Bounds) -> list[tuple[str, Any]]:
        return []


def bounds_of(constraints: Iterable[Constraint], original: Original, dataset: Dataset) -> Bounds:
    bounds = Bounds(original, dataset)
    for constraint in constraints:
        constraint.bound(bounds)
    return bounds
