"""Tweets in a CSV file, a Parquet file or a workbook."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

import pyarrow as pa

from polilean_cli.errors import PolileanError
from polilean_cli.readers.files import UNKNOWN
from polilean_cli.readers.names import MAIN_FIELDS, Names
from polilean_cli.readers.sink import Sink
from polilean_cli.readers.tabular.convert import Converter
from polilean_cli.readers.tabular.exports import export_of
from polilean_cli.tables.files import TableFile, parquet_table, text_table
from polilean_cli.tables.layout import DELIMITERS, Layout, Source, find_header, head_lines, split_line
from polilean_cli.tables.lists import cells_in, list_table
from polilean_cli.tables.rows import Read

NAME = "table"
# A cell of a first line that is no column's name: a number, a link or a sentence.
_VALUE = re.compile(r"\d{5}|\d:\d\d|://|^@\w+ |^.{61}")


def read_table(file: Path, names: Names, sink: Sink) -> None:
    """Raises PolileanError if the file is no table of tweets."""
    TweetTable(parquet_table(file) or find_text_table(file, names), names).read(None, sink)


class TweetTable:
    def __init__(self, table: TableFile, names: Names) -> None:
        self._table, self._names = table, names
        # Of two columns of one name, the first is the tweet's and the second its author's.
        self._places = {name: table.names.index(name) for name in table.names if names.leads_on(name)}

    def read(self, first_stretch: Read | None, sink: Sink) -> None:
        """The first stretch, or else the whole table. Raises PolileanError if it holds no tweets."""
        converter, unreadable = self._converter(sink), sink.tally.unreadable
        tweets = self._convert(first_stretch or self._table.read, converter, sink)
        if not tweets and not any("text" in self._names.fields(name) for name in self._places):
            converter.choice.require_tweets()
        if not sum(tweets) and (tried := sink.tally.unreadable - unreadable):
            raise PolileanError(f"of {tried:,} rows tried, none can be read. The first: {sink.tally.first_reason}")
        sink.credit(NAME, sum(tweets))
        converter.close()

    def read_later(self, stretch: Read, sink: Sink) -> None:
        """A later stretch, whose columns are taken as the table's first rows decided."""
        converter = self._after_first_rows.copy_for(sink)
        sink.credit(NAME, sum(self._convert(stretch, converter, sink)))
        converter.close()

    @cached_property
    def _after_first_rows(self) -> Converter:
        unkept = Sink(lambda *_: None)
        converter = self._converter(unkept)
        self._convert(lambda places, reject: islice(self._table.read(places, reject), 1), converter, unkept)
        return converter

    def _converter(self, sink: Sink) -> Converter:
        converter = Converter(self._names, sink, export_of(self._table.names), self._whole_column)
        converter.choice.see(self._table.names)
        return converter

    def _whole_column(self, name: str) -> Iterator[pa.Array]:
        if (place := self._places.get(name)) is not None:
            yield from (rows.columns[place] for rows in self._table.read([place], lambda *_: None))

    def _convert(self, read: Read, converter: Converter, sink: Sink) -> list[int]:
        """Return how many tweets each batch of rows gave."""
        sink.pack()
        return [
            converter.add({name: rows.columns[place] for name, place in self._places.items()}, rows.lines)
            for rows in (read(self._places.values(), sink.reject) if self._places else ())
            if len(rows.lines)
        ]


def read_workbook(file: Path, names: Names, sink: Sink) -> None:
    """Every sheet that holds tweets. Raises PolileanError if none does."""
    from polilean_cli.tables.workbooks import sheets_as_csv

    sheet, refusals, before = file.with_name("sheet"), {}, sink.tally.tweets
    for number, name in enumerate(sheets_as_csv(file, sheet)):
        sink.sheet = number
        try:
            read_table(sheet, names, sink)
        except PolileanError as error:
            refusals[name] = str(error)
    if refusals and sink.tally.tweets == before:
        raise PolileanError("in sheet {}, {}".format(*next(iter(refusals.items()))))
    if refusals:
        sink.tally.mismatch = "sheet {} was not read, since {}".format(*next(iter(refusals.items())))


def find_text_table(file: Source, names: Names) -> TableFile:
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
