"""The multiple-choice knapsack problem: at most one option per group, under one budget.

The Lagrangian relaxation gives a bound and a first choice. Where the budget buys many options, the
two are already close enough. Otherwise dynamic programming closes the gap.

SciPy's ``milp`` is not used: on such problems HiGHS prints, and overspends by its tolerance.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import bisect, minimize_scalar

from moc.common.arrays import Floats, Ints, Mask

TOLERANCE = 1e-3
"""The gain falls short of the optimum by less than this share."""
NONE = -1
"""Stands for the option of a group that is left out."""
# Half of the tolerance goes to stopping early, and the other half to merging similar states.
_HALF_TOLERANCE = TOLERANCE / 2
_NOISE = 1e-13  # the relative error of a sum of floats, by which 0.1 + 0.2 exceeds 0.3
_MOST_LOG_PRICE, _LOG_PRICE_ERROR = 300, 1e-12  # At the highest price, no product overflows yet.
_NEAR = (-8, 8)  # A tighter bound is sought at these logarithms of a factor on the price.


def solve(costs: Sequence[Floats], gains: Sequence[Floats], budget: float) -> Ints:
    """Per group, the position of the chosen option, or ``NONE``.

    Costs and gains may have any sign, and the budget is not negative. The chosen costs add up to
    at most the budget, but for the rounding of their sum.
    """
    if not costs:
        return np.empty(0, dtype=np.intp)
    knapsack = _Knapsack(costs, gains, budget)
    price = knapsack.price()
    choice = knapsack.improved(knapsack.filled(knapsack.best_at(price)), price)
    return knapsack.positions(choice)


class _Knapsack:
    """The options of all groups in flat arrays, group by group and cheapest first.

    Leaving a group out is an option too. A *choice* has the index of one option for each group.
    """

    def __init__(self, costs: Sequence[Floats], gains: Sequence[Floats], budget: float) -> None:
        savings = -sum(each.min(initial=0) for each in costs)
        budget = min(budget, sum(each.max(initial=0) for each in costs))  # It may be infinite.
        self._budget = budget + _NOISE * (budget + savings)
        groups = []
        for given_cost, given_gain in zip(costs, gains, strict=True):
            cost, gain = np.append(0.0, given_cost), np.append(0.0, given_gain)
            kept = _undominated(cost, gain)
            kept = kept[cost[kept] - cost.min() <= self._budget + savings]
            groups.append((cost[kept], gain[kept], kept + NONE))
        self._cost, self._gain, self._position = map(np.concatenate, zip(*groups, strict=True))
        sizes = [len(group[0]) for group in groups]
        self._group, self._ends = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes)
        self._starts = self._ends - sizes

    def price(self) -> float:
        """The Lagrange multiplier: the lowest price of a unit of cost that keeps to the budget."""

        def overspending(log_price: float) -> int:
            return 1 if self._room(self.best_at(math.exp(log_price))) < 0 else -1

        if overspending(-_MOST_LOG_PRICE) < 0:
            return 0.0 if self._room(self.best_at(0)) >= 0 else math.exp(-_MOST_LOG_PRICE)
        root = bisect(overspending, -_MOST_LOG_PRICE, _MOST_LOG_PRICE, xtol=_LOG_PRICE_ERROR)
        return math.exp(root + 2 * _LOG_PRICE_ERROR)

    def best_at(self, price: float) -> Ints:
        """Each group's most profitable option at this price; the cheapest of them in a tie."""
        profit = self._gain - price * self._cost
        best = np.flatnonzero(profit == np.maximum.reduceat(profit, self._starts)[self._group])
        return best[np.searchsorted(best, self._starts)]

    def filled(self, choice: Ints) -> Ints:
        """Spend what is left on dearer options, those with the most gain for their cost first."""
        dearer = np.flatnonzero(np.arange(len(self._cost)) > choice[self._group])
        extra_cost, extra_gain = (
            each[dearer] - each[choice[self._group[dearer]]] for each in (self._cost, self._gain)
        )
        choice, room = choice.copy(), self._room(choice)
        for option in dearer[np.argsort(-extra_gain / extra_cost, kind="stable")].tolist():
            group = self._group[option]
            if 0 < (extra := self._cost[option] - self._cost[choice[group]]) <= room:
                choice[group], room = option, room - extra
        return choice

    def improved(self, start: Ints, price: float) -> Ints:
        """A choice within ``TOLERANCE`` of the optimum.

        A state is ``start`` with other options in some of the groups so far. The groups in which
        another option loses least profit come first, so the bound soon rules out all states.
        """
        profit = self._gain - price * self._cost
        change = profit - profit[start][self._group]
        change[start] = -np.inf
        best_change = np.maximum.reduceat(change, self._starts)
        order = np.argsort(-best_change, kind="stable")
        # This is the most profit that other options can add, from each group in the order onwards.
        to_come = np.cumsum(best_change[order][::-1].clip(min=0))[::-1]
        to_come += best_change[order].clip(max=0)
        to_save = np.cumsum((self._cost[start] - self._cost[self._starts])[order][::-1])[::-1]

        states = _States(self._room(start), self._gain[start].sum())
        best_gain, best_trail = states.best()
        resolution, bound = self._resolution(start, best_gain), self._bound_by_count(price)
        for group, most, saving in zip(order, to_come, to_save, strict=True):
            enough = best_gain + _HALF_TOLERANCE * max(best_gain, 0)
            leads = states.gain + price * states.room + most - enough
            if enough >= bound or not states.keep((leads > 0) & (states.room + saving >= 0)):
                break
            options = np.arange(self._starts[group], self._ends[group])
            options = options[change[options] + leads.max() > min(most, 0)]
            own = start[group]
            extra_cost, extra_gain = (a[options] - a[own] for a in (self._cost, self._gain))
            states.branch(options, extra_cost, extra_gain, resolution)
            if (found := states.best())[0] > best_gain:
                best_gain, best_trail = found

        choice = start.copy()
        while best_trail:
            option, best_trail = best_trail
            choice[self._group[option]] = option
        return choice

    def positions(self, choice: Ints) -> Ints:
        """The options as they were given. One without gain stays only if its saving is needed."""
        positions, room = self._position[choice], self._room(choice)
        for group in np.flatnonzero((self._gain[choice] <= 0) & (positions != NONE)):
            if (saving := -self._cost[choice[group]]) <= room:
                positions[group], room = NONE, room - saving
        return positions

    def _room(self, choice: Ints) -> float:
        return float(self._budget - self._cost[choice].sum())

    def _bound_by_count(self, price: float) -> float:
        """A bound on the gain, from the fact that a whole number of groups is served.

        The relaxation serves ``n`` groups and part of another, and a choice serves at most ``n``
        or more than ``n``. Where gains follow costs closely, no other bound ends the search.
        """
        n = np.count_nonzero(self.best_at(price) != self._starts)

        def relaxed(log_factor: float, serves_more: bool) -> float:
            other_price = price * math.exp(log_factor)
            profit = self._gain - other_price * self._cost
            unserved = profit[self._starts]
            profit[self._starts] = -np.inf
            extra = -np.sort(unserved - np.maximum.reduceat(profit, self._starts))
            forced, free = (extra[: n + 1], extra[n + 1 :]) if serves_more else (0, extra[:n])
            total = unserved.sum() + np.sum(forced) + free.clip(min=0).sum()
            return float(total + other_price * self._budget)

        # Every price gives a true bound, so an inexact minimum can cost only time.
        cases = [False, True] if n < np.count_nonzero(self._ends - self._starts > 1) else [False]
        return max(float(minimize_scalar(relaxed, bounds=_NEAR, args=(c,)).fun) for c in cases)

    def _resolution(self, start: Ints, gain: float) -> float:
        """States whose gains are this close count as one. Each changed group can lose as much."""
        is_taken = self._position != NONE
        cheapest = np.minimum.reduceat(np.where(is_taken, self._cost, np.inf), self._starts)
        spent = np.cumsum(np.sort(cheapest[np.isfinite(cheapest)]))
        most_changed = min(len(start), is_taken[start].sum() + (spent <= self._budget).sum())
        reached = max(gain, self._gain[self._cost <= self._budget].max(initial=0))
        return float(_HALF_TOLERANCE * reached / (most_changed + 1))


class _States:
    """Choices that no other beats in both gain and the room left, the most room first.

    A state's *trail* has the options in which it differs from the first state, as a linked list.
    """

    def __init__(self, room: float, gain: float) -> None:
        self.room, self.gain, self._trails = np.array([room]), np.array([gain]), np.full(1, None)

    def best(self) -> tuple[float, Any]:
        """The gain and the trail of the best state that keeps to the budget."""
        n = np.count_nonzero(self.room >= 0)
        return (self.gain[n - 1], self._trails[n - 1]) if n else (-np.inf, None)

    def keep(self, kept: Mask) -> bool:
        """Returns whether any state is left."""
        self.room, self.gain, self._trails = self.room[kept], self.gain[kept], self._trails[kept]
        return bool(kept.any())

    def branch(self, options: Ints, costs: Floats, gains: Floats, resolution: float) -> None:
        """Add each state with each of these options, whose costs and gains are differences."""
        room = (self.room - np.append(0, costs)[:, None]).ravel()
        gain = (self.gain + np.append(0, gains)[:, None]).ravel()
        kept = _undominated(-room, np.floor(gain / resolution) if resolution else gain)
        taken, parents = np.divmod(kept, len(self.room))
        self.room, self.gain, self._trails = room[kept], gain[kept], self._trails[parents]
        new = np.flatnonzero(taken)
        links = zip(options[taken[new] - 1].tolist(), self._trails[new], strict=True)
        self._trails[new] = np.fromiter(links, dtype=object, count=len(new))


def _undominated(cost: Floats, gain: Floats) -> Ints:
    """The positions that gain more than all that cost no more, cheapest first."""
    order = np.argsort(cost, kind="stable")
    record = np.maximum.accumulate(gain[order])
    order = order[np.diff(record, prepend=-np.inf) > 0]
    return order[np.diff(cost[order], append=np.inf) > 0]
