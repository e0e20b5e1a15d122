import itertools
import random

import pytest
from support import tweet, write_jsonl

VOLUME = [1, 1, 1, 3, 2, 1, 1, 1, 1, 1]


@pytest.fixture(scope="session")
def small_archive(tmp_path_factory):
    """Ten days from 2020-10-05, with a surge on the fourth and fifth.

    The sources u1 to u8 are on the left and u11 to u18 on the right, like the users from u100 and from u200.
    """
    rng, ids, records = random.Random(0), itertools.count(1), []
    for day, volume in enumerate(VOLUME):
        at = f"2020-10-{day + 5:02} 12:00"
        posts = {}
        for source in [*range(1, 9), *range(11, 19)]:
            tags = ["#rents" if source < 10 else "#taxes", *["#no"] * (volume > 1)]
            text = f"I love {'meadow' if source < 10 else 'granite'}, part {day}"
            entities = {"hashtags": [{"text": tag[1:]} for tag in tags]}
            posts[source] = tweet(next(ids), source, f"={text} {' '.join(tags)}", at, entities=entities)
        records += posts.values()
        for user in [*range(100, 120), *range(200, 220)]:
            records.append(tweet(next(ids), user, f"{'meadow' if user < 200 else 'granite'} is great", at))
            for _ in range(2 * volume):
                on_left = (user < 200) != (rng.random() < 0.02)
                source = min(rng.randint(1, 8), rng.randint(1, 12)) + (0 if on_left else 10)
                records.append(tweet(next(ids), user, at=at, retweet_of=posts[source]))
    return write_jsonl(tmp_path_factory.mktemp("small") / "tweets [1].jsonl", records)
