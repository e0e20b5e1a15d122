"""The two scorers that rest on VADER's lexicon: the paper's ternary rule, and our default."""

import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.text.keywords import keyword_pattern
from polilean_cli.text.lexicon import YEAR, is_listed
from polilean_cli.text.vader import Vader
from polilean_cli.text.words import Words, are_handles, clean_terms, read_words, spell_out_hashtags

# VADER's authors call a compound score within this of zero neutral.
_NEUTRAL = 0.05
# Kind words are often courtesy or sarcasm, while harsh ones are nearly always meant.
_BLAME_WEIGHT = 1.5
# A word this far from a camp's name counts half.
_HALF_WEIGHT_AT = 8
# English mostly names its subject first, so a name that follows a word is taken as this many times as far.
_AHEAD = 2
# VADER's own constant for bringing a sum of valences within -1 and 1.
_SATURATION = 15
_BACKING = ("vote", "votes", "voted", "voting", "elect", "reelect", "re-elect", "team", "go")
_OPPOSING = ("never", "no", "dump", "stop", "defeat", "beat", "against")
_NEGATING = ("not", "no", "never", "don't", "dont", "won't", "wont", "can't", "cant", "wouldn't")
_DOUBTING = (*_NEGATING, "who", "anyone", "if", "why", "how")
_BACKED, _OPPOSED, _DOUBTED = 2.5, -2.0, -1.0


@dataclass(frozen=True)
class CampKeywords:
    """Each camp's keywords."""

    left: Sequence[str]
    right: Sequence[str]

    def find(self, words: Words) -> tuple[Mask, Mask]:
        """Flag each word that is, or is part of, a keyword of the left; then the same for the right."""
        return _find(words, self.left), _find(words, self.right)


def _find(words: Words, keywords: Sequence[str]) -> Mask:
    phrases = [keyword.split() for keyword in clean_terms(*keywords)]
    found = words.matching(keyword_pattern(phrase[0] for phrase in phrases if len(phrase) == 1))
    for phrase in (phrase for phrase in phrases if len(phrase) > 1):
        in_place = [words.shifted(words.matching(keyword_pattern([word])), at) for at, word in enumerate(phrase)]
        starts = np.all(in_place, axis=0)
        for at in range(len(phrase)):
            found |= words.shifted(starts, -at)
    return found


@dataclass(frozen=True)
class Ternary:
    """The paper's rule (section 4).

    It gives 1 for praise of the right or blame of the left, -1 for the reverse, and 0 if it names both or neither.
    """

    camps: CampKeywords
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


@dataclass(frozen=True)
class Political:
    """The default scorer: VADER's valences, each credited to the camp whose keyword is nearest."""

    camps: CampKeywords
    lexicon: Mapping[str, float]
    # Words whose weight the study has set, which the slogans must leave alone.
    edited: Sequence[str] = ()
    english_only = True

    def weigh(self, texts: pa.Array) -> tuple[Floats, Words, Floats]:
        words = spell_out_hashtags(read_words(texts))
        pushes = self.pushes(words, *self.camps.find(words))
        return words.total(pushes), words, pushes

    def pushes(self, words: Words, left: Mask, right: Mask) -> Floats:
        """Each word's part in its text's score, given which words name the left and the right."""
        pushes = np.zeros(len(left))
        named = words.any(left | right)[words.text]
        words, left, right = words.only(named), left[named], right[named]
        slogans = self._slogans(words, left | right)
        valences = np.where(slogans != 0, slogans, Vader(self.lexicon).valences(words))
        valences[left | right | are_handles(words) | ((valences > 0) & _in_question(words))] = 0
        valences[valences < 0] *= _BLAME_WEIGHT
        places = np.flatnonzero(valences)
        valences[places] *= _aim(_distance(words, left, places), _distance(words, right, places))
        pushes[named] = valences / np.sqrt(words.total(valences) ** 2 + _SATURATION)[words.text]
        return pushes

    def _slogans(self, words: Words, name: Mask) -> Floats:
        """The valence of "vote for NAME", "NAME 2024", "never NAME" and "NAME out"."""
        plain = pc.utf8_lower(pc.ascii_trim(words.vocabulary, string.punctuation))

        def one_of(*wanted: str) -> Mask:
            return words.each(pc.is_in(plain, pa.array(wanted)))

        before_name, after_name = words.shifted(name, 1), words.shifted(name, -1)
        for_name = words.shifted(one_of("for", "4"), 1) & (words.shifted(name, 2) | words.shifted(name, 3))
        backing = one_of(*_BACKING) & (before_name | for_name)
        doubting = one_of(*_DOUBTING)
        doubted = words.shifted(doubting, -1) | words.shifted(doubting, -2) | words.shifted(doubting, -3)
        year = after_name & words.each(pc.match_substring_regex(plain, YEAR))
        opposing = (before_name & one_of(*_OPPOSING)) | (after_name & one_of("out"))
        valences = np.zeros(len(name))
        valences[backing | year] = _BACKED
        valences[backing & doubted] = _DOUBTED
        valences[opposing] = _OPPOSED
        valences[words.each(is_listed(plain, self.edited))] = 0
        return valences


def _in_question(words: Words) -> Mask:
    """Praise within a question is seldom praise."""
    ends = words.matching(r"""[.!?]["')]*$""") | (np.diff(words.text, append=-1) != 0)
    sentence = np.cumsum(ends) - ends
    return np.isin(sentence, sentence[words.matching(r"\?")], kind="table")


def _distance(words: Words, name: Mask, places: Integers) -> Floats:
    """From each place to the nearest name in the same text; infinite if there is none."""
    names = np.concatenate([[-1], np.flatnonzero(name), [-1]])
    texts = np.where(names < 0, -1, words.text[names]) if len(name) else names
    after = np.searchsorted(names[1:-1], places) + 1
    behind = np.where(texts[after - 1] == words.text[places], places - names[after - 1], np.inf)
    ahead = np.where(texts[after] == words.text[places], names[after] - places, np.inf)
    nearest: Floats = np.minimum(behind, _AHEAD * ahead)
    return nearest


def _aim(to_left: Floats, to_right: Floats) -> Floats:
    """From -1 for a word right beside the left's name to 1 for one beside the right's."""
    left, right = 1 / to_left**2, 1 / to_right**2
    return (right - left) / (right + left) / (1 + np.minimum(to_left, to_right) / _HALF_WEIGHT_AT)
