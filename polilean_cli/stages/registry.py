"""Every stage, in the order they run."""

from polilean_cli.stages import build, evaluate, events, ingest, report, scale, sentiment, solve, timme

STAGES = {
    module.STAGE.name: module.STAGE
    for module in (ingest, events, sentiment, build, scale, solve, report, evaluate, timme)
}
# What `polilean run` brings up to date.
RUN = ("ingest", "events", "sentiment", "build", "scale", "solve", "report")
