"""Each function draws one figure from the table that is saved beside it."""

from polilean_cli.report.charts.fit import sensitivity, stability, tweets_against_retweets
from polilean_cli.report.charts.sources import MOST_GROUPS, MOST_POINTS, groups, popularity, spectrum
from polilean_cli.report.charts.timeline import Timeline
from polilean_cli.report.charts.timme import embedding, probabilities, relations
from polilean_cli.report.charts.users import by_activity, distributions

__all__ = [
    "MOST_GROUPS",
    "MOST_POINTS",
    "Timeline",
    "by_activity",
    "distributions",
    "embedding",
    "groups",
    "popularity",
    "probabilities",
    "relations",
    "sensitivity",
    "spectrum",
    "stability",
    "tweets_against_retweets",
]
