"""Every word of the letter and of the person's page that does not come from the user."""

from string import Formatter
from types import MappingProxyType
from typing import Any

from moc.common.checks import as_dict, listing, require_known

PHRASES = MappingProxyType(
    {
        # The decision.
        "decision": "{subject}: {outcome}",
        "the_decision": "the decision",
        "the_result": "the result",
        "value": "{value}",
        "not_value": "not {value}",
        "unconfirmed": "{value}, but not by all of our checks",
        "at_least": "at least {value}",
        "at_most": "at most {value}",
        "between": "between {low} and {high}",
        "within": "within the range needed for {value}",
        "outside": "outside the range needed for {value}",
        "chance": "We put the chance that {subject} is {value} at {percent}.",
        "nothing_to_do": "Nothing has to change.",
        "beyond_limits": "But something has to change to keep to our limits: {limits}.",
        # The reasons.
        "reasons": "What counted against you, most important first:",
        "one_reason": "What counted against you:",
        "reason": "{name}: {value}.",
        "reason_with_average": "{name}: {value}, against an average of {typical}.",
        "averages": "An average here is that of people who only just qualify.",
        "enough_alone": "A change to {names} could be enough by itself.",
        "not_enough_alone": "Within our limits, it was not enough to change just {names}.",
        "not_known": "If you can tell us {names}, we can look again.",
        "taken_as_fixed": "We do not ask you to change {names}.",
        "few_cases": "We had few cases to compare with yours, so these reasons are less certain.",
        "no_single_reason": "Of the details that we compared, no single one stands out.",
        "no_reasons": "We cannot give the reasons here. Please ask us for them.",
        # The plans.
        "plans": "With any one of these plans, {subject} would be {goal}:",
        "one_plan": "With this plan, {subject} would be {goal}:",
        "raise": "raise {name} to {goal}",
        "lower": "lower {name} to {goal}",
        "change": "change {name} from {now} to {goal}",
        "supply": "show that {name} is {goal}",
        "now": "(now {now})",
        "now_and_up_to": "(now {now}; we checked up to {end})",
        "now_and_down_to": "(now {now}; we checked down to {end})",
        "follows": "That would also take {effects}.",
        "effect": "{name} from {now} to {goal}",
        "cost": "This would cost {amount}.",
        "saving": "This would save {amount}.",
        "cost_of_range": "The amounts apply if you go no further than a plan asks.",
        "roomy": "We have allowed some room to spare.",
        "narrow": "We could not make sure of any room to spare, so small differences may matter.",
        "still_works": "If we update the way we decide, the chance that this plan still works is "
        "about {percent}.",
        "at_risk": "We found no plan that is safe against such an update.",
        "no_promise": "We assume that your other details stay the same, and that we decide as "
        "we do today. This is not a promise.",
        "next_step": "If any of your details are wrong, or you have a question, please ask us.",
        # If there is no plan.
        "no_plan": "We found no plan with which {subject} would be {goal}.",
        "no_plan_within_limits": "We found no plan that keeps to them, and with which {subject} "
        "would still be {goal}.",
        "considered": "We looked at changes to:",
        "range": "{name}, from {low} to {high}",
        "range_in_steps": "{name}, from {low} to {high} in steps of {size}",
        "held": "We kept these unchanged: {names}.",
        "limits": "We kept to these limits: {limits}.",
        "obstacle": "There would be a plan if we dropped this limit: {limits}.",
        "obstacle_fixed": "There would be a plan if {names} could change.",
        "obstacle_not_known": "There may be a plan if you can tell us {names}.",
        "obstacles": "There would be a plan if we dropped these limits: {limits}.",
        "no_obstacle": "We found none without our limits, either.",
        "limit_fixed": "no change to {names}",
        "limit_unfilled": "{names} left blank",
        "limit_at_least": "{names} no lower than {values}",
        "limit_at_most": "{names} no higher than {values}",
        "limit_levels": "{names} limited to {values}",
        "limit_increase": "no fall in {names}",
        "limit_decrease": "no rise in {names}",
        "limit_max_shift": "a change of at most {size} in {names}",
        "limit_max_percent": "a change of at most {percent}% in {names}",
        "limit_max_changes": "no more than {size} change{s} at once",
        "limit_together": "only usual combinations of {names}",
        "limit_switch_to": "no change of {names} except to {values}",
        "limit_sum_at_least": "{left} no lower than {right}",
        "limit_sum_at_most": "{left} no higher than {right}",
        "limit_sum_equals": "{left} equal to {right}",
        "limit_sum_constant": "no change in the total of {left}",
        "limit_pairs": "only combinations of details that occur in practice",
        "limit_rule": "a further rule of ours",
        # The page.
        "language": "en",
        "heading_plans": "What you could do",
        "heading_no_plan": "What we looked at",
        "heading_reasons": "Why",
        "heading_next": "What next",
        "rule_out": "Tick what you cannot change, to see other plans:",
        "ruled_out": "We now show only what needs no change to {names}.",
        "less_room": "This plan has less room to spare.",
        "none_left": "None of the plans that we found works without a change to {names}. "
        "There may be others, so please ask us.",
        # Small words.
        "and": "and",
        "or": "or",
        "others": "{count} more",
        "yes": "yes",
        "no": "no",
        "missing": "not known",
        "other_level": "another",
        "unnamed": "item {number}",
        "unworded_label": '"{value}"',
        "exactly": "{rounded} (exactly {value})",
    }
)


def phrases_with(given: Any) -> dict[str, str]:
    """``PHRASES`` with the user's replacements.

    A replacement may leave out placeholders, but has no others than the phrase that it replaces.
    """
    own = as_dict(given, "phrases", '{"next_step": "Call us."}')
    for key, phrase in own.items():
        require_known(key, PHRASES, "phrase", "phrases")
        allowed = _placeholders(PHRASES[str(key)])
        try:
            if unknown := _placeholders(phrase) - allowed:
                raise ValueError(f"it has the placeholder {listing(sorted(unknown))}")
            phrase.format_map(dict.fromkeys(allowed, ""))
        except (TypeError, ValueError, LookupError) as error:
            raise ValueError(
                f"phrases[{key!r}] cannot be used: {error}. It replaces {PHRASES[str(key)]!r}. "
                "For a brace itself, write two."
            ) from error
    return {**PHRASES, **{str(key): phrase for key, phrase in own.items()}}


def _placeholders(phrase: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(phrase) if name is not None}
