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
from polilean_cli.text.scorer import Weighing, score_count, score_of, totals
from polilean_cli.text.vader import Vader
from polilean_cli.text.words import Words, are_handles, clean_terms, numbers, read_words, spell_out_hashtags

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
    """Each camp's keywords, in the study's order."""

    by_camp: Sequence[Sequence[str]]

    def __len__(self) -> int:
        return len(self.by_camp)

    def find(self, words: Words) -> Mask:
        """Camps by words: whether the word is, or is part of, a keyword of the camp."""
        phrases = [[keyword.split() for keyword in clean_terms(*keywords)] for keywords in self.by_camp]
        # One search of the whole vocabulary leaves few words to search again for each camp.
        anyones = keyword_pattern(word for own in phrases for phrase in own for word in phrase)
        candidates = np.flatnonzero(numbers(pc.match_substring_regex(words.vocabulary, anyones)))
        return np.array([_find(words, candidates, own) for own in phrases])


def _find(words: Words, candidates: Integers, phrases: list[list[str]]) -> Mask:
    spellings = words.vocabulary.take(candidates)

    def any_of(*keywords: str) -> Mask:
        matches = np.zeros(len(words.vocabulary), bool)
        matches[candidates] = numbers(pc.match_substring_regex(spellings, keyword_pattern(keywords)))
        return matches[words.code]

    found = any_of(*(phrase[0] for phrase in phrases if len(phrase) == 1))
    for phrase in (phrase for phrase in phrases if len(phrase) > 1):
        starts = np.all([words.shifted(any_of(word), at) for at, word in enumerate(phrase)], axis=0)
        for at in range(len(phrase)):
            found |= words.shifted(starts, -at)
    return found


def sole_camp(words: Words, names: Mask) -> tuple[Integers, Mask]:
    """For each word, a camp that its text names, and whether the text names that one and no other."""
    named = np.array([words.any(own) for own in names])
    return named.argmax(axis=0)[words.text], (named.sum(axis=0) == 1)[words.text]


@dataclass(frozen=True)
class Ternary:
    """The paper's rule (section 4).

    A tweet that names one camp gives it 1 for praise or -1 for blame. One that names several, or none, scores 0.
    """

    camps: CampKeywords
    lexicon: Mapping[str, float]
    english_only = True

    def weigh(self, texts: pa.Array) -> Weighing:
        words = read_words(texts)
        names = self.camps.find(words)
        camp, about_one = sole_camp(words, names)
        words, camp = words.only(about_one), camp[about_one]
        vader = Vader(self.lexicon)
        valences = np.where(names[:, about_one].any(axis=0) | are_handles(words), 0, vader.valences(words))
        compound = vader.compound(words, valences)
        column, sign = score_of(camp, len(self.camps))
        scores = np.zeros((len(texts), score_count(len(self.camps))))
        scores[words.text, column] = sign * (np.sign(compound) * (np.abs(compound) >= _NEUTRAL))[words.text] + 0.0
        return Weighing(scores, words, camp, valences * sign)


@dataclass(frozen=True)
class Political:
    """The default scorer: VADER's valences, each credited to the camp whose keyword is nearest."""

    camps: CampKeywords
    lexicon: Mapping[str, float]
    # Words whose weight the study has set, which the slogans must leave alone.
    edited: Sequence[str] = ()
    english_only = True

    def weigh(self, texts: pa.Array) -> Weighing:
        words = spell_out_hashtags(read_words(texts))
        camp, pushes = self.pushes(words, self.camps.find(words))
        count = score_count(len(self.camps))
        return Weighing(totals(words, camp % count, pushes, count), words, camp, pushes)

    def pushes(self, words: Words, names: Mask) -> tuple[Integers, Floats]:
        """The camp that each word bears on and its part in that score, given which words name each camp."""
        camps, pushes = np.zeros(len(words.code), np.int64), np.zeros(len(words.code))
        name = np.asarray(names.any(axis=0))
        named = np.flatnonzero(about_any := words.any(name)[words.text])
        words, name = words.only(about_any), name[named]
        slogans = self._slogans(words, name)
        valences = np.where(slogans != 0, slogans, Vader(self.lexicon).valences(words))
        valences[name | are_handles(words) | ((valences > 0) & _in_question(words))] = 0
        valences[valences < 0] *= _BLAME_WEIGHT
        places, name_places = np.flatnonzero(valences), np.flatnonzero(name)
        distances = np.array([_distance(words, name_places[own], places) for own in names[:, named[name_places]]])
        camp = distances.argmin(axis=0)
        column, sign = score_of(camp, len(names))
        words, valences = words.only(valences != 0), valences[places] * sign * _aim(distances)
        # Together a text's scores stay within 1 in size, however many camps it speaks of.
        size = np.abs(totals(words, column, valences, score_count(len(names)))).sum(axis=1)
        camps[named[places]], pushes[named[places]] = camp, valences / np.sqrt(size**2 + _SATURATION)[words.text]
        return camps, pushes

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


def _distance(words: Words, name_places: Integers, places: Integers) -> Floats:
    """From each place to the nearest name in the same text; infinite if there is none."""
    names = np.concatenate([[-1], name_places, [-1]])
    texts = np.where(names < 0, -1, words.text[names]) if len(words.text) else names
    after = np.searchsorted(names[1:-1], places) + 1
    behind = np.where(texts[after - 1] == words.text[places], places - names[after - 1], np.inf)
    ahead = np.where(texts[after] == words.text[places], names[after] - places, np.inf)
    nearest: Floats = np.minimum(behind, _AHEAD * ahead)
    return nearest


def _aim(distances: Floats) -> Floats:
    """From 1 for a word right beside one camp's name to 0 for a word as near to another camp's."""
    nearest, next_nearest = np.sort(distances, axis=0)[:2]
    own, other = 1 / nearest**2, 1 / next_nearest**2
    return np.asarray((own - other) / (own + other) / (1 + nearest / _HALF_WEIGHT_AT))
