"""Features, values, predictions and constraints in the user's words."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from moc.common.checks import as_dict, require_known
from moc.common.numerals import READABLE_DIGITS, Format, Style, rounded, without_noise
from moc.results.result import ACTION, Question, Result
from moc.space.clauses import Clause

PREDICTION = "prediction"
_SHOWN_ERROR = 0.05  # of a move, by which the rounding of the old value may misstate it


class Change(NamedTuple):
    position: int
    name: str
    before: str
    after: str
    is_action: bool


class Wording:
    """The user's names, units and formats, keyed by feature or by ``"prediction"``."""

    def __init__(
        self,
        question: Question,
        names: Mapping[Any, str] | None = None,
        units: Mapping[Any, str] | None = None,
        formats: Mapping[Any, Format] | None = None,
    ) -> None:
        self.question = question
        self._original = question.original
        self._features = question.original.schema.features
        self._names = self._checked(names, "names")
        self._units = self._checked(units, "units")
        years: dict[Hashable, Format] = {f.name: str for f in self._features if f.looks_like_years}
        self._formats = years | self._checked(formats, "formats")
        self._own = [self._original.value(j) for j in range(len(self._features))]

    def name(self, key: Hashable) -> str:
        default = f"feature {key}" if isinstance(key, int) else key
        return str(self._names.get(key, default))

    def original(self) -> list[tuple[str, str]]:
        return [(self.name(f.name), self._before(j)) for j, f in enumerate(self._features)]

    def changes(self, result: Result) -> list[list[Change]]:
        changes: list[list[Change]] = [[] for _ in range(len(result))]
        for i, j, code in zip(*np.nonzero(result.kinds), result.values, strict=True):
            feature, is_action = self._features[j], bool(result.kinds[i, j] == ACTION)
            value, style = feature.value(code), self._style(feature.name)
            before = self._before(j, unlike=value)
            after = style.roughly(value) if feature.is_number else style.level(value)
            # Advice is exact: a rounded value might not get the prediction.
            if feature.is_number and (is_action or after == before):
                after = style.exactly(value)
            changes[i].append(Change(int(j), self.name(feature.name), before, after, is_action))
        return changes

    def exactly(self, j: int, code: float) -> str:
        feature = self._features[j]
        return self._style(feature.name).exactly(feature.value(code))

    def clauses(self, clauses: Iterable[Clause]) -> list[str]:
        return [self._clause(clause) for clause in clauses]

    def subject(self) -> str:
        """What the target is about."""
        return str(self._names.get(PREDICTION, self.question.target._subject()))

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
            require_known(key, [*schema.names, *schema.held, PREDICTION], "feature", option)
        return mapping

    def _style(self, key: Hashable) -> Style:
        return Style(key, self._units.get(key), self._formats.get(key))

    def _clause(self, clause: Clause) -> str:
        feature = next((f for f in self._features if clause.features == (f.name,)), None)
        if feature is None:
            return clause.say(self.name)
        style = self._style(feature.name)
        if not feature.is_number:
            return clause.say(self.name, style.level)

        def number(value: Any) -> str:
            if not math.isfinite(value):
                return str(value)
            try:
                return style.exactly(without_noise(value))
            except ValueError:  # the format need not fit a bound that the column could not hold
                return replace(style, format=None).exactly(without_noise(value))

        return clause.say(self.name, number, number)

    def _before(self, j: int, unlike: Any = None) -> str:
        feature, own = self._features[j], self._own[j]
        style = self._style(feature.name)
        if not feature.is_number:
            return style.level(own)
        if own is not None and unlike is not None:
            # Enough digits to show which way, and roughly how far, the value moves.
            close = _SHOWN_ERROR * abs(own - unlike)
            if abs(rounded(own, READABLE_DIGITS) - own) > close:
                return style.exactly(rounded(own, READABLE_DIGITS, lambda v: abs(v - own) <= close))
        return style.roughly(own)
