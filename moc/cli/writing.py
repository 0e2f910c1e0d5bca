"""Write a batch's results into a folder."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from moc import Explanations, ParetoSet
from moc.results.counterfactuals import unused_name

CHECKPOINT = "checkpoint"
_TABLES = ("counterfactuals.csv", "summary.csv")
_OURS = (*_TABLES, "json", "html", CHECKPOINT)
_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")


def refuse_earlier_results(options: argparse.Namespace) -> None:
    earlier = [name for name in _OURS if (options.out / name).exists()]
    may_resume = options.resume and (CHECKPOINT in earlier or not earlier)
    if earlier and not (options.overwrite or may_resume):
        raise ValueError(
            f"{options.out} already has {', '.join(earlier)}. Pass --resume to continue that run, "
            "--overwrite to replace it, or another --out."
        )


def write_results(
    batch: Explanations[ParetoSet],
    ids: pd.Series,
    template: pd.DataFrame,
    options: argparse.Namespace,
) -> None:
    out = options.out
    for kind, is_wanted in (("json", options.json), ("html", options.html)):
        if is_wanted:
            (out / kind).mkdir(exist_ok=True)
            # Named by position: an identifier may repeat, or be no safe file name.
            for number, front in enumerate(batch, start=1):
                text = front.to_json() if kind == "json" else front.to_html()
                (out / kind / f"row-{number}.{kind}").write_text(text, encoding="utf-8")

    keys = pd.DataFrame(
        {unused_name("row", pd.Index([*template, ids.name])): np.arange(1, len(ids) + 1)}
    )
    if ids.name is not None:
        keys.insert(0, ids.name, ids.to_numpy())
    _write_csv(_picks(batch, keys, template, options.picks), out / "counterfactuals.csv", options)
    summary = batch.summary().reset_index(drop=True).astype({"n_changes": "Int64"})
    summary["note"] = [
        front.to_text() if front.status.startswith("none") else None for front in batch
    ]
    _write_csv(_beside(keys, summary), out / "summary.csv", options)


def discard_earlier_results(out: Path) -> None:
    """Only the files that a run writes, and before it starts, since it may be interrupted."""
    checkpoint = (f"{CHECKPOINT}/rows-*.json", f"{CHECKPOINT}/question.json")
    for pattern in (*_TABLES, "json/row-*.json", "html/row-*.html", *checkpoint):
        for path in out.glob(pattern):
            path.unlink()


def _picks(
    batch: Explanations[ParetoSet], keys: pd.DataFrame, template: pd.DataFrame, k: int
) -> pd.DataFrame:
    picks = {i: front.select(k) for i, front in enumerate(batch) if front.status == "found"}
    if not picks:
        return _beside(keys[:0], template[:0])
    frames = [
        _beside(chosen.to_frame(), pd.DataFrame({"text": [one.to_text() for one in chosen]}))
        for chosen in picks.values()
    ]
    table = pd.concat(frames, ignore_index=True)
    owners = keys.iloc[np.repeat(list(picks), [len(frame) for frame in frames])]
    owners = owners.drop(columns=owners.columns.intersection(template.columns))
    return _beside(owners.reset_index(drop=True), table)


def _beside(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([left, right.rename(columns=lambda n: unused_name(n, left.columns))], axis=1)


def _write_csv(table: pd.DataFrame, path: Path, options: argparse.Namespace) -> None:
    safe = table.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_as_text)
    partial = path.with_suffix(".tmp")
    safe.to_csv(
        partial, index=False, sep=options.sep, decimal=options.decimal, lineterminator="\r\n"
    )
    partial.replace(path)


def _as_text(cell: Any) -> Any:
    """A leading apostrophe makes a spreadsheet show the text instead of running it."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_STARTS_A_FORMULA)
    return f"'{cell}" if is_formula else cell
