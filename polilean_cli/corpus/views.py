"""The studied tweets as SQL views: the one way that later stages read them.

An `account` is a 64-bit key that stands for one account everywhere, however the dumps named it. The study's
filter has been applied to every view, and `day` is a date in the study's time zone.

tweets        account, is_own, and every column of ingest/tweets/. It is the slowest.
activity      account, created_at, day, is_retweet, is_own: one row a tweet. `is_own` marks the author's own words.
links         relation, account, target, count, created_at, target_created_at: from tweets and edge lists alike,
              without links to oneself. Name the relations in WHERE, so that the others are not read.
accounts      account, user_id, handle
sources       source (0, 1, ... by rank), account, user_id, handle, retweets, retweeters, anchor and known (0 if it is
              not; else 1, or -1 in the first of two camps), given_camp (the place in `study.camps` of an anchor's
              or known account's camp, or -1), fixed (the score, interval and probabilities from `sources.fixed`)
events        event (0, 1, ... in the study's order), name, start, stop (exclusive), y (if given as a number),
              polled (whether the study gives y), population
source_links  account, source, count, created_at: links to sources, in the relations of `sources.relations`
event_links   event, account, source, count: those that belong to an event (footnote 11)
population    event, account (footnote 8), with one account for a coordinated group
coordinated_accounts  account, coordinated (1, 2, ... for its group)
event_activity  event, partition_number (its place in `Corpus.partitions`), row_index, and the columns of `activity`:
              the same tweets as `event_tweets`, and quicker to read
event_tweets  event, and the columns of `tweets`: every tweet in an event's window and on its issue
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

import msgspec

from polilean_cli.corpus.accounts import account_views
from polilean_cli.corpus.selection import IS_OWN, Selection, instant
from polilean_cli.corpus.tables import Tables
from polilean_cli.pipeline.files import write_json
from polilean_cli.pipeline.workers import Resources
from polilean_cli.store.accounts import define_keys
from polilean_cli.tables.sql import Connection, literal, parquet

LAYOUT = "corpus.json"
SHARDS = "shards"
_MS_A_DAY = 86_400_000
# For each relation, the tweets that make such links, and their targets in an activity shard.
_TWEET_TARGETS = {
    "retweet": ("is_retweet", "target"),
    "quote": ("is_own", "quoted"),
    "reply": ("is_own", "replied_to"),
    "mention": ("is_own", "unnest(mentioned)"),
}
TWEET_RELATIONS = tuple(_TWEET_TARGETS)
_ACTIVITY = "account, created_at, day, is_retweet, is_own, target, target_created_at"
_NO_EDGES = """(
    SELECT '' AS relation, 0::BIGINT AS account, account AS target, account AS count, NULL::TIMESTAMPTZ AS created_at
    WHERE false)"""


class CorpusLayout(msgspec.Struct, frozen=True):
    """All that the views depend on."""

    # Each partition's name, with that of its activity shard.
    partitions: dict[str, str]
    link_shards: list[str]
    selection: Selection
    # The fingerprint of the table `reposted`, where the selection reads it.
    reposted: str | None
    has_aliases: bool
    # Whether every tweet's author has a numeric id.
    authors_are_numbers: bool
    timezone: str
    excluded: list[int]
    relations: tuple[str, ...]
    windows: list[tuple[datetime, datetime]]


@dataclass(frozen=True)
class Corpus:
    layout: CorpusLayout
    # The folders of `events` and of ingest/tweets/.
    folder: Path
    stored: Path

    @classmethod
    def load(cls, folder_of: Callable[[str], Path]) -> Self:
        """`folder_of` gives the folder of a stage."""
        folder = folder_of("events")
        layout = msgspec.json.decode((folder / LAYOUT).read_bytes(), type=CorpusLayout)
        return cls(layout, folder, folder_of("ingest") / "tweets")

    def save(self) -> None:
        write_json(msgspec.to_builtins(self.layout, str_keys=True), self.folder / LAYOUT)

    @property
    def partitions(self) -> list[Path]:
        """A partition's name changes whenever its content does."""
        return [self.stored / name for name in self.layout.partitions]

    @contextmanager
    def open(self, resources: Resources) -> Iterator[Connection]:
        """A database that holds the views."""
        tables = Tables(self.folder)
        with resources.database() as db:
            define_keys(db)
            self.define_archive(db)
            define_views(db, source_views(self.layout, tables) | event_views(tables))
            yield db

    def define_archive(self, db: Connection) -> None:
        """Define the views that need no sources."""
        layout = self.layout
        activity = parquet(self.folder / SHARDS / name for name in layout.partitions.values())
        edges = parquet(self.folder / SHARDS / name for name in layout.link_shards) if layout.link_shards else _NO_EDGES
        define_archive(db, layout, Tables(self.folder), parquet(self.partitions), activity, edges)


def define_views(db: Connection, views: dict[str, str]) -> None:
    for name, query in views.items():
        # Binding them all now, used or not, would make a small run a quarter slower.
        db.execute(f"CREATE OR REPLACE VIEW {name} WITH (DEFER_BINDING) AS {query}")


def define_archive(
    db: Connection, layout: CorpusLayout, tables: Tables, tweets: str, activity: str, edges: str
) -> None:
    """Define the views that need no sources. The last three are table expressions."""
    if layout.reposted:
        define_views(db, {"reposted": f"FROM {tables.read('reposted')}"})
    selection, stored = layout.selection, _keyed(layout, tweets)
    indexed = f"""(
        SELECT *, file_index::INTEGER AS partition_number, file_row_number AS row_index,
            timezone({literal(layout.timezone)}, created_at)::DATE AS day
        FROM {activity})"""
    kept = f"{_kept(layout, 'account')} AND {_kept(layout, 'target')}"
    excluded = f"CASE WHEN NOT ({kept}) THEN 'excluded_account' END"
    views = {
        "aliases": f"FROM {tables.read('aliases')}",
        "accounts": f"FROM all_accounts WHERE {_kept(layout, 'account')}",
        "indexed": f"FROM {_resolved(layout, indexed, 'account', 'target')}",
        "all_activity": f"""
            SELECT {_ACTIVITY}, coalesce(dropped, CASE WHEN account IS NULL THEN 'no_author' END, {excluded}) AS dropped
            FROM indexed""",
        "all_edges": f"""
            SELECT *, coalesce({selection.link_dropped or "NULL"}, {excluded}) AS dropped
            FROM {_resolved(layout, edges, "account", "target")}""",
        "kept_activity": f"""
            FROM indexed WHERE {kept} {"AND dropped IS NULL" if selection.tweet_dropped else ""}
                {"" if layout.authors_are_numbers else "AND account IS NOT NULL"}""",
        "activity": f"SELECT {_ACTIVITY} FROM kept_activity",
        "tweets": f"SELECT * EXCLUDE (target) FROM {_resolved(layout, stored, 'account', 'target')} WHERE {kept}",
        "links_with_issues": _links(layout),
        "links": "SELECT * EXCLUDE (issues) FROM links_with_issues",
        "event_days": _event_days(layout),
        "event_activity": f"""
            SELECT event, partition_number, row_index, {_ACTIVITY} FROM kept_activity {_in_event(layout)}""",
        "event_tweets": f"SELECT event, tweets.* FROM tweets {_in_event(layout, selection.issues)}",
        # Footnote 11: the original must lie in the window too, and an unknown time counts as inside.
        "all_event_links": f"""
            SELECT event, account, target, count, created_at, target_created_at
            FROM links_with_issues {_in_event(layout)} AND {in_relations(layout)}
                AND coalesce(target_created_at >= start AND target_created_at < stop, true)""",
    }
    define_views(db, account_views(tables) | views)


def source_views(layout: CorpusLayout, tables: Tables) -> dict[str, str]:
    """The SQL of the views that need the sources to be chosen."""
    return {
        "sources": f"FROM {tables.read('sources')}",
        "coordinated_accounts": f"FROM {tables.read('coordinated')}",
        "source_links": f"""
            SELECT links.account, source, count, created_at FROM links JOIN sources ON target = sources.account
            WHERE {in_relations(layout)}""",
        "event_links": """
            SELECT event, links.account, source, count
            FROM all_event_links AS links JOIN sources ON target = sources.account""",
    }


def event_views(tables: Tables) -> dict[str, str]:
    return {name: f"FROM {tables.read(name)}" for name in ("events", "population")}


def in_relations(layout: CorpusLayout) -> str:
    """The SQL condition that a link counts as a retweet."""
    return f"relation IN ({', '.join(map(literal, layout.relations))})"


def _keyed(layout: CorpusLayout, tweets: str) -> str:
    """The stored tweets that pass the filter, with the keys of their authors and of the accounts retweeted."""
    # Where a cast will do, the handles need not be read, and a scan takes half as long.
    account, has_author = "user_id::BIGINT", "true"
    if not layout.authors_are_numbers:
        account, has_author = "account_key(user_id, handle)", "(user_id IS NOT NULL OR handle IS NOT NULL)"
    return f"""(
        SELECT {IS_OWN} AS is_own, *,
            {account} AS account, account_key(retweeted_user_id, retweeted_handle) AS target
        FROM {tweets} WHERE {has_author} AND ({layout.selection.tweet_dropped or "NULL"}) IS NULL)"""


def _resolved(layout: CorpusLayout, table: str, *columns: str) -> str:
    """Swap the keys of bare handles for those of their accounts."""
    if not layout.has_aliases:
        return table
    swaps = ", ".join(f"coalesce({column}_is.account, raw.{column}) AS {column}" for column in columns)
    joins = " ".join(f"LEFT JOIN aliases AS {column}_is ON {column}_is.alias = raw.{column}" for column in columns)
    return f"(SELECT raw.* REPLACE ({swaps}) FROM {table} AS raw {joins})"


def _kept(layout: CorpusLayout, column: str) -> str:
    return f"coalesce({column} NOT IN ({', '.join(map(str, layout.excluded))}), true)" if layout.excluded else "true"


def _links(layout: CorpusLayout) -> str:
    parts = []
    for relation, (condition, target) in _TWEET_TARGETS.items():
        links = f"""(
            SELECT '{relation}' AS relation, account, {target} AS target, 1::BIGINT AS count, created_at,
                {"target_created_at" if relation == "retweet" else "NULL"} AS target_created_at, issues
            FROM kept_activity WHERE {condition})"""
        if relation != "retweet":
            links = f"(FROM {_resolved(layout, links, 'target')} WHERE {_kept(layout, 'target')})"
        parts.append(f"FROM {links} WHERE account <> target")
    edges = """
        SELECT relation, account, target, count, created_at, NULL, NULL
        FROM all_edges WHERE dropped IS NULL AND account <> target"""
    return " UNION ALL ".join([*parts, edges])


def _event_days(layout: CorpusLayout) -> str:
    """One row for each UTC day of each event, so that finding a tweet's events is a join on equality."""
    rows = [f"({at}, {instant(start)}, {instant(stop)})" for at, (start, stop) in enumerate(layout.windows)]
    return f"""
        SELECT *, unnest(generate_series(epoch_ms(start) // {_MS_A_DAY}, epoch_ms(stop) // {_MS_A_DAY})) AS utc_day
        FROM (VALUES {", ".join(rows) or "(0, NULL::TIMESTAMPTZ, NULL::TIMESTAMPTZ)"}) AS event(event, start, stop)"""


def _in_event(layout: CorpusLayout, issues: dict[int, str] | None = None) -> str:
    """A join and a WHERE that put each row under its events. Without `issues`, it reads the column of that name."""
    # The bounds of all windows together let DuckDB skip whole files.
    times = [time for window in layout.windows for time in window]
    bounds = f"created_at >= {instant(min(times))} AND created_at < {instant(max(times))}" if times else "false"
    issues = issues or dict.fromkeys(layout.selection.issues, "list_contains(issues, event)")
    cases = " ".join(f"WHEN {event} THEN {condition}" for event, condition in issues.items())
    return f"""
        JOIN event_days ON utc_day = epoch_ms(created_at) // {_MS_A_DAY}
        WHERE created_at >= start AND created_at < stop AND {bounds}
            AND {f"CASE event {cases} ELSE true END" if cases else "true"}"""
