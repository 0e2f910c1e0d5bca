"""Find the front of sets of actions: evolve actions on a sample of people, then try them on all.

The sample is called the panel. A second, shorter search follows for those who are left unserved.
"""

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

# With this many people, an action that serves one in fifty is all but sure to serve one of them.
_PANEL = 300
_SECOND_PANEL = 100  # people for whom none of the first panel's actions works
# These give, for each round of a search, the number of people who get advice.
_FIRST_ROUNDS, _SECOND_ROUNDS = (24, 8, 0, 8, *[0] * 8), (8, 4, 0)
_POINTS = 100  # the most points on the front
# Unless max_changes says otherwise, an action has at most this many moves, to stay a short
# instruction.
MOST_MOVES = 3
# A small budget will do, since the plans of advice are only where the search starts.
SEED_SEARCH = Search(max_evaluations=2000)
# The search ends early if this many rounds leave the set that serves the most people unchanged.
_PATIENCE = 3
# A number with many digits adds this share to the effort, so that 1,200 is preferred to 1,210.
_PER_LONG_NUMBER = 0.04
_ACTIONS_PER_ROUND, _POINTS_PER_ROUND = 200, 32


class Front(NamedTuple):
    """The best sets of actions. Each cover refers to ``actions`` by position."""

    actions: list[Action]
    covers: list[Cover]  # their cost is the mean effort
    n_need: int  # the number of people who miss the target
    example_problem: Problem  # one person's problem, from which the text takes its words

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
    unserved_panel, _ = _panel(people, order[is_left[order]], _SECOND_PANEL)
    if unserved_panel and (more := ActionSearch(people, unserved_panel, k).run(_SECOND_ROUNDS, k)):
        actions, efforts = actions + more, np.hstack([efforts, _efforts(people, more)[0]])

    found = covers(action_costs(efforts, actions, people), k, _POINTS)
    measured = nondominated([_measured(cover.actions, efforts) for cover in found])
    n_need, example_problem = int((~is_met).sum()), next(iter(panel.values()))
    return Front(actions, measured or [Cover((), 0, np.nan)], n_need, example_problem)


class ActionSearch:
    """An evolutionary search for actions on one panel.

    Advice for a few people gives the first actions. Those in the best sets are then mutated and
    crossed.
    """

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
        """Search, and return the actions on a front of up to ``n_points`` sets."""
        front: list[Cover] = []
        best_by_round: list[Cover | None] = []
        for n_advised in advised_by_round:
            if len(best_by_round) > _PATIENCE and len(set(best_by_round[-1 - _PATIENCE :])) == 1:
                break
            self._try(self._from_advice(self._worst_served(front)[:n_advised]))
            self._try(self._offspring(front) if front else ())
            front = covers(self._costs, self._k, _POINTS_PER_ROUND)
            best_by_round.append(widest(front) if front else None)
        front = covers(self._costs, self._k, n_points)
        return [self._actions[i] for i in sorted({i for cover in front for i in cover.actions})]

    def _worst_served(self, front: list[Cover]) -> Ints:
        """The members who have had no advice yet: the unserved, then those who pay the most."""
        chosen = list(widest(front).actions) if front else []
        order = np.argsort(-self._costs[:, chosen].min(axis=1, initial=np.inf), kind="stable")
        return order[~self._was_advised[order]]

    def _from_advice(self, members: Ints) -> Iterator[Action]:
        self._was_advised[members] = True
        if not len(positions := self._positions[members]):
            return
        jobs = [self._advice_job(member) for member in members]
        advice = run_batch(jobs, self._people.rows.iloc[positions], None, False, None)
        yield from _interleaved(*map(self._variation.from_plans, advice))

    def _advice_job(self, member: int) -> Job:
        """Advice for a member of the panel, with no more changes than an action may have."""
        job = job_for(self._people.jobs, self._positions[member])
        if self._problems[member].space.bounds.max_changes:
            return job
        return replace(job, constraints=(*job.constraints, MaxChanges(MOST_MOVES)))

    def _offspring(self, front: list[Cover]) -> Iterator[Action]:
        """Yield all mutations of the best set's actions, then random offspring of the front."""
        actions, rng, variation = self._actions, self._rng, self._variation
        yield from _interleaved(*(variation.mutations(actions[i]) for i in widest(front).actions))
        parents = [i for cover in front for i in cover.actions]
        weights = np.array([cover.n_served**2 for cover in front for _ in cover.actions])
        useful = np.flatnonzero(np.isfinite(self._costs).any(axis=0))
        for i in rng.choice(parents, 3 * _ACTIONS_PER_ROUND, p=weights / weights.sum()):
            if rng.random() < 1 / 2:
                mutants = list(variation.mutations(actions[i]))
                yield mutants[rng.integers(len(mutants))]
            else:
                mate = rng.choice(parents if rng.random() < 1 / 2 else useful)
                yield variation.crossed(actions[i], actions[mate], self._most_moves)

    def _try(self, proposed: Iterable[Action]) -> None:
        if new := list(islice(_not_seen(proposed, {(), *self._actions}), _ACTIONS_PER_ROUND)):
            trials, unserved = try_out(self._problems, new), np.full(len(new), np.inf)
            efforts = np.array([t.effort if isinstance(t, Trial) else unserved for t in trials])
            self._actions += new
            self._costs = np.hstack([self._costs, action_costs(efforts, new, self._people)])


def action_costs(efforts: Floats, actions: list[Action], people: People) -> Floats:
    """The costs by which sets are chosen: the effort, with penalties for moves and long numbers.

    As in advice, a further move must be worth its trouble. The user's own effort gets no penalty.
    """
    if people.jobs[0].user_functions():
        return efforts
    sizes = np.array([len(action) for action in actions], dtype=int)
    n_long = [sum(m.kind != "level" and not is_short(m.amount) for m in each) for each in actions]
    return plan_cost(efforts, sizes) * (1 + _PER_LONG_NUMBER * np.array(n_long))


def _panel(
    people: People, order: Ints, size: int
) -> tuple[dict[int, Problem], dict[int, Exception]]:
    """The problems of the first ``size`` people in this order who miss the target.

    Also returns the errors of the rows that failed on the way.
    """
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
    """The effort of each action for each person, and who meets the target without any."""
    efforts = np.full((len(people.rows), len(actions)), np.inf)
    is_met = np.zeros(len(people.rows), dtype=bool)
    for i, trial in people.trials(actions):
        if isinstance(trial, Trial):
            efforts[i], is_met[i] = trial.effort, trial.is_met
    return efforts, is_met


def _measured(actions: tuple[int, ...], efforts: Floats) -> Cover:
    """The set with its mean effort, and only the actions that someone takes, most taken first."""
    own = efforts[:, actions]
    own = own[np.isfinite(own).any(axis=1)]
    takers = np.bincount(own.argmin(axis=1), minlength=len(actions))
    order = np.argsort(-takers, kind="stable")[: np.count_nonzero(takers)]
    return Cover(tuple(actions[i] for i in order), len(own), float(own.min(axis=1).mean()))


def _interleaved(*each: Iterable[Action]) -> Iterator[Action]:
    return filter(None, chain.from_iterable(zip_longest(*each)))


def _not_seen(actions: Iterable[Action], seen: set[Action]) -> Iterator[Action]:
    for action in actions:
        if action not in seen:
            seen.add(action)
            yield action
