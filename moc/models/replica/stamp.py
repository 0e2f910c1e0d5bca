"""Tell, with no call to them, that models have been fitted again."""

from collections.abc import Sequence
from typing import Any

from moc.models.replica.steps import taken_apart


class Stamp:
    """Fitting binds new objects to an estimator's attributes. The old ones are held to compare."""

    def __init__(self, models: Sequence[Any], is_current: bool = True) -> None:
        self._models, self._held = models, _attributes(models) if is_current else []

    @property
    def is_current(self) -> bool:
        now = _attributes(self._models)
        pairs = zip(self._held, now, strict=False)  # what was None may be a cache, filled since
        return len(now) == len(self._held) and all(old is new or old is None for old, new in pairs)

    def __reduce__(self) -> tuple[Any, ...]:
        return Stamp, (self._models, self.is_current)  # a copy has other objects


def _attributes(models: Sequence[Any]) -> list[Any]:
    parts = [part for steps, last in map(taken_apart, models) for part in (*steps, last)]
    return [*parts, *(value for part in parts for value in getattr(part, "__dict__", {}).values())]
