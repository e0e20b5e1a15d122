"""`build`, `scale` and `solve` through the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import WORKED_EXAMPLE, manifest, polilean, read_csv, stages_run

from polilean_cli.stages.common import FINDINGS


def fit_json(work):
    return json.loads((work / "solve" / "model" / "fit.json").read_text())


def labelled(study, work, table, column):
    """(score, label) for the scored accounts that have one, without the anchors."""
    labels = read_csv(study.parent / "labels.csv")
    key = "user_id" if "user_id" in labels[0] else "handle"
    given = {row[key].lower(): {"left": -1, "right": 1}.get(row[column], row[column]) for row in labels}
    rows = [row for row in read_csv(work / "solve" / f"{table}.csv") if row["basis"] == "retweets"]
    return np.array([(row["score"], given[row[key].lower()]) for row in rows if given.get(row[key].lower())], float).T


@pytest.mark.parametrize("solver", ["auto", "cg"])
def test_the_worked_example(copy_of, solver):
    study, work = copy_of("worked-example")
    polilean("solve", "-c", study, "-w", work, "--set", f"model.solver={solver}")
    expected = json.loads((WORKED_EXAMPLE / "expected.json").read_text())
    handles = [row["handle"] for row in read_csv(work / "build" / "index.csv")]
    order = [handles.index(handle) for handle in expected["sources"]]
    rows = read_csv(work / "solve" / "sources.csv")
    np.testing.assert_allclose(np.load(work / "build" / "A.npy")[:, order], expected["A"], atol=1e-6, rtol=0)
    for name, stage in (("S", "build"), ("W", "scale")):
        matrix = sparse.load_npz(work / stage / f"{name}.npz").toarray()
        np.testing.assert_allclose(matrix[order][:, order], expected[name], atol=1e-6, rtol=0)
    for column in ("score", "qp_score"):
        np.testing.assert_allclose([float(rows[at][column]) for at in order], expected["x"], atol=1e-6, rtol=0)
    assert fit_json(work)["solver"] == {"auto": "osqp"}.get(solver, solver)


@pytest.mark.parametrize(
    ("name", "least"),
    [("congress-2020", 0.99), ("conover-2010", 0.965), ("timme/PureP", 0.97), ("timme/P_20_50", 0.99)],
)
def test_sources_are_on_their_side(finished, name, least):
    study, work = finished(name)
    scores, sides = labelled(study, work, "sources", "side")
    assert len(scores) > 400
    assert np.mean(scores * sides > 0) >= least
    assert sum(bloc["sources"] for bloc in fit_json(work)["blocs"]) <= 1


def test_congress_against_dw_nominate_and_its_users_sides(finished):
    study, work = finished("congress-2020")
    assert np.corrcoef(labelled(study, work, "sources", "score"))[0, 1] >= 0.945
    scores, sides = labelled(study, work, "users", "side")
    assert len(scores) > 750
    assert np.mean(scores * sides > 0) >= 0.98


def test_the_snp_is_a_third_bloc(finished):
    _, work = finished("uk-2015")
    blocs = {row["handle"]: row["bloc"] for row in read_csv(work / "solve" / "sources.csv")}
    assert [blocs[name] for name in ("NicolaSturgeon", "theSNP", "edballsmp", "UKIP")] == ["1", "1", "", ""]
    assert any("led by NicolaSturgeon" in note for note in manifest(work, "solve")["notes"])


def test_a_new_lambda_redoes_only_solve(copy_of):
    study, work = copy_of("worked-example")
    assert stages_run(polilean("solve", "-c", study, "-w", work, "--set", "model.lambda=auto")) == ["solve"]
    assert fit_json(work)["lambda"] is None
    assert "takes 4 usable events" in fit_json(work)["events_reason"]


def test_what_cannot_be_scored_has_a_reason_and_little_evidence_a_wide_interval(study, network):
    island = [(user, source, 12) for user in ("far1", "far2") for source in ("isle1", "isle2")]
    made = study([*network().links(), *island, ("mixed", "s0", 9), ("mixed", "s5", 3), ("brief", "s0", 1)])
    assert not made.run("solve", "-q").output
    sources, users, accounts = map(made.table, ("sources", "users", "accounts"))
    for row in (sources["isle1"], users["far1"], accounts["isle2"]):
        assert (row["score"], row["score_low"], row["basis"], row["camp"]) == ("", "", "", "")
        assert "no link leads to an anchor" in row["reason"]
    by_eq_11 = (-9 + 3 * float(sources["s5"]["score"])) / 12
    assert float(users["mixed"]["retweet_score"]) == pytest.approx(by_eq_11, abs=1e-8)
    widths = {name: float(row["score_high"]) - float(row["score_low"]) for name, row in users.items() if row["score"]}
    assert widths["brief"] > 1.5 * np.median(list(widths.values()))
    for name, row in [*sources.items(), *users.items()]:
        assert not row["score"] or -1 <= float(row["score_low"]) <= float(row["score"]) <= float(row["score_high"]) <= 1
        assert all(row[column] == accounts[name][column] for column in ("account", "score", "camp", "confidence"))


def test_without_other_relations_and_text_users_have_eq_11_and_a_threshold_may_be_set(study, network):
    links = [*network().links(), ("mixed", "s0", 9), ("mixed", "s5", 3), ("brief", "s0", 9)]
    made = study(links, model={"refine": ["audience", "center"]}, users={"min_retweets": 10})
    made.run("solve")
    users, s5 = made.table("users"), float(made.table("sources")["s5"]["score"])
    assert float(users["mixed"]["score"]) == pytest.approx((-9 + 3 * s5) / 12, abs=1e-8)
    assert (users["brief"]["score"], users["brief"]["reason"]) == ("", "fewer than 10 retweets of scored sources")


def test_jobs_the_seed_and_the_intervals_leave_the_scores_alone(study, network):
    made, tables = study(network().links()), []
    for jobs, setting in enumerate(("seed=0", "seed=1", "model.intervals=false", "seed=0"), 1):
        made.run("solve", "--set", setting, "-j", jobs)
        tables.append([*made.table("sources").values(), *made.table("users").values()])
    first, reseeded, without, again = tables
    assert first == again != reseeded
    assert all([row["score"] for row in table] == [row["score"] for row in first] for table in tables)
    assert {row["score_low"] for row in without} == {""}


@pytest.mark.parametrize(("refine", "least"), [("[]", 0), ("[audience, center]", 0.01)])
def test_a_known_account_stays_on_its_side(study, network, refine, least):
    crowds = network()
    wrong, right = (f"s{np.flatnonzero(crowds.crowd == crowd)[3]}" for crowd in (0, 1))
    made = study(crowds.links(), known=((), (wrong, right, "nobody")))
    assert "1 of the 3 accounts" in made.run("solve", "--set", f"model.refine={refine}").stderr
    sources = made.table("sources")
    assert (float(sources[wrong]["qp_score"]), float(sources[wrong]["score"])) == (0, least)
    assert float(sources[right]["score"]) > 0.3
    told = [made.run("explain", name, "--set", f"model.refine={refine}").stdout for name in (wrong, right)]
    assert ["would put it on the other side" in text for text in told] == [True, False]


def test_fixed_scores_serve_a_night_too_small_to_fit(study, network):
    earlier = study(network().links(), "earlier")
    earlier.run("solve")
    night = study(
        [("owl", "s4", 8), ("owl", "s5", 2), ("owl", "newcomer", 7)],
        sources={"fixed": str(earlier.work / "solve" / "sources.csv")},
    )
    night.run("solve")
    scores = {handle: float(row["score"]) for handle, row in earlier.table("sources").items()}
    assert {handle: float(row["score"]) for handle, row in night.table("sources").items()} == scores
    assert float(night.table("users")["owl"]["score"]) == pytest.approx(0.8 * scores["s4"] + 0.2 * scores["s5"])
    assert "taken unchanged" in night.run("explain", "s4").stdout


def test_fixed_scores_pass_their_intervals_on_and_need_no_anchors(study, tmp_path):
    (tmp_path / "earlier.csv").write_text("user_id,handle,score,score_low,score_high\n,vague,-0.1,-0.3,0.1\n")
    night = study([("owl", "vague", 10)], sources={"fixed": str(tmp_path / "earlier.csv")}, camps={})
    night.run("solve")
    owl = night.table("accounts")["owl"]
    assert [float(owl[name]) for name in ("score_low", "score", "score_high")] == pytest.approx([-0.3, -0.1, 0.1])
    assert owl["confidence"] == night.table("sources")["vague"]["confidence"]


def test_fixed_scores_keep_their_third_bloc(study, tmp_path):
    (tmp_path / "earlier.csv").write_text("user_id,handle,score,bloc\n,s0,-1,\n,s1,1,\n,regional,-0.2,1\n")
    night = study([("owl", "regional", 12)], sources={"fixed": str(tmp_path / "earlier.csv")})
    night.run("solve")
    assert {handle: row["bloc"] for handle, row in night.table("sources").items()} == {
        "regional": "1",
        "s0": "",
        "s1": "",
    }


def test_anchors_from_one_side_are_refused_with_better_ones(study, network):
    crowds = network()
    also_left = f"s{np.flatnonzero(crowds.crowd == 0)[1]}"
    made = study(crowds.links(), right=[also_left])
    message = made.run("solve", code=1).stderr
    assert f"s0 (left) and {also_left} (right)" in message
    assert "such as s1," in message
    assert not (made.work / "solve").exists()
    assert "may mean nothing" in made.run("solve", "-q", "--set", "model.check_anchors=false").stderr


@pytest.mark.parametrize(
    ("links", "cause"),
    [
        ([("fan1", "tiny", 5), ("fan2", "tiny", 5), ("fan2", "s1", 1)], "tiny has 1"),
        ([(f"fan{n}", source, 1) for n in range(9) for source in ("tiny", "isle")], "leads from tiny"),
    ],
)
def test_an_anchor_with_too_little_audience_is_refused(study, network, links, cause):
    message = study(network().links() + links, right=["tiny"]).run("scale", code=1).stderr
    assert cause in message
    assert "Better anchors are s" in message


def test_data_without_sides_is_refused(study, network):
    assert "no two-sided structure" in study(network(crossing=1).links()).run("solve", code=1).stderr


def test_similarities_that_cannot_fit_are_refused(study):
    made = study([(user, f"s{source}", 1) for user in "ab" for source in range(4000)], sources={"top": 4000})
    assert "model.neighbors" in made.run("build", "--memory", "500MB", code=1).stderr


def test_a_parquet_edge_list_gives_the_scores_of_a_text_one(study, network):
    links = network().links()
    made = study(links)
    made.run("solve")
    expected = made.table("sources"), made.table("users")
    for names in [("from", "to", "count"), ("Retweeter", "Source", "weight"), ("a", "b", "n")]:
        frame = pd.DataFrame(links, columns=names, index=np.arange(len(links)) ** 2).astype({names[1]: "category"})
        frame.set_index(names[0], append=True).to_parquet(made.file.with_name(f"{names[0]}.parquet"))
        assert "ingest" in stages_run(made.run("solve", "--set", f"edges.retweet={names[0]}.parquet"))
        assert (made.table("sources"), made.table("users")) == expected


def test_the_report_groups_by_a_column_with_any_name(study, network):
    made = study(network().links(), labels="labels.csv", report={"group_by": ["Age (years)"]})
    rows = "".join(f"s{source},{30 + 20 * (source % 2)}\n" for source in range(2, 60))
    made.file.with_name("labels.csv").write_text(f"handle,Age (years)\n{rows}")
    made.run("report")
    groups = read_csv(made.work / "report" / "figures" / "by_age_years.csv")
    assert {(row["group"], row["accounts"]) for row in groups} == {("30", "29"), ("50", "29")}
    findings = (made.work / "analyze" / FINDINGS).read_bytes()
    assert stages_run(made.run("analyze", "--set", "report.group_by=[age_years]")) == ["analyze"]
    assert (made.work / "analyze" / FINDINGS).read_bytes() == findings
