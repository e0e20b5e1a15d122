"""The sides that TIMME learns from: the labels file, or else the anchors and the surest scores of `solve`."""

import numpy as np

from polilean_cli.arrays import Integers, Mask
from polilean_cli.errors import PolileanError
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.labels import match_labels
from polilean_cli.stages.timme.links import Links
from polilean_cli.tables.sql import Connection, parquet
from polilean_cli.timme.graph import Sides

_SUREST_SHARE = 0.5


def load_sides(context: StageContext, db: Connection, links: Links) -> tuple[Sides, Mask, int]:
    """Each account's side, who must never be held out, and how many labels are of no use."""
    sides, is_anchor = np.zeros(len(links.accounts), np.int8), np.zeros(len(links.accounts), np.bool_)
    if context.study.labels:
        matched = match_labels(context, db)
        labels, offered = matched.table, len(matched.table) + matched.unmatched
        accounts, given = labels["account"].to_numpy(), np.sign(labels["side"].fill_null(0).to_numpy())
    else:
        accounts, given, anchors = _surest_scores(context, db)
        is_anchor, offered = np.isin(links.accounts, anchors), len(accounts)
    places = links.places(accounts)
    sides[places[places >= 0]] = given[places >= 0]
    return sides, is_anchor, offered - int(np.count_nonzero(sides))


def _surest_scores(context: StageContext, db: Connection) -> tuple[Integers, Sides, Integers]:
    """On each side, the half of the accounts whose intervals keep farthest from 0."""
    sources, users = (parquet([context.folder("solve") / "model" / f"{name}.parquet"]) for name in ("sources", "users"))
    found = db.execute(f"""
        WITH scored AS (
            SELECT account, score, score_low, score_high, sign(anchor + known) AS given
            FROM {sources} WHERE bloc IS NULL OR anchor + known <> 0
            UNION ALL
            SELECT account, score, score_low, score_high, 0
            FROM {users} AS users ANTI JOIN {sources} AS sources USING (account) WHERE basis = 'retweets'
        ), margins AS (
            SELECT *, coalesce(nullif(given, 0), sign(score))::TINYINT AS side,
                coalesce(greatest(score_low, -score_high), abs(score)) AS margin
            FROM scored WHERE given <> 0 OR margin > 0
        )
        SELECT account, side, given <> 0 AS is_anchor FROM margins
        QUALIFY is_anchor OR percent_rank() OVER (PARTITION BY side ORDER BY margin DESC, account) < {_SUREST_SHARE}
    """).fetchnumpy()
    accounts, sides, is_anchor = (np.asarray(found[name]) for name in ("account", "side", "is_anchor"))
    return accounts, sides, accounts[is_anchor]


def check_both_sides(context: StageContext, sides: Sides) -> None:
    study = context.study
    left, right = np.sum(sides < 0), np.sum(sides > 0)
    if left and right:
        return
    remedy = "Label accounts of both sides, in a column `side` of the file under `labels`"
    raise PolileanError(
        f"TIMME needs labels on both sides, but the linked accounts have {left:,} on the left "
        f"({study.camps.left.name}) and {right:,} on the right ({study.camps.right.name}). "
        f"{remedy}{', or raise timme.max_accounts' if study.timme.max_accounts else ''}."
    )
