"""Take a pipeline apart into its steps and its estimator, and notice when it is refitted.

The steps are run and never parsed, so what matters is whether they treat each column alone.
"""

import math
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from moc.models.libraries import kind_of, steps_of, unwrapped

# These transformers of scikit-learn are known to treat each column alone.
_BY_COLUMN = {
    "Binarizer",
    "KBinsDiscretizer",
    "MaxAbsScaler",
    "MinMaxScaler",
    "MissingIndicator",
    "OneHotEncoder",
    "OrdinalEncoder",
    "PowerTransformer",
    "QuantileTransformer",
    "RobustScaler",
    "SimpleImputer",
    "SplineTransformer",
    "StandardScaler",
    "TargetEncoder",
}
_MONOTONE = (None, np.log, np.log1p, np.log2, np.log10, np.sqrt, np.cbrt, np.exp, np.arcsinh)


def taken_apart(model: Any) -> tuple[list[Any], Any]:
    """The steps that act on a table in turn, and the estimator that gets the result."""
    model = unwrapped(model)
    if kind_of(model)[0] not in ("sklearn", "imblearn") or not (steps := steps_of(model)):
        return [], model
    inner, estimator = taken_apart(steps[-1])
    return [step for step in steps[:-1] if _acts(step)] + inner, estimator


def unknown_steps(step: Any) -> Iterator[str]:
    """The names of the transformers in a step that are not known to treat each column alone."""
    for part in _innermost(step):
        library, name = kind_of(part)
        if (library, name) == ("sklearn", "FunctionTransformer"):
            if part.func not in _MONOTONE:
                yield f"{name}({getattr(part.func, '__name__', 'function')})"
        elif library != "sklearn" or not (name in _BY_COLUMN or hasattr(part, "get_support")):
            yield name


def missing_codes(*steps: Any) -> Iterator[float]:
    """The numbers that an imputer or XGBoost takes for missing."""
    for part in (part for step in steps for part in _innermost(step)):
        code = getattr(part, "missing_values", getattr(part, "missing", None))
        if isinstance(code, Real) and math.isfinite(code):
            yield float(code)


def _innermost(step: Any) -> Iterator[Any]:
    """The single transformers in a step, however deeply it nests them."""
    library, name = kind_of(step := unwrapped(step))
    if library != "sklearn" or name not in ("Pipeline", "ColumnTransformer", "FeatureUnion"):
        yield step
        return
    branches = getattr(step, "transformers_", getattr(step, "transformer_list", ()))
    for part in filter(_acts, [*steps_of(step), *(branch[1] for branch in branches)]):
        yield from _innermost(part)


def _acts(step: Any) -> bool:
    """Whether a step transforms rows at prediction time. A sampler acts only in training."""
    return not (step is None or isinstance(step, str) or hasattr(step, "fit_resample"))


class Stamp:
    """Tells whether some models were refitted since the stamp was made.

    Fitting binds new objects to an estimator's attributes, so the old objects are held to compare.
    """

    def __init__(self, models: Sequence[Any], is_current: bool = True) -> None:
        self._models, self._held = models, _attributes(models) if is_current else []

    @property
    def is_current(self) -> bool:
        now = _attributes(self._models)
        # An attribute that was None may be a cache that has been filled since.
        pairs = zip(self._held, now, strict=False)
        return len(now) == len(self._held) and all(old is new or old is None for old, new in pairs)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of the models has other objects, so it is stamped afresh.
        return Stamp, (self._models, self.is_current)


def _attributes(models: Sequence[Any]) -> list[Any]:
    parts = [part for steps, last in map(taken_apart, models) for part in (*steps, last)]
    return [*parts, *(value for part in parts for value in getattr(part, "__dict__", {}).values())]
