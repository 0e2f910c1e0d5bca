"""The results for many rows, and audits of the model that build on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
import pandas as pd

from moc.common.arrays import Mask
from moc.common.checks import as_positions, as_seed, spellchecked
from moc.common.examples import BATCH, examples_start_with
from moc.data.schema import Schema
from moc.models.model import as_models
from moc.results import allocation, audits, storage
from moc.results.advice import Advice
from moc.results.audits import as_groups
from moc.results.counterfactuals import Counterfactuals
from moc.results.pareto_set import ParetoSet
from moc.views.plots import audits as plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Item = TypeVar("Item", bound=Counterfactuals)


@examples_start_with(BATCH)
@spellchecked
class Explanations(Sequence[Item]):
    """One ``ParetoSet`` or ``Advice`` per row, in the order of the rows.

    Every audit gives its denominators: ``n_rows``; ``n_need``, the rows that do not already meet
    the target; ``n_found``, those of them with a strategy; and ``n_failed``, those that raised.
    A strategy that supplies a missing value is no recourse, and is counted only in ``n_filled``.

    Examples
    --------
    >>> batch
    Explanations(4 rows, 2 already_met, 2 found)
    >>> batch[1].status
    'found'
    """

    def __init__(
        self, items: Sequence[Item], rows: pd.DataFrame, schema: Schema, are_advice: bool = False
    ) -> None:
        self._items: Sequence[Item] = items
        self._rows, self._schema, self._are_advice = rows, schema, are_advice
        self._results = [item._choices for item in items]  # For advice, these are only the plans.

    def __len__(self) -> int:
        return len(self._results)

    @overload
    def __getitem__(self, key: int) -> Item: ...
    @overload
    def __getitem__(self, key: slice | Mask | Sequence[int]) -> Explanations[Item]: ...
    def __getitem__(self, key: Any) -> Item | Explanations[Item]:
        """By position. A slice, a mask or several positions give a smaller batch."""
        if isinstance(key, int | np.integer):
            return self._items[int(key)]
        positions = as_positions(key, len(self), "For a table, use .summary().")
        items = [self._items[position] for position in positions]
        return Explanations(items, self._rows.iloc[positions], self._schema, self._are_advice)

    def __repr__(self) -> str:
        counts = self.summary()["status"].value_counts()
        parts = [f"{len(self):,} rows", *(f"{n:,} {status}" for status, n in counts.items())]
        return f"Explanations({', '.join(parts)})"

    def summary(self) -> pd.DataFrame:
        """One line for each row.

        Returns
        -------
        DataFrame with the rows' index
            ``status``, the closest valid counterfactual's ``distance`` and ``n_changes``,
            ``n_strategies``, and the ``error`` of a row that failed. For advice these are about
            its plans, and the first one's ``sturdy`` and ``chance`` are added.
            ``Search(exact=True)`` adds the distance's proved ``lower_bound``. Each name in
            ``minimize`` adds ``least_<name>``, its least value among the valid counterfactuals.

        Examples
        --------
        >>> batch.summary().n_changes.tolist()
        [0.0, 1.0, 0.0, 1.0]
        """
        table = audits.summary(self._results, self._are_advice).set_axis(self._rows.index)
        if self._are_advice:
            plans = [item for item in self._items if isinstance(item, Advice)]
            table["sturdy"] = np.array([each.sturdy[:1].any() for each in plans], dtype=bool)
            table["chance"] = np.array([each.chance[:1].max() for each in plans], dtype=float)
        return table

    def changes(self) -> pd.DataFrame:
        """The changes of every row's strategies, after its label (``row``) and ``position``.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> batch.changes().row.unique().tolist()
        [1, 3]
        """
        tables = [front.strategies().changes().assign(position=i) for i, front in enumerate(self)]
        columns = ["position", "counterfactual", "feature", "before", "after", "kind"]
        columns += ["up_to"] * self._are_advice
        if not (tables := [table for table in tables if len(table)]):
            return pd.DataFrame(columns=["row", *columns])
        return self._labelled(pd.concat(tables, ignore_index=True)[columns])

    def holds_under(self, models: Any) -> pd.Series:
        """For each row's counterfactuals or plans, the share of these models that accept them.

        ``Explainer.review`` also checks the ranges of plans.

        Parameters
        ----------
        models
            One model or a list, such as ``refit`` gives.

        Returns
        -------
        Series
            Its index has each ``row``'s label, and the ``counterfactual``'s position in that item.

        Examples
        --------
        >>> batch.holds_under(lambda d: d.income - 2 * d.debt + 1).groupby("row").max().tolist()
        [1.0, 1.0, 1.0, 1.0]
        """
        shown = [item._result for item in self._items]
        shares = audits.shares_accepting(shown, as_models(models, self._schema))
        sizes = np.array([len(result) for result in shown], dtype=np.intp)
        positions = [position for size in sizes for position in range(size)]
        labels = self._rows.index.to_flat_index().repeat(sizes)
        index = pd.MultiIndex.from_arrays([labels, positions], names=["row", "counterfactual"])
        return pd.Series(shares, index, name="holds")

    def allocate(self, budget: float, *, cost: str, value: Any = None) -> pd.DataFrame:
        """Who gets what under one budget: at most one counterfactual per row.

        The choice has the greatest sum of ``value`` times the drop in ``target_gap``, to within
        0.1%. Near misses count, as partial steps. For advice, the choice is among the plans.

        Parameters
        ----------
        budget
            The most that the chosen counterfactuals may cost together.
        cost
            The objective that the budget is for, such as a name in ``minimize``. For advice, it
            may be ``"effort"``. A negative cost is a saving, which pays for other rows.
        value
            What a drop of 1 in a row's gap is worth: a number, a column of the rows, or one number
            per row. A Series is matched by its index. By default, 1.

        Returns
        -------
        DataFrame with the rows' index
            ``counterfactual`` is a position in ``batch[i]``, and is missing for a row that is left
            out. Such a row's ``cost`` and ``gain`` are 0.

        Examples
        --------
        >>> def euros(new, old):
        ...     return 100 * abs(new - old).sum(axis=1)
        >>> priced = explainer.explain_many(data, target, minimize={"euros": euros})
        >>> priced.allocate(500, cost="euros")[["cost", "gain"]].sum().tolist()
        [500.0, 10.0]
        """
        values = allocation.as_values(value, self._rows)
        table = allocation.allocate(self._results, budget, cost, values, self._are_advice)
        return table.set_axis(self._rows.index)

    def feature_counts(self) -> pd.DataFrame:
        """Which features the advice relies on, counted per person over minimal strategies.

        ``n_people`` have a strategy that acts on the feature, and ``share`` is that over
        ``n_need``; ``n_increase``, ``n_decrease`` and ``n_other`` count them by direction, and
        ``n_filled`` counts the people with a strategy that supplies its missing value.
        ``reliance`` is the mean share of a person's strategies that use it.

        Returns
        -------
        DataFrame, the most relied on first

        Examples
        --------
        >>> batch.feature_counts()[["feature", "n_people"]].to_numpy().tolist()
        [['debt', 2], ['income', 1]]
        """
        return audits.feature_counts(self._results, self._schema)

    def by_group(
        self, groups: Any, *, confidence: float = 0.95, random_state: int | None = 0
    ) -> pd.DataFrame:
        """The effort that each group needs, with confidence intervals (``_low``, ``_high``).

        ``share_need`` is over ``n_rows``, and ``share_found`` over ``n_need``. ``distance`` and
        ``n_changes`` are means of the closest strategy, over ``n_found``. For ``n_filled`` people
        an answer that fills a missing value is closest, and ``distance_unfilled`` leaves them out.
        ``n_none_exists`` counts the people who provably have no recourse.

        Parameters
        ----------
        groups
            A column of the rows, which need not be a feature; a list of columns, for each of their
            combinations; or one label per row. A Series is matched by its index.
        confidence
            The confidence level of the intervals.
        random_state
            Seeds the bootstrap.

        Returns
        -------
        DataFrame with one line per group

        Examples
        --------
        >>> batch.by_group(["a", "a", "a", "b"]).n_need.tolist()
        [1, 1]
        """
        labels = as_groups(groups, self._rows, self._schema)
        return audits.by_group(self._results, labels, confidence, as_seed(random_state))

    def surprises(self, expected: Mapping[Any, str]) -> pd.DataFrame:
        """Strategies that reach the target by moving a feature against its expected direction.

        Parameters
        ----------
        expected
            Maps features to ``"increase"`` or ``"decrease"``: the direction that should help.
            It is an error if the batch's constraints ruled out the other direction.

        Returns
        -------
        DataFrame with one line per surprising change
            ``counterfactual`` is a position in that row's ``strategies()``. The denominators
            are also in ``attrs``, for when the table is empty.

        Examples
        --------
        >>> batch.surprises({"income": "increase", "debt": "decrease"}).empty
        True
        """
        return self._labelled(
            audits.surprises(self._results, self._schema, expected, self._are_advice)
        )

    def plot_feature_counts(self, *, max_features: int = 25, ax: Axes | None = None) -> Axes:
        """Each feature's ``reliance``, split by direction.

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
        >>> ax = batch.plot_feature_counts()
        """
        return plots.plot_feature_counts(self.feature_counts(), max_features, ax)

    def plot_by_group(
        self, groups: Any, measure: str | None = None, *, ax: Axes | None = None
    ) -> Any:
        """The four measures of ``by_group``, or the named one. With ``ax``, the distance.

        Parameters
        ----------
        groups
            As for ``by_group``.
        measure
            ``"share_need"``, ``"share_found"``, ``"distance"`` or ``"n_changes"``.
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes, or an array of them for all four measures

        Examples
        --------
        >>> ax = batch.plot_by_group(["a", "a", "b", "b"], "distance")
        """
        measure = measure or (None if ax is None else "distance")
        is_effort = any(result.question.has_own_effort for result in self._results)
        measures = plots.EFFORT_MEASURES if is_effort else plots.MEASURES
        return plots.plot_by_group(self.by_group(groups), measure, ax, measures)

    def plot_surprises(self, expected: Mapping[Any, str], *, ax: Axes | None = None) -> Axes:
        """For each feature, how many rows have a surprising strategy.

        Parameters
        ----------
        expected
            Maps features to ``"increase"`` or ``"decrease"``: the direction that should help.
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> ax = batch.plot_surprises({"debt": "increase"})
        """
        table = self.surprises(expected)
        return plots.plot_surprises(table, expected, audits.denominators(self._results), ax)

    def to_json(self) -> str:
        """Strict, versioned JSON, with every result and the rows in all their columns.

        Returns
        -------
        str

        Examples
        --------
        >>> batch.to_json()[:40]
        '{"format":"moc.Explanations","version":1'
        """
        wholes = [i._whole if isinstance(i, Advice) else i._choices for i in self._items]
        return storage.batch_to_json(wholes, self._rows, self._schema, self._are_advice)

    @classmethod
    def from_json(cls, text: str | bytes) -> Explanations[Any]:
        """Restore exactly what ``to_json`` stored.

        Parameters
        ----------
        text
            The JSON itself.

        Returns
        -------
        Explanations

        Examples
        --------
        >>> moc.Explanations.from_json(batch.to_json()).summary().equals(batch.summary())
        True
        """
        results, rows, schema, are_advice = storage.batch_from_json(text)
        items = [(Advice if are_advice else ParetoSet)(result) for result in results]
        return Explanations(items, rows, schema, are_advice)

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        table.insert(0, "row", self._rows.index.to_flat_index()[table["position"]])
        return table
