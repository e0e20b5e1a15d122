"""The Python interface gives the command line's results, and leaves its caller's process alone."""

import doctest
import logging
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from scipy import sparse
from support import ROOT, WORKED_EXAMPLE, manifest, polilean, result_tables, stages_run, write_study

from polilean_cli import BusyError, PolileanError, StudyError, api, fit, open_study

CAMPS = {"left": [1], "right": [2]}


def made_up_links():
    """Accounts 1 to 40 are sources, odd ones on the left. All 400 accounts mostly retweet their own side."""
    rng = np.random.default_rng(0)
    users = rng.integers(1, 401, 6000)
    sources = 2 * (rng.random(6000) ** 2 * 20).astype(int) + 2 - (users + (rng.random(6000) < 0.05)) % 2
    times = np.datetime64("2020-10-01", "s") + rng.integers(0, 10 * 86400, 6000)
    return pd.DataFrame({"from": users, "to": sources, "time": times})


def as_matrix(frame):
    (users, rows), (sources, columns) = (np.unique(frame[end], return_inverse=True) for end in frame.columns[:2])
    counts = frame["count"] if "count" in frame else np.ones(len(frame))
    return {"links": sparse.csr_array((counts, (rows, columns))), "row_names": users, "column_names": sources}


KINDS = {
    "pandas": lambda frame: {"links": frame},
    "pandas, indexed": lambda frame: {
        "links": frame.rename(columns=dict(zip(frame, ["voter", "politician"], strict=False))).set_index("voter")
    },
    "Polars": lambda frame: {"links": pl.from_pandas(frame)},
    "Arrow": lambda frame: {"links": pa.table(frame)},
    "SciPy": as_matrix,
}


def assert_same(result, work):
    for name in ("sources", "users"):
        assert getattr(result, name).equals(pq.read_table(work / "solve" / f"{name}.parquet"))


@pytest.mark.parametrize("kind", ["pandas", "SciPy"])
def test_fit_gives_the_command_lines_scores_on_real_retweets(finished, kind):
    study, work = finished("conover-2010")
    settings = yaml.safe_load(study.read_text())
    frame = pd.read_csv(study.parent / settings["edges"]["retweet"], sep="\t")
    assert_same(fit(camps=settings["camps"], **KINDS[kind](frame)), work)


@pytest.mark.parametrize(
    ("kinds", "settings"),
    [
        (KINDS, {}),
        (
            ["Polars"],
            {"filter": {"end": "2020-10-08", "exclude_accounts": [7]}, "users": {"min_retweets": 3}, "seed": 4},
        ),
        (
            ["pandas"],
            {
                "events": [{"start": f"2020-10-0{day}", "end": f"2020-10-0{day + 1}", "y": day / 9} for day in (1, 4)],
                "sources": {"within": "events", "top": 30},
                "model": {"lambda": 0.5, "similarity": "jaccard"},
            },
        ),
    ],
)
def test_fit_gives_the_command_lines_scores(tmp_path, monkeypatch, kinds, settings):
    frame = made_up_links()
    frame.to_csv(tmp_path / "links.csv", index=False)
    camps = {side: {"anchors": anchors} for side, anchors in CAMPS.items()}
    polilean("solve", "-c", write_study(tmp_path, edges={"retweet": "links.csv"}, camps=camps, **settings))
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    for kind in kinds:
        result = fit(camps=CAMPS, **KINDS[kind](frame), **settings)
        assert_same(result, tmp_path / "work" / "study")
        assert result.details["events_used"] == len(settings.get("events", ()))
    assert not list((tmp_path / "empty").iterdir())


def test_an_unnamed_matrix_has_its_column_numbers_as_ids():
    result = fit(as_matrix(made_up_links())["links"], {"left": [0], "right": [1]})
    assert all((row["score"] > 0) == int(row["user_id"]) % 2 for row in result.sources.to_pylist())
    assert set(result.users["handle"].to_pylist()) == {f"row_{row}" for row in range(400)}


def test_a_matrix_gives_the_tables_of_its_edge_list_whatever_its_names():
    frame = made_up_links().groupby(["from", "to"], as_index=False).size().set_axis(["from", "to", "count"], axis=1)
    # User 57 is spelled in two ways, and user 59 has only counts of zero.
    frame["from"] = [f"@User{user}" if user > 40 else str(user) for user in frame["from"]]
    frame.loc[frame.index[frame["from"] == "@User57"][::2], "from"] = " user57 "
    frame.loc[frame["from"] == "@User59", "count"] = 0
    settings = {"filter": {"exclude_accounts": ["user61", 12]}, "intervals": False}
    listed, matrix = (fit(camps=CAMPS, **KINDS[kind](frame), **settings) for kind in ("pandas", "SciPy"))
    for name in ("accounts", "sources", "users"):
        assert getattr(matrix, name).equals(getattr(listed, name))
    assert matrix.sql("FROM links ORDER BY ALL").equals(listed.sql("FROM links ORDER BY ALL"))
    assert len(matrix.accounts) == 400 - 3


@pytest.mark.parametrize("kind", ["pandas", "SciPy"])
def test_repeats_of_a_pair_add_up_past_32_bits(kind):
    frame = made_up_links().assign(count=1)
    huge = frame.iloc[[0] * 5].assign(count=900_000_000)
    sources = fit(camps=CAMPS, **KINDS[kind](pd.concat([frame, huge])), intervals=False).sources
    assert sum(sources["retweets"].to_pylist()) == (frame["from"] != frame["to"]).sum() + 4_500_000_000


def test_a_setting_may_be_given_in_three_ways():
    ways = {"model": {"similarity": "jaccard"}}, {"model.similarity": "jaccard"}, {"similarity": "jaccard"}
    for settings in ways:
        model = open_study(WORKED_EXAMPLE / "study.yaml", **settings).study.model
        assert (model.similarity, model.lambda_) == ("jaccard", 0.05)
    assert open_study(WORKED_EXAMPLE / "study.yaml", sources={}).study.sources.top == 10


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda links: fit(links, {"left": [1], "right": [3]}), PolileanError, "come from one side"),
        (lambda links: fit(links, {"left": [1], "right": ["nobody"]}), PolileanError, "nobody is not in the data"),
        (lambda links: fit(links, {"left": [1]}), StudyError, "camps.right.anchors is missing"),
        (lambda links: fit(links, CAMPS, model={"lamda": 1}), StudyError, "Did you mean lambda"),
        (lambda links: fit(links, CAMPS, report={"pseudonymize": True}), StudyError, "no use for report"),
        (lambda links: fit(links.assign(to=links["to"] * 1e17), CAMPS), PolileanError, "row 1 .* rounded"),
        (lambda links: fit(links.assign(to=links["to"].mask(links.index == 4)), CAMPS), PolileanError, "row 5 .* miss"),
        (lambda links: fit(links.set_axis(list("abc"), axis=1), CAMPS), PolileanError, "among a, b, c"),
        (lambda links: fit(links.groupby(["from", "to"], as_index=False).size(), CAMPS), PolileanError, "column size"),
        (lambda links: fit(links[["from", "to"]], CAMPS, filter={"end": "2020-10-05"}), StudyError, "named time"),
        (lambda links: fit(links.assign(extra=2**70), CAMPS), StudyError, "Drop the columns"),
        (lambda links: fit(links, CAMPS, fixed=links), StudyError, "cannot be a table"),
        (lambda links: fit(sparse.eye_array(5, 4), CAMPS, row_names=range(5)), StudyError, "needs column_names"),
        (lambda links: open_study(WORKED_EXAMPLE / "study.yaml").explain("two words"), StudyError, "not a handle"),
        (lambda links: open_study(WORKED_EXAMPLE / "study.yaml").update("evaluate"), StudyError, "no labels"),
        (lambda links: open_study(WORKED_EXAMPLE / "study.yaml").update(["solve"]), StudyError, "not a stage"),
        (lambda links: fit(links[:0], CAMPS), PolileanError, "no rows"),
        (lambda links: fit("links.csv", CAMPS), StudyError, "could not be read as a table"),
        (lambda links: fit(sparse.eye_array(5), CAMPS), StudyError, "square"),
        (lambda links: fit(sparse.eye_array(5, 4) / 2, CAMPS), PolileanError, "whole numbers"),
        (
            lambda links: fit(sparse.eye_array(5, 4), CAMPS, row_names="abc", column_names="defg"),
            StudyError,
            "3 names for 5 rows",
        ),
        (lambda links: fit(sparse.eye_array(5, 4) * np.nan, CAMPS), PolileanError, "whole numbers"),
        (lambda links: fit(sparse.csr_array((5, 4)), CAMPS), PolileanError, "no rows"),
        (
            lambda links: fit(sparse.eye_array(3, 2), CAMPS, row_names=["a", None, "c"], column_names="de"),
            PolileanError,
            "row_names, name 2 .* missing",
        ),
        (
            lambda links: fit(sparse.eye_array(3, 2), CAMPS, column_names=["d", "1.2E+17"]),
            PolileanError,
            "column_names, name 2 .* rounded",
        ),
        (lambda links: open_study("no-such.yaml"), StudyError, "no study file"),
        (lambda links: open_study(WORKED_EXAMPLE / "study.yaml", jobs=0), StudyError, "jobs is 0"),
    ],
)
def test_a_mistake_raises_with_its_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call(made_up_links())


def process_state():
    loggers = [logging.getLogger(name) for name in (None, "polilean")]
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return handlers, [(logger.level, logger.propagate, list(logger.handlers)) for logger in loggers]


@pytest.mark.parametrize(("name", "last"), [("worked-example", "report"), ("conover-2010", "solve")])
def test_a_run_from_a_second_thread_gives_the_command_lines_files(finished, tmp_path, name, last):
    study, expected = finished(name, last)
    before = process_state()
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(open_study(study, tmp_path / "w", jobs=2).run, report=last == "report").result()
    assert process_state() == before
    assert_same(result, expected)
    assert result_tables(tmp_path / "w") == result_tables(expected)
    assert manifest(tmp_path / "w", last)["outputs"].keys() == manifest(expected, last)["outputs"].keys()
    for file in manifest(expected, last)["outputs"]:
        assert (tmp_path / "w" / last / file).read_bytes() == (expected / last / file).read_bytes()
    assert stages_run(polilean(last, "-c", study, "-w", tmp_path / "w")) == []


def test_two_studies_at_once_draw_their_own_figures_and_leave_matplotlib_alone(copy_of, tmp_path):
    study, expected = copy_of("worked-example", "report")
    folders = [shutil.copytree(expected, tmp_path / name) for name in ("one", "two")]
    before = matplotlib.rcParams["font.size"], matplotlib.rcParams["font.family"]
    for folder in folders:
        shutil.rmtree(folder / "report")
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda folder: open_study(study, folder, jobs=1).run(), folders))
    assert (matplotlib.rcParams["font.size"], matplotlib.rcParams["font.family"]) == before
    for folder in folders:
        assert (folder / "report/index.html").read_bytes() == (expected / "report/index.html").read_bytes()


def test_a_script_needs_no_main_guard_and_keeps_its_handlers(tmp_path):
    shutil.copytree(WORKED_EXAMPLE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "script.py").write_text(
        "import logging, signal\n"
        "from polilean_cli import open_study\n"
        "print('started')\n"
        "signal.signal = logging.basicConfig = logging.Logger.setLevel = None\n"
        "study = open_study(jobs=2, inputs=['tweets.jsonl', 'again.jsonl'])\n"
        "print(len(study.run(report=False).sources), logging.getLogger('polilean').handlers)\n"
    )
    shutil.copy(tmp_path / "tweets.jsonl", tmp_path / "again.jsonl")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert (done.stdout, done.returncode) == ("started\n10 []\n", 0), done.stderr


def test_a_held_work_folder_raises(tmp_path):
    study = open_study(WORKED_EXAMPLE / "study.yaml", tmp_path)
    with study.hold(), pytest.raises(BusyError):
        study.run()


def test_sql_joins_the_stored_tweets_to_the_scores(tmp_path):
    study = open_study(WORKED_EXAMPLE / "study.yaml", tmp_path, jobs=1)
    assert study.sql("SELECT count(*) AS n FROM tweets").to_pylist() == [{"n": 774}]
    assert not (tmp_path / "solve").exists()
    query = """
        SELECT count(*) AS n, any_value(score) AS score FROM tweets JOIN sources ON retweeted_user_id = sources.user_id
        WHERE sources.handle = ?"""
    retweets = (WORKED_EXAMPLE / "tweets.jsonl").read_text().count("RT @source_00:")
    for asked in (study, study.run(report=False)):
        assert asked.sql(query, ["source_00"]).to_pylist() == [{"n": retweets, "score": -1}]
        assert asked.sql("SELECT count(*) AS n FROM links").to_pylist() == [{"n": 0}]
        assert asked.sql(query.replace("?", "$who"), {"who": "source_00"})["n"].to_pylist() == [retweets]


def test_the_examples_in_the_docs_and_docstrings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    polilean("simulate", "demo", "--tweets", 9000, "--users", 400, "--sources", 40, "--files", 1)
    # Starting workers would take longer than so small a study does.
    monkeypatch.setattr(api, "available_cores", lambda: 1)
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8").replace("```", "")
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for examples in [
        *doctest.DocTestFinder().find(api),
        doctest.DocTestParser().get_doctest(page, {}, "python.md", None, 0),
    ]:
        runner.run(examples)
    assert (runner.failures, runner.tries > 25) == (0, True)
