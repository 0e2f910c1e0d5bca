"""What all plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, VERMILION, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#8C8C8C"
RAMP = "viridis"

TITLES = {
    "target_gap": "gap to the target",
    "distance": "distance from the original",
    "n_changes": "number of changes",
    "data_distance": "distance to the data",
}


def axes(ax: Axes | None, width: float = 7.5, height: float = 4.8) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: Any, width: int = 36) -> str:
    """A user's text as a label: one line of bounded length, never read as a formula."""
    text = " ".join(str(text).split())
    if len(text) > width:  # names often differ only at their ends
        text = f"{text[: width * 3 // 5]}…{text[-(width * 2 // 5 - 1) :]}"
    return text.replace("$", r"\$")


def legend_below(ax: Axes, columns: int = 4, drop: float = 38) -> None:
    """A legend ``drop`` points under the axes, where it covers nothing."""
    from matplotlib.transforms import ScaledTranslation

    if ax.get_legend_handles_labels()[0]:
        below = ax.transAxes + ScaledTranslation(0, -drop / 72, ax.figure.dpi_scale_trans)
        ax.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=below,
            ncols=columns,
            frameon=False,
            fontsize="small",
        )


def say_empty(ax: Axes, message: str) -> Axes:
    ax.text(0.5, 0.5, message, ha="center", va="center", color=GREY, transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
    return ax
