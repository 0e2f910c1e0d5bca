"""Check a plan's ranges on a model that has to be called: score a dense grid near the plan."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from moc.common.arrays import Floats, Ints, evenly_spread
from moc.common.rounding import stored, to_step
from moc.models.scores import Scores
from moc.problem.objectives import RequiredMargin, gap_to_margins, subtract_required_margins
from moc.problem.problem import Problem
from moc.recourse.lines import Line, actions_at, corners_of

_SPACING = 1e-3  # of the usual spread; the grid has no wider gaps
_MOST_POINTS = 400
_NEAR_POINTS, _SHARE_FOR_NEAR = 40, 0.4  # per number, and at most this share of the rows


class DenseGrid:
    """Up to ``n_rows`` rows for one plan: a grid that fills its first boxes, and some near points.

    Attributes
    ----------
    rows
        Those of them that the constraints allow, to be scored.
    """

    def __init__(
        self, problem: Problem, plan: Floats, lines: list[Line], n_rows: int, seed: int
    ) -> None:
        self._problem, self._has_gaps = problem, False
        near = _near_points(lines, int(_SHARE_FOR_NEAR * n_rows), seed)
        grid, self._first_box, self._n_boxes = self._fill_boxes(
            lines, min(n_rows - len(near), _MOST_POINTS)
        )
        actions = actions_at(plan, lines, np.vstack([grid, near]))
        _, rows, self._is_allowed = problem.space.apply(actions)
        self.rows = rows[self._is_allowed]

    def judge(self, scores: Scores, margins: Sequence[RequiredMargin]) -> tuple[int, bool]:
        """The number of boxes that pass, and whether the plan survives an overshoot.

        A grid with gaps passes only where its points have the margins.
        """
        is_allowed, n = self._is_allowed, len(self._first_box)
        holds, misses = is_allowed.copy(), is_allowed.copy()
        margins = margins if self._has_gaps else ()
        gaps = gap_to_margins(margins, subtract_required_margins(margins, self.rows, scores))
        holds[is_allowed], misses[is_allowed] = gaps == 0, scores.gap > 0
        return int(self._first_box[~holds[:n]].min(initial=self._n_boxes)), not misses[n:].any()

    def _fill_boxes(self, lines: list[Line], most: int) -> tuple[Floats, Ints, int]:
        """The points that fill as many boxes as they can, each one's first box, and that number."""
        corners, axes = corners_of(lines), [self._values_along(line, most) for line in lines]
        sizes, first_boxes = np.ones(len(corners)), []
        for axis, ends in zip(axes, corners.T, strict=True):
            offsets, lengths = abs(axis - ends[0]), abs(ends - ends[0])
            first_boxes.append(np.searchsorted(lengths, offsets))
            is_covered = lengths <= offsets[-1]
            sizes *= np.where(is_covered, np.searchsorted(offsets, lengths, "right"), np.inf)
        n_boxes = max(int((sizes <= most + 1).sum()), 1)
        inside = (np.flatnonzero(each < n_boxes) for each in first_boxes)
        # The first point is the plan itself, which needs no second look.
        places = np.array(list(product(*inside)))[1:].T
        points = np.column_stack([axis[at] for axis, at in zip(axes, places, strict=True)])
        boxes = [each[at] for each, at in zip(first_boxes, places, strict=True)]
        return points, np.max(boxes, axis=0), n_boxes

    def _values_along(self, line: Line, most: int) -> Floats:
        """The grid's first values. With compiled models a range is exact, so they have no gaps."""
        space, j, (new, last) = self._problem.space, line.feature, line.values[[0, -1]]
        feature, way = space.original.schema.features[j], np.sign(last - new)
        spacing = feature.precision
        if self._problem.compiled is None:
            spacing = max(spacing, _SPACING * space.dataset.percentiles.spread[j])
        if j in space.grid.choices or not (spacing and way):
            return line.values[:1]
        self._has_gaps |= spacing > feature.precision
        offsets = (spacing * np.arange(most + 1)).clip(max=abs(last - new))
        values = new + way * offsets
        if feature.precision:
            values = to_step(values, feature.precision)
        values = stored(values, feature.storage).clip(*sorted([new, last]))
        values = np.append(values, line.values[abs(line.values - new) <= offsets[-1]])
        return way * np.unique(way * values)


def _near_points(lines: list[Line], most: int, seed: int) -> Floats:
    """Each number alone at its near values, and all of them together at random ones."""
    n = min(_NEAR_POINTS, most // (len(lines) + bool(lines[1:])))
    near, parts = [line.values[: line.n_near] for line in lines], []
    for axis, values in enumerate(near):
        chosen = evenly_spread(values[:0:-1], n)
        parts.append(np.tile([each[0] for each in near], (len(chosen), 1)))
        parts[-1][:, axis] = chosen
    if lines[1:] and n:
        rng = np.random.default_rng(seed)
        parts.append(np.column_stack([[each[-1], *rng.choice(each, n - 1)] for each in near]))
    return np.vstack(parts)
