"""Divide the records into groups of similar ones, none of them small."""

from collections.abc import Iterator

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints, Mask

_GLANCE = 128  # rows of a part, which choose where it is cut
_RANKS = 4096  # rows, which give each value's percentile
_LOPSIDED = 0.1  # the least share on either side of a cut, which bounds the depth


def groups_of(
    rows: Floats, is_ordered: Mask, size: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Positions, at least ``size`` of them and fewer than twice that.

    Each part is cut in two along the feature that varies most in it, as in a k-d tree. Numbers
    vary by percentile, so that a skewed one counts as much as any other.
    """
    keys = np.empty(rows.shape, dtype=np.float32)
    for j, column in enumerate(rows.T):
        if is_ordered[j]:
            ranks = np.sort(rng.choice(column, _RANKS))
            keys[:, j] = np.searchsorted(ranks, column) / _RANKS + (column == MISSING)
        else:
            keys[:, j] = np.where(column == MISSING, -1, column)
    parts = [rng.permutation(len(rows))]
    while parts:
        if len(part := parts.pop()) < 2 * size:
            yield part
            continue
        seen = keys[rng.choice(part, min(len(part), _GLANCE), replace=False)]
        j = int(np.where(is_ordered, seen, seen == seen[0]).var(axis=0).argmax())
        key = keys[part, j] if is_ordered[j] else 1.0 * (keys[part, j] == seen[0, j])
        order = np.argsort(key, kind="stable")
        parts += np.split(part[order], [_cut(key[order], size)])


def _cut(keys: Floats, size: int) -> int:
    """Near the middle, and if possible where the value changes."""
    least = max(size, int(_LOPSIDED * len(keys)))
    places = np.arange(least, len(keys) - least + 1)
    changes = places[keys[places] != keys[places - 1]]
    places = changes if len(changes) else places
    return int(places[abs(places - len(keys) / 2).argmin()])
