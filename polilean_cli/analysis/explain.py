"""Why an account has its score, in words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polilean_cli.arrays import Floats, Integers
from polilean_cli.corpus.accounts import nearest_handles, resolve_accounts
from polilean_cli.errors import PolileanError
from polilean_cli.matrices import rows_of
from polilean_cli.model.events import pulls
from polilean_cli.model.problem import Dataset
from polilean_cli.model.refine import KNOWN_MARGIN
from polilean_cli.model.sources import Fit
from polilean_cli.pipeline.files import read_json
from polilean_cli.privacy import Pseudonyms, pseudonymize
from polilean_cli.study.settings import Camp
from polilean_cli.tables.arrow import read_parquet
from polilean_cli.tables.sql import Connection, parquet

Row = dict[str, Any]
_LISTED = 10
_LARGE_SHARE = 0.05


def explain_account(
    db: Connection,
    name: str,
    camps: dict[str, Camp],
    folder: Path,
    refit: Callable[[], tuple[Dataset, Fit | None]],
    hide: Pseudonyms | None,
) -> str:
    """`name` is a handle, an id or a pseudonym. `folder` holds the tables of `solve`, and `refit` gives its fit."""
    (account,) = resolve_accounts(db, [name])
    if account is None and hide:
        account = _behind_pseudonym(folder, name, hide)
    if account is None:
        raise PolileanError(f"{name} is not in the studied data.{nearest_handles(db, name)}")
    source, user = (
        db.sql(f"FROM {parquet([folder / file])} WHERE account = {account}").to_arrow_table().to_pylist()
        for file in ("sources.parquet", "users.parquet")
    )
    if not source and not user:
        return f"{name} has no score: it is not among the sources, and the study holds nothing that it posted."
    sources = read_parquet(folder / "sources.parquet")
    shown, events = pseudonymize(sources, hide) if hide else sources, read_parquet(folder / "events.parquet")
    result = _Result(camps, shown, events, read_json(folder / "fit.json"), *refit())
    sections = [*(result.of_source(name, row) for row in source), *(result.of_user(name, row) for row in user)]
    return "\n\n".join("\n".join(section) for section in sections)


def _behind_pseudonym(folder: Path, name: str, hide: Pseudonyms) -> int | None:
    for file in ("sources.parquet", "users.parquet"):
        hidden = pseudonymize(read_parquet(folder / file), hide)
        if found := hidden.filter(pc.field("handle") == name):
            return int(found["account"][0].as_py())
    return None


@dataclass(frozen=True)
class _Result:
    camps: dict[str, Camp]
    sources: pa.Table
    events: pa.Table
    summary: Row
    data: Dataset
    fit: Fit | None

    def of_source(self, name: str, row: Row) -> Iterator[str]:
        yield f"{name} as a source: {self._headline(row)}"
        yield f"  Data: {row['retweets']:,} retweets by {row['retweeters']:,} retweeters."
        if row["basis"] == "fixed":
            yield "  The score is taken unchanged from sources.fixed."
        if (fit := self.fit) is None or row["basis"] is None:
            return
        yield from self._remarks(row)
        weights = fit.program.weights.row(row["source"])
        similarity = fit.program.weights.graph.S[[row["source"]]].toarray()[0]
        weights[row["source"]] = similarity[row["source"]] = 0
        # Scaling gives the anchors large weights, however little audience they share with it.
        similar = _largest(similarity)
        yield "\n  Most similar sources, then any other with much weight in W"
        heavy = [at for at in _largest(weights) if at not in similar and weights[at] >= _LARGE_SHARE * weights.sum()]
        yield from self._listing(weights, np.array([*similar, *heavy], int), "weight", ".4f", similarity)
        if not row["anchor"]:
            yield from self._pulls(fit, row["source"])

    def of_user(self, name: str, row: Row) -> Iterator[str]:
        yield f"{name} as a user: {self._headline(row)}"
        if row["basis"] == "text":
            yield "  It retweets no scored source, so the score rests on the text of its own tweets."
        if row["retweets"]:
            counts = rows_of(np.array([row["account"]]), self.data.users, self.data.counts).toarray()[0]
            counts = counts * self.sources["score"].is_valid().to_numpy().astype(float)
            yield f"  Data: {row['retweets']:,} retweets of {np.count_nonzero(counts):,} scored sources."
            yield "\n  Sources it retweets most"
            yield from self._listing(counts, _largest(counts), "retweets", ",.0f")

    def _headline(self, row: Row) -> str:
        if row["score"] is None:
            return f"no score ({row['reason']})"
        camps, low, high = self.camps, row["score_low"], row["score_high"]
        camp = camps["left"] if row["score"] < 0 else camps["right"]
        headline = f"{row['score']:+.3f}, on the side of {camp.name}" if row["score"] else "0, on neither side"
        if low is None or low == high:
            return headline
        caveat = ", so the side is not certain" if low <= 0 <= high else ""
        return f"{headline} (95% interval {low:+.3f} to {high:+.3f}{caveat})"

    def _remarks(self, row: Row) -> Iterator[str]:
        if row["anchor"]:
            yield "  It is an anchor: the study fixes its score."
        elif self.summary["refine"]:
            yield f"  Eq. 10 gives {row['qp_score']:+.3f}, before refinement ({', '.join(self.summary['refine'])})."
        if row["known"]:
            yield "  The study lists it as known, which holds it on its side."
            if abs(row["score"]) <= KNOWN_MARGIN:
                yield "  It lies at that bound: its audience would put it on the other side."
        if row["bloc"]:
            yield f"  It belongs to bloc {row['bloc']}, off the anchors' axis, which the score does not describe well."

    def _listing(
        self, amounts: Floats, listed: Integers, heading: str, style: str, similarity: Floats | None = None
    ) -> Iterator[str]:
        def line(first: str, amount: float, score: str, name: str) -> str:
            start = "" if similarity is None else f"  {first:>10}"
            return f"{start}  {amount:9{style}}  {amount / amounts.sum():5.0%}  {score:>6}  {name}"

        yield f"{'' if similarity is None else '  similarity'}  {heading:>9}  share   score  source"
        for at, row in zip(listed, self.sources.take(listed).to_pylist(), strict=True):
            first = "" if similarity is None else f"{similarity[at]:.3f}"
            yield line(first, amounts[at], f"{row['score']:+.3f}", row["handle"] or row["user_id"])
        if rest := np.count_nonzero(amounts) - len(listed):
            yield line("", amounts.sum() - amounts[listed].sum(), "", f"{rest:,} others")

    def _pulls(self, fit: Fit, source: int) -> Iterator[str]:
        if fit.program.events is None:
            yield f"\n  No event pulls on it: {self.summary['events_reason']}."
            return
        by_event = dict(zip(fit.events.tolist(), pulls(fit.program, fit.qp_scores, source), strict=True))
        yield "\n  Pull of each event in Eq. 10 (below zero is leftwards)"
        for event in self.events.to_pylist():
            pull = by_event.get(event["event"])
            yield f"  {pull:+8.4f}  {event['name']}" if pull is not None else f"  left out  {event['name']}"
        total = f"  Together they move it by {sum(by_event.values()):+.4f}"
        if fit.refinement.audience or fit.refinement.center:
            total += f" in Eq. 10, and by {fit.scores[source] - fit.graph_scores[source]:+.4f} once refined"
        yield f"{total}."


def _largest(amounts: Floats) -> Integers:
    return np.argsort(-amounts, kind="stable")[: min(_LISTED, np.count_nonzero(amounts))]
