"""Fix what is studied: what the filter keeps, the sources, and each event's population."""

import pyarrow as pa

from polilean_cli.corpus.sources import choose_sources
from polilean_cli.corpus.tables import Tables
from polilean_cli.corpus.views import CorpusLayout, define_views, event_views, issue_tweets, plain_event_activity
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import PolileanError
from polilean_cli.readers.schema import TIME
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, register


def select_study(db: Connection, study: Study, layout: CorpusLayout, tables: Tables, diagnostics: Diagnostics) -> None:
    """Save the sources, the events and their populations, and define their views beside the archive's."""
    _count_filtered(db, diagnostics)
    choose_sources(db, study, layout, tables, diagnostics)
    _save_population(db, study, layout, tables)
    _save_events(db, study, layout, tables, diagnostics)
    define_views(db, event_views(tables))


def _count_filtered(db: Connection, diagnostics: Diagnostics) -> None:
    rows = db.execute("""
        SELECT 'tweets', dropped, count(*), count_if(is_retweet), count_if(is_retweet AND account = target),
            count_if(is_retweet AND target IS NULL)
        FROM all_activity GROUP BY dropped
        UNION ALL SELECT 'links', dropped, count(*), 0, count_if(account = target), 0 FROM all_edges GROUP BY dropped
        ORDER BY 1 DESC, 2 NULLS FIRST""").fetchall()
    counts: dict[str, int] = {}
    for kind, dropped, number, retweets, to_self, unattributed in rows:
        counts[f"{kind}_read"] = counts.get(f"{kind}_read", 0) + number
        counts[f"{kind}_dropped_{dropped}" if dropped else f"{kind}_kept"] = number
        if kind == "tweets" and not dropped:
            counts["retweets_kept"] = retweets
            counts["self_retweets_ignored"] = to_self or 0
            counts["retweets_of_unknown_accounts_ignored"] = unattributed or 0
        elif not dropped:
            counts["links_to_self_ignored"] = to_self or 0
    if not counts.get("tweets_kept") and not counts.get("links_kept"):
        reasons = ", ".join(f"{number:,} {dropped.replace('_', ' ')}" for _, dropped, number, *_ in rows)
        raise PolileanError(f"The filter leaves no tweets ({reasons}). Widen the study's filter.")
    diagnostics.counts = counts | diagnostics.counts


def _save_population(db: Connection, study: Study, layout: CorpusLayout, tables: Tables) -> None:
    """Footnote 8: those who both wrote and retweeted a source. Where a poll gives y, nobody need have written."""
    polled = ", ".join(str(at) for at, event in enumerate(study.events) if event.y is not None) or "-1"
    query = f"""
        WITH retweeters AS (SELECT DISTINCT event, account FROM event_links),
        writers AS (
            SELECT event, account FROM ({plain_event_activity(layout, "activity")}) WHERE is_own
            UNION ALL SELECT event, account FROM {issue_tweets(layout)} WHERE is_own
        )
        FROM retweeters WHERE event IN ({polled})
        UNION ALL FROM retweeters SEMI JOIN writers USING (event, account) WHERE event NOT IN ({polled})
        ORDER BY event, account"""
    tables.save(db, "population", query)


def _save_events(db: Connection, study: Study, layout: CorpusLayout, tables: Tables, diagnostics: Diagnostics) -> None:
    events = study.events
    sizes = dict(db.execute(f"SELECT event, count(*) FROM {tables.read('population')} GROUP BY 1").fetchall())
    columns = {
        "event": pa.array(range(len(events)), pa.int32()),
        "name": pa.array([event.name for event in events], pa.string()),
        "start": pa.array([start for start, _ in layout.windows], TIME),
        "stop": pa.array([stop for _, stop in layout.windows], TIME),
        "y": pa.array([event.y for event in events], pa.float64()),
        "population": pa.array([sizes.get(at, 0) for at in range(len(events))], pa.int64()),
    }
    register(db, "listed_events", pa.table(columns))
    diagnostics.counts["events"] = tables.save(db, "events", "FROM listed_events")
    diagnostics.counts["events_with_nobody"] = len(events) - len(sizes)
    for at, event in enumerate(events):
        if at not in sizes:
            diagnostics.warn(
                f"The event {event.name!r} is left out: nobody both wrote a tweet and retweeted a source in it. "
                "Check its dates and keywords."
            )
