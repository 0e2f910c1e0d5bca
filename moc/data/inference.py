"""Build the ``Schema``: work out what kind of feature each column is.

The evidence is the dtypes, the values, the user's hints and the model's encoders. A column that
cannot be a feature, such as a date or an identifier, is held: it reaches the model unchanged.
"""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from moc.common import limits
from moc.common.arrays import MISSING, Ints
from moc.common.checks import as_dict, as_tuple, listing, non_negative, require_known
from moc.common.rounding import precision_of
from moc.data.dummies import dummy_groups
from moc.data.features import NO_DUMMY, Feature, Kind, encode_dummies, encode_numbers
from moc.data.schema import Schema
from moc.data.sentinels import (
    as_stored_codes,
    codes_at_the_ends,
    may_infer_sentinels,
    sentinels_by_column,
)
from moc.data.source import Column, Source
from moc.data.text_cells import is_text

MOST_LEVELS_OF_ANY_TEXT = 20  # With more levels, text that hardly repeats is an identifier.
IDENTIFIER, NESTED = "identifier or free text", "nested values"
_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d{4}|\d\d))([ T]\d\d?:.*)?")
FAR_VALUES = "has frequent values far from the rest"
AMOUNTS_AS_TEXT = (
    'numbers stored as text: convert them with pd.to_numeric(..., errors="coerce") before the model'
)
# A number with a leading zero is a code, not an amount.
_AMOUNT = re.compile(r"[-+(]?[$€£]? ?-?(0|[1-9][\d, ']*)([.,]\d+)*([%$€£)]| [^\d\s]{1,7})?")
# Text holds numbers if this share of its first distinct values are amounts. The rest may be blanks,
# or words for a missing value.
_VALUES_INSPECTED, _SHARE_OF_AMOUNTS = 200, 0.9
_ROWS_FOR_TWO_VALUES = 10  # Fewer rows may be meant to give only the ends of a range.
_NEVER_TWO = "dummies: no row of the data has two of them on"
_TIMES = {"date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"}
_NUMBERS = {"integer", "floating", "mixed-integer-float"}


def infer_schema(
    source: Source,
    *,
    categorical: Any = None,
    ordinal: Any = None,
    steps: Any = None,
    one_hot: Any = None,
    sentinels: Any = None,
    encoded_by: Mapping[Hashable, tuple[str, tuple[Any, ...]]],
    special_codes: Mapping[Hashable, tuple[str, tuple[Any, ...]]] | None = None,
    as_they_are: Collection[Hashable] = (),
    reads_values: bool = True,
) -> Schema:
    """Infer the features of the data. The options up to ``sentinels`` are those of ``Explainer``.

    ``encoded_by`` has the columns that the model takes as categories, each with the name of its
    encoder and the levels that the encoder knows. ``special_codes`` has the numbers that the model
    takes for codes, in the same form. Nothing is inferred for the columns in ``as_they_are``, and
    nothing but sentinels for those with a step.

    Without ``reads_values``, no sentinels or repeated amounts in text are looked for. A checkpoint
    may have been begun that way.
    """
    data, profile, finds_groups = source.rows, source.profile, one_hot is None
    steps = as_dict(steps, "steps", '{"amount": 50}')
    in_equations, as_they_are = {*as_they_are}, {*as_they_are, *steps}
    categorical = as_tuple(categorical)
    ordinal = as_dict(ordinal, "ordinal", '{"size": ["small", "large"]}')
    one_hot = as_dict(one_hot, "one_hot", '{"colour": ["red", "blue"]}')
    groups = {name: as_tuple(columns) for name, columns in one_hot.items()}
    _check_hints(data, categorical, ordinal, groups)
    group_of = {column: name for name, columns in groups.items() for column in columns}
    declared = sentinels_by_column(sentinels, data, group_of)
    encoded_by = {name: each for name, each in encoded_by.items() if name not in as_they_are}
    if profile:
        profile.check_levels([*categorical, *ordinal], encoded_by)
        profile.check_sentinels(declared)

    features: dict[Hashable, Feature] = {}
    held: dict[Hashable, str] = {}
    for name, column in data.items():
        if name in group_of:
            group = group_of[name]
            features[group] = features.get(group) or _one_hot(group, groups[group], source)
            continue
        if profile and name in profile.held:
            held[name] = profile.held[name]
            continue
        known = profile.columns[name] if profile else None
        if (distinct := known.values if known else _distinct_values(column)) is None:
            held[name] = NESTED
            continue
        codes, why = declared.get(name, ()), ""
        if reads_values and may_infer_sentinels(sentinels, name) and name not in in_equations:
            has_levels = name in (*ordinal, *categorical, *encoded_by)
            why, more = _sentinels_of(
                source, distinct, name, codes, special_codes or {}, has_levels
            )
            codes = as_stored_codes([*codes, *more], column.dtype) if more else codes
        if codes:
            distinct = distinct[[value not in codes for value in distinct.tolist()]]
        if name in ordinal:
            feature = _feature_with_levels(name, "ordinal", distinct, as_tuple(ordinal[name]))
        elif name in categorical and len(distinct):
            feature = _feature_with_levels(name, "categorical", distinct)
        elif (not known or distinct.empty) and (reason := _reason_to_hold(distinct, column)):
            held[name] = reason
            continue
        elif reads_values and not known and name not in encoded_by and _are_amounts(distinct):
            held[name] = AMOUNTS_AS_TEXT
            continue
        else:
            feature = _infer(name, distinct, known)
            if name in encoded_by:
                feature = _as_encoded(feature, distinct, *encoded_by[name])
            elif name not in as_they_are and _is_two_valued(feature, distinct, column, known):
                feature = replace(feature, is_two_valued=True)
        note = "; ".join(filter(None, [feature.source, why]))
        features[name] = replace(feature, sentinels=codes, source=note)
    if not features and not profile:
        amounts = (name for name, reason in held.items() if reason == AMOUNTS_AS_TEXT)
        features = {name: each for name in amounts if (each := _in_order_of_size(name, data[name]))}
        held = {name: reason for name, reason in held.items() if name not in features}
    if not features:
        raise ValueError(
            f"No column can be changed: {held}. Name text columns in categorical=[...] "
            "to have their values treated as levels."
        )
    if finds_groups:
        features = _with_dummies_grouped(features, source, {*as_they_are, *categorical, *ordinal})

    template = data.iloc[:0].reset_index(drop=True).copy()
    schema = Schema(template, tuple(features.values()), held, source.container)
    for name, step in steps.items():
        feature = schema.features[schema.position(name, "steps")]
        features[name] = _with_step(feature, non_negative(step, f"steps[{name!r}]"))
    return replace(schema, features=tuple(features.values()))


def _check_hints(
    data: pd.DataFrame,
    categorical: tuple[Hashable, ...],
    ordinal: dict[Hashable, Any],
    groups: dict[Hashable, tuple[Hashable, ...]],
) -> None:
    dummies = [column for columns in groups.values() for column in columns]
    hints = {"categorical": dict.fromkeys(categorical), "ordinal": ordinal, "one_hot": dummies}
    for option, names in hints.items():
        for name in names:
            require_known(name, data.columns, "column", option)
    mentions = Counter(name for names in hints.values() for name in names)
    if twice := [name for name, count in mentions.items() if count > 1]:
        raise ValueError(
            f"{listing(twice)} may be named only once among categorical, ordinal and one_hot."
        )
    for name, columns in groups.items():
        if not columns or (name in data.columns and name not in columns):
            raise ValueError(
                f"one_hot[{name!r}] needs at least one column, and a name that no other column has."
            )


def _distinct_values(column: pd.Series) -> pd.Series | None:
    """The distinct values, which are all that inference needs; None if the cells are nested."""
    try:
        return pd.Series(column.unique(), dtype=column.dtype).dropna()
    except (TypeError, NotImplementedError):
        return None


def _reason_to_hold(distinct: pd.Series, column: pd.Series) -> str | None:
    """Why the column cannot be a feature, or None if it can."""
    if not len(distinct):
        return "empty"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    content = types.infer_dtype(distinct)
    if content in _TIMES:
        return "date or time"
    if content in _NUMBERS or content == "boolean":
        return None
    if all(isinstance(value, str) and _DATE.fullmatch(value) for value in distinct):
        return "date or time"
    if len(distinct) > MOST_LEVELS_OF_ANY_TEXT and len(distinct) > column.count() / 2:
        return AMOUNTS_AS_TEXT if _spell_amounts(distinct) else IDENTIFIER
    return None


def _spell_amounts(distinct: pd.Series) -> bool:
    words = (str(value).strip() for value in distinct[:_VALUES_INSPECTED])
    return bool(np.mean([bool(_AMOUNT.fullmatch(word)) for word in words]) > _SHARE_OF_AMOUNTS)


def _are_amounts(distinct: pd.Series) -> bool:
    """Whether text that repeats is amounts. Digits of one length are codes, like postcodes."""
    if len(distinct) <= MOST_LEVELS_OF_ANY_TEXT or distinct.dtype == "category":
        return False
    if not (is_text(distinct) and _spell_amounts(distinct)):
        return False
    return not (distinct.str.isdigit().all() and distinct.str.len().nunique() == 1)


def _in_order_of_size(name: Hashable, column: pd.Series) -> Feature | None:
    """Amounts in text as ordered levels; None unless each is a plain number with at most a unit."""
    distinct = column.dropna().drop_duplicates()
    sizes = pd.to_numeric(distinct.astype(str).str.strip("%$€£ "), errors="coerce")
    if sizes.hasnans or len(distinct) > column.count() / 2:
        return None
    levels = tuple(distinct.iloc[sizes.argsort(kind="stable")])
    feature = _feature_with_levels(name, "ordinal", distinct, levels)
    return replace(feature, source="numbers stored as text, in order, as nothing else can change")


def _sentinels_of(
    source: Source,
    distinct: pd.Series,
    name: Hashable,
    declared: tuple[Any, ...],
    special_codes: Mapping[Hashable, tuple[str, tuple[Any, ...]]],
    has_levels: bool,
) -> tuple[str, list[Any]]:
    """Why the column has further sentinels than the declared ones, and those."""
    if distinct.dtype == "category" or types.infer_dtype(distinct) not in _NUMBERS:
        return "", []
    lister, listed = special_codes.get(name, ("", ()))
    listed = as_stored_codes(listed, distinct.dtype)
    seen = list(source.profile.sentinels.get(name, ())) if source.profile else []
    if not (source.profile or has_levels):
        seen = codes_at_the_ends(source.rows[name], distinct[~distinct.isin([*declared, *listed])])
    more = [code for code in (*listed, *seen) if code not in declared]
    why = f"has codes of the model's {lister}" if listed else FAR_VALUES
    return why * bool(more), more


def _is_two_valued(
    feature: Feature, distinct: pd.Series, column: pd.Series, known: Column | None
) -> bool:
    if not feature.is_number or len(distinct) != 2 or feature.has_two_values:
        return False
    return known.is_complete if known else column.count() >= _ROWS_FOR_TWO_VALUES


def _infer(name: Hashable, distinct: pd.Series, known: Column | None) -> Feature:
    """The feature for a column without hints. ``known`` is its profile, if there are no records."""
    if isinstance(distinct.dtype, pd.CategoricalDtype):
        return _feature_with_levels(
            name, "ordinal" if distinct.dtype.ordered else "categorical", distinct
        )
    content = types.infer_dtype(distinct)
    if content == "boolean":
        return _feature_with_levels(name, "boolean", distinct, (False, True))
    step = known.step if known else None
    # A dict of ranges and levels may list numbers as levels.
    if content not in _NUMBERS or (known and step is None):
        return _feature_with_levels(name, "categorical", distinct)
    dtype = np.dtype(getattr(distinct.dtype, "numpy_dtype", distinct.dtype))
    storage = dtype.name if dtype.kind in "iuf" else "int64" if content == "integer" else "float64"
    values = encode_numbers(distinct, name)
    step = precision_of(values, storage) if step is None else step
    return Feature(
        name,
        "integer" if step == 1 else "real",
        (name,),
        low=float(values.min()),
        high=float(values.max()),
        step=step,
        precision=step,
        storage=storage,
    )


def _as_encoded(
    feature: Feature, distinct: pd.Series, encoder: str, known: tuple[Any, ...]
) -> Feature:
    """Adapt a feature to the model's encoder, which takes it as a category.

    Numbers become levels. Levels that the encoder does not know are marked as unseen, so that they
    are never proposed.
    """
    source = f"a category to the model's {encoder}"
    if feature.is_number:
        feature = replace(
            _feature_with_levels(feature.name, "categorical", distinct), source=source
        )
    unknown = set(distinct.tolist()) - set(known)
    if not 0 < len(unknown) < len(distinct):
        return feature
    codes = [code for code, level in enumerate(feature.levels) if level in unknown]
    source += f", which does not know {listing([feature.levels[code] for code in codes])}"
    return replace(feature, unseen=tuple(sorted({*feature.unseen, *codes})), source=source)


def _feature_with_levels(
    name: Hashable, kind: Kind, distinct: pd.Series, levels: tuple[Any, ...] | None = None
) -> Feature:
    found = distinct.tolist()
    limits.enforce(len(found), limits.LEVELS, f"levels in {name!r}", "Merge the rare ones.")
    if levels is None and isinstance(distinct.dtype, pd.CategoricalDtype):
        levels = tuple(distinct.dtype.categories.tolist())
    elif levels is None:
        levels = tuple(pd.factorize(pd.Series(found, dtype=object), sort=True)[1].tolist())
    declared, seen = set(levels), set(found)
    if len(declared) < len(levels):
        raise ValueError(f"ordinal[{name!r}] lists a level twice: {listing(levels)}.")
    if unlisted := [level for level in found if level not in declared]:
        raise ValueError(
            f"ordinal[{name!r}] leaves out {listing(unlisted)}. List every level, lowest first."
        )
    unseen = tuple(code for code, level in enumerate(levels) if level not in seen)
    return Feature(name, kind, (name,), levels, unseen, high=len(levels) - 1.0)


def _one_hot(name: Hashable, columns: tuple[Hashable, ...], source: Source) -> Feature:
    codes = encode_dummies(source.rows, columns, name)
    counts = np.bincount(codes[codes != MISSING].astype(int), minlength=len(columns) + 1)
    if profile := source.profile:  # A rare level may occur in no prototype.
        known = [profile.columns.get(column) for column in columns]
        counts[:-1] += [bool(each and 1 in each.values.tolist()) for each in known]
        counts[-1] += sum(d.counts[-1] for d in profile.dummies if {*d.columns} == {*columns})
    return _group(name, columns, counts)


def _group(name: Hashable, columns: tuple[Hashable, ...], counts: Ints) -> Feature:
    unseen = tuple(np.flatnonzero(counts == 0).tolist())
    return Feature(name, "one-hot", columns, (*columns, NO_DUMMY), unseen, high=float(len(columns)))


def _with_dummies_grouped(
    features: dict[Hashable, Feature], source: Source, declared: set[Hashable]
) -> dict[Hashable, Feature]:
    """Replace each inferred group of flags by one feature, unless it has a ``declared`` column."""
    data, profile = source.rows, source.profile
    flags = [name for name, f in features.items() if _is_flag(f) and not data[name].hasnans]
    group_of: dict[Hashable, Feature] = {}
    for name, columns, counts in profile.dummies if profile else dummy_groups(data, flags):
        if declared.isdisjoint(columns) and features.keys() >= {*columns}:
            group = _group(name, columns, np.array(counts))
            group_of |= dict.fromkeys(columns, replace(group, source=_NEVER_TWO))
    grouped = (group_of.get(name, feature) for name, feature in features.items())
    return {feature.name: feature for feature in grouped}


def _is_flag(feature: Feature) -> bool:
    if feature.kind == "integer":
        return feature.low >= 0 and feature.high <= 1
    return feature.kind == "boolean" or (feature.is_code and {*feature.levels} <= {0, 1})


def _with_step(feature: Feature, step: float) -> Feature:
    if not feature.is_number:
        raise ValueError(f"steps: {feature.name!r} is {feature.kind}; only numbers have steps.")
    if np.dtype(feature.storage).kind != "f":
        if not step.is_integer():
            raise ValueError(
                f"steps: {feature.name!r} has dtype {feature.storage}, which cannot hold multiples "
                f"of {step}. Use a whole step, or make the column a float."
            )
        return replace(feature, step=max(step, 1.0))
    precision = min(step, feature.precision)
    kind: Kind = "integer" if precision == 1 and step.is_integer() else "real"
    return replace(feature, kind=kind, step=step, precision=precision)
