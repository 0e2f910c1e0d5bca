"""The relaxation that a proof solves, and how it is tightened after each optimum."""

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints
from moc.exact.bins import Bins, bins_of
from moc.exact.subproblem import Subproblem, inequalities_of
from moc.models.compiled.bin_table import BinTable
from moc.models.parsing.links import ScoreInequality
from moc.models.parsing.model import n_probes
from moc.problem.problem import Problem

_PARTS, _SAMPLES_PER_PART = 16, 8  # A curved bin is divided into so many parts, each sampled anew.
# A step that computes in a column's own dtype may stray from straight by this many last bits.
_LAST_BITS = 8
_TIE = 1e-12  # a difference in score that counts as a tie
# Rounding in the model may break a tie in the row's favour, so some tied rows are scored. Each
# takes a solve, so a model with more trees gets fewer.
_MOST_TIES, _TIES_TIMES_TREES = 50, 100


class Relaxation:
    """Bins and score inequalities that admit every valid row, and perhaps some invalid ones.

    Making one verifies the parsed models against the real ones.

    Attributes
    ----------
    inequalities
        The target's score inequalities, and the cuts that were added since.
    ruled_out
        The rows of actions that the models refused, and that a solver must not return again.
    """

    def __init__(self, bin_table: BinTable, problem: Problem) -> None:
        self._bin_table, self._problem = bin_table, problem
        self._breaks = self._where_costs_level_off()
        self._bins = bins_of(bin_table, problem, self._breaks)
        self._noise = _checked_noise(self.subproblem(np.inf, len(problem.space.x)))
        self.inequalities = inequalities_of(bin_table.parsed, problem.target)
        self.ruled_out = problem.space.x[None][:0]
        ensemble = bin_table.parsed.ensemble
        n_ties = np.clip(_TIES_TIMES_TREES // max(len(ensemble.roots), 1), 1, _MOST_TIES)
        self._ties_to_try = 0 if ensemble.counts_votes else int(n_ties)

    def subproblem(self, radius: float, cap: int) -> Subproblem:
        return Subproblem(self._bin_table, self._bins, radius, cap)

    def loosened(self, least_lead: float) -> list[ScoreInequality]:
        """The inequalities, with all rounding in the row's favour.

        Once enough ties were refused, a strict inequality needs a lead of ``least_lead`` instead.
        """
        inequalities = []
        for each in self.inequalities:
            ties_miss = each.is_strict & (self._ties_to_try <= 0)
            shift = np.where(ties_miss, least_lead, -abs(each.weights) @ self._noise)
            inequalities.append(each._replace(floors=each.floors + shift))
        return inequalities

    def tightened(self, margin: float) -> list[ScoreInequality]:
        """The inequalities, with all rounding against the row, and a margin on top."""
        shifts = (margin + abs(each.weights) @ self._noise for each in self.inequalities)
        return [
            each._replace(floors=each.floors + shift)
            for each, shift in zip(self.inequalities, shifts, strict=True)
        ]

    def learn(
        self, subproblem: Subproblem, point: Ints, actions: Floats, is_valid: bool
    ) -> tuple[bool, float]:
        """Tighten the relaxation around an optimum that the models have scored.

        Returns whether it got tighter, and the most by which the optimum misses a new cut.
        """
        bin_table, bins, space = self._bin_table, subproblem.bins, self._problem.space
        has_learnt = self._refine_bins(bins[point], actions)
        if is_valid:
            return has_learnt, 0
        raw = subproblem.scores_from_trees(point[None])[0]
        for j in np.flatnonzero(actions != space.x).tolist():
            raw += bin_table.linear_terms(j)[np.searchsorted(bin_table.values[j], actions[j])]
        cuts = inequalities_of(bin_table.parsed, self._problem.target, raw)
        cuts = [cut for cut in cuts if _shortfall(cut, raw) > _TIE + 4 * self._noise.max()]
        self.inequalities += cuts
        is_continuous = bins.is_sloped & (space.grid.step[bins.feature] == 0)
        if not is_continuous[point].any():
            has_learnt |= not (self.ruled_out == actions).all(axis=1).any()
            self.ruled_out = np.vstack([self.ruled_out, actions])
        if not is_continuous.any():
            ties = (
                abs(each.weights @ raw - each.floors)[each.is_strict] <= _TIE
                for each in self.inequalities
            )
            self._ties_to_try -= any(tie.any() for tie in ties)
        return has_learnt or bool(cuts), max((_shortfall(cut, raw) for cut in cuts), default=0)

    def _where_costs_level_off(self) -> dict[int, Floats]:
        """Breaks a whole range from the original, so that the cost is straight in every bin."""
        space, breaks = self._problem.space, {}
        spans = np.outer(1 / space.original.scale, [-1, 1]) + space.x[:, None]
        is_wide = (space.grid.low < spans[:, 0]) | (spans[:, 1] < space.grid.high)
        for j in np.flatnonzero(is_wide & space.grid.movable & (space.x != MISSING)).tolist():
            breaks[j] = spans[j]
        if breaks:
            self._bin_table.add({j: self._bin_table.around(j, ends) for j, ends in breaks.items()})
        return breaks

    def _refine_bins(self, taken: Bins, actions: Floats) -> bool:
        """Divide the sloped bins that a row took, and return whether there are now more bins."""
        bin_table, samples = self._bin_table, {}
        for j in np.flatnonzero(taken.is_sloped).tolist():
            breaks = []
            if self._problem.space.grid.step[j]:
                # The value gets a bin of its own, so that it can be ruled out.
                breaks = [actions[j], np.nextafter(actions[j], np.inf)]
            near, far = taken.ends[j]
            even = bin_table.allowed(j, np.linspace(near, far, _PARTS * _SAMPLES_PER_PART + 1))
            even = even if self._is_curved(taken, j) else even[:0]
            breaks += even[::_SAMPLES_PER_PART].tolist()
            samples[j] = np.append(even, bin_table.around(j, [actions[j], *breaks]))
            self._breaks[j] = np.union1d(self._breaks.get(j, []), breaks)
        if not samples:
            return False
        bin_table.add(samples)
        before, self._bins = len(self._bins), bins_of(bin_table, self._problem, self._breaks)
        return len(self._bins) > before

    def _is_curved(self, taken: Bins, j: int) -> bool:
        """Whether the linear terms in feature j's bin stray from straight by more than rounding."""
        storage, ends = self._problem.original.schema.features[j].storage, taken.ends[j]
        slope = abs(np.diff(taken.gains[j], axis=0)[0] / np.diff(ends))
        last_bit = np.finfo(storage).eps * abs(ends).max() if "float" in storage else 0
        return bool((taken.error[j] > self._noise + _LAST_BITS * last_bit * slope).any())


def _shortfall(inequality: ScoreInequality, raw: Floats) -> float:
    """How far the raw scores are from meeting the inequality's nearest alternative."""
    return float((inequality.floors - inequality.weights @ raw).min())


def _checked_noise(subproblem: Subproblem) -> Floats:
    """How far rounding may move each raw score. Raises if a model differs by more on any probe.

    The probes lie at the ends of the bins, and so on both sides of the splits.
    """
    bin_table, bins, rng = subproblem.bin_table, subproblem.bins, np.random.default_rng(0)
    points = _probes(subproblem, rng)
    end = rng.integers(2, size=points.shape)
    samples = bins.samples[points, end]
    raw = subproblem.scores_from_trees(points)
    for j in range(points.shape[1]):
        raw += bins.gains[points[:, j], end[:, j]]
    noise = bin_table.parsed.noise(bin_table.table(samples))
    bin_table.parsed.verify(bin_table.decoder.decode(bin_table.rows(samples)), raw, noise)
    return noise


def _probes(subproblem: Subproblem, rng: np.random.Generator) -> Ints:
    """Points that range from few changes, as answers have, to all features changed."""
    starts, counts = subproblem.starts[:-1], np.diff(subproblem.starts)
    width = max(len(subproblem.bin_table.base), len(starts), subproblem.reachable.n_trees)
    n = n_probes(width, most=16 * len(subproblem.bins))
    in_turn = rng.permuted(np.tile(np.arange(n)[:, None], len(starts)), axis=0)
    anywhere = starts + (in_turn * np.maximum(counts / n, 1)).astype(np.intp) % counts
    original = subproblem.locate(subproblem.bin_table.grid.x[None])
    return np.where(rng.random(anywhere.shape) < np.linspace(0, 2, n)[:, None], anywhere, original)
