"""Where this run's scores depart from the paper's method, in sentences for a methods paragraph."""

from polilean_cli.model.center import CAMP_MIDDLE
from polilean_cli.model.events import Y_SPREAD
from polilean_cli.model.method import Fit
from polilean_cli.model.problem import Options

FIXED = "Source scores were taken unchanged from an earlier run, and only user scores were computed."


def departures(fit: Fit, options: Options, *, within_events: bool, text: bool, intervals: bool) -> list[str]:
    has_events = fit.program.events is not None
    active = {
        "Sources and their similarities came from all retweets, not only those within events.": not within_events,
        "Both sides' alphas were raised together, on the graph alone.": options.alpha == "auto",
        "Sources that no chain of shared retweeters joins to an anchor were left unscored.": (
            not fit.program.reached.all()
        ),
        "The event term was left out, so the retweeter graph alone decided.": not has_events,
        f"Event sentiment y was regressed on Ax and rescaled to {Y_SPREAD:g} times its spread, and lambda was "
        "estimated from the residuals.": has_events and options.calibrate,
        "Sources known to be on one side were constrained to it.": fit.program.known.any(),
        "Each source then took the mean score of its retweeters and of its own retweets, on a scale where the two "
        f"camps' middles lie {2 * CAMP_MIDDLE:g} apart.": fit.refinement.audience,
        "Zero was placed midway between the two camps, which were found from shared audiences without labels.": (
            fit.refinement.center
        ),
        "A text model trained on the archive itself, out of fold, refined the order of sources within each side "
        "and scored users who retweet no source.": text,
        "The 95% intervals come from a jackknife over random groups of retweeters.": intervals,
    }
    return [sentence for sentence, is_active in active.items() if is_active]
