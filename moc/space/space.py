"""All the rows that the constraints allow for one original."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Ints, Mask
from moc.data.consequences import Consequences, Mechanism
from moc.data.gower import scale_of
from moc.data.original import Decoder, Original
from moc.data.pairs import Pairs
from moc.space.constraints import Rule
from moc.space.encoded import EncodedConstraints
from moc.space.grid import Grid
from moc.space.together import Group


class Space:
    """Turns any proposal into allowed actions, and actions into final rows.

    A matrix of *actions* holds the new value of each feature that is acted on, and the original
    value elsewhere. The final *rows* add the consequences. Where not every cell of a proposal can
    stay, its *priority*, from 0 to 1, says which do.
    """

    def __init__(
        self,
        original: Original,
        constraints: EncodedConstraints,
        mechanism: Mechanism,
        nearby: Floats,
    ) -> None:
        """``nearby`` are the rows of the data from which values may be copied."""
        self.original, self.x = original, original.x
        self.constraints, self.mechanism = constraints, mechanism
        self.consequences = Consequences(mechanism, original)
        self._rules = constraints.given.require
        self._lay_out(Grid(original, constraints, nearby), None)
        self.admits_original = bool(self.admits(self.x[None])[0])
        self.breaches(self.x[None])  # a faulty rule fails here, before the search

    def narrowed(self, choices: Mapping[int, Floats], pairs: Pairs | None = None) -> "Space":
        """With only these values for some features, and none of the pairs that are ruled out."""
        space = copy(self)
        space._lay_out(self.grid.narrowed(choices), pairs or self._pairs)
        return space

    @cached_property
    def decoder(self) -> Decoder:
        return self.original.decoder()

    @property
    def is_capped(self) -> bool:
        """Whether ``max_changes`` can rule out any row."""
        return self.constraints.max_changes < len(self.x)

    @property
    def is_choosy(self) -> bool:
        """Whether priority matters."""
        return self.is_capped or bool(self.free_groups)

    def nearest(self, proposed: Floats, priority: Floats) -> Floats:
        """The nearest actions that lie on the grid and keep the cap on changes."""
        actions, most = self.grid.snap(proposed), self.constraints.max_changes
        if not self.is_capped:
            return actions
        changed = actions != self.x
        if len(over := np.flatnonzero(changed.sum(axis=1) > most)):
            claim = np.where(self.grid.forced, np.inf, np.where(changed[over], priority[over], -1))
            dropped = np.argsort(-claim, axis=1, kind="stable")[:, most:]
            actions[over[:, None], dropped] = self.x[dropped]
        return actions

    def repair(self, proposed: Floats, priority: Floats) -> Floats:
        """As ``nearest``, but in short numbers, and in combinations that the data has."""
        actions = self.nearest(self.grid.shorten(proposed), priority)
        for group in self.free_groups:
            group.mend(actions, priority)
        return actions

    def settle(self, actions: Floats) -> tuple[Floats, Floats, Mask]:
        """The actions less any that have no effect, their final rows, and which are allowed."""
        actions, rows = self.consequences.apply(actions)
        if not self.is_capped:
            return actions, rows, self.admits(rows)
        allowed = (actions != self.x).sum(axis=1) <= self.constraints.max_changes
        allowed[allowed] = self.admits(rows[allowed])
        return actions, rows, allowed

    def undo_singly(self, actions: Floats) -> tuple[Ints, Floats]:
        """The actions with each one undone in turn, and which row each came from."""
        owner, feature = np.nonzero(actions != self.x)
        undone = actions[owner]
        undone[np.arange(len(owner)), feature] = self.x[feature]
        return owner, undone

    def admits(self, rows: Floats) -> Mask:
        """Whether final rows meet the constraints that do not concern actions."""
        allowed = self.grid.admits(rows)
        if self.n_joint_constraints and allowed.any():
            allowed[allowed] = ~self.breaches(rows[allowed]).any(axis=1)
        return allowed

    def breaches(self, rows: Floats) -> Mask:
        """A column for each group that goes together, then for each rule, then for the pairs."""
        met = [group.admits(rows) for group in self._groups]
        if self._rules:
            frame = self.decoder.decode(rows)
            met += [apply_rule(rule, frame.copy(), name) for name, rule in self._rules.items()]
        if self._pairs:
            met.append(self._pairs.admits(rows, self.x))
        return ~np.array(met, dtype=bool).reshape(len(met), len(rows)).T

    def _lay_out(self, grid: Grid, pairs: Pairs | None) -> None:
        self.grid, self._pairs, scale = grid, pairs, scale_of(self.original)
        self._groups = [Group(*group, grid, scale) for group in self.constraints.together]
        tied = [Group(*group, grid, scale) for group in (pairs.tied if pairs else ())]
        # A group with a consequence in it cannot be set at will; it can only be checked.
        self.free_groups = [
            group
            for group in [*self._groups, *(group for group in tied if len(group.reachable))]
            if not self.mechanism.is_child[group.positions].any()
        ]
        checks = bool(self.mechanism.links), len(self._groups), len(self._rules), bool(pairs)
        self.n_joint_constraints = sum(checks)
        self.start = self._start()

    def _start(self) -> Floats:
        """The original, moved just inside its ranges, levels and combinations."""
        start = self.grid.start[None].copy()
        for group in self.free_groups:
            if not len(group.reachable):
                names = [self.original.schema.names[j] for j in group.positions]
                raise ValueError(
                    f"together: no combination of {names} in the data meets the other "
                    "constraints. Widen their ranges or levels, or let more of them change."
                )
            group.mend(start, 1.0 * (start != self.x))
        return start[0]


def apply_rule(rule: Rule, frame: pd.DataFrame, description: str) -> Mask:
    try:
        verdict = rule(frame)
    except Exception as error:
        raise ValueError(
            f"require: {description} raised {type(error).__name__}: {error}. A rule gets a pandas "
            "frame with the data's columns; combine conditions with & and |."
        ) from error
    if np.shape(verdict) == (len(frame),):
        verdict = pd.Series(verdict)
        if verdict.isna().all() or pd.api.types.infer_dtype(verdict) == "boolean":
            return verdict.to_numpy(dtype=bool, na_value=False)
    raise ValueError(
        f"require: {description} must return one boolean per row, as "
        "lambda d: d.tenure <= d.age does."
    )
