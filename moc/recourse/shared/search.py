"""Find the front of action sets: evolve actions on a panel of people, then try them on all."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from moc.batch.dispatch import run_batch
from moc.common.arrays import Floats, Ints, Mask
from moc.common.rounding import is_short
from moc.job import Job, job_for
from moc.problem.constraints.bounding import MaxChanges
from moc.problem.problem import Problem
from moc.recourse.plan_search import plan_cost
from moc.recourse.shared.actions import Action
from moc.recourse.shared.cover import Cover, covers, nondominated, widest
from moc.recourse.shared.people import People, Trial, try_out
from moc.recourse.shared.variation import Variation
from moc.search.budget import Search

_PANEL = 300  # people; an action that would serve one in fifty is all but sure to meet one
_SECOND_PANEL = 100  # of those for whom none of the first panel's actions works
# Per round of a search, the people who get advice.
_FIRST_ROUNDS, _SECOND_ROUNDS = (24, 8, 0, 8, *[0] * 8), (8, 4, 0)
_POINTS = 100  # of the front, at most
MOST_MOVES = 3  # in an action, unless max_changes says otherwise; more is no short instruction
SEED_SEARCH = Search(max_evaluations=2000)  # its plans are only where the search starts
_PATIENCE = 3  # rounds; the search ends early if so many leave the widest set as it is
_PER_LONG_NUMBER = 0.04  # of the effort, so that 1,200 is preferred to 1,210
_ACTIONS_PER_ROUND, _POINTS_PER_ROUND = 200, 32


class Front(NamedTuple):
    actions: list[Action]
    covers: list[Cover]  # their cost is the mean effort
    n_need: int
    someone: Problem  # whose question lends its words to the text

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

    found = covers(action_costs(efforts, actions), k, _POINTS)
    measured = nondominated([_measured(cover.actions, efforts) for cover in found])
    n_need, someone = int((~is_met).sum()), next(iter(panel.values()))
    return Front(actions, measured or [Cover((), 0, np.nan)], n_need, someone)


class ActionSearch:
    """Advice for a few people gives the first actions. The best sets then breed further ones."""

    def __init__(self, people: People, panel: dict[int, Problem], k: int) -> None:
        self._people, self._k = people, k
        self._positions, self._problems = np.array(list(panel)), list(panel.values())
        self._rng = np.random.default_rng(people.seed)
        self._variation = Variation([t.space for t in self._problems], people.dataset, self._rng)
        self._most_moves = max(
            each.space.bounds.max_changes or MOST_MOVES for each in self._problems
        )
        self._was_advised = np.zeros(len(panel), dtype=bool)
        self._actions: list[Action] = []
        self._costs: Floats = np.empty((len(panel), 0))

    def run(self, advised_by_round: Sequence[int], n_points: int) -> list[Action]:
        """The actions of a front with up to so many points."""
        front: list[Cover] = []
        leaders: list[Cover | None] = []
        for n_advised in advised_by_round:
            if len(leaders) > _PATIENCE and len(set(leaders[-1 - _PATIENCE :])) == 1:
                break
            self._try(self._from_advice(self._neediest(front)[:n_advised]))
            self._try(self._offspring(front) if front else ())
            front = covers(self._costs, self._k, _POINTS_PER_ROUND)
            leaders.append(widest(front) if front else None)
        front = covers(self._costs, self._k, n_points)
        return [self._actions[i] for i in sorted({i for cover in front for i in cover.actions})]

    def _neediest(self, front: list[Cover]) -> Ints:
        """Of those who had no advice: the unserved, and then those who pay most."""
        chosen = list(widest(front).actions) if front else []
        order = np.argsort(-self._costs[:, chosen].min(axis=1, initial=np.inf), kind="stable")
        return order[~self._was_advised[order]]

    def _from_advice(self, members: Ints) -> Iterator[Action]:
        self._was_advised[members] = True
        if not len(positions := self._positions[members]):
            return
        jobs = [self._advice_job(member) for member in members]
        advice = run_batch(jobs, self._people.rows.iloc[positions], None, False, None)
        yield from _in_turn(*map(self._variation.from_plans, advice))

    def _advice_job(self, member: int) -> Job:
        """Advice for a member of the panel, with no more changes than an action may have."""
        job = job_for(self._people.jobs, self._positions[member])
        if self._problems[member].space.bounds.max_changes:
            return job
        return replace(job, constraints=(*job.constraints, MaxChanges(MOST_MOVES)))

    def _offspring(self, front: list[Cover]) -> Iterator[Action]:
        """All that is near the widest set's actions, and then some from the whole front's."""
        actions, rng, variation = self._actions, self._rng, self._variation
        yield from _in_turn(*(variation.nearby(actions[i]) for i in widest(front).actions))
        parents = [i for cover in front for i in cover.actions]
        weights = np.array([cover.n_served**2 for cover in front for _ in cover.actions])
        useful = np.flatnonzero(np.isfinite(self._costs).any(axis=0))
        for i in rng.choice(parents, 3 * _ACTIONS_PER_ROUND, p=weights / weights.sum()):
            if rng.random() < 1 / 2:
                near = list(variation.nearby(actions[i]))
                yield near[rng.integers(len(near))]
            else:
                mate = rng.choice(parents if rng.random() < 1 / 2 else useful)
                yield variation.crossed(actions[i], actions[mate], self._most_moves)

    def _try(self, proposed: Iterable[Action]) -> None:
        if new := list(islice(_unlike(proposed, {(), *self._actions}), _ACTIONS_PER_ROUND)):
            trials, unserved = try_out(self._problems, new), np.full(len(new), np.inf)
            efforts = np.array([t.effort if isinstance(t, Trial) else unserved for t in trials])
            self._actions += new
            self._costs = np.hstack([self._costs, action_costs(efforts, new)])


def action_costs(efforts: Floats, actions: list[Action]) -> Floats:
    """What sets are chosen by: as in advice, a further move must be worth its trouble."""
    sizes = np.array([len(action) for action in actions], dtype=int)
    n_long = [sum(m.kind != "level" and not is_short(m.amount) for m in each) for each in actions]
    return plan_cost(efforts, sizes) * (1 + _PER_LONG_NUMBER * np.array(n_long))


def _panel(
    people: People, order: Ints, size: int
) -> tuple[dict[int, Problem], dict[int, Exception]]:
    """The first of these who miss the target, and any before them who failed."""
    panel, errors = {}, {}
    for i, trial in people.trials([], order):
        if isinstance(trial, Exception):
            errors[i] = trial
        elif not trial.is_met:
            panel[i] = trial.problem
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


def _in_turn(*each: Iterable[Action]) -> Iterator[Action]:
    return filter(None, chain.from_iterable(zip_longest(*each)))


def _unlike(actions: Iterable[Action], seen: set[Action]) -> Iterator[Action]:
    for action in actions:
        if action not in seen:
            seen.add(action)
            yield action
