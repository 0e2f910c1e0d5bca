"""``moc.prototypes``: a small table of typical rows that takes the place of the records.

The records are split into groups of similar ones, and each group gives one row. The table also
carries a profile of each column, which ``source.py`` reads back.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np
import pandas as pd

from moc.common.arrays import MISSING, Floats, Ints, Mask
from moc.common.checks import as_seed, whole_number
from moc.data.dummies import Dummies
from moc.data.inference import infer_schema
from moc.data.rare_values import held_cells, unshared_columns, without_rare_values
from moc.data.rule_inference import infer_rules
from moc.data.schema import Schema
from moc.data.source import FORMAT, Profile, Source, with_profile
from moc.data.tables import assemble, read_data
from moc.data.value_counts import ValueCounts

_MOST_ROWS = 2000  # More prototypes would hardly change an answer.
# A prototype that equals a rare record gets this many tries with a cell from its own group, and
# then as many with a cell from any record.
_TRIES = 30
_ROWS_TO_CHOOSE_A_CUT = 128
_ROWS_FOR_RANKS = 4096  # rows that are sampled to estimate each value's percentile
_LEAST_SHARE = 0.1  # the least share of rows on either side of a cut, which bounds the depth


def prototypes(
    data: Any,
    *,
    min_size: int = 10,
    sentinels: Sequence[float] | Mapping[Any, Any] | None = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """A small table to use as an explainer's ``data``, so that it holds no records.

    Each row is the typical one of a group of similar records, and equals none that occurs fewer
    than ``min_size`` times. The frame's ``attrs`` keep each column's range, step, levels and
    percentiles, without what fewer than ``min_size`` records share or pass, and the rules that all
    records keep. This is aggregation, not differential privacy: it guarantees nothing against
    inference.

    Parameters
    ----------
    data
        The training features, as a pandas or polars frame or an array.
    min_size
        The fewest records that a row stands for. In a large table they are more.
    sentinels
        As for ``Explainer``, which then knows them too. They are kept out of the means.
    random_state
        The same seed gives the same table.

    Returns
    -------
    DataFrame of at most 2,000 rows, with the columns and dtypes of the data
        Save it by pickle or as Parquet, which keep ``attrs``. It is a pandas frame even if the
        data was not; the model still gets tables of the data's kind.

    Examples
    --------
    >>> import moc
    >>> X, y = moc.datasets.load_credit()
    >>> few = moc.prototypes(X, min_size=20)
    >>> len(few) <= len(X) / 20 and few.dtypes.equals(X.dtypes)
    True
    """
    min_size = whole_number(min_size, "min_size", at_least=2)
    rng, (frame, container) = np.random.default_rng(as_seed(random_state)), read_data(data)
    if FORMAT in getattr(data, "attrs", ()):
        raise ValueError("data is prototypes already. Pass the records.")
    if len(frame) < min_size:
        raise ValueError(
            f"data has {len(frame)} rows, fewer than min_size ({min_size}). Lower it, or give the "
            "explainer a dict of ranges and levels as data."
        )
    source = Source(frame, container)
    schema = infer_schema(source, sentinels=sentinels, encoded_by={})
    codes = {feature.name: feature.sentinels for feature in schema.features if feature.sentinels}
    rules = infer_rules(schema, schema.encode(frame))
    # Here the codes stay numbers, since the rows must keep them apart.
    schema = infer_schema(source, sentinels=(), encoded_by={})
    records = schema.encode(frame)
    shared = without_rare_values(frame, records, schema, codes, min_size)
    rows, group_of, is_copy, value_counts = _typical_rows(
        records, shared, schema, codes, min_size, rng
    )
    if is_copy.all():
        raise ValueError(
            f"Every typical row equals a record that occurs fewer than min_size ({min_size}) "
            "times. Lower it, or give the explainer a dict of ranges and levels as data."
        )

    held = schema.held | unshared_columns(frame, schema, min_size)
    held |= {name: "empty" for name, column in shared.items() if column.isna().all()}
    cells = {
        name: held_cells(shared[name], why, group_of, min_size)[~is_copy]
        for name, why in held.items()
    }
    profile, dummies = {}, []
    for j, (feature, counter) in enumerate(zip(schema.features, value_counts, strict=True)):
        for name in (name for name in feature.columns if name not in held):
            cells[name] = counter.cells(shared[name], rows[~is_copy, j])
            profile[name] = counter.profile(shared[name])
        if feature.kind == "one-hot":
            counts = np.bincount(feature.encode(shared).astype(int), minlength=len(feature.levels))
            dummies.append(Dummies(str(feature.name), feature.columns, counts.tolist()))
    table = assemble([cells[name] for name in frame.columns], frame.columns)
    return with_profile(table, container, Profile(profile, held, tuple(dummies), codes, rules))


def _typical_rows(
    records: Floats,
    shared: pd.DataFrame,
    schema: Schema,
    codes: Mapping[Hashable, tuple[Any, ...]],
    min_size: int,
    rng: np.random.Generator,
) -> tuple[Floats, Ints, Mask, list[ValueCounts]]:
    """A row for each group, each record's group, which rows are rare records, and the counts.

    ``shared`` is the table of the ``records`` without its rare values.
    """
    encoded = schema.encode(shared)
    size = max(min_size, -(-len(records) // _MOST_ROWS))
    groups = list(groups_of(encoded, schema.is_ordered, size, rng))
    group_of = np.empty(len(records), dtype=np.int64)
    group_of[np.concatenate(groups)] = np.repeat(range(len(groups)), [len(g) for g in groups])
    value_counts = [
        ValueCounts(f, encoded[:, j], min_size, codes.get(f.name, ()))
        for j, f in enumerate(schema.features)
    ]
    hashes, counts = np.unique(_hashes(records), return_counts=True)
    rare = pd.Index(hashes[counts < min_size])
    typical = np.column_stack([counter.typical(group_of) for counter in value_counts])
    rows, is_copy = _unlike_rare_records(typical, rare, encoded, groups, value_counts, rng)
    for j, counter in enumerate(value_counts):
        _show_each_of(counter.outline, rows, j, is_copy, rare, encoded[:, j], group_of)
    return rows, group_of, is_copy, value_counts


def _show_each_of(
    values: Floats,
    rows: Floats,
    j: int,
    is_copy: Mask,
    rare: pd.Index,
    column: Floats,
    group_of: Ints,
) -> None:
    """Put each value that feature ``j`` lacks into a row, so that the rows alone show the range.

    It goes to the group that has most records with it, unless that would hide another of the values
    or make a rare record.
    """
    for value in np.setdiff1d(values, rows[~is_copy, j]):
        _, ranks, counts = np.unique(rows[:, j], return_inverse=True, return_counts=True)
        is_needed = np.isin(rows[:, j], values) & (counts[ranks] == 1)
        n_records = np.bincount(group_of[column == value], minlength=len(rows))
        order = np.argsort(-n_records, kind="stable")
        order = order[((n_records > 0) & ~(is_copy | is_needed))[order]]
        altered = rows[order]
        altered[:, j] = value
        rows[order[rare.get_indexer(_hashes(altered)) < 0][:1], j] = value


def groups_of(
    rows: Floats, is_ordered: Mask, size: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Yield groups of similar rows, as at least ``size`` positions and fewer than twice that.

    Each part is cut in two along the feature that varies most in it, as in a k-d tree. Numbers vary
    by percentile, so that a skewed one counts as much as any other.
    """
    keys = np.empty(rows.shape, dtype=np.float32)
    for j, column in enumerate(rows.T):
        if is_ordered[j]:
            ranks = np.sort(rng.choice(column, _ROWS_FOR_RANKS))
            keys[:, j] = np.searchsorted(ranks, column) / _ROWS_FOR_RANKS + (column == MISSING)
        else:
            keys[:, j] = np.where(column == MISSING, -1, column)
    parts = [rng.permutation(len(rows))]
    while parts:
        if len(part := parts.pop()) < 2 * size:
            yield part
            continue
        sample = keys[rng.choice(part, min(len(part), _ROWS_TO_CHOOSE_A_CUT), replace=False)]
        j = int(np.where(is_ordered, sample, sample == sample[0]).var(axis=0).argmax())
        key = keys[part, j] if is_ordered[j] else 1.0 * (keys[part, j] == sample[0, j])
        order = np.argsort(key, kind="stable")
        parts += np.split(part[order], [_cut(key[order], size)])


def _cut(keys: Floats, size: int) -> int:
    """Where to split sorted keys: near the middle, and if possible where the value changes."""
    least = max(size, int(_LEAST_SHARE * len(keys)))
    places = np.arange(least, len(keys) - least + 1)
    changes = places[keys[places] != keys[places - 1]]
    places = changes if len(changes) else places
    return int(places[abs(places - len(keys) / 2).argmin()])


def _unlike_rare_records(
    typical: Floats,
    rare: pd.Index,
    records: Floats,
    groups: list[Ints],
    value_counts: list[ValueCounts],
    rng: np.random.Generator,
) -> tuple[Floats, Mask]:
    """Alter each typical row that equals a rare record, by giving it a cell of another record.

    ``rare`` has those records' hashes. Returns the rows, and which of them still equal one.
    """
    rows, is_copy = typical.copy(), rare.get_indexer(_hashes(typical)) >= 0
    finest_first = np.argsort([-len(counter.values) for counter in value_counts], kind="stable")
    for attempt, j in enumerate(islice(cycle(np.repeat(finest_first, 3)), 2 * _TRIES)):
        if not len(copies := np.flatnonzero(is_copy)):
            break
        members = np.array(
            [rng.choice(groups[i] if attempt < _TRIES else len(records)) for i in copies]
        )
        rows[copies] = typical[copies]
        rows[copies, j] = np.where(
            value_counts[j].is_shared(members), records[members, j], typical[copies, j]
        )
        is_copy[copies] = rare.get_indexer(_hashes(rows[copies])) >= 0
    return rows, is_copy


def _hashes(rows: Floats) -> Any:
    unsigned_zeros = pd.DataFrame(rows + 0.0, copy=False)
    return pd.util.hash_pandas_object(unsigned_zeros, index=False).to_numpy()
