"""Many texts as one array of cleaned words, so that work on a word is done once however often it occurs."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from polilean_cli.arrays import Floats, Integers, Mask

# The longest post that X allows. Beyond it a text is a fault of the dump, and could take minutes.
_LONGEST = 25_000
_REPAIRS = (
    (r"(?:https?://|\bwww\.|pic\.twitter\.com/).*|[\p{Cf}\x{FE0F}]", ""),
    ("[‘’ʼ`]", "'"),
    ("[“”„«»]", '"'),
    ("[–—―]|--", " "),
    # Chinese and Japanese put no space between words, so a character has to serve as one.
    (r"\p{So}|\p{Han}|[\p{Katakana}ー]+", r" \0 "),
    # Words joined by punctuation alone: "lies...again", "win/lose", "#one#two". Initials stay whole.
    (r"(\pL\pL(?:[.,;:!?/]+))(\pL)", r"\1 \2"),
    (r"([\pL\pN.,!?])([#@(]\pL)", r"\1 \2"),
)


@dataclass(frozen=True)
class Words:
    # The distinct words.
    vocabulary: pa.Array
    # For each word in reading order: its place in the vocabulary, and which text it is in.
    code: Integers
    text: Integers
    text_count: int

    @classmethod
    def split(cls, texts: pa.Array) -> Self:
        """Cut at white space."""
        words = cls.from_lists(pc.utf8_split_whitespace(texts))
        return words.only(words.each(pc.binary_length(words.vocabulary)) > 0)

    @classmethod
    def from_lists(cls, lists: pa.Array) -> Self:
        """From a list of words for each text."""
        encoded = lists.flatten().dictionary_encode()
        code = numbers(encoded.indices).astype(np.intp)
        return cls(encoded.dictionary, code, numbers(lists.value_parent_indices()), len(lists))

    def each(self, of_vocabulary: pa.Array) -> NDArray[Any]:
        """Spread a value of each distinct word over its occurrences."""
        return numbers(of_vocabulary).take(self.code)

    def matching(self, pattern: str) -> Mask:
        return self.each(pc.match_substring_regex(self.vocabulary, pattern))

    def only(self, kept: Mask) -> Self:
        return type(self)(self.vocabulary, self.code[kept], self.text[kept], self.text_count)

    def respelled(self, spellings: pa.Array) -> Self:
        """Replace each distinct word by a spelling, which may hold any number of words."""
        inner = self.split(spellings)
        starts = np.searchsorted(inner.text, np.arange(len(spellings) + 1))
        lists = pa.LargeListArray.from_arrays(starts, inner.code).take(self.code)
        text = self.text.take(numbers(lists.value_parent_indices()))
        return type(self)(inner.vocabulary, numbers(lists.flatten()), text, self.text_count)

    def shifted(self, flags: Mask, by: int) -> Mask:
        """For each word, the flag of the word `by` places later in the same text."""
        found = np.zeros(len(flags), dtype=bool)
        targets = np.flatnonzero(flags)
        targets = targets[(targets - by >= 0) & (targets - by < len(flags))]
        found[targets - by] = self.text[targets - by] == self.text[targets]
        return found

    def any(self, flags: Mask) -> Mask:
        """For each text, whether any of its words is flagged."""
        return np.bincount(self.text[flags], minlength=self.text_count) > 0

    def total(self, values: NDArray[Any]) -> Floats:
        """For each text, the sum over its words in reading order, so that other texts cannot affect the rounding."""
        return np.bincount(self.text, values, self.text_count).astype(np.float64, copy=False)


def numbers(array: pa.Array) -> NDArray[Any]:
    values: NDArray[Any] = array.to_numpy(zero_copy_only=False)
    return values


def clean(texts: pa.Array) -> pa.Array:
    """Without links, with plain quotes, and with space around each emoji."""
    texts = pc.utf8_normalize(texts, "NFKC")
    for pattern, replacement in _REPAIRS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


@cache
def clean_terms(*terms: str) -> tuple[str, ...]:
    """Keywords and lexicon entries, spelled as they will be in a clean text."""
    return tuple(clean(pa.array(terms, pa.string())).to_pylist())


def read_words(texts: pa.Array) -> Words:
    """Split texts into cleaned words. Every scorer starts here."""
    words = Words.from_lists(pc.ascii_split_whitespace(pc.utf8_slice_codeunits(texts, 0, _LONGEST)))
    odd = pc.invert(pc.ascii_is_alnum(words.vocabulary))
    # Other white space is slow to find, so it is sought in the distinct words. A line break ends a link.
    broken = pc.binary_join(pc.utf8_split_whitespace(words.vocabulary.filter(odd)), "\n")
    return words.respelled(pc.replace_with_mask(words.vocabulary, odd, clean(broken)))


def spell_out_hashtags(words: Words) -> Words:
    """Follow "#VoteThemOut" with "Vote Them Out", and "#Smith2024" with "Smith 2024"."""
    compound = pc.match_substring_regex(words.vocabulary, r"^#.*(?:\p{Ll}\p{Lu}|\p{Lu}\p{Lu}\p{Ll}|\pL\pN|_)")
    tags = parts = words.vocabulary.filter(compound)
    for joint in (r"(\p{Ll})(\p{Lu})", r"(\p{Lu})(\p{Lu}\p{Ll})", r"(\pL)(\pN)", r"(\pN)(\pL)", "()[#_]()"):
        parts = pc.replace_substring_regex(parts, joint, r"\1 \2")
    return words.respelled(
        pc.replace_with_mask(words.vocabulary, compound, pc.binary_join_element_wise(tags, parts, " "))
    )


def are_handles(words: Words) -> Mask:
    return words.matching(r"^\W*@\w")
