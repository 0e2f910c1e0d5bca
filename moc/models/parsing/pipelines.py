"""Take a pipeline apart into its steps and its estimator, and notice when it is refitted.

The steps are run and never parsed, so what matters is whether they treat each column alone.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from moc.models.libraries import (
    SCORECARD,
    binnings_of,
    kind_of,
    layers_of,
    probability_threshold,
    special_codes_of,
    steps_of,
    unwrapped,
)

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


def taken_apart(
    model: Any, stops_at: Callable[[Any], bool] = lambda _: False
) -> tuple[list[Any], Any]:
    """The steps that act on a table in turn, and the estimator that gets the result.

    A scorecard is a step of its own estimator. Thresholds and calibrators are passed over.
    """
    steps: list[Any] = []
    for layer in layers_of(model):
        is_subclass = steps_of(layer) and kind_of(layer)[0] not in ("sklearn", "imblearn")
        if is_subclass or stops_at(layer):
            break
        steps += [layer] if kind_of(layer) == SCORECARD else filter(_acts, steps_of(layer)[:-1])
    return steps, layer


def transformed(table: Any, steps: Sequence[Any]) -> Any:
    for step in steps:
        if kind_of(step) == SCORECARD:  # It has no public method that gives its estimator's input.
            table = step._transform(table, None, step._metric_special, step._metric_missing)
        else:
            table = step.transform(table)
    return table


def unknown_steps(step: Any) -> Iterator[str]:
    """The names of the transformers in a step that are not known to treat each column alone."""
    for part in _innermost(step):
        library, name = kind_of(part)
        if (library, name) == ("sklearn", "FunctionTransformer"):
            if part.func not in _MONOTONE:
                yield f"{name}({getattr(part.func, '__name__', 'function')})"
        elif library == "optbinning" and binnings_of(part):
            continue
        elif library != "sklearn" or not (name in _BY_COLUMN or hasattr(part, "get_support")):
            yield name


def columns_of_unknown_steps(steps: Sequence[Any], columns: pd.Index) -> set[Hashable]:
    """The columns of the data that may reach a step which is not known."""
    from sklearn.utils import _safe_indexing  # It is public, despite its name.

    is_unknown = [any(unknown_steps(step)) for step in steps]
    if not any(is_unknown):
        return set()
    first = unwrapped(steps[0])
    if any(is_unknown[1:]):
        return set(columns)
    if kind_of(first) == ("sklearn", "Pipeline"):
        return columns_of_unknown_steps([*filter(_acts, steps_of(first))], columns)
    if kind_of(first)[0] == "category_encoders" and set(first.cols) <= set(columns):
        return set(first.cols)
    if kind_of(first) != ("sklearn", "ColumnTransformer"):
        return set(columns)
    names = pd.DataFrame([list(columns)], columns=columns, dtype=object)
    return {
        name
        for _, part, chosen in first.transformers_
        if _acts(part) and any(unknown_steps(part))
        for name in np.ravel(_safe_indexing(names, chosen, axis=1))
    }


def has_bins(steps: Sequence[Any]) -> bool:
    """Whether a step cuts a number's range into parts, and treats each in its own way."""
    return any(
        binnings_of(part) or kind_of(part)[1] in ("KBinsDiscretizer", "SplineTransformer")
        for step in steps
        for part in _innermost(step)
    )


def missing_codes(*steps: Any) -> Iterator[float]:
    """The numbers that an imputer, a binning or XGBoost takes for missing."""
    for part in (part for step in steps for part in _innermost(step)):
        for binning in binnings_of(part).values():
            yield from (float(c) for c in special_codes_of(binning) if isinstance(c, Real))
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
        return len(now) == len(self._held) and all(
            old is new or old is None or (type(old) is type(new) is float and old == new)
            for old, new in pairs
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of the models has other objects, so it is stamped afresh.
        return Stamp, (self._models, self.is_current)


def _attributes(models: Sequence[Any]) -> list[Any]:
    parts = [part for model in models for part in (*taken_apart(model)[0], *layers_of(model))]
    values = (value for part in parts for value in getattr(part, "__dict__", {}).values())
    return [*parts, *values, *map(probability_threshold, parts)]
