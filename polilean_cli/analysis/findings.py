"""Every finding of a study, in one record for the report to draw from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from polilean_cli.analysis.groups import Groups, find_label_groups
from polilean_cli.analysis.results import Results
from polilean_cli.analysis.sources import Popularity, Spectrum, find_popularity, find_spectrum
from polilean_cli.analysis.terms import partisan_hashtags, words_behind_y
from polilean_cli.analysis.timeline import EventFindings, Series, find_event_fit, find_series
from polilean_cli.analysis.timme import TimmeFindings, find_timme
from polilean_cli.analysis.users import UserFindings, find_users


@dataclass(frozen=True)
class Findings:
    """A finding is None where the data is too thin for it."""

    # As in `Results`.
    sources: pa.Table
    fit: dict[str, Any]
    spectrum: Spectrum
    popularity: Popularity | None
    groups: Groups
    users: UserFindings
    series: Series | None
    events: EventFindings
    hashtags: pa.Table
    words: pa.Table
    timme: TimmeFindings | None
    # who, reason, and the number of accounts left without a score for it.
    unscored: pa.Table


def analyze(results: Results, words_file: Path, timme_folder: Path | None) -> Findings:
    """`words_file` holds the words behind y. `timme_folder` is that stage's, if it is up to date."""
    unscored = results.query("""
        SELECT * FROM (
            SELECT 'Sources' AS who, reason, count(*) FROM shown_sources WHERE score IS NULL GROUP BY reason
            UNION ALL SELECT 'Users', reason, count(*) FROM all_users WHERE score IS NULL GROUP BY reason)
        ORDER BY ALL""")
    return Findings(
        sources=results.sources,
        fit=results.fit,
        spectrum=find_spectrum(results),
        popularity=find_popularity(results),
        groups=find_label_groups(results),
        users=find_users(results),
        series=find_series(results),
        events=find_event_fit(results),
        hashtags=partisan_hashtags(results),
        words=words_behind_y(results, words_file),
        timme=find_timme(results, timme_folder / "model") if timme_folder else None,
        unscored=unscored,
    )
