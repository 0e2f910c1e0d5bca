"""``ParetoSet``, the result of ``Explainer.explain``: the whole front for one row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from moc.common.checks import spellchecked
from moc.common.examples import FRONT, examples_start_with
from moc.common.numerals import Format
from moc.problem.objectives import STANDARD_NAMES, hypervolume, reference_point
from moc.results import storage
from moc.results.counterfactuals import Counterfactuals
from moc.results.result import HISTORY, Result, Status
from moc.views import summary
from moc.views.front_page import front_page
from moc.views.plots import objectives
from moc.views.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@examples_start_with(FRONT)
@spellchecked
class ParetoSet(Counterfactuals):
    """The whole front for one row, as ``Explainer.explain`` returns it.

    Valid rows come first, closest first, and then the near misses.

    Examples
    --------
    >>> front.status, len(front.valid) < len(front)
    ('found', True)
    """

    def __init__(self, result: Result) -> None:
        nearest_miss = None if result.is_answered else result.take(slice(1))
        super().__init__(result, nearest_miss, front_only=True)

    def _summary(self) -> summary.Summary:
        return summary.of_front(self._choices)

    def _default_picks(self) -> Result:
        return self.select(3)._result

    @property
    def status(self) -> Status:
        """``"found"``, ``"already_met"``, ``"none_found"`` or ``"none_exists"``.

        In a batch, a row that raised an error is ``"failed"``.

        Examples
        --------
        >>> explainer.explain(row, moc.Value(at_least=99)).status
        'none_exists'
        """
        return self._choices.status

    @property
    def was_read(self) -> bool:
        """Whether the search ran on the compiled model: see ``Explainer.reading``.

        Examples
        --------
        >>> front.was_read
        False
        """
        return self._choices.was_read

    @property
    def history(self) -> pd.DataFrame:
        """A frame with the state of the front after each batch of scored rows, and at the end.

        Examples
        --------
        >>> front.history.closest_distance.tolist()[-1]
        0.05
        """
        history = pd.DataFrame(self._choices.history, columns=list(HISTORY), copy=True)
        return history.astype(HISTORY).rename_axis("generation")

    @property
    def proof(self) -> pd.DataFrame | None:
        """What ``Search(exact=True)`` proved, with a line per cap on the changes; otherwise None.

        With at most ``max_changes`` changes, the closest answer on the front has this ``distance``,
        which is infinite if there is none. No allowed row has less than ``lower_bound``. Where the
        two are equal, nothing closer exists, or nothing at all. The last line has the question's
        own cap, which by default is the number of features.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier(random_state=0).fit(data, data.income > 25)
        >>> moc.Explainer(tree, data).explain(row, True, search=moc.Search(exact=True)).proof
           max_changes  distance  lower_bound
        0            1    0.0875       0.0875
        1            2    0.0875       0.0875
        """
        if (proof := self._choices.proof) is None:
            return None
        columns = {"distance": proof.distances, "lower_bound": proof.lower_bounds}
        return pd.DataFrame({"max_changes": proof.caps, **columns})

    def hypervolume(self, reference: Sequence[float] | None = None) -> float:
        """The volume that the front dominates, up to a reference point.

        Parameters
        ----------
        reference
            One number per objective, or for the four standard ones. The default is the original
            row's gap (1 if it has none), a distance of 1, the number of features, and 1.
            With a function as effort, the distance is the sum of each feature's dearest move.

        Returns
        -------
        float

        Examples
        --------
        >>> 0 < front.hypervolume([1, 1, 2, 1]) < 1
        True
        """
        result = self._result
        point = reference_point(
            result.question.gap, len(result.original.x), result.question.large_effort or 1
        )
        if reference is not None:
            point = np.asarray(reference, dtype=float)
            names = result.question.objectives
            if (
                point.shape not in ((len(names),), (len(STANDARD_NAMES),))
                or not np.isfinite(point).all()
            ):
                raise ValueError(f"reference needs one finite number for each of {names}.")
        return hypervolume(result.objectives, point)

    def plot_convergence(self, y: str = "hypervolume", *, ax: Axes | None = None) -> Axes:
        """A column of ``history`` against the rows scored so far.

        Parameters
        ----------
        y
            The column.
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> ax = front.plot_convergence("closest_distance")
        """
        return objectives.plot_convergence(self.history, self._choices.question, y, ax)

    def to_html(
        self,
        *,
        names: Mapping[Any, str] | None = None,
        units: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Format] | None = None,
        levels: Mapping[Any, Mapping[Any, str]] | None = None,
        include_data_rows: bool = False,
    ) -> str:
        """One self-contained page on which a reader explores the valid counterfactuals.

        Parameters
        ----------
        names, units, formats, levels
            As for ``to_text``.
        include_data_rows
            Keep the counterfactuals that equal a row of the data, which are other people's records.

        Returns
        -------
        str

        Examples
        --------
        >>> front.to_html(names={"debt": "what you owe"})[:15]
        '<!DOCTYPE html>'
        """
        wording = Wording(self._result.question, names, units, formats, levels)
        return front_page(self._choices, wording, include_data_rows)

    def to_json(self) -> str:
        """Strict, versioned JSON, with the target, constraints, seed and package versions.

        Returns
        -------
        str

        Examples
        --------
        >>> front.to_json()[:37]
        '{"format":"moc.ParetoSet","version":2'
        """
        return storage.to_json(self._choices)

    @classmethod
    def from_json(cls, text: str | bytes) -> ParetoSet:
        """Restore exactly what ``to_json`` stored.

        Parameters
        ----------
        text
            The JSON itself, from this release or an earlier one.

        Returns
        -------
        ParetoSet

        Examples
        --------
        >>> moc.ParetoSet.from_json(front.to_json()).rows.equals(front.rows)
        True
        """
        return cls(storage.from_json(text, storage.FRONT))
