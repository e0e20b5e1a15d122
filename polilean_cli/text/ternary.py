"""The paper's rule (section 4)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from polilean_cli.text.camps import Camps
from polilean_cli.text.cleaning import are_handles, read_words
from polilean_cli.text.vader import Vader
from polilean_cli.text.words import Floats, Words

# VADER's authors call a compound score within this of zero neutral.
_NEUTRAL = 0.05


@dataclass(frozen=True)
class Ternary:
    """1 for praise of the right or blame of the left, -1 for the reverse, 0 if both camps or neither are named."""

    camps: Camps
    lexicon: Mapping[str, float]
    english_only = True

    def weigh(self, texts: pa.Array) -> tuple[Floats, Words, Floats]:
        words = read_words(texts)
        left, right = self.camps.find(words)
        camp = words.any(right).astype(float) - words.any(left)
        about_one = (camp != 0)[words.text]
        words = words.only(about_one)
        vader = Vader(self.lexicon)
        valences = np.where((left | right)[about_one] | are_handles(words), 0, vader.valences(words))
        compound = vader.compound(words, valences)
        return camp * np.sign(compound) * (np.abs(compound) >= _NEUTRAL) + 0.0, words, valences * camp[words.text]
