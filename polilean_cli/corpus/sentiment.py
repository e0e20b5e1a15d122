"""y (Eq. 1): how far each event's population favoured each camp over the others, or the reason for no figure."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.special import stdtrit

from polilean_cli.arrays import Floats, ratio
from polilean_cli.corpus.tweet_scores import UNITS, TweetScores
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.study.settings import Event, Study
from polilean_cli.tables.sql import Connection, register, save
from polilean_cli.text.choose import can_score
from polilean_cli.text.scorer import score_count

_DECIMALS = 11
# Tweets outside this cannot change y.
_WANTED = """
    SELECT partition_number, row_index, event, account FROM event_activity SEMI JOIN population USING (event, account)
    WHERE is_own AND event IN (SELECT event FROM events WHERE NOT polled)"""
_NOBODY = "nobody both wrote a tweet and retweeted a source in it"
_NO_KEYWORDS = "the camps have no keywords"
_NO_TEXT = "its tweets have no text"
_FOREIGN = "most of its tweets are marked as another language than English"
_NO_SIDE = "none of its tweets speaks for or against a camp"
_NO_OWN_KEYWORDS = "the camp has no keywords"
_NOT_SPOKEN_OF = "no tweet speaks for or against the camp"
_NOT_POLLED = "the event's y in the study file leaves the camp out"
_REMEDIES = {
    _NOBODY: "Check the dates and the time zone.",
    _NO_KEYWORDS: "List what each camp is called under its keywords.",
    _NO_TEXT: "An event can take its y from a poll instead.",
    _FOREIGN: "Labelled tweets in sentiment.examples would train a scorer for any language.",
    _NO_SIDE: "Check the camps' keywords.",
    _NO_OWN_KEYWORDS: "List what it is called under its keywords.",
    _NOT_SPOKEN_OF: "Check its keywords.",
    _NOT_POLLED: "Add it there if the poll has a figure.",
}


@dataclass(frozen=True)
class Leaning:
    """What an event's own tweets say."""

    # For each of a tweet's scores: the mean over users of each one's mean, and the users for whom it is ever not 0.
    means: list[float]
    speakers: list[int]
    # The mean over users of the square of each one's mean.
    squares: list[float]
    users: int = 0
    tweets: int = 0
    taking_a_side: int = 0
    foreign: int = 0
    without_text: int = 0


@dataclass(frozen=True)
class Verdict:
    """An event's y for each camp. It is NaN where the whole event, or that camp, has a reason for none."""

    y: Floats
    reason: str | None
    camp_reasons: dict[str, str]

    @property
    def explanation(self) -> str | None:
        return self.reason or "; ".join(f"{key}: {reason}" for key, reason in self.camp_reasons.items()) or None


def event_sentiment(db: Connection, scores: TweetScores, words_file: Path) -> pa.Table:
    """One row for each event. The words that gave each y are saved to `words_file`."""
    study = scores.study
    populations = [size for (size,) in db.execute("SELECT population FROM events ORDER BY event").fetchall()]
    found: dict[int, Leaning] = {}
    if scores.are_possible and any(
        size and event.y is None for event, size in zip(study.events, populations, strict=True)
    ):
        scores.define(db, _WANTED)
        found = _event_leanings(db, score_count(len(study.camps)))
    leanings = [found.get(number, Leaning([], [], [])) for number in range(len(populations))]
    verdicts = [_verdict(study, *event) for event in zip(study.events, populations, leanings, strict=True)]
    _save_words(db, list(study.camps), [number for number in found if not verdicts[number].reason], words_file)
    _account(scores.diagnostics, study, verdicts, leanings)
    return _table(study, populations, leanings, verdicts)


def _against_the_rest(means: Floats, speakers: Floats) -> Floats:
    """Each camp's mean score, less its share of each other camp's.

    What is said against a camp helps the others, and praise for it costs them, in proportion to how many users speak
    of each. So a quarrel between two large parties does next to nothing for a small one that is hardly mentioned.
    """
    passed_on = ratio(means, speakers.sum() - speakers, otherwise=0)
    return np.asarray(means - speakers * (passed_on.sum() - passed_on))


def _event_leanings(db: Connection, count: int) -> dict[int, Leaning]:
    def each(template: str) -> str:
        return ", ".join(template.format(n=number) for number in range(1, count + 1))

    totals = each(f"sum((scores[{{n}}] * {UNITS})::BIGINT) AS total_{{n}}")
    db.execute(f"""
        CREATE TABLE authors AS
        SELECT event, account, count(scores) AS tweets, {totals}, {each("bool_or(scores[{n}] <> 0) AS speaks_{n}")},
            count(*) FILTER (list_max(scores) > 0 OR list_min(scores) < 0) AS taking_a_side,
            count(*) FILTER (is_foreign) AS in_other_languages,
            count(*) FILTER (scores IS NULL AND NOT is_foreign) AS without_text
        FROM scored GROUP BY event, account""")
    mean = f"round(sum((total_{{n}} / tweets)::BIGINT) / count(total_1) / {UNITS}, {_DECIMALS})"
    square = f"sum(((total_{{n}} / tweets) ** 2 / {UNITS})::BIGINT) / count(total_1) / {UNITS}"
    rows = db.execute(f"""
        SELECT event, [{each(mean)}], [{each("count(*) FILTER (speaks_{n})")}], [{each(square)}], count(total_1),
            sum(tweets), sum(taking_a_side), sum(in_other_languages), sum(without_text)
        FROM authors GROUP BY event""").fetchall()
    return {event: Leaning(*values) for event, *values in rows}


def _save_words(db: Connection, camps: list[str], events: list[int], file: Path) -> None:
    """Split the mean scores of each of these events among the words that gave them."""
    register(db, "camp_keys", pa.table({"camp": np.arange(len(camps)), "key": camps}))
    contributions = f"""
        SELECT event, tweets AS written, unnest(words, recursive := true)
        FROM scored JOIN authors USING (event, account) WHERE event IN ({", ".join(map(str, events))})"""
    query = f"""
        SELECT event, word, count(*) AS tweets,
            round(sum((contribution / written * {UNITS})::BIGINT) / any_value(users) / {UNITS}, {_DECIMALS})
                AS contribution, camp
        FROM ({contributions}) JOIN (SELECT event, count(total_1) AS users FROM authors GROUP BY event) USING (event)
        GROUP BY event, word, camp"""
    query = f"""
        SELECT event, word, tweets, contribution, key AS camp FROM ({query}) JOIN camp_keys USING (camp)
        ORDER BY event, abs(contribution) DESC, word, key"""
    none = "SELECT 0 AS event, '' AS word, 0::BIGINT AS tweets, 0::DOUBLE AS contribution, '' AS camp WHERE false"
    save(db, query if events else none, file)


def _verdict(study: Study, event: Event, population: int, leaning: Leaning) -> Verdict:
    keys = list(study.camps)
    if reason := _NOBODY if not population else _unusable(study, leaning) if event.y is None else None:
        return Verdict(np.full(len(keys), np.nan), reason, {})
    if event.y is not None:
        y, reasons = polled_y(study, event), dict.fromkeys(keys, _NOT_POLLED)
    elif len(keys) == 2:
        y, reasons = np.array([-1, 1]) * leaning.means[0], {}
    else:
        speakers = np.array(leaning.speakers, float)
        y = np.where(speakers > 0, _against_the_rest(np.array(leaning.means), speakers).round(_DECIMALS), np.nan)
        needs_keywords = study.sentiment.chosen_scorer != "learned"
        reasons = {
            key: _NO_OWN_KEYWORDS if needs_keywords and not camp.keywords else _NOT_SPOKEN_OF
            for key, camp in study.camps.items()
        }
    # Adding zero turns -0.0 into 0.0.
    return Verdict(y + 0.0, None, {key: reasons[key] for key, own in zip(keys, y, strict=True) if np.isnan(own)})


def polled_y(study: Study, event: Event) -> Floats:
    """The y that the study file gives for each camp, or NaN."""
    keys = list(study.camps)
    by_camp = {keys[1]: event.y} if isinstance(event.y, float) else event.y or {}
    y = np.array([by_camp.get(key, np.nan) for key in keys])
    # One camp's gain over the only other is that camp's loss, so each figure given stands for both.
    return np.nanmean([y, -y[::-1]], axis=0) if len(keys) == 2 and by_camp else y


def _unusable(study: Study, leaning: Leaning) -> str | None:
    if not can_score(study):
        return _NO_KEYWORDS
    if leaning.foreign > leaning.tweets:
        return _FOREIGN
    if not leaning.tweets:
        return _NO_TEXT
    return None if leaning.taking_a_side else _NO_SIDE


def _table(study: Study, populations: list[int], leanings: list[Leaning], verdicts: list[Verdict]) -> pa.Table:
    y = np.reshape([verdict.y for verdict in verdicts], (-1, len(study.camps)))
    by_camp = [pa.array(own, pa.float64(), from_pandas=True) for own in y.T]
    given = [event.y is not None for event in study.events]
    columns = {
        "event": pa.array(range(len(y)), pa.int32()),
        "name": pa.array([event.name for event in study.events], pa.string()),
        "y": by_camp[1] if len(by_camp) == 2 else pa.nulls(len(y), pa.float64()),
        "users": pa.array(np.where(given, populations, [leaning.users for leaning in leanings]).astype(np.int64)),
        "tweets": pa.array([leaning.tweets for leaning in leanings], pa.int64()),
        "reason": pa.array([verdict.explanation for verdict in verdicts], pa.string()),
        "given": pa.array(given, pa.bool_()),
    }
    margins = np.full(y.shape, np.nan)
    for at in np.flatnonzero(np.isfinite(y).any(axis=1) & ~np.array(given, bool)):
        margins[at] = _margins(leanings[at]) + 0 * y[at]
    margin_columns = [pa.array(own.round(_DECIMALS), pa.float64(), from_pandas=True) for own in margins.T]
    for name, values in (("y", by_camp), ("margin", margin_columns)):
        columns |= {f"{name}_{key}": own for key, own in zip(study.camps, values, strict=True)}
    return pa.table(columns)


def _margins(leaning: Leaning) -> Floats:
    """Half the width of a 95% interval for each y. The camps' errors are added in full, whatever their correlation."""
    freedom = leaning.users - 1 or np.nan
    errors = np.sqrt(np.maximum(np.array(leaning.squares) - np.square(leaning.means), 0) / freedom)
    if len(errors) > 1:
        errors = 2 * errors - _against_the_rest(errors, np.array(leaning.speakers, float))
    return np.asarray(stdtrit(freedom, 0.975) * errors)


def _account(diagnostics: Diagnostics, study: Study, verdicts: list[Verdict], leanings: list[Leaning]) -> None:
    with_y = sum(bool(np.isfinite(verdict.y).any()) for verdict in verdicts)
    diagnostics.counts |= {
        "events_with_y": with_y,
        "events_left_out": len(verdicts) - with_y,
        "tweets_scored": sum(leaning.tweets for leaning in leanings),
        "tweets_taking_a_side": sum(leaning.taking_a_side for leaning in leanings),
        "tweets_in_other_languages": sum(leaning.foreign for leaning in leanings),
        "tweets_without_text": sum(leaning.without_text for leaning in leanings),
    }
    named = [(event.name, verdict) for event, verdict in zip(study.events, verdicts, strict=True)]
    for reason, remedy in _REMEDIES.items():
        if names := [name for name, verdict in named if verdict.reason == reason]:
            diagnostics.note(f"No y for {', '.join(names)}: {reason}. {remedy}")
        for key, camp in study.camp_names.items():
            if names := [name for name, verdict in named if verdict.camp_reasons.get(key) == reason]:
                diagnostics.note(f"No y for {camp} in {', '.join(names)}: {reason}. {remedy}")
    if not with_y:
        cause = "No event has a y" if verdicts else "The study has no events, so there is no y"
        diagnostics.note(f"{cause}: the retweet graph alone decides the scores.")
