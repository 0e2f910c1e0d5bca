"""The values that each feature of one row may take."""

import math
from collections.abc import Mapping
from copy import copy

import numpy as np

from moc.common import rounding
from moc.common.arrays import (
    FROM_MISSING,
    MISSING,
    Floats,
    Ints,
    Mask,
    SortedLists,
    changed_cells,
    evenly_spread,
)
from moc.common.rounding import last_digit
from moc.data.bounds import Bounds

_LEAST_MOVE = 1e-6  # A move below this share of both the value and its range is noise, not advice.
# A value of the data may miss its multiple of the step by this relative error.
_LAST_BITS = 1e-15


class Grid:
    """Per feature, the values that an action may set: the multiples of a step, within bounds.

    Attributes
    ----------
    low, high, step
        The least and greatest value, and the step between values. A step of 0 is continuous.
    choices, all_choices
        The allowed values of those features that may not take every multiple: by position, and as
        a list for every feature.
    movable
        An action can change the feature.
    forced
        An action must change the feature, because the row's own value breaks a constraint.
    start
        The original row, moved just inside the bounds.
    """

    def __init__(self, bounds: Bounds) -> None:
        self.bounds, self.original, self.x = bounds, bounds.original, bounds.original.x
        self._features = features = bounds.schema.features
        self._ordered = bounds.schema.is_ordered
        self.max_changes = bounds.max_changes or len(features)
        self.step = np.array([feature.step for feature in features])
        self._units, self._power = np.array(
            [rounding.as_fraction(f.step or 1.0) for f in features]
        ).T
        storages = np.array([feature.storage for feature in features])
        self._narrow = {
            kind: storages == kind for kind in ("float32", "float16") if kind in storages
        }
        self._sentinels = {
            j: np.array(f.sentinels, dtype=float)
            for j, f in enumerate(features)
            if f.is_number and f.sentinels
        }
        most = max(map(len, self._sentinels.values()), default=0)
        self._sentinel_table = np.full((len(features), most), np.nan)
        for j, codes in self._sentinels.items():
            self._sentinel_table[j, : len(codes)] = codes

        self.limits = [bounds.limits(j) for j in range(len(features))]
        self._floor, self._ceiling = np.array(self.limits).T[:2]
        ends = np.array([self._ends(j) for j in range(len(features))])
        self.low: Floats = ends[:, 0]
        self.high: Floats = ends[:, 1]
        size = np.minimum(np.where(self.x == 0, np.inf, abs(self.x)), abs(self.high - self.low))
        self._least_move = _LEAST_MOVE * size * (self.step == 0)

        self._listed = dict(bounds.levels)
        for j, barred in bounds.barred_levels.items():
            self._listed[j] = np.setdiff1d(self._listed.get(j, features[j].seen_codes), barred)
        in_data = {j: feature.seen_codes for j, feature in enumerate(features) if feature.unseen}
        in_data |= {
            j: np.array([feature.low, feature.high])
            for j, feature in enumerate(features)
            if self._keeps_to_two_values(j)
        }
        self.choices = {
            j: levels[(levels >= self.low[j]) & (levels <= self.high[j])]
            for j, levels in sorted((in_data | self._listed).items())
        }
        self.movable = self._shrink_to_choices()

        # A missing value that nobody may fill breaks no constraint.
        self._keepable = ~bounds.must_change | ((self.x == MISSING) & ~bounds.is_actionable)
        # A feature that follows from others needs no action, as a consequence may bring it inside.
        self.forced = ~self._keepable & ~bounds.dataset.mechanism.is_child
        self._reject_contradictions()
        self.start = self._moved_inside()

    def narrowed(self, choices: Mapping[int, Floats]) -> "Grid":
        """A copy in which some features have only these values, given in ascending order."""
        grid = copy(self)
        grid.low, grid.high = self.low.copy(), self.high.copy()
        grid.choices = {**self.choices, **choices}
        grid.movable = grid._shrink_to_choices()
        grid.start = grid._moved_inside()
        return grid

    def snap(self, proposed: Floats) -> Floats:
        """Move each cell to the nearest allowed value, which may be the original's."""
        cells, j = changed_cells(proposed, self.x)
        wanted, x = proposed.take(cells), self.x[j]
        blank = ~(np.abs(wanted) < FROM_MISSING)
        value = self.nearest_action(np.where(blank, self.low[j], wanted), j)
        keep = blank | ~self.movable[j]
        keep |= np.where(self._ordered[j], abs(wanted - x) < abs(wanted - value), value != wanted)
        unmoved = np.where(self.forced, self.start, self.x)
        snapped = unmoved[None].repeat(len(proposed), axis=0)
        snapped.put(cells, np.where(keep, unmoved[j], value))
        return snapped

    def shorten(self, proposed: Floats, exact_values: Floats) -> Floats:
        """Round continuous moves to a few digits, unless they end on a bound or an exact value.

        ``exact_values`` is sorted, and ends with infinity.
        """
        i, j = np.nonzero((proposed != self.x) & (self.step == 0))
        wanted, x = proposed[i, j], self.x[j]
        as_is = (wanted <= self.low[j]) | (wanted >= self.high[j])
        as_is |= wanted == exact_values[np.searchsorted(exact_values, wanted)]
        rounded = np.where(as_is, wanted, rounding.round_move(wanted, self.move_size(wanted, j)))
        shortened = proposed.copy()
        shortened[i, j] = np.where(abs(wanted - x) <= self._least_move[j], x, rounded)
        return shortened

    def move_size(self, values: Floats, j: Ints) -> Floats:
        """How far each value is from the row's own. Filling a missing one counts as the range."""
        return np.where(self.x[j] == MISSING, self.high[j] - self.low[j], abs(values - self.x[j]))

    def admits(self, rows: Floats) -> Mask:
        """Whether each final row lies within the limits, which a consequence may have left."""
        cells, j = changed_cells(rows, self.x)
        new = rows.take(cells)
        inside = (new >= self._floor[j]) & (new <= self._ceiling[j]) & ~self.bounds.is_fixed[j]
        for position, allowed in self._listed.items():
            inside[j == position] &= np.isin(new[j == position], allowed)
        for codes in self._sentinel_table.T:
            inside &= new != codes[j]
        is_admitted = np.ones(len(rows), dtype=bool)
        is_admitted[cells[~inside] // len(self.x)] = False
        for position in np.flatnonzero(~self._keepable).tolist():
            is_admitted &= rows[:, position] != self.x[position]
        return is_admitted

    def allows(self, values: Floats, features: Ints | int) -> Mask:
        """Whether each feature may be left at, or set to, its value."""
        j = np.broadcast_to(features, values.shape)
        settable = self.movable[j] & (values >= self.low[j]) & (values <= self.high[j])
        nearest = self.nearest_action(values[settable], j[settable])
        settable[settable] = np.isclose(nearest, values[settable], rtol=_LAST_BITS, atol=0)
        return np.where(values == self.x[j], ~self.forced[j], settable)

    def count(self, j: int) -> float:
        """How many values feature ``j`` can be set to. The row's own value may be among them."""
        if not self.movable[j]:
            return 0
        if j in self.choices:
            return len(self.choices[j])
        if self.low[j] == self.high[j]:
            return 1
        return round((self.high[j] - self.low[j]) / self.step[j]) + 1 if self.step[j] else math.inf

    def new_values(self, j: int) -> Floats:
        """Every value other than its own that feature ``j`` can be set to."""
        values = self.choices.get(j) if self.movable[j] else None
        if values is None:
            values = self.low[j] + self.step[j] * np.arange(self.count(j))
            if self._features[j].is_number:
                values = np.unique(self.nearest_action(values, np.full(len(values), j)))
        return values[values != self.x[j]]

    def even_values(self, j: int, most: int) -> Floats:
        """Up to ``most`` values of feature ``j``, evenly spread and including both ends."""
        if self.count(j) <= most or j in self.choices:
            return evenly_spread(self.new_values(j), most)
        even = np.linspace(self.low[j], self.high[j], most)
        return np.unique(self.nearest_action(even, np.full(most, j)))

    def round_values(self, j: int, density: int | None = None) -> Floats:
        """The new values of feature ``j`` that are round; with a density, only the roundest."""
        if (j, density) not in self._round_values:
            self._round_values[j, density] = self._find_round_values(j, density)
        return self._round_values[j, density]

    def _find_round_values(self, j: int, density: int | None) -> Floats:
        if j in self.choices or not self._features[j].is_number:
            return self.new_values(j)
        low, high = self.ends_within(j, *self._without_rare_extremes(j))
        if low > high:
            low, high = float(self.low[j]), float(self.high[j])
        every = self.bounds.dataset.round_values(j, low, high)
        values = (
            every.coarse(self.x[j], low, high, density) if density else every.between(low, high)
        )
        if self.forced[j] and not len(values):  # The range is too narrow to hold a round value.
            return self.start[[j]]
        return values[values != self.x[j]]

    def ends_within(self, j: int, least: float, most: float) -> tuple[float, float]:
        """The ends of a number. Those that are the data's own extremes are cut to these limits."""
        feature, limits, own = self._features[j], self.limits[j], self.x[j]
        given = self.bounds.ranges.get(j, (None, None))
        low, high = float(self.low[j]), float(self.high[j])
        if limits.low == feature.low != own and given[0] != feature.low:
            low = max(low, least)
        if limits.high == feature.high != own and given[1] != feature.high:
            high = min(high, most)
        return low, high

    def _without_rare_extremes(self, j: int) -> tuple[float, float]:
        """The data's range, rounded inwards where an end is the value of only a few records."""
        feature, (low, high) = self._features[j], self.bounds.dataset.reach(j)
        if feature.low == feature.high:
            return feature.low, feature.high
        inner = rounding.round_inwards(feature.low, feature.high)
        least, most = (rounding.as_meant(end, storage=feature.storage) for end in inner)
        return min(low, least), max(high, most)

    def nearest_action(self, wanted: Floats, j: Ints) -> Floats:
        """For each wanted value, the nearest one that its feature ``j`` can be set to."""
        value = self._nearest_value(wanted, j)
        if not self._sentinels:
            return value
        hits = np.flatnonzero((value[:, None] == self._sentinel_table[j]).any(axis=1))
        for position in set(j[hits].tolist()):  # A sentinel is never set, so look on both sides.
            codes, hit = self._sentinels[position], hits[j[hits] == position]
            stride = self.step[position] or last_digit(self.high[position] - self.low[position])
            around = value[hit, None] + stride * np.arange(-len(codes), len(codes) + 1)
            around = self._nearest_value(around, np.full(around.shape, position))
            apart = np.where(np.isin(around, codes), np.inf, abs(around - wanted[hit, None]))
            value[hit] = around[np.arange(len(hit)), apart.argmin(axis=1)]
        return value

    def _nearest_value(self, wanted: Floats, j: Ints) -> Floats:
        """The nearest value within the bounds, on the step and among the choices.

        The value may be a sentinel, which ``nearest_action`` then avoids.
        """
        low, high = self.low[j], self.high[j]
        wanted = np.minimum(np.maximum(wanted, low), high)
        on_step = rounding.round_to(wanted, self._units[j], self._power[j])
        value = np.where(self.step[j] > 0, np.minimum(np.maximum(on_step, low), high), wanted)
        for storage, has_it in self._narrow.items():
            value[has_it[j]] = rounding.stored(value[has_it[j]], storage)
        if self.choices:
            here = self._has_choices[j]
            value[here] = self.all_choices.values[self._midpoints.search(j[here], wanted[here])]
        return value

    def _shrink_to_choices(self) -> Mask:
        """Move the ends to the outermost choices. Returns which features can still move."""
        for j, choices in self.choices.items():
            self.low[j], self.high[j] = (choices[0], choices[-1]) if len(choices) else (1, 0)
        lists = [self.choices.get(j, self.x[:0]) for j in range(len(self.x))]
        self._has_choices = np.array([len(each) > 0 for each in lists])
        self._round_values: dict[tuple[int, int | None], Floats] = {}
        self.all_choices = SortedLists(lists)
        # A choice is the nearest up to the midpoint after it, and the last one up to the end.
        self._midpoints = SortedLists(
            [(c + np.append(c[1:], MISSING)) / 2 if len(c) else c for c in lists]
        )
        only_x = (self.low == self.x) & (self.high == self.x)
        return self.bounds.is_actionable & (self.low <= self.high) & ~only_x

    def _keeps_to_two_values(self, j: int) -> bool:
        return self._features[j].is_two_valued and j not in self.bounds.ranges

    def _ends(self, j: int) -> tuple[float, float]:
        """The least and the greatest value that an action may set."""
        feature, limits = self._features[j], self.limits[j]
        if j in self.bounds.levels or self._keeps_to_two_values(j):
            return limits.low, limits.high
        return rounding.inner_bounds(limits.low, limits.high, feature.step, feature.storage)

    def _reject_contradictions(self) -> None:
        """Raise if the constraints demand a change to this row that they also forbid."""
        for j in np.flatnonzero(
            ~self._keepable & (self.bounds.is_fixed | self.forced & ~self.movable)
        ):
            if self.bounds.is_fixed[j]:
                obstacle = "it is fixed"
            elif not self.bounds.is_actionable[j]:
                obstacle = "it is not listed in only"
            else:
                obstacle = "its direction, max_shift, ranges or step allows no value there"
            raise ValueError(
                f"{self._features[j].name!r} is {self.original.value(int(j))!r} in this row, "
                f"outside its ranges or levels, but {obstacle}. Drop or widen one of these "
                "constraints."
            )
        if self.forced.sum() > self.max_changes:
            names = [self._features[j].name for j in np.flatnonzero(self.forced)]
            raise ValueError(
                f"ranges and levels force changes to {names}, but max_changes is "
                f"{self.max_changes}. Raise it, or widen them."
            )

    def _moved_inside(self) -> Floats:
        start = self.x.copy()
        outside = np.flatnonzero(~self._keepable & self.movable)
        start[outside] = self.nearest_action(self.x[outside], outside)
        return start
