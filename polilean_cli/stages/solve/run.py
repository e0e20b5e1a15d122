"""The `solve` stage."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polilean_cli.model.graph import Weights
from polilean_cli.model.method import fit_weights
from polilean_cli.model.problem import Options
from polilean_cli.model.users import user_scores
from polilean_cli.pipeline.files import write_json
from polilean_cli.stages.build.artifacts import Sources, load_matrix, read_parquet
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.naming import write_scores
from polilean_cli.stages.solve.problem import load_problem, read_json
from polilean_cli.tables.sql import register


def run(context: StageContext) -> None:
    settings, sources, problem = context.study.model, Sources.load(context), load_problem(context)
    made = read_json(context.folder("build") / "similarity.json")
    scaled = read_json(context.folder("scale") / "alpha.json")
    alpha = tuple(scaled["alpha"])
    options = Options(
        made["similarity"], made["neighbors"] or "all", True, "auto" if scaled["searched"] else alpha,
        settings.lambda_, None, settings.refine, settings.solver, context.study.seed,
    )
    weights = Weights(problem.graph(options.similarity, options.neighbors), np.load(context.folder("scale") / "factors.npy"))
    fit = fit_weights(problem, weights, alpha, options)
    out = context.out / "model"
    out.mkdir()

    def numbers(values):
        return pa.array(values.round(8), mask=np.isnan(values))

    def words(where, text):
        return pa.array(np.where(where, text, None), pa.string())

    t, scored = sources.table, np.isfinite(fit.scores)
    table = pa.table({
        "user_id": t["user_id"], "handle": t["handle"], "score": numbers(fit.scores),
        "score_low": numbers(fit.scores * np.nan), "score_high": numbers(fit.scores * np.nan), "qp_score": numbers(fit.qp_scores),
        **{name: t[name] for name in ("anchor", "known", "retweets", "retweeters")},
        "bloc": pa.nulls(len(t), pa.int32()), "basis": words(scored, "retweets"),
        "reason": words(~scored, "no chain of shared retweeters leads to an anchor"),
    })
    write_scores(table, "sources", context)
    pq.write_table(table.add_column(0, "source", t["source"]).add_column(1, "account", t["account"]), out / "sources.parquet")
    scores, retweets = user_scores(load_matrix(context, "counts"), fit.scores)
    enough = retweets >= context.study.users.min_retweets
    with Corpus.load(context).open(context) as db:
        register(db, "scored", pa.table({
            "account": np.load(context.folder("build") / "users.npy"), "score": numbers(np.where(enough, scores, np.nan)),
            "score_low": numbers(scores * np.nan), "score_high": numbers(scores * np.nan), "retweets": retweets,
            "basis": words(enough, "retweets"), "reason": words(~enough, "too few retweets of sources"),
        }))
        users = db.execute("SELECT * FROM accounts JOIN scored USING (account) ORDER BY account").to_arrow_table()
    write_scores(users.drop_columns("account"), "users", context)
    pq.write_table(users, out / "users.parquet")
    y = read_parquet(context.folder("sentiment") / "y.parquet")
    used = np.isin(np.arange(len(y)), problem.usable_events)
    Ax = np.where(problem.A.any(axis=1), problem.A @ np.nan_to_num(fit.scores), np.nan)
    events = {"event": y["event"], "name": y["name"], "y": y["y"], "Ax": numbers(Ax), "used": used, "reason": y["reason"]}
    pq.write_table(pa.table(events), out / "events.parquet")
    write_json(made | {
        "alpha": alpha, "lambda": fit.lambda_, "solver": settings.solver, "refine": settings.refine, "zero_point": fit.zero,
        "events_used": int(used.sum()), "events_moved": {"mean": 0, "max": 0, "changed_side": 0}, "fixed": False,
        "intervals": False, "two_sided": True, "modularity": None, "blocs": [], "departures": [], "options": options,
    }, out / "fit.json")
