"""Why an account has its camp and its score, in words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats, Integers, positions
from polilean_cli.corpus.accounts import nearest_handles, resolve_accounts
from polilean_cli.errors import PolileanError
from polilean_cli.matrices import rows_of
from polilean_cli.model.events import pulls
from polilean_cli.model.problem import Dataset
from polilean_cli.model.refine import KNOWN_MARGIN
from polilean_cli.model.sources import Fit
from polilean_cli.pipeline.files import read_json
from polilean_cli.privacy import Pseudonyms, pseudonymize
from polilean_cli.study.settings import OTHER, Study
from polilean_cli.tables.arrow import read_parquet
from polilean_cli.tables.sql import Connection, register

Row = dict[str, Any]
_LISTED = 10
_LARGE_SHARE = 0.05
_WORTH_LISTING = 0.005


def explain_account(
    db: Connection,
    name: str,
    study: Study,
    data: Dataset,
    folder: Path,
    refit: Callable[[int], Fit | None],
    hide: Pseudonyms | None,
) -> str:
    """`name` is a handle, an id or a pseudonym, and `db` has the views of `solve`'s tables.

    `folder` holds fit.json, and `refit` gives Eq. 10 for the camp of that number.
    """
    (account,) = resolve_accounts(db, [name])
    if account is None and hide:
        (account,) = db.execute("SELECT min(account) FROM pseudonyms WHERE pseudonym = ?", [name]).fetchall()[0]
    rows = (
        db.sql(f"FROM solved_accounts WHERE account = {'NULL' if account is None else account}")
        .to_arrow_table()
        .to_pylist()
    )
    if not rows:
        raise PolileanError(f"{name} is not in the studied data.{nearest_handles(db, name)}")
    sources = db.sql("FROM solved_sources ORDER BY source").to_arrow_table()
    shown, events = pseudonymize(sources, hide) if hide else sources, read_parquet(folder / "events.parquet")
    result = _Result(db, study, data, shown, events, read_json(folder / "fit.json"))
    sections = [result.of_account(name, rows[0]), result.of_links(rows[0]["account"])]
    for source in np.flatnonzero(data.sources == account):
        camp = (
            list(study.camps).index(rows[0]["camp"]) if len(study.camps) > 2 and rows[0]["camp"] in study.camps else 1
        )
        sections.append(result.of_source(sources[source : source + 1].to_pylist()[0], refit(camp), camp))
    sections.append(result.of_user(rows[0]["account"]))
    return "\n\n".join(filter(None, map("\n".join, sections)))


@dataclass(frozen=True)
class _Result:
    db: Connection
    study: Study
    data: Dataset
    sources: pa.Table
    events: pa.Table
    summary: Row

    @property
    def _names(self) -> dict[str, str]:
        return self.study.camp_names | {OTHER: "none of the camps"}

    def of_account(self, name: str, row: Row) -> Iterator[str]:
        if row["camp"] is None:
            yield f"{name} has no camp and no score: {row['reason']}."
            return
        likely = sorted(self._names, key=lambda key: -row[f"p_{key}"])
        odds = (f"{self._names[key]} {row[f'p_{key}']:.0%}" for key in likely if row[f"p_{key}"] >= _WORTH_LISTING)
        yield f"{name}: {', '.join(odds)}"
        yield f"  {self._score(row)}"
        if row["basis"]:
            yield f"  Evidence: {row['basis'].replace('+', ', ')}."
        if row["bloc"]:
            yield f"  It belongs to bloc {row['bloc']}, which has an audience of its own and no anchor."
        if row["coordinated"]:
            yield f"  It is in coordinated group {row['coordinated']}, which counts as one account for others' scores."

    def of_links(self, account: int) -> Iterator[str]:
        """How many accounts of each camp it links to and is linked to by, in each relation."""
        network = self.data.network
        row = positions(network.accounts, np.array([account]))
        relations = {" or ".join(self.study.sources.relations): network.retweets} | network.others
        for relation, links in relations.items():
            for direction, linked in (("from", links[row].indices), ("to", links[:, row].nonzero()[0])):
                register(self.db, "linked", pa.table({"account": network.accounts[linked]}))
                counts = self.db.sql("""
                    SELECT camp, count(*) FROM solved_accounts SEMI JOIN linked USING (account)
                    WHERE camp IS NOT NULL GROUP BY camp ORDER BY 2 DESC, 1""").fetchall()
                if counts:
                    listed = ", ".join(f"{self._names[camp]} {count:,}" for camp, count in counts)
                    yield f"  Accounts with {relation} links {direction} it: {listed}"

    def of_source(self, row: Row, fit: Fit | None, camp: int) -> Iterator[str]:
        yield f"As a source: {row['retweets']:,} retweets by {row['retweeters']:,} retweeters."
        if fit is None:
            yield "  The score is taken unchanged from sources.fixed."
            return
        if not fit.program.reached[row["source"]]:
            yield "  Eq. 10 leaves it out, since no chain of shared retweeters leads from it to an anchor."
            return
        yield from self._remarks(row, fit, camp)
        weights = fit.program.weights.row(row["source"])
        similarity = fit.program.weights.graph.S[[row["source"]]].toarray()[0]
        weights[row["source"]] = similarity[row["source"]] = 0
        # Scaling gives the anchors large weights, however little audience they share with it.
        similar = _largest(similarity)
        yield "\n  Most similar sources, then any other with much weight in W"
        heavy = [at for at in _largest(weights) if at not in similar and weights[at] >= _LARGE_SHARE * weights.sum()]
        yield from self._listing(weights, np.array([*similar, *heavy], int), "weight", ".4f", similarity)
        if not row["anchor"]:
            yield from self._pulls(fit, row["source"], camp)

    def of_user(self, account: int) -> Iterator[str]:
        counts = rows_of(np.array([account]), self.data.users, self.data.counts).toarray()[0].astype(float)
        if counts.any():
            yield f"As a user: {counts.sum():,.0f} retweets of {np.count_nonzero(counts):,} sources."
            yield "\n  Sources it retweets most"
            yield from self._listing(counts, _largest(counts), "retweets", ",.0f")

    def _score(self, row: Row) -> str:
        if row["score"] is None:
            return f"It has no score: {row['reason']}."
        low, high = row["score_low"], row["score_high"]
        if low is None or low == high:
            return f"Score {row['score']:+.3f}."
        caveat = ", so the side is not certain" if self.study.is_left_right and low <= self._middle <= high else ""
        return f"Score {row['score']:+.3f} (95% interval {low:+.3f} to {high:+.3f}{caveat})."

    @property
    def _middle(self) -> float:
        return float(np.nanmean(next(iter(self.data.axes.values()))))

    def _remarks(self, row: Row, fit: Fit, camp: int) -> Iterator[str]:
        if row["anchor"]:
            yield "  It is an anchor: the study fixes its camp and its score."
        elif row["qp_score"] is None:
            against = f"{self._names[self.data.camps[camp]]} at 1 and the other anchors at -1"
            yield f"  Eq. 10 gives {fit.qp_scores[row['source']]:+.3f}, with the anchors of {against}."
        elif self.summary["refine"]:
            yield f"  Eq. 10 gives {row['qp_score']:+.3f}, before refinement ({', '.join(self.summary['refine'])})."
        if row["known"]:
            yield "  The study lists it as known, which holds it in its camp."
            if len(self.data.camps) == 2 and abs(fit.scores[row["source"]]) <= KNOWN_MARGIN:
                yield "  It lies at that bound: its audience would put it on the other side."

    def _listing(
        self, amounts: Floats, listed: Integers, heading: str, style: str, similarity: Floats | None = None
    ) -> Iterator[str]:
        def line(first: str, amount: float, score: str, name: str) -> str:
            start = "" if similarity is None else f"  {first:>10}"
            return f"{start}  {amount:9{style}}  {amount / amounts.sum():5.0%}  {score:>6}  {name}"

        yield f"{'' if similarity is None else '  similarity'}  {heading:>9}  share   score  source"
        for at, row in zip(listed, self.sources.take(listed).to_pylist(), strict=True):
            first = "" if similarity is None else f"{similarity[at]:.3f}"
            camp = "" if self.study.is_left_right and row["camp"] != OTHER else f" ({row['camp'] or 'no camp'})"
            score = "" if row["score"] is None else f"{row['score']:+.3f}"
            yield line(first, amounts[at], score, (row["handle"] or row["user_id"]) + camp)
        if rest := np.count_nonzero(amounts) - len(listed):
            yield line("", amounts.sum() - amounts[listed].sum(), "", f"{rest:,} others")

    def _pulls(self, fit: Fit, source: int, camp: int) -> Iterator[str]:
        if fit.program.events is None:
            yield f"\n  No event pulls on it: {self.summary['events_reason'] or 'none entered Eq. 10 for its camp'}."
            return
        by_event = dict(zip(fit.events.tolist(), pulls(fit.program, fit.qp_scores, source), strict=True))
        yield f"\n  Pull of each event in Eq. 10 (above zero is towards {self._names[self.data.camps[camp]]})"
        for event in self.events.to_pylist():
            pull = by_event.get(event["event"])
            yield f"  {pull:+8.4f}  {event['name']}" if pull is not None else f"  left out  {event['name']}"
        total = f"  Together they move it by {sum(by_event.values()):+.4f}"
        if fit.refinement.audience or fit.refinement.center:
            total += f" in Eq. 10, and by {fit.scores[source] - fit.graph_scores[source]:+.4f} once refined"
        yield f"{total}."


def _largest(amounts: Floats) -> Integers:
    return np.argsort(-amounts, kind="stable")[: min(_LISTED, np.count_nonzero(amounts))]
