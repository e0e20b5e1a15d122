"""The `evaluate` stage."""

import numpy as np
import pyarrow as pa

from polilean_cli.diagnostics import progress
from polilean_cli.errors import PolileanError
from polilean_cli.evaluation.baselines import Unavailable
from polilean_cli.evaluation.table import Method, Row, Truth, judge, rank_table, side_table
from polilean_cli.model.users import user_scores
from polilean_cli.stages.build.matrices import count_matrix
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.evaluate import SUMMARY
from polilean_cli.stages.evaluate.methods import FOR_USERS, LABEL_PROPAGATION, Methods
from polilean_cli.stages.evaluate.summary import summary
from polilean_cli.stages.evaluate.truth import AccountTruth, load_truth, look_up
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.naming import write_scores
from polilean_cli.stages.timme.tables import write_tables
from polilean_cli.tables.arrow import read_parquet, write_csv
from polilean_cli.tables.layout import column_key
from polilean_cli.tables.sql import Connection, parquet, scalar
from polilean_cli.timme import require_torch

STUDY = "This study"


def run(context: StageContext) -> None:
    if context.study.evaluate.timme:
        require_torch()
    sources = read_parquet(context.folder("solve") / "model" / "sources.parquet").sort_by("source")
    accounts, seed = sources["account"].to_numpy(), context.study.seed
    study = Method(STUDY, sources["score"].to_numpy())
    with Corpus.load(context).open(context) as db:
        labels = load_truth(context, db)
        truth = labels.of(accounts)
        has_labels = _count(context, "sources", truth, study)
        others, left_out = _run_methods(Methods(context, db, accounts), truth if has_labels else None)
        groups = {
            "sources": [judge(method, study.scores, truth, seed) for method in (study, *others) if has_labels],
            "users": _user_rows(context, db, labels, [method for method in others if method.name in FOR_USERS]),
        }
    if not any(groups.values()):
        raise PolileanError(
            f"The study scores none of the accounts labelled in {context.study.labels}, anchors apart. "
            "Write a sheet of sources to label with `polilean evaluate --sample 100`."
        )
    write_csv(side_table(groups), context.out / "sides.csv")
    write_csv(rank_table(groups), context.out / "ranks.csv")
    write_scores(_score_table(sources, truth, [study, *others]), "scores", context)
    text = summary(context, groups, left_out)
    if context.study.evaluate.timme:
        write_tables(context)
        text += "\n" + (context.out / "timme_tables.md").read_text(encoding="utf-8")
    (context.out / SUMMARY).write_text(text, encoding="utf-8")


def _count(context: StageContext, group: str, truth: Truth, study: Method) -> bool:
    """Account for a group's labels, and say whether there is anything to judge."""
    scored = np.isfinite(study.scores)
    context.counts |= {
        f"labelled_{group}": int(truth.labelled.sum()),
        f"labelled_{group}_unscored": int((truth.labelled & ~scored).sum()),
        f"neutral_{group}": int(((truth.side == 0) & scored).sum()),
    }
    return bool((truth.labelled & scored).any())


def _run_methods(methods: Methods, truth: Truth | None) -> tuple[list[Method], dict[str, list[str]]]:
    """Those that can run, and the names of the others by reason. With no labelled source, only those for users."""
    if methods.context.study.sources.fixed:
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


def _user_rows(context: StageContext, db: Connection, labels: AccountTruth, others: list[Method]) -> list[Row]:
    """The study's users by what their scores rest on, and the other methods' through Eq. 11."""
    solved = parquet([context.folder("solve") / "model" / "users.parquet"])
    users = db.sql(f"SELECT account, score, basis FROM {solved} SEMI JOIN labelled USING (account) ORDER BY 1")
    accounts, scores, basis = (column.to_numpy() for column in users.to_arrow_table().columns)
    truth, seed = labels.of(accounts), context.study.seed
    _count(context, "users", truth, Method(STUDY, scores))
    from_retweets = np.where(basis == "retweets", scores, np.nan)
    methods = [Method(f"{STUDY}, from retweets", from_retweets)]
    links = "FROM source_links SEMI JOIN labelled USING (account)"
    retweeters, counts = count_matrix(db, links, scalar(db, "SELECT count(*) FROM sources"))
    for method in others:
        averaged = look_up(retweeters, user_scores(counts, method.scores)[0], accounts)
        methods.append(Method(method.name, np.where(basis == "retweets", averaged, np.nan)))
    methods.append(Method(f"{STUDY}, from text", np.where(basis == "text", scores, np.nan)))
    return [
        judge(method, scores, truth, seed)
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
