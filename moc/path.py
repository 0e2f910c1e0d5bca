"""A route from a row to a counterfactual, as users hold it."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from moc.arrays import Floats
from moc.checks import spellchecked
from moc.objectives.gower import differences
from moc.objectives.model import Model
from moc.results.route import Route
from moc.results.surface import sample_for_drawing
from moc.search.route import RouteFinder
from moc.space.region import Region
from moc.views.plots.route import plot_route

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@spellchecked
class Path:
    """Short steps through populated ground. The rows on the way come from real people's records.

    If there is no such chain, ``found`` is false, ``rows`` is empty and the lengths are infinite.
    """

    def __init__(self, route: Route) -> None:
        self._route = route

    def __bool__(self) -> bool:
        return self.found

    def __repr__(self) -> str:
        if not self.found:
            return f"No path: {self._route.obstacle}."
        return (
            f"Path of {len(self._route.steps)} step(s): length {self.length:.3g}, "
            f"longest step {self.longest_step:.3g}"
        )

    @property
    def found(self) -> bool:
        return not self._route.obstacle

    @property
    def rows(self) -> pd.DataFrame:
        """From the original to the counterfactual."""
        return self._route.rows.copy()

    @property
    def predictions(self) -> pd.Series:
        """What the (first) model predicts for each row."""
        return self._route.predictions.copy()

    @property
    def probabilities(self) -> pd.DataFrame:
        """One column per class; none if the model gives no probabilities."""
        return self._route.probabilities.copy()

    @property
    def length(self) -> float:
        """The sum of the steps' unweighted Gower distances."""
        return float(self._route.steps.sum()) if self.found else math.inf

    @property
    def longest_step(self) -> float:
        return float(self._route.steps.max()) if self.found else math.inf

    def plot(
        self, x: Hashable | None = None, y: Hashable | None = None, *, ax: Axes | None = None
    ) -> Axes:
        """The route over the data, in two features: by default those that move most."""
        return plot_route(self._route, x, y, ax)


def find_path(
    region: Region,
    counterfactual: pd.DataFrame,
    data: Floats,
    scale: Floats,
    max_step: float | None,
    model: Model,
) -> Path:
    original = region.original
    goal = original.encode_variations(counterfactual)[0]
    finder = RouteFinder(region, data, scale, max_step)
    chain, rows = np.empty((0, len(goal))), counterfactual[:0]
    if finder.breaks_constraints(goal):
        obstacle = "the counterfactual itself breaks the constraints"
    elif (between := finder.find(goal)) is None:
        obstacle = (
            f"no chain of steps within {finder.radius:.3g} leads through the data to the "
            "counterfactual. A larger max_step may find one"
        )
    else:
        obstacle, chain = "", np.vstack([original.x, between, goal])
        rows = pd.concat([original.decoder().decode(chain[:-1]), counterfactual], ignore_index=True)
    route = Route(
        original.schema,
        np.vstack([original.x, goal]),
        chain,
        rows,
        differences(chain[1:], chain[:-1], scale).mean(axis=1),
        *model.outputs(rows),
        obstacle,
        sample_for_drawing(data),
    )
    return Path(route)
