"""How the front improved as the search went on."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from moc.common.checks import require_known
from moc.views.plots import style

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
