"""Write a batch's results into a folder."""

import argparse
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from moc import Counterfactuals, Explanations
from moc.results.counterfactuals import unused_name

CHECKPOINT = "checkpoint"
_TABLES = ("counterfactuals.csv", "plans.csv", "proof.csv", "summary.csv")
# Each folder has files with this suffix.
_FOLDERS = {"json": "json", "html": "html", "letters": "txt", "pages": "html"}
# These signs, also in full width, start a spreadsheet formula.
_SIGNS = "-=+@\uff0d\uff1d\uff0b\uff20"
_A_NUMBER = r" *-[\d.]+[])]?$"  # A level such as "(-5, -3]" is no formula, and must stay as it is.
# A spreadsheet that expects another separator ignores the quotes, and starts a cell after each.
_FORMULA = re.compile(
    rf'^(?=\s*[{_SIGNS}]| *[\t\r\n])|(?<=[,;|\t\r\n])(?=[ "]*[{_SIGNS}])(?!{_A_NUMBER})'
)


def refuse_earlier_results(
    options: argparse.Namespace,
    outputs: Iterable[str] = (*_TABLES, *_FOLDERS),
    checkpoint: str = CHECKPOINT,
) -> None:
    earlier = [name for name in (*outputs, checkpoint) if (options.out / name).exists()]
    may_resume = options.resume and (checkpoint in earlier or not earlier)
    if earlier and not (options.overwrite or may_resume):
        raise ValueError(
            f"{options.out} already has {', '.join(earlier)}. Pass --resume to continue that run, "
            "--overwrite to replace it, or another --out."
        )


def discard_earlier_results(out: Path) -> None:
    """Delete the files that a run writes, and no others.

    This is done before the run starts, since it may be interrupted.
    """
    checkpoint = (f"{CHECKPOINT}/rows-*.json", f"{CHECKPOINT}/question.json")
    by_row = (f"{folder}/row-*.{suffix}" for folder, suffix in _FOLDERS.items())
    for pattern in (*_TABLES, *by_row, *checkpoint):
        for path in out.glob(pattern):
            path.unlink()


def write_each(items: Iterable[Any], text: Callable[[Any], str], out: Path, folder: str) -> None:
    """Write a file for each item that is not None.

    Files are named by position, because an identifier may repeat, or be no safe file name.
    """
    (out / folder).mkdir(exist_ok=True)
    for number, item in enumerate(items, start=1):
        if item is not None:
            path = out / folder / f"row-{number}.{_FOLDERS[folder]}"
            path.write_text(text(item), encoding="utf-8")


class Tables:
    """Writes the CSV files, whose lines begin with the identifier and the number of their row."""

    def __init__(self, ids: pd.Series, template: pd.DataFrame, options: argparse.Namespace) -> None:
        self._template, self._options = template, options
        self._keys = pd.DataFrame(
            {unused_name("row", pd.Index([*template, ids.name])): np.arange(1, len(ids) + 1)}
        )
        if ids.name is not None:
            self._keys.insert(0, ids.name, ids.to_numpy())

    def write_summary(self, batch: Explanations[Any], more: dict[str, Any]) -> None:
        summary = batch.summary().reset_index(drop=True).astype({"n_changes": "Int64"})
        self.write_by_row(summary.assign(**more), "summary.csv")

    def write_by_row(self, table: pd.DataFrame, name: str) -> None:
        self.write(_beside(self._keys, table.reset_index(drop=True)), name)

    def write_rows(
        self, picks: Mapping[int, Counterfactuals], more: Callable[[Any], dict[str, Any]], name: str
    ) -> None:
        """Write each row's picks. ``more`` gives further columns for the picks of one row."""
        frames = {i: _beside(p.to_frame(), pd.DataFrame(more(p))) for i, p in picks.items()}
        if not frames:
            self.write(_beside(self._keys[:0], self._template[:0]), name)
            return
        self.write_lines(frames, name, without=self._template.columns)

    def write_lines(
        self, frames: Mapping[int, pd.DataFrame], name: str, without: Iterable[Any] = ()
    ) -> None:
        """Write each frame's lines after the keys of its row, except the keys in ``without``."""
        owners = self._keys.iloc[[i for i, frame in frames.items() for _ in frame.index]]
        owners = owners.drop(columns=owners.columns.intersection(without)).reset_index(drop=True)
        lines = pd.concat(frames.values(), ignore_index=True) if frames else pd.DataFrame()
        # A column of whole numbers is one of floats if it has gaps, or was saved as 24.0.
        for column in self._template.select_dtypes("float").columns.intersection(without):
            if all(map(_are_whole, (self._template[column], lines[column]))):
                lines[column] = lines[column].astype("Int64")
        self.write(_beside(owners, lines), name)

    def write(self, table: pd.DataFrame, name: str) -> None:
        _write_csv(table, self._options.out / name, self._options)


def _are_whole(column: pd.Series) -> bool:
    known = column.dropna()
    return bool(((known % 1 == 0) & (known.abs() < 2**53)).all())


def _beside(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([left, right.rename(columns=lambda n: unused_name(n, left.columns))], axis=1)


def _write_csv(table: pd.DataFrame, path: Path, options: argparse.Namespace) -> None:
    safe = table.rename(columns=_escaped)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(_escaped)
    partial, sep = path.with_suffix(".tmp"), options.sep or ","
    safe.to_csv(
        partial, index=False, sep=sep, decimal=options.decimal or ".", lineterminator="\r\n"
    )
    partial.replace(path)


def _escaped(cell: Any) -> Any:
    """A leading apostrophe makes a spreadsheet show the text instead of running it."""
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell
