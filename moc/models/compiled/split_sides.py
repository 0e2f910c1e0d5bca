"""The ensemble's splits in terms of the features: which side of each a value lies on."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.models.parsing.ensemble import Splits

NONE = -1


class SplitSides(NamedTuple):
    """Per split: where its feature's first place goes, and at which places that flips.

    The places are all the samples of a table, or some bins, numbered on from feature to feature.
    """

    feature: Ints  # NONE if no place flips it
    first: Ints  # 0 for left, 1 for right
    starts: Ints  # into the flips
    flips: Ints

    @property
    def flipped(self) -> Ints:
        """The split of each flip."""
        return np.repeat(np.arange(len(self.first)), np.diff(self.starts))

    def among(self, kept: Ints, starts: Ints) -> "SplitSides":
        """With only these places, in ascending order. ``starts`` has each feature's first."""
        split, place = self.flipped, np.searchsorted(kept, self.flips)
        is_before = place == starts[self.feature[split]]
        first = self.first ^ np.bincount(split[is_before], minlength=len(self.first)) % 2
        is_inside = ~is_before & (place < starts[self.feature[split] + 1])
        keys = (split * len(kept) + place)[is_inside]
        runs = np.flatnonzero(np.diff(keys, prepend=-1, append=-1))
        odd = keys[runs[:-1][np.diff(runs) % 2 == 1]]  # two flips at one place undo each other
        return _of_flips(odd // len(kept), odd % len(kept), self.feature, first)


def sides_of(
    splits: Splits, base: Floats, columns: Mapping[int, Floats], owner: Ints, starts: Ints
) -> SplitSides:
    """``columns`` are those that follow a feature, at its samples. The others stay at ``base``."""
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


def crossed_between(ranks: Floats, counts: Mask) -> tuple[Ints, Ints]:
    """Each pair of a gap between neighbours that counts, and a threshold that lies in it."""
    n_crossed = (abs(np.diff(ranks)) * counts).astype(np.intp)
    gaps = np.repeat(np.arange(len(n_crossed)), n_crossed)
    within = np.arange(len(gaps)) - (np.cumsum(n_crossed) - n_crossed)[gaps]
    return gaps, np.minimum(ranks[gaps], ranks[gaps + 1]).astype(np.intp) + within


def _of_flips(split: Ints, place: Ints, feature: Ints, first: Ints) -> SplitSides:
    counts = np.bincount(split, minlength=len(first))
    return SplitSides(
        np.where(counts, feature, NONE), first, np.append(0, np.cumsum(counts)), place
    )
