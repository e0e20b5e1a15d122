"""What a tweet says. It weighs its author's camp against one other, under the event of the day and with much noise."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats, Integers
from polilean_cli.simulate import vocabulary
from polilean_cli.simulate.population import KeyedRandom
from polilean_cli.simulate.posts import Posts, World, rng_at
from polilean_cli.simulate.profiles import handles, user_ids
from polilean_cli.simulate.strings import Phrases, Text, either, fill, plain, token

_OTHER_LANGUAGE = 0.04
_OPENERS = Phrases(vocabulary.OPENERS, frame="{} ")
_VERDICTS = Phrases(*vocabulary.VERDICTS, *vocabulary.FOREIGN.values(), frame=" {}")
_FIGURES = Phrases(vocabulary.FIGURES, frame=" {}.")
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


@dataclass(frozen=True)
class _Wording:
    """Phrases in groups: one for each camp, and then one that is anyone's."""

    # After those come the subjects that name two camps, for each ordered pair.
    subjects: Phrases
    topics: Phrases
    remarks: Phrases
    # After those come the same groups again for each event.
    hashtags: Phrases


@dataclass(frozen=True)
class _Contest:
    """The two camps that each post weighs: its author's and a rival, of which the first is further left."""

    camps: int
    first: Integers
    second: Integers
    # The author's preference, and the event's, from -1 for the first to 1 for the second.
    leaning: Floats
    favour: Floats

    def dialect(self, rng: KeyedRandom, name: str, zeal: float = 1.0) -> Integers:
        """The group of `_Wording` to draw from: the first camp's, anyone's or the second's."""
        choice = np.digitize(1.9 * (zeal * self.leaning) + rng.logistic(f"dialect of {name}"), (-1.3, 1.3))
        return np.asarray(np.choose(choice, [self.first, self.camps, self.second]))


def write_texts(world: World, posts: Posts, addressees: Integers) -> Writing:
    """`addressees` is the account that each post replies to, or -1."""
    rng = rng_at(world, posts.position)
    contest = _contest(world, posts, rng)
    language = rng.happens("foreign", _OTHER_LANGUAGE) * (1 + posts.author % len(vocabulary.FOREIGN))
    replying = addressees >= 0
    address, addressee = mention(world, np.maximum(addressees, 0), "@$handle ", np.zeros_like(addressees))
    opening = address.only(replying) + _sentence(rng, contest, language)
    text = opening + _remarks(rng, contest).only(language == 0)
    text, mentions = _add_mention(world, posts, rng, text)
    text, hashtags = _add_hashtags(posts, rng, contest, text)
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


@functools.cache
def _wording(camps: int) -> _Wording:
    parties = vocabulary.parties(camps)
    pairs = itertools.product([party.word for party in parties], repeat=2)
    endings = [*(party.tag_ending for party in parties), ""]
    return _Wording(
        subjects=Phrases(
            *(party.subjects for party in parties),
            vocabulary.SUBJECTS,
            *([subject.format(*pair) for subject in vocabulary.PAIRS] for pair in pairs),
        ),
        topics=Phrases(*(party.topics for party in parties), vocabulary.TOPICS, frame=" {}."),
        remarks=Phrases(*(party.remarks for party in parties), vocabulary.REMARKS, frame=" {}"),
        hashtags=Phrases(
            *(party.hashtags for party in parties),
            vocabulary.HASHTAGS,
            *([f"{tag}{ending}"] for tag in vocabulary.EVENTS.values() for ending in endings),
        ),
    )


def _contest(world: World, posts: Posts, rng: KeyedRandom) -> _Contest:
    camps, own = world.plan.camps, world.population.camp[posts.author]
    favoured, strength = world.campaign.favoured(posts.event)
    rival = (own + 1 + rng.below("rival camp", camps - 1)) % camps
    first, second = np.minimum(own, rival), np.maximum(own, rival)
    leaning = world.population.strength[posts.author] * np.sign(own - rival)
    return _Contest(camps, first, second, leaning, strength * (favoured == second) - strength * (favoured == first))


def _sentence(rng: KeyedRandom, contest: _Contest, language: Integers) -> Text:
    camps, wording = contest.camps, _wording(contest.camps)
    for_second = rng.logistic("stance") < 2.5 * contest.leaning + 1.5 * contest.favour
    # People attack the other side more often than they praise their own.
    attacks = rng.happens("attack", 0.6)
    one = np.where(for_second == attacks, contest.first, contest.second)
    both = camps + 1 + contest.first * camps + contest.second
    named = np.choose(np.digitize(rng.uniform("named"), (0.72, 0.82)), [one, both, camps])
    sarcastic = rng.happens("sarcasm", 0.08)
    verdict = np.where(rng.happens("no view", 0.2), 1, np.where(attacks != sarcastic, 0, 2))
    english = language == 0
    return (
        _OPENERS.draw(rng, "opener").only(english)
        + wording.subjects.draw(rng, "subject", named)
        + _VERDICTS.draw(rng, "verdict", np.where(english, verdict, 2 + language))
        + wording.topics.draw(rng, "topic", contest.dialect(rng, "topic")).only(english)
    )


def _remarks(rng: KeyedRandom, contest: _Contest) -> Text:
    remarks = _wording(contest.camps).remarks
    first, second = (remarks.draw(rng, name, contest.dialect(rng, name)) for name in ("remark", "aside"))
    figure = plain(fill(" $number", number=rng.below("number", 900) + 2)) + _FIGURES.draw(rng, "figure")
    return first + figure.only(rng.happens("has figure", 0.3)) + second.only(rng.happens("has aside", 0.4))


def _add_mention(world: World, posts: Posts, rng: KeyedRandom, text: Text) -> tuple[Text, pa.Array]:
    wanted = rng.happens("has mention", 0.15)
    sources = world.population.chosen_source(posts.author, np.zeros_like(wanted), rng.uniform("mentioned"))
    words, entity = mention(world, sources, " @$handle", text.length)
    return text + words.only(wanted), either(wanted, entity, "")


def _add_hashtags(posts: Posts, rng: KeyedRandom, contest: _Contest, text: Text) -> tuple[Text, pa.Array]:
    general = contest.dialect(rng, "hashtag", zeal=1.4), rng.happens("has hashtag", 0.45)
    of_event = (
        (contest.camps + 1) * (posts.event + 1) + contest.dialect(rng, "event"),
        rng.happens("has event tag", 0.45) & (posts.event >= 0),
    )
    entities = []
    for group, wanted in (general, of_event):
        tag = _wording(contest.camps).hashtags.draw(rng, "hashtag", group)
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
