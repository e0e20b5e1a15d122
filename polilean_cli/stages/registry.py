"""Every stage, in the order they run."""

from polilean_cli.stages import analyze, build, evaluate, events, ingest, report, scale, sentiment, solve, timme

STAGES = {
    module.STAGE.name: module.STAGE
    for module in (ingest, events, sentiment, build, scale, solve, analyze, report, evaluate, timme)
}
# What `polilean run` brings up to date.
RUN = ("ingest", "events", "sentiment", "build", "scale", "solve", "analyze", "report")
