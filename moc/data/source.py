"""The explainer's ``data``: records, prototypes, or a dict of ranges and levels.

Without the records, a profile says what is known of each column.
"""

import math
import warnings
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from moc.common import limits
from moc.common.arrays import Ints
from moc.common.checks import as_tuple, listing
from moc.common.envelope import seal, unseal
from moc.common.json_cells import dump_cell, dump_cells, load_cell, load_cells
from moc.data.dummies import Dummies
from moc.data.rules import Formula, Order, Rules
from moc.data.schema import Schema
from moc.data.tables import Container, assemble, cast, read_data, values_of
from moc.data.text_cells import parse

N_MADE_UP = 1000  # This many made-up rows give each percentile to a tenth of a point.
_FORMS = 'Give a range such as (18, 90), or a list of levels such as ["rent", "own"].'
FORMAT, VERSION = "moc.prototypes", 1


class Column(NamedTuple):
    """What is known about one column when the records are absent."""

    values: pd.Series  # distinct values in the column's dtype; numbers ascend and include both ends
    counts: Ints  # the number of records that each value stands for
    step: float | None = None  # None unless the column is a number
    is_complete: bool = True  # whether the column has no other values
    averaged: tuple[float, ...] = ()  # the least and the greatest value that went into a mean


@dataclass(frozen=True, eq=False)
class Profile:
    """What is known about the columns when the records are absent.

    ``held`` has the columns that are no features, each with the reason. ``sentinels`` has the codes
    that were declared or found when the records were at hand, and ``rules`` what they all kept.
    """

    columns: dict[Hashable, Column]
    held: dict[Hashable, str]
    dummies: tuple[Dummies, ...] = ()
    sentinels: dict[Hashable, tuple[Any, ...]] = field(default_factory=dict)
    rules: Rules = field(default_factory=Rules)

    def check_levels(self, named: Collection[Hashable], encoded: Collection[Hashable]) -> None:
        """Raise if the user or the model takes a column as a category, but it lacks levels."""
        numbers = [name for name, column in self.columns.items() if not column.is_complete]
        unknown = [name for name in numbers if name in named or name in encoded]
        if unknown := unknown + [name for name in self.held if name in named]:
            raise ValueError(
                f"{listing(unknown)} is a category to you or to the model, but data lacks some of "
                "its levels. List them in a dict, or give it a category dtype before prototypes()."
            )

    def check_sentinels(self, codes: Mapping[Hashable, tuple[Any, ...]]) -> None:
        """Raise if ``prototypes`` averaged a sentinel into its rows, as if it were an amount."""
        for name, column in self.columns.items():
            if mixed := [code for code in codes.get(name, ()) if code in column.averaged]:
                raise ValueError(
                    f"sentinels: {mixed[0]} is so rare in {name!r} that prototypes() averaged it "
                    "as an amount. Pass sentinels= to prototypes() too."
                )


@dataclass(frozen=True, eq=False)
class Source:
    """The explainer's ``data`` in one form.

    Records have no profile. Prototypes have rows and a profile, and a dict has a profile and no
    rows.
    """

    rows: pd.DataFrame
    container: Container
    profile: Profile | None = None

    def made_up(self, schema: Schema | None = None) -> pd.DataFrame:
        """Synthetic rows, whose columns are independent and distributed as the profile says.

        With a schema, no two dummies of a group are on together.
        """
        assert self.profile is not None
        rng, cells = np.random.default_rng(0), {}
        for name, own in self.rows.items():
            if (column := self.profile.columns.get(name)) is None:
                cells[name] = values_of(own).take(np.arange(N_MADE_UP) % len(own))
            else:
                positions = rng.permutation(_proportional_positions(column.counts))
                cells[name] = values_of(column.values).take(positions)
        if schema is not None:
            for group in (feature for feature in schema.features if feature.kind == "one-hot"):
                codes = rng.choice(group.seen_codes, N_MADE_UP).astype(np.intp)
                cells |= {name: schema.level_cells[name].take(codes) for name in group.columns}
        return assemble(list(cells.values()), self.rows.columns)


def as_source(data: Any) -> Source:
    if isinstance(data, Mapping):
        return declared(data)
    frame, container = read_data(data)
    if not isinstance(data, pd.DataFrame) or FORMAT not in data.attrs:
        return Source(_without_the_mark(frame), container)
    stored, _ = unseal(data.attrs[FORMAT], FORMAT, VERSION)
    frame.attrs = {}
    held = {name: why for name, why in load_cells(stored["held"]) if name in frame.columns}
    by_name = {load_cell(column["name"]): column for column in stored["columns"]}
    columns = {
        n: _load_column(by_name.get(n), cells) for n, cells in frame.items() if n not in held
    }
    dummies = tuple(Dummies(*group) for group in load_cells(stored["dummies"]))
    sentinels = dict(load_cells(stored.get("sentinels", [])))
    container = Container(stored["kind"], bytes.fromhex(stored["polars_layout"]))
    rules = Rules(
        tuple(Formula(*each) for each in load_cells(stored.get("formulas", []))),
        tuple(Order(*each) for each in load_cells(stored.get("orders", []))),
    )
    return Source(frame, container, Profile(columns, held, dummies, sentinels, rules))


def declared(given: Mapping[Hashable, Any]) -> Source:
    """The source for a dict of ``{column: (low, high) or [levels]}``."""
    if not given:
        raise ValueError(f"data is an empty dict, but needs an entry for each column. {_FORMS}")
    limits.enforce(len(given), limits.COLUMNS, "columns", "Explain a model with fewer features.")
    columns = {name: _declared_column(each, f"data[{name!r}]") for name, each in given.items()}
    no_cells = [values_of(column.values)[:0] for column in columns.values()]
    template = assemble(no_cells, pd.Index(list(columns)))
    return Source(template, Container("pandas"), Profile(columns, held={}))


def with_profile(table: pd.DataFrame, container: Container, profile: Profile) -> pd.DataFrame:
    """Store the profile in the table's ``attrs``.

    It is stored as text, since pandas copies ``attrs`` in every operation, and Parquet takes only
    JSON.
    """
    content = {
        "kind": container.kind,
        "polars_layout": container.polars_layout.hex(),
        "columns": [
            {
                "name": dump_cell(name),
                "values": dump_cells(column.values),
                "counts": column.counts.tolist(),
                "step": column.step,
                "is_complete": column.is_complete,
                "averaged": list(column.averaged),
            }
            for name, column in profile.columns.items()
        ],
        "held": dump_cells(profile.held.items()),
        "dummies": dump_cells(profile.dummies),
    }
    if profile.sentinels:
        content["sentinels"] = dump_cells(profile.sentinels.items())
    content |= {name: dump_cells(each) for name, each in profile.rules._asdict().items() if each}
    table.index.name = FORMAT  # If a file keeps the index but not the attrs, this shows the loss.
    table.attrs = {FORMAT: seal(FORMAT, VERSION, content)}
    return table


def no_rows_for(purpose: str) -> ValueError:
    return ValueError(
        f"The explainer's data is a dict with no rows, and it takes rows to {purpose}. Pass the "
        "training table as data, or moc.prototypes() of it."
    )


def _without_the_mark(frame: pd.DataFrame) -> pd.DataFrame:
    if FORMAT in (frame.index.name, *frame.columns):
        warnings.warn(
            "data comes from prototypes(), but has lost its attrs, as in a CSV file. The ranges "
            "and levels are in the rows, but the percentiles, steps and dtypes are not. Save "
            "prototypes with pickle, joblib or Parquet.",
            stacklevel=2,
        )
        return frame.drop(columns=FORMAT, errors="ignore")
    return frame


def _proportional_positions(counts: Ints) -> Ints:
    """``N_MADE_UP`` positions, each of which is repeated in proportion to its count."""
    middles = (np.arange(N_MADE_UP) + 0.5) * counts.sum() / N_MADE_UP
    return np.searchsorted(np.cumsum(counts), middles)


def _declared_column(given: Any, where: str) -> Column:
    if isinstance(given, tuple) and not all(map(_is_word, given)):
        return _declared_range(given, where)
    if isinstance(given, pd.CategoricalDtype) and given.categories is not None:
        given = pd.Categorical(given.categories, dtype=given)
    if not pd.api.types.is_list_like(given) or isinstance(given, Mapping) or not len(given):
        raise ValueError(f"{where} is {given!r}. {_FORMS}")
    limits.enforce(len(given), limits.LEVELS, f"levels in {where}", "Merge the rare ones.")
    levels = pd.Series(given if hasattr(given, "dtype") else as_tuple(given))
    if levels.hasnans or not all(isinstance(level, Hashable) for level in levels):
        raise ValueError(f"{where} has a missing or nested value, which is no level. {_FORMS}")
    if len(twice := levels[levels.duplicated()].unique()):
        raise ValueError(
            f"{where} repeats {listing(twice.tolist())}. A dict lists each column's range or "
            "levels; if these are rows, pass pd.DataFrame(data)."
        )
    if (
        isinstance(given, list)
        and len(given) == 2
        and all(map(_is_amount, given))
        and np.ptp(given) > 1
    ):
        warnings.warn(
            f"{where} is {given}, which is taken as two levels. For a range write {tuple(given)}; "
            "for the two levels and no warning, a set.",
            stacklevel=2,
        )
    return Column(levels.reset_index(drop=True), np.ones(len(levels), dtype=np.int64))


def _is_word(value: Any) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and isinstance(parse(value), str))


def _is_amount(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _declared_range(ends: tuple[Any, ...], where: str) -> Column:
    is_whole = all(isinstance(end, Integral) for end in ends)
    most = 2**53 if is_whole else limits.MAGNITUDE
    if len(ends) != 2 or not all(_is_amount(end) and abs(end) <= most for end in ends):
        raise ValueError(
            f"{where} is {ends!r}, but a range has two finite ends that are numbers. {_FORMS}"
        )
    low, high = map(float, ends)
    if low > high:
        raise ValueError(f"{where} is {ends!r}. Put the lower end first.")
    # The values are rounded, since a search may propose them as they are.
    decimals = 0 if is_whole else -math.floor(math.log10((high - low or 1) / N_MADE_UP))
    even = np.linspace(low, high, N_MADE_UP).round(decimals).clip(low, high)
    values = pd.Series(np.union1d(even, [low, high]), dtype="int64" if is_whole else "float64")
    is_complete = is_whole and len(values) > high - low
    return Column(values, np.ones(len(values), dtype=np.int64), float(is_whole), is_complete)


def _load_column(stored: dict[str, Any] | None, cells: pd.Series) -> Column:
    """Load a column's stored profile, and check that the cells still fit it.

    They may not, as pandas hands ``attrs`` on to any frame that is made from the prototypes.
    """
    altered = ValueError(
        f"data comes from prototypes(), but its column {cells.name!r} has been added or altered "
        "since. Alter the records, and call prototypes() again."
    )
    if stored is None:
        raise altered
    values, own = pd.Series(load_cells(stored["values"]), dtype=object), cells.dropna()
    try:
        values = pd.Series(cast(values, cells.dtype, cells.name), dtype=cells.dtype)
        fits = (
            own.isin(values) if stored["is_complete"] else own.between(values.min(), values.max())
        )
    except (ValueError, TypeError) as error:
        raise altered from error
    if not fits.all():
        raise altered
    counts, averaged = np.array(stored["counts"]), tuple(stored["averaged"])
    return Column(values, counts, stored["step"], stored["is_complete"], averaged)
