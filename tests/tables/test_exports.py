"""Each export is made up from its producer's columns: a tweet, a retweet of it, and a reply that quotes it."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ingest_support import ingest
from support import SHARED, manifest, needs_shared, polilean, write_study

NOON = datetime(2020, 10, 13, 12, tzinfo=UTC)
EPOCH, ISO, API = "1602590400", "2020-10-13T12:00:00.000Z", "Tue Oct 13 12:00:00 +0000 2020"
FIRST, SECOND, THIRD = (str(((int(EPOCH) * 1000 - 1288834974657) << 22) + number) for number in (1, 2, 3))
TEXT = 'Ports & "rail",\nnow #Vôte @otter'
ESCAPED = TEXT.replace("&", "&amp;")
AUTHORS = {"user": ("11", "22", "33"), "handle": ("Wire", "heron", "newt")}
IDS = (FIRST, SECOND, THIRD)
EXPORTS = {
    "twarc-csv": {
        "id": IDS,
        "created_at": (ISO,) * 3,
        "author_id": AUTHORS["user"],
        "author.username": AUTHORS["handle"],
        "text": (ESCAPED.replace("\n", r"\n"),) * 2 + ("No",),
        "referenced_tweets.retweeted.id": ("", FIRST, ""),
        "retweeted_user_id": ("", "11", ""),
        "retweeted_username": ("", "Wire", ""),
        "referenced_tweets.quoted.id": ("", "", FIRST),
        "quoted_username": ("", "", "Wire"),
        "in_reply_to_username": ("", "", "otter"),
        "entities.hashtags": (r'["#V\u00f4te"]',) * 2 + ("",),
        "entities.mentions": ('["@otter"]',) * 2 + ("",),
    },
    "twarc-1-csv": {
        "id": IDS,
        "created_at": (API,) * 3,
        "user_id": AUTHORS["user"],
        "user_screen_name": AUTHORS["handle"],
        "text": (ESCAPED, ESCAPED, "No"),
        "tweet_type": ("original", "retweet", "reply"),
        "retweet_or_quote_id": ("", FIRST, FIRST),
        "retweet_or_quote_user_id": ("", "11", "11"),
        "retweet_or_quote_screen_name": ("", "Wire", "Wire"),
        "in_reply_to_screen_name": ("", "", "otter"),
        "hashtags": ("Vôte", "Vôte", ""),
    },
    "twitwi-csv": {
        "id": IDS,
        "timestamp_utc": (f"{EPOCH}.0",) * 3,
        "local_time": ("2020-10-13T14:00:00",) * 3,
        "user_id": AUTHORS["user"],
        "user_screen_name": AUTHORS["handle"],
        "text": (TEXT, f"RT @Wire: {TEXT}", f"No « Wire: {TEXT} — https://twitter.com/wire/status/{FIRST} »"),
        "retweeted_id": ("", FIRST, ""),
        "retweeted_user_id": ("", "11", ""),
        "retweeted_user": ("", "Wire", ""),
        "quoted_id": ("", "9", FIRST),
        "quoted_user": ("", "moth", "Wire"),
        "to_username": ("", "", "otter"),
        "hashtags": ("Vôte",) * 3,
        "mentioned_names": ("otter", "otter|wire", "otter"),
        "mentioned_ids": ("44", "44|11", "44"),
    },
    "rtweet-csv": {
        "status_id": tuple(f"x{id}" for id in IDS),
        "created_at": ("2020-10-13 12:00:00",) * 3,
        "user_id": ("x11", "x22", "x33"),
        "screen_name": AUTHORS["handle"],
        "text": (ESCAPED, ESCAPED, "No"),
        "is_retweet": ("FALSE", "TRUE", "FALSE"),
        "retweet_status_id": ("NA", f"x{FIRST}", "NA"),
        "retweet_user_id": ("NA", "x11", "NA"),
        "retweet_screen_name": ("NA", "Wire", "NA"),
        "quoted_status_id": ("NA", "NA", f"x{FIRST}"),
        "reply_to_screen_name": ("NA", "NA", "otter"),
        "hashtags": ("Vôte", "Vôte", "NA"),
        "mentions_screen_name": ("otter", "Wire otter", "NA"),
        "mentions_user_id": ("x44", "x11 x44", "NA"),
    },
    "tcat-csv": {
        "id": IDS,
        "time": (EPOCH,) * 3,
        "from_user_id": AUTHORS["user"],
        "from_user_name": AUTHORS["handle"],
        "text": (TEXT, f"RT @Wire: {TEXT}", "No"),
        "quoted_status_id": ("", "", FIRST),
        "to_user_name": ("", "", "otter"),
        "mentions": ("otter", "Wire; otter", ""),
    },
    "4cat-csv": {
        "id": IDS,
        "unix_timestamp": (EPOCH,) * 3,
        "author_id": AUTHORS["user"],
        "author": AUTHORS["handle"],
        "body": (ESCAPED, f"RT @Wire: {ESCAPED}", "No"),
        "is_retweet": ("no", "yes", "no"),
        "retweeted_user": ("", "Wire", ""),
        "quote_tweet_id": ("", "", FIRST),
        "replied_author": ("", "", "otter"),
        "hashtags": ("Vôte", "Vôte", ""),
        "mentions": ("otter", "Wire,otter", ""),
    },
}
EXPECTED = {
    "id": list(IDS),
    "created_at": [NOON] * 3,
    "user_id": ["11", "22", "33"],
    "handle": ["Wire", "heron", "newt"],
    "text": [TEXT, TEXT, "No"],
    "is_retweet": [False, True, False],
    "retweeted_handle": [None, "Wire", None],
    "quoted_id": [None, None, FIRST],
    "reply_to_handle": [None, None, "otter"],
    "hashtags": [["Vôte"], ["Vôte"], []],
    "mention_handles": [["otter"], ["otter"], []],
}


def table_of(columns):
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def read(file, code=0, **mapping):
    """The columns of the tweets in the order of the file, and the reason for each rejected line."""
    folder = Path(tempfile.mkdtemp(dir=file.parent))
    write_study(folder, inputs=[str(file)], ingest={"columns": mapping})
    done = ingest(folder, code=code)
    if code:
        return done.output
    return pa.Table.from_pylist(done.table()).to_pydict(), {line: reason for _, line, reason in done.rejects}


def stored(folder, *inputs, **settings):
    study = write_study(folder, inputs=list(map(str, inputs)), **settings)
    polilean("ingest", "-c", study, "-w", folder / "work")
    return pq.read_table(folder / "work" / "ingest" / "tweets").sort_by("id").to_pydict()


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_gives_the_same_tweets(save, tmp_path, name):
    file = save(table_of(EXPORTS[name]))
    tweets = stored(tmp_path, file)
    assert {column: tweets[column] for column in EXPECTED} == EXPECTED
    if name not in ("tcat-csv", "4cat-csv"):
        assert (tweets["retweeted_id"][1], tweets["retweeted_user_id"][1]) == (FIRST, "11")
    assert tweets["mention_ids"][1] == ["44" if name in ("twitwi-csv", "rtweet-csv") else None]


def test_every_way_of_saving_gives_the_same_tweets(save, tmp_path, way):
    tweets = stored(tmp_path, save(table_of(EXPORTS["twitwi-csv"]), way))
    assert {column: tweets[column] for column in EXPECTED} == EXPECTED


@needs_shared
@pytest.mark.parametrize(("sample", "tweets", "retweets"), [("csv-twarc", 3, 0), ("csv-twitwi", 4, 1)])
def test_the_real_samples_give_their_counts(tmp_path, sample, tweets, retweets):
    texts = stored(tmp_path, SHARED / "formats" / sample)["text"]
    counts = manifest(tmp_path / "work", "ingest")["counts"]
    assert (counts["tweets"], counts["retweets"]) == (tweets, retweets)
    assert not any(text.startswith(('"', "RT @")) or "\\" in text for text in texts)


def test_rounded_tweet_ids_are_taken_from_the_link_or_else_made(save):
    links = ("", "", f"https://twitter.com/newt/status/{THIRD}")
    tweets, rejects = read(save(table_of(EXPORTS["twitwi-csv"] | {"id": ("1.31599E+18",) * 3, "url": links})))
    assert ([id if id == THIRD else id[:4] for id in tweets["id"]], rejects) == (["row-", "row-", THIRD], {})


def test_a_retweet_outlives_the_rounding_of_its_other_ids(save):
    rounded = {"user_id": ("8.2E+17",) * 3, "retweeted_id": ("", "1.31599E+18", "")}
    tweets, rejects = read(save(table_of(EXPORTS["twitwi-csv"] | rounded)))
    assert (tweets["user_id"], tweets["retweeted_id"], rejects) == ([None] * 3, [None] * 3, {})
    assert tweets["is_retweet"] == EXPECTED["is_retweet"]


def test_the_prefix_is_a_fallback_and_a_typed_one_is_no_retweet(save):
    texts = ("RT @Wire: typed", f"RT @Wire: {'x' * 128}…", "RT @moth: typed by Wire")
    references = {
        "referenced_tweets.retweeted.id": ("", "5", "6"),
        "retweeted_user_id": ("", "", "11"),
        "retweeted_username": ("", "", "Wire"),
    }
    tweets, _ = read(save(table_of(EXPORTS["twarc-csv"] | references | {"text": texts})))
    assert tweets["is_manual_retweet"] == [True, False, False]
    assert tweets["retweeted_handle"] == [None, "Wire", "Wire"]
    assert tweets["is_truncated"] == [False, True, False]
    assert tweets["text"][2] == texts[2]


def test_escapes_are_undone_once_and_only_where_the_export_has_them(save):
    texts = ("a?b&copy=2 &amp;lt;",) * 3
    assert read(save(table_of(EXPORTS["rtweet-csv"] | {"text": texts})))[0]["text"][0] == "a?b&copy=2 &lt;"
    assert read(save(table_of(EXPORTS["tcat-csv"] | {"text": texts})))[0]["text"][0] == texts[0]


def test_twarc_1_keeps_the_hashtags_beyond_the_first_140_characters(save):
    tweets, _ = read(save(table_of(EXPORTS["twarc-1-csv"] | {"text": (f"#Vôte {'x' * 140} #late",) * 3})))
    assert tweets["hashtags"][0] == ["Vôte", "late"]


def test_a_later_version_of_an_edited_tweet_points_to_the_first(save):
    history = (f'["{FIRST}"]', "", f'["{FIRST}", "{THIRD}"]')
    tweets, _ = read(save(table_of(EXPORTS["twarc-csv"] | {"edit_history_tweet_ids": history})))
    assert (tweets["id"], tweets["edit_of"]) == ([SECOND, THIRD], [None, FIRST])


def test_a_damaged_character_is_replaced_but_a_code_page_is_not_taken_for_utf8(save):
    header = b"id,from_user_name,text\n"
    assert read(save(header + b"1,ab,caf\xc3\xa9 \xf0\x9f\x00\n"))[0]["text"] == ["café \ufffd"]
    assert "Save the table as CSV UTF-8" in read(save(header + b"1,ab,caf\xe9\n2,ab,tea\n"))[1][2]


def test_any_csv_is_read_through_a_mapping(save, tmp_path):
    file = save(f"Tweet ID;Posted;Who;Tweet\n{FIRST};13.10.2020 14:00;@Wire;Hi #a\n{SECOND};;heron;RT @Wire: Hi #a\n")
    columns = {"id": "Tweet ID", "created_at": "posted", "handle": "Who", "text": "Tweet"}
    tweets = stored(tmp_path, file, ingest={"columns": columns})
    assert tweets["created_at"] == [NOON, NOON]
    assert (tweets["retweeted_handle"], tweets["hashtags"]) == ([None, "Wire"], [["a"], ["a"]])


def test_parquet_is_read_through_a_mapping_whatever_its_types(tmp_path):
    table = {
        "tweet": [int(FIRST), int(SECOND)],
        "when": pa.array([NOON, NOON], pa.timestamp("ns", "Asia/Tokyo")),
        "author": [{"id": 11, "name": "Wire"}, {"id": 22, "name": "heron"}],
        "text": pa.array(["Hi", "Hi"], pa.large_string()),
        "hashtags": [["a", "b"], None],
        "of": [float("nan"), 1e10],
        "retweeted_id": [None, float(FIRST)],
    }
    pq.write_table(pa.table(table), tmp_path / "tweets.parquet")
    columns = {"id": "tweet", "created_at": "when", "user_id": "author.id", "retweeted_user_id": "of"}
    tweets = stored(tmp_path, tmp_path / "tweets.parquet", ingest={"columns": columns})
    assert (tweets["id"], tweets["user_id"], tweets["created_at"]) == ([FIRST, SECOND], ["11", "22"], [NOON, NOON])
    assert (tweets["retweeted_user_id"], tweets["retweeted_id"]) == ([None, "10000000000"], [None, None])
    assert tweets["hashtags"] == [["a", "b"], []]


def test_without_ids_only_the_same_words_by_one_author_at_one_time_are_one_tweet(save, tmp_path):
    file = save(f"who,when,text\nab,{ISO},Hi\nab,{ISO},Hi\ncd,{ISO},Hi\nab,{ISO},Bye\nab,,Hi\nab,,Hi\n")
    assert len(stored(tmp_path, file, ingest={"columns": {"handle": "who", "created_at": "when"}})["id"]) == 5


def test_a_mapping_that_does_not_fit_says_where(save, tmp_path):
    file = save("number,writer,text\n1,ab,Hi\n")
    assert "no column writter. Did you mean writer? Correct ingest.columns.handle" in read(file, 1, handle="writter")
    assert "no column was recognised as the author" in read(file, 1, id="number")
    assert "writer is not a field of a tweet" in read(file, 2, writer="handle")


def test_an_unmapped_id_counts_only_if_it_is_a_tweets(save, tmp_path):
    link = f"https://x.com/Wire/status/{FIRST}"
    one = save(f"id,who,text,url\n1,ab,Hi,{link}\n{SECOND},ab,Ho,{link}\n", name="one.csv")
    other = save(f"id,who,text,url\n1,cd,Hi,{link}\n", name="other.csv")
    ids = stored(tmp_path, one, other, ingest={"columns": {"handle": "who"}})["id"]
    assert [id[:4] for id in ids] == [SECOND[:4], "row-", "row-"]
