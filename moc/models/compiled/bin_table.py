"""A table of what each feature's allowed values become in the columns that the estimators get.

A pipeline's steps are run, not parsed. Samples of each feature go through them until every split of
the trees lies between two neighbouring allowed values. Those places are the edges of the bins.
"""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from moc.common import limits
from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.common.checks import listing
from moc.data.grid import Grid
from moc.data.original import Original
from moc.models.compiled.split_sides import SplitSides, crossed_between, sides_of
from moc.models.parsing.links import UnreadableError
from moc.models.parsing.model import ParsedModel

_NO_OWNER = -1
_EVERY_VALUE = 4096  # A feature with no more values than this has them all sampled.
_MOST_SAMPLES = 50_000  # That limit rises as far as this before an unknown step.
_EVEN_SAMPLES = 257  # evenly spaced first samples of a feature that has more values
_DATA_SAMPLES = 4096  # first samples of such a feature that come from the data
_RESOLUTION = 1e-13  # A split is located to this share of a continuous feature's range.
_ROWS_PER_ROUND = 256  # A feature's open gaps share these samples, so the last gaps close fast.
_MOST_BINS = 100  # A column with more distinct values does not count as binned.
_FLAT = 1e-6  # A rise below this share of a column's largest value is taken for rounding.
_MIXED_ROWS = 20_000  # for the test for steps that mix columns
_CELLS_AT_ONCE = 5_000_000  # in one call to the steps, to bound its memory
_LEAST_ROWS_AT_ONCE = 256


class MixingError(UnreadableError):
    """A pipeline step combines several features in one column."""


class BinTable:
    """Samples of each feature, and the ensemble's input columns at those samples.

    Each column depends on one feature at most, so one call to the steps can sample all features.

    Attributes
    ----------
    values
        Per feature, its samples in ascending order. The original's own value is among them.
    owner
        Per column, the feature that it depends on, or -1 if none is known.
    columns
        For each column that has an owner, its value at each of the owner's samples.
    base
        The value of each column for the original.
    untried
        For each feature that has too many values to pass them all through an unknown step: the
        untried ones that lie nearest the original. The step may do anything to those.
    """

    def __init__(self, parsed: ParsedModel, grid: Grid, most_cells: int | None = None) -> None:
        self._most_cells = most_cells or limits.READ_CELLS
        self.parsed, self.grid, self._splits = parsed, grid, parsed.ensemble.splits
        self.decoder = grid.original.decoder()
        self._is_used = parsed.ensemble.is_linear.copy()
        self._is_used[self._splits.column] = True
        # A narrow bin that no sample hits is found from the bins beside it, so those count too.
        self._is_used |= parsed.has_bins and not parsed.unknown_steps
        self.owner: Ints = np.full(len(self._is_used), _NO_OWNER)
        self.values = list(grid.x[:, None])
        self.columns: dict[int, Floats] = {}
        self.base: Floats
        self.untried: dict[int, Floats] = {}
        self._is_suspect = parsed.before_unknown_steps(grid.original.schema)

    def explore(self, data: Floats, features: list[int] | None = None) -> None:
        """Sample until each split lies between two allowed values with no other between them."""
        movable = features or np.flatnonzero(self.grid.movable).tolist()
        self.add({j: self._first_samples(j, data[:, j]) for j in movable})
        if self.parsed.unknown_steps:
            self._refuse_mixing(data)
        while movable and (more := {j: v for j in movable if len(v := self._next_samples(j))}):
            self.add(more)
            movable = list(more)

    def add(self, samples: Mapping[int, Floats]) -> None:
        """Pass more samples of some features through the steps. They must be allowed values."""
        new = {j: np.setdiff1d(values, self.values[j]) for j, values in samples.items()}
        n_rows = 1 + max(map(len, new.values()), default=0)
        if (n_rows + max(map(len, self.values))) * len(self.owner) > self._most_cells:
            raise UnreadableError(
                f"the features' values times the model's columns are above the limit of "
                f"{self._most_cells:,}. Allow fewer levels or coarser steps"
            )
        at_once = max(_CELLS_AT_ONCE // len(self.owner), _LEAST_ROWS_AT_ONCE)
        for first in range(0, max(n_rows - 1, 1), at_once):
            self._add_at_once({j: values[first : first + at_once] for j, values in new.items()})

    def _add_at_once(self, new: Mapping[int, Floats]) -> None:
        rows = np.tile(self.grid.x, (1 + max(map(len, new.values()), default=0), 1))
        for j, values in new.items():
            rows[1 : 1 + len(values), j] = values
        table = self._transform(rows)
        self.base = table[0].copy()
        self._find_owners(rows, table)
        for j in range(len(self.values)):
            values = new.get(j, np.empty(0))
            self._insert(j, values, table[1 : 1 + len(values)])

    def copy(self, grid: Grid) -> "BinTable":
        """A copy that can be explored further, on a grid with the same original."""
        bin_table = copy(self)
        bin_table.grid, bin_table.owner = grid, self.owner.copy()
        bin_table.values, bin_table.columns = list(self.values), dict(self.columns)
        return bin_table

    def with_cells_of(self, row: Original, features: Ints) -> "BinTable":
        """A copy that serves another row.

        It adds that row's values of ``features`` as samples, and takes over the row's values in the
        columns that depend on no feature.
        """
        bin_table = self.copy(self.grid)
        variants = self.grid.original.with_cells_of(row.frame, features, 0 * features)
        table = self._columns_of(pd.concat([row.frame, variants], ignore_index=True))
        for j, cells in zip(features.tolist(), table[1:], strict=True):
            bin_table.owner[_differ(cells, self.base) & self._is_used & (bin_table.owner < 0)] = j
            bin_table._insert(j, row.x[[j]], cells[None])
        bin_table.base = np.where(bin_table.owner < 0, table[0], self.base)
        bin_table._clear_cache()
        return bin_table

    def misses_columns_of(self, frame: pd.DataFrame) -> bool:
        """Whether these rows differ from the original in a used column that has no owner."""
        differs = _differ(self.parsed.columns(frame), self.base)
        return bool(differs[:, self._is_used & (self.owner < 0)].any())

    @cached_property
    def starts(self) -> Ints:
        """Where each feature's samples start in one sequence of them all, and then its length."""
        return np.cumsum([0, *map(len, self.values)])

    @cached_property
    def sides(self) -> SplitSides:
        return sides_of(self._splits, self.base, self.columns, self.owner, self.starts)

    @cached_property
    def flip_values(self) -> Floats:
        """For each flip in ``sides``, the least value of its feature that lies on the new side.

        A column of floats can hold values between its steps, so there the flip is interpolated.
        """
        sides, samples = self.sides, np.concatenate(self.values)
        values, features = samples[sides.flips], self.grid.original.schema.features
        thresholds = self._splits.threshold[sides.flipped]
        for c, column in self.columns.items():
            j, splits = self.owner[c], self._splits.on(c)
            if len(splits) and features[j].is_number and "float" in features[j].storage:
                own = slice(sides.starts[splits[0]], sides.starts[splits[-1] + 1])
                gaps = sides.flips[own] - self.starts[j] - 1
                before = np.nextafter(self.values[j][gaps], np.inf)
                with np.errstate(all="ignore"):
                    guess = _where_straight(self.values[j], column, gaps, thresholds[own])
                values[own] = np.fmin(np.maximum(guess, before), values[own])
        return values

    @property
    def offset(self) -> Floats:
        """The original's raw scores without the trees."""
        ensemble, linear = self.parsed.ensemble, self.parsed.ensemble.is_linear
        return ensemble.intercept + self.base[linear] @ ensemble.slopes[linear]

    def linear_terms(self, j: int) -> Floats:
        """What the linear terms add to the original's raw scores at each sample of feature j."""
        ensemble = self.parsed.ensemble
        terms = np.zeros((len(self.values[j]), len(ensemble.intercept)))
        for c in self.owned_by(j):
            if ensemble.is_linear[c]:
                terms += np.outer(self.columns[c] - self.base[c], ensemble.slopes[c])
        return terms

    def owned_by(self, j: int) -> list[int]:
        return np.flatnonzero(self.owner == j).tolist()

    def table(self, samples: Ints) -> Floats:
        """The ensemble's columns for rows given as positions among each feature's samples."""
        table = np.tile(self.base, (len(samples), 1))
        for c, column in self.columns.items():
            table[:, c] = column[samples[:, self.owner[c]]]
        return table

    def rows(self, samples: Ints) -> Floats:
        """The encoded values of rows given as positions among each feature's samples."""
        return np.column_stack([values[samples[:, j]] for j, values in enumerate(self.values)])

    def edges(self, j: int) -> Mask:
        """Per gap between feature j's samples: whether a split or a linear term's jump is in it."""
        edges = np.zeros(len(self.values[j]) - 1, dtype=bool)
        for c in self.owned_by(j):
            edges |= np.diff(self._splits.ranks(c, self.columns[c])) != 0
            if self.parsed.ensemble.is_linear[c] and _is_binned(self.columns[c]):
                edges |= np.diff(self.columns[c]) != 0
        return edges

    def around(self, j: int, values: Any) -> Floats:
        """The allowed values nearest to these values, and their neighbours on both sides."""
        values = np.asarray(values, dtype=float)
        values = values[values != MISSING, None]
        # The shift is a little over one stride, so that it does not round back from a barred value.
        return self.allowed(j, values + self._stride(j, values) * [-1.01, 0, 1.01])

    def allowed(self, j: int, values: Floats) -> Floats:
        """The allowed value of feature j that is nearest to each of these values."""
        return self.grid.nearest_action(values.ravel(), np.full(values.size, j))

    def _stride(self, j: int, values: Floats) -> Floats:
        """The distance from each value to the next one that counts as different."""
        grid, storage = self.grid, self.grid.original.schema.features[j].storage
        last_bit = np.spacing(abs(values).astype(storage if "float" in storage else float))
        return np.maximum(last_bit, grid.step[j] or self._resolution(j))

    def _resolution(self, j: int) -> float:
        grid = self.grid
        return 0 if grid.step[j] else _RESOLUTION * (grid.high[j] - grid.low[j])

    def _first_samples(self, j: int, column: Floats) -> Floats:
        """All of feature j's values if they are few, or else even, common and special ones."""
        grid, feature = self.grid, self.grid.original.schema.features[j]
        most = _EVERY_VALUE
        if self._is_suspect[j]:
            most = max(most, min(_MOST_SAMPLES, _CELLS_AT_ONCE // len(self.owner)))
        if j in grid.choices or grid.count(j) <= most or not feature.is_number:
            return grid.new_values(j)
        even = np.linspace(grid.low[j], grid.high[j], _EVEN_SAMPLES)
        special = self.around(j, [self.grid.x[j], 0, *feature.sentinels, *self.parsed.codes])
        nearest = self._nearest_values(j, most) if self._is_suspect[j] else even[:0]
        return np.concatenate(
            [self.allowed(j, np.append(even, _data_samples(column))), special, nearest]
        )

    def _nearest_values(self, j: int, most: int) -> Floats:
        """Up to ``most`` values around the original's own. The next ones are noted as untried."""
        grid = self.grid
        own = np.clip(grid.x[[j]], grid.low[j], grid.high[j])
        half = most // 2 if grid.step[j] else 0
        values = self.allowed(j, own) + grid.step[j] * np.arange(-half, half + 1)
        ends = values[[0, -1]]
        self.untried[j] = ends[(grid.low[j] <= ends) & (ends <= grid.high[j])]
        return self.allowed(j, values)

    def _next_samples(self, j: int) -> Floats:
        """New samples in the gaps that hold an edge or may hide one, and can still be divided."""
        values = self.values[j][self.values[j] != MISSING]
        low, high = values[:-1], values[1:]
        middle = self.allowed(j, (low + high) / 2)
        if not (has_room := (low < middle) & (middle < high)).any():
            return values[:0]
        is_open = has_room & (high - low > 3 * self._resolution(j))
        is_unsettled, guesses = is_open & self.edges(j)[: len(low)], [values[:0]]
        for c in self.owned_by(j):
            column = self.columns[c][: len(values)]
            is_unsettled |= is_open & _may_hide_a_turn(column)
            guesses.append(self._crossings(c, values, column, is_open))
            # A single value may count as missing, so it is looked for down to the last bit.
            for number in self.parsed.missing:
                sides = np.sign(column - number)
                passes = has_room & (sides[:-1] * sides[1:] < 0)
                is_unsettled |= passes
                guesses.append(_where_straight(values, column, np.flatnonzero(passes), number))
        chosen = np.flatnonzero(is_unsettled)
        n_parts = 2 * max(_ROWS_PER_ROUND // max(2 * len(chosen), 1), 1)
        even = low[chosen, None] + (high - low)[chosen, None] * np.arange(1, n_parts) / n_parts
        more = self.allowed(j, even), middle[chosen], self.around(j, np.concatenate(guesses))
        return np.setdiff1d(np.concatenate(more), values)

    def _crossings(self, c: int, values: Floats, column: Floats, is_open: Mask) -> Floats:
        """Where the thresholds would be met if the column were straight between its samples."""
        splits = self._splits.on(c)
        if self._splits.is_category[splits].any():
            return values[:0]
        is_finite = np.isfinite(column)
        gaps, crossed = crossed_between(
            self._splits.ranks(c, column), is_open & is_finite[1:] & is_finite[:-1]
        )
        return _where_straight(values, column, gaps, self._splits.threshold[splits[crossed]])

    def _insert(self, j: int, values: Floats, table: Floats) -> None:
        """Store samples of feature j with their columns, in place of any equal samples."""
        n_known = len(self.values[j])
        self.values[j], order = np.unique(np.append(values, self.values[j]), return_index=True)
        for c in self.owned_by(j):
            known = self.columns.get(c, np.full(n_known, self.base[c]))
            self.columns[c] = np.append(table[:, c], known)[order]
        self._clear_cache()

    def _clear_cache(self) -> None:
        for name in ("starts", "sides", "flip_values"):
            vars(self).pop(name, None)

    def _transform(self, rows: Floats) -> Floats:
        return self._columns_of(self.decoder.decode(rows))

    def _columns_of(self, frame: pd.DataFrame) -> Floats:
        table = self.parsed.columns(frame)
        if not np.isfinite(table[:, self.parsed.ensemble.is_linear]).all():
            raise UnreadableError(
                "its steps turn an allowed value into NaN or infinity. Narrow the ranges"
            )
        return table

    def _find_owners(self, rows: Floats, table: Floats) -> None:
        """Find the feature behind each column that varies for the first time in ``table``.

        All features change at once in ``rows``. So for each bit of a feature's position, only the
        features with that bit are changed. Whether the column then varies gives that bit of its
        owner.
        """
        moves = _differ(table, self.base)
        if not len(new := np.flatnonzero(moves.any(axis=0) & self._is_used & (self.owner < 0))):
            return
        probes, probe_of = np.unique(moves[:, new].argmax(axis=0), return_inverse=True)
        features = np.arange(rows.shape[1])
        self.owner[new], bits = 0, 1 << np.arange(max(int(features[-1]).bit_length(), 1))
        # A call to the steps costs more than a few rows in it do, so the bits share calls.
        at_once = max(_CELLS_AT_ONCE // (len(probes) * max(len(self.owner), len(features))), 1)
        for some in np.split(bits, range(at_once, len(bits), at_once)):
            halves = np.where(features & some[:, None, None], rows[probes], self.grid.x)
            halved = self._transform(np.concatenate(halves)).reshape(len(some), len(probes), -1)
            self.owner[new] += some @ _differ(halved[:, probe_of, new], self.base[new])
        # Only a step that mixes columns can give a position beyond the last feature.
        self.owner = self.owner.clip(max=features[-1])

    def _refuse_mixing(self, data: Floats) -> None:
        """Raise if the steps' output for whole rows differs from what this table predicts.

        It tries the data's rows, and random rows in which extreme and original values are common.
        """
        rng, n = np.random.default_rng(0), min(_MIXED_ROWS, _CELLS_AT_ONCE // len(self.owner))
        samples = np.empty((n + len(data[:n]), len(self.values)), dtype=np.intp)
        for j, values in enumerate(self.values):
            special = rng.choice([0, np.searchsorted(values, self.grid.x[j]), len(values) - 1], n)
            samples[:n, j] = np.where(rng.random(n) < 1 / 3, special, rng.choice(len(values), n))
            samples[n:, j] = np.searchsorted(values[:-1], data[:n, j])
        table = self._transform(self.rows(samples))
        if _differ(table, self.table(samples))[:, self._is_used].any():
            names = self.parsed.unknown_steps
            raise MixingError(
                f"{'the step' if len(names) == 1 else 'one of the steps'} {listing(names)} does "
                "not treat each column alone. Take it out of the model"
            )


def _data_samples(column: Floats) -> Floats:
    """Values of a data column that are worth sampling: evenly by rank, and the commonest.

    A step puts its bins and knots where values are dense, and a common value may be a code.
    """
    values, counts = np.unique(column[column != MISSING], return_counts=True)
    commonest = values[np.argsort(-counts, kind="stable")[:_MOST_BINS]]
    return np.append(values[:: len(values) // _DATA_SAMPLES + 1], commonest)


def _where_straight(values: Floats, column: Floats, gaps: Ints, levels: Floats | float) -> Floats:
    """The value in each gap at which the column would reach the level, if it were straight."""
    share = (levels - column[gaps]) / (column[gaps + 1] - column[gaps])
    return values[gaps] + share * (values[gaps + 1] - values[gaps])


def _is_binned(column: Floats) -> bool:
    """Whether the column has so few distinct values that a step seems to have binned it."""
    return len(np.unique(column)) <= min(_MOST_BINS, len(column) // 2)


def _may_hide_a_turn(column: Floats) -> Mask:
    """Per gap between samples: whether the column may take an unseen value in it.

    That can happen beside a peak, and where one bin ends, since a narrow bin may lie there.
    """
    column = np.nan_to_num(column, posinf=0, neginf=0)
    rise = np.diff(column)
    if _is_binned(column):
        return rise != 0
    rise[abs(rise) <= _FLAT * abs(column).max()] = 0
    is_peak = np.pad(rise[:-1] * rise[1:] < 0, 1)
    return is_peak[:-1] | is_peak[1:]


def _differ(a: Floats, b: Floats) -> Mask:
    return (a != b) & ~(np.isnan(a) & np.isnan(b))
