"""Recognise the features that say who a person is. Advice does not ask to change them."""

import re
from typing import Any, NamedTuple

from moc.data.features import NO_DUMMY, Feature


class _Words(NamedTuple):
    """The words, separated by spaces, that give a trait away."""

    of_names: str
    of_levels: str = ""


_TRAITS = {
    "sex or gender": _Words(
        "sex gender",
        "male female man woman men women boy girl m f nonbinary",
    ),
    "race or ethnicity": _Words(
        "race racial ethnic ethnicity colour color ancestry caste",
        "white black nonwhite asian hispanic hispan latino latina caucasian cauc african afam "
        "indigenous islander indian minority",
    ),
    "religion": _Words(
        "religion religious faith creed",
        "christian catholic protestant orthodox muslim islam jewish hindu buddhist sikh atheist",
    ),
    "nationality or origin": _Words(
        "nationality origin citizen citizenship native birthplace immigrant migrant",
        "foreign foreigner",
    ),
    "disability": _Words("disability disabilities disabled handicap handicapped"),
    "marital status": _Words(
        "marital maritl maritalstatus marriage married",
        "married unmarried single divorced separated widow widowed widower husband wife",
    ),
    "age": _Words("age aged agegroup ageband birth born dob birthdate birthyear"),
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")  # It splits at capitals, digits and signs.
_ANY_TRAIT = {"other", "others", "unknown", "none", "missing", "x", "u"}  # levels that say nothing
_PERSON = {"applicant", "flag", "worker", "yes", "true"}  # These may follow a flag's word.
_NEGATIONS = {"non", "not", "never"}
_MOST_LEVELS = 50


def protected_trait(feature: Feature) -> str:
    """The trait that the feature's name or levels show; empty if there is none."""
    name = set(words_of(feature.name))
    levels = [set(words_of(level)) for level in feature.levels[:_MOST_LEVELS] if level != NO_DUMMY]
    levels = [words for words in levels if not words & _ANY_TRAIT]
    for trait, words in _TRAITS.items():
        of_levels = set(words.of_levels.split())
        is_flag_for_a_level = feature.has_two_values and _is_flag_for(str(feature.name), of_levels)
        if name & set(words.of_names.split()) or is_flag_for_a_level or _are(levels, of_levels):
            return trait
    return ""


def words_of(text: Any) -> list[str]:
    return [word.lower() for word in _WORD.findall(str(text))]


def _is_flag_for(name: str, words: set[str]) -> bool:
    """Whether the name ends in one of the words, as "is_female" does. A letter may be anything."""
    last = [word for word in words_of(name) if word not in _PERSON][-1:]
    return any(word in words and len(word) > 1 for word in last)


def _are(levels: list[set[str]], words: set[str]) -> bool:
    """Whether most levels have one of the words, and not all the same one in the same sense."""
    found = [frozenset(level & (words | _NEGATIONS)) for level in levels if level & words]
    return len(set(found)) > 1 and len(found) > len(levels) / 2
