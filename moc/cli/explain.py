"""``moc explain``: the best few counterfactuals for each row of a file."""

import argparse

from moc.cli import writing
from moc.cli.batch import Request, report


def run(options: argparse.Namespace) -> int:
    request = Request(options)
    batch = request.answer(request.explainer.explain_many)
    if options.json:
        writing.write_each(batch, lambda front: front.to_json(), options.out, "json")
    if options.html:
        writing.write_each(batch, lambda front: front.to_html(), options.out, "html")

    picks = {
        i: front.select(options.picks) for i, front in enumerate(batch) if front.status == "found"
    }
    tables = writing.Tables(request.ids, request.data, options)
    tables.write_rows(
        picks, lambda chosen: {"text": [one.to_text() for one in chosen]}, "counterfactuals.csv"
    )
    if options.exact:
        proofs = {i: front.proof for i, front in enumerate(batch) if front.proof is not None}
        tables.write_lines(proofs, "proof.csv")
    notes = [front.to_text() if front.status.startswith("none") else None for front in batch]
    tables.write_summary(batch, {"note": notes})
    return report(batch, options)
