"""Each account's id, handle and v1.1 user object."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Integers
from polilean_cli.simulate import vocabulary
from polilean_cli.simulate.plan import Plan
from polilean_cli.simulate.population import HOUR, START, KeyedRandom, region_of
from polilean_cli.simulate.strings import Phrases, digits, either, fill, token

_USER = (
    '{"id":$id,"id_str":"$id","name":"$handle","screen_name":"$handle","location":"$place, $region",'
    '"url":$site,"description":"$first. $second. $third.","translator_type":"none","protected":false,'
    '"verified":$verified,"followers_count":$followers,"friends_count":$friends,"listed_count":$listed,'
    '"favourites_count":$likes,"statuses_count":$statuses,"created_at":"$joined","utc_offset":null,'
    '"time_zone":null,"geo_enabled":$geo,"lang":null,"contributors_enabled":false,"is_translator":false,'
    '"profile_background_color":"$background",'
    r'"profile_background_image_url":"http:\/\/img.example\/images\/themes\/theme$theme\/bg.png",'
    r'"profile_background_image_url_https":"https:\/\/img.example\/images\/themes\/theme$theme\/bg.png",'
    '"profile_background_tile":false,"profile_link_color":"$colour","profile_sidebar_border_color":"C0DEED",'
    '"profile_sidebar_fill_color":"DDEEF6","profile_text_color":"333333","profile_use_background_image":true,'
    r'"profile_image_url":"http:\/\/img.example\/profile_images\/$album\/$picture-normal.jpg",'
    r'"profile_image_url_https":"https:\/\/img.example\/profile_images\/$album\/$picture-normal.jpg",'
    r'"profile_banner_url":"https:\/\/img.example\/profile_banners\/$id\/$banner","default_profile":$default,'
    '"default_profile_image":false,"following":null,"follow_request_sent":null,"notifications":null,'
    '"withheld_in_countries":[]}'
)
_PLACES = Phrases(vocabulary.PLACES)
_REGIONS = pa.array(vocabulary.REGIONS)
_INTERESTS = Phrases(vocabulary.INTERESTS)
# Interleaved, so that a source's number gives both its type and an ending of that type.
_ENDINGS = [ending for endings in zip(*vocabulary.SOURCE_TYPES.values(), strict=True) for ending in endings]
_SOURCE_NAMES = pa.array(
    vocabulary.PLACES[number % len(vocabulary.PLACES)] + _ENDINGS[number % len(_ENDINGS)]
    for number in range(np.lcm(len(vocabulary.PLACES), len(_ENDINGS)))
)
_USER_NAMES = pa.array(f"{mood}_{thing}" for thing in vocabulary.THINGS for mood in vocabulary.MOODS)
_WEEKDAYS = pa.array(["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"])
_MONTHS = pa.array(["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"])


def user_ids(accounts: Integers) -> pa.Array:
    """Distinct, and a third of them too long for a float, as newer accounts' ids are."""
    scattered = (accounts + 1) * 2654435761 % 2**31 + 10**7
    return digits(np.where(accounts % 3 == 2, 7 * 10**17 + scattered * 300_000_007, scattered))


def handles(plan: Plan, accounts: Integers) -> pa.Array:
    named = either(accounts < plan.sources, _numbered(_SOURCE_NAMES, accounts), _numbered(_USER_NAMES, accounts))
    parties = pa.array(party.handle for party in vocabulary.parties(plan.camps))
    return either(accounts < plan.camps, parties.take(accounts % plan.camps), named)


def user_objects(plan: Plan, accounts: Integers) -> pa.Array:
    accounts, rows = np.unique(accounts, return_inverse=True)
    rng = KeyedRandom(plan.population_seed, accounts)
    is_source = accounts < plan.sources
    followers = _heavy(rng, "followers", 250) + is_source * 4_000_000 // (accounts + 4)
    site = fill(r'"https:\/\/$name.example"', name=token(rng, "site"))
    return fill(
        _USER,
        id=user_ids(accounts),
        handle=handles(plan, accounts),
        place=_PLACES.draw(rng, "place").json,
        region=_REGIONS.take(region_of(accounts)),
        site=either(rng.happens("has site", 0.4), site, "null"),
        **{name: _INTERESTS.draw(rng, name).json for name in ("first", "second", "third")},
        **{name: _heavy(rng, name, 900) for name in ("friends", "likes", "statuses")},
        **{name: either(rng.happens(name, 0.4), "true", "false") for name in ("geo", "default")},
        **{name: digits(rng.below(name, 900_000) + 100_000) for name in ("background", "colour")},
        verified=either(is_source, "true", "false"),
        followers=followers,
        listed=followers // 90,
        joined=api_times(START - (rng.uniform("joined") * 100_000 * HOUR).astype(np.int64) - 5000 * HOUR),
        theme=rng.below("theme", 19) + 1,
        album=rng.below("album", 2**50) * 997,
        picture=token(rng, "picture"),
        banner=rng.below("banner", 2 * 10**8) + 14 * 10**8,
    ).take(rows)


def api_times(milliseconds: Integers) -> pa.Array:
    """As in `Wed Sep 01 19:13:37 +0000 2021`. Arrow's strftime takes longer than all the rest of a record."""
    seconds = (milliseconds // 1000).astype("datetime64[s]")
    iso = pa.array(seconds).cast(pa.string())
    return fill(
        "$weekday $month $day +0000 $year",
        weekday=_WEEKDAYS.take(milliseconds // (24 * HOUR) % 7),
        month=_MONTHS.take(seconds.astype("datetime64[M]").astype(np.int64) % 12),
        day=pc.utf8_slice_codeunits(iso, 8, 19),
        year=pc.utf8_slice_codeunits(iso, 0, 4),
    )


def _numbered(names: pa.Array, accounts: Integers) -> pa.Array:
    rounds, place = np.divmod(accounts, len(names))
    return fill("$name$number", name=names.take(place), number=either(rounds > 0, digits(rounds), ""))


def _heavy(rng: KeyedRandom, name: str, typical: int) -> Integers:
    return (typical * np.exp(0.8 * rng.logistic(name))).astype(np.int64)
