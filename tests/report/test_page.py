"""Whole reports: the demo's, whose truth is known, and those of the real studies."""

import hashlib
import json
import re
from xml.etree import ElementTree

import pytest
from support import manifest, polilean, read_csv

from polilean_cli.study.load import load_study

GEXF = {"": "http://www.gexf.net/1.2draft"}


@pytest.fixture
def demo(finished):
    return finished("demo", "report")[1]


def column(page, number):
    return page.locator(f"#source-table tbody td:nth-child({number})").all_inner_texts()


def test_the_table_can_be_searched_and_sorted(demo, visit):
    page, sources = visit(demo), read_csv(demo / "report/tables/sources.csv")
    names = page.locator("#source-table bdi")
    by_score = [row["name"] for row in sorted(sources, key=lambda row: round(float(row["score"]), 5))]
    page.get_by_role("button", name="Score").click()
    assert names.all_inner_texts() == by_score[:15]
    page.get_by_role("button", name="Score").click()
    assert (names.first.inner_text(), column(page, 3)[0]) == ("GraniteParty", "+1.00")
    page.click("#more")
    assert names.count() == 60

    page.fill("#search", " @FERRY")
    assert sorted(names.all_inner_texts()) == sorted(name for name in by_score if "Ferry" in name) != []
    page.get_by_role("button", name="Audience").click()
    audiences = [int(text.replace(",", "")) for text in column(page, 7) if text != "–"]
    assert audiences == sorted(audiences, reverse=True)
    page.fill("#search", "no such account")
    assert (names.count(), page.inner_text("#found")) == (0, "No source matches")


@pytest.mark.parametrize("name", ["demo", "congress-2020", "uk-2015", "conover-2010"])
def test_nothing_overlaps_or_overflows_wide_or_on_a_phone(name, finished, visit, layout_faults):
    assert layout_faults(visit(finished(name, "report")[1])) == []


def test_every_link_leads_to_a_file_and_every_figure_has_three(demo, visit):
    links = {link.get_attribute("href") for link in visit(demo).locator("a:not([href^='#'])").all()}
    files = {file.relative_to(demo / "report").as_posix() for file in (demo / "report").glob("*/*")}
    assert links == files | {"sources.gexf"}
    assert (
        len([link for link in links if link.startswith("figures/")])
        == 3 * manifest(demo, "report")["counts"]["figures"]
    )


def test_the_simulated_outage_is_marked_and_left_out(demo):
    left_out = [row for row in read_csv(demo / "report/figures/polarisation.csv") if not row["polarisation"]]
    assert [(row["start"], row["status"]) for row in left_out] == [("2021-09-13", "failed")]
    assert "failed on 1 day (13\u00a0Sep 2021)" in (demo / "report/index.html").read_text(encoding="utf-8")


def test_the_weekends_of_congress_are_no_outages(finished):
    days = read_csv(finished("congress-2020", "report")[1] / "report/figures/volume.csv")
    assert [(day["start"], day["status"]) for day in days if day["status"] != "ok"] == [("2020-11-01", "partial")]
    assert sum(int(day["volume"]) for day in days) == 97_504


def test_a_year_among_the_words_is_shown_as_the_slogan_that_it_is(finished):
    page = (finished("congress-2020", "report")[1] / "report/index.html").read_text(encoding="utf-8")
    assert page.count("#Name2020") > 1
    assert "#Name2020 is the word 2020 after a camp’s name" in page


def test_six_silent_hours_in_real_data_are_an_outage(finished):
    days = read_csv(finished("conover-2010", "report")[1] / "report/figures/volume.csv")
    assert [day["start"] for day in days if day["status"] == "failed"] == ["2010-10-21"]


def test_scores_settle_as_events_are_added(demo):
    steps = read_csv(demo / "report/figures/stability.csv")
    assert [int(step["events"]) for step in steps] == [1, 2, 3, 4, 5, 6, 7]
    assert float(steps[0]["mean_change"]) > 2 * float(steps[-1]["mean_change"]) > 0
    assert float(steps[-1]["same_side"]) > 0.97


def test_a_refit_matches_a_run_with_that_setting(copy_of, demo):
    (study, work), trials = copy_of("demo"), read_csv(demo / "report/figures/sensitivity.csv")
    (refit,) = [row for row in trials if (row["setting"], row["value"]) == ("Neighbours", "10")]
    chosen, scores = json.loads((demo / "report/inputs.json").read_text())["chosen"], []
    for neighbors in ("all", 10):
        settings = [f"model.neighbors={neighbors}", f"model.alpha={chosen['alpha']}", "model.refine=[audience, center]"]
        polilean("solve", "-c", study, "-w", work, *(f"--set={one}" for one in [*settings, "model.intervals=false"]))
        scores.append([float(row["score"]) for row in read_csv(work / "solve/sources.csv") if row["anchor"] == "0"])
    change = sum(abs(one - other) for one, other in zip(*scores, strict=True)) / len(scores[0])
    # The run chooses lambda afresh, where the refit holds it.
    assert float(refit["mean_change"]) == pytest.approx(change, rel=0.05)


def test_the_graph_holds_every_source_with_its_score(demo):
    graph = ElementTree.parse(demo / "report/sources.gexf")
    nodes = list(graph.iterfind(".//node", GEXF))
    scores = [float(node.find(".//attvalue[@for='score']", GEXF).get("value")) for node in nodes]
    assert sorted(scores) == sorted(float(row["score"]) for row in read_csv(demo / "solve/sources.csv"))
    ends = [edge.get(end) for edge in graph.iterfind(".//edge", GEXF) for end in ("source", "target")]
    assert min(ends.count(node.get("id")) for node in nodes) == 10


def test_the_folder_records_the_settings_and_inputs(finished):
    study, work = finished("demo", "report")
    copy = study.with_name("settings-copy.yaml")
    copy.write_bytes((work / "report/settings.yaml").read_bytes())
    assert load_study(copy, (), True) == load_study(study, (), True)
    files = {file["path"]: file for file in json.loads((work / "report/inputs.json").read_text())["files"]}
    assert set(files) == {"labels.csv", *(f"dumps/{file.name}" for file in (study.parent / "dumps").iterdir())}
    digest = hashlib.sha256((study.parent / "labels.csv").read_bytes()).hexdigest()
    assert files["labels.csv"]["fingerprint"] == f"sha256:{digest}"


def test_sections_without_data_say_what_would_enable_them(finished, visit):
    page = visit(finished("conover-2010", "report")[1])
    assert page.locator("#events, #terms, #timme").count() == 0
    lines = page.inner_text("#left-out")
    assert all(remedy in lines for remedy in ("events --suggest", "text of tweets", "polilean timme"))


def test_an_hour_of_data_is_drawn_by_the_minute(finished):
    work = finished("uk-2015", "report")[1]
    volume = read_csv(work / "report/figures/volume.csv")
    assert (volume[0]["start"], len(volume)) == ("2015-04-30 22:30:00", 15)


def test_the_first_screen_answers_four_questions_and_symbols_stay_in_the_methods(demo, visit):
    page = visit(demo)
    questions = ["Who is here", "How divided they are", "What changed", "What to distrust"]
    assert page.locator("#findings dt").all_inner_texts() == questions
    assert all(page.locator("#findings dd").all_inner_texts())
    text = " ".join(page.locator("main > section:not(#methods, #record)").all_text_contents())
    assert re.findall(r"Eq\.|\b(?:y|Ax|r|[Aa]lpha|[Ll]ambda)\b|[αλ]", text) == []
    assert re.findall(r"Figure (\d+)\.", text) == [str(at + 1) for at in range(page.locator("figure").count())]
