"""What ``moc explain``, ``moc advise`` and ``moc compile`` do. Each returns its exit status."""

import argparse
import sys
import warnings
from typing import Any

import pandas as pd

import moc
from moc.cli import question, writing
from moc.cli.request import Request
from moc.cli.wording import read_wording
from moc.common.checks import listing, whole_number
from moc.common.jit import can_cache
from moc.explainer import compile_for_proofs
from moc.recourse.reasons import N_REASONS
from moc.views.phrases import lacking_in


def explain(options: argparse.Namespace) -> int:
    """Write the best few counterfactuals for each row of a file."""
    request = _request(options)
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
    return _report(batch, options)


def advise(options: argparse.Namespace) -> int:
    """Write a letter and a page for each row of a file."""
    request = _request(options)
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
    with warnings.catch_warnings():  # The missing words are reported once, below.
        warnings.filterwarnings("ignore", "The (letter uses|translation lacks)")
        writing.write_each(to_send, lambda one: f"{one.to_text(**words)}\n", options.out, "letters")
        writing.write_each(to_send, lambda one: one.to_html(**words), options.out, "pages")

    plans = {i: advice for i, advice in enumerate(batch) if advice.status == "found"}
    tables = writing.Tables(request.ids, request.data, options)
    tables.write_rows(
        plans, lambda advice: {"sturdy": advice.sturdy, "chance": advice.chance}, "plans.csv"
    )
    tables.write_summary(batch, _reason_columns(batch))

    features = request.explainer.features.query("kind != 'held'")["feature"]
    if unnamed := [name for name in features if name not in words.get("names", ())]:
        print(
            f"moc: the letters use the column names of {listing(unnamed)}. Give them your own "
            "words under [names] in a --wording file.",
            file=sys.stderr,
        )
    if lacking := lacking_in(words.get("phrases")):
        print(f"moc: the translation lacks the phrases {', '.join(lacking)}.", file=sys.stderr)
    return _report(batch, options)


def compile_kernels(_: argparse.Namespace) -> int:
    """Fill numba's cache, so that no later call waits for the compiler."""
    if not can_cache():
        raise OSError(
            "Nothing can be cached. Set NUMBA_CACHE_DIR to a writable folder; if it is one, this "
            "release of numba is too new for moc's cache."
        )
    toy = compile_for_proofs()
    toy.path({"a": 0, "b": 0}, {"a": 300, "b": 300}, max_step=0.5)
    toy.advise({"a": 0, "b": 0}, moc.Value(at_least=1))
    same_sum = moc.Constraints(linear=moc.Linear.constant(["a", "b"]))
    toy.explain({"a": 100, "b": 100}, moc.Value(at_least=1), constraints=same_sum)
    line = pd.DataFrame({"a": range(60)})
    moc.Explainer(lambda d: d.a, line).advise({"a": 0}, moc.Value(at_least=30))
    print("Compiled and cached.")
    return 0


def _request(options: argparse.Namespace) -> Request:
    writing.refuse_earlier_results(options)
    whole_number(options.picks, "--picks")
    return Request(options)


def _report(batch: moc.Explanations[Any], options: argparse.Namespace) -> int:
    """Print how the rows fared, and return the exit status."""
    summary = batch.summary()
    counts = ", ".join(f"{n:,} {status}" for status, n in summary["status"].value_counts().items())
    print(f"{len(batch):,} rows: {counts}. Results are in {options.out}")
    if len(errors := summary["error"].dropna()):
        example = f"row {errors.index[0] + 1}: {' '.join(errors.iloc[0].split())}"
        print(
            f"moc: {len(errors):,} row(s) failed; see summary.csv. First, {example}",
            file=sys.stderr,
        )
    return 3 if len(errors) else 0


def _reason_columns(batch: moc.Explanations[moc.Advice]) -> dict[str, Any]:
    """The columns that advice adds to the summary: the reasons, and any caveat about them."""
    columns = [f"reason_{rank}" for rank in range(1, N_REASONS + 1)]
    records = []
    for advice in batch:
        reasons, names = advice._plans.reasons, advice._whole.original.schema.names
        record = dict(zip(columns, (names[j] for j in reasons.features), strict=False))
        records.append(record | {"note": reasons.caveat * (advice.status != "failed") or None})
    return dict(pd.DataFrame(records, columns=[*columns, "note"], dtype=object).items())
