"""Find the formulas and orders that every row of a table keeps.

All candidates are tried on a few rows, and the survivors on a sample. A rule must hold there, and
break in many rows once its columns are mismatched. The few that remain are confirmed on all rows.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.common.rounding import precision_of, stored
from moc.data.features import Feature
from moc.data.protected import protected_trait, words_of
from moc.data.rules import (
    DIFFERENCE,
    HALF_UP,
    NEAREST,
    PRODUCT,
    RATIO,
    ROUNDINGS,
    SUM,
    Formula,
    Order,
    Rules,
)
from moc.data.schema import Schema

_LEAST_ROWS = 50  # distinct ones, in which all of a rule's columns are known
_SAMPLE_ROWS = 5000
_MOST_COLUMNS = 250  # The formulas to try grow with the cube of the columns.
# If mismatched columns break a rule in so many rows, it holds by chance once in 10^17 times.
_LEAST_BREAKS = 40
# An order that fewer mismatched rows break may only say that the columns are on different scales.
# That is not so if they are equal in as many rows.
_TELLING_SHARE = 0.05
_FACTORS = {SUM: (1, 100), DIFFERENCE: (1, 100), PRODUCT: (1, 100, 0.01), RATIO: (1, 100)}
_DOUBLE_NOISE, _SINGLE_NOISE = 1e-13, 1e-6
_FINE_UNIT = 1e-5  # A column with so many decimals may have been saved with only seven digits.
_EXACT_SHARE = 0.9  # of the rows, which rounding in one direction must reproduce to the last digit
_TELLING_ROWS = 4  # The rows with the largest results come first, as they refute the most.
_CELLS_AT_ONCE = 400_000  # These fit into the processor's cache.
_WORDS_OF_A_RESULT = {
    *("diff", "difference", "delta", "gap", "net", "profit", "margin", "spread", "surplus"),
    *("remaining", "disposable", "equity", "ratio", "share", "per", "percent", "pct"),
}

Columns: TypeAlias = dict[Hashable, Floats]
"""Some rows of each column, with NaN where a value is missing."""
R = TypeVar("R", Formula, Order)


def infer_rules(schema: Schema, rows: Floats) -> Rules:
    """The rules that all of these encoded records keep."""
    features = {f.name: f for f in schema.features if f.is_number and f.low < f.high}
    if len(rows) < _LEAST_ROWS or not 1 < len(features) <= _MOST_COLUMNS:
        return Rules()
    positions = {name: schema.position(name, "") for name in features}
    chosen = np.random.default_rng(0).choice(len(rows), min(len(rows), _SAMPLE_ROWS), replace=False)
    # A repeated row is no further evidence.
    distinct = pd.DataFrame(rows[chosen], copy=False).drop_duplicates().to_numpy()
    sample = _columns_of(distinct, positions)
    # A flag can be a term, but follows from nothing. ``pairs.py`` has what goes with a flag.
    amounts = [name for name, feature in features.items() if not feature.has_two_values]

    forms = _Forms(sample, features)
    formulas = _confirmed([each for name in amounts for each in forms.of(name)], rows, positions)
    # The ranges of a formula's columns already decide how its result compares with its terms.
    implied = {frozenset([each.result, term]) for each in formulas for term in each.terms}
    orders = _fewest(_orders_in(sample, amounts), rows, positions)
    return Rules(
        _most_natural_first(formulas, sample, features),
        tuple(order for order in orders if frozenset(order) not in implied),
    )


def _columns_of(rows: Floats, positions: dict[Hashable, int]) -> Columns:
    columns = np.ascontiguousarray(rows.T[list(positions.values())])
    columns[columns == MISSING] = np.nan
    return dict(zip(positions, columns, strict=True))


def _mismatched(column: Floats) -> Floats:
    """The sample's rows are in random order, so a shift makes a column independent of the rest."""
    return np.roll(column, 1, axis=-1)


def _orders_in(sample: Columns, names: list[Hashable]) -> list[Order]:
    """The orders that hold in the sample, and that independent columns would often break."""
    matrix, found = np.array([sample[name] for name in names]), []
    others = _mismatched(matrix)
    for name, lower in zip(names, matrix, strict=True):
        is_candidate = ~(lower > matrix).any(axis=1) & (lower > others).any(axis=1)
        for j in np.flatnonzero(is_candidate).tolist():
            is_known = ~np.isnan(lower + matrix[j])
            if _is_an_order(lower[is_known], matrix[j][is_known]):
                found.append(Order(name, names[j]))
    return found


def _is_an_order(lower: Floats, upper: Floats) -> bool:
    """False if it may hold by accident, or if one column is merely a copy of the other, shifted."""
    if len(lower) < _LEAST_ROWS or np.ptp(upper - lower) <= _SINGLE_NOISE * np.ptp(upper):
        return False
    n_breaks = np.count_nonzero(lower > _mismatched(upper))
    n_ties = np.count_nonzero((lower == upper) & (lower != 0))
    is_telling = max(n_breaks, n_ties) >= _TELLING_SHARE * len(lower)
    return bool(is_telling and n_breaks >= _LEAST_BREAKS)


def _fewest(orders: list[Order], rows: Floats, positions: dict[Hashable, int]) -> list[Order]:
    """The orders that all rows keep, without those that follow from two others."""
    confirmed: set[Order] = set()
    while True:
        above: dict[Hashable, set[Hashable]] = defaultdict(set)
        below: dict[Hashable, set[Hashable]] = defaultdict(set)
        for lower, upper in orders:
            above[lower].add(upper)
            below[upper].add(lower)
        direct = [each for each in orders if above[each.lower].isdisjoint(below[each.upper])]
        unsure = [order for order in direct if order not in confirmed]
        confirmed.update(_confirmed(unsure, rows, positions))
        if not (refuted := set(unsure) - confirmed):
            return direct
        orders = [order for order in orders if order not in refuted]


def _confirmed(rules: Sequence[R], rows: Floats, positions: dict[Hashable, int]) -> list[R]:
    """The rules that no row breaks."""
    left, size = list(rules), max(_CELLS_AT_ONCE // rows.shape[1], 1)
    used = {name: positions[name] for rule in rules for name in rule.names}
    for start in range(0, len(rows) if left else 0, size):
        columns = _columns_of(rows[start : start + size], used)
        left = [rule for rule in left if not _breaks(rule, columns).any()]
    return left


def _breaks(rule: Formula | Order, columns: Columns) -> Mask:
    """Which rows break the rule. None does in which a value is missing, or a denominator is 0."""
    if isinstance(rule, Order):
        return columns[rule.lower] > columns[rule.upper]
    first, second = (columns[name] for name in rule.terms)
    return _is_off(rule, columns[rule.result], first, second)


def _is_off(formula: Formula, result: Floats, first: Floats, second: Floats) -> Mask:
    values = formula.unrounded(first, second)
    off = abs(result - values)
    rounded_off = formula.unit * (0.5 if formula.rounding in (NEAREST, HALF_UP) else 1)
    if not (is_off := off > rounded_off).any():  # The noise takes time, and seldom matters.
        return is_off
    sizes = formula.factor * (abs(first) + abs(second)) if formula.is_additive else abs(values)
    # After a division by zero both sides are infinite, so the row is not off.
    return off > rounded_off + formula.noise * sizes


class _Forms:
    """Finds the formulas that hold in the sample, and would not by chance."""

    def __init__(self, sample: Columns, features: dict[Hashable, Feature]) -> None:
        self._sample, self._features = sample, features
        # Of several equal columns, the first serves as a term.
        firsts = {column.tobytes(): name for name, column in reversed(sample.items())}
        self._terms = [name for name, column in sample.items() if firsts[column.tobytes()] == name]
        self._rows = np.column_stack([sample[name] for name in self._terms])
        self._is_known = ~np.isnan(self._rows)
        self._is_divisor = self._is_known & (self._rows != 0)

    def of(self, result: Hashable) -> Iterator[Formula]:
        """The formulas that give this column."""
        column = self._sample[result]
        if len(known := column[~np.isnan(column)]) < _LEAST_ROWS:
            return
        # The user's steps may have changed the feature's own precision.
        unit = precision_of(known, self._features[result].storage)
        # Far too many formulas give 0, or any value that most rows have.
        telling = np.flatnonzero((abs(column) > 0) & (column != np.median(known)))
        largest = telling[np.argsort(-abs(column[telling]), kind="stable")[:_TELLING_ROWS]]
        order = np.concatenate([largest, telling])
        is_term, is_divisor = (
            2 * np.count_nonzero(mask[order[:_LEAST_ROWS]], axis=0) > len(order[:_LEAST_ROWS])
            for mask in (self._is_known, self._is_divisor)
        )
        is_term &= [name != result for name in self._terms]
        for operation, factors in _FACTORS.items():
            pairs = np.outer(is_term, is_term & is_divisor if operation == RATIO else is_term)
            np.fill_diagonal(pairs, False)
            candidates = np.argwhere(np.triu(pairs) if operation in (SUM, PRODUCT) else pairs).T
            for factor in factors:
                # This is the loosest form: any rounding, in single precision.
                form = Formula(result, operation, ("", ""), factor, unit, _SINGLE_NOISE, "down")
                for first, second in self._survivors(form, candidates, order).T.tolist():
                    terms = self._terms[first], self._terms[second]
                    yield from self._fitted(form._replace(terms=terms))

    def _survivors(self, form: Formula, pairs: Ints, order: Ints) -> Ints:
        """The pairs of terms with which the formula holds in these rows."""
        column, start = self._sample[form.result], 0
        while pairs.size and start < len(order):
            size = max(min(3 * start, _CELLS_AT_ONCE // pairs.size), 1)
            part, start = order[start : start + size], start + size
            first, second = (self._rows[part].take(each, axis=1) for each in pairs)
            pairs = pairs[:, ~_is_off(form, column[part, None], first, second).any(axis=0)]
        return pairs

    def _fitted(self, form: Formula) -> Iterator[Formula]:
        """The formula with the rounding that reproduces the most rows, if it is a rule."""
        storages = [self._features[name].storage for name in form.names]
        is_single = "float32" in storages or form.unit <= _FINE_UNIT
        form = form._replace(noise=_SINGLE_NOISE if is_single else _DOUBLE_NOISE)
        cells = np.array([self._sample[name] for name in form.names])
        cells = cells[:, np.isfinite(cells[0] + form.unrounded(*cells[1:]))]
        if cells.shape[1] < _LEAST_ROWS or _is_off(form, *cells).any():
            return
        results = {name: form._replace(rounding=name).compute(*cells[1:]) for name in ROUNDINGS}
        shares = {n: np.mean(stored(each, storages[0]) == cells[0]) for n, each in results.items()}
        rounding = max(shares, key=shares.__getitem__)
        formula = form._replace(rounding=rounding if shares[rounding] >= _EXACT_SHARE else NEAREST)
        if _is_off(formula, *cells).any():
            return
        for position in range(len(cells)):
            mixed = cells.copy()
            mixed[position] = _mismatched(cells[position])
            if np.count_nonzero(_is_off(formula, *mixed)) < _LEAST_BREAKS:
                return
        yield formula


def _most_natural_first(
    formulas: list[Formula], sample: Columns, features: dict[Hashable, Feature]
) -> tuple[Formula, ...]:
    """The best reading of each rule, then the second best of each, and so on."""
    readings = defaultdict(list)
    for formula in formulas:
        readings[frozenset(formula.names)].append(formula)
    ranked = [
        (rank, formula)
        for each in readings.values()
        for rank, formula in enumerate(sorted(each, key=lambda f: _oddness(f, sample, features)))
    ]
    return tuple(formula for _, formula in sorted(ranked, key=lambda pair: pair[0]))


def _oddness(
    formula: Formula, sample: Columns, features: dict[Hashable, Feature]
) -> tuple[float, ...]:
    """How unlikely it is that the result was computed from the terms, and not one of them from it.

    The signs count in this order: the result says nothing of who a person is; it was rounded; it
    alone is named like a result; it alone can be negative; and the terms are unrelated.
    """
    names = formula.names
    cells = pd.DataFrame(np.column_stack([sample[name] for name in names])).dropna()
    result, first, second = cells.to_numpy().T
    off = abs(result - formula.unrounded(first, second))
    # A rounded column is off its formula by a quarter of a unit on average, and its terms by less.
    # A ratio that was not rounded uses all the digits that there are.
    units_off = off[np.isfinite(off)].mean() / formula.unit if formula.unit else 1
    is_named = [not _WORDS_OF_A_RESULT.isdisjoint(words_of(name)) for name in names]
    is_signed = [features[name].low < 0 for name in names]
    return (
        bool(protected_trait(features[formula.result])),
        0 if formula.is_additive else -round(units_off, 2),
        is_named != [True, False, False],
        is_signed != [True, False, False],
        abs(cells.corr("spearman").to_numpy()[1, 2]),
    )
