"""Find the flags that are the dummies of one feature, in time linear in their number."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import pandas as pd

from moc.data.features import DUMMY_SEPARATOR

_EXPECTED = 3  # rows in which chance would have two of the flags on; none is then rare
_STRAYS = 2  # flags that may be left out of a prefix; each asks for more evidence
_LEAST_ROWS = 20  # with fewer, flags that share no name may add up to one by chance


class Dummies(NamedTuple):
    name: str
    columns: tuple[Hashable, ...]
    counts: list[int]  # the rows in which each is on, and then those in which none is


def dummy_groups(data: pd.DataFrame, flags: list[Hashable]) -> Iterator[Dummies]:
    """Flags with a common prefix, never on together; or neighbours of which just one is on."""
    bits = {name: int.from_bytes(np.packbits(data[name].to_numpy(bool)).data) for name in flags}
    taken = set(data.columns)

    def claim(columns: list[Hashable]) -> Dummies:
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
    # Others may share the prefix ``home``: a group ``home_type``, or a flag ``home_insured``.
    for strays in (0, 0, *range(1, _STRAYS + 1)):
        for prefix in sorted(by_prefix, key=len):
            members = {name: bits[name] for name in by_prefix[prefix] if name in bits}
            if strays >= len(members) - 1:
                continue
            for _ in range(strays):
                del members[_most_clashing(members)]
            if _exclude_each_other(list(members.values()), len(data), _EXPECTED * (1 + strays)):
                yield claim(list(members))
    if len(data) >= _LEAST_ROWS:
        yield from map(claim, list(_partitions(data, bits)))


def _prefixes(name: Hashable) -> list[str]:
    text = name if isinstance(name, str) else ""
    return [text[: found.start()] for found in DUMMY_SEPARATOR.finditer(text, 1)]


def _most_clashing(bits: dict[Hashable, int]) -> Hashable:
    once = twice = 0
    for each in bits.values():
        once, twice = once | each, twice | (once & each)
    return max(bits, key=lambda name: (bits[name] & twice).bit_count())


def _exclude_each_other(bits: list[int], n_rows: int, expected: int) -> bool:
    counts = [each.bit_count() for each in bits]
    total = sum(counts)
    by_chance = (total**2 - sum(count**2 for count in counts)) / 2 / n_rows
    is_telling = by_chance >= expected or (total == n_rows and by_chance > 0)
    return is_telling and reduce(or_, bits).bit_count() == total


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
