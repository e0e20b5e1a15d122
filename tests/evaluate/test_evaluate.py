import csv

import pytest
from support import manifest, polilean, read_csv, write_study

SOURCES = {f"u{number}": "left" if number < 10 else "right" for number in [*range(1, 9), *range(11, 19)]}
CAMPS = {"left": {"anchors": ["u1"], "keywords": ["meadow"]}, "right": {"anchors": ["u11"], "keywords": ["granite"]}}
EVENTS = [{"start": f"2020-10-{day:02}", "end": f"2020-10-{day + 1:02}"} for day in (5, 8, 11)]


@pytest.fixture
def study(small_archive, tmp_path):
    def write(labels=None, **settings):
        if labels:
            (tmp_path / "labels.csv").write_text("\n".join(labels) + "\n")
            settings["labels"] = "labels.csv"
        return write_study(tmp_path, inputs=[str(small_archive)], **{"camps": CAMPS} | settings)

    return write


def results(study):
    return study.parent / "work" / "study" / "evaluate"


def rows(folder, table="sides", group="sources", **wanted):
    found = read_csv(folder / f"{table}.csv")
    return {row["method"]: row for row in found if (wanted | {"group": group}).items() <= row.items()}


def test_every_row_of_the_table_with_anchors_and_known_accounts_left_out(study):
    # The labels of the anchors and of the known account are wrong, as is one other source's and one user's.
    sides = SOURCES | {"u1": "right", "u11": "left", "u2": "right", "u3": "right"}
    sides |= {"u100": "left", "u101": "right", "u200": "right", "u201": "right", "nobody": "left"}
    camps = CAMPS | {"left": CAMPS["left"] | {"known": ["u2"]}}
    file = study(["handle,side", *map(",".join, sides.items())], events=EVENTS, camps=camps)
    printed = polilean("evaluate", "-c", file).stdout

    sources = rows(results(file))
    assert len(sources) == 19
    assert sum(name.startswith("Ours") for name in sources) == 8
    assert {row["accounts"] for name, row in sources.items() if "standardized" not in name} == {"13"}
    for name in ("This study", "Ours, Jaccard", "Eigenvector, cosine", "Sentiment alone", "SVM on hashtags"):
        assert float(sources[name]["accuracy"]) == pytest.approx(12 / 13), name
    for name in ("Modularity", "Label propagation + modularity", "Correspondence analysis"):
        assert float(sources[name]["precision_left"]) == pytest.approx(5 / 6), name
    assert "Label propagation + modularity" not in rows(results(file), "ranks")
    assert rows(results(file), group="users")["This study, from retweets"]["accuracy"] == "0.75"
    assert "1 of the 21 accounts in the labels file are not in the archive" in printed
    assert printed == (results(file) / "evaluation.md").read_text()

    tables = [(results(file) / name).read_bytes() for name in ("sides.csv", "ranks.csv", "scores.csv")]
    assert polilean("evaluate", "-c", file, "--force", "-j", 2, "-q").output == ""
    assert tables == [(results(file) / name).read_bytes() for name in ("sides.csv", "ranks.csv", "scores.csv")]


def test_rows_without_data_are_left_out_with_a_line(study):
    camps = {side: {"anchors": camp["anchors"]} for side, camp in CAMPS.items()}
    file = study(["handle,side", "u2,left", "u12,right"], camps=camps)
    printed = " ".join(polilean("evaluate", "-c", file, "--pseudonymize").stdout.split())
    assert not {"PCA", "Ours, cosine", "Sentiment alone", "SVM on hashtags"} & set(rows(results(file)))
    for line in ("It needs two or more events", "keywords for the camps", "3 labelled accounts of each side"):
        assert line in printed
    assert all(row["handle"].startswith("anon_") for row in read_csv(results(file) / "scores.csv"))


def test_coders_are_averaged_and_their_agreement_reported(study):
    votes = {"u2": "left left left", "u3": "left left right", "u12": "neutral right right", "u13": "left neutral right"}
    lines = [f",{name},{side}" for name, said in votes.items() for side in said.split()]
    # The last account is listed by its id and by its handle.
    file = study(["user_id,handle,side", *lines, "4,,left", ",U4,neutral"])
    printed = polilean("evaluate", "-c", file).stdout
    # Agreeing pairs: 1, 1/3, 1/3, 0 and 0, so 300/900. Shares 15/30, 7/30 and 8/30, so 338/900 by chance.
    kappa = manifest(results(file).parent, "evaluate")["counts"]["fleiss_kappa"]
    assert kappa == pytest.approx((300 - 338) / (900 - 338), abs=1e-6)
    assert "kappa = -0.068, over 5 accounts" in printed
    assert "Labelled neutral: 1." in printed and "without neutral" in printed
    means = {row["handle"]: float(row["side"]) for row in read_csv(results(file) / "scores.csv") if row["side"]}
    assert means == pytest.approx({"u2": -1, "u3": -1 / 3, "u12": 2 / 3, "u13": 0, "u4": -0.5})
    assert rows(results(file))["This study"]["accuracy"] == "0.8"


def test_rank_against_other_columns(study):
    lines = ['u2,-1,"0,5",north', 'u3,-1,"0,5",north', 'u12,1,"-0,5",south', "u13,1,,south"]
    file = study(["handle,score,Poll Result,region", *lines])
    polilean("evaluate", "-c", file, "--rank-against", "poll result")
    by_score, by_poll = (rows(results(file), "ranks", against=name)["This study"] for name in ("score", "poll_result"))
    assert (by_score["accounts"], by_poll["accounts"]) == ("4", "3")
    assert float(by_score["tau"]) == pytest.approx(4 / (4 * 6) ** 0.5, abs=1e-6)
    assert float(by_poll["tau"]) == pytest.approx(-2 / (2 * 3) ** 0.5, abs=1e-6)
    assert "Did you mean poll_result" in polilean("evaluate", "-c", file, "--rank-against", "pol_result", code=2).stderr
    assert "line 2: region 'north'" in polilean("evaluate", "-c", file, "--rank-against", "region", code=1).stderr


def test_labels_of_users_alone(study):
    file = study(["handle,side", "u100,left", "u200,right"])
    assert "None of the sources that the study scores has a side" in polilean("evaluate", "-c", file).stdout
    users = rows(results(file), group="users")
    assert users["This study, from retweets"]["accuracy"] == users["Correspondence analysis"]["accuracy"] == "1"


def test_without_usable_labels_it_says_how_to_get_some(study):
    assert "--sample 100" in polilean("evaluate", "-c", study(), code=2).stderr
    file = study(["handle,side", "u1,left", "u2,", "nobody,right"])
    assert "1 of its 3 accounts are not in the archive" in polilean("evaluate", "-c", file, code=1).stderr


def test_a_coding_sheet_is_blind_is_never_written_over_and_reads_back(study):
    file = study()
    sheet = results(file) / "coding-sheet.csv"
    assert polilean("evaluate", "-c", file, "--sample", 10).stdout.strip() == str(sheet)
    drawn = read_csv(sheet)
    handles = [row["handle"] for row in drawn]
    assert list(drawn[0]) == ["user_id", "handle", "side", "profile_link", *(f"tweet_{n}" for n in range(1, 11))]
    assert len(set(handles) & set(SOURCES) - {"u1", "u11"}) == 10
    assert [SOURCES[handle] for handle in handles] != sorted(SOURCES[handle] for handle in handles)
    for row in drawn:
        texts = {row[f"tweet_{number}"] for number in range(1, 11)}
        own = "'=I love meadow" if SOURCES[row["handle"]] == "left" else "'=I love granite"
        assert (row["side"], len(texts), all(text.startswith(own) for text in texts)) == ("", 10, True)

    with sheet.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, drawn[0])
        writer.writeheader()
        writer.writerows(row | {"side": SOURCES[row["handle"]]} for row in drawn)
    filled = sheet.read_bytes()
    assert "only 14 sources" in polilean("evaluate", "-c", file, "--sample", 100).stderr
    assert [row["handle"] for row in read_csv(results(file) / "coding-sheet-2.csv")][:10] == handles

    polilean("evaluate", "-c", file, "--set", f"labels={sheet}")
    ours = rows(results(file))["This study"]
    assert (ours["accounts"], ours["accuracy"]) == ("10", "1")
    assert sheet.read_bytes() == filled


@pytest.mark.parametrize("name", ["congress-2020", "conover-2010", "timme/PureP", "timme/P_20_50"])
def test_the_default_is_within_half_a_point_of_correspondence_analysis(finished, name):
    table = rows(finished(name, "evaluate")[1] / "evaluate")
    for method in ("Correspondence analysis", "Correspondence analysis, anchors' axis"):
        assert int(table[method]["accounts"]) > 400
        assert float(table[method]["study_accuracy"]) >= float(table[method]["accuracy"]) - 0.005


def test_congress_users_are_on_their_partys_side(finished):
    folder = finished("congress-2020", "evaluate")[1] / "evaluate"
    users = rows(folder, group="users")["This study"]
    coverage = {row["group"]: float(row["with_score"]) for row in read_csv(folder / "coverage.csv")}
    assert coverage["tweeting"] >= 0.98
    assert int(users["accounts"]) > 1000
    assert float(users["accuracy"]) >= 0.97


def test_congress_users_with_ten_retweets_are_nearly_all_on_their_partys_side(copy_of):
    study, work = copy_of("congress-2020", "evaluate")
    polilean("evaluate", "-c", study, "-w", work, "--set", "users.min_retweets=10")
    users = rows(work / "evaluate", group="users")["This study, from retweets"]
    assert 250 < int(users["accounts"]) < 350
    assert float(users["accuracy"]) >= 0.99
