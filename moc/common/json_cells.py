"""Cells, names and dtypes as strict JSON. What JSON lacks becomes ``{type: content}``."""

import datetime as dt
import math
import re
from base64 import b64decode, b64encode
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from dateutil import tz

_OFFSET_WITH_SECONDS = r"[+-]\d\d:\d\d:\d\d"
_MISSING: dict[str, Any] = {"NA": pd.NA, "NaT": pd.NaT}


def dump_cell(cell: Any) -> Any:
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = pd.Series([cell]).iloc[0]
    elif isinstance(cell, np.generic):
        cell = cell.item()
    if cell is None or isinstance(cell, bool | int | str):
        return cell
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else {"float": repr(cell)}
    for name, marker in _MISSING.items():
        if cell is marker:
            return {"missing": name}
    for tag, (kind, dump, _) in _TYPES.items():
        if isinstance(cell, kind):
            return {tag: dump(cell)}
    raise TypeError(f"{cell!r} of type {type(cell).__name__} cannot be stored. Make it text.")


def load_cell(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    ((tag, content),) = stored.items()
    if tag == "missing":
        return _MISSING[content]
    return float(content) if tag == "float" else _TYPES[tag][2](content)


def dump_cells(cells: Any) -> list[Any]:
    return [dump_cell(cell) for cell in cells]


def load_cells(stored: list[Any]) -> list[Any]:
    return [load_cell(cell) for cell in stored]


def dump_dtype(dtype: Any) -> Any:
    if isinstance(dtype, pd.CategoricalDtype):
        return {"categories": dump_index(dtype.categories), "ordered": bool(dtype.ordered)}
    if isinstance(dtype, pd.StringDtype):
        return {"text": dtype.storage, "missing": dump_cell(dtype.na_value)}
    if isinstance(dtype, pd.ArrowDtype) and str(dtype) == "string[pyarrow]":
        return "utf8[pyarrow]"  # pandas would read the other spelling as its own StringDtype.
    return str(_without_zone_name(dtype) if isinstance(dtype, pd.DatetimeTZDtype) else dtype)


def is_readable(stored: Any) -> bool:
    """Whether a dumped dtype can be loaded. pandas prints more dtypes than it parses."""
    if isinstance(stored, dict):
        inner = stored.get("categories", {}).get("dtype")
        return inner is None or is_readable(inner)
    try:
        load_dtype(stored)
    except Exception:  # The kind of error depends on the dtype, and on the release of pandas.
        return False
    return True


def load_dtype(stored: Any) -> Any:
    if isinstance(stored, str):
        if zoned := re.fullmatch(r"datetime64\[(\w+), (.+)\]", stored):
            return pd.DatetimeTZDtype(zoned[1], load_zone(zoned[2]))
        return pd.api.types.pandas_dtype(stored)
    if "categories" in stored:
        return pd.CategoricalDtype(load_index(stored["categories"]), stored["ordered"])
    missing = load_cell(stored["missing"])
    try:
        return pd.StringDtype(stored["text"], **({} if missing is pd.NA else {"na_value": missing}))
    # The dtype was stored with pyarrow, or with a newer pandas than is installed here.
    except (ImportError, TypeError):
        return pd.api.types.pandas_dtype("string" if missing is pd.NA else "object")


def dump_index(index: pd.Index) -> dict[str, Any]:
    stored = {"values": dump_cells(index), "names": dump_cells(index.names)}
    return stored | {"dtype": None if index.nlevels > 1 else dump_dtype(index.dtype)}


def load_index(stored: dict[str, Any]) -> pd.Index:
    values, names = load_cells(stored["values"]), load_cells(stored["names"])
    if stored["dtype"] is None:
        return pd.MultiIndex.from_tuples(values, names=names)
    # A checkpoint takes any index, and needs only its labels back.
    dtype = load_dtype(stored["dtype"]) if is_readable(stored["dtype"]) else object
    return pd.Index(values, dtype, name=names[0], tupleize_cols=False)


def load_zone(text: str) -> Any:
    """The time zone that prints as this text. Raises ValueError if the text identifies none."""
    if text == "tzutc()":
        return tz.tzutc()
    if found := re.fullmatch(r"tzoffset\((?:None|'(.*)'), (-?\d+)\)", text):
        return tz.tzoffset(found[1], int(found[2]))
    if found := re.fullmatch(r"pytz\.FixedOffset\((-?\d+)\)", text):
        return dt.timezone(dt.timedelta(minutes=int(found[1])))
    if found := re.fullmatch(f"UTC({_OFFSET_WITH_SECONDS})", text):
        return dt.time.fromisoformat(f"00:00{found[1]}").tzinfo
    # A zone file is looked up by its name, since the folder differs between machines.
    found = re.fullmatch(r"tzfile\('(?:.*/zoneinfo/)?(\w[\w/+-]*)'\)", text)
    if found and (zone := tz.gettz(found[1])):
        return zone
    try:
        return pd.DatetimeTZDtype(tz=text).tz
    except (KeyError, OSError, TypeError) as error:
        raise ValueError(f"The time zone {text} is not known here.") from error


def load_timestamp(content: list[Any]) -> pd.Timestamp:
    """Load a timestamp. If its zone is not known here, it keeps its offset from UTC."""
    text, zone = content
    if found := re.fullmatch(f"(.+)({_OFFSET_WITH_SECONDS})", text):
        moment = pd.Timestamp(found[1]).tz_localize(load_zone(f"UTC{found[2]}"))
    else:
        moment = pd.Timestamp(text)
    try:
        return moment if zone is None else moment.tz_convert(load_zone(zone))
    except ValueError:
        return moment


def _without_zone_name(dtype: pd.DatetimeTZDtype) -> pd.DatetimeTZDtype:
    """Drop the name of a fixed offset, which would otherwise print as that name alone."""
    if isinstance(dtype.tz, dt.timezone):
        return pd.DatetimeTZDtype(dtype.unit, dt.timezone(dtype.tz.utcoffset(None)))
    return dtype


# Each tag has its type, a function to dump it and one to load it. Subclasses stand before their
# bases.
_TYPES: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "timestamp": (pd.Timestamp, lambda t: [t.isoformat(), t.tz and str(t.tz)], load_timestamp),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "timedelta": (dt.timedelta, lambda t: pd.Timedelta(t).value, pd.Timedelta),
    "period": (pd.Period, lambda p: [str(p), p.freqstr], lambda c: pd.Period(*c)),
    "interval": (
        pd.Interval,
        lambda i: dump_cells([i.left, i.right, i.closed]),
        lambda c: pd.Interval(*load_cells(c)),
    ),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, lambda b: b64encode(b).decode(), b64decode),
    "tuple": (tuple, dump_cells, lambda c: tuple(load_cells(c))),
    "list": (list, dump_cells, load_cells),
    "array": (np.ndarray, dump_cells, lambda c: np.array(load_cells(c))),
    "dict": (dict, lambda d: dump_cells(d.items()), lambda c: dict(load_cells(c))),
}
