"""Each feature's allowed values, in stretches within which no split lies."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.common.rounding import last_digit, round_towards
from moc.models.compiled.bin_table import BinTable
from moc.problem.problem import Problem


@dataclass(frozen=True)
class Bins:
    """In order of feature and value. The row's own value is a piece alone, if it may stay.

    Trees give the same all over a piece, so only its ``near`` end matters. Where linear terms
    change along it, it slides: they are then taken as straight from there to its ``far`` end.
    """

    feature: Ints
    samples: Ints  # per piece: the positions of its near and its far end among the bin_table's
    ends: Floats  # the same two, as values
    costs: Floats
    gains: Floats  # per piece, end and output: what the linear terms add
    error: Floats  # per piece and output: how far they may stray from straight
    is_own: Mask
    slides: Mask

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
    """A new piece also starts at each of a feature's ``breaks``."""
    each = [
        _of_feature(bin_table, problem, j, breaks.get(j, [])) for j in range(len(bin_table.values))
    ]
    columns = zip(*(vars(bins).values() for bins in each), strict=True)
    return Bins(*map(np.concatenate, columns))


def _of_feature(
    bin_table: BinTable, problem: Problem, j: int, breaks: Floats | list[float]
) -> Bins:
    space, values, curve = problem.space, bin_table.values[j], bin_table.linear_terms(j)
    is_own, is_linear, cuts = values == space.x[j], bool(curve.any()), bin_table.cuts(j)
    cell = np.append(0, np.cumsum(cuts))
    cuts |= is_own[1:] | is_own[:-1] | (np.diff(np.searchsorted(breaks, values, "right")) > 0)
    is_number = space.original.schema.is_number[j] and j not in space.grid.choices
    cuts |= not (is_number or (space.original.schema.is_ordered[j] and not is_linear))
    first = np.append(0, np.flatnonzero(cuts) + 1)
    last = np.append(first[1:], len(values)) - 1
    varies = np.maximum.reduceat(curve, first) > np.minimum.reduceat(curve, first)
    slides = np.asarray(varies.any(axis=1))

    goes_down = values[first] < problem.space.anchor[j]
    samples = np.where(
        goes_down[:, None], np.column_stack([last, first]), np.column_stack([first, last])
    )
    # A fill costs the same anywhere, so it starts from the median, which may lie inside.
    if space.x[j] == MISSING:
        samples[~slides, 0] = np.searchsorted(values, problem.space.anchor[j]).clip(first, last)[
            ~slides
        ]
    error = np.zeros((len(first), curve.shape[1]))
    if slides.any():
        knots = np.union1d(first, last)
        straight = np.column_stack([np.interp(values, values[knots], c[knots]) for c in curve.T])
        # Twice what the samples show, for what lies between them.
        error = 2 * np.maximum.reduceat(abs(curve - straight), first)
    ends, features = values[samples], np.full(len(first), j)
    costs = problem.cost.of_moves(features[:, None], ends)
    bins = Bins(features, samples, ends, costs, curve[samples], error, is_own[first], slides)
    if space.grid.forced[j]:
        return bins[~bins.is_own]
    return bins[bins.is_own | is_linear | (cell[first] != cell[is_own])]


def stated(problem: Problem, bins: Bins, values: Floats, fineness: float = 1) -> Floats:
    """The values in these bins, with continuous moves rounded outwards where there is room.

    They get the digits of any move, or that much finer ones.
    """
    grid, j = problem.space.grid, bins.feature
    outwards = np.sign(bins.ends[:, 1] - bins.near)
    place = last_digit(grid.move_size(values, j)) * fineness
    rounded = grid.nearest_action(round_towards(values, place, outwards), j)
    fits = (rounded >= bins.ends.min(axis=1)) & (rounded <= bins.ends.max(axis=1))
    return np.where(fits & (grid.step[j] == 0) & ~bins.is_own, rounded, values)
