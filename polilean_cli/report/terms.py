"""The section on the most partisan hashtags of each event, and on the words that drove its y."""

import re
from collections import defaultdict
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.privacy import MIN_GROUP
from polilean_cli.report.parts import Listing, ReportInputs, Section
from polilean_cli.report.words import bracketed, count, signed
from polilean_cli.text.lexicon import YEAR

_SHOWN_A_CELL = 5
_MAX_UNFOLDED = 15
WITHHELD_TERMS = " Those that spell a hidden account’s handle are left out."


def terms_section(report: ReportInputs) -> Section:
    section = Section("terms", "The sources’ hashtags, and the words behind sentiment")
    least = report.study.report.hashtag_sources
    if len(hashtags := safe_terms(report, report.findings.hashtags, "hashtag")):
        withheld = WITHHELD_TERMS * (len(hashtags) < len(report.findings.hashtags))
        section.listings.append(_hashtags(report, hashtags, withheld))
    else:
        section.missing.append(
            f"The sources’ hashtags need the text of tweets, and a hashtag that {count(least, 'source')}, mostly of "
            f"one camp, used{' in one event' if report.event_names else ''}. The threshold is "
            "`report.hashtag_sources`."
        )
    if len(words := safe_terms(report, report.findings.words, "word")):
        withheld = WITHHELD_TERMS * (len(words) < len(report.findings.words))
        caption = (
            "What each word added to the event’s sentiment, through the camp that its tweets named. A word that "
            f"carries no opinion in this debate belongs in `sentiment.ignore_words`.{withheld}"
        )
        shown = words["word"].to_pylist()
        is_political = report.study.sentiment.chosen_scorer == "political"
        if is_political and (year := next((word for word in shown if re.match(YEAR, word)), None)):
            shown = [f"#Name{word}" if re.match(YEAR, word) else word for word in shown]
            caption += f" #Name{year} is the word {year} after a camp’s name: a slogan, which counts as support."
        terms = [(word, signed(value, 3)) for word, value in zip(shown, words["contribution"].to_pylist(), strict=True)]
        columns, rows = _arranged(report, words, terms, ["For", "Against"])
        title = "The words that drove sentiment"
        section.listings.append(Listing(title, columns, rows, caption, "words", words, len(rows) > _MAX_UNFOLDED))
    else:
        section.missing.append(
            "The words that drove sentiment need events, and tweets in them that hold the camps’ `keywords`."
        )
    return section


def safe_terms(report: ReportInputs, table: pa.Table, term: str) -> pa.Table:
    """Without the terms that name a hidden account. A widely shared domain is public, whoever has its name."""
    is_safe = pa.array(report.redactor.safe(table[term].to_pylist()), pa.bool_())
    if "kind" in table.column_names:
        is_shared = pc.greater_equal(table["accounts"], report.study.report.name_from)
        is_safe = pc.or_(is_safe, pc.and_(pc.equal(table["kind"], "domain"), is_shared))
    return table.filter(is_safe)


def _hashtags(report: ReportInputs, table: pa.Table, withheld: str) -> Listing:
    clear = table.filter(pc.field("in_camp_low") > 0.5)
    if report.findings.poles:
        beside = f"their mean score, with a 95% interval from {MIN_GROUP} sources on"
        terms = [(row["hashtag"], _score(row)) for row in clear.to_pylist()]
    else:
        beside = "how many of them are in that camp"
        terms = [(row["hashtag"], f"{row['in_camp']:,} of {row['sources']:,}") for row in clear.to_pylist()]
    caption = (
        f"A hashtag stands under a camp if at least {report.study.report.hashtag_sources:,} sources used it, and "
        f"clearly more than half of them are in that camp. Beside it is {beside}.{withheld}"
    )
    columns, rows = _arranged(report, clear, terms, ["Hashtags"])
    rows = rows or [["None stands out", *([] for _ in columns[1:])]]
    return Listing("The most partisan hashtags", columns, rows, caption, "hashtags", table, len(rows) > _MAX_UNFOLDED)


def _score(row: dict[str, Any]) -> str:
    score, low, high = row["score"], row["score_low"], row["score_high"]
    return signed(score) if low is None else bracketed(score, low, high, sign=True)


def _arranged(
    report: ReportInputs, table: pa.Table, terms: list[tuple[str, str]], headings: list[str]
) -> tuple[list[str], list[list[object]]]:
    """Columns and rows. Two camps take a column each. More take a row each, under the `headings`."""
    camps, names = report.camps.own, report.camps.names
    events = [f"{event}\u00a0{name}" for event, name in enumerate(report.event_names, 1)] or ["The whole period"]
    if len(camps) == 2:
        headings = [f"Towards {names[camp]}" for camp in camps]
    cells: dict[str, list[list[tuple[str, str]]]] = defaultdict(lambda: [[] for _ in headings])
    for row, term in zip(table.to_pylist(), terms, strict=True):
        if len(camps) == 2:
            cells[events[row["event"] - 1]][camps.index(row["camp"])].append(term)
        else:
            cells[f"{events[row['event'] - 1]}: {names[row['camp']]}"][row.get("contribution", 0) < 0].append(term)
    return ["Event", *headings], [[title, *(cell[:_SHOWN_A_CELL] for cell in row)] for title, row in cells.items()]
