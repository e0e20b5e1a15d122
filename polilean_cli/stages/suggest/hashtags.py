"""The hashtags that set a window apart from the rest of the archive."""

from collections.abc import Sequence
from datetime import datetime

from polilean_cli.stages.events.selection import instant
from polilean_cli.tables.sql import Connection

_SHOWN = 5
_FEWEST_ACCOUNTS = 3
_LEAST_RATIO = 2


def distinctive_hashtags(db: Connection, windows: Sequence[tuple[datetime, datetime]]) -> list[list[str]]:
    """For each window, best first. An account counts once a day for a hashtag, so one loud account names nothing."""
    if not windows:
        return []
    places = " ".join(
        f"WHEN created_at >= {instant(start)} AND created_at < {instant(stop)} THEN {place}"
        for place, (start, stop) in enumerate(windows)
    )
    # The order is by each hashtag's part in the Kullback-Leibler divergence of the window from the other days.
    rows = db.execute(f"""
        WITH used AS (
            SELECT DISTINCT CASE {places} END AS place, epoch_ms(created_at) // 86400000 AS day, account,
                lower(hashtag) AS hashtag
            FROM (SELECT created_at, account, unnest(hashtags) AS hashtag FROM tweets) WHERE hashtag <> ''
        ), counted AS (
            SELECT place, hashtag, sum(uses) AS inside, max(uses) AS accounts
            FROM (SELECT place, day, hashtag, count(*) AS uses FROM used GROUP BY ALL) GROUP BY ALL
        ), compared AS (
            SELECT *, inside / sum(inside) OVER (PARTITION BY place)
                * (sum(inside) OVER () - sum(inside) OVER (PARTITION BY place) + 1)
                / (sum(inside) OVER (PARTITION BY hashtag) - inside + 1) AS ratio
            FROM counted
        )
        SELECT place, hashtag FROM compared
        WHERE place IS NOT NULL AND accounts >= {_FEWEST_ACCOUNTS} AND ratio >= {_LEAST_RATIO}
        QUALIFY row_number() OVER (PARTITION BY place ORDER BY inside * ln(ratio) DESC, hashtag) <= {_SHOWN}
        ORDER BY place, inside * ln(ratio) DESC, hashtag""").fetchall()
    return [[hashtag for place, hashtag in rows if place == at] for at in range(len(windows))]
