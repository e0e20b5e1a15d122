"""What TIMME found, in tables that list only sources one by one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.results import Results, exact_mean
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.tables.arrow import floats
from polilean_cli.tables.sql import parquet, scalar

_BINS = 20
_GRID = 24
_NAMED_A_SIDE = 3
_DIFFERS = "(p_right > 0.5) <> (score > 0)"


@dataclass(frozen=True)
class TimmeFindings:
    # A histogram of p_right: low, high, accounts.
    probabilities: pa.Table
    relations: pa.Table
    embedding: pa.Table
    # For "source" and "user", if enough are scored by both methods: their number, and the share on the same side.
    agreement: dict[str, tuple[int, float]]
    disagreements: pa.Table
    missing_links: pa.Table


def find_timme(results: Results, folder: Path) -> TimmeFindings:
    """`folder` holds TIMME's tables with their account keys."""
    results.db.execute(f"""
        CREATE VIEW timme AS FROM {parquet([folder / "accounts.parquet"])} WHERE p_right IS NOT NULL;
        CREATE VIEW timme_links AS FROM {parquet([folder / "links.parquet"])};
        CREATE VIEW timme_relations AS FROM {parquet([folder / "relations.parquet"])}""")
    accounts, edges = np.histogram(
        floats(results.query("SELECT p_right FROM timme")["p_right"]), np.arange(_BINS + 1) / _BINS
    )
    return TimmeFindings(
        probabilities=pa.table({"low": edges[:-1], "high": edges[1:], "accounts": accounts}),
        relations=results.query("FROM timme_relations WHERE importance IS NOT NULL ORDER BY importance DESC, relation"),
        embedding=_embedding(results),
        agreement=_agreement(results),
        disagreements=results.query(f"""
            SELECT name, score, score_low, score_high, round(p_right, 4)::DOUBLE AS p_right, trained_on
            FROM shown_sources JOIN timme USING (account) WHERE {_DIFFERS}
            ORDER BY abs(score) * abs(p_right - 0.5) DESC, source"""),
        missing_links=_missing_links(results),
    )


def _agreement(results: Results) -> dict[str, tuple[int, float]]:
    agreement = {}
    for noun, view in (("source", "(FROM shown_sources WHERE anchor = 0)"), ("user", "scored_users")):
        both = f"SELECT count(*) FROM {view} JOIN timme USING (account) WHERE score IS NOT NULL"
        scored, differing = scalar(results.db, both), scalar(results.db, f"{both} AND {_DIFFERS}")
        if scored >= MIN_GROUP:
            agreement[noun] = scored, 1 - differing / scored
    return agreement


def _embedding(results: Results) -> pa.Table:
    """Accounts are pooled in the cells of a grid, so that no user is a point."""
    return results.query(f"""
        WITH extent AS (
            SELECT min(map_x) AS x0, min(map_y) AS y0, greatest(max(map_x) - x0, 1e-9) / {_GRID} AS dx,
                greatest(max(map_y) - y0, 1e-9) / {_GRID} AS dy FROM timme
        ), placed AS (
            SELECT account, p_right, (map_x - x0) / dx AS x, (map_y - y0) / dy AS y FROM timme, extent
        ), cells AS (
            SELECT least(floor(x), {_GRID - 1}) + 0.5 AS x, least(floor(y), {_GRID - 1}) + 0.5 AS y,
                count(*) AS accounts, {exact_mean("p_right")} AS p_right
            FROM placed GROUP BY 1, 2
        ), named AS (
            SELECT name, x, y, p_right, row_number() OVER (
                PARTITION BY p_right > 0.5 ORDER BY anchor = 0, retweeters DESC, source) AS rank
            FROM placed JOIN shown_sources USING (account) WHERE is_named QUALIFY rank <= {_NAMED_A_SIDE})
        SELECT name AS account, round(x, 3)::DOUBLE AS x, round(y, 3)::DOUBLE AS y, coalesce(accounts, 1) AS accounts,
            round(p_right, 1)::DOUBLE AS p_right
        FROM (FROM named UNION ALL BY NAME FROM cells) ORDER BY rank NULLS LAST, x, y""")


def _missing_links(results: Results) -> pa.Table:
    return results.query("""
        SELECT relation, one.name AS "from", other.name AS "to", round(timme_links.score, 4)::DOUBLE AS score,
            row_number() OVER (PARTITION BY relation ORDER BY timme_links.score DESC, one.source, other.source) AS rank
        FROM timme_links JOIN shown_sources AS one USING (account) JOIN shown_sources AS other ON other.account = target
        ORDER BY relation, rank""")
