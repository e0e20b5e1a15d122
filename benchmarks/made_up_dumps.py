"""The tweets of a simulated v1.1 dump, written again in each other format with its usual ballast."""

import csv
import json
from datetime import datetime
from itertools import chain, islice
from pathlib import Path


def iso(tweet):
    return datetime.strptime(tweet["created_at"], "%a %b %d %H:%M:%S %z %Y").strftime("%Y-%m-%dT%H:%M:%S.000Z")


def text(tweet):
    return tweet.get("extended_tweet", {}).get("full_text") or tweet["text"]


def v2_user(user):
    metrics = dict.fromkeys(
        ("followers_count", "following_count", "tweet_count", "listed_count"), user["statuses_count"]
    )
    same = ("name", "description", "location", "protected", "verified", "profile_image_url")
    return {name: user[name] for name in same} | {
        "id": user["id_str"],
        "username": user["screen_name"],
        "created_at": iso(user),
        "url": "",
        "public_metrics": metrics,
    }


def v2_post(tweet):
    def span(entity):
        return dict(zip(("start", "end"), entity["indices"], strict=True))

    entities = tweet["entities"]
    post = {
        "id": tweet["id_str"],
        "text": text(tweet),
        "author_id": tweet["user"]["id_str"],
        "created_at": iso(tweet),
        "conversation_id": tweet["id_str"],
        "edit_history_tweet_ids": [tweet["id_str"]],
        "lang": tweet["lang"],
        "source": "Twitter Web App",
        "possibly_sensitive": False,
        "reply_settings": "everyone",
        "public_metrics": dict.fromkeys(("retweet_count", "reply_count", "like_count", "quote_count"), 0),
        "entities": {
            "hashtags": [span(tag) | {"tag": tag["text"]} for tag in entities["hashtags"]],
            "mentions": [
                span(it) | {"username": it["screen_name"], "id": it["id_str"]} for it in entities["user_mentions"]
            ],
        },
    }
    if references := [{"type": kind, "id": other["id_str"]} for kind, other in embedded(tweet)]:
        post["referenced_tweets"] = references
    return post


def embedded(tweet):
    return [(kind, tweet[f"{kind}_status"]) for kind in ("retweeted", "quoted") if f"{kind}_status" in tweet][:1]


def v2_page(tweets):
    others = [other for tweet in tweets for _, other in embedded(tweet)]
    users = {tweet["user"]["id"]: v2_user(tweet["user"]) for tweet in tweets + others}
    includes = {
        "users": list(users.values()),
        "tweets": list({other["id"]: v2_post(other) for other in others}.values()),
    }
    twarc = {
        "url": "https://api.example/2/tweets/search/all",
        "version": "2.14.0",
        "retrieved_at": "2021-10-01T00:00:00+00:00",
    }
    return {
        "data": list(map(v2_post, tweets)),
        "includes": includes,
        "meta": {"result_count": len(tweets)},
        "__twarc": twarc,
    }


def v2_flat(tweet):
    post = v2_post(tweet) | {"author": v2_user(tweet["user"])}
    return post | {"referenced_tweets": [v2_flat(other) | {"type": kind} for kind, other in embedded(tweet)]}


def gnip(tweet):
    user, original = tweet["user"], tweet.get("retweeted_status")
    return {
        "id": f"tag:search.twitter.com,2005:{tweet['id']}",
        "verb": "share" if original else "post",
        "postedTime": iso(tweet),
        "actor": v2_user(user) | {"id": f"id:twitter.com:{user['id']}", "preferredUsername": user["screen_name"]},
        "body": text(tweet),
        "object": gnip(original) if original else {"objectType": "note", "summary": text(tweet)},
        "twitter_entities": tweet["entities"],
        "twitter_lang": tweet["lang"],
    }


def snscrape(tweet):
    return {
        "_type": "snscrape.modules.twitter.Tweet",
        "id": tweet["id"],
        "date": iso(tweet),
        "rawContent": text(tweet),
        "renderedContent": text(tweet),
        "user": v2_user(tweet["user"]) | {"id": tweet["user"]["id"]},
        "lang": tweet["lang"],
        "hashtags": [tag["text"] for tag in tweet["entities"]["hashtags"]] or None,
    } | {f"{kind}Tweet": snscrape(other) for kind, other in embedded(tweet)}


def graphql(tweet):
    legacy = {name: value for name, value in tweet.items() if not isinstance(value, dict) or name == "entities"}
    legacy |= {"full_text": text(tweet), "user_id_str": tweet["user"]["id_str"]}
    if original := tweet.get("retweeted_status"):
        legacy["retweeted_status_result"] = {"result": graphql(original)}
    author = {"rest_id": tweet["user"]["id_str"], "legacy": tweet["user"]}
    return {"rest_id": tweet["id_str"], "core": {"user_results": {"result": author}}, "legacy": legacy}


def bluesky(tweet):
    record, kind = {"createdAt": iso(tweet), "text": text(tweet), "langs": [tweet["lang"]]}, "post"
    if original := tweet.get("retweeted_status"):
        subject = {
            "cid": "b" * 59,
            "uri": f"at://did:plc:{original['user']['id']:024}/app.bsky.feed.post/{original['id']}",
        }
        record, kind = {"createdAt": iso(tweet), "subject": subject}, "repost"
    commit = {"operation": "create", "collection": f"app.bsky.feed.{kind}", "rkey": tweet["id_str"], "record": record}
    received = int(datetime.fromisoformat(iso(tweet)).timestamp() * 10**6)
    return {
        "did": f"did:plc:{tweet['user']['id']:024}",
        "time_us": received,
        "kind": "commit",
        "commit": commit | {"cid": "b" * 59},
    }


def congress(tweet):
    shown = tweet.get("retweeted_status", tweet)
    prefix = "" if shown is tweet else f"RT @{shown['user']['screen_name']} "
    return {
        "id": tweet["id_str"],
        "screen_name": tweet["user"]["screen_name"],
        "user_id": tweet["user"]["id_str"],
        "time": iso(tweet),
        "link": f"https://www.twitter.com/{shown['user']['screen_name']}/statuses/{shown['id']}",
        "text": prefix + text(shown),
    }


def archived(tweet):
    return {
        "tweet": {name: value for name, value in tweet.items() if not isinstance(value, dict) or name == "entities"}
    }


def twitwi_row(tweet):
    original = tweet.get("retweeted_status")
    return {
        "id": tweet["id_str"],
        "timestamp_utc": int(datetime.fromisoformat(iso(tweet)).timestamp()),
        "user_id": tweet["user"]["id_str"],
        "user_screen_name": tweet["user"]["screen_name"],
        "text": text(tweet),
        "retweeted_id": original and original["id_str"],
        "retweeted_user": original and original["user"]["screen_name"],
        "retweeted_user_id": original and original["user"]["id_str"],
        "hashtags": "|".join(tag["text"] for tag in tweet["entities"]["hashtags"]),
    }


def as_lines(convert):
    return lambda tweets, out: out.writelines(json.dumps(convert(tweet)) + "\n" for tweet in tweets)


def as_pages(tweets, out):
    tweets = iter(tweets)
    while page := list(islice(tweets, 100)):
        out.write(json.dumps(v2_page(page)) + "\n")


def as_array(convert, before=""):
    def write(tweets, out):
        out.write(before + "[")
        out.writelines(("," if place else "") + json.dumps(convert(tweet)) for place, tweet in enumerate(tweets))
        out.write("]")

    return write


def as_archive(tweets, out):
    account = [{"account": {"accountId": "1", "username": "owner"}}]
    Path(out.name).with_name("account.js").write_text(f"window.YTD.account.part0 = {json.dumps(account)}")
    as_array(archived, "window.YTD.tweets.part0 = ")(tweets, out)


def as_csv(tweets, out):
    rows = map(twitwi_row, tweets)
    writer = csv.DictWriter(out, first := next(rows))
    writer.writeheader()
    writer.writerows(chain([first], rows))


def flat(tweet):
    """A collector's own record, which is read by the names of its fields."""
    user = tweet["user"]
    return {"tweet_id": tweet["id_str"], "date": iso(tweet), "username": user["screen_name"], "tweet": text(tweet)}


WRITERS = {
    "v1.1": as_lines(lambda tweet: tweet),
    "v1.1 array": as_array(lambda tweet: tweet),
    "v2 pages": as_pages,
    "v2 flattened": as_lines(v2_flat),
    "v2 stream": as_lines(lambda tweet: v2_page([tweet]) | {"data": v2_post(tweet)}),
    "Gnip": as_lines(gnip),
    "flat JSON": as_lines(flat),
    "snscrape": as_lines(snscrape),
    "Zeeschuimer": as_lines(lambda tweet: {"source_platform": "twitter.com", "data": graphql(tweet)}),
    "Bluesky": as_lines(bluesky),
    "Tweets of Congress": as_array(congress),
    "personal archive": as_archive,
    "CSV (twitwi)": as_csv,
}
