"""The sources' camps as a part of the retweets gives them, for measures that must not see their own data twice.

Camps that were fitted to the users who are then measured make noise look like structure (Gentzkow, Shapiro and
Taddy 2019).
"""

import numpy as np
from scipy import sparse

from polilean_cli.arrays import Integers
from polilean_cli.matrices import Sparse, one_thread, row_of_entries
from polilean_cli.model.embedding import embed
from polilean_cli.model.membership import BlockModel, Seeds
from polilean_cli.model.network import Network

_ROUNDS = 4


def refit_camps(
    audience: Sparse, given_camps: Integers, count: int, as_source: Integers | None = None, is_sample: bool = False
) -> Integers:
    """The number of each source's camp, from the anchors and `audience` (users by sources) alone, or -1.

    `given_camps` has the anchors' camps and -1 for other sources. `as_source` has each user's column, or -1.
    `is_sample` says that the users were drawn from many more.
    """
    users, sources = audience.shape
    size, rows = sources + users, sources + np.arange(users)
    if as_source is not None:
        rows = np.where(as_source >= 0, as_source, rows)
    given = np.flatnonzero(given_camps >= 0)
    if not audience.nnz:
        return given_camps
    ends = rows[row_of_entries(audience)].astype(np.int32), audience.indices.astype(np.int32)
    links = sparse.csr_array((audience.data.astype(np.float32), ends), shape=(size, size))
    network = Network(np.arange(size), links, {}, np.zeros(size, np.int32), np.isin(np.arange(size), given))
    seeds = Seeds(given, np.eye(count)[given_camps[given]], np.ones(count, bool))
    with one_thread():
        model = BlockModel(network, seeds, embed(network, network.voices(), 2 * count, is_sample), network.voices())
        return np.where(model.reached, model.infer(_ROUNDS)[0].argmax(axis=1), -1)[:sources]
