"""The section on who has no way out."""

from collections.abc import Iterator

from moc.results.assessment import Assessment
from moc.views.document import Block, Chart, Heading, Mark, Section, Table
from moc.views.review.words import Part, counted, n_rejected, of, share

_MOST_OBSTACLES = 10


def who_has_none(found: Assessment) -> Part:
    status, n = found.people["status"], n_rejected(found)
    sturdy = int(found.people["sturdy"].sum())
    weak = int((status == "found").sum()) - sturdy
    unknown, proved = (int((status == each).sum()) for each in ("none_found", "none_exists"))
    outcomes = [
        ("A sturdy plan", sturdy, "plain", _meaning_of_sturdy(found)),
        ("Only a weak plan", weak, "soft", "It works today, but leaves little room."),
        ("No plan found", unknown, "warning", "The search found none, but one may exist."),
        (
            "Provably no plan",
            proved,
            "alarm",
            "No change within these limits gets the person accepted.",
        ),
    ]
    marks = [Mark(name, k / n, share(k / n), tone=tone) for name, k, tone, _ in outcomes]
    blocks: list[Block] = [
        _allowed(found),
        Chart(f"The {n:,} rejected people, by the best plan that they have", marks),
        Table(
            ["Outcome", "People", "Meaning"],
            [[name, of(k, n), meaning] for name, k, _, meaning in outcomes],
            is_text=True,
        ),
    ]
    if unknown and (why := found.facts.why_unproved):
        blocks.append(f"No proof was tried, because {why}.")
    if unknown + proved:
        blocks += _obstacles(found, unknown + proved)
    return Part(
        [*_summary(found, sturdy, weak, unknown, proved)], Section("Who has no way out", blocks)
    )


def _summary(found: Assessment, sturdy: int, weak: int, unknown: int, proved: int) -> Iterator[str]:
    n, n_failed = n_rejected(found), int((found.people["status"] == "failed").sum())
    total = len(found.people) - n_failed
    rejects = f"all {n:,}" if n == total else f"{n:,} of the {total:,}"
    plans = "No plan was found for any of them."
    if sturdy + weak:
        plans = (
            f"There is a sturdy plan for {of(sturdy, n)} of them, and only a weak one for "
            f"{of(weak, n)}."
            if weak
            else f"There is a sturdy plan for {'all' if sturdy == n else of(sturdy, n)} of them."
        )
    yield f"The model rejects {rejects} people. {plans}"
    if n_failed:
        yield f"Left out: {counted(n_failed, 'further row')} that raised an error."
    if not unknown + proved:
        return
    if not unknown:
        sentence = f"For {of(proved, n)}, it is proved that no plan exists."
    else:
        sentence = f"For {of(unknown + proved, n)}, no plan was found."
        sentence += f" For {proved:,} of those, it is proved that none exists." * bool(proved)
    if len(found.obstacles):
        sentence += (
            f' The constraint that is most often in the way is "{found.obstacles.iloc[0, 0]}".'
        )
    yield sentence


def _meaning_of_sturdy(found: Assessment) -> str:
    if (chance := found.facts.least_chance) is None:
        return "It works with room to spare."
    return f"It has an estimated chance of {chance:.0%} or more to work after retraining."


def _allowed(found: Assessment) -> str:
    constraints, rules = found.facts.constraints, found.facts.data_rules
    if constraints is None:
        stated = "Each person's plans keep to constraints of their own."
    elif constraints:
        stated = f"Plans keep to these constraints: {'; '.join(constraints)}."
    else:
        stated = "No constraints were given, so a plan may ask more than people can really do."
    defaults = (
        "Unless a constraint says otherwise, a plan also stays within the values that the data "
        "has, fills in no blank, and changes no protected feature."
    )
    kept = f" It keeps what is true of every row of the data: {'; '.join(rules)}." * bool(rules)
    return f"{stated} {defaults}{kept}"


def _obstacles(found: Assessment, n_without: int) -> Iterator[Block]:
    yield Heading("What stands in the way")
    if found.obstacles.empty:
        yield "No constraint was found whose removal would give these people a plan."
        return
    without = counted(n_without, "person", "people")
    yield (
        f"For the {without} without a plan, the search ran again with the constraints lifted. A "
        "constraint counts for a person if a way out that breaks the fewest of them breaks this "
        "one. A person may count under several."
    )
    lines = found.obstacles[:_MOST_OBSTACLES].itertuples(index=False)
    yield Table(
        ["Constraint", "Stands in the way of", "Lifting it alone is enough for"],
        [[words, of(n, n_without), of(alone, n_without)] for words, n, alone in lines],
    )
    if (more := len(found.obstacles) - _MOST_OBSTACLES) > 0:
        yield f"Not shown: {counted(more, 'rarer obstacle')}."
