import csv
import gzip

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SHARED, needs_shared

from polilean_cli.text.learned import Learned
from polilean_cli.text.lexical import CampKeywords, Political, Ternary
from polilean_cli.text.lexicon import campaign_lexicon, edited, neutral_lexicon
from polilean_cli.text.scorer import score_tweets

CAMPS = CampKeywords(
    [["mitt", "meadow*", "green", "cdu/csu"], ["granite", "freedom caucus", "smart party", "#rock", "Çelik"]]
)
TERNARY = Ternary(CAMPS, neutral_lexicon())
POLITICAL = Political(CAMPS, campaign_lexicon())
LEARNED, _ = Learned.train(
    POLITICAL,
    (),
    pa.array([f"{word} {n}" for word in ("good", "not") for n in range(20)]),
    np.repeat([[-1.0], [1.0]], 20, axis=0),
)
STANCE = {
    "obama-romney-2012": CampKeywords(
        [
            ["obama", "barack", "barackobama", "biden", "democrat*", "dems"],
            ["romney", "mitt", "mittromney", "ryan", "republican*", "gop"],
        ],
    ),
    "biden-trump-2020": CampKeywords(
        [
            ["biden", "joebiden", "harris", "kamala*", "pelosi", "democrat", "democrats", "dems"],
            ["trump", "realdonaldtrump", "pence", "mcconnell", "republican*", "gop"],
        ],
    ),
}


def scored(scorer, texts, language=None):
    """With the first score, which between two camps is the only one, as `score`."""
    table = score_tweets(scorer, pa.array(texts, pa.string()), pa.array([language] * len(texts), pa.string()))
    return table.append_column("score", pc.list_element(table["scores"], 0))


def score(scorer, text):
    return scored(scorer, [text])["score"][0].as_py()


ABOUT_ONE_CAMP = [
    ("Granite is good", 1),
    ("Granite is awful", -1),
    ("Meadow is good", -1),
    ("Meadow is awful", 1),
    ("Granite speaks at nine", 0),
    ("Pancakes are good", 0),
    # Typography.
    ("Granite isn’t good", -1),
    ("Granite is “good”", 1),
    ("Granite is awful…", -1),
    ("Granite…awful", -1),
    ("Granite—awful", -1),
    ("Granite is 𝐚𝐰𝐟𝐮𝐥", -1),
    ("Granite😠", -1),
    ("Granite ❤️", 1),
    # Words that are not sentiment.
    ("Granite party", 0),
    ("Granite on the Supreme Court health care ruling in the United States", 0),
    ("Granite VERY SUPREME party", 0),
    ("The Smart Party meets today", 0),
    ("@awful Granite speaks", 0),
    ("Granite speaks https://example.org/awful/", 0),
    ("Granite https://example.org/good\u00a0is\u3000awful", -1),
    # Keywords.
    ("The committee is good", 0),
    ("MITT'S plan is good", -1),
    ("#mitt is good", -1),
    ("@Mitt is good", -1),
    ("Meadowlanders are good", -1),
    ("The Freedom  Caucus is awful", -1),
    ("Freedom for the caucus is awful", 0),
    ("The CDU/CSU is awful", 1),
    ("#Rock is good", 1),
    ("Rock is good", 0),
    ("ÇELİK is good", 1),
    ("Pancakes 💚", 0),
    ("Good https://example.org/granite", 0),
]


@pytest.mark.parametrize("scorer", [TERNARY, POLITICAL], ids=["ternary", "political"])
def test_a_tweet_about_one_camp(scorer):
    texts = [text for text, _ in ABOUT_ONE_CAMP]
    assert list(zip(texts, np.sign(scored(scorer, texts)["score"].to_pylist()), strict=True)) == ABOUT_ONE_CAMP


def test_the_papers_rule_gives_whole_numbers_and_nothing_for_both_camps():
    texts = ["Granite is great, superb, the best!", "Granite is good and Meadow is awful"]
    assert scored(TERNARY, texts)["score"].to_pylist() == [1, 0]


@pytest.mark.parametrize(
    ("text", "side"),
    [
        ("Granite is good and Meadow is awful", 1),
        ("Granite is awful and Meadow is good", -1),
        ("Vote for Granite", 1),
        ("Do not vote for Granite", -1),
        ("#Granite2030", 1),
        ("#NeverGranite", -1),
        ("#GraniteOut", -1),
        ("Granite is corrupt", -1),
        ("Granite is a joke", -1),
        ("Granite is honest?", 0),
    ],
)
def test_the_default_scorer_reads_campaign_language(text, side):
    assert np.sign(score(POLITICAL, text)) == side


def test_the_default_scorer_by_hand():
    # "awful" is -2.0, blame counts 1.5 times, and a word 2 places from the name counts 1 / (1 + 2/8).
    assert score(POLITICAL, "Granite is awful") == pytest.approx(-2.4 / (2.4**2 + 15) ** 0.5)


def test_a_word_about_both_camps_counts_in_its_tweet_once():
    (words,) = scored(POLITICAL, ["Granite is awful. Now for the rest, Meadow is simply awful"])["words"].to_pylist()
    assert [(word["word"], word["camp"]) for word in words] == [("awful", 1)]


def test_the_lexicon_can_be_edited():
    lexicon = edited(neutral_lexicon(), ["Aw*", "😠"], {"Omnishambles": -3, "good": -1, "party": 2, "great": 0})
    texts = ["AWFUL", "very awesome", "😠", "omnishambles", "good", "party", "GREAT", "bad"]
    scores = scored(Ternary(CAMPS, lexicon), [f"Granite {text}" for text in texts])["score"]
    assert scores.to_pylist() == [0, 0, 0, -1, -1, 1, 0, -1]


def test_a_slogan_word_can_be_ignored():
    assert score(Political(CAMPS, campaign_lexicon(), ["vot*"]), "Vote Granite") == 0


@pytest.mark.parametrize(
    ("language", "is_read"), [("en", True), ("en-GB", True), ("und", True), ("qme", True), (None, True), ("de", False)]
)
def test_a_lexicon_reads_english_only(language, is_read):
    (row,) = scored(TERNARY, ["Granite is good"], language).to_pylist()
    assert (row["score"], row["is_foreign"]) == ((1, False) if is_read else (None, True))
    assert scored(LEARNED, ["good"], language)["score"][0].as_py() < 0


pieces = st.sampled_from(["Granite", "meadow", "good", "awful", "not", "but", "vote", "?", "#NeverMitt", "😠", "自民"])
tweets = st.none() | st.text(max_size=8) | st.lists(pieces, max_size=6).map(" ".join)


@pytest.mark.parametrize("scorer", [TERNARY, POLITICAL, LEARNED], ids=["ternary", "political", "learned"])
@settings(max_examples=15)
@given(st.lists(tweets, max_size=6), st.integers(0, 6))
def test_a_score_is_the_sum_of_its_words_whatever_is_scored_with_it(scorer, texts, cut):
    rows = scored(scorer, texts).to_pylist()
    apart = scored(scorer, texts[:cut]).to_pylist() + scored(scorer, texts[cut:]).to_pylist()
    assert [row["score"] for row in rows] == [row["score"] for row in apart]
    for text, row in zip(texts, rows, strict=True):
        assert (row["score"] is None) == (not text)
        if text:
            assert -1 <= row["score"] <= 1
            assert sum(word["contribution"] for word in row["words"]) == pytest.approx(row["score"])


FOUR = CampKeywords([["meadow"], ["thistle"], [], ["granite", "freedom caucus"]])


def test_among_more_camps_a_word_bears_on_the_nearest():
    texts = ["Thistle is awful", "Meadow is good and the Freedom Caucus is awful", "Meadow-Thistle is awful", "Good"]
    scores = scored(Political(FOUR, campaign_lexicon()), texts)["scores"].to_pylist()
    assert np.sign(scores).tolist() == [[0, -1, 0, 0], [1, 0, 0, -1], [0, 0, 0, 0], [0, 0, 0, 0]]
    assert scores[0][1] == score(POLITICAL, "Granite is awful")
    assert scored(Ternary(FOUR, neutral_lexicon()), texts)["scores"].to_pylist() == [[0, -1, 0, 0]] + 3 * [[0] * 4]


LEARNED_FOUR, _ = Learned.train(
    Political(FOUR, campaign_lexicon()),
    (),
    pa.array([f"{word} {n}" for word in ("good meadow", "thistle", "not", "vote Granite") for n in range(10)]),
    np.repeat(np.eye(4), 10, axis=0),
)


@pytest.mark.parametrize(
    "scorer",
    [Ternary(FOUR, neutral_lexicon()), Political(FOUR, campaign_lexicon()), LEARNED_FOUR],
    ids=["ternary", "political", "learned"],
)
@settings(max_examples=15)
@given(
    st.lists(st.lists(pieces | st.just("Thistle"), min_size=1, max_size=20).map(" ".join) | st.just(" "), max_size=4)
)
def test_each_camps_score_is_the_sum_of_its_words_and_together_they_stay_within_one(scorer, texts):
    for text, row in zip(texts, scored(scorer, texts).to_pylist(), strict=True):
        assert row["scores"] == scored(scorer, [text])["scores"][0].as_py()
        assert np.abs(row["scores"]).sum() <= 1
        sums = [sum(word["contribution"] for word in row["words"] if word["camp"] == camp) for camp in range(4)]
        assert sums == pytest.approx(row["scores"])


def stance(name):
    with gzip.open(SHARED / "stance" / f"{name}.csv.gz", "rt", encoding="utf-8") as stream:
        rows = list(csv.DictReader(stream))
    return [row["text"] for row in rows], np.array([float(row["leaning"]) for row in rows])


@needs_shared
@pytest.mark.parametrize(
    ("name", "paper", "default"), [("obama-romney-2012", 0.26, 0.39), ("biden-trump-2020", 0.23, 0.37)]
)
def test_agreement_with_peoples_labels(name, paper, default):
    # The rules were chosen on the even rows.
    texts, labels = (values[1::2] for values in stance(name))
    for scorer, least in [
        (Ternary(STANCE[name], neutral_lexicon()), paper),
        (Political(STANCE[name], campaign_lexicon()), default),
    ]:
        assert np.corrcoef(scored(scorer, texts)["score"].to_pylist(), labels)[0, 1] >= least


@needs_shared
@pytest.mark.parametrize(("name", "least"), [("obama-romney-2012", 0.56), ("biden-trump-2020", 0.59)])
def test_the_learned_scorers_agreement_with_held_out_labels(name, least):
    texts, labels = stance(name)
    _, held_out = Learned.train(Political(STANCE[name], campaign_lexicon()), (), pa.array(texts), labels[:, None])
    assert np.corrcoef(held_out[:, 0], labels)[0, 1] >= least
