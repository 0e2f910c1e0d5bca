"""Plans as things to do."""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import MISSING
from moc.results.result import Plans, Result
from moc.views.letter.plain import PlainWording, capitalised
from moc.views.wording import Change


class Step(NamedTuple):
    action: str
    aside: str = ""  # where it stands now, and how far it was checked
    joint: str = "."  # to the next step


class Plan(NamedTuple):
    steps: list[Step]
    notes: list[str]

    def __str__(self) -> str:
        steps = [f"{step.action} {step.aside}".strip() + step.joint for step in self.steps]
        return " ".join([*steps, *self.notes])


def worded_plans(
    whole: Result, plans: Plans, wording: PlainWording, probabilities: bool
) -> list[Plan]:
    shown, worded = whole.take(plans.positions), []
    for i, changes in enumerate(wording.changes(shown)):
        steps = [_step(shown, plans, i, change, wording) for change in changes if change.is_action]
        effects = [
            wording.say("effect", name=c.name, now=c.before, goal=c.after)
            for c in changes
            if not c.is_action
        ]
        notes = [wording.sentence("follows", effects=wording.listed(effects))] if effects else []
        chance = wording.verdict(shown.prediction[i], shown.probability[i], True)["chance"]
        if probabilities and chance:
            notes.append(chance)
        worded.append(Plan(_as_a_sentence(steps, wording), notes))
    return worded


def _as_a_sentence(steps: list[Step], wording: PlainWording) -> list[Step]:
    steps[0] = steps[0]._replace(action=capitalised(steps[0].action))
    for place, step in enumerate(steps[:-1]):
        steps[place] = step._replace(joint="," if steps[place + 2 :] else f", {wording.say('and')}")
    return steps


def _step(shown: Result, plans: Plans, i: int, change: Change, wording: PlainWording) -> Step:
    j, say, original = change.position, wording.say, shown.original
    feature, new, end = original.schema.features[j], shown.matrix[i, j], plans.up_to[i, j]
    words = {"name": change.name, "now": change.before, "goal": change.after}
    if original.x[j] == MISSING:
        return Step(say("supply", **words))
    if not feature.is_number or wording.has_word(j, new):
        return Step(say("change", **words))
    is_rise, aside = new > original.x[j], "now"
    has_range = not np.isnan(end) and end != new
    if has_range and plans.is_open[i, j]:
        words["goal"] = say("at_least" if is_rise else "at_most", value=change.after)
        words["end"] = wording.amount(j, feature.value(end))
        aside = "now_and_up_to" if is_rise else "now_and_down_to"
    elif has_range:
        low, high = [change.after, wording.exactly(j, end)][:: 1 if is_rise else -1]
        words["goal"] = say("between", low=low, high=high)
    return Step(say("raise" if is_rise else "lower", **words), say(aside, **words))
