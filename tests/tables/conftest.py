import csv
import io

import pytest


def _text(rows, delimiter=",", **options):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return stream.getvalue()


WAYS_TO_SAVE = {
    "clean": lambda rows: _text(rows).encode(),
    "excel": lambda rows: _text(rows).replace("\n", "\r\n").encode("utf-8-sig"),
    "excel unicode text": lambda rows: _text(rows, "\t").replace("\n", "\r\n").encode("utf-16"),
    "old mac": lambda rows: _text(rows).replace("\n", "\r").encode(),
    "semicolons": lambda rows: b"sep=;\n" + _text(rows, ";").encode(),
    "all quoted": lambda rows: _text(rows, quoting=csv.QUOTE_ALL).encode(),
    "spaces after commas": lambda rows: _text(rows, "\a", quoting=csv.QUOTE_ALL).replace("\a", ", ").encode(),
    "title": lambda rows: b"Saved from user to user, 3 May\n\n" + _text(rows).encode(),
    "empty rows": lambda rows: _text([*rows[:2], [], [""] * len(rows[0]), ["  "], *rows[2:], []]).encode(),
    "capitals": lambda rows: _text([[f"{name.upper()} " for name in rows[0]], *rows[1:]]).encode(),
    "reversed": lambda rows: _text([row[::-1] for row in rows]).encode(),
    "pandas index": lambda rows: _text([[number or "", *row] for number, row in enumerate(rows)]).encode(),
    "two files joined": lambda rows: (
        _text(rows[:2]).encode("utf-8-sig") + _text(rows[:1] + rows[2:]).encode("utf-8-sig")
    ),
    "no last line end": lambda rows: _text(rows).encode()[:-1],
}


@pytest.fixture(params=WAYS_TO_SAVE)
def way(request):
    return request.param


@pytest.fixture
def save(tmp_path):
    """`save(content, way)` writes text as it is, or rows in one of the ways that people save a table."""

    def write(content, way="clean", name="table.csv"):
        file = tmp_path / name
        content = content.encode() if isinstance(content, str) else content
        file.write_bytes(content if isinstance(content, bytes) else WAYS_TO_SAVE[way](content))
        return file

    return write
