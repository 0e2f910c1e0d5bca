"""Counts, shares and lists as the sections of a review write them."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

from moc.common.numerals import brief, percent
from moc.results.assessment import Assessment
from moc.views.document import Section

WITHHELD = "withheld"


class Part(NamedTuple):
    """A section, and its sentences for the summary."""

    summary: list[str]
    section: Section


def n_rejected(found: Assessment) -> int:
    return int((~found.people["status"].isin(["already_met", "failed"])).sum())


def share(value: float) -> str:
    return WITHHELD if math.isnan(value) else percent(value, lambda _: True)


def effort(value: float) -> str:
    if math.isnan(value):
        return WITHHELD
    return f"{value:.2f}" if abs(value) < 10 and not 0 < abs(value) < 0.01 else brief(value)


def of(n: int, total: int) -> str:
    return f"{n:,} ({share(n / total)})"


def measure(line: Any, name: str, with_interval: bool = False) -> str:
    """One measure of a group, from its line of a table."""
    say = effort if name == "effort" else share
    if math.isnan(line[name]) or not with_interval:
        return say(line[name])
    ends = (line[name + end] for end in ("_low", "_high"))
    low, high = (effort(end) if name == "effort" else f"{100 * end:.0f}" for end in ends)
    return f"{say(line[name])} ({low} to {high})"


def named(feature: Any) -> str:
    return f"feature {feature}" if isinstance(feature, Integral) else str(feature)


def counted(n: int, one: str, several: str = "") -> str:
    return f"1 {one}" if n == 1 else f"{n:,} {several or f'{one}s'}"


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
