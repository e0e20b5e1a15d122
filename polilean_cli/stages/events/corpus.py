"""The studied tweets as SQL views: the one way that later stages read them.

An `account` is a 64-bit key that stands for one account everywhere, however the dumps named it. The study's
filter has been applied to every view, and `day` is a date in the study's time zone.

tweets      part, row, account, is_own, and every column of ingest/tweets/. It reads text, so it is the slow one.
activity    account, created_at, day, is_retweet, is_own: one row a tweet. `is_own` marks the author's own words.
links       relation, account, target, count, created_at, target_created_at: from tweets and edge lists alike,
            without links to oneself. Name the relations in WHERE, so that the others are not read.
accounts    account, user_id, handle
sources     source (0, 1, ... by rank), account, user_id, handle, retweets, retweeters, anchor and known
            (-1 left, 1 right, 0 neither), fixed_score
events      event (0, 1, ... in the study's order), name, start, stop (exclusive), y (if given), population
source_links   account, source, count, created_at: links to sources, in the relations of `sources.relations`
event_links    event, account, source, count: those that belong to an event (footnote 11)
population     event, account (footnote 8)
event_tweets   event, and the columns of `tweets`: every tweet in an event's window and on its issue
"""
