"""What the person concerned is told: the decision, the reasons and the plans."""

from moc.results.result import Plans, Result
from moc.views.letter.plain import PlainWording
from moc.views.letter.plans import worded_plans
from moc.views.letter.sections import Section, what_was_tried, why


class Letter:
    """The sentences, which the text and the page lay out each in its own way."""

    def __init__(
        self,
        whole: Result,
        offered: Plans,
        wording: PlainWording,
        next_step: str | None,
        probabilities: bool,
    ) -> None:
        if not isinstance(next_step, str | None):
            raise TypeError(f'next_step must be text such as "Call us.", not {next_step!r}.')
        if whole.error:
            raise ValueError(f"There is no letter for a row that failed. {whole.error}")
        self.whole, self.offered, self.wording = whole, offered, wording
        self.probabilities, say = probabilities, wording.sentence
        # A row that passes may still have plans, which only bring it within the constraints.
        is_refused = whole.question.gap > 0
        self.decision = say("decision")
        chance = wording.now["chance"] if probabilities else ""
        self.opening = f"{chance} {'' if is_refused else say('nothing_to_do')}".strip()
        self.why = why(whole, offered, wording) if is_refused else None
        self.plans = worded_plans(whole, offered, wording, probabilities) if is_refused else []
        margin = ["roomy"] * bool(offered.caution) if offered.sturdy.all() else ["narrow"]
        self.terms = " ".join(map(say, [*margin, "no_promise"]))
        found_none = is_refused and not whole.is_answered
        self.tried = what_was_tried(whole, offered, wording) if found_none else None
        self.next_step = say("next_step") if next_step is None else next_step

    def as_text(self) -> str:
        say, paragraphs = (
            self.wording.sentence,
            [f"{self.decision.removesuffix('.')}. {self.opening}"],
        )
        if self.why:
            paragraphs.append(_as_text(self.why))
        if self.plans:
            numbered = [f"{number}. {plan}" for number, plan in enumerate(self.plans, start=1)]
            lead = say("plans" if self.plans[1:] else "one_plan")
            paragraphs += ["\n".join([lead, *numbered]), self.terms]
        if self.tried:
            paragraphs.append(
                _as_text(self.tried._replace(lead=f"{say('no_plan')} {self.tried.lead}"))
            )
        return "\n\n".join(filter(None, map(str.strip, [*paragraphs, self.next_step])))


def _as_text(section: Section) -> str:
    return "\n".join(
        [section.lead.strip(), *(f"- {item}" for item in section.items), *section.after]
    )
