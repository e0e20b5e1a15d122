"""The camps that the archive alone suggests for a study file."""

from collections.abc import Sequence

import numpy as np

from polilean_cli.arrays import Floats, Integers
from polilean_cli.corpus.accounts import nearest_handles, resolve_accounts
from polilean_cli.corpus.problem import count_matrix
from polilean_cli.errors import PolileanError, StudyError
from polilean_cli.matrices import rows_of
from polilean_cli.model.coordination import find_coordinated
from polilean_cli.model.discovery import Bloc, discover_blocs
from polilean_cli.model.network import as_one_voice
from polilean_cli.study.draft import Audience, Audiences
from polilean_cli.study.settings import MAX_CAMPS
from polilean_cli.tables.sql import Connection

_LEADERS = 8
# An account says which bloc is on the left only if it is at least this share as loyal to it as the bloc's best anchor.
_CLEAR_LOYALTY = 1 / 3


def find_audiences(db: Connection, relations: Sequence[str], count: int | None, on_left: str | None) -> Audiences:
    """Find `count` camps, or as many as the data shows, without anchors. `on_left` is a source of the left."""
    accounts, names = _source_names(db)
    users, counts = count_matrix(db, "FROM source_links", len(names))
    counts = as_one_voice(counts, find_coordinated(counts))
    persistence = _persistence(db, relations, len(names))
    blocs = discover_blocs(counts, rows_of(accounts, users, counts), persistence, count, MAX_CAMPS)
    if len(blocs.camps) < 2:
        raise PolileanError(
            f"The retweeters of these {len(names):,} sources do not fall into two opposed audiences or more, so there "
            "are no anchors to propose, and no study file was written. Add more of the archive, or with "
            "`--set filter...` narrow it to one country or debate."
        )
    if len(blocs.camps) < (count or 0):
        raise PolileanError(
            f"--camps {count}: only {len(blocs.camps)} blocs have audiences large enough to anchor a camp, so no study "
            "file was written. Ask for fewer, and add the other camps to the file yourself."
        )
    camps, further, wings = (
        [Audience([names[leader] for leader in bloc.leaders[:_LEADERS]], len(bloc.members)) for bloc in some]
        for some in (blocs.camps, blocs.further, blocs.wings)
    )
    if on_left is None:
        return Audiences(camps, further, wings, None)
    if (left := _camp_of(db, on_left, accounts, blocs.camps)) is None:
        raise StudyError(
            f"--left {on_left}: it is not a source that just one of the audiences retweets. "
            f"Name one of {'; or one of '.join(', '.join(camp.leaders) for camp in camps)}."
        )
    return Audiences(camps, further, wings, left)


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


def _persistence(db: Connection, relations: Sequence[str], sources: int) -> Floats:
    """The share of each source's retweets that are not of its most retweeted post.

    A post is known by its time. Without that, a day's retweets count as those of one post.
    """
    found = db.execute(
        """
        SELECT source, 1 - max(count) / sum(count) AS share FROM (
            SELECT source, sum(count) AS count FROM links JOIN sources ON target = sources.account
            WHERE list_contains($relations, relation) AND count > 0
            GROUP BY source, coalesce(epoch_ms(target_created_at), epoch_ms(created_at) // 86400000)
        ) GROUP BY source""",
        {"relations": list(relations)},
    ).fetchnumpy()
    return np.asarray(np.bincount(found["source"], found["share"], sources), float)


def _camp_of(db: Connection, name: str, accounts: Integers, camps: list[Bloc]) -> int | None:
    """The place of the account's bloc among `camps`, or None if its audience does not say."""
    (account,) = resolve_accounts(db, [name])
    if account is None:
        raise StudyError(f"--left {name}: no such account is in the data.{nearest_handles(db, name)}")
    is_clear = [
        (camp.loyalty[accounts == account] >= _CLEAR_LOYALTY * camp.loyalty[camp.leaders[0]]).any() for camp in camps
    ]
    return is_clear.index(True) if sum(is_clear) == 1 else None
