"""Our fast route through VADER against the library's own."""

import csv
import gzip

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SHARED, needs_shared
from vaderSentiment import vaderSentiment as library

from polilean_cli.text.vader import Vader, stock_lexicon
from polilean_cli.text.words import Words

STOCK = library.SentimentIntensityAnalyzer()
FAST = Vader(stock_lexicon())
RULE_WORDS = ["no", "not", "isn't", "y'ain't", "never", "so", "this", "without", "doubt", "least", "at", "very", "or"]
RULE_WORDS += ["nor", "but", "kind", "of", "sort", "barely", "amazingly", *library.SPECIAL_CASES, "just enough"]
OTHER_WORDS = ["good", "bad", "win", "ok", "yes", "helps", "love", "the", "table", "é", ":)", ":D", "<3", "-", "?"]
word = st.builds(
    lambda text, case, before, after: before + case(text) + after,
    st.sampled_from(RULE_WORDS) | st.sampled_from(OTHER_WORDS),
    st.sampled_from([str, str, str, str.upper, str.title]),
    st.sampled_from(["", "", "", "", "#", '"']),
    st.sampled_from([" ", " ", " ", " ", ", ", "! ", "?? ", "\n", "\u00a0 "]),
)


def compounds(texts):
    words = Words.split(pa.array(texts, pa.string()))
    return FAST.compound(words, FAST.valences(words)).tolist()


def library_compounds(texts):
    return [STOCK.polarity_scores(text)["compound"] for text in texts]


@settings(max_examples=120)
@given(st.lists(st.lists(word, max_size=12).map("".join), max_size=8))
def test_gives_the_librarys_compound_score(texts):
    assert compounds(texts) == library_compounds(texts)


def test_every_modifier_acts_from_every_distance():
    modifiers = [*library.NEGATE, *library.BOOSTER_DICT, *RULE_WORDS]
    texts = [f"we all saw {modifier} {'table ' * gap}good" for modifier in modifiers for gap in range(4)]
    texts += [f"we all saw good {'table ' * gap}{modifier} win" for modifier in modifiers for gap in range(3)]
    assert compounds(texts) == library_compounds(texts)


@needs_shared
def test_gives_the_librarys_compound_score_on_real_tweets():
    with gzip.open(SHARED / "stance" / "biden-trump-2020.csv.gz", "rt", encoding="utf-8") as stream:
        texts = [row["text"] for row in csv.DictReader(stream) if row["text"].isascii()][:4000]
    assert compounds(texts) == library_compounds(texts)


@pytest.mark.parametrize("text", ["well then {}", "not {}", "very {} good", "good but {} BAD"])
def test_every_emoji_is_read_as_the_words_of_its_name(text):
    texts = [text.format(emoji) for emoji in STOCK.emojis if len(emoji) == 1]
    assert compounds(texts) == library_compounds(texts)


def test_the_rules_never_see_more_than_a_few_words(monkeypatch):
    """This is what keeps the time linear in a text's length."""
    seen = []
    rules = Vader.sentiment_valence

    def watched(self, valence, text, *rest):
        seen.append(len(text.words_and_emoticons))
        return rules(self, valence, text, *rest)

    monkeypatch.setattr(Vader, "sentiment_valence", watched)
    assert compounds(["it is not very good at all " * 20_000]) == [-1]
    assert max(seen) <= 6
    assert len(seen) < 10
