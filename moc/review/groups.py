"""The tables of groups: the protected ones, and those that were found to bear more."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import Floats, Mask
from moc.data.dataset import FEW_RECORDS
from moc.results.audits import mean_with_interval
from moc.review.columns import Column, Condition
from moc.review.subgroups import Rule, confirmed_rules

_CONFIDENCE = 0.95
_ENDS = "", "_low", "_high"
_MEASURES = "share_found", "effort", "share_served"
_RULE_COLUMNS = {"query": str, "rule": str, "worse_in": str}
_COUNTS = {"n_rows": int, "n_need": int}


class Groups:
    """Measures groups of people.

    ``people`` has a line for each person of the columns, with ``status``, ``effort`` and
    ``served``. Half of those in need are held out from the search for groups.
    """

    def __init__(self, people: pd.DataFrame, columns: Sequence[Column], seed: int) -> None:
        self._columns, self._rng = columns, np.random.default_rng(seed)
        self._needs = (people["status"] != "already_met").to_numpy()
        self._has_plan = (people["status"] == "found").to_numpy()
        self._effort: Floats = np.where(self._has_plan, people["effort"], np.nan)
        self._is_served = people["served"].to_numpy()
        self.is_held_out = np.zeros_like(self._needs)
        # Each half gets as many people without a plan, so that a small group of them is in both.
        order = self._rng.permutation(np.flatnonzero(self._needs))
        self.is_held_out[order[np.argsort(self._has_plan[order], kind="stable")][::2]] = True
        searched = self._needs & ~self.is_held_out
        self._conditions = [each for column in columns for each in column.conditions(searched)]

    def protected(self) -> pd.DataFrame:
        lines = [line for c in self._columns if c.is_protected for line in self._groups_of(c)]
        dtypes = {"feature": object, "group": str} | _COUNTS
        return _frame(lines, dtypes, ("share_need", *_MEASURES))

    def worse_off(self, acted_on: Iterable[Any]) -> pd.DataFrame:
        """The groups that have a plan less often, and those that need more effort.

        Effort is not compared by the amounts in ``acted_on``. It is no finding that those with the
        least income have to raise it the most.
        """
        names = set(acted_on)
        amounts = [c for c in self._columns if c.feature.is_amount and c.feature.name in names]
        others = [each for each in self._conditions if each.column not in amounts]
        by_share = self._rules(self._conditions, self._lack_of(self._has_plan), True)
        by_effort = self._rules(others, self._effort, False, [each.codes for each in amounts])
        return self._table({"share_found": by_share, "effort": by_effort})

    def left_out(self) -> pd.DataFrame:
        """The same for the groups that the shared actions serve less often."""
        rules = self._rules(self._conditions, self._lack_of(self._is_served), is_share=True)
        return self._table({"share_served": rules})

    def _groups_of(self, column: Column) -> list[dict[str, Any]]:
        """A few people's shares must not follow from the totals, so a second group's may go too."""
        lines: list[dict[str, Any]] = [
            {"feature": column.feature.name, "group": name}
            | self._line(members, self._needs)
            | self._estimate("share_need", self._needs[members])
            for name, members in column.groups().items()
        ]
        n_withheld = sum(line["n_need"] for line in lines if line["n_need"] < FEW_RECORDS)
        shown = [line for line in lines if line["n_need"] >= FEW_RECORDS]
        if shown and 0 < n_withheld < FEW_RECORDS:
            shares = (name + end for name in ("share_found", "share_served") for end in _ENDS)
            min(shown, key=itemgetter("n_need")).update(dict.fromkeys(shares, np.nan))
        return lines

    def _lack_of(self, has_it: Mask) -> Floats:
        return np.where(self._needs, ~has_it, np.nan)

    def _rules(
        self,
        conditions: list[Condition],
        burden: Floats,
        is_share: bool,
        causes: Sequence[Floats] = (),
    ) -> list[Rule]:
        return list(confirmed_rules(conditions, burden, self.is_held_out, is_share, causes))

    def _table(self, rules_by_measure: dict[str, list[Rule]]) -> pd.DataFrame:
        """Each measure's groups, worst first, and a line without a query for everyone else."""
        lines = []
        for measure, rules in filter(itemgetter(1), rules_by_measure.items()):
            groups = [(rule.query, rule.words, rule.holds) for rule in rules]
            groups.append(("", "everyone else", ~np.any([rule.holds for rule in rules], axis=0)))
            *own, rest = (
                {"query": query, "rule": words, "worse_in": measure}
                | self._line(members, self.is_held_out)
                for query, words, members in groups
            )
            lines += [*sorted(own, key=itemgetter(measure), reverse=measure == "effort"), rest]
        return _frame(lines, _RULE_COLUMNS | _COUNTS | {"n_held_out": int}, _MEASURES)

    def _line(self, members: Mask, counted: Mask) -> dict[str, Any]:
        """A group's sizes, and its measures among those of its people who are ``counted``."""
        some = members & counted
        return {
            "n_rows": int(members.sum()),
            "n_need": int((members & self._needs).sum()),
            "n_held_out": int((members & self.is_held_out).sum()),
            **self._estimate("share_found", self._has_plan[some]),
            **self._estimate("effort", self._effort[some & self._has_plan]),
            **self._estimate("share_served", self._is_served[some]),
        }

    def _estimate(self, name: str, sample: Floats | Mask) -> dict[str, float]:
        """A mean with its interval. Of a few people none is given, as it would tell of them."""
        is_enough = len(sample) >= FEW_RECORDS
        ends = mean_with_interval(sample, _CONFIDENCE, self._rng) if is_enough else [np.nan] * 3
        return {name + end: float(value) for end, value in zip(_ENDS, ends, strict=True)}


def _frame(
    lines: list[dict[str, Any]], dtypes: dict[str, Any], measures: Iterable[str]
) -> pd.DataFrame:
    dtypes = dtypes | {measure + end: float for measure in measures for end in _ENDS}
    return pd.DataFrame(lines, columns=list(dtypes), dtype=object).astype(dtypes)
