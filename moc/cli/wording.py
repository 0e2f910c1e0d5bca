"""The wording file of ``moc advise``: the options of ``Advice.to_text``, as TOML."""

import tomllib
from pathlib import Path
from typing import Any

from moc.cli.request import Request
from moc.common.checks import require_known
from moc.results.counterfactuals import result_behind
from moc.views.wording import Wording

# For each key, this gives how many tables deep its values lie, and their type.
_KEYS = {
    "names": (1, str),
    "units": (1, str),
    "formats": (1, str),
    "levels": (2, str),
    "phrases": (1, str),
    "next_step": (0, str),
    "probabilities": (0, bool),
}
_EXPECTED = {dict: "a table", str: "text in quotes", bool: "true or false"}


def read_wording(path: Path, request: Request) -> dict[str, Any]:
    """Read the file, and try it on a row of the data, so that a mistake shows before the search."""
    try:
        words = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}.") from error
    if not words:
        raise ValueError(f"{path} is empty. Put your words in it, or leave out --wording.")
    tried = request.explainer.what_if(request.data[:1], {}, request.target)
    question = result_behind(tried, "what_if").question
    try:
        for key, value in words.items():
            require_known(key, _KEYS, "key", "At the top")
            _check(value, *_KEYS[key], key)
        tables = map(words.get, ("names", "units", "formats", "levels"))
        Wording(question, *tables, phrases=words.get("phrases"), is_plain=True).try_formats()
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return words


def _check(value: Any, depth: int, kind: type, where: str) -> None:
    expected = dict if depth else kind
    if type(value) is not expected:
        hint = ' A name with a dot needs quotes, as in "a.b".' * isinstance(value, dict)
        raise ValueError(f"{where} must be {_EXPECTED[expected]}, not {value!r}.{hint}")
    for key, inner in value.items() if isinstance(value, dict) else ():
        if key in ("next_step", "probabilities") and not where.startswith("phrases"):
            raise ValueError(f"{key} stands under [{where}]. Move it above the first table.")
        _check(inner, depth - 1, kind, f"{where}.{key}")
