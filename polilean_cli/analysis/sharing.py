"""What each camp shares: the leaning of web domains, hashtags and words, from the accounts that use them.

An account's own words, and the tweet that it retweeted, help to place it. So that no term leans by construction, an
account is a `witness` for a term only if other links place it too.
"""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import rel_entr

from polilean_cli.analysis.domains import IS_SHORT, LINKS, SITE, domain_of
from polilean_cli.analysis.means import SCORE, bounded_mean, estimate_columns, mean_scores
from polilean_cli.analysis.results import VOICE, Results
from polilean_cli.arrays import Floats, Integers, ratio
from polilean_cli.corpus.selection import instant
from polilean_cli.matrices import Sparse, with_entries
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import floats, integers
from polilean_cli.tables.cells import without
from polilean_cli.tables.sql import register, scalar
from polilean_cli.text.features import plain
from polilean_cli.text.words import numbers, read_words

# About so many tweets are read, which bounds the time and the memory. An account gives at least the second number.
_TWEETS_FOR_LINKS, _LEAST_EACH_FOR_LINKS = 1_000_000, 1000
_TWEETS_FOR_WORDS, _LEAST_EACH_FOR_WORDS = 100_000, 5
# A tweet's lot, between 0 and 1: its id times a prime's golden section, modulo that prime. MD5 alone is far slower.
_LOT = "coalesce(TRY_CAST(id AS UBIGINT), md5_number_lower(id)) % 2147483647 * 1327217885 % 2147483647 / 2147483647"
_BATCH = 20_000
# `speaker` is a row of what `_define_sampled` returns, and `periods` is as in `_periods`.
_OCCASION = ("periods", "speaker", "is_witness")
_EMPTY = pa.array([""])
_KEPT = 50
_NOT_OF_A_WORD = r"^\PL*[@#].*|^[^\pL\p{So}]+$|^\pP+|\pP+$"
_ERROR_RATE = 0.05
# Scores and probabilities are added up as whole numbers of this size, so that their order changes no sum.
_UNIT = 10**5


@dataclass(frozen=True)
class Terms:
    """Of one kind, in the whole period."""

    # The terms that have a camp.
    rated: int
    # The share of the tweets that was read for them.
    sample: float
    # For each camp, its most typical terms, the surest first: camp, term, accounts, the camp's share of the term's
    # witnesses with low and high, and its `usual` share.
    typical: pa.Table
    # The most shared terms that have a score: term, accounts, score, score_low and score_high.
    most_shared: pa.Table


@dataclass(frozen=True)
class Sharing:
    domains: Terms
    hashtags: Terms
    words: Terms


@dataclass(frozen=True, eq=False)
class _Uses:
    """Of one kind of term."""

    # One row for each time that terms were used, with the columns of `_OCCASION`.
    occasions: pa.Table
    # Occasions by `terms`, which are distinct. A null one does not count.
    used: Sparse
    terms: pa.Array

    @classmethod
    def of(cls, occasions: pa.Table, terms: pa.Array, spellings: Integers, starts: Integers) -> Self:
        """`spellings` are places in `terms`, which may repeat, and `starts` has the first of each occasion."""
        encoded = terms.dictionary_encode(null_encoding="encode")
        entries = (np.ones(len(spellings), np.float32), numbers(encoded.indices)[spellings], starts.astype(np.int32))
        used = sparse.csr_array(entries, (len(occasions), len(encoded.dictionary)))
        return cls(occasions.select(_OCCASION), used, encoded.dictionary)


def find_sharing(results: Results) -> Sharing:
    """It saves `domains`, `hashtags` and `words`, and each of them `_by_event`."""
    _define_speakers(results)
    of_links = _sample(results, "tweets", _TWEETS_FOR_LINKS, _LEAST_EACH_FOR_LINKS)
    of_words = _sample(results, "own_tweets", _TWEETS_FOR_WORDS, _LEAST_EACH_FOR_WORDS)
    values = _define_sampled(results)
    shared = _read_tweets(results)
    means = ", ".join(f"coalesce(avg(p_{at}), 0) / {_UNIT}" for at in range(len(results.study.camps)))
    (sizes,) = results.db.execute(f"SELECT {means} FROM speakers WHERE is_witness").fetchall()
    kinds = (("domain", _domains, of_links), ("hashtag", _hashtags, of_links), ("word", _words, of_words))
    return Sharing(*(_terms(results, kind, _add_up(uses(shared), values), sizes, part) for kind, uses, part in kinds))


def _define_speakers(results: Results) -> None:
    """`sharers` has the placed accounts that tweet, and `speakers` their values, with one for a coordinated group."""
    values = {"score": f"if(camp <> '{OTHER}', score, NULL)"}
    values |= {f"p_{at}": f"part_{at} / voice" for at in range(len(results.camps))}
    results.db.execute(f"""
        CREATE TEMP TABLE sharers AS
        SELECT account, speaker, lot, voice, tweets, own_tweets,
            is_source OR coalesce(sources > 0, false) AS witness_if_own,
            is_source OR coalesce(sources > 1, false) AS witness_if_retweet,
            {", ".join(f"({value} * {_UNIT})::BIGINT AS {name}" for name, value in values.items())}
        FROM placed_accounts JOIN (
            SELECT account, count(*) AS tweets, count(nullif(is_own, false)) AS own_tweets
            FROM activity GROUP BY account) USING (account);
        CREATE TEMP VIEW speakers AS
        SELECT speaker, witness_if_own AS is_witness, {", ".join(values)} FROM sharers WHERE voice = {VOICE}
        UNION ALL SELECT speaker, bool_or(witness_if_own), {", ".join(f"avg({name})::BIGINT" for name in values)}
        FROM sharers WHERE voice < {VOICE} GROUP BY speaker""")


def _sample(results: Results, tweets: str, budget: int, least_each: int) -> float:
    """Define sampled_<tweets>: the `sharers` to read, with the `share` of each one's. Returns the share of them all.

    To fit the `budget`, the most active accounts first give fewer of the `tweets`, and then accounts are drawn.
    """
    made, accounts = map(integers, results.query(f"SELECT {tweets}, count(*) FROM sharers GROUP BY ALL"))

    def given(each: int) -> int:
        return int(np.minimum(made, each) @ accounts)

    each, drawn = max(bisect(range(budget + 1), budget, key=given) - 1, least_each), ""
    if given(each) > budget:
        # Those whose lot is twice too high are not worth sorting.
        drawn = f"""AND lot / 2 ** 64 < {2 * budget / given(each)}
            QUALIFY sum(allowed) OVER (ORDER BY lot, account ROWS UNBOUNDED PRECEDING) - allowed < {budget}"""
    results.db.execute(f"""
        CREATE TEMP TABLE sampled_{tweets} AS
        SELECT account, least({tweets}, {each}) AS allowed, allowed / {tweets} AS share
        FROM sharers WHERE {tweets} > 0 {drawn}""")
    return scalar(results.db, f"SELECT sum(allowed) FROM sampled_{tweets}") / max(int(made @ accounts), 1)


def _define_sampled(results: Results) -> Floats:
    """Define `sampled`, with the accounts of both samples and their speakers numbered anew.

    Returns what each speaker adds to a term's sums as a witness: 1, whether it has a score, the score, its square,
    and its probability of each camp.
    """
    results.db.execute("""
        CREATE TEMP TABLE sampled AS
        SELECT account, (dense_rank() OVER (ORDER BY speaker) - 1)::INTEGER AS number, speaker, witness_if_own,
            witness_if_retweet, for_links.share AS link_share, for_words.share AS word_share
        FROM sampled_tweets AS for_links FULL JOIN sampled_own_tweets AS for_words USING (account)
        JOIN sharers USING (account)""")
    values = results.query("""
        SELECT * EXCLUDE (speaker, is_witness) FROM speakers SEMI JOIN sampled USING (speaker) ORDER BY speaker""")
    has_score, (score, *parts) = numbers(values[0].is_valid()), (integers(own.fill_null(0)) for own in values)
    return np.stack([np.ones(len(score)), has_score, score, np.square(score, dtype=float), *parts], axis=1)


def _periods(results: Results) -> str:
    """SQL for a tweet's periods as text, such as '0 3': 0 for the whole, then its events. It saves a second scan."""
    issues = results.layout.selection.issues
    within = (
        f"CASE WHEN created_at >= {instant(start)} AND created_at < {instant(stop)} AND {issues.get(at, 'true')} "
        f"THEN ' {at + 1}' END"
        for at, (start, stop) in enumerate(results.layout.windows)
    )
    return f"concat('0', {', '.join(within) or 'NULL'})"


def _read_tweets(results: Results) -> pa.Table:
    """From one scan: the columns of `_OCCASION`, with a hashtag, a link's site and whether it is_short, and a text.

    Any of those may be null, and a tweet takes as many rows as it needs. A retweet shares its original's terms.
    """
    terms = f"unnest(hashtags) AS hashtag, unnest({LINKS}) AS link"
    with_sites = f"""
        SELECT * EXCLUDE (for_links, hashtag, link), if(for_links, hashtag, NULL) AS hashtag,
            if(for_links, {SITE}, NULL) AS site, {IS_SHORT} AS is_short FROM"""
    shared = results.query(f"""{with_sites} (
        SELECT {_periods(results)} AS periods, number AS speaker, for_links, {terms},
            if(is_own, witness_if_own, witness_if_retweet) AS is_witness,
            unnest(CASE WHEN for_words THEN [text] END) AS text,
            unnest(CASE WHEN for_links AND is_retweet AND text IS NULL THEN [retweeted_id] END) AS original
        FROM (
            SELECT *, if(least(link_share, word_share) < 1, {_LOT}, 0) AS lot, lot < link_share AS for_links,
                lot < word_share AND is_own AND text <> '' AS for_words
            FROM tweets JOIN sampled USING (account))
        WHERE for_links OR for_words)""")
    # Bluesky's reposts hold nothing of their own.
    if shared["original"].null_count == len(shared):
        return shared
    register(results.db, "reposts", shared.select([*_OCCASION, "original"]).drop_null())
    reposted = f"SELECT reposts.*, true AS for_links, {terms} FROM reposts JOIN tweets ON id = original"
    return pa.concat_tables([shared, results.query(f"{with_sites} ({reposted})")], promote_options="default")


def _domains(shared: pa.Table) -> _Uses:
    occasions = shared.select([*_OCCASION, "site", "is_short"]).drop_null()
    sites = occasions["site"].dictionary_encode().combine_chunks()
    site = numbers(sites.indices)
    are_short = np.bincount(site, numbers(occasions["is_short"])) > np.bincount(site) / 2
    domains = map(domain_of, sites.dictionary.to_pylist(), are_short)
    return _Uses.of(occasions, pa.array(domains, pa.string()), site, np.arange(len(site) + 1))


def _hashtags(shared: pa.Table) -> _Uses:
    occasions = shared.select([*_OCCASION, "hashtag"]).drop_null()
    hashtags = occasions["hashtag"].dictionary_encode().combine_chunks()
    bare = pc.utf8_normalize(pc.utf8_lower(pc.utf8_ltrim(hashtags.dictionary, "#")), "NFC")
    terms = pc.binary_join_element_wise("#", without(bare, _EMPTY), "")
    return _Uses.of(occasions, terms, numbers(hashtags.indices), np.arange(len(hashtags) + 1))


def _words(shared: pa.Table) -> _Uses:
    """Those of the accounts' own tweets. Handles, hashtags, numbers and punctuation are no words."""
    occasions = shared.select([*_OCCASION, "text"]).drop_null()
    texts, terms = occasions["text"], [pa.array([], pa.string())]
    spellings, lengths = list[Integers]([np.zeros(0, np.int32)]), [np.zeros(1, int)]
    for first in range(0, len(texts), _BATCH):
        words = plain(read_words(texts[first : first + _BATCH].combine_chunks()))
        spellings.append(words.code + sum(map(len, terms)))
        lengths.append(np.bincount(words.text, minlength=words.text_count))
        terms.append(without(pc.replace_substring_regex(words.vocabulary, _NOT_OF_A_WORD, ""), _EMPTY))
    return _Uses.of(occasions, pa.concat_arrays(terms), np.concatenate(spellings), np.concatenate(lengths).cumsum())


def _terms(results: Results, kind: str, sums: pa.Table, sizes: Sequence[float], sample: float) -> Terms:
    """Save the two tables of one kind of term, from what `_add_up` gave. `sizes` is as in `_typical`."""
    witnesses, scored, total, squares = (floats(sums[name]) for name in ("witnesses", "scored", "total", "squares"))
    parts = np.array([floats(sums[f"p_{at}"]) for at in range(len(results.camps))])
    shares, mean = ratio(parts, witnesses), ratio(total, scored)
    scores = mean_scores(results.scale, mean, ratio(squares, scored) - mean**2, scored)
    by_camp = bounded_mean(shares, shares * (1 - shares), witnesses, (0, 1))
    camps = pa.array(np.nan_to_num(shares).argmax(axis=0), mask=witnesses < MIN_GROUP)
    columns = {"event": sums["event"], kind: sums["term"], **scores}
    columns |= {
        "accounts": sums["accounts"],
        "witnesses": witnesses.astype(int),
        "camp": pa.array(results.camps).take(camps),
    }
    for at, camp in enumerate(results.camps):
        columns |= estimate_columns((f"{camp}_share", f"{camp}_low", f"{camp}_high"), by_camp[:, at])
    table = results.without_names(pa.table(columns | {"sample": np.full(len(sums), round(sample, 4))}), kind)
    whole, by_event = table.filter(pc.field("event") == 0).drop_columns("event"), table.filter(pc.field("event") > 0)
    names = pa.array([None, *results.redacted([event["name"] for event in results.events])], pa.string())
    results.save(f"{kind}s", whole)
    results.save(f"{kind}s_by_event", by_event.add_column(1, "name", names.take(by_event["event"])))

    whole = whole.rename_columns({kind: "term"})
    return Terms(
        rated=len(whole) - whole["camp"].null_count,
        sample=sample,
        typical=_typical(results, whole, sizes),
        most_shared=whole.filter(pc.field("score").is_valid()).select(["term", "accounts", *SCORE])[:_KEPT],
    )


def _add_up(uses: _Uses, values: Floats) -> pa.Table:
    """For each event and term of enough speakers, the most shared first: the sums of `values` over its witnesses."""
    periods = uses.occasions["periods"].dictionary_encode().combine_chunks()
    events = [set(map(int, own.split())) for own in periods.dictionary.to_pylist()]
    speaker, is_witness = integers(uses.occasions["speaker"]), numbers(uses.occasions["is_witness"])
    names = ["witnesses", "scored", "total", "squares", *(f"p_{at}" for at in range(values.shape[1] - 4))]
    units, tables = [1, 1, _UNIT, _UNIT**2] + [_UNIT] * (len(names) - 4), []
    for event in {0}.union(*events):
        is_in_event = np.array([event in own for own in events], bool)
        rows = np.flatnonzero(is_in_event.take(numbers(periods.indices))).astype(np.int32)
        # An occasion as a witness weighs infinitely, so that one product finds a term's users and its witnesses.
        weights = np.where(is_witness[rows], np.float32(np.inf), np.float32(1))
        used = sparse.csr_array((weights, (speaker[rows], rows)), (len(values), len(speaker))) @ uses.used
        accounts = np.bincount(used.indices, minlength=len(uses.terms))
        common = np.flatnonzero(accounts >= MIN_GROUP)
        sums = (with_entries(used, np.isinf(used.data)).T @ values)[common] / units
        columns = {"event": np.full(len(common), event, np.int32), "term": uses.terms.take(common)}
        tables.append(pa.table(columns | {"accounts": accounts[common], **dict(zip(names, sums.T, strict=True))}))
    order = [("event", "ascending"), ("accounts", "descending"), ("term", "ascending")]
    return pa.concat_tables(tables).drop_null().sort_by(order)


def _typical(results: Results, terms: pa.Table, sizes: Sequence[float]) -> pa.Table:
    """The terms that a camp uses more than its size explains, by a test that allows for the number of terms.

    `sizes` has each camp's share of the witnesses.
    """
    terms, camps = terms.filter(pc.field("camp").is_valid()), results.study.camps
    witnesses, found = floats(terms["witnesses"]), []
    for camp, size in zip(camps, sizes, strict=True):
        share = floats(terms[f"{camp}_share"])
        # A camp that writes much has a large part in any term, and a large one has in the terms that everyone uses.
        usual = round(max(size, np.sum(share * witnesses) / max(witnesses.sum(), 1)), 4)
        # Chernoff's bound on the chance of so large a share, which holds however few the witnesses are.
        surprise = witnesses * (rel_entr(share, usual) + rel_entr(1 - share, 1 - usual))
        is_typical = (share > usual) & (surprise > np.log(max(len(terms), 1) * len(camps) / _ERROR_RATE))
        rows = terms.filter(is_typical).sort_by([(f"{camp}_low", "descending")])[:_KEPT]
        columns = {"camp": pa.repeat(camp, len(rows)), "term": rows["term"], "accounts": rows["accounts"]}
        columns |= {end: rows[f"{camp}_{end}"] for end in ("share", "low", "high")}
        found.append(pa.table(columns | {"usual": np.full(len(rows), usual, float)}))
    return pa.concat_tables(found)
