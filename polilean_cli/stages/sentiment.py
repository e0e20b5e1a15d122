"""Score tweets for the camp they favour, then average them into a y for each camp."""

from polilean_cli.pipeline.stage import Stage
from polilean_cli.stages.common import SCORER_FILES, SCORER_SETTINGS, StageContext, scorer_probe
from polilean_cli.study.settings import Study


def run(context: StageContext) -> None:
    import pyarrow.parquet as pq

    from polilean_cli.corpus.sentiment import event_sentiment
    from polilean_cli.corpus.tweet_scores import TweetScores
    from polilean_cli.corpus.views import Corpus
    from polilean_cli.tables.arrow import read_parquet, write_csv

    corpus, out = Corpus.load(context.folder), context.out
    scores = TweetScores(corpus, context.study, context.cache, context.resources, context.diagnostics)
    with corpus.open(context.resources) as db:
        y = event_sentiment(db, scores, out / "words.parquet")
    pq.write_table(y, out / "y.parquet")
    write_csv(y, out / "y.csv")
    write_csv(read_parquet(out / "words.parquet"), out / "words.csv")


STAGE = Stage[Study](
    name="sentiment",
    summary="Score tweets for the camp they favour, then average them into a y for each camp.",
    run=run,
    artifacts=("y.csv", "y.parquet", "words.csv", "words.parquet"),
    version=3,
    needs=("events",),
    settings=(*SCORER_SETTINGS, "events"),
    files=SCORER_FILES,
    probe=scorer_probe,
    product="y.csv",
)
