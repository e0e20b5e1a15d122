"""Columns of JSON text, put together by Arrow so that no Python runs for each tweet."""

import functools
import json
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Integers, Mask
from polilean_cli.simulate.population import KeyedRandom

_ALPHABET = np.frombuffer((string.ascii_letters + string.digits).encode(), np.uint8)
_LETTERS_A_DRAW = 8


@dataclass(frozen=True)
class Text:
    """Pieces of text escaped for JSON, with their lengths in characters before escaping."""

    json: pa.Array
    length: Integers

    def __add__(self, other: "Text") -> "Text":
        return Text(fill("$one$other", one=self.json, other=other.json), self.length + other.length)

    def take(self, rows: Integers) -> "Text":
        return Text(self.json.take(rows), self.length[rows])

    def only(self, wanted: Mask) -> "Text":
        return Text(either(wanted, self.json, ""), self.length * wanted)


class Phrases:
    """Groups of phrases to draw from. Each but the empty one is set in `frame`."""

    def __init__(self, *groups: Sequence[str], frame: str = "{}") -> None:
        phrases = [phrase and frame.format(phrase) for group in groups for phrase in group]
        escaped = pa.array([json.dumps(phrase)[1:-1] for phrase in phrases])
        self.all = Text(escaped, np.array([len(phrase) for phrase in phrases]))
        self._sizes = np.array([len(group) for group in groups])
        self._starts = self._sizes.cumsum() - self._sizes

    def draw(self, rng: KeyedRandom, name: str, group: Integers | int = 0) -> Text:
        return self.all.take(self._starts[group] + rng.below(name, self._sizes[group]))


def fill(template: str, **columns: pa.Array | Integers) -> pa.Array:
    """The template for each row, with each `$name` replaced. A null counts as empty."""
    texts = {name: digits(column) if isinstance(column, np.ndarray) else column for name, column in columns.items()}
    pieces = [texts[piece] if isinstance(piece, str) else piece for piece in _pieces(template)]
    return pc.binary_join_element_wise(*pieces, _scalar(""), null_handling="replace")


def digits(numbers: Integers) -> pa.Array:
    return pa.array(numbers).cast(pa.string())


def plain(ascii_texts: pa.Array) -> Text:
    return Text(ascii_texts, pc.binary_length(ascii_texts).fill_null(0).to_numpy().astype(np.int64))


def either(condition: Mask, then: pa.Array | str, otherwise: pa.Array | str) -> pa.Array:
    return pc.if_else(condition, *(_scalar(text) if isinstance(text, str) else text for text in (then, otherwise)))


def spread(texts: pa.Array, wanted: Mask) -> pa.Array:
    """The texts on the wanted rows, in order, and null on the others."""
    return texts.take(pa.array(wanted.cumsum() - 1, mask=~wanted))


def token(rng: KeyedRandom, name: str) -> pa.Array:
    """Letters and digits, as in a shortened link."""
    base = len(_ALPHABET)
    letters = _ALPHABET[rng.below(name, base**_LETTERS_A_DRAW)[:, None] // base ** np.arange(_LETTERS_A_DRAW) % base]
    offsets = np.arange(len(letters) + 1, dtype=np.int32) * _LETTERS_A_DRAW
    return pa.StringArray.from_buffers(len(letters), pa.py_buffer(offsets), pa.py_buffer(letters))


@functools.cache
def _scalar(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.string())


@functools.cache
def _pieces(template: str) -> list[str | pa.Scalar]:
    """Names as they are, and the text between them as scalars."""
    parts = re.split(r"\$([a-z_]+)", template)
    return [part if place % 2 else _scalar(part) for place, part in enumerate(parts) if part]
