"""Find the constraints that stand in the way: search without them, and see what answers break."""

from dataclasses import replace

import numpy as np

from moc.common.arrays import MISSING, Floats, Ints
from moc.data.grid import Grid
from moc.problem.constraints.base import Constraint
from moc.problem.constraints.bounding import FeatureConstraint, Range, Unchanged
from moc.problem.constraints.clauses import Clause
from moc.problem.constraints.data_rules import DataRules
from moc.problem.constraints.joint import PlausiblePairs
from moc.problem.costs import Cost, EffortCost, EffortFactors
from moc.problem.problem import Problem
from moc.problem.space import Space
from moc.recourse.margins import MarginScale
from moc.recourse.round_moves import RoundMoves
from moc.search.archive import Archive

# The fewest violations win, and effort breaks ties. Both are small, as the search expects a
# distance of under 1 from a good row.
_PER_VIOLATION, _PER_EFFORT = 0.1, 0.002
_MOST_SETS = 3


class _Violations(Cost):
    """Counts the moves that a grid does not allow."""

    def __init__(self, effort: Cost, grid: Grid) -> None:
        self._effort, self._grid = effort, grid

    def of_moves(self, features: Ints, values: Floats) -> Floats:
        grid = self._grid
        inside = (values >= grid.low[features]) & (values <= grid.high[features])
        for j in grid.choices.keys() & np.unique(features).tolist():
            inside &= (features != j) | np.isin(values, grid.choices[j])
        violates = (values != grid.x[features]) & ~(inside & grid.movable[features])
        return _PER_VIOLATION * violates + _PER_EFFORT * self._effort.of_moves(features, values)


def unconstrained(problem: Problem, scale: MarginScale) -> Problem:
    """The problem without the user's constraints, in which breaking them is what costs.

    Ranges that reach beyond the data are kept, because they allow more and not less. So are
    the data's own rules, and the limits on protected features, as nobody is asked to change who
    they are.
    """
    space, kept = problem.space, list[Constraint]()
    for j, (low, high) in space.bounds.ranges.items():
        feature = problem.original.schema.features[j]
        own = feature.low if space.x[j] == MISSING else space.x[j]
        if feature.is_number:
            low = low if low is not None and low < min(feature.low, own) else None
            high = high if high is not None and high > max(feature.high, own) else None
            kept.append(Range(feature.name, low, high))
    kept += [each for each in problem.constraints if isinstance(each, PlausiblePairs)]
    kept += [
        replace(each, stated=()) for each in problem.constraints if isinstance(each, DataRules)
    ]
    schema = problem.original.schema
    on_features = (each for each in problem.constraints if isinstance(each, FeatureConstraint))
    kept += [each for each in on_features if schema.is_protected[schema.position(each.name, "")]]
    is_kept = schema.is_protected & ~space.bounds.is_actionable
    kept += [Unchanged(schema.names[j], "protected") for j in np.flatnonzero(is_kept)]
    effort = problem.cost
    if effort.is_users:  # The user's function need not know the rows that break the constraints.
        effort = EffortCost(problem.original, problem.dataset.percentiles, EffortFactors())
    question = problem.target, problem.objectives, kept, _Violations(effort, space.grid)
    free = Problem(problem.original, *question, problem.dataset, problem.predictor)
    return free.restricted(RoundMoves(free.space).coarse(scale))


def binding_constraints(space: Space, found: Archive) -> dict[int, tuple[Clause, ...]]:
    """The smallest sets of constraints without which some valid row that was found is allowed.

    Each set is keyed by the entry of the easiest such row.
    """
    if not len(entries := found.in_order(found.valid)):
        return {}
    parts = [part for constraint in space.constraints for part in constraint.parts(space.bounds)]
    is_broken = ~np.array([part.check(space, found.rows[entries]) for part in parts], dtype=bool).T
    easiest: dict[tuple[int, ...], int] = {}
    for entry, row in zip(entries.tolist(), is_broken, strict=True):
        easiest.setdefault(tuple(np.flatnonzero(row).tolist()), entry)
    fewest = min(filter(None, map(len, easiest)), default=-1)
    best = [each for each in easiest if len(each) == fewest][:_MOST_SETS]
    return {easiest[each]: tuple(c for i in each for c in parts[i].describe()) for each in best}
