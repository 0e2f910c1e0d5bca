"""Turn the rows that were found into plain data, with how safe each is and how far it may go."""

from dataclasses import replace

import numpy as np

from moc.models.predictor import Rating, Steps
from moc.problem.problem import Problem
from moc.recourse.alternatives.selection import Found
from moc.recourse.chance import Chance
from moc.recourse.margins import MarginScale
from moc.recourse.open_ends import open_numbers
from moc.recourse.plan_search import PlanSearch
from moc.results.alternatives import Alternatives
from moc.results.result import UNCHANGED, Plans, kinds_of, least_chance


def unrated(problem: Problem, found: Found) -> Alternatives:
    """The rows with no effort, chance or range. That is all that a way out gets."""
    kinds, n = kinds_of(problem.space.x, found.actions, found.rows), len(found.rows)
    values = found.rows[kinds != UNCHANGED]
    return Alternatives(
        kinds,
        values,
        efforts=np.zeros(len(values)),
        is_open=np.zeros(len(values), dtype=bool),
        far_ends=np.full(len(values), np.nan),
        effort=np.full(n, np.nan),
        prediction=problem.target._compact(found.scores.prediction),
        probability=found.scores.probability,
        chance=np.full(n, np.nan),
        sturdy=np.zeros(n, dtype=bool),
    )


def alternatives_of(
    problem: Problem, found: Found, plans: Plans, run: PlanSearch, judge: Chance | MarginScale
) -> Steps[Alternatives]:
    """The plans keep the chance and the ranges that the run gave them."""
    bare, n_plans, margins = unrated(problem, found), len(run.plans), found.scores.margins
    is_changed, chance, rows = bare.kinds != UNCHANGED, bare.chance, found.rows[n_plans:]
    if isinstance(judge, MarginScale):
        sturdy = judge.caution_met(margins) >= plans.caution
    else:
        assert run.risk is not None
        chance[:n_plans] = (1 - run.risk[run.plans]).round(2)
        if len(rows):
            chance[n_plans:] = yield from Rating(judge.of, rows, margins[n_plans:]).steps()
        sturdy = chance >= least_chance(plans.caution)
    sturdy[:n_plans] = plans.sturdy
    is_open = np.vstack([plans.is_open, open_numbers(problem, found.actions[n_plans:])])
    far_ends = np.full(is_changed.shape, np.nan)
    far_ends[:n_plans] = np.where(plans.fails_beyond, plans.up_to, np.nan)
    return replace(
        bare,
        efforts=problem.cost.of_cells(found.actions)[is_changed],
        is_open=is_open[is_changed],
        far_ends=far_ends[is_changed],
        effort=problem.cost.distance(found.actions),
        sturdy=sturdy,
        stops=_limits(problem, found, n_plans),
    )


def _limits(problem: Problem, found: Found, n_plans: int) -> dict[int, tuple[float, ...]]:
    """The stops of each feature that a row moves. Past the plans, they end where 10 records do."""
    limits, x, stops = {}, problem.space.x, found.stops
    if stops is None:
        return {}
    for line, j in enumerate(stops.features.tolist()):
        values = np.append(stops.values[line, 0], stops.of(line))
        values = values[values != x[j]]  # The start is a stop if a constraint forces that move.
        if problem.original.has_direction[j] and (found.actions[:, j] != x[j]).any():
            low, high = problem.dataset.reach(j)
            is_shown = np.where(values > x[j], values <= high, values >= low)
            is_shown |= abs(values - x[j]) <= abs(found.actions[:n_plans, j] - x[j]).max()
            limits[j] = tuple(values[is_shown].tolist())
    return {j: values for j, values in limits.items() if len(values) > 1}
