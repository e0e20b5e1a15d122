"""What TIMME found, in tables that list only sources one by one."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from polilean_cli.analysis.camps import grid_cells
from polilean_cli.analysis.results import Results
from polilean_cli.evaluation.metrics import Estimate, proportion
from polilean_cli.pipeline.manifest import read_manifest
from polilean_cli.privacy import MIN_GROUP, read_scores
from polilean_cli.tables.sql import parquet

# About so many sources are named on the map, and at least one of each camp.
_NAMED = 6
# The lower ends of the bands of confidence in which accounts are counted.
_BANDS = (0, 0.6, 0.9)
_SOLVED = """
    SELECT 'source' AS noun, account, anchor <> 0 AS is_anchor, camp, confidence FROM shown_sources
    UNION ALL SELECT 'user', account, false, camp, confidence FROM all_users WHERE basis = 'retweets'"""


@dataclass(frozen=True)
class TimmeFindings:
    """Every camp is given by its key."""

    # camp, low, high, accounts: how many are in each camp with a confidence in each band.
    probabilities: pa.Table
    relations: pa.Table
    embedding: pa.Table
    # For "source" and "user", if enough are scored by both methods: their number, and the share in the same camp.
    agreement: dict[str, tuple[int, Estimate]]
    # The labelled accounts that it had not seen, and the share that it got right.
    tested: tuple[int, Estimate] | None
    disagreements: pa.Table
    missing_links: pa.Table


def find_timme(results: Results, folder: Path) -> TimmeFindings:
    """`folder` is that of the stage `timme`."""
    results.db.execute(f"""
        CREATE VIEW timme AS FROM {read_scores(results.db, folder / "accounts", results.hide)} WHERE camp IS NOT NULL;
        CREATE VIEW timme_links AS FROM {parquet([folder / "model" / "links.parquet"])};
        CREATE VIEW timme_relations AS FROM {parquet([folder / "model" / "relations.parquet"])};
        CREATE VIEW both_methods AS
        SELECT solved.*, timme.camp AS timme_camp, timme.confidence AS timme_confidence, trained_on
        FROM ({_SOLVED}) AS solved JOIN timme USING (account)
        -- TIMME cannot give a camp that it had no label for.
        WHERE solved.camp IN (SELECT label FROM timme)""")
    return TimmeFindings(
        probabilities=_probabilities(results),
        relations=results.query("FROM timme_relations WHERE importance IS NOT NULL ORDER BY importance DESC, relation"),
        embedding=_embedding(results),
        agreement=_agreement(results),
        tested=_tested(folder),
        disagreements=results.query("""
            SELECT name, score, score_low, score_high, both_methods.camp, timme_camp,
                round(timme_confidence, 4)::DOUBLE AS timme_confidence, trained_on
            FROM shown_sources JOIN both_methods USING (account)
            WHERE noun = 'source' AND both_methods.camp <> timme_camp
            ORDER BY both_methods.confidence * timme_confidence DESC, source"""),
        missing_links=_missing_links(results),
    )


def _probabilities(results: Results) -> pa.Table:
    """The largest camp first."""
    bands = ", ".join(map(str, itertools.pairwise((*_BANDS, 1))))
    return results.query(f"""
        SELECT camp, low::DOUBLE AS low, high::DOUBLE AS high,
            count(*) FILTER (confidence >= low AND (confidence < high OR high = 1)) AS accounts
        FROM timme, (VALUES {bands}) AS bands(low, high)
        GROUP BY camp, bands.low, bands.high ORDER BY count(*) DESC, camp, low DESC""")


def _tested(folder: Path) -> tuple[int, Estimate] | None:
    if not (manifest := read_manifest(folder)) or (accuracy := manifest.counts.get("test_accuracy")) is None:
        return None
    labelled = int(manifest.counts["labels_test"])
    return labelled, proportion(round(float(accuracy) * labelled), labelled)


def _agreement(results: Results) -> dict[str, tuple[int, Estimate]]:
    rows = results.db.execute(f"""
        SELECT noun, count(*), count_if(camp = timme_camp) FROM both_methods WHERE NOT is_anchor
        GROUP BY noun HAVING count(*) >= {MIN_GROUP} ORDER BY noun""").fetchall()
    return {noun: (scored, proportion(agreeing, scored)) for noun, scored, agreeing in rows}


def _embedding(results: Results) -> pa.Table:
    """Accounts are pooled in the cells of a grid, so that no user is a point."""
    return results.query(f"""
        WITH {grid_cells("timme", "map_x", "map_y", least_span=1e-9)}, placed AS (
            SELECT account, camp, (map_x - x0) / dx AS x, (map_y - y0) / dy AS y FROM timme, extent
        ), named AS (
            SELECT name, x, y, placed.camp, row_number() OVER (
                PARTITION BY placed.camp ORDER BY anchor = 0, retweeters DESC, source) AS rank
            FROM placed JOIN shown_sources USING (account) WHERE is_named
            QUALIFY rank <= {math.ceil(_NAMED / len(results.study.camps))})
        SELECT name AS account, round(x, 3)::DOUBLE AS x, round(y, 3)::DOUBLE AS y, coalesce(accounts, 1) AS accounts,
            camp
        FROM (FROM named UNION ALL BY NAME FROM cells WHERE accounts >= {MIN_GROUP}) ORDER BY rank NULLS LAST, x, y""")


def _missing_links(results: Results) -> pa.Table:
    return results.query("""
        SELECT relation, one.name AS "from", other.name AS "to", round(timme_links.score, 4)::DOUBLE AS score,
            row_number() OVER (PARTITION BY relation ORDER BY timme_links.score DESC, one.source, other.source) AS rank
        FROM timme_links JOIN shown_sources AS one USING (source) JOIN shown_sources AS other ON other.source = target
        ORDER BY relation, rank""")
