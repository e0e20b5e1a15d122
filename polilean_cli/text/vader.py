"""VADER's compound score for many texts at once.

The library runs its rules on every word, and several of them read the whole text again. But a word outside the
lexicon scores nothing, and one with no modifier near it scores its entry. So only the rest go to the library, each
with the few words around it that the rules can see.
"""

import string
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from vaderSentiment import vaderSentiment as library

from polilean_cli.arrays import Floats, Integers, Mask
from polilean_cli.text.words import Words, numbers

_BEFORE, _AFTER = 3, 2
_MAX_MARKS = 4
_PHRASES = [phrase.split() for phrase in (*library.SPECIAL_CASES, *library.BOOSTER_DICT)]
# No rule changes a word's entry unless one of these is near. A phrase is known by its longest word.
_MODIFIERS = {*library.NEGATE, "no", "least", "this", *(max(phrase, key=len) for phrase in _PHRASES)}
# The rules tell other words apart only by whether the lexicon has them.
_NAMED_IN_RULES = {*_MODIFIERS, "or", "at", "doubt", *(word for phrase in _PHRASES for word in phrase)}


@cache
def _stock() -> library.SentimentIntensityAnalyzer:
    return library.SentimentIntensityAnalyzer()


@cache
def _emoji_names() -> dict[str, str]:
    """The library looks at one character at a time, so it never finds its longer entries."""
    return {emoji: name for emoji, name in _stock().emojis.items() if len(emoji) == 1}


@cache
def stock_lexicon() -> dict[str, float]:
    """The library's words, and each emoji with the sum of the words of its name, so that a study can edit it."""
    lexicon: dict[str, float] = _stock().lexicon
    emoji = {emoji: sum(lexicon.get(word, 0.0) for word in name.split()) for emoji, name in _emoji_names().items()}
    return lexicon | {emoji: valence for emoji, valence in emoji.items() if valence}


def bare(vocabulary: pa.Array) -> pa.Array:
    """Words without the punctuation around them. VADER takes the shortest for emoticons, and leaves them whole."""
    trimmed = pc.ascii_trim(vocabulary, string.punctuation)
    return pc.if_else(pc.match_substring_regex(trimmed, "..."), trimmed, vocabulary)


class Vader(library.SentimentIntensityAnalyzer):  # type: ignore[misc]
    def __init__(self, lexicon: Mapping[str, float]) -> None:
        self.lexicon = dict(lexicon)
        self._entries = pa.array(list(lexicon), pa.string())
        self._valences = np.array([0.0, *lexicon.values()])
        # As in the library, an emoji stands for the words of its name, unless its entry has been changed or removed.
        stock = stock_lexicon()
        names = {emoji: name for emoji, name in _emoji_names().items() if lexicon.get(emoji) == stock.get(emoji)}
        self._emoji, self._names = pa.array(list(names), pa.string()), pa.array(list(names.values()), pa.string())

    def valences(self, words: Words) -> Floats:
        """Each word's part in its text's score, after negation, emphasis and "but"."""
        spellings = self._spellings(words)
        if spellings.equals(words.vocabulary):
            return self._word_valences(words)
        lengths = words.each(pc.count_substring(spellings, " ")) + 1
        spelled_out = self._word_valences(words.respelled(spellings))
        return np.bincount(np.repeat(np.arange(len(lengths)), lengths), spelled_out).astype(float)

    def _spellings(self, words: Words) -> pa.Array:
        """The vocabulary, with each emoji's name in its place."""
        return pc.coalesce(self._names.take(pc.index_in(words.vocabulary, self._emoji)), words.vocabulary)

    def _word_valences(self, words: Words) -> Floats:
        spelled = bare(words.vocabulary)
        lower = pc.utf8_lower(spelled)
        entry = numbers(pc.index_in(lower, self._entries).fill_null(-1)) + 1
        valences: Floats = self._valences[entry][words.code]
        listed = (entry > 0)[words.code]
        modifier = words.each(pc.or_(_among(lower, _MODIFIERS), pc.match_substring(lower, "n't")))
        capitals = words.each(pc.utf8_is_upper(spelled))
        mixed_case = words.any(capitals) & words.any(~capitals)
        affected = capitals & mixed_case[words.text]
        for distance in range(-_BEFORE, _AFTER + 1):
            affected |= words.shifted(modifier, distance)
        places = np.flatnonzero(listed & affected)
        named = modifier | listed | words.each(_among(lower, _NAMED_IN_RULES))
        valences[places] = self._in_context(_windows(words, spelled, named, places), mixed_case[words.text[places]])
        self._weigh_contrast(words, words.each(_among(lower, {"but"})), valences)
        return valences

    def _in_context(self, windows: list[tuple[str, ...]], mixed_case: Mask) -> list[float]:
        cases = list(zip(windows, mixed_case.tolist(), strict=True))
        valences = {case: self._valence(*case) for case in set(cases)}
        return [valences[case] for case in cases]

    def _valence(self, window: tuple[str, ...], mixed_case: bool) -> float:
        word = window[_BEFORE]
        if word.lower() in library.BOOSTER_DICT or f"{word} {window[_BEFORE + 1]}".lower() == "kind of":
            return 0.0
        text = SimpleNamespace(words_and_emoticons=list(filter(None, window)), is_cap_diff=mixed_case)
        return float(self.sentiment_valence(0, text, word, _BEFORE - window[:_BEFORE].count(""), [])[0])

    def _weigh_contrast(self, words: Words, is_but: Mask, valences: Floats) -> None:
        places = np.flatnonzero((is_but | (valences != 0)) & words.any(is_but)[words.text])
        marks, weighed = np.where(is_but[places], "but", "").tolist(), valences[places].tolist()
        starts = np.flatnonzero(np.diff(words.text[places], prepend=-1, append=-1)).tolist()
        for text in map(slice, starts, starts[1:]):
            weighed[text] = self._but_check(marks[text], weighed[text])
        valences[places] = weighed

    def compound(self, words: Words, valences: Floats) -> Floats:
        """Each text's score, from -1 to 1."""
        counts = range(_MAX_MARKS + 1)
        emphasis = np.array([[self._punctuation_emphasis("!" * a + "?" * b) for b in counts] for a in counts])
        totals = words.total(valences)
        words = replace(words, vocabulary=self._spellings(words))
        totals += np.sign(totals) * emphasis[_count(words, "!"), _count(words, "?")]
        distinct, which = np.unique(totals, return_inverse=True)
        return np.array([round(library.normalize(total), 4) for total in distinct.tolist()])[which]


def _among(vocabulary: pa.Array, wanted: set[str]) -> pa.Array:
    return pc.is_in(vocabulary, pa.array(list(wanted)))


def _count(words: Words, mark: str) -> Integers:
    return words.total(words.each(pc.count_substring(words.vocabulary, mark))).clip(max=_MAX_MARKS).astype(int)


def _windows(words: Words, spelled: pa.Array, named: Mask, places: Integers) -> list[tuple[str, ...]]:
    """The words around each place: "" beyond the text's ends, and "-" for a word that no rule knows."""
    around = places[:, None] + np.arange(-_BEFORE, _AFTER + 1)
    within = around.clip(0, len(words.code) - 1)
    inside = (around == within) & (words.text[within] == words.text[places, None])
    codes = np.where(inside, np.where(named[within], words.code[within], len(spelled)), len(spelled) + 1)
    used, which = np.unique(codes, return_inverse=True)
    spellings = numbers(pa.concat_arrays([spelled, pa.array(["-", ""])]).take(used))
    return list(map(tuple, spellings[which.reshape(codes.shape)].tolist()))
