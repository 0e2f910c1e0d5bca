"""A path from a row to a counterfactual, as users hold it."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from moc.common.checks import spellchecked
from moc.data.gower import differences
from moc.models.adapter import Model
from moc.paths.finder import PathFinder
from moc.paths.ground import MOST_FEATURES, survey
from moc.paths.plot import plot_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@spellchecked
class Path:
    """Short steps through populated ground, as ``Explainer.path`` returns them.

    The rows on the way come from real people's records; a path holds no others. If there is no
    such chain, ``found`` is false, ``rows`` is empty and the lengths are infinite.

    Examples
    --------
    >>> explainer, row = loan_example()
    >>> path = explainer.path(row, {"income": 40, "debt": 10, "job": "part"})
    >>> path.found, path.predictions.iloc[[0, -1]].tolist()
    (True, ['bad', 'good'])
    """

    def __init__(self, finder: PathFinder, counterfactual: pd.DataFrame, model: Model) -> None:
        original = finder.space.original
        goal = original.encode_variations(counterfactual)[0]
        between, self._obstacle = finder.find(goal)
        self._schema, self._chain = original.schema, np.vstack([original.x, between, goal])
        self._rows = counterfactual[:0].reset_index(drop=True)
        if self.found:
            earlier = original.decoder().decode(self._chain[:-1])
            self._rows = pd.concat([earlier, counterfactual], ignore_index=True)
        self._predictions, self._probabilities = model.outputs(self._rows)
        self._steps = differences(self._chain[1:], self._chain[:-1], finder.scale).mean(axis=1)
        moved = differences(goal, original.x, finder.scale)
        self._moved_most: list[int] = np.argsort(-moved, kind="stable").tolist()
        drawn = {j: self._schema.features[j] for j in self._moved_most[:MOST_FEATURES]}
        self._ground = survey(finder.data, drawn, self._chain)

    def __bool__(self) -> bool:
        return self.found

    def __repr__(self) -> str:
        if not self.found:
            return f"No path: {self._obstacle}."
        return (
            f"Path of {len(self._steps)} step(s): length {self.length:.3g}, "
            f"longest step {self.longest_step:.3g}"
        )

    @property
    def found(self) -> bool:
        """Whether there is a chain. This is also the path's truth value."""
        return not self._obstacle

    @property
    def rows(self) -> pd.DataFrame:
        """From the original to the counterfactual, with the columns and dtypes of the data."""
        return self._rows.copy()

    @property
    def predictions(self) -> pd.Series:
        """What the (first) model predicts for each row."""
        return self._predictions.copy()

    @property
    def probabilities(self) -> pd.DataFrame:
        """One column per class; none if the model gives no probabilities."""
        return self._probabilities.copy()

    @property
    def length(self) -> float:
        """The sum of the steps' unweighted Gower distances."""
        return float(self._steps.sum()) if self.found else math.inf

    @property
    def longest_step(self) -> float:
        """The unweighted Gower distance of the longest step."""
        return float(self._steps.max()) if self.found else math.inf

    def plot(
        self, x: Hashable | None = None, y: Hashable | None = None, *, ax: Axes | None = None
    ) -> Axes:
        """The path in two features, over the density of the data."""
        named = [None if name is None else self._schema.position(name, "plot") for name in (x, y)]
        spare = iter(sorted([j for j in self._moved_most if j not in named][: named.count(None)]))
        pair = [next(spare, 0) if j is None else j for j in named]
        return plot_path(self._schema, self._chain, self.found, self._ground, pair, ax)
