"""The paper's baseline of sentiment alone (section 5.3): the mean score of an account's own tweets."""

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats, Integers
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.sentiment.scorers import can_score, make_scorer
from polilean_cli.stages.sentiment.store import UNITS, define_scored

_OWN_TWEETS = "SELECT part, row_index, account FROM tweets WHERE is_own AND account IN (SELECT account FROM asked)"


def mean_scores(context: StageContext, accounts: Integers) -> Floats:
    """Over the whole archive. NaN for an account with no tweet that the scorer can read."""
    corpus = Corpus.load(context)
    if not (corpus.parts and can_score(context.study)):
        return np.full(len(accounts), np.nan)
    with corpus.open(context) as db:
        db.register("asked", pa.table({"account": accounts, "place": np.arange(len(accounts))}))
        define_scored(context, db, corpus, make_scorer(context), _OWN_TWEETS)
        means = (
            f"SELECT account, sum((score * {UNITS})::BIGINT) / count(score) / {UNITS} AS mean FROM scored GROUP BY 1"
        )
        found = db.execute(
            f"SELECT coalesce(mean, 'NaN') AS mean FROM asked LEFT JOIN ({means}) USING (account) ORDER BY place"
        )
        return np.asarray(found.fetchnumpy()["mean"], dtype=np.float64)
