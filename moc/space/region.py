"""All the rows that the constraints allow for one original."""

from functools import cached_property

import numpy as np
import pandas as pd

from moc.arrays import Floats, Mask
from moc.space.consequences import Consequences, Mechanism
from moc.space.constraints import Rule
from moc.space.decoder import Decoder, Original
from moc.space.domains import Domains
from moc.space.rules import Rules
from moc.space.together import Group


class Region:
    """Turns any proposal into allowed actions, and actions into final rows.

    A matrix of *actions* holds the new value of each feature that is acted on, and the original
    value elsewhere. The final *rows* add the consequences.
    """

    def __init__(
        self, original: Original, rules: Rules, mechanism: Mechanism, scale: Floats, nearby: Floats
    ) -> None:
        """``nearby`` are the rows of the data from which values may be copied."""
        self.original = original
        self.x = original.x
        self.rules = rules
        self.mechanism = mechanism
        self.domains = Domains(original, rules, mechanism.is_child, nearby)
        self.consequences = Consequences(mechanism, original)
        self._groups = [Group(*group, self.domains, scale) for group in rules.together]
        # A group with a consequence in it cannot be set at will; it can only be checked.
        self.free_groups = [
            group for group in self._groups if not mechanism.is_child[group.positions].any()
        ]
        self.can_reject = bool(self._groups or rules.constraints.require or mechanism.links)
        self.start = self._start()
        self.admits_original = bool(self.admits(self.x[None])[0])
        self._meets_rules(self.x[None])  # a faulty rule fails here, before the search

    def repair(self, proposed: Floats, parents: Floats, rng: np.random.Generator) -> Floats:
        """The allowed actions nearest to the proposed ones. ``parents`` must be allowed."""
        actions = self.domains.snap(proposed, parents)
        self._limit_changes(actions, parents, rng)
        for group in self.free_groups:
            group.mend(actions, parents)
        return actions

    def settle(self, actions: Floats) -> tuple[Floats, Floats, Mask]:
        """The actions less any that have no effect, their final rows, and which are allowed."""
        actions, rows = self.consequences.apply(actions)
        allowed = (actions != self.x).sum(axis=1) <= self.rules.max_changes
        allowed[allowed] = self.admits(rows[allowed])
        return actions, rows, allowed

    def admits(self, rows: Floats) -> Mask:
        """Whether final rows meet the constraints that do not concern actions."""
        allowed = self.domains.admit(rows)
        for group in self._groups:
            allowed &= group.admits(rows)
        if allowed.any():
            allowed[allowed] = self._meets_rules(rows[allowed])
        return allowed

    @cached_property
    def _decoder(self) -> Decoder:
        return self.original.decoder()

    def _meets_rules(self, rows: Floats) -> Mask:
        met = np.ones(len(rows), dtype=bool)
        if rules := self.rules.constraints.require:
            frame = self._decoder.decode(rows)
            for description, rule in rules.items():
                met &= apply_rule(rule, frame.copy(), description)
        return met

    def _limit_changes(self, actions: Floats, parents: Floats, rng: np.random.Generator) -> None:
        changed = actions != self.x
        over = np.flatnonzero(changed.sum(axis=1) > self.rules.max_changes)
        if len(over):
            newest = actions[over] != parents[over]
            claim = changed[over] * (
                1 + rng.random(newest.shape) + newest + 2 * self.domains.forced
            )
            dropped = np.argsort(-claim, axis=1, kind="stable")[:, self.rules.max_changes :]
            actions[over[:, None], dropped] = self.x[dropped]

    def _start(self) -> Floats:
        """The original, moved just inside its ranges, levels and combinations."""
        start = self.domains.start[None].copy()
        for group in self.free_groups:
            if not len(group.reachable):
                names = [self.original.schema.names[j] for j in group.positions]
                raise ValueError(
                    f"together: no combination of {names} in the data meets the other "
                    "constraints. Widen their ranges or levels, or let more of them change."
                )
            group.mend(start, self.x[None])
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
