"""Time zones are stored as they print. pandas reads only some of those spellings back."""

import datetime as dt
import re
from typing import Any

import pandas as pd
from dateutil import tz

_OFFSET_WITH_SECONDS = r"[+-]\d\d:\d\d:\d\d"


def load_zone(text: str) -> Any:
    """Raises ValueError if the text does not say which zone it is."""
    if text == "tzutc()":
        return tz.tzutc()
    if found := re.fullmatch(r"tzoffset\((?:None|'(.*)'), (-?\d+)\)", text):
        return tz.tzoffset(found[1], int(found[2]))
    if found := re.fullmatch(r"pytz\.FixedOffset\((-?\d+)\)", text):
        return dt.timezone(dt.timedelta(minutes=int(found[1])))
    if found := re.fullmatch(f"UTC({_OFFSET_WITH_SECONDS})", text):
        return dt.time.fromisoformat(f"00:00{found[1]}").tzinfo
    # By its name, since the folder differs between machines.
    found = re.fullmatch(r"tzfile\('(?:.*/zoneinfo/)?(\w[\w/+-]*)'\)", text)
    if found and (zone := tz.gettz(found[1])):
        return zone
    try:
        return pd.DatetimeTZDtype(tz=text).tz
    except (KeyError, OSError, TypeError) as error:
        raise ValueError(f"The time zone {text} is not known here.") from error


def load_timestamp(content: list[Any]) -> pd.Timestamp:
    """In a zone that is not known, it keeps its offset from UTC."""
    text, zone = content
    if found := re.fullmatch(f"(.+)({_OFFSET_WITH_SECONDS})", text):
        moment = pd.Timestamp(found[1]).tz_localize(load_zone(f"UTC{found[2]}"))
    else:
        moment = pd.Timestamp(text)
    try:
        return moment if zone is None else moment.tz_convert(load_zone(zone))
    except ValueError:
        return moment


def without_nickname(dtype: pd.DatetimeTZDtype) -> pd.DatetimeTZDtype:
    """A fixed offset that was given a name prints as that name alone."""
    if isinstance(dtype.tz, dt.timezone):
        return pd.DatetimeTZDtype(dtype.unit, dt.timezone(dtype.tz.utcoffset(None)))
    return dtype
