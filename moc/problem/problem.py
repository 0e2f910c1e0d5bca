"""One question about one row, as a pymoo problem."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pymoo.core.problem import Problem as PymooProblem

from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.common.examples import PROBLEM, examples_start_with
from moc.data.dataset import Dataset
from moc.data.gower import Neighbors
from moc.data.original import Original
from moc.models.compiled.model import CompiledModel
from moc.models.predictor import Predictor
from moc.models.scores import Scores
from moc.problem.constraints.base import Constraint
from moc.problem.costs import Cost
from moc.problem.objectives import Objective, RequiredMargin, subtract_required_margins
from moc.problem.space import Space
from moc.problem.targets import Target

_ON = 0.5  # A switch above this is on.


@dataclass(frozen=True)
class Candidates:
    """Variations of the original row, with all that is known about them so far."""

    actions: Floats
    rows: Floats  # the actions with their consequences
    is_acted_on: Mask
    nearest: Ints  # per row, the positions of its nearest rows in the data
    objectives: Floats  # NaN in those that need the model, until there are scores
    scores: Scores | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | Ints) -> "Candidates":
        return replace(
            self, **{name: each[part] for name, each in vars(self).items() if each is not None}
        )


@examples_start_with(PROBLEM)
class Problem(PymooProblem):
    """The objectives and constraints for one row. ``Explainer.problem`` makes one.

    Rows are evaluated in two steps. ``measure`` computes the objectives that need no model, and
    ``judge`` the others from the model's scores. pymoo's ``evaluate`` takes both at once. moc's own
    searches take them apart, to drop hopeless rows in between and to share calls to the model.

    For pymoo, each feature that may change has two variables. The first half of ``x`` holds the new
    values, in the feature's own units or as the position of a level. The second half holds
    switches: a value is used if its switch is above 0.5, and if the changes are capped, the
    highest switches win.

    Examples
    --------
    >>> problem.evaluate(problem.encode({"income": 20, "debt": 5})).round(2).tolist()
    [[0.0, 0.05, 1.0, 0.06]]
    """

    def __init__(
        self,
        original: Original,
        target: Target,
        objectives: Sequence[Objective],
        constraints: Sequence[Constraint],
        cost: Cost,
        dataset: Dataset,
        predictor: Predictor,
    ) -> None:
        self.original, self.target, self.cost = original, target, cost
        self.objectives, self.constraints = list(objectives), list(constraints)
        self.dataset, self.predictor = dataset, predictor
        self.neighbors = Neighbors(dataset.rows, original, dataset.n_neighbors)
        self.required_margins: Sequence[RequiredMargin] = ()
        self.compiled: CompiledModel | None = None
        """The compiled models while a search runs on them, for a solver that looks inside."""
        self._use_space(Space(original, dataset, constraints, self.neighbors))

    def restricted(
        self, choices: Mapping[int, Floats], required_margins: Sequence[RequiredMargin] = ()
    ) -> "Problem":
        """A copy with fewer values to choose from, and with margins that a valid row must have.

        Parameters
        ----------
        choices
            For some features, by position: the encoded values that remain, in ascending order.
        required_margins
            How far inside the target a row must lie.

        Returns
        -------
        Problem

        Examples
        --------
        >>> import numpy as np
        >>> problem.restricted({0: np.array([30.0, 40.0])}).decode([34, 8, 1, 0]).income.item()
        30
        """
        problem = copy(self)
        problem.required_margins = required_margins
        problem._use_space(self.space.narrowed(choices))
        return problem

    def measure(self, rows: Floats, is_acted_on: Mask | None = None) -> Candidates:
        """Compute the objectives that need no model.

        Parameters
        ----------
        rows
            Final rows, encoded as numbers.
        is_acted_on
            Which of their cells are actions. By default, those that no equation accounts for.

        Returns
        -------
        Candidates

        Examples
        --------
        >>> import numpy as np
        >>> problem.measure(np.array([[20.0, 5.0]])).objectives.round(2).tolist()
        [[nan, 0.05, 1.0, 0.06]]
        """
        space = self.space
        if is_acted_on is None:
            is_acted_on = space.consequences.acted_on(rows)
        actions = np.where(is_acted_on, rows, space.x) if space.mechanism.links else rows
        unknown = np.full((len(rows), self.n_obj), np.nan)
        candidates = Candidates(actions, rows, is_acted_on, self.neighbors.nearest(rows), unknown)
        return self._compute(candidates, needs_model=False)

    def judge(self, candidates: Candidates, scores: Scores) -> Candidates:
        """Compute the objectives that need the model.

        Parameters
        ----------
        candidates
            From ``measure``.
        scores
            What the predictor says about their rows.

        Returns
        -------
        Candidates

        Examples
        --------
        >>> import numpy as np
        >>> scores = problem.predictor.score(target, pd.DataFrame({"income": [20], "debt": [6]}))
        >>> candidates = problem.judge(problem.measure(np.array([[20.0, 6.0]])), scores)
        >>> candidates.objectives.round(2).tolist()
        [[2.0, 0.03, 1.0, 0.04]]
        """
        scores = subtract_required_margins(self.required_margins, candidates.rows, scores)
        scored = replace(candidates, objectives=candidates.objectives.copy(), scores=scores)
        return self._compute(scored, needs_model=True)

    def decode(self, X: Any) -> pd.DataFrame:
        """The rows that some variables stand for, with their consequences.

        Parameters
        ----------
        X : array of shape (n, n_var) or (n_var,)
            Variables between ``xl`` and ``xu``.

        Returns
        -------
        DataFrame with the columns and dtypes of the data

        Examples
        --------
        >>> problem.decode([41.3, 2, 0.9, 0.1]).to_dict("records")
        [{'income': 41, 'debt': 8}]
        """
        return self.space.decoder.decode(self._rows_of(X)[0]).copy()

    def encode(self, frame: Any) -> Floats:
        """The variables for some rows; for one that is not allowed, those of a near one that is.

        Parameters
        ----------
        frame
            Rows with the columns of the data.

        Returns
        -------
        array of shape (n_rows, n_var), between ``xl`` and ``xu``

        Examples
        --------
        >>> problem.encode({"income": 41, "debt": 8}).tolist()
        [[41.0, 8.0, 1.0, 0.0]]
        """
        space, original = self.space, self.original
        rows = original.encode_variations(original.schema.conform(frame, "frame"))
        proposed = np.where(space.consequences.acted_on(rows), rows, space.x)
        actions = space.snap(proposed, np.ones(rows.shape))[:, self._features]
        is_on = (actions != space.x[self._features]) & (actions != MISSING)
        resting = np.clip(space.anchor[self._features], self._low, self._high)
        return np.hstack([np.where(is_on, actions, resting), is_on])

    def _evaluate(self, x: Floats, out: dict[str, Any], *_: Any, **__: Any) -> None:
        rows, consequences_are_allowed = self._rows_of(x)
        scores = self.predictor.score(self.target, self.space.decoder.decode(rows))
        out["F"] = self.judge(self.measure(rows), scores).objectives
        if self.n_ieq_constr:
            last = [~consequences_are_allowed] if self.space.mechanism.links else []
            out["G"] = np.column_stack([self.space.violations(rows), *last]).astype(float)

    def _compute(self, candidates: Candidates, needs_model: bool) -> Candidates:
        for column, objective in enumerate(self.objectives):
            if objective.needs_model == needs_model:
                candidates.objectives[:, column] = objective.values(self, candidates)
        return candidates

    def _use_space(self, space: Space) -> None:
        self.space, grid = space, space.grid
        self._features = features = np.flatnonzero(grid.movable)
        self._low, self._high = grid.low[features], grid.high[features]
        if not len(features):  # An algorithm needs a variable, even one that changes nothing.
            self._features, self._low, self._high = np.array([0]), np.zeros(1), np.ones(1)
        # Half a step beyond each end makes the ends as likely to be drawn as any other value.
        spare, n = grid.step[self._features] / 2, len(self._features)
        super().__init__(
            n_var=2 * n,
            n_obj=len(self.objectives),
            n_ieq_constr=space.n_row_checks,
            xl=np.concatenate([self._low - spare, np.zeros(n)]),
            xu=np.concatenate([self._high + spare, np.ones(n)]),
        )

    def _rows_of(self, X: Any) -> tuple[Floats, Mask]:
        """The final rows for some variables, and whether their consequences are allowed."""
        X, space = np.atleast_2d(np.asarray(X, dtype=float)), self.space
        if X.ndim != 2 or X.shape[1] != self.n_var or not np.isfinite(X).all():
            raise ValueError(
                f"X must have {self.n_var} finite numbers per row, and its shape is {X.shape}. "
                "Make it with encode(), or draw it between xl and xu."
            )
        values, switches = np.split(X, 2, axis=1)
        proposed, priority = np.tile(space.x, (len(X), 1)), np.ones((len(X), len(space.x)))
        proposed[:, self._features] = np.where(switches > _ON, values, space.x[self._features])
        priority[:, self._features] = abs(switches - _ON) / _ON
        is_level = ~self.original.schema.is_ordered & (proposed != space.x)
        proposed[is_level] = space.grid.nearest_action(proposed[is_level], is_level.nonzero()[1])
        actions = space.repair_sums(space.snap(proposed, priority), priority)
        _, rows = space.consequences.apply(actions)
        # A consequence that no column could hold is not shown. Its row is infeasible anyway.
        return np.where(rows == MISSING, space.x, rows), space.grid.admits(rows)
