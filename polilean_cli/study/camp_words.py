"""Which camp a word in a table stands for."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from polilean_cli.errors import suggest
from polilean_cli.study.settings import OTHER
from polilean_cli.tables.read import MISSING

# The choices of a study whose camps are left and right.
_LEFT, _RIGHT, _NEUTRAL = range(3)
_PLAIN = {"left": _LEFT, "neutral": _NEUTRAL, "right": _RIGHT, "-1": _LEFT, "0": _NEUTRAL, "1": _RIGHT}
_USUAL = {
    **dict.fromkeys(("liberal", "democrat", "democratic", "dem", "left wing"), _LEFT),
    **dict.fromkeys(("conservative", "republican", "rep", "gop", "right wing"), _RIGHT),
}
_MIDDLE = ("centre", "center", "centrist", "moderate", "independent", "neither")
_NICKNAMES = {"gop": "republican", "tory": "conservative", "tories": "conservative"}
_UNLABELLED = MISSING | {"", "unknown", "unsure", "unclear"}
_ARTICLE = re.compile(r"^(?:the|die|de|les?|la|los|el|il) ")
_SHORTEST_PREFIX = 3


class CampWords:
    """What the words and letters in a file mean, as places in `choices`: the camps' keys, neutral and other.

    `written` holds all the file's words, since a letter's meaning depends on the others: C is conservative in
    L, N, C and centre in L, C, R. `camps` gives each camp's name by key.
    """

    def __init__(self, written: Iterable[str], camps: Mapping[str, str]) -> None:
        self.choices = [*camps, "neutral", OTHER]
        self._neutral, self._other = len(camps), len(camps) + 1
        self._names = list(camps.values())
        self._is_left_right = list(camps) == ["left", "right"]
        self._spellings = [(fold_word(text), camp) for camp, pair in enumerate(camps.items()) for text in pair]
        self._used = {fold_word(text) for text in written}

    def read(self, text: str) -> int | None:
        """None where the cell says that there is no label. Raises ValueError rather than guess."""
        word = fold_word(text)
        if word in _UNLABELLED and not self._spelt(word):
            return None
        meanings = self._of_side(word) if self._is_left_right else self._of_word(word)
        if len(meanings) == 1:
            return meanings.pop()
        remedy = f"Write {', '.join(self.choices[:-1])}, or {OTHER} for none of the camps"
        if meanings:
            readings = " or ".join(sorted(self.choices[choice] for choice in meanings))
            raise ValueError(f"{text!r} is ambiguous here: it could mean {readings}. {remedy}")
        hint, noun = suggest(text[:60], [*self.choices, *self._names]), "side" if self._is_left_right else "camp"
        raise ValueError(f"{text[:60]!r} is not a {noun}.{hint} {remedy}, or leave it empty")

    def is_another_party(self, text: str) -> bool:
        """Whether the text names something that is neither a choice, a side, nor a likely misspelling of one."""
        word = fold_word(text)
        known = [*self.choices, *self._names, *_PLAIN, *_USUAL]
        is_word = len(word) > 1 and any(map(str.isalpha, word)) and word not in _UNLABELLED
        return is_word and not self._of_word(word) and not suggest(text[:60], known)

    def is_camp(self, text: str) -> bool:
        """Whether the text is a camp's whole key or name."""
        return bool(self._named(fold_word(text)))

    def _of_side(self, word: str) -> set[int]:
        if word == "0" and "1" in self._used and "-1" not in self._used:
            raise ValueError("with 0 and 1 alone, 0 could be left or neutral. Write left, right or neutral")
        if word in _PLAIN:
            return {_PLAIN[word]}
        return self._of_letter(word) if len(word) == 1 else self._of_word(word)

    def _of_word(self, word: str) -> set[int]:
        if named := self._named(word):
            return named
        if reserved := {"neutral": {self._neutral}, OTHER: {self._other}}.get(word.removesuffix("s")):
            return reserved
        meanings = self._abbreviated(word) or self._of_usual(word)
        # Democrat starts Democratic Unionists, but may as well be short for Liberal Democrats.
        return meanings and meanings | self._with_word(_stem(word))

    def _spelt(self, word: str) -> set[int]:
        return {camp for spelling, camp in self._spellings if spelling == word}

    def _named(self, word: str) -> set[int]:
        # Left is a side before it is short for the Left Party.
        bare = None if word in _PLAIN else _bare(_NICKNAMES.get(word, word))
        return self._spelt(word) or {
            camp
            for spelling, camp in self._spellings
            if _ARTICLE.sub("", spelling) == word or (bare and _bare(spelling) == bare)
        }

    def _abbreviated(self, word: str) -> set[int]:
        """The camps of which the word is the start (Lab), each word's start (Lib Dem) or the initials (SNP)."""
        stem = _stem(word)
        if len(stem) < _SHORTEST_PREFIX or word in _PLAIN:
            return set()
        start = re.compile(r"\w* ".join(map(re.escape, stem.split())))
        names = [(_unaccented(spelling), camp) for spelling, camp in self._spellings]
        return {camp for name, camp in names if start.match(name) or "".join(re.findall(r"\b\w", name)) == word}

    def _with_word(self, start: str) -> set[int]:
        return {camp for spelling, camp in self._spellings if f" {start}" in f" {_unaccented(spelling)}"}

    def _of_usual(self, word: str) -> set[int]:
        word = word.removesuffix("s")
        if word in _MIDDLE:
            # Centrist may be a member of the Centre Party.
            return {self._neutral} | self._with_word(word[:4])
        if not self._is_left_right or word not in _USUAL:
            return set()
        # Beside Labor on the left, Liberal is more likely the other party than a second word for the same side.
        others = self._used - _PLAIN.keys()
        if word == "liberal" and any((self._named(used) or self._abbreviated(used)) == {_LEFT} for used in others):
            return {_LEFT, _RIGHT}
        return {_USUAL[word]}

    def _of_letter(self, letter: str) -> set[int]:
        letters = {word for word in self._used if len(word) == 1 and word.isalpha()}
        codings = [
            [("n", _NEUTRAL), *((fold_word(name)[:1], camp) for camp, name in enumerate(self._names))],
            [("l", _LEFT), ("n", _NEUTRAL), ("r", _RIGHT)],
            [("l", _LEFT), ("n", _NEUTRAL), ("c", _RIGHT)],
            [("d", _LEFT), ("n", _NEUTRAL), ("i", _NEUTRAL), ("r", _RIGHT)],
        ]
        if self._used & {"r", "right"}:
            codings.append([("l", _LEFT), ("c", _NEUTRAL), ("r", _RIGHT)])
        fitting = [coding for coding in codings if letters <= dict(coding).keys()]
        return {side for coding in fitting or codings for known, side in coding if known == letter}


def fold_word(text: str) -> str:
    """The one spelling of a label, whatever its case, spacing or number format."""
    word = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("−", "-").split())
    if number := re.fullmatch(r"['+]?(-?[01])([.,]0+)?", word):
        return number[1]
    return re.sub(r"(?<=\w)[-_](?=\w)", " ", word).rstrip(".")


def _unaccented(word: str) -> str:
    """Also without a leading article. Grüne, Gruene and Grune come out alike."""
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", _ARTICLE.sub("", word)))
    return re.sub("(?<=[aou])e", "", letters)


def _stem(word: str) -> str:
    return _unaccented(word).removesuffix("s")


def _bare(word: str) -> str:
    """What a name's usual spellings share: The Liberal Party, Liberals and liberal, or U.K.I.P. and UKIP."""
    letters = re.sub(r"[ .,'’/-]", "", _unaccented(word).removesuffix(" party"))
    # In a short name such as PS, the s is no plural.
    return letters.removesuffix("s") if len(letters) > _SHORTEST_PREFIX + 1 else letters
