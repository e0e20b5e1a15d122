"""The Python interface: `open_study`, `fit` and `Result`. docs/python.md is its manual.

It raises where the command line exits, runs on any thread, and sets no signal handler and no logging handler.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polilean_cli.diagnostics import Diagnostics
from polilean_cli.errors import StudyError
from polilean_cli.pipeline.files import read_json
from polilean_cli.pipeline.limits import available_cores
from polilean_cli.pipeline.workers import Workers
from polilean_cli.project import Project, parse_memory, work_folder
from polilean_cli.stages.registry import RUN
from polilean_cli.study.load import load_study

if TYPE_CHECKING:
    import pyarrow as pa

    from polilean_cli.tables.sql import Connection

# The other keys of a study file are about files, text, findings or the report, which `fit` does not have.
_FILE_SETTINGS = ("inputs", "edges", "labels", "periods", "ingest", "sentiment", "report", "evaluate", "timme")
_TABLES = ("accounts", "sources", "users", "coordinated")
# For the ? marks of a query, or by name for its $names.
Parameters = Sequence[object] | Mapping[str, object]


@dataclass(frozen=True, repr=False)
class Result:
    """The scores of a study. Left is negative, and what cannot be scored has a null score and a reason.

    Attributes
    ----------
    accounts : pyarrow.Table
        One row for every account, with the columns of solve/accounts.csv: its camp, probabilities and score.
    sources : pyarrow.Table
        One row a source, with the columns of solve/sources.csv.
    users : pyarrow.Table
        One row for each account that tweets or links, with the columns of solve/users.csv.
    coordinated : pyarrow.Table
        The accounts that act alike far beyond chance, with the columns of solve/coordinated.csv.
    findings : dict of pyarrow.Table
        The tables of analyze/ by name, such as "measures", "differences" and "movers". `fit` gives none.
    notes : list of str
        What a reader of the scores should know, warnings included.
    details : dict
        What was chosen from the data, such as alpha and lambda: the content of solve/model/fit.json.

    Examples
    --------
    >>> result = open_study("demo/study.yaml").run()
    >>> result.sources.column_names[:5]
    ['user_id', 'handle', 'score', 'score_low', 'score_high']
    """

    accounts: "pa.Table"
    sources: "pa.Table"
    users: "pa.Table"
    coordinated: "pa.Table"
    notes: list[str]
    details: dict[str, Any]
    findings: "dict[str, pa.Table]" = field(default_factory=dict)
    # What `sql` can read besides the scores: tables, or folders of Parquet files.
    _stored: "Mapping[str, pa.Table | Path]" = field(default_factory=dict)

    def sql(self, query: str, parameters: Parameters = ()) -> "pa.Table":
        """Run a DuckDB query over the tables above, `tweets` and `links`, with `parameters` for its ``?`` marks.

        `tweets` and `links` are as stored, before the study's filter. A result of `fit` has no tweets.

        Examples
        --------
        >>> result = open_study("demo/study.yaml").run()
        >>> result.sql("SELECT score FROM sources WHERE handle = ?", ["MeadowParty"]).to_pylist()
        [{'score': -1.0}]
        """
        from polilean_cli.tables.sql import connect

        with connect(available_cores()) as db:
            tables = {name: getattr(self, name) for name in _TABLES} | self.findings | dict(self._stored)
            return _query(db, tables, query, parameters)

    def __repr__(self) -> str:
        placed = len(self.accounts) - self.accounts["camp"].null_count
        return f"<Result: {placed:,} of {len(self.accounts):,} accounts placed, {len(self.sources):,} sources>"


@dataclass(frozen=True, repr=False)
class OpenStudy(Project):
    """A study file with its work folder, as `open_study` returns it."""

    def run(self, *, report: bool = True, force: bool = False) -> Result:
        """Bring every stage up to date, as `polilean run` does, and return the scores and findings.

        Parameters
        ----------
        report : bool
            Whether to write the report too. Without it, the run ends after `analyze`.
        force : bool
            Whether to redo the stages that are up to date.

        Examples
        --------
        >>> len(open_study("demo/study.yaml").run(report=False).sources) > 2
        True
        """
        from polilean_cli.tables.arrow import read_parquet

        with self.hold() as runner:
            manifests = [runner.update(name, force) for name in RUN if report or name != "report"]
            solved = self.work.stage("solve")
            tables = {name: read_parquet(solved / f"{name}.parquet") for name in _TABLES}
            notes = [note for manifest in manifests for note in manifest.notes]
            details = read_json(solved / "model" / "fit.json")
            analyzed = (self.work.stage("analyze") / name for name in runner.updated["analyze"].outputs)
            findings = {file.stem: read_parquet(file) for file in analyzed if file.suffix == ".parquet"}
            return Result(**tables, notes=notes, details=details, findings=findings, _stored=self._stored())

    def sql(self, query: str, parameters: Parameters = ()) -> "pa.Table":
        """As `Result.sql`, but within the study's memory limit, and with the tables left on disk.

        It first brings `ingest` up to date, and `solve` if the query names one of its tables.

        Examples
        --------
        >>> open_study("demo/study.yaml").sql("SELECT count(*) > 0 AS found FROM tweets").to_pylist()
        [{'found': True}]
        """
        scores = {name.lower() for name in re.findall(rf"\b(?:{'|'.join(_TABLES)})\b", query, re.IGNORECASE)}
        tables = self._stored() | {name: self.work.stage("solve") / f"{name}.parquet" for name in scores}
        with self.hold() as runner:
            runner.update("solve" if scores else "ingest")
            with self.resources().database() as db:
                return _query(db, tables, query, parameters)

    def _stored(self) -> dict[str, Path]:
        return {name: self.work.stage("ingest") / name for name in ("tweets", "links")}

    def __repr__(self) -> str:
        return f"<Study {self.study.name!r} in {self.work.root}>"


def open_study(
    file: str | Path = "study.yaml",
    workdir: str | Path | None = None,
    *,
    jobs: int | None = None,
    memory: str | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> OpenStudy:
    """Read and check a study file. Nothing is run or written yet.

    Parameters
    ----------
    file : str or Path
        The study file.
    workdir : str or Path, optional
        The work folder. By default it is work/<the file's stem>/ beside the file, as on the command line.
    jobs, memory, scheduler
        As the options `--jobs`, `--memory` and `--scheduler`.
    **settings
        Overrides, as `--set` gives them: ``model={"lambda": 0.5}``, ``seed=1``. A key of `model`, `sources` or
        `users` may also stand alone: ``similarity="jaccard"``, ``lambda_=0.5``.

    Raises
    ------
    StudyError
        If the file or a setting is wrong.

    Examples
    --------
    >>> study = open_study("demo/study.yaml", "other-work", model={"intervals": False})
    >>> study.status()["stages"]["solve"]["state"]
    'never run'
    """
    file = Path(file).expanduser()
    study, workers = load_study(file, settings=settings), Workers(_cores(jobs), scheduler)
    return OpenStudy(study, work_folder(file, workdir), workers, parse_memory(memory, workers))


def fit(
    links: Any,
    camps: Mapping[str, Any],
    *,
    row_names: Iterable[object] | None = None,
    column_names: Iterable[object] | None = None,
    jobs: int | None = None,
    **settings: Any,
) -> Result:
    """Score the accounts of an edge list in memory. The scores are those of `polilean solve` on the same links.

    For each camp it minimises ``|Ax - y|² + lambda x'Lx`` with that camp's anchors at 1 and the others' at -1
    (Eq. 10). Every account's camp and score then follow from those solutions and its links. No file is written.

    Parameters
    ----------
    links : table of shape (n_links, 2 or more), or sparse matrix of shape (n_users, n_sources)
        A pandas, Polars or Arrow table with the columns `from` and `to`, and `count` and `time` if known. Or a
        SciPy sparse matrix whose entry (i, j) is the number of times that user i retweeted source j.
    camps : mapping
        For each of 2 to 20 keys, a list of the anchors' handles or ids, or the camp as a study file gives it.
        The keys "left" and "right" imply the positions -1 and 1. Without positions there are camps, but no scores.
    row_names, column_names : sequences of length n_users and n_sources, optional
        The handles or ids of a matrix's accounts. An account that is both a row and a column has one name in both.
        By default the columns have the ids 0, 1, ..., and the rows are other accounts, called row_0, row_1, ...
    jobs : int, optional
        The number of threads. The scores do not depend on it.
    **settings
        As in `open_study`, for `model`, `sources`, `users`, `filter`, `events`, `timezone` and `seed`.

    Raises
    ------
    StudyError
        If a setting is wrong.
    PolileanError
        If a row cannot be read, or the links and anchors would give scores with no meaning.

    Examples
    --------
    >>> reads = {"ann": "red pink", "bo": "red pink", "cy": "red pink teal", "di": "blue teal", "ed": "blue teal"}
    >>> pairs = [(user, source) for user, sources in reads.items() for source in sources.split()]
    >>> links = {"from": [user for user, _ in pairs], "to": [source for _, source in pairs]}
    >>> result = fit(links, {"left": ["red"], "right": ["blue"]})
    >>> result.sql("SELECT handle FROM sources ORDER BY score")["handle"].to_pylist()
    ['red', 'pink', 'teal', 'blue']
    """
    from polilean_cli.corpus.in_memory import read_links, score_links

    if unusable := [key for key in settings if key.partition(".")[0].lower() in _FILE_SETTINGS]:
        raise StudyError(f"fit reads and writes no files, so it has no use for {unusable[0]}. Use open_study for that.")
    if not isinstance(camps, Mapping):
        raise StudyError('camps must map each camp to its anchors, as in {"left": ["one"], "right": ["other"]}.')
    if len({str(key).lower() for key in camps}) < len(camps):
        raise StudyError("camps has two keys that differ only in case. Give each camp its own.")
    camps = {
        key: {"anchors": [], **camp} if isinstance(camp, Mapping) else {"anchors": camp} for key, camp in camps.items()
    }
    study, diagnostics = load_study(None, settings={"camps": camps, **settings}), Diagnostics()
    table = read_links(links, row_names, column_names, study.sources.relations[0])
    tables, details = score_links(table, study, _cores(jobs), diagnostics)
    return Result(**tables, notes=diagnostics.notes, details=details, _stored={"links": table})


def _query(db: "Connection", tables: "Mapping[str, pa.Table | Path]", query: str, parameters: Parameters) -> "pa.Table":
    """A path among `tables` is a Parquet file, or a folder of `ingest` that may be empty."""
    from polilean_cli.readers.schema import TABLES
    from polilean_cli.tables.sql import parquet

    for name, table in tables.items():
        if not isinstance(table, Path):
            db.register(name, table)
        elif files := sorted(table.glob("*.parquet")) if table.is_dir() else [table]:
            db.execute(f"CREATE VIEW {name} AS FROM {parquet(files)}")
        else:
            db.register(name, TABLES[name].empty_table())
    rows = db.sql(query, params=([parameters] if isinstance(parameters, str) else parameters) or None)
    if rows is None:
        raise StudyError("The SQL gives no rows. End it with a SELECT: each call has a database of its own.")
    return rows.to_arrow_table()


def _cores(jobs: int | None) -> int:
    if jobs is not None and not (isinstance(jobs, Integral) and jobs >= 1):
        raise StudyError(f"jobs is {jobs!r}. Give a whole number from 1, or None for all the cores.")
    return jobs or available_cores()
