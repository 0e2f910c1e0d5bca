"""List every allowed row of a small region."""

import math

import numpy as np

from moc.arrays import Floats, Ints
from moc.space.region import Region

_SPARE_FACTOR = 20
"""Where rules reject rows, a space this many times too large may still shrink to fit."""
_MOST_CELLS = 20_000_000


def enumerate_region(region: Region, most: int) -> tuple[Floats, Floats] | None:
    """All allowed actions and rows other than the original, or None if there are over ``most``."""
    room = most + 1
    if region.can_reject:
        room = max(room, min(room * _SPARE_FACTOR, _MOST_CELLS // len(region.x)))
    units = _independent_units(region, room)
    if units is None:
        return None
    actions = _combine(units, region.x, region.rules.max_changes, room)
    if actions is None:
        return None
    if not len(actions):
        return actions, actions
    actions, rows, allowed = region.settle(actions)
    allowed &= (rows != region.x).any(axis=1)
    kept = np.flatnonzero(allowed)
    kept = kept[np.unique(rows[kept], axis=0, return_index=True)[1]]
    return (actions[kept], rows[kept]) if len(kept) <= most else None


def _independent_units(region: Region, room: int) -> list[tuple[Ints, Floats]] | None:
    """Features, or groups of them, each with all its settings. Forced changes come first."""
    domains = region.domains
    alone = domains.movable.copy()
    grouped = np.zeros_like(alone)
    units = []
    for group in region.free_groups:
        if not grouped[group.positions].any():
            grouped[group.positions] = True
            units.append((group.positions, group.reachable))
    alone &= ~grouped
    if domains.forced.sum() == region.rules.max_changes:
        alone &= domains.forced
    positions = np.flatnonzero(alone).tolist()
    counts = [domains.count(j) for j in positions]
    if sum(counts) - len(counts) > room:
        return None
    if region.rules.max_changes >= len(region.x) and math.prod(counts) > room:
        return None
    for j in positions:
        own = [] if domains.forced[j] else [region.x[j]]
        units.append((np.array([j]), np.concatenate([own, domains.new_values(j)])[:, None]))
    return sorted(units, key=lambda unit: not domains.forced[unit[0]].any())


def _combine(
    units: list[tuple[Ints, Floats]], x: Floats, max_changes: int, room: int
) -> Floats | None:
    actions, n_changes = x[None], np.zeros(1, dtype=int)
    for positions, settings in units:
        cost = (settings != x[positions]).sum(axis=1)
        by_cost = np.argsort(cost, kind="stable")
        affordable = np.searchsorted(cost[by_cost], max_changes - n_changes, side="right")
        if affordable.sum() > room:
            return None
        base = np.repeat(np.arange(len(actions)), affordable)
        chosen = by_cost[np.arange(len(base)) - (np.cumsum(affordable) - affordable)[base]]
        actions, n_changes = actions[base], n_changes[base] + cost[chosen]
        actions[:, positions] = settings[chosen]
    return actions
