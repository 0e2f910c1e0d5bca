"""The letter's account of a refusal: its reasons, and what was tried in vain."""

from typing import NamedTuple

from moc.common.arrays import MISSING
from moc.common.numerals import without_noise
from moc.common.rounding import round_inwards
from moc.data.features import Feature
from moc.problem.constraints.clauses import Clause
from moc.results.result import ACTION, Plans, Reasons, Result
from moc.views.letter.plain import PlainWording

_LEEWAYS = ("enough_alone", "not_enough_alone", "not_known", "taken_as_fixed")
_SMALL = 10  # an average of whole numbers under this needs a decimal


class Section(NamedTuple):
    lead: str
    items: list[str]
    after: list[str]


def why(whole: Result, plans: Plans, wording: PlainWording) -> Section:
    reasons, say = plans.reasons, wording.sentence
    if not reasons.features:
        return Section(say("no_reasons" if reasons.error else "no_single_reason"), [], [])
    averages = [_average(whole, reasons, i, wording) for i in range(len(reasons.features))]
    items, names = [], {phrase: list[str]() for phrase in _LEEWAYS}
    for j, average, responsive in zip(reasons.features, averages, reasons.responsive, strict=True):
        name, phrase = wording.feature(j), "reason_with_average" if average else "reason"
        items.append(say(phrase, name=name, value=wording.own(j), typical=average))
        names[_leeway(whole, plans, j, responsive)].append(name)
    after = [say("averages")] * any(averages)
    after += [
        say(phrase, names=wording.listed(some, "or")) for phrase, some in names.items() if some
    ]
    after += [say("few_cases")] * reasons.rest_on_few
    return Section(say("reasons" if items[1:] else "one_reason"), items, [" ".join(after)])


def what_was_tried(whole: Result, plans: Plans, wording: PlainWording) -> Section:
    question, say, after = whole.question, wording.sentence, []
    items = wording.shortened([_with_its_range(whole, j, wording) for j in plans.considered])
    if plans.held:
        after.append(say("held", names=wording.listed([*map(wording.feature, plans.held)])))
    # The two lists above already say which features may change.
    clauses = [clause for clause in question.constraints if not clause.only_names_features]
    if limits := wording.limits([*clauses, *(c for c in question.grid if c.kind == "pairs")]):
        after.append(say("limits", limits="; ".join(wording.shortened(limits))))
    if plans.obstacles is not None:
        after.append(
            _obstacle(plans.obstacles[0], wording) if plans.obstacles else say("no_obstacle")
        )
    return Section(say("considered") if items else "", items, after)


def _average(whole: Result, reasons: Reasons, i: int, wording: PlainWording) -> str:
    """Empty unless it shows the reader which way is better."""
    j, mean = reasons.features[i], reasons.typical[i]
    feature = whole.original.schema.features[j]
    is_telling = reasons.is_better[i] and not reasons.rest_on_few and mean != MISSING
    if not (is_telling and _is_amount(feature)) or wording.has_word(j, whole.original.value(j)):
        return ""
    if feature.kind == "integer":  # a user's format may take whole numbers only
        mean = round(mean, 1) if abs(mean) < _SMALL and not wording.has_format(j) else round(mean)
    average = wording.amount(j, mean)
    return "" if average == wording.own(j) else average


def _leeway(whole: Result, plans: Plans, j: int, responsive: float) -> str:
    """The phrase for what the reader can do about a reason."""
    if j in plans.held:
        fixed = Clause("fixed", (whole.original.schema.names[j],))
        is_lacking = whole.original.x[j] == MISSING and fixed not in whole.question.constraints
        return "not_known" if is_lacking else "taken_as_fixed"
    # The search may have found a move that the sample missed.
    acted = whole.kinds[whole.is_valid] == ACTION
    is_enough = responsive or (acted[:, j] & (acted.sum(axis=1) == 1)).any()
    return "enough_alone" if is_enough else "not_enough_alone"


def _with_its_range(whole: Result, j: int, wording: PlainWording) -> str:
    """That on which a verdict of "none" rests."""
    feature, name = whole.original.schema.features[j], wording.feature(j)
    for clause in whole.question.grid if _is_amount(feature) else ():
        if clause.kind in ("span", "steps") and clause.features == (feature.name,):
            # The exact ends are left out, because they are two people's own figures.
            figures = *round_inwards(*clause.values), feature.step
            low, high, size = (wording.amount(j, without_noise(each)) for each in figures)
            phrase = "range_in_steps" if feature.step > feature.precision else "range"
            return wording.say(phrase, name=name, low=low, high=high, size=size)
    return name


def _obstacle(clauses: tuple[Clause, ...], wording: PlainWording) -> str:
    kinds = {clause.kind for clause in clauses}
    if kinds == {"unfilled"} or kinds <= {"fixed", "unlisted"}:
        names = wording.listed([wording.name(clause.features[0]) for clause in clauses])
        phrase = "obstacle_not_known" if "unfilled" in kinds else "obstacle_fixed"
        return wording.sentence(phrase, names=names)
    limits = wording.limits(clauses)
    return wording.sentence("obstacles" if limits[1:] else "obstacle", limits="; ".join(limits))


def _is_amount(feature: Feature) -> bool:
    return feature.is_number and not feature.has_two_values
