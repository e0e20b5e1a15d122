"""Choose the sources: the most retweeted accounts, always with the anchors among them (footnote 14)."""

import itertools

import pyarrow as pa

from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.accounts import nearest_handles, resolve_accounts
from polilean_cli.stages.events.fixed import read_fixed
from polilean_cli.stages.events.views import SOURCES, Layout, in_relations
from polilean_cli.study.settings import Camp
from polilean_cli.tables.sql import Connection, register, save, scalar

_RANK = "retweets DESC, retweeters DESC, account"


def write_sources(context: StageContext, db: Connection, layout: Layout) -> None:
    settings = context.study.sources
    db.execute(f"""
        CREATE TEMP TABLE audiences AS
        SELECT target AS account, sum(count)::BIGINT AS retweets, count(DISTINCT links.account) AS retweeters
        FROM {_ranked_links(layout, settings.within)} AS links GROUP BY target""")
    _require_links(context, db)
    _place_camps(context, db)
    if settings.fixed:
        read_fixed(db, context.study.path(settings.fixed))
        chosen = "SELECT * FROM fixed LEFT JOIN audiences USING (account)"
    else:
        chosen = f"""
            SELECT *, NULL::DOUBLE AS fixed_score, NULL::INTEGER AS fixed_bloc FROM (
                SELECT audiences.* FROM audiences LEFT JOIN placed USING (account)
                WHERE retweeters >= {settings.min_retweeters} OR anchor <> 0
                ORDER BY coalesce(anchor, 0) = 0, {_RANK} LIMIT {settings.top}
            ) JOIN accounts USING (account)"""
    query = f"""
        SELECT (row_number() OVER (ORDER BY {_RANK}) - 1)::INTEGER AS source, * FROM (
            SELECT account, user_id, handle, coalesce(retweets, 0) AS retweets, coalesce(retweeters, 0) AS retweeters,
                coalesce(anchor, 0)::TINYINT AS anchor, coalesce(known, 0)::TINYINT AS known, fixed_score, fixed_bloc
            FROM ({chosen}) LEFT JOIN placed USING (account)
        ) ORDER BY source"""
    context.counts["retweeted_accounts"] = scalar(db, "SELECT count(*) FROM audiences")
    context.counts["retweeted_accounts_with_too_few_retweeters"] = scalar(
        db, f"SELECT count(*) FROM audiences WHERE retweeters < {settings.min_retweeters}"
    )
    context.counts["sources"] = save(db, query, context.out / SOURCES)


def check_sources(context: StageContext, db: Connection) -> None:
    """Once the view `sources` stands."""
    if context.study.sources.fixed:
        if not scalar(db, "SELECT sum(retweets) FROM sources"):
            raise PolileanError(
                "Nobody in the data retweets a source of sources.fixed. "
                "Name the sources.csv of a run on the same platform, made without --pseudonymize."
            )
        return
    if not scalar(db, "SELECT count(*) FROM sources WHERE anchor = 0"):
        raise PolileanError(
            f"Apart from the anchors, no account has {context.study.sources.min_retweeters} distinct retweeters, "
            "so there is nothing to score. Add data, widen the filter, or lower sources.min_retweeters."
        )


def _ranked_links(layout: Layout, within: str) -> str:
    if within == "all":
        return f"(FROM links WHERE {in_relations(layout)})"
    if all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(sorted(layout.windows))):
        return "all_event_links"
    # A retweet counts once, however many events overlap on it.
    link = "account, target, created_at, target_created_at"
    return f"""(
        SELECT account, target, max(count) AS count
        FROM (SELECT {link}, sum(count) AS count FROM all_event_links GROUP BY event, {link}) GROUP BY {link})"""


def _require_links(context: StageContext, db: Connection) -> None:
    if scalar(db, "SELECT count(*) FROM audiences"):
        return
    settings = context.study.sources
    present = [relation for (relation,) in db.execute("SELECT DISTINCT relation FROM links ORDER BY 1").fetchall()]
    if settings.within == "events" and set(present) & set(settings.relations):
        raise PolileanError("No retweet falls in any event. Check the events' dates, or set sources.within to all.")
    wanted = " or ".join("retweets" if name == "retweet" else f"{name} links" for name in settings.relations)
    other = f", or set sources.relations to one that the data has: {', '.join(present)}" if present else ""
    raise PolileanError(
        f"The study has no {wanted} between accounts, and the method rests on them. "
        f"Add dumps that hold them or widen the filter{other}."
    )


def _place_camps(context: StageContext, db: Connection) -> None:
    """Fill the table `placed` with the accounts whose side the study gives."""
    camps = context.study.camps
    sides: dict[int, int] = {}
    anchors: set[int] = set()
    for sign, side, camp in ((-1, "left", camps.left), (1, "right", camps.right)):
        for name, account, is_anchor in _members(context, db, side, camp):
            if sides.setdefault(account, sign) != sign:
                raise StudyError(f"camps: {name} is an account that the other side names too. Keep it in one.")
            if is_anchor:
                anchors.add(account)
    columns = {
        "account": list(sides),
        "anchor": [sign * (account in anchors) for account, sign in sides.items()],
        "known": [sign * (account not in anchors) for account, sign in sides.items()],
    }
    register(db, "placed", pa.table({name: pa.array(values, pa.int64()) for name, values in columns.items()}))


def _members(context: StageContext, db: Connection, side: str, camp: Camp) -> list[tuple[str, int, bool]]:
    names = camp.anchors + camp.known
    members = []
    for position, (name, account) in enumerate(zip(names, resolve_accounts(db, names), strict=True)):
        is_anchor = position < len(camp.anchors)
        if is_anchor and not context.study.sources.fixed:
            _require_audience(db, f"camps.{side}.anchors", name, account)
        if account is not None:
            members.append((name, account, is_anchor))
    return members


def _require_audience(db: Connection, key: str, name: str, account: int | None) -> None:
    if account is None:
        problem = f"is not in the data.{nearest_handles(db, name)}"
    elif not scalar(db, f"SELECT count(*) FROM audiences WHERE account = {account}"):
        problem = "is in the data, but nobody retweets it in the part that is studied."
    else:
        return
    leading = db.execute(f"""
        SELECT coalesce(handle, user_id) FROM audiences JOIN accounts USING (account) ORDER BY {_RANK} LIMIT 8""")
    names = ", ".join(leader for (leader,) in leading.fetchall())
    raise PolileanError(f"{key}: {name} {problem} Name an account with an audience; the most retweeted are {names}.")
