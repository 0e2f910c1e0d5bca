"""Features, values, predictions and constraints in the user's words."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from moc.common.checks import as_dict, require_known
from moc.common.numerals import Format, Style, without_noise
from moc.common.rounding import to_digits
from moc.problem.constraints.clauses import Clause
from moc.results.result import ACTION, Question, Result

PREDICTION = "prediction"
_SHOWN_ERROR = 0.05  # of a move, by which the rounding of the old value may misstate it


class Change(NamedTuple):
    position: int
    name: str
    before: str
    after: str
    is_action: bool


class Wording:
    """The user's names, units, formats and levels, keyed by feature or by ``"prediction"``."""

    def __init__(
        self,
        question: Question,
        names: Mapping[Any, str] | None = None,
        units: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Format] | None = None,
        levels: Mapping[Any, Mapping[Any, str]] | None = None,
    ) -> None:
        self.question = question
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
            if dummy in self._names:  # its name is the word for its level
                words = self._levels.setdefault(self._features[j].name, {})
                words.setdefault(dummy, str(self._names[dummy]))

    def name(self, key: Hashable) -> str:
        default = f"feature {key}" if isinstance(key, int) else key
        return str(self._names.get(key, default))

    def original(self) -> list[tuple[str, str]]:
        return [(self.name(f.name), self.own(j)) for j, f in enumerate(self._features)]

    def changes(self, result: Result) -> list[list[Change]]:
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
        """The row's own value."""
        feature, own = self._features[j], self._own[j]
        style = self._style(feature.name)
        if own is None and feature.sentinels:
            cell = self._original.frame[feature.name].tolist()[0]
            own = cell if pd.notna(cell) and cell in style.levels else None
        if not feature.is_number:
            return style.level(own)
        if own is not None and unlike is not None:
            # Enough digits to show which way, and roughly how far, the value moves.
            close = _SHOWN_ERROR * abs(own - unlike)
            if abs(to_digits(own, style.digits) - own) > close:
                return style.exactly(to_digits(own, style.digits, lambda v: abs(v - own) <= close))
        return style.roughly(own)

    def exactly(self, j: int, code: float) -> str:
        feature = self._features[j]
        return self._style(feature.name).exactly(feature.value(code))

    def clauses(self, clauses: Iterable[Clause]) -> list[str]:
        return [self._clause(clause) for clause in clauses]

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
        schema = self._original.schema
        mapping = as_dict(given, option, '{"Amount": ...}')
        for key in mapping:
            if key not in schema.inferred_dummies:
                require_known(key, [*schema.names, *schema.held, PREDICTION], "feature", option)
        return mapping

    def _matched(self, key: Hashable, given: Any) -> dict[Any, str]:
        """By the values themselves. A key may also be a value's text, as in a TOML file."""
        where = f"levels[{key!r}]"
        words = as_dict(given, where, '{"partime": "part-time"}')
        known = self._values_of(key) or [*self.question.target._outputs() * (key == PREDICTION)]
        if not known:
            return {self._number(key, value): str(word) for value, word in words.items()}
        if key not in self._position and not self.question.classes:
            known = [*words, *known]  # a function, or a stored front, may have further labels
        spelt: dict[Any, Any] = {value: value for value in (*known, None)}
        spelt |= {text: value for value in known for text in _spellings(value)}
        if (j := self._position.get(key)) is not None:
            spelt = {short: v for v, short in self._features[j].short_levels.items()} | spelt
        for value in words:
            if value not in spelt:
                require_known(value, dict.fromkeys(known), "level", where)
        return {spelt[value]: str(word) for value, word in words.items()}

    def _number(self, key: Hashable, value: Any) -> Any:
        """One that the feature can have, or None for missing."""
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
        unit, pattern, j = self._units.get(key), self._formats.get(key), self._position.get(key)
        is_left_to_us = unit is None and pattern is None
        short = self._features[j].short_levels if j is not None and is_left_to_us else {}
        return Style(key, unit, pattern, short | self._levels.get(key, {}))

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
            except ValueError:  # the format need not fit a bound that the column could not hold
                return replace(style, format=None).exactly(without_noise(value))

        size = partial(number, style=replace(style, levels={}))
        return clause.say(self.name, number, size, pattern)


def _spellings(value: Any) -> set[str]:
    """True is also "true", and 2.0 is "2"."""
    text = str(value)
    return {text} if isinstance(value, str) else {text, text.lower().removesuffix(".0")}
