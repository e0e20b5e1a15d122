"""Nothing in report/ names an account that may not be named, and what people wrote stays text."""

import html
import re
from xml.etree import ElementTree

import pytest
import yaml
from support import polilean, read_csv

GEXF = {"": "http://www.gexf.net/1.2draft"}


def run(town, name, *options):
    work = town.study.parent / name
    for command in ("timme", "report"):
        polilean(command, "-c", town.study, "-w", work, *options)
    return work


@pytest.fixture(scope="module")
def named(town):
    return run(town, "named", "--jobs", "2")


@pytest.fixture(scope="module")
def hidden(town):
    return run(town, "hidden", "--pseudonymize")


def everything_in(report):
    """Every file's name and text, in lower case. A PDF is drawn from the same figure as the SVG beside it."""
    files = [file for file in report.rglob("*") if file.is_file()]
    texts = [html.unescape(file.read_text(encoding="utf-8")) for file in files if file.suffix != ".pdf"]
    return "\n".join([*(file.name for file in files), *texts]).lower()


def mentioned(town, text):
    # Digits within a longer number or hash are no id.
    ids = set(re.findall(r"(?<![\w.])\d{7}(?!\w)", text))
    return {account for account, handle in town.accounts.items() if handle.lower() in text or str(account) in ids}


def test_exactly_the_accounts_that_the_rule_allows_are_named(town, named):
    text = everything_in(named / "report")
    assert mentioned(town, text) == town.nameable
    assert town.former_handle not in text
    assert "qx_absent" not in text


def test_pseudonymize_hides_every_account(town, hidden):
    text = everything_in(hidden / "report")
    # The markup is also the handle of a source, and the study file is full of it.
    assert {town.accounts[account] for account in mentioned(town, text)} <= {town.markup}
    assert town.former_handle not in text
    assert not (hidden / "report/tables/hashtags.csv").exists()
    shown = {row["name"] for row in read_csv(hidden / "report/tables/sources.csv")}
    assert shown == {row["handle"] for row in read_csv(hidden / "solve/sources.csv")}


@pytest.mark.parametrize("name", ["named", "hidden"])
def test_a_hidden_source_shows_neither_its_counts_nor_its_rank(name, request):
    report = request.getfixturevalue(name) / "report"
    rows = read_csv(report / "tables/sources.csv")
    unnamed = [row for row in rows if not row["user_id"]]
    assert {(row["retweets"], row["retweeters"]) for row in unnamed} == {("", "")}
    order = [row["name"] if name == "hidden" else float(row["score"]) for row in unnamed]
    assert order == sorted(order)
    graph, first_hidden = ElementTree.parse(report / "sources.gexf"), len(rows) - len(unnamed)
    assert len(graph.findall(".//attvalue[@for='retweets']", GEXF)) == first_hidden
    edges = [edge for edge in graph.iterfind(".//edge", GEXF) if int(edge.get("target")[1:]) >= first_hidden]
    assert {len(edge.get("weight").strip("0.")) for edge in edges} == {1}
    assert min(int(row["sources"]) for row in read_csv(report / "figures/popularity.csv")) >= 5


def test_settings_that_lost_an_account_refuse_to_run(town, named):
    copy = town.study.with_name("copy.yaml")
    copy.write_bytes((named / "report/settings.yaml").read_bytes())
    assert "camps.left.known" in yaml.safe_load(copy.read_bytes())["restore_before_rerunning"]
    assert "restore_before_rerunning" in polilean("solve", "-c", copy, code=2).output


def test_the_search_covers_every_kind_of_output(named):
    files = {file.name for file in (named / "report").rglob("*")}
    assert {"hashtags.csv", "words.csv", "by_type.csv", "timme_map.csv", "timme_links.csv", "sources.gexf"} <= files
    assert not {"by_bio.csv", "by_old_id.csv"} & files


def test_what_names_nobody_is_kept(town, named):
    anchor = town.accounts[min(town.accounts)]
    camps = yaml.safe_load((named / "report/settings.yaml").read_text(encoding="utf-8"))["camps"]
    assert camps["left"]["keywords"] == ["larks", anchor.lower(), "(withheld)*"]
    assert {row["hashtag"] for row in read_csv(named / "report/tables/hashtags.csv")} == {
        f"#{anchor}",
        f"#{town.markup}",
    }
    assert "great" in {row["word"] for row in read_csv(named / "report/tables/words.csv")}


def test_markup_stays_text_in_the_files(town, named):
    report = named / "report"
    assert f"'{town.markup}" in {row["name"] for row in read_csv(report / "tables/sources.csv")}
    assert f"'{town.markup}" in {row["group"] for row in read_csv(report / "figures/by_type.csv")}
    assert town.markup in {
        node.get("label") for node in ElementTree.parse(report / "sources.gexf").iterfind(".//node", GEXF)
    }
    drawn = "".join(ElementTree.parse(report / "figures/by_type.svg").getroot().itertext())
    assert town.markup[:12] in drawn


def test_markup_stays_text_on_the_page(town, named, visit):
    page = visit(named)
    assert page.inner_text("h1").startswith(town.markup)
    assert page.locator("b:not(figcaption > b)").count() == 0
    page.fill("#search", "</script>")
    assert page.locator("#source-table bdi").all_inner_texts().count(town.markup) == 1


def test_long_and_odd_names_do_not_collide(named, visit, layout_faults):
    assert layout_faults(visit(named)) == []


def test_a_rerun_on_other_cores_gives_the_same_bytes(town, named):
    def contents():
        return {file: file.read_bytes() for file in (named / "report").rglob("[!.]*") if file.is_file()}

    before = contents()
    polilean("report", "-c", town.study, "-w", named, "--force", "--jobs", "1")
    assert [file.name for file, content in contents().items() if content != before[file]] == []


def test_an_unknown_column_to_group_by_is_refused(town, named):
    result = polilean("report", "-c", town.study, "-w", named, "--set", "report.group_by=[typ]", code=2)
    assert "Did you mean type?" in result.output
