"""Settings under `sentiment:`."""

from typing import Annotated, Literal

from msgspec import Meta, field

from polilean_cli.study.fields import File, Section


def _word(text: str) -> str:
    word = text.strip("“”‘’")
    if len(word.split()) != 1 or "," in word or not word.strip("*#"):
        raise ValueError(f"{text!r} is not one word, and the lexicon holds single words. Write several as a list")
    return word


Word = Annotated[str, Meta(extra={"clean": _word})]
Valence = Annotated[float, Meta(ge=-4, le=4)]


class Sentiment(Section, frozen=True):
    scorer: Literal["auto", "political", "ternary", "learned"] = "auto"
    ignore_words: tuple[Word, ...] = ()
    words: dict[Word, Valence] = field(default_factory=dict)
    examples: File | None = None

    def __post_init__(self) -> None:
        if self.scorer == "learned" and not self.examples:
            raise ValueError("the learned scorer needs labelled tweets. Name their file in sentiment.examples")
        if starred := [word for word in self.words if word.endswith("*") and word[:-1].isalpha()]:
            raise ValueError(f"words takes whole words, not {starred[0]!r}. Give each ending a line of its own")

    @property
    def chosen_scorer(self) -> str:
        return self.scorer if self.scorer != "auto" else "learned" if self.examples else "political"
