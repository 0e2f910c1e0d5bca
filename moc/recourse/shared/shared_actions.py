"""``SharedActions``, the result of ``Explainer.shared_actions``."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from moc.batch.per_row import PerRow
from moc.common.checks import as_seed, spellchecked, whole_number
from moc.common.examples import SHARED, examples_start_with
from moc.common.numerals import Format
from moc.common.threads import one_thread
from moc.data.tables import as_frame, select_columns
from moc.recourse.shared.people import Assignment, SavedArguments, assign
from moc.recourse.shared.report import Report, coverage_under_refits, plot_front
from moc.recourse.shared.search import Front
from moc.results import audits
from moc.results.result import Question
from moc.views.plots.audits import plot_by_group
from moc.views.wording import Wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = {
    "coverage": ("share of those in need whom an action serves", "n_need"),
    "effort": ("mean effort of those served", "n_found"),
}


@examples_start_with(SHARED)
@spellchecked
class SharedActions:
    """A few actions for many rows, as ``Explainer.shared_actions`` returns them.

    They are one point of ``front``. Unlike other results, this holds the model and the rows.

    Examples
    --------
    >>> print(*shared.to_text().splitlines()[:2], sep="\\n")
    1 action would make the prediction at least 10 in all 2 cases:
    1. Raise income to at least 29 and lower debt to at most 17: 2 cases (100%).
    """

    def __init__(self, arguments: SavedArguments, front: Front, position: int) -> None:
        self._arguments, self._front, self._position = arguments, front, position
        self._actions = front.actions_at(position)
        self._summary = self._assign(arguments.rows, stacklevel=5).summary

    def __len__(self) -> int:
        return len(self._actions)

    def __repr__(self) -> str:
        return self.to_text()

    @property
    def coverage(self) -> float:
        """The share of the given rows in need of a change that meet the target after ``apply``.

        A row that raises counts as one that misses it.

        Examples
        --------
        >>> shared.coverage
        1.0
        """
        return float((self._summary.status == "found").sum() / self._front.n_need)

    @property
    def coverage_under_refits(self) -> float:
        """The ``coverage`` to expect once the model is retrained; NaN where ``Advice.chance`` is.

        Each row that is served counts with its ``chance`` in ``summary()``.

        Examples
        --------
        >>> shared.coverage_under_refits  # Four rows of data are too few.
        nan
        """
        return coverage_under_refits(self._summary)

    @property
    def front(self) -> pd.DataFrame:
        """The sets of actions that no other beats in ``coverage``, ``effort`` and ``n_actions``.

        Effort is the mean over those who are served. ``chosen`` marks this set.

        Examples
        --------
        >>> shared.front.coverage.unique().tolist()
        [1.0, 0.5]
        """
        covers = self._front.covers
        return pd.DataFrame(
            {
                "coverage": [cover.n_served / self._front.n_need for cover in covers],
                "effort": [cover.cost for cover in covers],
                "n_actions": [len(cover.actions) for cover in covers],
                "chosen": np.arange(len(covers)) == self._position,
            }
        )

    def at(self, position: int) -> SharedActions:
        """Another point of the front.

        Parameters
        ----------
        position
            A label of ``front``.

        Returns
        -------
        SharedActions

        Examples
        --------
        >>> shared.at(shared.front.effort.idxmin()).coverage
        0.5
        """
        if whole_number(position, "position", at_least=0) >= (n := len(self._front.covers)):
            raise ValueError(f"position is {position}, but front has the labels 0 to {n - 1}.")
        return SharedActions(self._arguments, self._front, int(position))

    def changes(self) -> pd.DataFrame:
        """One line for each move of each action.

        Returns
        -------
        DataFrame
            ``action`` counts from 0, the most taken first. ``kind`` says what ``value`` is for the
            ``feature``: a ``"shift"`` to add, a ``"level"`` to take, or a bound to reach,
            ``"at_least"`` or ``"at_most"``.

        Examples
        --------
        >>> shared.changes()
           action feature      kind value
        0       0  income  at_least    29
        1       0    debt   at_most    17
        """
        features = self._arguments.schema.features
        lines = [
            (number, features[j].name, kind, features[j].value(amount))
            for number, action in enumerate(self._actions)
            for j, kind, amount in action
        ]
        table = pd.DataFrame(lines, columns=["action", "feature", "kind", "value"], dtype=object)
        return table.astype({"action": int, "kind": str})

    def apply(
        self, rows: Any, *, target: Any = None, constraints: Any = None, effort: Any = None
    ) -> pd.DataFrame:
        """Each row after the cheapest action that works for it, or unchanged.

        An action works if it keeps the row's constraints and the model then meets the target.
        One that is less safe than ``caution`` asks counts as dearer.

        Parameters
        ----------
        rows
            Any table with the columns of the data. Other columns are passed on.
        target, constraints, effort
            These replace the ones that the actions were made with, such as a ``PerRow`` list.

        Returns
        -------
        DataFrame with the rows' index and columns, those of the data in its dtypes

        Examples
        --------
        >>> shared.apply({"income": 15, "debt": 6})
           income  debt
        0      29     6
        """
        rows = as_frame(rows, self._arguments.schema.template.columns, "rows").copy()
        after = self._assign(rows, target=target, constraints=constraints, effort=effort).rows
        for name, cells in after.set_axis(rows.index).items():
            rows[name] = cells
        return rows

    def summary(
        self, rows: Any = None, *, target: Any = None, constraints: Any = None, effort: Any = None
    ) -> pd.DataFrame:
        """What ``apply`` does for each row.

        Parameters
        ----------
        rows, target, constraints, effort
            As for ``apply``. By default, the rows that the actions were made for.

        Returns
        -------
        DataFrame with the rows' index
            ``status`` as in a batch; the ``action``, with its ``effort``, ``n_changes`` and
            ``chance`` for this row; and the ``error`` of a row that failed.

        Examples
        --------
        >>> shared.summary().status.tolist()
        ['already_met', 'found', 'already_met', 'found']
        """
        options = {"target": target, "constraints": constraints, "effort": effort}
        if rows is None and all(option is None for option in options.values()):
            return self._summary.set_axis(self._arguments.rows.index).copy()
        rows = self._arguments.rows if rows is None else rows
        rows = as_frame(rows, self._arguments.schema.template.columns, "rows")
        return self._assign(rows, **options).summary.set_axis(rows.index)

    def by_group(
        self, groups: Any, *, confidence: float = 0.95, random_state: int | None = 0
    ) -> pd.DataFrame:
        """Each group's ``coverage``, and its mean ``effort`` and ``n_changes`` where it is served.

        Parameters
        ----------
        groups, confidence, random_state
            As for ``Explanations.by_group``.

        Returns
        -------
        DataFrame with one line per group
            It has the denominators and confidence intervals of ``Explanations.by_group``.

        Examples
        --------
        >>> shared.by_group(["a", "a", "b", "b"]).coverage.tolist()
        [1.0, 1.0]
        """
        labels = audits.as_groups(groups, self._arguments.rows, self._arguments.schema)
        people = self._summary.rename(columns={"effort": "distance"})
        table = audits.group_means(people, labels, confidence, as_seed(random_state))
        return table.rename(
            columns=lambda name: name.replace("share_found", "coverage").replace(
                "distance", "effort"
            )
        )

    def to_text(
        self,
        *,
        names: Mapping[Any, str] | None = None,
        units: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Format] | None = None,
        levels: Mapping[Any, Mapping[Any, str]] | None = None,
    ) -> str:
        """A headline, and a line for each action with the cases that it serves.

        Parameters
        ----------
        names, units, formats, levels
            As for ``Counterfactuals.to_text``.

        Returns
        -------
        str

        Examples
        --------
        >>> shared.to_text(units={"income": "euros"}).splitlines()[1]
        '1. Raise income to at least 29 euros and lower debt to at most 17: 2 cases (100%).'
        """
        return self._report(names, units, formats, levels).as_text()

    def plot(
        self,
        *,
        names: Mapping[Any, str] | None = None,
        units: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Format] | None = None,
        levels: Mapping[Any, Mapping[Any, str]] | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A bar for each action: the cases that it serves, and their mean effort.

        Parameters
        ----------
        names, units, formats, levels
            As for ``to_text``.
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> ax = shared.plot()
        """
        return self._report(names, units, formats, levels).plot(ax)

    def plot_tradeoff(self, *, ax: Axes | None = None) -> Axes:
        """The front: effort against coverage, with a line for each number of actions.

        Parameters
        ----------
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> ax = shared.plot_tradeoff()
        """
        return plot_front(self.front, self._position, ax)

    def plot_by_group(
        self, groups: Any, measure: str | None = None, *, ax: Axes | None = None
    ) -> Any:
        """Coverage and effort by group, or the named one. With ``ax``, the effort.

        Parameters
        ----------
        groups
            As for ``by_group``.
        measure
            ``"coverage"`` or ``"effort"``.
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes, or an array of them for both measures

        Examples
        --------
        >>> ax = shared.plot_by_group(["a", "a", "b", "b"], "coverage")
        """
        measure = measure or (None if ax is None else "effort")
        return plot_by_group(self.by_group(groups), measure, ax, _MEASURES)

    def _assign(self, rows: pd.DataFrame, stacklevel: int = 4, **overrides: Any) -> Assignment:
        if not len(rows):
            schema = self._arguments.schema
            select_columns(rows, schema.template.columns, "rows")
            return Assignment(self._summary[:0], schema.template)
        with one_thread():
            assignment = assign(self._arguments.people(rows, **overrides), self._actions)
        if len(errors := assignment.summary.error.dropna()):
            first = rows.index[errors.index].tolist()[0]
            warnings.warn(
                f"{len(errors):,} of {len(rows):,} rows failed and are left as they are; summary() "
                f"lists them. The first is {first!r}: {errors.iloc[0]}",
                stacklevel=stacklevel,
            )
        return assignment

    def _report(self, *words: Any) -> Report:
        job, problem = self._front.example
        target, model = problem.target, problem.predictor.models[0]
        question = Question(problem.original, target, {}, 0, classes=target._classes(model))
        has_one_target = not isinstance(self._arguments.options["target"], PerRow)
        wording = Wording(question, *words, is_plain=True)
        return Report(self._actions, self._summary, wording, has_one_target, job.caution > 0)
