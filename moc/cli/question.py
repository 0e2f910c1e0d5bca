"""Parse the text of the flags into a target, constraints and options, typed as in the data."""

import argparse
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

import moc
from moc.common.checks import suggestion
from moc.data.text_cells import parse


def target(options: argparse.Namespace, classes: list[Any] | None) -> Any:
    labels = [
        _among(word, classes, "--target") if classes else parse(word) for word in options.target
    ]
    bounds = {"at_least": options.at_least, "at_most": options.at_most}
    if all(bound is None for bound in bounds.values()):
        if not labels:
            raise ValueError("Say what is wanted: --target LABEL, or --at-least or --at-most.")
        return labels
    if len(labels) > 1:
        raise ValueError("--at-least and --at-most bound the probability of one --target label.")
    if classes and not labels:
        raise ValueError(f"Name the label whose probability is bounded: --target one of {classes}.")
    return moc.Probability(labels[0], **bounds) if labels else moc.Value(**bounds)


def feature_options(options: argparse.Namespace, data: pd.DataFrame) -> dict[str, Any]:
    return {
        "categorical": options.categorical or None,
        "ordinal": _lists(options.ordinal, data, "--ordinal"),
        "steps": numbers(options.step, "--step"),
        "sentinels": options.sentinels,
        "read_model": not options.black_box,
        "data_rules": getattr(options, "data_rules", True),
    }


def constraints(
    options: argparse.Namespace, data: pd.DataFrame, unused: pd.Index
) -> moc.Constraints:
    ranges = {}
    for name, text in _settings(options.range, "--range"):
        if text.count(":") != 1:
            raise ValueError(f"--range needs COLUMN=LOW:HIGH, such as {name}=500: , not {text!r}.")
        low, high = (_cell(t, data.get(name), "--range") if t else None for t in text.split(":"))
        ranges[name] = low, high
    return moc.Constraints(
        fixed=[name for name in options.fixed if name not in unused],
        only=options.only or None,
        increase=options.increase,
        decrease=options.decrease,
        ranges=ranges,
        levels=_lists(options.levels, data, "--levels"),
        max_shift={
            name: text if text.endswith("%") else _number(text, "--max-shift")
            for name, text in _settings(options.max_shift, "--max-shift")
        },
        max_changes=options.max_changes,
        together=[group.split(",") for group in options.together],
    )


def _settings(given: list[str], flag: str) -> Iterator[tuple[str, str]]:
    """Split each ``COLUMN=TEXT`` of a flag into its two parts."""
    seen = set()
    for setting in given:
        name, equals, text = setting.partition("=")
        if not equals:
            raise ValueError(f"{flag} needs COLUMN=..., not {setting!r}.")
        if name in seen:
            raise ValueError(f"{flag} names {name!r} twice. Say it all in one setting.")
        seen.add(name)
        yield name, text


def _lists(given: list[str], data: pd.DataFrame, flag: str) -> dict[str, list[Any]]:
    return {
        name: [_cell(word, data.get(name), flag) for word in text.split(",")]
        for name, text in _settings(given, flag)
    }


def numbers(given: list[str], flag: str) -> dict[str, float]:
    return {name: _number(text, flag) for name, text in _settings(given, flag)}


def _cell(word: str, column: pd.Series | None, flag: str) -> Any:
    # The name is a group of dummies, or a mistake that the explainer will report.
    if column is None:
        return word
    if column.dtype.kind in "iuf":
        return _number(word, flag)
    return _among(word, column.dropna().unique().tolist(), f"{flag} {column.name}")


def _number(word: str, flag: str) -> float:
    if isinstance(value := parse(word), str):
        raise ValueError(f"{flag}: {word!r} is not a number such as 1500 or 0.5.")
    return value


def _among(word: str, known: Iterable[Any], where: str) -> Any:
    """The known value that is spelt this way, or that is this number."""
    known = list(known)
    for value in known:
        if str(value) == word or (not isinstance(value, str) and value == parse(word)):
            return value
    raise ValueError(f"{where}: unknown value {word!r}. {suggestion(word, known)}")
