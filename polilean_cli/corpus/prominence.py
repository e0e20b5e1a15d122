"""Which sources are plainly prominent, as opposed to private people with a tweet that went viral."""

from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import literal

# docs/report.md, under "Privacy", says where these constants come from.
_VIRAL_TWEETS = 2
_VIRAL_DAYS = 7
# So many followers on the platform, or follows within the data, stand for one lasting retweeter.
_FOLLOWERS, _FOLLOWS = 1000, 40
# An account that passes this share of both thresholds is prominent too.
_OF_BOTH = 0.2


def prominent_sources(study: Study) -> str:
    """SQL for the `source` of each one with a large lasting audience, many followers, or some of both.

    The lasting audience is what is left without its most retweeted tweets, which are told apart by their times. Where
    the data lacks those, its busiest days are set aside. An account that links to it more often than there are such
    tweets always counts, and that is all that an edge list without times can show.
    """
    least = study.report.name_from
    are_follows = all(relation.startswith(("follow", "friend")) for relation in study.sources.relations)
    relations = ", ".join(map(literal, study.sources.relations))
    lasting = f"SELECT source, retweeters / {_FOLLOWS} AS lasting FROM sources"
    if not are_follows:
        lasting = f"""
            WITH timed AS NOT MATERIALIZED (
                SELECT source, links.account, count, target_created_at IS NULL AS by_day,
                    coalesce(epoch_ms(target_created_at), epoch_ms(created_at) // 86400000) AS occasion
                FROM links JOIN sources ON target = sources.account
                WHERE relation IN ({relations}) AND retweeters >= {least * _OF_BOTH}
            ), peaks AS MATERIALIZED (
                SELECT source, by_day, occasion, true AS is_peak, count(*) AS links
                FROM timed GROUP BY source, by_day, occasion
                QUALIFY occasion IS NULL
                    OR row_number() OVER (PARTITION BY source, by_day ORDER BY sum(count) DESC, occasion)
                    <= if(by_day, {_VIRAL_DAYS}, {_VIRAL_TWEETS})
            ), ample AS MATERIALIZED (
                -- These pass even if each such link costs a retweeter, so their many links need not be counted by user.
                SELECT source, retweeters - sum(links) AS lasting FROM peaks JOIN sources USING (source)
                GROUP BY source, retweeters HAVING lasting >= {least})
            FROM ample UNION ALL SELECT source, count(*) FROM (
                SELECT source FROM timed ANTI JOIN ample USING (source) LEFT JOIN peaks USING (source, by_day, occasion)
                GROUP BY source, account
                HAVING bool_or(occasion IS NOT NULL AND is_peak IS NULL) OR sum(count) > {_VIRAL_TWEETS})
            GROUP BY source"""
    some = least * _FOLLOWERS * _OF_BOTH
    followed = f"""
        SELECT coalesce(aliases.account, author) AS account, max(followers) AS followers FROM (
            SELECT account AS author, followers FROM tweets WHERE followers >= {some}
            UNION ALL SELECT account_key(retweeted_user_id, retweeted_handle), retweeted_followers FROM tweets
            WHERE retweeted_followers >= {some}
        ) LEFT JOIN aliases ON alias = author GROUP BY ALL"""
    return f"""
        SELECT source FROM sources LEFT JOIN ({lasting}) USING (source) LEFT JOIN ({followed}) USING (account)
        WHERE lasting >= {least} OR followers >= {least * _FOLLOWERS}
            OR (lasting >= {least * _OF_BOTH} AND followers >= {some})"""
