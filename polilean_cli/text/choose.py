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
from polilean_cli.study.camp_words import CampWords
from polilean_cli.study.settings import Study
from polilean_cli.tables.read import Sheet, read_sheet
from polilean_cli.text import SCORES_VERSION
from polilean_cli.text.lexical import CampKeywords, Political, Ternary
from polilean_cli.text.lexicon import campaign_lexicon, edited, neutral_lexicon
from polilean_cli.text.scorer import Scorer, score_count, score_of

_TEXT_COLUMNS = ("text", "full_text", "tweet_text", "tweet")
_LABEL_COLUMNS = ("leaning", "side", "score", "label", "camp")
_FRACTION = re.compile(r"[-+−]?\d*[.,]\d*[1-9]")
_MIN_A_CAMP = 20
_MAX_EXAMPLES = 200_000


def can_score(study: Study) -> bool:
    """A lexicon tells praise from blame, but only the keywords tell of whom."""
    return study.sentiment.chosen_scorer == "learned" or any(camp.keywords for camp in study.camps.values())


def make_scorer(study: Study, diagnostics: Diagnostics) -> Scorer:
    """The study's scorer, with its edits to the lexicon. The `learned` scorer is trained here."""
    settings = study.sentiment
    camps = CampKeywords([camp.keywords for camp in study.camps.values()])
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
    settings, camps = study.sentiment, study.camps.values()
    decided_by = [settings.chosen_scorer, settings.ignore_words, settings.words, [camp.keywords for camp in camps]]
    if settings.chosen_scorer == "learned" and settings.examples:
        decided_by += [file_fingerprint(study.path(settings.examples)), study.camp_names]
    return fingerprint([SCORES_VERSION, version("vaderSentiment"), decided_by])


def _learn_scorer(study: Study, diagnostics: Diagnostics, written: str, lexical: Political) -> Scorer:
    """Refuses labels that it cannot predict, since their y would be noise."""
    from polilean_cli.text.learned import FOLDS, Learned  # It imports SciPy, which the lexicons can do without.

    sheet = read_sheet(study.path(written), ("text", "leaning", *_TEXT_COLUMNS, *_LABEL_COLUMNS))
    texts, labels = _examples(sheet, study)
    scorer, held_out = Learned.train(lexical, study.sentiment.ignore_words, texts, labels)
    # Each score is centred, or knowing which camp is commonest would pass for reading the texts.
    predicted, given = ((values - values.mean(axis=0)).ravel() for values in (held_out, labels))
    r = float(np.corrcoef(predicted, given)[0, 1]) if np.ptp(predicted) else 0.0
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


def _examples(sheet: Sheet, study: Study) -> tuple[pa.Array, Floats]:
    """The texts, and their labels as texts by scores."""
    if len(sheet.lines) > _MAX_EXAMPLES:
        raise PolileanError(
            f"{sheet.file} has {len(sheet.lines):,} rows, and the limit is {_MAX_EXAMPLES:,}. Take a sample."
        )
    texts = sheet.texts(_column(sheet, _TEXT_COLUMNS))
    labels = _labels(sheet, _column(sheet, _LABEL_COLUMNS), study)
    # Sorted, so that the order of the rows cannot change a score.
    pairs = sorted(
        (html.unescape(text), label) for text, label in zip(texts, labels, strict=True) if text and label is not None
    )
    values = np.array([label for _, label in pairs], float).reshape(-1, score_count(len(study.camps)))
    column, sign = score_of(np.arange(len(study.camps)), len(study.camps))
    for key, examples in zip(study.camps, (values[:, column] * sign > 0).sum(axis=0), strict=True):
        if examples < _MIN_A_CAMP:
            raise PolileanError(
                f"{sheet.file} has {examples:,} tweets labelled {key}. "
                f"Label at least {_MIN_A_CAMP} for each camp; a good scorer takes thousands."
            )
    return pa.array([text for text, _ in pairs]), values


def _column(sheet: Sheet, names: tuple[str, ...]) -> str:
    for name in names:
        if name in sheet.table.column_names:
            return name
    raise PolileanError(f"{sheet.file} has no column {names[0]}. Its header must name the columns text and leaning.")


def _labels(sheet: Sheet, column: str, study: Study) -> list[tuple[float, ...] | None]:
    """The scores that each row's tweet should get. Only a study of left and right has a scale for numbers."""
    cells, camps = sheet.texts(column), len(study.camps)
    if study.is_left_right and any(_FRACTION.match(cell) for cell in cells if cell):
        labels = sheet.numbers(column)
        for row, label in enumerate(labels):
            if label and abs(label) > 1:
                sheet.refuse(row, f"{column} is {cells[row]}. Scale it to run from -1 (left) to 1 (right)")
        return [None if label is None else (label,) for label in labels]
    words = CampWords(filter(None, cells), study.camp_names)
    # A tweet that is neutral, or helps some other party, scores 0.
    scores = np.zeros((len(words.choices), score_count(camps)))
    own_score, sign = score_of(np.arange(camps), camps)
    scores[np.arange(camps), own_score] = sign
    meanings: dict[str | None, tuple[float, ...] | None] = {None: None}
    for row, cell in enumerate(cells):
        if cell and cell not in meanings:
            try:
                choice = words.read(cell)
            except ValueError as error:
                sheet.refuse(row, f"in column {column}, {error}")
            meanings[cell] = None if choice is None else tuple(scores[choice])
    return [meanings.get(cell) for cell in cells]
