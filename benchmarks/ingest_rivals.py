"""The same de-duplicated table as `polilean ingest`, from API v1.1 lines, by DuckDB and by Polars.

Usage: ingest_rivals.py duckdb|polars OUT.parquet FILE...

Both keep any copy of a repeated id, and neither records rejects, deletions or fingerprints: that work is ours alone.
"""

import sys

# The rules of polilean_cli/readers/finish.py for links that say nothing and for texts that are the platform's notices.
UNEXPANDED = r"^$|^https?://t(\.(co?(/|$)|$)|$)|^https://twitter\.com/i/web/status/"
NOTICE = (
    r"^(RT @\w+: )?((@?\w*['’]s|This) account (has been withheld in|is temporarily unavailable)"
    r"|This (Tweet|tweet|Post|post) (from \S+ )?has been withheld)"
)


def duckdb_ingest(db, files, out):
    files, out = list(map(str, files)), str(out)
    user = "STRUCT(id_str TEXT, screen_name TEXT)"
    entities = (
        f"STRUCT(hashtags STRUCT(text TEXT)[], user_mentions {user}[], urls STRUCT(expanded_url TEXT, url TEXT)[])"
    )
    status = {
        "id_str": "TEXT",
        "created_at": "TEXT",
        "user": "STRUCT(id_str TEXT, screen_name TEXT, followers_count BIGINT)",
        "text": "TEXT",
        "full_text": "TEXT",
        "truncated": "BOOL",
        "entities": entities,
        "extended_tweet": f"STRUCT(full_text TEXT, entities {entities})",
    }
    plain = (
        "lang",
        "quoted_status_id_str",
        "in_reply_to_status_id_str",
        "in_reply_to_user_id_str",
        "in_reply_to_screen_name",
    )
    columns = status | dict.fromkeys(plain, "TEXT")
    columns["retweeted_status"] = "STRUCT(" + ", ".join(f'"{name}" {kind}' for name, kind in status.items()) + ")"
    columns["quoted_status"] = f'STRUCT(id_str TEXT, "user" {user})'
    columns["edit_history"] = "STRUCT(initial_tweet_id TEXT)"
    db.execute(f"""
        SET preserve_insertion_order = false;
        CREATE OR REPLACE MACRO moment(text) AS strptime(text, '%a %b %d %H:%M:%S +0000 %Y');
        CREATE TABLE decoded AS (
            WITH lines AS (
                SELECT *, o IS NOT NULL AS rt,
                    if(rt, coalesce(o.extended_tweet.full_text, o.full_text, o.text),
                       coalesce(extended_tweet.full_text, full_text, text)) AS said,
                    if(rt, coalesce(o.extended_tweet.entities, o.entities),
                       coalesce(extended_tweet.entities, entities)) AS e
                FROM (SELECT * RENAME (retweeted_status AS o)
                      FROM read_ndjson({files!r}, columns = {columns!r}, ignore_errors = true))
                WHERE id_str IS NOT NULL),
            tweets AS (
                SELECT id_str AS id, moment(created_at) AS created_at,
                    lines.user.id_str AS user_id, lines.user.screen_name AS handle,
                    replace(replace(replace(said, '&lt;', '<'), '&gt;', '>'), '&amp;', '&') AS text, lang,
                    rt AS is_retweet, o.id_str AS retweeted_id, o.user.id_str AS retweeted_user_id,
                    o.user.screen_name AS retweeted_handle, moment(o.created_at) AS retweeted_at,
                    if(rt, NULL, coalesce(quoted_status.id_str, quoted_status_id_str)) AS quoted_id,
                    if(rt, NULL, quoted_status.user.id_str) AS quoted_user_id,
                    if(rt, NULL, quoted_status.user.screen_name) AS quoted_handle,
                    in_reply_to_status_id_str AS reply_to_id, in_reply_to_user_id_str AS reply_to_user_id,
                    in_reply_to_screen_name AS reply_to_handle,
                    [m.id_str FOR m IN e.user_mentions] AS mention_ids,
                    [m.screen_name FOR m IN e.user_mentions] AS mention_handles,
                    [h.text FOR h IN e.hashtags] AS hashtags,
                    NOT rt AND starts_with(said, 'RT @') AS is_manual_retweet,
                    coalesce(if(rt, o.truncated AND o.extended_tweet IS NULL,
                                truncated AND extended_tweet IS NULL), false) AS is_truncated,
                    regexp_matches(said, $${NOTICE}$$) AS is_withheld,
                    if(rt, NULL, nullif(edit_history.initial_tweet_id, id_str)) AS edit_of,
                    [link FOR link IN [coalesce(u.expanded_url, u.url) FOR u IN e.urls]
                     IF NOT regexp_matches(link, $${UNEXPANDED}$$)] AS urls,
                    lines.user.followers_count AS followers, o.user.followers_count AS retweeted_followers,
                    NULL::TIMESTAMP AS received_at
                FROM lines)
            FROM tweets);
        -- Quicker than DISTINCT ON, which moves whole rows, and than row_number(), which reads on one thread.
        COPY (FROM decoded WHERE rowid IN (SELECT min(rowid) FROM decoded GROUP BY id)) TO {out!r};
        DROP TABLE decoded""")


def with_duckdb(files, out):
    import duckdb

    duckdb_ingest(duckdb.connect(), files, out)


def with_polars(files, out):
    import polars as pl

    user = pl.Struct({"id_str": pl.String, "screen_name": pl.String})
    link = pl.Struct({"expanded_url": pl.String, "url": pl.String})
    entities = pl.Struct(
        {"hashtags": pl.List(pl.Struct({"text": pl.String})), "user_mentions": pl.List(user), "urls": pl.List(link)}
    )
    status = dict.fromkeys(("id_str", "created_at", "text", "full_text"), pl.String) | {
        "user": pl.Struct({"id_str": pl.String, "screen_name": pl.String, "followers_count": pl.Int64}),
        "truncated": pl.Boolean,
        "entities": entities,
        "extended_tweet": pl.Struct({"full_text": pl.String, "entities": entities}),
    }
    replies = {
        "reply_to_id": "in_reply_to_status_id_str",
        "reply_to_user_id": "in_reply_to_user_id_str",
        "reply_to_handle": "in_reply_to_screen_name",
    }
    schema = status | dict.fromkeys(("lang", "quoted_status_id_str", *replies.values()), pl.String)
    schema |= {"retweeted_status": pl.Struct(status), "quoted_status": pl.Struct({"id_str": pl.String, "user": user})}
    schema["edit_history"] = pl.Struct({"initial_tweet_id": pl.String})

    def at(path):
        first, *rest = path.split(".")
        value = pl.col(first)
        for name in rest:
            value = value.struct.field(name)
        return value

    def moment(path):
        return at(path).str.to_datetime("%a %b %d %H:%M:%S +0000 %Y")

    def shown(*paths):
        original = pl.coalesce(at(f"retweeted_status.{path}") for path in paths)
        return pl.when(is_retweet).then(original).otherwise(pl.coalesce(map(at, paths)))

    def listed(name, field):
        return shown(f"extended_tweet.entities.{name}", f"entities.{name}").list.eval(pl.element().struct.field(field))

    is_retweet = at("retweeted_status.id_str").is_not_null()
    said = shown("extended_tweet.full_text", "full_text", "text")
    first_version = at("edit_history.initial_tweet_id")
    table = (
        pl.scan_ndjson(files, schema=schema, ignore_errors=True)
        .filter(at("id_str").is_not_null())
        .select(
            id=at("id_str"),
            created_at=moment("created_at"),
            user_id=at("user.id_str"),
            handle=at("user.screen_name"),
            text=said.str.replace_many({"&lt;": "<", "&gt;": ">", "&amp;": "&"}),
            lang=at("lang"),
            is_retweet=is_retweet,
            retweeted_id=at("retweeted_status.id_str"),
            retweeted_user_id=at("retweeted_status.user.id_str"),
            retweeted_handle=at("retweeted_status.user.screen_name"),
            retweeted_at=moment("retweeted_status.created_at"),
            quoted_id=pl.when(~is_retweet).then(pl.coalesce(at("quoted_status.id_str"), at("quoted_status_id_str"))),
            quoted_user_id=pl.when(~is_retweet).then(at("quoted_status.user.id_str")),
            quoted_handle=pl.when(~is_retweet).then(at("quoted_status.user.screen_name")),
            **{name: at(path) for name, path in replies.items()},
            mention_ids=listed("user_mentions", "id_str"),
            mention_handles=listed("user_mentions", "screen_name"),
            hashtags=listed("hashtags", "text"),
            is_manual_retweet=~is_retweet & said.str.starts_with("RT @"),
            is_truncated=shown("truncated").fill_null(False) & shown("extended_tweet.full_text").is_null(),
            is_withheld=said.str.contains(NOTICE),
            edit_of=pl.when(~is_retweet & (first_version != at("id_str"))).then(first_version),
            urls=shown("extended_tweet.entities.urls", "entities.urls")
            .list.eval(pl.coalesce(pl.element().struct.field("expanded_url"), pl.element().struct.field("url")))
            .list.filter(~pl.element().str.contains(UNEXPANDED)),
            followers=at("user.followers_count"),
            retweeted_followers=at("retweeted_status.user.followers_count"),
            received_at=pl.lit(None, pl.Datetime),
        )
    )
    table.unique("id", keep="any").sink_parquet(out, compression="snappy")


if __name__ == "__main__":
    {"duckdb": with_duckdb, "polars": with_polars}[sys.argv[1]](sys.argv[3:], sys.argv[2])
