"""Plots of what the counterfactuals change: bars per feature, and parallel coordinates."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats
from moc.data.features import Feature
from moc.problem.objectives import DISTANCE
from moc.results.result import ACTION, CONSEQUENCE, Result
from moc.views.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BARS = {
    "decrease": (style.ORANGE, "///"),
    "increase": (style.BLUE, ""),
    "other value": (style.GREEN, "..."),
    "follows as a consequence": ("#CCCCCC", ""),
}
_MOST_LEVELS_NAMED = 6
_PLACE_OF_MISSING = -0.16


def plot_changes(result: Result, max_features: int, ax: Axes | None) -> Axes:
    shown, noun = style.valid_or_all(result)
    original, directions = shown.original, shown.directions
    directed = original.has_direction
    counts = {
        "decrease": (directions < 0).sum(axis=0),
        "increase": ((directions > 0) & directed).sum(axis=0),
        "other value": ((shown.kinds == ACTION) & ~directed).sum(axis=0),
        "follows as a consequence": (shown.kinds == CONSEQUENCE).sum(axis=0),
    }
    shares = pd.DataFrame(counts, pd.Index(original.schema.names, tupleize_cols=False))
    return stacked_shares(shares / max(len(shown), 1), f"share of {noun}", max_features, ax)


def stacked_shares(shares: pd.DataFrame, label: str, most: int, ax: Axes | None) -> Axes:
    """A bar per feature, the longest on top. The columns of ``shares`` are kinds of change."""
    totals = shares.sum(axis=1).to_numpy()
    order, left_out = style.most_frequent(totals, most)
    ax = style.axes(ax, height=style.height_for(len(order)))
    ax.set_xlabel(label + left_out)
    if not len(order):
        return style.say_empty(ax, "no changes")
    shares = shares.iloc[order]
    starts = shares.cumsum(axis=1) - shares
    for kind, widths in shares.items():
        if widths.any():
            colour, hatch = _BARS[kind]
            ax.barh(
                range(len(order)), widths, 0.7, starts[kind],
                color=colour, hatch=hatch, edgecolor="white", label=kind,
            )  # fmt: skip
    style.label_rows(ax, shares.index)
    style.as_percent(ax)
    style.legend_below(ax, drop=50 if left_out else 38)
    return ax


def plot_parallel(result: Result, max_features: int, ax: Axes | None) -> Axes:
    """Draw parallel coordinates. The features run down the page, where long names have room."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.collections import LineCollection

    shown, noun = style.valid_or_all(result)
    closest_on_top = np.argsort(-shown.objectives[:, DISTANCE], kind="stable")
    shown = shown.take(closest_on_top)
    order, left_out = style.most_frequent(np.count_nonzero(shown.kinds, axis=0), max_features)
    ax = style.axes(ax, width=9, height=style.height_for(len(order), each=0.45))
    ax.set_xlabel(noun + left_out)
    if not len(order):
        return style.say_empty(ax, "no changes")

    features = shown.original.schema.features
    values = np.vstack([shown.original.x, shown.matrix])
    xs = np.column_stack(
        [_draw_axis(ax, y, features[j], values[:, j]) for y, j in enumerate(order)]
    )
    ys = np.broadcast_to(np.arange(len(order)), xs.shape)
    distance = shown.objectives[:, DISTANCE]
    is_crowded = len(shown) > 30
    lines = LineCollection(
        list(np.stack([xs[1:], ys[1:]], axis=2)), array=distance, cmap=style.RAMP,
        linewidths=0.6 if is_crowded else 1.6, alpha=0.35 if is_crowded else 0.9,
    )  # fmt: skip
    ax.add_collection(lines)
    kinds = shown.kinds[:, order]
    colours = lines.to_rgba(np.broadcast_to(distance[:, None], kinds.shape).ravel())
    for follows, shape, label in ((False, "o", "action"), (True, "D", "consequence")):
        cells = ((kinds != 0) & ((kinds == CONSEQUENCE) == follows)).ravel()
        if cells.any():
            ax.scatter(
                xs[1:].ravel()[cells], ys[1:].ravel()[cells], 8 if is_crowded else 36,
                colours[cells], marker=shape, label=label, zorder=3,
            )  # fmt: skip
    ax.plot(xs[0], ys[0], "s--", color=style.VERMILION, markersize=5, label="original", zorder=4)

    style.label_rows(ax, [features[j].name for j in order])
    ax.set(xticks=[], xlim=(min(xs.min(), 0) - 0.07, 1.04))
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.tick_params(length=0)
    opaque = ScalarMappable(lines.norm, lines.cmap)
    ax.figure.colorbar(opaque, ax=ax, label=style.titles(result.question)["distance"], aspect=30)
    style.legend_below(ax, drop=30 if left_out else 18)
    return ax


def _draw_axis(ax: Axes, y: int, feature: Feature, codes: Floats) -> Floats:
    """Draw one feature's axis, and return where on it each code lies."""
    present = np.unique(codes[codes != MISSING])
    marks = present[[0, -1]] if feature.is_number and len(present) > 1 else present
    spots = np.linspace(0, 1, len(marks)) if len(marks) > 1 else np.full(len(marks), 0.5)
    labels = dict(zip(spots, marks, strict=True))
    if len(marks) > _MOST_LEVELS_NAMED:  # Only the commonest levels are named, well apart.
        counts = (codes[:, None] == marks).sum(axis=0)
        parts = np.array_split(np.arange(len(marks)), 5)[::2]
        labels = {spots[i]: marks[i] for i in (part[counts[part].argmax()] for part in parts)}
    if MISSING in codes:
        labels[_PLACE_OF_MISSING] = MISSING
    ax.hlines(y, 0, 1, color="#CCCCCC", linewidth=1, zorder=0)
    for spot, code in labels.items():
        ax.annotate(
            style.tick(feature, code), (spot, y), (0, 6), textcoords="offset points",
            ha={0: "left", 1: "right"}.get(spot, "center"), fontsize=7 if len(labels) > 3 else 8,
            bbox={"fc": "white", "ec": "none", "alpha": 0.75, "pad": 0.5}, zorder=5,
        )  # fmt: skip
    return np.where(codes == MISSING, _PLACE_OF_MISSING, np.interp(codes, marks, spots))
