"""The user's file of labelled tweets, and the scorer learned from it."""

import html
import re

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats
from polilean_cli.errors import PolileanError
from polilean_cli.stages.context import StageContext
from polilean_cli.study.labels import SideWords
from polilean_cli.tables.read import Sheet, read_sheet
from polilean_cli.text.learned import FOLDS, Learned
from polilean_cli.text.lexical import Political

_TEXT_COLUMNS = ("text", "full_text", "tweet_text", "tweet")
_LABEL_COLUMNS = ("leaning", "side", "score", "label")
_FRACTION = re.compile(r"[-+−]?\d*[.,]\d*[1-9]")
_LEAST_A_SIDE = 20
_MOST = 200_000


def learn_scorer(context: StageContext, written: str, lexical: Political) -> Learned:
    """Refuses labels that it cannot predict, since their y would be noise."""
    sheet = read_sheet(context.study.path(written), ("text", "leaning", *_TEXT_COLUMNS, *_LABEL_COLUMNS))
    texts, labels = _examples(sheet, context.study.camps.left.name, context.study.camps.right.name)
    scorer, held_out = Learned.train(lexical, context.study.sentiment.ignore_words, texts, labels)
    r = float(np.corrcoef(held_out, labels)[0, 1]) if np.ptp(held_out) else 0.0
    # Two standard errors of r where there is nothing to learn.
    if r < 2 / len(labels) ** 0.5:
        raise PolileanError(
            f"The labels in {sheet.file} cannot be told from the texts: cross-validated r is {r:.2f} on "
            f"{len(labels):,} tweets. Check that they give the camp favoured, not the mood, or label more tweets."
        )
    context.counts |= {
        "examples": len(labels),
        "examples_without_text_or_label": len(sheet.lines) - len(labels),
        "examples_cross_validated_r": round(r, 3),
    }
    context.note(f"The tweet scorer was learned from {len(labels):,} labelled tweets; {FOLDS}-fold r is {r:.2f}.")
    return scorer


def _examples(sheet: Sheet, left_name: str, right_name: str) -> tuple[pa.Array, Floats]:
    if len(sheet.lines) > _MOST:
        raise PolileanError(f"{sheet.file} has {len(sheet.lines):,} rows, and the limit is {_MOST:,}. Take a sample.")
    texts = sheet.texts(_column(sheet, _TEXT_COLUMNS))
    labels = _labels(sheet, _column(sheet, _LABEL_COLUMNS), left_name, right_name)
    # Sorted, so that the order of the rows cannot change a score.
    pairs = sorted(
        (html.unescape(text), label) for text, label in zip(texts, labels, strict=True) if text and label is not None
    )
    values = np.array([label for _, label in pairs], float)
    left, right = (values < 0).sum(), (values > 0).sum()
    if min(left, right) < _LEAST_A_SIDE:
        raise PolileanError(
            f"{sheet.file} has {left:,} tweets labelled left (below 0) and {right:,} labelled right (above 0). "
            f"Label at least {_LEAST_A_SIDE} of each; a good scorer takes thousands."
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
