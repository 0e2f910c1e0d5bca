"""Features, values and predictions as readable text that is true at the precision shown."""

import math
import re
from collections.abc import Callable, Hashable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from moc.checks import as_dict, require_known
from moc.objectives.targets import Labels, Probability, Target
from moc.results.answers import ACTION, Answers, Question

Format: TypeAlias = str | Callable[[Any], str]
PREDICTION = "prediction"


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

    def _checked(self, given: Any, option: str) -> dict[Hashable, Any]:
        schema = self._original.schema
        mapping = as_dict(given, option, '{"Amount": ...}')
        for key in mapping:
            require_known(key, [*schema.names, *schema.held, PREDICTION], "feature", option)
        return mapping

    def name(self, key: Hashable) -> str:
        default = f"feature {key}" if isinstance(key, int) else key
        return str(self._names.get(key, default))

    def original(self) -> list[tuple[str, str]]:
        return [(self.name(f.name), self._before(j)) for j, f in enumerate(self._features)]

    def changes(self, answers: Answers) -> list[list[Change]]:
        changes: list[list[Change]] = [[] for _ in range(len(answers))]
        for i, j, code in zip(*np.nonzero(answers.kinds), answers.values, strict=True):
            feature, is_action = self._features[j], bool(answers.kinds[i, j] == ACTION)
            value = feature.value(code)
            # Advice is exact: a rounded value might not get the prediction.
            after = self._value(feature.name, value, feature.is_number, exact=is_action)
            before = self._before(j, unlike=value)
            if after == before:
                after = self._value(feature.name, value, feature.is_number, exact=True)
            changes[i].append(Change(int(j), self.name(feature.name), before, after, is_action))
        return changes

    def subject(self) -> str:
        """What the target is about."""
        target = self.question.target
        if isinstance(target, Probability) and PREDICTION not in self._names:
            return f"the probability of {target.label}"
        return str(self._names.get(PREDICTION, "the prediction"))

    def goal(self) -> str:
        target = self.question.target
        if isinstance(target, Labels):
            return " or ".join(map(str, target.labels))
        low, high = (
            None if bound is None or math.isinf(bound) else self._bound(bound)
            for bound in (target.at_least, target.at_most)
        )
        if low and high:
            return f"between {low} and {high}"
        return f"at least {low}" if low else f"at most {high}"

    def current(self) -> str:
        if self.question.prediction is None:
            return "unknown"
        is_split = self.question.gap > 0 and self.is_wanted(self.question.prediction)
        outcome = self.outcome(self.question.prediction, self.question.probability)
        return outcome + ", but not under every model" * is_split

    def is_wanted(self, prediction: Any) -> bool:
        """By itself; with several models, the others may still disagree."""
        target = self.question.target
        if isinstance(target, Labels):
            return prediction in target.labels
        return bool(target.bounds[0] <= prediction <= target.bounds[1])

    def outcome(self, prediction: Any, probability: float) -> str:
        target = self.question.target
        if isinstance(target, Probability):
            return _percent(prediction, lambda shown: _same_side(shown, prediction, target))
        if not isinstance(target, Labels):
            shown = _rounded(prediction, 4, lambda shown: _same_side(shown, prediction, target))
            text = self._value(PREDICTION, shown, True, exact=False)
            is_true = _same_side(_read_back(text, prediction), prediction, target)
            return text if is_true else self._value(PREDICTION, shown, True, exact=True)
        label = self._value(PREDICTION, prediction, False, exact=False)
        if math.isnan(probability):
            return label
        chance = _percent(probability, lambda shown: shown != 0.5 or abs(probability - 0.5) < 5e-5)
        return (
            f"{label} ({chance}{'' if target.labels == (prediction,) else f' for {self.goal()}'})"
        )

    def _bound(self, bound: float) -> str:
        if isinstance(self.question.target, Probability):
            return f"{bound * 100:.10g}%"
        return self._value(PREDICTION, float(f"{bound:.14g}"), True, exact=True)

    def _before(self, j: int, unlike: Any = None) -> str:
        feature, own = self._features[j], self._own[j]
        if feature.is_number and own is not None and unlike is not None:
            # Enough digits to show which way, and roughly how far, the value moves.
            close = abs(own - unlike) / 20
            if abs(_rounded(own, 7) - own) > close:
                own = _rounded(own, 7, lambda shown: abs(shown - own) <= close)
                return self._value(feature.name, own, True, exact=True)
        return self._value(feature.name, own, feature.is_number, exact=False)

    def _value(self, key: Hashable, value: Any, is_number: bool, exact: bool) -> str:
        if value is None:
            return "missing"
        unit = f" {self._units[key]}" if key in self._units else ""
        if key not in self._formats:
            return (
                number(value if exact else _rounded(value, 7)) if is_number else str(value)
            ) + unit
        text = _formatted(self._formats[key], value, key) + unit
        if is_number and exact and not math.isclose(_read_back(text, value), value, rel_tol=1e-14):
            return f"{text} (exactly {number(value)})"
        return text


def number(value: float) -> str:
    """All the digits that the value has, with thousands separators."""
    if isinstance(value, float) and value != 0 and not 1e-7 <= abs(value) < 1e18:
        return repr(float(value))
    return f"{Decimal(str(value + 0)).normalize():,f}"


def _formatted(style: Format, value: Any, key: Hashable) -> str:
    try:
        if callable(style):
            return str(style(value))
        return style.format(value) if "{" in style else format(value, style)
    except (ValueError, TypeError, IndexError, KeyError) as error:
        raise ValueError(
            f"formats[{key!r}] cannot format {value!r}: {error}. "
            'Use a pattern such as "${:,.0f}", or a function.'
        ) from error


def _read_back(text: str, value: float) -> float:
    """The number that a reader sees, allowing for a format that shows percent or thousands."""
    found = re.search(r"\d[\d, _']*\.?\d*(e[-+]?\d+)?", text)
    shown = float(re.sub("[, _']", "", found[0])) if found else 0.0
    if not shown or not value:
        return shown
    power = round(math.log10(abs(value) / shown))
    return math.copysign(float(Decimal(str(shown)).scaleb(power)), value)


def _rounded(value: Any, digits: int, is_true: Callable[[float], bool] = lambda _: True) -> Any:
    """To so many significant digits, or more if it takes more; whole digits are all kept."""
    if isinstance(value, int) or value == 0:
        return value
    first = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    roundings = (round(float(value), decimals) for decimals in range(first, first + 17))
    return next((shown for shown in roundings if is_true(shown)), value)


def _percent(probability: float, is_true: Callable[[float], bool]) -> str:
    for decimals in range(15):
        shown = round(float(probability), decimals + 2)
        claims_certainty = shown in (0, 1) and shown != probability and decimals < 2
        if is_true(shown) and not claims_certainty:
            break
    return f"{shown:.{decimals}%}"


def _same_side(shown: float, actual: float, target: Target) -> bool:
    low, high = (0, 0) if isinstance(target, Labels) else target.bounds
    return bool((low <= shown <= high) == (low <= actual <= high))
