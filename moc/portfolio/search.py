"""Find the actions that are worth trying on everybody, by evolving them on a panel of people."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain, islice, zip_longest

import numpy as np

from moc.advice.plan_search import burden_of
from moc.batch.dispatch import explain_all
from moc.batch.job import Job, job_for
from moc.common.arrays import Floats, Ints
from moc.portfolio.actions import Action
from moc.portfolio.cover import Cover, covers, widest
from moc.portfolio.people import People, try_out
from moc.portfolio.variation import Variation, is_short
from moc.problem.task import Task
from moc.search.budget import Search

MOST_MOVES = 3  # in an action, unless max_changes says otherwise; more is no short instruction
ADVICE = Search(max_evaluations=2000)  # its plans are only where the search starts
_PATIENCE = 3  # rounds; the search ends early if so many leave the widest set as it is
_PER_LONG_NUMBER = 0.04  # of the effort, so that 1,200 is preferred to 1,210
_ACTIONS_PER_ROUND, _POINTS_PER_ROUND = 200, 32


class ActionSearch:
    """Advice for a few people gives the first actions. The best sets then breed further ones."""

    def __init__(self, people: People, panel: dict[int, Task], k: int) -> None:
        self._people, self._k = people, k
        self._positions, self._tasks = np.array(list(panel)), list(panel.values())
        self._rng = np.random.default_rng(people.seed)
        self._variation = Variation([t.space for t in self._tasks], people.survey, self._rng)
        self._most_moves = max(_most_moves(job_for(people.jobs, i)) for i in panel)
        self._was_advised = np.zeros(len(panel), dtype=bool)
        self._actions: list[Action] = []
        self._burdens: Floats = np.empty((len(panel), 0))

    def run(self, advised_by_round: Sequence[int], n_points: int) -> list[Action]:
        """The actions of a front with up to so many points."""
        front: list[Cover] = []
        leaders: list[Cover | None] = []
        for n_advised in advised_by_round:
            if len(leaders) > _PATIENCE and len(set(leaders[-1 - _PATIENCE :])) == 1:
                break
            self._try(self._from_advice(self._neediest(front)[:n_advised]))
            self._try(self._offspring(front) if front else ())
            front = covers(self._burdens, self._k, _POINTS_PER_ROUND)
            leaders.append(widest(front) if front else None)
        front = covers(self._burdens, self._k, n_points)
        return [self._actions[i] for i in sorted({i for cover in front for i in cover.actions})]

    def _neediest(self, front: list[Cover]) -> Ints:
        """Of those who had no advice: the unserved, and then those who pay most."""
        chosen = list(widest(front).actions) if front else []
        order = np.argsort(-self._burdens[:, chosen].min(axis=1, initial=np.inf), kind="stable")
        return order[~self._was_advised[order]]

    def _from_advice(self, members: Ints) -> Iterator[Action]:
        self._was_advised[members] = True
        if not len(positions := self._positions[members]):
            return
        jobs = [_short(job_for(self._people.jobs, i)) for i in positions]
        advice = explain_all(jobs, self._people.rows.iloc[positions], None, False, None)
        yield from _in_turn(*map(self._variation.from_plans, advice))

    def _offspring(self, front: list[Cover]) -> Iterator[Action]:
        """All that is near the widest set's actions, and then some from the whole front's."""
        actions, rng, variation = self._actions, self._rng, self._variation
        yield from _in_turn(*(variation.nearby(actions[i]) for i in widest(front).actions))
        parents = [i for cover in front for i in cover.actions]
        weights = np.array([cover.n_served**2 for cover in front for _ in cover.actions])
        useful = np.flatnonzero(np.isfinite(self._burdens).any(axis=0))
        for i in rng.choice(parents, 3 * _ACTIONS_PER_ROUND, p=weights / weights.sum()):
            if rng.random() < 1 / 2:
                near = list(variation.nearby(actions[i]))
                yield near[rng.integers(len(near))]
            else:
                mate = rng.choice(parents if rng.random() < 1 / 2 else useful)
                yield variation.crossed(actions[i], actions[mate], self._most_moves)

    def _try(self, proposed: Iterable[Action]) -> None:
        if new := list(islice(_unlike(proposed, {(), *self._actions}), _ACTIONS_PER_ROUND)):
            efforts = np.array([trial.effort for trial in try_out(self._tasks, new)])
            self._actions += new
            self._burdens = np.hstack([self._burdens, burdens(efforts, new)])


def burdens(efforts: Floats, actions: list[Action]) -> Floats:
    """What sets are chosen by: as in advice, a further move must be worth its trouble."""
    sizes = np.array([len(action) for action in actions], dtype=int)
    n_long = [sum(m.kind != "level" and not is_short(m.amount) for m in each) for each in actions]
    return burden_of(efforts, sizes) * (1 + _PER_LONG_NUMBER * np.array(n_long))


def _most_moves(job: Job) -> int:
    return job.constraints.given.max_changes or MOST_MOVES


def _short(job: Job) -> Job:
    constraints = copy(job.constraints)
    constraints.max_changes = _most_moves(job)
    return replace(job, constraints=constraints)


def _in_turn(*each: Iterable[Action]) -> Iterator[Action]:
    return filter(None, chain.from_iterable(zip_longest(*each)))


def _unlike(actions: Iterable[Action], seen: set[Action]) -> Iterator[Action]:
    for action in actions:
        if action not in seen:
            seen.add(action)
            yield action
