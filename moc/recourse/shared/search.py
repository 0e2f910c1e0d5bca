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
from moc.job import Job
from moc.problem.constraints.bounding import MaxChanges
from moc.recourse.plan_search import plan_cost
from moc.recourse.shared.actions import Action
from moc.recourse.shared.cover import Cover, covers, nondominated, widest
from moc.recourse.shared.people import People, Person, Trial, try_out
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
    default: int  # the position of the set to offer
    n_need: int  # the number of people who miss the target
    example: Person  # the text takes its words from this person's question

    def actions_at(self, position: int) -> list[Action]:
        return [self.actions[i] for i in self.covers[position].actions]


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
    (efforts, costs), is_met = _efforts_and_costs(people, actions)

    is_left = ~is_met & np.isinf(efforts).all(axis=1)
    unserved_panel, _ = _panel(people, order[is_left[order]], _SECOND_PANEL)
    if unserved_panel and (more := ActionSearch(people, unserved_panel, k).run(_SECOND_ROUNDS, k)):
        further, _ = _efforts_and_costs(people, more)
        actions, (efforts, costs) = actions + more, np.concatenate([[efforts, costs], further], 2)

    n_need, example = int((~is_met).sum()), next(iter(panel.values()))
    if not (found := covers(action_costs(costs, actions, people), k, _POINTS)):
        return Front(actions, [Cover((), 0, np.nan)], 0, n_need, example)
    best = widest([_measured(cover.actions, costs, costs) for cover in found])
    best = _measured(best.actions, efforts, costs)
    # A set that serves as many people as the best one, with less effort, is less safe.
    others = [_measured(cover.actions, efforts, costs) for cover in found]
    front = nondominated([best, *(each for each in others if best in nondominated([best, each]))])
    return Front(actions, front, front.index(best), n_need, example)


class ActionSearch:
    """An evolutionary search for actions on one panel.

    Advice for a few people gives the first actions. Those in the best sets are then mutated and
    crossed.
    """

    def __init__(self, people: People, panel: dict[int, Person], k: int) -> None:
        self._people, self._k = people, k
        self._positions, self._persons = np.array(list(panel)), list(panel.values())
        self._problems = [person.problem for person in self._persons]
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
        job = replace(self._persons[member].job, seeks_alternatives=False)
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
            trials, unserved = try_out(self._persons, new), np.full(len(new), np.inf)
            costs = np.array([t.cost if isinstance(t, Trial) else unserved for t in trials])
            self._actions += new
            self._costs = np.hstack([self._costs, action_costs(costs, new, self._people)])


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
) -> tuple[dict[int, Person], dict[int, Exception]]:
    """The first ``size`` people in this order who miss the target.

    Also returns the errors of the rows that failed on the way.
    """
    panel, errors = {}, {}
    for i, trial in people.trials([], order):
        if isinstance(trial, Exception):
            errors[i] = trial
        elif not trial.is_met:
            panel[i] = trial.person
        if len(panel) == size:
            break
    return panel, errors


def _efforts_and_costs(people: People, actions: list[Action]) -> tuple[Floats, Mask]:
    """Both for each person and action, as in a ``Trial``; and who meets the target without any."""
    both = np.full((2, len(people.rows), len(actions)), np.inf)
    is_met = np.zeros(len(people.rows), dtype=bool)
    for i, trial in people.trials(actions):
        if isinstance(trial, Trial):
            both[:, i], is_met[i] = (trial.effort, trial.cost), trial.is_met
    return both, is_met


def _measured(actions: tuple[int, ...], efforts: Floats, costs: Floats) -> Cover:
    """The set with its mean effort, and only the actions that someone takes, most taken first."""
    served = np.flatnonzero(np.isfinite(costs[:, actions]).any(axis=1))
    taken = costs[served][:, actions].argmin(axis=1)
    takers = np.bincount(taken, minlength=len(actions))
    order = np.argsort(-takers, kind="stable")[: np.count_nonzero(takers)]
    effort = efforts[served, np.array(actions)[taken]].mean()
    return Cover(tuple(actions[i] for i in order), len(served), float(effort))


def _interleaved(*each: Iterable[Action]) -> Iterator[Action]:
    return filter(None, chain.from_iterable(zip_longest(*each)))


def _not_seen(actions: Iterable[Action], seen: set[Action]) -> Iterator[Action]:
    for action in actions:
        if action not in seen:
            seen.add(action)
            yield action
