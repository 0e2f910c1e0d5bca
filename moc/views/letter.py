"""What the person concerned is told: the decision, the reasons and the plans."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from moc.common.arrays import MISSING
from moc.common.numerals import without_noise
from moc.data.features import Feature
from moc.results.result import ACTION, Plans, Result
from moc.space.clauses import Clause
from moc.views.plain import PlainWording
from moc.views.wording import Change

_SMALL = 10  # an average of whole numbers under this needs a decimal
_SAID_BY_THE_LISTS = ("fixed", "only", "nothing")  # of what was considered and what was held


class Step(NamedTuple):
    action: str
    aside: str  # where it stands now, and how far it was checked
    joint: str  # to the next step, or the full stop


class Plan(NamedTuple):
    steps: list[Step]
    notes: list[str]

    def __str__(self) -> str:
        steps = [f"{step.action} {step.aside}".strip() + step.joint for step in self.steps]
        return " ".join([*steps, *self.notes])


class Letter:
    """The sentences, which the text and the page lay out each in its own way."""

    def __init__(
        self,
        whole: Result,
        plans: Plans,
        wording: PlainWording,
        next_step: str | None,
        probabilities: bool,
    ) -> None:
        if not isinstance(next_step, str | None):
            raise TypeError(f'next_step must be text such as "Call us.", not {next_step!r}.')
        if whole.error:
            raise ValueError(f"There is no letter for a row that failed. {whole.error}")
        self.whole, self.offered, self.wording = whole, plans, wording
        self._probabilities, question = probabilities, whole.question
        self._verdict = wording.verdict(
            question.prediction, question.probability, question.gap == 0
        )
        self.decision = self.sentence("decision")
        self.opening = [self._verdict["chance"]] * bool(probabilities and self._verdict["chance"])
        # A row that passes may still have plans, which only bring it within the constraints.
        self._is_refused = question.gap > 0
        self.found_no_plan = self._is_refused and not whole.is_answered
        self.plans = self.worded(plans) if self._is_refused else []
        if not self._is_refused:
            self.opening.append(self.sentence("nothing_to_do"))
        self.next_step = self.sentence("next_step") if next_step is None else next_step

    def as_text(self) -> str:
        plans = [f"{number}. {plan}" for number, plan in enumerate(self.plans, start=1)]
        if plans:
            plans = [self.sentence("plans" if plans[1:] else "one_plan"), *plans]
        reasons = [f"- {reason}" for reason in self.reasons()]
        paragraphs = [
            [" ".join([f"{self.decision.removesuffix('.')}.", *self.opening])],
            [self.before_reasons(), *reasons, " ".join(self.after_reasons())],
            plans,
            [" ".join(self.after_plans())],
        ]
        if self.found_no_plan:
            considered = [f"- {line}" for line in self.considered()]
            lead = [self.sentence("no_plan"), *[self.sentence("considered")] * bool(considered)]
            paragraphs.append([" ".join(lead), *considered, *self.limits()])
        texts = ("\n".join(filter(None, lines)) for lines in [*paragraphs, [self.next_step]])
        return "\n\n".join(filter(None, texts))

    def sentence(self, phrase: str, **words: str) -> str:
        return capitalised(self.wording.say(phrase, **self._verdict, **words))

    def before_reasons(self) -> str:
        reasons = self.offered.reasons
        if not self._is_refused:
            return ""
        if not reasons.features:
            return self.sentence("no_reasons" if reasons.error else "no_single_reason")
        return self.sentence("reasons" if reasons.features[1:] else "one_reason")

    def reasons(self) -> list[str]:
        return [
            self.sentence(
                "reason_with_average" if average else "reason",
                name=self.wording.feature(j),
                value=self.wording.own(j),
                typical=average,
            )
            for j, average in zip(self.offered.reasons.features, self._averages(), strict=True)
        ]

    def after_reasons(self) -> Iterator[str]:
        reasons, by_phrase = self.offered.reasons, dict[str, list[str]]()
        if any(self._averages()):
            yield self.sentence("averages")
        for j, responsive in zip(reasons.features, reasons.responsive, strict=True):
            by_phrase.setdefault(self._leeway(j, responsive), []).append(self.wording.feature(j))
        for phrase in ("enough_alone", "not_enough_alone", "not_known", "taken_as_fixed"):
            if phrase in by_phrase:
                yield self.sentence(phrase, names=self.wording.listed(by_phrase[phrase], "or"))
        if reasons.features and reasons.rest_on_few:
            yield self.sentence("few_cases")

    def after_plans(self) -> list[str]:
        plans = self.offered
        margin = ["roomy"] * bool(plans.caution) if plans.sturdy.all() else ["narrow"]
        return [self.sentence(phrase) for phrase in [*margin, "no_promise"] if self.plans]

    def worded(self, plans: Plans) -> list[Plan]:
        shown, wording = self.whole.take(plans.positions), self.wording
        worded = []
        for i, changes in enumerate(wording.changes(shown)):
            steps = [self._step(shown, plans, i, change) for change in changes if change.is_action]
            joints = [
                *[","] * (len(steps) - 2),
                *[f", {wording.say('and')}"] * (len(steps) > 1),
                ".",
            ]
            notes = []
            if effects := [
                wording.say("effect", name=c.name, now=c.before, goal=c.after)
                for c in changes
                if not c.is_action
            ]:
                notes.append(self.sentence("follows", effects=wording.listed(effects)))
            if self._probabilities:
                notes.append(
                    wording.verdict(shown.prediction[i], shown.probability[i], True)["chance"]
                )
            steps[0] = capitalised(steps[0][0]), steps[0][1]
            parts = [Step(*step, joint) for step, joint in zip(steps, joints, strict=True)]
            worded.append(Plan(parts, list(filter(None, notes))))
        return worded

    def considered(self) -> list[str]:
        """With the range that a verdict of "none" rests on."""
        question, wording = self.whole.question, self.wording
        ranges = {c.features[0]: c.values for c in question.grid if c.kind in ("span", "steps")}
        lines = []
        for j in self.offered.considered:
            feature, style = question.original.schema.features[j], wording.style_of(j)
            line = wording.feature(j)
            if feature.name in ranges and _is_amount(feature):
                low, high = map(
                    replace(style, levels={}).roughly, _rounded_inward(*ranges[feature.name])
                )
                phrase = "range_in_steps" if feature.step > feature.precision else "range"
                size = style.roughly(without_noise(feature.step))
                line = wording.say(phrase, name=line, low=low, high=high, size=size)
            lines.append(line)
        return wording.shortened(lines)

    def limits(self) -> Iterator[str]:
        plans, wording = self.offered, self.wording
        if plans.held:
            yield self.sentence("held", names=wording.listed([*map(wording.feature, plans.held)]))
        question = self.whole.question
        clauses = [c for c in question.constraints if c.kind not in _SAID_BY_THE_LISTS]
        clauses += [c for c in question.grid if c.kind == "pairs"]
        if limits := wording.limits(clauses):
            yield self.sentence("limits", limits="; ".join(wording.shortened(limits)))
        if plans.obstacles:
            yield self._obstacle(plans.obstacles[0])
        elif plans.obstacles is not None:
            yield self.sentence("no_obstacle")

    def _obstacle(self, clauses: tuple[Clause, ...]) -> str:
        wording, kinds = self.wording, {clause.kind for clause in clauses}
        if kinds == {"unfilled"} or kinds <= {"fixed", "unlisted"}:
            names = wording.listed([wording.name(clause.features[0]) for clause in clauses])
            phrase = "obstacle_not_known" if "unfilled" in kinds else "obstacle_fixed"
            return self.sentence(phrase, names=names)
        limits = wording.limits(clauses)
        return self.sentence("obstacles" if limits[1:] else "obstacle", limits="; ".join(limits))

    def _leeway(self, j: int, responsive: float) -> str:
        """The phrase for what the reader can do about a reason."""
        whole = self.whole
        if j in self.offered.held:
            is_fixed = (
                Clause("fixed", (whole.original.schema.names[j],)) in whole.question.constraints
            )
            return (
                "not_known" if whole.original.x[j] == MISSING and not is_fixed else "taken_as_fixed"
            )
        acted = (
            whole.kinds[whole.is_valid] == ACTION
        )  # the search may have found what a sample missed
        is_enough = responsive or (acted[:, j] & (acted.sum(axis=1) == 1)).any()
        return "enough_alone" if is_enough else "not_enough_alone"

    def _averages(self) -> Iterator[str]:
        """Per reason; empty unless it shows the reader which way is better."""
        reasons, original = self.offered.reasons, self.whole.original
        for j, mean, is_better in zip(
            reasons.features, reasons.typical, reasons.is_better, strict=True
        ):
            feature, style = original.schema.features[j], self.wording.style_of(j)
            is_amount = _is_amount(feature) and original.value(j) not in style.levels
            if not (is_amount and is_better) or reasons.rest_on_few or mean == MISSING:
                yield ""
                continue
            if feature.kind == "integer":  # a user's format may take whole numbers only
                is_small = abs(mean) < _SMALL and style.format is None
                mean = round(mean, 1) if is_small else round(mean)
            average = replace(style, levels={}).roughly(mean)
            yield "" if average == self.wording.own(j) else average

    def _step(self, shown: Result, plans: Plans, i: int, change: Change) -> tuple[str, str]:
        j, say = change.position, self.wording.say
        original, new, end = shown.original, shown.matrix[i, j], plans.up_to[i, j]
        words = {"name": change.name, "now": change.before, "goal": change.after}
        if original.x[j] == MISSING:
            return say("supply", **words), ""
        if not original.schema.is_number[j] or new in self.wording.style_of(j).levels:
            return say("change", **words), ""
        is_rise, aside = new > original.x[j], "now"
        if not np.isnan(end) and end != new:
            words["end"] = self.wording.exactly(j, end)
            low, high = [change.after, words["end"]][:: 1 if end > new else -1]
            words["goal"] = say("between", low=low, high=high)
            if plans.is_open[i, j]:
                words["goal"] = say("at_least" if is_rise else "at_most", value=change.after)
                # Nothing rests on this end, so it need not be exact.
                end = original.schema.features[j].value(end)
                words["end"] = replace(self.wording.style_of(j), levels={}).roughly(end)
                aside = "now_and_up_to" if is_rise else "now_and_down_to"
        return say("raise" if is_rise else "lower", **words), say(aside, **words)


def capitalised(text: str) -> str:
    """But "eBay" stays."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def _is_amount(feature: Feature) -> bool:
    """A number with two values is a flag."""
    return feature.is_number and feature.high - feature.low != feature.step


def _rounded_inward(low: float, high: float) -> tuple[float, float]:
    """The ends of the data are two people's own figures."""
    unit = 10.0 ** (math.floor(math.log10(high - low)) - 1)
    first, last = math.ceil(round(low / unit, 6)), math.floor(round(high / unit, 6))
    return without_noise(first * unit), without_noise(last * unit)
