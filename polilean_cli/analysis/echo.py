"""Echo chambers: accounts against their neighbours (Cinelli et al. 2021), the flow between camps, and the bridges.

An account's score comes from its neighbours, so the two agree even where people retweet at random. Here no link is
compared with itself: a source has the camp that it got without the user's fold, and a user is placed by other links
than those that are measured.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from polilean_cli.analysis.means import bounded_mean, estimate_columns
from polilean_cli.analysis.results import FOLDS, Results
from polilean_cli.arrays import Floats, Integers, Mask, ratio
from polilean_cli.corpus.accounts import PUBLIC_KEY
from polilean_cli.corpus.problem import count_matrix
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.evaluation.metrics import Estimate
from polilean_cli.matrices import Sparse, binary, row_of_entries
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.tables.arrow import floats, integers
from polilean_cli.tables.sql import literal, register, scalar

MIN_TO_CORRELATE = 50
# A bridge surely draws this share from each of two camps, and this part of each one's share of all links.
_LEAST_SHARE, _PART_OF_USUAL = 0.1, 0.5
_MANY_USERS = 2000
# Of more users, about this many are drawn, which bounds the memory.
_MAX_USERS = 500_000


@dataclass(frozen=True)
class Echo:
    # The voices that retweet two or more of the camps' sources, on which the correlation and the flows rest.
    users: int
    # Between a user's leaning and its neighbours'. Without positions, their shares of each camp take their place.
    correlation: Estimate | None
    # The cells of a grid that hold enough users: leaning_low, leaning_high, neighbors_low, neighbors_high and users.
    density: pa.Table | None
    # The rows of flows.csv: where the retweets of each camp's users go.
    flows: pa.Table
    # The number of sources that bridge two camps.
    bridging_sources: int
    # Those of them that may be named: `name`, and the columns of bridges.csv from `camp` on.
    bridges: pa.Table


@dataclass(frozen=True, eq=False)
class _Links:
    """The placed users' links to sources. Camps are numbered as in the study, and the next number is for none."""

    # For each user. Of a coordinated group, only one member has a voice.
    accounts: Integers
    fold: Integers
    has_voice: Mask
    published: Integers
    # Users by sources.
    counts: Sparse
    # Folds by sources.
    held_out: Integers
    camps: int

    @classmethod
    def read(cls, results: Results, sample: float) -> Self:
        keys, sources = list(results.study.camps), len(results.sources)
        chosen = f"(FROM placed_users WHERE sources > 0 AND lot / 2 ** 64 <= {sample})"
        links = "SELECT pairs.account, source, count FROM pairs JOIN sources ON target = sources.account"
        accounts, counts = count_matrix(results.db, f"FROM ({links}) SEMI JOIN {chosen} USING (account)", sources)
        number = f"coalesce(list_position([{', '.join(map(literal, keys))}], camp) - 1, {len(keys)}) AS number"
        users = results.query(f"SELECT fold, speaker, {number} FROM {chosen} ORDER BY account")
        held = results.query(f"SELECT fold, source, {number} FROM held_out_camps")
        held_out = np.full((FOLDS, sources), len(keys), np.int8)
        held_out[integers(held["fold"]), integers(held["source"])] = integers(held["number"])
        has_voice, published = integers(users["speaker"]) == accounts, integers(users["number"])
        return cls(accounts, integers(users["fold"]), has_voice, published, counts, held_out, len(keys))

    @cached_property
    def user(self) -> Integers:
        """For each link."""
        return row_of_entries(self.counts)

    @cached_property
    def camp(self) -> Integers:
        """For each link, that of its source."""
        return np.asarray(self.held_out[self.fold[self.user], self.counts.indices])

    def by_camp(self, weights: Floats | Mask | Integers) -> Floats:
        """Users by camps: the sums of a value for each link."""
        # Camp after camp in memory, since NumPy is many times slower at adding up short rows.
        users = len(self.fold)
        sums = np.bincount(self.camp * np.int64(users) + self.user, weights, (self.camps + 1) * users)
        return sums.reshape(self.camps + 1, users)[:-1].T.astype(float)

    @cached_property
    def neighbors(self) -> Floats:
        """Users by camps: the sources that each one retweets."""
        return self.by_camp(np.ones(self.counts.nnz))

    @cached_property
    def is_measured(self) -> Mask:
        return np.asarray(self.has_voice & (self.neighbors.sum(axis=1) > 1))

    def camps_without(self, camp: int) -> Floats:
        """Users by camps: the camp of most of a user's sources, leaving aside one of this camp. Ties share."""
        others = self.neighbors - (np.arange(self.camps) == camp)
        is_top = (others == others.max(axis=1, keepdims=True)) & (others > 0) & self.has_voice[:, None]
        return ratio(is_top * 1.0, is_top.sum(axis=1, keepdims=True), otherwise=0)


def echo_sample(results: Results, diagnostics: Diagnostics) -> float:
    """The share of the users that `find_echo` is to draw."""
    sample = min(1, _MAX_USERS / max(scalar(results.db, "SELECT count(made) FROM placed_users"), 1))
    if sample < 1:
        diagnostics.note(f"Echo chambers, flows and bridges come from a random {sample:.0%} of the users.")
    return sample


def find_echo(results: Results, sample: float) -> Echo:
    """It saves `neighbors`, `flows` and `bridges`."""
    links = _Links.read(results, sample)
    own, neighbors = _halves(results, links)
    names = [f"{camp}_share" for camp in results.study.camps] if results.scale is None else ["leaning"]
    columns = dict(zip([*names, *(f"neighbors_{name}" for name in names)], [*own.T, *neighbors.T], strict=True))
    halves = pa.table({"key": links.accounts} | {name: values.round(4) + 0.0 for name, values in columns.items()})
    results.save("neighbors", _with_names(results, halves.filter(links.neighbors.sum(axis=1) > 1), "key"))
    results.save("flows", flows := _flows(results, links))
    bridges = _bridges(results, links)
    results.save("bridges", _with_names(results, bridges, "through, second_low DESC, key"))

    sources = bridges.filter(pc.field("through") == "audience")
    register(results.db, "bridging", sources.drop_columns("through"))
    named = results.query("""
        SELECT name, bridging.* EXCLUDE (key) FROM bridging JOIN shown_sources ON account = key WHERE is_named
        ORDER BY second_low DESC, source""")
    measured = links.is_measured
    return Echo(
        users=int(measured.sum()),
        correlation=_correlation(own[measured], neighbors[measured], links.fold[measured]),
        density=_density(results, own[measured, 0], neighbors[measured, 0]),
        flows=flows,
        bridging_sources=len(sources),
        bridges=named,
    )


def _with_names(results: Results, table: pa.Table, order: str) -> pa.Table:
    """With account, user_id and handle in place of the column `key`."""
    register(results.db, "keyed", table)
    return results.query(f"""
        SELECT {PUBLIC_KEY} AS account, user_id, handle, keyed.* EXCLUDE (key)
        FROM keyed JOIN solved_accounts ON solved_accounts.account = key ORDER BY {order}""")


def _halves(results: Results, links: _Links) -> tuple[Floats, Floats]:
    """Each user's sources are dealt at random into two halves, which give its own leaning and its neighbours'.

    Each result has one column, for the mean score, or without positions a column for each camp's share.
    """
    in_camps = np.flatnonzero(links.camp < links.camps)
    shuffled = in_camps[
        np.argsort(links.user[in_camps] + np.random.default_rng(results.study.seed).random(len(in_camps)))
    ]
    scores = _held_out_scores(results, links)[links.fold[links.user], links.counts.indices] if results.scale else None
    means = []
    for first in (0, 1):
        is_dealt = np.zeros(links.counts.nnz, bool)
        is_dealt[shuffled[first::2]] = True
        dealt = links.by_camp(is_dealt)
        sums = dealt if scores is None else links.by_camp(is_dealt * scores).sum(axis=1, keepdims=True)
        means.append(ratio(sums, dealt.sum(axis=1, keepdims=True)))
    return means[0], means[1]


def _held_out_scores(results: Results, links: _Links) -> Floats:
    """Folds by sources: the mean leaning of a source's retweeters in the other folds.

    Their leaning is the mean over their sources, each taken at the typical score of its held-out camp.
    """
    assert results.scale is not None
    scores, camps = floats(results.sources["score"]), np.array(results.sources["camp"].to_pylist())
    members = (scores[(camps == key) & np.isfinite(scores)] for key in results.study.camps)
    given = (results.scale.positions[key] for key in results.study.camps)
    typical = np.array([*(own.mean() if len(own) else at for own, at in zip(members, given, strict=True)), 0])
    pattern, found = binary(links.counts), []
    for fold, camp in enumerate(links.held_out):
        known = pattern @ (camp < links.camps)
        is_teaching = (links.fold != fold) & links.has_voice & (known > 0)
        leanings = ratio(pattern @ typical[camp], known, otherwise=0) * is_teaching
        # The camp counts as one retweeter more, since a source may have none in the other folds.
        found.append((leanings @ pattern + typical[camp]) / (is_teaching @ pattern + 1))
    return np.array(found)


def _correlation(own: Floats, neighbors: Floats, fold: Integers) -> Estimate | None:
    """Pearson's r, with sums over the columns. The interval is the delta method's."""
    if len(fold) < MIN_TO_CORRELATE:
        return None
    # Each fold has camps of its own, and a difference between their sizes would pass for agreement.
    pairs = np.stack([own, neighbors], axis=1)
    for number in np.unique(fold):
        pairs[fold == number] -= pairs[fold == number].mean(axis=0)
    spreads = np.sqrt((pairs**2).sum(axis=2, keepdims=True).mean(axis=0))
    if spreads.min() < 1e-9:
        return None
    pairs /= spreads
    products = (pairs[:, 0] * pairs[:, 1]).sum(axis=1)
    r = products.mean()
    # Each fold helps to fit the others' camps. Where those are faint, the folds err together, which up to doubles this.
    variance = (products - r * (pairs**2).sum(axis=(1, 2)) / 2).var() * (2 - abs(r))
    return Estimate(*bounded_mean(r, variance, np.array(len(fold)), (-1, 1)).tolist())


def _density(results: Results, own: Floats, neighbors: Floats) -> pa.Table | None:
    if results.scale is None or len(own) < MIN_TO_CORRELATE:
        return None
    edges = results.scale.bins(own, neighbors, a_side=15 if len(own) >= _MANY_USERS else 8)
    users = np.histogram2d(own, neighbors, [edges, edges])[0].astype(int)
    x, y = np.nonzero(users >= MIN_GROUP)
    columns = {"leaning_low": edges[x], "leaning_high": edges[x + 1]}
    columns |= {"neighbors_low": edges[y], "neighbors_high": edges[y + 1]}
    return pa.table(columns | {"users": users[x, y]}) if len(x) else None


def _flows(results: Results, links: _Links) -> pa.Table:
    """Every user has one vote, divided over its retweets.

    Placing a user by its other retweets puts some in the wrong camp, and so understates what stays within a camp.
    Taking its published camp, `as_placed`, overstates that. The interval spans both.
    """
    retweets, keys = links.by_camp(links.counts.data) * links.is_measured[:, None], list(results.study.camps)
    votes = ratio(retweets, retweets.sum(axis=1, keepdims=True), otherwise=0)
    weights, held_out = _flow_shares(votes, links.camps_without)
    published = (links.published[:, None] == np.arange(len(keys))) * 1.0
    _, as_placed = _flow_shares(votes, lambda _: published)
    # By chance, a user would choose as the others of its fold do.
    mixes = np.array([votes[links.fold == fold].sum(axis=0) for fold in range(FOLDS)])[links.fold] - votes
    by_chance = ratio(weights.T @ ratio(mixes, mixes.sum(axis=1, keepdims=True), 0), weights.sum(axis=0)[:, None])
    share, low, high = held_out
    spanning = np.array([share, np.fmin(low, as_placed[1]), np.fmax(high, as_placed[2])])
    columns = {
        "camp": np.repeat(keys, len(keys)),
        "to": keys * len(keys),
        **estimate_columns(("share", "low", "high"), spanning),
        "by_chance": by_chance.round(4).ravel(),
        "as_placed": pa.array(as_placed[0], from_pandas=True),
        "users": np.repeat(weights.sum(axis=0).round().astype(int), len(keys)),
    }
    return pa.table(columns).filter(pc.field("share").is_valid())


def _flow_shares(votes: Floats, senders: Callable[[int], Floats]) -> tuple[Floats, Floats]:
    """Each user's weight in each camp, and `bounded_mean` for each sending and then each receiving camp.

    `votes` is users by receiving camps. For one of those, `senders` gives users by the camp that they count in.
    """
    camps, weights, found = range(votes.shape[1]), np.zeros(votes.shape), []
    for camp in camps:
        weights += senders(camp) * votes[:, [camp]]
    totals, squares = weights.sum(axis=0), (weights**2).sum(axis=0)
    # The number of whole votes that would give the same precision.
    users = ratio(totals**2, squares, otherwise=0) * (totals.round(6) >= MIN_GROUP)
    for camp in camps:
        sent = senders(camp) * votes[:, [camp]]
        share = ratio(sent.sum(axis=0), totals)
        found.append(bounded_mean(share, ratio(((sent - share * weights) ** 2).sum(axis=0), squares), users, (0, 1)))
    return weights, np.stack(found, axis=2).reshape(3, -1)


def _bridges(results: Results, links: _Links) -> pa.Table:
    """The sources whose audience comes from two camps, then the users who retweet two."""
    audiences = np.zeros((links.counts.shape[1], links.camps))
    for camp in range(links.camps + 1):
        ends = links.counts.indices[links.camp == camp], links.user[links.camp == camp]
        audiences += sparse.coo_array((np.ones(len(ends[0])), ends), links.counts.shape[::-1]) @ links.camps_without(
            camp
        )
    return pa.concat_tables(
        [
            _mixed(results, "audience", integers(results.sources["account"]), audiences, audiences),
            _mixed(results, "retweets", links.accounts, links.neighbors, links.neighbors[links.has_voice]),
        ]
    )


def _mixed(results: Results, through: str, accounts: Integers, counts: Floats, usual: Floats) -> pa.Table:
    """The accounts whose two largest camps both have a good share of their `counts`, against the sums of `usual`."""
    least = np.maximum(_PART_OF_USUAL * ratio(usual.sum(axis=0), usual.sum(), otherwise=0), _LEAST_SHARE)
    largest, totals = np.argsort(-counts.round(6), axis=1, kind="stable").T, counts.sum(axis=1).round(6)
    columns = {"key": pa.array(accounts), "through": pa.repeat(through, len(accounts))}
    is_bridge = np.ones(len(accounts), bool)
    for prefix, camp in (("", largest[0]), ("second_", largest[1])):
        share = ratio(counts[np.arange(len(camp)), camp], totals)
        estimates = bounded_mean(share, share * (1 - share), totals, (0, 1))
        is_bridge &= estimates[1] > least[camp]
        columns[f"{prefix}camp"] = pa.array(list(results.study.camps)).take(camp)
        columns |= estimate_columns((f"{prefix}share", f"{prefix}low", f"{prefix}high"), estimates)
    return pa.table(columns).filter(is_bridge)
