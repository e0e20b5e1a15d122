"""Moving, saving again and tidying up files never loses a tweet unasked, and never counts anything twice."""

import gzip
import itertools
import json
import random
import shutil
import zipfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from ingest_support import deletion, everything_in, ingest, lines, numbered, read
from support import polilean, tweet, write_jsonl, write_study


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Tweets 1 to 20 in two files, ingested."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "days").mkdir()
    write_jsonl(tmp_path / "days/1.jsonl", numbered(1, 10))
    write_jsonl(tmp_path / "days/2.jsonl", numbered(11, 20))
    write_study(tmp_path, inputs=["days"])
    ingest(tmp_path)
    return tmp_path


def test_an_only_copy_is_announced_when_it_leaves_and_deleted_only_by_name(project):
    (project / "days/1.jsonl").unlink()
    (project / "days").rename(project / "dumps")
    write_study(project, inputs=["dumps"])
    done = ingest(project, "-q")
    assert (len(done.ids), "days/1.jsonl (10 tweets)" in done.output, "2.jsonl" in done.output) == (10, True, False)
    assert ingest(project, "-q", "--force").output == ""
    assert "--forget days/1.jsonl --prune" in ingest(project, "--prune", "--yes", "-q").output
    status = json.loads(polilean("status", "--json", "-w", "work").stdout)
    assert status["files_outside_the_study"] == ["days/1.jsonl"]
    assert len(ingest(project, "--set", "inputs=[dumps, days/1.jsonl]").ids) == 20
    ingest(project, "--forget", "days/1.jsonl", "--prune", "--yes")
    assert "words é 1'" not in everything_in(project / "work")


def test_moving_the_study_file_loses_nothing(project):
    (project / "days/1.jsonl").unlink()
    (project / "study.yaml").unlink()
    (project / "configs").mkdir()
    study = write_study(project / "configs", inputs=["../days"])
    assert "days/1.jsonl (10 tweets)" in ingest(project, "-c", study, "--prune", "--yes", "-q").output
    assert len(ingest(project, "-c", study, "--set", "inputs=[../days, days/1.jsonl]").ids) == 20


def test_what_a_rewritten_file_no_longer_holds_is_an_only_copy_too(project):
    write_jsonl(project / "days/1.jsonl", numbered(1, 4))
    ingest(project)
    assert "only copy" in ingest(project, "--set", "inputs=[days/2.jsonl]", "--prune", "--yes").output
    assert len(ingest(project).ids) == 20


def test_deletions_that_leave_the_study_are_announced_too(project):
    write_jsonl(project / "days/3.jsonl", [deletion(1)])
    ingest(project)
    assert "3.jsonl (1 deletions)" in ingest(project, "-q", "--set", "inputs=['days/[12]*']").output


@pytest.mark.parametrize("is_removed", [False, True])
def test_a_wrong_file_among_the_dumps_can_be_forgotten(project, is_removed):
    wrong = write_jsonl(project / "days/3.jsonl", [tweet(99, 5, "another study")])
    ingest(project)
    if is_removed:
        wrong.unlink()
    assert "Did you mean days/3.jsonl" in ingest(project, "--forget", "days/3.json", code=2).output
    done = ingest(project, "--forget", wrong, "-q")
    assert (len(done.ids), "days/3.jsonl (1 tweets)" in done.output) == (20, True)
    ingest(project, "--prune", "--yes")
    assert len(ingest(project, "--force").ids) == 20
    assert "another study" not in everything_in(done.work)
    write_jsonl(wrong, numbered(21, 22))
    assert ingest(project).ids == list(range(1, 23))


def test_naming_a_forgotten_file_brings_it_back_even_after_a_prune(project):
    assert len(ingest(project, "--forget", "days/1.jsonl", "--prune", "--yes").ids) == 10
    assert len(ingest(project, "days/1.jsonl").ids) == 20


def edge_list(pairs, time=""):
    return ("from,to,time\n" + "".join(f"{origin},{target},{time}\n" for origin, target in pairs)).encode()


def links_of(done):
    return Counter((int(link["from_id"]), int(link["to_id"])) for link in done.table("links"))


PAIRS = [(number % 700, 1000 + number % 13) for number in range(3000)]


@pytest.mark.parametrize("name", ["links.csv.gz", "links-all.csv.gz"])
@pytest.mark.parametrize("is_kept", [False, True])
def test_an_edge_list_that_grows_and_is_compressed_counts_once(tmp_path, name, is_kept):
    write_study(tmp_path, edges={"retweet": "links*"})
    (tmp_path / "links.csv").write_bytes(edge_list(PAIRS[:2000]))
    ingest(tmp_path)
    (tmp_path / name).write_bytes(gzip.compress(edge_list(sorted(PAIRS))))
    if not is_kept:
        (tmp_path / "links.csv").unlink()
    done = ingest(tmp_path, "-q")
    assert (links_of(done), done.counts["edges"], "counts once" in done.output) == (Counter(PAIRS), 3000, is_kept)


@pytest.mark.parametrize("name", ["links.csv", "links.csv.gz"])
def test_an_edge_list_that_shrinks_says_how_many_links_left(tmp_path, name):
    write_study(tmp_path, edges={"retweet": "links*"})
    (tmp_path / "links.csv").write_bytes(edge_list(PAIRS))
    ingest(tmp_path)
    (tmp_path / "links.csv").unlink()
    (tmp_path / name).write_bytes((gzip.compress if name.endswith("gz") else bytes)(edge_list(PAIRS[:1800])))
    done = ingest(tmp_path, "-q")
    assert (links_of(done), "1,200 links left the study" in done.output) == (Counter(PAIRS[:1800]), True)


def overlapping(folder, *lists, header="from,to"):
    write_study(folder, edges={"retweet": "*.csv"})
    for number, rows in enumerate(lists):
        (folder / f"{number}.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    done = ingest(folder, "-q")
    links = Counter()
    for link in done.table("links"):
        links[int(link["from_id"]), int(link["to_id"])] += link["count"]
    return links, done.output


@pytest.mark.parametrize("seed", range(8, 12))
def test_overlapping_exports_of_one_log_give_the_log_with_its_true_repeats(tmp_path, seed):
    chance = random.Random(seed)
    log = [(chance.randrange(40), 100 + chance.randrange(5)) for _ in range(400)]
    exports = [log[max(0, start - chance.randint(10, 90)) : start + 100] for start in range(0, 400, 100)]
    exports.append(log[chance.randint(120, 180) :][:170])
    links, output = overlapping(tmp_path, *chance.sample(exports[: 4 + seed % 2], 4 + seed % 2))
    assert (links, "which count once" in output) == (Counter(log), True)


def test_lists_that_share_most_rows_in_any_order_count_each_link_as_often_as_one_list_has_it(tmp_path):
    old = [(*pair, 1) for pair in PAIRS[:100]] + [(1, 2, 3), (3, 4, 2), (3, 4, 2)]
    new = [(*pair, 1) for pair in sorted(PAIRS[40:200])] + [(1, 2, 5), (3, 4, 3)]
    links, output = overlapping(tmp_path, old, new, header="from,to,count")
    assert (links, "62 rows repeat" in output) == (Counter(PAIRS[:200]) + Counter({(1, 2): 5, (3, 4): 4}), True)


def test_rolling_weeks_count_each_link_once(tmp_path):
    weeks = [sorted(PAIRS[start : start + 70], key=lambda pair: pair[::-1]) for start in (0, 60, 20, 80, 40)]
    assert overlapping(tmp_path, *weeks)[0] == Counter(PAIRS[:150])


def test_the_lists_of_different_days_add_up_although_they_share_some_pairs(tmp_path):
    monday, tuesday = sorted(PAIRS[:100]), sorted(PAIRS[:20] + PAIRS[80:160])
    assert overlapping(tmp_path, monday, tuesday) == (Counter(monday + tuesday), "")


@pytest.mark.parametrize("rows", [200, 1000])
def test_days_of_a_dense_network_add_up_although_they_share_most_pairs(tmp_path, rows):
    chance = random.Random(rows)
    days = [[(chance.randrange(40), 100 + chance.randrange(5)) for _ in range(rows)] for _ in range(3)]
    assert overlapping(tmp_path, *days) == (Counter(itertools.chain(*days)), "")


def test_a_later_total_of_the_same_pairs_replaces_the_earlier_one(tmp_path):
    totals = ([(*pair, count) for pair in PAIRS[:size]] for size, count in ((50, 1), (60, 2)))
    assert overlapping(tmp_path, *totals, header="from,to,count")[0] == Counter(PAIRS[:60] * 2)


@pytest.mark.parametrize(("time", "count"), [("2020-10-13 18:01:05", 2), ("2020-10-13", 3)])
def test_a_link_with_a_time_of_day_counts_once_however_little_else_its_lists_share(tmp_path, time, count):
    one, other = ([(1, 2, time), *((*pair, time) for pair in pairs)] for pairs in (PAIRS[:9], PAIRS[9:18]))
    links, _ = overlapping(tmp_path, [*one, (1, 2, time)], [*other, (1, 2, "2020-10-14")], header="from,to,time")
    assert links == Counter(PAIRS[:18]) + Counter({(1, 2): count + 1})


def export(file, seconds=True, ids=False):
    """Five tweets, of which two differ only in their seconds."""
    rows = [("ann", "01:05", "RT @bob: one"), ("ann", "01:31", "RT @bob: one"), ("ann", "02:00", "two")]
    rows += [("cy", "01:05", "RT @bob: one"), ("cy", "07:59", "three")]
    text = "id," * ids + "handle,created_at,text\n"
    for number, (handle, time, words) in enumerate(rows, 1):
        text += f"{number}," * ids + f"{handle},2020-10-13 18:{time if seconds else time[:2]},{words}\n"
    file.write_text(text)


@pytest.mark.parametrize("second", ["a.csv", "b.csv"])
@pytest.mark.parametrize(("ids", "seconds"), [(False, False), (True, False), (True, True)])
def test_an_export_saved_again_without_seconds_or_ids_does_not_double(tmp_path, second, ids, seconds):
    columns = {"handle": "handle", "created_at": "created_at", "text": "text"}
    write_study(tmp_path, inputs=["*.csv"], ingest={"columns": columns | ({"id": "id"} if ids else {})})
    export(tmp_path / "a.csv", ids=ids)
    before = ingest(tmp_path).rows
    (tmp_path / "a.csv").unlink()
    export(tmp_path / second, seconds)
    write_study(tmp_path, inputs=["*.csv"], ingest={"columns": columns})
    done = ingest(tmp_path)
    assert (len(before), done.rows, done.counts["tweets"]) == (5, before, 5)


def timeline(file, spell_id=str, hours=0, clock="%Y-%m-%d %H:%M:%S", numbers=range(12), text="Point {}"):
    """One account's tweets, five hours apart, with ids as Twitter gives them and times in a zone that is not named."""
    rows = ["id,user,date,text"]
    for number in numbers:
        time = datetime(2020, 10, 13, 1, 7, 31, tzinfo=UTC) + timedelta(hours=5 * number)
        id = ((int(time.timestamp()) * 1000 - 1288834974657) << 22) + 4096 * 371 + number % 3
        rows.append(f"{spell_id(id)},ann,{time + timedelta(hours=hours):{clock}},{text.format(number)}")
    file.write_text("\n".join(rows))


SAVED_AGAIN = {
    "R": {"spell_id": lambda id: int(float(id))},
    "JavaScript": {"spell_id": lambda id: int(Decimal(repr(float(id))))},
    "Excel in New York": {"spell_id": "{:.5E}".format, "hours": -4, "clock": "%m/%d/%Y %H:%M"},
    "no ids in Delhi": {"spell_id": lambda _: "", "hours": 5.5},
    "dates alone": {"spell_id": lambda _: "", "clock": "%Y-%m-%d"},
}


@pytest.mark.parametrize("way", SAVED_AGAIN)
@pytest.mark.parametrize(("is_exact_first", "second"), [(True, "a.csv"), (True, "b.csv"), (False, "a.csv")])
def test_a_copy_with_poorer_ids_and_times_adds_only_its_new_tweets(tmp_path, way, is_exact_first, second):
    write_study(tmp_path, inputs=["*.csv"])
    versions = [{}, SAVED_AGAIN[way] | {"numbers": range(14)}]
    for name, version in zip(["a.csv", second], versions if is_exact_first else versions[::-1], strict=True):
        timeline(tmp_path / name, **version)
        done = ingest(tmp_path)
    timeline(tmp_path / "exact")
    exact = read(tmp_path, (tmp_path / "exact").read_bytes()).rows
    assert exact.items() <= done.rows.items()
    assert sorted(row["text"] for row in done.table()) == sorted(f"Point {number}" for number in range(14))


def test_a_text_that_is_posted_again_on_the_hour_shows_no_zone(tmp_path):
    write_study(tmp_path, inputs=["*.csv"])
    timeline(tmp_path / "a.csv", numbers=range(0, 12, 2), text="Vote today")
    timeline(tmp_path / "b.csv", lambda _: "", numbers=range(1, 12, 2), text="Vote today")
    assert ingest(tmp_path).counts["tweets"] == 12


def test_ids_that_round_alike_are_two_tweets_if_their_texts_differ(tmp_path):
    write_study(tmp_path, inputs=["*.csv"])
    timeline(tmp_path / "a.csv")
    timeline(tmp_path / "b.csv", **SAVED_AGAIN["JavaScript"], text="Other {}")
    assert ingest(tmp_path).counts["tweets"] == 24


def test_a_zipped_edge_list_is_refused_as_such(tmp_path):
    write_study(tmp_path, edges={"retweet": "links.zip"})
    with zipfile.ZipFile(tmp_path / "links.zip", "w") as archive:
        archive.writestr("links.csv", "from,to\nann,bob\n")
    assert "is a zip archive. Unpack it" in ingest(tmp_path, code=1).output


def test_retweets_with_neither_ids_nor_texts_are_told_apart_by_their_originals(tmp_path):
    rows = "".join(f"ann,2020-10-13,bob,{original}\n" for original in (71, 72, 73))
    (tmp_path / "a.csv").write_text("handle,created_at,retweeted_handle,retweeted_id\n" + rows)
    write_study(tmp_path, inputs=["a.csv"], ingest={"columns": {"handle": "handle"}})
    assert len(ingest(tmp_path).rows) == 3


@pytest.mark.parametrize("second", ["a.csv", "b.csv"])
def test_rows_without_ids_or_times_do_not_double_when_a_row_is_put_above_them(tmp_path, second):
    write_study(tmp_path, inputs=["*.csv"], ingest={"columns": {"handle": "who", "text": "what"}})
    (tmp_path / "a.csv").write_text("who,what\nann,one\nann,one\ncy,two\n")
    ingest(tmp_path)
    (tmp_path / second).write_text("who,what\nbob,new\nbob,newer\nbob,newest\nann,one\nann,one\ncy,two\n")
    assert len(ingest(tmp_path).rows) == 6


@pytest.mark.parametrize("grows", [False, True])
def test_a_new_reading_with_other_authors_doubles_nothing(tmp_path, grows):
    def read_as(author):
        write_study(
            tmp_path, inputs=["a.*"], ingest={"columns": {"handle": author, "created_at": "at", "text": "what"}}
        )
        return sorted(row["handle"] for row in ingest(tmp_path).table())

    rows = "first,second,at,what\nann,a1,2020-10-13 18:01:05,one\nbob,b1,2020-10-13 18:02:05,two\ncy,,2020-10-13,six\n"
    (tmp_path / "a.csv").write_text(rows)
    read_as("first")
    (tmp_path / "a.csv").unlink()
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress((rows + "di,d1,2020-10-13 18:03:05,three\n" * grows).encode()))
    assert read_as("first") == ["ann", "bob", "cy", "di"][: 3 + grows]
    assert [handle for handle in read_as("second") if handle] == ["a1", "b1", "d1"][: 2 + grows]


class Household:
    """Random housekeeping over dumps and edge lists, with a plain account of what the study should hold."""

    def __init__(self, root, seed):
        self.root, self.random, self.numbers = root, random.Random(seed), itertools.count(1)
        self.dumps, self.study = root / "dumps", root
        self.dumps.mkdir()
        # By file on disk: its tweets' ids, or its links.
        self.files = {}
        self.stored, self.held, self.places = set(), set(), {"dumps"}
        self.time = "2020-10-13 18:01:05" * (seed > 1)
        self.add("tweets")
        self.add("links")

    def more(self, kind):
        numbers = [next(self.numbers) for _ in range(self.random.randint(1, 4))]
        return numbers if kind == "tweets" else [(number, number % 3) for number in numbers]

    def write(self, name):
        rows = self.files[name]
        content = (
            edge_list(rows, self.time) if name.startswith("links") else lines(tweet(id, 5, "words") for id in rows)
        )
        (self.dumps / name).write_bytes(gzip.compress(content, mtime=0) if name.endswith(".gz") else content)

    def add(self, kind=None):
        kind = kind or self.random.choice(["tweets", "links"])
        self.files[name := f"{kind}-{next(self.numbers)}"] = self.more(kind)
        self.write(name)

    def pick(self):
        return self.random.choice(sorted(self.files))

    def grow(self):
        name = self.pick()
        self.files[name] += self.more(name.partition("-")[0])
        self.write(name)

    def export_again(self):
        shared = self.files[min(self.files)][-2:]
        self.files[name := f"links-{next(self.numbers)}"] = self.more("links") + shared
        self.write(name)

    def move(self, name, new):
        (self.dumps / name).unlink()
        self.files[new] = self.files.pop(name)
        self.write(new)

    def rename(self):
        self.move(name := self.pick(), f"{name.partition('-')[0]}-{next(self.numbers)}")

    def compress(self):
        self.move(name := self.pick(), f"{name.removesuffix('.gz')}.gz")

    def delete(self):
        name = self.pick()
        if sum(other[0] == name[0] for other in self.files) > 1:
            (self.dumps / name).unlink()
            del self.files[name]

    def rename_the_folder(self):
        self.dumps = self.dumps.rename(self.root / f"dumps-{next(self.numbers)}")

    def move_the_study(self):
        self.study = self.root / f"configs-{next(self.numbers)}"
        self.study.mkdir()

    def run(self, *arguments, dumps=None):
        place = f"{'../' * (self.study != self.root)}{self.dumps.name}"
        self.places.add(place)
        folders = dumps or [place]
        study = write_study(self.study, inputs=[f"{one}/tweets*" for one in folders], edges={"like": f"{place}/links*"})
        done = ingest(self.root / "project", "-c", study, "-q", *arguments)
        self.stored.update(*self.files.values())
        assert set(links_of(done).values()) == {1}
        found = {*done.ids, *links_of(done)}
        assert set().union(*self.files.values()) <= found <= self.stored
        assert self.held <= found or "left the study" in done.output
        self.held = found
        return done


@pytest.mark.parametrize("seed", range(4))
def test_random_housekeeping_loses_no_tweet_and_counts_no_link_twice(tmp_path, seed):
    home = Household(tmp_path, seed)
    steps = [home.add, home.grow, home.rename, home.compress, home.delete] * 2
    steps += [home.rename_the_folder, home.move_the_study] * (seed % 2)
    steps += [home.export_again] * 3 * bool(home.time)
    for _ in range(6):
        home.run(*home.random.choice([[], [], ["--force"], ["--prune", "--yes"]]))
        assert seed % 2 or home.held == home.stored
        for step in home.random.choices(steps, k=3):
            step()
    home.run("--prune", "--yes")
    shutil.rmtree(home.dumps)
    assert set(home.run(dumps=sorted(home.places)).ids) == {row for row in home.stored if isinstance(row, int)}
