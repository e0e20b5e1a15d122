"""Where a text names a camp."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polilean_cli.text.cleaning import clean_terms
from polilean_cli.text.keywords import keyword_pattern
from polilean_cli.text.words import Flags, Words


@dataclass(frozen=True)
class Camps:
    """Each camp's keywords."""

    left: Sequence[str]
    right: Sequence[str]

    def find(self, words: Words) -> tuple[Flags, Flags]:
        """Flag each word that is, or is part of, a keyword of the left; then the same for the right."""
        return _find(words, self.left), _find(words, self.right)


def _find(words: Words, keywords: Sequence[str]) -> Flags:
    phrases = [keyword.split() for keyword in clean_terms(*keywords)]
    found = words.matching(keyword_pattern(phrase[0] for phrase in phrases if len(phrase) == 1))
    for phrase in (phrase for phrase in phrases if len(phrase) > 1):
        in_place = [words.shifted(words.matching(keyword_pattern([word])), at) for at, word in enumerate(phrase)]
        starts = np.all(in_place, axis=0)
        for at in range(len(phrase)):
            found |= words.shifted(starts, -at)
    return found
