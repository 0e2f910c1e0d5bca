"""The letter to the person concerned: the decision, its reasons, and the plans."""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import MISSING
from moc.common.numerals import without_noise
from moc.data.features import Feature
from moc.problem.constraints.clauses import Clause
from moc.problem.objectives import DISTANCE
from moc.results.result import ACTION, Plans, Reasons, Result, least_chance
from moc.views.wording import Change, Wording, capitalised

_WHAT_CAN_BE_DONE = ("enough_alone", "not_enough_alone", "not_known", "taken_as_fixed")
_EVEN_CHANCE = 0.5  # A plan right on the edge has about this, so it is no room to spare.
_SMALL = 10  # An average of whole numbers needs a decimal if it is under this.


class Step(NamedTuple):
    """One action of a plan, in words."""

    action: str
    aside: str = ""  # the value now, and how far the new one was checked
    separator: str = "."  # what stands between this step and the next


class Plan(NamedTuple):
    """A plan in words."""

    steps: list[Step]
    notes: list[str]

    def __str__(self) -> str:
        steps = [f"{step.action} {step.aside}".strip() + step.separator for step in self.steps]
        return " ".join([*steps, *self.notes])


class Section(NamedTuple):
    """A lead sentence, a bulleted list, and paragraphs after it."""

    lead: str
    items: list[str]
    after: list[str]


class Letter:
    """The sentences of a letter. ``as_text`` and the page each lay them out in their own way.

    Attributes
    ----------
    offered
        The plans that the letter offers, among the rows of ``result``.
    why
        The reasons; None if the row meets the target.
    terms
        How much room the plans have, and that they are no promise.
    tried
        What the search looked at; None unless it found no plan.
    """

    def __init__(
        self,
        result: Result,
        offered: Plans,
        wording: Wording,
        next_step: str | None,
        probabilities: bool,
    ) -> None:
        if not isinstance(next_step, str | None):
            raise TypeError(f'next_step must be text such as "Call us.", not {next_step!r}.')
        if result.error:
            raise ValueError(f"There is no letter for a row that failed. {result.error}")
        self.result, self.offered, self.wording = result, offered, wording
        self.probabilities, say = probabilities, wording.sentence
        is_refused, needs_change = result.question.gap > 0, result.status != "already_met"
        self.decision = say("decision")
        chance = wording.now["chance"] if probabilities else ""
        need = "" if needs_change else say("nothing_to_do")
        if needs_change and not is_refused:
            stated = (c for c in result.question.constraints if not c.only_names_features)
            limits = wording.clauses(offered.broken or stated)
            need = say("beyond_limits", limits="; ".join(limits))
        self.opening = f"{chance} {need}".strip()
        self.why = _reasons(result, offered, wording) if is_refused else None
        self.plans = worded_plans(result, offered, wording, probabilities) if needs_change else []
        self.terms = say("no_promise")
        if (result.chance[offered.positions] < least_chance(offered.caution)).any():
            self.terms = f"{say('at_risk')} {self.terms}"
        elif not offered.sturdy.all():
            self.terms = f"{say('narrow')} {self.terms}"
        elif least_chance(offered.caution) > _EVEN_CHANCE:
            self.terms = f"{say('roomy')} {self.terms}"
        if wording.shows_cost and not np.isnan(offered.up_to).all():
            self.terms = f"{say('cost_of_range')} {self.terms}"
        self.tried = None if result.is_answered else _what_was_tried(result, offered, wording)
        self.no_plan = say("no_plan" if is_refused else "no_plan_within_limits")
        self.next_step = say("next_step") if next_step is None else next_step

    def as_text(self) -> str:
        say = self.wording.sentence
        paragraphs = [f"{self.decision.removesuffix('.')}. {self.opening}"]
        if self.why:
            paragraphs.append(_as_text(self.why))
        if self.plans:
            numbered = [f"{number}. {plan}" for number, plan in enumerate(self.plans, start=1)]
            lead = say("plans" if self.plans[1:] else "one_plan")
            paragraphs += ["\n".join([lead, *numbered]), self.terms]
        if self.tried:
            paragraphs.append(
                _as_text(self.tried._replace(lead=f"{self.no_plan} {self.tried.lead}"))
            )
        return "\n\n".join(filter(None, map(str.strip, [*paragraphs, self.next_step])))


def worded_plans(result: Result, plans: Plans, wording: Wording, probabilities: bool) -> list[Plan]:
    shown, worded = result.take(plans.positions), []
    for i, changes in enumerate(wording.changes(shown)):
        steps = [_step(shown, plans, i, change, wording) for change in changes if change.is_action]
        effects = [
            wording.say("effect", name=c.name, now=c.before, goal=c.after)
            for c in changes
            if not c.is_action
        ]
        notes = [wording.sentence("follows", effects=wording.listed(effects))] if effects else []
        if cost := wording.cost(shown.objectives[i, DISTANCE]):
            notes.append(cost)
        chance = wording.verdict(shown.prediction[i], shown.probability[i], True)["chance"]
        if probabilities and chance:
            notes.append(chance)
        if (holds := shown.chance[i]) < least_chance(plans.caution):
            notes.append(wording.sentence("still_works", percent=f"{holds:.0%}"))
        worded.append(Plan(_as_a_sentence(steps, wording), notes))
    return worded


def _as_a_sentence(steps: list[Step], wording: Wording) -> list[Step]:
    steps[0] = steps[0]._replace(action=capitalised(steps[0].action))
    for place, step in enumerate(steps[:-1]):
        steps[place] = step._replace(
            separator="," if steps[place + 2 :] else f", {wording.say('and')}"
        )
    return steps


def _step(shown: Result, plans: Plans, i: int, change: Change, wording: Wording) -> Step:
    """Word one action of plan ``i``, with its checked range if it has one."""
    j, say, original = change.position, wording.say, shown.original
    feature, new, end = original.schema.features[j], shown.matrix[i, j], plans.up_to[i, j]
    words = {"name": change.name, "now": change.before, "goal": change.after}
    if original.x[j] == MISSING:
        return Step(say("supply", **words))
    if not feature.is_number or wording.has_word(j, new):
        return Step(say("change", **words))
    is_rise, aside = new > original.x[j], "now"
    has_range = not np.isnan(end) and end != new
    if plans.is_open[i, j] and (has_range or plans.is_open_throughout):
        words["goal"] = say("at_least" if is_rise else "at_most", value=change.after)
        if has_range:
            words["end"] = wording.exactly(j, end)
            aside = "now_and_up_to" if is_rise else "now_and_down_to"
    elif has_range:
        low, high = [change.after, wording.exactly(j, end)][:: 1 if is_rise else -1]
        words["goal"] = say("between", low=low, high=high)
    return Step(say("raise" if is_rise else "lower", **words), say(aside, **words))


def _reasons(result: Result, plans: Plans, wording: Wording) -> Section:
    reasons, say = plans.reasons, wording.sentence
    if not reasons.features:
        return Section(say("no_reasons" if reasons.error else "no_single_reason"), [], [])
    averages = [_average(result, reasons, i, wording) for i in range(len(reasons.features))]
    items, names = [], {phrase: list[str]() for phrase in _WHAT_CAN_BE_DONE}
    for i, (j, average) in enumerate(zip(reasons.features, averages, strict=True)):
        name, phrase = wording.feature(j), "reason_with_average" if average else "reason"
        items.append(say(phrase, name=name, value=wording.own(j), typical=average))
        if remedy := _what_can_be_done(result, plans, i):
            names[remedy].append(name)
    after = [say("averages")] * any(averages)
    after += [
        say(phrase, names=wording.listed(some, "or")) for phrase, some in names.items() if some
    ]
    after += [say("few_cases")] * reasons.rest_on_few
    return Section(
        say("reasons" if items[1:] else "one_reason"), items, [" ".join(after)] * bool(after)
    )


def _what_was_tried(result: Result, plans: Plans, wording: Wording) -> Section:
    question, say, after = result.question, wording.sentence, []
    items = wording.shortened(
        [_with_its_range(result, plans, j, wording) for j in plans.considered]
    )
    if plans.held:
        after.append(say("held", names=wording.listed([*map(wording.feature, plans.held)])))
    # The two lists above already say which features may change.
    clauses = [clause for clause in question.constraints if not clause.only_names_features]
    if any(clause.kind in ("pairs", "data_rule") for clause in question.default_limits):
        clauses.append(Clause("pairs"))  # Its phrase covers all that the data rules out.
    if limits := wording.clauses(clauses):
        after.append(say("limits", limits="; ".join(wording.shortened(limits))))
    if plans.obstacles is not None:
        after.append(
            _obstacle(plans.obstacles[0], wording) if plans.obstacles else say("no_obstacle")
        )
    return Section(say("considered") if items else "", items, after)


def _average(result: Result, reasons: Reasons, i: int, wording: Wording) -> str:
    """The peers' average for a reason; empty unless it shows the reader which way is better."""
    j, mean = reasons.features[i], reasons.typical[i]
    feature = result.original.schema.features[j]
    is_informative = reasons.is_better[i] and not reasons.rest_on_few and mean != MISSING
    if not (is_informative and _is_amount(feature)) or wording.has_word(
        j, result.original.value(j)
    ):
        return ""
    if feature.kind == "integer":  # a user's format may take whole numbers only
        mean = round(mean, 1) if abs(mean) < _SMALL and not wording.has_format(j) else round(mean)
    average = wording.amount(j, mean)
    return "" if average == wording.own(j) else average


def _what_can_be_done(result: Result, plans: Plans, i: int) -> str | None:
    """The phrase for what the reader can do about reason ``i``; None if that is not known."""
    reasons, schema = plans.reasons, result.original.schema
    if (j := reasons.features[i]) in plans.held:
        is_fixed = Clause("fixed", (schema.names[j],)) in result.question.constraints
        is_lacking = result.original.x[j] == MISSING and not (is_fixed or schema.is_protected[j])
        return "not_known" if is_lacking else "taken_as_fixed"
    if schema.is_protected[j] and j not in plans.considered:  # It follows from other features.
        return None
    is_enough = reasons.is_enough[i] if reasons.is_enough else reasons.responsive[i] > 0 or None
    # The search may have found a single move that works, though the reasons' sample missed it.
    acted = result.kinds[result.is_valid] == ACTION
    if is_enough or (acted[:, j] & (acted.sum(axis=1) == 1)).any():
        return "enough_alone"
    return None if is_enough is None else "not_enough_alone"


def _with_its_range(result: Result, plans: Plans, j: int, wording: Wording) -> str:
    """The feature's name, with a range that was searched if it is an amount."""
    feature, name = result.original.schema.features[j], wording.feature(j)
    for position, *ends in plans.spans:
        if position == j and _is_amount(feature):
            figures = *ends, feature.step
            low, high, size = (wording.amount(j, without_noise(each)) for each in figures)
            phrase = "range_in_steps" if feature.step > feature.precision else "range"
            return wording.say(phrase, name=name, low=low, high=high, size=size)
    return name


def _obstacle(clauses: tuple[Clause, ...], wording: Wording) -> str:
    kinds = {clause.kind for clause in clauses}
    if kinds == {"unfilled"} or kinds <= {"fixed", "unlisted"}:
        names = wording.listed([wording.name(clause.features[0]) for clause in clauses])
        phrase = "obstacle_not_known" if "unfilled" in kinds else "obstacle_fixed"
        return wording.sentence(phrase, names=names)
    limits = wording.clauses(clauses)
    return wording.sentence("obstacles" if limits[1:] else "obstacle", limits="; ".join(limits))


def _is_amount(feature: Feature) -> bool:
    return feature.is_number and not feature.has_two_values


def _as_text(section: Section) -> str:
    return "\n".join(
        [section.lead.strip(), *(f"- {item}" for item in section.items), *section.after]
    )
