"""What every analysis starts from: the scores, joined to the corpus and the labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from polilean_cli.arrays import Floats
from polilean_cli.corpus.labels import match_labels
from polilean_cli.corpus.views import CorpusLayout, in_relations
from polilean_cli.pipeline.files import read_json
from polilean_cli.privacy import Pseudonyms, Redactor, Scope, shared_names, write_scores
from polilean_cli.study.settings import OTHER, Study
from polilean_cli.tables.sql import Connection, literal, parquet, register

# Weights and probabilities are added up as whole numbers of this size, so that their order changes no sum.
VOICE = 10**9
# The accounts fall at random into blocks for the jackknife, and into folds for cross-fitting.
BLOCKS, FOLDS = 600, 6


@dataclass(frozen=True)
class Scale:
    """The axis of the column `score`."""

    name: str
    # By camp, from the lowest to the highest.
    positions: dict[str, float]

    @property
    def ends(self) -> tuple[str, str]:
        """The outermost camps."""
        low, *_, high = self.positions
        return low, high

    @property
    def middle(self) -> float:
        return sum(self.positions[camp] for camp in self.ends) / 2

    @property
    def unit(self) -> float:
        """The distance from the middle to either outermost camp."""
        return self.positions[self.ends[1]] - self.middle

    def reach(self, *scores: Floats) -> float:
        """The greatest distance from the middle, of these scores and of the camps."""
        return float(np.nanmax(np.abs(np.concatenate([[self.middle + self.unit], *scores]) - self.middle)))

    def bins(self, *scores: Floats, a_side: int = 20) -> Floats:
        """The edges of a histogram, one of which is the middle."""
        limit = self.unit * np.ceil(round(self.reach(*scores) / self.unit * 10, 9)) / 10
        return np.asarray(self.middle + np.arange(-a_side, a_side + 1) * limit / a_side).round(10)


def define_shown(db: Connection, study: Study, hide: Pseudonyms | None, earlier: pa.Table | None = None) -> pa.Table:
    """Define `labels`, `shown_sources` and `all_users`, which a `Redactor` reads. Returns the labels.

    `earlier` is as in `shared_names`.
    """
    labels = match_labels(db, study).table
    register(db, "labels", labels.select(["account", "side", "score", "camp"]))
    register(db, "names", shared_names(db, study, hide, earlier))
    db.execute("""
        CREATE TABLE shown_sources AS
        SELECT names.*, solved.* EXCLUDE (source, account, user_id, handle),
            -- An anchor's camp was given, so it tests nothing.
            if(anchor = 0 AND known = 0, nullif(labels.side, 0), NULL) AS label_side,
            if(anchor = 0 AND known = 0, labels.score, NULL) AS label_score
        FROM names JOIN solved_sources AS solved USING (source)
        LEFT JOIN labels ON labels.account = names.account;
        CREATE VIEW all_users AS FROM solved_users""")
    return labels


@dataclass(frozen=True)
class Results:
    """`db` holds the corpus's views, those of `define_shown`, and these:

    pairs            account, target, count: how often one account retweeted another
    placed_accounts  those with a camp: account, camp, confidence, score, bloc, coordinated, axis_1, axis_2; its `voice`
                     (a coordinated group shares one), and the part of that for each of `camps` in turn: part_0, ...;
                     the `speaker` of its group, or itself; the speaker's random `lot`, `block` and `fold`; and
                     `is_source`. Then its retweets: how many it `made`, and of how many `targets`, `sources` and
                     `camp_sources`; and a bit for each of `camps` in whose `audiences` it is. These are null for none
    placed_users     the same for users, with retweet_score
    camp_links       account, source, count: retweets of the camps' sources, by sources and by those who made several
    held_out_camps   see `analysis/held_out.py`
    """

    db: Connection
    study: Study
    layout: CorpusLayout
    # One row a source, in order of rank. `name`, `handle` and `user_id` hold only what may be passed on.
    sources: pa.Table
    events: list[dict[str, Any]]
    labels: pa.Table
    # The content of fit.json.
    fit: dict[str, Any]
    # None where no source has a score.
    scale: Scale | None
    hide: Pseudonyms | None
    # None without pseudonyms.
    redactor: Redactor | None
    # Where the tables are saved.
    out: Path

    @classmethod
    def load(
        cls, db: Connection, study: Study, layout: CorpusLayout, solved: Path, hide: Pseudonyms | None, out: Path
    ) -> Self:
        """`solved` is the folder of fit.json and events.parquet."""
        labels = define_shown(db, study, hide)
        _define_placed(db, study, layout)
        events = db.sql(f"""
            SELECT solved.*, start, stop, population FROM {parquet([solved / "events.parquet"])} AS solved
            JOIN events USING (event) ORDER BY event""").to_arrow_table()
        sources, fit = db.sql("FROM shown_sources ORDER BY source").to_arrow_table(), read_json(solved / "fit.json")
        scale = None
        if sources["score"].null_count < len(sources):
            axis = next(iter(study.axes))
            scale = Scale(axis, dict(sorted(fit["positions"][axis].items(), key=lambda camp: camp[::-1])))
        redactor = Redactor.prepare(db, study) if hide else None
        return cls(db, study, layout, sources, events.to_pylist(), labels, fit, scale, hide, redactor, out)

    @property
    def camps(self) -> list[str]:
        """The study's keys, then `other`."""
        return [*self.study.camps, OTHER]

    @property
    def poles(self) -> Scale | None:
        """The scale, if it runs between the study's only two camps, as the paper's analyses require."""
        return self.scale if len(self.study.camps) == 2 else None

    @property
    def y_sign(self) -> int:
        """Of two camps, y is positive for the second key. This turns it so that it rises with the scores."""
        return -1 if self.poles and self.poles.ends[0] != self.camps[0] else 1

    def query(self, sql: str) -> pa.Table:
        return self.db.sql(sql).to_arrow_table()

    def save(self, name: str, rows: pa.Table | pa.RecordBatchReader) -> None:
        """Write one of the stage's tables. Rows with a `handle` are accounts, and get pseudonyms if those are on."""
        write_scores(rows, self.out / name, self.hide if "handle" in rows.schema.names else None)

    def without_names(self, table: pa.Table, column: str) -> pa.Table:
        """Under pseudonyms, without the rows whose term spells an account's handle."""
        if not self.redactor:
            return table
        return table.filter(pa.array(self.redactor.safe(table[column].to_pylist()), pa.bool_()))

    def redacted(self, texts: list[str]) -> list[str]:
        """Under pseudonyms, without the handles in text that the study gave, such as a period's name or a label."""
        return self.redactor.texts(texts, Scope.SOURCES) if self.redactor else texts


def _define_placed(db: Connection, study: Study, layout: CorpusLayout) -> None:
    """The links are read once here, for every finding that does not need their times."""
    camps = [*study.camps, OTHER]
    parts = (f'("p_{key}" * voice)::INTEGER AS part_{at}' for at, key in enumerate(camps))
    db.execute(f"""
        CREATE TABLE pairs AS
        SELECT account, target, sum(count)::BIGINT AS count FROM links
        WHERE {in_relations(layout)} AND count > 0 GROUP BY ALL;
        CREATE TEMP TABLE targets AS
        SELECT account AS target, source, nullif(camp <> '{OTHER}', false) AS is_in_camp,
            -- The audience of a camp with a lone hidden source would name it.
            CASE WHEN is_named OR count(*) OVER (PARTITION BY camp) > 1
                THEN 1 << (list_position([{", ".join(map(literal, camps))}], camp) - 1) END AS audience
        FROM shown_sources;
        CREATE TABLE placed_accounts AS
        SELECT account, camp, confidence, score, bloc, coordinated, axis_1, axis_2,
            ({VOICE} / coalesce(members, 1))::INTEGER AS voice, {", ".join(parts)},
            coalesce(first_member, account) AS speaker, md5_number_lower('{study.seed} ' || speaker) AS lot,
            (lot % {BLOCKS})::INTEGER AS block, block % {FOLDS} AS fold,
            account IN (SELECT target FROM targets) AS is_source, is_user, retweet_score, retweets.* EXCLUDE (account)
        FROM solved_accounts LEFT JOIN (
            SELECT account, count(*) OVER own AS members, min(account) OVER own AS first_member
            FROM coordinated_accounts WINDOW own AS (PARTITION BY coordinated)) USING (account)
        LEFT JOIN (SELECT account, true AS is_user, retweet_score FROM all_users WHERE basis IS NOT NULL)
            USING (account)
        LEFT JOIN (
            SELECT account, sum(count)::BIGINT AS made, count(*)::INTEGER AS targets, count(source)::INTEGER AS sources,
                count(is_in_camp)::INTEGER AS camp_sources, bit_or(audience) AS audiences
            FROM pairs LEFT JOIN targets USING (target) GROUP BY account) AS retweets USING (account)
        WHERE camp IS NOT NULL;
        CREATE VIEW placed_users AS FROM placed_accounts WHERE is_user;
        CREATE TABLE camp_links AS
        SELECT account, source, count FROM pairs JOIN targets USING (target)
        SEMI JOIN (FROM placed_accounts WHERE made > 1 OR is_source) USING (account) WHERE is_in_camp""")


def exact_mean(values: str, where: str = "true") -> str:
    """SQL for a mean that does not depend on the order in which threads add up their rows."""
    return f"(sum(({values})::DECIMAL(18, 10)) FILTER ({where}))::DOUBLE / nullif(count({values}) FILTER ({where}), 0)"


def weighted_sum(term: str) -> str:
    """SQL for the sum of a term over rows that each count by their `voice`, in whole numbers for the same reason."""
    return f"coalesce(sum((voice * ({term})::DOUBLE)::BIGINT), 0)::DOUBLE / {VOICE}"
