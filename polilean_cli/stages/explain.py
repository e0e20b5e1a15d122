"""Why an account has its score, in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from polilean_cli.errors import PolileanError
from polilean_cli.model.arrays import Floats, one_thread
from polilean_cli.model.events import pulls
from polilean_cli.model.method import Fit
from polilean_cli.stages.build.artifacts import load_matrix, read_json, read_parquet
from polilean_cli.stages.build.matrices import rows_of
from polilean_cli.stages.context import StageContext
from polilean_cli.stages.events.accounts import nearest_handles
from polilean_cli.stages.events.corpus import Corpus
from polilean_cli.stages.naming import pseudonymize
from polilean_cli.stages.solve.problem import fit_as_scaled, load_options, load_problem
from polilean_cli.tables.sql import parquet

Row = dict[str, Any]
_LISTED = 10


def explain_account(context: StageContext, name: str) -> str:
    folder = context.folder("solve") / "model"
    with Corpus.load(context).open(context) as db:
        (account,) = Corpus.resolve(db, [name])
        if account is None:
            raise PolileanError(f"{name} is not in the studied data.{nearest_handles(db, name)}")
        source, user = (
            db.sql(f"FROM {parquet([folder / file])} WHERE account = {account}").to_arrow_table().to_pylist()
            for file in ("sources.parquet", "users.parquet")
        )
    if not source and not user:
        return f"{name} has no score: it is not among the sources, and the study holds nothing that it posted."
    sources = read_parquet(folder / "sources.parquet")
    shown = pseudonymize(sources, context) if context.study.report.pseudonymize else sources
    result = _Result(context, shown, read_json(folder / "fit.json"))
    sections = [*(result.of_source(name, row) for row in source), *(result.of_user(name, row) for row in user)]
    return "\n\n".join("\n".join(section) for section in sections)


@dataclass(frozen=True)
class _Result:
    context: StageContext
    sources: pa.Table
    summary: Row

    def of_source(self, name: str, row: Row) -> Iterator[str]:
        yield f"{name} as a source: {self._verdict(row)}"
        yield f"  Data: {row['retweets']:,} retweets by {row['retweeters']:,} retweeters."
        if row["basis"] == "fixed":
            yield "  The score is taken unchanged from sources.fixed."
        if row["basis"] not in ("anchor", "retweets"):
            return
        yield from self._remarks(row)
        with one_thread():
            fit = fit_as_scaled(self.context, load_problem(self.context), load_options(self.context))
            weights = fit.program.weights.row(row["source"])
        weights[row["source"]] = 0
        yield "\n  Most similar sources, with their weights in W"
        yield from self._listing(weights, "weight", ".4f")
        if not row["anchor"]:
            yield from self._pulls(fit, row["source"])

    def of_user(self, name: str, row: Row) -> Iterator[str]:
        yield f"{name} as a user: {self._verdict(row)}"
        if row["basis"] == "text":
            yield "  It retweets no scored source, so the score rests on the text of its own tweets."
        if row["retweets"]:
            users = np.load(self.context.folder("build") / "users.npy")
            counts = rows_of(np.array([row["account"]]), users, load_matrix(self.context, "counts")).toarray()[0]
            counts = counts * self.sources["score"].is_valid().to_numpy().astype(float)
            yield f"  Data: {row['retweets']:,} retweets of {np.count_nonzero(counts):,} scored sources."
            yield "\n  Sources it retweets most"
            yield from self._listing(counts, "retweets", ",.0f")

    def _verdict(self, row: Row) -> str:
        if row["score"] is None:
            return f"no score ({row['reason']})"
        camps, low, high = self.context.study.camps, row["score_low"], row["score_high"]
        verdict = f"{row['score']:+.3f}, on the side of {(camps.left if row['score'] < 0 else camps.right).name}"
        if low is None or low == high:
            return verdict if row["score"] else "0, on neither side"
        doubt = ", so the side is not certain" if low <= 0 <= high else ""
        return f"{verdict} (95% interval {low:+.3f} to {high:+.3f}{doubt})"

    def _remarks(self, row: Row) -> Iterator[str]:
        if row["anchor"]:
            yield "  It is an anchor: the study fixes its score."
        elif self.summary["refine"]:
            yield f"  Eq. 10 gives {row['qp_score']:+.3f}, before refinement ({', '.join(self.summary['refine'])})."
        if row["known"]:
            yield "  The study lists it as known, which holds it on its side."
        if row["bloc"]:
            yield f"  It belongs to bloc {row['bloc']}, off the anchors' axis, which the score does not describe well."

    def _listing(self, amounts: Floats, heading: str, style: str) -> Iterator[str]:
        largest = np.argsort(-amounts, kind="stable")[: min(_LISTED, np.count_nonzero(amounts))]
        yield f"  {heading:>8}  share   score  source"
        for amount, row in zip(amounts[largest], self.sources.take(largest).to_pylist(), strict=True):
            name = row["handle"] or row["user_id"]
            yield f"  {amount:8{style}}  {amount / amounts.sum():5.0%}  {row['score']:+.3f}  {name}"
        if rest := np.count_nonzero(amounts) - len(largest):
            amount = amounts.sum() - amounts[largest].sum()
            yield f"  {amount:8{style}}  {amount / amounts.sum():5.0%}          {rest:,} others"

    def _pulls(self, fit: Fit, source: int) -> Iterator[str]:
        if fit.program.events is None:
            yield f"\n  No event pulls on it: {self.summary['events_reason']}."
            return
        by_event = dict(zip(fit.events.tolist(), pulls(fit.program, fit.qp_scores, source), strict=True))
        yield "\n  Pull of each event in Eq. 10 (below zero is leftwards)"
        for event in read_parquet(self.context.folder("solve") / "model" / "events.parquet").to_pylist():
            pull = by_event.get(event["event"])
            yield f"  {pull:+8.4f}  {event['name']}" if pull is not None else f"  left out  {event['name']}"
        yield f"  Together they move its score by {fit.scores[source] - fit.graph_scores[source]:+.4f}."
