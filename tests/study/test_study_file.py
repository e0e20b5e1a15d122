import codecs
import re
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, polilean

from polilean_cli.errors import StudyError
from polilean_cli.study.load import load_study
from polilean_cli.study.settings import Study

CLEAN = """\
name: Élection
inputs: [dumps/a.jsonl]
timezone: Europe/Oslo
camps:
  left: {anchors: [LeftParty, "12"], keywords: [blue, "2020"]}
  right: {anchors: [RightParty]}
events:
  - {name: Debate, start: 2020-10-17, end: 2020-10-19 22:30}
filter: {languages: ["no"]}
model: {lambda: 0.001}
"""


def load(tmp_path, content, *overrides):
    file = tmp_path / "study.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_study(file, overrides)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n  ", "\n\t"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace("dumps/a", "dumps\\a"),
        CLEAN.replace("[dumps/a.jsonl]", "dumps/a.jsonl"),
        CLEAN.replace("LeftParty", "@LeftParty"),
        CLEAN.replace("LeftParty", "“LeftParty”"),
        CLEAN.replace("LeftParty", "'https://x.com/LeftParty'"),
        CLEAN.replace('"', ""),
        CLEAN.replace("camps:", "Camps:").replace("left:", "LEFT:"),
        CLEAN.replace("Europe/Oslo", "europe/oslo"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("2020-10-17", "17/10/2020"),
        CLEAN.replace("2020-10-17", "10/17/2020"),
        CLEAN.replace("2020-10-17", "17.10.2020"),
        CLEAN.replace("2020-10-17", "17 Oct 2020"),
        CLEAN.replace("2020-10-17", '"October 17, 2020"'),
        CLEAN.replace("2020-10-17", "20201017"),
        CLEAN.replace("2020-10-19 22:30", "2020/10/19 10:30 PM"),
        CLEAN + "labels:\nsources:\n",
    ],
)
def test_ordinary_ways_of_saving_give_the_same_study(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("lambda", "lamda"), "model.lamda is not a setting. Did you mean lambda?"),
        (CLEAN.replace("0.001", "-1"), "model.lambda is '-1', but it must be a number (such as 0.5) at least 1e-06"),
        (CLEAN.replace("0.001", "nan"), "model.lambda is 'nan'"),
        (CLEAN.replace("2020-10-17", "01/10/2020"), "events[1].start: '01/10/2020' is ambiguous"),
        (CLEAN.replace("2020-10-17", "October 17"), "lacks a day, month or year"),
        (CLEAN.replace("22:30", "22:30 EST"), "Give an offset"),
        (CLEAN.replace("2020-10-17", "2020-10-27"), "events[1] ends (2020-10-19T22:30:00) before it starts"),
        (CLEAN.replace("start: 2020-10-17, ", ""), "events[1].start is missing"),
        (CLEAN.replace("Europe/Oslo", "Europe/Olso"), "Did you mean Europe/Oslo"),
        (CLEAN.replace("[RightParty]", "[]"), "camps.right.anchors is missing"),
        (CLEAN.replace("RightParty", "leftparty"), "both left and right"),
        (CLEAN.replace('"12"', "6.29697E+17"), "rounded"),
        (CLEAN.replace("blue", "#blue"), 'line 5: # starts a comment. Put it in quotes: "#blue"'),
        (CLEAN + "model: {alpha: 2}\n", "line 11: model is given twice"),
        (CLEAN + "labels: absent.csv\n", "labels: there is no file"),
        (CLEAN + "sources: {top: 2.5}\n", "sources.top is '2.5', but it must be a whole number"),
        (CLEAN + "sources: [top]\n", "sources is a list, but it must be a mapping"),
        (CLEAN.replace("{lambda: 0.001}", "{alpha: [1, 2, 3]}"), "a list of 2"),
        (CLEAN + "seed: " + "[" * 5000, "nested"),
        (CLEAN + "#" * 5_000_000, "too large"),
        (CLEAN.encode("cp1252"), "Save it as UTF-8"),
        ("just words", "is not a study file"),
    ],
    ids=lambda value: value[:40] if len(value) < 100 else "",
)
def test_a_wrong_study_is_refused_before_any_work(tmp_path, content, message):
    file = tmp_path / "study.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert message in polilean("run", "-c", file, code=2).stderr
    assert not (tmp_path / "work").exists()


def test_set_overrides_and_adds_keys(tmp_path):
    study = load(tmp_path, CLEAN, "model.lambda=0.5", "sources.relations=[follow, Reply]", "model.refine=[]")
    assert (study.model.lambda_, study.sources.relations, study.model.refine) == (0.5, ("follow", "reply"), ())
    with pytest.raises(StudyError, match="gives no value"):
        load(tmp_path, CLEAN, "model.lambda")


def test_a_bare_end_date_is_included_and_an_end_time_is_not():
    study = Study(timezone="Europe/London")
    # The clocks went back on 25 October, so that day lasted 25 hours.
    assert study.window("2020-10-25", "2020-10-25") == (
        datetime(2020, 10, 24, 23, tzinfo=UTC),
        datetime(2020, 10, 26, 0, tzinfo=UTC),
    )
    assert study.window("2020-10-01T09:00:00-04:00", "2020-10-01T22:30:00") == (
        datetime(2020, 10, 1, 13, tzinfo=UTC),
        datetime(2020, 10, 1, 21, 30, tzinfo=UTC),
    )


@given(st.dates(date(2006, 1, 1), date(2035, 1, 1)), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d %B %Y", "%Y.%m.%d"]))
def test_a_date_is_read_right_or_refused(tmp_path_factory, day, spelling):
    try:
        study = load(tmp_path_factory.getbasetemp(), CLEAN, f"filter.start={day:{spelling}}")
    except StudyError as error:
        assert "ambiguous" in str(error) and day.day <= 12 and "/" in spelling
    else:
        assert study.filter.start == day.isoformat()


def test_a_stage_cannot_read_a_setting_that_it_does_not_declare():
    seen = Study().only(["model.lambda"])
    assert seen.model.lambda_ == "auto"
    for read in (lambda: seen.model.alpha == "auto", lambda: list(seen.events), lambda: seen.sources.top):
        with pytest.raises(LookupError, match="without declaring"):
            read()


def test_every_setting_is_in_the_docs():
    def keys(section, prefix=""):
        for name, value in section.items():
            yield from keys(value, f"{prefix}{name}.") if value and isinstance(value, dict) else [prefix + name]

    docs = "\n".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    names = {key: key.rpartition(".")[2] for key in keys(Study().as_written())}
    assert [key for key, name in names.items() if not re.search(rf"`([\w.*<>]+\.)?{name}`", docs)] == []


def test_set_changes_one_section_although_an_alias_shares_it(tmp_path):
    file = tmp_path / "study.yaml"
    file.write_text("camps:\n  left: &same {anchors: [one]}\n  right: *same\n")
    camps = load_study(file, ["camps.right.anchors=[other]"]).camps
    assert (camps["left"].anchors, camps["right"].anchors) == (("one",), ("other",))
