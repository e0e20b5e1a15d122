"""What a report is made of."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

import pyarrow as pa

from polilean_cli.analysis.findings import Findings
from polilean_cli.analysis.measures import ACTIVITY, ALL, PERIOD
from polilean_cli.pipeline.manifest import Manifest
from polilean_cli.privacy import WITHHELD, Redactor, Scope
from polilean_cli.report.canvas import Chart
from polilean_cli.report.palette import Camps
from polilean_cli.study.settings import Study


class Question(StrEnum):
    """What the first screen answers, in order."""

    WHO = "Who is here"
    DIVIDED = "How divided they are"
    CHANGED = "What changed"
    DISTRUST = "What to distrust"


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
    # Sentences for the first screen.
    answers: list[tuple[Question, str]] = field(default_factory=list)
    paragraphs: list[str] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    # One line for each thing left out, saying what would enable it.
    missing: list[str] = field(default_factory=list)
    # The content of any files to write beside the page, by name.
    files: dict[str, bytes] = field(default_factory=dict)
    # Tables to save as tables/<name>.csv and to link to, besides those of the listings.
    tables: dict[str, pa.Table] = field(default_factory=dict)

    def answer(self, question: Question, sentence: str) -> None:
        self.answers.append((question, sentence))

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

    @cached_property
    def warnings(self) -> list[str]:
        """Those of the stages that bear on the findings."""
        given = [
            warning for stage, manifest in self.manifests.items() if stage != "timme" for warning in manifest.warnings
        ]
        return self.redactor.notes(given)

    @cached_property
    def levels(self) -> pa.Table:
        """measures.csv as it may be passed on."""
        return self._redacted(self.findings.measures.levels, "group", "by")

    @cached_property
    def differences(self) -> pa.Table:
        return self._redacted(self.findings.measures.differences, "first", "second", "by")

    def level(self, measure: str, group: str = ALL, by: str = ALL) -> dict[str, Any] | None:
        """One row of `levels`."""
        return self._level_rows.get((measure, group, by))

    def with_periods(self, table: pa.Table) -> pa.Table:
        """With the periods in its columns `first` and `second` as they may be passed on."""
        return self._redacted(table, "first", "second") if len(table) else table

    @cached_property
    def _level_rows(self) -> dict[tuple[str, str, str], dict[str, Any]]:
        return {(row["measure"], row["group"], row["by"]): row for row in self.levels.to_pylist()}

    def _redacted(self, table: pa.Table, *columns: str) -> pa.Table:
        for column in columns:
            given = [
                text
                for text in table[column].unique().to_pylist()
                if text not in (ALL, PERIOD, ACTIVITY, *self.study.camps)
            ]
            shown = dict(zip(given, self.redactor.texts(given, Scope.SOURCES), strict=True))
            texts = pa.array([shown.get(text, text) for text in table[column].to_pylist()], pa.string())
            table = table.set_column(table.column_names.index(column), column, texts)
        return table

    @property
    def link(self) -> str:
        """What the study counts, as a noun."""
        first, *others = self.study.sources.relations
        return first if first in ("retweet", "follow") and not others else "link"


def ends(level: dict[str, Any]) -> tuple[float, float, float]:
    """A row of measures.csv as its value and interval."""
    return level["value"], level["low"], level["high"]
