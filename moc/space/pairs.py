"""Pairs of levels that the data clearly rules out, such as a degree with no schooling."""

import numpy as np
from numpy.typing import NDArray

from moc.common.arrays import Floats, Ints, Mask
from moc.data.schema import Schema
from moc.space.together import combinations_in

_FEW_NUMBERS = 30  # a number with no more values than this may be a code for levels
_MOST_LEVELS = 500  # per feature; the rarer ones count as one
_EXPECTED = 12  # rows; that chance would leave none of them is below one in 100,000
_COINCIDENCE = 1e-6  # the same, for all of a level's rows agreeing in another feature
_FIRST_WORDS = 4  # of 64 rows each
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
        place_of = np.repeat(np.arange(n_places), np.diff(self._starts))
        counts = np.bincount(ids.ravel(), minlength=n_ids)
        bits = np.zeros((-(-n_rows // 64), n_ids), dtype=np.uint64)  # a bit per row and level
        for row in range(n_rows):
            bits[row // 64, ids[row]] |= np.uint64(1 << row % 64)

        keys, decided = [self._ruled_out], np.zeros((n_places, n_places))
        for level in np.flatnonzero(counts > 1).tolist():
            met = _met(bits, level)
            partners = np.add.reduceat(met * counts, self._starts[:-1])  # rows with a level it met
            decides = np.add.reduceat(met.astype(int), self._starts[:-1]) == 1
            decides &= (counts[level] - 1) * np.log(partners / n_rows) < np.log(_COINCIDENCE)
            decided[place_of[level]] += decides * counts[level] / n_rows
            is_clear = decides[place_of] | (counts[level] * counts >= _EXPECTED * n_rows)
            others = np.flatnonzero(~met & is_clear & (place_of != place_of[level]))
            keys += [level * n_ids + others, others * n_ids + level]
        self._ruled_out = np.unique(np.concatenate(keys))

        is_free = np.ones(n_places, dtype=bool)
        for pair in np.argwhere(np.triu(np.maximum(decided, decided.T) >= _TIED, 1)):
            if is_free[pair].all():
                is_free[pair], positions = False, self._features[pair]
                self.tied.append((positions, combinations_in(sample, tuple(positions))))


def _met(bits: NDArray[np.uint64], level: int) -> Mask:
    """The levels that share a row with this one. Most do so early, and need no further look."""
    words = np.flatnonzero(bits[:, level])
    met = np.zeros(bits.shape[1], dtype=bool)
    for word in words[:_FIRST_WORDS]:
        met |= (bits[word] & bits[word, level]) != 0
    later, others = words[_FIRST_WORDS:, None], np.flatnonzero(~met)
    met[others] = (bits[later, others] & bits[later, level]).any(axis=0)
    return met
