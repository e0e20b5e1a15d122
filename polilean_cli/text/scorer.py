"""What every scorer gives: each tweet's scores, from -1 to 1, and the words behind them.

A tweet has a score for each camp, which is positive for praise and negative for blame. Between two camps, blame for
one is praise for the other, so there it has a single score, from -1 (favours the first) to 1 (favours the second).
"""

import string
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Floats, Integers
from polilean_cli.text.words import Words, numbers

SCORES = pa.schema(
    [
        # Null for a tweet with no text, or one that the scorer cannot read.
        ("scores", pa.list_(pa.float64())),
        ("is_foreign", pa.bool_()),
        # The contributions to each of a tweet's scores add up to it.
        ("words", pa.list_(pa.struct([("word", pa.string()), ("camp", pa.int8()), ("contribution", pa.float64())]))),
    ]
)
# English, and the codes that mark no language: undetermined, no words, and Twitter's own for "hashtags only" and so on.
_MAY_BE_ENGLISH = r"(?i)^(en([-_].*)?|eng|english|und|zxx|art|mis|mul|q[a-t][a-z]|)$"
_BATCH = 50_000


@dataclass(frozen=True)
class Weighing:
    # Texts by scores.
    scores: Floats
    words: Words
    # For each word, the camp that it bears on, and how far it pushes that camp's score.
    camp: Integers
    pushes: Floats


class Scorer(Protocol):
    @property
    def english_only(self) -> bool: ...

    def weigh(self, texts: pa.Array) -> Weighing: ...


def score_count(camps: int) -> int:
    """How many scores a tweet has."""
    return 1 if camps == 2 else camps


def score_of(camp: Integers, camps: int) -> tuple[Integers, Floats]:
    """Which score praise for each of these camps goes to, and with what sign."""
    return camp % score_count(camps), np.where((camps == 2) & (camp == 0), -1.0, 1.0)


def totals(words: Words, column: Integers, pushes: Floats, count: int) -> Floats:
    """Texts by `count` scores: the sum of the words' pushes, each in its column and in reading order."""
    sums = np.bincount(words.text.astype(np.int64) * count + column, pushes, words.text_count * count)
    return sums.astype(np.float64, copy=False).reshape(-1, count)


def score_tweets(scorer: Scorer, texts: pa.Array, languages: pa.Array) -> pa.Table:
    """One row of SCORES for each tweet. Each distinct text is scored once."""
    foreign = pc.and_(scorer.english_only, pc.invert(pc.match_substring_regex(languages, _MAY_BE_ENGLISH)))
    foreign = pc.and_(foreign, texts.is_valid()).fill_null(False)
    readable = pc.if_else(pc.or_(foreign, pc.equal(texts, "")), None, texts).dictionary_encode()
    batches = [
        _explained(scorer, readable.dictionary[at : at + _BATCH]) for at in range(0, len(readable.dictionary), _BATCH)
    ]
    distinct = pa.Table.from_batches(batches, SCORES.remove(1))
    return distinct.take(readable.indices).add_column(1, SCORES.field(1), foreign)


def _explained(scorer: Scorer, texts: pa.Array) -> pa.RecordBatch:
    weighing = scorer.weigh(texts)
    scores, words, count = weighing.scores, weighing.words, weighing.scores.shape[1]
    column = weighing.camp % count
    score, total = scores[words.text, column], totals(words, column, weighing.pushes, count)[words.text, column]
    counted = (weighing.pushes != 0) & (score != 0) & (total != 0)
    used, which = np.unique(words.code[counted], return_inverse=True)
    shown = _shown(words.vocabulary.take(used)).dictionary_encode()
    # A word that a text repeats gets one contribution to a score, under the camp of its first use.
    shape = len(texts), max(len(shown.dictionary), 1), count
    keys = np.ravel_multi_index((words.text[counted], numbers(shown.indices)[which], column[counted]), shape)
    distinct, first, item = np.unique(keys, return_index=True, return_inverse=True)
    (text, word, _), camp = np.unravel_index(distinct, shape), weighing.camp[counted][first]
    contributions = np.bincount(item, weighing.pushes[counted] * score[counted] / total[counted]).astype(np.float64)
    items = pa.StructArray.from_arrays(
        [shown.dictionary.take(word), camp.astype(np.int8), contributions], ["word", "camp", "contribution"]
    )
    rows = np.arange(len(texts) + 1, dtype=np.int32)
    starts = np.searchsorted(text, rows).astype(np.int32)
    lists = [pa.ListArray.from_arrays(rows * count, scores.ravel()), pa.ListArray.from_arrays(starts, items)]
    return pa.record_batch(lists, SCORES.remove(1))


def _shown(vocabulary: pa.Array) -> pa.Array:
    """As the user would write it under `ignore_words`. Emoticons stay whole."""
    trimmed = pc.ascii_trim(vocabulary, string.punctuation)
    return pc.utf8_lower(pc.if_else(pc.match_substring_regex(trimmed, ".."), trimmed, vocabulary))
