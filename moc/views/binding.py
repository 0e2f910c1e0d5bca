"""Which of the user's constraints held back a search that found nothing."""

from collections.abc import Hashable

import numpy as np

from moc.common.arrays import MISSING, Ints
from moc.problem.constraints.clauses import Clause
from moc.results.result import Question

OPTIONS = {
    **dict.fromkeys(["max_shift", "max_percent"], "max_shift"),
    **dict.fromkeys(["at_least", "at_most"], "ranges"),
    **{kind: kind for kind in ("increase", "decrease", "levels", "switch_to", "max_changes")},
}
"""The option of ``Constraints`` behind each kind of clause that can be seen to bind."""


def binding(question: Question, directions: Ints | None = None) -> list[Clause]:
    """The constraints that keep a feature from a part of the data's range, or cap the changes.

    ``directions`` are those of the nearest miss. A constraint that it moves away from does not
    bind, and neither does a cap that it stays under.
    """
    schema, clauses = question.original.schema, question.constraints
    is_free = [not any(c.bars_action_on(name) for c in clauses) for name in schema.names]
    ways = np.zeros(len(is_free)) if directions is None else directions

    def binds(clause: Clause) -> bool:
        if clause.kind == "max_changes":
            return sum(is_free) > clause.size and np.count_nonzero(ways) in (0, clause.size)
        j = schema.position(clause.features[0], "")
        cuts_below, cuts_above = _cuts(clause, question, j)
        return is_free[j] and ((cuts_below and ways[j] <= 0) or (cuts_above and ways[j] >= 0))

    return [clause for clause in clauses if clause.kind in OPTIONS and binds(clause)]


def held_by_max_shift(question: Question) -> set[tuple[Hashable, ...]]:
    """The features that wider ranges cannot take any further."""
    return {c.features for c in binding(question) if OPTIONS[c.kind] == "max_shift"}


def _cuts(clause: Clause, question: Question, j: int) -> tuple[bool, bool]:
    """Whether the clause rules out the least value of the data, and the greatest."""
    feature, own, kind = question.original.schema.features[j], question.original.x[j], clause.kind
    if kind in ("levels", "switch_to") or own == MISSING:
        return True, True
    low, high = -np.inf, np.inf
    if kind in ("max_shift", "max_percent"):
        size = clause.size * (abs(own) / 100 if kind == "max_percent" else 1)
        low, high = own - size, own + size
    else:
        bound = clause.values[0] if clause.values else own
        bound = bound if feature.is_number or not clause.values else feature.code(bound, "")
        low, high = (bound, high) if kind in ("increase", "at_least") else (low, bound)
    return low > feature.low, high < feature.high
