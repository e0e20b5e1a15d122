"""What each camp shares, on archives in which it is known who shared what."""

import itertools
import re
import shutil

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ingest_support import commit, uri
from scipy.stats import binom
from sharing import Population, analyzed, draw_population, judge_terms, write_edges, write_terms
from support import polilean, read_csv, tweet, write_jsonl, write_study

from polilean_cli.analysis import gephi, sharing
from polilean_cli.analysis.means import bounded_mean
from polilean_cli.tables.sql import connect

# Each is shared by a user of its own.
SPELLINGS = {
    "nytimes.com": [
        "https://www.nytimes.com/a",
        "HTTP://M.NYTimes.COM:443/b",
        "https://nyti.ms/3aBcD9x",
        "https://www.google.com/amp/s/www.nytimes.com/c.amp.html",
        "https://www-nytimes-com.cdn.ampproject.org/c/s/www.nytimes.com/d",
        "https://web.archive.org/web/2020/https://nytimes.com/e",
        "https://someone@amp.nytimes.com.?from=a/b",
        "nytimes.com/f",
    ],
    "bücher.co.uk": ["https://xn--bcher-kva.co.uk/", "https://www.BÜCHER.co.uk"] * 3,
    "one.github.io": ["https://one.github.io/amp/page"] * 5,
}
NO_DOMAIN = [
    *("https://bit.ly/about", "https://mobile.twitter.com/a/status/1", "https://pbs.twimg.com/a.jpg"),
    *("https://polho.me/1GKlm3x", "http://192.0.2.1/a", "https://co.uk/", "http://[broken", "http://xn--9.com"),
]
COORDINATED = range(400, 440)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """The study, the users who retweet two sources or more by camp, and the rows of accounts.csv by number."""
    folder, ids, records = tmp_path_factory.mktemp("sharing"), itertools.count(1), []
    drawn = draw_population(np.random.default_rng(0), 400, 40, [0.5, 0.5], choosy=0.95)
    left, right = (
        [user for user in range(400) if drawn.camp[user] == camp and len(set(drawn.source[drawn.user == user])) > 2]
        for camp in (0, 1)
    )
    alike = np.array(list(itertools.product(COORDINATED, (31, 33, 35, 37, 39))))
    people = Population(drawn.camp, np.append(drawn.user, alike[:, 0]), np.append(drawn.source, alike[:, 1]))

    def post(user, text="", urls=(), hashtags=(), day=1, **fields):
        entities = {"urls": [{"expanded_url": url} for url in urls], "hashtags": [{"text": tag} for tag in hashtags]}
        return tweet(
            next(ids), user + 1000, text, f"2020-10-0{day} 12:00", handle=f"u{user}", entities=entities, **fields
        )

    for urls in SPELLINGS.values():
        records += [post(user, urls=[url]) for user, url in zip(left, urls, strict=False)]
    records += [post(user, urls=NO_DOMAIN) for user in left[:6]]
    records += [post(user, "(www.Text.org/a) http://text.net, http://cut.co…") for user in right[:6]]
    records += [post(right[0], urls=["https://loud.com"]) for _ in range(50)]
    records += [post(user, urls=["https://loud.com", "https://flooded.com"]) for user in left[:9]]
    records += [post(user, urls=["https://flooded.com"]) for user in COORDINATED]
    records += [post(user, urls=["https://rare.com"]) for user in left[:4]]
    # Ten accounts retweet nothing else, so only this tweet places them.
    viral = tweet(next(ids), 1, "viral", handle="s1", entities={"urls": [{"expanded_url": "https://viral.com"}]})
    records += [post(user, retweet_of=viral) for user in [*range(500, 510), *right[:6]]]
    words = "¡Élan! ÉLAN… 選 мир, @someone #Tag 2020 — =sum"
    records += [post(user, words, hashtags=["Tag", f"U{left[0]}"], day=2) for user in left[:30]]
    records += [post(user, "taxes", hashtags=["TAG"], day=3) for user in right[:30]]
    write_jsonl(folder / "tweets.jsonl", records)
    events = [
        {"name": "Second", "start": "2020-10-02", "end": "2020-10-02"},
        {"name": "Taxes", "start": "2020-10-01", "end": "2020-10-03", "keywords": ["taxes"]},
    ]
    study = write_edges(folder, people, ["left", "right"], inputs=["tweets.jsonl"], events=events)
    polilean("analyze", "-c", study, "-w", folder / "work", "-j", 1)
    accounts = {row["handle"]: row for row in read_csv(folder / "work" / "solve" / "accounts.csv")}
    return study, left, right, {user: accounts[f"u{user}"] for user in [*left, *right, *COORDINATED]}


def terms(study, name, work="work"):
    rows = read_csv(study.parent / work / "analyze" / f"{name}s.csv")
    assert len({row[name] for row in rows}) == len(rows)
    return {row[name]: row for row in rows}


def test_links_are_reduced_to_their_domains(archive):
    domains = terms(archive[0], "domain")
    assert list(domains["loud.com"])[:5] == ["domain", "score", "score_low", "score_high", "accounts"]
    counts = {domain: len(urls) for domain, urls in SPELLINGS.items()}
    counts |= {"text.org": 6, "text.net": 6, "loud.com": 10, "flooded.com": 10, "viral.com": 16}
    assert {domain: int(row["accounts"]) for domain, row in domains.items()} == counts


def test_an_account_or_a_coordinated_group_counts_once(archive):
    study, left, right, accounts = archive
    domains = terms(study, "domain")
    for column, mine in (("score", "score"), ("p_right", "right_share")):
        values = {user: float(row[column]) for user, row in accounts.items()}
        nine, group = [values[user] for user in left[:9]], np.mean([values[user] for user in COORDINATED])
        assert float(domains["loud.com"][mine]) == pytest.approx(np.mean([*nine, values[right[0]]]), abs=1e-4)
        assert float(domains["flooded.com"][mine]) == pytest.approx(np.mean([*nine, group]), abs=1e-4)
    assert [domains[domain]["camp"] for domain in ("flooded.com", "text.org")] == ["left", "right"]


def test_the_retweet_that_places_an_account_does_not_place_its_link(archive):
    study, _, right, accounts = archive
    viral = terms(study, "domain")["viral.com"]
    assert viral["witnesses"] == "6"
    assert float(viral["score"]) == pytest.approx(np.mean([float(accounts[u]["score"]) for u in right[:6]]), abs=1e-4)


def test_hashtags_and_words_by_event(archive):
    study = archive[0]
    words = {word: (row["accounts"], row["camp"]) for word, row in terms(study, "word").items()}
    assert words == dict.fromkeys(["élan", "選", "мир", "sum"], ("30", "left")) | {"taxes": ("30", "right")}
    assert terms(study, "hashtag")["#tag"]["accounts"] == "60"
    by_event = read_csv(study.parent / "work" / "analyze" / "hashtags_by_event.csv")
    found = [(row["name"], row["accounts"], row["camp"]) for row in by_event if row["hashtag"] == "#tag"]
    assert found == [("Second", "30", "left"), ("Taxes", "30", "right")]


def test_the_report_lists_what_is_typical_but_no_handle(archive):
    study, left, *_ = archive
    polilean("report", "-c", study, "-w", study.parent / "work", "-j", 1)
    typical = {row["term"]: row["camp"] for row in read_csv(study.parent / "work/report/tables/typical.csv")}
    assert typical["taxes"] == "right" and "#tag" not in typical
    assert terms(study, "hashtag")[f"#u{left[0]}"]["camp"] == "left" and f"#u{left[0]}" not in typical


def test_samples_and_the_network_are_bounded_and_take_pseudonyms(archive, monkeypatch):
    study = archive[0]
    monkeypatch.setattr(sharing, "_TWEETS_FOR_WORDS", 100)
    monkeypatch.setattr(gephi, "MAX_NODES", 200)
    monkeypatch.setattr(gephi, "MAX_EDGES", 300)
    hidden = shutil.copytree(study.parent / "work", study.parent / "hidden")
    polilean("analyze", "-c", study, "-w", hidden, "-j", 1, "--pseudonymize")
    taxes = terms(study, "word", "hidden")["taxes"]
    # The archive has 194 tweets that are not retweets.
    assert 100 <= round(float(taxes["sample"]) * 194) < 105
    assert 10 <= int(taxes["accounts"]) < 30 and taxes["camp"] == "right"
    assert len(terms(study, "hashtag")) == 2 and set(terms(study, "hashtag", "hidden")) == {"#tag"}

    graph = nx.read_gexf(hidden / "analyze" / "users.gexf", relabel=True)
    assert (len(graph), graph.number_of_edges()) == (200, 300) and list(graph) == sorted(graph)
    assert set(graph) <= {row["handle"] for row in read_csv(hidden / "solve" / "accounts.csv")}
    assert all(graph.out_degree(name) for name, is_source in graph.nodes(data="is_source") if not is_source)
    for name in ("users.gexf", "neighbors.csv"):
        assert not re.search(r'"[us]?\d{4}"|"[us]\d+"', (hidden / "analyze" / name).read_text(encoding="utf-8"))


def test_a_smaller_sample_of_links_leaves_the_words_whole_on_any_number_of_jobs(archive, monkeypatch):
    study = archive[0]
    monkeypatch.setattr(sharing, "_TWEETS_FOR_LINKS", 120)
    found = []
    for jobs in (1, 4):
        work = shutil.copytree(study.parent / "work", study.parent / f"jobs_{jobs}")
        polilean("analyze", "-c", study, "-w", work, "-j", jobs, "--force")
        found.append({file.name: file.read_bytes() for file in (work / "analyze").glob("[a-z]*")})
    assert found[0] == found[1]
    assert terms(study, "word", "jobs_4") == terms(study, "word")
    assert 15 <= int(terms(study, "hashtag", "jobs_4")["#tag"]["accounts"]) < 55


@pytest.mark.parametrize("ids", ["range + 1", "1300000000000000000 + (range * 60000 << 22)", "'at://post/' || range"])
def test_a_tenth_of_an_accounts_tweets_is_drawn_evenly_whatever_their_ids(ids):
    with connect(1) as db:
        drawn = db.execute(f"""
            SELECT count_if({sharing._LOT} < 0.1) FROM (SELECT range, ({ids})::VARCHAR AS id FROM range(10000))
            GROUP BY range // 2000""").fetchall()
    assert [count for (count,) in drawn] == pytest.approx([200] * 5, abs=45)


def test_a_repost_without_text_shares_the_link_of_its_original(tmp_path):
    people = draw_population(np.random.default_rng(0), 200, 20, [0.5, 0.5], choosy=1)
    records = [commit("s0", "feed.post", "1", text="https://sky.com/a")]
    records += [
        commit(f"u{user}", "feed.repost", str(number), subject={"uri": uri(f"s{source}", source + 1)})
        for number, (user, source) in enumerate(zip(people.user, people.source, strict=True))
    ]
    write_jsonl(tmp_path / "sky.jsonl", records)
    camps = {key: {"anchors": [f"did:plc:s{at}"]} for at, key in enumerate("ab")}
    analyzed(study := write_study(tmp_path, inputs=["sky.jsonl"], camps=camps))
    (row,) = terms(study, "domain").values()
    assert (row["camp"], row["score"]) == ("a", "")
    assert int(row["accounts"]) == len(set(people.user[people.source == 0])) + 1


def test_intervals_hold_and_neutral_words_do_not_lean(tmp_path):
    study, people, truth = write_terms(tmp_path, seed=100, users=2000)
    typical = analyzed(study).sharing.words.typical.to_pylist()
    for name, held in judge_terms(tmp_path / "work", people, truth).items():
        assert len(held) > 250 and np.mean(held) >= 0.95, name
    assert {(row["camp"], row["term"][:3]) for row in typical} == {("left", "lar"), ("right", "owl")}
    # Half of the accounts are placed by their words alone.
    common = [row for row in terms(study, "word").values() if int(row["accounts"]) > 80]
    assert all(0.3 < int(row["witnesses"]) / int(row["accounts"]) < 0.7 for row in common) and common


@given(st.integers(5, 300), st.floats(0.01, 0.99))
def test_an_interval_of_a_share_is_exact_enough(accounts, share):
    hits = np.arange(accounts + 1)
    found = hits / accounts
    _, low, high = bounded_mean(found, found * (1 - found), np.full(len(hits), accounts), (0, 1))
    assert binom.pmf(hits, accounts, share)[(low <= share) & (share <= high)].sum() >= 0.92
    assert np.all(high - low < 2.2 / np.sqrt(accounts))


def test_partisan_outlets_lie_at_the_ends_in_congress(finished):
    _, work = finished("congress-2020", "analyze")
    rows = [row for row in read_csv(work / "analyze" / "domains.csv") if int(row["accounts"]) >= 10 and row["score"]]
    domains = {row["domain"]: row for row in rows}
    assert len(domains) >= 100 and not {"twitter.com", "twimg.com", "bit.ly", "trib.al"} & set(domains)
    assert all(float(domains[name]["score_high"]) < -0.3 for name in ("vox.com", "huffpost.com", "msnbc.com"))
    assert all(float(domains[name]["score_low"]) > 0.3 for name in ("breitbart.com", "foxnews.com", "dailycaller.com"))
