"""The event windows that the archive alone suggests for a study file."""

from collections.abc import Sequence
from datetime import datetime

from polilean_cli.corpus.days import MIN_DAYS, Days, Status, daily_volume, find_windows
from polilean_cli.corpus.selection import instant
from polilean_cli.study.draft import SuggestedEvent, SuggestedEvents
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection

_SHOWN = 5
_MIN_ACCOUNTS = 3
_MIN_RATIO = 2


def find_events(db: Connection, study: Study) -> SuggestedEvents:
    """The surges in the daily volume, each with the hashtags that set it apart."""
    days = daily_volume(db, study)
    windows = find_windows(days)
    hashtags = distinctive_hashtags(db, [study.window(str(window.start), str(window.end)) for window in windows])
    events = [SuggestedEvent(**vars(window), hashtags=tags) for window, tags in zip(windows, hashtags, strict=True)]
    causes = {"collection seems to have failed": Status.FAILED, "held only in part": Status.PARTIAL}
    left_out = {cause: list(map(str, days.dates[days.status == status])) for cause, status in causes.items()}
    return SuggestedEvents(events, _why_none(days), left_out)


def _why_none(days: Days) -> str:
    usable = int(days.usable.sum())
    if not len(days.dates):
        cause = "the data holds no dated tweets"
    elif usable < MIN_DAYS:
        cause = f"that takes {MIN_DAYS} whole days of tweets, and the archive has fewer"
    else:
        cause = f"none of the {usable:,} days stands out from its neighbours"
    return cause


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
        WHERE place IS NOT NULL AND accounts >= {_MIN_ACCOUNTS} AND ratio >= {_MIN_RATIO}
        QUALIFY row_number() OVER (PARTITION BY place ORDER BY inside * ln(ratio) DESC, hashtag) <= {_SHOWN}
        ORDER BY place, inside * ln(ratio) DESC, hashtag""").fetchall()
    return [[hashtag for place, hashtag in rows if place == at] for at in range(len(windows))]
