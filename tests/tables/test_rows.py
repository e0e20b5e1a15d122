"""The row reader under damage, whatever the size of its blocks."""

import csv
import io
from functools import partial
from unittest import mock

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from polilean_cli.tables import rows
from polilean_cli.tables.cells import count_in
from polilean_cli.tables.layout import Layout

TEXTS = st.text('ab ,"\né\u2028', max_size=12).map(lambda text: f"<{text}>")


def read(folder, content, block, stretch=0):
    file = folder / "table.csv"
    file.write_bytes(b"id,text,end\n" + content)
    found, rejects = {}, {}
    with mock.patch.object(rows, "_BLOCK_BYTES", block):
        layout = Layout(file, ",", 1, ("id", "text", "end"))
        reads = rows.read_stretches(layout, stretch * block) if stretch else [partial(rows.read_rows, layout)]
        for batch in (batch for part in reads for batch in part(range(3), rejects.__setitem__)):
            cells = zip(*(column.to_pylist() for column in batch.columns.values()), strict=True)
            found |= zip(batch.lines.tolist(), cells, strict=True)
    return found, rejects


def written(row):
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL).writerow(row)
    return stream.getvalue()


@settings(max_examples=150)
@given(st.lists(st.tuples(TEXTS, st.booleans()), min_size=1, max_size=12), st.integers(1, 120))
def test_every_whole_row_comes_back_at_its_line_beside_rows_cut_inside_quotes(tmp_path_factory, records, block):
    content, whole, cut = "", {}, []
    for number, (text, damaged) in enumerate(records):
        line, row = content.count("\n") + 2, (f"n{number}", text, "end")
        if damaged:
            cut.append(line)
        else:
            whole[line] = row
        content += f'n{number},"cut here\n' if damaged else written(row)
    found, rejects = read(tmp_path_factory.getbasetemp(), content.encode(), block)
    assert found == whole
    assert sorted(rejects) == cut


@given(st.integers(40, 200), st.integers(1, 3))
def test_a_stray_quote_loses_no_row_where_two_stretches_meet(tmp_path_factory, block, stretch):
    """After the inch sign the quotes no longer pair up, so blocks end inside cells."""
    content = b'0,a 5" disk,end\n' + b"".join(b'%d,"two\nlines",end\n' % number for number in range(1, 40))
    found, rejects = read(tmp_path_factory.getbasetemp(), content, block, stretch)
    assert found == {2: ("0", 'a 5" disk', "end")} | {2 * n + 1: (str(n), "two\nlines", "end") for n in range(1, 40)}
    assert not rejects


@given(st.binary(max_size=60), st.integers(1, 40))
def test_any_bytes_leave_the_rows_before_them_alone(tmp_path_factory, noise, block):
    found, _ = read(tmp_path_factory.getbasetemp(), b"1,a,end\n" + noise, block)
    assert found[2] == ("1", "a", "end")


def test_a_huge_line_and_a_quote_that_never_closes_cost_one_row_each(tmp_path, monkeypatch, request):
    request.addfinalizer(partial(csv.field_size_limit, csv.field_size_limit()))
    monkeypatch.setattr(rows, "MAX_ROW_BYTES", 1000)
    content = b"1," + b"x" * 9000 + b',end\n2,"open\n' + b"3,a,end\n" * 500
    found, rejects = read(tmp_path, content, 300)
    assert list(found) == list(range(4, 504))
    assert list(rejects) == [2, 3]
    assert "over the limit" in rejects[2]


@given(st.lists(st.none() | st.text("a#…é\u2027\ufffd", max_size=5)), st.sampled_from("#…\ufffd"), st.integers(0, 3))
def test_a_sign_is_counted_in_each_cell_of_a_slice(texts, sign, start):
    counted = count_in(pa.array(["#…", *texts, "…#"], pa.string())[start : len(texts) + 1], sign)
    assert counted.tolist() == [(text or "").count(sign) for text in ["#…", *texts][start:]]
