"""The user's words for a reader who has never heard of a model, and plain ones where they lack."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from moc.common.numerals import Style
from moc.data.features import NO_DUMMY, Feature
from moc.problem.constraints.clauses import Clause
from moc.problem.targets import Term
from moc.results.result import Question
from moc.views.letter.phrases import PHRASES, phrases_with
from moc.views.wording import PREDICTION, Wording

_DIGITS = 4  # of a figure that is only reported
_MOST_LISTED = 20
_PLURAL = re.compile(r"^1 (year|month|week|day|hour|minute|time|point|dollar|euro|pound)s\b")
_UNDESCRIBED_RULE = re.compile(r"rule \d+( \(\w+\))?")


@dataclass(frozen=True)
class _PlainStyle(Style):
    beside: str = PHRASES["exactly"]

    def level(self, value: Any) -> str:
        return _PLURAL.sub(r"1 \1", super().level(value))

    def _beside(self, rounded: str, exact: str) -> str:
        return self.beside.format(rounded=rounded, value=exact)


class PlainWording(Wording):
    def __init__(self, question: Question, *words: Any, phrases: Mapping[str, str] | None) -> None:
        super().__init__(question, *words)
        self._phrases, self._styles = phrases_with(phrases), dict[Hashable, Style]()

    def say(self, phrase: str, **words: Any) -> str:
        return self._phrases[phrase].format_map(words)

    def sentence(self, phrase: str, **words: str) -> str:
        return capitalised(self.say(phrase, **self.now, **words))

    @cached_property
    def now(self) -> dict[str, str]:
        """The verdict on the row as it is."""
        question = self.question
        return self.verdict(question.prediction, question.probability, question.gap == 0)

    def name(self, key: Hashable) -> str:
        if key in self._names:
            return super().name(key)
        return self.say("unnamed", number=key) if isinstance(key, int) else _spaced(key)

    def feature(self, j: int) -> str:
        return self.name(self._features[j].name)

    def amount(self, j: int, number: float) -> str:
        """A figure that need not be exact, and is a figure even if it has a word."""
        return replace(self._style(self._features[j].name), levels={}).roughly(number)

    def size(self, j: int, shift: float) -> str:
        """Of a move, exactly."""
        feature = self._features[j]
        return replace(self._style(feature.name), levels={}).exactly(feature.value(shift))

    def has_word(self, j: int, value: Any) -> bool:
        return value in self._style(self._features[j].name).levels

    def has_format(self, j: int) -> bool:
        return self._features[j].name in self._formats

    def listed(self, parts: Sequence[str], last: str = "and") -> str:
        parts = self.shortened(parts)
        return f" {self.say(last)} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))

    def shortened(self, parts: Sequence[str]) -> list[str]:
        if (more := len(parts) - _MOST_LISTED) < 2:
            return list(parts)
        return [*parts[:_MOST_LISTED], self.say("others", count=more)]

    def verdict(self, prediction: Any, probability: float, is_met: bool) -> dict[str, str]:
        """The ``subject``, ``outcome`` and ``goal``, and a sentence on the ``chance``."""
        question = self.question
        subject, outcome, goal, chance = question.target._verdict(
            prediction, probability, is_met, question.classes, self._style(PREDICTION)
        )
        said = {"subject": str(self._names.get(PREDICTION, self.say(subject.phrase))), "chance": ""}
        if chance and question.n_models == 1:  # one model's chance would not fit the decision
            percent, *labels = chance.words
            said["chance"] = self.say(
                "chance", subject=said["subject"], percent=percent, value=self.listed(labels, "or")
            )
        return said | {"outcome": self._term(outcome), "goal": self._term(goal)}

    def try_formats(self) -> None:
        """Raises if one does not fit its feature, or the prediction."""
        for feature in self._features:
            ends = feature.levels or (feature.value(feature.low), feature.value(feature.high))
            for value in (ends[0], ends[-1]):
                self._style(feature.name).level(value)
        self.verdict(self.question.prediction, self.question.probability, False)

    def limits(self, clauses: Iterable[Clause]) -> list[str]:
        finite = (c for c in clauses if c.values not in ((-math.inf,), (math.inf,)))
        return list(dict.fromkeys(map(self._limit, finite)))

    def _limit(self, clause: Clause) -> str:
        if clause.kind == "text":
            rule = str(clause.values[0]).removesuffix(" holds")
            return self.say("limit_rule") if _UNDESCRIBED_RULE.fullmatch(rule) else rule
        kind = "fixed" if clause.kind == "unlisted" else clause.kind
        return self._clause(clause, self._phrases[f"limit_{kind}"])

    def _term(self, term: Term) -> str:
        words = term.words
        return self.say(term.phrase, value=self.listed(words, "or"), low=words[0], high=words[-1])

    def _style(self, key: Hashable) -> Style:
        if key not in self._styles:
            own = super()._style(key)
            is_left_to_us = own.format is None and own.unit is None
            levels = self._plain_levels(key) if is_left_to_us else {}
            levels = {None: self.say("missing"), **levels, **self._levels.get(key, {})}
            beside = self._phrases["exactly"]
            self._styles[key] = _PlainStyle(key, own.unit, own.format, levels, _DIGITS, beside)
        return self._styles[key]

    def _plain_levels(self, key: Hashable) -> dict[Any, str]:
        values = [value for value in self._values_of(key) if value is not None]
        if (j := self._position.get(key)) is not None:
            return {level: self._plain(level, self._features[j]) for level in values}
        return {label: self.say("unworded_label", value=self._plain(label)) for label in values}

    def _plain(self, level: Any, feature: Feature | None = None) -> str:
        if isinstance(level, bool):
            return self.say("yes" if level else "no")
        if feature is None or feature.kind != "one-hot":
            return _spaced(level)
        if level == NO_DUMMY:
            return self.say("other_level")
        return _spaced(feature.short_levels.get(level, level))


def capitalised(text: str) -> str:
    """But "eBay" stays."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def _spaced(name: Any) -> str:
    """Only between letters: "18_25" is not "18 25"."""
    return re.sub(r"(?<=[^\W\d])_(?=\w)|(?<=\w)_(?=[^\W\d])", " ", str(name))
