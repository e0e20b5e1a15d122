"""Deleted posts stay out of the study, and only a prune takes anything out of the work folder."""

import tempfile
from itertools import starmap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ingest_support import deletion, everything_in, facts, ingest, lines, numbered, post, read, retweeted
from support import tweet, write_jsonl, write_study


@pytest.fixture
def project(tmp_path):
    regretted, private = tweet(1, 5, "regretted words"), tweet(3, 8, "private words", handle="Shy")
    records = [
        regretted,
        tweet(2, 6, retweet_of=regretted),
        private,
        tweet(4, 6, retweet_of=private),
        tweet(5, 6, "kept"),
    ]
    write_jsonl(tmp_path / "a.jsonl", records)
    write_jsonl(
        tmp_path / "b.jsonl", [deletion(1), tweet(6, 8, "private words, renamed", at="2019-01-01", handle="before")]
    )
    write_study(tmp_path, inputs=["*.jsonl"], filter={"exclude_accounts": ["@shy"]})
    return tmp_path


def test_a_deleted_post_stays_out_and_its_retweets_lose_its_words(project):
    done = ingest(project)
    assert (done.ids, done.counts["erased"]) == ([2, 3, 4, 5, 6], 1)
    assert (done.rows["2"]["text"], retweeted(done.rows["2"])) == (None, (True, "1", "5", "u5"))
    assert "regretted" in everything_in(done.work)


@pytest.mark.parametrize(
    "notice",
    [
        {"id": "10", "action": "delete", "reason": "deleted"},
        {"data": {"delete": {"tweet": {"id": "9"}}}},
        {"verb": "delete", "object": {"id": "tag:search.twitter.com,2005:10"}},
    ],
)
def test_every_kind_of_notice_deletes_every_version(notice, tmp_path):
    assert read(tmp_path, [notice, post(9, 5), post(10, 5, edit_history_tweet_ids=["9", "10"]), post(11, 5)]).ids == [
        11
    ]


@pytest.mark.parametrize("answer", ["n\n", ""])
def test_prune_lists_and_deletes_nothing_unless_told(answer, project):
    done = ingest(project, "--prune", input=answer, code=1)
    assert "3 stored tweets" in done.output
    assert "regretted" in everything_in(done.work)


def test_prune_erases_from_the_whole_work_folder_for_good(project):
    work = ingest(project).work
    (work / "cache/sentiment").mkdir()
    (work / "cache/sentiment/scores").write_text("private words")
    done = ingest(project, "--prune", input="y\n")
    counts = done.counts
    assert (done.ids, counts["erased"]) == ([2, 4, 5], 3)
    assert facts(done.rows["4"], "text", "retweeted_user_id") == (None, None)
    assert " words" not in everything_in(work)

    (project / "copy.jsonl").write_bytes(
        (project / "a.jsonl").read_bytes() + lines([tweet(7, 8, "later words", handle="x")])
    )
    assert ingest(project, "--force").ids == [2, 4, 5]
    assert " words" not in everything_in(work)
    assert "Nothing to prune" in ingest(project, "--prune").output


def test_prune_deletes_files_no_longer_held_but_none_that_is_merely_gone(tmp_path):
    write_jsonl(tmp_path / "gone.jsonl", numbered(1, 3))
    write_jsonl(tmp_path / "unwanted.jsonl", [tweet(4, 5, "unwanted words")])
    write_study(tmp_path, inputs=["*.jsonl"])
    ingest(tmp_path)
    (tmp_path / "gone.jsonl").unlink()
    done = ingest(tmp_path, "--set", "inputs=[gone.jsonl]", "--prune", "--yes")
    assert "unwanted.jsonl: no longer held" in done.output
    assert done.ids == [1, 2, 3]
    assert "unwanted words" not in everything_in(done.work)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--set", "inputs=['*.jsonl', bad.json]"], "no known format"),
        (["bad.json"], "no known format"),
        (["--set", "ingest.max_age_hours=1"], "hours old"),
    ],
)
def test_a_fault_fails_the_run_only_after_the_prune(arguments, complaint, project, monkeypatch):
    monkeypatch.chdir(project)
    (project / "bad.json").write_text("not\ntweets\n")
    done = ingest(project, *arguments, "--prune", "--yes", code=1)
    assert complaint in done.output
    assert done.ids == [2, 4, 5]
    assert " words" not in everything_in(done.work)


def test_inputs_mistyped_as_a_bad_file_prune_nothing(project):
    ingest(project)
    (project / "bad.json").write_text("not\ntweets\n")
    done = ingest(project, "--set", "inputs=[bad.json]", "--prune", "--yes", code=1)
    assert "kept" in everything_in(done.work / "store")


def test_prune_without_its_study_file_is_refused(project):
    ingest(project)
    (project / "study.yaml").unlink()
    assert ingest(project, "--prune", "--yes", code=2).ids == [2, 3, 4, 5, 6]


def test_a_handle_that_changed_hands_erases_only_its_last_holder(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", [tweet(1, 5, at="2019-01-01", handle="shy"), tweet(2, 8, handle="shy")])
    write_study(tmp_path, inputs=["a.jsonl"], filter={"exclude_accounts": ["shy"]})
    assert ingest(tmp_path, "--prune", "--yes").ids == [1]
    assert ingest(tmp_path, "--prune", "--yes").ids == [1]


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from(["cut", "whole", "retweet", "delete"]), st.integers(5, 25)), max_size=12),
        min_size=2,
        max_size=4,
    )
)
def test_any_history_of_runs_gives_the_table_of_a_plain_loop(tmp_path, files):
    def record(kind, id):
        if kind == "retweet":
            return tweet(100 + id, 6, retweet_of=tweet(id, 5, "whole"))
        return deletion(id) if kind == "delete" else tweet(id, 5, kind, truncated=kind == "cut")

    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    for number, script in enumerate(files):
        done = ingest(folder, write_jsonl(folder / f"{number}.jsonl", [tweet(1, 5, "whole"), *starmap(record, script)]))
    seen = {entry for script in files for entry in script}
    expected = {"1": "whole"}
    for kind, id in seen:
        if kind == "retweet":
            expected[str(100 + id)] = None if ("delete", id) in seen else "whole"
        elif ("delete", id) not in seen:
            expected[str(id)] = "whole" if ("whole", id) in seen else "cut"
    assert {id: row["text"] for id, row in done.rows.items()} == expected
    at_once = ingest(folder / "at once", *sorted(folder.glob("*.jsonl"), reverse=True))
    assert (at_once.parts, at_once.counts) == (done.parts, done.counts)
