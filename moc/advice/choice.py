"""Which few plans to show together."""

import numpy as np

from moc.common.arrays import TINY, Ints
from moc.problem.objectives import DISTANCE, N_CHANGES
from moc.solvers.archive import Archive

_PER_CHANGE = 0.25  # of the effort: what a further change must save to be worth its trouble
_OVERLAP = 2  # a plan with all of another's features counts this much more of its effort


def choose(archive: Archive, entries: Ints, k: int) -> Ints:
    """The best, then others that are unlike it and contradict none before; least effort first."""
    space = archive.task.space
    effort, n_changes = archive.objectives[entries][:, [DISTANCE, N_CHANGES]].T
    burden = (effort + TINY) * (1 + _PER_CHANGE * (n_changes - 1))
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
