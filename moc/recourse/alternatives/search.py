"""Find the least that passes, for many random limits that a reader might set.

A *trial* allows a few features, each up to some stop. Taking their gains to add up, it goes back
from those stops as far as the gain that it needs allows. The model scores the rows that most trials
arrive at, each trial corrects the gain that it needs, and the next round begins. A trial that has
settled draws new limits.
"""

import numpy as np

from moc.common.arrays import TINY, Floats, Ints, Mask, first_by_label
from moc.models.scores import Scores
from moc.recourse.alternatives.stops import Stops

_TRIALS = 1500
_WEIGHT_OF_A_PLANNED_FEATURE = 3  # A reader is shown these first, and so limits them most often.
_SHARE_UNLIMITED = 0.45  # of a trial's features
_SHARE_FOR_SAFETY = 0.35  # of the trials aim at a safe margin, and the others at passing
_WEIGHT_IF_SHORT = 0.3  # of a trial whose features are expected to gain too little, at most
_LINEAR = 0.01  # A smaller error, as a share of what a trial can gain, is none.
_NOISE = 1e-9  # of the largest gain


class Trials:
    """``propose`` and ``record`` take turns. Each trial brackets the gain that it needs."""

    def __init__(
        self, stops: Stops, n_planned: int, most_changes: int, margins: Floats, seed: int
    ) -> None:
        """``margins`` are the one that passes and the one that is safe."""
        rng, (n_lines, width) = np.random.default_rng(seed), stops.values.shape
        self._stops, size = stops, min(most_changes, n_lines)
        self._noise = _NOISE * float(stops.gains.max()) + TINY
        weights = np.where(np.arange(n_lines) < n_planned, _WEIGHT_OF_A_PLANNED_FEATURE, 1)
        # The least of exponential draws over weights are a weighted sample without replacement.
        order = np.argsort(rng.exponential(size=(_TRIALS, n_lines)) / weights, axis=1)
        self._lines = rng.permuted(order[:, :size], axis=1)
        self._gains_by_stop = [stops.gains.T.take(lines, axis=1) for lines in self._lines.T]
        self._n_stops = np.array([len(stops.of(line)) for line in range(n_lines)])[self._lines]
        self._n_stops *= np.arange(size) < rng.integers(min(2, size), size + 1, (_TRIALS, 1))
        self._aims = margins[1 * (rng.random(_TRIALS) < _SHARE_FOR_SAFETY)]
        self._salt, self._rng = rng.integers(2**63 // (width * size), size=n_lines), rng
        self._margins: dict[int, float] = {}  # of the rows that were scored, by their keys
        self.is_additive = True
        """Whether the gains have added up in every row so far."""
        self._limits = np.zeros_like(self._n_stops)
        self._most, self._needs, self._too_little, self._enough = np.zeros((4, _TRIALS))
        self._start_afresh(np.arange(_TRIALS))

    def propose(self, start: Floats, most: int) -> Floats:
        """The actions that are new, and that most trials arrive at."""
        self._places = places = self._least_places()
        own_keys = np.einsum("ij,ij->i", places, self._salt[self._lines])
        first = first_by_label(own_keys)
        self._keys = keys = own_keys[first]
        self._which = which = keys.searchsorted(own_keys)
        share = (self._most / np.maximum(self._needs, self._most + self._noise)).clip(0) ** 2
        votes = np.bincount(which, np.where(self._needs > self._most, _WEIGHT_IF_SHORT * share, 1))
        new = np.flatnonzero([key != 0 and key not in self._margins for key in keys.tolist()])
        chosen = first[new[np.argsort(-votes[new], kind="stable")[:most]]]
        self._proposed, lines = own_keys[chosen], self._lines[chosen]
        actions = np.tile(start, (len(chosen), 1))
        values = self._stops.values[lines, places[chosen]]
        np.put_along_axis(actions, self._stops.features[lines], values, axis=1)
        return actions

    def record(self, is_allowed: Mask, scores: Scores) -> None:
        """Take the scores of those proposed actions that the constraints allow."""
        margins = np.full(len(self._proposed), np.nan)
        margins[is_allowed] = scores.margins[:, self._stops.side] - self._noise * (scores.gap > 0)
        self._margins |= zip(self._proposed.tolist(), margins.tolist(), strict=True)
        margins = np.array([self._margins.get(key, np.nan) for key in self._keys.tolist()])
        margins = margins[self._which]
        gained = self._stops.gains[self._lines, self._places].sum(axis=1)
        self._enough = np.where(margins >= self._aims, gained, self._enough)
        self._too_little = np.where(margins < self._aims, gained, self._too_little)
        errors = abs(margins - self._stops.margin - gained)
        self.is_additive &= not (errors > _LINEAR * self._most).any()
        guess = gained + self._aims - margins
        is_inside = (guess > self._too_little) & (guess <= self._enough)
        halfway = (self._too_little + np.minimum(self._enough, self._most)) / 2
        needs = np.maximum(np.where(is_inside, guess, halfway), self._too_little + 2 * self._noise)
        self._needs = np.where(np.isnan(margins), self._needs, needs)
        is_settled = (self._least_places() == self._places).all(axis=1) & ~np.isnan(margins)
        self._start_afresh(np.flatnonzero(is_settled))

    def _start_afresh(self, trials: Ints) -> None:
        """Draw new limits for the features of these trials."""
        n_stops = self._n_stops[trials]
        limits = np.ceil(n_stops * self._rng.random(n_stops.shape) / (1 - _SHARE_UNLIMITED))
        self._limits[trials] = np.minimum(limits, n_stops)
        self._most = self._stops.gains[self._lines, self._limits].sum(axis=1)
        self._needs[trials] = self._aims[trials] - self._stops.margin
        self._too_little[trials], self._enough[trials] = 0, np.inf

    def _least_places(self) -> Ints:
        """Each trial's features go back in turn, to the first stop that leaves enough gain."""
        gains, places = self._stops.gains, self._limits.copy()
        spare = (self._most - self._needs).clip(0) + self._noise
        for lines, by_stop, own in zip(self._lines.T, self._gains_by_stop, places.T, strict=True):
            held = gains[lines, own]
            own[:] = (by_stop < held - spare).sum(axis=0, dtype=np.int16)
            spare = (spare - held + gains[lines, own]).clip(0)  # Rounding could take it below.
        return places
