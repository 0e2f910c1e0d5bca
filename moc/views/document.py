"""A document of sections with paragraphs, lists, charts and tables, as text or as a page."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from moc.common.numerals import brief
from moc.views.templates import render


class Heading(NamedTuple):
    text: str


class Points(NamedTuple):
    items: Sequence[str]


class Mark(NamedTuple):
    """One line of a chart: a bar, or a dot with its interval. It is left blank if NaN."""

    label: str
    value: float
    note: str
    interval: tuple[float, float] | None = None
    tone: str = "plain"  # "plain", "soft", "warning", "alarm" or "muted"


class Chart(NamedTuple):
    title: str
    marks: Sequence[Mark]
    is_share: bool = True

    @property
    def ends(self) -> tuple[float, float]:
        if self.is_share:
            return 0, 1
        values = [
            v for m in self.marks for v in (m.value, *(m.interval or ())) if not math.isnan(v)
        ]
        low, high = min([0, *values]), max([0, *values])
        unit = 10 ** math.floor(math.log10(high - low or 1)) / 5
        return math.floor(low / unit) * unit, max(math.ceil(high / unit), low >= 0) * unit

    @property
    def ticks(self) -> list[str]:
        low, high = self.ends
        return [f"{v:.0%}" if self.is_share else brief(v) for v in (low, (low + high) / 2, high)]

    def at(self, value: float) -> str:
        """Where the value lies across the chart, as a length in SVG."""
        low, high = self.ends
        return f"{(value - low) / (high - low):.1%}"


class Panels(NamedTuple):
    """Charts side by side, whose lines have the same labels."""

    title: str
    charts: Sequence[Chart]


class Table(NamedTuple):
    """Each line's first cell names it. The other cells are numbers, unless ``is_text``."""

    head: Sequence[str]
    lines: Sequence[Sequence[str]]
    is_text: bool = False


Block: TypeAlias = str | Heading | Points | Chart | Panels | Table


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


class Document(NamedTuple):
    title: str
    subtitle: str
    sections: Sequence[Section]

    def abstract(self) -> str:
        """The first section alone."""
        return self._replace(sections=self.sections[:1]).as_text()

    def as_text(self) -> str:
        parts = [f"{self.title}\n{self.subtitle}"]
        for title, blocks in self.sections:
            parts += [f"{title}\n{'-' * len(title)}", *("\n".join(_lines(b)) for b in blocks)]
        return "\n\n".join(filter(None, parts))

    def as_html(self, is_whole_page: bool = True) -> str:
        """Without ``is_whole_page`` it is for a notebook. Its styles reach nothing else."""
        template = "document_page.html" if is_whole_page else "document.html"
        return render(template, document=self, page_id="review", kind=_kind, isnan=math.isnan)


def _kind(block: Block) -> str:
    return type(block).__name__


def _lines(block: Block) -> Iterator[str]:
    match block:
        case str(text):
            yield text
        case Heading(text):
            yield f"{text}:"
        case Points(items):
            yield from (f"- {item}" for item in items)
        case Table(head, lines):
            yield f"{head[0]}:"
            for name, *cells in lines:
                yield f"- {name}"
                yield from (f"    {h}: {cell}" for h, cell in zip(head[1:], cells, strict=True))
