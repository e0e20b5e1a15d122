"""What a tweet says. Its stance follows its author's leaning and the event of the day, with much noise."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats, Integers
from polilean_cli.simulate import vocabulary
from polilean_cli.simulate.population import KeyedRandom
from polilean_cli.simulate.posts import Posts, World, rng_at
from polilean_cli.simulate.profiles import handles, user_ids
from polilean_cli.simulate.strings import Phrases, Text, either, fill, plain, token

_NAMES_LEFT, _NAMES_RIGHT, _NAMES_BOTH, _NAMES_NEITHER = range(4)
_OTHER_LANGUAGE = 0.04
_OPENERS = Phrases(vocabulary.OPENERS, frame="{} ")
_SUBJECTS = Phrases(*vocabulary.SUBJECTS)
_VERDICTS = Phrases(*vocabulary.VERDICTS, *vocabulary.FOREIGN.values(), frame=" {}")
_TOPICS = Phrases(*vocabulary.TOPICS, frame=" {}.")
_REMARKS = Phrases(*vocabulary.REMARKS, frame=" {}")
_FIGURES = Phrases(vocabulary.FIGURES, frame=" {}.")
_HASHTAGS = Phrases(
    *vocabulary.HASHTAGS,
    *([f"{tag}{ending}"] for tag in vocabulary.EVENTS.values() for ending in ("ForAll", "", "Facts")),
)
_LANGUAGES = pa.array(["en", *vocabulary.FOREIGN])
_HASHTAG = '{"text":"$tag","indices":[$start,$stop]}'
_MENTION = '{"screen_name":"$handle","name":"$handle","id":$id,"id_str":"$id","indices":[$start,$stop]}'
_URL = (
    r'{"url":"https:\/\/t.example\/$code","expanded_url":"https:\/\/news.example\/politics\/$page",'
    r'"display_url":"news.example\/politics\/$page","indices":[$start,$stop]}'
)
_URL_LENGTH = len("https://t.example/12345678")


@dataclass(frozen=True)
class Writing:
    # The first sentence, which is all that is left where the text is cut.
    opening: Text
    whole: Text
    language: pa.Array
    # The items of the entity lists. `addressee` is the mention that starts a reply.
    addressee: pa.Array
    mentions: pa.Array
    hashtags: pa.Array
    urls: pa.Array


def write_texts(world: World, posts: Posts, addressees: Integers) -> Writing:
    """`addressees` is the account that each post replies to, or -1."""
    rng = rng_at(world, posts.position)
    leaning = world.population.leaning[posts.author]
    language = rng.happens("foreign", _OTHER_LANGUAGE) * (1 + posts.author % len(vocabulary.FOREIGN))
    replying = addressees >= 0
    address, addressee = mention(world, np.maximum(addressees, 0), "@$handle ", np.zeros_like(addressees))
    mood = 2.5 * leaning + 1.5 * world.campaign.favour_of(posts.event)
    opening = address.only(replying) + _sentence(rng, leaning, mood, language)
    text = opening + _remarks(rng, leaning).only(language == 0)
    text, mentions = _add_mention(world, posts, rng, text)
    text, hashtags = _add_hashtags(posts, rng, leaning, text)
    text, urls = _add_link(rng, text)
    return Writing(opening, text, _LANGUAGES.take(language), either(replying, addressee, ""), mentions, hashtags, urls)


def mention(world: World, accounts: Integers, frame: str, offset: Integers) -> tuple[Text, pa.Array]:
    """The words and the entity of a mention, for a frame that is set `offset` characters into a text."""
    names = plain(handles(world.plan, accounts))
    start = offset + frame.index("@")
    entity = fill(_MENTION, handle=names.json, id=user_ids(accounts), start=start, stop=start + 1 + names.length)
    return plain(fill(frame, handle=names.json)), entity


def listed(one: pa.Array, other: pa.Array) -> pa.Array:
    """Two items of a JSON list, either of which may be empty."""
    comma = either((plain(one).length > 0) & (plain(other).length > 0), ",", "")
    return fill("$one$comma$other", one=one, comma=comma, other=other)


def _dialect(rng: KeyedRandom, name: str, leaning: Floats) -> Integers:
    """0 for the left's words, 1 for anyone's, 2 for the right's."""
    return np.digitize(1.9 * leaning + rng.logistic(f"dialect of {name}"), (-1.3, 1.3))


def _sentence(rng: KeyedRandom, leaning: Floats, mood: Floats, language: Integers) -> Text:
    for_right = rng.logistic("stance") < mood
    # People attack the other side more often than they praise their own.
    attacks = rng.happens("attack", 0.6)
    named = np.where(for_right == attacks, _NAMES_LEFT, _NAMES_RIGHT)
    named = np.choose(np.digitize(rng.uniform("named"), (0.72, 0.82)), [named, _NAMES_BOTH, _NAMES_NEITHER])
    sarcastic = rng.happens("sarcasm", 0.08)
    verdict = np.where(rng.happens("no view", 0.2), 1, np.where(attacks != sarcastic, 0, 2))
    english = language == 0
    return (
        _OPENERS.draw(rng, "opener").only(english)
        + _SUBJECTS.draw(rng, "subject", named)
        + _VERDICTS.draw(rng, "verdict", np.where(english, verdict, 2 + language))
        + _TOPICS.draw(rng, "topic", _dialect(rng, "topic", leaning)).only(english)
    )


def _remarks(rng: KeyedRandom, leaning: Floats) -> Text:
    first, second = (_REMARKS.draw(rng, name, _dialect(rng, name, leaning)) for name in ("remark", "aside"))
    figure = plain(fill(" $number", number=rng.below("number", 900) + 2)) + _FIGURES.draw(rng, "figure")
    return first + figure.only(rng.happens("has figure", 0.3)) + second.only(rng.happens("has aside", 0.4))


def _add_mention(world: World, posts: Posts, rng: KeyedRandom, text: Text) -> tuple[Text, pa.Array]:
    wanted = rng.happens("has mention", 0.15)
    sources = world.population.chosen_source(posts.author, np.zeros_like(wanted), rng.uniform("mentioned"))
    words, entity = mention(world, sources, " @$handle", text.length)
    return text + words.only(wanted), either(wanted, entity, "")


def _add_hashtags(posts: Posts, rng: KeyedRandom, leaning: Floats, text: Text) -> tuple[Text, pa.Array]:
    general = _dialect(rng, "hashtag", 1.4 * leaning), rng.happens("has hashtag", 0.45)
    of_event = (
        3 * (posts.event + 1) + _dialect(rng, "event", leaning),
        rng.happens("has event tag", 0.45) & (posts.event >= 0),
    )
    entities = []
    for group, wanted in (general, of_event):
        tag = _HASHTAGS.draw(rng, "hashtag", group)
        entity = fill(_HASHTAG, tag=tag.json, start=text.length + 1, stop=text.length + 2 + tag.length)
        entities.append(either(wanted, entity, ""))
        text += plain(fill(" #$tag", tag=tag.json)).only(wanted)
    return text, listed(*entities)


def _add_link(rng: KeyedRandom, text: Text) -> tuple[Text, pa.Array]:
    wanted = rng.happens("has link", 0.4)
    code, start = token(rng, "link"), text.length + 1
    link = Text(fill(r" https:\/\/t.example\/$code", code=code), np.full(len(wanted), 1 + _URL_LENGTH))
    entity = fill(_URL, code=code, page=token(rng, "page"), start=start, stop=start + _URL_LENGTH)
    return text + link.only(wanted), either(wanted, entity, "")
