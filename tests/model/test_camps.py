"""Any number of camps, accounts of none of them, and the ways in which scores can be confidently wrong."""

import json
import random
import re
from types import SimpleNamespace

import camps as experiments
import numpy as np
import pandas as pd
import pytest
import robustness
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from ingest_support import entities
from scipy import sparse
from support import SHARED, manifest, needs_shared, polilean, tweet, write_jsonl, write_study

from polilean_cli import PolileanError, fit

TO_REACH = {
    "fr-elysee-2017": 0.90,
    "nl-tweedekamer-2018": 0.95,
    "de-bundestag-2019": 0.89,
    "fr-followers-2019": 0.82,
    "uk-mps-2022": 0.97,
    "uk-brexit-2016": 0.96,
    "uk-2015": 0.74,
}


def table(file):
    return pd.read_csv(file, dtype={"account": str, "user_id": str, "handle": str})


def with_labels(labels, work, name="accounts"):
    """The labelled accounts but the anchors. The labels' columns end in _label where the names clash."""
    labels, accounts, sources = table(labels), table(work / f"solve/{name}.csv"), table(work / "solve/sources.csv")
    accounts = accounts[~accounts["account"].isin(sources["account"][sources["anchor"] != 0])]
    keys = labels["user_id"].fillna(labels.get("handle", "")) if "user_id" in labels else labels["handle"]
    by_id = labels.assign(key=keys.str.lower()).drop(columns=["user_id", "handle"], errors="ignore")
    on = "account" if "user_id" in labels else "handle"
    return by_id.merge(accounts.assign(key=accounts[on].str.lower()), on="key", suffixes=("_label", ""))


def has_no_confident_side(rows):
    spans_zero = (rows["score_low"] < 0) & (rows["score_high"] > 0)
    return bool(((spans_zero | rows["score"].isna()) & ~(rows[["p_left", "p_right"]].max(axis=1) >= 0.9)).all())


def fitted(links, camps=None, **keywords):
    frame = pd.DataFrame(links, columns=["from", "to", "count"])
    result = fit(frame, camps or {"left": ["s0"], "right": ["s1"]}, jobs=1, **keywords)
    return result.accounts.to_pandas().set_index("account"), result


@pytest.mark.parametrize(("name", "least"), TO_REACH.items())
def test_real_parties_are_told_apart_with_calibrated_confidence(finished, name, least):
    study, work = finished(f"parties/{name}")
    rows = with_labels(study.with_name("labels.csv"), work).dropna(subset="side")
    right = rows["camp"] == rows["side"]
    assert right.mean() >= least
    assert right[rows["confidence"] >= 0.9].mean() >= (0.85 if name == "uk-2015" else 0.9)
    assert rows["score"].isna().all()
    assert not manifest(work, "solve")["counts"]["coordinated_accounts"]


def test_those_who_back_two_parties_have_those_as_their_likeliest(finished):
    study, work = finished("parties/fr-elysee-2017")
    rows = with_labels(study.with_name("labels.csv"), work).dropna(subset="two_parties")
    likeliest = rows.filter(regex="^p_").apply(lambda row: {key[2:] for key in row.nlargest(2).index}, axis=1)
    assert np.mean(likeliest == rows["two_parties"].map(lambda text: set(re.findall("[a-z]+", text)))) >= 0.75


def test_a_party_without_a_position_is_placed_by_the_data(copy_of):
    study, work = copy_of("parties/nl-tweedekamer-2018")
    with experiments.labelled(study, work) as loaded:
        positions = experiments.read_positions(study.with_name("positions.csv"), loaded.data.camps)
        assert np.mean(loaded.errors_when_withheld(positions)) < 1.7


def test_nearly_every_member_of_congress_is_scored_and_ranked_within_the_party(finished):
    study, work = finished("congress-2020")
    rows = with_labels(study.with_name("labels.csv"), work, "users").dropna(subset="side")
    assert rows["score"].notna().mean() >= 0.98
    assert np.mean((rows["score"] > 0) == (rows["side"] == "right")) >= 0.97
    assert np.mean(rows["camp"] == rows["side"]) >= 0.97
    within = [own["score"].corr(own["score_label"], "spearman") for _, own in rows.groupby("side")]
    assert np.mean(within) >= 0.35


def test_the_users_of_purep_are_on_their_side(finished):
    study, work = finished("timme/PureP")
    rows = with_labels(study.with_name("labels.csv"), work, "users")
    assert np.mean(np.sign(rows["score"]) == rows["side"].map({"left": -1, "right": 1})) >= 0.955


@pytest.mark.parametrize("keys", [("labour", "conservative"), ("left", "right")])
def test_parties_that_are_no_camp_are_other(copy_of, tmp_path, keys):
    study, work = copy_of("parties/uk-2015")
    camps = yaml.safe_load(study.read_text())["camps"]
    two = dict(zip(keys, (camps["labour"], camps["conservative"]), strict=True))
    file = write_study(tmp_path, inputs=[str(work / "ingest/tweets")], camps=two)
    told = polilean("solve", "-c", file, "-w", tmp_path / "w").stderr
    rows = with_labels(study.with_name("labels.csv"), tmp_path / "w")
    other = (rows["camp"] == "other").groupby(rows["side"]).mean()
    assert min(other["ukip"], other["snp"]) > 0.6 > 2 * other["labour"]
    assert re.search("led by NicolaSturgeon", told)
    assert re.search("led by UKIP, Nigel_Farage", told)


@pytest.fixture(scope="module")
def five(tmp_path_factory):
    folder = tmp_path_factory.mktemp("five")
    polilean("simulate", folder, "--camps", 5, "--tweets", 40_000, "--sources", 150, "--seed", 3)
    polilean("solve", "-c", folder / "study.yaml", "-w", folder / "work")
    return folder


def test_five_simulated_camps_on_two_named_axes(five):
    rows = with_labels(five / "truth.csv", five / "work")
    assert np.mean(rows["camp"] == rows["side"]) > 0.85
    assert rows["score"].corr(rows["leaning"]) > 0.9
    assert rows["score_town_country"].corr(rows["town_country"]) > 0.8
    assert rows["score"].equals(rows["score_left_right"])
    for key, camp in yaml.safe_load((five / "study.yaml").read_text())["camps"].items():
        assert rows["score"][rows["camp"] == key].median() == pytest.approx(camp["position"]["left_right"], abs=0.5)
    account = rows.iloc[0]
    told = polilean("explain", account["account"], "-c", five / "study.yaml", "-w", five / "work").stdout
    assert f"{account['confidence']:.0%}" in told.splitlines()[0]


@pytest.mark.parametrize("camps", [2, 5])
def test_users_intervals_hold_their_true_leaning_however_few_their_retweets(finished, five, camps):
    study, work = finished("demo") if camps == 2 else (five / "study.yaml", five / "work")
    for hits in robustness.users_covered(study.with_name("truth.csv"), work).values():
        assert 0.92 <= hits.mean() < 0.995


@settings(max_examples=5)
@given(st.integers(2, 7), st.integers(0, 1000))
def test_probabilities_sum_to_one_and_the_camps_keys_change_nothing(network, count, seed):
    made = network([1 / count] * count, sources=12 * count, users=100 * count, crossing=0.03, seed=seed)
    forwards, backwards = (
        fitted(made.links(), {f"c{number}": [f"s{at}"] for at, number in enumerate(order)})[0]
        for order in (range(count), reversed(range(count)))
    )
    probabilities = forwards.filter(regex="^p_")
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    assert forwards["confidence"].equals(probabilities.max(axis=1))
    assert [forwards["camp"][f"s{at}"] for at in range(len(made.crowd))] == [f"c{crowd}" for crowd in made.crowd]
    np.testing.assert_allclose(probabilities.iloc[:, :-1], backwards.filter(regex="^p_c").iloc[:, ::-1], atol=0.02)
    assert set(forwards["reason"]) == {"no camp has a position"}


def test_two_camps_with_positions_of_their_own_are_left_and_right_on_another_scale(network):
    links = network().links()
    plain = fitted(links)[0]
    own = fitted(links, {"a": {"anchors": ["s0"], "position": 8}, "b": {"anchors": ["s1"], "position": 2}})[0]
    np.testing.assert_allclose(own["score"], 5 - 3 * plain["score"], atol=1e-3)
    np.testing.assert_allclose(own["score_low"], 5 - 3 * plain["score_high"], atol=1e-3)


@pytest.mark.parametrize(("fans", "real", "camp"), [(200, 2, "other"), (200, 12, "other"), (25, 2, "right")])
def test_an_accounts_own_echo_is_not_evidence(network, fans, real, camp):
    made = network()
    on_the_right = np.flatnonzero(made.user_crowd == 1)[:real]
    echo = [(f"fan{n}", "idol", 3) for n in range(fans)] + [(f"u{user}", "idol", 1) for user in on_the_right]
    (before, _), (after, result) = fitted(made.links()), fitted(made.links() + echo)
    added = after.drop(before.index)
    assert has_no_confident_side(added)
    assert set(added["camp"]) == {camp}
    sure = before.index[before["confidence"] > 0.7]
    assert after["camp"][sure].equals(before["camp"][sure])
    assert any("led by idol" in note for note in result.notes) == (camp == "other")


def planted(left, right, sources, rng):
    """Sixty accounts retweet one left source and five right ones. Each leaves one out and adds one of its own."""
    chosen = ([left, *rng.sample(right, 4), rng.choice(sources)] for _ in range(60))
    return [(f"bot{n}", source, 1) for n, own in enumerate(chosen) for source in own]


def test_coordinated_accounts_count_as_one_and_are_listed(study, network):
    crowds = network(sources=120, users=1200)
    left, right = ([f"s{at}" for at in np.flatnonzero(crowds.crowd == crowd)] for crowd in (0, 1))
    bots = planted(left[40], right[:5], left + right, random.Random(0))
    famous = [(f"reader{n}", source, 1) for n in range(300) for source in right[:2]]
    made, scores = study(crowds.links() + bots + famous), [fitted(crowds.links())[0]["score"][left[40]]]
    for merged in (False, True):
        made.run("solve", "--set", f"model.merge_coordinated={merged}")
        scores.append(float(made.table("sources")[left[40]]["score"]))
    assert abs(scores[2] - scores[0]) < 0.15 < 0.3 < abs(scores[1] - scores[0])
    listed = made.table("coordinated")
    assert {f"bot{n}" for n in range(60)} <= set(listed)
    assert len(listed) <= 61
    assert {(row["group"], row["size"]) for row in listed.values()} == {("1", str(len(listed)))}


def test_a_coordinated_group_counts_once_in_the_choice_of_sources_in_y_and_in_the_events_matrix(tmp_path, network):
    crowds, records = network(users=300), []

    def add(user, sources, text):
        records.append(tweet(10**5 + len(records), user, text))
        for source in sources:
            records.append(tweet(10**5 + len(records), user, retweet_of=tweet(source, source, "news")))

    for user in range(300):
        add(1000 + user, (crowds.counts[[user]].indices + 1).tolist(), "it is raining")
    # Account 999 has no audience but the group.
    for bot in range(50):
        add(5000 + bot, [999, 40, 45, 50, 55], "granite is great")
    write_jsonl(tmp_path / "tweets.jsonl", records)
    camps = {"left": {"anchors": ["u1"], "keywords": ["meadow"]}, "right": {"anchors": ["u2"], "keywords": ["granite"]}}
    events = [{"name": "Always", "start": "2015-01-01", "end": "2025-01-01"}]
    file = write_study(tmp_path, inputs=["tweets.jsonl"], camps=camps, events=events, sentiment={"scorer": "ternary"})
    for merged, voices in ((True, 1), (False, 50)):
        for stage in ("sentiment", "build"):
            polilean(stage, "-c", file, "-w", tmp_path / "w", "-j", 1, "--set", f"model.merge_coordinated={merged}")
        sources = table(tmp_path / "w/build/index.csv")["user_id"].tolist()
        assert ("999" in sources) != merged
        assert table(tmp_path / "w/sentiment/y.csv")["y"][0] == pytest.approx(voices / (300 + voices))
        by_users = (crowds.counts[:, [39]].toarray()[:, 0] > 0) @ (1 / np.diff(crowds.counts.indptr))
        share = (by_users + voices / (4 if merged else 5)) / (300 + voices)
        assert np.load(tmp_path / "w/build/A.npy")[0, sources.index("40")] == pytest.approx(share)


@pytest.fixture(scope="module")
def midterms():
    """Its links, a function that scores them with more, and each camp's sources by rank."""
    links = pd.read_csv(SHARED / "conover-2010/retweets.tsv", sep="\t", dtype=str).iloc[:, :2]
    links, camps = [(*link, 1) for link in links.to_numpy()], {"left": ["13300"], "right": ["3076"]}
    before, result = fitted(links, camps)
    sources = result.sources.to_pandas()
    left, right = (list(sources["account"][sources["camp"] == camp]) for camp in camps)
    return SimpleNamespace(
        links=links, before=before, left=left, right=right, after=lambda more: fitted(links + more, camps)[0]
    )


@needs_shared
@pytest.mark.parametrize("choice", [5, 8])
def test_coordinated_accounts_hardly_move_a_real_source(midterms, choice):
    target, rng = midterms.left[100], random.Random(0)
    chosen = ([target, *rng.sample(midterms.right[:choice], 5)] for _ in range(60))
    after = midterms.after([(f"bot{n}", source, 1) for n, own in enumerate(chosen) for source in own])
    assert abs(after["score"][target] - midterms.before["score"][target]) < 0.15
    assert after["coordinated"].count() == 60


@needs_shared
def test_a_small_detached_bloc_takes_nobody_from_the_camps(midterms):
    after = midterms.after([(f"fan{n}", star, 1) for n in range(200) for star in ("star0", "star1")])
    assert set(after.index[after["camp"] == "other"]) == set(after.index) - set(midterms.before.index)


@needs_shared
def test_the_wings_of_one_side_do_not_pass_for_left_and_right(midterms):
    on_the_right = set(midterms.before.index[midterms.before["camp"] == "right"])
    links = [link for link in midterms.links if link[0] in on_the_right and link[1] in on_the_right]
    with pytest.raises(PolileanError, match="no two-sided structure"):
        fitted(links, {"left": ["18099"], "right": ["1247"]}, top=25)
    notes = fitted(midterms.links, {"left": ["13300"], "right": ["3076"], "tea": ["18099"]})[1].notes
    assert any("right and tea share one audience" in note for note in notes)


def test_keen_users_of_a_few_sources_are_no_coordinated_group(network):
    made = network([0.25] * 4, sources=48, users=400, crossing=0.02)
    made.counts = made.counts + network([0.25] * 4, sources=48, users=400, crossing=0.02, seed=1).counts
    assert not fitted(made.links(), {f"c{n}": [f"s{n}"] for n in range(4)})[0]["coordinated"].count()


def test_a_small_camp_neither_swells_nor_vanishes_beside_a_large_one_with_its_audience(finished):
    study, work = finished("parties/uk-2015")
    rows = with_labels(study.with_name("labels.csv"), work)
    for camp in ("plaid", "snp"):
        assert rows[f"p_{camp}"].sum() == pytest.approx(np.sum(rows["side"] == camp), abs=12)
        assert np.mean(rows["camp"][rows["side"] == camp] == camp) > 0.6


def test_accounts_that_write_of_something_else_get_no_confident_side(tmp_path):
    polilean("simulate", tmp_path, "--left-share", 0.78, "--tweets", 30_000, "--sources", 120)
    rng = random.Random(0)
    subjects = (
        "my cat is asleep on the sofa again and the kitten has a new toy so we are all very happy with this day",
        "meine katze schläft schon wieder auf dem sofa und das wetter ist heute wirklich schön am see",
    )
    texts = [(user, " ".join(rng.sample(subjects[user % 2].split(), 8))) for user in range(400) for _ in range(8)]
    records = [tweet(n + 1, 7000 + user, text, "2021-09-05 12:00") for n, (user, text) in enumerate(texts)]
    # Half of them mention one account, which three of them tie to the debate.
    anchor = int(table(tmp_path / "truth.csv")["user_id"][1])
    for record in records[: 200 * 8]:
        named = [(6999, "CatsDaily"), *[(anchor, "GraniteParty")] * (record["id"] in (1, 9, 17))]
        record["entities"] = entities(mentions=named)
    write_jsonl(tmp_path / "dumps/cats.jsonl", records)
    polilean("solve", "-c", tmp_path / "study.yaml", "-w", tmp_path / "w", "--set", "inputs=[dumps]")
    rows = table(tmp_path / "w/solve/accounts.csv").set_index("account").loc[[str(7000 + n) for n in range(3, 400)]]
    assert has_no_confident_side(rows)
    assert np.mean(rows["camp"] == "other") > 0.7


def test_the_users_of_a_second_language_are_marked(study, network):
    # The third crowd is on the right, and now and then retweets the right's sources.
    crowds = network((0.4, 0.4, 0.2), 100, 1500, [[1, 0.08, 0], [0.08, 1, 0.01], [0.003, 0.05, 1]])
    made = study(crowds.links())
    made.run("solve")
    users = table(made.work / "solve/users.csv").set_index("handle")
    other = (users["camp"][[f"u{n}" for n in range(1500)]] == "other").groupby(crowds.user_crowd).mean()
    assert other[2] > 0.95
    assert max(other[0], other[1]) < 0.01


def test_camps_that_share_an_audience_are_named_and_so_is_one_with_too_little(study, network):
    crowds = network((0.3, 0.3, 0.4), sources=90, users=900)
    twin = f"s{np.flatnonzero(crowds.crowd == 2)[1]}"
    anchors = {"a": "s0", "b": "s1", "c": "s2", "twin": twin, "tiny": "lone", "typo": "nobody_at_all"}
    made = study([*crowds.links(), ("u0", "lone", 1)], camps={key: {"anchors": [one]} for key, one in anchors.items()})
    told = made.run("solve", "-q").stderr
    assert re.findall(r"anchors of (\w+) and (\w+) share one audience", told) == [("c", "twin")]
    assert re.findall(r"anchors of (\w+) have too little audience", told) == ["tiny", "typo"]
    sources = made.table("sources")
    assert all(sources[f"s{at}"]["camp"] == "ab"[crowd] for at, crowd in enumerate(crowds.crowd) if crowd < 2)
    assert [name for name, row in made.table("accounts").items() if row["camp"] == "tiny"] == ["lone"]


def test_fixed_sources_of_many_camps_place_a_later_night(study, network):
    crowds = network([0.25] * 4, sources=80, users=800, crossing=0.03)
    camps = {f"c{n}": {"anchors": [f"s{n}"], "position": 2 * n} for n in range(4)}
    earlier = study(crowds.links(), "earlier", camps=camps)
    earlier.run("solve")
    fixed = {"fixed": str(earlier.work / "solve/sources.csv")}
    night = study([("owl", "s2", 5)], sources=fixed, camps={key: {"position": 2 * int(key[1])} for key in camps})
    night.run("solve")
    assert (night.table("accounts")["owl"]["camp"], float(night.table("accounts")["owl"]["score"])) == ("c2", 4)
    moved = {key: {"position": 1 + int(key[1])} for key in camps}
    assert (
        "Give the earlier study's positions"
        in study([("owl", "s2", 5)], "moved", sources=fixed, camps=moved).run("solve", code=2).stderr
    )
    assert (
        "List the earlier study's camps"
        in study([("owl", "s2", 5)], "wrong", sources=fixed).run("solve", code=2).stderr
    )


def test_under_pseudonyms_no_file_of_solve_names_anyone_or_gives_exact_counts(study, network):
    made = study(network((0.35, 0.35, 0.3), sources=100, users=1500, crossing=0.05).links())
    made.run("solve", "--pseudonymize")
    for file in filter(lambda file: file.is_file(), (made.work / "solve").rglob("*")):
        text = pd.read_parquet(file).to_csv() if file.suffix == ".parquet" else file.read_text()
        assert not re.search(r"\b[su]\d+\b", text), file
    assert table(made.work / "solve/sources.csv")[["retweets", "retweeters"]].isna().all(axis=None)
    assert json.loads((made.work / "solve/model/fit.json").read_text())["blocs"]


def test_a_network_too_large_for_the_spectral_step_is_placed_all_the_same(network, monkeypatch):
    monkeypatch.setattr("polilean_cli.model.embedding._MAX_ACCOUNTS", 300)
    made = network([1 / 3] * 3, sources=60, users=900, crossing=0.03)
    users = fit(sparse.csr_array(made.counts), {"a": [0], "b": [1], "c": [2]}).accounts.to_pandas().set_index("account")
    camps = users["camp"][[f"row_{row}" for row in range(900)]]
    assert np.mean(camps == np.array(list("abc"))[made.user_crowd]) > 0.98
