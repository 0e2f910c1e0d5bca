"""Plans in words: their steps, what follows from them, and how safe they are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from moc.common.arrays import MISSING, Floats
from moc.results.alternatives import Alternatives
from moc.results.result import ACTION, least_chance
from moc.views.wording import Change, Wording, capitalised

SAFER_BY = 0.1
"""A plan is called safer than another only if its chance is at least this much higher."""
_EVEN_CHANCE = 0.5  # A plan right on the edge has about this, so it is no room to spare.
_PER_STEP = 0.1  # added to the effort, so that a further step has to be worth its trouble


class Step(NamedTuple):
    """One action of a plan, in words."""

    feature: int
    action: str
    aside: str = ""  # the value now
    separator: str = ""  # what stands between this step and the next


class Plan(NamedTuple):
    """A plan in words. Its steps form a clause, which ``as_sentence`` completes."""

    steps: list[Step]
    notes: list[str]

    def as_sentence(self) -> "Plan":
        steps = self.steps.copy()
        steps[0] = steps[0]._replace(action=capitalised(steps[0].action))
        steps[-1] = steps[-1]._replace(separator=".")
        return self._replace(steps=steps)

    def without_asides(self) -> "Plan":
        return self._replace(steps=[step._replace(aside="") for step in self.steps])

    def with_note(self, note: str) -> "Plan":
        return self._replace(notes=[*self.notes, note] if note else self.notes)

    @property
    def clause(self) -> str:
        return " ".join(f"{s.action} {s.aside}".strip() + s.separator for s in self.steps)

    def __str__(self) -> str:
        return " ".join([self.clause, *self.notes])


def worded(plans: Alternatives, wording: Wording, probabilities: bool = False) -> Iterator[Plan]:
    cells = zip(plans.values, plans.is_open, plans.far_ends, strict=True)
    for i, changes in enumerate(wording.changes(plans)):
        steps, effects = [], []
        for change, cell in zip(changes, cells, strict=False):
            if change.is_action:
                steps.append(_step(change, *cell, wording))
            else:
                words = {"name": change.name, "now": change.before, "goal": change.after}
                effects.append(wording.say("effect", **words))
        for place, step in enumerate(steps[:-1]):
            separator = "," if steps[place + 2 :] else f", {wording.say('and')}"
            steps[place] = step._replace(separator=separator)
        notes = [
            wording.sentence("follows", effects=wording.listed(effects)) if effects else "",
            "" if np.isnan(plans.effort[i]) else wording.cost(plans.effort[i]),
        ]
        if probabilities:
            notes.append(wording.verdict(plans.prediction[i], plans.probability[i], True)["chance"])
        yield Plan(steps, [*filter(None, notes)])


def safety(plans: Alternatives) -> Floats:
    """Each plan's chance. Where that is not known, 1 if it is sturdy and otherwise 0."""
    return np.where(np.isnan(plans.chance), plans.sturdy, plans.chance)


def how_safe(plans: Alternatives, i: int, caution: float, wording: Wording) -> str:
    chance = plans.chance[i]
    if not np.isnan(chance) and (note := wording.sentence("still_works", percent=f"{chance:.0%}")):
        return note
    if not plans.sturdy[i]:
        return wording.sentence("less_room")
    return wording.sentence("has_room") if asks_for_room(caution) else ""


def asks_for_room(caution: float) -> bool:
    return least_chance(caution) > _EVEN_CHANCE


def costs(plans: Alternatives, wording: Wording) -> tuple[Floats, Floats]:
    """What plans are ranked by, and the part of it that is due to each feature's step."""
    overhead = (plans.kinds == ACTION) * (0 if wording.question.has_own_effort else _PER_STEP)
    return plans.effort + overhead.sum(axis=1), plans.spread(plans.efforts) + overhead


def _step(change: Change, new: float, is_open: bool, far_end: float, wording: Wording) -> Step:
    j, say, original = change.position, wording.say, wording.question.original
    words = {"name": change.name, "now": change.before, "goal": change.after}
    if original.x[j] == MISSING:
        return Step(j, say("supply", **words))
    if not original.schema.features[j].is_amount or wording.has_word(j, new):
        return Step(j, say("change", **words))
    is_rise = new > original.x[j]
    if is_open:
        words["goal"] = say("at_least" if is_rise else "at_most", value=change.after)
    elif far_end == new:
        words["goal"] = say("no_further", value=change.after)
    elif not np.isnan(far_end):
        low, high = [change.after, wording.exactly(j, far_end)][:: 1 if is_rise else -1]
        words["goal"] = say("between", low=low, high=high)
    return Step(j, say("raise" if is_rise else "lower", **words), say("now", **words))
