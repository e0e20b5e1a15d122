"""The camps that the archive alone suggests for a study file."""

import numpy as np

from polilean_cli.arrays import Integers
from polilean_cli.corpus.accounts import nearest_handles, resolve_accounts
from polilean_cli.corpus.problem import count_matrix
from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.model.communities import Split, split_sources
from polilean_cli.study.draft import Audience, Audiences
from polilean_cli.tables.sql import Connection

_LEADERS = 8
# An account says which side is left only if at least two thirds of its audience's other retweets go to one side.
_CLEAR_LEAN = 1 / 3


def find_audiences(db: Connection, seed: int, on_left: str | None) -> Audiences:
    """Split the sources into two opposed audiences, without anchors. `on_left` is a source of the left, if known."""
    accounts, names = _source_names(db)
    _, counts = count_matrix(db, "FROM source_links", len(names))
    split = split_sources(counts)
    members = sorted((np.flatnonzero(split.side == side) for side in (-1, 1)), key=len, reverse=True)
    found = [
        (split.side[sources[0]], Audience([names[leader] for leader in leaders], len(sources)))
        for sources in members
        if len(leaders := split.leaders_among(sources, _LEADERS))
    ]
    # Groups come largest first.
    first, second = (next((audience for half, audience in found if half == side), None) for side in (-1, 1))
    if first is None or second is None:
        raise PolileanError(
            f"The retweeters of these {len(names):,} sources do not fall into two opposed audiences, so there are no "
            "anchors to propose, and no study file was written. Add more of the archive, or with `--set filter...` "
            "narrow it to one country or debate."
        )
    further = [audience for _, audience in found if audience not in (first, second)]
    if on_left is None:
        return Audiences((first, second), further, None)
    if not (side := _side_of(db, on_left, accounts, split)):
        raise StudyError(
            f"--left {on_left}: it is not a source that just one of the two audiences retweets. "
            f"Name one of {', '.join(first.leaders)}; or one of {', '.join(second.leaders)}."
        )
    return Audiences((first, second), further, int(side > 0))


def _source_names(db: Connection) -> tuple[Integers, list[str]]:
    """Each source's handle, or its id where the handle is absent or has passed to another account."""
    rows = db.execute("SELECT account, user_id, handle FROM sources ORDER BY source").fetchall()
    handles = [f"@{handle}" if (handle or "").isdigit() else handle or user_id for _, user_id, handle in rows]
    holders = resolve_accounts(db, handles)
    names = [
        handle if holder == account else user_id or handle
        for (account, user_id, _), handle, holder in zip(rows, handles, holders, strict=True)
    ]
    return np.array([account for account, *_ in rows]), names


def _side_of(db: Connection, name: str, accounts: Integers, split: Split) -> int:
    """-1 or 1 as in the split; 0 if its audience does not say."""
    (account,) = resolve_accounts(db, [name])
    if account is None:
        raise StudyError(f"--left {name}: no such account is in the data.{nearest_handles(db, name)}")
    is_clear = (accounts == account) & (split.lean * split.side >= _CLEAR_LEAN)
    return int(split.side[is_clear].sum())
