"""The plain data behind a ``Review``. ``docs/storage.md`` describes its tables."""

from dataclasses import asdict, dataclass, fields

import pandas as pd

from moc.common import envelope
from moc.results import storage


@dataclass(frozen=True)
class Facts:
    """What was asked and how, as far as the document says it."""

    model: str
    goal: str  # the target in words; empty if each row has its own
    constraints: list[str] | None  # None if each row has its own
    data_rules: list[str]  # those that the plans keep
    has_protected: bool
    least_chance: float | None  # of a sturdy plan; None if a margin stands in for it
    has_own_effort: bool
    seeks_reversals: bool
    why_unproved: str  # empty if proofs were tried, or if none was needed
    n_unvaried: int  # the people for whom the model raised on some single change
    has_letters: bool
    seed: int
    version: str


@dataclass(frozen=True, eq=False)
class Assessment:
    """All that a review found. Only ``examples`` has anyone's features."""

    facts: Facts
    people: pd.DataFrame
    obstacles: pd.DataFrame
    protected: pd.DataFrame
    subgroups: pd.DataFrame  # Each measure's last line is for everyone else, and has no query.
    findings: pd.DataFrame
    examples: pd.DataFrame
    actions: pd.DataFrame
    left_out: pd.DataFrame  # as ``subgroups``
    letters: pd.DataFrame

    def to_json(self, with_examples: bool) -> str:
        tables = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        if not with_examples:
            tables["examples"] = _without_rows(self.examples)
        content = {name: storage.dump_frame(table) for name, table in tables.items()}
        return envelope.seal(*storage.REVIEW, {"facts": asdict(self.facts)} | content)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Assessment":
        stored, _version = envelope.unseal(text, *storage.REVIEW)
        tables = (storage.load_frame(stored[field.name]) for field in fields(cls)[1:])
        return cls(Facts(**stored["facts"]), *tables)


def _without_rows(examples: pd.DataFrame) -> pd.DataFrame:
    """A category dtype lists levels, which may be one person's, so the dtypes go too."""
    return examples[:0].astype(object)
