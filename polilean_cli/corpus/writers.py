"""The own words of every account that wrote any, read within a budget and a few accounts at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from polilean_cli.arrays import Integers, Mask
from polilean_cli.model.threads import in_threads
from polilean_cli.tables.sql import Connection, register
from polilean_cli.text.features import word_sets
from polilean_cli.text.words import numbers

# Each account's sample shrinks from the first size towards the second until all fit in the budget.
_MAX_EACH, _MIN_EACH = 300, 10
_BUDGET = 1_000_000
# Large batches are quicker, but each thread holds one, so from three to eight threads share this many tweets.
_BATCH = 80_000


@dataclass(frozen=True)
class StoredWriters:
    """The model's `Writers`, read from the corpus."""

    db: Connection
    # Sorted.
    accounts: Integers
    written: Integers
    # How many of each one's tweets to read.
    allowed: Integers
    # Gives the same sample and folds whatever else is in the archive.
    hash_key: Integers
    jobs: int

    @classmethod
    def find(cls, db: Connection, sources: Integers, seed: int, jobs: int = 1) -> Self:
        found = db.execute(f"""
            SELECT account, count(*)::INTEGER AS written,
                (md5_number_lower('{seed} ' || account) >> 1)::BIGINT AS hash_key
            FROM activity WHERE is_own AND account IS NOT NULL
            GROUP BY account ORDER BY account""").fetchnumpy()
        accounts, written, hash_key = (np.asarray(found[name]) for name in ("account", "written", "hash_key"))
        each = _MAX_EACH
        while each > _MIN_EACH and np.minimum(written, each).sum() > _BUDGET:
            each = max(each * 3 // 4, _MIN_EACH)
        allowed = np.where(np.isin(accounts, sources), np.minimum(written, _MAX_EACH), np.minimum(written, each))
        return cls(db, accounts, written, allowed, hash_key, jobs)

    def read(self, chosen: Mask) -> Iterator[tuple[Integers, csr_array]]:
        """In batches: places in `accounts`, and the words that each one wrote."""
        if not chosen.any():
            return
        places = np.flatnonzero(chosen).astype(np.int32)
        columns = {"account": self.accounts, "written": self.written, "allowed": self.allowed}
        register(self.db, "writers", pa.table({name: own[places] for name, own in columns.items()} | {"place": places}))
        # In two steps, since the join and the sort together need more memory than either.
        self.db.execute("""
            CREATE TEMP TABLE own_words AS SELECT place, text FROM tweets JOIN writers USING (account)
            WHERE is_own AND text <> ''
                AND CASE WHEN allowed = written THEN true ELSE md5_number_lower(id) % written::UBIGINT < allowed END;
            DROP TABLE writers""")
        tweets, size = self.db.sql("FROM own_words ORDER BY place"), _BATCH // min(max(self.jobs, 3), 8)
        yield from in_threads(_word_sets, _whole_accounts(tweets.to_arrow_reader(size)), self.jobs)
        self.db.execute("DROP TABLE own_words")
        pa.default_memory_pool().release_unused()


def _word_sets(batch: pa.RecordBatch) -> tuple[Integers, csr_array]:
    places, writer = np.unique(numbers(batch["place"]), return_inverse=True)
    return places, word_sets(batch["text"], writer, len(places))


def _whole_accounts(batches: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """Cut again, so that no account's tweets lie in two batches."""
    rest: list[pa.RecordBatch] = []
    for new in batches:
        batch = pa.concat_batches([*rest, new])
        places = numbers(batch["place"])
        cut = int(np.searchsorted(places, places[-1]))
        yield batch[:cut]
        rest = [batch[cut:]]
    yield from rest
