"""Plots of the objectives: the trade-offs on the front, and the progress of the search."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Ints, Mask
from moc.common.checks import require_known
from moc.common.numerals import brief
from moc.problem.objectives import RISK
from moc.results.result import Question, Result
from moc.views.plots import style
from moc.views.wording import Change, Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOUR_FIRST = ("n_changes", "data_distance", "distance")
_COUNT_COLOURS = (style.BLUE, style.GREEN, style.ORANGE, "#CC79A7", "#56B4E9")
_FAINT = "#CFCFCF"
_MOST_NUMBERED, _MOST_DESCRIBED, _MOST_LINES = 9, 4, 3  # more would cover the points
# Sizes in points, for placing the labels.
_LINE_HEIGHT, _LETTER_WIDTH, _PADDING = 10.5, 4.8, 6
_LABEL_DISTANCES = (12, 30, 55, 90, 140, 200)
_MOST_IN_A_GRID = 6  # With more objectives, the panels of all pairs share their labels.
_MATRIX_PANEL, _MATRIX_TITLE = 1.7, 20  # its size in inches, and the letters that fit beside it
_PROGRESS_TITLES = {
    "hypervolume": "hypervolume",
    "closest_distance": "distance of the closest valid counterfactual",
    "n_valid": "valid rows on the front",
    "front_size": "rows on the front",
}


def axes_for(question: Question, x: str | None, y: str | None) -> tuple[str, str]:
    """The two objectives to show. One that the user did not name is their own, if possible."""
    own = list(question.own_objectives)
    across, up = ["distance", *own[:2]][-2:] if own else ("distance", "data_distance")
    if x is None:
        x = up if y == across else across
    if y is None:
        y = across if x == up else up
    return x, y


def plot_pair(result: Result, x: str, y: str, picks: Result | None, ax: Axes | None) -> Axes:
    """Two objectives on the axes, a third as colour, and a fourth as the marker."""
    for name in (x, y):
        require_known(name, result.question.objectives, "objective", "plot_tradeoff")
    if x == y:
        raise ValueError(f"plot_tradeoff needs two different objectives, not {x!r} twice.")
    _require_in_picks(picks, (x, y))
    ax = style.axes(ax)
    colour, *others = (name for name in _COLOUR_FIRST if name not in (x, y))
    marker = others[0] if others and "target_gap" in (x, y) else None
    colours = _Colours(result, picks, colour)
    if handles := _draw(ax, result, picks, x, y, colours, marker):
        colours.add_bar(ax)
        style.legend_below(ax, 4 if marker else _legend_columns(handles), handles=handles)
        _label_picks(ax, result, picks, x, y, with_changes=True)
    return ax


def plot_chance(front: Result, plans: Result, least: float, ax: Axes | None) -> Axes:
    """Effort against risk. The axis of the risk is turned round, and labelled as the chance."""
    ax = style.axes(ax)
    if RISK not in front.question.objectives:
        return style.say_empty(ax, "no chance was estimated" if len(plans) else "no plan was found")
    front = front.take(front.is_valid)
    colours = _Colours(front, plans, "n_changes")
    handles = _draw(ax, front, plans, "distance", RISK, colours, marker=None)
    handles[-1].set_label("plan")
    effort, risk = front.objectives_frame().sort_values("distance")[["distance", RISK]].to_numpy().T
    look: Any = {"color": style.GREY, "linewidth": 1, "zorder": 1}
    handles += ax.step(
        effort, np.minimum.accumulate(risk), where="post", label="safest at this effort", **look
    )
    if least:
        handles.append(ax.axhline(1 - least, linestyle=":", label=f"sturdy: {least:.0%}", **look))
    ax.set(xlabel="effort", ylabel="chance of holding after retraining", yscale="linear")
    ax.set_ylim(max(risk.max(), 1 - least if least else 0, 0.2) + 0.04, -0.04)
    ax.yaxis.set_major_formatter(lambda value, _: f"{abs(1 - value):.0%}")
    style.legend_below(ax, _legend_columns(handles), handles=handles)
    _label_picks(ax, front, plans, "distance", RISK, with_changes=True)
    return ax


def plot_all_pairs(result: Result, picks: Result | None) -> Any:
    gap, *others = result.question.objectives
    names, colours = [*others, gap], _Colours(result, picks, "n_changes")
    _require_in_picks(picks, names)
    draw = _draw_grid if len(names) <= _MOST_IN_A_GRID else _draw_matrix
    panels, handles = draw(result, picks, names, colours)
    if handles:
        columns, figure = _legend_columns(handles), panels[0, 0].figure
        figure.legend(handles=handles, loc="outside lower center", ncols=columns, frameon=False)
    return panels


def _draw_grid(
    result: Result, picks: Result | None, names: list[str], colours: _Colours
) -> tuple[Any, list[Any]]:
    """Draw the pairs in lines of three. Return the panels and the entries of the legend."""
    import matplotlib.pyplot as plt

    pairs = list(combinations(names, 2))
    n_rows = math.ceil(len(pairs) / 3)
    panels = plt.subplots(n_rows, 3, figsize=(12, 3.75 * n_rows), layout="constrained")[1]
    for ax, (x, y) in zip(panels.flat, pairs, strict=False):
        handles = _draw(style.axes(ax), result, picks, x, y, colours, marker=None)
        _label_picks(ax, result, picks, x, y, with_changes=False)
    for ax in panels.flat[len(pairs) :]:
        ax.set_axis_off()
    return panels, handles


def _draw_matrix(
    result: Result, picks: Result | None, names: list[str], colours: _Colours
) -> tuple[Any, list[Any]]:
    """The same as the lower half of a scatter matrix, with labels only along its edges."""
    import matplotlib.pyplot as plt

    n, titles = len(names) - 1, style.titles(result.question, _MATRIX_TITLE)
    panels = plt.subplots(n, n, figsize=(n * _MATRIX_PANEL,) * 2, layout="constrained")[1]
    for ax in panels[np.triu_indices(n, 1)]:
        ax.set_axis_off()
    for row, column in zip(*np.tril_indices(n), strict=True):
        ax, x, y = style.axes(panels[row, column]), names[column], names[row + 1]
        handles = _draw(ax, result, picks, x, y, colours, marker=None)
        for points in ax.collections:
            points.set_sizes(points.get_sizes() / 3)  # type: ignore[attr-defined]
        for axis, name in ((ax.xaxis, x), (ax.yaxis, y)):
            axis.set_label_text(titles[name], fontsize="small")
            if axis.get_scale() == "linear" and len(result):
                axis.get_major_locator().set_params(nbins=3)  # type: ignore[call-arg]
                axis.set_major_formatter("{x:g}")  # An offset would run into the next label.
        ax.tick_params(labelsize="x-small")
        ax.label_outer()
    return panels, handles


def _require_in_picks(picks: Result | None, names: Iterable[str]) -> None:
    if picks is None:
        return
    for name in names:
        require_known(name, picks.question.objectives, "objective", "picks")


def plot_convergence(history: pd.DataFrame, question: Question, y: str, ax: Axes | None) -> Axes:
    require_known(y, _PROGRESS_TITLES, "measure", "plot_convergence")
    ax = style.axes(ax, height=4)
    is_effort = y == "closest_distance" and question.has_own_effort
    title = "effort of the cheapest valid counterfactual" if is_effort else _PROGRESS_TITLES[y]
    ax.set(xlabel="rows scored by the model", ylabel=title)
    if history[y].isna().all():
        return style.say_empty(ax, "nothing valid was found")
    ax.plot(history["evaluations"], history[y], "o-", color=style.BLUE, markersize=4)
    ax.set_xlim(left=0)
    ax.ticklabel_format(useOffset=False)
    return ax


def _legend_columns(handles: list[Any]) -> int:
    return len(handles) if len(handles) <= 6 else 4


class _Colours:
    """One objective as colour: a few distinct ones for the number of changes, or else a ramp."""

    def __init__(self, result: Result, picks: Result | None, name: str) -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import Normalize

        coloured = [style.valid_or_all(result)[0], *([picks] if picks else [])]
        self.name, values = name, pd.concat([each.objectives_frame()[name] for each in coloured])
        self._is_count, self._title = name == "n_changes", style.titles(result.question)[name]
        if self._is_count:
            self._counts = _count_bands(np.unique(values))
        else:
            low, high = (values.min(), values.max()) if len(values) else (0, 0)
            spare = 0 if high > low else 1e-3
            self._ramp = ScalarMappable(Normalize(low - spare, high + spare), style.RAMP)

    def of(self, table: pd.DataFrame) -> Any:
        values = table[self.name].to_numpy()
        if not self._is_count:
            return self._ramp.to_rgba(values)
        bands = np.searchsorted([counts[-1] for counts in self._counts[:-1]], values)
        return np.array(_COUNT_COLOURS)[bands]

    def legend_handles(self) -> list[Any]:
        from matplotlib.patches import Patch

        if not self._is_count:
            return []
        return [
            Patch(color=colour, label=_describe_counts(counts))
            for counts, colour in zip(self._counts, _COUNT_COLOURS, strict=False)
        ]

    def add_bar(self, ax: Axes) -> None:
        if not self._is_count:
            ax.figure.colorbar(self._ramp, ax=ax, label=self._title, aspect=30)


def _count_bands(counts: Ints) -> list[Ints]:
    """One band per count. If there are too many counts, the larger ones share bands."""
    if len(counts) <= len(_COUNT_COLOURS):
        return list(counts[:, None])
    return [*counts[:3, None], *np.array_split(counts[3:], len(_COUNT_COLOURS) - 3)]


def _describe_counts(counts: Ints) -> str:
    span = f"{counts[0]}" if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    return f"{span} change{'s' * (span != '1')}"


def _draw(
    ax: Axes,
    result: Result,
    picks: Result | None,
    x: str,
    y: str,
    colours: _Colours,
    marker: str | None,
) -> list[Any]:
    """Draw one panel, and return the entries of its legend."""
    titles = style.titles(result.question)
    ax.set(xlabel=titles[x], ylabel=titles[y])
    ax.margins(0.09)
    if not len(result):
        style.say_empty(ax, "no counterfactuals")
        return []
    table, valid, handles = result.objectives_frame(), result.is_valid, colours.legend_handles()
    size = 50 if valid.sum() < 150 else 26
    groups = _marker_groups(table, marker, valid, result.question)
    for shape, (label, members) in zip("o^", groups, strict=False):
        rows = table[members]
        ax.scatter(
            rows[x], rows[y], s=size, color=colours.of(rows), marker=shape, linewidths=0,
            alpha=0.9, label=label, zorder=2,
        )  # fmt: skip
        if marker or colours.name != "n_changes":
            handles.append(_grey_marker(shape, label))
    if len(misses := table[~valid]):
        # Near misses stay in the background, unless there is nothing else to show.
        look: Any = {"s": 6, "color": _FAINT, "linewidths": 0}
        if not valid.any():
            look = {"s": 25, "color": colours.of(misses), "marker": "x"}
        handles.append(ax.scatter(misses[x], misses[y], label="near miss", zorder=1, **look))
    if picks is not None and len(picks):
        chosen = picks.objectives_frame()
        # The picks are drawn once more, so that no other point hides their colour.
        for shape, rows in (("o", chosen[~picks.dominated]), ("D", chosen[picks.dominated])):
            ax.scatter(
                rows[x],
                rows[y],
                s=45,
                marker=shape,
                color=colours.of(rows),
                edgecolors="white",
                zorder=3,
            )
        if picks.dominated.any():
            handles.append(_grey_marker("D", "dominated strategy"))
        ring: Any = {"facecolors": "none", "edgecolors": "black", "linewidths": 1.4, "zorder": 3}
        handles.append(ax.scatter(chosen[x], chosen[y], s=150, label="pick", **ring))
        table, valid = pd.concat([table, chosen]), np.concatenate([valid, picks.is_valid])
    for which, name in (("x", x), ("y", y)):
        _scale_axis(ax, which, table[name], valid, result.question)
    return handles


def _grey_marker(shape: str, label: str) -> Any:
    from matplotlib.lines import Line2D

    return Line2D([], [], marker=shape, color=style.GREY, linestyle="none", label=label)


def _marker_groups(
    table: pd.DataFrame, name: str | None, valid: Mask, question: Question
) -> list[tuple[str, Mask]]:
    """The valid rows, split at the median of the objective that the marker stands for, if any."""
    if name is None or not valid.any():
        return [("valid", valid)] if valid.any() else []
    median = table[name][valid].median()
    lower = (table[name] <= median).to_numpy()
    shown = brief(median, digits=2)
    name = "effort" if name == "distance" and question.has_own_effort else name
    groups = [(f"valid, {name} ≤ {shown}", lower), (f"valid, {name} > {shown}", ~lower)]
    return [(label, members & valid) for label, members in groups if (members & valid).any()]


def _label_picks(
    ax: Axes, result: Result, picks: Result | None, x: str, y: str, with_changes: bool
) -> None:
    """Number the picks, say what they change, and put each label where it covers least."""
    if picks is None or not len(picks):
        return
    picks = picks.take(slice(_MOST_NUMBERED))
    points, valid = (each.objectives_frame()[[x, y]].to_numpy(float) for each in (picks, result))
    ax.autoscale_view()
    size = np.array(ax.get_window_extent().size) * 72 / ax.figure.dpi

    def in_points(values: Floats) -> Floats:
        return (ax.transScale + ax.transLimits).transform(values) * size

    obstacles = in_points(valid[result.is_valid])
    boxes = np.array([(point, (_PADDING, _PADDING)) for point in in_points(points)])
    is_described = with_changes and len(picks) <= _MOST_DESCRIBED
    for number, changes in enumerate(Wording(picks.question).changes(picks), start=1):
        lines = _describe_pick(number, changes) if is_described else [str(number)]
        point, extent = in_points(points[[number - 1]])[0], _extent_of(lines)
        offset = _free_place(point, extent, size, obstacles, boxes)
        boxes = np.vstack([boxes, _boxes_of_label(point, offset, extent)])
        ax.annotate(
            "\n".join(lines), points[number - 1], tuple(offset), textcoords="offset points",
            ha="center", va="center", multialignment="left", fontsize=8.5,
            zorder=4 + 1 / number,  # A line that must cross an earlier label passes behind it.
            bbox={"boxstyle": "round,pad=0.3", "fc": "white", "ec": style.GREY, "lw": 0.6},
            arrowprops={"arrowstyle": "-", "color": "black", "lw": 0.7, "shrinkA": 0, "shrinkB": 6},
        ).set_in_layout(False)  # fmt: skip


def _describe_pick(number: int, changes: list[Change]) -> list[str]:
    moves = [
        f"{style.literal(change.name, 22)}: {style.literal(change.before, 14)} → "
        f"{style.literal(change.after, 14)}"
        for change in changes
        if change.is_action
    ] or ["no change"]
    if len(moves) > _MOST_LINES:
        moves = [*moves[: _MOST_LINES - 1], f"and {len(moves) - _MOST_LINES + 1} more"]
    return [f"{number}. {moves[0]}", *(f"    {move}" for move in moves[1:])]


def _extent_of(lines: list[str]) -> Floats:
    """Half the width and half the height of a label, in points."""
    return (
        np.array([_LETTER_WIDTH * max(map(len, lines)), _LINE_HEIGHT * len(lines)]) / 2
        + _PADDING / 2
    )


def _free_place(
    point: Floats, extent: Floats, size: Floats, obstacles: Floats, boxes: Floats
) -> Floats:
    """The offset of the nearest place for a label that is inside the axes and covers least.

    The ``boxes`` are the picks and the earlier labels, each as a centre and an extent.
    """
    shares = (1, 0, -1, 0.5, -0.5)
    directions = np.array([(a, b) for a in shares for b in shares if 1 in (abs(a), abs(b))])
    offsets = np.vstack([directions * (extent + distance) for distance in _LABEL_DISTANCES])
    centres = point + offsets
    is_covered = (abs(centres[:, None] - obstacles) < extent + _PADDING).all(axis=2)
    own = np.array([_boxes_of_label(point, offset, extent) for offset in offsets])[:, :, None]
    overlaps = (abs(own[..., 0, :] - boxes[:, 0]) < own[..., 1, :] + boxes[:, 1]).all(axis=3)
    clashes = np.any(overlaps, axis=1).sum(axis=1)
    overhang = np.maximum(abs(centres - size / 2) + extent - size / 2, 0).sum(axis=1)
    return offsets[np.lexsort((is_covered.sum(axis=1), clashes, overhang))[0]]


def _boxes_of_label(point: Floats, offset: Floats, extent: Floats) -> Floats:
    """The label's own box, and small ones along its line, from outside the pick's ring."""
    along = np.linspace(2 * _PADDING / np.hypot(*offset), 1, 16)[:, None] * offset
    return np.array([(point + offset, extent), *((point + step, (1, 1)) for step in along)])


def _scale_axis(ax: Axes, which: str, values: pd.Series, valid: Mask, question: Question) -> None:
    from matplotlib.ticker import MaxNLocator

    axis = ax.xaxis if which == "x" else ax.yaxis
    # The user's own units may be negative, and are best read on a linear axis.
    is_distance = values.name == "distance" and not question.has_own_effort
    if values.name == "n_changes":
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    elif is_distance and valid.any() and values.max() > 20 * values[valid].min() > 0:
        # The closest rows matter most, and a linear axis would squeeze them into its corner.
        knee = 10 ** np.floor(np.log10(values[valid].min()))
        rescale = ax.set_xscale if which == "x" else ax.set_yscale
        rescale("symlog", linthresh=knee, linscale=0.7)
        axis.set_major_formatter("{x:g}")
        ax.set(**{f"{which}lim": (-0.2 * knee, 1.3 * values.max())})
    else:
        axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
