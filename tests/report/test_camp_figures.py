"""Reports of several camps, blocs and coordinated accounts, against the crowds that the links were drawn from."""

import html
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sharing import analyzed
from support import SHARED, needs_shared, polilean, read_csv, write_study

from polilean_cli.report.words import interval

SOURCES_A_CROWD = 30


def crowds(folder, sizes, bridges=(), bots=0):
    """Crowd c retweets the sources s<c>x0, s<c>x1, ... A pair in `bridges` also retweets each other's."""
    random, lines = np.random.default_rng(0), ["from,to,count"]
    for crowd, size in enumerate(sizes):
        taste = np.full(len(sizes), 0.01 / len(sizes))
        taste[[other for pair in bridges if crowd in pair for other in pair]] = 0.06
        taste[crowd] = 1
        appeal = np.outer(taste, 1 / np.arange(2, SOURCES_A_CROWD + 2))
        counts = random.multinomial(random.integers(3, 14, size), appeal.ravel() / appeal.sum())
        lines += [
            f"user{crowd}x{user},s{source // SOURCES_A_CROWD}x{source % SOURCES_A_CROWD},{counts[user, source]}"
            for user, source in np.argwhere(counts)
        ]
    lines += [f"bot{bot},s0x{source},1" for bot in range(bots) for source in range(20, 26)]
    (folder / "edges.csv").write_text("\n".join(lines))


def study_of(folder, camps, **settings):
    camps = {key: {"anchors": [f"s{crowd}x0"], **camp} for crowd, (key, camp) in enumerate(camps.items())}
    return write_study(folder, edges={"retweet": "edges.csv"}, camps=camps, **settings)


def report_of(folder, camps, **settings):
    polilean("run", "-c", study_of(folder, camps, **settings), "-w", folder / "work", "-j", 1)
    return folder / "work"


def text_of(work, section=None):
    page = (work / "report/index.html").read_text(encoding="utf-8")
    return html.unescape(re.search(rf'<section id="{section}">.*?</section>', page, re.DOTALL)[0] if section else page)


def sizes_of(work):
    return {row["camp"]: row for row in read_csv(work / "report/tables/camps.csv")}


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    crowds(folder, [400, 250, 150, 200], bridges=[(1, 2)], bots=100)
    (folder / "labels.csv").write_text(
        "handle,side\n"
        + "".join(f"s{crowd}x{n},{key}\n" for crowd, key in enumerate(["a", "b-2", "c"]) for n in range(12))
    )
    return report_of(
        folder,
        {"a": {"color": "#123456"}, "b-2": {"name": "Bees"}, "c": {}},
        labels="labels.csv",
        report={"name_from": 30},
    )


def test_shares_are_the_crowds_with_a_coordinated_group_counted_once(three):
    sizes = sizes_of(three)
    for camp, crowd in {"a": 401, "b-2": 250, "c": 150, "other": 200}.items():
        assert float(sizes[camp]["users_low"]) < crowd / 1001 < float(sizes[camp]["users_high"])
    users = [row for row in read_csv(three / "solve/accounts.csv") if not row["handle"].startswith("s")]
    bots = sum(bool(row["coordinated"]) for row in users)
    voices = [1 / bots if row["coordinated"] else 1 for row in users]
    expected = np.average([float(row["p_a"]) for row in users], weights=voices)
    assert float(sizes["a"]["users_share"]) == pytest.approx(expected, abs=1e-5)
    assert f"{bots} accounts in 1 group act alike" in text_of(three, "findings")


def test_the_first_screen_tells_of_the_bloc_and_of_the_camps_that_overlap(three):
    findings = text_of(three, "findings")
    assert f"{sizes_of(three)['other']['accounts']} most likely belong to none of the 3 camps" in findings
    assert "Its leading sources include s3x0" in findings
    assert "for Bees and c, to" in findings
    assert re.search("(Bees and c|c and Bees) overlap the most", text_of(three, "camps"))
    assert "Of the 33 placed accounts with a label, 100.0%" in findings


def test_shared_audiences_are_those_of_the_edge_list(three):
    edges = read_csv(three.parent / "edges.csv")
    one, other = ({row["from"] for row in edges if row["to"].startswith(crowd)} for crowd in ("s1x", "s2x"))
    rows = {(row["camp"], row["also"]): row for row in read_csv(three / "report/figures/audiences.csv")}
    assert (int(rows["b-2", "c"]["audience"]), int(rows["b-2", "c"]["shared"])) == (len(one), len(one & other))


def test_the_map_pools_users_and_gives_its_axes_no_direction(three):
    rows = read_csv(three / "report/figures/map.csv")
    assert min(int(row["accounts"]) for row in rows if not row["account"]) >= 5
    assert {"s0x0", "s1x0", "s2x0", "s3x0"} <= {row["account"] for row in rows}
    drawing = (three / "report/figures/map.svg").read_text(encoding="utf-8")
    assert "#123456" in drawing
    assert not re.search(r">[^<]*\b(left|right)\b", drawing, re.IGNORECASE)


def test_the_papers_analyses_are_left_out_with_a_reason(three):
    assert not {"spectrum.svg", "sensitivity.svg"} & {file.name for file in (three / "report/figures").iterdir()}
    assert "sensitivity need a scale between two camps, and this study has 3" in text_of(three)
    assert {row["polarisation"] for row in read_csv(three / "report/figures/activity.csv")} == {""}


def test_fixed_sources_without_positions_are_not_presented_as_findings(three, tmp_path):
    crowds(tmp_path, [100, 100, 200])
    fixed = {"fixed": str(three / "solve/sources.csv")}
    work = report_of(tmp_path, {"a": {}, "b-2": {}, "c": {}}, sources=fixed, labels=str(three.parent / "labels.csv"))
    assert "taken from an earlier study" in text_of(work, "findings")
    assert "with a label" not in text_of(work, "findings")
    assert float(sizes_of(work)["c"]["users_share"]) == pytest.approx(0.5, abs=0.04)


def test_two_camps_on_a_scale_of_their_own_give_the_figures_of_left_and_right(tmp_path):
    """Every score is positive there, and the first key has the higher position."""
    crowds(tmp_path, [300, 100], bridges=[(0, 1)])
    usual = analyzed(study_of(tmp_path, {"right": {}, "left": {}}, model={"intervals": False})).users.activity
    work = report_of(tmp_path, {"a": {"position": 9}, "b": {"position": 3}}, model={"intervals": False})
    own = [float(row["polarisation"]) / 3 for row in read_csv(work / "report/figures/activity.csv")]
    assert own == pytest.approx(usual["polarisation"].to_pylist(), abs=0.02)
    assert float(sizes_of(work)["a"]["users_share"]) == pytest.approx(0.75, abs=0.02)
    assert re.search(r"100.0% \(.*\) of the sources keep their side", text_of(work, "robustness"))


def test_twenty_camps_have_a_colour_each_and_fit_the_page(tmp_path, visit, layout_faults):
    crowds(tmp_path, [60] * 20)
    camps = {f"c{crowd}": {"name": f"The party number {crowd}", "position": crowd} for crowd in range(20)}
    page = visit(report_of(tmp_path, camps, model={"intervals": False}))
    assert layout_faults(page) == []
    assert len(set(page.evaluate("Object.values(colours)"))) == 21


@needs_shared
@pytest.mark.parametrize("keys", [("labour", "conservative"), ("left", "right")])
def test_other_parties_are_on_the_first_screen_of_a_two_camp_study(keys, tmp_path, visit):
    camps = [{"anchors": ["UKLabour", "Ed_Miliband"]}, {"anchors": ["Conservatives", "CCHQPress"]}]
    tweets = str(SHARED / "uk-2015/tweets.jsonl.gz")
    study = write_study(
        tmp_path, inputs=[tweets], camps=dict(zip(keys, camps, strict=True)), model={"intervals": False}
    )
    polilean("report", "-c", study, "-w", tmp_path / "work", "-j", 1)
    findings = visit(tmp_path / "work").inner_text("#findings")
    outside = sum(row["camp"] == "other" for row in read_csv(tmp_path / "work/solve/accounts.csv"))
    assert f"{outside:,} most likely belong to neither camp" in findings
    assert "NicolaSturgeon" in findings
    assert "Nigel_Farage" in findings
    names = {row["name"] for row in read_csv(tmp_path / "work/report/tables/sources.csv")}
    assert {"UKIP", "theSNP", "Plaid_Cymru", "labourpress"} <= names
    assert "Tommy_Colc" not in text_of(tmp_path / "work")


@given(st.lists(st.floats(0, 1), min_size=3, max_size=3).map(sorted))
def test_a_printed_interval_holds_the_exact_one(values):
    low, share, high = values
    first, last = map(float, re.search(r"\((.*)–(.*)%\)", interval(share, low, high)).groups())
    assert first - 1e-6 <= 100 * low <= first + 1
    assert last - 1 <= 100 * high <= last + 1e-6
