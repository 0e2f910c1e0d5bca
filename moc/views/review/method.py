"""The last two sections of a review: its method, and what it cannot show."""

from moc.results.assessment import Assessment
from moc.views.document import Points, Section

LIMITS = Section(
    "What this review cannot show",
    [
        Points(
            [
                "Whether the model is right. No true outcomes are compared, so a group may be "
                "rejected more often for good reasons or for bad ones.",
                "Whether the model is fair or lawful. A finding is a reason to look closer. A "
                "model without findings may still be unfair.",
                "What would happen in a person's life. A plan changes the model's answer, and may "
                "not change the real risk.",
                "Anything about people who differ from those reviewed.",
                "Small groups. One with under ten rejected people in either half cannot be "
                "confirmed, and one that takes more than three conditions is not found.",
                "Faults that need two features to change together, or a proxy that is spread over "
                "several features.",
            ]
        )
    ],
)


def method(found: Assessment) -> Section:
    facts = found.facts
    points = [
        "Plans. A search looked for round, realistic changes for each rejected person, and the "
        "model confirmed each plan.",
        "Proofs. Where no plan was found and the model's trees or coefficients can be read, an "
        "exact solver tried for a few seconds to rule out every allowed change. That covers "
        "numbers in the steps and ranges of the data, unless the constraints set others.",
        "Groups. The rejected people were split in two at random. Rules of up to three conditions "
        "were searched on one half. A rule is listed only if, in the other half, its people have a "
        "plan less often by at least 10 points, or need 15% more effort, and chance is an "
        "unlikely cause. Pure noise gives a group in at most 1 of 20 reviews. Effort is not "
        "compared by amounts that people may change, since having less means having further to go.",
        "Findings. Each number was tried at up to some 40 round values, and each category at up to "
        "100 levels. A blank was tried where the data has blanks. A protected feature is listed if "
        "it flips any decision. A blank must concern 1% of the rejected, a proxy 2% and a reversal "
        "3%, and each at least three people.",
        "Proxies. A proxy tells a protected group from the rest with an AUC of 0.7 or more, where "
        "0.5 is guessing and 1 is certainty. It must also move the mean score clearly.",
        f"This review was made by moc {facts.version}, with the random seed {facts.seed}.",
    ]
    return Section("Method", [Points(points)])
