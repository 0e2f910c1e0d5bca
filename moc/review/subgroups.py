"""Find the groups that bear more: search on half of the people, and confirm on the other half.

A *rule* is up to three conditions that all hold. A *burden* is a number per person, higher for
those who are worse off, and NaN for those to whom it does not apply.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import stats

from moc.common.arrays import Floats, Mask
from moc.data.dataset import FEW_RECORDS
from moc.review.columns import Condition

_MOST_CONDITIONS, _MOST_GROUPS, _BEAM = 3, 4, 8
_ERROR_RATE = 0.025  # per burden; the share with a plan and the effort make 5% together
# A smaller difference is not worth a committee's time, however sure it is.
_LEAST_GAP_IN_SHARE, _LEAST_GAP_IN_EFFORT = 0.1, 0.15

_Positions: TypeAlias = tuple[int, ...]


class Rule(NamedTuple):
    conditions: tuple[Condition, ...]

    @property
    def holds(self) -> Mask:
        return np.all([condition.holds for condition in self.conditions], axis=0)

    @property
    def words(self) -> str:
        return " and ".join(condition.words for condition in self.conditions)

    @property
    def query(self) -> str:
        return " and ".join(condition.query for condition in self.conditions)


def confirmed_rules(
    conditions: Sequence[Condition],
    burden: Floats,
    is_held_out: Mask,
    is_share: bool,
    causes: Sequence[Floats] = (),
) -> Iterator[Rule]:
    """Yield the best rule, then the best among the people that it leaves, and so on.

    The first rule that the held-out people do not confirm ends the search. So the chance of any
    false group is that of a single test.

    ``causes`` are numbers on which the burden plainly depends. A group stands out more once their
    part is taken off, so that is tried first. It is still confirmed on the burden as it is.
    """
    is_left = ~np.isnan(burden)

    def is_worse(rule: Rule, among: Mask) -> bool:
        return _is_worse(burden[among & rule.holds], burden[among & ~rule.holds], is_share)

    for _ in range(_MOST_GROUPS):
        searched, judges = is_left & ~is_held_out, is_left & is_held_out
        if searched.sum() < 2 * FEW_RECORDS:
            return
        found = (
            _Search(conditions, ranks, searched, judges).best()
            for ranks in _ranks(burden, causes, searched)
        )
        rules = (Rule(tuple(conditions[i] for i in best)) for best in found if best)
        rule = next((each for each in rules if is_worse(each, searched)), None)
        if rule is None or not is_worse(rule, judges):
            return
        yield rule
        is_left &= ~rule.holds


def _ranks(burden: Floats, causes: Sequence[Floats], among: Mask) -> Iterator[Floats]:
    """The centred ranks of the burden: less the part of the causes, and then as they are."""
    ranks, *others = (
        stats.rankdata(each[among]) - (among.sum() + 1) / 2 for each in (burden, *causes)
    )
    if 0 < len(others) <= among.sum() / FEW_RECORDS:
        terms = np.column_stack(others)
        yield ranks - terms @ np.linalg.lstsq(terms, ranks, rcond=None)[0]
    yield ranks


def _is_worse(inside: Floats, outside: Floats, is_share: bool) -> bool:
    gap = inside.mean() - outside.mean()
    if is_share:
        table = [[int(each.sum()), int((1 - each).sum())] for each in (inside, outside)]
        return bool(
            gap >= _LEAST_GAP_IN_SHARE and stats.fisher_exact(table, "greater")[1] < _ERROR_RATE
        )
    is_large = gap > _LEAST_GAP_IN_EFFORT * abs(outside).mean()
    return bool(
        is_large and stats.mannwhitneyu(inside, outside, alternative="greater")[1] < _ERROR_RATE
    )


class _Search:
    """A beam search for the rule of best quality among some people.

    Quality is the squared z-score of the group's mean rank, less a penalty for each condition.
    The penalty is about what the best of so many conditions would gain on noise.

    A rule must also split the ``judges`` into two parts that are large enough to confirm it. The
    search knows their features for that, but never their burden.
    """

    def __init__(
        self, conditions: Sequence[Condition], ranks: Floats, among: Mask, judges: Mask
    ) -> None:
        self._n, self._penalty = int(among.sum()), 2 * np.log(max(len(conditions), 1))
        holds = np.array([each.holds for each in conditions], dtype=bool).reshape(-1, len(among))
        self._holds, self._holds_for_judges = holds[:, among], holds[:, judges]
        by_column = groupby(range(len(conditions)), lambda i: conditions[i].column)
        self._of_columns = [np.array(list(own)) for _, own in by_column]
        self._ranks = ranks

    def best(self) -> _Positions:
        """The rule's conditions; none if no rule beats its penalty."""
        if not self._ranks.any():
            return ()
        qualities: dict[_Positions, float] = {(): 0}
        beam: list[_Positions] = [()]
        for _ in range(_MOST_CONDITIONS):
            longer = {new: q for rule in beam for new, q in self._extensions(rule)}
            beam = sorted(longer, key=longer.__getitem__, reverse=True)[:_BEAM]
            qualities |= longer
        # An early condition was chosen without the later ones, so each is chosen again.
        for place in range(_MOST_CONDITIONS):
            rule = max(qualities, key=qualities.__getitem__)
            qualities |= self._extensions(rule[:place] + rule[place + 1 :][: _MOST_CONDITIONS - 1])
        return max(qualities, key=qualities.__getitem__)

    def _extensions(self, rule: _Positions) -> Iterator[tuple[_Positions, float]]:
        """The rule with the best further condition on each column, and its quality."""
        inside = self._holds[list(rule)].all(axis=0)
        judges = self._holds_for_judges[list(rule)].all(axis=0)
        for own in self._of_columns:
            holds = self._holds[own][:, inside]
            sizes, sums = holds.sum(axis=1), holds @ self._ranks[inside]
            n_judges = self._holds_for_judges[own][:, judges].sum(axis=1)
            parts = sizes, self._n - sizes, n_judges, judges.size - n_judges
            is_fit = (np.min(parts, axis=0) >= FEW_RECORDS) & (sums > 0)
            if is_fit.any():
                variances = self._ranks.var() * sizes[is_fit] * (1 - sizes[is_fit] / self._n)
                squares = sums[is_fit] ** 2 / variances
                longer = tuple(sorted({*rule, int(own[is_fit][squares.argmax()])}))
                yield longer, float(squares.max() - self._penalty * len(longer))
