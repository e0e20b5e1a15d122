"""Keep accounts that may not be named out of free text: file names, keywords, hashtags, notes and labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import pyarrow as pa

from polilean_cli.report.words import printable
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, register

# Never the pseudonym, which the text around it could help to trace.
WITHHELD = "(withheld)"

# A handle may hold underscores, a Bluesky handle dots and hyphens, and a Bluesky id colons.
_RUN = re.compile(r"@?\w+(?:[.:-]\w+)*")
_PIECE = re.compile(r"[^\W_]+|_")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_MOST_PIECES = 16
# A shorter number is far more often a year or a count than an id.
_SHORTEST_ID = 5
# A shorter handle turns up inside other words by chance.
_SHORTEST_INSIDE = 6


class Words(IntEnum):
    """Whose handles count even when spelled as a plain word. In a large archive, most words are someone's handle."""

    # For the camps' names.
    NONE = 0
    # For prose: sources, and accounts that the study file lists.
    SOURCES = 1
    # For text that may well be a handle: users too.
    ANYONE = 2


# Beyond `Words`: an account that is merely mentioned has no score, so it counts only after an @.
_MENTIONED = Words.ANYONE + 1


@dataclass(frozen=True)
class Redactor:
    db: Connection
    # Those that the study file lists, as it spells them, each with the form in which it may be shown.
    listed: dict[str, str]

    @classmethod
    def prepare(cls, db: Connection, study: Study) -> Self:
        """It reads `shown_sources`, `all_users` and `labels`."""
        left, right = study.camps.left, study.camps.right
        names = [*left.anchors, *right.anchors, *left.known, *right.known, *study.filter.exclude_accounts]
        accounts = pa.array(Corpus.resolve(db, names), pa.int64())
        register(db, "listed", pa.table({"written": pa.array(names, pa.string()), "account": accounts}))
        db.execute("""
            CREATE TEMP TABLE prominent AS
            WITH hidden AS (
                FROM (SELECT account FROM shown_sources UNION SELECT account FROM listed)
                ANTI JOIN (FROM shown_sources WHERE is_named) USING (account))
            SELECT lower(handle) AS name FROM all_handles SEMI JOIN hidden USING (account)
            UNION SELECT lower(unnest([user_id, handle])) FROM sources SEMI JOIN hidden USING (account)
            UNION SELECT lower(ltrim(written, '@')) FROM listed
                ANTI JOIN (FROM shown_sources WHERE is_named) USING (account)""")
        shown = db.sql(f"""
            SELECT written, CASE WHEN is_named THEN written WHEN anchor <> 0 THEN name ELSE '{WITHHELD}' END
            FROM listed LEFT JOIN shown_sources USING (account)""").fetchall()
        return cls(db, dict(shown))

    def texts(self, texts: Sequence[str], words: Words) -> list[str]:
        runs = {run for text in texts for run in _RUN.findall(text)}
        # An edge list may call an account anything at all, such as "Name, Other".
        odd = {text: text.strip("#@ ").lower() for text in texts if not _RUN.fullmatch(text.strip("#@ "))}
        hidden = self._hidden({name.lower() for run in runs for _, _, name in _candidates(run)} | set(odd.values()))
        holding = self._holding_a_source(runs) if words == Words.ANYONE else set()

        def redact(match: re.Match[str]) -> str:
            run, kept, position = match[0], "", 0
            in_a_path = "/" in match.string[max(match.start() - 1, 0) : match.end() + 1]
            is_plain = all(map(_PLAIN_WORD.fullmatch, run.split("-"))) and not in_a_path
            widest = _MENTIONED if run.startswith("@") else words if is_plain else Words.ANYONE
            for start, stop, name in _candidates(run):
                if start >= position and hidden.get(name.lower(), widest + 1) <= widest:
                    kept, position = kept + run[position:start].removesuffix("@") + WITHHELD, stop
            return WITHHELD if not position and run in holding else kept + run[position:]

        return [WITHHELD if odd.get(text) in hidden else printable(_RUN.sub(redact, text)) for text in texts]

    def safe(self, terms: Sequence[str]) -> list[bool]:
        """Which of these hashtags or words name no hidden account."""
        return [WITHHELD not in term for term in self.texts(terms, Words.ANYONE)]

    def _hidden(self, names: set[str]) -> dict[str, int]:
        """Those that are a hidden account's id or handle, present or former, with the least `Words` that covers it."""
        register(self.db, "candidates", pa.table({"name": pa.array(names, pa.string())}))
        rows = self.db.sql(f"""
            WITH found AS (
                FROM (
                    SELECT name, account FROM candidates JOIN all_handles ON name = lower(handle)
                    UNION SELECT name, account FROM candidates JOIN all_accounts ON account_key(name, NULL) = account)
                ANTI JOIN (FROM shown_sources WHERE is_named) USING (account))
            SELECT name, min(rank) FROM (
                SELECT name, {_MENTIONED} AS rank FROM found
                UNION SELECT name, {Words.ANYONE} FROM found
                    SEMI JOIN (SELECT account FROM all_users UNION ALL SELECT account FROM labels) USING (account)
                UNION SELECT name, {Words.SOURCES} FROM candidates SEMI JOIN prominent USING (name))
            GROUP BY name""")
        return dict(rows.fetchall())

    def _holding_a_source(self, runs: set[str]) -> set[str]:
        """Such as #TeamHandle. A named source's own handle is none of them, whatever it contains."""
        register(self.db, "candidates", pa.table({"run": pa.array(runs, pa.string())}))
        rows = self.db.sql(f"""
            SELECT DISTINCT run FROM candidates, prominent
            WHERE length(name) >= {_SHORTEST_INSIDE} AND TRY_CAST(name AS HUGEINT) IS NULL
                AND contains(lower(run), name)
                AND lower(run) NOT IN (SELECT lower(handle) FROM shown_sources WHERE handle IS NOT NULL)""")
        return {run for (run,) in rows.fetchall()}


def _candidates(run: str) -> Iterator[tuple[int, int, str]]:
    """Each stretch that could be a handle or an id, as in tweets_some_name.json; from the left, longest first."""
    pieces = [piece.span() for piece in _PIECE.finditer(run)]
    for first, (start, _) in enumerate(pieces):
        for _, stop in reversed(pieces[first : first + _MOST_PIECES]):
            name = run[start:stop]
            if name != "_" and not (name.isdigit() and len(name) < _SHORTEST_ID):
                yield start, stop, name
