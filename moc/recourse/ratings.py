"""Have the held-out refits rate the best rows of a finished search."""

import moocore
import numpy as np

from moc.common.arrays import Floats, Ints, evenly_spread
from moc.models.predictor import Rating, Steps
from moc.problem.objectives import DISTANCE, GAP, N_CHANGES
from moc.recourse.chance import Chance
from moc.search.archive import ORIGINAL, Archive

_MOST_RATED = 100  # at once; each row is scored by every held-out refit
_MOST_FOR_THE_FRONT, _MISSES_ON_THE_FRONT = 25, 10  # the first is for each of three kinds of row
_GIVEN_UP = 0.1  # If no row has the least chance, a plan may have this much less than the best.
_WORTH_SEEKING = 0.3  # Among lower chances, the differences are mostly noise.
# If so many rows have less than this share of the allowed risk, the others are not offered.
_ENOUGH, _SHARE_OF_RISK = 3, 2 / 3
_LEAST_GAP = 1e-3


class Ratings:
    """The chances of an archive's entries, which are NaN until they are rated."""

    def __init__(self, archive: Archive, chance: Chance, least: float, settles: bool) -> None:
        """With ``settles``, the ``least`` chance is lowered if no row has it."""
        self._archive, self._chance, self._least, self._settles = archive, chance, least, settles
        self.chances: Floats = np.full(len(archive.rows), np.nan)
        self._safety = self.chances.copy()  # the forecasts, once they are needed

    @property
    def is_due(self) -> bool:
        """Whether some valid row is not yet known to have the least chance."""
        return bool(self._least) and bool(np.isnan(self.chances[self._archive.valid]).any())

    def sift(self, minimal: Ints) -> Steps[None]:
        """Keep only those valid rows that are seen to have the least chance.

        A row is not worth rating if a cheaper one of its strategy is forecast to be safer. The
        ``minimal`` entries are the best strategies so far.
        """
        archive = self._archive
        unrated = archive.valid[np.isnan(self.chances[archive.valid])]
        hopeful, is_first = unrated, np.isnan(self.chances).all()
        if self._settles and is_first:  # No probe test drops idle changes.
            hopeful = unrated[np.isin(archive.strategy[unrated], archive.strategy[minimal])]
        by_strategy = self._ever_safer(hopeful, archive.strategy[hopeful])
        yield from self._rate_with_the_front(by_strategy[:_MOST_RATED])
        if is_first:
            self._least = self._least_among(self.chances[hopeful])
        shortfalls = np.nan_to_num(self._least - self.chances[unrated], nan=_LEAST_GAP)
        shortfalls[~np.isin(unrated, hopeful)] = _LEAST_GAP
        archive.demote(unrated[shortfalls > 0], shortfalls[shortfalls > 0])

    def front(self, offered: Ints) -> Steps[Ints]:
        """Rate the offered entries. Returns the rated ones that no other beats, in chance too."""
        archive = self._archive
        yield from self._rate_with_the_front(offered)
        if archive.is_valid[ORIGINAL]:
            return np.array([ORIGINAL])
        entries = np.setdiff1d(np.flatnonzero(~np.isnan(self.chances)), ORIGINAL)
        values = np.column_stack([archive.objectives[entries], -self.chances[entries]])
        values[:, GAP] = archive.scores.gap[entries]
        return entries[moocore.is_nondominated(values, keep_weakly=True)]

    def _least_among(self, chances: Floats) -> float:
        """The chance to insist on: more than the least if possible, and less if need be."""
        better = round(1 - _SHARE_OF_RISK * (1 - self._least), 2)
        if (chances >= better).sum() >= _ENOUGH:
            return better
        if not self._settles or (best := float(np.nanmax(chances, initial=0))) >= self._least:
            return self._least
        return best - _GIVEN_UP if best >= _WORTH_SEEKING else _LEAST_GAP

    def _rate_with_the_front(self, entries: Ints) -> Steps[None]:
        """Each call to the refits is costly, so the first one serves the front as well."""
        for_front = self._for_the_front() if np.isnan(self.chances).all() else []
        yield from self._rate(np.unique(np.concatenate([[ORIGINAL], entries, *for_front])))

    def _rate(self, entries: Ints) -> Steps[None]:
        archive = self._archive
        if len(entries := entries[np.isnan(self.chances[entries])]):
            rows, margins = archive.rows[entries], archive.own_margins[entries]
            self.chances[entries] = yield from Rating(self._chance.of, rows, margins).steps()

    def _for_the_front(self) -> list[Ints]:
        """Rows from the cheapest to the safest, some of the search's own front, and near misses."""
        archive, met = self._archive, self._archive.meeting_target
        front = archive.in_order(archive.front)
        misses = front[archive.scores.gap[front] > 0]
        by_changes = self._ever_safer(met, archive.objectives[met, N_CHANGES])
        kinds = self._ever_safer(met), by_changes, front[archive.is_valid[front]]
        valid = [evenly_spread(each, _MOST_FOR_THE_FRONT) for each in kinds]
        return [*valid, evenly_spread(misses, _MISSES_ON_THE_FRONT)]

    def _ever_safer(self, entries: Ints, groups: Ints | Floats | None = None) -> Ints:
        """The entries that are forecast to be safer than all cheaper ones of their group."""
        archive = self._archive
        if len(new := entries[np.isnan(self._safety[entries])]):
            self._safety[new] = self._chance.forecast(archive.rows[new], archive.own_margins[new])
        safety = self._safety[entries]
        labels = np.unique(0 * entries if groups is None else groups, return_inverse=True)[1]
        order = np.lexsort((-safety, archive.objectives[entries, DISTANCE], labels))
        # Complex numbers sort by their real part first, so one running maximum serves all groups.
        keys = (labels + 1j * safety)[order]
        is_record = np.append(True, keys[1:] > np.maximum.accumulate(keys)[:-1])[: len(keys)]
        return archive.in_order(entries[order[is_record]])
