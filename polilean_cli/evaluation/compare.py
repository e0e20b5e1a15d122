"""The paper's Table 2, for two camps: run every method, and assess its sides and ranks against the labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats, Mask, look_up
from polilean_cli.corpus.problem import count_matrix
from polilean_cli.diagnostics import progress
from polilean_cli.evaluation import metrics
from polilean_cli.evaluation.baselines import Unavailable, left_out_note
from polilean_cli.evaluation.methods import FOR_USERS, LABEL_PROPAGATION, Methods
from polilean_cli.evaluation.table import STUDY, Row
from polilean_cli.evaluation.truth import Truth, camp_numbers
from polilean_cli.model.users import user_scores
from polilean_cli.privacy import MIN_GROUP
from polilean_cli.tables.arrow import floats, integers
from polilean_cli.tables.layout import column_key
from polilean_cli.tables.sql import scalar

_DECIMALS = 8
_BASES = ("retweets", "text", "links")


@dataclass(frozen=True)
class Method:
    name: str
    # Negative on the left, positive on the right, 0 for neither, and NaN for an account that it does not place.
    sides: Floats
    # None for a method that gives only a side.
    scores: Floats | None

    def where(self, kept: Mask, name: str) -> "Method":
        return Method(name, np.where(kept, self.sides, np.nan), self.scores)


@dataclass(frozen=True)
class Assessor:
    """Assesses a method on the labelled accounts that both it and the study place."""

    group: str
    truth: Truth
    study: Method
    seed: int

    def sides(self, method: Method) -> Row:
        sides = self._shared(method).side
        return {
            "group": self.group,
            "method": method.name,
            "accounts": int(np.isfinite(sides).sum()),
            **metrics.side_metrics(sides, method.sides),
            "study_accuracy": metrics.accuracy(sides, self.study.sides),
        }

    def ranks(self, method: Method) -> Iterator[Row]:
        if method.scores is None or self.study.scores is None:
            return
        truth = self._shared(method).where(np.isfinite(method.scores + self.study.scores))
        for against, values in truth.ranks.items():
            yield {
                "group": self.group,
                "method": method.name,
                "against": against,
                "accounts": int(np.isfinite(values).sum()),
                "tau": metrics.tau(values, method.scores, self.seed),
                "r": metrics.pearson(values, method.scores, self.seed),
                "study_tau": metrics.tau(values, self.study.scores, self.seed),
                "party_tau": metrics.party_tau(values, truth.party, self.seed),
            }

    def can_assess(self, method: Method) -> bool:
        return bool(self._shared(method).labelled.any())

    def _shared(self, method: Method) -> Truth:
        return self.truth.where(np.isfinite(method.sides + self.study.sides))


def compare(run: Methods, labels: Truth, direction: int) -> tuple[dict[str, list[Row]], pa.Table]:
    """The rows of sides.csv and ranks.csv, and every method's scores of the sources.

    `direction` is -1 if the first camp lies to the right of the second, and otherwise 1.
    """
    solved, sources = _solved(run, "sources", "source", labels, direction)
    others = _run_methods(run, sources, direction)
    compared = [(sources, method) for method in (sources.study, *others)]
    compared += _users(run, labels, direction, [method for method in others if method.name in FOR_USERS])
    compared = [(assessor, method) for assessor, method in compared if assessor.can_assess(method)]
    tables = {
        "sides": [assessor.sides(method) for assessor, method in compared],
        "ranks": [row for assessor, method in compared for row in assessor.ranks(method)],
    }
    return tables, _score_table(solved, sources, others, bool(run.study.report.pseudonymize))


def _solved(run: Methods, group: str, order: str, labels: Truth, direction: int) -> tuple[pa.Table, Assessor]:
    """All the sources, or the labelled users. Without positions, the camps' probabilities put them in order."""
    first, second = run.study.camps
    score = "own.score" if run.study.axes else f'every."p_{second}" - every."p_{first}"'
    table = run.db.sql(f"""
        SELECT account, own.user_id, own.handle, own.basis, own.camp, {score} AS score
        FROM solved_{group} AS own LEFT JOIN solved_accounts AS every USING (account)
        {"SEMI JOIN labelled USING (account)" * (group == "users")} ORDER BY {order}""").to_arrow_table()
    camps = camp_numbers(run.study, table["camp"])
    # A user under `users.min_retweets` has a camp but no basis.
    is_placed = table["basis"].is_valid().to_numpy()
    ours = Method(STUDY, np.select([camps == 0, camps == 1], [-direction, direction], 0.0), floats(table["score"]))
    truth = labels.of(integers(table["account"]))
    run.diagnostics.counts |= {
        f"labelled_{group}": int(truth.labelled.sum()),
        f"labelled_{group}_unscored": int((truth.labelled & ~is_placed).sum()),
        f"neutral_{group}": int(((truth.side == 0) & is_placed).sum()),
    }
    return table, Assessor(group, truth, ours.where(is_placed, STUDY), run.study.seed)


def _run_methods(run: Methods, sources: Assessor, direction: int) -> list[Method]:
    """Those that can run. With no labelled source, only those for users."""
    if run.study.sources.fixed:
        why = "the scores come from sources.fixed: evaluate the study that made them"
        run.diagnostics.notes.append(left_out_note(["the paper's other methods"], why))
        return []
    has_labels = sources.can_assess(sources.study)
    rows = [(name, score) for name, score in run.rows() if has_labels or name in FOR_USERS]
    found: list[Method] = []
    left_out: dict[str, list[str]] = {}
    with progress("Running baselines", len(rows), "method") as advance:
        for name, score in rows:
            try:
                scores = direction * score()
                method = Method(name, scores, None if name == LABEL_PROPAGATION else scores)
                if has_labels and not sources.can_assess(method):
                    raise Unavailable("it scores none of the labelled sources: label more of them")
                found.append(method)
            except Unavailable as reason:
                left_out.setdefault(str(reason), []).append(name)
            advance(1)
    run.diagnostics.notes += [left_out_note(names, why) for why, names in left_out.items()]
    return found


def _users(run: Methods, labels: Truth, direction: int, others: list[Method]) -> list[tuple[Assessor, Method]]:
    """The study's users, then by what their scores rest on, and the other methods' through Eq. 11."""
    solved, users = _solved(run, "users", "account", labels, direction)
    basis = solved["basis"].to_numpy()
    from_retweets, *rest = (users.study.where(basis == kind, f"{STUDY}, from {kind}") for kind in _BASES)
    links = "FROM source_links SEMI JOIN labelled USING (account)"
    retweeters, counts = count_matrix(run.db, links, scalar(run.db, "SELECT count(*) FROM sources"))
    methods = [users.study, from_retweets]
    for method in others:
        means = look_up(retweeters, user_scores(counts, method.sides)[0], users.truth.accounts)
        methods.append(Method(method.name, np.where(basis == "retweets", means, np.nan), means))
    return [(users, method) for method in (*methods, *rest)]


def _score_table(solved: pa.Table, sources: Assessor, others: list[Method], is_hidden: bool) -> pa.Table:
    side, scores = sources.truth.side, {method.name: method.sides for method in others}
    if is_hidden:
        # A rare label would point to its account, and a mean in full gives away the count behind it.
        _, kinds, sizes = np.unique(side, return_inverse=True, return_counts=True)
        side = np.where(sizes[kinds] >= MIN_GROUP, side, np.nan)
        scores = {name: np.char.mod("%.2g", values).astype(float) for name, values in scores.items()}
    numbers = {
        column_key(name.replace(",", "").replace("'", "").replace("+", "")): pa.array(
            values.round(_DECIMALS) + 0.0, from_pandas=True
        )
        for name, values in {"side": side, STUDY: floats(solved["score"]), **scores}.items()
    }
    return pa.table(
        {"user_id": solved["user_id"], "handle": solved["handle"], **numbers, "this_study_camp": solved["camp"]}
    )
