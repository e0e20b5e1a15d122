"""Settings under `sentiment:`."""

from typing import Literal

from polilean_cli.study.fields import Keyword, Section


class Sentiment(Section, frozen=True):
    scorer: Literal["ternary"] = "ternary"
    ignore_words: tuple[Keyword, ...] = ()
