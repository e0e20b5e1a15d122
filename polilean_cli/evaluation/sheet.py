"""A coding sheet: random sources, with what the paper's judges saw of them (section 5.1) and no scores."""

import itertools
from pathlib import Path

import pyarrow as pa

from polilean_cli.corpus.accounts import match_accounts
from polilean_cli.corpus.labels import SHEET_PROFILE, SHEET_TWEETS
from polilean_cli.diagnostics import log
from polilean_cli.pipeline.files import replacing
from polilean_cli.tables.arrow import write_csv
from polilean_cli.tables.sql import Connection, register


def write_sheet(db: Connection, size: int, seed: int, folder: Path) -> Path:
    """Under a name that no file has yet, since an earlier sheet may have been filled in."""
    sheet = _sheet(db, size, seed)
    if len(sheet) < size:
        log.warning("The study has only %d sources apart from its anchors, so the sheet holds them all.", len(sheet))
    folder.mkdir(mode=0o700, exist_ok=True)
    names = itertools.chain(["coding-sheet.csv"], (f"coding-sheet-{number}.csv" for number in itertools.count(2)))
    file = next(folder / name for name in names if not (folder / name).exists())
    with replacing(file) as aside:
        write_csv(sheet, aside)
    return file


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
