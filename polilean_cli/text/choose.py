"""The scorer that a study asks for. docs/architecture.md lists the steps to add one."""

import html
import re
from importlib.metadata import version

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import PolileanError
from polilean_cli.pipeline.files import file_fingerprint, fingerprint
from polilean_cli.study.labels import SideWords
from polilean_cli.study.settings import Study
from polilean_cli.tables.read import Sheet, read_sheet
from polilean_cli.text import SCORES_VERSION
from polilean_cli.text.lexical import CampKeywords, Political, Ternary
from polilean_cli.text.lexicon import campaign_lexicon, edited, neutral_lexicon
from polilean_cli.text.scorer import Scorer

_TEXT_COLUMNS = ("text", "full_text", "tweet_text", "tweet")
_LABEL_COLUMNS = ("leaning", "side", "score", "label")
_FRACTION = re.compile(r"[-+−]?\d*[.,]\d*[1-9]")
_MIN_A_SIDE = 20
_MAX_EXAMPLES = 200_000


def can_score(study: Study) -> bool:
    """A lexicon tells praise from blame, but only the keywords tell of whom."""
    return study.sentiment.chosen_scorer == "learned" or bool(
        study.camps["left"].keywords or study.camps["right"].keywords
    )


def make_scorer(study: Study, diagnostics: Diagnostics) -> Scorer:
    """The study's scorer, with its edits to the lexicon. The `learned` scorer is trained here."""
    settings = study.sentiment
    camps = CampKeywords(study.camps["left"].keywords, study.camps["right"].keywords)
    if settings.chosen_scorer == "ternary":
        return Ternary(camps, edited(neutral_lexicon(), settings.ignore_words, settings.words))
    lexicon = edited(campaign_lexicon(), settings.ignore_words, settings.words)
    political = Political(camps, lexicon, (*settings.ignore_words, *settings.words))
    if settings.chosen_scorer == "learned" and settings.examples:
        return _learn_scorer(study, diagnostics, settings.examples, political)
    if settings.chosen_scorer == "political":
        return political
    raise NotImplementedError(f"make_scorer has no case for {settings.chosen_scorer}")


def scorer_key(study: Study) -> str:
    """Changes whenever a tweet's score might."""
    settings, camps = study.sentiment, (study.camps["left"], study.camps["right"])
    decided_by = [settings.chosen_scorer, settings.ignore_words, settings.words, [camp.keywords for camp in camps]]
    if settings.chosen_scorer == "learned" and settings.examples:
        decided_by += [file_fingerprint(study.path(settings.examples)), [camp.name for camp in camps]]
    return fingerprint([SCORES_VERSION, version("vaderSentiment"), decided_by])


def _learn_scorer(study: Study, diagnostics: Diagnostics, written: str, lexical: Political) -> Scorer:
    """Refuses labels that it cannot predict, since their y would be noise."""
    from polilean_cli.text.learned import FOLDS, Learned  # It imports SciPy, which the lexicons can do without.

    sheet = read_sheet(study.path(written), ("text", "leaning", *_TEXT_COLUMNS, *_LABEL_COLUMNS))
    texts, labels = _examples(sheet, study.camps["left"].name, study.camps["right"].name)
    scorer, held_out = Learned.train(lexical, study.sentiment.ignore_words, texts, labels)
    r = float(np.corrcoef(held_out, labels)[0, 1]) if np.ptp(held_out) else 0.0
    # Two standard errors of r where there is nothing to learn.
    if r < 2 / len(labels) ** 0.5:
        raise PolileanError(
            f"The labels in {sheet.file} cannot be told from the texts: cross-validated r is {r:.2f} on "
            f"{len(labels):,} tweets. Check that they give the camp favoured, not the mood, or label more tweets."
        )
    diagnostics.counts |= {
        "examples": len(labels),
        "examples_without_text_or_label": len(sheet.lines) - len(labels),
        "examples_cross_validated_r": round(r, 3),
    }
    diagnostics.note(f"The tweet scorer was learned from {len(labels):,} labelled tweets; {FOLDS}-fold r is {r:.2f}.")
    return scorer


def _examples(sheet: Sheet, left_name: str, right_name: str) -> tuple[pa.Array, Floats]:
    if len(sheet.lines) > _MAX_EXAMPLES:
        raise PolileanError(
            f"{sheet.file} has {len(sheet.lines):,} rows, and the limit is {_MAX_EXAMPLES:,}. Take a sample."
        )
    texts = sheet.texts(_column(sheet, _TEXT_COLUMNS))
    labels = _labels(sheet, _column(sheet, _LABEL_COLUMNS), left_name, right_name)
    # Sorted, so that the order of the rows cannot change a score.
    pairs = sorted(
        (html.unescape(text), label) for text, label in zip(texts, labels, strict=True) if text and label is not None
    )
    values = np.array([label for _, label in pairs], float)
    left, right = (values < 0).sum(), (values > 0).sum()
    if min(left, right) < _MIN_A_SIDE:
        raise PolileanError(
            f"{sheet.file} has {left:,} tweets labelled left (below 0) and {right:,} labelled right (above 0). "
            f"Label at least {_MIN_A_SIDE} of each; a good scorer takes thousands."
        )
    return pa.array([text for text, _ in pairs]), values


def _column(sheet: Sheet, names: tuple[str, ...]) -> str:
    for name in names:
        if name in sheet.table.column_names:
            return name
    raise PolileanError(f"{sheet.file} has no column {names[0]}. Its header must name the columns text and leaning.")


def _labels(sheet: Sheet, column: str, left_name: str, right_name: str) -> list[float | None]:
    cells = sheet.texts(column)
    if any(_FRACTION.match(cell) for cell in cells if cell):
        labels = sheet.numbers(column)
        for row, label in enumerate(labels):
            if label and abs(label) > 1:
                sheet.refuse(row, f"{column} is {cells[row]}. Scale it to run from -1 (left) to 1 (right)")
        return labels
    sides = SideWords(filter(None, cells), left_name, right_name)
    meanings: dict[str | None, float | None] = {None: None}
    for row, cell in enumerate(cells):
        if cell and cell not in meanings:
            try:
                meanings[cell] = sides.read(cell)
            except ValueError as error:
                sheet.refuse(row, f"in column {column}, {error}")
    return [meanings.get(cell) for cell in cells]
