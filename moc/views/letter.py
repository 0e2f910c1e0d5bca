"""The letter to the person concerned, as one account.

It says what counted against them, what would just be enough, and what is safer and why.
"""

from typing import NamedTuple

import numpy as np

from moc.common.arrays import MISSING
from moc.problem.constraints.clauses import Clause
from moc.results.result import ACTION, Plans, Result, least_chance
from moc.views.plans import SAFER_BY, Plan, asks_for_room, costs, how_safe, safety, worded
from moc.views.wording import Wording

_MOST_STEPS = 4  # of what would just be enough, which stands in a single sentence
_MOST_HELD = 8  # A longer list of what could not change is not read.


class Section(NamedTuple):
    """A lead sentence, a bulleted list, and a paragraph after it."""

    lead: str
    items: list[str]
    after: str = ""

    def __str__(self) -> str:
        return "\n".join([self.lead, *(f"- {item}" for item in self.items), self.after])


class Letter:
    """The sentences of a letter. ``as_text`` and the page each lay them out in their own way.

    Attributes
    ----------
    offered
        The plans that the letter offers, as data. ``plans`` has them in words.
    room
        How safe the plans are, and a lesser one that would just be enough, if one is known.
    why
        The reasons; None if the row meets the target.
    terms
        What the plans assume, and that they are no promise.
    no_plan
        The nearest ways out, and the limits that they break; None if there is a plan.
    """

    def __init__(
        self,
        result: Result,
        advice: Plans,
        wording: Wording,
        next_step: str | None,
        probabilities: bool,
    ) -> None:
        if not isinstance(next_step, str | None):
            raise TypeError(f'next_step must be text such as "Call us.", not {next_step!r}.')
        if result.error:
            raise ValueError(f"There is no letter for a row that failed. {result.error}")
        self.result, self.advice, self.wording = result, advice, wording
        self.probabilities, self.offered = probabilities, advice.among(result)
        is_refused, has_plans = result.question.gap > 0, result.status == "found" and self.offered
        self.decision, self.opening = wording.sentence("decision"), self._opening(is_refused)
        self.plans = self._plans() if has_plans else []
        self.room = _joined(self._room(), self._just_enough() * is_refused) if has_plans else ""
        self.terms = self._terms(is_refused) if has_plans else ""
        self.why = self._reasons() if is_refused else None
        self.no_plan = None if result.is_answered else self._no_plan(is_refused)
        self.next_step = wording.sentence("next_step") if next_step is None else next_step

    @property
    def lead(self) -> str:
        return self.wording.sentence("plans" if self.plans[1:] else "one_plan")

    def as_text(self) -> str:
        numbered = [f"{number}. {plan}" for number, plan in enumerate(self.plans, start=1)]
        paragraphs = [
            f"{self.decision.removesuffix('.')}. {self.opening}",
            self.why,
            numbered and "\n".join([self.lead, *numbered]),
            f"{self.room}\n{self.terms}".strip(),
            self.no_plan,
            self.next_step,
        ]
        return "\n\n".join(str(each).strip() for each in paragraphs if each)

    def _opening(self, is_refused: bool) -> str:
        wording, need = self.wording, ""
        if self.result.status == "already_met":
            need = wording.sentence("nothing_to_do")
        elif not is_refused:
            stated = (c for c in self.result.question.constraints if not c.only_names_features)
            limits = wording.clauses(self.advice.broken or stated)
            need = wording.sentence("beyond_limits", limits="; ".join(limits))
        return _joined(wording.now["chance"] * self.probabilities, need)

    def _plans(self) -> list[Plan]:
        """Each plan says how safe it is, unless one sentence after them is true of them all."""
        offered, wording = self.offered, self.wording
        plans = [plan.as_sentence() for plan in worded(offered, wording, self.probabilities)]
        if offered.sturdy.all() or (np.isnan(offered.chance).all() and not offered.sturdy.any()):
            return plans
        notes = (how_safe(offered, i, self.advice.caution, wording) for i in range(len(plans)))
        return list(map(Plan.with_note, plans, notes))

    def _room(self) -> str:
        offered, caution, say = self.offered, self.advice.caution, self.wording.sentence
        if offered.sturdy.all():
            return say("roomy") * asks_for_room(caution)
        if (offered.chance < least_chance(caution)).all():
            return say("at_risk")
        return say("narrow") * bool(np.isnan(offered.chance).all() and not offered.sturdy.any())

    def _terms(self, is_refused: bool) -> str:
        """A limit that the row breaks is named, since it forces a step that may seem to hurt."""
        offered, say = self.offered, self.wording.sentence
        has_range = offered.is_open.any() or not np.isnan(offered.far_ends).all()
        cost = say("cost_of_range") if self.wording.shows_cost and has_range else ""
        broken = "; ".join(self.wording.clauses(self.advice.broken)) * is_refused
        return _joined(broken and say("limits", limits=broken), cost, say("no_promise"))

    def _just_enough(self) -> str:
        """The easiest row that is a part of a sturdy plan, and is clearly less safe."""
        if not (others := self.advice.alternatives):
            return ""
        original, offered, wording = self.result.original, self.offered, self.wording
        rows, planned = others.matrix(original.x)[:, None], offered.matrix(original.x)
        is_short = original.has_direction & ((rows - original.x) * (planned - rows) > 0)
        is_part = (is_short | (rows == planned) | (others.kinds != ACTION)[:, None]).all(axis=2)
        is_less_safe = (safety(offered) - safety(others)[:, None]).round(2) >= SAFER_BY
        is_brief = (others.kinds == ACTION).sum(axis=1) <= _MOST_STEPS
        pairs = np.argwhere(
            is_part & is_less_safe & offered.sturdy & (is_brief & ~others.sturdy)[:, None]
        )
        if not len(pairs):
            return ""
        row, plan = pairs[costs(others, wording)[0][pairs[:, 0]].argmin()]
        (least,) = worded(others.take(row[None]), wording, self.probabilities)
        number = str(plan + 1)
        enough = wording.sentence("just_enough", steps=least.without_asides().clause, number=number)
        return enough and _joined(enough, *least.notes, wording.sentence("is_safer", number=number))

    def _reasons(self) -> Section:
        reasons, wording, say = self.advice.reasons, self.wording, self.wording.sentence
        if not reasons.features:
            return Section(say("no_reasons" if reasons.error else "no_single_reason"), [])
        original, lacking, spared = self.result.original, [], []
        stated = self.result.question.constraints
        for j in reasons.features:
            is_fixed = Clause("fixed", (original.schema.names[j],)) in stated
            if original.schema.is_protected[j] or self.offered.kinds[:, j].any():
                continue
            if original.x[j] == MISSING and j in self.advice.held and not is_fixed:
                lacking.append(wording.feature(j))
            elif self.plans:
                spared.append(wording.feature(j))
        after = _joined(
            say("not_known", names=wording.listed(lacking)) if lacking else "",
            say("taken_as_fixed", names=wording.listed(spared, "or")) if spared else "",
            say("few_cases") * reasons.rest_on_few,
        )
        lead = "reasons" if reasons.features[1:] else "one_reason"
        items = list(map(self._reason, reasons.features, reasons.directions))
        return Section(say(lead if wording.is_decision else "reasons_of_a_result"), items, after)

    def _reason(self, j: int, direction: int) -> str:
        """A direction is left out if a plan goes the other way, as on a model with bumps."""
        wording, original = self.wording, self.result.original
        phrase, value = "reason", wording.own(j)
        is_amount = original.schema.features[j].is_amount and not wording.has_word(j, original.x[j])
        planned = original.directions(self.offered.matrix(original.x))[:, j]
        if original.x[j] == MISSING and value == wording.say("missing"):
            phrase = "reason_missing"
        elif is_amount and direction and -direction not in planned:
            phrase = "reason_higher" if direction > 0 else "reason_lower"
        return wording.sentence(phrase, name=wording.feature(j), value=value)

    def _no_plan(self, is_refused: bool) -> Section:
        advice, wording, say = self.advice, self.wording, self.wording.sentence
        ways_out = [_obstacle(clauses, wording) for clauses in advice.obstacles or ()]
        plans = worded(advice.alternatives, wording) if advice.alternatives else ()
        for i, plan in enumerate(plans):
            if plan.steps and (enough := say("way_out", steps=plan.clause)):
                ways_out[i] = _joined(ways_out[i], enough, *plan.notes)
        lead = say("no_plan" if is_refused else "no_plan_within_limits")
        return Section(lead, ways_out, self._limits())

    def _limits(self) -> str:
        """What a plan had to keep to."""
        question, advice, wording = self.result.question, self.advice, self.wording
        say = wording.sentence
        considered, held = (
            wording.listed([*map(wording.feature, js)]) for js in (advice.considered, advice.held)
        )
        if considered and len(advice.held) > _MOST_HELD:
            held = wording.say("all_others") or held
        clauses = [clause for clause in question.constraints if not clause.only_names_features]
        if any(clause.kind in ("pairs", "data_rule") for clause in question.default_limits):
            clauses.append(Clause("pairs"))  # Its phrase covers all that the data rules out.
        limits = "; ".join(wording.shortened(wording.clauses(clauses)))
        return _joined(
            considered and f"{say('considered')} {considered}.",
            held and say("held", names=held),
            limits and say("limits", limits=limits),
            say("no_obstacle") * (advice.obstacles == ()),
        )


def _obstacle(clauses: tuple[Clause, ...], wording: Wording) -> str:
    kinds = {clause.kind for clause in clauses}
    if kinds == {"unfilled"} or kinds <= {"fixed", "unlisted"}:
        names = wording.listed([wording.name(clause.features[0]) for clause in clauses])
        phrase = "obstacle_not_known" if "unfilled" in kinds else "obstacle_fixed"
        return wording.sentence(phrase, names=names)
    limits = wording.clauses(clauses)
    return wording.sentence("obstacles" if limits[1:] else "obstacle", limits="; ".join(limits))


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
