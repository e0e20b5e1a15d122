"""What the archive alone suggests for a study file: two opposed audiences, and event windows."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from polilean_cli.arrays import Integers
from polilean_cli.corpus.accounts import nearest_handles, resolve_accounts
from polilean_cli.corpus.days import MIN_DAYS, Days, Status, daily_volume, find_windows
from polilean_cli.corpus.problem import count_matrix
from polilean_cli.corpus.selection import instant
from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.model.communities import Split, find_groups, split_sources
from polilean_cli.study.draft import Audience, Audiences, SuggestedEvent, SuggestedEvents
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection

_LEADERS = 8
# An account says which side is left only if at least two thirds of its audience's other retweets go to one side.
_CLEAR_LEAN = 1 / 3
_SHOWN = 5
_MIN_ACCOUNTS = 3
_MIN_RATIO = 2


def find_audiences(db: Connection, seed: int, on_left: str | None) -> Audiences:
    """Split the sources into two opposed audiences, without anchors. `on_left` is a source of the left, if known."""
    accounts, names = _source_names(db)
    _, counts = count_matrix(db, "FROM source_links", len(names))
    split = split_sources(counts, seed)
    groups = find_groups(counts, split, np.zeros(len(names), np.int8), seed)
    members = [np.flatnonzero(groups == group) for group in range(1, groups.max() + 1)]
    found = [
        (split.side[sources[0]], Audience([names[leader] for leader in leaders], len(sources)))
        for sources in members
        if len(leaders := split.leaders_among(sources, _LEADERS))
    ]
    # Groups come largest first.
    first, second = (next((audience for half, audience in found if half == side), None) for side in (-1, 1))
    if first is None or second is None:
        raise PolileanError(
            f"The retweeters of these {len(names):,} sources do not fall into two opposed audiences, so there are no "
            "anchors to propose, and no study file was written. Add more of the archive, or with `--set filter...` "
            "narrow it to one country or debate."
        )
    further = [audience for _, audience in found if audience not in (first, second)]
    if on_left is None:
        return Audiences((first, second), further, None)
    if not (side := _side_of(db, on_left, accounts, split)):
        raise StudyError(
            f"--left {on_left}: it is not a source that just one of the two audiences retweets. "
            f"Name one of {', '.join(first.leaders)}; or one of {', '.join(second.leaders)}."
        )
    return Audiences((first, second), further, int(side > 0))


def _source_names(db: Connection) -> tuple[Integers, list[str]]:
    """Each source's handle, or its id where the handle is absent or has passed to another account."""
    rows = db.execute("SELECT account, user_id, handle FROM sources ORDER BY source").fetchall()
    handles = [f"@{handle}" if (handle or "").isdigit() else handle or user_id for _, user_id, handle in rows]
    holders = resolve_accounts(db, handles)
    names = [
        handle if holder == account else user_id or handle
        for (account, user_id, _), handle, holder in zip(rows, handles, holders, strict=True)
    ]
    return np.array([account for account, *_ in rows]), names


def _side_of(db: Connection, name: str, accounts: Integers, split: Split) -> int:
    """-1 or 1 as in the split; 0 if its audience does not say."""
    (account,) = resolve_accounts(db, [name])
    if account is None:
        raise StudyError(f"--left {name}: no such account is in the data.{nearest_handles(db, name)}")
    is_clear = (accounts == account) & (split.lean * split.side >= _CLEAR_LEAN)
    return int(split.side[is_clear].sum())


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
