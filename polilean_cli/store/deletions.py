"""What the dumps' own notices delete or hide, once they are put in order of time."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from polilean_cli.pipeline.workers import Resources
from polilean_cli.store.catalogue import Segment, Store
from polilean_cli.store.erasure import FOREVER, NOTICES, Erased

# By table, the columns that can name something deleted: the post and the post that it carries, then their authors.
_POSTS = {"tweets": ("id", "retweeted_id"), "links": ("id",), "handles": ()}
_ACCOUNTS = {"tweets": ("user_id", "retweeted_user_id"), "links": ("from_id",), "handles": ("user_id",)}


def find_deleted(resources: Resources, store: Store, segments: Sequence[Segment]) -> dict[str, Erased]:
    """By the name of each segment that the notices touch."""
    by_table = {
        table: [segment for segment in segments if segment.table == table and segment.rows]
        for table in (*_POSTS, "deletions")
    }
    if not (notices := by_table.pop("deletions")):
        return {}
    from polilean_cli.tables.sql import parquet, register, scalar

    found = {}
    with resources.database() as db:
        db.execute(f"CREATE TEMP TABLE deleted AS {_in_force(parquet(map(store.file, notices)))}")
        if scalar(db, "SELECT count(*) FROM deleted WHERE subject IS NULL"):
            register(db, "pruned", pa.table({"id": Erased.load(store.ledger).posts.field("id")}))
            tweets = [store.file(segment) for segment in by_table["tweets"]]
            stored = f"UNION ALL SELECT unnest([id, retweeted_id, edit_of]) FROM {parquet(tweets)}" if tweets else ""
            db.execute(_settle_subjects(f"FROM pruned {stored}"))
        if edited := [segment for segment in by_table["tweets"] if segment.has_duplicates]:
            db.execute(_with_all_versions(parquet(map(store.file, edited))))
        has_accounts = bool(scalar(db, "SELECT count(*) FROM deleted WHERE subject = 'account'"))
        for table, chosen in by_table.items():
            columns = {"post": _POSTS[table], "account": _ACCOUNTS[table] if has_accounts else ()}
            if chosen and any(columns.values()):
                hits = pa.table(db.sql(_hits(parquet(map(store.file, chosen)), columns)))
                for number, *lists in zip(*hits.columns, strict=True):
                    found[chosen[number.as_py()].name] = Erased(*(some.values.cast(NOTICES) for some in lists))
    return found


def _in_force(notices: str) -> str:
    """The id, subject and `until` of each final deletion, and of each state that no later notice undoes.

    Rows from format 1 have nothing but the id.
    """
    return f"""
        WITH notices AS (
            SELECT id, coalesce(subject, CASE WHEN state IS NULL THEN if(id LIKE 'did:%', 'account', 'post') END)
                AS subject, state, coalesce(is_undone, false) AS is_undone, epoch_ms(noticed_at) AS moment
            FROM {notices}),
        undone AS (SELECT id, state, max(coalesce(moment, 0)) AS moment FROM notices WHERE is_undone GROUP BY ALL)
        SELECT id, subject, max(coalesce(moment, {FOREVER})) AS until
        FROM (FROM notices WHERE NOT is_undone) AS notice ANTI JOIN undone
            ON notice.id = undone.id AND notice.state = undone.state AND undone.moment > coalesce(notice.moment, 0)
        GROUP BY id, subject"""


def _settle_subjects(post_ids: str) -> str:
    """Early ids of tweets and of users overlap, so an id is taken for an account's only if no known post has it."""
    return f"""
        UPDATE deleted SET subject = 'post' WHERE subject IS NULL AND id IN ({post_ids});
        UPDATE deleted SET subject = 'account' WHERE subject IS NULL"""


def _hits(rows: str, columns: Mapping[str, Sequence[str]]) -> str:
    """For each segment, the notices of the posts and of the accounts that it names."""
    hits = " UNION ".join(
        f"""SELECT file_index AS segment, subject, deleted.id, until
            FROM {rows} AS stored JOIN deleted ON stored.{column} = deleted.id AND subject = '{subject}'"""
        for subject, names in columns.items()
        for column in names
    )
    lists = ", ".join(
        f"coalesce(list({{'id': id, 'until': until}} ORDER BY id, until DESC) FILTER (subject = '{subject}'), [])"
        for subject in columns
    )
    return f"SELECT segment, {lists} FROM ({hits}) GROUP BY segment"


def _with_all_versions(rows: str) -> str:
    """Deleting one version of an edited tweet deletes them all."""
    return f"""
        INSERT INTO deleted
        WITH edits AS MATERIALIZED (SELECT id, edit_of FROM {rows} WHERE edit_of IS NOT NULL),
        posts AS (SELECT id FROM deleted WHERE subject = 'post')
        SELECT unnest([id, edit_of]), 'post', {FOREVER} FROM edits
        WHERE edit_of IN (SELECT edit_of FROM edits WHERE id IN (FROM posts) OR edit_of IN (FROM posts))"""
