"""One question about one row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, TINY, Floats, Ints, Mask
from moc.data.gower import Metric, tidy
from moc.problem.costs import Cost
from moc.problem.margin import RequiredMargin
from moc.problem.objectives import (
    DATA_DISTANCE,
    DISTANCE,
    GAP,
    N_CHANGES,
    OBJECTIVES,
    objectives_frame,
)
from moc.problem.scorer import Scorer
from moc.space.space import Space


@dataclass(frozen=True, eq=False)
class Task:
    """What may be tried, what it costs, what lies near the data, and what counts as valid."""

    space: Space
    cost: Cost
    metric: Metric
    scorer: Scorer
    bars: tuple[
        RequiredMargin, ...
    ] = ()  # a row that meets the target counts only if it clears these too

    def measure(self, rows: Floats, acted: Mask) -> tuple[Floats, Ints]:
        """The objectives, of which the gap awaits the model, and each nearest row of the data."""
        objectives = np.full((len(rows), len(OBJECTIVES)), np.nan)
        actions = np.where(acted, rows, self.space.x) if self.space.mechanism.links else rows
        objectives[:, DISTANCE] = self.cost.distance(actions)
        objectives[:, N_CHANGES] = acted.sum(axis=1)
        objectives[:, DATA_DISTANCE], nearest = self.metric.query(rows)
        return objectives, nearest

    def evaluate(self, frame: pd.DataFrame) -> pd.DataFrame:
        """All four objectives for any rows, allowed or not."""
        rows = self.space.original.encode_variations(frame)
        objectives, _ = self.measure(rows, self.space.consequences.acted_on(rows))
        objectives[:, GAP] = self.scorer(frame).gap
        return objectives_frame(objectives).set_axis(frame.index)

    @cached_property
    def anchor(self) -> Floats:
        """Where a move starts: at the row's own value, or at the median if that is missing."""
        anchor = self.space.x.copy()
        for j in np.flatnonzero(self.space.original.schema.is_ordered & (anchor == MISSING)):
            anchor[j] = self.metric.median(int(j))
        return anchor

    def extent(self, actions: Floats) -> Floats:
        """How far the actions go from the anchor, with no cap and no weights.

        It breaks ties in cost, which is flat beyond the data's range and for any fill.
        """
        scale = np.where(self.metric.scale < 1 / TINY, self.metric.scale, 1)  # for a constant
        moved = (actions != self.space.x) & self.space.original.schema.is_ordered
        return tidy((np.where(moved, abs(actions - self.anchor), 0) * scale).sum(axis=1))
