from collections import Counter

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED, needs_shared, read_csv

from polilean_cli.errors import PolileanError
from polilean_cli.study.camp_words import CampWords
from polilean_cli.study.labels import read_handles, read_labels

LONG_ID = "819992522109894658"
BRITISH = {
    "con": "Conservatives",
    "dup": "Democratic Unionist Party",
    "lab": "The Labour Party",
    "ld": "Liberal Democrats",
    "scots": "Scottish National Party",
    "sinn_fein": "Sinn Féin",
}
SWEDISH = {"c": "Centre Party", "l": "Liberals", "m": "Moderates", "v": "Left Party"}
REFERENDUM = {"leave": "Leave", "remain": "Remain"}


def labels(file, left="Democrats", right="Republicans"):
    return read_labels(file, {"left": left, "right": right})


def sides(save, words, *camps):
    rows = [["handle", "side"], *([f"a{number}", word] for number, word in enumerate(words))]
    return labels(save(rows), *camps).table["side"].to_pylist()


def test_every_way_of_saving_gives_the_same_labels(save, way):
    rows = [
        ["user_id", "handle", "side", "score", "type"],
        ["11", "@HarbourWire", "Left", "-0.5", "média, radio"],
        [LONG_ID, "", "right", "", ""],
        ["", "quiet_otter", "", "0.25", "pundit"],
    ]
    assert labels(save(rows, way)).table.drop_columns("camp").to_pylist() == [
        {"user_id": "11", "handle": "HarbourWire", "side": -1, "score": -0.5, "type": "média, radio"},
        {"user_id": LONG_ID, "handle": None, "side": 1, "score": None, "type": None},
        {"user_id": None, "handle": "quiet_otter", "side": None, "score": 0.25, "type": "pundit"},
    ]


@pytest.mark.parametrize(
    ("words", "camps", "expected"),
    [
        (["D", "R", "I"], (), [-1, 1, 0]),
        (["l", "r", "n"], (), [-1, 1, 0]),
        (["L", "C", "N"], (), [-1, 1, 0]),
        (["L", "C"], (), [-1, 1]),
        (["L", "C", "R"], (), [-1, 0, 1]),
        (["Democrat", "GOP", "republicans.", "Dem", "n/a"], (), [-1, 1, 1, -1, None]),
        (["-1", "0", "+1", "1.0", "−1"], (), [-1, 0, 1, 1, -1]),
        (["G", "D"], ("Gauche", "Droite"), [-1, 1]),
        (["Labor", "Liberal"], ("Labor", "Liberal Party"), [-1, 1]),
        (["Republican", "Unionists"], ("Republicans", "Unionists"), [-1, 1]),
    ],
)
def test_words_and_letters_for_a_side(save, words, camps, expected):
    assert sides(save, words, *camps) == expected


@pytest.mark.parametrize(
    ("words", "camps", "message"),
    [
        (["R", "L"], ("Radicals", "Liberals"), "line 2.*'R' is ambiguous here: it could mean left or right"),
        (["L", "C", "R", "N"], (), "line 3.*'C' is ambiguous here: it could mean neutral or right"),
        (["1", "0"], (), "line 3.*0 could be left or neutral"),
        (["Labor", "Liberal"], ("Labor", "Coalition"), "line 3.*ambiguous"),
        (["Democrat"], ("Greens", "Christian Democrats"), "line 2.*could mean left or right"),
        (["left", "rihgt"], (), "line 3.*'rihgt' is not a side. Did you mean right"),
    ],
)
def test_a_side_is_never_guessed(save, words, camps, message):
    with pytest.raises(PolileanError, match=message):
        sides(save, words, *camps)


@pytest.mark.parametrize(
    "text",
    [
        "handle,coder,side\nAb,1,L\ncd,1,C\n@AB,2,L\nCD,2,N\nab,3,C\nab,1,L\n",
        "handle,side\nAb,L\ncd,C\nab,L\ncd,N\nab,C\n",
        "handle,Coder 1,Coder 2,Coder 3\nAb,L,L,C\ncd,C,N\n",
        "handle,side_a,side_b,side_c\nAb,L,L,C\ncd,C,,N\n",
    ],
)
def test_coders_as_rows_or_columns_are_averaged(save, text):
    read = labels(save(text))
    assert read.table.column_names == ["user_id", "handle", "side", "score", "camp"]
    assert read.table["side"].to_pylist() == pytest.approx([-1 / 3, 1 / 2])
    assert read.votes.tolist() == [[2, 1, 0, 0], [0, 1, 1, 0]]
    assert read.table["camp"].to_pylist() == ["left", None]


def test_a_row_with_only_the_handle_joins_the_row_with_the_id(save):
    read = labels(save("user_id,handle,side\n,AB,left\n7,ab,neutral\n"))
    assert read.table.to_pylist() == [{"user_id": "7", "handle": "AB", "side": -0.5, "score": None, "camp": None}]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("123.0", ("123", None)),
        ("1.2345678E+07", ("12345678", None)),
        ("12,345,678", ("12345678", None)),
        (f'="{LONG_ID}"', (LONG_ID, None)),
        (f"'{LONG_ID}", (LONG_ID, None)),
        (f"{LONG_ID}.0", (LONG_ID, None)),
        ("１２３", ("123", None)),
        ("'@HarbourWire", (None, "HarbourWire")),
        ("@360", (None, "360")),
        ("https://x.com/HarbourWire?lang=en", (None, "HarbourWire")),
        ("did:plc:abc123", ("did:plc:abc123", None)),
        ("otter.bsky.social", (None, "otter.bsky.social")),
    ],
)
def test_spellings_of_an_account(save, cell, expected):
    assert tuple(read_handles(save([["account"], [cell]])).to_pylist()[0].values()) == expected


@pytest.mark.parametrize(
    "ids", [["8.19993E+17"], ["1.06850E+09"], ["819992522109894656.0"], ["1347085867584790000", "1348560158264320000"]]
)
def test_a_rounded_id_is_refused_unless_a_handle_stands_in(save, ids):
    with pytest.raises(PolileanError, match=r"line 2: .* has rounded"):
        read_handles(save([["user_id"], *([cell] for cell in ids)]))
    with_handles = read_handles(save([["user_id", "handle"], *([cell, f"a{n}"] for n, cell in enumerate(ids))]))
    assert with_handles.to_pylist()[0] == {"user_id": None, "handle": "a0"}


def test_a_long_id_that_happens_to_end_in_zeros_is_kept(save):
    ids = ["1347085867584790000", LONG_ID]
    assert read_handles(save([["user_id"], *([cell] for cell in ids)]))["user_id"].to_pylist() == ids


def test_decimal_commas_groups_in_another_case_and_a_row_of_totals(save):
    table = labels(save("handle;score;type\na;-0,5;Media\nb;1,125;media\nc;−1;media\nTotal;-0,375;\n")).table
    assert table["score"].to_pylist() == [-0.5, 1.125, -1]
    assert table["type"].to_pylist() == ["media"] * 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('handle,note,score\na,"two\nlines",0.5\nb,,high\n', "line 4: score 'high' is not a plain number"),
        ("handle;score\na;0.5\nb;1,250\n", "line 3: score '1,250'"),
        ("handle,score\na,0,5\n", "line 2: the row has 3 cells"),
        ('handle,side\n"a,left\nb,right\n', "line 2: a quote is not closed"),
        ("handle,side,Side\na,left,left\n", "two columns are named side"),
        ("handle,coder,side\na,1,left\na,1,right\n", "line 3: coder 1 gave this account another side"),
        ("handle,side\n,left\n", "line 2: the row names no account"),
        ("hnadle,party\na,left\n", "Did you mean handle"),
        ("name,side\na,left\n", "Add a column handle or user_id"),
        ("handle,side\n", "no rows"),
        ("", "is empty"),
        ("handle,type\na,x\nb,média\n".encode("cp1252"), "line 3 is not UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_line(save, content, message):
    with pytest.raises(PolileanError, match=message):
        labels(save(content))


def test_a_workbook_is_refused_with_the_remedy(save):
    with pytest.raises(PolileanError, match="Save the sheet as CSV"):
        labels(save(b"PK\x03\x04", name="labels.xlsx"))


@needs_shared
def test_the_congress_labels_are_read_with_their_misspelt_handle():
    read = labels(SHARED / "congress-2020" / "labels.csv")
    assert read.votes.sum(axis=0).tolist() == [793, 921, 0, 0]
    assert read.table.column_names[5:] == ["ideal_point", "type", "state"]


@pytest.mark.parametrize("side", ["side", "side_1", "coder_anna", "side_anna"])
@pytest.mark.parametrize(
    ("column", "value"),
    [("predicted_side", "right"), ("side_confidence", "1"), ("side_prob", "0.9"), ("coder_confidence", "1")],
)
def test_a_column_about_the_side_is_no_vote(save, side, column, value):
    read = labels(save([["handle", side, column], ["quiet_otter", "left", value]]))
    assert read.votes.tolist() == [[1, 0, 0, 0]]
    assert read.table.select(["side", column]).to_pylist() == [{"side": -1, column: value}]


def test_beside_a_plain_side_no_unknown_column_is_a_vote(save):
    others = ["spouse_side", "side_2016", "side_n", "rater_agree", "coder_party"]
    read = labels(
        save([["handle", "side", *others], ["quiet_otter", "left", "right", "right", "1", "1", "Republican"]])
    )
    assert read.votes.tolist() == [[1, 0, 0, 0]]


@pytest.mark.parametrize(
    "coders",
    ["coder_mary_ann coder_bo", "coder_p coder_q", "side_jp side_m", "coder_anna coder_anna_2", "side_1 rater2"],
)
def test_coders_may_have_any_names(save, coders):
    read = labels(save([["handle", "side", *coders.split()], ["quiet_otter", "", "left", "right"]]))
    assert read.votes.tolist() == [[1, 1, 0, 0]]


def test_two_columns_that_could_each_be_the_side_are_refused(save):
    with pytest.raises(PolileanError, match="any of true_side, gpt_side could hold the side"):
        labels(save([["handle", "true_side", "gpt_side"], ["quiet_otter", "left", "right"]]))


def camps_of(save, words, camps):
    rows = [["handle", "side"], *([f"a{number}", word] for number, word in enumerate(words))]
    return read_labels(save(rows), camps).table["camp"].to_pylist()


@pytest.mark.parametrize(
    ("camps", "meanings"),
    [
        (BRITISH, {"LAB": "lab", "labour": "lab", "Conservative Party": "con", "Tories": "con"}),
        (BRITISH, {"Lib Dems": "ld", "Liberal": "ld", "SNP": "scots", "sinn-fein": "sinn_fein", "D.U.P.": "dup"}),
        (BRITISH, {"Other": "other", "others": "other", "neutral": None, "Moderate": None, "n/a": None}),
        (SWEDISH, {"Moderate": "m", "Liberal": "l", "centre": "c", "L": "l", "left party": "v"}),
        ({"a": "Die Grünen", "b": "The Left", "na": "New Alliance"}, {"Gruene": "a", "left": "b", "NA": "na"}),
        ({"a": "Liberals", "b": "Liberal Democrats"}, {"Liberal": "a", "liberal democrat": "b"}),
        ({"centre": "Centre", "left": "Left", "right": "Right"}, {"centre": "centre", "Left": "left"}),
        ({"left": "Social Democrats", "right": "Moderates"}, {"Moderate": "right", "other": "other", "-1": "left"}),
    ],
)
def test_a_camp_is_read_by_its_key_or_name(save, camps, meanings):
    assert camps_of(save, meanings, camps) == list(meanings.values())


@pytest.mark.parametrize(
    ("camps", "word", "message"),
    [
        (BRITISH, "Democrat", "could mean dup or ld"),
        (BRITISH, "Green", "not a camp.* or other for none of the camps"),
        (BRITISH, "Labuor", "not a camp. Did you mean"),
        (SWEDISH, "centrist", "could mean c or neutral"),
        (SWEDISH, "left", "not a camp"),
        ({"a": "Liberal Alliance", "b": "Liberal Democrats"}, "Liberal", "could mean a or b"),
        ({"a": "B", "b": "C", "c": "D"}, "b", "could mean a or b"),
        ({"cd": "CD", "vvd": "VVD"}, "CDS", "not a camp"),
        *((REFERENDUM, word, "not a camp") for word in ("left", "right", "-1", "0", "1", "L", "R", "liberal")),
    ],
)
def test_a_camp_is_never_guessed(save, camps, word, message):
    with pytest.raises(PolileanError, match=f"line 2.*{message}"):
        camps_of(save, [word], camps)


@given(st.lists(st.text("aelsu", min_size=1, max_size=5), min_size=2, max_size=20, unique=True))
def test_a_key_means_its_own_camp_however_like_the_others(keys):
    words = CampWords(keys, {key: key.title() for key in keys})
    assert [words.read(key.upper()) for key in keys] == list(range(len(keys)))


def test_the_camp_is_what_most_coders_said_and_only_two_camps_have_a_side(save):
    file = save(
        "handle,side_1,side_2,side_3\na,remain,remain,leave\nb,leave,remain,\nc,other,other,leave\n"
        "d,neutral,neutral,leave\ne,leave,leave,other\nf,,,\n"
    )
    two, three = read_labels(file, REFERENDUM), read_labels(file, REFERENDUM | {"stay_home": "Abstain"})
    assert two.table["camp"].to_pylist() == ["remain", None, "other", None, "leave", None]
    assert two.table["side"].to_pylist() == [1 / 3, 0, None, -1 / 3, -1, None]
    assert (three.table["camp"], three.table["side"].null_count) == (two.table["camp"], 6)
    assert three.votes.sum(axis=0).tolist() == [6, 3, 0, 2, 3]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("handle,camp\na,Leave\n", {"camp": "leave"}),
        ("handle,side,camp\na,remain,Leave\n", {"camp": "remain", "camp_as_written": "Leave"}),
        ("handle,score,camp\na,1,rebels\n", {"camp": None, "camp_as_written": "rebels"}),
    ],
)
def test_a_column_camp_is_the_label_or_is_kept(save, text, expected):
    table = read_labels(save(text), REFERENDUM).table
    assert table.select(table.column_names[4:]).to_pylist() == [expected]


@needs_shared
def test_the_labels_of_seven_studies_of_parties_are_read():
    studies = sorted((SHARED / "parties").glob("*/study.yaml"))
    assert len(studies) == 7
    for study in studies:
        camps = {key: camp["name"] for key, camp in yaml.safe_load(study.read_bytes())["camps"].items()}
        file = study.with_name("labels.csv")
        read = read_labels(file, camps).table["camp"].drop_null().to_pylist()
        assert Counter(read) == Counter(row["side"] for row in read_csv(file) if row["side"])


def test_parties_that_the_study_leaves_out_count_as_other_but_a_slip_is_still_refused(save):
    words = ["Labour", *["Green"] * 5, "Alliance"]
    assert camps_of(save, words, BRITISH)[1:] == ["other"] * 6
    with pytest.raises(PolileanError, match="Labuor"):
        camps_of(save, [*words, *["Labuor"] * 5], BRITISH)
