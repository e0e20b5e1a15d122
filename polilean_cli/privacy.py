"""Who may be named, pseudonyms, and the redaction of free text. A person's inferred politics is sensitive."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from polilean_cli.corpus.accounts import resolve_accounts
from polilean_cli.corpus.prominence import prominent_sources
from polilean_cli.errors import PolileanError
from polilean_cli.model.threads import in_threads
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.study.settings import Study
from polilean_cli.tables.arrow import ROWS_AT_ONCE, integers, write_csv
from polilean_cli.tables.sql import Connection, parquet, register, scalar
from polilean_cli.tables.values import printable

_MIN_KEY_BYTES = 16
# Gives the pseudonym of an id, or of a handle in lower case.
Pseudonyms = Callable[[str], str]
# No figure is given for fewer accounts than this: it would describe a person rather than a group.
MIN_GROUP = 5
# Never the pseudonym, which the text around it could help to trace.
WITHHELD = "(withheld)"
# A handle may hold underscores, a Bluesky handle dots and hyphens, and a Bluesky id colons.
_RUN = re.compile(r"@?\w+(?:[.:-]\w+)*")
_TOKEN = re.compile(r"[^\W_]+|_")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_MAX_TOKENS = 16
# A shorter number is far more often a year or a count than an id.
_SHORTEST_ID = 5
# A shorter handle turns up inside other words by chance.
_SHORTEST_INSIDE = 6
# Each of these is someone's handle too, and in a path it is never that.
_FILE_WORDS = frozenset(
    {"archive", "data", "days", "dumps", "edges", "follows", "ingest", "labels", "raw", "retweets", "solve", "sources"}
    | {"tweets", "work", "bz2", "csv", "gz", "js", "json", "jsonl", "parquet", "tar", "tsv", "txt", "xz", "zip", "zst"}
)
# Where the run's notes list accounts: a bloc's leaders, the likely spellings of an anchor, better anchors, and the
# audiences of poor ones. Any of them may be called by a word or a small number, and their order is their rank.
_LISTS_OF_ACCOUNTS = re.compile(
    r" It is led by .*| Did you mean .*\?|; the most retweeted are .*(?=\.)|, but .* has \d+(?=\.)"
)
_FAULTY_ANCHOR = re.compile(r"(?<=\.anchors: ).+?(?= is (not )?in the data)")


def load_pseudonyms(study: Study, work: WorkFolder) -> Pseudonyms | None:
    """A keyed hash under the work folder's secret, or None if the study does not ask for pseudonyms."""
    if not study.report.pseudonymize:
        return None
    secret = work.pseudonym_key.read_bytes().strip()
    if len(secret) < _MIN_KEY_BYTES:
        raise PolileanError(f"{work.pseudonym_key} is too short to be a safe key. Delete it to have a new one made.")
    key = hashlib.blake2b(secret).digest()
    return lambda name: "anon_" + hashlib.blake2b(name.encode(), key=key, digest_size=8).hexdigest()


def write_scores(rows: pa.Table | pa.RecordBatchReader, stem: Path, hide: Pseudonyms | None, jobs: int = 1) -> None:
    """Write accounts as <stem>.csv and <stem>.parquet, under pseudonyms if asked. `read_scores` reads them back."""
    if hide:
        rows = _without_exact_counts(pseudonymize(pa.table(rows), hide))
        if "account" in rows.column_names:
            rows = rows.set_column(rows.column_names.index("account"), "account", rows["handle"])
        # The order of the rows could give away that of the ids.
        rows = rows.sort_by("handle")
    write_csv(rows.schema.empty_table(), stem.with_suffix(".csv"))
    batches = rows.combine_chunks().to_batches(ROWS_AT_ONCE) if isinstance(rows, pa.Table) else rows
    # A dictionary of names or scores, nearly all of which differ, takes most of the time and saves nothing.
    repeating = [name for name in rows.schema.names if name in ("camp", "basis", "reason")]
    with (
        stem.with_suffix(".csv").open("ab") as csv,
        pq.ParquetWriter(stem.with_suffix(".parquet"), rows.schema, use_dictionary=repeating) as writer,
    ):
        for batch, text in in_threads(_with_csv, batches, jobs):
            csv.write(text)
            writer.write(batch)


def _with_csv(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, pa.Buffer]:
    text = pa.BufferOutputStream()
    write_csv(pa.table(batch), text, header=False)
    return batch, text.getvalue()


def read_scores(db: Connection, stem: Path, hide: Pseudonyms | None) -> str:
    """A table expression for what `write_scores` wrote, with the corpus's `account`, `user_id` and `handle`."""
    file = parquet([stem.with_suffix(".parquet")])
    rest = "COLUMNS(lambda name: name NOT IN ('account', 'user_id', 'handle'))"
    if not hide:
        return f"(SELECT account_key(user_id, handle) AS account, user_id, handle, {rest} FROM {file})"
    if not scalar(db, "SELECT count(*) FROM duckdb_views() WHERE view_name = 'pseudonyms'"):
        named = db.sql("FROM accounts UNION SELECT account, user_id, handle FROM sources").to_arrow_table()
        register(db, "pseudonyms", named.append_column("pseudonym", _hidden(named["user_id"], named["handle"], hide)))
    return f"""(
        SELECT * EXCLUDE (pseudonym)
        FROM pseudonyms JOIN (SELECT handle AS pseudonym, {rest} FROM {file}) USING (pseudonym))"""


def _without_exact_counts(table: pa.Table) -> pa.Table:
    """Anyone can count a source's retweets, so the counts would name it. A user's keep one significant digit."""
    for name in {"retweets", "retweeters"} & set(table.column_names):
        counts = integers(table[name])
        unit = 10 ** np.log10(np.maximum(counts, 1)).astype(np.int64)
        vague = pa.nulls(len(table), pa.int64()) if "retweeters" in table.column_names else [counts // unit * unit]
        table = table.set_column(table.column_names.index(name), name, vague)
    return table


def pseudonymize(table: pa.Table, hide: Pseudonyms) -> pa.Table:
    """Empty each column <prefix>user_id, and put a keyed hash of the account in its <prefix>handle."""
    for id_column in [name for name in table.column_names if name.endswith("user_id")]:
        handle_column = id_column.removesuffix("user_id") + "handle"
        hidden = {
            handle_column: _hidden(table[id_column], table[handle_column], hide),
            id_column: pa.nulls(len(table), pa.string()),
        }
        for name, column in hidden.items():
            table = table.set_column(table.column_names.index(name), name, column)
    return table


def _hidden(user_ids: pa.ChunkedArray, handles: pa.ChunkedArray, hide: Pseudonyms) -> pa.ChunkedArray:
    names = pc.coalesce(user_ids.cast(pa.string()), pc.utf8_lower(handles.cast(pa.string())))
    slices = (names.slice(at, ROWS_AT_ONCE).to_pylist() for at in range(0, len(names), ROWS_AT_ONCE))
    return pa.chunked_array(([hide(name) for name in some] for some in slices), pa.string())


def shared_names(db: Connection, study: Study, hide: Pseudonyms | None, earlier: pa.Table | None = None) -> pa.Table:
    """How each source appears in what people pass on: source, account, name, user_id, handle, is_named and place.

    It reads `solved_sources` and `labels`. Accounts that are not sources never appear there one by one. The named
    come first, by rank. Nothing in the others' names or places follows from their rank, which anyone can count.
    `earlier` is what a call before gave, which saves looking for the prominent sources again.
    """
    is_named, settings = "false", study.report
    if earlier is not None:
        register(db, "named_earlier", earlier.filter(earlier["is_named"]).select(["user_id", "handle"]))
        is_named = "account IN (SELECT account_key(user_id, handle) FROM named_earlier)"
    elif not hide:
        register(db, "declared", pa.table({"account": pa.array(resolve_accounts(db, settings.public), pa.int64())}))
        labelled = "UNION SELECT account FROM labels" if settings.labels_are_public else ""
        is_named = f"""coalesce(anchor <> 0 OR account IN (FROM declared {labelled})
            OR source IN ({prominent_sources(study)}), false)"""
    sources = db.sql(f"""
        SELECT source, account, user_id, handle, is_named FROM (SELECT *, {is_named} AS is_named FROM solved_sources)
        ORDER BY if(is_named, source, NULL), score, camp, confidence DESC, md5_number(account::VARCHAR)""")
    table = sources.to_arrow_table()
    if hide:
        table = table.append_column("name", pseudonymize(table, hide)["handle"]).sort_by("name")
    else:
        numbered = pa.array([f"Source {place}" for place in range(1, len(table) + 1)], pa.string())
        names = pc.if_else(table["is_named"], pc.coalesce(table["handle"], table["user_id"]), numbered)
        table = table.append_column("name", names)
    shown = {column: pc.if_else(table["is_named"], table[column], None) for column in ("user_id", "handle")}
    kept = {column: table[column] for column in ("source", "account", "name", "is_named")}
    return pa.table(kept | shown | {"place": np.arange(len(table))})


class Scope(IntEnum):
    """Whose handles count even when spelled as a plain word. In a large archive, most words are someone's handle."""

    # For the camps' names.
    NONE = 0
    # For prose: sources, and accounts that the study file lists.
    SOURCES = 1
    # For text that may well be a handle: users too.
    ANYONE = 2


# Beyond `Scope`: an account that is merely mentioned has no score, so it counts only after an @.
_MENTIONED = Scope.ANYONE + 1


@dataclass(frozen=True)
class Redactor:
    """Keeps accounts that may not be named out of file names, keywords, hashtags, notes and labels."""

    db: Connection
    # Those that the study file lists, as it spells them, each with the form in which it may be shown.
    listed: dict[str, str]
    # Threads share the connection.
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def prepare(cls, db: Connection, study: Study) -> Self:
        """It reads `shown_sources`, `all_users` and `labels`."""
        anchors = [name for camp in study.camps.values() for name in camp.anchors]
        known = [name for camp in study.camps.values() for name in camp.known]
        names = [*anchors, *known, *study.filter.exclude_accounts, *study.report.public]
        public = set() if study.report.pseudonymize else {*anchors, *study.report.public}
        accounts = pa.array(resolve_accounts(db, names), pa.int64())
        columns = {"written": pa.array(names, pa.string()), "account": accounts}
        is_public = pa.array([name in public for name in names], pa.bool_())
        register(db, "listed", pa.table(columns | {"is_public": is_public}))
        db.execute("""
            CREATE TEMP TABLE nameable AS
            SELECT account FROM shown_sources WHERE is_named UNION SELECT account FROM listed WHERE is_public;
            CREATE TEMP TABLE users_and_labelled AS SELECT account FROM all_users UNION ALL SELECT account FROM labels;
            -- Every text is looked up here, and hashes take a fraction of the time and memory of the handles.
            CREATE TEMP TABLE hashed_handles AS SELECT hash(lower(handle)) AS hashed, account FROM all_handles;
            CREATE TEMP TABLE hidden_names AS
            WITH hidden AS (
                FROM (SELECT account FROM shown_sources UNION SELECT account FROM listed)
                ANTI JOIN nameable USING (account))
            SELECT lower(handle) AS name FROM all_handles SEMI JOIN hidden USING (account)
            UNION SELECT lower(unnest([user_id, handle])) FROM sources SEMI JOIN hidden USING (account)
            UNION SELECT lower(ltrim(written, '@')) FROM listed ANTI JOIN nameable USING (account)
                WHERE NOT is_public""")
        shown = db.sql(f"""
            SELECT written, CASE WHEN is_public OR account IN (FROM nameable) THEN written
                WHEN anchor <> 0 THEN name ELSE '{WITHHELD}' END
            FROM listed LEFT JOIN shown_sources USING (account)""").fetchall()
        return cls(db, dict(shown))

    def notes(self, notes: Sequence[str]) -> list[str]:
        """The run's notes, without their lists of accounts."""

        def anchor(match: re.Match[str]) -> str:
            return match[0] if self.listed.get(match[0]) == match[0] else WITHHELD

        return self.texts(
            [_FAULTY_ANCHOR.sub(anchor, _LISTS_OF_ACCOUNTS.sub("", note)) for note in notes], Scope.SOURCES
        )

    def texts(self, texts: Sequence[str], words: Scope) -> list[str]:
        if not any(texts):
            return list(texts)
        runs = {run for text in texts for run in _RUN.findall(text)}
        # An edge list may call an account anything at all, such as "Name, Other".
        odd = {text: text.strip("#@ ").lower() for text in texts if not _RUN.fullmatch(text.strip("#@ "))}
        with self._lock:
            hidden = self._hidden({name.lower() for run in runs for _, _, name in _candidates(run)} | {*odd.values()})
            holding = self._holding_a_source(runs) if words == Scope.ANYONE else set()

        def redact(match: re.Match[str]) -> str:
            run, kept, position = match[0], "", 0
            in_a_path = "/" in match.string[max(match.start() - 1, 0) : match.end() + 1]
            is_plain = all(map(_PLAIN_WORD.fullmatch, run.split("-"))) and not in_a_path
            widest = _MENTIONED if run.startswith("@") else words if is_plain else Scope.ANYONE
            for start, stop, name in _candidates(run):
                is_file_word = name.lower() in _FILE_WORDS and words == Scope.ANYONE and widest <= words
                if start >= position and not is_file_word and hidden.get(name.lower(), widest + 1) <= widest:
                    kept, position = kept + run[position:start].removesuffix("@") + WITHHELD, stop
            return WITHHELD if not position and run in holding else kept + run[position:]

        return [WITHHELD if odd.get(text) in hidden else printable(_RUN.sub(redact, text)) for text in texts]

    def safe(self, terms: Sequence[str]) -> list[bool]:
        """Which of these hashtags or words name no hidden account."""
        return [WITHHELD not in term for term in self.texts(terms, Scope.ANYONE)]

    def _hidden(self, names: set[str]) -> dict[str, int]:
        """Those that are a hidden account's id or handle, present or former, with the least `Scope` that covers it."""
        register(self.db, "candidates", pa.table({"name": pa.array(names, pa.string())}))
        rows = self.db.execute(f"""
            WITH found AS (
                FROM (
                    SELECT name, account FROM candidates JOIN hashed_handles ON hash(name) = hashed
                    UNION SELECT name, account FROM candidates JOIN all_accounts ON account_key(name, NULL) = account)
                ANTI JOIN nameable USING (account))
            SELECT name, min(rank) FROM (
                SELECT name, {_MENTIONED} AS rank FROM found
                UNION SELECT name, {Scope.ANYONE} FROM found
                    SEMI JOIN users_and_labelled USING (account)
                UNION SELECT name, {Scope.SOURCES} FROM candidates SEMI JOIN hidden_names USING (name))
            GROUP BY name""")
        return dict(rows.fetchall())

    def _holding_a_source(self, runs: set[str]) -> set[str]:
        """Such as #TeamHandle. A named source's own handle is none of them, whatever it contains."""
        register(self.db, "candidates", pa.table({"run": pa.array(runs, pa.string())}))
        rows = self.db.sql(f"""
            SELECT DISTINCT run FROM candidates, hidden_names
            WHERE length(name) >= {_SHORTEST_INSIDE} AND TRY_CAST(name AS HUGEINT) IS NULL
                AND contains(lower(run), name)
                AND lower(run) NOT IN (SELECT lower(handle) FROM shown_sources WHERE handle IS NOT NULL)""")
        return {run for (run,) in rows.fetchall()}


def _candidates(run: str) -> Iterator[tuple[int, int, str]]:
    """Each stretch that could be a handle or an id, as in tweets_some_name.json; from the left, longest first."""
    tokens = [token.span() for token in _TOKEN.finditer(run)]
    for first, (start, _) in enumerate(tokens):
        for _, stop in reversed(tokens[first : first + _MAX_TOKENS]):
            name = run[start:stop]
            if name != "_" and not (name.isdigit() and len(name) < _SHORTEST_ID):
                yield start, stop, name
