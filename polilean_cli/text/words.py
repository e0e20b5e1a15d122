"""Many texts as one array of words, so that work on a word is done once however often it occurs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Words:
    # The distinct words.
    vocabulary: pa.Array
    # For each word in reading order: its place in the vocabulary, and which text it is in.
    code: Indices
    text: Indices
    text_count: int

    @classmethod
    def split(cls, texts: pa.Array) -> Self:
        """Cut at white space."""
        lists = pc.utf8_split_whitespace(texts)
        encoded = lists.flatten().dictionary_encode()
        words = cls(encoded.dictionary, numbers(encoded.indices), numbers(lists.value_parent_indices()), len(texts))
        return words.only(words.each(pc.binary_length(words.vocabulary)) > 0)

    def each(self, of_vocabulary: pa.Array) -> NDArray[Any]:
        """Spread a value of each distinct word over its occurrences."""
        return numbers(of_vocabulary)[self.code]

    def matching(self, pattern: str) -> Flags:
        return self.each(pc.match_substring_regex(self.vocabulary, pattern))

    def only(self, kept: Flags) -> Self:
        return type(self)(self.vocabulary, self.code[kept], self.text[kept], self.text_count)

    def respelled(self, spellings: pa.Array) -> Self:
        """Replace each distinct word by a spelling, which may hold any number of words."""
        inner = self.split(spellings)
        sizes = np.bincount(inner.text, minlength=len(spellings))
        repeats = sizes[self.code]
        shift = np.cumsum(sizes)[self.code] - np.cumsum(repeats)
        code = inner.code[np.repeat(shift, repeats) + np.arange(repeats.sum())]
        return type(self)(inner.vocabulary, code, np.repeat(self.text, repeats), self.text_count)

    def shifted(self, flags: Flags, by: int) -> Flags:
        """For each word, the flag of the word `by` places later in the same text."""
        found = np.zeros(len(flags), dtype=bool)
        targets = np.flatnonzero(flags)
        targets = targets[(targets - by >= 0) & (targets - by < len(flags))]
        found[targets - by] = self.text[targets - by] == self.text[targets]
        return found

    def any(self, flags: Flags) -> Flags:
        """For each text, whether any of its words is flagged."""
        return np.bincount(self.text[flags], minlength=self.text_count) > 0

    def total(self, values: NDArray[Any]) -> Floats:
        """For each text, the sum over its words in reading order, so that other texts cannot affect the rounding."""
        return np.bincount(self.text, values, self.text_count).astype(np.float64, copy=False)


def numbers(array: pa.Array) -> NDArray[Any]:
    values: NDArray[Any] = array.to_numpy(zero_copy_only=False)
    return values
