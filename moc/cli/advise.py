"""``moc advise``: a letter and a page for each row of a file."""

import argparse
import sys
from typing import Any

import pandas as pd

import moc
from moc.cli import question, writing
from moc.cli.batch import Request, report
from moc.cli.wording import read_wording
from moc.common.checks import listing
from moc.recourse.reasons import N_REASONS
from moc.results.reasons import caveat


def run(options: argparse.Namespace) -> int:
    request = Request(options)
    words = read_wording(options.wording, request) if options.wording else {}
    batch = request.answer(
        request.explainer.advise_many,
        effort=question.numbers(options.effort, "--effort"),
        k=options.picks,
        caution=options.caution,
    )
    if options.json:
        writing.write_each(batch, lambda advice: advice.to_json(), options.out, "json")
    # A row that failed has nothing that could be sent.
    to_send = [None if advice.status == "failed" else advice for advice in batch]
    writing.write_each(to_send, lambda one: f"{one.to_text(**words)}\n", options.out, "letters")
    writing.write_each(to_send, lambda one: one.to_html(**words), options.out, "pages")

    plans = {i: advice for i, advice in enumerate(batch) if advice.status == "found"}
    tables = writing.Tables(request.ids, request.data, options)
    tables.write_rows(plans, lambda advice: {"sturdy": advice.sturdy}, "plans.csv")
    tables.write_summary(batch, _reasons(batch))

    features = request.explainer.features.query("kind != 'held'")["feature"]
    if unnamed := [name for name in features if name not in words.get("names", ())]:
        print(
            f"moc: the letters use the column names of {listing(unnamed)}. Give them your own "
            "words under [names] in a --wording file.",
            file=sys.stderr,
        )
    return report(batch, options)


def _reasons(batch: moc.Explanations[moc.Advice]) -> dict[str, Any]:
    columns = [f"reason_{rank}" for rank in range(1, N_REASONS + 1)]
    records = []
    for advice in batch:
        reasons, names = advice._plans.reasons, advice._whole.original.schema.names
        record = dict(zip(columns, (names[j] for j in reasons.features), strict=False))
        records.append(record | {"note": caveat(reasons) * (advice.status != "failed") or None})
    return dict(pd.DataFrame(records, columns=[*columns, "note"], dtype=object).items())
