"""A coding sheet: random sources, with what the paper's judges saw of them (section 5.1) and no scores."""

import csv
import io
import itertools
import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import pyarrow as pa

from polilean_cli.corpus.accounts import match_accounts
from polilean_cli.corpus.labels import SHEET_PROFILE, SHEET_TWEETS
from polilean_cli.diagnostics import log
from polilean_cli.pipeline.files import replacing
from polilean_cli.store.erasure import Erased
from polilean_cli.tables.arrow import write_csv
from polilean_cli.tables.layout import Layout, find_header
from polilean_cli.tables.sql import Connection, register
from polilean_cli.tables.values import is_id

_NOT_A_WORD = re.compile(r"[^A-Za-z0-9]+")


def write_sheet(db: Connection, size: int, seed: int, folder: Path) -> Path:
    """Under a name that no file has yet, since an earlier sheet may have been filled in."""
    sheet = _sheet(db, size, seed)
    if len(sheet) < size:
        log.warning("The study has only %d sources apart from its anchors, so the sheet holds them all.", len(sheet))
    file = _free_name(folder)
    with replacing(file) as aside:
        write_csv(sheet, aside)
    return file


def _free_name(folder: Path) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    names = itertools.chain(["coding-sheet.csv"], (f"coding-sheet-{number}.csv" for number in itertools.count(2)))
    return next(folder / name for name in names if not (folder / name).exists())


def _sheets_in(folder: Path) -> dict[Path, Layout]:
    """Coders may have renamed a sheet, or deleted some of its columns."""

    def layout(file: Path) -> Layout | None:
        marks = {SHEET_PROFILE, *SHEET_TWEETS, *(("handle", "user_id") if file.stem.startswith("coding-sheet") else ())}
        return find_header(file, lambda names: len(marks.intersection(names)))

    return {file: found for file in sorted(folder.glob("*.[ct]sv")) if (found := layout(file))}


def move_sheets(results: Path, target: Path, labels: Path | None) -> None:
    """Take the sheets out of a folder of results, but for one that the study reads as its labels."""
    for file in _sheets_in(results):
        if labels and labels.resolve() == file.resolve():
            log.warning("%s names accounts. Move it out of the results, and change `labels` to match.", file)
            continue
        target.mkdir(mode=0o700, exist_ok=True)
        moved = file.rename(_free_name(target) if (target / file.name).exists() else target / file.name)
        log.warning("%s names accounts, so it was moved to %s.", file.name, moved)


def scrub_sheets(folders: Iterable[Path], erased: Erased, texts: Iterable[pa.ChunkedArray]) -> dict[Path, bytes]:
    """New content for each sheet that shows an erased account or one of these texts. All other cells stay."""
    found = (pair for folder in folders for pair in _sheets_in(folder).items())
    sheets = {(file, sheet): _read(file, sheet.delimiter) for file, sheet in found} if erased else {}
    shown = {_letters(cell) for _, rows in sheets.values() for row in rows for cell in row}
    gone = (
        {key for some in texts for key in map(_letters, some.drop_null().to_pylist()) if key in shown} if shown else ()
    )
    changed = {}
    for (file, sheet), (encoding, rows) in sheets.items():
        kept = rows[: sheet.skip] + [
            [_scrubbed(name, cell, erased, gone) for name, cell in zip(_names(sheet), row, strict=False)]
            for row in rows[sheet.skip :]
            if not _is_about(erased, dict(zip(sheet.names, row, strict=False)))
        ]
        if kept != rows:
            text = io.StringIO()
            csv.writer(text, delimiter=sheet.delimiter).writerows(kept)
            changed[file] = text.getvalue().encode(encoding, "surrogateescape")
    return changed


def _read(file: Path, delimiter: str) -> tuple[str, list[list[str]]]:
    """The encoding and every cell. Bytes of another code page pass through unchanged."""
    content = file.read_bytes()
    encoding = json.detect_encoding(content)
    text = io.StringIO(content.decode(encoding, "surrogateescape"), newline="")
    return encoding, list(csv.reader(text, delimiter=delimiter))


def _names(sheet: Layout) -> Iterable[str]:
    """A coder may have written beyond the last column."""
    return itertools.chain(sheet.names, itertools.repeat(""))


def _letters(text: str) -> str:
    """What is left of a text whichever code page a spreadsheet saved it in, unless that is too little to tell by."""
    letters = _NOT_A_WORD.sub("", text)
    return letters if 2 * len(letters) > len(text) else "".join(text.split()).removeprefix("'")


def _is_about(erased: Erased, row: dict[str, str]) -> bool:
    """The sheet gives an id only where the handle would lead to another account."""
    user_id, handle = (row.get(name, "").strip().lstrip("'@") for name in ("user_id", "handle"))
    return erased.names(user_id if is_id(user_id) else handle)


def _scrubbed(column: str, cell: str, erased: Erased, gone: Collection[str]) -> str:
    if column not in SHEET_TWEETS:
        return cell if column in ("user_id", "handle", "side", SHEET_PROFILE) else erased.redact(cell)
    return "" if _letters(cell) in gone else erased.without_mentions(cell) or ""


def _sheet(db: Connection, size: int, seed: int) -> pa.Table:
    # A hash as the shuffle: a larger sample then begins with the smaller one, and so extends finished work.
    drawn = db.sql(f"""
        SELECT account, user_id, handle FROM sources WHERE anchor = 0 AND known = 0
        ORDER BY md5(concat({seed}, ' ', account)) LIMIT {size}""").to_arrow_table()
    accounts, user_ids, handles = (column.to_pylist() for column in drawn.columns)
    by_handle = match_accounts(db, [None] * len(handles), handles)
    register(db, "drawn", drawn)
    tweets = _random_tweets(db, seed)
    columns = {
        # A spreadsheet would round a long id on saving, so it is given only where the handle will not do.
        "user_id": [
            None if found == account else user_id
            for account, found, user_id in zip(accounts, by_handle, user_ids, strict=True)
        ],
        "handle": handles,
        "side": [None] * len(accounts),
        SHEET_PROFILE: list(map(_profile, user_ids, handles)),
    }
    shown = itertools.zip_longest(*(tweets.get(account, []) for account in accounts))
    return pa.table(
        {
            name: pa.array(cells, pa.string())
            for name, cells in (*columns.items(), *zip(SHEET_TWEETS, shown, strict=False))
        }
    )


def _random_tweets(db: Connection, seed: int) -> dict[int, list[str]]:
    """Retweets count as their author's, since an archive often holds a source's words only there."""
    rows = db.execute(f"""
        WITH written AS (
            SELECT text, CASE WHEN is_own THEN account ELSE account_key(retweeted_user_id, retweeted_handle) END AS key
            FROM tweets WHERE (is_own OR is_retweet) AND trim(text) <> ''
        ), texts AS (
            SELECT DISTINCT drawn.account, trim(regexp_replace(text, '\\s+', ' ', 'g')) AS text
            FROM written LEFT JOIN aliases ON alias = key JOIN drawn ON drawn.account = coalesce(aliases.account, key)
        )
        SELECT account, min_by(text, md5(concat({seed}, ' ', text)), {len(SHEET_TWEETS)})
        FROM texts GROUP BY account""")
    return dict(rows.fetchall())


def _profile(user_id: str | None, handle: str | None) -> str | None:
    if user_id and user_id.startswith("did:"):
        return f"https://bsky.app/profile/{user_id}"
    return f"https://x.com/{handle}" if handle else None
