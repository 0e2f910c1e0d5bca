"""Take the slack out of the ways, most of which the evolution found but had no time for."""

import numpy as np

from moc.arrays import Floats, Ints
from moc.search.guide import Guide

ROUNDS = 2
_TRIALS_PER_CHANGE = 6
_FIRST_CUT = 0.22  # on a log scale; five such cuts span the gaps of the first sweep


def tighter(guide: Guide, entries: Ints, round_: int, most: int) -> Floats:
    """The entries with one number moved back towards the original; the likeliest trials first.

    One trial is where the curves put the decision, which suits a smooth model. Others narrow it
    down sixfold in each round, which suits trees, and the last goes back a single step.
    At ``most`` so many numbers are tried.
    """
    actions, start = guide.archive.actions[entries], guide.start
    owner, feature = np.argwhere((actions != start) & guide.can_slide)[:most].T
    parents, actions = entries[owner], actions[owner]
    moved = feature[:, None] == np.arange(len(start))
    cuts = np.arange(1, _TRIALS_PER_CHANGE) * _FIRST_CUT / _TRIALS_PER_CHANGE**round_
    trials = [
        guide.land(np.where(moved, start, actions), parents, moved),
        *(np.where(moved, start + (actions - start) * np.exp(-cut), actions) for cut in cuts),
        actions - moved * np.sign(actions - start) * guide.region.domains.step,
    ]
    before = np.tile(actions, (len(trials), 1))
    children = guide.region.repair(np.vstack(trials), before, guide.rng)
    return children[(abs(children - start) <= abs(before - start)).all(axis=1)]
