"""The ensemble's splits as tests on the features: which side of each split a value lies on."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.models.parsing.ensemble import Splits

NONE = -1
"""Stands for no feature, split, node or bin in an array of positions."""


class SplitSides(NamedTuple):
    """Per split, the side of its feature's first place, and the places at which the side flips.

    A place is a sample of a bin table, or a bin of a subproblem. The places of all features are
    numbered in one sequence. A split can flip several times, since a step need not be monotone.
    """

    feature: Ints  # NONE if all places lie on the same side
    first: Ints  # 0 for left, 1 for right
    starts: Ints  # where each split's entries in ``flips`` start, and then their number
    flips: Ints  # the places that lie on the other side from the place before them

    @property
    def flipped(self) -> Ints:
        """The split of each flip."""
        return np.repeat(np.arange(len(self.first)), np.diff(self.starts))

    def among(self, kept: Ints, starts: Ints) -> "SplitSides":
        """The same splits over the ``kept`` places alone, which are numbered anew.

        ``kept`` is in ascending order, and ``starts`` has each feature's first position in it.
        """
        split, place = self.flipped, np.searchsorted(kept, self.flips)
        is_before = place == starts[self.feature[split]]
        first = self.first ^ np.bincount(split[is_before], minlength=len(self.first)) % 2
        is_inside = ~is_before & (place < starts[self.feature[split] + 1])
        keys = (split * len(kept) + place)[is_inside]
        runs = np.flatnonzero(np.diff(keys, prepend=-1, append=-1))
        odd = keys[runs[:-1][np.diff(runs) % 2 == 1]]  # Two flips at one place undo each other.
        return _of_flips(odd // len(kept), odd % len(kept), self.feature, first)


def sides_of(
    splits: Splits, base: Floats, columns: Mapping[int, Floats], owner: Ints, starts: Ints
) -> SplitSides:
    """The sides of the splits over the samples of a ``BinTable``, given its attributes."""
    at_first, flips = base.copy(), [np.empty((2, 0), dtype=np.intp)]
    for c, column in columns.items():
        start, own = starts[owner[c]], splits.on(c)
        at_first[c], ranks = column[0], splits.ranks(c, column)
        is_plain = (ranks[1:] >= 0) & (ranks[:-1] >= 0) & ~splits.is_category[own].any()
        gaps, crossed = crossed_between(ranks, is_plain)
        flips.append(np.array([own[crossed], start + gaps + 1]))
        if len(others := np.flatnonzero(~is_plain & (ranks[1:] != ranks[:-1]))):
            before, after = (splits.go_left(own[:, None], column[others + k]) for k in (0, 1))
            crossed, gaps = np.nonzero(before != after)
            flips.append(np.array([own[crossed], start + others[gaps] + 1]))
    split, place = np.hstack(flips)
    order, every = np.lexsort((place, split)), np.arange(len(splits.column))
    first = (~splits.go_left(every, at_first[splits.column])).astype(np.intp)
    return _of_flips(split[order], place[order], owner[splits.column], first)


def crossed_between(ranks: Floats, is_included: Mask) -> tuple[Ints, Ints]:
    """Every pair of a gap between neighbouring samples and a threshold in it, as two arrays.

    ``ranks`` has the number of thresholds below each sample. Only the gaps in ``is_included``
    count.
    """
    n_crossed = (abs(np.diff(ranks)) * is_included).astype(np.intp)
    gaps = np.repeat(np.arange(len(n_crossed)), n_crossed)
    within = np.arange(len(gaps)) - (np.cumsum(n_crossed) - n_crossed)[gaps]
    return gaps, np.minimum(ranks[gaps], ranks[gaps + 1]).astype(np.intp) + within


def _of_flips(split: Ints, place: Ints, feature: Ints, first: Ints) -> SplitSides:
    """Build the sides from pairs of a split and a place, which must be sorted."""
    counts = np.bincount(split, minlength=len(first))
    return SplitSides(
        np.where(counts, feature, NONE), first, np.append(0, np.cumsum(counts)), place
    )
