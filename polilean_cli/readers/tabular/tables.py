"""Tweets in a CSV file, a Parquet file or a workbook."""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from polilean_cli.errors import PolileanError
from polilean_cli.readers.files import UNKNOWN
from polilean_cli.readers.names import MAIN_FIELDS, Names
from polilean_cli.readers.sink import Sink
from polilean_cli.readers.tabular.convert import Converter
from polilean_cli.readers.tabular.exports import export_of
from polilean_cli.tables.files import TableFile, parquet_table, text_table
from polilean_cli.tables.layout import DELIMITERS, Layout, find_header, head_lines, split_line
from polilean_cli.tables.lists import cells_in, list_table

NAME = "table"
# A cell of a first line that is no column's name: a number, a link or a sentence.
_VALUE = re.compile(r"\d{5}|\d:\d\d|://|^@\w+ |^.{61}")


def read_table(file: Path, names: Names, sink: Sink) -> None:
    """Raises PolileanError if the file is no table of tweets."""
    table = parquet_table(file) or _text_table(file, names)
    # Of two columns of one name, the first is the tweet's and the second its author's.
    places = {name: table.names.index(name) for name in table.names if names.leads_on(name)}

    def whole_column(name: str) -> Iterator[pa.Array]:
        if name in places:
            yield from (rows.columns[places[name]] for rows in table.read([places[name]], lambda *_: None))

    converter = Converter(names, sink, export_of(table.names), whole_column)
    converter.choice.see(table.names)
    _read_rows(table, places, converter, names, sink)
    converter.close()


def _read_rows(table: TableFile, places: dict[str, int], converter: Converter, names: Names, sink: Sink) -> None:
    unreadable, tweets, is_empty = sink.tally.unreadable, 0, True
    sink.pack()
    for rows in table.read(places.values(), sink.reject) if places else ():
        if len(rows.lines):
            is_empty = False
            tweets += converter.add({name: rows.columns[place] for name, place in places.items()}, rows.lines)
    if is_empty and not any("text" in names.fields(name) for name in places):
        converter.choice.require_tweets()
    if not tweets and sink.tally.unreadable > unreadable:
        raise PolileanError(f"none of its rows can be read. The first: {sink.tally.first_reason}")
    sink.credit(NAME, tweets)


def read_workbook(file: Path, names: Names, sink: Sink) -> None:
    """Every sheet that holds tweets. Raises PolileanError if none does."""
    from polilean_cli.tables.workbooks import sheets_as_csv

    sheet, refusals, before = file.with_name("sheet"), {}, sink.tally.tweets
    for name in sheets_as_csv(file, sheet):
        try:
            read_table(sheet, names, sink)
        except PolileanError as error:
            refusals[name] = str(error)
    if refusals and sink.tally.tweets == before:
        raise PolileanError("in sheet {}, {}".format(*next(iter(refusals.items()))))
    if refusals:
        sink.tally.mismatch = "sheet {} was not read, since {}".format(*next(iter(refusals.items())))


def _text_table(file: Path, names: Names) -> TableFile:
    """The header is the line that names the most fields. Without one, the columns go by their numbers."""

    def fit(header: list[str]) -> int:
        return len({name for name in header if not name.isdigit() and names.fields(name).intersection(MAIN_FIELDS)})

    is_numbered = bool(names.mapped) and all(column.isdigit() for column in names.mapped.values())
    number, line = next(((number, line) for number, line in enumerate(head_lines(file)) if line.strip()), (0, ""))
    listed = cells_in(line)
    layout = None if listed else find_header(file, fit)
    if layout and (fit(layout.names) > 1 or (layout.skip == 1 and not is_numbered)):
        return text_table(layout)
    delimiter = "\t" if "\t" in line else max(DELIMITERS, key=lambda mark: len(split_line(line, mark)))
    cells = listed or split_line(line, delimiter)
    if len(cells) < 2:
        raise PolileanError(UNKNOWN)
    if not is_numbered and any(map(_VALUE.search, cells)):
        raise PolileanError(
            f"it has {len(cells)} columns and no header. Add one, or give the columns' numbers in the study file, "
            "as in  ingest: {columns: {id: 1, created_at: 2, handle: 3, text: 4}}"
        )
    header = tuple(str(place + 1) for place in range(len(cells))) if is_numbered else cells
    layout = Layout(file, delimiter, number + (not is_numbered), header)
    return list_table(file, layout.names, layout.skip) if listed else text_table(layout)
