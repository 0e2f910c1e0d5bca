"""Which features change, how often, and in which direction."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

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
