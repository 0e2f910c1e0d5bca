"""Try actions on many people, and give each the cheapest one that works and is safe."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from moc.batch.per_row import PerRow, carried_over
from moc.common.arrays import Floats, Ints
from moc.data.original import Decoder
from moc.data.schema import Schema
from moc.data.tables import select_columns
from moc.job import job_for
from moc.models.model import as_originals
from moc.models.predictor import Steps
from moc.problem.problem import Problem
from moc.problem.targets import Target
from moc.recourse.advice import AdviceJob
from moc.recourse.shared.actions import Action, Actions
from moc.search.run import run_together

T = TypeVar("T")

_CELLS_PER_CALL = 2_000_000  # This bounds the memory.
_PEOPLE_AT_ONCE = 250  # Each person's problem takes some 50 kB.
_PER_LACKING_CHANCE = 5  # A tenth less chance than is asked for counts as half of a large effort.
_UNSERVED = "none_found", None, np.nan, np.nan, None  # a line of the summary


class Person(NamedTuple):
    job: AdviceJob
    problem: Problem


class Trial(NamedTuple):
    """The outcome of trying some actions on one person."""

    person: Person
    is_met: bool  # whether the person meets the target without any action
    effort: Floats  # per action; infinite if the action does not work or is not needed
    cost: Floats  # the effort, and a penalty if the action is less safe than the caution asks
    row: Floats  # the person's row after the action of least cost, or unchanged
    n_changes: int  # the number of features that this action sets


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
        return self.each(partial(try_out, actions=actions), order)

    def each(
        self, ask: Callable[[list[Person]], list[T | Exception]], order: Ints | None = None
    ) -> Iterator[tuple[int, T | Exception]]:
        """Yield each person's position and answer. ``ask`` answers for many people at once."""
        order = np.arange(len(self.rows)) if order is None else order
        for start in range(0, len(order), _PEOPLE_AT_ONCE):
            asked = dict(self._persons(order[start : start + _PEOPLE_AT_ONCE]))
            persons = {i: each for i, each in asked.items() if isinstance(each, Person)}
            yield from ((i, error) for i, error in asked.items() if isinstance(error, Exception))
            yield from zip(persons, ask([*persons.values()]), strict=True)

    def only(self, positions: Ints, **changes: Any) -> "People":
        """Some of the people, with any changes to the fields of their jobs."""
        jobs = [self.jobs[i] for i in positions] if self.jobs[1:] else self.jobs
        return People([replace(job, **changes) for job in jobs], self.rows.iloc[positions])

    def _persons(self, positions: Ints) -> Iterator[tuple[int, Person | Exception]]:
        rows = as_originals(self.rows.iloc[positions], self.schema)
        for i, row in zip(positions.tolist(), rows, strict=True):
            try:
                job = job_for(self.jobs, i)
                yield i, Person(job, job.problem(row))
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


def try_out(persons: Sequence[Person], actions: Sequence[Action]) -> list[Trial | Exception]:
    """Try all actions on each person, in shared calls to the model.

    A person whose row raises gets the error in place of a trial.
    """
    if not persons:
        return []
    laid_out = Actions(actions, persons[0].problem.original.schema.features)
    return in_shared_calls(persons, partial(_trial, actions=laid_out), 1 + len(actions))


def in_shared_calls(
    persons: Sequence[Person], steps: Callable[[Person], Steps[T]], n_rows: int
) -> list[T | Exception]:
    """Run the steps for each person. They ask the model about up to ``n_rows`` rows at a time."""
    width = persons[0].problem.original.frame.shape[1] if persons else 1
    size = max(_CELLS_PER_CALL // (n_rows * width), 1)
    parts = (persons[start : start + size] for start in range(0, len(persons), size))
    return [
        answer for part in parts for answer in run_together([(p.problem, steps(p)) for p in part])
    ]


def assign(people: People, actions: Sequence[Action]) -> Assignment:
    """Give each person their action of least cost, and confirm it on the final table."""
    lines: list[tuple[object, ...]] = [_UNSERVED] * len(people.rows)
    by_question: dict[tuple[Schema, Target], dict[int, Floats]] = defaultdict(dict)
    for i, trial in people.trials(actions):
        if isinstance(trial, Exception):
            lines[i] = "failed", None, np.nan, np.nan, f"{type(trial).__name__}: {trial}"
            continue
        original, target = trial.person.problem.original, trial.person.job.target
        by_question[original.schema, target][i] = np.array([original.x, trial.row])
        if trial.is_met:
            lines[i] = "already_met", None, 0.0, 0.0, None
        elif trial.n_changes:
            easiest = int(trial.cost.argmin())
            lines[i] = "found", easiest, trial.effort[easiest], float(trial.n_changes), None

    parts, predictor, chances = [], people.jobs[0].predictor, np.full(len(lines), np.nan)
    for (schema, target), members in by_question.items():
        positions, (x, new) = np.array(list(members)), np.stack(list(members.values()), axis=1)
        decoder = Decoder(schema, schema.conform(people.rows.iloc[positions], "rows"), x)
        while True:  # A model's last bits may depend on the table, so it must score the final one.
            frame = decoder.decode(new, np.arange(len(x)))
            scores = predictor.score(target, frame)
            is_lost = (scores.gap > 0) & (new != x).any(axis=1)
            if not is_lost.any():
                break
            new[is_lost] = x[is_lost]
            for i in positions[is_lost]:
                lines[i] = _UNSERVED
        if chance := job_for(people.jobs, positions[0]).chance:
            chances[positions] = chance.of(frame, new, scores.margins)
        parts.append(frame.set_axis(positions))
    if failed := [i for i, line in enumerate(lines) if line[0] == "failed"]:
        parts.append(people.rows.iloc[failed].set_axis(failed))
    summary = pd.DataFrame(
        lines, columns=["status", "action", "effort", "n_changes", "error"], dtype=object
    )
    summary.insert(4, "chance", np.where(summary["status"] == "none_found", np.nan, chances))
    dtypes = {"status": str, "action": "Int64", "effort": float, "n_changes": float}
    return Assignment(summary.astype(dtypes), _joined(parts, people.schema))


def _trial(person: Person, actions: Actions) -> Steps[Trial]:
    problem, space = person.problem, person.problem.space
    effort, cost = np.full((2, len(actions)), np.inf)
    proposed, is_possible = actions.taken_in(space)
    new_values, rows, is_allowed = space.apply(proposed[is_possible])
    tried = np.flatnonzero(is_possible)[is_allowed]
    new_values, rows = new_values[is_allowed], rows[is_allowed]
    scores = yield np.vstack([space.x, rows])
    is_met, works = bool(scores.gap[0] == 0), scores.gap[1:] == 0
    if is_met or not works.any():
        return Trial(person, is_met, effort, cost, space.x, 0)
    effort[tried[works]] = problem.cost.distance(new_values[works])
    safety = person.job.chance or person.job.scale
    lacking = safety.lacking(space.x, scores.margins[1:][works], person.job.caution)
    penalty = _PER_LACKING_CHANCE * problem.cost.unit(space.grid) * lacking if lacking.any() else 0
    cost[tried[works]] = effort[tried[works]] + penalty
    easiest = cost[tried].argmin()
    n_changes = int((new_values[easiest] != space.x).sum())
    return Trial(person, is_met, effort, cost, rows[easiest].copy(), n_changes)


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
