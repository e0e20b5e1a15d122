"""The whole job without polilean: DuckDB, VADER in a process pool, SciPy and CVXPY, from dumps to source scores.

It follows the paper's method as `whole_job.PAPER` sets it, with the same lexicon and the same search for alpha.

    outside_script.py STUDY LEXICON.json OUT.csv [TWEETS.parquet]

By default it decodes only the fields that the scores need and stores nothing. Given TWEETS.parquet, it first writes
there the de-duplicated table of tweets that `polilean ingest` writes, which makes the work equal.
"""

import json
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from multiprocessing import get_context
from pathlib import Path

import duckdb
import numpy as np
import yaml
from ingest_rivals import duckdb_ingest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

LAMBDA = 1.0
TOP = 1000
analyzer = SentimentIntensityAnalyzer()


def load(db, files):
    db.execute(f"""
        CREATE TABLE tweets AS
        SELECT DISTINCT ON (id) id, strptime(created_at, '%a %b %d %H:%M:%S +0000 %Y') AS at_time, user.id AS author,
            lang, CASE WHEN retweeted_status IS NULL THEN coalesce(extended_tweet.full_text, text) END AS own_text,
            retweeted_status.user.id AS target, retweeted_status.user.screen_name AS target_handle,
            epoch_ms((retweeted_status.id >> 22) + 1288834974657) AS target_time
        FROM read_ndjson({files}, columns = {{
            id: 'BIGINT', created_at: 'VARCHAR', text: 'VARCHAR', lang: 'VARCHAR', user: 'STRUCT(id BIGINT)',
            extended_tweet: 'STRUCT(full_text VARCHAR)',
            retweeted_status: 'STRUCT(id BIGINT, "user" STRUCT(id BIGINT, screen_name VARCHAR))'}})
        WHERE id IS NOT NULL""")


def store_and_load(db, files, stored):
    duckdb_ingest(db, files, stored)
    db.execute(f"""
        CREATE TABLE tweets AS
        SELECT created_at AS at_time, user_id::BIGINT AS author, lang, if(is_retweet, NULL, text) AS own_text,
            retweeted_user_id::BIGINT AS target, retweeted_handle AS target_handle, retweeted_at AS target_time
        FROM '{stored}'""")


def choose_sources(db, study):
    def stop(end):
        """A bare date includes its day."""
        return end if isinstance(end, datetime) else end + timedelta(days=1)

    windows = ", ".join(
        f"({number}, '{event['start']}'::TIMESTAMP, '{stop(event['end'])}'::TIMESTAMP)"
        for number, event in enumerate(study["events"])
    )
    db.execute(f"""
        CREATE TABLE events AS FROM (VALUES {windows}) AS _(event, start, stop);
        CREATE TABLE pairs AS
        SELECT author, target, count(*) AS n FROM tweets WHERE author <> target GROUP BY ALL;
        CREATE TABLE sources AS
        SELECT target, (row_number() OVER (ORDER BY sum(n) DESC, count(*) DESC, target) - 1)::INT AS source
        FROM pairs GROUP BY target HAVING count(*) >= 2 QUALIFY source < {TOP};
        CREATE TABLE own AS
        SELECT event, author, lang, own_text FROM tweets JOIN events ON at_time >= start AND at_time < stop
        WHERE target IS NULL AND NOT starts_with(own_text, 'RT @');
        CREATE TABLE shared AS
        FROM (
            SELECT event, author, source, count(*) AS n
            FROM tweets JOIN sources USING (target) JOIN events ON at_time >= start AND at_time < stop
            WHERE author <> target AND target_time >= start AND target_time < stop GROUP BY ALL
        ) SEMI JOIN own USING (event, author)""")


def polarity(texts):
    compounds = np.array([analyzer.polarity_scores(text)["compound"] for text in texts])
    return np.sign(compounds) * (np.abs(compounds) >= 0.05)


def event_leanings(db, study, pool):
    """Eq. 1. Only distinct texts of the population that name one camp go to VADER."""
    left, right = (
        "(?i)(^|[^\\pL\\pN_])("
        + "|".join(re.escape(word).replace("\\*", "\\w*") for word in camp)
        + ")($|[^\\pL\\pN_])"
        for camp in (study["camps"][side]["keywords"] for side in ("left", "right"))
    )
    db.execute(rf"""
        CREATE TABLE said AS
        SELECT event, author, regexp_matches(text, '{right}')::INT - regexp_matches(text, '{left}')::INT AS camp, text
        FROM (
            SELECT event, author, regexp_replace(regexp_replace(regexp_replace(regexp_replace(
                translate(replace(own_text, '&amp;', '&'), '‘’“”—–', '''''""  '),
                'https?://\S+|\x{{FE0F}}', '', 'g'), '\p{{So}}', ' \0 ', 'g'), '…', '...', 'g'),
                '(\pL\pL[.,;:!?/]+)(\pL)', '\1 \2', 'g') AS text
            FROM own SEMI JOIN shared USING (event, author) WHERE lang IN ('en', 'und'))""")
    texts = db.execute("SELECT DISTINCT text FROM said WHERE camp <> 0").fetchnumpy()["text"]
    signs = np.concatenate(list(pool.map(polarity, np.array_split(texts, len(texts) // 2000 + 2))))
    db.register("signs", {"text": texts, "sign": signs})
    return db.execute("""
        SELECT avg(mean) AS y FROM (
            SELECT event, avg(camp * coalesce(sign, 0)) AS mean FROM said LEFT JOIN signs USING (text)
            GROUP BY event, author)
        GROUP BY event ORDER BY event""").fetchnumpy()["y"]


def matrices(db):
    """A (Eq. 3) and the cosine similarity S."""
    cells = db.execute("""
        SELECT event, source, sum(share) AS share
        FROM (SELECT *, n / sum(n) OVER (PARTITION BY event, author) AS share FROM shared) GROUP BY ALL""").fetchnumpy()
    pairs = db.execute("SELECT author, source FROM pairs JOIN sources USING (target)").fetchnumpy()
    users = np.unique(pairs["author"], return_inverse=True)[1]
    audience = sparse.csr_array((np.ones(len(users), np.float32), (users, pairs["source"])))
    common = (audience.T @ audience).toarray().astype(float)
    sizes = np.sqrt(common.diagonal())
    shape = (cells["event"].max() + 1, len(sizes))
    A = sparse.coo_array((cells["share"], (cells["event"], cells["source"])), shape).toarray()
    return A / A.sum(axis=1, keepdims=True), common / sizes / sizes[:, None]


def laplacian(S, anchors, alpha):
    """Eq. 8 and 9."""
    strengths = np.where(anchors != 0, alpha, 1.0)
    d = np.ones(len(S))
    while np.abs(d * (sums := S @ d) / strengths - 1).max() > 1e-10:
        d = np.sqrt(d * strengths / sums)
    return np.diag(strengths) - d[:, None] * S * d


def search_alpha(S, anchors):
    free = anchors == 0

    def on_graph(alpha):
        L = laplacian(S, anchors, alpha)[free]
        return L, np.abs(cg(L[:, free], -L @ anchors, rtol=1e-8)[0])

    # A source whose only neighbour is an anchor has that anchor's score for any alpha.
    watched = on_graph(1.0)[1] < 0.9
    for bound, to_anchors in ((4.0, np.inf), (6.0, 0.5)):
        low, high = 0.0, bound
        for _ in range(8):
            middle = (low + high) / 2
            L, reach = on_graph(10**middle)
            is_enough = reach[watched].max() >= 0.9 or -L[:, ~free].sum() >= to_anchors * np.trace(L[:, free])
            low, high = (low, middle) if is_enough else (middle, high)
        if high < bound:
            break
    return float(f"{1.005 * 10**high:.3g}")


def solve_with_cvxpy(A, y, L, anchors):
    """Eq. 10."""
    import cvxpy

    x = cvxpy.Variable(len(anchors))
    fixed = np.flatnonzero(anchors)
    objective = cvxpy.sum_squares(A @ x - y) + LAMBDA * cvxpy.quad_form(x, cvxpy.psd_wrap(L))
    cvxpy.Problem(cvxpy.Minimize(objective), [x[fixed] == anchors[fixed]]).solve(cvxpy.OSQP, eps_abs=1e-8, eps_rel=1e-8)
    return x.value


def main(study_file, lexicon_file, out, stored=None):
    study = yaml.safe_load(Path(study_file).read_text())
    analyzer.lexicon = json.loads(Path(lexicon_file).read_text())
    files = sorted(str(file) for folder in study["inputs"] for file in (Path(study_file).parent / folder).iterdir())
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool, duckdb.connect() as db:
        pool.submit(int).result()  # Fork the workers while this process is still small.
        db.execute("SET preserve_insertion_order = false; SET enable_progress_bar = false")
        if stored:
            store_and_load(db, files, stored)
        else:
            load(db, files)
        choose_sources(db, study)
        y = event_leanings(db, study, pool)
        A, S = matrices(db)
        sources = db.execute("""
            SELECT target, lower(any_value(target_handle)) FROM sources JOIN tweets USING (target)
            GROUP BY target, source ORDER BY source""").fetchall()
    sides = {
        name.lower(): sign for sign, side in ((-1, "left"), (1, "right")) for name in study["camps"][side]["anchors"]
    }
    anchors = np.array([sides.get(handle, 0) for _, handle in sources], float)
    # Sources that no chain of retweeters joins to an anchor have no score.
    parts = connected_components(sparse.csr_array(S))[1]
    reached, L = np.isin(parts, parts[anchors != 0]), laplacian(S, anchors, search_alpha(S, anchors))
    x = np.full(len(anchors), np.nan)
    x[reached] = solve_with_cvxpy(A[:, reached], y, L[np.ix_(reached, reached)], anchors[reached])
    Path(out).write_text(
        "user_id,qp_score\n" + "".join(f"{id},{score}\n" for (id, _), score in zip(sources, x, strict=True))
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
