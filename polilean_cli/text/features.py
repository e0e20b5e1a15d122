"""Words as hashed features, the same in every process, for the models that are learned from text."""

import zlib
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from polilean_cli.arrays import Integers
from polilean_cli.text.words import Words, numbers, read_words

Hashes = NDArray[np.uint64]
_ODD = np.uint64(0x9E3779B97F4A7C15)
# All but the marks of a hashtag and a handle.
_PUNCTUATION = "!\"$%&'()*+,-./:;<=>?[\\]^_`{|}~"
_SLOTS = 2**22


def plain(words: Words) -> Words:
    """In lower case, without the punctuation around them."""
    encoded = pc.utf8_lower(pc.ascii_trim(words.vocabulary, _PUNCTUATION)).dictionary_encode()
    return replace(words, vocabulary=encoded.dictionary, code=words.each(encoded.indices))


def hashes(vocabulary: pa.Array) -> Hashes:
    """The CRC-32 of each word."""
    return np.fromiter(map(zlib.crc32, vocabulary.cast(pa.binary()).to_pylist()), np.uint64, len(vocabulary))


def mix(one: Hashes, other: Hashes) -> Hashes:
    """The hash of a pair."""
    mixed = (one * _ODD + other) * _ODD
    return mixed ^ (mixed >> np.uint64(32))


def letter_runs(vocabulary: pa.Array, shortest: int, longest: int) -> tuple[Integers, Hashes]:
    """The word and the hash of every run of letters, with a space counted at each end of a word."""
    text = "".join(f" {word} " for word in vocabulary.to_pylist())
    letters = runs = np.frombuffer(text.encode("utf-32-le"), np.uint32).astype(np.uint64)
    word = np.repeat(np.arange(len(vocabulary)), numbers(pc.utf8_length(vocabulary)) + 2)
    owners, found = [], []
    for length in range(2, longest + 1):
        runs = mix(runs[:-1], letters[length - 1 :])
        if length >= shortest:
            within = word[: len(runs)] == word[length - 1 :]
            owners.append(word[: len(runs)][within])
            found.append(runs[within])
    return np.concatenate(owners), np.concatenate(found)


def word_sets(texts: pa.Array, writer: Integers, writers: int) -> csr_array:
    """Writers by hashed words. How often a word is used is left out: that mostly reflects what was in the news."""
    words = plain(read_words(texts))
    slots = (hashes(words.vocabulary) % _SLOTS).astype(np.int64)
    # One sort of all the pairs takes a third of the time that SciPy needs to sort each row.
    pairs = (writer.astype(np.int64) * _SLOTS).take(words.text) + slots.take(words.code)
    pairs.sort()
    pairs = pairs.compress(np.append(pairs[:-1] != pairs[1:], True)[: len(pairs)])
    starts = pairs.searchsorted(np.arange(writers + 1) * _SLOTS).astype(np.int32)
    return csr_array((np.ones(len(pairs), bool), (pairs & (_SLOTS - 1)).astype(np.int32), starts), (writers, _SLOTS))
