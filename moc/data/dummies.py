"""Find the 0/1 columns (flags) that are the one-hot encoding of a single feature.

Each flag is held as a Python integer with a bit per row, and the time is linear in the number of
flags.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import pandas as pd

from moc.data.features import DUMMY_SEPARATOR

# Flags that are never on together form a group only if independent flags would be on together in
# this many rows. No overlap at all is then unlikely to be chance.
_LEAST_EXPECTED_OVERLAP = 3
# This many flags with a group's prefix may be left out of it. Each one demands more evidence.
_MOST_EXCLUDED = 2
_LEAST_ROWS = 20  # With fewer rows, flags that share no name may add up to one by chance.


class Dummies(NamedTuple):
    """A group of flags that encode one feature."""

    name: str
    columns: tuple[Hashable, ...]
    counts: list[int]  # per column, the rows in which it is on; last, the rows in which none is


def dummy_groups(data: pd.DataFrame, flags: list[Hashable]) -> Iterator[Dummies]:
    """Yield the groups among the flags.

    A group is either flags with a common prefix that are never on together, or neighbouring flags
    of which exactly one is on in every row.
    """
    bits = {name: int.from_bytes(np.packbits(data[name].to_numpy(bool)).data) for name in flags}
    taken = set(data.columns)

    def take_group(columns: list[Hashable]) -> Dummies:
        shared = [p for p in _prefixes(columns[0]) if all(p in _prefixes(c) for c in columns)]
        name = shared[-1] if shared else f"one of {columns[0]} to {columns[-1]}"
        while name in taken:
            name += "_"
        taken.add(name)
        counts = [bits.pop(column).bit_count() for column in columns]
        return Dummies(name, tuple(columns), [*counts, len(data) - sum(counts)])

    by_prefix = defaultdict(list)
    for name in flags:
        for prefix in _prefixes(name):
            by_prefix[prefix].append(name)
    # Other columns may share the prefix ``home``, such as a group ``home_type`` or a flag
    # ``home_insured``. So the prefixes are tried again once other groups are taken, and then with
    # flags left out.
    for n_excluded in (0, 0, *range(1, _MOST_EXCLUDED + 1)):
        for prefix in sorted(by_prefix, key=len):
            members = {name: bits[name] for name in by_prefix[prefix] if name in bits}
            if n_excluded >= len(members) - 1:
                continue
            for _ in range(n_excluded):
                del members[_most_overlapping(members)]
            if _exclude_each_other(
                list(members.values()), len(data), _LEAST_EXPECTED_OVERLAP * (1 + n_excluded)
            ):
                yield take_group(list(members))
    if len(data) >= _LEAST_ROWS:
        yield from map(take_group, list(_partitions(data, bits)))


def _prefixes(name: Hashable) -> list[str]:
    text = name if isinstance(name, str) else ""
    return [text[: found.start()] for found in DUMMY_SEPARATOR.finditer(text, 1)]


def _most_overlapping(bits: dict[Hashable, int]) -> Hashable:
    """The flag that is most often on together with another."""
    once = twice = 0
    for each in bits.values():
        once, twice = once | each, twice | (once & each)
    return max(bits, key=lambda name: (bits[name] & twice).bit_count())


def _exclude_each_other(bits: list[int], n_rows: int, expected: int) -> bool:
    """Whether no two flags are ever on together, and that is unlikely to be chance."""
    counts = [each.bit_count() for each in bits]
    total = sum(counts)
    by_chance = (total**2 - sum(count**2 for count in counts)) / 2 / n_rows
    is_significant = by_chance >= expected or (total == n_rows and by_chance > 0)
    return is_significant and reduce(or_, bits).bit_count() == total


def _partitions(data: pd.DataFrame, bits: dict[Hashable, int]) -> Iterator[list[Hashable]]:
    """Runs of neighbouring flags, of which every row has exactly one."""
    run: list[Hashable] = []
    covered = 0
    for name in data.columns:
        if name not in bits:
            run, covered = [], 0
            continue
        while covered & bits[name]:
            covered ^= bits[run.pop(0)]
        run.append(name)
        covered |= bits[name]
        if covered.bit_count() == len(data):
            if sum(bits[member] != 0 for member in run) > 1:
                yield run
            run, covered = [], 0
