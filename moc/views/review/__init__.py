"""The document of a review: a summary, a section for each part, the method and its limits."""

from moc.results.assessment import Assessment
from moc.views.document import Document, Points, Section
from moc.views.review import faults, groups, method, ways_out
from moc.views.review.words import Part


def review_document(found: Assessment, with_examples: bool) -> Document:
    parts: list[Part] = [
        ways_out.who_has_none(found),
        groups.who_bears_more(found),
        faults.findings(found, with_examples),
        groups.what_would_help(found),
        *([faults.old_letters(found)] if found.facts.has_letters else []),
    ]
    goal = found.facts.goal or "the model's prediction meets that person's own target"
    meaning = (
        f"A person counts as accepted if {goal}, and otherwise as rejected. A plan is a set of "
        "allowed changes with which the model would accept a rejected person. It is sturdy if it "
        "is likely to work even after the model is retrained. Its effort is how much it asks."
    )
    summary = Section("Summary", [meaning, Points([s for part in parts for s in part.summary])])
    sections = [summary, *(part.section for part in parts), method.method(found), method.LIMITS]
    n_reviewed = (found.people["status"] != "failed").sum()
    subtitle = f"Model: {found.facts.model}. People reviewed: {n_reviewed:,}."
    return Document("Model review", subtitle, sections)
