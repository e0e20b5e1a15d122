"""The table `held_out_camps`: for each fold of the users, the sources' camps as the other users give them."""

import numpy as np
import pyarrow as pa

from polilean_cli.analysis.results import FOLDS, Results
from polilean_cli.arrays import Integers, look_up
from polilean_cli.corpus.problem import count_matrix
from polilean_cli.model.held_out import refit_camps
from polilean_cli.model.threads import in_threads
from polilean_cli.tables.arrow import integers
from polilean_cli.tables.sql import register

# A fit reads about this many pairs of a user and a source for each source, which bounds its cost.
_PAIRS_A_SOURCE = 250
_LEAST_PAIRS = 250_000
# The folds are shared out among this many fits: the first for which all the fits together read at most twice that.
_FITS = (6, 3, 2)


def define_held_out_camps(results: Results, jobs: int) -> None:
    """fold, source and camp (a key), for the sources in the camps. Fixed sources were fitted to other data already."""
    keys = list(results.study.camps)
    in_run = np.array([keys.index(camp) if camp in keys else -1 for camp in results.sources["camp"].to_pylist()])
    fits = [in_run] if results.fit["fixed"] else _refits(results, in_run, jobs)
    camps = np.where(in_run >= 0, [fits[fold % len(fits)] for fold in range(FOLDS)], -1)
    fold, source = np.nonzero(camps >= 0)
    table = pa.table({"fold": fold, "source": source, "camp": pa.array(keys).take(camps[fold, source])})
    register(results.db, "held_out_camps", table)


def _refits(results: Results, in_run: Integers, jobs: int) -> list[Integers]:
    db, budget = results.db, max(_PAIRS_A_SOURCE * len(in_run), _LEAST_PAIRS)
    # A user of one source joins no two of them, and one member speaks for a coordinated group.
    db.execute(f"""
        CREATE TEMP TABLE teachers AS
        SELECT account, fold FROM (SELECT account, count(*) AS pairs FROM camp_links GROUP BY account)
        JOIN placed_accounts USING (account)
        WHERE account = speaker AND (pairs > 1 OR account IN (SELECT account FROM sources))
        QUALIFY lot / 2 ** 64 < {2 * budget} / sum(pairs) OVER ()""")
    folds = integers(results.query("SELECT fold FROM teachers ORDER BY account")["fold"])
    users, audience = count_matrix(db, "FROM camp_links SEMI JOIN teachers USING (account)", len(in_run))
    sources = results.query("SELECT account, given_camp FROM sources ORDER BY source")
    accounts, given = integers(sources["account"]), integers(sources["given_camp"])
    order = np.argsort(accounts)
    as_source = look_up(accounts[order], order, users, missing=-1).astype(int)
    count = next((fits for fits in _FITS if (fits - 1) * audience.nnz <= 2 * budget), _FITS[-1])

    def without(part: int) -> Integers:
        others = np.flatnonzero(folds % count != part)
        return refit_camps(audience[others], given, len(results.study.camps), as_source[others], audience.nnz > budget)

    return list(in_threads(without, range(count), jobs))
