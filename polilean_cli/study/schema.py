"""A study: every setting, with its type and default."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta

from polilean_cli.study.evaluate import Evaluate
from polilean_cli.study.fields import (
    Account,
    Count,
    Day,
    File,
    Keyword,
    Language,
    Moment,
    Pattern,
    Relation,
    Section,
    Zone,
)
from polilean_cli.study.ingest import Ingest
from polilean_cli.study.model import Model, Users
from polilean_cli.study.report import Report
from polilean_cli.study.sentiment import Sentiment
from polilean_cli.study.timme import Timme
from polilean_cli.study.view import restrict
from polilean_cli.tables.dates import as_datetime


class Camp(Section, frozen=True):
    name: str = ""
    anchors: tuple[Account, ...] = ()
    known: tuple[Account, ...] = ()
    keywords: tuple[Keyword, ...] = ()


class Camps(Section, frozen=True):
    left: Camp = Camp(name="Left")
    right: Camp = Camp(name="Right")


class Event(Section, frozen=True):
    start: Moment
    end: Moment
    name: str = ""
    keywords: tuple[Keyword, ...] = ()
    y: Annotated[float, Meta(ge=-1, le=1)] | None = None


class Filter(Section, frozen=True):
    start: Moment | None = None
    end: Moment | None = None
    exclude_dates: tuple[Day, ...] = ()
    languages: tuple[Language, ...] = ()
    keywords: tuple[Keyword, ...] = ()
    exclude_accounts: tuple[Account, ...] = ()


class Sources(Section, frozen=True):
    top: Annotated[int, Meta(ge=3)] = 1000
    min_retweeters: Count = 2
    within: Literal["all", "events"] = "all"
    relations: Annotated[tuple[Relation, ...], Meta(min_length=1)] = ("retweet",)
    fixed: File | None = None


class Study(Section, frozen=True):
    name: str = ""
    inputs: tuple[Pattern, ...] = ()
    edges: dict[Relation, Pattern] = msgspec.field(default_factory=dict)
    labels: File | None = None
    timezone: Zone = "UTC"
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    camps: Camps = Camps()
    events: tuple[Event, ...] = ()
    filter: Filter = Filter()
    ingest: Ingest = msgspec.field(default_factory=Ingest)
    sentiment: Sentiment = msgspec.field(default_factory=Sentiment)
    sources: Sources = Sources()
    model: Model = msgspec.field(default_factory=Model)
    users: Users = msgspec.field(default_factory=Users)
    report: Report = msgspec.field(default_factory=Report)
    evaluate: Evaluate = msgspec.field(default_factory=Evaluate)
    timme: Timme = msgspec.field(default_factory=Timme)
    # Where the study file lies. It is not a setting, so the file cannot give it.
    _folder: str = "."

    @property
    def folder(self) -> Path:
        return Path(self._folder)

    def path(self, written: str) -> Path:
        """Where a path that the study file gives leads."""
        return self.folder / Path(written).expanduser()

    def window(self, start: str | None, end: str | None) -> tuple[datetime, datetime]:
        """The half-open span in UTC. A bare end date includes that day; an end time is exclusive."""
        first = self._instant(start, days_on=0) if start else datetime(1, 1, 2, tzinfo=UTC)
        return first, self._instant(end, days_on=1) if end else datetime(9999, 1, 1, tzinfo=UTC)

    def _instant(self, moment: str, days_on: int) -> datetime:
        if "T" in moment:
            instant = datetime.fromisoformat(moment)
        else:
            instant = as_datetime(date.fromisoformat(moment) + timedelta(days=days_on))
        return instant.replace(tzinfo=instant.tzinfo or ZoneInfo(self.timezone)).astimezone(UTC)

    def as_written(self) -> dict[str, Any]:
        """Every setting as plain data, under the keys of the study file."""
        settings: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        del settings["_folder"]
        return settings

    def only(self, keys: Iterable[str]) -> Self:
        """A copy in which reading any setting outside these dotted keys is an error."""
        return cast(Self, restrict(self, [*keys, "_folder"]))
