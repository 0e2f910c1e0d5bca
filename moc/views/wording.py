"""Features, values, predictions and constraints in the user's words."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from moc.common.checks import as_dict, require_known
from moc.common.numerals import READABLE_DIGITS, Format, Style, without_noise
from moc.common.rounding import to_digits
from moc.data.features import NO_DUMMY, Feature
from moc.problem.constraints.clauses import Clause
from moc.problem.targets.base import Term
from moc.results.alternatives import Alternatives
from moc.results.result import ACTION, Question, Result
from moc.views.phrases import phrases_with

PREDICTION = "prediction"
_SHOWN_ERROR = 0.05  # Rounding the old value may misstate a move by at most this share.
_PLAIN_DIGITS = 4  # the digits of a number that a letter only reports, and does not ask for
_MOST_LISTED = 20
_UNDESCRIBED_RULE = re.compile(r"rule \d+( \(\w+\))?")
# A name such as "has phone" needs quotes to stand in a sentence.
_NO_NOUN = re.compile(
    r"(?i:is|was|are|has|had|have|can|does|did|owns|uses|in|on|with)(?= |[A-Z][a-z])"
)


class Change(NamedTuple):
    """One changed cell in words. ``position`` is that of its feature."""

    position: int
    name: str
    before: str
    after: str
    is_action: bool


class Wording:
    """Words all that results say, for one question.

    ``names``, ``units``, ``formats`` and ``levels`` are the user's words, keyed by feature or by
    ``"prediction"``. Where they are lacking, an analyst gets the data's own spelling. With
    ``is_plain``, the reader is the person concerned, and gets everyday words and fewer digits.
    ``cost`` is the format of a plan's effort, if that is to be shown.
    """

    def __init__(
        self,
        question: Question,
        names: Mapping[Any, str] | None = None,
        units: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Format] | None = None,
        levels: Mapping[Any, Mapping[Any, str]] | None = None,
        *,
        phrases: Mapping[str, str] | None = None,
        cost: Format | None = None,
        is_plain: bool = False,
    ) -> None:
        self.question, self._is_plain = question, is_plain
        self._phrases, self._styles = phrases_with(phrases), dict[Hashable, Style]()
        self.unnamed: dict[Hashable, None] = {}
        """The features that were mentioned so far, and that ``names`` lacks."""
        self._cost = None if cost is None else _cost_style(cost, question)
        self._original = question.original
        self._features = question.original.schema.features
        self._names = self._checked(names, "names")
        self._units = self._checked(units, "units")
        years: dict[Hashable, Format] = {f.name: str for f in self._features if f.looks_like_years}
        self._formats = years | self._checked(formats, "formats")
        self._own = [self._original.value(j) for j in range(len(self._features))]
        self._position = {feature.name: j for j, feature in enumerate(self._features)}
        self._levels = {
            key: self._matched(key, words) for key, words in self._checked(levels, "levels").items()
        }
        for dummy, j in question.original.schema.inferred_dummies.items():
            if dummy in self._names:  # A dummy's name is the word for its level.
                words = self._levels.setdefault(self._features[j].name, {})
                words.setdefault(dummy, str(self._names[dummy]))

    def name(self, key: Hashable) -> str:
        if key in self._names:
            return str(self._names[key])
        self.unnamed[key] = None
        if isinstance(key, int):
            return self.say("unnamed", number=key) if self._is_plain else f"feature {key}"
        if not self._is_plain:
            return str(key)
        words = _spaced(key)
        return self.say("unworded_label", value=words) if _NO_NOUN.match(words) else words

    def feature(self, j: int) -> str:
        return self.name(self._features[j].name)

    def original(self) -> list[tuple[str, str]]:
        return [(self.name(f.name), self.own(j)) for j, f in enumerate(self._features)]

    def changes(self, result: Result | Alternatives) -> list[list[Change]]:
        changes: list[list[Change]] = [[] for _ in range(len(result))]
        for i, j, code in zip(*np.nonzero(result.kinds), result.values, strict=True):
            feature, is_action = self._features[j], bool(result.kinds[i, j] == ACTION)
            value, style = feature.value(code), self._style(feature.name)
            before = self.own(j, unlike=value)
            after = style.roughly(value) if feature.is_number else style.level(value)
            # Advice is exact: a rounded value might not get the prediction.
            if feature.is_number and (is_action or after == before):
                after = style.exactly(value)
            changes[i].append(Change(int(j), self.name(feature.name), before, after, is_action))
        return changes

    def own(self, j: int, unlike: Any = None) -> str:
        """The row's own value, with enough digits to tell it from the new value ``unlike``."""
        feature, own = self._features[j], self._own[j]
        style = self._style(feature.name)
        if own is None and feature.sentinels:
            cell = self._original.frame[feature.name].tolist()[0]
            own = cell if pd.notna(cell) and cell in style.levels else None
        if not feature.is_number:
            return style.level(own)
        if own is not None and unlike is not None:
            close = _SHOWN_ERROR * abs(own - unlike)
            if abs(to_digits(own, style.digits) - own) > close:
                return style.exactly(to_digits(own, style.digits, lambda v: abs(v - own) <= close))
        return style.roughly(own)

    def exactly(self, j: int, code: float) -> str:
        feature = self._features[j]
        style, value = self._style(feature.name), feature.value(code)
        return style.exactly(value) if feature.is_number else style.level(value)

    def size(self, j: int, shift: float) -> str:
        """The exact size of a move."""
        feature = self._features[j]
        return replace(self._style(feature.name), levels={}).exactly(feature.value(shift))

    @property
    def shows_cost(self) -> bool:
        return self._cost is not None

    def cost(self, effort: float) -> str:
        """A sentence on what a plan costs or saves; empty unless the user asked for it."""
        if self._cost is None:
            return ""
        amount = self._cost.level(without_noise(abs(float(effort))))
        return self.sentence("saving" if effort < 0 else "cost", amount=amount)

    def has_word(self, j: int, value: Any) -> bool:
        return value in self._style(self._features[j].name).levels

    def try_formats(self) -> None:
        """Raise if one of the user's formats does not fit its feature, or the prediction."""
        for feature in self._features:
            ends = feature.levels or (feature.value(feature.low), feature.value(feature.high))
            for value in (ends[0], ends[-1]):
                self._style(feature.name).level(value)
        self.verdict(self.question.prediction, self.question.probability, False)

    def clauses(self, clauses: Iterable[Clause]) -> list[str]:
        """Each clause in words. A plain wording leaves out repeats and infinite bounds."""
        if not self._is_plain:
            return [self._clause(clause) for clause in clauses]
        finite = (c for c in clauses if c.values not in ((-math.inf,), (math.inf,)))
        return list(dict.fromkeys(map(self._plain_clause, finite)))

    def say(self, phrase: str, **words: Any) -> str:
        """One of the ``PHRASES``, or the user's replacement for it, with its blanks filled."""
        return self._phrases[phrase].format_map(words)

    def sentence(self, phrase: str, **words: str) -> str:
        """A phrase as a sentence. The verdict on the original row fills further blanks."""
        return capitalised(self.say(phrase, **self.now, **words))

    def listed(self, parts: Sequence[str], last: str = "and") -> str:
        """The parts as "a, b and c"."""
        parts = self.shortened(parts)
        return f" {self.say(last)} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))

    def shortened(self, parts: Sequence[str]) -> list[str]:
        """A plain wording cuts a long list short. An analyst gets all of it."""
        if (more := len(parts) - _MOST_LISTED) < 2 or not self._is_plain:
            return list(parts)
        return [*parts[:_MOST_LISTED], self.say("others", count=more)]

    @cached_property
    def now(self) -> dict[str, str]:
        """The verdict on the row as it is."""
        question = self.question
        return self.verdict(question.prediction, question.probability, question.gap == 0)

    def verdict(self, prediction: Any, probability: float, is_met: bool) -> dict[str, str]:
        """A letter's ``subject``, ``outcome`` and ``goal``, and a sentence on the ``chance``."""
        question = self.question
        subject, outcome, goal, chance = question.target._verdict(
            prediction, probability, is_met, question.classes, self._style(PREDICTION)
        )
        said = {"subject": str(self._names.get(PREDICTION, self.say(subject.phrase))), "chance": ""}
        if chance and question.n_models == 1:  # One model's chance would not fit a joint decision.
            percent, *labels = chance.words
            said["chance"] = self.say(
                "chance", subject=said["subject"], percent=percent, value=self.listed(labels, "or")
            )
        return said | {"outcome": self._term(outcome), "goal": self._term(goal)}

    @property
    def is_decision(self) -> bool:
        """Whether the prediction is a label, and not a quantity such as a price."""
        return bool(self.question.target._labels())

    def subject(self) -> str:
        """What the target is about."""
        return str(
            self._names.get(PREDICTION, self.question.target._subject(self._style(PREDICTION)))
        )

    def goal(self) -> str:
        return self.question.target._goal(self._style(PREDICTION))

    def outcome(self, prediction: Any, probability: float) -> str:
        return self.question.target._outcome(prediction, probability, self._style(PREDICTION))

    def current(self) -> str:
        question = self.question
        if question.prediction is None:
            return "unknown"
        outcome = self.outcome(question.prediction, question.probability)
        if question.gap > 0 and question.target._accepts(question.prediction):
            return f"{outcome}, but not under every model{self.agreement(question.n_agreeing)}"
        return outcome

    def agreement(self, n_agreeing: int) -> str:
        """How many of several models accept a row that misses the target."""
        if self.question.n_models == 1:
            return ""
        verb = "accepts" if n_agreeing == 1 else "accept"
        return f" ({n_agreeing} of {self.question.n_models} models {verb} it)"

    def _checked(self, given: Any, option: str) -> dict[Hashable, Any]:
        """The user's option as a dict, whose keys must be features or ``"prediction"``."""
        schema = self._original.schema
        mapping = as_dict(given, option, '{"Amount": ...}')
        for key in mapping:
            if key not in schema.inferred_dummies:
                require_known(key, [*schema.names, *schema.held, PREDICTION], "feature", option)
        return mapping

    def _matched(self, key: Hashable, given: Any) -> dict[Any, str]:
        """The user's words, keyed by the values. A key may be a value's text, as in a TOML file."""
        where = f"levels[{key!r}]"
        words = as_dict(given, where, '{"partime": "part-time"}')
        known = self._values_of(key) or [*self.question.target._outputs() * (key == PREDICTION)]
        if not known:
            return {self._number(key, value): str(word) for value, word in words.items()}
        if key not in self._position and not self.question.classes:
            known = [*words, *known]  # A function or a stored front may have further labels.
        spelt: dict[Any, Any] = {value: value for value in (*known, None)}
        spelt |= {text: value for value in known for text in _spellings(value)}
        if (j := self._position.get(key)) is not None:
            spelt = {short: v for v, short in self._features[j].short_levels.items()} | spelt
        for value in words:
            if value not in spelt:
                require_known(value, dict.fromkeys(known), "level", where)
        return {spelt[value]: str(word) for value, word in words.items()}

    def _number(self, key: Hashable, value: Any) -> Any:
        """The key as a number that the feature can have, or None for a missing value."""
        number = None if value is None else pd.to_numeric(str(value), errors="coerce")
        fits = number is None or pd.notna(number)
        if number is not None and (j := self._position.get(key)) is not None:
            feature = self._features[j]
            outside = (*feature.sentinels, self._own[j])
            fits = feature.low <= number <= feature.high or number in outside
        if not fits:
            raise ValueError(f"levels[{key!r}]: {value!r} matches nothing; it has no such value.")
        return number

    def _values_of(self, key: Hashable) -> list[Any]:
        """The levels of a feature, or the labels of the prediction; none for numbers."""
        if (j := self._position.get(key)) is not None:
            feature, own = self._features[j], [self._own[j]] * (self._own[j] is not None)
            return [] if feature.is_number else [*feature.levels, *feature.sentinels, *own]
        question, wanted = self.question, self.question.target._labels()
        if key != PREDICTION or not wanted:
            return []
        return list(question.classes or (*wanted, question.prediction))

    def _style(self, key: Hashable) -> Style:
        if key not in self._styles:
            unit, pattern = self._units.get(key), self._formats.get(key)
            levels = self._default_words(key) if unit is None and pattern is None else {}
            if self._is_plain:
                levels[None] = self.say("missing")
            digits = _PLAIN_DIGITS if self._is_plain else READABLE_DIGITS
            levels |= self._levels.get(key, {})
            self._styles[key] = Style(key, unit, pattern, levels, digits, self._phrases["exactly"])
        return self._styles[key]

    def _default_words(self, key: Hashable) -> dict[Any, str]:
        """The words for a feature's levels, or the prediction's labels, if the user gave none."""
        feature = self._features[self._position[key]] if key in self._position else None
        if not self._is_plain:
            return dict(feature.short_levels) if feature else {}
        values = [value for value in self._values_of(key) if value is not None]
        return {value: self._plain_level(value, feature) for value in values}

    def _plain_level(self, level: Any, feature: Feature | None) -> str:
        """Quotes show where the data's own word begins and ends. A number needs none."""
        if isinstance(level, bool):
            word = self.say("yes" if level else "no")
        elif feature and feature.kind == "one-hot":
            if level == NO_DUMMY:
                return self.say("other_level")
            word = _spaced(feature.short_levels.get(level, level))
        elif feature and isinstance(level, Real):
            return str(level)
        else:
            word = _spaced(level)
        return self.say("unworded_label", value=word)

    def _term(self, term: Term) -> str:
        words = term.words
        return self.say(term.phrase, value=self.listed(words, "or"), low=words[0], high=words[-1])

    def _plain_clause(self, clause: Clause) -> str:
        if clause.kind == "text":
            rule = str(clause.values[0]).removesuffix(" holds")
            return self.say("limit_rule") if _UNDESCRIBED_RULE.fullmatch(rule) else rule
        kind = "fixed" if clause.kind in ("unlisted", "protected") else clause.kind
        return self._clause(clause, self._phrases[f"limit_{kind}"])

    def _clause(self, clause: Clause, pattern: str | None = None) -> str:
        feature = next((f for f in self._features if clause.features == (f.name,)), None)
        if feature is None:
            return clause.say(self.name, pattern=pattern)
        style = self._style(feature.name)
        if not feature.is_number:
            return clause.say(self.name, style.level, pattern=pattern)

        def number(value: Any, style: Style = style) -> str:
            if not math.isfinite(value):
                return str(value)
            try:
                return style.exactly(without_noise(value))
            except ValueError:  # The format need not fit a bound that the column cannot hold.
                return replace(style, format=None).exactly(without_noise(value))

        size = partial(number, style=replace(style, levels={}))
        return clause.say(self.name, number, size, pattern)


def _cost_style(cost: Any, question: Question) -> Style:
    if not (callable(cost) or (isinstance(cost, str) and cost)):
        raise TypeError(
            f'cost must be a pattern such as "${{:,.0f}}", or a function, not {cost!r}.'
        )
    has_failed = question.prediction is None
    if not (question.has_own_effort or has_failed):
        raise ValueError(
            "cost: this advice has no costs to show, as its effort is in percentiles of the data. "
            "Give advise a function as effort, such as lambda new, old: 12 * (old.fee - new.fee)."
        )
    return Style("cost", format=cost, option="cost")


def _spellings(value: Any) -> set[str]:
    """The texts that may stand for a value: True is also "true", and 2.0 is also "2"."""
    text = str(value)
    return {text} if isinstance(value, str) else {text, text.lower().removesuffix(".0")}


def capitalised(text: str) -> str:
    """With a capital first letter, unless the second is one, as in "eBay"."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def _spaced(name: Any) -> str:
    """Replace underscores by spaces, but not between digits: "18_25" is not "18 25"."""
    return re.sub(r"(?<=[^\W\d])_(?=\w)|(?<=\w)_(?=[^\W\d])", " ", str(name))
