"""The front of action sets: searched for on a panel, and measured on everybody."""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import Floats, Ints, Mask
from moc.portfolio.actions import Action
from moc.portfolio.cover import Cover, covers, nondominated, widest
from moc.portfolio.people import People, Trial
from moc.portfolio.search import ActionSearch, burdens
from moc.problem.task import Task

_PANEL = 300  # people; an action that would serve one in fifty is all but sure to meet one
_SECOND_PANEL = 100  # of those for whom none of the first panel's actions works
# Per round of a search, the people who get advice.
_FIRST_ROUNDS, _SECOND_ROUNDS = (24, 8, 0, 8, *[0] * 8), (8, 4, 0)
_POINTS = 100  # of the front, at most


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
    order = np.random.default_rng(people.seed).permutation(len(people.rows))
    panel, errors = _panel(people, order, _PANEL)
    if errors and not panel:
        raise errors[min(errors)]
    if not panel:
        raise ValueError(
            "All rows already meet the target, so no action is needed. Pass rows that miss it, "
            "or check the target."
        )
    actions = ActionSearch(people, panel, k).run(_FIRST_ROUNDS, _POINTS)
    efforts, is_met = _efforts(people, actions)

    is_left = ~is_met & np.isinf(efforts).all(axis=1)
    stragglers, _ = _panel(people, order[is_left[order]], _SECOND_PANEL)
    if stragglers and (more := ActionSearch(people, stragglers, k).run(_SECOND_ROUNDS, k)):
        actions, efforts = actions + more, np.hstack([efforts, _efforts(people, more)[0]])

    found = covers(burdens(efforts, actions), k, _POINTS)
    measured = nondominated([_measured(cover.actions, efforts) for cover in found])
    n_need, someone = int((~is_met).sum()), next(iter(panel.values()))
    return Front(actions, measured or [Cover((), 0, np.nan)], n_need, someone)


def _panel(people: People, order: Ints, size: int) -> tuple[dict[int, Task], dict[int, Exception]]:
    """The first of these who miss the target, and any before them who failed."""
    panel, errors = {}, {}
    for i, trial in people.trials([], order):
        if isinstance(trial, Exception):
            errors[i] = trial
        elif not trial.is_met:
            panel[i] = trial.task
        if len(panel) == size:
            break
    return panel, errors


def _efforts(people: People, actions: list[Action]) -> tuple[Floats, Mask]:
    """Of each action for each row, and which rows need none."""
    efforts = np.full((len(people.rows), len(actions)), np.inf)
    is_met = np.zeros(len(people.rows), dtype=bool)
    for i, trial in people.trials(actions):
        if isinstance(trial, Trial):
            efforts[i], is_met[i] = trial.effort, trial.is_met
    return efforts, is_met


def _measured(actions: tuple[int, ...], efforts: Floats) -> Cover:
    """With only the actions that someone takes, the most taken first."""
    own = efforts[:, actions]
    own = own[np.isfinite(own).any(axis=1)]
    takers = np.bincount(own.argmin(axis=1), minlength=len(actions))
    order = np.argsort(-takers, kind="stable")[: np.count_nonzero(takers)]
    return Cover(tuple(actions[i] for i in order), len(own), float(own.min(axis=1).mean()))
