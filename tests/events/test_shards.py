from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polilean_cli.corpus.shards import make_shards
from polilean_cli.readers.schema import SIGHTINGS, TWEETS
from polilean_cli.store.accounts import define_keys
from polilean_cli.tables.sql import connect, register

ODD_IDS = ["0", "007", "-7", "+7", "7 ", "7.0", "٧", "", "did:plc:ann", "ann", str(2**63), "9" * 19, "1" * 20]
IDS = st.sampled_from([None, "7", "12", str(2**63 - 1)]) | st.sampled_from(ODD_IDS)
HANDLES = st.sampled_from([None, "ann", "Ann", "7", "İz"])
TIMES = st.sampled_from([None, *(datetime(year, 1, 1, tzinfo=UTC) for year in (1969, 2020, 2021))])
ROLES = {"account": "", "target": "retweeted_", "quoted": "quoted_", "replied_to": "reply_to_"}


@st.composite
def tweets(draw):
    mentions = draw(st.lists(st.tuples(IDS, HANDLES), max_size=3))
    row = {"mention_ids": [id for id, _ in mentions], "mention_handles": [handle for _, handle in mentions]}
    for prefix in ROLES.values():
        row |= {f"{prefix}user_id": draw(IDS), f"{prefix}handle": draw(HANDLES)}
    return row | {"created_at": draw(TIMES), "retweeted_at": draw(TIMES), "is_retweet": draw(st.booleans())}


@pytest.fixture(scope="module")
def db():
    with connect(1) as db:
        define_keys(db)
        yield db


@given(rows=st.lists(tweets(), max_size=8))
@settings(max_examples=60)
def test_a_shard_has_the_keys_and_the_names_that_sql_gives(db, rows):
    stored = pa.Table.from_pylist(rows, TWEETS)
    shards = make_shards(db, "tweets", stored)
    register(db, "stored", stored)
    register(db, "names", shards["names"])
    keys = ", ".join(f"account_key({prefix}user_id, {prefix}handle) AS {role}" for role, prefix in ROLES.items())
    mentioned = "[account_key(pair[1], pair[2]) FOR pair IN list_zip(mention_ids, mention_handles)] AS mentioned"
    expected = db.sql(f"SELECT {keys}, {mentioned} FROM stored").to_arrow_table()
    assert shards["activity"].select(expected.column_names).to_pylist() == expected.to_pylist()

    seen = " UNION ALL ".join(f"SELECT {columns} FROM stored" for columns in SIGHTINGS["tweets"])
    names = f"""(
        SELECT account_key(id, handle) AS account, if(account < 0, id, NULL) AS text_id, handle, seen_at
        FROM ({seen}) AS seen(id, handle, seen_at) WHERE account IS NOT NULL)"""
    latest = "SELECT account, text_id, handle, max(seen_at) FROM {} GROUP BY ALL ORDER BY ALL".format
    assert db.execute(latest("names")).fetchall() == db.execute(latest(names)).fetchall()
