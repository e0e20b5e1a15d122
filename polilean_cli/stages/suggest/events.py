"""The `events:` section that an archive's daily volume suggests."""

from polilean_cli.stages.context import StageContext
from polilean_cli.stages.days import Days, Status, daily_volume
from polilean_cli.stages.events.survey import survey
from polilean_cli.stages.suggest.hashtags import distinctive_hashtags
from polilean_cli.stages.suggest.windows import FEWEST_DAYS, Window, find_windows
from polilean_cli.stages.suggest.yaml_lines import comment, flow, printable
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection

_DAYS_LISTED = 30


def suggest_events(context: StageContext) -> str:
    """It needs only the result of `ingest`."""
    with survey(context).open(context) as db:
        return events_section(db, context.study)


def events_section(db: Connection, study: Study) -> str:
    days = daily_volume(db, study)
    windows = find_windows(days)
    if not windows:
        return "\n".join([comment(_why_none(days)), *_days_left_out(days), "events: []"])
    heading = (
        f"Surges in the daily volume, by days in {study.timezone}. Each ends on the day that the volume reaches a "
        "local minimum or drops below that of its first day. Check them against the news, and rename them."
    )
    spans = [study.window(str(window.start), str(window.end)) for window in windows]
    entries = map(_entry, windows, distinctive_hashtags(db, spans))
    return "\n".join([comment(heading), *_days_left_out(days), "events:", *entries])


def _entry(window: Window, hashtags: list[str]) -> str:
    start = window.start
    # The date keeps names distinct when one hashtag leads twice.
    name = printable(f"#{hashtags[0]} ({start})" if hashtags else f"Surge of {start}")
    tags = ": " + " ".join(f"#{hashtag}" for hashtag in hashtags) if hashtags else ""
    about = f"{window.tweets:,} tweets, at most {window.surge:.1f} times the usual a day{tags}"
    return f"{comment(about, indent=2)}\n  - {flow({'name': name, 'start': start, 'end': window.end})}"


def _why_none(days: Days) -> str:
    usable = int(days.usable.sum())
    if not len(days.dates):
        cause = "the data holds no dated tweets"
    elif usable < FEWEST_DAYS:
        cause = f"that takes {FEWEST_DAYS} whole days of tweets, and the archive has fewer"
    else:
        cause = f"none of the {usable:,} days stands out from its neighbours"
    return f"No events are suggested: {cause}. List any that you know of; the retweet graph alone can do without."


def _days_left_out(days: Days) -> list[str]:
    lines = []
    for status, cause in ((Status.FAILED, "collection seems to have failed"), (Status.PARTIAL, "held only in part")):
        dates = list(map(str, days.dates[days.status == status]))
        more = f" and {len(dates) - _DAYS_LISTED:,} more" if len(dates) > _DAYS_LISTED else ""
        if dates:
            lines.append(comment(f"Days left out ({cause}): {', '.join(dates[:_DAYS_LISTED])}{more}."))
    return lines
