"""Which few plans to show together."""

import numpy as np

from moc.common.arrays import TINY, Floats, Ints
from moc.problem.objectives import DISTANCE, GAP, N_CHANGES
from moc.solvers.archive import ORIGINAL, Archive

_PER_CHANGE = 0.25  # of the effort: what a further change must save to be worth its trouble
_OVERLAP = 2  # a plan with all of another's features counts this much more of its effort


def choose(archive: Archive, entries: Ints, k: int) -> Ints:
    """The best, then others that are unlike it and contradict none before; least effort first."""
    space = archive.task.space
    effort, burden = archive.objectives[entries, DISTANCE], _burden(archive, entries)
    rows, acted = archive.rows[entries], archive.actions[entries] != space.x
    changed, moves = rows != space.x, space.original.moves(rows)
    sizes = abs(rows - space.x)
    picks: list[int] = []
    while len(picks) < k and np.isfinite(burden).any():
        picks.append(pick := int(burden.argmin()))
        shared = (acted & acted[pick]).sum(axis=1) / max(acted[pick].sum(), 1)
        contradicts = (changed & changed[pick] & (moves != moves[pick])).any(axis=1)
        burden *= 1 + _OVERLAP * shared
        includes = (acted & (sizes >= sizes[pick]))[:, acted[pick]].all(axis=1)
        burden[contradicts | includes | (effort < effort[picks[0]])] = np.inf
    return entries[sorted(picks, key=lambda pick: effort[pick])]


def last_resorts(archive: Archive, plans: Ints) -> Ints:
    """For each feature that all these plans need, a row without it that meets the target at all.

    It is the lightest of those that come at least half way to the margin that any of them has.
    """
    x, picks = archive.task.space.x, []
    met = np.setdiff1d(np.flatnonzero(archive.scores.gap[: archive.size] == 0), ORIGINAL)
    for j in np.flatnonzero((archive.actions[plans] != x).all(axis=0)):
        if len(entries := met[archive.actions[met, j] == x[j]]):
            short = archive.objectives[entries, GAP]
            entries = entries[short <= (short.min() + short.max()) / 2]
            picks.append(entries[_burden(archive, entries).argmin()])
    return archive.in_order(np.unique(np.array(picks, dtype=np.intp)))


def _burden(archive: Archive, entries: Ints) -> Floats:
    effort, n_changes = archive.objectives[entries][:, [DISTANCE, N_CHANGES]].T
    return burden_of(effort, n_changes)


def burden_of(effort: Floats, n_changes: Floats | Ints) -> Floats:
    return np.asarray((effort + TINY) * (1 + _PER_CHANGE * (n_changes - 1)))
