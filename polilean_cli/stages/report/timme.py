"""What TIMME found, if that stage is up to date. Only sources are listed one by one."""

import numpy as np
import pyarrow as pa

from polilean_cli.report import charts
from polilean_cli.report.parts import Chart, Listing, Section
from polilean_cli.report.words import count, percent, signed
from polilean_cli.stages.report.redaction import Words
from polilean_cli.stages.report.results import SMALLEST_GROUP, Results, exact_mean
from polilean_cli.tables.arrow import floats
from polilean_cli.tables.sql import parquet, scalar

_BINS = 20
_GRID = 24
_NAMED_A_SIDE = 3
_LINKS_SHOWN = 3
_DISAGREEMENTS_SHOWN = 20
_DIFFERS = "(p_right > 0.5) <> (score > 0)"


def timme_section(results: Results) -> Section:
    section = Section("timme", "TIMME: every kind of link")
    if "timme" not in results.context.upstream:
        section.missing.append(
            "For a second opinion from the graph network TIMME, run `polilean timme`, then `polilean report`."
        )
        return section
    model, manifest = results.context.folder("timme") / "model", results.context.upstream["timme"]
    results.db.execute(f"""
        CREATE VIEW timme AS FROM {parquet([model / "accounts.parquet"])} WHERE p_right IS NOT NULL;
        CREATE VIEW timme_links AS FROM {parquet([model / "links.parquet"])};
        CREATE VIEW timme_relations AS FROM {parquet([model / "relations.parquet"])}""")
    about = (
        "TIMME (Xiao et al., 2020) is a graph network that learns sides from all relations at once, given some "
        f"labelled accounts. Its p_right is the probability that an account is closer to {results.sides.right}."
    )
    if (accuracy := manifest.counts.get("test_accuracy")) is not None:
        held_out = count(int(manifest.counts["labels_test"]), "labelled account")
        about += f" Of {held_out} that it had not seen, it put {percent(float(accuracy))} on the side of their label."
    section.paragraphs.append(" ".join([about, *results.redactor.texts(manifest.notes, Words.SOURCES)]))
    section.charts.append(_probabilities(results))
    _add_relations(section, results)
    _add_embedding(section, results)
    _add_disagreements(section, results, independent=manifest.counts["labels_from"] != "solve")
    _add_links(section, results)
    return section


def _probabilities(results: Results) -> Chart:
    p_right = floats(results.query("SELECT p_right FROM timme")["p_right"])
    accounts, edges = np.histogram(p_right, np.arange(_BINS + 1) / _BINS)
    numbers = pa.table({"low": edges[:-1], "high": edges[1:], "accounts": accounts})
    caption = f"For {count(len(p_right), 'account')}. Near 0.5 the model cannot tell."
    return Chart("timme_probabilities", "TIMME’s probabilities", caption, numbers, charts.probabilities)


def _add_relations(section: Section, results: Results) -> None:
    numbers = results.query("FROM timme_relations WHERE importance IS NOT NULL ORDER BY importance DESC, relation")
    if not len(numbers):
        section.missing.append("The relations’ importance needs more labelled accounts on each side, to hold some out.")
        return
    caption = (
        "The share of the gap between the two sides’ held-out accounts that is lost when one relation’s links are "
        "shuffled, with its standard error. Zero means that the model does not need the relation."
    )
    section.charts.append(Chart("timme_relations", "Importance of each relation", caption, numbers, charts.relations))


def _add_embedding(section: Section, results: Results) -> None:
    """Accounts are pooled in the cells of a grid, so that no user is a point."""
    numbers = results.query(f"""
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
    caption = (
        "The accounts’ embeddings, pooled in a grid: across, the log odds of p_right. A circle’s size shows how "
        "many accounts it holds, and its colour their mean p_right."
    )
    section.charts.append(Chart("timme_map", "Map of the embedding", caption, numbers, charts.embedding))


def _add_disagreements(section: Section, results: Results, independent: bool) -> None:
    shares = []
    for noun, view in (("source", "(FROM shown_sources WHERE anchor = 0)"), ("user", "scored_users")):
        both = f"SELECT count(*) FROM {view} JOIN timme USING (account) WHERE score IS NOT NULL"
        scored, differing = scalar(results.db, both), scalar(results.db, f"{both} AND {_DIFFERS}")
        if scored >= SMALLEST_GROUP:
            shares.append(f"{percent(1 - differing / scored)} of {count(scored, noun)}")
    if shares:
        caveat = "" if independent else " It was trained on these scores, so this is no independent check."
        section.findings.append(f"The graph network TIMME agrees on the side of {' and '.join(shares)}.{caveat}")
    numbers = results.query(f"""
        SELECT name, score, score_low, score_high, round(p_right, 4)::DOUBLE AS p_right, trained_on
        FROM shown_sources JOIN timme USING (account) WHERE {_DIFFERS}
        ORDER BY abs(score) * abs(p_right - 0.5) DESC, source""")
    if not len(numbers):
        section.paragraphs.append("The two methods disagree on the side of no source.")
        return
    rows: list[list[object]] = [
        [row["name"], signed(row["score"]), f"{row['p_right']:.2f}", row["trained_on"]]
        for row in numbers.slice(0, _DISAGREEMENTS_SHOWN).to_pylist()
    ]
    caption = f"They differ on {count(len(numbers), 'source')}. The sharpest disagreements come first."
    columns = ["Source", "Score", "p_right", "Trained on"]
    section.listings.append(
        Listing("Where the methods disagree", columns, rows, caption, "timme_disagreements", numbers)
    )


def _add_links(section: Section, results: Results) -> None:
    numbers = results.query("""
        SELECT relation, one.name AS "from", other.name AS "to", round(timme_links.score, 4)::DOUBLE AS score,
            row_number() OVER (PARTITION BY relation ORDER BY timme_links.score DESC, one.source, other.source) AS rank
        FROM timme_links JOIN shown_sources AS one USING (account) JOIN shown_sources AS other ON other.account = target
        ORDER BY relation, rank""")
    if not len(numbers):
        section.missing.append("None of the likeliest missing links joins two sources, so none may be listed here.")
        return
    rows: list[list[object]] = [
        [row["relation"], row["from"], row["to"], f"{row['score']:.3f}"]
        for row in numbers.to_pylist()
        if row["rank"] <= _LINKS_SHOWN
    ]
    caption = "Links between sources that the model expects and the data lacks."
    columns = ["Relation", "From", "To", "Score"]
    section.listings.append(Listing("The likeliest missing links", columns, rows, caption, "timme_links", numbers))
