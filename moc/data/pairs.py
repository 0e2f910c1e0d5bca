"""Pairs of levels that the data clearly rules out, such as a degree with no schooling."""

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Ints, Mask
from moc.data.schema import Schema

_FEW_NUMBERS = 30  # a number with no more values than this may be a code for levels
_MOST_LEVELS = 500  # per feature; the rarer ones count as one
_EXPECTED = 12  # rows; that chance would leave none of them is below one in 100,000
_COINCIDENCE = 1e-6  # the same, for all of a level's rows agreeing in another feature
_TIED = 0.9  # of the rows; with so many, one feature is another's shadow and they move as one


class Pairs:
    """A pair is ruled out if no row has it, and either many rows should have by chance, or one of
    the two always goes with another level.
    """

    def __init__(self, schema: Schema, sample: Floats) -> None:
        self._levels: dict[int, Floats] = {}
        for j, column in enumerate(sample.T):
            values, counts = np.unique(column, return_counts=True)
            if len(values) > 1 and (len(values) <= _FEW_NUMBERS or not schema.is_number[j]):
                self._levels[j] = np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        self._features = np.array(list(self._levels), dtype=np.intp)
        sizes = [len(levels) + 1 for levels in self._levels.values()]  # the last is "any other"
        self._starts = np.cumsum([0, *sizes])
        self._ruled_out: Ints = np.empty(0, dtype=np.int64)
        self.tied: list[tuple[Ints, Floats]] = []
        """Features that determine each other, and their combinations."""
        if len(sizes) > 1:
            self._study(sample)

    def __bool__(self) -> bool:
        return bool(len(self._ruled_out))

    def admits(self, rows: Floats, x: Floats) -> Mask:
        """Whatever the original has is possible, so only changed cells are looked at."""
        ids = np.tile(self._ids(x[None], np.arange(len(self._features))), (len(rows), 1))
        changed = (rows != x)[:, self._features]
        used = np.flatnonzero(changed.any(axis=0))
        ids[:, used] = self._ids(rows, used)
        owners, places = np.nonzero(changed)
        keys = ids[owners, places, None] * self._starts[-1] + ids[owners]
        found = self._ruled_out.take(np.searchsorted(self._ruled_out, keys), mode="clip")
        return ~np.isin(np.arange(len(rows)), owners[(found == keys).any(axis=1)])

    def _ids(self, rows: Floats, places: Ints) -> Ints:
        """Each cell's level, numbered through all features."""
        ids = np.empty((len(rows), len(places)), dtype=np.int64)
        for column, place in enumerate(places.tolist()):
            j = int(self._features[place])
            levels = self._levels[j]
            rank = np.searchsorted(levels, rows[:, j])
            is_known = levels.take(rank, mode="clip") == rows[:, j]
            ids[:, column] = self._starts[place] + np.where(is_known, rank, len(levels))
        return ids

    def _study(self, sample: Floats) -> None:
        n_rows, n_ids, n_places = len(sample), self._starts[-1], len(self._features)
        ids = self._ids(sample, np.arange(n_places))
        levels = _Levels(ids, n_ids)
        keys, decided = [self._ruled_out], np.zeros((n_places, n_places))
        for place in range(n_places):
            for level, rows in levels.rows_by_level(place):
                others = [levels.expected_but_absent(rows)]
                for shadow in levels.decided_by(rows).tolist():
                    if shadow != place:
                        decided[place, shadow] += len(rows) / n_rows
                        choices = np.arange(*self._starts[shadow : shadow + 2])
                        others.append(choices[choices != ids[rows[0], shadow]])
                found = np.concatenate(others)
                found = found[(found < self._starts[place]) | (found >= self._starts[place + 1])]
                keys += [level * n_ids + found, found * n_ids + level]
        self._ruled_out = np.unique(np.concatenate(keys))

        is_free = np.ones(n_places, dtype=bool)
        for pair in np.argwhere(np.triu(np.maximum(decided, decided.T) >= _TIED, 1)):
            if is_free[pair].all():
                is_free[pair], positions = False, self._features[pair]
                self.tied.append((positions, combinations_in(sample, tuple(positions))))


class _Levels:
    """Which levels a group of rows has, without a table of all pairs."""

    def __init__(self, ids: Ints, n_ids: int) -> None:
        self._ids = ids
        counts = np.bincount(ids.ravel(), minlength=n_ids)
        self._log_shares = np.log(counts[ids] / len(ids))
        self._by_count = np.argsort(-counts, kind="stable")[: np.sum(counts >= _EXPECTED)]
        self._rising_counts = counts[self._by_count[::-1]]
        # A bit per row and level, the commonest first: a rare group needs only the first few.
        self._bits = np.array(
            [np.packbits(np.bincount(row, minlength=n_ids)[self._by_count]) for row in ids]
        )

    def rows_by_level(self, place: int) -> list[tuple[int, Ints]]:
        """A single row shows nothing."""
        order = np.argsort(self._ids[:, place], kind="stable")
        levels, starts = np.unique(self._ids[order, place], return_index=True)
        groups = zip(levels.tolist(), np.split(order, starts[1:]), strict=True)
        return [(level, rows) for level, rows in groups if len(rows) > 1]

    def expected_but_absent(self, rows: Ints) -> Ints:
        """The levels that many of these rows should have by chance, and none has."""
        least = -(-_EXPECTED * len(self._ids) // len(rows))
        n_common = len(self._by_count) - int(np.searchsorted(self._rising_counts, least))
        present = np.bitwise_or.reduce(self._bits[rows, : -(-n_common // 8)])
        return self._by_count[np.flatnonzero(np.unpackbits(~present, count=n_common).view(bool))]

    def decided_by(self, rows: Ints) -> Ints:
        """The features in which all these rows agree, and not by chance."""
        first = self._ids[rows[0]]
        is_telling = (len(rows) - 1) * self._log_shares[rows[0]] < np.log(_COINCIDENCE)
        places, done = np.flatnonzero(is_telling), 1
        while len(places) and done < len(rows):  # most features differ within a few rows
            agree = self._ids[rows[done : 4 * done, None], places] == first[places]
            places, done = places[agree.all(axis=0)], 4 * done
        return places


def combinations_in(data: Floats, positions: tuple[int, ...]) -> Floats:
    return pd.DataFrame(data[:, list(positions)]).drop_duplicates().to_numpy()
