"""Set the words of a tweet apart as a reader would."""

from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.text.words import Flags, Words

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
    words = Words.split(pc.utf8_slice_codeunits(texts, 0, _LONGEST))
    odd = pc.invert(pc.ascii_is_alnum(words.vocabulary))
    return words.respelled(pc.replace_with_mask(words.vocabulary, odd, clean(words.vocabulary.filter(odd))))


def spell_out_hashtags(words: Words) -> Words:
    """Follow "#VoteThemOut" with "Vote Them Out", and "#Smith2024" with "Smith 2024"."""
    compound = pc.match_substring_regex(words.vocabulary, r"^#.*(?:\p{Ll}\p{Lu}|\p{Lu}\p{Lu}\p{Ll}|\pL\pN|_)")
    tags = parts = words.vocabulary.filter(compound)
    for joint in (r"(\p{Ll})(\p{Lu})", r"(\p{Lu})(\p{Lu}\p{Ll})", r"(\pL)(\pN)", r"(\pN)(\pL)", "()[#_]()"):
        parts = pc.replace_substring_regex(parts, joint, r"\1 \2")
    return words.respelled(
        pc.replace_with_mask(words.vocabulary, compound, pc.binary_join_element_wise(tags, parts, " "))
    )


def are_handles(words: Words) -> Flags:
    return words.matching(r"^\W*@\w")
