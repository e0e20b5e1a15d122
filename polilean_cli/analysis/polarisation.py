"""How divided the users are: segregation, the dip test, and the paper's distance between two camps (Eq. 12)."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import diptest
import numpy as np
import pyarrow as pa

from polilean_cli.analysis.camps import share_terms, with_shares
from polilean_cli.analysis.jackknife import DECIMALS, Jackknife, block_sums, by_fold
from polilean_cli.analysis.results import VOICE, Results
from polilean_cli.arrays import Floats, ratio
from polilean_cli.corpus.problem import count_matrix
from polilean_cli.evaluation.metrics import Estimate
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.tables.arrow import floats
from polilean_cli.tables.sql import literal, register

# docs/findings.md says where these constants come from.
MIN_USERS = 30
# At least so many of them must lie outside the largest camp.
MIN_OUTSIDE = 10
# With fewer sources, the users pile up on the scores of single sources.
DIP_SOURCES = 3
# The dip test's table of critical values ends here.
_MAX_IN_DIP = 72_000
_AVERAGINGS = 10


@dataclass(frozen=True, eq=False)
class Choices:
    """What the users with two or more retweets of the camps' sources chose."""

    users: int
    # For each camp, the mean share of a user's retweets that it gets.
    shares: list[Jackknife]
    # None if too few users lie outside the largest camp.
    segregation: Jackknife | None


def define_choices(results: Results, name: str, links: str) -> None:
    """From a query with sample, account, source and count: each user's retweets of each camp's sources.

    They are listed in `held_out` by the camps that other users gave those sources, and in `in_sample` by the run's.
    """

    def by_camp(column: str) -> str:
        sums = (f"coalesce(sum(count) FILTER ({column} = {literal(key)}), 0)::DOUBLE" for key in results.study.camps)
        return f"[{', '.join(sums)}]"

    results.db.execute(f"""
        CREATE OR REPLACE TEMP TABLE {name} AS
        SELECT sample, links.account, block, voice, {by_camp("held_out_camps.camp")} AS held_out,
            {by_camp("shown_sources.camp")} AS in_sample
        FROM ({links}) AS links JOIN placed_users USING (account) JOIN shown_sources USING (source)
        LEFT JOIN held_out_camps USING (fold, source) WHERE made > 1
        GROUP BY sample, links.account, block, voice HAVING list_sum(in_sample) >= 2""")


def find_choices(results: Results, rows: str, camps: int | None = None) -> dict[int, Choices]:
    """By sample, for those with enough users. `rows` is a query with the columns that `define_choices` makes."""
    camps, terms = camps or len(results.study.camps), list[str]()
    for counts in ("held_out", "in_sample"):
        each, total = [f"{counts}[{at + 1}]" for at in range(camps)], f"{counts}_total"
        squares = " + ".join(f"{count} * {count}" for count in each)
        terms += [f"{total} > 0", f"({squares} - {total}) / ({total} * ({total} - 1))", f"({squares}) / {total} ** 2"]
        terms += [term.format(count, total) for term in ("{} / {}", "{} > {} / 2") for count in each]
    totals = (
        f"if(list_sum({name}) >= 2, list_sum({name}), NULL) AS {name}_total" for name in ("held_out", "in_sample")
    )
    found = {}
    rows = f"SELECT *, {', '.join(totals)} FROM ({rows})"
    for sample, sums in block_sums(results, rows, [*terms, f"(held_out_total > 0)::INTEGER * {VOICE} / voice"]).items():
        held_out, in_sample = np.split(sums[:-1], 2)
        if (voices := held_out[0, 0]) >= MIN_USERS:
            shares = [Jackknife(ratio(share, held_out[0]), voices, 1 / voices) for share in held_out[3 : 3 + camps]]
            # Misplaced sources lower the held-out figure, and overfitting raises the other.
            own = _segregation(held_out)
            found[sample] = Choices(round(sums[-1, 0]), shares, own and replace(own, rival=_segregation(in_sample)))
    return found


def _segregation(sums: Floats) -> Jackknife | None:
    """The chance that two retweets by one user go to the same camp, as a share of the way from chance to 1.

    Chance is the same for retweets by two users of one fold, since each fold sees the sources' camps its own way.
    """
    voices, same, _, *by_camp = sums
    camps = len(by_camp) // 2
    if (outside := voices[0] - max(majority[0] for majority in by_camp[camps:])) < MIN_OUTSIDE:
        return None
    users, _, squares, *shares = by_fold(sums[: 3 + camps]).swapaxes(0, 1)
    chance = ratio((np.square(shares).sum(axis=0) - squares).sum(axis=0), (users * (users - 1)).sum(axis=0))
    if not np.all(chance < 1):
        return None
    return Jackknife((same / voices - chance) / (1 - chance), outside, 1 / (voices[0] * (1 - chance[0])))


def choices_between_pairs(results: Results, name: str) -> dict[tuple[str, str], Choices]:
    """For each two camps, from the retweets of their sources alone in the table `name`."""
    pairs = list(itertools.combinations(results.study.camps, 2))
    one, other = 1 + np.array(list(itertools.combinations(range(len(results.study.camps)), 2))).T
    register(results.db, "camp_pairs", pa.table({"pair": np.arange(len(pairs)), "one": one, "other": other}))
    rows = f"""
        SELECT pair AS sample, block, voice, [held_out[one], held_out[other]] AS held_out,
            [in_sample[one], in_sample[other]] AS in_sample
        FROM {name} AS own, camp_pairs WHERE own.in_sample[one] + own.in_sample[other] >= 2
            OR own.held_out[one] + own.held_out[other] >= 2"""
    return {pairs[pair]: found for pair, found in find_choices(results, rows, camps=2).items()}


@dataclass(frozen=True, eq=False)
class Makeup:
    """Of a sample of the users."""

    users: int
    # The `block_sums` of `share_terms`.
    parts: Floats
    # Eq. 12: the distance between two camps' mean scores by Eq. 11. None without enough users in both.
    distance: Jackknife | None


def find_makeups(results: Results, users: str) -> dict[int, Makeup]:
    """By sample. `users` is a query with rows of `placed_users`, and their `sample`."""
    sides = [f"(camp = {literal(camp)})::INTEGER" for camp in results.poles.ends] if results.poles else []
    terms = [f"{side} * {term}" for side in sides for term in ("retweet_score", "isfinite(retweet_score)::INTEGER")]
    found = {}
    for sample, sums in block_sums(results, users, [*terms, f"{VOICE} / voice", *share_terms(results)]).items():
        distance = None
        if sides and (fewest := min(sums[1, 0], sums[3, 0])) >= MIN_GROUP:
            low, in_low, high, in_high = sums[:4]
            distance = Jackknife(ratio(high, in_high) - ratio(low, in_low), fewest)
        found[sample] = Makeup(round(sums[len(terms), 0]), sums[len(terms) + 1 :], distance)
    return found


def with_makeups(results: Results, table: pa.Table, makeups: Sequence[Makeup | None]) -> pa.Table:
    """With users, the columns of `with_shares`, and polarisation with its _low and _high. There is one for each row."""
    table = table.append_column("users", pa.array([one and one.users for one in makeups], pa.int64()))
    table = with_shares(results, table, [one.parts[:, 0].tolist() if one else None for one in makeups])
    found = [one.distance.estimate() if one and one.distance else Estimate() for one in makeups]
    for end, values in zip(("", "_low", "_high"), zip(*found, strict=True), strict=True):
        table = table.append_column(f"polarisation{end}", pa.array(values, pa.float64(), from_pandas=True))
    return table


def find_dip(results: Results) -> tuple[Estimate, float, int] | None:
    """Hartigan's dip of the users' latent ideology, its p-value and the number of users.

    That is their place on the first axis of a correspondence analysis. The scores would not do, since each is drawn
    towards its camp.
    """
    chosen = f"""
        SELECT account FROM placed_users WHERE camp_sources >= {DIP_SOURCES} AND account = speaker
        ORDER BY lot, account LIMIT {_MAX_IN_DIP}"""
    users, counts = count_matrix(
        results.db, f"FROM camp_links SEMI JOIN ({chosen}) USING (account)", len(results.sources)
    )
    if len(users) < MIN_USERS:
        return None
    on_map = "SELECT coalesce(axis_1, 0) FROM sources LEFT JOIN placed_accounts USING (account) ORDER BY source"
    of_sources = floats(results.query(on_map)[0])
    # Reciprocal averaging, from the map's first axis. Run to its end, it would find some tiny island instead.
    counts, made, received = counts.astype(float), counts.sum(axis=1), counts.sum(axis=0)
    for _ in range(_AVERAGINGS):
        places = counts @ of_sources / made
        of_sources = ratio(counts.T @ (places - places.mean()), received, otherwise=0)
    if not np.ptp(places):
        return None
    dip, p = diptest.diptest(places)
    # The dip differs from the population's by no more than the two distribution functions do (Dvoretzky, Kiefer and
    # Wolfowitz), and lies between 0 and a quarter.
    half = math.sqrt(math.log(2 / 0.05) / (2 * len(users)))
    ends = np.clip([dip, dip - half, dip + half], 0, 0.25).round(DECIMALS)
    return Estimate(*ends.tolist()), float(f"{p:.3g}"), len(users)
