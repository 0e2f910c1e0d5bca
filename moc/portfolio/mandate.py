"""What was asked for a portfolio, and the front of action sets that answers it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from moc.batch.per_row import PerRow, carried_over
from moc.batch.requests import Requests
from moc.common.arrays import Floats
from moc.data.conform import select_columns
from moc.data.schema import Schema
from moc.portfolio.actions import Action
from moc.portfolio.cover import Cover, covers, nondominated, widest
from moc.portfolio.people import People, Trial
from moc.portfolio.search import ADVICE, PANEL, POINTS, ActionSearch, burdens
from moc.problem.task import Task


@dataclass(frozen=True, eq=False)
class Mandate:
    requests: Requests
    schema: Schema
    rows: pd.DataFrame  # with all of their own columns
    options: Mapping[str, Any]  # target, constraints and effort, as the user gave them
    seed: int

    def people(self, rows: pd.DataFrame, **overrides: Any) -> People:
        options = {
            name: carried_over(given, self.rows, rows, name) if isinstance(given, PerRow) else given
            for name, given in self.options.items()
            if overrides.get(name) is None
        }
        options = overrides | options
        frame = select_columns(rows, self.schema.template.columns, "rows")
        jobs = self.requests.to_explain(
            rows, options["target"], options["constraints"], ADVICE, self.seed
        )
        return People(self.requests.to_advise(rows, jobs, options["effort"], k=3, caution=1), frame)


class Front(NamedTuple):
    actions: list[Action]
    covers: list[Cover]  # their cost is the mean effort
    n_need: int
    someone: Task  # whose question lends its words to the text

    def actions_at(self, position: int) -> list[Action]:
        return [self.actions[i] for i in self.covers[position].actions]

    @property
    def default(self) -> int:
        return self.covers.index(widest(self.covers))


def find_front(people: People, k: int) -> Front:
    panel = _panel(people)
    actions = ActionSearch(people, panel, k).run()
    n_need = len(people.rows)
    efforts = np.full((n_need, len(actions)), np.inf)
    for i, trial in people.trials(actions):
        if isinstance(trial, Trial):
            efforts[i], n_need = trial.effort, n_need - trial.is_met
    found = covers(burdens(efforts, actions), k, POINTS)
    measured = nondominated([_measured(cover.actions, efforts) for cover in found])
    return Front(actions, measured or [Cover((), 0, np.nan)], n_need, next(iter(panel.values())))


def _panel(people: People) -> dict[int, Task]:
    """Some of those who miss the target, in random order."""
    order = np.random.default_rng(people.seed).permutation(len(people.rows))
    panel, errors = {}, {}
    for i, trial in people.trials([], order):
        if isinstance(trial, Exception):
            errors[i] = trial
        elif not trial.is_met:
            panel[i] = trial.task
        if len(panel) == PANEL:
            break
    if errors and not panel:
        raise errors[min(errors)]
    if not panel:
        raise ValueError(
            f"All {len(order):,} rows already meet the target, so no action is needed. Pass rows "
            "that miss it, or check the target."
        )
    return panel


def _measured(actions: tuple[int, ...], efforts: Floats) -> Cover:
    """With only the actions that someone takes, the most taken first."""
    own = efforts[:, actions]
    own = own[np.isfinite(own).any(axis=1)]
    takers = np.bincount(own.argmin(axis=1), minlength=len(actions))
    order = np.argsort(-takers, kind="stable")[: np.count_nonzero(takers)]
    return Cover(tuple(actions[i] for i in order), len(own), float(own.min(axis=1).mean()))
