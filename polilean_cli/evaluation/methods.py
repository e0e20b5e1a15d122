"""Every row of the paper's Table 2: the study's data handed to each method."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from polilean_cli.arrays import Floats, Integers
from polilean_cli.corpus.problem import count_matrix
from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import PolileanError
from polilean_cli.evaluation import baselines
from polilean_cli.evaluation.baselines import Unavailable
from polilean_cli.matrices import Sparse
from polilean_cli.model.events import MIN_TO_CALIBRATE
from polilean_cli.model.problem import Options, Problem
from polilean_cli.model.similarity import Measure
from polilean_cli.model.sources import fit_sources
from polilean_cli.study.settings import Study
from polilean_cli.tables.sql import Connection, literal, scalar

CORRESPONDENCE = "Correspondence analysis"
CORRESPONDENCE_BY_ANCHORS = "Correspondence analysis, anchors' axis"
# The methods that define a score for users too.
FOR_USERS = (CORRESPONDENCE, CORRESPONDENCE_BY_ANCHORS)
LABEL_PROPAGATION = "Label propagation + modularity"
_MEASURES: dict[Measure, str] = {"cosine": "cosine", "jaccard": "Jaccard"}
_NO_SIGNAL = (
    f"With fewer than {MIN_TO_CALIBRATE} usable events, or where y does not follow the retweets, "
    "`model.lambda: auto` drops the event term, so some rows with it equal those without. "
    "Give model.lambda a number to force it in."
)
_AXES = 5
# The paper's size for the retweet network. The other bounds keep a large archive within memory.
_NETWORK_ACCOUNTS = 25_000
_NETWORK_EDGES = 2_000_000
_MAX_OTHER_LABELLED = 5_000
_HASHTAGS = 50_000


@dataclass
class Methods:
    # The corpus, with the table `labelled` (account, side).
    db: Connection
    study: Study
    # The key of each source.
    accounts: Integers
    problem: Problem
    options: Options
    # Gives accounts' mean tweet scores.
    sentiment: Callable[[Integers], Floats]
    diagnostics: Diagnostics

    def rows(self) -> Iterator[tuple[str, Callable[[], Floats]]]:
        """Each method's name, and a function that gives its scores of the sources or raises Unavailable."""
        for scaling in (True, False):
            for measure, shown in _MEASURES.items():
                for events in (True, False):
                    name = f"Ours, {shown}{'' if scaling else ', no scaling'}{'' if events else ', no event term'}"
                    yield name, partial(self._ours, measure, scaling, events)
        yield "PCA", partial(self._pca, standardize=False)
        yield "PCA, standardized columns", partial(self._pca, standardize=True)
        for measure, shown in _MEASURES.items():
            yield f"Eigenvector, {shown}", partial(self._eigenvector, measure)
        yield "Sentiment alone", self._sentiment
        yield "SVM on hashtags", self._svm
        yield "Modularity", lambda: self._modularity[: len(self.accounts)]
        yield LABEL_PROPAGATION, self._label_propagation
        yield CORRESPONDENCE, partial(self._correspondence, axes=1)
        yield CORRESPONDENCE_BY_ANCHORS, partial(self._correspondence, axes=_AXES)

    @property
    def _anchors(self) -> Floats:
        return self.problem.anchors.astype(np.float64)

    def _ours(self, measure: Measure, scaling: bool, events: bool) -> Floats:
        if events and not len(self.problem.usable_events):
            raise Unavailable("no event has both a y and retweets: give the study events, and the camps keywords")
        changes = replace(self.options, similarity=measure, scaling=scaling, events=None if events else (), refine=())
        try:
            fit = fit_sources(self.problem, changes)
        except PolileanError as error:
            raise Unavailable(str(error).rstrip(".")) from None
        if events and fit.lambda_ is None and _NO_SIGNAL not in self.diagnostics.notes:
            self.diagnostics.note(_NO_SIGNAL)
        return fit.scores

    def _pca(self, standardize: bool) -> Floats:
        A = self.problem.A
        return baselines.principal_component(A[A.any(axis=1)], self._anchors, standardize)

    def _eigenvector(self, measure: Measure) -> Floats:
        similarity = self.problem.similarity(measure, self.options.neighbors)
        return baselines.fiedler_vector(similarity, self._anchors, self.study.seed)

    def _correspondence(self, axes: int) -> Floats:
        return baselines.correspondence(self.problem.audience, self._anchors, self.study.seed, axes)

    def _sentiment(self) -> Floats:
        scores = self.sentiment(self.accounts)
        if not np.nan_to_num(scores).any():
            raise Unavailable(
                "no source wrote a tweet that favours a camp: it needs tweets, and keywords for the camps"
            )
        return scores

    def _svm(self) -> Floats:
        """The labelled accounts that are not sources are in its training set too, up to a bound."""
        seed = self.study.seed
        self.db.execute(f"""
            CREATE OR REPLACE TEMP TABLE training_set AS
            SELECT account, source, side FROM sources LEFT JOIN labelled USING (account)
            UNION ALL (
                SELECT account, NULL, side FROM labelled ANTI JOIN sources USING (account) WHERE side <> 0
                ORDER BY md5(concat({seed}, ' ', account)) LIMIT {_MAX_OTHER_LABELLED});

            CREATE OR REPLACE TEMP TABLE tagged AS
            SELECT account, lower(hashtag) AS hashtag, count(*) AS count
            FROM (SELECT account, unnest(hashtags) AS hashtag
                  FROM tweets SEMI JOIN training_set USING (account))
            GROUP BY ALL;

            CREATE OR REPLACE TEMP TABLE vocabulary AS
            SELECT hashtag, row_number() OVER (ORDER BY count(*) DESC, hashtag) - 1 AS source
            FROM tagged GROUP BY hashtag HAVING count(*) > 1 ORDER BY source LIMIT {_HASHTAGS}""")
        width = scalar(self.db, "SELECT count(*) FROM vocabulary")
        _, hashtags = count_matrix(self.db, "FROM tagged JOIN vocabulary USING (hashtag)", max(width, 1))
        rows = self.db.execute("""
            SELECT coalesce(source, -1) AS source, coalesce(side, 0) AS side
            FROM training_set SEMI JOIN (FROM tagged JOIN vocabulary USING (hashtag)) USING (account)
            ORDER BY account""")
        source, side = rows.fetchnumpy().values()
        scores = np.full(len(self.accounts), np.nan)
        scores[source[source >= 0]] = baselines.hashtag_svm(hashtags, side, seed)[source >= 0]
        return scores

    @cached_property
    def _network(self) -> Sparse:
        """The undirected graph of the sources, which come first, and of the other most active accounts.

        With the paper's raw counts as weights, the leading eigenvector settles on the few heaviest pairs.
        """
        relations = ", ".join(map(literal, self.study.sources.relations))
        self.db.execute(f"""
            CREATE OR REPLACE TEMP VIEW chosen_links AS FROM links WHERE relation IN ({relations});
            CREATE OR REPLACE TEMP TABLE nodes AS
            SELECT account, row_number() OVER (ORDER BY source NULLS LAST, activity DESC, account) - 1 AS node
            FROM sources FULL JOIN (
                SELECT account, sum(count) AS activity
                FROM (SELECT unnest([account, target]) AS account, count FROM chosen_links)
                GROUP BY account ORDER BY activity DESC, account LIMIT {_NETWORK_ACCOUNTS}
            ) USING (account)""")
        edges = self.db.execute(f"""
            SELECT least(one.node, other.node)::INTEGER AS low, greatest(one.node, other.node)::INTEGER AS high,
                ln(1 + sum(count)) AS weight
            FROM chosen_links JOIN nodes AS one USING (account) JOIN nodes AS other ON other.account = target
            GROUP BY low, high HAVING weight > 0 ORDER BY weight DESC, hash(low, high), low, high
            LIMIT {_NETWORK_EDGES}""")
        low, high, weight = edges.fetchnumpy().values()
        upper = sparse.csr_array((weight, (low, high)), shape=(scalar(self.db, "SELECT count(*) FROM nodes"),) * 2)
        return upper + upper.T

    @cached_property
    def _modularity(self) -> Floats:
        anchors = np.pad(self._anchors, (0, self._network.shape[0] - len(self.accounts)))
        return baselines.modularity_vector(self._network, anchors, self.study.seed)

    def _label_propagation(self) -> Floats:
        sides = baselines.propagate_labels(self._network, self._modularity, self.study.seed)
        return sides[: len(self.accounts)]
