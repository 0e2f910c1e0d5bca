"""Try actions on many people, and give each the cheapest one that works."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from moc.batch.per_row import PerRow, carried_over
from moc.common.arrays import Floats, Ints
from moc.data.original import Decoder, Original
from moc.data.schema import Schema
from moc.data.tables import select_columns
from moc.job import job_for
from moc.models.predictor import Steps
from moc.problem.problem import Problem
from moc.problem.targets import Target
from moc.recourse.advice import AdviceJob
from moc.recourse.shared.actions import Action, Actions
from moc.search.run import run_together

_CELLS_PER_CALL = 2_000_000  # This bounds the memory.
_PEOPLE_AT_ONCE = 250  # Each person's problem takes some 50 kB.
_UNSERVED = "none_found", None, np.nan, np.nan, None  # a line of the summary


class Trial(NamedTuple):
    """The outcome of trying some actions on one person."""

    problem: Problem
    is_met: bool  # whether the person meets the target without any action
    effort: Floats  # per action; infinite if the action does not work or is not needed
    row: Floats  # the person's row after the easiest action that works, or unchanged
    n_changes: int  # the number of features that this easiest action sets


class Assignment(NamedTuple):
    """Each person's line of the summary, and their row after their action.

    Both frames are in the order of the people, and numbered from 0.
    """

    summary: pd.DataFrame
    rows: pd.DataFrame


class People:
    """Some rows, each with its own problem. ``jobs`` has one job for all, or one for each."""

    def __init__(self, jobs: Sequence[AdviceJob], rows: pd.DataFrame) -> None:
        self.jobs, self.rows, self.seed = jobs, rows, jobs[0].seed
        self.dataset, self.schema = jobs[0].dataset, jobs[0].dataset.schema

    def trials(
        self, actions: Sequence[Action], order: Ints | None = None
    ) -> Iterator[tuple[int, Trial | Exception]]:
        """Yield each person's position and trial, or the error if that row raises."""
        order = np.arange(len(self.rows)) if order is None else order
        for start in range(0, len(order), _PEOPLE_AT_ONCE):
            asked = dict(self._problems(order[start : start + _PEOPLE_AT_ONCE]))
            problems = {i: each for i, each in asked.items() if isinstance(each, Problem)}
            yield from ((i, error) for i, error in asked.items() if isinstance(error, Exception))
            yield from zip(problems, try_out([*problems.values()], actions), strict=True)

    def _problems(self, positions: Ints) -> Iterator[tuple[int, Problem | Exception]]:
        rows: list[Any]
        try:
            rows = Original.each_of(
                self.schema, self.schema.conform(self.rows.iloc[positions], "rows")
            )
        except ValueError:  # Some row is faulty or has a new level, so each is read by itself.
            rows = [self.rows.iloc[[i]] for i in positions]
        for i, row in zip(positions.tolist(), rows, strict=True):
            try:
                yield i, job_for(self.jobs, i).problem(row)
            except Exception as error:
                yield i, error


@dataclass(frozen=True, eq=False)
class SavedArguments:
    """The arguments of ``shared_actions``, kept so that the actions can be tried on other rows."""

    make_jobs: Callable[..., Sequence[AdviceJob]]  # takes rows, and the options as keywords
    schema: Schema
    rows: pd.DataFrame  # with all of their columns, not only the features
    options: Mapping[str, Any]  # target, constraints and effort, as the user gave them

    def people(self, rows: pd.DataFrame, **overrides: Any) -> People:
        frame = select_columns(rows, self.schema.template.columns, "rows")
        options = {
            name: self._option(name, rows) if overrides.get(name) is None else overrides[name]
            for name in self.options
        }
        return People(self.make_jobs(rows, **options), frame)

    def _option(self, name: str, rows: pd.DataFrame) -> Any:
        given = self.options[name]
        return carried_over(given, self.rows, rows, name) if isinstance(given, PerRow) else given


def try_out(problems: Sequence[Problem], actions: Sequence[Action]) -> list[Trial | Exception]:
    """Try all actions on each person, in shared calls to the model.

    A person whose row raises gets the error in place of a trial.
    """
    if not problems:
        return []
    schema = problems[0].space.original.schema
    laid_out = Actions(actions, schema.features)
    size = max(_CELLS_PER_CALL // ((1 + len(actions)) * schema.template.shape[1]), 1)
    trials: list[Trial | Exception] = []
    for start in range(0, len(problems), size):
        part = problems[start : start + size]
        trials += run_together([(problem, _trial(problem, laid_out)) for problem in part])
    return trials


def assign(people: People, actions: Sequence[Action]) -> Assignment:
    """Give each person the easiest action that works, and confirm it on the final table."""
    lines: list[tuple[object, ...]] = [_UNSERVED] * len(people.rows)
    by_question: dict[tuple[Schema, Target], dict[int, Floats]] = defaultdict(dict)
    for i, trial in people.trials(actions):
        if isinstance(trial, Exception):
            lines[i] = "failed", None, np.nan, np.nan, f"{type(trial).__name__}: {trial}"
            continue
        space = trial.problem.space
        by_question[space.original.schema, trial.problem.target][i] = np.array([space.x, trial.row])
        if trial.is_met:
            lines[i] = "already_met", None, 0.0, 0.0, None
        elif trial.n_changes:
            easiest = int(trial.effort.argmin())
            lines[i] = "found", easiest, trial.effort[easiest], float(trial.n_changes), None

    parts, predictor = [], people.jobs[0].predictor
    for (schema, target), members in by_question.items():
        positions, (x, new) = np.array(list(members)), np.stack(list(members.values()), axis=1)
        decoder = Decoder(schema, schema.conform(people.rows.iloc[positions], "rows"), x)
        while True:  # A model's last bits may depend on the table, so it must score the final one.
            frame = decoder.decode(new, np.arange(len(x)))
            is_lost = (predictor.score(target, frame).gap > 0) & (new != x).any(axis=1)
            if not is_lost.any():
                break
            new[is_lost] = x[is_lost]
            for i in positions[is_lost]:
                lines[i] = _UNSERVED
        parts.append(frame.set_axis(positions))
    if failed := [i for i, line in enumerate(lines) if line[0] == "failed"]:
        parts.append(people.rows.iloc[failed].set_axis(failed))
    summary = pd.DataFrame(
        lines, columns=["status", "action", "effort", "n_changes", "error"], dtype=object
    )
    dtypes = {"status": str, "action": "Int64", "effort": float, "n_changes": float}
    return Assignment(summary.astype(dtypes), _joined(parts, people.schema))


def _trial(problem: Problem, actions: Actions) -> Steps[Trial]:
    space, effort = problem.space, np.full(len(actions), np.inf)
    proposed, is_possible = actions.taken_in(space)
    new_values, rows, is_allowed = space.apply(proposed[is_possible])
    tried = np.flatnonzero(is_possible)[is_allowed]
    new_values, rows = new_values[is_allowed], rows[is_allowed]
    scores = yield np.vstack([space.x, rows])
    is_met, works = bool(scores.gap[0] == 0), scores.gap[1:] == 0
    if is_met or not works.any():
        return Trial(problem, is_met, effort, space.x, 0)
    effort[tried[works]] = problem.cost.distance(new_values[works])
    easiest = effort[tried].argmin()
    n_changes = int((new_values[easiest] != space.x).sum())
    return Trial(problem, is_met, effort, rows[easiest].copy(), n_changes)


def _joined(parts: list[pd.DataFrame], schema: Schema) -> pd.DataFrame:
    """Join the parts in the order of the rows. Category columns keep their dtype.

    Any new levels come after those of the data.
    """
    frame = pd.concat(parts).sort_index()
    for name, dtype in schema.template.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype) and frame[name].dtype != dtype:
            levels = dict.fromkeys([*dtype.categories, *frame[name].dropna()])
            frame[name] = frame[name].astype(pd.CategoricalDtype(list(levels), dtype.ordered))
    return frame
