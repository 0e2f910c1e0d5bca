"""The whole front for one row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from moc.common.checks import spellchecked
from moc.common.numerals import Format
from moc.problem.objectives import OBJECTIVES, hypervolume, reference_point
from moc.results import storage
from moc.results.counterfactuals import Counterfactuals
from moc.results.result import HISTORY, Result, Status
from moc.views import page, summary
from moc.views.plots import convergence
from moc.views.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@spellchecked
class ParetoSet(Counterfactuals):
    """The whole front for one row: valid rows first, closest first, then the near misses."""

    def __init__(self, result: Result) -> None:
        super().__init__(result, None if result.is_answered else result.take(slice(1)))

    @property
    def _result(self) -> Result:
        return self._choices.front

    def _summary(self) -> summary.Summary:
        return summary.of_front(self._choices)

    def _default_picks(self) -> Result:
        return self.select(3)._result

    @property
    def status(self) -> Status:
        """``"found"``, ``"already_met"``, ``"none_found"`` or ``"none_exists"``.

        In a batch, a row that raised an error is ``"failed"``.
        """
        return self._choices.status

    @property
    def history(self) -> pd.DataFrame:
        """The state of the front after each generation, and at the end."""
        history = pd.DataFrame(self._choices.history, columns=list(HISTORY), copy=True)
        return history.astype(HISTORY).rename_axis("generation")

    def hypervolume(self, reference: Sequence[float] | None = None) -> float:
        """The volume that the front dominates, up to a reference point.

        The default point is the original row's gap (1 if it has none), a distance of 1, the
        number of features, and a data distance of 1.
        """
        result = self._result
        point = reference_point(result.question.gap, len(result.original.x))
        if reference is not None:
            point = np.asarray(reference, dtype=float)
            if point.shape != (len(OBJECTIVES),) or not np.isfinite(point).all():
                raise ValueError(f"reference needs one finite number for each of {OBJECTIVES}.")
        return hypervolume(result.objectives, point)

    def plot_convergence(self, y: str = "hypervolume", *, ax: Axes | None = None) -> Axes:
        """A column of ``history`` against the rows scored so far."""
        return convergence.plot_convergence(self.history, y, ax)

    def to_html(
        self,
        *,
        names: Mapping[Any, str] | None = None,
        units: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Format] | None = None,
        include_data_rows: bool = False,
    ) -> str:
        """One self-contained page on which a reader explores the valid counterfactuals.

        Those that equal a row of the data are other people's records, and are left out unless
        ``include_data_rows`` is set. The other options are those of ``to_text``.
        """
        wording = Wording(self._result.question, names, units, formats)
        return page.page(self._choices, wording, include_data_rows)

    def to_json(self) -> str:
        """Strict, versioned JSON, with the target, constraints, seed and package versions."""
        return storage.to_json(self._choices)

    @classmethod
    def from_json(cls, text: str | bytes) -> ParetoSet:
        """Restore exactly what ``to_json`` stored."""
        return cls(storage.from_json(text))
