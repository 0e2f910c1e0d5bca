"""``Counterfactuals``, the base of the public results for one row: tables, choices and plots."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from moc.common.arrays import Ints
from moc.common.checks import as_positions, spellchecked
from moc.common.examples import FRONT, examples_start_with
from moc.common.numerals import Format
from moc.models.model import as_models
from moc.models.predictor import Predictor
from moc.results import selection
from moc.results.result import Result
from moc.views import summary, text
from moc.views.plots import features, objectives
from moc.views.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@examples_start_with(FRONT)
@spellchecked
class Counterfactuals:
    """Changed versions of one row: a part of a ``ParetoSet``, or a choice from it.

    It holds data only, and can be indexed by a mask, a slice or positions. Every table is built
    when it is asked for, and numbers the counterfactuals from 0.

    Examples
    --------
    >>> front.valid[:1].rows
       income  debt
    0      20     5
    """

    def __init__(
        self, result: Result, nearest_miss: Result | None = None, front_only: bool = False
    ) -> None:
        # Strategies are chosen from all the result's rows. With ``front_only``, the dominated ones
        # among them are not shown.
        self._choices, self._front_only = result, front_only
        # If the search found nothing valid, ``to_text`` describes the nearest miss.
        self._nearest_miss = nearest_miss

    @property
    def _result(self) -> Result:
        """The rows that are shown."""
        return self._choices.front if self._front_only else self._choices

    def __len__(self) -> int:
        return len(self._result)

    def __getitem__(self, key: Any) -> Counterfactuals:
        hint = "For a column, use .rows[name] or .objectives[name]."
        return self._shown(as_positions(key, len(self), hint))

    def __iter__(self) -> Iterator[Counterfactuals]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        return self._summary().as_text()

    def _repr_html_(self) -> str:
        return self._summary().as_html()

    def _summary(self) -> summary.Summary:
        return summary.of_counterfactuals(self._result)

    @property
    def original(self) -> pd.DataFrame:
        """The row that is explained, as a one-row frame.

        Examples
        --------
        >>> front.original
           income  debt
        0      20     8
        """
        return self._result.original.frame.copy()

    @property
    def rows(self) -> pd.DataFrame:
        """The counterfactuals, with the columns and dtypes of the data.

        Examples
        --------
        >>> front.rows.head(1)
           income  debt
        0      20     5
        """
        return self._result.rows()

    @property
    def objectives(self) -> pd.DataFrame:
        """A frame of ``target_gap``, ``distance``, ``n_changes`` and ``data_distance``.

        Any objectives in ``minimize`` follow them.

        Examples
        --------
        >>> front.objectives.distance.tolist()[0]
        0.05
        """
        return self._result.objectives_frame()

    @property
    def predictions(self) -> pd.Series:
        """What the target is about: the predicted label, the probability, or the value.

        Examples
        --------
        >>> front.predictions.tolist()[0]
        10.0
        """
        return pd.Series(self._result.prediction, name="prediction", copy=True).infer_objects()

    @property
    def probabilities(self) -> pd.Series:
        """The probability of the wanted label or labels; NaN if the model gives none.

        Examples
        --------
        >>> front.probabilities.tolist()[0]
        nan
        """
        return pd.Series(self._result.probability, name="probability", copy=True)

    @property
    def dominated(self) -> pd.Series:
        """Whether a row of the front beats each one. Only strategies can be dominated.

        Examples
        --------
        >>> any(front.dominated)
        False
        """
        return pd.Series(self._result.dominated, name="dominated", copy=True)

    @property
    def valid(self) -> Counterfactuals:
        """The ``Counterfactuals`` that meet the target.

        Examples
        --------
        >>> set(front.valid.objectives.target_gap)
        {0.0}
        """
        valid = self._choices.take(self._choices.is_valid)
        return Counterfactuals(valid, self._nearest_miss, self._front_only)

    def to_frame(self) -> pd.DataFrame:
        """The rows, then ``prediction``, the objectives and ``dominated``.

        An added column gets a trailing underscore if the data has a column of that name.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> list(front.to_frame())[:4]
        ['income', 'debt', 'prediction', 'target_gap']
        """
        rows = self.rows
        added = pd.concat([self.predictions, self.objectives, self.dominated], axis=1)
        taken = rows.columns.append(added.columns)
        for name in [name for name in added.columns if name in rows.columns]:
            added = added.rename(columns={name: unused_name(name, taken)})
            taken = taken.append(added.columns)
        return pd.concat([rows, added], axis=1)

    def changes(self) -> pd.DataFrame:
        """One line per changed cell.

        Returns
        -------
        DataFrame
            ``counterfactual``, ``feature``, ``before``, ``after`` and ``kind``, which is
            ``"action"`` or ``"consequence"``.

        Examples
        --------
        >>> front.select(1).changes()
           counterfactual feature before after    kind
        0               0    debt      8     5  action
        """
        return self._result.changes()

    def holds_under(self, models: Any) -> pd.Series:
        """For each counterfactual, the share of these models under which it meets the target.

        Parameters
        ----------
        models
            One model or a list, such as ``refit`` gives.

        Returns
        -------
        Series

        Examples
        --------
        >>> front.select(1).holds_under([lambda d: d.income, lambda d: d.debt]).tolist()
        [0.5]
        """
        question = self._result.question
        predictor = Predictor(as_models(models, question.original.schema))
        scores = predictor.score(predictor.check(question.target), self.rows)
        return pd.Series(scores.n_agreeing / len(predictor.models), name="holds")

    def strategies(self) -> Counterfactuals:
        """The closest minimal, valid counterfactual for each strategy; closest first.

        A strategy is a set of features acted on, with the direction of each number or ordered
        level. Minimal means that undoing any one action loses the target or breaks a constraint. A
        front and its ``valid`` add strategies that they dominate: see ``dominated``. Any other
        subset gives those among its own rows, and its closest valid row in any case.

        Returns
        -------
        Counterfactuals

        Examples
        --------
        >>> front.strategies()[:2].changes().feature.tolist()[0]
        'debt'
        """
        return self._chosen(selection.strategies(self._choices))

    def select(self, k: int = 3) -> Counterfactuals:
        """Up to ``k`` strategies, as different from each other as possible; closest first.

        Parameters
        ----------
        k
            The most to return.

        Returns
        -------
        Counterfactuals

        Examples
        --------
        >>> front.select(2).changes().feature.tolist()
        ['debt', 'income']
        """
        return self._chosen(selection.most_different(self._choices, k))

    def best(self, weights: Mapping[str, float]) -> Counterfactuals:
        """The row with the lowest weighted sum of the objectives.

        Parameters
        ----------
        weights
            ``{objective: weight}``. One that is left out weighs 0. Unless ``target_gap`` weighs
            enough the winner is a near miss, so call this on ``valid``.

        Returns
        -------
        Counterfactuals of length one, or none if there are no rows

        Examples
        --------
        >>> front.valid.best({"data_distance": 1}).rows
           income  debt
        0      30     5
        """
        return self[selection.lowest_weighted_sum(self._result, weights)]

    def conflicts(self) -> pd.DataFrame:
        """The features that some strategies raise and others lower.

        Returns
        -------
        DataFrame
            ``feature``, and the strategies that raise it (``n_increase``) and lower it
            (``n_decrease``).

        Examples
        --------
        >>> front.conflicts().empty
        True
        """
        return selection.conflicts(self.strategies()._result)

    def to_text(
        self,
        *,
        names: Mapping[Any, str] | None = None,
        units: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Format] | None = None,
        levels: Mapping[Any, Mapping[Any, str]] | None = None,
    ) -> str:
        """One sentence per line and counterfactual; for a whole front, those of ``select(3)``.

        If the search found nothing valid, gives the nearest miss and all that limited it instead.

        Parameters
        ----------
        names, units, formats
            Keyed by feature, or by ``"prediction"``. A unit follows the value. A format is a
            pattern such as ``"${:,.0f}"``, or a function from a value to text.
        levels
            Words for single values: ``{"job": {"partime": "part-time"}, "prediction": {...}}``.

        Returns
        -------
        str

        Examples
        --------
        >>> print(front.select(1).to_text(names={"prediction": "the score"}, units={"debt": "k"}))
        If debt had been 5 k instead of 8 k, the score would have been 10.
        """
        wording = Wording(self._result.question, names, units, formats, levels)
        if self._nearest_miss is not None:
            return "\n".join(text.no_answer(self._nearest_miss, wording))
        picks = self._default_picks()
        return "\n".join(text.sentences(self._result if picks is None else picks, wording))

    def plot_tradeoff(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        all_pairs: bool = False,
        picks: Counterfactuals | None = None,
        ax: Axes | None = None,
    ) -> Any:
        """Two objectives on the axes, with the valid rows coloured by their number of changes.

        If that number is on an axis, the colour shows another objective.

        Parameters
        ----------
        x, y
            Columns of ``objectives``. By default, ``distance`` and ``data_distance``. With
            ``minimize``, its first two objectives, or ``distance`` and its only one.
        all_pairs
            Draw every pair, in a figure of their own.
        picks : Counterfactuals
            These are ringed and labelled. On a whole front they default to ``select(3)``.
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes, or with ``all_pairs`` an array of them: 2 by 3, or larger with ``minimize``

        Examples
        --------
        >>> ax = front.plot_tradeoff("distance", "n_changes")
        """
        marked = self._default_picks() if picks is None else result_behind(picks, "picks")
        if not all_pairs:
            x, y = objectives.axes_for(self._result.question, x, y)
            return objectives.plot_pair(self._result, x, y, marked, ax)
        if ax is not None:
            raise ValueError("all_pairs draws several panels in a figure of its own. Leave out ax.")
        return objectives.plot_all_pairs(self._result, marked)

    def plot_parallel(self, *, max_features: int = 12, ax: Axes | None = None) -> Axes:
        """Each valid counterfactual as a line through the features that change most often.

        Parameters
        ----------
        max_features
            How many features to show, the most often changed first.
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> ax = front.strategies().plot_parallel()
        """
        return features.plot_parallel(self._result, max_features, ax)

    def plot_changes(self, *, max_features: int = 25, ax: Axes | None = None) -> Axes:
        """Which features the valid counterfactuals change, how often, and in which direction.

        Parameters
        ----------
        max_features
            How many features to show, the most often changed first.
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> ax = front.strategies().plot_changes()
        """
        return features.plot_changes(self._result, max_features, ax)

    def _shown(self, positions: Ints) -> Counterfactuals:
        """The subset at these positions among the rows that are shown."""
        return Counterfactuals(self._result.take(positions), self._nearest_miss)

    def _chosen(self, positions: Ints) -> Counterfactuals:
        """The subset at these positions among all rows, including the dominated strategies."""
        return Counterfactuals(self._choices.take(positions), self._nearest_miss)

    def _default_picks(self) -> Result | None:
        """The rows that text and plots single out; None if they treat all rows alike."""
        return None


def result_behind(counterfactuals: Any, what: str) -> Result:
    """The plain data behind the user's argument ``what``, which must be ``Counterfactuals``."""
    if not isinstance(counterfactuals, Counterfactuals):
        raise TypeError(
            f"{what} must be counterfactuals such as front.select(3), "
            f"not {type(counterfactuals).__name__}."
        )
    return counterfactuals._result


def unused_name(name: str, taken: pd.Index) -> str:
    while name in taken:
        name += "_"
    return name
