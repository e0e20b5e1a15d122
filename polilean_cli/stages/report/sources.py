"""Section 6.1 of the paper: the sources' spectrum, any third bloc, and leaning against popularity."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Floats
from polilean_cli.evaluation import metrics
from polilean_cli.report import charts
from polilean_cli.report.parts import Chart, Listing, Section
from polilean_cli.report.words import count, listed, percent, signed
from polilean_cli.stages.report.results import SMALLEST_GROUP, Results
from polilean_cli.tables.arrow import floats

_BINS_A_SIDE = 20
_STRETCHES = 10
_NAMES_A_STRETCH = 2
_MOST_RETWEETED_NAMED = 10
_NAMED_IN_A_BLOC = 5
_FEWEST_TO_CORRELATE = 10
_TABLE = ("name", "user_id", "score", "score_low", "score_high", "retweets", "retweeters", "anchor", "bloc", "reason")


def spectrum_section(results: Results) -> Section:
    section = Section("spectrum", "The spectrum")
    scored = results.sources.filter(pc.field("score").is_valid())
    section.findings += _sides_findings(results, scored)
    section.paragraphs.append(
        f"A source is one of the accounts that draw the most {results.link}s. Its score follows from who its audience "
        f"is. The anchors fix the scale: −1 for {results.sides.left} and +1 for {results.sides.right}."
    )
    section.charts.append(_spectrum(results, scored))
    _add_blocs(section, results, scored)
    return section


def _sides_findings(results: Results, scored: pa.Table) -> list[str]:
    on_axis = scored.filter(pc.field("bloc").is_null())
    score, low, high = (floats(on_axis[name]) for name in ("score", "score_low", "score_high"))
    left, right, unsure = int((score < 0).sum()), int((score > 0).sum()), int(((low < 0) & (high > 0)).sum())
    apart = len(scored) - len(on_axis)
    sentence = (
        f"Of {count(len(scored), 'scored source')}, {left:,} ({percent(left / len(scored))}) are closer to "
        f"{results.sides.left} and {right:,} ({percent(right / len(scored))}) to {results.sides.right}."
    )
    if apart:
        sentence += f" The other {apart:,} have an audience apart from both."
    if unsure:
        sentence += f" The side of {count(unsure, 'source')} is uncertain."
    findings = [sentence]
    if not results.fit["two_sided"] and not results.fit["fixed"]:
        findings.insert(0, "The audiences do not divide into two sides, so the scores below may mean nothing.")
    labels, scores = metrics.complete_pairs(floats(scored["label_side"]), floats(scored["score"]))
    if len(labels) >= SMALLEST_GROUP:
        share, least, most = (percent(value, fine=True) for value in metrics.accuracy(labels, scores))
        findings.append(
            f"The scores agree with {share} of the {count(len(labels), 'source')} labelled with a side "
            f"(95% interval {least} to {most}), anchors and neutral labels aside. "
            "The labels played no part in the scores."
        )
    return findings


def score_bins(*scores: Floats, a_side: int = _BINS_A_SIDE) -> Floats:
    """Edges that meet at zero, so that no bin holds both sides."""
    reach = max(1.0, np.ceil(np.abs(np.concatenate(scores)).max() * 10) / 10)
    return np.round(np.arange(-a_side, a_side + 1) * reach / a_side, 10)


def _spectrum(results: Results, scored: pa.Table) -> Chart:
    score, apart = floats(scored["score"]), np.isfinite(floats(scored["bloc"]))
    edges = score_bins(score)
    rows: list[dict[str, Any]] = [
        {
            "account": source["name"],
            "score": source["score"],
            "low": source["score_low"],
            "high": source["score_high"],
            "anchor": int(source["anchor"] != 0),
            "sources": 1,
            "in_third_bloc": int(source["bloc"] is not None),
        }
        for source in _landmarks(scored)
    ]
    caption = f"Scores of {count(len(scored), 'source')}."
    if rows:
        caption += " Above: the anchors (diamonds) and the leading sources that may be named in each part of the range"
        caption += ", with 95% intervals." if results.fit["intervals"] else "."
        caption += " Triangles mark a third bloc." if any(row["in_third_bloc"] for row in rows) else ""
    bins = zip(edges[:-1], edges[1:], np.histogram(score, edges)[0], np.histogram(score[apart], edges)[0], strict=True)
    rows += [{"low": low, "high": high, "sources": size, "in_third_bloc": bloc} for low, high, size, bloc in bins]
    schema = {"account": pa.string()} | dict.fromkeys(("score", "low", "high"), pa.float64())
    numbers = pa.Table.from_pylist(
        rows, pa.schema(schema | dict.fromkeys(("anchor", "sources", "in_third_bloc"), "i8"))
    )
    return Chart("spectrum", "The spectrum of sources", caption, numbers, charts.spectrum, wide=True)


def _landmarks(scored: pa.Table) -> list[dict[str, Any]]:
    """The sources worth naming: anchors, the most retweeted of all, and the most retweeted of each stretch."""
    named = scored.filter(pc.field("is_named")).sort_by([("retweeters", "descending"), ("source", "ascending")])
    score, anchor = floats(named["score"]), floats(named["anchor"])
    stretch = np.clip(((score + 1) / 2 * _STRETCHES).astype(int), 0, _STRETCHES - 1)
    chosen = np.arange(len(named)) < _MOST_RETWEETED_NAMED
    for members in (anchor < 0, anchor > 0, *((stretch == one) & (anchor == 0) for one in range(_STRETCHES))):
        chosen[np.flatnonzero(members)[:_NAMES_A_STRETCH]] = True
    rows: list[dict[str, Any]] = named.filter(pa.array(chosen, pa.bool_())).sort_by("score").to_pylist()
    return rows


def _add_blocs(section: Section, results: Results, scored: pa.Table) -> None:
    rows: list[list[object]] = []
    for bloc in results.fit["blocs"]:
        members = scored.filter(pc.field("bloc") == bloc["bloc"])
        if not len(members):
            continue
        names = members.filter(pc.field("is_named"))["name"].to_pylist()[:_NAMED_IN_A_BLOC]
        rows.append([bloc["bloc"], len(members), signed(float(np.median(floats(members["score"])))), ", ".join(names)])
        led = f", among them {listed(names[:3])}," if names else ""
        section.findings.append(
            f"{'A further' if len(rows) > 1 else 'A third'} bloc of {count(len(members), 'source')}{led} lies off the "
            f"axis from {results.sides.left} to {results.sides.right}."
        )
    if rows:
        caption = (
            "Their scores say which camp shares more of their audience, not that they belong to it. "
            "The same holds for the users who mostly retweet them."
        )
        section.listings.append(
            Listing("Blocs off the axis", ["Bloc", "Sources", "Median", "Among them"], rows, caption)
        )


def add_popularity(section: Section, results: Results) -> None:
    numbers = results.query("""
        SELECT name, retweets, score FROM shown_sources
        WHERE score IS NOT NULL AND anchor = 0 AND bloc IS NULL AND retweets > 0 ORDER BY source""")
    r = metrics.pearson_r(np.log(floats(numbers["retweets"])), np.abs(floats(numbers["score"])))
    if len(numbers) < _FEWEST_TO_CORRELATE or not abs(r) < 1:
        section.missing.append(f"Leaning against popularity needs {_FEWEST_TO_CORRELATE} sources that differ in both.")
        return
    # Fisher's transformation.
    low, high = np.tanh(np.arctanh(r) + np.array([-1.96, 1.96]) / np.sqrt(len(numbers) - 3))
    verdict = (
        "tend to lie further from" if low > 0 else "tend to lie nearer" if high < 0 else "are not clearly further from"
    )
    caption = (
        f"More popular sources {verdict} zero than others. Pearson’s r "
        f"between the logarithm of {results.link}s and the distance from zero is {signed(r)} (95% interval "
        f"{signed(low)} to {signed(high)}). Anchors{' and other blocs' if results.fit['blocs'] else ''} are left out."
    )
    if len(numbers) > charts.MOST_POINTS:
        caption += " An even sample of the sources is drawn."
    section.charts.append(Chart("popularity", "Leaning against popularity", caption, numbers, charts.popularity))


def sources_section(results: Results) -> Section:
    """The page adds the table."""
    settings, named = results.context.study.report, sum(results.sources["is_named"].to_pylist())
    if settings.pseudonymize:
        rule = "Every account is hidden behind a pseudonym."
    else:
        rule = (
            f"A source is named only if it is an anchor, is in the labels file or has an audience of at least "
            f"{settings.name_from:,}."
        )
        if unnamed := len(results.sources) - named:
            rule += f" That leaves {unnamed:,} of {len(results.sources):,} to go by their rank."
    return Section("sources", "Sources", paragraphs=[f"{rule} Users appear only in aggregate."])


def sources_table(results: Results) -> pa.Table:
    return results.sources.select(_TABLE)
