"""The studied tweets as SQL views: the one way that later stages read them.

An `account` is a 64-bit key that stands for one account everywhere, however the dumps named it. The study's
filter has been applied to every view, and `day` is a date in the study's time zone.

tweets        part, row_index, account, is_own, and every column of ingest/tweets/. It reads text, so it is slow.
activity      account, created_at, day, is_retweet, is_own: one row a tweet. `is_own` marks the author's own words.
links         relation, account, target, count, created_at, target_created_at: from tweets and edge lists alike,
              without links to oneself. Name the relations in WHERE, so that the others are not read.
accounts      account, user_id, handle
sources       source (0, 1, ... by rank), account, user_id, handle, retweets, retweeters, anchor and known
              (-1 left, 1 right, 0 neither), fixed_score, fixed_bloc
events        event (0, 1, ... in the study's order), name, start, stop (exclusive), y (if given), population
source_links  account, source, count, created_at: links to sources, in the relations of `sources.relations`
event_links   event, account, source, count: those that belong to an event (footnote 11)
population    event, account (footnote 8)
event_tweets  event, and the columns of `tweets`: every tweet in an event's window and on its issue
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.accounts import resolve_accounts
from polilean_cli.stages.events.keys import define_keys
from polilean_cli.stages.events.views import Layout, archive_views, define_views, study_views
from polilean_cli.tables.sql import Connection

LAYOUT = "corpus.json"


@dataclass(frozen=True)
class Corpus:
    layout: Layout
    # The folders of `events` and of ingest/tweets/.
    folder: Path
    stored: Path
    # A survey has no sources yet, nor the views that follow from them.
    has_sources: bool = True

    @classmethod
    def load(cls, context: StageContext) -> Self:
        folder = context.folder("events")
        layout = msgspec.json.decode((folder / LAYOUT).read_bytes(), type=Layout)
        return cls(layout, folder, context.folder("ingest") / "tweets")

    @property
    def parts(self) -> list[Path]:
        """A part's name changes whenever its content does."""
        return [self.stored / name for name in self.layout.parts]

    @contextmanager
    def open(self, context: StageContext) -> Iterator[Connection]:
        with context.database() as db:
            define_keys(db)
            define_views(db, archive_views(self.layout, self.folder, self.parts))
            if self.has_sources:
                define_views(db, study_views(self.layout, self.folder))
            yield db

    @staticmethod
    def resolve(db: Connection, names: Sequence[str]) -> list[int | None]:
        """The account of each handle or id, or None where the archive lacks it."""
        return resolve_accounts(db, names)
