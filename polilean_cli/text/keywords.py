"""What it means for a text to hold a keyword, as one RE2 pattern that DuckDB and Arrow both run."""

import re
import unicodedata
from collections.abc import Iterable

_WORD = r"\pL\pN\pM_"
# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces, and Hangul joins its particles on.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_UNSPACED_CLASS = r"\p{Thai}\p{Lao}\p{Myanmar}\p{Khmer}\p{Hiragana}\p{Katakana}\p{Han}\p{Hangul}"
_SPECIAL = {"*": f"[{_WORD}]*", " ": r"[\s\pZ]+", "'": "['’]", "’": "['’]", "i": "[iİ]", "ı": "[ıI]"}


def keyword_pattern(keywords: Iterable[str]) -> str:
    """Match any keyword as a whole word, hashtag or handle, in any case. `*` allows any ending."""
    by_edges: dict[tuple[bool, bool], list[str]] = {}
    for spelling in sorted({spelling for keyword in keywords for spelling in _spellings(keyword)}):
        edges = (_needs_boundary(spelling[0]), _needs_boundary(spelling[-1]))
        by_edges.setdefault(edges, []).append("".join(_SPECIAL.get(c) or re.escape(c) for c in spelling))
    boundary = f"[^{_WORD}]|[{_UNSPACED_CLASS}]"
    groups = [
        (f"(?:^|{boundary})" if before else "") + f"(?:{'|'.join(words)})" + (f"(?:$|{boundary})" if after else "")
        for (before, after), words in by_edges.items()
    ]
    return "(?i)" + "|".join(groups) if groups else r"[^\x00-\x{10FFFF}]"


def _spellings(keyword: str) -> set[str]:
    words = " ".join(keyword.split())
    cases = (words.replace("İ", "i").lower(), words.casefold())
    return {unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD")}


def _needs_boundary(edge: str) -> bool:
    return edge not in "#@" and not _UNSPACED.match(unicodedata.normalize("NFC", edge))
