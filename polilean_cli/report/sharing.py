"""The section on the web domains, hashtags and words that each camp shares."""

import pyarrow as pa

from polilean_cli.report.canvas import Canvas, Chart, values_of
from polilean_cli.report.palette import INK
from polilean_cli.report.parts import Listing, ReportInputs, Section
from polilean_cli.report.terms import WITHHELD_TERMS, safe_terms
from polilean_cli.report.words import count, interval, listed, percent

_SHOWN_A_CELL = 6
_DOMAINS_DRAWN, _MIN_TO_DRAW = 24, 3


def sharing_section(report: ReportInputs) -> Section:
    section, sharing = Section("sharing", "What each camp shares"), report.findings.sharing
    kinds = {"domain": sharing.domains, "hashtag": sharing.hashtags, "word": sharing.words}
    kinds = {kind: terms for kind, terms in kinds.items() if terms.rated}
    if not kinds:
        section.missing.append(
            "What each camp shares needs tweets, with links, hashtags or words that several placed accounts have in "
            "common."
        )
        return section
    samples = [f"{percent(terms.sample)} for {kind}s" for kind, terms in kinds.items() if terms.sample < 1]
    sampled = f" A random sample of the tweets was read: {listed(samples)}." if samples else ""
    section.paragraphs.append(
        f"{listed(count(terms.rated, kind) for kind, terms in kinds.items())} could be placed, each by the accounts "
        "that used it. An account counts once however often it did, and only if its other links place it. The result "
        f"describes who shares something, which may be to attack it.{sampled} The full tables, for each event too, are "
        "in the folder `analyze`."
    )
    domains = safe_terms(report, _of_kind("domain", sharing.domains.most_shared), "term").drop_columns("kind")
    if len(domains) >= _MIN_TO_DRAW:
        caption = (
            "The mean score of the accounts that shared each one, with its 95% interval. A domain that all camps share "
            f"alike lies towards the larger camp.{WITHHELD_TERMS * (len(domains) < len(sharing.domains.most_shared))}"
        )
        numbers = domains[:_DOMAINS_DRAWN].sort_by("score").rename_columns({"term": "domain"})
        section.charts.append(Chart("domains", "The most shared domains", caption, numbers, _draw_domains))
    typical = pa.concat_tables(_of_kind(kind, terms.typical) for kind, terms in kinds.items())
    if len(safe := safe_terms(report, typical, "term")):
        section.listings.append(_typical(report, safe, is_cut=len(safe) < len(typical)))
    else:
        section.paragraphs.append("Nothing that may be shown here is used by one camp more than chance explains.")
    return section


def _of_kind(kind: str, terms: pa.Table) -> pa.Table:
    return terms.add_column(0, "kind", pa.repeat(kind, len(terms)))


def _typical(report: ReportInputs, table: pa.Table, is_cut: bool) -> Listing:
    kinds = list(dict.fromkeys(table["kind"].to_pylist()))
    cells: dict[str, dict[str, list[tuple[str, str]]]] = {
        camp: {kind: [] for kind in kinds} for camp in report.camps.own
    }
    for row in table.to_pylist():
        cells[row["camp"]][row["kind"]].append((row["term"], interval(row["share"], row["low"], row["high"])))
    rows: list[list[object]] = [
        [report.camps.names[camp], *(terms[:_SHOWN_A_CELL] for terms in row.values())]
        for camp, row in cells.items()
        if any(row.values())
    ]
    caption = (
        "Beside each is the camp’s share of the accounts that used it. Listed is only what the "
        f"camp uses more than its size and chance explain, the surest first.{WITHHELD_TERMS * is_cut}"
    )
    columns = ["Camp", *(f"{kind.capitalize()}s" for kind in kinds)]
    return Listing("Typical of each camp", columns, rows, caption, "typical", table)


def _draw_domains(canvas: Canvas, numbers: pa.Table) -> None:
    axes, rows = canvas.rows(numbers["domain"].to_pylist()), range(len(numbers))
    score, low, high = (values_of(numbers, name) for name in ("score", "score_low", "score_high"))
    axes.hlines(rows, low, high, color=INK, linewidth=1)
    axes.plot(score, rows, "o", color=INK)
    axes.grid(axis="y")
    canvas.score_axis(axes, canvas.score_limits(low, high), title="")
