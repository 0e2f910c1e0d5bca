"""The columns by which people are grouped: the conditions on each, and its groups."""

import keyword
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.common.checks import as_tuple, require_known
from moc.common.numerals import in_full
from moc.common.rounding import decade
from moc.data.dataset import FEW_RECORDS
from moc.data.features import NO_DUMMY, Feature
from moc.data.inference import infer_schema
from moc.data.protected import protected_trait
from moc.data.schema import Schema
from moc.data.source import as_source
from moc.data.text_cells import as_levels, folded, is_text
from moc.views.review.words import named

_PARTS = 20  # A condition may cut a number at each twentieth of the people.
_BANDS = 4  # A protected number, such as age, is shown in quarters.
_MOST_GROUPS = 12
OTHERS = "all others"


class Condition(NamedTuple):
    """A test of one column."""

    column: "Column"
    words: str
    query: str  # for ``DataFrame.query``
    holds: Mask  # per person


@dataclass(frozen=True, eq=False)
class Column:
    """One feature's values for some people. ``table`` has their cells as the user spelt them."""

    feature: Feature
    codes: Floats
    table: pd.DataFrame
    is_protected: bool = False

    def conditions(self, among: Mask) -> Iterator[Condition]:
        """The tests that set enough of these people apart. Only their values choose the cuts."""
        codes, name = self.codes, named(self.feature.name)
        is_known, seen = codes != MISSING, codes[among]
        if (seen == MISSING).sum() >= FEW_RECORDS:
            query = self._is_missing()
            yield Condition(self, f"{name} is missing", query, ~is_known)
            yield Condition(self, f"{name} is not missing", f"not {query}", is_known)
        if self._has_order:
            for cut in self._cuts(seen, _PARTS):
                sides = ("at most", "<=", codes <= cut), ("above", ">", is_known & (codes > cut))
                for words, sign, holds in sides:
                    query = self._compared(sign, cut) if self.feature.is_number else self._in(holds)
                    yield Condition(self, f"{name} is {words} {self.word(cut)}", query, holds)
            return
        levels, counts = np.unique(seen[seen != MISSING], return_counts=True)
        for code in levels[counts >= FEW_RECORDS]:
            query, word = self._in(holds := codes == code), self.word(code)
            yield Condition(self, f"{name} is {word}", query, holds)
            if len(np.unique(codes)) > 2:
                yield Condition(self, f"{name} is not {word}", f"not ({query})", ~holds)

    def groups(self) -> dict[str, Mask]:
        """Everyone in a few groups by level or band. Those that are too small are joined."""
        codes, is_known = self.codes, self.codes != MISSING
        if self.feature.is_number and len(np.unique(codes[is_known])) > _MOST_GROUPS:
            cuts = self._cuts(codes, _BANDS)
            names = map(self._band, [None, *cuts], [*cuts, None])
            groups = [(n, is_known & (cuts.searchsorted(codes) == i)) for i, n in enumerate(names)]
        else:
            groups = [(self.word(code), codes == code) for code in np.unique(codes[is_known])]
        groups.append(("missing", ~is_known))
        sizes = np.array([holds.sum() for _, holds in groups])
        kept = [
            i for i in np.argsort(-sizes, kind="stable")[:_MOST_GROUPS] if sizes[i] >= FEW_RECORDS
        ]
        name = OTHERS
        if kept and 0 < len(codes) - sizes[kept].sum() < FEW_RECORDS:
            name = f"{groups[kept.pop()][0]} or rarer"
        shown = dict(groups[i] for i in sorted(kept))
        rest = ~np.any([np.zeros_like(is_known), *shown.values()], axis=0)
        return shown | ({name: rest} if rest.any() else {})

    def bins(self) -> Ints:
        """For each person, the number of their level, or of their part of a number's range."""
        codes = self.codes
        if self.feature.is_number:
            codes = np.where(codes == MISSING, -1, self._cuts(codes, _PARTS).searchsorted(codes))
        return np.unique(codes, return_inverse=True)[1]

    def word(self, code: float) -> str:
        feature = self.feature
        if feature.is_number:
            value = feature.value(code)
            return str(value) if feature.looks_like_years else in_full(value)
        if code < len(feature.levels):
            return str(feature.short_levels.get(level := feature.value(code), level))
        cells = self.table[list(feature.columns)][self.codes == code]
        return ", ".join(map(str, cells.iloc[0]))

    @cached_property
    def _has_order(self) -> bool:
        n_values = len(np.unique(self.codes[self.codes != MISSING]))
        return self.feature.is_ordered and n_values > 2

    def _cuts(self, codes: Floats, n_parts: int) -> Floats:
        """Round values that split the codes into about equal parts."""
        known = np.sort(codes[codes != MISSING])
        if len(known) < 2 * FEW_RECORDS:
            return known[:0]
        cuts = np.unique(known)
        if len(cuts) > n_parts:
            # A value that most people share must not take all the cuts.
            counts = np.minimum(np.unique(known, return_counts=True)[1], len(known) / n_parts)
            shares = np.linspace(0, counts.sum(), n_parts + 1)[1:-1]
            cuts = np.unique(cuts[counts.cumsum().searchsorted(shares)])
        if self.feature.is_number and len(cuts) > 1:
            room = np.minimum(np.diff(cuts, prepend=-np.inf), np.diff(cuts, append=np.inf))
            cuts = np.unique(
                [round(c, -decade(r)) for c, r in zip(cuts.tolist(), room, strict=True)]
            )
            cuts = cuts.astype(self.feature.storage if "float" in self.feature.storage else float)
        n_below = known.searchsorted(cuts, "right")
        return cuts[np.minimum(n_below, len(known) - n_below) >= FEW_RECORDS].astype(float)

    def _band(self, above: float | None, up_to: float | None) -> str:
        if above is None:
            return "known" if up_to is None else f"at most {self.word(up_to)}"
        if up_to is None:
            return f"above {self.word(above)}"
        if self.feature.kind == "integer":
            return f"{self.word(above + 1)} to {self.word(up_to)}"
        return f"above {self.word(above)} and at most {self.word(up_to)}"

    def _is_missing(self) -> str:
        name = _quoted(self.feature.columns[0])
        codes = [*map(_plain, self.feature.sentinels)]
        return f"({name}.isna() or {name} in {codes})" if codes else f"{name}.isna()"

    def _compared(self, sign: str, cut: float) -> str:
        feature, name = self.feature, _quoted(self.feature.name)
        if not pd.api.types.is_numeric_dtype(self.table[feature.name]):
            name += ".astype('float')"
        codes = f" and {name} not in {[*map(_plain, feature.sentinels)]}" * bool(feature.sentinels)
        return f"{name} {sign} {feature.value(cut)!r}{codes}"

    def _in(self, holds: Mask) -> str:
        """The query for the cells that these people have."""
        cells = self.table[list(self.feature.columns)][holds].drop_duplicates()
        if self.feature.kind == "one-hot":
            dummies = cells.iloc[0].astype(float)
            is_plain = (
                dummies.sum(skipna=False) == 1 and self.word(self.codes[holds][0]) != NO_DUMMY
            )
            shown = dummies[dummies == 1] if is_plain else dummies.dropna()
            return " and ".join(f"{_quoted(name)} == {cell:g}" for name, cell in shown.items())
        name, values = _quoted(self.feature.name), [*map(_plain, cells.iloc[:, 0])]
        if not all(isinstance(value, str | int | float) for value in values):
            name, values = f"{name}.astype('str')", cells.iloc[:, 0].astype(str).tolist()
        # Beside pandas' NA, "==" gives NA, which "not" would then leave out.
        has_gaps = not isinstance(values[0], str) and self.table[self.feature.name].hasnans
        if values[1:] or has_gaps:
            return f"{name} in {sorted(values, key=str)}"
        return f"{name} == {values[0]!r}"


def protected_features(protected: Any, rows: pd.DataFrame, schema: Schema) -> list[Feature]:
    """The features that the user named, or else those that are recognised.

    A column of the rows that the model does not take may be one too.
    """
    features = list(schema.features)
    is_extra = ~(rows.columns.isin(schema.template.columns) | rows.columns.duplicated())
    with suppress(ValueError):  # There may be no such column, or none that people can share.
        extra = as_source(_in_one_spelling(rows.loc[:, is_extra].infer_objects()))
        features += infer_schema(extra, encoded_by={}).features
    if protected is None:
        return [feature for feature in features if protected_trait(feature)]
    by_name = {name: f for f in features for name in (*f.columns, f.name)}
    for name in (names := as_tuple(protected)):
        if name in rows.columns and name not in by_name:
            raise ValueError(
                f"protected: {name!r} forms no groups, as it holds dates, identifiers or nothing. "
                "Add a column with a few levels or with numbers, and name that."
            )
        require_known(name, by_name, "column", "protected")
    return list(dict.fromkeys(by_name[name] for name in names))


def columns_of(rows: pd.DataFrame, schema: Schema, protected: list[Feature]) -> list[Column]:
    """The schema's features in their order, and then the other protected ones."""
    respelt = schema.respelt(rows)
    columns = [
        Column(each, each.encode(respelt), rows, each in protected) for each in schema.features
    ]
    for each in (each for each in protected if each not in schema.features):
        codes = each.encode(_in_one_spelling(rows[list(each.columns)]))
        columns.append(Column(each, codes, rows, is_protected=True))
    return columns


def _in_one_spelling(table: pd.DataFrame) -> pd.DataFrame:
    """Words that differ only in case or spaces become the commonest of them."""
    table = table.copy()
    for name in (name for name in table if is_text(table[name])):
        spellings = table[name].dropna().str.strip().value_counts().index.to_series()
        levels = spellings[~spellings.map(folded).duplicated()]
        table[name] = as_levels(table[name].astype(object), levels, missing_in_text=False)
    return table


def _quoted(name: Hashable) -> str:
    text = str(name)
    is_bare = text.isidentifier() and text.isascii() and not keyword.iskeyword(text)
    return text if is_bare else f"`{text.replace('`', '``')}`"


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
