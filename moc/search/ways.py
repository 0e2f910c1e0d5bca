"""Keep the closest valid counterfactual for each distinct way, and prove it minimal."""

import numpy as np
from numba import njit

from moc.arrays import Floats, Ints, Mask, first_of_each, row_keys
from moc.objectives.costs import DISTANCE, N_CHANGES
from moc.search.archive import Archive
from moc.space.region import Region

_UNKNOWN, _MINIMAL, _REDUNDANT = range(3)


class Ways:
    """Most ways are dominated, so the front alone would lose them."""

    def __init__(self, region: Region, archive: Archive) -> None:
        self._region, self._archive = region, archive
        self._salt = np.random.default_rng(0).integers(2**63, size=len(region.x))
        self._way = np.empty(len(archive.objectives), dtype=np.int64)
        self._state = np.zeros(len(archive.objectives), dtype=np.int8)
        self._n_labelled = 0

    def identify(self, actions: Floats) -> Ints:
        """A hash of each row's way."""
        return self._region.original.directions(actions) @ self._salt

    def leaders(self) -> Ints:
        """Each way's closest valid entry that is not known to be redundant; closest first."""
        archive = self._archive
        new = slice(self._n_labelled, archive.size)
        self._way[new], self._n_labelled = self.identify(archive.actions[new]), archive.size
        filled = slice(archive.size)
        in_play = archive.is_valid[filled] & (self._state[filled] != _REDUNDANT)
        entries = archive.in_order(np.flatnonzero(in_play))
        return entries[first_of_each(self._way[entries])]

    def shortlist(self, leaders: Ints, n: int) -> Ints:
        """The leaders most worth effort: close, short, and unlike those before them."""
        objectives = self._archive.objectives[leaders]
        burden = (objectives[:, DISTANCE] + 1e-9) * objectives[:, N_CHANGES]
        moves = self._archive.actions[leaders] - self._region.x
        return leaders[_light_and_unlike(moves, burden, min(n, len(leaders)))]

    def improved(self, entries: Ints, earlier_leaders: Ints) -> bool:
        """Whether any entry is clearly closer than the earlier leader of its way."""
        records = self.records(self._archive.actions[entries], earlier_leaders)
        closer = self._archive.objectives[entries, DISTANCE] < 0.98 * records
        return bool((closer & np.isfinite(records)).any())

    def records(self, actions: Floats, leaders: Ints) -> Floats:
        """The distance that each row must beat to lead its way."""
        distances = self._archive.objectives[leaders, DISTANCE]
        record = dict(zip(self._way[leaders].tolist(), distances.tolist(), strict=True))
        return np.array([record.get(way, np.inf) for way in self.identify(actions).tolist()])

    def judge(self, entries: Ints) -> Floats:
        """Decide which entries are minimal; return the actions that must be scored to say more."""
        entries = entries[self._state[entries] == _UNKNOWN]
        if not len(entries):
            return np.empty((0, len(self._region.x)))
        owner, undone = self._undo_each(entries)
        actions, allowed, found = self._look_up(undone)
        owner, actions, found = owner[allowed], actions[allowed], found[allowed]
        self._state[entries] = _MINIMAL
        self._state[owner[found < 0]] = _UNKNOWN
        self._state[owner[(found >= 0) & self._archive.is_valid[found]]] = _REDUNDANT
        return actions[(found < 0) & (self._state[owner] == _UNKNOWN)]

    def is_decided(self, entries: Ints) -> bool:
        return bool((self._state[entries] == _MINIMAL).all())

    def strategies(self) -> Ints:
        """The leaders that are proven minimal, and the closest in any case."""
        leaders = self.leaders()
        return leaders[(self._state[leaders] == _MINIMAL) | (np.arange(len(leaders)) == 0)]

    def decisive(self, entries: Ints) -> Mask:
        """Per entry and feature: whether the model was seen to refuse it with that action undone.

        The other actions of a minimal entry are there because a constraint needs them.
        """
        actions = self._archive.actions[entries]
        acted = actions != self._region.x
        _, allowed, found = self._look_up(self._undo_singly(actions)[1])
        acted[acted] = allowed & (found >= 0) & ~self._archive.is_valid[found]
        return acted

    def _look_up(self, actions: Floats) -> tuple[Floats, Mask, Ints]:
        """The settled actions, which are allowed, and their entries; -1 if not yet scored."""
        actions, rows, allowed = self._region.settle(actions)
        entries = [self._archive.entry_of.get(key, -1) for key in row_keys(rows)]
        return actions, allowed, np.array(entries, dtype=np.intp)

    def _undo_singly(self, actions: Floats) -> tuple[Ints, Floats]:
        owner, feature = np.nonzero(actions != self._region.x)
        undone = actions[owner]
        undone[np.arange(len(owner)), feature] = self._region.x[feature]
        return owner, undone

    def _undo_each(self, entries: Ints) -> tuple[Ints, Floats]:
        """The entries with one change undone, or one group of features that go together."""
        x, actions = self._region.x, self._archive.actions[entries]
        owner, undone = self._undo_singly(actions)
        for group in self._region.free_groups:
            uses = np.flatnonzero((actions != x)[:, group.positions].sum(axis=1) > 1)
            without = actions[uses]
            without[:, group.positions] = x[group.positions]
            owner, undone = np.concatenate([owner, uses]), np.vstack([undone, without])
        order = np.argsort(owner, kind="stable")
        return entries[owner[order]], undone[order]


@njit(cache=True, nogil=True)
def _light_and_unlike(moves: Floats, burden: Floats, n: int) -> Ints:
    """The first row, then the least burdened. Each pick burdens those that use its features."""
    picks = np.zeros(n, dtype=np.int64)
    for turn in range(1, n):
        last = picks[turn - 1]
        used = np.flatnonzero(moves[last])
        for i in range(len(moves)):
            n_shared = n_reached = 0
            for j in used:
                n_shared += moves[i, j] != 0
                n_reached += moves[i, j] / moves[last, j] >= 1
            burden[i] *= 1 + 7 * (n_shared / max(len(used), 1)) ** 2
            if n_reached == len(used):  # all of the pick and more: hardly minimal
                burden[i] *= 1000
        burden[last] = np.inf
        picks[turn] = burden.argmin()
    return picks
