"""Nothing in the work folder names an erased account, and pseudonyms hold until they are turned off."""

import csv
import json
import sys

import pytest
from ingest_support import commit, deletion, entities, everything_in, facts, ingest, uri
from support import polilean, read_csv, tweet, write_jsonl, write_study

from polilean_cli import open_study


def test_after_a_prune_a_search_of_the_whole_work_folder_finds_nothing(small_done, tmp_path, monkeypatch):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["polilean", *map(str, arguments)])
        return polilean(*arguments, *small_done, "-j1")

    work = tmp_path / "w"
    command("evaluate", "--sample", 10)
    before = read_csv(work / "evaluate/coding-sheet.csv")
    handle = before[0]["handle"]
    [user_id] = [row["user_id"] for row in read_csv(work / "solve/sources.csv") if row["handle"] == handle]
    command("explain", handle)
    excluded = ["--set", f"filter.exclude_accounts=[{handle}]"]
    command("solve", *excluded)
    scores = {row["user_id"]: float(row["score"]) for row in read_csv(work / "solve/sources.csv")}
    command("ingest", "--prune", "--yes", *excluded)
    assert [row["handle"] for row in read_csv(work / "evaluate/coding-sheet.csv")] == [
        row["handle"] for row in before[1:]
    ]
    assert "Nothing to prune" in command("ingest", "--force", "--prune", *excluded).output
    command("solve")
    found = everything_in(work).lower()
    assert (handle.lower() in found, user_id in found) == (False, False)
    after = {row["user_id"]: float(row["score"]) for row in read_csv(work / "solve/sources.csv")}
    assert after == pytest.approx(scores, abs=0.01)


def test_others_tweets_stay_without_the_erased_accounts_name(tmp_path):
    shy = tweet(1, 88888, "private", handle="Shy")
    links = [{"expanded_url": "https://x.com/shy/status/1"}, {"expanded_url": "https://news.example/shyer"}]
    named = entities(mentions=[(88888, "Shy"), (7, "shy_not")]) | {"urls": links}
    replying = {"in_reply_to_status_id": 1, "in_reply_to_user_id": 88888, "in_reply_to_screen_name": "Shy"}
    others = [
        tweet(2, 5, "@Shy and @shy_not are shyer", entities=named, **replying),
        tweet(3, 5, "RT @shy: private"),
        tweet(4, 5, "look", quoted_status=shy),
    ]
    write_jsonl(tmp_path / "a.jsonl", [shy, *others])
    (tmp_path / "follows.csv").write_text("from,to\nann,shy\nann,88888\nann,bob\nann,@shy bob\n")
    write_study(tmp_path, inputs=["a.jsonl"], edges={"follow": "follows.csv"}, filter={"exclude_accounts": ["88888"]})
    done = ingest(tmp_path, "--prune", "--yes")
    assert facts(done.rows["2"], "text", "mention_handles", "urls", "reply_to_id") == (
        "(erased) and @shy_not are shyer",
        ["shy_not"],
        ["https://news.example/shyer"],
        None,
    )
    assert (done.ids, [link["to_handle"] for link in done.table("links")]) == ([2, 3, 4], ["bob"])
    found = everything_in(done.work)
    assert not [word for word in ("Shy", "'shy'", "@shy ", "88888", "private") if word in found]


def erase(folder, handle, others):
    write_jsonl(folder / "a.jsonl", [tweet(1, 88888, handle=handle), *others])
    write_study(folder, inputs=["*.jsonl"], filter={"exclude_accounts": ["88888"]})
    return ingest(folder, "--prune", "--yes")


@pytest.mark.parametrize(("handle", "writers"), [("quiet_otter", 9), ("QuietOtter", 9), ("otter77", 9), ("otterly", 4)])
def test_a_handle_goes_from_others_tweets_even_without_its_at_sign(tmp_path, handle, writers):
    listed = entities([handle]) | {"urls": [{"expanded_url": f"https://photos.example/{handle}?p=2"}]}
    others = [tweet(10 + n, 10 + n, f"{handle}'s wrong...{handle}さん, ex-{handle}.") for n in range(writers)]
    others += [tweet(2, 10, f"#{handle} and {handle.upper()}, not {handle}é", entities=listed)]
    others += [tweet(30 + n, 30 + n, retweet_of=others[0]) for n in range(9)]
    for done in (erase(tmp_path, handle, others), ingest(tmp_path, "--force")):
        assert done.rows["30"]["text"] == "(erased)'s wrong...(erased)さん, ex-(erased)."
        assert facts(done.rows["2"], "text", "hashtags", "urls") == (f"(erased) and (erased), not {handle}é", [], [])
        assert "otter" not in everything_in(done.work).replace(f"{handle}é", "").lower()


@pytest.mark.parametrize(
    ("handle", "text", "authors"),
    [("Ballot", "a ballot", range(5)), ("ballot", "Ballot", [7] * 50), ("Vote2031", "#Vote2031", range(5))],
)
def test_a_handle_that_is_a_common_word_goes_only_from_tweets_that_refer_to_its_account(
    tmp_path, handle, text, authors
):
    others = [tweet(10 + n, 10 + author, f"{text} {n}") for n, author in enumerate(authors)]
    done = erase(tmp_path, handle, [*others, tweet(2, 5, f"{text} is wrong", in_reply_to_user_id=88888)])
    assert done.rows["2"]["text"].endswith("(erased) is wrong")
    assert [done.rows[str(10 + n)]["text"] for n in range(len(others))] == [f"{text} {n}" for n in range(len(others))]
    assert f"erased accounts: {handle.lower()} ({len(others)} tweets)" in done.output
    assert handle.lower() not in everything_in(done.work / "logs").lower()


def test_a_word_that_was_rare_at_a_prune_stays_in_tweets_that_come_later(tmp_path):
    assert "summit (1 tweets)" in erase(tmp_path, "summit", [tweet(2, 5, "ask summit")]).output
    write_jsonl(tmp_path / "b.jsonl", [tweet(id, id, "the summit") for id in range(10, 15)])
    done = ingest(tmp_path, "--force", "--prune", "--yes")
    assert [done.rows[str(id)]["text"] for id in done.ids] == ["ask (erased)", *["the summit"] * 5]


def test_a_bluesky_account_is_erased_by_the_handle_that_the_labels_give(tmp_path):
    events = [commit("shy", "feed.post", "1"), commit("shy", "feed.post", "2", "delete")]
    events += [commit("b", f"feed.{kind}", "3", subject={"uri": uri("shy", "1")}) for kind in ("repost", "like")]
    write_jsonl(tmp_path / "a.jsonl", events)
    (tmp_path / "labels.csv").write_text("user_id,handle,side\ndid:plc:shy,shy.example,left\n")
    write_study(tmp_path, inputs=["a.jsonl"], labels="labels.csv", filter={"exclude_accounts": ["shy.example"]})
    done = ingest(tmp_path, "--prune", "--yes")
    assert (len(done.rows), "shy" in everything_in(done.work)) == (1, False)


def test_a_misspelt_handle_is_an_error_that_holds_up_no_other_erasure(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", [tweet(1, 5, handle="quiet_otter"), tweet(2, 6), tweet(3, 7)])
    write_study(tmp_path, inputs=["a.jsonl"], filter={"exclude_accounts": ["quiet_oter", "u6"]})
    for _ in range(2):
        done = ingest(tmp_path, "--prune", "--yes", code=2)
        assert (done.ids, "Did you mean quiet_otter?" in done.output) == ([1, 3], True)
    assert "Nothing to prune" not in done.output


@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t")])
def test_a_filled_in_sheet_loses_only_what_is_erased(tmp_path, encoding, delimiter):
    records = [tweet(1, 5, "café  closed\nfor good"), tweet(2, 5, "kept"), tweet(3, 8, "private", handle="shy")]
    write_jsonl(tmp_path / "a.jsonl", [*records, deletion(1)])
    write_study(tmp_path, inputs=["a.jsonl"], filter={"exclude_accounts": ["shy"]})
    (sheet := ingest(tmp_path).work / "evaluate" / "renée.csv").parent.mkdir()
    header = ["handle", "side", "tweet_1", "tweet_2", "note"]
    with sheet.open("w", encoding=encoding, newline="") as stream:
        rows = [["u5", "left", "café closed for good", "kept", "très sûr; twice"], ["Shy", "right", "private", "", ""]]
        csv.writer(stream, delimiter=delimiter).writerows([header, *rows])
    ingest(tmp_path, "--prune", "--yes")
    with sheet.open(encoding=encoding, newline="") as stream:
        assert list(csv.reader(stream, delimiter=delimiter)) == [header, ["u5", "left", "", "kept", "très sûr; twice"]]


def test_pseudonyms_hold_for_the_work_folder_until_turned_off(small_done, tmp_path):
    def handles():
        return [row["handle"] for row in read_csv(work / "solve/users.csv")]

    work = tmp_path / "w"
    real, opened_before = handles(), open_study(tmp_path / "study.yaml", work, jobs=1)
    source = read_csv(work / "solve/sources.csv")[0]["handle"]
    polilean("evaluate", *small_done, "-j1")
    polilean("evaluate", "--sample", 3, *small_done)
    polilean("ingest", *small_done, "--pseudonymize")
    polilean("evaluate", "--sample", 3, *small_done)
    assert not [name for name in ("solve", "evaluate", "report") if (work / name).exists()]
    assert len(list((work / "coding").iterdir())) == 2
    polilean("explain", source, *small_done, "-j1")
    assert all(handle.startswith("anon_") for handle in handles())
    status = json.loads(polilean("status", "--json", *small_done).stdout)
    assert (status["pseudonymize"], status["stages"]["solve"]["state"]) == (True, "fresh")
    assert opened_before.run(report=False).users["handle"].to_pylist() == handles()
    assert "Pseudonyms are now off" in polilean("ingest", *small_done, "--no-pseudonymize", "-q").output
    polilean("solve", *small_done, "-j1")
    assert handles() == real


def test_the_study_file_turns_pseudonyms_off_only_by_saying_so(tmp_path):
    def is_on(**settings):
        write_study(tmp_path, inputs=["a.jsonl"], **settings)
        work = ingest(tmp_path).work
        study = write_study(tmp_path, inputs=["a.jsonl"])
        return json.loads(polilean("status", "--json", "-c", study, "-w", work).stdout)["pseudonymize"]

    write_jsonl(tmp_path / "a.jsonl", [tweet(1, 5)])
    said = [{}, {"pseudonymize": True}, {"name_from": 9}, {"pseudonymize": False}, {}]
    assert [is_on(report=report) for report in said] == [False, True, True, False, False]
