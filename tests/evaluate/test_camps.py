"""`evaluate` on a made-up network of three camps, where every account's camp is plain."""

import random
import re

import pytest
from support import polilean, read_csv, write_study

CAMPS = ("amber", "blue", "coral")
POSITIONS = {"amber": 8, "blue": 2, "coral": 5}
BASELINES = ["Correspondence analysis, nearest anchor", "Label propagation", "Label propagation, balanced"]


def sources(camp):
    return [f"{camp}_source{number}" for number in range(8)]


def users(camp):
    return [f"{camp}_user{number}" for number in range(40)]


@pytest.fixture
def evaluate(tmp_path):
    """Give the labels file's lines, and get what was printed and a function that reads a table."""

    def run(labels, *options, camps=CAMPS, positions=False, **settings):
        rng, links = random.Random(0), [("hermit", "recluse")]
        for camp in camps:
            for number, user in enumerate(users(camp)):
                links += [(user, source) for source in [sources(camp)[0], *rng.sample(sources(camp)[1:], 4)]]
                links += [(user, rng.choice(sources(other))) for other in camps if number % 10 == 0]
        (tmp_path / "links.csv").write_text("from,to\n" + "".join(f"{one},{other}\n" for one, other in links))
        (tmp_path / "labels.csv").write_text("\n".join(labels) + "\n")
        given = {
            camp: {"anchors": sources(camp)[:1]} | ({"position": POSITIONS[camp]} if positions else {})
            for camp in camps
        }
        file = write_study(tmp_path, edges={"retweet": "links.csv"}, labels="labels.csv", camps=given, **settings)
        printed = polilean("evaluate", "-c", file, "-w", tmp_path / "work", "-j", 1, *options)
        return printed, lambda name, stage="evaluate": read_csv(tmp_path / "work" / stage / f"{name}.csv")

    return run


def true_labels(camps=CAMPS):
    return {account: camp for camp in camps for account in (*sources(camp), *users(camp))}


def lines(labels):
    return ["handle,camp", *map(",".join, labels.items())]


def test_every_figure_matches_a_count_by_hand(evaluate):
    labels = {user: camp for camp in CAMPS for user in users(camp)[1:10]}
    labels |= {"amber_user1": "blue", "amber_user2": "other", "hermit": "coral"}
    # None of these four may count: an anchor, a neutral account, one that is filtered out and a stranger.
    labels |= {"amber_source0": "blue", "blue_user11": "neutral", "blue_user12": "amber", "nobody": "blue"}
    printed, table = evaluate(lines(labels), filter={"exclude_accounts": ["blue_user12"]})

    assert [row["method"] for row in table("camps")] == ["This study", *BASELINES]
    for row in table("camps"):
        assert row["accounts"] == "28"
        assert float(row["accuracy_low"]) < float(row["accuracy"]) == pytest.approx(25 / 28)
        assert float(row["with_camp"]) == pytest.approx(27 / 28)
        assert float(row["macro_f1"]) == pytest.approx((14 / 16 + 18 / 19 + 18 / 19 + 0) / 4, abs=1e-6)
    ours = [row for row in table("confusion") if row["method"] == "This study" and row["accounts"] != "0"]
    assert {(row["label"], row["camp"]): int(row["accounts"]) for row in ours} == {
        ("amber", "amber"): 7,
        ("blue", "amber"): 1,
        ("blue", "blue"): 9,
        ("coral", "coral"): 9,
        ("coral", "no camp"): 1,
        ("other", "amber"): 1,
    }
    coverage = {
        row["group"]: (row["accounts"], float(row["with_camp"]), row["with_score"]) for row in table("coverage")
    }
    assert coverage == {"labelled": ("28", pytest.approx(27 / 28), "0"), "all": ("145", pytest.approx(143 / 145), "0")}
    [band] = table("calibration")
    assert (band["confidence_from"], band["accounts"], float(band["accuracy"])) == ("0.9", "27", pytest.approx(25 / 27))
    for why in ("are not in the archive", "fall outside the filter"):
        assert f"1 of the 32 accounts in the labels file {why}" in printed.stdout
    assert "Sources: side" not in printed.stdout


def test_rank_within_camps_sees_what_the_tau_over_all_accounts_hides(evaluate):
    _, table = evaluate(lines(true_labels()), positions=True)
    scores = {row["handle"]: float(row["score"]) for row in table("accounts", "solve") if row["score"]}
    # The labels follow the scores, but for blue, whose order is reversed.
    ranked = [f"{name},{camp},{scores[name] * (-1 if camp == 'blue' else 1)}" for name, camp in true_labels().items()]
    _, table = evaluate(["handle,side,score", *ranked], positions=True)
    rows = {row["within"]: row for row in table("camp_ranks")}
    rho = {name: float(row["spearman"]) for name, row in rows.items() if name != "all accounts"}
    assert rho == pytest.approx({"amber": 1, "blue": -1, "coral": 1, "mean of camps": 1 / 3}, abs=1e-6)
    assert rows["all accounts"]["accounts"] == "141"
    assert float(rows["all accounts"]["party_tau"]) == pytest.approx(3 * 47**2 / (141 * 140 / 2), abs=0.01)


@pytest.mark.parametrize("positions", [False, True])
def test_two_camps_of_any_name_get_the_papers_table_with_the_lower_position_on_the_left(evaluate, positions):
    labels = true_labels(CAMPS[:2]) | {"amber_source1": "blue"}
    printed, table = evaluate(lines(labels), camps=CAMPS[:2], positions=positions)
    assert (
        printed.stdout.index("P blue") < printed.stdout.index("P amber")
        if positions
        else "P amber | R" in printed.stdout
    )
    amber, blue = ("right", "left") if positions else ("left", "right")
    rows = [row for row in table("sides") if row["group"] == "sources"]
    for row in (row for row in rows if row["method"].startswith(("This", "Ours, cosine, no e", "Corr", "Mod"))):
        assert (float(row[f"recall_{amber}"]), float(row[f"recall_{blue}"])) == (1, 7 / 8), row["method"]
    assert all(float(row["tau"]) > 0.4 for row in table("ranks") if row["method"].startswith(("This", "Corr")))
    assert all(row["party_tau"] and row["study_tau_low"] for row in table("ranks"))
    [source] = [row for row in table("scores") if row["handle"] == "amber_source2"]
    assert (source["side"], source["this_study_camp"]) == ("1" if positions else "-1", "amber")
    assert (float(source["modularity"]) > 0) == positions


@pytest.mark.parametrize("camps", [CAMPS[:2], CAMPS])
def test_with_fixed_sources_the_baselines_start_from_those_too(evaluate, tmp_path, camps):
    labels = lines({user: camp for camp in camps for user in users(camp)})
    evaluate(labels, camps=camps)
    (tmp_path / "work/solve/sources.csv").rename(tmp_path / "fixed.csv")
    unanchored = [f"--set=camps.{camp}.anchors=[]" for camp in camps]
    _, table = evaluate(labels, *unanchored, camps=camps, sources={"fixed": "fixed.csv"})
    assert {row["method"]: row["accuracy"] for row in table("camps")} == dict.fromkeys(["This study", *BASELINES], "1")


def test_labels_that_give_only_scores_or_only_other(evaluate):
    scores = [f"{name},{POSITIONS[camp] + at / 1000}" for at, (name, camp) in enumerate(true_labels().items())]
    printed, table = evaluate(["handle,score", *scores], positions=True)
    assert "None of the study's accounts has a camp in the labels file" in printed.stdout
    assert [row["within"] for row in table("camp_ranks")] == ["all accounts", *CAMPS, "mean of camps"]
    _, table = evaluate(["handle,side", "blue_user1,other"], camps=CAMPS[:2])
    assert table("camps")[0]["accuracy"] == "0"


@pytest.mark.parametrize("camps", [CAMPS[:2], CAMPS])
def test_under_pseudonyms_no_file_points_to_an_account(evaluate, tmp_path, camps):
    labels = dict.fromkeys((*sources("blue"), *users("blue")), "blue") | {"amber_source1": "amber"}
    printed, table = evaluate(lines(labels), "--pseudonymize", camps=camps, positions=True)
    for content in (printed.stdout.encode(), *(file.read_bytes() for file in (tmp_path / "work/evaluate").iterdir())):
        assert not re.search(rb"_source\d|_user\d", content)
    assert {row["label"] for row in table("confusion")} == {"blue"}
    if len(camps) == 2:
        handles = [row["handle"] for row in table("scores")]
        assert handles == sorted(handles)
        assert {row["side"] for row in table("scores")} == {"", "-1"}
        assert all(float(row["modularity"]) == float(f"{float(row['modularity']):.2g}") for row in table("scores"))


def test_the_coding_sheet_asks_for_the_studys_own_camps(evaluate, tmp_path):
    printed, _ = evaluate(["handle,side", "blue_user1,blue"], "--sample", 5, "--pseudonymize")
    assert printed.stdout.strip() == str(tmp_path / "work/coding/coding-sheet.csv")
    assert "with amber, blue, coral, neutral, or other" in printed.stderr
