"""``moc review``: write the document on a model, and its tables."""

import argparse
import sys
import warnings
from pathlib import Path

import pandas as pd

import moc
from moc.cli import question, writing
from moc.cli.decimals import DECIMAL
from moc.cli.request import Request
from moc.data import text_cells

# No other command writes these, so a review can share its folder with the letters that it checks.
_CHECKPOINT = "review-checkpoint"
_PAGES = "review.html", "review.txt", "review.json"
_TABLES = "people.csv", "subgroups.csv", "protected.csv", "findings.csv", "old-plans.csv"


def run(options: argparse.Namespace) -> int:
    writing.refuse_earlier_results(options, (*_PAGES, *_TABLES), _CHECKPOINT)
    request = Request(options)
    letters = _read_letters(options.letters) if options.letters else None
    others = {name: _typed(cells, request, options) for name, cells in request.others.items()}
    rows = request.rows.join(pd.DataFrame(others)).set_axis(request.rows.index + 1)
    if options.overwrite:
        for pattern in ("*/question.json", "*/rows-*.json"):
            for path in (options.out / _CHECKPOINT).glob(pattern):
                path.unlink()
    with warnings.catch_warnings(record=True) as notes:
        warnings.filterwarnings("always", ".*The first is ")
        review = request.explainer.review(
            rows,
            request.target,
            constraints=request.constraints,
            effort=question.numbers(options.effort, "--effort"),
            protected=_as_spelt(options.protected, rows.columns),
            letters=letters,
            random_state=options.seed,
            n_jobs=options.jobs,
            progress=not options.quiet,
            checkpoint=options.out / _CHECKPOINT,
        )
    for note in dict.fromkeys(" ".join(str(each.message).split()) for each in notes):
        print(f"moc: {note}", file=sys.stderr)
    _write(review, request, options)
    print(f"{review!r}\n\nThe whole review is in {options.out / _PAGES[0]}")
    return 3 if (review.summary()["status"] == "failed").any() else 0


def _write(review: moc.Review, request: Request, options: argparse.Namespace) -> None:
    for name, text in zip(_PAGES, (review.to_html, review.to_text, review.to_json), strict=True):
        (options.out / name).write_text(f"{text(examples=options.examples)}\n", encoding="utf-8")
    tables = writing.Tables(request.ids, request.data, options)
    people, *others = _TABLES
    tables.write_by_row(review.summary(), people)
    # The other files have a "row" too, which counts other people.
    old_plans = review.letters.drop(columns="position").rename(columns={"row": "earlier_row"})
    frames = review.subgroups, review.protected, review.findings, old_plans
    for name, frame in zip(others, frames, strict=True):
        tables.write(frame, name)


def _read_letters(path: Path) -> moc.Explanations[moc.Advice]:
    """A stored batch, or the folder that ``moc advise --json`` wrote."""
    folder = path if path.name == "json" else path / "json"
    files = {int(file.stem[4:]): file for file in folder.glob("row-*[0-9].json")}
    if path.is_dir() and not files:
        raise ValueError(f"{path} has no json/row-*.json. Write letters with moc advise --json.")
    file, items = path, []
    try:
        if not files:
            return moc.Explanations.from_json(path.read_bytes())
        for _, file in sorted(files.items()):
            items.append(moc.Advice.from_json(file.read_bytes()))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from error
    schema = items[0]._whole.original.schema
    return moc.Explanations(items, pd.DataFrame(index=sorted(files)), schema, are_advice=True)


def _typed(cells: pd.Series, request: Request, options: argparse.Namespace) -> pd.Series:
    """A column that the model does not take, as numbers if that is what it spells."""
    decimal = request.others.attrs.get(DECIMAL, ".")
    is_text = text_cells.is_text(cells)
    return text_cells.as_it_looks(cells, decimal, options.missing is None) if is_text else cells


def _as_spelt(names: list[str] | None, columns: pd.Index) -> list[str] | None:
    """A header may differ from the flag in its letter case."""
    known = text_cells.unambiguous([*map(str, columns)], text_cells.folded)
    return names and [n if n in columns else known.get(text_cells.folded(n), n) for n in names]
