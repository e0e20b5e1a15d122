"""What each camp shares: the leaning of web domains, hashtags and words, from the accounts that use them.

An account's own words, and the tweet that it retweeted, help to place it. So that no term leans by construction, an
account is a `witness` for a term only if other links place it too.
"""

from bisect import bisect
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import rel_entr

from polilean_cli.analysis.domains import IS_SHORT, LINKS, SITE, domain_of
from polilean_cli.analysis.means import SCORE, bounded_mean, estimate_columns, mean_scores
from polilean_cli.analysis.results import Results
from polilean_cli.arrays import ratio
from polilean_cli.corpus.selection import instant
from polilean_cli.matrices import Sparse, row_of_entries
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.arrow import floats, integers
from polilean_cli.tables.sql import register, scalar
from polilean_cli.text.features import plain
from polilean_cli.text.words import numbers, read_words

# About so many tweets are read, which bounds the time and the memory. An account gives at least the second number.
_TWEETS_FOR_LINKS, _LEAST_EACH_FOR_LINKS = 1_000_000, 1000
_TWEETS_FOR_WORDS, _LEAST_EACH_FOR_WORDS = 100_000, 5
_IS_READ = "CASE WHEN share = 1 THEN true ELSE md5_number_lower(id) < share * 2 ** 64 END"
_BATCH = 10_000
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


def find_sharing(results: Results) -> Sharing:
    """It saves `domains`, `hashtags` and `words`, and each of them `_by_event`."""
    _define_speakers(results)
    sample = _sample(results, "true", _TWEETS_FOR_LINKS, _LEAST_EACH_FOR_LINKS)
    domains, hashtags = (_terms(results, kind, uses, sample) for kind, uses in _shared_in_tweets(results).items())
    results.db.execute("DROP TABLE shared")
    sample = _sample(results, "is_own", _TWEETS_FOR_WORDS, _LEAST_EACH_FOR_WORDS)
    return Sharing(domains, hashtags, _terms(results, "word", _written_words(results), sample))


def _define_speakers(results: Results) -> None:
    """`sharers` gives each placed account its `speaker`, one for a coordinated group, and `speakers` its values."""
    values = {"score": f"if(camp <> '{OTHER}', score, NULL)"}
    values |= {f"p_{at}": f'"p_{camp}"' for at, camp in enumerate(results.camps)}
    means = ", ".join(f"avg(({value} * {_UNIT})::BIGINT)::BIGINT AS {name}" for name, value in values.items())
    results.db.execute(f"""
        CREATE TEMP TABLE sharers AS
        SELECT account, speaker, lot,
            is_source OR retweeted > 0 AS witness_if_own, is_source OR retweeted > 1 AS witness_if_retweet
        FROM (SELECT account, speaker, lot, account IN (SELECT account FROM sources) AS is_source FROM placed_accounts)
        SEMI JOIN activity USING (account)
        LEFT JOIN (
            SELECT account, 1 + (min(source) < max(source))::INTEGER AS retweeted FROM source_links GROUP BY account
        ) USING (account);
        CREATE TEMP TABLE speakers AS
        SELECT speaker, {means} FROM sharers JOIN solved_accounts USING (account) GROUP BY speaker""")


def _periods(results: Results) -> str:
    """SQL for a tweet's periods as text, such as '0 3': 0 for the whole, then its events. It saves a second scan."""
    issues = results.layout.selection.issues
    within = (
        f"CASE WHEN created_at >= {instant(start)} AND created_at < {instant(stop)} AND {issues.get(at, 'true')} "
        f"THEN ' {at + 1}' END"
        for at, (start, stop) in enumerate(results.layout.windows)
    )
    return f"concat('0', {', '.join(within) or 'NULL'})"


def _shared_in_tweets(results: Results) -> dict[str, str]:
    """For domains and hashtags, SQL for event, term, speaker and is_witness. A retweet shares its original's."""
    db = results.db
    terms = f"unnest(hashtags) AS hashtag, unnest({LINKS}) AS link"
    with_sites = f"SELECT * EXCLUDE (link), {SITE} AS site, {IS_SHORT} AS is_short FROM"
    db.execute(f"""
        CREATE TEMP TABLE shared AS {with_sites} (
            SELECT {_periods(results)} AS periods, speaker,
                if(is_own, witness_if_own, witness_if_retweet) AS is_witness,
                {terms}, unnest(CASE WHEN is_retweet AND text IS NULL THEN [retweeted_id] END) AS original
            FROM tweets JOIN sampled USING (account) WHERE {_IS_READ})""")
    # Bluesky's reposts hold nothing of their own.
    if scalar(db, "SELECT count(original) FROM shared"):
        db.execute(f"""
            INSERT INTO shared BY NAME {with_sites} (
                SELECT periods, speaker, is_witness, {terms} FROM shared JOIN tweets ON id = original)""")
    db.execute("""
        CREATE TEMP TABLE shared_in AS
        SELECT periods, unnest(split(periods, ' ')::INTEGER[]) AS event FROM (SELECT DISTINCT periods FROM shared);
        CREATE TEMP TABLE spellings AS
        SELECT hashtag, '#' || nfc_normalize(lower(ltrim(hashtag, '#'))) AS term
        FROM (SELECT DISTINCT hashtag FROM shared) WHERE term <> '#'""")
    sites = db.execute("""
        SELECT site, avg(is_short::INTEGER) > 0.5 FROM shared WHERE site IS NOT NULL GROUP BY site""").fetchall()
    columns = {"site": [site for site, _ in sites], "term": [domain_of(*site) for site in sites]}
    register(db, "sites", pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string()))).drop_null())
    once = """
        SELECT event, term, speaker, bool_or(is_witness) AS is_witness
        FROM shared JOIN {} JOIN shared_in USING (periods) GROUP BY ALL"""
    return {"domain": once.format("sites USING (site)"), "hashtag": once.format("spellings USING (hashtag)")}


def _sample(results: Results, tweets: str, budget: int, least_each: int) -> float:
    """Define `sampled`: the `sharers` to read, with the `share` of each one's tweets. Returns the share of them all.

    To fit the `budget`, the most active accounts first give fewer of the `tweets`, and then accounts are drawn.
    """
    results.db.execute(f"""
        CREATE OR REPLACE TEMP TABLE sampled AS
        FROM (SELECT account, count(*) AS made FROM activity WHERE {tweets} GROUP BY ALL)
        JOIN sharers USING (account)""")
    made = integers(results.query("SELECT made FROM sampled")["made"])
    each = max(bisect(range(budget + 1), budget, key=lambda each: np.minimum(made, each).sum()) - 1, least_each)
    results.db.execute(f"""
        CREATE OR REPLACE TEMP TABLE sampled AS
        SELECT *, least(made, {each}) AS allowed, allowed / made AS share FROM sampled
        QUALIFY sum(allowed) OVER (ORDER BY lot, account) - allowed < {budget}""")
    return scalar(results.db, "SELECT sum(allowed) FROM sampled") / max(int(made.sum()), 1)


def _written_words(results: Results) -> str:
    """Like `_shared_in_tweets`, for the words of the accounts' own tweets."""
    results.db.execute(f"""
        CREATE TEMP TABLE read_tweets AS
        SELECT speaker, witness_if_own AS is_witness, split({_periods(results)}, ' ')::INTEGER[] AS events, text
        FROM tweets JOIN sampled USING (account) WHERE is_own AND text <> '' AND {_IS_READ}""")
    writers = results.query("""
        SELECT event, speaker, bool_or(is_witness) AS is_witness, list(tweet) AS tweets
        FROM (SELECT rowid AS tweet, unnest(events) AS event, speaker, is_witness FROM read_tweets) GROUP BY ALL""")
    vocabulary, words = _words_of(results.db.sql("SELECT text FROM read_tweets ORDER BY rowid").to_arrow_reader(_BATCH))
    tweets = writers["tweets"].combine_chunks()
    wrote = (np.ones(len(tweets.values), bool), numbers(tweets.values), numbers(tweets.offsets))
    used = sparse.csr_array(wrote, shape=(len(writers), words.shape[0])) @ words
    is_common = np.bincount(used.indices)[used.indices] >= MIN_GROUP
    said = writers.drop_columns("tweets").take(row_of_entries(used)[is_common])
    terms = pa.DictionaryArray.from_arrays(used.indices[is_common], vocabulary)
    register(results.db, "said", said.append_column("term", terms))
    return "FROM said WHERE term <> ''"


def _words_of(batches: pa.RecordBatchReader) -> tuple[pa.Array, Sparse]:
    """The vocabulary, and a matrix of texts by it. Handles, hashtags, numbers and punctuation are the empty word."""
    spellings, blocks = [pa.array([], pa.string())], [sparse.csr_array((0, 0), dtype=bool)]
    for batch in batches:
        words = plain(read_words(batch["text"]))
        spellings.append(pc.replace_substring_regex(words.vocabulary, _NOT_OF_A_WORD, ""))
        starts = np.searchsorted(words.text, np.arange(len(batch) + 1))
        entries = (np.ones(len(words.code), bool), words.code, starts)
        blocks.append(sparse.csr_array(entries, shape=(len(batch), len(words.vocabulary))))
    encoded, texts = pa.concat_arrays(spellings).dictionary_encode(), sparse.block_diag(blocks, format="csr")
    entries = (texts.data, numbers(encoded.indices)[texts.indices], texts.indptr)
    return encoded.dictionary, sparse.csr_array(entries, shape=(texts.shape[0], len(encoded.dictionary)))


def _terms(results: Results, kind: str, uses: str, sample: float) -> Terms:
    """Save the two tables of one kind of term. `uses` has one row for each event, term and speaker."""
    sums = _add_up(results, uses)
    witnesses, scored, total, squares = (floats(sums[name]) for name in ("witnesses", "scored", "total", "squares"))
    parts = np.array([floats(sums[f"p_{at}"]) for at in range(len(results.camps))])
    shares, mean = ratio(parts, witnesses), ratio(total, scored)
    scores = mean_scores(results.scale, mean, ratio(squares, scored) - mean**2, scored)
    by_camp = bounded_mean(shares, shares * (1 - shares), witnesses, (0, 1))
    camps = pa.array(np.nan_to_num(shares).argmax(axis=0), mask=witnesses < MIN_GROUP)
    columns = {"event": sums["event"], kind: sums["term"], **scores}
    columns |= {
        "accounts": sums["accounts"],
        "witnesses": sums["witnesses"],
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
        typical=_typical(results, whole),
        most_shared=whole.filter(pc.field("score").is_valid()).select(["term", "accounts", *SCORE])[:_KEPT],
    )


def _add_up(results: Results, uses: str) -> pa.Table:
    """For each event and term of enough speakers, the most shared first: the sums over its witnesses."""
    parts = (f"coalesce(sum(p_{at}), 0) / {_UNIT} AS p_{at}" for at in range(len(results.camps)))
    return results.query(f"""
        SELECT event, term, count(*) AS accounts, count(p_0) AS witnesses, count(score) AS scored,
            sum(score) / {_UNIT} AS total, sum(score * score) / {_UNIT**2} AS squares, {", ".join(parts)}
        FROM ({uses}) AS uses LEFT JOIN speakers ON speakers.speaker = if(is_witness, uses.speaker, NULL)
        GROUP BY event, term HAVING accounts >= {MIN_GROUP} ORDER BY event, accounts DESC, term""")


def _typical(results: Results, terms: pa.Table) -> pa.Table:
    """The terms that a camp uses more than its size explains, by a test that allows for the number of terms."""
    terms, camps = terms.filter(pc.field("camp").is_valid()), results.study.camps
    (sizes,) = results.db.execute(f"""
        SELECT {", ".join(f"coalesce(avg(p_{at}), 0) / {_UNIT}" for at in range(len(camps)))}
        FROM speakers SEMI JOIN (FROM sharers WHERE witness_if_own) USING (speaker)""").fetchall()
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
