"""The entry point, which wires the layers together."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from moc.batch.checkpoint import Checkpoint, schema_of, was_begun_without
from moc.batch.dispatch import run_batch
from moc.batch.per_row import PerRow, for_each_row, refuse_a_label_per_row, side_by_side
from moc.common import limits
from moc.common.checks import Names, as_seed, as_tuple, non_negative, spellchecked, whole_number
from moc.common.examples import EXPLAINER, examples_start_with
from moc.common.threads import on_one_thread
from moc.data.causal import Causal, build_mechanism, columns_with_equations
from moc.data.dataset import Dataset
from moc.data.gower import Neighbors
from moc.data.rules import Rules
from moc.data.schema import Schema
from moc.data.source import as_source
from moc.data.tables import as_frame, select_columns
from moc.job import Job
from moc.models.chance.labels import checked_labels
from moc.models.model import as_models, as_original, listed
from moc.models.predictor import Predictor
from moc.models.schemas import schemas_for
from moc.problem.constraints import Constraints, checked_constraints
from moc.problem.constraints.base import Constraint
from moc.problem.costs import GowerCost, checked_effort, feature_weights
from moc.problem.objectives import STANDARD_OBJECTIVES, objectives_frame, user_objectives
from moc.problem.problem import Problem
from moc.problem.targets import Value, as_target
from moc.problem.user_function import OfChanges
from moc.problem.what_if import apply_changes
from moc.recourse.advice import DATA_RULES, AdviceJob, advice_jobs, reasons_for
from moc.recourse.data_rules import RuleKeeper
from moc.recourse.paths.finder import PathFinder
from moc.recourse.paths.path import Path
from moc.recourse.reasons import N_REASONS
from moc.recourse.shared.people import SavedArguments
from moc.recourse.shared.search import SEED_SEARCH, find_front
from moc.recourse.shared.shared_actions import SharedActions
from moc.results.advice import Advice, reasons_frame
from moc.results.collect import as_given
from moc.results.counterfactuals import Counterfactuals, result_behind
from moc.results.explanations import Explanations
from moc.results.pareto_set import ParetoSet
from moc.results.review import Review
from moc.review.assess import assess
from moc.review.ways_out import Batches
from moc.search.budget import Search, as_search
from moc.views.plots.surface import compute_surface, plot_surface

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@examples_start_with(EXPLAINER)
@spellchecked
@on_one_thread
class Explainer:
    """Explains a model's predictions by what would have had to be different.

    Parameters
    ----------
    model
        Anything with ``predict`` or ``predict_proba``; a function from a table to one score per
        row; or a list of these, all of which must meet the target.
    data : of shape (n_rows, n_columns)
        The training features, as a pandas or polars frame or an array. The model gets tables of
        the same kind, columns and dtypes. To hold no records, pass their ``prototypes``, or a
        dict of ranges and levels such as ``{"age": (18, 90), "job": ["a", "b"]}``.
    categorical
        Columns whose values are unordered levels, whatever their dtype. Columns that the model
        takes as categories are found by themselves; ``[]`` turns that off.
    ordinal
        ``{column: [lowest level, ..., highest]}``. An ordered pandas category needs no mention.
    steps
        ``{column: step}``: new values are multiples of it, and 0 means continuous. By default
        they have the precision seen in the data, and a column with two values keeps to them.
    one_hot
        ``{name: [dummy columns]}`` that are one feature. By default the groups are inferred;
        ``{}`` turns that off.
    derived
        ``{column: function of a pandas frame}``: recomputed from the others, never acted on.
    causal
        A ``Causal`` graph. The search then chooses actions, and their consequences follow.
    weights
        ``{feature: weight}`` in ``distance``. Features that are left out weigh 1.
    neighbors
        ``data_distance`` is the mean distance to this many nearest rows of the data.
    sentinels
        Codes that are not amounts, such as -9 for "no record": a list for all columns, or
        ``{column: codes}``. They count as missing, and are never proposed. Further ones are
        inferred, except for the columns of a dict; ``[]`` turns that off.
    read_model
        Read trees and linear models, so that a search need not call them: see ``reading``.
        False keeps any model a black box, though a proof still reads it.
    data_rules
        Advice keeps what every row of the data keeps: a column that is the ratio, sum, difference
        or product of two others, or is never above another. ``features`` shows these rules.
    labels : of shape (n_rows,)
        The true outcome of each row of ``data``, in the same order. ``Advice.chance`` then comes
        from refits on these, and not on labels that are drawn from the model's own outputs.

    Examples
    --------
    >>> front = explainer.explain(row, target)
    >>> print(front.select(1).to_text())
    If debt had been 5 instead of 8, the prediction would have been 10.
    """

    def __init__(
        self,
        model: Any,
        data: Any,
        *,
        categorical: Names | None = None,
        ordinal: Mapping[Any, Sequence[Any]] | None = None,
        steps: Mapping[Any, float] | None = None,
        one_hot: Mapping[Any, Sequence[Hashable]] | None = None,
        derived: Mapping[Any, Callable[[pd.DataFrame], Any]] | None = None,
        causal: Causal | None = None,
        weights: Mapping[Any, float] | None = None,
        neighbors: int = 1,
        sentinels: Sequence[float] | Mapping[Any, Any] | None = None,
        read_model: bool = True,
        data_rules: bool = True,
        labels: Any = None,
    ) -> None:
        for option, value in {"read_model": read_model, "data_rules": data_rules}.items():
            if value not in (True, False):
                raise TypeError(f"{option} must be True or False, not {value!r}.")
        self._keeps_rules = data_rules
        source = as_source(data)
        schema, plainer = schemas_for(
            listed(model),
            source,
            categorical=categorical,
            ordinal=ordinal,
            steps=steps,
            one_hot=one_hot,
            sentinels=sentinels,
            as_they_are=columns_with_equations(causal, derived),
        )
        arguments = model, source, weights, neighbors, causal, derived, read_model, labels
        self._set_up(schema, arguments)
        # The source holds all the records, so it is kept only if ``_for_checkpoint`` can need it.
        self._with_less_inferred = (plainer, arguments) if plainer else None

    def _set_up(self, schema: Schema, arguments: tuple[Any, ...]) -> None:
        model, source, weights, neighbors, causal, derived, read_model, labels = arguments
        self._schema, self._predictor = schema, Predictor(as_models(model, schema))
        self._weights = feature_weights(schema, weights)
        mechanism, self._equations = build_mechanism(schema, source, causal, derived)
        if labels is not None:
            labels = checked_labels(labels, source, self._predictor.models)
        self._dataset = Dataset(source, schema, mechanism, neighbors, labels)
        if read_model:
            self._predictor.compile(self._dataset)

    def __repr__(self) -> str:
        kinds = self._schema.describe()["kind"].value_counts()
        return f"Explainer({', '.join(f'{count} {kind}' for kind, count in kinds.items())})"

    @property
    def features(self) -> pd.DataFrame:
        """What was inferred: each feature's kind, range, step and levels, and in ``note`` why.

        Examples
        --------
        >>> explainer.features[["feature", "kind", "min", "max", "step"]]
          feature     kind   min   max  step
        0  income  integer  10.0  50.0   1.0
        1    debt  integer   0.0  30.0   1.0
        """
        table = self._schema.describe()
        for link in self._dataset.mechanism.links:
            note = "follows from others" if link.noisy else "derived"
            table.loc[table["feature"].isin([self._schema.names[link.child]]), "note"] = note
        for name, note in self._keeper().notes().items():
            is_it = table["feature"].isin([name])
            table.loc[is_it, "note"] = "; ".join(filter(None, [table["note"][is_it].item(), note]))
        return table

    @property
    def reading(self) -> str:
        """``"read"`` if searches run on a compiled form of the model; otherwise why they do not.

        The model itself still scores every row that is returned. If it disagrees with the
        compiled form, that row is searched again on the model, which ``ParetoSet.was_read`` shows.

        Examples
        --------
        >>> explainer.reading
        'black box: a function is not read'
        """
        self._predictor.recompile_if_refitted(self._dataset)
        why = self._predictor.why_black_box
        return f"black box: {why}" if why else "read"

    @property
    def equations(self) -> pd.DataFrame:
        """Each feature that follows from others: its parents, the equation's form and its fit.

        ``score`` is R² or accuracy, cross-validated if the equation was fitted.

        Examples
        --------
        >>> causal = moc.Causal({"debt": "income"}, {"debt": lambda d: d.income / 3})
        >>> moc.Explainer(lambda d: d.debt, data, causal=causal).equations.equation.tolist()
        ['given']
        """
        return self._equations.copy()

    def explain(
        self,
        row: Any,
        target: Any,
        *,
        minimize: Mapping[str, OfChanges] | None = None,
        constraints: Constraints | None = None,
        search: Search | None = None,
        random_state: int | None = 0,
    ) -> ParetoSet:
        """Find the Pareto front of counterfactuals for one row.

        Parameters
        ----------
        row
            A one-row frame, a Series or a dict, matched by name; or an array, by position.
        target
            A label that ``predict`` should return, a set of them, a ``Probability`` or a ``Value``.
            For several outputs, a dict from their positions or names to a ``Value``.
        minimize
            Up to ten objectives of your own, as ``{name: function}``. ``function(new, old)`` gets a
            pandas frame of changed rows and the original as a Series, and gives a number per row.
        constraints : Constraints
            What may change, and how.
        search : Search
            The budget to spend, and whether to add proofs.
        random_state
            The same seed gives the same answer. None draws one, which the result records.

        Returns
        -------
        ParetoSet

        Examples
        --------
        >>> front = explainer.explain(row, target, constraints=moc.Constraints(fixed="debt"))
        >>> print(front.to_text())
        If income had been 26 instead of 20, the prediction would have been 10.
        """
        job = self._job(target, constraints, search, random_state, minimize=minimize)
        return ParetoSet(job.solve(row))

    def explain_many(
        self,
        rows: Any,
        target: Any,
        *,
        minimize: Mapping[str, OfChanges] | None = None,
        constraints: Constraints | PerRow | None = None,
        search: Search | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        progress: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Explanations[ParetoSet]:
        """Explain each row as ``explain`` would, sharing the calls to the model.

        A row that raises gets the status ``"failed"``, and the others go on.

        Parameters
        ----------
        rows
            A table with the columns of the data. Other columns are kept for ``by_group``.
        target, constraints, minimize, search, random_state
            As for ``explain``. The first two may be a ``PerRow``.
        n_jobs
            Workers, as joblib counts them. ``joblib.parallel_config`` chooses the back end.
        progress
            Show a progress bar.
        checkpoint
            A folder for finished rows. The same question resumes from it; another is refused.

        Returns
        -------
        Explanations

        Examples
        --------
        >>> explainer.explain_many(data, target).summary().status.tolist()
        ['already_met', 'found', 'already_met', 'found']
        """
        rows, explainer = self._as_rows(rows), self._for_checkpoint(checkpoint)
        jobs = explainer._jobs(rows, target, constraints, search, random_state, minimize)
        results = run_batch(
            jobs, rows, n_jobs, progress, explainer._checkpoint(checkpoint, jobs, rows)
        )
        return Explanations([ParetoSet(result) for result in results], rows, explainer._schema)

    def advise(
        self,
        row: Any,
        target: Any,
        *,
        constraints: Constraints | None = None,
        effort: Mapping[Any, Any] | OfChanges | None = None,
        k: int = 3,
        caution: float = 1,
        search: Search | None = None,
        random_state: int | None = 0,
    ) -> Advice:
        """Find a few plans that are worth following: round, of little effort, and sturdy.

        A sturdy plan is likely to hold after the model is retrained: see ``Advice.chance``. To know
        that, the first call for a target refits copies of the model, which takes a few seconds.

        Parameters
        ----------
        row, target, constraints, search, random_state
            As for ``explain``.
        effort
            What multiplies the cost of a move: per feature, direction or new level, as in
            ``{"job": 2, "income": {"up": 3, "down": 1}, "home": {"owner": 5}}``. Or a function as
            in ``explain``'s ``minimize``, which gives the whole effort in your own units.
        k
            The most plans to give.
        caution
            How safe a sturdy plan is: 1 asks for a chance of 0.85, 2 for 0.98, and 0 for none.

        Returns
        -------
        Advice

        Examples
        --------
        >>> explainer.advise(row, target, effort={"income": 5}, k=1).rows
           income  debt
        0      20     2
        """
        (job,) = self._advice_jobs(
            None, target, constraints, effort, k, caution, search, random_state
        )
        return Advice(job.solve(row))

    def advise_many(
        self,
        rows: Any,
        target: Any,
        *,
        constraints: Constraints | PerRow | None = None,
        effort: Mapping[Any, Any] | OfChanges | PerRow | None = None,
        k: int = 3,
        caution: float = 1,
        search: Search | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        progress: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Explanations[Advice]:
        """Advise each row as ``advise`` would, sharing the calls to the model.

        Parameters
        ----------
        rows, n_jobs, progress, checkpoint
            As for ``explain_many``.
        target, constraints, effort, k, caution, search, random_state
            As for ``advise``. The first three may be a ``PerRow``.

        Returns
        -------
        Explanations
            Its items are ``Advice``, and its audits count the plans.

        Examples
        --------
        >>> explainer.advise_many(data, target).summary().sturdy.tolist()
        [False, True, False, True]
        """
        rows, explainer = self._as_rows(rows), self._for_checkpoint(checkpoint)
        jobs = explainer._advice_jobs(
            rows, target, constraints, effort, k, caution, search, random_state, progress
        )
        results = run_batch(
            jobs, rows, n_jobs, progress, explainer._checkpoint(checkpoint, jobs, rows)
        )
        advice = [Advice(result) for result in results]
        return Explanations(advice, rows, explainer._schema, are_advice=True)

    def shared_actions(
        self,
        rows: Any,
        target: Any,
        *,
        constraints: Constraints | PerRow | None = None,
        effort: Mapping[Any, Any] | OfChanges | PerRow | None = None,
        k: int = 4,
        caution: float = 1,
        random_state: int | None = 0,
    ) -> SharedActions:
        """Find a few actions that between them bring most of the rows to the target.

        An action shifts features or takes them to a level: three at most, or ``max_changes``.

        Parameters
        ----------
        rows
            As for ``explain_many``. Rows that already meet the target are left out.
        target, constraints, effort, random_state
            As for ``advise``. The first three may be a ``PerRow``.
        k
            The most actions to give.
        caution
            As for ``advise``: an action that is less safe for a person counts as more effort.

        Returns
        -------
        SharedActions
            Of the sets on its ``front`` that serve the most rows, the one of least effort.

        Examples
        --------
        >>> explainer.shared_actions(data, target, k=1).apply(data).income.tolist()
        [10, 29, 30, 50]
        """
        limits.enforce(whole_number(k, "k"), limits.SHARED_ACTIONS, "actions", "Use advise_many.")
        if not len(rows := self._as_rows(rows)):
            raise ValueError("rows is empty, so there is nobody to find actions for.")
        make_jobs = partial(
            self._advice_jobs,
            caution=caution,
            search=SEED_SEARCH,
            random_state=as_seed(random_state),
        )
        options = {"target": target, "constraints": constraints, "effort": effort}
        arguments = SavedArguments(make_jobs, self._schema, rows, options)
        front = find_front(arguments.people(rows), k)
        return SharedActions(arguments, front, front.default)

    def review(
        self,
        rows: Any,
        target: Any,
        *,
        constraints: Constraints | PerRow | None = None,
        effort: Mapping[Any, Any] | OfChanges | PerRow | None = None,
        protected: Names | None = None,
        letters: Explanations[Advice] | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        progress: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Review:
        """One document on the model: who has no way out, which groups bear more, and its faults.

        Parameters
        ----------
        rows
            A table of people, of whom at least 20 miss the target. A few hundred show far more.
        target, constraints, effort, random_state, n_jobs, progress, checkpoint
            As for ``advise_many``.
        protected
            The columns of ``rows`` that should not matter, whether or not the model takes them.
            By default, those that advice recognises. Plans leave them alone.
        letters : Explanations
            An earlier batch from ``advise_many``, whose plans are checked under this model.

        Returns
        -------
        Review

        Examples
        --------
        >>> people = pd.DataFrame({"income": range(40), "debt": 20})
        >>> explainer.review(people, target).summary().status.unique().tolist()
        ['found']
        """
        rows = self._as_rows(rows)
        jobs = self._advice_jobs(
            rows, target, constraints, effort, random_state=random_state, progress=progress
        )
        batches = Batches(n_jobs, progress, checkpoint, self._weights, compile_for_proofs)
        return Review(assess(jobs, rows, self._dataset, protected, letters, batches))

    def reasons(
        self, row: Any, target: Any, *, constraints: Constraints | None = None, k: int = N_REASONS
    ) -> pd.DataFrame:
        """The principal reasons why a row misses the target, and whether each can be acted on.

        The row is compared with the data's rows at or just above the cut-off. A warning says if
        they are too few. The first call for a target also scores up to 5,000 rows of the data.

        Parameters
        ----------
        row, target
            As for ``explain``.
        constraints : Constraints
            They bear on ``responsive`` alone: a fixed feature can be a reason.
        k
            The most reasons to give.

        Returns
        -------
        DataFrame, the strongest first; empty if the row meets the target
            ``feature``; the row's ``value``; the ``typical`` one of those rows; ``shortfall``, the
            mean gain in score (log odds, for a probability) when the feature alone takes their
            values; and ``responsive``, the share of its allowed moves that alone meet the target.

        Examples
        --------
        >>> many = pd.DataFrame({"income": range(100)}).merge(data[["debt"]], how="cross")
        >>> lender = moc.Explainer(lambda d: d.income - 2 * d.debt, many)
        >>> lender.reasons(row, target, constraints=moc.Constraints(fixed="debt")).round(2)
          feature value typical  shortfall  responsive
        0  income    20    37.3      17.12        0.75
        """
        job = self._job(target, constraints)
        return reasons_frame(*reasons_for(job, row, whole_number(k, "k"), self._keeper()))

    def what_if(
        self, row: Any, changes: Mapping[Any, Any] | Sequence[Mapping[Any, Any]], target: Any
    ) -> Counterfactuals:
        """Make these changes, let their consequences follow, and ask the model.

        Parameters
        ----------
        row, target
            As for ``explain``.
        changes
            ``{feature: new value}``, or a list of them. The values are used as they are given.

        Returns
        -------
        Counterfactuals
            One for each dict, in their order. ``valid`` has those that meet the target.

        Examples
        --------
        >>> print(explainer.what_if(row, [{"debt": 4}, {"debt": 7}], target).to_text())
        If debt had been 4 instead of 8, the prediction would have been 12.
        If debt had been 7 instead of 8, the prediction would have been 6, which misses the target.
        """
        problem = self.problem(row, target)
        return Counterfactuals(as_given(problem, *apply_changes(problem.space, changes)))

    def contest(
        self,
        row: Any,
        target: Any,
        *,
        protected: Names,
        search: Search | None = None,
        random_state: int | None = 0,
    ) -> ParetoSet:
        """Ask whether the protected features alone would have changed the decision.

        Finding nothing does not show that the model is fair: it may use proxies for them.

        Parameters
        ----------
        row, target, search, random_state
            As for ``explain``.
        protected
            The features that should not matter. Nothing else is acted on.

        Returns
        -------
        ParetoSet

        Examples
        --------
        >>> explainer.contest(row, target, protected="debt").status
        'found'
        """
        if not (names := as_tuple(protected)):
            raise ValueError('protected needs at least one feature, such as ["sex"].')
        positions = dict.fromkeys(self._schema.position(name, "protected") for name in names)
        only = Constraints(only=[self._schema.names[j] for j in positions])
        return self.explain(row, target, constraints=only, search=search, random_state=random_state)

    def path(
        self,
        row: Any,
        counterfactual: Any,
        *,
        constraints: Constraints | None = None,
        max_step: float | None = None,
    ) -> Path:
        """Find a chain of short steps through the data, from the row to the counterfactual.

        Parameters
        ----------
        row
            A one-row frame, a Series or a dict, matched by name; or an array, by position.
        counterfactual
            One row, or ``Counterfactuals`` of length one.
        constraints : Constraints
            Every step keeps them, apart from ``max_changes`` and ``max_shift``. It also keeps the
            data's rules, if the counterfactual does.
        max_step
            The longest step, as a Gower distance. By default it follows the data's spacing.

        Returns
        -------
        Path

        Examples
        --------
        >>> explainer.path(row, {"income": 30, "debt": 5}, max_step=0.15).rows.income.tolist()
        [20, 22, 30]
        """
        if isinstance(counterfactual, Counterfactuals):
            counterfactual = counterfactual.rows
        dataset, models = self._dataset, self._predictor.models
        original, data = as_original(row, self._schema, models), dataset.real_rows("find a path")
        goal = original.schema.conform_one(counterfactual, "counterfactual")
        (checked,) = self._constraints(None, constraints)
        neighbors = Neighbors(data, original, k=1)
        space = self._keeper().space_towards(goal, original, checked, neighbors)
        return Path(PathFinder(space, data, max_step), goal, models[0])

    def problem(
        self,
        row: Any,
        target: Any,
        *,
        minimize: Mapping[str, OfChanges] | None = None,
        constraints: Constraints | None = None,
    ) -> Problem:
        """The question as a pymoo ``Problem``, for any of pymoo's algorithms.

        Parameters
        ----------
        row, target, minimize, constraints
            As for ``explain``. Any ``x`` between ``xl`` and ``xu`` keeps the constraints on single
            features and ``max_changes``. ``together``, ``require`` and the limits on consequences
            are inequality constraints, 1 where broken and otherwise 0. So is ``linear``, but
            decoding repairs a row first.

        Returns
        -------
        pymoo.core.problem.Problem
            Its objectives are those of ``evaluate``, and depend on ``x`` alone.
            ``decode(X)`` gives the rows for some variables, and ``encode(frame)`` the reverse.

        Examples
        --------
        >>> from pymoo.algorithms.moo.nsga2 import NSGA2
        >>> from pymoo.optimize import minimize
        >>> problem = explainer.problem(row, target)
        >>> found = minimize(problem, NSGA2(), ("n_gen", 5), seed=0)
        >>> rows = problem.decode(found.X[found.F[:, 0] == 0])
        >>> int(min(rows.income - 2 * rows.debt))
        10
        """
        return self._job(target, constraints, minimize=minimize).problem(row)

    def evaluate(
        self,
        row: Any,
        candidates: Any,
        target: Any,
        *,
        minimize: Mapping[str, OfChanges] | None = None,
    ) -> pd.DataFrame:
        """The objectives for any candidates, other tools' included.

        Parameters
        ----------
        row, target, minimize
            As for ``explain``.
        candidates
            A table with the columns of the data.

        Returns
        -------
        DataFrame with a column per objective, and the candidates' index

        Examples
        --------
        >>> explainer.evaluate(row, {"income": 24, "debt": 8}, target).round(3)
           target_gap  distance  n_changes  data_distance
        0         2.0      0.05          1          0.042
        """
        problem = self.problem(row, target)
        table = problem.original.schema.conform(candidates, "candidates")
        measured = problem.measure(problem.original.encode_variations(table))
        values = problem.judge(measured, self._predictor.score(problem.target, table)).objectives
        names = [objective.name for objective in problem.objectives]
        # The user's functions get the table itself, as no code stands for a level that data lacks.
        original = problem.original.frame
        own = {each.name: each.function(table, original) for each in user_objectives(minimize)}
        frame = pd.concat([objectives_frame(values, names), pd.DataFrame(own)], axis=1)
        return frame.set_axis(table.index)

    def plot_surface(
        self, counterfactuals: Counterfactuals, x: Hashable, y: Hashable, *, ax: Axes | None = None
    ) -> Axes:
        """The prediction over two features, with the counterfactuals and the data on it.

        All other features are the original row's, apart from consequences.

        Parameters
        ----------
        counterfactuals : Counterfactuals
            From this explainer.
        x, y
            The features on the two axes.
        ax
            The axes to draw on; by default those of a new figure.

        Returns
        -------
        Axes

        Examples
        --------
        >>> ax = explainer.plot_surface(explainer.explain(row, target), "income", "debt")
        """
        result = result_behind(counterfactuals, "counterfactuals")
        if result.original.schema.features != self._schema.features:
            raise ValueError("These counterfactuals come from an explainer with other data.")
        across, up = (self._schema.position(name, "plot_surface") for name in (x, y))
        if across == up:
            raise ValueError(f"plot_surface needs two different features, not {x!r} twice.")
        surface = compute_surface(result, (across, up), self._dataset, self._predictor)
        return plot_surface(surface, ax)

    def _job(self, target: Any, *options: Any, **named: Any) -> Job:
        return self._jobs(None, target, *options, **named)[0]

    def _jobs(
        self,
        rows: pd.DataFrame | None,
        target: Any,
        constraints: Any = None,
        search: Any = None,
        random_state: int | None = 0,
        minimize: Any = None,
    ) -> list[Job]:
        """Check the arguments, and make one job for all rows, or one for each if some are PerRow.

        ``rows`` is None outside a batch.
        """
        dataset, predictor = self._dataset, self._predictor
        if rows is not None:
            refuse_a_label_per_row(target, rows, predictor.models[0].classes)
        targets = for_each_row(target, rows, "target", lambda t: predictor.check(as_target(t)))
        questions = side_by_side(targets, self._constraints(rows, constraints))
        search, seed = as_search(search), as_seed(random_state)
        predictor.recompile_if_refitted(dataset)
        if search.exact:
            predictor = predictor.for_proofs(dataset)
        cost = partial(GowerCost, weights=self._weights)
        job = partial(
            Job, dataset=dataset, predictor=predictor, cost=cost, search=search, seed=seed
        )
        objectives = (*STANDARD_OBJECTIVES, *user_objectives(minimize))
        jobs = [job(target=t, objectives=objectives, constraints=c) for t, c in questions]
        if search.exact:
            compile_for_proofs()
        return jobs

    def _advice_jobs(
        self,
        rows: pd.DataFrame | None,
        target: Any,
        constraints: Any,
        effort: Any,
        k: int = 3,
        caution: float = 1,
        search: Any = None,
        random_state: int | None = 0,
        progress: bool = False,
    ) -> list[AdviceJob]:
        if as_search(search).exact:
            raise ValueError(
                "Advice is not proved, so it takes no Search(exact=True). To prove that no plan "
                "can exist, ask explain or explain_many with the same constraints."
            )
        jobs = self._jobs(rows, target, constraints, search, random_state)
        k, caution = whole_number(k, "k"), non_negative(caution, "caution")
        efforts = for_each_row(
            effort, rows, "effort", partial(checked_effort, dataset=self._dataset)
        )
        return advice_jobs(side_by_side(jobs, efforts), k, caution, self._keeper(), progress)

    def _keeper(self) -> RuleKeeper:
        return RuleKeeper(self._dataset, self._dataset.rules if self._keeps_rules else Rules())

    def _constraints(self, rows: pd.DataFrame | None, given: Any) -> list[tuple[Constraint, ...]]:
        check = partial(checked_constraints, dataset=self._dataset)
        return for_each_row(given, rows, "constraints", check)

    def _as_rows(self, rows: Any) -> pd.DataFrame:
        return as_frame(rows, self._schema.template.columns, "rows").copy()

    def _checkpoint(
        self, folder: str | os.PathLike[str] | None, jobs: Sequence[Job], rows: pd.DataFrame
    ) -> Checkpoint | None:
        if folder is None or not jobs:
            return None
        features = select_columns(rows, self._schema.template.columns, "rows")
        return Checkpoint(folder, jobs, features, self._weights)

    def _for_checkpoint(self, checkpoint: str | os.PathLike[str] | None) -> Explainer:
        """This explainer, or one that infers less if the checkpoint was begun that way."""
        if not checkpoint:
            return self
        twin = copy(self)
        twin._keeps_rules &= not was_begun_without(checkpoint, DATA_RULES)
        if self._with_less_inferred:
            plainer, arguments = self._with_less_inferred
            if (schema := schema_of(checkpoint, self._schema, plainer)) is not self._schema:
                twin._set_up(schema, arguments)
        return twin


@cache
def compile_for_proofs() -> Explainer:
    """Have numba compile on a toy proof, so that a real one does not spend its time limit on it."""
    from sklearn.tree import DecisionTreeRegressor

    data = pd.DataFrame({"a": [0, 300, 0, 300], "b": [0, 0, 300, 300]})
    toy = Explainer(DecisionTreeRegressor(random_state=0).fit(data, [0, 1, 1, 2]), data)
    search = Search(max_evaluations=800, population=50, time_limit=math.inf, exact=True)
    job = toy._job(Value(at_least=2))
    replace(job, predictor=job.predictor.for_proofs(job.dataset), search=search).solve(data[:1])
    return toy
