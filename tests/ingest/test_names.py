"""Fields found by their names and values, in tables and JSON alike, and what is said when they are not."""

import csv
import io
import json
import re
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ingest_support import facts, ingest, lines, post, read, retweeted
from support import tweet, write_study

NOON, ISO = datetime(2020, 10, 13, 12, tzinfo=UTC), "2020-10-13T12:00:00Z"
IDS = [str(((int(NOON.timestamp()) * 1000 - 1288834974657) << 22) + number) for number in range(1, 40)]


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for record in records for key in record}))
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode()


@pytest.fixture(params=[as_csv, lines], ids=["CSV", "JSON"])
def saved(request, tmp_path):
    """Ingest records as a table, whose cells then hold Python reprs, or as lines of JSON."""

    def run(records, code=0, **columns):
        (tmp_path / "dump").write_bytes(request.param(records))
        write_study(tmp_path, inputs=["dump"], ingest={"columns": columns})
        return ingest(tmp_path, code=code)

    return run


def spelt(words, style):
    return {"snake": "_".join, "spaced": " ".join, "dotted": ".".join, "camel": "".join}[style](words.title().split())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(
    st.tuples(
        st.sampled_from(["id", "tweet id", "status id", "id str", "t id"]),
        st.sampled_from(["created at", "date", "timestamp", "tweet time", "publish date"]),
        st.sampled_from(["user", "author", "user screen name", "username", "handle", "from user", "user screen"]),
        st.sampled_from(["text", "full text", "tweet", "content", "body", "tweet text", "clean text"]),
    ),
    st.sampled_from(["snake", "spaced", "dotted", "camel"]),
    st.sampled_from([as_csv, lines]),
    st.permutations(range(4)),
)
def test_any_common_names_in_any_spelling_give_the_same_tweets(tmp_path, names, style, write, order):
    rows = [(IDS[0], ISO, "heron", "Vote #early"), (IDS[1], ISO, "newt", "RT @heron: Vote #early")]
    done = read(tmp_path, write([{spelt(names[at], style): row[at] for at in order} for row in rows]))
    assert [
        facts(row, "id", "created_at", "handle", "text", "hashtags", "retweeted_handle") for row in done.table()
    ] == [
        (IDS[0], NOON, "heron", "Vote #early", ["early"], None),
        (IDS[1], NOON, "newt", "Vote #early", ["early"], "heron"),
    ]


def test_the_run_says_which_column_it_took_and_values_decide_between_names(saved):
    record = {"id": 7, "tweet": IDS[0], "content": "Vote early", "screen_name": "A Heron", "username": "heron"}
    done = saved([record | {"date": ISO, "retweet": 12, "language": "English"}])
    (row,) = done.table()
    assert facts(row, "handle", "text", "is_retweet", "lang") == ("heron", "Vote early", False, None)
    assert "created_at: date, handle: username, text: content" in done.output
    assert done.files["dump"]["columns"][0] in done.output


def test_an_id_that_many_texts_share_is_not_the_tweets(saved):
    done = saved([{"id": IDS[0], "user": "heron", "date": ISO, "text": f"Point {number}"} for number in range(9)])
    assert done.counts["tweets"] == 9


def test_an_id_or_a_link_that_many_authors_share_is_the_originals(saved):
    shared = {"tweet_id": IDS[0], "url": f"https://x.com/b/status/{IDS[0]}", "date": ISO, "text": "RT @b: hi"}
    assert saved([shared | {"user_id": number} for number in range(1, 10)]).counts["retweets"] == 9


def test_a_tweet_is_no_retweet_of_itself(saved):
    done = saved([{"id": id, "user": "a", "text": "Vote early", "retweet_id": IDS[0]} for id in IDS[:2]])
    assert [row["is_retweet"] for row in done.table()] == [False, True]


def test_nested_fields_links_and_followers(saved):
    links = {"urls": [{"url": "https://t.co/a", "expanded_url": "https://news.example/a,b?c=1"}]}
    original = {"id": IDS[0], "text": "All #of it", "author": {"userName": "heron", "id": "5", "followers": 900}}
    author = {"userName": "newt", "id": "6", "followers": 7}
    record = {"id": IDS[1], "createdAt": ISO, "text": "RT @heron: All…", "author": author}
    own = record | {"id": IDS[2], "text": "See https://b.example/x. Or https://t.co/b https://c.example/cu…"}
    rows = saved([record | {"retweet": original | {"entities": links}}, own]).rows
    assert retweeted(rows[IDS[1]]) == (True, IDS[0], "5", "heron")
    columns = ("text", "hashtags", "urls", "followers", "retweeted_followers")
    assert facts(rows[IDS[1]], *columns) == ("All #of it", ["of"], ["https://news.example/a,b?c=1"], 7, 900)
    assert facts(rows[IDS[2]], "urls", "followers") == (["https://b.example/x"], 7)


@pytest.mark.parametrize("cell", ["{0}|{1}", "{0}; {1}", "[{0}, {1}]", "['{0}', '{1}']", 'c("{0}", "{1}")'])
def test_lists_in_any_notation(tmp_path, cell):
    links = ["https://a.example/1", "https://b.example/2"]
    record = {"user": "heron", "text": "No signs", "hashtags": cell.format("a", "é"), "urls": cell.format(*links)}
    assert facts(read(tmp_path, as_csv([record])).table()[0], "hashtags", "urls") == (["a", "é"], links)


def test_the_apis_give_links_and_followers(tmp_path):
    link = {"expanded_url": "https://short.example/a", "unwound_url": "https://news.example/a"}
    picture = {"expanded_url": "https://twitter.com/a/status/1/photo/1", "media_key": "3_1"}
    users = [{"id": str(id), "username": f"u{id}", "public_metrics": {"followers_count": id * 10}} for id in (5, 6)]
    includes = {"users": users, "tweets": [post(1, 5, entities={"urls": [link, picture]})]}
    page = {"data": [post(2, 6, referenced_tweets=[{"type": "retweeted", "id": "1"}])], "includes": includes}
    listed = {"urls": [{"expanded_url": "https://news.example/a"}]}
    gnip = {"verb": "post", "id": "t:3", "actor": {"id": "t:6", "followersCount": 60}, "body": "a"}
    scraped = {"_type": "snscrape.modules.twitter.Tweet", "id": 4, "user": {"id": 6, "followersCount": 60}}
    user = {"user_results": {"result": {"rest_id": "6", "legacy": {"followers_count": 60}}}}
    graphql = {"rest_id": "5", "core": user, "legacy": {"full_text": "a", "entities": listed}}
    entry = {"entryId": "tweet-5", "content": {"itemContent": {"tweet_results": {"result": graphql}}}}
    records = [
        page,
        gnip | {"twitter_entities": listed},
        scraped | {"links": [{"url": "https://news.example/a"}]},
        entry,
    ]
    rows = read(tmp_path, records).rows
    assert [facts(rows[id], "urls", "followers") for id in "2345"] == [(["https://news.example/a"], 60)] * 4
    assert rows["2"]["retweeted_followers"] == 50


def test_a_refusal_lists_the_columns_and_its_mapping_works(saved):
    records = [{"id": IDS[0], "wer": "heron", "text": "Vote early"}]
    output = saved(records, code=1).output
    assert re.search("Its columns are id, wer, text", output)
    assert 'ingest: {columns: {id: "id", text: "text", handle: COLUMN}}' in output
    assert saved(records, id="id", text="text", handle="wer").rows[IDS[0]]["handle"] == "heron"


def test_a_mapping_reaches_into_records_and_a_misspelt_one_is_reported(saved):
    records = [{"von": {"konto": "heron"}, "inhalt": "Vote early", "quelle": "newt"}]
    done = saved(records, handle="von.konto", text="inhalt", retweeted_handle="quele")
    assert facts(done.table()[0], "handle", "text") == ("heron", "Vote early")
    assert "no column quele. Did you mean quelle?" in done.output


def test_a_fixed_author_is_for_files_that_name_none(saved, tmp_path):
    records = [{"id": IDS[0], "text": "Vote early", "device": "web"}]
    assert "{author: HANDLE}" in saved(records, code=1).output
    assert "device is a column. Write handle: device" in saved(records, code=1, author="device").output
    assert saved(records, author="@heron").rows[IDS[0]]["handle"] == "heron"
    assert saved([records[0] | {"id": IDS[1], "user": "newt"}], author="heron").rows[IDS[1]]["handle"] == "newt"


def test_display_names_stand_in_for_authors_with_a_warning(saved):
    done = saved(
        [
            {"user_name": "A Heron", "user_created": day, "date": ISO, "text": "Vote early"}
            for day in ("2010-01-01", "2012-01-01")
        ]
    )
    assert len({row["user_id"] for row in done.table()}) == 2
    assert "Warning: Tweets whose author has only a display name: 2" in done.output


@pytest.mark.parametrize(("order", "month"), [("day_first", 4), ("month_first", 3)])
def test_the_order_of_dates_is_never_guessed(saved, order, month):
    records = [{"user": "heron", "date": "03/04/2020", "time": "09:30", "timezone": "+0200", "text": "Vote early"}]
    assert "date_order" in saved(records, code=1).output
    assert saved(records, date_order=order).table()[0]["created_at"] == datetime(
        2020, month, 7 - month, 7, 30, tzinfo=UTC
    )


def test_a_time_that_cannot_be_costs_only_its_row(saved):
    done = saved(
        [{"user": "a", "text": "Hi", "created_at": at} for at in (ISO, "0001-01-01", "9999-12-31T23:59-23:00")]
    )
    assert facts(done.counts, "tweets", "unreadable") == (1, 2)


def test_the_prefix_marks_retweets_unless_something_else_does(saved):
    def records(flags):
        return [
            {"id": id, "user": "a", "text": "RT @b: hi", "is_retweet": flag}
            for id, flag in zip(IDS, flags, strict=False)
        ]

    assert saved(records([False])).counts["retweets"] == 0
    assert saved(records([False] * 20 + [True])).counts["retweets"] == 1
    # A flag that misses every one of many is wrong.
    assert saved(records([False] * 21)).counts["retweets"] == 21


def test_the_prefix_in_an_apis_records_is_judged_by_the_whole_file(tmp_path):
    typed, real = tweet(1, 5, "RT @b: hi"), tweet(2, 5, retweet_of=tweet(9, 6, "hi"))
    assert retweeted(read(tmp_path, [typed]).rows["1"]) == (True, None, None, "b")
    assert not read(tmp_path, [typed, real]).rows["1"]["is_retweet"]


def test_mastodons_html_and_pythons_bytes_become_plain_text(saved):
    html = '<p>A &amp;amp; <a href="/tags/b">#<span>b</span></a></p><p>it&#39;s<br />so</p>'
    account = {"id": "5", "acct": "heron@birds.example", "username": "heron"}
    texts = {IDS[0]: html, IDS[1]: str("café #भारत".encode())}
    rows = saved([{"id": id, "content": text, "account": account} for id, text in texts.items()]).rows
    assert facts(rows[IDS[0]], "text", "hashtags", "handle") == ("A &amp; #b it's so", ["b"], "heron@birds.example")
    assert facts(rows[IDS[1]], "text", "hashtags") == ("café #भारत", ["भारत"])


def test_the_author_and_id_come_from_the_tweets_own_link(saved):
    (row,) = saved(
        [{"user": "A Heron", "link": f"https://x.com/heron/status/{IDS[0]}#m", "text": "Vote early"}]
    ).table()
    assert facts(row, "id", "handle", "created_at") == (IDS[0], "heron", NOON)


def test_a_table_without_a_header_is_read_by_its_columns_numbers(tmp_path):
    (tmp_path / "dump").write_text(f"{IDS[0]}\theron\tVote early\n{IDS[1]}\tnewt\ttext\n")
    assert "3 columns and no header" in ingest(tmp_path, tmp_path / "dump", code=1).output
    done = ingest(tmp_path, tmp_path / "dump", "--set", "ingest.columns={id: 1, handle: 2, text: 3}")
    assert [facts(row, "id", "handle") for row in done.table()] == [(IDS[0], "heron"), (IDS[1], "newt")]


def test_a_stray_quote_in_an_unquoted_table_swallows_no_rows(tmp_path):
    texts = ['"Vote early, he said', "and so on", 'and often."', '"Now" or never']
    table = "".join(f"{id}\theron\t{text}\t{ISO}\n" for id, text in zip(IDS, texts, strict=False))
    for rows in (3, 4):
        head = "".join(table.splitlines(keepends=True)[:rows])
        assert [row["text"] for row in read(tmp_path, f"id\tuser\ttext\tdate\n{head}".encode()).table()] == texts[:rows]


def test_a_quoted_cell_of_several_lines_is_still_one_row(tmp_path):
    table = b'user\ttext\nheron\t"One\ntwo"\nnewt\t"Now" or never\n'
    assert [row["text"] for row in read(tmp_path, table).table()] == ["One\ntwo", '"Now" or never']


def test_lines_that_python_printed_as_lists_are_rows(tmp_path):
    rows = [
        r"""['RT @bob: It\'s "late", caf\xc3\xa9', '2020-10-13 08:00:00-04', 'ann']""",
        "['cut short",
        r"""(u'Two\nlines, caf\xe9', datetime.datetime(2020, 10, 13, 12, 0), u'cy')""",
    ]
    (tmp_path / "dump").write_text("\n".join(rows))
    assert "3 columns and no header" in ingest(tmp_path, tmp_path / "dump", code=1).output
    write_study(tmp_path, inputs=["dump"], ingest={"columns": {"text": 1, "created_at": 2, "handle": 3}})
    done = ingest(tmp_path)
    assert sorted(facts(row, "handle", "created_at", "retweeted_handle", "text") for row in done.table()) == [
        ("ann", NOON, "bob", 'It\'s "late", café'),
        ("cy", NOON, None, "Two\nlines, café"),
    ]
    assert [line for _, line, _ in done.rejects] == [2]


def test_a_byline_gives_the_handle_of_an_author_who_has_only_a_display_name(saved):
    texts = {"Ann de Wit": "Ann de Wit  (@ann): RT @bob: een twee", "Cy Smit": "Bob Vos (@bob): drie vier"}
    done = saved([{"Auteur": name, "Datum": ISO, "Tekst": text} for name, text in texts.items()])
    assert {facts(row, "handle", "retweeted_handle", "text") for row in done.table()} == {
        ("ann", "bob", "een twee"),
        (None, None, texts["Cy Smit"]),
    }


@pytest.mark.parametrize("account_id", ["id", "rest_id"])
def test_a_quote_may_lie_beside_the_state_of_its_approval(saved, account_id):
    quoted = {"id": IDS[0], "account": {account_id: "11", "acct": "bob@far.example"}, "content": "<p>one two</p>"}
    status = {"id": IDS[1], "account": {account_id: "22", "acct": "ann"}, "content": "<p>see this</p>"}
    [row] = saved([status | {"quote": {"state": "accepted", "quoted_status": quoted}}]).table()
    assert facts(row, "user_id", "text", "quoted_id", "quoted_user_id") == ("22", "see this", IDS[0], "11")


def test_damaged_characters_among_whole_ones_are_warned_of(tmp_path):
    done = read(tmp_path, b"user,text\nann,caf\xc3\xa9 open\nbob,cut off\x85\n", "a.csv")
    assert (len(done.rows), "is now U+FFFD: 1 in a.csv" in done.output) == (2, True)


def test_every_sheet_of_tweets_in_a_workbook_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Collected by us", "in May"])
    for name, id in (("one", IDS[0]), ("two", float(IDS[1]))):
        sheet = book.create_sheet(name)
        for row in (
            ["A title"],
            [],
            ["Tweet ID", "User ID", "Date", "Text"],
            [id, 41000017, datetime(2020, 10, 13, 12), name],
        ):
            sheet.append(row)
    book.save(file := tmp_path / "tweets.xlsx")
    done = ingest(tmp_path, file)
    assert [(row["id"][:4], *facts(row, "user_id", "created_at", "text")) for row in done.table()] == [
        (IDS[0][:4], "41000017", NOON, "one"),
        ("row-", "41000017", NOON, "two"),
    ]
    assert "sheet Sheet was not read" in done.output
    assert "damaged" in read(tmp_path, file.read_bytes()[:-200], "cut.xlsx", code=1).output


def test_parquet_with_lists_of_structs(tmp_path):
    links = {"urls": [{"expanded_url": "https://a.example/1"}]}
    record = post(IDS[1], 6, referenced_tweets=[{"type": "retweeted", "id": IDS[0]}], entities=links)
    pq.write_table(pa.Table.from_pylist([record]), file := tmp_path / "tweets.parquet")
    assert facts(ingest(tmp_path, file).rows[IDS[1]], "retweeted_id", "urls") == (IDS[0], ["https://a.example/1"])


def test_a_repr_is_never_run(tmp_path):
    cell = f"{{'username': 'heron', 'id': __import__('os').mkdir({json.dumps(str(tmp_path / 'made'))})}}"
    assert read(tmp_path, as_csv([{"text": "Vote early", "user": cell}])).table()[0]["handle"] == "heron"
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("word", ["deleted", "ERROR"])
def test_a_row_that_stands_in_for_a_missing_tweet_is_no_tweet(saved, word):
    real = [{"id": IDS[n], "date": f"2020-10-13T12:0{n}Z", "user": "heron", "text": f"Point {n}"} for n in range(9)]
    missing = [{"id": id, "date": word, "user": word, "text": word} for id in IDS[9:]]
    done = saved([*real, real[0] | {"id": IDS[-1], "text": "heron"}, *missing])
    assert [row["handle"] for row in done.table()] == ["heron"] * 10
    assert done.files["dump"]["non_tweets"] == {"placeholder": len(missing)}


def test_a_link_with_a_rounded_id_still_names_the_author(saved):
    ids = [IDS[0], "1,31599E+18", "1.31599e+18"]
    done = saved([{"date": ISO, "text": f"Point {id}", "link": f"https://x.com/heron/status/{id}"} for id in ids])
    assert sorted((row["id"][:4], row["handle"]) for row in done.table()) == [
        (start, "heron") for start in (IDS[0][:4], "row-", "row-")
    ]
    assert done.counts["rounded_ids"] == 2


def test_kinds_of_reference_may_end_in_ing(saved):
    row = {"user": "heron", "text": "So true", "referenced_tweet_id": IDS[0]}
    kinds = ["retweeting", "quoting", "replying"]
    rows = saved([row | {"id": id, "type": kind} for id, kind in zip(IDS[1:], kinds, strict=False)]).rows
    assert rows[IDS[1]]["retweeted_id"] == rows[IDS[2]]["quoted_id"] == rows[IDS[3]]["reply_to_id"] == IDS[0]


def test_mentions_may_be_listed_in_a_tuple(saved):
    mentions = {"mention_screen_names": "newt, vole", "mention_ids": "(u'71, 72',)"}
    (row,) = saved([{"id": IDS[0], "user": "heron", "text": "Ask @newt and @vole"} | mentions]).table()
    assert facts(row, "mention_handles", "mention_ids") == (["newt", "vole"], ["71", "72"])


def test_a_link_that_was_followed_to_its_end_does_not_hide_the_others(saved):
    urls = [{"expanded_url": "https://a.test/1", "unwound_url": "https://b.test"}, {"expanded_url": "https://c.test"}]
    (row,) = saved([{"id": IDS[0], "user": "heron", "text": "Read both", "entities": {"urls": urls}}]).table()
    assert row["urls"] == ["https://b.test", "https://c.test"]
