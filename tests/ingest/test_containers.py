"""One dump, packed and laid out in every way, whole and damaged."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile
import zlib

import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from ingest_support import commit, deletion, entities, ingest, lines, numbered, post, read, read_with_peak, uri
from support import tweet
from xopen import xopen

from polilean_cli.readers import framing

RECORDS = numbered(1, 60)
DUMP = lines(RECORDS)
HALVES = lines(RECORDS[:30]), lines(RECORDS[30:])


def zstd(content):
    packed = io.BytesIO()
    with xopen(packed, "wb", format="zst", threads=0) as stream:
        stream.write(content)
    return packed.getvalue()


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


CODECS = {"gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress, "zstd": zstd}
WAYS = {name: pack(DUMP[:999]) + pack(DUMP[999:]) for name, pack in CODECS.items()} | {
    "plain": DUMP,
    "no last line end": DUMP[:-1],
    "zip": zipped(
        {"a/1.jsonl": HALVES[0], "a/2.gz": gzip.compress(HALVES[1]), "README.md": b"# Hi", "__MACOSX/._1": b"\0"}
    ),
    "tar of bz2": tarred({"./00.json.bz2": bz2.compress(HALVES[0]), "./01.json.bz2": bz2.compress(HALVES[1])}),
    "tar.gz": gzip.compress(tarred({"0": HALVES[0], "1": HALVES[1]})),
    "tar in zip": zipped({"a.tar": tarred({"0": DUMP})}),
    "array": json.dumps(RECORDS).encode(),
    "indented array": json.dumps(RECORDS, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
    "gzipped UTF-16 array": gzip.compress(json.dumps(RECORDS, indent=1).encode("utf-16")),
    "gzipped UTF-16 lines": gzip.compress(DUMP.decode().encode("utf-16")),
    "indented objects": "\n".join(json.dumps(record, indent="\t") for record in RECORDS).encode(),
    "run together": DUMP.replace(b"\n", b""),
    "an array a line": lines([RECORDS[:20], [], RECORDS[20:]]),
    "lines, then an array": HALVES[0] + lines([RECORDS[30:]]),
    "two files with BOMs, joined": b"".join(b"\xef\xbb\xbf" + half for half in HALVES),
    "split by size": DUMP[-40:] + DUMP,
}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    done = read(tmp_path_factory.mktemp("plain"), DUMP)
    assert done.ids == list(range(1, 61))
    return done.rows


@pytest.mark.parametrize("way", WAYS)
def test_every_container_gives_the_same_table(way, expected, tmp_path, small_chunks):
    done = read(tmp_path, WAYS[way], "dump")
    assert done.rows == expected
    assert (done.counts["repeated"], done.counts["unreadable"]) == (0, way == "split by size")


@pytest.mark.parametrize("way", ["plain", "gzip", "zip", "tar.gz", "gzipped UTF-16 lines", "indented array"])
def test_workers_that_share_a_file_give_the_parts_of_one(way, tmp_path, small_chunks):
    one, three = (read(tmp_path, WAYS[way], jobs=jobs) for jobs in (1, 3))
    assert len(one.parts) > 1
    assert (one.parts, one.counts) == (three.parts, three.counts)
    assert [file["fingerprint"] for file in three.files.values()] == [f"crc32:{zlib.crc32(WAYS[way]):08x}"]


def test_rejects_name_the_line_in_the_whole_file_and_the_member(tmp_path, small_chunks):
    damaged = HALVES[0] + b"\n{broken\n" + HALVES[1] + b"{broken\n"
    for content in (damaged, gzip.compress(damaged)):
        assert [line for _, line, _ in read(tmp_path, content).rejects] == [32, 63]
    assert [reject[:2] for reject in read(tmp_path, zipped({"in.json": damaged})).rejects] == [
        ("in.json", 32),
        ("in.json", 63),
    ]


def test_workers_that_share_an_array_report_an_endless_record_once(tmp_path, small_chunks, monkeypatch):
    monkeypatch.setattr(framing, "MAX_RECORD_BYTES", 2**16)
    array = b"[" + DUMP.replace(b"\n", b",\n") + b'{"text": "' + b"x" * 2**19
    for jobs in (1, 3):
        done = read(tmp_path, array, code=1, jobs=jobs)
        assert done.ids == list(range(1, 61))
        assert done.output.count("the record at line 61 is over") == 1


@pytest.mark.parametrize(
    "pack",
    [lzma.compress, lambda content: tarred({"a": content}), lambda content: gzip.compress(tarred({"a": content}))],
)
def test_a_cut_archive_gives_its_whole_lines(pack, tmp_path):
    whole = pack(lines(numbered(1, 2000)))
    done = read(tmp_path, whole[: len(whole) * 3 // 4])
    assert len(done.ids) > 1000
    assert done.ids == list(range(1, len(done.ids) + 1))
    assert "Cut short" in done.output


def test_a_corrupt_archive_fails_after_giving_what_it_can(tmp_path):
    done = read(tmp_path, gzip.compress(HALVES[0]) + b"\x1f\x8b\x09 not gzip at all" + gzip.compress(HALVES[1]), code=1)
    assert done.ids == list(range(1, 31))
    assert "corrupt" in done.output
    assert "zip -FF" in read(tmp_path, WAYS["zip"][:-100], code=1).output


def test_a_cut_record_does_not_give_the_tweets_embedded_in_it(tmp_path):
    retweet = json.dumps(tweet(3, 6, retweet_of=tweet(7, 5, "inner"))).encode()[:-1]
    page = json.dumps({"data": [post(4, 6)], "includes": {"tweets": [post(8, 5), post(9, 5)]}}).encode()[:-3]
    assert read(tmp_path, lines(numbered(1, 1)) + retweet + b"\n" + page + b"\n").ids == [1]


def test_records_past_the_limits_cost_only_themselves(tmp_path):
    long = lines([tweet(2, 5, "x" * framing.MAX_RECORD_BYTES)])
    deep = lines([tweet(3, 5)])[:-2] + b', "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}\n"
    done = read(tmp_path, lines(numbered(1, 1)) + long + deep + lines(numbered(4, 4)))
    assert done.ids == [1, 4]
    assert [reject[1:] for reject in done.rejects] == [(2, "longer than 32 MB"), (3, "nested too deeply")]


@pytest.mark.parametrize("start", [b'{"text": "', b'[{"text": "', b"no json"])
def test_a_small_file_that_unpacks_to_one_huge_line_is_refused_in_bounded_memory(start, tmp_path):
    bomb = zstd(start) + zstd(b"x" * 2**24) * 256
    done, peak = read_with_peak(tmp_path, bomb, code=1)
    assert "over 32 MB" in done.output or "no known format" in done.output
    assert peak < 6 * framing.MAX_RECORD_BYTES


def test_a_huge_array_is_streamed(tmp_path):
    element = json.dumps(tweet(1, 5, padding="x" * 2**17)).encode()
    array = zstd(b"[") + zstd((element + b",") * 100) * 12 + zstd(element + b"]")
    done, peak = read_with_peak(tmp_path, array)
    assert done.counts["records_read"] == 1201
    assert peak < 1201 * len(element) / 5


def test_a_table_is_read_inside_a_container(tmp_path):
    table = b"status_id,created_at,user_id,screen_name,text,retweet_status_id\nx1,2020-10-01 12:00:00,x5,a,hi,\n"
    (tmp_path / "dumps").mkdir()
    (tmp_path / "dumps" / "a.zip").write_bytes(
        zipped({"t.csv.gz": gzip.compress(table), "b.jsonl": lines(numbered(2, 3))})
    )
    assert ingest(tmp_path, tmp_path / "dumps").ids == [1, 2, 3]


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda content: content.decode().encode("utf-16")])
def test_workers_that_share_a_table_read_it_as_its_first_rows_decide(pack, tmp_path, small_chunks, monkeypatch):
    """Only the first rows mark a retweet, and only the last shows that days come first."""
    monkeypatch.setattr("polilean_cli.tables.rows._BLOCK_BYTES", 256)
    rows = [f'{1000 + n},01/02/2020 10:00,heron,"RT @wire: two\nlines",{"yes" if n < 2 else ""}\n' for n in range(90)]
    rows[70], rows[89] = "1070,01/02/2020 10:00,,no author,\n", "1089,13/02/2020 10:00,heron,the end,\n"
    file = tmp_path / "tweets.csv"
    file.write_bytes(pack(("status_id,date,username,text,is_retweet\n" + "".join(rows)).encode()))
    alone, shared = (ingest(tmp_path / f"{jobs}", file, jobs=jobs) for jobs in (1, 3))
    assert alone.parts == shared.parts
    assert len(list((shared.work / "store/pieces").iterdir())) > 5
    assert shared.ids == [id for id in range(1000, 1090) if id != 1070]
    assert shared.rejects == [("tweets.csv", 142, "the tweet has no author")]
    assert {row["created_at"].month for row in shared.table()} == {2}
    assert sorted(row["id"] for row in shared.table() if row["is_retweet"]) == ["1000", "1001"]


def sorted_by_kind(form):
    """Forty retweets between two runs of tweets that only start with `RT @`."""
    kinds = ["tweet"] * 100 + ["retweet"] * 40 + ["tweet"] * 100
    if form == "v1.1":
        marked = {"tweet": None, "retweet": tweet(7, 70, "words")}
        return lines(tweet(1000 + n, 5, "RT @wire: words", retweet_of=marked[kind]) for n, kind in enumerate(kinds))
    rows = [
        {"status_id": f"{1000 + n}", "username": "heron", "text": "RT @wire: words", "type": kind}
        for n, kind in enumerate(kinds)
    ]
    table = "".join(",".join(row) + "\n" for row in (rows[0], *map(dict.values, rows))).encode()
    return {"flat": lines(rows), "table": table, "table in a zip": zipped({"t.csv": table})}[form]


@pytest.mark.parametrize("form", ["v1.1", "flat", "table", "table in a zip"])
def test_a_mark_anywhere_in_a_file_shows_that_its_other_rts_were_typed(form, tmp_path, small_chunks, monkeypatch):
    monkeypatch.setattr("polilean_cli.tables.rows._BLOCK_BYTES", 256)
    done = read(tmp_path, sorted_by_kind(form), jobs=2)
    assert sorted(int(id) for id, row in done.rows.items() if row["is_retweet"]) == list(range(1100, 1140))
    assert sum(row["is_manual_retweet"] for row in done.rows.values()) == 200
    assert sum(pq.read_metadata(file).num_rows for file in (done.work / "store/pieces").iterdir()) == 240


def test_a_growing_file_is_judged_by_all_its_marks(tmp_path, small_chunks):
    records, file = sorted_by_kind("v1.1").splitlines(keepends=True), tmp_path / "dump.jsonl"
    for written, retweets in ((100, 100), (140, 40), (240, 40)):
        file.write_bytes(b"".join(records[:written]))
        counts = ingest(tmp_path, file).counts
        assert (counts["tweets"], counts["retweets"]) == (written, retweets)


@pytest.mark.parametrize("form", ["table", "array"])
def test_one_date_settles_the_order_of_day_and_month_for_later_chunks(form, tmp_path, small_chunks, monkeypatch):
    monkeypatch.setattr("polilean_cli.tables.rows._BLOCK_BYTES", 256)
    dates = [""] * 20 + ["13/02/2020 10:00"] + ["01/02/2020 10:00"] * 100
    rows = [{"status_id": f"{1000 + n}", "username": "heron", "text": "a b", "date": at} for n, at in enumerate(dates)]
    table = "".join(",".join(row) + "\n" for row in (rows[0], *map(dict.values, rows)))
    done = read(tmp_path, (table if form == "table" else json.dumps(rows)).encode())
    assert [row["created_at"].month for row in done.table() if row["created_at"]] == [2] * 101


FRAMES = {"lines": (b"", b"\n", b"\n"), "array": (b"[", b",", b"]"), "tall array": (b"[\n", b",\n", b"\n]\n")}
FATES = st.sampled_from(["whole", "whole", "whole", "cut", "garbled", "notice"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], phases=[Phase.generate])
@given(
    st.lists(st.tuples(st.integers(10, 40), FATES, st.floats(0.05, 0.95)), max_size=40),
    st.sampled_from(list(FRAMES)),
    st.booleans(),
)
def test_cut_repeated_reordered_and_damaged_records(tmp_path, small_chunks, script, frame, packed):
    script = [(1, "whole", 0), *script]
    records = []
    for id, fate, place in script:
        record = json.dumps(deletion(999) if fate == "notice" else numbered(id, id)[0]).encode()
        at = int(place * len(record))
        records.append({"cut": record[:at], "garbled": record[:at] + b'@"@' + record[at:]}.get(fate, record))
    opening, separator, closing = FRAMES[frame]
    content = opening + separator.join(records) + closing
    done = read(tmp_path, gzip.compress(content) if packed else content)
    whole = [id for id, fate, _ in script if fate == "whole"]
    assert done.ids == sorted(set(whole))
    assert done.counts["repeated"] == len(whole) - len(set(whole))
    damaged = sum(fate in ("cut", "garbled") for _, fate, _ in script)
    if frame == "lines":
        assert (done.counts["records_read"], done.counts["unreadable"]) == (len(script), damaged)
    else:
        # In an array, damaged neighbours are one stretch.
        assert bool(damaged) <= done.counts["unreadable"] <= damaged


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["id", "text", "uri", "$date"]), inner, max_size=2)
    ),
    max_leaves=3,
)


SHAPES = [
    tweet(2, 6, retweet_of=tweet(1, 5, entities=entities(["a"], [(4, "b")])), in_reply_to_status_id=1),
    {
        "data": [
            post(2, 6, referenced_tweets=[{"type": "retweeted", "id": "1"}], entities={"mentions": [{"username": "a"}]})
        ],
        "includes": {"users": [{"id": "6", "username": "a"}], "tweets": [post(1, 5)]},
    },
    {"data": post(2, 6, edit_history_tweet_ids=["1", "2"])},
    {
        "verb": "share",
        "id": "t:2",
        "postedTime": "2020-10-01",
        "body": "a",
        "actor": {"id": "t:5"},
        "object": {"id": "t:1"},
    },
    {
        "_type": "snscrape.modules.twitter.Tweet",
        "id": 2,
        "date": "2020-10-01",
        "hashtags": ["a"],
        "retweetedTweet": {"id": 1},
    },
    {
        "data": {
            "tweet_results": {
                "result": {"rest_id": "2", "legacy": {"full_text": "a", "retweeted_status_result": {"result": {}}}}
            }
        }
    },
    {"id": "3", "screen_name": "a", "time": "2020-10-01T12:00:00Z", "text": "RT @b c", "link": "x/b/statuses/1"},
    {"results": [{"from_user": "a", "id": 2, "text": "a", "created_at": "Sun, 12 Feb 2012 09:20:50 +0000"}]},
    commit(
        "a", "feed.post", "1", text="a", langs=["en"], facets=[{"features": [{"tag": "a"}]}], createdAt="2025-01-01"
    ),
    commit("a", "feed.like", "1", subject={"uri": uri("b", "q")}),
    deletion(77),
    {
        "tweet_id": "1316076505134129729",
        "date": "13/10/2020",
        "time": "09:30",
        "author": {"userName": "a", "followers": 5},
        "text": "RT @b: #c",
        "hashtags": ["c"],
        "retweet": {
            "id": "1316076505134129728",
            "created_at": 1602612065,
            "entities": {"urls": [{"expanded_url": "a"}]},
        },
    },
    {"tweets": [{"user": "a", "text": "b c"}]},
    {"columns": ["user", "text"], "data": [["a", "b c"]]},
    {"user": {"0": "a"}, "text": {"0": "b c"}},
    {"post": {"uri": uri("a", "1"), "author": {"did": "did:plc:a"}, "record": {}}, "reason": {"by": {"did": "did:b"}}},
    {"uri": uri("a", "1"), "value": {"text": "a"}},
]


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [found for key, item in items for found in [(*path, key), *places(item, (*path, key))]]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=8)
@given(st.lists(JSON, min_size=1, max_size=3))
def test_any_value_in_any_field_of_any_format_costs_only_its_record(tmp_path, values):
    records = []
    for shape in SHAPES:
        for *path, key in places(shape):
            for value in values:
                holder = record = json.loads(json.dumps(shape))
                for step in path:
                    holder = holder[step]
                holder[key] = value
                records.append(record)
    (file := tmp_path / "odd.json").write_bytes(lines([*records, tweet(999, 5)]))
    assert "999" in ingest(tmp_path / str(len(list(tmp_path.iterdir()))), file, "--set", f"ingest.accept=[{file}]").rows
