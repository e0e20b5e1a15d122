"""What a report is made of."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from polilean_cli.analysis.findings import Findings
from polilean_cli.pipeline.manifest import Manifest
from polilean_cli.privacy import WITHHELD, Redactor, Scope
from polilean_cli.report.canvas import Chart
from polilean_cli.report.palette import Camps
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
    def camps(self) -> Camps:
        redacted = self.redactor.texts(list(self.study.camp_names.values()), Scope.NONE)
        names = [f"Camp {number}" if WITHHELD in name else name for number, name in enumerate(redacted, 1)]
        return Camps.of(self.study, names, self.findings.scale)

    @property
    def needs_poles(self) -> str:
        """Why one of the paper's analyses is left out, where the scores do not run between two camps."""
        if len(self.study.camps) > 2:
            return f"a scale between two camps, and this study has {len(self.study.camps)}."
        return "a scale between the two camps. Give each a `position`."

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
