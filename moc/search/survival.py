"""NSGA-II's choice of the next population: by rank, then by crowding."""

from typing import Any

import moocore
import numpy as np
from pymoo.core.population import Population
from pymoo.core.survival import Survival

from moc.arrays import Floats, Ints
from moc.objectives.costs import GAP
from moc.objectives.gower import differences
from moc.search.problem import CounterfactualProblem, entries_of

_SHARE_OF_MISSES = 0.1


class DiverseSurvival(Survival):
    """Returns the survivors best first. Misses keep a small share while valid rows compete."""

    def __init__(self) -> None:
        super().__init__(filter_infeasible=False)

    def _do(
        self, problem: CounterfactualProblem, pop: Population, *, n_survive: int, **_: Any
    ) -> Population:
        archive, entries = problem.archive, entries_of(pop)
        objectives = archive.objectives[entries]
        rank = moocore.pareto_rank(objectives)
        room = _crowding(objectives, archive.rows[entries], rank, problem.costs.scale)
        order = np.lexsort((-room, rank))
        misses = order[objectives[order, GAP] > 0]
        misses = misses[np.argsort(objectives[misses, GAP], kind="stable")]
        surplus = misses[int(_SHARE_OF_MISSES * n_survive) :]
        order = np.concatenate([order[~np.isin(order, surplus)], surplus])
        return pop[order[:n_survive]]


def _crowding(objectives: Floats, rows: Floats, rank: Ints, scale: Floats) -> Floats:
    """How far apart each point's neighbours in its rank are, in objectives and in features."""
    room = np.zeros(len(rows))
    for values in objectives.T:
        order = np.lexsort((values, rank))
        before, after = order[:-2], order[2:]
        apart = (values[after] - values[before]) / (np.ptp(values) or 1)
        apart += differences(rows[after], rows[before], scale).mean(axis=1)
        room[order[1:-1]] += np.where(rank[before] == rank[after], apart, np.inf)
        room[order[[0, -1]]] = np.inf
    return room
