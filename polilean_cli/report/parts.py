"""What a report is made of."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from polilean_cli.analysis.findings import Findings
from polilean_cli.pipeline.manifest import Manifest
from polilean_cli.privacy import WITHHELD, Redactor, Scope
from polilean_cli.report.canvas import Chart, Sides
from polilean_cli.study.settings import Study


@dataclass(frozen=True)
class Listing:
    """A table on the page. A cell is text, a number, or a list of (text, score) pairs."""

    title: str
    columns: list[str]
    rows: list[list[object]]
    caption: str = ""
    # Saved as tables/<name>.csv. They may go beyond the rows shown.
    name: str = ""
    numbers: pa.Table | None = None
    folded: bool = False


@dataclass
class Section:
    slug: str
    title: str
    # Sentences for the top of the page.
    findings: list[str] = field(default_factory=list)
    paragraphs: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    # One line for each thing left out, saying what would enable it.
    missing: list[str] = field(default_factory=list)
    # The content of any files to write beside the page, by name.
    files: dict[str, bytes] = field(default_factory=dict)

    def add(self, part: "Section") -> None:
        for name in ("findings", "paragraphs", "charts", "listings", "missing"):
            getattr(self, name).extend(getattr(part, name))

    @property
    def is_empty(self) -> bool:
        return not (self.paragraphs or self.charts or self.listings)


@dataclass(frozen=True)
class ReportInputs:
    """What every section is given."""

    study: Study
    findings: Findings
    redactor: Redactor
    # The manifests of the stages behind the result, and the record of each input file.
    manifests: dict[str, Manifest]
    files: list[dict[str, Any]]

    @cached_property
    def sides(self) -> Sides:
        camps = self.study.camps
        left, right = self.redactor.texts([camps["left"].name or "Left", camps["right"].name or "Right"], Scope.NONE)
        return Sides("Left" if left == WITHHELD else left, "Right" if right == WITHHELD else right)

    @cached_property
    def event_names(self) -> list[str]:
        return self.redactor.texts(self.findings.events.table["name"].to_pylist(), Scope.SOURCES)

    @cached_property
    def study_name(self) -> str:
        return self.redactor.texts([self.study.name], Scope.SOURCES)[0]

    @property
    def link(self) -> str:
        """What the study counts, as a noun."""
        return "retweet" if self.study.sources.relations == ("retweet",) else "link"
