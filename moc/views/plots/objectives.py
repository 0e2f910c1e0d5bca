"""Plots of the objectives: the trade-offs on the front, and the progress of the search."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Mask
from moc.common.checks import require_known
from moc.results.result import Result
from moc.views.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOUR_FIRST = ("n_changes", "data_distance", "distance", "target_gap")


def plot_pair(result: Result, x: str, y: str, picks: Result | None, ax: Axes | None) -> Axes:
    for name in (x, y):
        require_known(name, result.question.objectives, "objective", "plot_tradeoff")
    if x == y:
        raise ValueError(f"plot_tradeoff needs two different objectives, not {x!r} twice.")
    ax = style.axes(ax)
    colour, marker = (name for name in _COLOUR_FIRST if name not in (x, y))
    if (points := _draw(ax, result, picks, x, y, colour, marker)) is not None:
        _colour_bar(points, ax, colour)
        style.legend_below(ax, columns=4 if marker == "target_gap" else 3)
    return ax


def plot_all_pairs(result: Result, picks: Result | None) -> Any:
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(2, 3, figsize=(12, 7.5), layout="constrained")
    pairs = combinations(("distance", "n_changes", "data_distance", "target_gap"), 2)
    for ax, (x, y) in zip(panels.flat, pairs, strict=True):
        points = _draw(style.axes(ax), result, picks, x, y, "n_changes", "target_gap")
    if points is not None:
        _colour_bar(points, panels, "n_changes")
        legend = panels.flat[0].get_legend_handles_labels()
        figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False)
    return panels


def _draw(
    ax: Axes, result: Result, picks: Result | None, x: str, y: str, colour: str, marker: str
) -> Any:
    """Draws one panel, and returns its colour scale."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    ax.set(xlabel=style.TITLES[x], ylabel=style.TITLES[y])
    ax.margins(0.09)  # room for the picks' numbers
    if not len(result):
        style.say_empty(ax, "no counterfactuals")
        return None
    table, valid = result.objectives_frame(), result.is_valid
    coloured = table[colour][valid] if valid.any() else table[colour]
    low, high = coloured.min(), coloured.max()
    spare = 0.5 if colour == "n_changes" else 0 if high > low else 1e-3
    scale = ScalarMappable(Normalize(low - spare, high + spare), style.RAMP)
    size = 36 if len(table) < 100 else 16

    if not valid.all():
        misses = table[~valid]
        shade: Any = style.GREY if valid.any() else scale.to_rgba(misses[colour].to_numpy())
        ax.scatter(
            misses[x], misses[y], s=size * 0.8, color=shade, marker="x", linewidths=0.7,
            alpha=0.5 if valid.any() else 1, label="near miss",
        )  # fmt: skip
    for shape, (label, members) in zip("o^s", _marker_groups(table, marker, valid), strict=False):
        rows = table[members]
        ax.scatter(
            rows[x], rows[y], s=size, color=scale.to_rgba(rows[colour].to_numpy()), marker=shape,
            edgecolors="#333333", linewidths=0.25, label=label,
        )  # fmt: skip
    if picks is not None and len(picks):
        chosen = picks.objectives_frame()
        if picks.dominated.any():
            beaten = chosen[picks.dominated]
            ax.scatter(
                beaten[x], beaten[y], s=20, marker="D", color="#333333", label="dominated strategy"
            )
        _mark_picks(ax, chosen[x].to_numpy(), chosen[y].to_numpy())
        table = pd.concat([table, chosen])
        valid = np.concatenate([valid, picks.is_valid])
    _scale_axis(ax, "x", table[x], valid)
    _scale_axis(ax, "y", table[y], valid)
    return scale


def _marker_groups(table: pd.DataFrame, name: str, valid: Mask) -> list[tuple[str, Mask]]:
    """The valid rows, split at the median of the objective that the marker stands for."""
    if name == "target_gap" or not valid.any():
        return [("valid", valid)] if valid.any() else []
    median = table[name][valid].median()
    lower = (table[name] <= median).to_numpy()
    groups = [(f"valid, {name} ≤ {median:.2g}", lower), (f"valid, {name} > {median:.2g}", ~lower)]
    return [(label, members & valid) for label, members in groups if (members & valid).any()]


def _mark_picks(ax: Axes, xs: Floats, ys: Floats) -> None:
    ax.scatter(
        xs, ys, s=130, facecolors="none", edgecolors=style.VERMILION, linewidths=1.8,
        label="pick", zorder=3,
    )  # fmt: skip
    for count, point in enumerate(zip(xs[:9], ys[:9], strict=True)):
        angle = 0.8 + 2.1 * count  # picks often lie close together; their numbers should not
        ax.annotate(
            str(count + 1), point, (15 * np.cos(angle), 15 * np.sin(angle)),
            textcoords="offset points", ha="center", va="center", color=style.VERMILION,
            fontweight="bold", bbox={"boxstyle": "circle,pad=0.1", "fc": "white", "ec": "none"},
        )  # fmt: skip


def _scale_axis(ax: Axes, which: str, values: pd.Series, valid: Mask) -> None:
    from matplotlib.ticker import MaxNLocator

    axis = ax.xaxis if which == "x" else ax.yaxis
    if values.name == "n_changes":
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    elif values.name == "distance" and valid.any() and values.max() > 20 * values[valid].min() > 0:
        # The closest result matter most, and a linear axis would squeeze them into its corner.
        knee = 10 ** np.floor(np.log10(values[valid].min()))
        rescale = ax.set_xscale if which == "x" else ax.set_yscale
        rescale("symlog", linthresh=knee, linscale=0.7)
        axis.set_major_formatter("{x:g}")
        ax.set(**{f"{which}lim": (-0.2 * knee, 1.3 * values.max())})
    else:
        axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))


def _colour_bar(scale: Any, ax: Any, name: str) -> None:
    from matplotlib.ticker import MaxNLocator

    ticks = MaxNLocator(6, integer=name == "n_changes", min_n_ticks=1)
    np.ravel(ax)[0].figure.colorbar(scale, ax=ax, label=style.TITLES[name], ticks=ticks, aspect=30)


if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {
    "hypervolume": "hypervolume",
    "closest_distance": "distance of the closest valid counterfactual",
    "n_valid": "valid rows on the front",
    "front_size": "rows on the front",
}


def plot_convergence(history: pd.DataFrame, y: str, ax: Axes | None) -> Axes:
    require_known(y, _TITLES, "measure", "plot_convergence")
    ax = style.axes(ax, height=4)
    ax.set(xlabel="rows scored by the model", ylabel=_TITLES[y])
    if history[y].isna().all():
        return style.say_empty(ax, "nothing valid was found")
    ax.plot(history["evaluations"], history[y], "o-", color=style.BLUE, markersize=4)
    ax.set_xlim(left=0)
    ax.ticklabel_format(useOffset=False)
    return ax
