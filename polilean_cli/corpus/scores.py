"""Score a corpus: run the method on it, under the study's settings."""

import numpy as np

from polilean_cli.corpus.problem import model_options
from polilean_cli.corpus.sources import warn_of_idle_known
from polilean_cli.corpus.writers import StoredWriters
from polilean_cli.diagnostics import Counts, Diagnostics
from polilean_cli.model.communities import Split
from polilean_cli.model.method import Estimates, Scaling, estimate
from polilean_cli.model.problem import Dataset
from polilean_cli.study.settings import OTHER, Study
from polilean_cli.tables.sql import Connection, scalar


def score_accounts(
    db: Connection,
    study: Study,
    data: Dataset,
    diagnostics: Diagnostics,
    jobs: int,
    split: Split | None = None,
    scaling: Scaling | None = None,
) -> Estimates:
    """Run the method on the corpus in `db`, under the study's settings."""
    warn_of_idle_known(db, study.camps, diagnostics)
    options = model_options(study, len(data.sources))
    has_words = "text" in options.refine and not data.fixed and scalar(db, "SELECT EXISTS (FROM activity WHERE is_own)")
    writers = StoredWriters.find(db, data.sources, study.seed, jobs) if has_words else None
    estimates = estimate(data, options, diagnostics, writers=writers, split=split, scaling=scaling, jobs=jobs)
    diagnostics.counts |= _count(estimates)
    return estimates


def _count(estimates: Estimates) -> Counts:
    data, camps = estimates.data, estimates.membership.camps
    counts: Counts = {}
    for kind, own in (("sources", camps[data.source_rows]), ("accounts", camps)):
        without, *sizes = np.bincount(own + 1, minlength=len(data.camps) + 2).tolist()
        counts |= {f"{kind}_in_{key}": size for key, size in zip([*data.camps, OTHER], sizes, strict=True)}
        counts[f"{kind}_without_evidence"] = without
    return counts | {"coordinated_accounts": int(np.count_nonzero(data.network.groups))}
