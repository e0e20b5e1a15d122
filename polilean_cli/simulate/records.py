"""Tweets as the v1.1 stream delivered them, one line each."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Integers, Mask
from polilean_cli.simulate import vocabulary
from polilean_cli.simulate.posts import QUOTE, REPLY, RETWEET, Posts, World, draw_originals, draw_posts, rng_at
from polilean_cli.simulate.profiles import api_times, handles, user_ids, user_objects
from polilean_cli.simulate.strings import Phrases, digits, either, fill, spread, token
from polilean_cli.simulate.texts import Writing, listed, mention, write_texts

_SNOWFLAKE_EPOCH = 1288834974657
_CLASSIC_LENGTH = 140
_REPEATED, _LIMITS, _DELETIONS = 0.004, 0.002, 0.001
_STATUS = (
    '{"created_at":"$time","id":$id,"id_str":"$id","text":"$text",'
    r'"source":"\u003ca href=\"https:\/\/apps.example\" rel=\"nofollow\"\u003e$client\u003c\/a\u003e",'
    '"truncated":$truncated,$reply,"user":$user,"geo":null,"coordinates":null,"place":null,"contributors":null,'
    '$link$original"is_quote_status":$quoting,$extended"quote_count":$quotes,"reply_count":$replies,'
    '"retweet_count":$retweets,"favorite_count":$likes,"entities":$entities,$media"favorited":false,'
    '"retweeted":false,"filter_level":"low","lang":"$language"$ending'
)
_REPLY = (
    '"in_reply_to_status_id":$id,"in_reply_to_status_id_str":"$id","in_reply_to_user_id":$user,'
    '"in_reply_to_user_id_str":"$user","in_reply_to_screen_name":"$handle"'
)
_NO_REPLY = (
    '"in_reply_to_status_id":null,"in_reply_to_status_id_str":null,"in_reply_to_user_id":null,'
    '"in_reply_to_user_id_str":null,"in_reply_to_screen_name":null'
)
_ENTITIES = '{"hashtags":[$hashtags],"urls":[$urls],"user_mentions":[$mentions],"symbols":[]}'
_CUT_ENTITIES = '{"hashtags":[],"urls":[],"user_mentions":[$mentions],"symbols":[]}'
_EXTENDED = '"extended_tweet":{"full_text":"$text","display_text_range":[0,$length],"entities":$entities},'
_PHOTO = (
    r'"extended_entities":{"media":[{"id":$id,"id_str":"$id","media_url":"http:\/\/img.example\/media\/$name.jpg",'
    r'"media_url_https":"https:\/\/img.example\/media\/$name.jpg","url":"https:\/\/t.example\/$code",'
    r'"display_url":"pic.example\/$code","type":"photo","sizes":{"thumb":{"w":150,"h":150,"resize":"crop"},'
    '"small":{"w":680,"h":$height,"resize":"fit"},"large":{"w":2048,"h":$height,"resize":"fit"}}}]},'
    '"possibly_sensitive":false,'
)
_LIMIT = '{"limit":{"track":$missed,"timestamp_ms":"$time"}}\n'
_DELETE = (
    '{"delete":{"status":{"id":$id,"id_str":"$id","user_id":$user,"user_id_str":"$user"},"timestamp_ms":"$time"}}\n'
)
_CLIENTS = Phrases(vocabulary.CLIENTS)


@dataclass(frozen=True)
class _Body:
    """The fields that hold the text."""

    text: pa.Array
    truncated: Mask
    extended: pa.Array
    entities: pa.Array
    language: pa.Array


def stream_lines(world: World, start: int, stop: int) -> pa.Array:
    """The tweets at these positions, with the repeats and notices that arrive among them."""
    positions = np.arange(start, stop)
    rng = rng_at(world, positions)
    again = np.flatnonzero(rng.happens("repeat", _REPEATED))
    earlier = np.maximum(positions[again] - rng.below("rewind", 200)[again], 0)
    posts = draw_posts(world, np.insert(positions, again + 1, earlier))
    originals = draw_posts(world, draw_originals(world, posts))
    retweeting, quoting = posts.kind == RETWEET, posts.kind == QUOTE
    embedding = retweeting | quoting
    distinct, rows = np.unique(originals.position[embedding], return_inverse=True)
    embedded = draw_posts(world, distinct)
    theirs = write_texts(world, embedded, np.full(len(distinct), -1))
    own = _subset(posts, ~retweeting)
    addressees = np.where(posts.kind == REPLY, originals.author, -1)[~retweeting]
    body = _merge(
        retweeting,
        _retweet_body(world, embedded, theirs, rows[retweeting[embedding]]),
        _own_body(write_texts(world, own, addressees)),
    )
    quote = fill('"quoted_status_id":$id,"quoted_status_id_str":"$id","quoted_status":', id=_ids(originals))
    return _statuses(
        world,
        posts,
        body,
        reply=either(posts.kind == REPLY, _reply_fields(world, originals), _NO_REPLY),
        link=either(retweeting, '"retweeted_status":', either(quoting, quote, "")),
        original=_embed(world, embedded, theirs).take(spread(pa.array(rows), embedding)),
        ending=fill(',"timestamp_ms":"$time"}\n$notice', time=posts.time, notice=_notices(world, posts)),
        likes=np.zeros_like(posts.time),
    )


def _ids(posts: Posts) -> Integers:
    return (posts.time - _SNOWFLAKE_EPOCH) << 22 | posts.position % 2**21


def _subset(posts: Posts, wanted: Mask) -> Posts:
    return Posts(*(column[wanted] for column in vars(posts).values()))


def _own_body(writing: Writing) -> _Body:
    long = writing.whole.length > _CLASSIC_LENGTH
    mentions = listed(writing.addressee, writing.mentions)
    entities = fill(_ENTITIES, hashtags=writing.hashtags, urls=writing.urls, mentions=mentions)
    extended = fill(_EXTENDED, text=writing.whole.json, length=writing.whole.length, entities=entities)
    return _Body(
        text=either(long, fill(r"$opening\u2026", opening=writing.opening.json), writing.whole.json),
        truncated=long,
        extended=either(long, extended, ""),
        entities=either(long, fill(_CUT_ENTITIES, mentions=writing.addressee), entities),
        language=writing.language,
    )


def _retweet_body(world: World, originals: Posts, writing: Writing, rows: Integers) -> _Body:
    """Cut like a real retweet, with `truncated` false all the same."""
    prefix, entity = mention(world, originals.author, "RT @$handle: ", np.zeros_like(originals.author))
    long = prefix.length + writing.whole.length > _CLASSIC_LENGTH
    kept = either(long, fill(r"$opening\u2026", opening=writing.opening.json), writing.whole.json)
    return _Body(
        text=fill("$prefix$kept", prefix=prefix.json, kept=kept).take(rows),
        truncated=np.zeros(len(rows), bool),
        extended=pa.nulls(len(rows), pa.string()),
        entities=fill(_CUT_ENTITIES, mentions=entity).take(rows),
        language=writing.language.take(rows),
    )


def _merge(first: Mask, these: _Body, those: _Body) -> _Body:
    rows = np.where(first, first.cumsum(), first.sum() + (~first).cumsum()) - 1
    merged = {
        name: pa.concat_arrays([getattr(these, name), getattr(those, name)]).take(rows)
        for name in ("text", "extended", "entities", "language")
    }
    return _Body(truncated=np.concatenate([these.truncated, those.truncated])[rows], **merged)


def _embed(world: World, posts: Posts, writing: Writing) -> pa.Array:
    likes = np.exp(3 + rng_at(world, posts.position).logistic("likes")).astype(np.int64)
    same = {"reply": _NO_REPLY, "link": "", "original": "", "ending": "},"}
    fields = {name: pa.repeat(text, len(likes)) for name, text in same.items()}
    return _statuses(world, posts, _own_body(writing), likes, **fields)


def _reply_fields(world: World, originals: Posts) -> pa.Array:
    authors = originals.author
    return fill(_REPLY, id=_ids(originals), user=user_ids(authors), handle=handles(world.plan, authors))


def _statuses(world: World, posts: Posts, body: _Body, likes: Integers, **fields: pa.Array) -> pa.Array:
    return fill(
        _STATUS,
        time=api_times(posts.time),
        id=digits(_ids(posts)),
        text=body.text,
        client=_CLIENTS.draw(rng_at(world, posts.author), "client").json,
        truncated=either(body.truncated, "true", "false"),
        user=user_objects(world.plan, posts.author),
        quoting=either(posts.kind == QUOTE, "true", "false"),
        extended=body.extended,
        quotes=likes // 40,
        replies=likes // 12,
        retweets=likes // 4,
        likes=likes,
        entities=body.entities,
        media=_photos(world, posts),
        language=body.language,
        **fields,
    )


def _photos(world: World, posts: Posts) -> pa.Array:
    wanted = rng_at(world, posts.position).happens("has photo", 0.3) & (posts.kind != RETWEET)
    rng = rng_at(world, posts.position[wanted])
    ids = _ids(posts)[wanted] - rng.below("upload", 2**36)
    height = rng.below("height", 900) + 300
    return spread(fill(_PHOTO, id=ids, name=token(rng, "photo"), code=token(rng, "code"), height=height), wanted)


def _notices(world: World, posts: Posts) -> pa.Array:
    """Deletions name tweets that were not collected, so the archive holds exactly the tweets asked for."""
    draws = rng_at(world, posts.position).uniform("notice")
    wanted = draws < _LIMITS + _DELETIONS
    after = _subset(posts, wanted)
    limit = fill(_LIMIT, missed=after.position // 50 + 1, time=after.time)
    delete = fill(_DELETE, id=_ids(after) - 2**40 + 2**21, user=user_ids(after.author), time=after.time)
    return spread(either(draws[wanted] < _LIMITS, limit, delete), wanted)
