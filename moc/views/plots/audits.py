"""Plots of the audits of a batch. Each states the denominator of its shares."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from moc.common.checks import require_known
from moc.views.plots import style
from moc.views.plots.features import stacked_shares

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MEASURES = {
    "share_need": ("share who need a change", "n_rows"),
    "share_found": ("share of those who have a strategy", "n_need"),
    "distance": ("mean distance of the closest strategy", "n_found"),
    "n_changes": ("mean changes in the closest strategy", "n_found"),
}
EFFORT_MEASURES = MEASURES | {"distance": ("mean effort of the cheapest plan", "n_found")}


def plot_feature_counts(table: pd.DataFrame, max_features: int, ax: Axes | None) -> Axes:
    kinds = {"decrease": "decrease", "increase": "increase", "other value": "other"}
    shares = pd.DataFrame({kind: table[f"reliance_{name}"] for kind, name in kinds.items()})
    label = "mean share of a person's strategies that use the feature"
    ax = stacked_shares(shares.set_axis(table["feature"]), label, max_features, ax)
    ax.set_title(_denominators(table.iloc[0]), fontsize="medium")
    return ax


def plot_by_group(
    table: pd.DataFrame,
    measure: str | None,
    ax: Axes | None,
    measures: Mapping[str, tuple[str, str]],
) -> Any:
    """Draw one measure or all. ``measures`` has each one's title and denominator column."""
    height = style.height_for(len(table), each=0.4)
    if measure is not None:
        require_known(measure, measures, "measure", "plot_by_group")
        return _draw_measure(table, measure, *measures[measure], style.axes(ax, height=height))
    import matplotlib.pyplot as plt

    n_rows = len(measures) // 2
    size = 11, n_rows * (height - 1) + 1
    panels = plt.subplots(n_rows, 2, figsize=size, layout="constrained")[1]
    for panel, name in zip(panels.flat, measures, strict=True):
        _draw_measure(table, name, *measures[name], style.axes(panel))
    return panels


def _draw_measure(
    table: pd.DataFrame, measure: str, title: str, denominator: str, ax: Axes
) -> Axes:
    ax.set_xlabel(f"{title}, with its interval")
    if table.empty:
        return style.say_empty(ax, "no rows")
    rows = np.arange(len(table))
    ax.hlines(rows, table[f"{measure}_low"], table[f"{measure}_high"], style.BLUE, clip_on=False)
    ax.plot(table[measure], rows, "o", color=style.BLUE, clip_on=False)
    names = [
        ", ".join("missing" if pd.isna(part) is True else str(part) for part in group)
        for group in table.index.to_frame().itertuples(index=False)
    ]
    style.label_rows(ax, names, [f" (n = {count:,})" for count in table[denominator]])
    is_signed = (table[[measure, f"{measure}_low"]] < 0).any(axis=None)
    ax.set_xlim(None if is_signed else 0, 1 if title.startswith("share") else None)
    if title.startswith("share"):
        style.as_percent(ax)
    return ax


def plot_surprises(
    table: pd.DataFrame,
    expected: Mapping[Hashable, str],
    counts: Mapping[str, int],
    ax: Axes | None,
) -> Axes:
    people = [table["position"][table["feature"].isin([name])].nunique() for name in expected]
    ax = style.axes(ax, height=style.height_for(len(expected), each=0.4))
    bars = ax.barh(
        range(len(people)), np.divide(people, max(counts["n_need"], 1)), 0.6, color=style.VERMILION
    )
    ax.bar_label(bars, [f"{count:,}" for count in people], padding=3)
    style.label_rows(ax, expected, [f" (should {direction})" for direction in expected.values()])
    ax.set(xlim=(0, 1), xlabel="share with a strategy that moves it against the expected direction")
    ax.set_title(_denominators(counts), fontsize="medium")
    style.as_percent(ax)
    return ax


def _denominators(counts: Any) -> str:
    return (
        f"{counts['n_need']:,} of {counts['n_rows']:,} rows need a change; "
        f"{counts['n_need'] - counts['n_found']:,} of them have no answer"
    )
