"""The sections on the model itself: the findings, and what became of earlier letters."""

from collections.abc import Iterator

import pandas as pd

from moc.results.assessment import Assessment
from moc.views.document import Block, Chart, Heading, Mark, Section, Table
from moc.views.review.words import Part, counted, listed, n_rejected, named, of, share

# For each kind of finding: its name, a sentence for the summary, and what is said if there is none.
_KINDS = {
    "protected": (
        "Protected feature",
        "A protected feature decides some cases by itself: {}.",
        "protected feature that flips a decision by itself",
    ),
    "proxy": (
        "Proxy",
        "The model relies on what predicts a protected feature: {}.",
        "proxy for a protected feature",
    ),
    "blank": ("Rewarded blank", "Leaving an answer blank can pay: {}.", "rewarded blank"),
    "reversal": ("Reversal", "More of a number first helps and then hurts: {}.", "reversal"),
}
_MOST_IN_SUMMARY = 4


def findings(found: Assessment, with_examples: bool) -> Part:
    table, n, facts = found.findings, n_rejected(found), found.facts
    lines = list(table.itertuples(index=False))
    summary = [
        sentence.format(_features(own))
        for kind, (_, sentence, _) in _KINDS.items()
        if len(own := table[table["kind"] == kind])
    ]
    blocks: list[Block] = [
        "Each rejected person was scored again with one feature changed at a time, whatever the "
        "constraints are. The model itself confirmed each example."
    ]
    if lines:
        marks = [
            Mark(f"{_KINDS[kind][0]}: {named(name)}", k / n, of(k, n), tone="alarm")
            for kind, name, k, _ in lines
        ]
        blocks += [
            Chart("Share of the rejected people whom each finding concerns", marks),
            Table(
                ["Finding", "What the model does"],
                [[mark.label, line.text] for mark, line in zip(marks, lines, strict=True)],
                is_text=True,
            ),
        ]
    is_sought = dict.fromkeys(("protected", "proxy"), facts.has_protected)
    is_sought |= {"blank": True, "reversal": facts.seeks_reversals}
    absent = [f"no {_KINDS[k][2]}" for k in _KINDS if is_sought[k] and k not in set(table["kind"])]
    if absent:
        blocks.append(sentence := f"The review found {listed(absent)}.")
        summary += [sentence] * (not lines)
    if not facts.seeks_reversals:
        blocks.append(
            "Reversals were not sought, as any number can overshoot a target with two ends."
        )
    if facts.n_unvaried:
        blocks.append(
            sentence := f"For {of(facts.n_unvaried, n)} of the rejected people, the model raised "
            "an error on some of the changes that were tried. So findings may have been missed."
        )
        summary.append(sentence)
    if with_examples and lines:
        blocks += _examples(found)
    return Part(summary, Section("Findings", blocks))


def old_letters(found: Assessment) -> Part:
    plans = found.letters
    if plans.empty:
        sentence = "The earlier letters hold no plans, so there was nothing to check."
        return Part([sentence], Section("Old letters", [sentence]))
    letters = plans.groupby("position")["holds"]
    n, n_letters, n_lost = len(plans), letters.ngroups, int((~letters.any()).sum())
    holds, whole = int(plans["holds"].sum()), int(plans["range_holds"].sum())
    outcomes = [
        ("The plan works, over its whole range", whole, "plain"),
        ("The plan works, but not all of its range", holds - whole, "warning"),
        ("The plan no longer works", n - holds, "alarm"),
    ]
    summary = (
        f"This model accepts {of(holds, n)} of the {counted(n, 'plan')} in earlier letters, and "
        f"{of(whole, n)} over their whole range. Letters left without a working plan: "
        f"{n_lost:,} of {n_letters:,}."
    )
    blocks: list[Block] = [
        "Earlier letters told people what would get them accepted. Each of their plans was scored "
        'under this model. So was its range: all the values that words such as "at least" allow.',
        Chart(
            f"The {counted(n, 'plan')} of {counted(n_letters, 'letter')}",
            [Mark(name, k / n, share(k / n), tone=tone) for name, k, tone in outcomes],
        ),
        Table(["Under this model", "Plans"], [[name, of(k, n)] for name, k, _ in outcomes]),
        f"Letters in which no plan works any more: {of(n_lost, n_letters)}.",
    ]
    if n_sampled := int((~plans["is_exact"]).sum()):
        blocks.append(
            f"For {counted(n_sampled, 'plan')} the range passed on a grid of values, and could not "
            "be checked in full."
        )
    return Part([summary], Section("Old letters", blocks))


def _features(own: pd.DataFrame) -> str:
    lines = own[:_MOST_IN_SUMMARY].itertuples()
    names = [
        f"{named(line.feature)} ({counted(line.n_rows, 'person', 'people')})" for line in lines
    ]
    return listed(names + [f"{len(own) - _MOST_IN_SUMMARY:,} more"] * (len(own) > _MOST_IN_SUMMARY))


def _examples(found: Assessment) -> Iterator[Block]:
    yield Heading("The examples in full")
    yield "These are real people's rows. Share this document accordingly."
    lines = []
    for number, finding in enumerate(found.findings.itertuples()):
        row = found.examples.loc[number].astype(object).iloc[0]
        cells = (f"{name}: {'blank' if pd.isna(v) is True else v}" for name, v in row.items())
        lines.append([f"{_KINDS[finding.kind][0]}: {named(finding.feature)}", "; ".join(cells)])
    yield Table(["Finding", "The person as they are"], lines, is_text=True)
