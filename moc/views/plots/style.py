"""The colours, labels and layout that all plots share."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints
from moc.common.checks import whole_number
from moc.data.features import Feature
from moc.results.result import Question, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, VERMILION, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#8C8C8C"
RAMP = "viridis"

_TITLES = {
    "target_gap": "gap to the target",
    "distance": "distance from the original",
    "n_changes": "number of changes",
    "data_distance": "distance to the data",
}


def titles(question: Question, width: int = 44) -> dict[str, str]:
    """The label of each objective. The user's own names are cut to ``width``."""
    own = question.own_objectives
    effort = {"distance": "effort"} if question.has_own_effort else {}
    return _TITLES | effort | dict(zip(own, distinct(own, width), strict=True))


def axes(ax: Axes | None, width: float = 7.5, height: float = 4.8) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: Any, width: int = 36) -> str:
    """A user's text as a label: one line of bounded length, never read as a formula."""
    text = " ".join(str(text).split())
    if len(text) > width:  # The middle is cut, as names often differ only at their ends.
        text = f"{text[: width * 3 // 5]}…{text[-(width * 2 // 5 - 1) :]}"
    return text.replace("$", r"\$")


def distinct(names: Iterable[Any], width: int = 36) -> list[str]:
    """Labels for the names. Names that shortening would make alike keep the part that differs."""
    texts = [str(name) for name in names]
    labels = [literal(text, width) for text in texts]

    def own_part(text: str, label: str) -> str:
        twins = [t for t, other in zip(texts, labels, strict=True) if other == label and t != text]
        if not twins:
            return label
        head = width // 4
        shared = max(n for n in range(len(text) + 1) for twin in twins if twin[:n] == text[:n])
        return literal(f"{text[:head]}…{text[max(shared - head, head) :]}", width)

    return list(map(own_part, texts, labels))


def legend_below(ax: Axes, columns: int = 4, drop: float = 38, handles: Any = None) -> None:
    """A legend ``drop`` points under the axes, where it covers nothing."""
    from matplotlib.transforms import ScaledTranslation

    if handles := handles or ax.get_legend_handles_labels()[0]:
        below = ax.transAxes + ScaledTranslation(0, -drop / 72, ax.figure.dpi_scale_trans)
        ax.legend(
            handles=handles,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=below,
            ncols=columns,
            columnspacing=1.4,
            handlelength=1.2,
            frameon=False,
            fontsize="small",
        )


def say_empty(ax: Axes, message: str) -> Axes:
    ax.text(0.5, 0.5, message, ha="center", va="center", color=GREY, transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
    return ax


def as_percent(ax: Axes) -> None:
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


def height_for(n_rows: int, each: float = 0.28) -> float:
    return max(2.8, 1.5 + each * n_rows)


def label_rows(ax: Axes, names: Iterable[Any], notes: Iterable[str] = ()) -> None:
    """Name the rows at y = 0, 1, ..., from the top."""
    labels = [name + note for name, note in zip_longest(distinct(names), notes, fillvalue="")]
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)


def most_frequent(counts: Floats, most: int) -> tuple[Ints, str]:
    """The positions of the largest counts above 0, and a note if some were left out."""
    n_used = int(np.count_nonzero(counts))
    order = np.argsort(-counts, kind="stable")[: min(whole_number(most, "max_features"), n_used)]
    return order, f"\n(the {most} most often changed of {n_used} features)" * (n_used > most)


def valid_or_all(result: Result) -> tuple[Result, str]:
    """The rows to draw, and a caption. Near misses are drawn only if nothing is valid."""
    if not result.is_valid.any():
        return result, f"{len(result):,} near misses"
    valid = result.take(result.is_valid)
    return valid, f"{len(valid):,} valid counterfactual{'s' * (len(valid) > 1)}"


def tick(feature: Feature, code: float) -> str:
    """An encoded value as a short label."""
    if code == MISSING:
        return "missing"
    if feature.looks_like_years:
        return f"{code:.0f}"
    if feature.is_number:
        return f"{code:,.0f}" if 1000 <= abs(code) < 1e12 else f"{code:.4g}"
    if code >= len(feature.levels):
        return "(new level)"
    level = feature.value(code)
    return literal(feature.short_levels.get(level, level), 18)
