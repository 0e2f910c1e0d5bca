"""A task as a pymoo problem."""

from typing import Any

import numpy as np
import pandas as pd
from pymoo.core.problem import Problem

from moc.common.arrays import MISSING, Floats, Mask
from moc.common.examples import PROBLEM, examples_start_with
from moc.problem.objectives import GAP, OBJECTIVES
from moc.problem.task import Task

_ON = 0.5  # above this, a switch is on


@examples_start_with(PROBLEM)
class CounterfactualProblem(Problem):
    """Four objectives as a pure function of ``x``. ``Explainer.problem`` makes one.

    Each feature that may change has two variables. In the first half of ``x`` is its new value, in
    the feature's own units or as the position of a level. In the second half is a switch: above
    0.5 the value is used, and the highest switches win if the changes are capped.

    Examples
    --------
    >>> problem.evaluate(problem.encode({"income": 20, "debt": 5})).round(2).tolist()
    [[0.0, 0.05, 1.0, 0.06]]
    """

    def __init__(self, task: Task) -> None:
        self._task, grid = task, task.space.grid
        features, low, high = np.flatnonzero(grid.movable), grid.low, grid.high
        if not len(features):  # algorithms need a variable, even if it changes nothing
            features, low, high = np.array([0]), np.zeros_like(low), np.ones_like(high)
        self._features = slice(None) if grid.movable.all() else features  # a slice copies nothing
        self._resting = np.clip(task.anchor, low, high)[features]
        spare = grid.step[features] / 2  # so that the ends are drawn as often as other values
        super().__init__(
            n_var=2 * len(features),
            n_obj=len(OBJECTIVES),
            n_ieq_constr=task.space.n_joint_constraints,
            xl=np.concatenate([low[features] - spare, np.zeros(len(features))]),
            xu=np.concatenate([high[features] + spare, np.ones(len(features))]),
        )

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
        return self._task.space.decoder.decode(self._settle(X)[0]).copy()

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
        space = self._task.space
        rows = space.original.encode_variations(space.original.schema.conform(frame, "frame"))
        proposed = np.where(space.consequences.acted_on(rows), rows, space.x)
        return self._pack(space.nearest(proposed, np.ones(rows.shape)))

    def _pack(self, proposed: Floats) -> Floats:
        """Actions as variables."""
        values = proposed[:, self._features]
        is_on = (values != self._task.space.x[self._features]) & (values != MISSING)
        return np.hstack([np.where(is_on, values, self._resting), is_on])

    def _unpack(self, X: Floats) -> tuple[Floats, Floats]:
        """The actions that the variables propose, and the priority of each cell."""
        values, switches = X[:, : self.n_var // 2], X[:, self.n_var // 2 :]
        x, features = self._task.space.x, self._features
        proposed, priority = np.tile(x, (len(X), 1)), np.ones((len(X), len(x)))
        proposed[:, features] = np.where(switches > _ON, values, x[features])
        priority[:, features] = abs(switches - _ON) / _ON
        return proposed, priority

    def _settle(self, X: Any) -> tuple[Floats, Mask]:
        """The final rows, and whether their consequences are allowed."""
        X, space = np.atleast_2d(np.asarray(X, dtype=float)), self._task.space
        if X.ndim != 2 or X.shape[1] != self.n_var or not np.isfinite(X).all():
            raise ValueError(
                f"X must have {self.n_var} finite numbers per row, and its shape is {X.shape}. "
                "Make it with encode(), or draw it between xl and xu."
            )
        proposed, priority = self._unpack(X)
        is_level = ~space.original.schema.is_ordered & (proposed != space.x)
        proposed[is_level] = space.grid.nearest_action(proposed[is_level], is_level.nonzero()[1])
        _, rows = space.consequences.apply(space.nearest(proposed, priority))
        # A consequence that no column could hold is not shown; the row is infeasible anyway.
        return np.where(rows == MISSING, space.x, rows), space.grid.admits(rows)

    def _evaluate(self, x: Floats, out: dict[str, Any], *_: Any, **__: Any) -> None:
        task, space = self._task, self._task.space
        rows, follows = self._settle(x)
        out["F"] = task.measure(rows, space.consequences.acted_on(rows))[0]
        out["F"][:, GAP] = task.scorer(space.decoder.decode(rows)).gap
        if self.n_ieq_constr:
            consequences = [~follows] if space.mechanism.links else []
            out["G"] = np.column_stack([space.breaches(rows), *consequences]).astype(float)
