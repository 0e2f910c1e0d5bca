"""Build a ``Result``, which is plain data, from a finished search, given rows or an error."""

from dataclasses import replace
from functools import cache
from importlib.metadata import version

import moocore
import numpy as np

from moc.common.arrays import Floats, Ints, first_of_each
from moc.problem.constraints.clauses import Clause
from moc.problem.objectives import DISTANCE, GAP, N_CHANGES, RISK
from moc.problem.problem import Problem
from moc.results.result import (
    HISTORY,
    UNCHANGED,
    Plans,
    Proof,
    Question,
    Result,
    Status,
    kinds_of,
)
from moc.search.archive import ORIGINAL, Archive
from moc.search.budget import Search, as_recorded
from moc.search.run import Run
from moc.search.solver import is_closed


def result_of(problem: Problem, search: Search, run: Run, plans: Plans | None = None) -> Result:
    """The result of a finished run. For advice, the run solved a restricted copy of the problem.

    The ``plans`` come with positions in the run's archive, and are renumbered to positions in the
    result.
    """
    archive = run.archive
    objectives = archive.objectives[: archive.size].copy()
    # A result reports the model's own gap, without any margin that the search required.
    objectives[:, GAP] = archive.scores.gap[: archive.size]
    if run.risk is not None:
        objectives = np.column_stack([objectives, run.risk[: archive.size]])
    front = _front(archive.in_order(run.front()), objectives)
    strategies = run.finish.minimal_entries()
    if plans:
        strategies = archive.in_order(np.union1d(strategies, plans.positions))
    entries = np.concatenate([front, strategies])
    entries = entries[first_of_each(entries)]
    position = np.zeros(archive.size, dtype=np.intp)
    position[entries] = np.arange(len(entries))
    if plans:
        plans = replace(plans, positions=position[plans.positions])
    result = _of_entries(archive, entries, search, run.seed)
    if run.risk is not None:
        question = replace(result.question, objectives=(*result.question.objectives, RISK))
        result = replace(result, question=question, objectives=objectives[entries])
    has_answer = len(plans.positions if plans else strategies) > 0
    defaults = () if has_answer else tuple(dict.fromkeys(problem.space.describe_defaults()))
    rejecting = () if has_answer or run.is_exhaustive else _rejecting(archive)
    return replace(
        result,
        question=replace(result.question, default_limits=defaults, rejecting=rejecting),
        status=_status(run),
        dominated=np.arange(len(entries)) >= len(front),
        strategies=position[strategies],
        decisive=run.finish.decisive(strategies),
        plans=plans,
        proof=_proof(run, result) if search.exact else None,
    )


def as_given(problem: Problem, actions: Floats, rows: Floats) -> Result:
    """A result with exactly these rows, scored but not searched for, as ``what_if`` returns it."""
    archive, x = Archive(problem, len(rows) + 1), problem.space.x[None]
    candidates = archive.measure(np.vstack([x, actions]), np.vstack([x, rows]))
    archive.add(
        candidates,
        problem.predictor.score(problem.target, problem.space.decoder.decode(candidates.rows)),
    )
    return _of_entries(archive, np.arange(ORIGINAL + 1, archive.size), Search(), seed=0)


def failure(error: Exception, question: Question) -> Result:
    """A result with no rows, which records the error."""
    no_cells, nothing = np.empty((0, len(question.original.x))), np.empty(0)
    return Result(
        question,
        "failed",
        error=f"{type(error).__name__}: {error}",
        history=np.empty((0, len(HISTORY))),
        versions=_versions(),
        kinds=no_cells.astype(np.int8),
        values=nothing,
        objectives=np.empty((0, len(question.objectives))),
        prediction=question.target._compact(nothing),
        probability=nothing,
        n_agreeing=nothing.astype(np.int32),
        dominated=nothing.astype(bool),
        is_record=nothing.astype(bool),
        strategies=nothing.astype(np.intp),
        decisive=no_cells.astype(bool),
    )


def _of_entries(archive: Archive, entries: Ints, search: Search, seed: int) -> Result:
    """A result with these entries of the archive, as yet without strategies, plans or a proof."""
    problem, space = archive.problem, archive.problem.space
    rows, scores = archive.rows[entries], archive.scores[entries]
    objectives = archive.objectives[entries]
    objectives[:, GAP] = scores.gap
    kinds = kinds_of(space.x, archive.actions[entries], rows)
    history = np.array(archive.history, dtype=float).reshape(-1, len(HISTORY))
    question = Question(
        space.original,
        problem.target,
        as_recorded(search),
        seed,
        objectives=tuple(objective.name for objective in problem.objectives),
        constraints=space.describe(),
        n_models=len(problem.predictor.models),
        gap=float(archive.scores.gap[ORIGINAL]),
        prediction=archive.scores.prediction[ORIGINAL],
        probability=float(archive.scores.probability[ORIGINAL]),
        n_agreeing=int(archive.scores.n_agreeing[ORIGINAL]),
        classes=problem.target._classes(problem.predictor.models[0]),
        large_effort=archive.unit_of_cost if problem.cost.is_users else None,
    )
    copies_a_record = problem.neighbors.equals_nearest(rows, archive.nearest[entries])
    copies_a_record &= problem.dataset.has_rows
    return Result(
        question,
        "found" if (scores.gap == 0).any() else "none_found",
        error="",
        history=np.where(np.isinf(history), np.nan, history),
        versions=_versions(),
        kinds=kinds,
        values=rows[kinds != UNCHANGED],
        objectives=objectives,
        prediction=problem.target._compact(scores.prediction),
        probability=scores.probability,
        n_agreeing=scores.n_agreeing,
        dominated=np.zeros(len(entries), dtype=bool),
        is_record=copies_a_record & (entries != ORIGINAL),
        strategies=entries[:0],
        decisive=kinds[:0].astype(bool),
    )


def _front(front: Ints, objectives: Floats) -> Ints:
    """Those of the entries that are on the front by the model's own gap, valid ones first."""
    if len(front):
        front = front[moocore.is_nondominated(objectives[front], keep_weakly=True)]
    return front[np.argsort(objectives[front, GAP], kind="stable")]


def _rejecting(archive: Archive) -> tuple[Clause, ...]:
    """If nearly all proposals were rejected, the constraints that broke most of them."""
    if not archive.is_starved:
        return ()
    space = archive.problem.space
    rows = archive.rejected[space.grid.admits(archive.rejected)]
    if 2 * len(rows) < len(archive.rejected) or not space.joint_constraints:
        return (Clause.text("the limits on the consequences"),) * bool(space.mechanism.links)
    counts = space.violations(rows).sum(axis=0)
    pairs = zip(space.joint_constraints, counts, strict=True)
    return tuple(c for each, n in pairs if 2 * n > counts.max() for c in each.describe())


def _status(run: Run) -> Status:
    if run.already_met:
        return "already_met"
    if len(run.archive.valid_front):
        return "found"
    # A row that met the target but could not be confirmed rules out a proof.
    all_missed = (run.archive.scores.gap[ORIGINAL + 1 : run.archive.size] > 0).all()
    return "none_exists" if run.is_exhaustive and all_missed else "none_found"


def _proof(run: Run, result: Result) -> Proof:
    """For each cap on the changes, the closest valid row's distance and a proved lower bound."""
    cap, n_features = run.problem.space.grid.max_changes, len(run.problem.space.x)
    caps = np.array([*range(1, min(cap, n_features + 1)), cap])

    def closest(objectives: Floats) -> Floats:
        distances = (objectives[objectives[:, N_CHANGES] <= each, DISTANCE] for each in caps)
        return np.array([each.min(initial=np.inf) for each in distances])

    distances, archive = closest(result.objectives[result.is_valid]), run.archive
    # A row that met the target limits the bound, even if it could not be confirmed.
    met = np.flatnonzero(archive.scores.gap[: archive.size] == 0)
    bounds = closest(archive.objectives[met[(met != ORIGINAL) | run.already_met]])
    if not (run.is_exhaustive or run.already_met):
        proved = np.zeros(1) if run.lower_bounds is None else run.lower_bounds
        bounds = np.minimum(bounds, proved[caps.clip(max=len(proved)) - 1])
    bounds = np.where(is_closed(bounds, distances), distances, bounds)
    return Proof(caps, distances, bounds, run.tested_steps)


@cache
def _versions() -> dict[str, str]:
    packages = ("moc-counterfactuals", "numpy", "pandas", "pymoo", "scikit-learn")
    return {package: version(package) for package in packages}
