"""The section on the most partisan hashtags of each event, and on the words that drove its y."""

import re
from collections import defaultdict
from typing import Any

import pyarrow as pa

from polilean_cli.report.parts import Listing, ReportInputs, Section
from polilean_cli.report.words import count, signed
from polilean_cli.text.lexicon import YEAR

_SHOWN_A_SIDE = 5


def terms_section(report: ReportInputs) -> Section:
    section = Section("terms", "Hashtags and words")
    least = report.study.report.hashtag_sources
    hashtags, withheld = _safe(report, report.findings.hashtags, "hashtag")
    if len(hashtags):
        caption = (
            f"A hashtag’s score is the mean score of the sources that used it, if at least {least:,} did.{withheld}"
        )
        rows = _rows(report, hashtags, "hashtag", "score", digits=2)
        section.listings.append(_listing(report, "The most partisan hashtags", rows, caption, "hashtags", hashtags))
    else:
        section.missing.append(
            f"Hashtags need the text of tweets, and a hashtag that {count(least, 'source')} used"
            f"{' in one event' if report.event_names else ''}. The threshold is `report.hashtag_sources`."
        )
    words, withheld = _safe(report, report.findings.words, "word")
    if len(words):
        caption = (
            "What each word added to y, through the camp that its tweets named. A word that carries no opinion in "
            f"this debate belongs in `sentiment.ignore_words`.{withheld}"
        )
        shown = words["word"].to_pylist()
        is_political = report.study.sentiment.chosen_scorer == "political"
        if is_political and (year := next((word for word in shown if re.match(YEAR, word)), None)):
            shown = [f"#Name{word}" if re.match(YEAR, word) else word for word in shown]
            caption += f" #Name{year} is the word {year} after a camp’s name: a slogan, which counts as support."
        rows = _rows(report, words.set_column(1, "word", pa.array(shown)), "word", "contribution", digits=3)
        section.listings.append(_listing(report, "The words that drove y", rows, caption, "words", words))
    else:
        section.missing.append(
            "The words that drove y need events, and tweets in them that hold the camps’ `keywords`."
        )
    return section


def _safe(report: ReportInputs, table: pa.Table, term: str) -> tuple[pa.Table, str]:
    """Without the terms that name a hidden account, and a sentence to say so."""
    safe = report.redactor.safe(table[term].to_pylist())
    sentence = "" if all(safe) else " Those that spell a hidden account’s handle are left out."
    return table.filter(pa.array(safe, pa.bool_())), sentence


def _rows(report: ReportInputs, table: pa.Table, term: str, value: str, digits: int) -> list[list[Any]]:
    cells: dict[int, tuple[list[tuple[str, str]], ...]] = defaultdict(lambda: ([], []))
    for row in table.to_pylist():
        cells[row["event"]][row[value] > 0].append((row[term], signed(row[value], digits)))
    names = [f"{event}\u00a0{name}" for event, name in enumerate(report.event_names, 1)] or ["The whole period"]
    return [[names[event - 1], *(side[:_SHOWN_A_SIDE] for side in sides)] for event, sides in cells.items()]


def _listing(
    report: ReportInputs, title: str, rows: list[list[Any]], caption: str, name: str, table: pa.Table
) -> Listing:
    return Listing(title, ["Event", *(f"Towards {side}" for side in report.sides)], rows, caption, name, table)
