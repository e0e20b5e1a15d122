"""Segregation, periods, groups and movers, against made-up crowds and against plain arithmetic on real data."""

import html
import re
import shutil
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from findings import FIRST_USER, Crowd, Period
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import nchypergeom_fisher
from support import polilean, read_csv

from polilean_cli import open_study
from polilean_cli.analysis.movers import _fisher
from polilean_cli.report.words import bracketed

HALVES = "[{name: Early, start: 2020-10-01, end: 2020-10-15}, {name: Late, start: 2020-10-16, end: 2020-10-31}]"


def run(folder, crowd, *options, stage="analyze", **settings):
    truth = crowd.write(folder, **settings)
    return truth, polilean(stage, "-c", folder / "study.yaml", "-w", folder / "work", "-j", 1, *options)


def table(folder, name):
    return read_csv(folder / "work" / "analyze" / f"{name}.csv")


def level(folder, measure, group="all"):
    (row,) = [row for row in table(folder, "measures") if (row["measure"], row["group"]) == (measure, group)]
    return [float(row[name]) for name in ("value", "low", "high")]


def segregation(counts):
    """From users by camps."""
    counts = counts[counts.sum(axis=1) >= 2]
    totals = counts.sum(axis=1)
    same = np.mean((counts * (counts - 1)).sum(axis=1) / (totals * (totals - 1)))
    chance = np.sum((counts / totals[:, None]).mean(axis=0) ** 2)
    return (same - chance) / (1 - chance)


def first_screen(folder):
    page = (folder / "work/report/index.html").read_text(encoding="utf-8")
    return html.unescape(re.search(r'<section id="findings">.*?</dl>', page, re.DOTALL)[0]).replace("\u00a0", " ")


def test_indifferent_users_are_not_segregated_and_have_one_peak(tmp_path):
    run(tmp_path, Crowd((Period(1e-9, 10),), users=4000))
    value, low, high = level(tmp_path, "segregation")
    assert abs(value) < 0.02 and low < 0 < high
    assert float(next(row["p"] for row in table(tmp_path, "measures") if row["measure"] == "dip")) > 0.05


def test_segregation_is_the_same_with_a_third_of_the_users_or_of_their_activity(tmp_path):
    truth, _ = run(tmp_path, Crowd((Period(0.7, 8),), users=9000))
    whole, low, high = level(tmp_path, "segregation")
    assert low < truth.segregation[0] < high
    assert level(tmp_path, "share:left")[1] < 0.55 < level(tmp_path, "share:left")[2]
    header, *rows = (tmp_path / "edges.csv").read_text().splitlines(keepends=True)
    draw = np.random.default_rng(0).random
    cuts = {"users": lambda row: int(row[:7]) % 3 == 0, "activity": lambda _: draw() < 1 / 3}
    for name, is_kept in cuts.items():
        (folder := tmp_path / name).mkdir()
        (folder / "edges.csv").write_text("".join([header, *filter(is_kept, rows)]))
        polilean("analyze", "-c", shutil.copy(tmp_path / "study.yaml", folder), "-w", folder / "work", "-j", 1)
        assert level(folder, "segregation")[0] == pytest.approx(whole, abs=0.03)


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """Three camps. The second period differs only in volume and turnout, and in the third some change camp."""
    folder = tmp_path_factory.mktemp("eventful")
    periods = (Period(0.7, 14), Period(0.7, 5, 0.5), Period(0.85, 14, moved=0.05))
    kinds = "".join(f"{FIRST_USER + user},,{'=senate' if user % 3 else 'House'}\n" for user in range(900))
    (folder / "labels.csv").write_text(f"user_id,side,chamber\n{kinds}")
    crowd = Crowd(periods, users=2500, sources=150, shares=(0.5, 0.3, 0.2))
    return folder, run(folder, crowd, stage="report", labels="labels.csv")[0]


def test_only_a_true_change_is_declared(eventful):
    """The sources that change camp in the third period must not hide the rise."""
    folder, truth = eventful
    rows = {
        (row["first"], row["second"]): row for row in table(folder, "differences") if row["measure"] == "segregation"
    }
    assert float(rows["P1", "P2"]["low"]) < 0 < float(rows["P1", "P2"]["high"])
    rise = rows["P1", "P3"]
    assert 0 < float(rise["low"]) < truth.segregation[2] - truth.segregation[0] < float(rise["high"])
    assert float(rise["turnover_low"]) < 0 < float(rise["turnover_high"]) < float(rise["same_people_low"])
    assert "From P1 to P3, segregation rose" in first_screen(folder)


def test_a_change_in_who_takes_part_is_put_down_to_that(tmp_path):
    """The same users do again what they did, and newcomers who never cross over join them."""
    Crowd((Period(0.5, 10), Period(0.5, 0)), users=1200).write(tmp_path)
    _, *rows = (tmp_path / "edges.csv").read_text().splitlines()
    random = np.random.default_rng(0)
    with (tmp_path / "edges.csv").open("a") as edges:
        edges.writelines(f"{row.rpartition(',')[0]},2021-03-20 12:00:00\n" for row in rows)
        for user in range(1200):
            edges.writelines(
                f"{2 * FIRST_USER + user},{1 + user % 2 + 2 * at},2021-03-20 12:00:00\n" for at in random.choice(100, 4)
            )
    polilean("analyze", "-c", tmp_path / "study.yaml", "-w", tmp_path / "work", "-j", 1)
    row = table(tmp_path, "differences")[0]
    assert float(row["same_people"]) == 0 and row["turnover"] == row["difference"]
    assert float(row["turnover_low"]) > 0.3


def test_a_turn_to_rarely_retweeted_sources_is_no_change(tmp_path):
    """Those sources are the hardest to place. Nine retweets in ten stay in the user's camp throughout."""
    Crowd((Period(0.5, 0), Period(0.5, 0.1))).write(tmp_path)
    random, lines = np.random.default_rng(0), ["from,to,time\n"]
    for day, volume, sources in ((5, 6, range(30)), (20, 3, range(30, 500))):
        users = np.repeat(np.arange(1000), random.poisson(volume, 1000))
        chosen = 1 + 2 * random.choice(sources, len(users)) + (users + (random.random(len(users)) < 0.1)) % 2
        lines += [f"{FIRST_USER + user},{to},2021-03-{day:02} 12:00\n" for user, to in zip(users, chosen, strict=True)]
    (tmp_path / "edges.csv").write_text("".join([*lines, f"{FIRST_USER},1,\n" * 7]))
    result = polilean("analyze", "-c", tmp_path / "study.yaml", "-w", tmp_path / "work", "-j", 1, "-q")
    row = table(tmp_path, "differences")[0]
    assert float(row["low"]) < 0 < float(row["high"]) and float(row["p"]) > 0.05
    assert float(row["same_people_low"]) < 0 < float(row["same_people_high"])
    assert "7 links to sources have no time, so they are in no period" in result.stderr


def test_the_first_screen_tells_of_a_peak_in_the_middle_and_of_a_camp_that_gains(tmp_path):
    periods = (Period(0.4), Period(0.9), Period(0.4, boost=2))
    run(tmp_path, Crowd(periods, users=600, sources=40), stage="report")
    said = first_screen(tmp_path)
    assert re.search(r"From (P1 to P2|P2 to P3) it changed the most, by .0\.[56]", said)
    assert re.search(r"to P3, the part of a user’s retweets that goes to Left changed by \+1\d", said)
    assert not any(row["measure"] == "polarisation" for row in table(tmp_path, "measures") if row["by"] == "period")


def test_the_movers_are_true_and_most_of_the_active_ones_are_found(eventful):
    folder, truth = eventful
    rows = table(folder, "movers")
    listed = {row["account"] for row in rows}
    assert len(listed - truth.movers.keys()) <= 0.1 * len(listed)
    active = [account in listed for account, fewest in truth.movers.items() if fewest >= 5]
    assert len(active) > 15 and np.mean(active) > 0.7
    assert {row["kind"] for row in rows} == {"user", "source"}
    assert {(row["from_camp"], row["to_camp"]) for row in rows} == {("c0", "c1"), ("c1", "c2"), ("c2", "c0")}
    assert ("P1", "P2") not in {(row["first"], row["second"]) for row in rows}


def test_a_stretch_of_the_scale_is_not_a_move(tmp_path):
    run(tmp_path, Crowd((Period(0.3, 30), Period(0.9, 30)), users=1200))
    assert table(tmp_path, "movers") == []
    assert level(tmp_path, "segregation", "P2")[1] > level(tmp_path, "segregation", "P1")[2] + 0.4


def test_each_pair_of_camps_and_each_labelled_group_is_as_plain_arithmetic_gives(eventful):
    folder, _ = eventful
    camps = {row["user_id"]: int(row["camp"][1]) for row in read_csv(folder / "work/solve/sources.csv")}
    counts = np.zeros((2500, 3))
    for row in read_csv(folder / "edges.csv"):
        counts[int(row["from"]) - FIRST_USER, camps[row["to"]]] += 1
    assert level(folder, "segregation:c0:c2")[0] == pytest.approx(segregation(counts[:, [0, 2]]), abs=0.01)
    assert level(folder, "segregation", "House")[0] == pytest.approx(segregation(counts[:900:3]), abs=0.015)
    (row,) = [
        row for row in table(folder, "differences") if (row["measure"], row["by"]) == ("segregation", "labels.chamber")
    ]
    assert (row["first"], row["second"]) == ("'=senate", "House")
    assert float(row["low"]) < 0 < float(row["high"])


def test_the_report_names_no_user_who_moved(eventful):
    folder, _ = eventful
    users = {row["account"] for row in table(folder, "movers") if row["kind"] == "user"}
    shared = b"".join(file.read_bytes() for file in (folder / "work/report").rglob("*.*")).decode("latin-1")
    assert users and not users.intersection(re.findall(r"(?<![\d.])\d+", shared))


def test_faulty_periods_are_named_and_the_others_analysed(tmp_path):
    days = {"A": ("03-01", "03-07"), "All": ("03-01", "03-28"), "Late": ("03-15", "03-28"), "None": ("04-01", "04-09")}
    periods = [{"name": name, "start": f"2021-{start}", "end": f"2021-{end}"} for name, (start, end) in days.items()]
    periods.append({"name": "Back", "start": "2021-03-12", "end": "2021-03-09"})
    periods.append({"name": "Brief", "start": "2021-03-10 12:00", "end": "2021-03-10 14:00"})
    _, result = run(tmp_path, Crowd((Period(0.7), Period(0.7)), users=600), "-q", periods=periods)
    assert "The period 'All' is left out: it overlaps 'A', 'Late', 'Brief'" in result.stderr
    assert re.search(r"empty.*the period 'None'", result.stderr)
    assert "an end before the start: the period 'Back'" in result.stderr
    assert re.search(r"too thin.*the period 'Brief'", result.stderr)
    assert {row["group"] for row in table(tmp_path, "measures") if row["by"] == "period"} == {"A", "Late"}


def test_weeks_follow_the_time_zone_and_python_gets_the_same_tables(tmp_path):
    """The retweets start on a Monday at midnight in London, when it is still Sunday in Los Angeles."""
    Crowd((Period(0.8, 40),), users=400).write(tmp_path, periods="Week", timezone="America/Los_Angeles")
    result = open_study(tmp_path / "study.yaml", tmp_path / "work", jobs=1).run(report=False)
    weeks = result.sql("""SELECT "group", value FROM measures WHERE "by" = 'period' AND measure = 'segregation'""")
    assert weeks["group"].to_pylist() == ["2021-W08", "2021-W09", "2021-W10"]
    assert weeks["value"].to_pylist() == [
        level(tmp_path, "segregation", week)[0] for week in weeks["group"].to_pylist()
    ]
    before = {name: table(tmp_path, name) for name in ("measures", "differences")}
    polilean("analyze", "-c", tmp_path / "study.yaml", "-w", tmp_path / "work", "-j", 2, "--force")
    assert {name: table(tmp_path, name) for name in before} == before


def test_under_pseudonyms_the_tables_name_no_mover(tmp_path):
    crowd = Crowd((Period(0.9, 25), Period(0.9, 25, moved=0.1)), users=400)
    run(tmp_path, replace(crowd, sources=40), "--pseudonymize")
    rows = table(tmp_path, "movers")
    assert len(rows) > 10 and all(row["account"].startswith("anon_") and not row["user_id"] for row in rows)


def test_the_halves_of_congress_differ_as_a_paired_bootstrap_says(copy_of):
    study, work = copy_of("congress-2020")
    polilean("analyze", "-c", study, "-w", work, "--set", f"periods={HALVES}")
    retweets = open_study(study, work).sql("""
        SELECT tweets.user_id, created_at >= '2020-10-16' AS late, camp = 'right' AS is_right FROM tweets
        JOIN sources ON lower(sources.handle) = lower(retweeted_handle)
        WHERE is_retweet AND created_at < '2020-11-01' AND lower(tweets.handle) <> lower(retweeted_handle)""")
    by_user = defaultdict(lambda: np.zeros((2, 2)))
    for user, late, is_right in zip(*retweets.to_pydict().values(), strict=True):
        by_user[user][int(late), int(is_right)] += 1
    counts = np.array([by_user[user] for user in sorted(by_user)])
    draws = np.random.default_rng(0).integers(len(counts), size=(1000, len(counts)))
    changes = [segregation(counts[draw, 1]) - segregation(counts[draw, 0]) for draw in draws]
    low, high = np.percentile(changes, [2.5, 97.5])
    row = read_csv(work / "analyze/differences.csv")[0]
    assert (row["measure"], row["first"], row["second"]) == ("segregation", "Early", "Late")
    assert [float(row["low"]), float(row["high"])] == pytest.approx([low, high], abs=0.015)

    measures = {(row["measure"], row["group"]): row for row in read_csv(work / "analyze/measures.csv")}
    assert float(measures["dip", "all"]["p"]) < 0.001
    points = read_csv(work / "analyze/validation.csv")
    for group in ("all", "left", "right"):
        pairs = [(float(row["label"]), float(row["score"])) for row in points if group in ("all", row["camp"])]
        expected = np.corrcoef(np.array(pairs).T)[0, 1]
        assert float(measures["correlation", group]["value"]) == pytest.approx(expected, abs=1e-5)


@given(st.lists(st.integers(1, 60), min_size=4, max_size=4), st.floats(1, 30))
def test_the_exact_test_is_fishers(cells, odds):
    a, b, c, d = cells
    expected = nchypergeom_fisher.sf(a - 1, a + b + c + d, a + b, a + c, odds)
    assert _fisher(np.array([cells]), odds)[0] == pytest.approx(expected, rel=1e-4, abs=1e-9)


@given(st.lists(st.floats(-1, 1).map(lambda value: round(value, 6)), min_size=3, max_size=3))
def test_a_printed_interval_holds_the_true_one_and_excludes_zero_if_that_does(values):
    low, value, high = sorted(values)
    _, first, last = map(float, re.findall(r"-?[\d.]+", bracketed(value, low, high).replace("−", "-")))
    assert first <= low + 1e-8 and high - 1e-8 <= last
    assert (first > 0, last < 0) == (low > 0, high < 0)
