import random
from collections import Counter
from types import SimpleNamespace

import pyarrow as pa

from polilean_cli.corpus.prominence import prominent_sources
from polilean_cli.readers.schema import TIME, TWEETS
from polilean_cli.store.accounts import define_keys
from polilean_cli.tables.sql import connect, register

LEAST = 6


def lasting_audience(links):
    """Of (user, original) pairs, in which None is an original of unknown time."""
    sizes = Counter(original for _, original in links if original is not None)
    viral = sorted(sizes, key=lambda original: (-sizes[original], original))[:2]
    often = {user for user, count in Counter(user for user, _ in links).items() if count > 2}
    return often | {user for user, original in links if original not in (None, *viral)}


def test_a_source_is_prominent_exactly_when_its_lasting_audience_is_large():
    rng = random.Random(0)
    audiences = [
        [(rng.randrange(40), rng.choice([None, 1, 1, 2, 2, 3, 4])) for _ in range(rng.randrange(1, 40))]
        for _ in range(200)
    ]
    targets, users, originals = zip(*((at, *link) for at, own in enumerate(audiences) for link in own), strict=True)
    links = pa.table({"account": users, "target": targets, "target_created_at": pa.array(originals, TIME)})
    retweeters = [len(dict(own)) for own in audiences]
    study = SimpleNamespace(report=SimpleNamespace(name_from=LEAST), sources=SimpleNamespace(relations=["retweet"]))
    with connect(1) as db:
        define_keys(db)
        register(db, "drawn", links)
        register(db, "stored", TWEETS.empty_table())
        register(db, "sources", pa.table({"source": range(200), "account": range(200), "retweeters": retweeters}))
        db.execute("""
            CREATE VIEW links AS SELECT *, 'retweet' AS relation, 1 AS count, NULL::TIMESTAMPTZ AS created_at
                FROM drawn;
            CREATE VIEW tweets AS SELECT 0 AS account, * FROM stored;
            CREATE TABLE aliases (alias BIGINT, account BIGINT)""")
        found = sorted(source for (source,) in db.execute(prominent_sources(study)).fetchall())
    assert 50 < len(found) < 150
    assert found == [at for at, own in enumerate(audiences) if len(lasting_audience(own)) >= LEAST]
