"""Gather rows that meet the target, and keep those that some reader would need."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, Mask, RowIndex
from moc.models.predictor import Final, Steps
from moc.models.scores import Scores
from moc.problem.problem import Problem
from moc.recourse.alternatives.search import Trials
from moc.recourse.alternatives.stops import StopFinder, Stops
from moc.recourse.margins import MarginScale
from moc.recourse.plan_search import PlanSearch
from moc.recourse.round_moves import RoundMoves
from moc.search.archive import ORIGINAL

_ROUNDS = 3
_ROWS_PER_ROUND, _ROWS_IF_ADDITIVE = 220, 130  # Where gains add up, no row goes on a correction.
_SHARE_FOR_STOPS = 0.3  # of the rows, at most
_USUAL_CHANGES = 4  # An alternative has at most so many, or one more than the longest plan.


class Found(NamedTuple):
    """Confirmed rows. The run's plans come first."""

    actions: Floats
    rows: Floats
    scores: Scores
    stops: Stops | None


class AlternativeSearch:
    """Finds the alternatives to the plans of a run, within ``n_rows`` and while it ``has_time``."""

    def __init__(
        self,
        problem: Problem,
        run: PlanSearch,
        scale: MarginScale,
        caution: float,
        n_rows: int,
        has_time: Callable[[], bool],
    ) -> None:
        self._problem, self._space, self._run = problem, problem.space, run
        self._scale, self._caution = scale, caution
        self._n_rows, self._has_time, self.spent = n_rows, has_time, 0
        self._plans, self._is_additive = run.archive.actions[run.plans], False

    def steps(self) -> Steps[Found]:
        archive, space, known = self._run.archive, self._space, self._known()
        actions, margins, stops = [archive.actions[known]], [archive.own_margins[known]], None
        if self._has_time():
            others = np.flatnonzero(archive.problem.space.grid.movable)
            finder = StopFinder(RoundMoves(space), self._plans, actions[0], others)
            stops = yield from finder.steps(self._aims[0], int(_SHARE_FOR_STOPS * self._n_rows))
            self.spent += finder.spent
        if stops:
            yield from self._try_limits(stops, actions, margins)
        is_safe = self._are_safe(np.vstack(margins))
        # A row of the front may be safe only through a change that brings it nearer the data.
        is_safe[: len(known)] &= np.isin(known, self._run.finish.minimal_entries())
        chosen = self._least(found := np.vstack(actions), is_safe)
        return Found(*(yield from self._confirm(found[chosen], is_safe[chosen])), stops)

    def _confirm(self, actions: Floats, is_safe: Mask) -> Steps[tuple[Floats, Floats, Scores]]:
        """Score the rows as final ones, and with each change undone in case it is needless."""
        archive, plans, space = self._run.archive, self._run.plans, self._space
        # Where gains add up, the trials have left out every needless change already.
        undone = actions[:0] if self._is_additive else space.undo_singly(actions)[1]
        actions, rows, is_allowed = space.apply(np.vstack([actions, undone]))
        is_allowed &= (actions != space.x).any(axis=1)
        new = np.flatnonzero(is_allowed)[RowIndex(len(space.x)).new_among(actions[is_allowed])]
        entries = archive.find(actions[new])
        is_confirmed = np.isin(entries, self._run.finish.minimal_entries())
        asked = new[~is_confirmed][: self._rows_left * self._has_time()]
        scores = (yield rows[asked].view(Final)) if len(asked) else Scores.blank(0)
        self.spent += len(asked)
        new = np.append(new[is_confirmed], asked)
        scores = Scores.stacked([archive.own_scores(entries[is_confirmed]), scores])
        may_be_safe = np.append(is_safe, np.ones(len(rows), dtype=bool))[new]
        passed, is_safe = (
            np.flatnonzero(scores.gap == 0),
            may_be_safe & self._are_safe(scores.margins),
        )
        kept = passed[self._least(actions[new[passed]], is_safe[passed])]
        return (
            np.vstack([self._plans, actions[new[kept]]]),
            np.vstack([archive.rows[plans], rows[new[kept]]]),
            Scores.stacked([archive.own_scores(plans), scores[kept]]),
        )

    def _are_safe(self, margins: Floats) -> Mask:
        return np.asarray((margins >= self._aims[1]).all(axis=1))

    @property
    def _rows_left(self) -> int:
        return self._n_rows - self.spent

    def _known(self) -> Ints:
        """The run's other answers, less those that may have been copied from the data."""
        archive = self._run.archive
        kept = np.setdiff1d(self._run.kept(), [ORIGINAL, *self._run.plans])
        kept = archive.in_order(kept[archive.scores.gap[kept] == 0])
        rows, nearest = archive.rows[kept], archive.nearest[kept]
        return kept[~self._problem.neighbors.equals_nearest(rows, nearest)]

    @cached_property
    def _aims(self) -> Floats:
        """Per edge, the margin that passes, and that of the plans unless caution asks for less."""
        passing, safe = (
            np.array([self._scale.margin_at(side, caution) for side in (0, 1)])
            for caution in (0, self._caution)
        )
        of_plans = self._run.archive.own_margins[self._run.plans].min(axis=0)
        return np.array([passing, np.minimum(safe, of_plans)])

    def _try_limits(self, stops: Stops, found: list[Floats], margins: list[Floats]) -> Steps[None]:
        """Append the actions that meet the target, and their margins."""
        space, is_planned = self._space, self._plans != self._space.x
        longest = max(_USUAL_CHANGES, int(is_planned.sum(axis=1).max()) + 1)
        most_changes, n_planned = min(space.grid.max_changes, longest), is_planned.any(axis=0).sum()
        aims = self._aims[:, stops.side]
        trials = Trials(stops, int(n_planned), most_changes, aims, self._run.seed)
        for to_come in range(_ROUNDS, 0, -1):
            # Each row may have to be scored a second time, to confirm it.
            room = (self._rows_left - sum(map(len, found))) // (2 * to_come)
            most = _ROWS_IF_ADDITIVE if trials.is_additive else _ROWS_PER_ROUND
            proposed = trials.propose(space.start, int(np.clip(room, 0, most)))
            actions, rows, is_allowed = space.repair_and_apply(proposed)
            if not (is_allowed.any() and self._has_time()):
                return
            scores = yield rows[is_allowed]
            self.spent += len(scores.gap)
            trials.record(is_allowed, scores)
            self._is_additive = trials.is_additive
            found.append(actions[is_allowed][scores.gap == 0])
            margins.append(scores.margins[scores.gap == 0])

    def _least(self, actions: Floats, is_safe: Mask) -> Ints:
        """Which actions agree with the plans, and are undercut by no other; the easiest first."""
        space, n_plans = self._space, len(self._plans)
        actions, is_safe = np.vstack([self._plans, actions]), np.append([True] * n_plans, is_safe)
        moves = space.original.move_sizes(actions)
        agrees = ~(np.sign(moves) * np.sign(moves[:n_plans].sum(axis=0)) < 0).any(axis=1)
        keys = ~is_safe, space.extent(actions), self._problem.cost.distance(actions)
        order = np.lexsort(keys)
        order = order[agrees[order]]
        sizes = np.column_stack([moves.clip(min=0), -moves.clip(max=0), ~is_safe])[order]
        kept = order[~_are_undercut(sizes)]
        return kept[kept >= n_plans] - n_plans


def _are_undercut(sizes: Floats) -> Mask:
    """Whether each row has an earlier one that is nowhere greater. Most sizes are 0."""
    undercuts = ~np.tri(len(sizes), dtype=bool)
    for column in sizes.T[sizes.any(axis=0)]:
        rows = np.flatnonzero(column)
        undercuts[rows] &= column[rows, None] <= column
    return np.asarray(undercuts.any(axis=0))
