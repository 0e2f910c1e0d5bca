"""The header of everything that moc stores as JSON: a format, its version, and a checksum."""

import hashlib
import json
from typing import Any, NoReturn

_HEADER = ("format", "version", "checksum")


def seal(kind: str, version: int, content: dict[str, Any]) -> str:
    """The content as strict JSON, with the header. ``kind`` is the name of the format."""
    header = {"format": kind, "version": version, "checksum": checksum(content)}
    return json.dumps(header | content, allow_nan=False, separators=(",", ":"))


def unseal(text: str | bytes, kind: str, newest: int) -> tuple[dict[str, Any], int]:
    """Check the header, and return the content and its version."""
    if not isinstance(text, str | bytes):
        raise TypeError(
            f"Pass the JSON itself, as from path.read_text(); not {type(text).__name__}."
        )
    try:
        document = json.loads(text, parse_constant=_refuse)
    except ValueError as error:
        raise ValueError(f"This {kind} is damaged, or is not JSON: {error}.") from error
    if not isinstance(document, dict) or document.get("format") != kind:
        raise ValueError(f'This is not a stored {kind}: it lacks "format": "{kind}".')
    if (version := document.get("version")) not in range(1, newest + 1):
        raise ValueError(
            f"This {kind} has format version {version!r}, and this release of moc "
            f"reads version 1 up to {newest}. Upgrade moc if the file is newer."
        )
    content = {key: value for key, value in document.items() if key not in _HEADER}
    if document.get("checksum") != checksum(content):
        raise ValueError(f"This {kind} is damaged or was edited: its checksum does not match.")
    return content, document["version"]


def checksum(content: Any) -> str:
    """A hash of JSON data that does not depend on white space or on the order of keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not allowed")
