"""Every word of the letter and of the person's page that does not come from the user."""

from collections.abc import Mapping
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
        "no_further": "{value} and no further",
        "within": "within the range needed for {value}",
        "outside": "outside the range needed for {value}",
        "chance": "We put the chance that {subject} is {value} at {percent}.",
        "nothing_to_do": "Nothing has to change.",
        "beyond_limits": "But something has to change to keep to our limits: {limits}.",
        # The reasons.
        "reasons": "What counted against you, most important first:",
        "one_reason": "What counted against you:",
        "reasons_of_a_result": "What keeps {subject} from being {goal}:",
        "reason": "We have {name} as {value}.",
        "reason_higher": "We have {name} as {value}. Higher would have helped.",
        "reason_lower": "We have {name} as {value}. Lower would have helped.",
        "reason_missing": "We do not know {name}.",
        "not_known": "If you can tell us {names}, we can look again.",
        "taken_as_fixed": "{subject} can be {goal} without a change to {names}.",
        "few_cases": "We had few cases to compare with yours, so these reasons are less certain.",
        "no_single_reason": "No single detail stands out as the reason.",
        "no_reasons": "We cannot give the reasons here. Please ask us for them.",
        # The plans.
        "plans": "With any one of these plans, {subject} would be {goal}:",
        "one_plan": "With this plan, {subject} would be {goal}:",
        "raise": "raise {name} to {goal}",
        "lower": "lower {name} to {goal}",
        "change": "change {name} from {now} to {goal}",
        "supply": "show that {name} is {goal}",
        "now": "(now {now})",
        "follows": "That would also take {effects}.",
        "effect": "{name} from {now} to {goal}",
        "cost": "This would cost {amount}.",
        "saving": "This would save {amount}.",
        "cost_of_range": "The amounts apply if you go no further than a plan asks.",
        "just_enough": "Instead of plan {number}, it would just be enough to {steps}.",
        "is_safer": "But doing less leaves less room, so plan {number} is safer.",
        "roomy": "We have allowed room to spare, because we update our method from time to time.",
        "narrow": "There is little room to spare, so small differences may matter.",
        "has_room": "This leaves room to spare.",
        "less_room": "This leaves little room to spare.",
        "still_works": "If we update our method, the chance that this still works is about "
        "{percent}.",
        "at_risk": "We found no plan that is safe against such an update.",
        "no_promise": "We assume that all other details stay the same. This is not a promise.",
        "next_step": "If any of these details are wrong, or you have a question, please ask us.",
        # If there is no plan.
        "no_plan": "We found no plan with which {subject} would be {goal}.",
        "no_plan_within_limits": "We found no plan that keeps to them, and with which {subject} "
        "would still be {goal}.",
        "way_out": "It would be enough to {steps}.",
        "considered": "We allowed for changes to",
        "held": "We took {names} as given.",
        "all_others": "all other details",
        "limits": "We kept to these limits: {limits}.",
        "obstacle": "There would be a plan if we dropped this limit: {limits}.",
        "obstacle_fixed": "There would be a plan if {names} could change.",
        "obstacle_not_known": "There may be a plan if you can tell us {names}.",
        "obstacles": "There would be a plan if we dropped these limits: {limits}.",
        "no_obstacle": "Nor did we find a plan when we allowed more.",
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
        "heading_no_plan": "What we allowed for",
        "heading_reasons": "Why",
        "heading_next": "What next",
        "heading_what_if": "What if you cannot do all that?",
        "rule_out": "Tick what you cannot change:",
        "how_far": "How far can you go?",
        "not_at_all": "stays at {now}",
        "up_to": "up to {value}",
        "down_to": "down to {value}",
        "no_limit": "as far as needed",
        "hint": "Say what you can and cannot do. This box then shows what else it would take.",
        "least": "Then this is the least that we found:",
        "the_rest": "This would make up the rest:",
        "already_enough": "What you can do is already enough:",
        "safer": "This is safer:",
        "none_left": "We found no plan that works without a change to {names}. "
        "There may be one, so please ask us.",
        "none_within": "We found no plan that keeps to what you can do. "
        "There may be one, so please ask us.",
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

# A translation that lacks one of these phrases uses the plainer one beside it, or says nothing.
# Any other phrase that it lacks stays in English.
_PLAINER = {
    "no_further": "value",
    "reasons_of_a_result": "reasons",
    "at_risk": "narrow",
    "has_room": "roomy",
    "safer": "or",
    "not_at_all": "now",
    "up_to": "at_most",
    "down_to": "at_least",
    "none_within": "no_plan",
    "no_plan_within_limits": "no_plan",
    **dict.fromkeys(["reason_higher", "reason_lower", "reason_missing"], "reason"),
    **dict.fromkeys(["least", "the_rest", "already_enough"], "one_plan"),
    **dict.fromkeys(["just_enough", "is_safer", "way_out", "still_works", "all_others"], ""),
    **dict.fromkeys(["heading_what_if", "how_far", "no_limit", "hint"], ""),
}
# No letter has these sentences, but a complete translation may.
_UNUSED = (
    "averages enough_alone not_enough_alone now_and_down_to now_and_up_to range range_in_steps "
    "reason_with_average ruled_out"
)


def phrases_with(given: Any) -> dict[str, str]:
    """``PHRASES`` with the user's replacements.

    A replacement may leave out placeholders, but has no others than the phrase that it replaces.
    """
    own = as_dict(given, "phrases", '{"next_step": "Call us."}')
    own = {key: phrase for key, phrase in own.items() if key not in _UNUSED.split()}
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
    phrases = {**PHRASES, **{str(key): phrase for key, phrase in own.items()}}
    lacking = _PLAINER.keys() & lacking_in(own)
    return phrases | {key: phrases.get(_PLAINER[key], "") for key in lacking}


def lacking_in(given: Mapping[Any, str] | None) -> list[str]:
    """The keys that a translation has not replaced; none unless it names another language."""
    if not given or given.get("language", "en").partition("-")[0] == "en":
        return []
    return [key for key in PHRASES if key not in given]


def _placeholders(phrase: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(phrase) if name is not None}
