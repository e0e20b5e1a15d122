"""Who is prominent enough to be named, what the run's notes let out, and whether settings.yaml reruns the study."""

import itertools
import re

import pytest
from support import manifest, polilean, read_csv, tweet, write_jsonl, write_study

UNCHECKED = {"check_anchors": False, "intervals": False}
CAMPS = {"left": {"anchors": ["u1"]}, "right": {"anchors": ["u2"]}}
# By handle: followers, and the retweeters of each tweet.
AUTHORS = {
    "joker": (400, [150, 60, 3]),
    "steady": (400, [25] * 5),
    "famous": (80_000, [3]),
    "local": (12_000, [20, 9, 6, 6]),
    "lucky": (12_000, [150]),
    "gop": (400, [4]),
    "days": (400, [4]),
}


def run(folder, *options, **settings):
    polilean("report", "-c", write_study(folder, model=UNCHECKED, **settings), "-w", folder / "work", "-j", 1, *options)
    return folder / "work"


def named(work):
    return {row["name"] for row in read_csv(work / "report/tables/sources.csv") if row["retweets"]} - {"u1", "u2"}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder, ids, fans = tmp_path_factory.mktemp("naming"), itertools.count(1), itertools.count(1000)
    records = []
    for author, (handle, (followers, audiences)) in enumerate(AUTHORS.items(), 10):
        for minute, audience in enumerate(audiences):
            original = tweet(next(ids), author, at=f"2020-10-01 10:{minute:02}", handle=handle)
            original["user"]["followers_count"] = followers
            for fan in itertools.islice(fans, audience):
                for post in (original, tweet(next(ids), 1 + author % 2)):
                    records.append(tweet(next(ids), fan, retweet_of=post))
                records.append(tweet(next(ids), fan, "the gop is great" if author % 2 else "the gop is awful"))
    (folder / "days").mkdir()
    write_jsonl(folder / "days/tweets.jsonl", records)
    (folder / "labels.csv").write_text("handle,side\njoker,left\n")
    settings = {"inputs": [str(folder / "days/*.jsonl")], "labels": "labels.csv"}
    settings["camps"] = CAMPS | {"right": {"anchors": ["u2"], "keywords": ["gop"]}}
    settings["events"] = [{"start": "2020-10-01", "end": "2020-10-01"}]
    return folder, settings


def test_a_viral_tweet_or_a_label_names_nobody_unless_the_study_says_so(archive):
    folder, settings = archive
    declared = {"public": ["lucky"], "labels_are_public": True}
    assert named(run(folder, **settings, report=declared)) == {"steady", "famous", "local", "lucky", "joker"}
    assert named(run(folder, **settings)) == {"steady", "famous", "local"}


def test_the_settings_rerun_a_study_whose_keyword_and_folder_are_hidden_accounts_handles(archive):
    folder, settings = archive
    work = run(folder, **settings)
    (folder / "again.yaml").write_bytes((work / "report/settings.yaml").read_bytes())
    polilean("solve", "-c", folder / "again.yaml", "-w", folder / "again", "-j", 1)
    assert read_csv(work / "sentiment/y.csv")[0]["y"]
    for name in ("sentiment/y.csv", "solve/accounts.csv"):
        assert (folder / "again" / name).read_bytes() == (work / name).read_bytes()


def test_an_edge_list_names_those_whom_the_same_people_retweet_again_and_again(tmp_path):
    rows = [
        f"fan{fan},{to},{count}"
        for fan in range(60)
        for to, count in (("once", 1), ("often", 3), (f"u{1 + fan % 2}", 1))
    ]
    (tmp_path / "edges.csv").write_text("\n".join(["from,to,count", *rows]))
    assert named(run(tmp_path, edges={"retweet": "edges.csv"}, camps=CAMPS)) == {"often"}


@pytest.mark.parametrize("options", [(), ("--pseudonymize",)])
def test_notes_list_no_accounts_even_by_small_numbers_or_plain_words(tmp_path, options):
    # Four crowds, of which the last has no anchor. The fourth camp's anchor has three fans, and one anchor is misspelt.
    rows = [
        f"{5000 + 100 * crowd + fan},{710 + 10 * crowd + source}"
        for crowd, fan, source in itertools.product(range(4), range(80), range(8))
        if (fan * 7 + source * fan // 3 + source) % 5 < 3
    ]
    rows += [f"{5000 + 100 * crowd},{710 + 10 * ((crowd + 1) % 4)}" for crowd in range(4)]
    rows += ["5001,777", "5002,777", "5003,777", "marigold,710"]
    (tmp_path / "edges.csv").write_text("\n".join(["from,to", *rows]))
    anchors = {"a": ["710", "marigolds"], "b": ["720"], "c": ["730"], "d": ["777"]}
    camps = {key: {"anchors": own} for key, own in anchors.items()}
    work = run(tmp_path, *options, edges={"retweet": "edges.csv"}, camps=camps)
    noted = " ".join(note for stage in ("events", "scale", "solve") for note in manifest(work, stage)["notes"])
    assert "It is led by" in noted
    assert "is not in the data" in noted
    assert "too little audience" in noted
    page = (work / "report/index.html").read_text(encoding="utf-8")
    shown = re.search(r"What the run noted.*?</table>", page, re.DOTALL)[0]
    assert "Bloc 1 has" in shown
    assert not re.search(r"\b7\d\d\b|marigold\b|anon_|has 3\b", shown)
    assert ("marigolds" in page) == (not options)
