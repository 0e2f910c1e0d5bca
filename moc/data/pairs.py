"""Pairs of levels that the data clearly rules out, such as a degree with no schooling."""

import numpy as np
import pandas as pd

from moc.common.arrays import ABOVE_ALL, Floats, Ints, Mask, SortedLists
from moc.data.schema import Schema

FEW_NUMBERS = 30  # A number with no more values than this may be a code for levels.
_MOST_LEVELS = 500  # If a feature has more levels than this, the rarest count as one.
# If a pair is expected in this many rows, the chance that none has it is below 1 in 100,000.
_LEAST_EXPECTED_ROWS = 12
# One level determines another if all its rows agree, and the chance of that is below this.
_COINCIDENCE = 1e-6
_TIED = 0.9  # If one feature determines another in this share of the rows, the two move as one.


class Pairs:
    """Finds the implausible pairs of levels in a sample, and checks rows against them.

    A pair is ruled out if no row has it, and either many rows should have it by chance, or one of
    its two levels always goes with another level.

    Only features with few values take part. A ``place`` is a position among those features, and an
    ``id`` numbers a level across all of them.
    """

    def __init__(self, schema: Schema, sample: Floats) -> None:
        levels: dict[int, Floats] = {}
        for j, column in enumerate(sample.T):
            values, counts = np.unique(column, return_counts=True)
            if len(values) > 1 and (len(values) <= FEW_NUMBERS or not schema.is_number[j]):
                levels[j] = np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        self._features = np.array(list(levels), dtype=np.intp)
        # Each feature has one more id, for any other level.
        self._levels = SortedLists([np.append(each, ABOVE_ALL) for each in levels.values()])
        self._starts = self._levels.starts
        self._ruled_out: Ints = np.empty(0, dtype=np.int64)
        self._is_in_a_pair = np.zeros(self._starts[-1], dtype=bool)
        self.tied: list[tuple[Ints, Floats]] = []
        """Features that determine each other, and their combinations."""
        if len(levels) > 1:
            self._find_pairs(sample)

    def __bool__(self) -> bool:
        return bool(len(self._ruled_out))

    def admits(self, rows: Floats, x: Floats) -> Mask:
        """Whether each row is free of ruled-out pairs.

        Whatever the original ``x`` has is possible, so only pairs with a changed cell are checked.
        """
        cells, own = rows[:, self._features], x[self._features]
        ids = np.empty(cells.shape, dtype=np.int64)
        ids[:] = self._ids(np.arange(len(own)), own)
        owners, places = np.nonzero(cells != own)
        ids[owners, places] = new = self._ids(places, cells[owners, places])
        owners, new = owners[self._is_in_a_pair[new]], new[self._is_in_a_pair[new]]
        change, place = np.nonzero(self._is_in_a_pair[ids][owners])
        keys = new[change] * self._starts[-1] + ids[owners[change], place]
        found = self._ruled_out.take(self._ruled_out.searchsorted(keys), mode="clip")
        return np.bincount(owners[change[found == keys]], minlength=len(rows)) == 0

    def _ids(self, places: Ints, values: Floats) -> Ints:
        """The id of each value, as a level of the feature at its place."""
        at = self._levels.search(places, values)
        return np.where(self._levels.values[at] == values, at, self._starts[places + 1] - 1)

    def _find_pairs(self, sample: Floats) -> None:
        n_rows, n_ids, n_places = len(sample), self._starts[-1], len(self._features)
        ids = self._ids(np.arange(n_places), sample[:, self._features])
        levels = _LevelIndex(ids, n_ids)
        keys, determined = [self._ruled_out], np.zeros((n_places, n_places))
        for place in range(n_places):
            for level, rows in levels.rows_by_level(place):
                others = [levels.expected_but_absent(rows)]
                for other in levels.determined_by(rows).tolist():
                    if other != place:
                        determined[place, other] += len(rows) / n_rows
                        choices = np.arange(*self._starts[other : other + 2])
                        others.append(choices[choices != ids[rows[0], other]])
                found = np.concatenate(others)
                found = found[(found < self._starts[place]) | (found >= self._starts[place + 1])]
                keys += [level * n_ids + found, found * n_ids + level]
        self._ruled_out = np.unique(np.concatenate(keys))
        self._is_in_a_pair[self._ruled_out // n_ids] = True

        is_free = np.ones(n_places, dtype=bool)
        for pair in np.argwhere(np.triu(np.maximum(determined, determined.T) >= _TIED, 1)):
            if is_free[pair].all():
                is_free[pair], positions = False, self._features[pair]
                self.tied.append((positions, combinations_in(sample, tuple(positions))))


class _LevelIndex:
    """Tells which levels a group of rows has, without a table of all pairs."""

    def __init__(self, ids: Ints, n_ids: int) -> None:
        self._ids = ids
        counts = np.bincount(ids.ravel(), minlength=n_ids)
        self._log_shares = np.log(counts[ids] / len(ids))
        n_frequent = np.sum(counts >= _LEAST_EXPECTED_ROWS)
        self._by_count = np.argsort(-counts, kind="stable")[:n_frequent]
        self._rising_counts = counts[self._by_count[::-1]]
        # There is a bit per row and level. The commonest levels come first, since a small group of
        # rows needs only those.
        self._bits = np.array(
            [np.packbits(np.bincount(row, minlength=n_ids)[self._by_count]) for row in ids]
        )

    def rows_by_level(self, place: int) -> list[tuple[int, Ints]]:
        """Each level of a feature with its rows. A level with one row is no evidence."""
        order = np.argsort(self._ids[:, place], kind="stable")
        levels, starts = np.unique(self._ids[order, place], return_index=True)
        groups = zip(levels.tolist(), np.split(order, starts[1:]), strict=True)
        return [(level, rows) for level, rows in groups if len(rows) > 1]

    def expected_but_absent(self, rows: Ints) -> Ints:
        """The levels that many of these rows should have by chance, and none has."""
        least = -(-_LEAST_EXPECTED_ROWS * len(self._ids) // len(rows))
        n_common = len(self._by_count) - int(np.searchsorted(self._rising_counts, least))
        present = np.bitwise_or.reduce(self._bits[rows, : -(-n_common // 8)])
        return self._by_count[np.flatnonzero(np.unpackbits(~present, count=n_common).view(bool))]

    def determined_by(self, rows: Ints) -> Ints:
        """The features in which all these rows agree, and not by chance."""
        first = self._ids[rows[0]]
        is_significant = (len(rows) - 1) * self._log_shares[rows[0]] < np.log(_COINCIDENCE)
        places, done = np.flatnonzero(is_significant), 1
        while len(places) and done < len(rows):  # Most features differ within a few rows.
            agree = self._ids[rows[done : 4 * done, None], places] == first[places]
            places, done = places[agree.all(axis=0)], 4 * done
        return places


def combinations_in(data: Floats, positions: tuple[int, ...]) -> Floats:
    return pd.DataFrame(data[:, list(positions)]).drop_duplicates().to_numpy()
