"""What the words and letters in a labels file mean: -1 left, 0 neutral, 1 right."""

import re
import unicodedata
from collections.abc import Iterable

from polilean_cli.errors import suggest
from polilean_cli.tables.read import MISSING

_PLAIN = {"left": -1, "neutral": 0, "right": 1, "-1": -1, "0": 0, "1": 1}
_USUAL = {
    **dict.fromkeys(("liberal", "democrat", "democratic", "dem", "left wing"), -1),
    **dict.fromkeys(("centre", "center", "centrist", "moderate", "independent", "neither"), 0),
    **dict.fromkeys(("conservative", "republican", "rep", "gop", "right wing"), 1),
}
_UNLABELLED = MISSING | {"", "unknown", "unsure", "unclear"}
_SHORTEST_PREFIX = 3


class Sides:
    """A letter's meaning depends on the others in the file: C is conservative in L, N, C and centre in L, C, R."""

    def __init__(self, written: Iterable[str], left_name: str, right_name: str) -> None:
        self._names = {left_name: -1, right_name: 1}
        self._camps = {fold_word(name): side for name, side in self._names.items()}
        self._used = {fold_word(text) for text in written}

    def read(self, text: str) -> int | None:
        """None where the cell says that there is no label. Raises ValueError rather than guess."""
        word = fold_word(text)
        if word == "0" and "1" in self._used and "-1" not in self._used:
            raise ValueError("with 0 and 1 alone, 0 could be left or neutral. Write left, right or neutral")
        if word in _PLAIN:
            return _PLAIN[word]
        if word in _UNLABELLED and word not in self._camps:
            return None
        meanings = self._of_letter(word) if len(word) == 1 else self._of_camp(word) or self._of_usual(word)
        if len(meanings) == 1:
            return meanings.pop()
        choices = ["left", "right", "neutral", *(name for name in self._names if fold_word(name) not in _PLAIN)]
        remedy = f"Write {', '.join(choices[:-1])} or {choices[-1]}"
        if meanings:
            readings = " or ".join(("left", "neutral", "right")[side + 1] for side in sorted(meanings))
            raise ValueError(f"{text!r} is ambiguous here: it could mean {readings}. {remedy}")
        raise ValueError(f"{text[:60]!r} is not a side.{suggest(text[:60], choices)} {remedy}, or leave it empty")

    def _of_camp(self, word: str) -> set[int]:
        if word in self._camps:
            return {self._camps[word]}
        stem = word.removesuffix("s")
        if len(stem) < _SHORTEST_PREFIX:
            return set()
        return {side for name, side in self._camps.items() if name.removeprefix("the ").startswith(stem)}

    def _of_usual(self, word: str) -> set[int]:
        side = _USUAL.get(word.removesuffix("s"))
        # Beside Labor on the left, Liberal is more likely the other party than a second word for the same side.
        if word.startswith("liberal") and any(self._of_camp(used) == {-1} for used in self._used - _PLAIN.keys()):
            return {-1, 1}
        return set() if side is None else {side}

    def _of_letter(self, letter: str) -> set[int]:
        letters = {word for word in self._used if len(word) == 1 and word.isalpha()}
        codings = [
            [("n", 0), *((name[:1], side) for name, side in self._camps.items())],
            [("l", -1), ("n", 0), ("r", 1)],
            [("l", -1), ("n", 0), ("c", 1)],
            [("d", -1), ("n", 0), ("i", 0), ("r", 1)],
        ]
        if self._used & {"r", "right"}:
            codings.append([("l", -1), ("c", 0), ("r", 1)])
        fitting = [coding for coding in codings if letters <= dict(coding).keys()]
        return {side for coding in fitting or codings for known, side in coding if known == letter}


def fold_word(text: str) -> str:
    word = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("−", "-").split())
    if number := re.fullmatch(r"['+]?(-?[01])([.,]0+)?", word):
        return number[1]
    return re.sub(r"(?<=\w)[-_](?=\w)", " ", word).rstrip(".")
