"""The entry point, which wires the layers together."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from moc.advice.reasons import N_REASONS
from moc.advice.survey import sample_of
from moc.batch.checkpoint import Checkpoint, was_begun_as_declared
from moc.batch.dispatch import explain_all
from moc.batch.fingerprint import probes_of
from moc.batch.job import Job
from moc.batch.per_row import PerRow
from moc.batch.requests import Requests
from moc.common import limits
from moc.common.checks import Names, as_seed, as_tuple, spellchecked, whole_number
from moc.common.examples import EXPLAINER, examples_start_with
from moc.data.causal import Causal, build_mechanism, columns_with_equations
from moc.data.gower import Reference
from moc.data.inference import infer_schema
from moc.data.schema import Schema
from moc.data.source import Source, as_source
from moc.data.tables import as_frame, select_columns
from moc.exact.atlas import Atlas
from moc.models.encodings import encodings_of, require_categories
from moc.models.model import as_models, as_original, listed
from moc.paths.finder import PathFinder
from moc.paths.path import Path
from moc.portfolio.front import find_front
from moc.portfolio.mandate import Mandate
from moc.portfolio.shared_actions import SharedActions
from moc.problem.costs import feature_weights
from moc.problem.problem import CounterfactualProblem
from moc.problem.scorer import Scorer
from moc.problem.targets import Value
from moc.results.advice import Advice
from moc.results.collect import as_given
from moc.results.counterfactuals import Counterfactuals, result_behind
from moc.results.explanations import Explanations
from moc.results.pareto_set import ParetoSet
from moc.results.reasons import reasons_frame
from moc.results.result import Result
from moc.search.budget import Search
from moc.space.changes import carry_out
from moc.space.constraints import Constraints
from moc.space.space import Space
from moc.views.plots.surface import compute_surface, plot_surface

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@examples_start_with(EXPLAINER)
@spellchecked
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
        Columns whose values are unordered levels, whatever their dtype. Those that the model
        takes as categories need no mention; ``[]`` turns that reading off.
    ordinal
        ``{column: [lowest level, ..., highest]}``. An ordered pandas category needs no mention.
    steps
        ``{column: step}``: new values are multiples of it, and 0 means continuous. By default
        they have the precision seen in the data.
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
        ``{column: codes}``. They count as missing, and are never proposed.
    read_model
        Read trees and linear models, so that a search need not call them: see ``reading``.
        False keeps any model a black box, though a proof still reads it.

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
        sentinels: Sequence[float] | Mapping[Any, Any] = (),
        read_model: bool = True,
    ) -> None:
        if read_model not in (True, False):
            raise TypeError(f"read_model must be True or False, not {read_model!r}.")
        source = as_source(data)
        infer = partial(
            infer_schema,
            source,
            categorical=categorical,
            ordinal=ordinal,
            steps=steps,
            sentinels=sentinels,
            as_they_are=columns_with_equations(causal, derived),
        )
        reads = categorical is None or as_tuple(categorical)
        frame = source.made_up() if source.profile else source.rows
        encodings = encodings_of(listed(model), frame, source.container) if reads else {}
        if source.rows.empty:
            require_categories(listed(model), encodings, frame)
        encoded_by = {name: (each.source, each.levels) for name, each in encodings.items()}
        schema = infer(one_hot=one_hot, encoded_by=encoded_by)
        parts = model, source, weights, neighbors, causal, derived, read_model
        self._set_up(schema, *parts)
        declared = partial(infer, one_hot=one_hot or {}, encoded_by={})
        self._without_inference = (declared, parts) if schema.inferred else None

    def _set_up(
        self,
        schema: Schema,
        model: Any,
        source: Source,
        weights: Any,
        neighbors: int,
        causal: Causal | None,
        derived: Any,
        read_model: bool,
    ) -> None:
        self._schema, self._models = schema, as_models(model, schema)
        self._weights = feature_weights(schema, weights)
        rows = sample_of(source.rows)
        sample = source.made_up(schema) if source.profile else rows
        frame = source.rows if len(rows) else sample
        self._reference = Reference(schema.encode(frame), neighbors, is_made_up=rows.empty)
        self._mechanism, self._equations = build_mechanism(schema, source, causal, derived)
        self._probes = probes_of(frame)
        self._atlas = Atlas(self._models, schema, sample)
        if read_model:
            self._atlas.read()
        parts = self._reference, self._mechanism, self._weights, sample, rows, self._atlas
        self._requests = Requests(self._models, schema, *parts)

    def __repr__(self) -> str:
        kinds = self.features["kind"].value_counts()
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
        for link in self._mechanism.links:
            note = "follows from others" if link.noisy else "derived"
            table.loc[table["feature"].isin([self._schema.names[link.child]]), "note"] = note
        return table

    @property
    def reading(self) -> str:
        """``"read"`` if searches run on moc's copy of the model; otherwise why they do not.

        The model itself still scores every row that is returned. If it disagrees with the copy,
        that row is searched again without it, which ``ParetoSet.was_read`` shows.

        Examples
        --------
        >>> explainer.reading
        'black box: a function is not read'
        """
        self._atlas.refresh()
        return f"black box: {self._atlas.obstacle}" if self._atlas.obstacle else "read"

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
        job = self._job(target, constraints, search, random_state)
        if job.search.exact:
            compile_for_proofs()
        return ParetoSet(job.solve(row))

    def explain_many(
        self,
        rows: Any,
        target: Any,
        *,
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
        target, constraints, search, random_state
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
        rows = as_frame(rows, self._schema.template.columns, "rows").copy()
        asked = self._that_began(checkpoint)
        jobs = asked._requests.to_explain(rows, target, constraints, search, random_state)
        results = asked._batch(jobs, rows, n_jobs, progress, checkpoint)
        return Explanations([ParetoSet(result) for result in results], rows, asked._schema)

    def advise(
        self,
        row: Any,
        target: Any,
        *,
        constraints: Constraints | None = None,
        effort: Mapping[Any, Any] | None = None,
        k: int = 3,
        caution: float = 1,
        search: Search | None = None,
        random_state: int | None = 0,
    ) -> Advice:
        """Find a few plans that are worth following: round, of little effort, and sturdy.

        The first call for a target also scores up to 5,000 rows of the data, outside the budget.

        Parameters
        ----------
        row, target, constraints, search, random_state
            As for ``explain``.
        effort
            What multiplies the cost of a move: per feature, direction or new level, as in
            ``{"job": 2, "income": {"up": 3, "down": 1}, "home": {"owner": 5}}``.
        k
            The most plans to give.
        caution
            Scales the margin that a sturdy plan must have. 0 turns it off.

        Returns
        -------
        Advice

        Examples
        --------
        >>> explainer.advise(row, target, effort={"income": 5}, k=1).rows
           income  debt
        0      20     3
        """
        jobs = [self._job(target, constraints, search, random_state)]
        return Advice(self._requests.to_advise(None, jobs, effort, k, caution)[0].solve(row))

    def advise_many(
        self,
        rows: Any,
        target: Any,
        *,
        constraints: Constraints | PerRow | None = None,
        effort: Mapping[Any, Any] | PerRow | None = None,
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
        rows = as_frame(rows, self._schema.template.columns, "rows").copy()
        asked = self._that_began(checkpoint)
        jobs = asked._requests.to_explain(rows, target, constraints, search, random_state)
        jobs = asked._requests.to_advise(rows, jobs, effort, k, caution)
        results = asked._batch(jobs, rows, n_jobs, progress, checkpoint)
        advice = [Advice(result) for result in results]
        return Explanations(advice, rows, asked._schema, are_advice=True)

    def shared_actions(
        self,
        rows: Any,
        target: Any,
        *,
        constraints: Constraints | PerRow | None = None,
        effort: Mapping[Any, Any] | PerRow | None = None,
        k: int = 4,
        random_state: int | None = 0,
    ) -> SharedActions:
        """Find a few actions that between them bring most of the rows to the target.

        An action shifts features or takes them to a level: three at most, or ``max_changes``.

        Parameters
        ----------
        rows
            As for ``explain_many``. Those that already meet the target are left out.
        target, constraints, effort, random_state
            As for ``advise``. The first three may be a ``PerRow``.
        k
            The most actions to give.

        Returns
        -------
        SharedActions
            Of the sets on its ``front`` that serve the most rows, the one of least effort.

        Examples
        --------
        >>> explainer.shared_actions(data, target, k=1).apply(data).income.tolist()
        [10, 24, 30, 50]
        """
        limits.enforce(whole_number(k, "k"), limits.SHARED_ACTIONS, "actions", "Use advise_many.")
        rows = as_frame(rows, self._schema.template.columns, "rows").copy()
        if not len(rows):
            raise ValueError("rows is empty, so there is nobody to find actions for.")
        options = {"target": target, "constraints": constraints, "effort": effort}
        mandate = Mandate(self._requests, self._schema, rows, options, as_seed(random_state))
        front = find_front(mandate.people(rows), k)
        return SharedActions(mandate, front, front.default)

    def reasons(
        self, row: Any, target: Any, *, constraints: Constraints | None = None, k: int = N_REASONS
    ) -> pd.DataFrame:
        """The principal reasons why a row misses the target, and whether each can be acted on.

        The row is compared with those of the data at or just above the cut-off. A warning says if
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
        task = job.task(row)
        return reasons_frame(self._requests.reasons(task, job, k), task.space.original)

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
        task = self._job(target).task(row)
        return Counterfactuals(as_given(task, *carry_out(task.space, changes)))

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
            Every step keeps them, apart from ``max_changes`` and ``max_shift``.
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
        original = as_original(row, self._schema, self._models)
        data = self._reference.rows_for("find a path")
        goal = original.schema.conform_one(counterfactual, "counterfactual")
        space = Space(
            original, self._requests.constraints(constraints)[0], self._mechanism, data[:0]
        )
        return Path(PathFinder(space, data, max_step), goal, self._models[0])

    def problem(
        self, row: Any, target: Any, *, constraints: Constraints | None = None
    ) -> CounterfactualProblem:
        """The question as a pymoo ``Problem``, for any of pymoo's algorithms.

        Parameters
        ----------
        row, target, constraints
            As for ``explain``. Any ``x`` between ``xl`` and ``xu`` keeps the constraints on single
            features and ``max_changes``. ``together``, ``require`` and the limits on consequences
            are inequality constraints, 1 where broken and otherwise 0.

        Returns
        -------
        pymoo.core.problem.Problem
            Its four objectives are those of ``evaluate``, and depend on ``x`` alone.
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
        return CounterfactualProblem(self._job(target, constraints).task(row))

    def evaluate(self, row: Any, candidates: Any, target: Any) -> pd.DataFrame:
        """The four objectives for any candidates, other tools' included.

        Parameters
        ----------
        row, target
            As for ``explain``.
        candidates
            A table with the columns of the data.

        Returns
        -------
        DataFrame of shape (n_candidates, 4), with the candidates' index

        Examples
        --------
        >>> explainer.evaluate(row, {"income": 24, "debt": 8}, target).round(3)
           target_gap  distance  n_changes  data_distance
        0         2.0      0.05          1          0.042
        """
        task = self._job(target).task(row)
        return task.evaluate(task.space.original.schema.conform(candidates, "candidates"))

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
        scorer = Scorer(self._models, result.question.target)
        data = self._reference.data[: 0 if self._reference.is_made_up else None]
        return plot_surface(
            compute_surface(result, (across, up), data, self._mechanism, scorer), ax
        )

    def _job(self, target: Any, *options: Any) -> Job:
        return self._requests.to_explain(None, target, *options)[0]

    def _that_began(self, checkpoint: str | os.PathLike[str] | None) -> Explainer:
        """A batch that was begun with no features inferred is finished so."""
        if not (self._without_inference and checkpoint and was_begun_as_declared(checkpoint)):
            return self
        (declared, parts), twin = self._without_inference, copy(self)
        twin._set_up(declared(), *parts)
        return twin

    def _batch(
        self,
        jobs: list[Job],
        rows: pd.DataFrame,
        n_jobs: int | None,
        progress: bool,
        checkpoint: str | os.PathLike[str] | None,
    ) -> list[Result]:
        frame = select_columns(rows, self._schema.template.columns, "rows")
        folder = None
        if jobs and jobs[0].search.exact:
            compile_for_proofs()
        if checkpoint is not None and jobs:
            folder = Checkpoint(checkpoint, jobs, frame, self._probes, self._weights)
        return explain_all(jobs, frame, n_jobs, progress, folder)


@cache
def compile_for_proofs() -> Explainer:
    """By a toy proof, since a real one would spend its time limit on that. Returns the toy."""
    from sklearn.tree import DecisionTreeRegressor

    data = pd.DataFrame({"a": [0, 300, 0, 300], "b": [0, 0, 300, 300]})
    toy = Explainer(DecisionTreeRegressor(random_state=0).fit(data, [0, 1, 1, 2]), data)
    search = Search(max_evaluations=800, population=50, time_limit=math.inf, exact=True)
    toy._job(Value(at_least=2), None, search).solve(data[:1])
    return toy
