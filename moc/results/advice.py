"""``Advice``, the result of ``Explainer.advise``: a few plans, the reasons, and the letter."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from moc.common.arrays import Ints
from moc.common.checks import listing, spellchecked
from moc.common.examples import ADVICE, examples_start_with
from moc.common.numerals import Format
from moc.data.original import Original
from moc.problem.objectives import DISTANCE
from moc.results import storage
from moc.results.counterfactuals import Counterfactuals
from moc.results.pareto_set import ParetoSet
from moc.results.result import Reasons, Result, Status, least_chance
from moc.views import summary, text
from moc.views.letter import Letter
from moc.views.letter_page import letter_page
from moc.views.phrases import PHRASES, lacking_in
from moc.views.plots.objectives import plot_chance
from moc.views.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    1      20     2
    """

    PHRASES = PHRASES
    """Every phrase of the letter and the page, by the key under which ``phrases=`` replaces it."""

    def __init__(self, whole: Result) -> None:
        assert whole.plans is not None
        # The whole result also has the front. Only the plans are shown as rows.
        self._whole, self._plans = whole, whole.plans
        super().__init__(whole.take(whole.plans.positions))

    def _shown(self, positions: Ints) -> Advice:
        return Advice(replace(self._whole, plans=self._plans.take(positions)))

    _chosen = _shown  # ``select`` and ``strategies`` choose among the plans, and give advice too.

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
        """Per plan: the sum of its shifts in percentile, where 1 is from the lowest to the highest.

        A new level counts 0.3, and a move into a tail of the data counts extra. With a function as
        ``effort``, it is that function's value instead.

        Examples
        --------
        >>> advice.effort.round(2).tolist()
        [0.41, 0.55]
        """
        return pd.Series(self._result.objectives[:, DISTANCE], name="effort", copy=True)

    @property
    def chance(self) -> pd.Series:
        """Per plan: the probability that the model, once retrained, still accepts it.

        It is estimated from refits that the search did not see. It is NaN if the explainer has
        prototypes, ranges or under 50 rows as its data, and in advice that was stored without it.

        Examples
        --------
        >>> many = pd.DataFrame({"income": range(100)}).merge(data[["debt"]], how="cross")
        >>> lender = moc.Explainer(lambda d: d.income - 2 * d.debt, many)
        >>> bool(lender.advise(row, target).chance.min() >= 0.85)
        True
        """
        return pd.Series(self._result.chance, name="chance")

    @property
    def sturdy(self) -> pd.Series:
        """Per plan: whether its ``chance`` is high, and it still works if the person goes further.

        High is 0.85 at a ``caution`` of 1, and 0.98 at 2. Where the chance is NaN, a margin on the
        model's own score takes its place. Other plans are offered only if none is sturdy.

        Examples
        --------
        >>> advice.sturdy.tolist()
        [True, True]
        """
        return pd.Series(self._plans.sturdy, name="sturdy", copy=True)

    @property
    def reasons(self) -> pd.DataFrame:
        """Why the row misses the target, as ``Explainer.reasons`` gives it.

        Examples
        --------
        >>> many = pd.DataFrame({"income": range(100)}).merge(data[["debt"]], how="cross")
        >>> lender = moc.Explainer(lambda d: d.income - 2 * d.debt, many)
        >>> lender.advise(row, target).reasons.feature.tolist()
        ['income']
        """
        return reasons_frame(self._plans.reasons, self._whole.original)

    @property
    def front(self) -> ParetoSet:
        """The whole front from which the plans were chosen, with effort as its ``distance``.

        Its fifth objective, ``risk``, is 1 less the ``chance``, so it shows what safety costs. Its
        valid rows meet the target, but need not be sturdy.

        Examples
        --------
        >>> len(advice.front) > len(advice)
        True
        """
        is_strategy = np.isin(np.arange(len(self._whole)), self._whole.strategies)
        return ParetoSet(self._whole.take(is_strategy | ~self._whole.dominated))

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
            As for ``Counterfactuals``, and ``up_to``: the values from ``after`` to there meet the
            target, for all of a plan's numbers together. It goes no further than ten records do.
            It is None for a level, a fill and a consequence.

        Examples
        --------
        >>> advice.changes()[["feature", "before", "after", "up_to"]]
          feature before after up_to
        0  income     20    31    31
        1    debt      8     2     2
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
        levels: Mapping[Any, Mapping[Any, str]] | None = None,
        phrases: Mapping[str, str] | None = None,
        next_step: str | None = None,
        probabilities: bool = False,
        cost: Format | None = None,
    ) -> str:
        """A letter to the person: the decision, the reasons, and the plans or the ways out.

        For a row of a batch that failed there is no letter, and this gives the error.

        Parameters
        ----------
        names, units, formats, levels
            As for ``Counterfactuals.to_text``. If ``names`` lacks a feature that the letter
            mentions, a warning says so.
        phrases
            Replaces any of ``Advice.PHRASES``, which hold all the other words.
        next_step
            The last paragraph, such as whom to call.
        probabilities
            Also give the chance of the wanted label, now and with each plan.
        cost
            Also say what each plan costs or saves, in this format: a pattern such as
            ``"${:,.0f}"``, or a function from a number to text. It needs a function as ``effort``.

        Returns
        -------
        str

        Examples
        --------
        >>> letter = advice.to_text(names={"income": "your pay", "debt": "your debt"})
        >>> print(letter.split("\\n\\n")[2])
        With any one of these plans, the result would be at least 10:
        1. Raise your pay to at least 31 (now 20).
        2. Lower your debt to at most 2 (now 8).
        """
        words = names, units, formats, levels
        wording = Wording(self._whole.question, *words, phrases=phrases, cost=cost, is_plain=True)
        if self._whole.error:
            return "\n".join(text.no_answer(self._whole, wording))
        letter = Letter(self._whole, self._plans, wording, next_step, probabilities).as_text()
        _warn_of_missing_words(wording, names, phrases)
        return letter

    def to_html(
        self,
        *,
        names: Mapping[Any, str] | None = None,
        units: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Format] | None = None,
        levels: Mapping[Any, Mapping[Any, str]] | None = None,
        phrases: Mapping[str, str] | None = None,
        next_step: str | None = None,
        probabilities: bool = False,
        cost: Format | None = None,
    ) -> str:
        """The letter as one self-contained page, whose reader can say how far they can go.

        Parameters
        ----------
        names, units, formats, levels, phrases, next_step, probabilities, cost
            As for ``to_text``.

        Returns
        -------
        str

        Examples
        --------
        >>> "Call us on 0123." in advice.to_html(next_step="Call us on 0123.")
        True
        """
        words = names, units, formats, levels
        wording = Wording(self._whole.question, *words, phrases=phrases, cost=cost, is_plain=True)
        page = letter_page(Letter(self._whole, self._plans, wording, next_step, probabilities))
        _warn_of_missing_words(wording, names, phrases)
        return page

    def plot_chance(self, *, ax: Axes | None = None) -> Axes:
        """What safety costs: the ``front``'s effort against its chance, with the plans ringed.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> ax = advice.plot_chance()
        """
        least = least_chance(self._plans.caution)
        return plot_chance(self.front._result, self._result, least, ax)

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


def _warn_of_missing_words(wording: Wording, names: Any, phrases: Any) -> None:
    """Whoever gives no names at all knows that the letter has the columns' own."""
    if names and wording.unnamed:
        unnamed = listing(list(wording.unnamed))
        message = (
            f"The letter uses the column names of {unnamed}. Add your words for them to names."
        )
        warnings.warn(message, stacklevel=4)
    if lacking := lacking_in(phrases):
        message = f"The translation lacks the phrases {', '.join(lacking)}. See Advice.PHRASES."
        warnings.warn(message, stacklevel=4)


def reasons_frame(reasons: Reasons, original: Original) -> pd.DataFrame:
    """The reasons as a table, with a warning if they are absent or in doubt."""
    if reasons.caveat:
        warnings.warn(reasons.caveat, stacklevel=3)
    features = [original.schema.features[j] for j in reasons.features]
    typical = [feature.value(code) for feature, code in zip(features, reasons.typical, strict=True)]
    frame = pd.DataFrame(
        {
            "feature": pd.Series([feature.name for feature in features], dtype=object),
            "value": pd.Series([original.value(j) for j in reasons.features], dtype=object),
            "typical": pd.Series(typical, dtype=object),
            "shortfall": pd.Series(reasons.shortfall, dtype=float),
            "responsive": pd.Series(reasons.responsive, dtype=float),
        }
    )
    frame.attrs["n_near"] = reasons.n_near
    return frame
