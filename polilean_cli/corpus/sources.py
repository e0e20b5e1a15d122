"""Fix what is studied: the sources (footnote 14 of the paper), the events and their populations (footnote 8)."""

import itertools

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Integers
from polilean_cli.corpus.accounts import nearest_handles, resolve_accounts
from polilean_cli.corpus.coordination import one_of_each_group, save_coordinated, surplus_of_groups
from polilean_cli.corpus.fixed import read_fixed
from polilean_cli.corpus.problem import MAX_RETWEETS, account_keys
from polilean_cli.corpus.tables import Tables
from polilean_cli.corpus.views import CorpusLayout, define_views, event_views, in_relations, source_views
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.matrices import Sparse
from polilean_cli.model.similarity import audience_sizes
from polilean_cli.readers.schema import TIME
from polilean_cli.study.settings import Camp, Study
from polilean_cli.tables.sql import Connection, register, scalar

_RANK = "retweets DESC, retweeters DESC, account"


def select_study(
    db: Connection, study: Study, layout: CorpusLayout, tables: Tables, diagnostics: Diagnostics, retweets: Sparse
) -> None:
    """Save the sources, the events and their populations, and define their views beside the archive's.

    `retweets` comes from `retweet_links`.
    """
    _count_filtered(db, diagnostics)
    accounts = account_keys(db, "SELECT account FROM accounts ORDER BY 1")
    save_coordinated(db, study, accounts, retweets, tables, diagnostics)
    _count_audiences(db, study, layout, accounts, retweets)
    del accounts
    _choose_sources(db, study, layout, tables, diagnostics)
    _save_population(db, study, tables)
    _save_events(db, study, layout, tables, diagnostics)
    define_views(db, event_views(tables))


def _count_audiences(db: Connection, study: Study, layout: CorpusLayout, accounts: Integers, retweets: Sparse) -> None:
    """Fill the table `audiences`. The matrix has each pair once already, but caps its count and has no times."""
    if study.sources.within == "all" and retweets.data.max(initial=0) < MAX_RETWEETS:
        sums, sizes = retweets.sum(axis=0, dtype=np.int64), audience_sizes(retweets)
        table = pa.table({"account": accounts, "retweets": sums, "retweeters": sizes})
        register(db, "audiences", table.filter(sizes > 0))
    else:
        db.execute(f"""
            CREATE TEMP TABLE audiences AS
            SELECT target AS account, sum(count)::BIGINT AS retweets, count(DISTINCT links.account) AS retweeters
            FROM {_ranked_links(layout, study.sources.within)} AS links GROUP BY target""")


def _choose_sources(
    db: Connection, study: Study, layout: CorpusLayout, tables: Tables, diagnostics: Diagnostics
) -> None:
    """Save the most retweeted accounts, always with the anchors among them, and define their views."""
    settings, links = study.sources, _ranked_links(layout, study.sources.within)
    db.execute(f"""
        CREATE TEMP TABLE counted_audiences AS
        SELECT account, audiences.retweets - coalesce(surplus.retweets, 0) AS retweets,
            audiences.retweeters - coalesce(surplus.retweeters, 0) AS retweeters
        FROM audiences LEFT JOIN ({surplus_of_groups(links)}) AS surplus USING (account)""")
    _require_links(db, study)
    _place_camps(db, study, diagnostics)
    if settings.fixed:
        read_fixed(db, study, study.path(settings.fixed))
        chosen = "SELECT * FROM fixed_sources LEFT JOIN audiences USING (account)"
    else:
        chosen = f"""
            SELECT *, NULL::INTEGER AS fixed FROM (
                SELECT account FROM counted_audiences FULL JOIN placed USING (account)
                WHERE retweeters >= {settings.min_retweeters} OR anchor <> 0
                ORDER BY coalesce(anchor, 0) = 0, {_RANK} LIMIT {settings.top}
            ) JOIN accounts USING (account) LEFT JOIN audiences USING (account)"""
    query = f"""
        SELECT (row_number() OVER (ORDER BY {_RANK}) - 1)::INTEGER AS source, * FROM (
            SELECT account, user_id, handle, coalesce(retweets, 0) AS retweets, coalesce(retweeters, 0) AS retweeters,
                coalesce(anchor, 0)::TINYINT AS anchor, coalesce(known, 0)::TINYINT AS known,
                coalesce(given_camp, -1)::TINYINT AS given_camp, fixed
            FROM ({chosen}) LEFT JOIN placed USING (account)
        ) ORDER BY source"""
    diagnostics.counts["retweeted_accounts"] = scalar(db, "SELECT count(*) FROM audiences")
    diagnostics.counts["retweeted_accounts_with_too_few_retweeters"] = scalar(
        db, f"SELECT count(*) FROM counted_audiences WHERE retweeters < {settings.min_retweeters}"
    )
    diagnostics.counts["sources"] = tables.save(db, "sources", query)
    define_views(db, source_views(layout, tables))
    _check_sources(db, study)


def _check_sources(db: Connection, study: Study) -> None:
    if study.sources.fixed:
        if not scalar(db, "SELECT sum(retweets) FROM sources"):
            raise PolileanError(
                "Nobody in the data retweets a source of sources.fixed. "
                "Name the sources.csv of a run on the same platform, made without --pseudonymize."
            )
        return
    if not scalar(db, "SELECT count(*) FROM sources WHERE anchor = 0"):
        raise PolileanError(
            f"Apart from the anchors, no account has {study.sources.min_retweeters} distinct retweeters, "
            "so there is nothing to score. Add data, widen the filter, or lower sources.min_retweeters."
        )


def _ranked_links(layout: CorpusLayout, within: str) -> str:
    if within == "all":
        return f"(FROM links WHERE {in_relations(layout)})"
    if all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(sorted(layout.windows))):
        return "all_event_links"
    # A retweet counts once, however many events overlap on it.
    link = "account, target, created_at, target_created_at"
    return f"""(
        SELECT account, target, max(count) AS count
        FROM (SELECT {link}, sum(count) AS count FROM all_event_links GROUP BY event, {link}) GROUP BY {link})"""


def _require_links(db: Connection, study: Study) -> None:
    if scalar(db, "SELECT count(*) FROM audiences"):
        return
    settings = study.sources
    present = [relation for (relation,) in db.execute("SELECT DISTINCT relation FROM links ORDER BY 1").fetchall()]
    if settings.within == "events" and set(present) & set(settings.relations):
        raise PolileanError("No retweet falls in any event. Check the events' dates, or set sources.within to all.")
    wanted = " or ".join("retweets" if name == "retweet" else f"{name} links" for name in settings.relations)
    other = f", or set sources.relations to one that the data has: {', '.join(present)}" if present else ""
    raise PolileanError(
        f"The study has no {wanted} between accounts, and the method rests on them. "
        f"Add dumps that hold them or widen the filter{other}."
    )


def _place_camps(db: Connection, study: Study, diagnostics: Diagnostics) -> None:
    """Fill the table `placed` with the accounts whose camp the study gives."""
    camps: dict[int, int] = {}
    anchors: set[int] = set()
    names = [name for camp in study.camps.values() for name in camp.anchors + camp.known]
    found = dict(zip(names, resolve_accounts(db, names), strict=True))
    for number, key in enumerate(study.camps):
        for name, account, is_anchor in _members(db, study, key, found, diagnostics):
            if camps.setdefault(account, number) != number:
                raise StudyError(f"camps: {name} is an account that another camp names too. Keep it in one.")
            if is_anchor:
                anchors.add(account)
    signs = {account: -1 if len(study.camps) == 2 and not number else 1 for account, number in camps.items()}
    columns = {
        "account": list(camps),
        "given_camp": list(camps.values()),
        "anchor": [sign * (account in anchors) for account, sign in signs.items()],
        "known": [sign * (account not in anchors) for account, sign in signs.items()],
    }
    register(db, "placed", pa.table({name: pa.array(values, pa.int64()) for name, values in columns.items()}))


def _members(
    db: Connection, study: Study, key: str, found: dict[str, int | None], diagnostics: Diagnostics
) -> list[tuple[str, int, bool]]:
    """Name, account and whether it is an anchor. One faulty anchor does not hold up a study that has enough others."""
    camp = study.camps[key]
    names = camp.anchors + camp.known
    accounts = [found[name] for name in names]
    anchors = [] if study.sources.fixed else list(zip(camp.anchors, accounts, strict=False))
    faults = [fault for name, account in anchors if (fault := _fault(db, key, name, account))]
    if faults and len(study.camps) == 2 and (len(faults) == len(anchors) or None in dict(anchors).values()):
        raise PolileanError(faults[0])
    for fault in faults:
        diagnostics.warn(fault)
    members = enumerate(zip(names, accounts, strict=True))
    return [(name, account, at < len(camp.anchors)) for at, (name, account) in members if account is not None]


def _fault(db: Connection, key: str, name: str, account: int | None) -> str | None:
    if account is None:
        problem = f"is not in the data.{nearest_handles(db, name)}"
    elif not scalar(db, f"SELECT count(*) FROM audiences WHERE account = {account}"):
        problem = "is in the data, but nobody retweets it in the part that is studied."
    else:
        return None
    leading = db.execute(f"""
        SELECT coalesce(handle, user_id) FROM audiences JOIN accounts USING (account) ORDER BY {_RANK} LIMIT 8""")
    names = ", ".join(leader for (leader,) in leading.fetchall())
    return f"camps.{key}.anchors: {name} {problem} Name an account with an audience; the most retweeted are {names}."


def warn_of_idle_known(db: Connection, camps: dict[str, Camp], diagnostics: Diagnostics) -> None:
    """Warn of accounts under camps.*.known that are not sources."""
    names = [name for camp in camps.values() for name in camp.known]
    among = {account for (account,) in db.execute("SELECT account FROM sources").fetchall()}
    if idle := sum(account not in among for account in resolve_accounts(db, names)):
        diagnostics.warn(
            f"{idle:,} of the {len(names):,} accounts under camps.*.known are not sources, so they constrain nothing. "
            "Check their spelling, or raise sources.top."
        )


def _count_filtered(db: Connection, diagnostics: Diagnostics) -> None:
    rows = db.execute("""
        SELECT 'tweets', dropped, count(*), count_if(is_retweet), count_if(is_retweet AND account = target),
            count_if(is_retweet AND target IS NULL)
        FROM all_activity GROUP BY dropped
        UNION ALL SELECT 'links', dropped, count(*), 0, count_if(account = target), 0 FROM all_edges GROUP BY dropped
        ORDER BY 1 DESC, 2 NULLS FIRST""").fetchall()
    counts: dict[str, int] = {}
    for kind, dropped, number, retweets, to_self, unattributed in rows:
        counts[f"{kind}_read"] = counts.get(f"{kind}_read", 0) + number
        counts[f"{kind}_dropped_{dropped}" if dropped else f"{kind}_kept"] = number
        if kind == "tweets" and not dropped:
            counts["retweets_kept"] = retweets
            counts["self_retweets_ignored"] = to_self or 0
            counts["retweets_of_unknown_accounts_ignored"] = unattributed or 0
        elif not dropped:
            counts["links_to_self_ignored"] = to_self or 0
    if not counts.get("tweets_kept") and not counts.get("links_kept"):
        reasons = ", ".join(f"{number:,} {dropped.replace('_', ' ')}" for _, dropped, number, *_ in rows)
        raise PolileanError(f"The filter leaves no tweets ({reasons}). Widen the study's filter.")
    diagnostics.counts = counts | diagnostics.counts


def _save_population(db: Connection, study: Study, tables: Tables) -> None:
    """Footnote 8: those who both wrote and retweeted a source. Where a poll gives y, nobody need have written."""
    polled = ", ".join(str(at) for at, event in enumerate(study.events) if event.y is not None) or "-1"
    query = f"""
        WITH retweeters AS (SELECT DISTINCT event, account FROM event_links),
        writers AS (SELECT event, account FROM event_activity WHERE is_own)
        FROM retweeters WHERE event IN ({polled})
        UNION ALL FROM retweeters SEMI JOIN writers USING (event, account) WHERE event NOT IN ({polled})"""
    tables.save(db, "population", f"{one_of_each_group(query)} ORDER BY event, account")


def _save_events(db: Connection, study: Study, layout: CorpusLayout, tables: Tables, diagnostics: Diagnostics) -> None:
    events = study.events
    sizes = dict(db.execute(f"SELECT event, count(*) FROM {tables.read('population')} GROUP BY 1").fetchall())
    columns = {
        "event": pa.array(range(len(events)), pa.int32()),
        "name": pa.array([event.name for event in events], pa.string()),
        "start": pa.array([start for start, _ in layout.windows], TIME),
        "stop": pa.array([stop for _, stop in layout.windows], TIME),
        "y": pa.array([event.y if isinstance(event.y, float) else None for event in events], pa.float64()),
        "polled": pa.array([event.y is not None for event in events], pa.bool_()),
        "population": pa.array([sizes.get(at, 0) for at in range(len(events))], pa.int64()),
    }
    register(db, "listed_events", pa.table(columns))
    diagnostics.counts["events"] = tables.save(db, "events", "FROM listed_events")
    diagnostics.counts["events_with_nobody"] = len(events) - len(sizes)
    for at, event in enumerate(events):
        if at not in sizes:
            diagnostics.warn(
                f"The event {event.name!r} is left out: nobody both wrote a tweet and retweeted a source in it. "
                "Check its dates and keywords."
            )
