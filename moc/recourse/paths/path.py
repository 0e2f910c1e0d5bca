"""``Path``, the result of ``Explainer.path``."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from moc.common.checks import spellchecked
from moc.common.examples import PATH, examples_start_with
from moc.data.gower import differences
from moc.models.model import Model
from moc.recourse.paths.finder import PathFinder
from moc.views.plots.path import density_of, plot_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@examples_start_with(PATH)
@spellchecked
class Path:
    """Short steps through dense regions of the data, as ``Explainer.path`` returns them.

    The rows on the way come from real people's records; a path holds no others. If there is no
    such chain, ``found`` is false, ``rows`` is empty and the lengths are infinite.

    Examples
    --------
    >>> path.found, len(path.rows)
    (True, 3)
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
        self._density = density_of(finder.data, self._schema, self._moved_most, self._chain)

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
        """Whether there is a chain. This is also the path's truth value.

        Examples
        --------
        >>> explainer.path(row, {"income": 50, "debt": 0}, max_step=0.01).found
        False
        """
        return not self._obstacle

    @property
    def rows(self) -> pd.DataFrame:
        """From the original to the counterfactual, with the columns and dtypes of the data.

        Examples
        --------
        >>> path.rows.income.tolist()
        [20, 22, 30]
        """
        return self._rows.copy()

    @property
    def predictions(self) -> pd.Series:
        """What the (first) model predicts for each row.

        Examples
        --------
        >>> path.predictions.tolist()
        [4, 8, 20]
        """
        return self._predictions.copy()

    @property
    def probabilities(self) -> pd.DataFrame:
        """One column per class; none if the model gives no probabilities.

        Examples
        --------
        >>> path.probabilities.shape
        (3, 0)
        """
        return self._probabilities.copy()

    @property
    def length(self) -> float:
        """The sum of the steps' unweighted Gower distances.

        Examples
        --------
        >>> round(path.length, 2)
        0.17
        """
        return float(self._steps.sum()) if self.found else math.inf

    @property
    def longest_step(self) -> float:
        """The unweighted Gower distance of the longest step.

        Examples
        --------
        >>> round(path.longest_step, 2)
        0.13
        """
        return float(self._steps.max()) if self.found else math.inf

    def plot(
        self, x: Hashable | None = None, y: Hashable | None = None, *, ax: Axes | None = None
    ) -> Axes:
        """The path in two features, over the density of the data.

        Parameters
        ----------
        x, y
            The features on the axes; by default the two that move most. The density is drawn if
            one is among the 4 that move most, and the other among the first 16.
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> ax = path.plot("income", "debt")
        """
        named = [None if name is None else self._schema.position(name, "plot") for name in (x, y)]
        spare = iter(sorted([j for j in self._moved_most if j not in named][: named.count(None)]))
        pair = [next(spare, 0) if j is None else j for j in named]
        return plot_path(self._schema, self._chain, self.found, self._density, pair, ax)
