"""The scorer that a study asks for."""

from importlib.metadata import version

from polilean_cli.pipeline.files import file_fingerprint, fingerprint
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.sentiment import SENTIMENT
from polilean_cli.study.settings import Study
from polilean_cli.text.lexical import CampKeywords, Political, Ternary
from polilean_cli.text.lexicon import campaign_lexicon, edited, neutral_lexicon
from polilean_cli.text.scorer import Scorer


def can_score(study: Study) -> bool:
    """A lexicon tells praise from blame, but only the keywords tell of whom."""
    return study.sentiment.chosen_scorer == "learned" or bool(study.camps.left.keywords or study.camps.right.keywords)


def make_scorer(context: StageContext) -> Scorer:
    settings = context.study.sentiment
    camps = CampKeywords(context.study.camps.left.keywords, context.study.camps.right.keywords)
    if settings.chosen_scorer == "ternary":
        return Ternary(camps, edited(neutral_lexicon(), settings.ignore_words, settings.words))
    lexicon = edited(campaign_lexicon(), settings.ignore_words, settings.words)
    political = Political(camps, lexicon, (*settings.ignore_words, *settings.words))
    if settings.chosen_scorer == "learned" and settings.examples:
        from polilean_cli.stages.sentiment.examples import learn_scorer

        return learn_scorer(context, settings.examples, political)
    return political


def scorer_key(study: Study) -> str:
    """Changes whenever a tweet's score might."""
    settings, camps = study.sentiment, (study.camps.left, study.camps.right)
    decided_by = [settings.chosen_scorer, settings.ignore_words, settings.words, [camp.keywords for camp in camps]]
    if settings.chosen_scorer == "learned" and settings.examples:
        decided_by += [file_fingerprint(study.path(settings.examples)), [camp.name for camp in camps]]
    return fingerprint([SENTIMENT.version, version("vaderSentiment"), decided_by])
