"""What every scorer gives: a score for each tweet, from -1 (favours the left) to 1, and the words behind it."""

import string
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Floats
from polilean_cli.text.words import Words, numbers

SCORES = pa.schema(
    [
        # Null for a tweet with no text, or one that the scorer cannot read.
        ("score", pa.float64()),
        ("is_foreign", pa.bool_()),
        # A tweet's contributions add up to its score.
        ("words", pa.list_(pa.struct([("word", pa.string()), ("contribution", pa.float64())]))),
    ]
)
# English, and the codes that mark no language: undetermined, no words, and Twitter's own for "hashtags only" and so on.
_MAY_BE_ENGLISH = r"(?i)^(en([-_].*)?|eng|english|und|zxx|art|mis|mul|q[a-t][a-z]|)$"
_BATCH = 50_000


class Scorer(Protocol):
    @property
    def english_only(self) -> bool: ...

    def weigh(self, texts: pa.Array) -> tuple[Floats, Words, Floats]:
        """Each text's score; its words; and how far each word pushes the score to the right."""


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
    scores, words, pushes = scorer.weigh(texts)
    totals = words.total(pushes)
    counted = (pushes != 0) & ((scores != 0) & (totals != 0))[words.text]
    text, pushes = words.text[counted].astype(np.int64), pushes[counted]
    used, which = np.unique(words.code[counted], return_inverse=True)
    shown = _shown(words.vocabulary.take(used)).dictionary_encode()
    # A word that a text repeats gets one contribution.
    size = max(len(shown.dictionary), 1)
    pairs, pair = np.unique(text * size + numbers(shown.indices)[which], return_inverse=True)
    contributions = np.bincount(pair, pushes * scores[text] / totals[text]).astype(np.float64)
    items = pa.StructArray.from_arrays([shown.dictionary.take(pairs % size), contributions], ["word", "contribution"])
    starts = np.searchsorted(pairs // size, np.arange(len(texts) + 1)).astype(np.int32)
    return pa.record_batch([scores, pa.ListArray.from_arrays(starts, items)], SCORES.remove(1))


def _shown(vocabulary: pa.Array) -> pa.Array:
    """As the user would write it under `ignore_words`. Emoticons stay whole."""
    trimmed = pc.ascii_trim(vocabulary, string.punctuation)
    return pc.utf8_lower(pc.if_else(pc.match_substring_regex(trimmed, ".."), trimmed, vocabulary))
