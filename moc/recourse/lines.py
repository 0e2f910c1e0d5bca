"""The values beyond a plan's numbers, and the boxes that they span.

Say that a plan raises income from 20 to 30, and that the data goes up to 50. The *line* of income
is then its round values from 30 to 50. Those up to 36, which is 60% further, are *near*: if one of
them fails, the plan does not survive an overshoot.

A *box* holds all values from the plan up to a *corner*, which is a place on each of its lines.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from moc.common.arrays import Floats, Ints

REACHES = np.union1d(np.linspace(0, 2, 33), np.geomspace(0.005, 0.5, 12))
"""The corners lie this far along all lines, where 1 is the overshoot and 2 the end."""
Cause = Literal["none", "miss", "rule", "unchecked"]
"""What lies beyond a line: nothing allowed, a miss of the target, a broken rule, or the unknown."""


@dataclass
class Line:
    """The values of one feature, from the plan's own outwards. Checks cut it short."""

    feature: int
    values: Floats  # round ones, and then the last that is allowed
    n_near: int  # the first values, which cover the overshoot
    cause: Cause = "none"  # why it ends where it does

    def cut(self, n: int, cause: Cause) -> None:
        if max(n, 1) < len(self.values):
            self.values, self.cause = self.values[: max(n, 1)], cause

    def at(self, reaches: Floats) -> Ints:
        marks = [0, min(self.n_near, len(self.values)) - 1, len(self.values) - 1]
        return np.ceil(np.interp(reaches, [0, 1, 2], marks)).astype(np.intp)


def corners_of(lines: list[Line]) -> Floats:
    """The far corners of ever larger boxes. A single line has one at each of its values."""
    if not lines[1:]:
        return lines[0].values[:, None]
    return np.column_stack([line.values[line.at(REACHES)] for line in lines])


def actions_at(plan: Floats, lines: list[Line], points: Floats) -> Floats:
    actions = np.tile(plan, (len(points), 1))
    actions[:, [line.feature for line in lines]] = points
    return actions
