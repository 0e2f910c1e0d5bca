"""The user's causal graph and derived columns, checked and turned into a ``Mechanism``.

``equations.py`` fits the equations that the user leaves out, and ``consequences.py`` applies them
to a row.
"""

from collections.abc import Hashable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING
from moc.common.checks import Names, as_dict, as_tuple, require_known, spellchecked
from moc.data.consequences import Link, Mechanism
from moc.data.equations import GivenEquation, fit_equation, quality
from moc.data.schema import Schema
from moc.data.source import Source, no_rows_for

_MOST_ROWS = 30_000  # More rows would slow the fit of an equation, and hardly improve it.
_PROBE_ROWS = 200  # rows on which a formula is run to find the columns that it reads
_ROUNDING = 0.01  # the share of its range by which the data may have rounded a derived column


@spellchecked
class Causal:
    """A causal graph over the features, with additive noise.

    After an action, each descendant that is not acted on becomes
    ``x + f(new parents) - f(old parents)``, which keeps the person's own noise.

    Parameters
    ----------
    parents
        ``{child: [its direct causes]}``.
    equations
        ``{child: f}``, where ``f`` is a function from a pandas frame to the child's expected
        values, or a scikit-learn estimator to fit. Those left out are fitted from the data;
        ``Explainer.equations`` shows how well.

    Examples
    --------
    >>> import moc
    >>> moc.Causal({"balance": ["salary"]}, {"balance": lambda d: 0.3 * d.salary})
    Causal({'balance': ('salary',)})
    """

    def __init__(
        self, parents: Mapping[Any, Names], equations: Mapping[Any, Any] | None = None
    ) -> None:
        given = as_dict(parents, "parents", '{"balance": ["salary"]}')
        self.parents = {child: as_tuple(causes) for child, causes in given.items()}
        self.equations = as_dict(equations, "equations", '{"balance": lambda d: 0.3 * d.salary}')
        for child in self.equations:
            require_known(child, [c for c in given if self.parents[c]], "child", "equations")
        _in_causal_order(self.parents)

    def __repr__(self) -> str:
        return f"Causal({self.parents})"


def columns_with_equations(causal: Any, derived: Any) -> list[Hashable]:
    """The columns that ``causal`` and ``derived`` name.

    Equations read and set these columns as the data has them, so inference must leave them alone.
    """
    parents = causal.parents if isinstance(causal, Causal) else {}
    causes = (cause for each in parents.values() for cause in each)
    return [*parents, *causes, *(derived if isinstance(derived, Mapping) else ())]


def build_mechanism(
    schema: Schema, source: Source, causal: Causal | None, derived: Any
) -> tuple[Mechanism, pd.DataFrame]:
    """Join the causal graph and the derived columns, and report how well each equation fits."""
    if not isinstance(causal, Causal | None):
        raise TypeError(f"causal must be a moc.Causal(parents), not {type(causal).__name__}.")
    causal = causal or Causal({})
    formulas = as_dict(derived, "derived", '{"rate": lambda d: d.amount / d.months}')
    data = source.rows
    if len(data) > _MOST_ROWS and (causal.parents or formulas):
        data = data.sample(_MOST_ROWS, random_state=0)

    parents = dict(causal.parents)
    for name in [*parents, *(cause for causes in parents.values() for cause in causes)]:
        if name not in schema.held:
            schema.position(name, "causal")
    equations = dict(causal.equations)
    for name, formula in formulas.items():
        feature = schema.features[schema.position(name, "derived")]
        if parents.get(name):
            raise ValueError(f"{name!r} is both derived and a child in causal. Keep one.")
        equations[name] = GivenEquation(formula, feature, "derived")
        if source.profile is None:  # A formula need not hold for prototypes, which are averages.
            _check_against_data(equations[name], data)
        probe = data if len(data) else source.made_up(schema)
        parents[name] = _inputs_of(equations[name], schema, probe[:_PROBE_ROWS])

    links, report = [], []
    for name in _in_causal_order(parents):
        if not parents.get(name) and name not in formulas:
            continue
        child = schema.position(name, "causal")
        feature, equation = schema.features[child], equations.get(name)
        causes = tuple(schema.names.index(c) for c in parents[name] if c not in schema.held)
        if equation is None or hasattr(equation, "fit"):
            if data.empty:
                raise no_rows_for(f"fit an equation for {name!r}, unless Causal gives it")
            inputs = [schema.features[schema.position(c, "causal")] for c in parents[name]]
            equation, method, score = fit_equation(feature, inputs, data, equation)
        else:
            if name not in formulas:
                equation = GivenEquation(equation, feature, "equations")
            method = "derived" if name in formulas else "given"
            computed = equation(data.copy()) if len(data) else np.empty(0)
            score = quality(feature, feature.encode(data), computed)
        links.append(Link(child, causes, equation, noisy=name not in formulas))
        metric = "r2" if feature.is_number or feature.kind == "ordinal" else "accuracy"
        report.append((name, parents[name], method, metric, score))
    columns = ["feature", "parents", "equation", "metric", "score"]
    return Mechanism(tuple(links), len(schema.features)), pd.DataFrame(report, columns=columns)


def _in_causal_order(parents: Mapping[Hashable, tuple[Hashable, ...]]) -> list[Hashable]:
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = " -> ".join(map(repr, error.args[1]))
        raise ValueError(f"The causal links form a cycle: {cycle}. Remove one of them.") from None


def _inputs_of(formula: GivenEquation, schema: Schema, probe: pd.DataFrame) -> tuple[Hashable, ...]:
    """The features that a formula reads: it fails without them, or changes when they do."""
    baseline = formula(probe.copy())
    inputs = []
    for feature in schema.features:
        if feature is formula.feature:
            continue
        columns, mixed = list(feature.columns), probe.copy()
        for column in columns:
            mixed[column] = probe[column].iloc[::-1].set_axis(probe.index)
        try:
            is_read = not np.array_equal(formula(mixed), baseline)
            formula(probe.drop(columns=columns))
        except ValueError as error:
            is_read = not isinstance(error.__cause__, IndexError)
        if is_read:
            inputs.append(feature.name)
    return tuple(inputs)


def _check_against_data(formula: GivenEquation, data: pd.DataFrame) -> None:
    """Raise if a derived column's formula disagrees with most rows of the data."""
    feature = formula.feature
    actual, computed = feature.encode(data), formula(data.copy())
    allowed = max(feature.precision, _ROUNDING * (feature.high - feature.low)) * feature.is_number
    wrong = (abs(actual - computed) > allowed) & (actual != MISSING)
    if wrong.mean() > 0.5:
        first = wrong.argmax()
        raise ValueError(
            f"derived[{feature.name!r}] does not reproduce the data: it gives "
            f"{feature.value(computed[first])!r} where the data has "
            f"{feature.value(actual[first])!r}. Correct it, or use causal= for a link with noise."
        )
