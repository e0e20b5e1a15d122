"""The SQL behind the views that `corpus` describes."""

from datetime import datetime
from pathlib import Path

import msgspec

from polilean_cli.stages.events.accounts import ALIASES, account_views
from polilean_cli.stages.events.digest import IS_OWN
from polilean_cli.stages.events.selection import Selection, instant
from polilean_cli.tables.sql import Connection, literal, parquet

PIECES = "pieces"
# A part with no rows, which stands in when a study has edge lists alone.
NO_TWEETS = "no_tweets.parquet"
REPOSTED = "reposted.parquet"
SOURCES = "sources.parquet"
EVENTS = "events.parquet"
POPULATION = "population.parquet"

_MS_A_DAY = 86_400_000
_TWEET_TARGETS = {
    "retweet": ("retweeted_user_id", "retweeted_handle", "retweeted_at", "is_retweet"),
    "quote": ("quoted_user_id", "quoted_handle", "NULL", "is_own"),
    "reply": ("reply_to_user_id", "reply_to_handle", "NULL", "is_own"),
    "mention": ("unnest(mention_ids)", "unnest(mention_handles)", "NULL", "is_own"),
}


class Layout(msgspec.Struct, frozen=True):
    """All that the views depend on."""

    # Each part's name, with that of its activity piece.
    parts: dict[str, str]
    no_activity: str
    link_pieces: list[str]
    selection: Selection
    # The fingerprint of REPOSTED, where the selection reads it.
    reposted: str | None
    has_aliases: bool
    excluded: list[int]
    relations: tuple[str, ...]
    windows: list[tuple[datetime, datetime]]


def define_views(db: Connection, views: dict[str, str]) -> None:
    for name, query in views.items():
        db.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")


def archive_views(layout: Layout, folder: Path, parts: list[Path]) -> dict[str, str]:
    """The views that need no sources."""
    pieces = [folder / PIECES / layout.parts[part.name] for part in parts] or [folder / PIECES / layout.no_activity]
    stored = f"""(
        SELECT parse_filename(filename) AS part, file_row_number AS row_index, {IS_OWN} AS is_own, *,
            account_key(user_id, handle) AS account, account_key(retweeted_user_id, retweeted_handle) AS target
        FROM {parquet(parts or [folder / NO_TWEETS])} WHERE ({layout.selection.tweet_dropped}) IS NULL)"""
    edges = (
        parquet(folder / PIECES / name for name in layout.link_pieces)
        if layout.link_pieces
        else "(SELECT '' AS relation, 0::BIGINT AS account, account AS target, account AS count, "
        "NULL::TIMESTAMPTZ AS created_at, '' AS dropped WHERE false)"
    )
    views = account_views(folder) | {"aliases": f"FROM {parquet([folder / ALIASES])}"}
    if layout.reposted:
        views["reposted"] = f"FROM {parquet([folder / REPOSTED])}"
    kept = f"{_kept(layout, 'account')} AND {_kept(layout, 'target')}"
    marked = f"SELECT * REPLACE (coalesce(dropped, CASE WHEN NOT ({kept}) THEN 'excluded_account' END) AS dropped)"
    return views | {
        "accounts": f"FROM all_accounts WHERE {_kept(layout, 'account')}",
        "all_activity": f"{marked} FROM {_resolved(layout, parquet(pieces), 'account', 'target')}",
        "all_edges": f"{marked} FROM {_resolved(layout, edges, 'account', 'target')}",
        "activity": "SELECT * EXCLUDE (dropped) FROM all_activity WHERE dropped IS NULL",
        "tweets": f"SELECT * EXCLUDE (target) FROM {_resolved(layout, stored, 'account', 'target')} WHERE {kept}",
        "links": _links(layout),
        "event_days": _event_days(layout),
        "event_tweets": f"SELECT event, tweets.* FROM tweets {_in_event(layout)} AND {_on_issue(layout)}",
        "all_event_links": _event_links(layout),
    }


def source_views(layout: Layout, folder: Path) -> dict[str, str]:
    return {
        "sources": f"FROM {parquet([folder / SOURCES])}",
        "source_links": f"""
            SELECT links.account, source, count, created_at FROM links JOIN sources ON target = sources.account
            WHERE {in_relations(layout)}""",
        "event_links": """
            SELECT event, links.account, source, count
            FROM all_event_links AS links JOIN sources ON target = sources.account""",
    }


def study_views(layout: Layout, folder: Path) -> dict[str, str]:
    return source_views(layout, folder) | {
        "events": f"FROM {parquet([folder / EVENTS])}",
        "population": f"FROM {parquet([folder / POPULATION])}",
    }


def in_relations(layout: Layout) -> str:
    return f"relation IN ({', '.join(map(literal, layout.relations))})"


def plain_event_activity(layout: Layout, view: str) -> str:
    """The rows of a view, under each event that is a window and no more."""
    with_issue = ", ".join(map(str, [-1, *layout.selection.issues]))
    return f"SELECT event, {view}.* FROM {view} {_in_event(layout)} AND event NOT IN ({with_issue})"


def issue_tweets(layout: Layout) -> str:
    """The tweets of the events that keywords narrow to an issue."""
    issues = ", ".join(map(str, layout.selection.issues))
    return f"(FROM event_tweets WHERE {f'event IN ({issues})' if issues else 'false'})"


def _resolved(layout: Layout, table: str, *columns: str) -> str:
    """Swap the keys of bare handles for those of their accounts."""
    if not layout.has_aliases:
        return table
    swaps = ", ".join(f"coalesce({column}_is.account, raw.{column}) AS {column}" for column in columns)
    joins = " ".join(f"LEFT JOIN aliases AS {column}_is ON {column}_is.alias = raw.{column}" for column in columns)
    return f"(SELECT raw.* REPLACE ({swaps}) FROM {table} AS raw {joins})"


def _kept(layout: Layout, column: str) -> str:
    return f"coalesce({column} NOT IN ({', '.join(map(str, layout.excluded))}), true)" if layout.excluded else "true"


def _tweet_links(layout: Layout, tweets: str, relation: str, carried: str = "") -> str:
    user_id, handle, target_created_at, condition = _TWEET_TARGETS[relation]
    raw = f"""(
        SELECT {carried} '{relation}' AS relation, account, account_key(to_id, to_handle) AS target,
            1::BIGINT AS count, created_at, target_created_at
        FROM (
            SELECT {carried} account, {user_id} AS to_id, {handle} AS to_handle, created_at,
                {target_created_at}::TIMESTAMPTZ AS target_created_at
            FROM {tweets} WHERE {condition}))"""
    return f"FROM {_resolved(layout, raw, 'target')} WHERE account <> target AND {_kept(layout, 'target')}"


def _links(layout: Layout) -> str:
    return " UNION ALL ".join(
        [
            """SELECT 'retweet' AS relation, account, target, 1::BIGINT AS count, created_at, target_created_at
            FROM activity WHERE is_retweet AND account <> target""",
            """SELECT relation, account, target, count, created_at, NULL
            FROM all_edges WHERE dropped IS NULL AND account <> target""",
            *(_tweet_links(layout, "tweets", relation) for relation in _TWEET_TARGETS if relation != "retweet"),
        ]
    )


def _event_days(layout: Layout) -> str:
    """One row for each UTC day of each event, so that finding a tweet's events is a join on equality."""
    rows = [f"({at}, {instant(start)}, {instant(stop)})" for at, (start, stop) in enumerate(layout.windows)]
    return f"""
        SELECT *, unnest(generate_series(epoch_ms(start) // {_MS_A_DAY}, epoch_ms(stop) // {_MS_A_DAY})) AS utc_day
        FROM (VALUES {", ".join(rows) or "(0, NULL::TIMESTAMPTZ, NULL::TIMESTAMPTZ)"}) AS event(event, start, stop)"""


def _in_event(layout: Layout) -> str:
    # The bounds of all windows together let DuckDB skip whole files.
    times = [time for window in layout.windows for time in window]
    bounds = f"created_at >= {instant(min(times))} AND created_at < {instant(max(times))}" if times else "false"
    return f"""
        JOIN event_days ON utc_day = epoch_ms(created_at) // {_MS_A_DAY}
        WHERE created_at >= start AND created_at < stop AND {bounds}"""


def _on_issue(layout: Layout) -> str:
    cases = " ".join(f"WHEN {event} THEN {condition}" for event, condition in layout.selection.issues.items())
    return f"CASE event {cases} ELSE true END" if cases else "true"


def _event_links(layout: Layout) -> str:
    by_issue = [
        _tweet_links(layout, issue_tweets(layout), relation, carried="event,")
        for relation in layout.relations
        if relation in _TWEET_TARGETS and layout.selection.issues
    ]
    # Footnote 11: the original must lie in the window too, and an unknown time counts as inside.
    return f"""
        SELECT event, account, target, count, created_at, target_created_at
        FROM ({" UNION ALL ".join([plain_event_activity(layout, "links"), *by_issue])})
        JOIN (SELECT DISTINCT event, start, stop FROM event_days) USING (event)
        WHERE {in_relations(layout)} AND coalesce(target_created_at >= start AND target_created_at < stop, true)"""
