"""VADER's lexicon, fitted to politics and then edited by the study."""

import re
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.text.vader import stock_lexicon
from polilean_cli.text.words import clean_terms

# VADER scores these, but in politics they name an institution, an issue or a procedure, and take no side.
_TERMS_OF_POLITICS = """
    absentee alert asset assets authority battle battleground battles benefit benefits care cancer challenger
    credit credits debt defence defense deficit emergency energy free freedom freedoms grand grant grants gun
    intelligence interest interests justice legal liberties liberty lobby lobbying matter matters natural number
    parties party pay progress rebel rebels relief safety secure securities security share shares special super
    supporter supporters supreme top treasury united value values war wealth wealthy
"""
# Chat shorthand that is far more often a state, an initial or a scrap of markup.
_SHORTHAND = "amazon ff gt hand l nh pu qt tx"
# The stock charges of any campaign, which VADER lacks or, like "joke", takes for praise.
_CHARGES = """
    bigot bigoted bigotry bigots bribery bribes buffoon clown clowns collusion complicit con conman corrupt corruption
    coverup cowardice cowards creepy cronies crook crooked crooks cult delusional demagogue demented deranged
    despicable dictator disgraceful extremist extremists fascism flip-flop flip-flopper grifter hypocrisy hypocrite
    hypocrites impeach impeached indicted inept joke lie misogynist narcissist pander pandering pedophile phony
    predator puppet radical senile sexist sham sleazy spineless thug thugs traitor traitorous traitors tyranny tyrant
    u-turn unfit unhinged unqualified xenophobic 😡 🤬 🤡 🤮 💩 🖕 👎
"""
# About VADER's entry for "liar" or "idiot".
_CHARGE = -2.2
# After a camp's name it makes a slogan.
YEAR = r"^20\d\d$"


def neutral_lexicon() -> dict[str, float]:
    """VADER's, less the words that carry no sentiment in politics."""
    dropped = {*_TERMS_OF_POLITICS.split(), *_SHORTHAND.split()}
    return {word: valence for word, valence in stock_lexicon().items() if word not in dropped}


def campaign_lexicon() -> dict[str, float]:
    """The neutral lexicon, with the stock charges of a campaign added."""
    return neutral_lexicon() | dict.fromkeys(_CHARGES.split(), _CHARGE)


def edited(lexicon: Mapping[str, float], ignored: Sequence[str], changed: Mapping[str, float]) -> dict[str, float]:
    """An ignored word is removed: with a valence of 0 it would still gain from capitals and from "very"."""
    dropped = is_listed(pa.array(list(lexicon)), ignored).to_pylist()
    kept = {word: valence for (word, valence), drop in zip(lexicon.items(), dropped, strict=True) if not drop}
    kept.update(zip(_standard(list(changed)), changed.values(), strict=True))
    return {word: valence for word, valence in kept.items() if valence}


def is_listed(words: pa.Array, patterns: Sequence[str]) -> pa.Array:
    """Which of these words in lower case a list names. `*` stands for any letters."""
    choices = "|".join(re.escape(pattern).replace(r"\*", ".*") for pattern in _standard(patterns))
    return pc.match_substring_regex(words, f"^(?:{choices})$")


def _standard(words: Sequence[str]) -> list[str]:
    return [word.strip().removeprefix("#").lower() for word in clean_terms(*words)]
