"""What a search minimises, and the hypervolume of a front."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import moocore
import numpy as np
import pandas as pd

from moc.common import limits
from moc.common.arrays import Floats
from moc.common.checks import as_dict
from moc.models.scores import Scores
from moc.problem.user_function import UserFunction

if TYPE_CHECKING:
    from moc.problem.problem import Candidates, Problem


class Objective(ABC):
    """One number per row, to be minimised. One object serves any number of problems."""

    name: str
    """Its column in ``objectives``."""
    needs_model = False
    """Whether ``values`` reads ``candidates.scores``. If not, it helps to screen offspring."""

    @abstractmethod
    def values(self, problem: Problem, candidates: Candidates) -> Floats:
        """A finite number for each candidate."""


class RowObjective(Objective):
    """An objective that needs nothing but the rows, so that a search can try very many."""

    @abstractmethod
    def of_rows(self, problem: Problem, actions: Floats, rows: Floats) -> Floats:
        """A finite number for each row of actions. The ``rows`` add their consequences."""

    def values(self, problem: Problem, candidates: Candidates) -> Floats:
        return self.of_rows(problem, candidates.actions, candidates.rows)


class TargetGap(Objective):
    """How far a row is from the target and its required margins. It is 0 for a valid row."""

    name, needs_model = "target_gap", True

    def values(self, problem: Problem, candidates: Candidates) -> Floats:
        assert candidates.scores is not None
        return gap_to_margins(problem.required_margins, candidates.scores)


class Distance(RowObjective):
    """The cost of the actions: Gower distance, or for advice the effort."""

    name = "distance"

    def of_rows(self, problem: Problem, actions: Floats, rows: Floats) -> Floats:
        return problem.cost.distance(actions)


class NumberOfChanges(Objective):
    name = "n_changes"

    def values(self, problem: Problem, candidates: Candidates) -> Floats:
        return candidates.is_acted_on.sum(axis=1)


class DataDistance(Objective):
    """The mean Gower distance to the nearest rows of the data; 0 if the data has no rows."""

    name = "data_distance"

    def values(self, problem: Problem, candidates: Candidates) -> Floats:
        return (
            problem.neighbors.distance(candidates.rows, candidates.nearest)
            * problem.dataset.has_rows
        )


STANDARD_OBJECTIVES = (TargetGap(), Distance(), NumberOfChanges(), DataDistance())
"""Every problem has these four first, so their columns are known. Further ones follow them."""
GAP, DISTANCE, N_CHANGES, DATA_DISTANCE = range(len(STANDARD_OBJECTIVES))
STANDARD_NAMES = tuple(objective.name for objective in STANDARD_OBJECTIVES)
RISK = "risk"
"""The objective that advice adds to its result: 1 less the chance of holding after retraining."""
_TAKEN_NAMES = (*STANDARD_NAMES, "prediction", "dominated")  # the columns that a result adds


@dataclass(frozen=True)
class UserObjective(RowObjective):
    """One entry of ``minimize``."""

    name: str
    function: UserFunction

    def of_rows(self, problem: Problem, actions: Floats, rows: Floats) -> Floats:
        return self.function(problem.space.decoder.decode(rows), problem.original.frame)


def user_objectives(minimize: Any) -> list[UserObjective]:
    given = as_dict(minimize, "minimize", '{"euros": lambda new, old: old.fee - new.fee}')
    what = "objectives in minimize"
    limits.enforce(len(given), limits.USER_OBJECTIVES, what, "Add up those that share a unit.")
    own = []
    for name, function in given.items():
        if not isinstance(name, str) or not name.strip():
            raise TypeError(f'minimize: a name must be text such as "euros", not {name!r}.')
        if name in _TAKEN_NAMES:
            raise ValueError(
                f"minimize: the name {name!r} is taken by a column of every result. Choose another."
            )
        own.append(UserObjective(name, UserFunction(function, f"minimize[{name!r}]")))
    return own


@dataclass(frozen=True)
class RequiredMargin:
    """How far inside one edge of the target a row must lie to count as valid."""

    side: int  # the edge, as a column of ``Scores.margins``
    of_model: float
    of_refits: Callable[[Floats, Floats], Floats] | None = None
    """Given rows and their margins, how far a forecast of retrained models exceeds a demand."""


def subtract_required_margins(
    required: Sequence[RequiredMargin], rows: Floats, scores: Scores
) -> Scores:
    """The same scores, with their margins measured from the required ones."""
    margins = scores.margins.copy()
    for each in required:
        margins[:, each.side] -= each.of_model
        if each.of_refits:
            surplus = each.of_refits(rows, scores.margins)
            margins[:, each.side] = np.minimum(margins[:, each.side], surplus)
    return replace(scores, margins=margins)


def gap_to_margins(required: Sequence[RequiredMargin], scores: Scores) -> Floats:
    """The gap, or the worst shortfall if that is greater. ``scores`` are net of the margins."""
    shortfalls = (-scores.margins[:, each.side] for each in required)
    return reduce(np.maximum, shortfalls, scores.gap) + 0.0  # Adding 0 turns -0.0 into 0.0.


def objectives_frame(values: Floats, names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(values, columns=list(names), copy=True).astype({"n_changes": "int64"})


def reference_point(own_gap: float, n_features: int, distance: float) -> Floats:
    """The worst values of the standard objectives: the row's own gap, with everything changed."""
    return np.array([own_gap or 1.0, distance, n_features, 1.0])


def hypervolume(values: Floats, reference: Floats) -> float:
    """In as many of the objectives as the reference point has."""
    values = values[:, : len(reference)]
    inside = values[(values < reference).all(axis=1)]
    return float(moocore.hypervolume(inside, ref=reference)) if len(inside) else 0.0
