"""A few plans for the person concerned."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import Ints
from moc.common.checks import spellchecked
from moc.common.examples import ADVICE, examples_start_with
from moc.common.numerals import Format
from moc.problem.objectives import DISTANCE
from moc.results import storage
from moc.results.counterfactuals import Counterfactuals
from moc.results.pareto_set import ParetoSet
from moc.results.result import Result, Status
from moc.views import advice, summary
from moc.views.wording import Wording


@examples_start_with(ADVICE)
@spellchecked
class Advice(Counterfactuals):
    """Up to ``k`` plans, best first, as ``Explainer.advise`` returns them.

    Each meets the target, and none contradicts another. Their ``distance`` is their effort. Any
    part of them, such as ``advice[0]``, is ``Advice`` too.

    Examples
    --------
    >>> advice.rows
       income  debt
    0      31     8
    1      20     3
    """

    def __init__(self, whole: Result) -> None:
        assert whole.plans is not None
        self._whole, self._plans = whole, whole.plans
        super().__init__(whole.take(whole.plans.positions))

    def _shown(self, positions: Ints) -> Advice:
        return Advice(replace(self._whole, plans=self._plans.take(positions)))

    _chosen = _shown

    def _summary(self) -> summary.Summary:
        return summary.of_advice(self._whole, self._plans)

    @property
    def status(self) -> Status:
        """As for ``ParetoSet``. ``"found"`` says that there is a plan, not that it is sturdy.

        Examples
        --------
        >>> advice.status
        'found'
        """
        return self._whole.status

    @property
    def effort(self) -> pd.Series:
        """Per plan: the sum of its shifts in percentile, from 0 to 1 each, and 0.3 per new level.

        Examples
        --------
        >>> advice.effort.round(2).tolist()
        [0.41, 0.48]
        """
        return pd.Series(self._result.objectives[:, DISTANCE], name="effort", copy=True)

    @property
    def sturdy(self) -> pd.Series:
        """Per plan: whether it passed the checks. Others are offered only if none did.

        Examples
        --------
        >>> advice.sturdy.tolist()
        [True, True]
        """
        return pd.Series(self._plans.sturdy, name="sturdy", copy=True)

    @property
    def front(self) -> ParetoSet:
        """The whole front from which the plans were chosen, with effort as its ``distance``.

        Its valid rows have the margin that the plans have, but not their other checks.

        Examples
        --------
        >>> len(advice.front) > len(advice)
        True
        """
        return ParetoSet(replace(self._whole, plans=None))

    @property
    def valid(self) -> Advice:
        """All of the plans.

        Examples
        --------
        >>> len(advice.valid) == len(advice)
        True
        """
        return self

    def changes(self) -> pd.DataFrame:
        """One line per changed cell, with the range that was checked.

        Returns
        -------
        DataFrame
            As for ``Counterfactuals``, and ``up_to``: the values that were tried from ``after``
            to there met the target. It is None for a level, a fill and a consequence.

        Examples
        --------
        >>> advice.changes()[["feature", "before", "after", "up_to"]]
          feature before after up_to
        0  income     20    31    50
        1    debt      8     3     0
        """
        features = self._result.original.schema.features
        plans, positions = np.nonzero(self._result.kinds)
        ends = [
            None if np.isnan(end) else features[j].value(end)
            for j, end in zip(positions, self._plans.up_to[plans, positions], strict=True)
        ]
        return super().changes().assign(up_to=pd.Series(ends, dtype=object))

    def to_text(
        self,
        *,
        names: Mapping[Any, str] | None = None,
        units: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Format] | None = None,
    ) -> str:
        """The plans as things to do; or, if there is none, what stands in the way.

        Parameters
        ----------
        names, units, formats
            As for ``Counterfactuals.to_text``.

        Returns
        -------
        str

        Examples
        --------
        >>> print(advice.to_text(names={"prediction": "the score"}))
        Now the score is 4. Any one of these plans would make it at least 10:
        1. Raise income from 20 to at least 31 (checked up to 50).
        2. Lower debt from 8 to at most 3 (checked down to 0).
        """
        wording = Wording(self._whole.question, names, units, formats)
        return "\n".join(advice.lines(self._whole, self._plans, wording))

    def to_json(self) -> str:
        """Strict, versioned JSON, with the plans and their front.

        Returns
        -------
        str

        Examples
        --------
        >>> advice.to_json()[:34]
        '{"format":"moc.Advice","version":1'
        """
        return storage.to_json(self._whole)

    @classmethod
    def from_json(cls, text: str | bytes) -> Advice:
        """Restore exactly what ``to_json`` stored.

        Parameters
        ----------
        text
            The JSON itself.

        Returns
        -------
        Advice

        Examples
        --------
        >>> moc.Advice.from_json(advice.to_json()).changes().equals(advice.changes())
        True
        """
        return cls(storage.from_json(text, storage.ADVICE))
