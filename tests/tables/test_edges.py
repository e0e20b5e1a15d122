import gzip
from datetime import UTC, datetime

import pytest

from polilean_cli.errors import PolileanError
from polilean_cli.readers.edge_columns import find_columns
from polilean_cli.readers.edges import read_edges
from polilean_cli.tables import rows

EVENING = datetime(2020, 10, 13, 21, 5, 9, tzinfo=UTC)


def read(file):
    """(from, to, count, time) of each link, with handles after an @; and the rejects by line."""
    rejects = {}
    batches = read_edges(find_columns(file, "follow"), "follow", rejects.__setitem__)
    links = [link for batch in batches for link in batch.to_pylist()]
    ends = [[link[f"{end}_id"] or f"@{link[f'{end}_handle']}" for end in ("from", "to")] for link in links]
    return [(*pair, link["count"], link["created_at"]) for pair, link in zip(ends, links, strict=True)], rejects


def test_every_way_of_saving_gives_the_same_links(save, way):
    table = [
        ["from", "to", "count", "time"],
        ["819992522109894658", "@HarbourWire", "3", "2020-10-13 21:05:09"],
        ["quiet_otter", "12.0", "", ""],
    ]
    expected = [("819992522109894658", "@HarbourWire", 3, EVENING), ("@quiet_otter", "12", 1, None)]
    assert read(save(table, way)) == (expected, {})


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n3,4\n",
        "1 2\n3   4\n",
        "# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n3\t4\n",
        "who;whom\n1;2\n3;4\n",
        "Source,Target,Type\n1,2,Directed\n3,4,Directed\n",
        "source,retweeter\n2,1\n4,3\n",
        "source,user_id\n2,1\n4,3\n",
        "liked\tuser_id\n2\t1\n4\t3\n",
        "tweet_id,retweeted_id,retweeted_user_id,user_id\n90,91,2,1\n92,93,4,3\n",
        "from,to,weight\n1,2,1.0\n5,6,0\n3,4,1\n",
    ],
)
def test_the_ends_are_found_by_name_or_by_order(save, text):
    assert read(save(text)) == ([("1", "2", 1, None), ("3", "4", 1, None)], {})


def test_without_a_header_the_first_handles_are_a_link_and_other_columns_show_what_they_are(save):
    assert read(save("ab,cd\nef,cd\n"))[0] == [("@ab", "@cd", 1, None), ("@ef", "@cd", 1, None)]
    assert read(save("ab cd 7 1602623109\n"))[0] == [("@ab", "@cd", 7, EVENING)]


def test_an_end_may_have_both_an_id_and_a_handle(save):
    columns = find_columns(save("from_id,from_handle,to_id,to_handle\n1,ab,8.2E+17,cd\n"), "follow")
    [batch] = read_edges(columns, "follow", pytest.fail)
    assert list(batch.to_pylist()[0].values()) == ["follow", "1", "ab", None, "cd", 1, None]


@pytest.mark.parametrize(
    "time",
    [
        *("1602623109", "1602623109.0", "1602623109000", "1602623109000000000", "1.602623109E+09"),
        *("2020-10-13T21:05:09Z", "2020-10-13T23:05:09+02:00", "2020/10/13 21:05:09", "2020-10-13 21:05:09 UTC"),
        *(
            "Tue Oct 13 21:05:09 +0000 2020",
            "13.10.2020 21:05:09",
            "10/13/2020 9:05:09 PM",
            "13 Oct 2020 17:05:09 -04:00",
        ),
    ],
)
def test_spellings_of_a_time(save, time):
    assert read(save(f"from,to,time\n1,2,{time}\n")) == ([("1", "2", 1, EVENING)], {})


def test_a_later_row_settles_the_order_of_day_and_month(save, monkeypatch):
    monkeypatch.setattr(rows, "_BLOCK_BYTES", 16)
    early = "from,to,time\n" + "1,2,01/02/2020\n" * 9
    assert read(save(early + "1,2,13/02/2020\n"))[0][0][3] == datetime(2020, 2, 1, tzinfo=UTC)
    assert read(save(early + "1,2,01/13/2020\n"))[0][0][3] == datetime(2020, 1, 2, tzinfo=UTC)
    links, rejects = read(save(early))
    assert not links
    assert "could be 2020-01-02 or 2020-02-01" in rejects[2]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("6.29697E+17,2,1,", "a spreadsheet has rounded"),
        ("1,NA,1,", "an account is missing"),
        ("1,two words,1,", "'two words' is not a handle"),
        ("1,2,0.5,", "'0.5' is not a plain whole number"),
        ("1,2,-3,", "'-3' is not a plain whole number"),
        ("1,2,1,44117.5", "neither a date nor seconds"),
        ("1,2,1,2020-02-31", "is not a date"),
        ("1,2", "2 cells where the table has 4"),
        ('1,"2,1,', "a quote is not closed"),
    ],
)
def test_a_bad_row_is_rejected_by_line_and_its_neighbours_kept(save, row, reason):
    links, rejects = read(save(f'from,to,count,time\n7,8,"1,200",\n{row}\n"9",8,1,\n'))
    assert links == [("7", "8", 1200, None), ("9", "8", 1, None)]
    assert list(rejects) == [3]
    assert reason in rejects[3]


def test_neither_a_faulty_first_row_nor_a_row_of_totals_passes_unseen(save):
    links, rejects = read(save("n/a\t2\t1\n3\t4\t1\n5\t6\t1\nTotal\t12\t3\n"))
    assert (len(links), sorted(rejects)) == (2, [1, 4])


def test_a_compressed_list_is_read_and_a_cut_one_refused(save):
    packed = gzip.compress("".join(f"{number},2\n" for number in range(999)).encode())
    assert len(read(save(packed, name="edges.csv.gz"))[0]) == 999
    with pytest.raises(PolileanError, match="cut short"):
        read(save(packed[:900], name="edges.csv.gz"))


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "not an edge list"), ("a,b,c\n1,2,3\n", "Name the columns"), ("1,2,3,4\n", "no header and 4 columns")],
)
def test_columns_that_cannot_be_told_apart_are_refused(save, text, message):
    with pytest.raises(PolileanError, match=message):
        read(save(text))
