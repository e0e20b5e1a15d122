"""Studies at the edge of what can be reported still get a page, which says what is missing."""

import itertools

from support import polilean, read_csv, tweet, write_jsonl, write_study

CAMPS = {"left": {"anchors": ["u1"]}, "right": {"anchors": ["u2"]}}
UNCHECKED = {"check_anchors": False, "refine": []}


def report_of(folder, **settings):
    study = write_study(folder, camps=CAMPS, model=UNCHECKED, **settings)
    polilean("report", "-c", study, "-w", folder / "work", "-j", 1)
    return folder / "work" / "report"


def test_two_anchors_and_a_source_cut_off_from_them(tmp_path):
    (tmp_path / "edges.csv").write_text("from,to\nua,u1\nub,u1\nub,u2\nuc,u2\nud,u3\nue,u3\n")
    report = report_of(tmp_path, edges={"retweet": "edges.csv"})
    assert [file.name for file in (report / "figures").glob("*.svg")] == ["spectrum.svg"]
    page = (report / "index.html").read_text(encoding="utf-8")
    for remedy in ("time</code> column", "placed users", "set <code>labels", "other than the anchors"):
        assert remedy in page


def test_a_stray_old_tweet_does_not_stretch_the_time_axis(tmp_path):
    ids, records = itertools.count(1), [tweet(10**6, 50, "hello", "2009-05-01 12:00")]
    for day, user, source in itertools.product(range(1, 6), range(10, 130), (1, 2, 3)):
        if source == 3 or source % 2 == user % 2:
            original = tweet(next(ids), source, at=f"2021-03-0{day} 11:00")
            records.append(tweet(next(ids), user, at=f"2021-03-0{day} 12:00", retweet_of=original))
    write_jsonl(tmp_path / "tweets.jsonl", records)
    report = report_of(tmp_path, inputs=["tweets.jsonl"], filter={"exclude_dates": ["2021-03-03"]})
    days = [(row["start"][-2:], row["status"]) for row in read_csv(report / "figures/volume.csv")]
    assert days == [("01", "ok"), ("02", "ok"), ("03", "excluded"), ("04", "ok"), ("05", "ok")]
