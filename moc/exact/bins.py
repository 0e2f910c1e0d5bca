"""The bins of one problem: each feature's allowed values, divided wherever a tree splits them.

``bins_of`` makes all the bins, for a proof. ``bins_within`` makes those near the original from a
compiled model, for the beam search.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.common.rounding import last_digit, round_towards
from moc.models.compiled.bin_table import BinTable
from moc.models.compiled.model import CompiledModel
from moc.problem.problem import Problem


@dataclass(frozen=True)
class Bins:
    """Intervals of allowed values that no split divides, in order of feature and value.

    Each array has an entry per bin. The original's own value is a bin by itself, if it may stay.

    The trees are constant within a bin, so only its near end matters, the one nearest the original.
    A bin is sloped if the linear terms change along it. They are then taken as straight from its
    near end to its far end.
    """

    feature: Ints
    samples: Ints  # the positions of the near and the far end among the feature's samples
    ends: Floats  # the values at the near and the far end
    costs: Floats  # the cost of a move to each end
    gains: Floats  # per end and output: what the linear terms add to the original's raw score
    error: Floats  # per output: how far the linear terms may stray from straight
    is_own: Mask  # whether the bin is the original's own value
    is_sloped: Mask

    def __len__(self) -> int:
        return len(self.feature)

    def __getitem__(self, part: Ints | Mask) -> "Bins":
        return Bins(*(column[part] for column in vars(self).values()))

    @property
    def near(self) -> Floats:
        return self.ends[:, 0]

    @property
    def cost(self) -> Floats:
        return self.costs[:, 0]


def bins_of(bin_table: BinTable, problem: Problem, breaks: Mapping[int, Floats]) -> Bins:
    """The bins of all features. A new bin also starts at each of a feature's ``breaks``."""
    each = [
        _bins_of_feature(bin_table, problem, j, breaks.get(j, []))
        for j in range(len(bin_table.values))
    ]
    columns = zip(*(vars(bins).values() for bins in each), strict=True)
    return Bins(*map(np.concatenate, columns))


def _bins_of_feature(
    bin_table: BinTable, problem: Problem, j: int, breaks: Floats | list[float]
) -> Bins:
    """The bins of feature j, except those in which the models score as at its own value."""
    space, values, curve = problem.space, bin_table.values[j], bin_table.linear_terms(j)
    is_own, is_linear, edges = values == space.x[j], bool(curve.any()), bin_table.edges(j)
    interval = np.append(0, np.cumsum(edges))
    edges |= is_own[1:] | is_own[:-1] | (np.diff(np.searchsorted(breaks, values, "right")) > 0)
    is_number = space.original.schema.is_number[j] and j not in space.grid.choices
    # To a linear term or a linear constraint, the values within a bin are not all alike.
    each_counts = is_linear or space.is_summed[j]
    edges |= not (is_number or (space.original.schema.is_ordered[j] and not each_counts))
    first = np.append(0, np.flatnonzero(edges) + 1)
    last = np.append(first[1:], len(values)) - 1
    varies = np.maximum.reduceat(curve, first) > np.minimum.reduceat(curve, first)
    is_sloped = np.asarray(varies.any(axis=1))

    goes_down = values[first] < problem.space.anchor[j]
    samples = np.where(
        goes_down[:, None], np.column_stack([last, first]), np.column_stack([first, last])
    )
    # Every fill of a missing value costs the same, so the near end is the value nearest the median.
    if space.x[j] == MISSING:
        samples[~is_sloped, 0] = np.searchsorted(values, problem.space.anchor[j]).clip(first, last)[
            ~is_sloped
        ]
    error = np.zeros((len(first), curve.shape[1]))
    if is_sloped.any():
        knots = np.union1d(first, last)
        straight = np.column_stack([np.interp(values, values[knots], c[knots]) for c in curve.T])
        # The error at the samples is doubled, to allow for the values between them.
        error = 2 * np.maximum.reduceat(abs(curve - straight), first)
    ends, features = values[samples], np.full(len(first), j)
    costs = problem.cost.of_moves(features[:, None], ends)
    bins = Bins(features, samples, ends, costs, curve[samples], error, is_own[first], is_sloped)
    if space.grid.forced[j]:
        return bins[~bins.is_own]
    return bins[bins.is_own | each_counts | (interval[first] != interval[is_own])]


def bins_within(compiled: CompiledModel, problem: Problem, radius: float) -> Bins:
    """The bins that hold an allowed value within the radius, or the search's starting value."""
    space, grid = problem.space, problem.space.grid
    last = np.flatnonzero(compiled.ends_a_bin)
    first = np.append(0, last[:-1] + 1)
    j, low, high = compiled.feature[first], compiled.values[first], compiled.values[last]
    start = compiled.locate(np.arange(len(space.x)), space.start)[0]
    start = start.clip(compiled.bin_table.starts[:-1])[j]
    is_start, near = (first <= start) & (start <= last), problem.space.anchor[j].clip(low, high)
    is_near = grid.movable[j] & (low != MISSING) & (problem.cost.of_moves(j, near) <= radius)
    first, j, low, high, near, is_start = (
        each[is_start | is_near] for each in (first, j, low, high, near, is_start)
    )
    goes_down = near < problem.space.anchor[j]
    far = np.where(goes_down, low, high).clip(grid.low[j], grid.high[j])
    # The nearest allowed value may lie just before the bin, or anywhere if the values are listed.
    nearest = grid.nearest_action(near, j)
    for second_try in (nearest + np.where(goes_down, -1, 1) * grid.step[j], far):
        is_outside = (nearest < low) | (nearest > high)
        nearest[is_outside] = grid.nearest_action(second_try[is_outside], j[is_outside])
    near = np.where(is_start, space.start[j], nearest)
    is_own, none = near == space.x[j], np.zeros((len(j), 2, 0))
    ends = np.column_stack([near, np.where(is_start, near, far)])
    samples = np.column_stack([first, first]) - compiled.bin_table.starts[j, None]
    costs, is_sloped = problem.cost.of_moves(j[:, None], ends), np.zeros_like(is_own)
    bins = Bins(j, samples, ends, costs, none, none[:, 0], is_own, is_sloped)
    return bins[is_start | ((low <= near) & (near <= high) & ~is_own)]


def rounded_outwards(problem: Problem, bins: Bins, values: Floats, fineness: float = 1) -> Floats:
    """Round continuous values away from the original, where that keeps them in their bins.

    ``values`` has one value for each bin. They are rounded to the usual last digit of a move, times
    ``fineness``.
    """
    grid, j = problem.space.grid, bins.feature
    outwards = np.sign(bins.ends[:, 1] - bins.near)
    place = last_digit(grid.move_size(values, j)) * fineness
    rounded = grid.nearest_action(round_towards(values, place, outwards), j)
    fits = (rounded >= bins.ends.min(axis=1)) & (rounded <= bins.ends.max(axis=1))
    return np.where(fits & (grid.step[j] == 0) & ~bins.is_own, rounded, values)
