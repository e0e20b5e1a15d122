"""Run every method, and assess it against the labels."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats, Integers, look_up
from polilean_cli.corpus.labels import MatchedLabels, match_labels
from polilean_cli.corpus.problem import count_matrix
from polilean_cli.diagnostics import Diagnostics, progress
from polilean_cli.errors import PolileanError, StudyError, suggest
from polilean_cli.evaluation.baselines import Unavailable
from polilean_cli.evaluation.methods import FOR_USERS, LABEL_PROPAGATION, Methods
from polilean_cli.evaluation.metrics import fleiss_kappa
from polilean_cli.evaluation.table import Method, Row, Truth, assess
from polilean_cli.model.users import user_scores
from polilean_cli.study.settings import Study
from polilean_cli.tables.arrow import floats
from polilean_cli.tables.layout import column_key
from polilean_cli.tables.read import Sheet, read_sheet
from polilean_cli.tables.sql import Connection, register, scalar

STUDY = "This study"


@dataclass(frozen=True)
class AccountTruth:
    # In order.
    accounts: Integers
    truth: Truth

    def of(self, accounts: Integers) -> Truth:
        ranks = {name: look_up(self.accounts, values, accounts) for name, values in self.truth.ranks.items()}
        return Truth(look_up(self.accounts, self.truth.side, accounts), ranks)


@dataclass(frozen=True)
class Comparison:
    # The rows of the table, for "sources" and for "users".
    groups: dict[str, list[Row]]
    # The names of the methods that could not run, by reason.
    left_out: dict[str, list[str]]
    # Every method's scores of the sources.
    scores: pa.Table


def compare(methods: Methods, sources: pa.Table) -> Comparison:
    """`sources` and `users_file` are the score tables of `solve`, with their account keys."""
    study, ours = methods.study, Method(STUDY, floats(sources["score"]))
    labels = _load_truth(methods.db, study, methods.diagnostics)
    truth = labels.of(methods.accounts)
    has_labels = _count(methods.diagnostics, "sources", truth, ours)
    others, left_out = _run_methods(methods, truth if has_labels else None)
    groups = {
        "sources": [assess(method, ours.scores, truth, study.seed) for method in (ours, *others) if has_labels],
        "users": _user_rows(methods, labels, [method for method in others if method.name in FOR_USERS]),
    }
    if not any(groups.values()):
        raise PolileanError(
            f"The study scores none of the accounts labelled in {study.labels}, anchors apart. "
            "Write a sheet of sources to label with `polilean evaluate --sample 100`."
        )
    return Comparison(groups, left_out, _score_table(sources, truth, [ours, *others]))


def _count(diagnostics: Diagnostics, group: str, truth: Truth, study: Method) -> bool:
    """Account for a group's labels, and say whether there is anything to assess."""
    scored = np.isfinite(study.scores)
    diagnostics.counts |= {
        f"labelled_{group}": int(truth.labelled.sum()),
        f"labelled_{group}_unscored": int((truth.labelled & ~scored).sum()),
        f"neutral_{group}": int(((truth.side == 0) & scored).sum()),
    }
    return bool((truth.labelled & scored).any())


def _run_methods(methods: Methods, truth: Truth | None) -> tuple[list[Method], dict[str, list[str]]]:
    """Those that can run, and the names of the others by reason. With no labelled source, only those for users."""
    if methods.study.sources.fixed:
        return [], {"the scores come from sources.fixed: evaluate the study that made them": ["Every other method"]}
    rows = [(name, score) for name, score in methods.rows() if truth or name in FOR_USERS]
    found: list[Method] = []
    left_out: dict[str, list[str]] = {}
    with progress("Running baselines", len(rows), "method") as advance:
        for name, score in rows:
            try:
                scores = score()
                if truth and not truth.where(np.isfinite(scores)).labelled.any():
                    raise Unavailable("it scores none of the labelled sources: label more of them")
                found.append(Method(name, scores, ranks=name != LABEL_PROPAGATION))
            except Unavailable as reason:
                left_out.setdefault(str(reason), []).append(name)
            advance(1)
    return found, left_out


def _user_rows(run: Methods, labels: AccountTruth, others: list[Method]) -> list[Row]:
    """The study's users by what their scores rest on, and the other methods' through Eq. 11."""
    db = run.db
    users = db.sql("SELECT account, score, basis FROM solved_users SEMI JOIN labelled USING (account) ORDER BY 1")
    accounts, scores, basis = (column.to_numpy() for column in users.to_arrow_table().columns)
    truth, seed = labels.of(accounts), run.study.seed
    _count(run.diagnostics, "users", truth, Method(STUDY, scores))
    from_retweets = np.where(basis == "retweets", scores, np.nan)
    methods = [Method(f"{STUDY}, from retweets", from_retweets)]
    links = "FROM source_links SEMI JOIN labelled USING (account)"
    retweeters, counts = count_matrix(db, links, scalar(db, "SELECT count(*) FROM sources"))
    for method in others:
        averaged = look_up(retweeters, user_scores(counts, method.scores)[0], accounts)
        methods.append(Method(method.name, np.where(basis == "retweets", averaged, np.nan)))
    methods.append(Method(f"{STUDY}, from text", np.where(basis == "text", scores, np.nan)))
    return [
        assess(method, scores, truth, seed)
        for method in methods
        if truth.where(np.isfinite(method.scores)).labelled.any()
    ]


def _score_table(sources: pa.Table, truth: Truth, methods: list[Method]) -> pa.Table:
    columns = {"side": truth.side} | {method.name: method.scores for method in methods}
    numbers = {
        column_key(name.replace(",", "").replace("'", "").replace("+", "")): pa.array(values.round(8), from_pandas=True)
        for name, values in columns.items()
    }
    return pa.table({"user_id": sources["user_id"], "handle": sources["handle"], **numbers})


def _load_truth(db: Connection, study: Study, diagnostics: Diagnostics) -> AccountTruth:
    """Also fills the table `labelled` (account, side)."""
    labels = match_labels(db, study)
    register(db, "labelled", labels.table.select(["account", "side"]))
    accounts = labels.table["account"].to_numpy()
    truth = Truth(labels.table["side"].to_numpy(), _rank_columns(study, labels.table))
    # The method was told the side of these, so they would flatter it.
    placed = db.execute("SELECT account FROM sources WHERE anchor <> 0 OR known <> 0").fetchnumpy()
    given = np.isin(accounts, placed["account"])
    diagnostics.counts |= {
        "accounts_in_labels_file": len(labels.votes),
        "not_in_the_archive": labels.unmatched,
        "labelled_anchors_left_out": int((truth.labelled & given).sum()),
    }
    if not truth.where(~given).labelled.any():
        raise PolileanError(
            f"{study.labels} gives no side or score to any account of the archive but the anchors "
            f"({labels.unmatched:,} of its {len(labels.votes):,} accounts are not in the archive). "
            "Fill in its side column, or write a sheet to fill in with `polilean evaluate --sample 100`."
        )
    _note_agreement(diagnostics, labels)
    return AccountTruth(accounts, truth.where(~given))


def _rank_columns(study: Study, table: pa.Table) -> dict[str, Floats]:
    """`score`, or without it the coders' mean as in the paper, then the columns asked for."""
    first = "score" if table["score"].null_count < len(table) else "side"
    names = dict.fromkeys([first, *map(column_key, study.evaluate.rank_against)])
    return {name: _numbers(study, table, name) for name in names}


def _numbers(study: Study, table: pa.Table, name: str) -> Floats:
    file, choices = study.path(str(study.labels)), table.column_names[3:]
    if name not in choices:
        hint = suggest(name, choices) or f" Name one of {', '.join(choices)}."
        raise StudyError(f"{file} has no column {name} to rank against.{hint}")
    if name in ("side", "score"):
        return np.asarray(table[name].to_numpy())
    # The whole file first, so that a cell that is no number is reported with its line.
    read_sheet(file, [name]).numbers(name)
    return np.array(Sheet(file, table, [0] * len(table)).numbers(name), dtype=np.float64)


def _note_agreement(diagnostics: Diagnostics, labels: MatchedLabels) -> None:
    coded_again = int((labels.votes.sum(axis=1) > 1).sum())
    if not coded_again:
        return
    diagnostics.counts["accounts_with_several_coders"] = coded_again
    kappa = fleiss_kappa(labels.votes)
    if np.isnan(kappa):
        diagnostics.note("Fleiss' kappa is undefined: the accounts with several labels were all given the same one.")
    else:
        diagnostics.counts["fleiss_kappa"] = round(kappa, 6)
        diagnostics.note(f"The coders' agreement is Fleiss' kappa = {kappa:.3f}, over {coded_again:,} accounts.")
