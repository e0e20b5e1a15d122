"""Every finding of a study, in one record for the report to draw from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from polilean_cli.analysis.camps import CampFindings, find_camps
from polilean_cli.analysis.groups import Groups, find_label_groups
from polilean_cli.analysis.results import Results, Scale
from polilean_cli.analysis.sources import Popularity, find_popularity, find_spectrum
from polilean_cli.analysis.terms import partisan_hashtags, words_behind_y
from polilean_cli.analysis.timeline import EventFindings, Series, find_event_fit, find_series
from polilean_cli.analysis.timme import TimmeFindings, find_timme
from polilean_cli.analysis.users import UserFindings, find_users


@dataclass(frozen=True)
class Findings:
    """A finding is None where the data is too thin for it."""

    # One row a source, in the order to show them, and with the counts only of those that are named.
    sources: pa.Table
    # As in `Results`.
    fit: dict[str, Any]
    scale: Scale | None
    poles: Scale | None
    camps: CampFindings
    spectrum: pa.Table | None
    popularity: Popularity | None
    groups: Groups
    users: UserFindings
    series: Series | None
    events: EventFindings
    hashtags: pa.Table
    words: pa.Table
    timme: TimmeFindings | None
    # who, reason, and the number of accounts left without a camp or a score for it.
    unscored: pa.Table


def analyze(results: Results, sentiment: Path, timme_folder: Path | None) -> Findings:
    """`sentiment` is that stage's folder, and `timme_folder` is TIMME's if it is up to date."""
    lacking = "score IS NULL" if results.scale else "camp IS NULL"
    unscored = results.query(f"""
        SELECT * FROM (
            SELECT 'Sources' AS who, reason, count(*) FROM shown_sources WHERE {lacking} GROUP BY reason
            UNION ALL SELECT 'Users', reason, count(*) FROM all_users WHERE {lacking} GROUP BY reason)
        ORDER BY ALL""")
    return Findings(
        sources=results.query("""
            SELECT * REPLACE (if(is_named, retweets, NULL) AS retweets, if(is_named, retweeters, NULL) AS retweeters)
            FROM shown_sources ORDER BY place"""),
        fit=results.fit,
        scale=results.scale,
        poles=results.poles,
        camps=find_camps(results),
        spectrum=find_spectrum(results),
        popularity=find_popularity(results),
        groups=find_label_groups(results),
        users=find_users(results),
        series=find_series(results),
        events=find_event_fit(results, sentiment / "y.parquet"),
        hashtags=partisan_hashtags(results),
        words=words_behind_y(results, sentiment / "words.parquet"),
        timme=find_timme(results, timme_folder) if timme_folder else None,
        unscored=unscored,
    )
